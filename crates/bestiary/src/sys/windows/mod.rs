//! Windows.

#![allow(unsafe_code, reason = "the standard library has no ACLs, free space or locks on a range")]

mod access;
mod console;
pub(crate) mod tree;

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::windows::ffi::OsStrExt;
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::path::{Component, Path, Prefix};
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use tempfile::TempPath;
use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_CRC, ERROR_DATA_CHECKSUM_ERROR, ERROR_DEVICE_HARDWARE_ERROR,
    ERROR_INVALID_FUNCTION, ERROR_IO_DEVICE, ERROR_LOCK_VIOLATION, ERROR_NOT_SUPPORTED,
    ERROR_READ_FAULT, ERROR_SECTOR_NOT_FOUND, ERROR_SHARING_VIOLATION,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_ATTRIBUTE_DIRECTORY, FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_DELETE_ON_CLOSE,
    FILE_FLAG_OPEN_REPARSE_POINT, GetDiskFreeSpaceExW, GetVolumeInformationByHandleW,
    LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx, UnlockFile,
};
use windows_sys::Win32::System::IO::OVERLAPPED;
use windows_sys::Win32::System::SystemServices::FILE_PERSISTENT_ACLS;

pub(crate) use self::access::{belongs_to_owner_or_user, create_new, match_access};
pub use self::console::at_console_event;
use super::status::{FileKind, Status};

/// Standard input has no name here.
pub const STANDARD_INPUT_PATH: Option<&str> = None;

/// A handle of our own on standard input.
pub fn standard_input() -> io::Result<File> {
    io::stdin().as_handle().try_clone_to_owned().map(File::from)
}

/// A handle of our own on standard output.
pub fn standard_output() -> io::Result<File> {
    io::stdout().as_handle().try_clone_to_owned().map(File::from)
}

fn is_among(error: &io::Error, codes: &[u32]) -> bool {
    error.raw_os_error().is_some_and(|code| codes.contains(&code.cast_unsigned()))
}

