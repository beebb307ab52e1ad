//! The library's errors as the numbers that programs understand.

use std::io;

use bestiary_base::{Error, ErrorKind, Result};
use rustix::io::Errno;

pub(super) fn error_of(errno: Errno) -> Error {
    io::Error::from(errno).into()
}

pub(super) fn refuse<T>(errno: Errno) -> Result<T> {
    Err(error_of(errno))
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
