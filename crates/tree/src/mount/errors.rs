//! The library's errors as the numbers that programs understand.

use std::ffi::OsStr;
use std::io;

use bestiary_base::{Error, ErrorKind, Result};
use bestiary_disk::names;
use rustix::io::Errno;

pub(super) fn error_of(errno: Errno) -> Error {
    io::Error::from(errno).into()
}

pub(super) fn refuse<T>(errno: Errno) -> Result<T> {
    Err(error_of(errno))
}

/// Fails unless a file of this name could have a journal, without which it could not be changed.
pub(super) fn check_length(name: &OsStr) -> Result<()> {
    if name.len() > names::LONGEST { refuse(Errno::NAMETOOLONG) } else { Ok(()) }
}

/// The number for a program that has met `error`.
pub fn errno_of(error: &Error) -> Errno {
    let Some(error) = error.as_io() else {
        return match error.kind() {
            ErrorKind::Limit => Errno::FBIG,
            ErrorKind::Locked => Errno::BUSY,
            ErrorKind::WrongVersion => Errno::STALE,
            ErrorKind::Untrusted => Errno::ACCESS,
            _ => Errno::IO,
        };
    };
    // An error that the library has put into words keeps only its kind.
    Errno::from_io_error(error).unwrap_or(match error.kind() {
        io::ErrorKind::NotFound => Errno::NOENT,
        io::ErrorKind::DirectoryNotEmpty => Errno::NOTEMPTY,
        io::ErrorKind::StorageFull => Errno::NOSPC,
        io::ErrorKind::QuotaExceeded => Errno::DQUOT,
        io::ErrorKind::FileTooLarge => Errno::FBIG,
        io::ErrorKind::PermissionDenied => Errno::ACCESS,
        io::ErrorKind::ReadOnlyFilesystem => Errno::ROFS,
        io::ErrorKind::InvalidFilename => Errno::NAMETOOLONG,
        _ => Errno::IO,
    })
}

/// Whether the same work may succeed once the user has made room.
pub(super) fn is_for_lack_of_space(error: &Error) -> bool {
    [Errno::NOSPC, Errno::DQUOT].contains(&errno_of(error))
}
