//! An open file.

use std::fs::{self, TryLockError};
use std::io::{self, ErrorKind, IsTerminal, Seek, SeekFrom, Write};
use std::os::windows::fs::FileExt;
use std::os::windows::io::AsRawHandle;
use std::ptr::null_mut;
use std::time::SystemTime;

use windows_sys::Win32::Foundation::ERROR_LOCK_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::{
    GetVolumeInformationByHandleW, LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx,
    UnlockFile,
};
use windows_sys::Win32::System::IO::OVERLAPPED;
use windows_sys::Win32::System::SystemServices::FILE_PERSISTENT_ACLS;

use super::call::{checked, is_among, is_unsupported};
use super::status::status_of;
use crate::backend::{self, Caller, Reach};
use crate::status::{Kind, Status};

/// The high half of the offset of the one byte that is locked: 2⁶², far past the end of any file.
///
/// Locks here are mandatory, so one on the contents would fail every other handle's reads, those of
/// `inspect` and of backup programs among them. This one stops only those who ask for it too.
const LOCKED_BYTE: u32 = 1 << 30;

pub(crate) struct File(pub(crate) fs::File);

/// Fills `buffer` with the bytes from `offset` on, or fails. Unlike on Unix, this moves the file's own
/// position, as writing at an offset does too. Nothing here relies on that.
pub fn read_exact_at(file: &fs::File, mut buffer: &mut [u8], mut offset: u64) -> io::Result<()> {
    while !buffer.is_empty() {
        match file.seek_read(buffer, offset)? {
            0 => return Err(ErrorKind::UnexpectedEof.into()),
            read => (buffer, offset) = (&mut buffer[read..], offset + read as u64),
        }
    }
    Ok(())
}

/// The size of a file or of a block device.
pub fn size_of_file(file: &fs::File) -> io::Result<u64> {
    match status_of(file)? {
        Status { kind: Kind::File, len, .. } => Ok(len),
        Status { kind: Kind::Folder, .. } => Err(ErrorKind::IsADirectory.into()),
        _ => (&mut &*file).seek(SeekFrom::End(0)),
    }
}

impl backend::File for File {
    fn status(&self) -> io::Result<Status> {
        status_of(&self.0)
    }

    fn size(&self) -> io::Result<u64> {
        size_of_file(&self.0)
    }

    fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        read_exact_at(&self.0, buffer, offset)
    }

    fn write_range(&self, mut offset: u64, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match self.0.seek_write(bytes, offset)? {
                0 => return Err(ErrorKind::WriteZero.into()),
                written => (bytes, offset) = (&bytes[written..], offset + written as u64),
            }
        }
        Ok(())
    }

    fn write_next(&self, bytes: &[u8]) -> io::Result<usize> {
        (&self.0).write(bytes)
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        self.0.set_len(size)
    }

    fn set_times(&self, accessed: Option<SystemTime>, modified: SystemTime) -> io::Result<()> {
        let times = accessed.into_iter().fold(fs::FileTimes::new(), fs::FileTimes::set_accessed);
        self.0.set_times(times.set_modified(modified))
    }

    /// There is only one kind of sync here, since only an administrator may sync a whole volume.
    #[allow(clippy::disallowed_methods, reason = "every other sync comes here")]
    fn sync(&self, _: Reach, _: Caller) -> io::Result<()> {
        self.0.sync_all().or_else(|error| if is_unsupported(&error) { Ok(()) } else { Err(error) })
    }

    fn try_lock(&self, exclusive: bool) -> Result<(), TryLockError> {
        let flags = LOCKFILE_FAIL_IMMEDIATELY | if exclusive { LOCKFILE_EXCLUSIVE_LOCK } else { 0 };
        let mut place = OVERLAPPED::default();
        place.Anonymous.Anonymous.OffsetHigh = LOCKED_BYTE;
        // SAFETY: the handle is open. It is not an overlapped one, so the call ends before `place` does.
        match checked(unsafe { LockFileEx(self.0.as_raw_handle(), flags, 0, 1, 0, &mut place) }) {
            Err(error) if is_among(&error, &[ERROR_LOCK_VIOLATION]) => {
                Err(TryLockError::WouldBlock)
            }
            locked => locked.map_err(TryLockError::Error),
        }
    }

    fn unlock(&self) -> io::Result<()> {
        // SAFETY: the handle is open, and the call takes no pointer.
        checked(unsafe { UnlockFile(self.0.as_raw_handle(), 0, LOCKED_BYTE, 1, 0) })
    }

    fn is_terminal(&self) -> bool {
        self.0.is_terminal()
    }

    /// That is known only if its file system has no ACLs, as FAT has none.
    fn others_can_read(&self) -> bool {
        let (handle, mut flags) = (self.0.as_raw_handle(), 0);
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
            && self.status().is_ok_and(|status| status.kind == Kind::File)
    }
}
