//! Making a system call, and what its errors mean.

use std::io::{self, ErrorKind};
use std::os::windows::ffi::OsStrExt;
use std::path::Path;

use windows_sys::Win32::Foundation::{
    ERROR_CRC, ERROR_DATA_CHECKSUM_ERROR, ERROR_DEVICE_HARDWARE_ERROR, ERROR_INVALID_FUNCTION,
    ERROR_IO_DEVICE, ERROR_NOT_SUPPORTED, ERROR_READ_FAULT, ERROR_SECTOR_NOT_FOUND,
};

pub(super) fn is_among(error: &io::Error, codes: &[u32]) -> bool {
    error.raw_os_error().is_some_and(|code| codes.contains(&code.cast_unsigned()))
}

/// Whether a disk could not read a sector. Error 5, which means that on Unix, is "access denied" here.
pub fn is_bad_sector(error: &io::Error) -> bool {
    is_among(
        error,
        &[
            ERROR_CRC,
            ERROR_SECTOR_NOT_FOUND,
            ERROR_READ_FAULT,
            ERROR_DATA_CHECKSUM_ERROR,
            ERROR_DEVICE_HARDWARE_ERROR,
            ERROR_IO_DEVICE,
        ],
    )
}

/// Whether the file system has no such operation.
pub(crate) fn is_unsupported(error: &io::Error) -> bool {
    is_among(error, &[ERROR_INVALID_FUNCTION, ERROR_NOT_SUPPORTED])
}

/// Turns the `BOOL` that a system call has just returned into its error.
pub(super) fn checked(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// A path as the system takes it: UTF-16, with a zero at its end and nowhere else.
pub(super) fn wide(path: &Path) -> io::Result<Vec<u16>> {
    if path.as_os_str().encode_wide().any(|unit| unit == 0) {
        return Err(io::Error::new(ErrorKind::InvalidInput, "the name has a zero in it"));
    }
    Ok(path.as_os_str().encode_wide().chain([0]).collect())
}

#[test]
fn access_denied_is_no_bad_sector() {
    assert_eq!(
        [5, 23].map(|code| is_bad_sector(&io::Error::from_raw_os_error(code))),
        [false, true]
    );
}
