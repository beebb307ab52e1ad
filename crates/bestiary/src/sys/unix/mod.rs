//! Linux, macOS and the other Unix-like systems.

mod access;
#[cfg(test)]
pub(super) mod testing;
pub(crate) mod tree;

use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use rustix::io::Errno;
use tempfile::TempPath;

pub(crate) use self::access::{belongs_to_owner_or_user, match_access};
use super::status::{FileKind, Status};

/// A name that leads to whatever standard input is.
pub const STANDARD_INPUT_PATH: Option<&str> = Some("/dev/stdin");

/// A handle of our own on standard input.
pub fn standard_input() -> io::Result<File> {
    io::stdin().as_fd().try_clone_to_owned().map(File::from)
}

/// A handle of our own on standard output.
pub fn standard_output() -> io::Result<File> {
    io::stdout().as_fd().try_clone_to_owned().map(File::from)
}

/// Whether this is `EIO`, which is how a disk reports a sector that it cannot read.
pub(crate) fn is_bad_sector(error: &io::Error) -> bool {
    Errno::from_io_error(error) == Some(Errno::IO)
}

/// Whether the file system has no such operation. The two names are one number on Linux alone.
pub(super) fn is_unsupported(error: &io::Error) -> bool {
    let codes = [Errno::NOTSUP, Errno::OPNOTSUPP, Errno::NOSYS, Errno::INVAL];
    Errno::from_io_error(error).is_some_and(|code| codes.contains(&code))
}

fn status(metadata: Metadata) -> Status {
    let kind = match metadata.file_type() {
        kind if kind.is_file() => FileKind::File,
        kind if kind.is_dir() => FileKind::Folder,
        kind if kind.is_block_device() => FileKind::Disk,
        kind if kind.is_char_device() => FileKind::Device,
        kind if kind.is_socket() => FileKind::Socket,
        _ => FileKind::Other,
    };
    Status {
        kind,
        len: metadata.len(),
        links: metadata.nlink(),
        id: Some((metadata.dev(), metadata.ino())),
    }
}

pub(super) fn status_of(file: &File) -> io::Result<Status> {
    file.metadata().map(status)
}

pub(super) fn status_at(path: &Path, follow_link: bool) -> io::Result<Status> {
    if follow_link { path.metadata() } else { path.symlink_metadata() }.map(status)
}

pub(super) fn is_same_name(a: &Path, b: &Path) -> bool {
    a == b
}

pub(crate) fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

pub(crate) fn write_all_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

pub(crate) fn try_lock(file: &File, exclusive: bool) -> Result<(), TryLockError> {
    if exclusive { file.try_lock() } else { file.try_lock_shared() }
}

pub(crate) fn unlock(file: &File) -> io::Result<()> {
    file.unlock()
}

/// On macOS the standard library's syncs ask the drive to empty its cache, which a network share may
/// refuse. This one does not.
pub(super) fn plain_sync(file: &File) -> io::Result<()> {
    Ok(rustix::fs::fsync(file)?)
}

pub(super) fn open_directory_to_sync(directory: &Path) -> io::Result<File> {
    File::open(directory)
}

pub(crate) fn open_to_read_and_sync(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// Creates a file to read and write. A `private` one is for its owner alone.
pub(crate) fn create_new(path: &Path, private: bool) -> io::Result<File> {
    let mode = if private { 0o600 } else { 0o666 };
    File::options().read(true).write(true).create_new(true).mode(mode).open(path)
}

/// Whether this is an ordinary file that is known to be open to other users.
pub fn others_can_read(file: &File) -> bool {
    file.metadata().is_ok_and(|found| found.is_file() && found.mode() & 0o077 != 0)
}

/// Gives `file` all that it can inherit from `old`, which it is to replace. A `private` one stays so.
pub(super) fn inherit(file: &File, old: &Path, private: bool) -> io::Result<()> {
    access::match_attributes(file, old)?;
    if private {
        return Ok(());
    }
    match_access(file, old).and_then(|()| access::check_nobody_is_locked_out(file, old))
}

/// Here an open file can be renamed over, so it stays open and locked until the result is dropped.
pub(crate) fn close_for_replacement<F>(
    file: F,
    _name_to_hold: &Path,
) -> io::Result<impl Sized + use<F>> {
    Ok(file)
}

/// Never, since [`close_for_replacement`] holds no name here.
pub(crate) fn is_held_for_replacement(_name: &Path) -> bool {
    false
}

pub(super) fn rename_over(temporary: TempPath, target: &Path) -> io::Result<()> {
    temporary.persist(target).map_err(|failed| failed.error)
}

/// Renames a temporary file, and fails with `AlreadyExists` if the name is taken.
pub(super) fn rename_unless_taken(temporary: TempPath, target: &Path) -> io::Result<()> {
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
pub fn free_space(path: &Path) -> Option<u64> {
    let space = rustix::fs::statvfs(path).ok().filter(|space| space.f_blocks > 0)?;
    // Some blocks are kept back for root.
    let blocks = if rustix::process::geteuid().is_root() { space.f_bfree } else { space.f_bavail };
    Some(blocks.saturating_mul(space.f_frsize))
}
