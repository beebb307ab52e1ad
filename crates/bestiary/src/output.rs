//! Output files that appear only when they are complete.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock};

use tempfile::TempPath;

use crate::sys::access::{check_nobody_is_locked_out, match_access, match_attributes};
use crate::{locked, sys};

/// The unfinished outputs, once [`track_outputs`] has been called. A library's host never calls it, so
/// a process that it forks cannot inherit this lock in a thread that is gone.
static TEMPORARIES: OnceLock<Mutex<Vec<PathBuf>>> = OnceLock::new();

/// Makes [`abandon_outputs`] work, for a program that does not fork.
pub fn track_outputs() {
    TEMPORARIES.get_or_init(Mutex::default);
}

fn tracked() -> Option<MutexGuard<'static, Vec<PathBuf>>> {
    TEMPORARIES.get().map(locked)
}

/// Deletes every unfinished output, for a process that a signal is about to end. None can be started
/// or finished while the result is held.
pub fn abandon_outputs() -> impl Sized {
    let paths = tracked();
    paths.iter().flat_map(|paths| paths.iter()).for_each(|path| drop(fs::remove_file(path)));
    paths
}

/// Whether two names or handles lead to one file.
pub fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

pub(crate) fn directory_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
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
        let mut paths = tracked();
        self.temporary.take().map_or(Ok(()), |temporary| {
            paths.iter_mut().for_each(|paths| paths.retain(|path| *path != *temporary));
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
    /// with `AlreadyExists`. With it, a file's extended attributes are kept, and unless the new one is
    /// private, its permissions and ACL.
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

        let target = resolve(path).map_err(sys::noting_url(path))?;
        let mode = if private || existing.is_some() { 0o600 } else { 0o666 };
        let create = |path: &Path| {
            use std::os::unix::fs::OpenOptionsExt;
            File::options().read(true).write(true).create_new(true).mode(mode).open(path)
        };
        let mut paths = tracked();
        let (file, temporary) = tempfile::Builder::new()
            .prefix(".bestiary-")
            .suffix(".tmp")
            .make_in(directory_of(&target), create)?
            .into_parts();
        if existing.is_some() {
            match_attributes(&file, &target)?;
            if !private {
                match_access(&file, &target)?;
                check_nobody_is_locked_out(&file, &target)?;
            }
        }
        paths.iter_mut().for_each(|paths| paths.push(temporary.to_path_buf()));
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
                sys::sync_all(&self.file)
            } else {
                Ok(())
            };
        };
        sys::sync_all(&self.file)?;
        let (target, overwrite) = (pending.target.clone(), pending.overwrite);
        pending.settle(|path| {
            if overwrite {
                path.persist(&target).map_err(|e| e.error)
            } else {
                sys::rename_unless_taken(path, &target)
            }
        })?;
        sys::sync_directory(directory_of(&target)).map_err(|error| {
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
