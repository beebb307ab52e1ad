//! Output files that appear only when they are complete.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use tempfile::TempPath;

use crate::locked;

static TEMPORARIES: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Deletes every unfinished output, for a process that a signal is about to end. None can be started
/// or finished while the guard is held.
pub fn abandon_outputs() -> MutexGuard<'static, Vec<PathBuf>> {
    let mut paths = locked(&TEMPORARIES);
    paths.drain(..).for_each(|path| drop(fs::remove_file(path)));
    paths
}

/// Whether two names or handles lead to one file.
pub fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

/// Makes the renames and deletions in a directory last. Not every file system can, and a directory
/// may be writable without being readable; there, this does nothing.
pub(crate) fn sync_directory(directory: &Path) -> io::Result<()> {
    match File::open(directory).and_then(|directory| directory.sync_all()) {
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::InvalidInput | ErrorKind::Unsupported | ErrorKind::PermissionDenied
            ) =>
        {
            Ok(())
        }
        result => result,
    }
}

pub(crate) fn directory_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Gives `file` the owner, where that is allowed, and the permissions of `like`.
pub(crate) fn match_access(file: &File, like: &Metadata) -> io::Result<()> {
    let same_group = std::os::unix::fs::fchown(file, Some(like.uid()), Some(like.gid()))
        .or_else(|_| std::os::unix::fs::fchown(file, None, Some(like.gid())))
        .is_ok();
    // Another group gets no more than everyone had.
    let mode = if same_group { like.mode() } else { like.mode() & (0o707 | like.mode() << 3) };
    match file.set_permissions(Permissions::from_mode(mode & 0o777)) {
        Err(error)
            if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::PermissionDenied) =>
        {
            Ok(())
        }
        result => result,
    }
}

/// Follows symbolic links to the file that they name, which need not exist.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..40 {
        let Ok(target) = fs::read_link(&path) else {
            return Ok(fs::canonicalize(directory_of(&path))?
                .join(path.file_name().ok_or(ErrorKind::IsADirectory)?));
        };
        path = directory_of(&path).join(target);
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

/// A temporary file beside its target, deleted if dropped.
struct Pending {
    temporary: Option<TempPath>,
    target: PathBuf,
    overwrite: bool,
    /// A forked child must leave the file to its parent.
    owner: u32,
}

impl Pending {
    /// Stops tracking the temporary file and hands it to `end`, all under the lock.
    fn settle(&mut self, end: impl FnOnce(TempPath) -> io::Result<()>) -> io::Result<()> {
        let mut paths = locked(&TEMPORARIES);
        self.temporary.take().map_or(Ok(()), |temporary| {
            paths.retain(|path| *path != *temporary);
            end(temporary)
        })
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        if self.owner == std::process::id() {
            drop(self.settle(TempPath::close));
        } else {
            std::mem::forget(self.temporary.take());
        }
    }
}

/// A file being written. It takes its name at [`finish`](Self::finish), and leaves no trace if dropped
/// before. A device or a FIFO is written directly instead.
pub struct Output {
    file: File,
    pending: Option<Pending>,
}

impl Output {
    /// A `private` file is for its owner alone. Without `overwrite`, an existing file or a disk fails
    /// with `AlreadyExists`.
    pub fn create(path: &Path, private: bool, overwrite: bool) -> io::Result<Self> {
        let existing = match fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            result => Some(result?),
        };
        match existing.as_ref().map(Metadata::file_type) {
            _ if path.as_os_str().as_encoded_bytes().ends_with(b"/") => {
                return Err(ErrorKind::IsADirectory.into());
            }
            Some(kind) if kind.is_dir() => return Err(ErrorKind::IsADirectory.into()),
            Some(kind) if !overwrite && (kind.is_file() || kind.is_block_device()) => {
                return Err(ErrorKind::AlreadyExists.into());
            }
            Some(kind) if !kind.is_file() => {
                return File::options().write(true).open(path).map(Self::direct);
            }
            None if !overwrite && path.is_symlink() => return Err(ErrorKind::AlreadyExists.into()),
            _ => {}
        }

        let (target, like) = (resolve(path)?, existing.filter(|_| !private));
        let mode = if private || like.is_some() { 0o600 } else { 0o666 };
        let create = |path: &Path| {
            use std::os::unix::fs::OpenOptionsExt;
            File::options().read(true).write(true).create_new(true).mode(mode).open(path)
        };
        let mut paths = locked(&TEMPORARIES);
        let (file, temporary) = tempfile::Builder::new()
            .prefix(".bestiary-")
            .suffix(".tmp")
            .make_in(directory_of(&target), create)?
            .into_parts();
        like.map_or(Ok(()), |like| match_access(&file, &like))?;
        paths.push(temporary.to_path_buf());
        let (temporary, owner) = (Some(temporary), std::process::id());
        Ok(Self { file, pending: Some(Pending { temporary, target, overwrite, owner }) })
    }

    /// Writes straight to something that is already open.
    pub fn direct(file: File) -> Self {
        Self { file, pending: None }
    }

    /// Whether nothing can be seen of the output before it is finished.
    pub fn is_atomic(&self) -> bool {
        self.pending.is_some()
    }

    /// Whether the two would take the same name, or run together in one pipe or file.
    pub fn has_target_of(&self, other: &Self) -> bool {
        if let (Some(a), Some(b)) = (&self.pending, &other.pending) {
            return a.target == b.target;
        }
        let both = self.file.metadata().ok().zip(other.file.metadata().ok());
        both.is_some_and(|(a, b)| is_same_file(&a, &b) && !a.file_type().is_char_device())
    }

    /// What is being written to.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// Syncs the file and gives it its name.
    pub fn finish(self) -> io::Result<()> {
        let Some(mut pending) = self.pending else {
            return if self.file.metadata()?.file_type().is_block_device() {
                self.file.sync_all()
            } else {
                Ok(())
            };
        };
        self.file.sync_all()?;
        let (target, overwrite) = (pending.target.clone(), pending.overwrite);
        pending.settle(|path| {
            if overwrite { path.persist(&target) } else { path.persist_noclobber(&target) }
                .map_err(|e| e.error)
        })?;
        sync_directory(directory_of(&target)).map_err(|error| {
            let message =
                format!("the new file is in place, but a power cut may undo that: {error}");
            io::Error::new(error.kind(), message)
        })
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
