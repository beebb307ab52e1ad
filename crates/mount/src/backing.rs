//! Small jobs on the real disk.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, ErrorKind::NotFound};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use bestiary::{Error, ErrorKind, Folder, Result};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT};
use rustix::io::Errno;

use crate::errors::refuse;

/// The folder, at the top of the served one, for files that have no name yet or have lost theirs.
pub(crate) const HIDEOUT: &str = ".bestiary-open-files";

const SIDECARS: [&str; 2] = [".bestiary-journal", ".bestiary-log"];

/// The longest name whose journal's name fits in 255 bytes.
pub(crate) const LONGEST_NAME: usize = 255 - SIDECARS[0].len();

pub(crate) const NOW: Timespec = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
pub(crate) const UNCHANGED: Timespec = Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT };

/// Keeps any other mount from changing `top`, for as long as the result is open. Each would take the
/// other's hidden files for leftovers.
pub(crate) fn claim(top: &Path) -> Result<File> {
    let folder = File::open(top)?;
    match folder.try_lock() {
        Ok(()) => Ok(folder),
        Err(TryLockError::WouldBlock) => {
            Err(Error::new(ErrorKind::Locked, "the folder is mounted already, or is being synced")
                .with_hint("only one mount can change it; others need --read-only"))
        }
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

/// Makes an empty hideout. Whatever a crash has left there was never promised to anyone.
pub(crate) fn make_hideout(top: &Path) -> io::Result<()> {
    let hideout = top.join(HIDEOUT);
    match fs::remove_dir_all(&hideout) {
        Err(error) if error.kind() != NotFound => Err(error),
        _ => fs::DirBuilder::new().mode(0o700).create(hideout),
    }
}

/// Fails unless a file at `path` could have a journal, without which it could not be changed.
pub(crate) fn check_length(path: &Path) -> Result<()> {
    const PATH_MAX: usize = 4096;
    let is_too_long = path.file_name().is_some_and(|name| name.len() > LONGEST_NAME)
        || path.as_os_str().len() + SIDECARS[0].len() >= PATH_MAX;
    if is_too_long { refuse(Errno::NAMETOOLONG) } else { Ok(()) }
}

fn sidecars(path: &Path) -> [PathBuf; 2] {
    SIDECARS.map(|suffix| [path.as_os_str(), suffix.as_ref()].join(OsStr::new("")).into())
}

/// Whether a file has a journal or a log, which would not follow it to another name.
pub(crate) fn has_sidecar(path: &Path) -> bool {
    sidecars(path).iter().any(|sidecar| sidecar.symlink_metadata().is_ok())
}

/// For a file that has been removed or replaced. Any that stays is stale, and harmless.
pub(crate) fn remove_sidecars(path: &Path) {
    sidecars(path).iter().for_each(|sidecar| drop(fs::remove_file(sidecar)));
}

/// Empties a folder that looks empty through the mount, or fails if it does not look so.
pub(crate) fn clear_leftovers(folder: &Path) -> Result<()> {
    let mut leftovers = Vec::new();
    // A folder that may not be listed may still be removed.
    for entry in fs::read_dir(folder).into_iter().flatten() {
        let name = entry?.file_name();
        if !Folder::is_leftover(&name) {
            return refuse(Errno::NOTEMPTY);
        }
        leftovers.push(folder.join(name));
    }
    Ok(leftovers.iter().try_for_each(fs::remove_file)?)
}

pub(crate) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// Sets the times of a symbolic link itself, and not of what it leads to.
pub(crate) fn set_times(path: &Path, accessed: Timespec, modified: Timespec) -> io::Result<()> {
    let times = Timestamps { last_access: accessed, last_modification: modified };
    Ok(rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}
