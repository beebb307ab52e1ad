//! Telling the temporary files of a run in progress from those that a crash has left.
//!
//! A run locks `.bestiary-run-ID.tmp`. That is its one temporary file, or lies at the top of the folder in
//! which it makes many, named `.bestiary-run-ID-N.tmp`. The system ends the lock with the process,
//! however that dies.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::os::{self, tree};
use super::{Status, directory_of};

const PREFIX: &str = ".bestiary-run-";
/// A folder with more names than this is not swept twice in a row.
const MANY_NAMES: usize = 256;

fn lock_name(id: &str) -> String {
    format!("{PREFIX}{id}.tmp")
}

fn new_id() -> io::Result<String> {
    Ok(format!("{:016x}", getrandom::u64()?))
}

/// The id of the run that made a name, if one did.
pub(crate) fn run_of(name: &OsStr) -> Option<&str> {
    let id = name.to_str()?.strip_prefix(PREFIX)?.strip_suffix(".tmp")?.split('-').next()?;
    (id.len() == 16 && id.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(id)
}

/// A name for a run's lock that no other run has.
pub(super) fn random_name(folder: &Path) -> io::Result<PathBuf> {
    Ok(folder.join(lock_name(&new_id()?)))
}

/// The name that every run for `target` tries first. The next finds a leftover there without a listing.
pub(super) fn usual_name(target: &Path) -> PathBuf {
    let hash = Sha256::digest(target.file_name().unwrap_or_default().as_encoded_bytes());
    target.with_file_name(lock_name(&hex::encode(&hash[..8])))
}

/// Creates and locks a file for a new run in `folder`.
pub(super) fn create_locked(folder: &Path, private: bool) -> io::Result<(PathBuf, File)> {
    loop {
        let path = random_name(folder)?;
        let file = os::create_new(&path, private)?;
        // Before it is locked, another run may take the file for a leftover and remove it. Where
        // the file system has no locks, no run removes anything.
        let is_lost = matches!(os::try_lock(&file, true), Err(TryLockError::WouldBlock))
            || Status::of_name(&path).is_err_and(|error| error.kind() == ErrorKind::NotFound);
        if !is_lost {
            return Ok((path, file));
        }
    }
}

/// The sign that a run with many temporary files is in progress.
pub struct Claim {
    path: PathBuf,
    _locked: File,
}

impl Claim {
    /// Starts a run whose temporary files are in `top`, or anywhere under it.
    pub fn take(top: &Path) -> io::Result<Self> {
        create_locked(top, true).map(|(path, file)| Self { path, _locked: file })
    }

    /// A name for one of its files or folders.
    pub fn temporary_name(&self, number: u64) -> String {
        format!("{}-{number}.tmp", self.path.file_stem().unwrap_or_default().display())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        drop(tree::remove_name(&self.path));
    }
}

/// Removes `path` if it is a temporary file or folder whose run has ended.
pub(crate) fn remove_if_left_over(path: &Path) {
    let Some(id) = path.file_name().and_then(run_of) else { return };
    let Ok(found) = path.symlink_metadata() else { return };
    // That run's target may have begun above ours.
    let mut locks = directory_of(path).ancestors().map(|top| top.join(lock_name(id)));
    let _held = match locks.find(|path| path.symlink_metadata().is_ok()) {
        Some(path) => match tree::open_no_link(&path) {
            Ok(file) if os::try_lock(&file, false).is_ok() => Some(file),
            _ => return,
        },
        None => None,
    };
    drop(if found.is_dir() { fs::remove_dir_all(path) } else { tree::remove_name(path) });
}

/// Removes from `folder` whatever runs that have ended left there.
pub fn sweep(folder: &Path) {
    // Otherwise, filling a folder with files would take time that grows with the square of their number.
    thread_local!(static LAST_LARGE: RefCell<PathBuf> = RefCell::default());
    if LAST_LARGE.with_borrow(|last| last == folder) {
        return;
    }
    let names = fs::read_dir(folder).into_iter().flatten().flatten();
    if names.inspect(|entry| remove_if_left_over(&entry.path())).count() > MANY_NAMES {
        LAST_LARGE.set(folder.into());
    }
}
