//! Telling the temporary files of a run in progress from those that a crash has left.
//!
//! A run locks `.bestiary-run-ID.tmp` at the top of its target, and names its temporary files
//! `.bestiary-run-ID-N.tmp`. The system ends the lock with the process, however that dies.

use std::ffi::OsStr;
use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::format::random;
use crate::sys::{self, Status, tree};

const PREFIX: &str = ".bestiary-run-";

fn lock_name(id: &str) -> String {
    format!("{PREFIX}{id}.tmp")
}

/// The id of the run that made a name, if one did.
pub(crate) fn run_of(name: &OsStr) -> Option<&str> {
    let id = name.to_str()?.strip_prefix(PREFIX)?.strip_suffix(".tmp")?.split('-').next()?;
    (id.len() == 16 && id.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(id)
}

/// The sign that a run is in progress.
pub(crate) struct Claim {
    id: String,
    path: PathBuf,
    _locked: File,
}

impl Claim {
    pub(crate) fn take(top: &Path) -> Result<Self> {
        loop {
            let id = hex::encode(random::<8>()?);
            let path = top.join(lock_name(&id));
            let file = sys::create_new(&path, false)?;
            // Before it is locked, another run may take the file for a leftover and remove it. Where
            // the file system has no locks, no run removes anything.
            let is_lost = matches!(sys::try_lock(&file, true), Err(TryLockError::WouldBlock))
                || Status::of_name(&path).is_err_and(|error| error.kind() == ErrorKind::NotFound);
            if !is_lost {
                return Ok(Self { id, path, _locked: file });
            }
        }
    }

    pub(crate) fn temporary_name(&self, number: u64) -> String {
        format!("{PREFIX}{}-{number}.tmp", self.id)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        drop(tree::remove_name(&self.path));
    }
}

/// Removes `name` from `folder` if it is a temporary file whose run has ended.
pub(crate) fn remove_if_left_over(folder: &Path, name: &OsStr) {
    let Some(id) = run_of(name) else { return };
    // That run's target may have begun above ours.
    let mut locks = folder.ancestors().map(|top| top.join(lock_name(id)));
    let _held = match locks.find(|path| path.symlink_metadata().is_ok()) {
        Some(path) => match tree::open_no_link(&path) {
            Ok(file) if sys::try_lock(&file, false).is_ok() => Some(file),
            _ => return,
        },
        None => None,
    };
    drop(tree::remove_name(&folder.join(name)));
}
