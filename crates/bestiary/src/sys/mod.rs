//! What differs from one file system to the next.

pub(crate) mod access;
#[cfg(test)]
pub(crate) mod testing;

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use rustix::io::Errno;
use tempfile::TempPath;

/// Whether the file system has no such operation. The two names are one number on Linux alone.
fn is_unsupported(error: &io::Error) -> bool {
    let codes = [Errno::NOTSUP, Errno::OPNOTSUPP, Errno::NOSYS, Errno::INVAL];
    Errno::from_io_error(error).is_some_and(|code| codes.contains(&code))
}

/// Whether this is `EIO`, which is how a disk reports a sector that it cannot read.
pub(crate) fn is_bad_sector(error: &io::Error) -> bool {
    Errno::from_io_error(error) == Some(Errno::IO)
}

/// Makes a file's contents survive a power cut, as far as its file system can.
pub(crate) fn sync_data(file: &File) -> io::Result<()> {
    sync_by(file, File::sync_data)
}

/// The same, with its owner and permissions.
pub(crate) fn sync_all(file: &File) -> io::Result<()> {
    sync_by(file, File::sync_all)
}

fn sync_by(file: &File, best: fn(&File) -> io::Result<()>) -> io::Result<()> {
    // On macOS the best way asks the drive to empty its cache, which a network share may refuse.
    let plain = |file: &File| Ok(rustix::fs::fsync(file)?);
    for sync in [best, plain] {
        #[cfg(test)]
        let sync = |file| testing::on_sync(file).and_then(|()| sync(file));
        match sync(file) {
            Err(error) if is_unsupported(&error) => {}
            result => return result,
        }
    }
    Ok(())
}

/// Makes the renames and deletions in a directory last. A directory may be writable without being
/// readable, and then this does nothing.
pub(crate) fn sync_directory(directory: &Path) -> io::Result<()> {
    match File::open(directory).and_then(|directory| sync_all(&directory)) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
        result => result,
    }
}

/// Renames a temporary file, and fails with `AlreadyExists` if the name is taken.
pub(crate) fn rename_unless_taken(temporary: TempPath, target: &Path) -> io::Result<()> {
    match temporary.persist_noclobber(target) {
        Err(failed)
            if is_unsupported(&failed.error)
                || failed.error.kind() == ErrorKind::PermissionDenied =>
        {
            claim_and_rename(failed.path, target)
        }
        result => result.map_err(|failed| failed.error),
    }
}

/// For a file system such as exFAT, which has neither hard links nor a rename that refuses to
/// replace. An empty file holds the name for a moment.
fn claim_and_rename(temporary: TempPath, target: &Path) -> io::Result<()> {
    // The lock makes other programs wait for the real file.
    let placeholder = File::create_new(target)?;
    drop(placeholder.try_lock());
    temporary.persist(target).map_err(|failed| {
        drop(fs::remove_file(target));
        failed.error
    })
}

/// The bytes by which files beside `path` can grow, if the file system says.
pub(crate) fn free_space(path: &Path) -> Option<u64> {
    let space = rustix::fs::statvfs(path).ok().filter(|space| space.f_blocks > 0)?;
    Some(space.f_bavail.saturating_mul(space.f_frsize))
}

/// Says so if a file was not found because its name is a URL.
pub fn noting_url(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| {
        let text = path.to_string_lossy();
        let is_url = text.split_once("://").is_some_and(|(scheme, _)| !scheme.contains('/'));
        if error.kind() != ErrorKind::NotFound || !is_url {
            return error;
        }
        io::Error::new(error.kind(), "this is a URL, and only a local file can be named here")
    }
}