/// Whether a disk could not read a sector. Error 5, which means that on Unix, is "access denied" here.
pub(crate) fn is_bad_sector(error: &io::Error) -> bool {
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
pub(super) fn is_unsupported(error: &io::Error) -> bool {
    is_among(error, &[ERROR_INVALID_FUNCTION, ERROR_NOT_SUPPORTED])
}

/// Turns the `BOOL` that a system call has just returned into its error.
fn checked(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// A path as the system takes it: UTF-16, with a zero at its end and nowhere else.
fn wide(path: &Path) -> io::Result<Vec<u16>> {
    if path.as_os_str().encode_wide().any(|unit| unit == 0) {
        return Err(io::Error::new(ErrorKind::InvalidInput, "the name has a zero in it"));
    }
    Ok(path.as_os_str().encode_wide().chain([0]).collect())
}

/// The status of something that has no identity.
fn nameless(kind: FileKind) -> io::Result<Status> {
    Ok(Status { kind, len: 0, links: 1, id: None })
}

pub(super) fn status_of(file: &File) -> io::Result<Status> {
    match winapi_util::file::typ(file)? {
        kind if kind.is_char() => return nameless(FileKind::Device),
        kind if !kind.is_disk() => return nameless(FileKind::Other),
        _ => {}
    }
    let found = match winapi_util::file::information(file) {
        Err(error) if is_unsupported(&error) => return nameless(FileKind::Disk),
        found => found?,
    };
    let is_folder = found.file_attributes() & u64::from(FILE_ATTRIBUTE_DIRECTORY) != 0;
    Ok(Status {
        kind: if is_folder { FileKind::Folder } else { FileKind::File },
        len: found.file_size(),
        links: found.number_of_links(),
        id: Some((found.volume_serial_number(), found.file_index())),
    })
}

pub(super) fn status_at(path: &Path, follow_link: bool) -> io::Result<Status> {
    // Opening a pipe would use up its one connection, and a console cannot be opened without rights.
    if let Some(Component::Prefix(prefix)) = std::path::absolute(path)?.components().next()
        && let Prefix::DeviceNS(device) = prefix.kind()
    {
        match &*device.to_string_lossy().to_uppercase() {
            "PIPE" => return nameless(FileKind::Other),
            "CON" | "CONIN$" | "CONOUT$" => return nameless(FileKind::Device),
            _ => {}
        }
    }
    // Only a handle tells a file's identity. One without access rights conflicts with no other.
    let flags =
        FILE_FLAG_BACKUP_SEMANTICS | if follow_link { 0 } else { FILE_FLAG_OPEN_REPARSE_POINT };
    status_of(&File::options().access_mode(0).custom_flags(flags).open(path)?)
}

pub(super) fn is_same_name(a: &Path, b: &Path) -> bool {
    a.to_string_lossy().to_uppercase() == b.to_string_lossy().to_uppercase()
}

/// Unlike on Unix, this and [`write_all_at`] move the file's own position. Nothing here relies on that.
pub(crate) fn read_exact_at(file: &File, mut buffer: &mut [u8], mut offset: u64) -> io::Result<()> {
    while !buffer.is_empty() {
        match file.seek_read(buffer, offset)? {
            0 => return Err(ErrorKind::UnexpectedEof.into()),
            read => (buffer, offset) = (&mut buffer[read..], offset + read as u64),
        }
    }
    Ok(())
}

pub(crate) fn write_all_at(file: &File, mut bytes: &[u8], mut offset: u64) -> io::Result<()> {
    while !bytes.is_empty() {
        match file.seek_write(bytes, offset)? {
            0 => return Err(ErrorKind::WriteZero.into()),
            written => (bytes, offset) = (&bytes[written..], offset + written as u64),
        }
    }
    Ok(())
}

/// The high half of the offset of the one byte that is locked: 2⁶², far past the end of any file.
///
/// Locks here are mandatory, so one on the contents would fail every other handle's reads, those of
/// `inspect` and of backup programs among them. This one stops only those who ask for it too.
const LOCKED_BYTE: u32 = 1 << 30;

pub(crate) fn try_lock(file: &File, exclusive: bool) -> Result<(), TryLockError> {
    let flags = LOCKFILE_FAIL_IMMEDIATELY | if exclusive { LOCKFILE_EXCLUSIVE_LOCK } else { 0 };
    let mut place = OVERLAPPED::default();
    place.Anonymous.Anonymous.OffsetHigh = LOCKED_BYTE;
    // SAFETY: the handle is open. It is not an overlapped one, so the call ends before `place` does.
    checked(unsafe { LockFileEx(file.as_raw_handle(), flags, 0, 1, 0, &mut place) }).map_err(
        |error| {
            if is_among(&error, &[ERROR_LOCK_VIOLATION]) {
                TryLockError::WouldBlock
            } else {
                TryLockError::Error(error)
            }
        },
    )
}

pub(crate) fn unlock(file: &File) -> io::Result<()> {
    // SAFETY: the handle is open, and the call takes no pointer.
    checked(unsafe { UnlockFile(file.as_raw_handle(), 0, LOCKED_BYTE, 1, 0) })
}

/// There is only one kind of sync here.
pub(super) fn plain_sync(file: &File) -> io::Result<()> {
    file.sync_all()
}

pub(super) fn open_directory_to_sync(directory: &Path) -> io::Result<File> {
    File::options().write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(directory)
}

/// Only a handle that can write can sync. Without that right, the file can still be read.
pub(crate) fn open_to_read_and_sync(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).open(path).or_else(|_| File::open(path))
}

/// Whether this is an ordinary file that is known to be open to other users. Here that is known only if
/// its file system has no ACLs, as FAT has none.
pub fn others_can_read(file: &File) -> bool {
    let (handle, mut flags) = (file.as_raw_handle(), 0);
    // SAFETY: the handle is open, `flags` can be written, and the other results are optional.
    let asked = checked(unsafe {
        GetVolumeInformationByHandleW(
            handle,
            null_mut(),
            0,
            null_mut(),
            null_mut(),
            &mut flags,
            null_mut(),
            0,
        )
    });
    asked.is_ok()
        && flags & FILE_PERSISTENT_ACLS == 0
        && status_of(file).is_ok_and(|status| status.kind == FileKind::File)
}

/// Gives `file` all that it can inherit from `old`, which it is to replace. A `private` one stays so.
pub(super) fn inherit(file: &File, old: &Path, private: bool) -> io::Result<()> {
    if private { Ok(()) } else { match_access(file, old) }
}

/// Here an open file cannot be renamed over, so this closes it. Until the result is dropped, nobody can
/// create, open or remove `name_to_hold`.
pub(crate) fn close_for_replacement<F>(
    file: F,
    name_to_hold: &Path,
) -> io::Result<impl Sized + use<F>> {
    let mut options = File::options();
    options.write(true).create_new(true).share_mode(0).custom_flags(FILE_FLAG_DELETE_ON_CLOSE);
    options.open(name_to_hold).inspect(|_| drop(file))
}

/// Whether someone is between [`close_for_replacement`] and the end of their rename.
pub(crate) fn is_held_for_replacement(name: &Path) -> bool {
    File::open(name).is_err_and(|error| is_among(&error, &[ERROR_SHARING_VIOLATION]))
}

/// Keeps trying for two seconds, since a virus scanner, or a program that is waiting for the lock, may
/// have the target open for a moment.
pub(super) fn rename_over(mut temporary: TempPath, target: &Path) -> io::Result<()> {
    let start = Instant::now();
    loop {
        let Err(failed) = temporary.persist(target) else { return Ok(()) };
        if !is_among(&failed.error, &[ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION]) {
            return Err(failed.error);
        }
        if start.elapsed() > Duration::from_secs(2) {
            let message = format!("{}; another program may have the file open", failed.error);
            return Err(io::Error::new(failed.error.kind(), message));
        }
        temporary = failed.path;
        std::thread::sleep(Duration::from_millis(3));
    }
}

/// Renames a temporary file, and fails with `AlreadyExists` if the name is taken.
pub(super) fn rename_unless_taken(temporary: TempPath, target: &Path) -> io::Result<()> {
    temporary.persist_noclobber(target).map_err(|failed| failed.error)
}

/// The bytes by which files in `directory` can grow, if the file system says.
pub fn free_space(directory: &Path) -> Option<u64> {
    // A share's name must end in a separator.
    let (name, mut free) = (wide(&directory.join("")).ok()?, 0);
    // SAFETY: `name` ends in a zero, `free` can be written, and the other results are optional.
    checked(unsafe { GetDiskFreeSpaceExW(name.as_ptr(), &mut free, null_mut(), null_mut()) })
        .ok()?;
    Some(free)
}

#[test]
fn access_denied_is_no_bad_sector() {
    assert_eq!(
        [5, 23].map(|code| is_bad_sector(&io::Error::from_raw_os_error(code))),
        [false, true]
    );
}
