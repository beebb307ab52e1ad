//! Output files that appear only when they are complete.
//!
//! Where the system allows, such a file has no name until then, so a process that is killed leaves
//! nothing. Elsewhere it has a temporary one, which the next run in that folder removes.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock};

use tempfile::TempPath;

use super::{
    FileKind, Output, Status, claim, directory_of, linux, noting_url, os, sync_all, sync_directory,
};
use crate::locked;

/// The unfinished files, once [`track_atomic_files`] has been called. Only the command does that. If Python
/// did, a child that was forked while another thread held this lock would wait for it for ever.
static TEMPORARIES: OnceLock<Mutex<Vec<PathBuf>>> = OnceLock::new();

/// Makes [`abandon_atomic_files`] work, for a program that does not fork.
pub fn track_atomic_files() {
    TEMPORARIES.get_or_init(Mutex::default);
}

type Tracked = Option<MutexGuard<'static, Vec<PathBuf>>>;

fn tracked() -> Tracked {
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

/// A new file on its way to its target. Any temporary name is deleted if this is dropped.
struct Unfinished {
    /// Nothing, while the file has no name at all.
    temporary: Option<TempPath>,
    target: PathBuf,
    overwrite: bool,
    /// A forked child must leave the file to its parent.
    owner: u32,
}

impl Unfinished {
    fn create(target: PathBuf, private: bool, overwrite: bool) -> io::Result<(Self, File)> {
        let mut new = Self { temporary: None, target, overwrite, owner: std::process::id() };
        let folder = directory_of(&new.target);
        if let Some(file) = linux::create_nameless(folder, private) {
            claim::remove_if_left_over(&claim::usual_name(&new.target));
            return Ok((new, file));
        }
        claim::sweep(folder);
        let mut paths = tracked();
        let (path, file) = claim::create_locked(folder, private)?;
        paths.iter_mut().for_each(|paths| paths.push(path.clone()));
        new.temporary = Some(TempPath::try_from_path(path)?);
        Ok((new, file))
    }

    /// Gives `file`, which is whole and synced, the target's name. Returns whether that took a link,
    /// after which the file must be synced again.
    fn take_name(&mut self, file: &File) -> io::Result<bool> {
        let mut paths = tracked();
        let temporary = match self.untrack(&mut paths) {
            Some(temporary) => temporary,
            None => match linux::link(file, &self.target) {
                // A link replaces nothing, so the file needs a temporary name after all.
                Err(error) if error.kind() == ErrorKind::AlreadyExists && self.overwrite => {
                    link_beside(file, &self.target)?
                }
                linked => return linked.map(|()| true),
            },
        };
        match self.overwrite {
            true => os::rename_over(temporary, &self.target),
            false => os::rename_unless_taken(temporary, &self.target),
        }?;
        // Under its real name, the lock would keep readers out.
        drop(os::unlock(file));
        Ok(false)
    }

    fn untrack(&mut self, paths: &mut Tracked) -> Option<TempPath> {
        let temporary = self.temporary.take()?;
        paths.iter_mut().for_each(|paths| paths.retain(|path| *path != *temporary));
        Some(temporary)
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        if self.owner == std::process::id() {
            let mut paths = tracked();
            drop(self.untrack(&mut paths));
        } else {
            std::mem::forget(self.temporary.take());
        }
    }
}

/// Gives a nameless file a temporary name, as a run's lock, and makes that last.
fn link_beside(file: &File, target: &Path) -> io::Result<TempPath> {
    drop(os::try_lock(file, true));
    let mut name = claim::usual_name(target);
    if linux::link(file, &name).is_err() {
        name = claim::random_name(directory_of(target))?;
        linux::link(file, &name)?;
    }
    let temporary = TempPath::try_from_path(name)?;
    sync_all(file).map(|()| temporary)
}

/// A file being written. It takes its name at [`finish`](Self::finish), and leaves no trace if dropped
/// before. A device or a FIFO is written directly instead.
pub struct AtomicFile {
    output: Output,
    unfinished: Option<Unfinished>,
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
        let (unfinished, file) =
            Unfinished::create(target, private || existing.is_some(), overwrite)?;
        if existing.is_some() {
            os::inherit(&file, &unfinished.target, private)?;
        }
        Ok(Self { output: Output::new_file(file), unfinished: Some(unfinished) })
    }

    /// Writes straight to something that is already open.
    pub fn direct(file: File) -> Self {
        Self { output: Output::stream(file), unfinished: None }
    }

    /// Keeps to the threads that a job may use.
    pub fn with_threads(mut self, threads: usize) -> Self {
        self.output.limit_threads(threads);
        self
    }

    /// A writer that can be given away while this stays, and that is used instead of it. It must be
    /// flushed before [`finish`](Self::finish).
    pub fn writer(&self) -> Output {
        self.output.twin()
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
        let both = Status::of(self.file()).ok().zip(Status::of(other.file()).ok());
        both.is_some_and(|(a, b)| a.is_same_file(&b) && a.kind != FileKind::Device)
    }

    /// What is being written to.
    pub fn file(&self) -> &File {
        self.output.file()
    }

    /// Syncs the file and gives it its name.
    pub fn finish(mut self) -> io::Result<()> {
        self.output.flush()?;
        let file = self.output.file();
        let Some(unfinished) = &mut self.unfinished else {
            return if Status::of(file)?.kind == FileKind::Disk { sync_all(file) } else { Ok(()) };
        };
        sync_all(file)?;
        // Btrfs does not record a sync of a file that has no name.
        let synced = if unfinished.take_name(file)? { sync_all(file) } else { Ok(()) };
        synced.and_then(|()| sync_directory(directory_of(&unfinished.target))).map_err(|error| {
            let message =
                format!("the new file is in place, but a power cut may undo that: {error}");
            io::Error::new(error.kind(), message)
        })
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.output.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}
