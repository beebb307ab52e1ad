//! Output files that appear only when they are complete.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock};

use tempfile::TempPath;

use super::{FileKind, Status, directory_of, noting_url, os, sync_all, sync_directory};
use crate::locked;

/// The unfinished files, once [`track_atomic_files`] has been called. Only the command does that. If Python
/// did, a child that was forked while another thread held this lock would wait for it for ever.
static TEMPORARIES: OnceLock<Mutex<Vec<PathBuf>>> = OnceLock::new();

/// Makes [`abandon_atomic_files`] work, for a program that does not fork.
pub fn track_atomic_files() {
    TEMPORARIES.get_or_init(Mutex::default);
}

fn tracked() -> Option<MutexGuard<'static, Vec<PathBuf>>> {
    TEMPORARIES.get().map(locked)
}

/// Deletes every unfinished output, for a process that a signal is about to end. None can be started
/// or finished while the result is held.
pub fn abandon_atomic_files() -> impl Sized {
    let paths = tracked();
    paths.iter().flat_map(|paths| paths.iter()).for_each(|path| drop(fs::remove_file(path)));
    paths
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
struct Temporary {
    temporary: Option<TempPath>,
    target: PathBuf,
    overwrite: bool,
    /// A forked child must leave the file to its parent.
    owner: u32,
}

impl Temporary {
    /// Stops tracking the temporary file and hands it to `end`, all under the lock.
    fn settle(&mut self, end: impl FnOnce(TempPath) -> io::Result<()>) -> io::Result<()> {
        let mut paths = tracked();
        self.temporary.take().map_or(Ok(()), |temporary| {
            paths.iter_mut().for_each(|paths| paths.retain(|path| *path != *temporary));
            end(temporary)
        })
    }
}

impl Drop for Temporary {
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
pub struct AtomicFile {
    file: File,
    unfinished: Option<Temporary>,
}

impl AtomicFile {
    /// A `private` file is for its owner alone. Without `overwrite`, an existing file or a disk fails
    /// with `AlreadyExists`. With it, a file's extended attributes are kept, and unless the new one is
    /// private, its permissions and ACL.
    pub fn create(path: &Path, private: bool, overwrite: bool) -> io::Result<Self> {
        let existing = match Status::at(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            result => Some(result.map_err(noting_url(path))?.kind),
        };
        match existing {
            _ if path.to_string_lossy().ends_with(std::path::is_separator) => {
                return Err(ErrorKind::IsADirectory.into());
            }
            Some(FileKind::Folder) => return Err(ErrorKind::IsADirectory.into()),
            Some(FileKind::File | FileKind::Disk) if !overwrite => {
                return Err(ErrorKind::AlreadyExists.into());
            }
            Some(kind) if kind != FileKind::File => {
                return File::options().write(true).open(path).map(Self::direct);
            }
            None if !overwrite && path.is_symlink() => return Err(ErrorKind::AlreadyExists.into()),
            _ => {}
        }

        let target = resolve(path).map_err(noting_url(path))?;
        let create = |path: &Path| os::create_new(path, private || existing.is_some());
        let mut paths = tracked();
        let (file, temporary) = tempfile::Builder::new()
            .prefix(".bestiary-")
            .suffix(".tmp")
            .make_in(directory_of(&target), create)?
            .into_parts();
        if existing.is_some() {
            os::inherit(&file, &target, private)?;
        }
        paths.iter_mut().for_each(|paths| paths.push(temporary.to_path_buf()));
        let (temporary, owner) = (Some(temporary), std::process::id());
        Ok(Self { file, unfinished: Some(Temporary { temporary, target, overwrite, owner }) })
    }

    /// Writes straight to something that is already open.
    pub fn direct(file: File) -> Self {
        Self { file, unfinished: None }
    }

    /// Whether nothing can be seen of the output before it is finished.
    pub fn is_atomic(&self) -> bool {
        self.unfinished.is_some()
    }

    /// Whether the two would take the same name, or run together in one pipe or file.
    pub fn has_target_of(&self, other: &Self) -> bool {
        if let (Some(a), Some(b)) = (&self.unfinished, &other.unfinished) {
            return os::is_same_name(&a.target, &b.target);
        }
        let both = Status::of(&self.file).ok().zip(Status::of(&other.file).ok());
        both.is_some_and(|(a, b)| a.is_same_file(&b) && a.kind != FileKind::Device)
    }

    /// What is being written to.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// Syncs the file and gives it its name.
    pub fn finish(self) -> io::Result<()> {
        let Some(mut unfinished) = self.unfinished else {
            return if Status::of(&self.file)?.kind == FileKind::Disk {
                sync_all(&self.file)
            } else {
                Ok(())
            };
        };
        sync_all(&self.file)?;
        let (target, overwrite) = (unfinished.target.clone(), unfinished.overwrite);
        unfinished.settle(|path| {
            if overwrite {
                os::rename_over(path, &target)
            } else {
                os::rename_unless_taken(path, &target)
            }
        })?;
        sync_directory(directory_of(&target)).map_err(|error| {
            let message =
                format!("the new file is in place, but a power cut may undo that: {error}");
            io::Error::new(error.kind(), message)
        })
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
