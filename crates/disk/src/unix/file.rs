//! An open file.

use std::fs::{self, Permissions, TryLockError};
use std::io::{self, ErrorKind, IsTerminal, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::time::SystemTime;

use rustix::fs::{Timespec, Timestamps, UTIME_NOW, futimens};

use super::linux;
use super::status::{is_unsupported, status_of};
use crate::backend::{self, Caller, Reach};
use crate::status::{Kind, Status};

pub(crate) struct File(pub(crate) fs::File);

/// Fills `buffer` with the bytes from `offset` on, or fails.
pub fn read_exact_at(file: &fs::File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

/// The size of a file or of a block device.
pub fn size_of_file(file: &fs::File) -> io::Result<u64> {
    match status_of(file)? {
        Status { kind: Kind::File, len, .. } => Ok(len),
        Status { kind: Kind::Folder, .. } => Err(ErrorKind::IsADirectory.into()),
        // A disk's status has no size, so seek to its end. On a pipe that fails, as it should.
        _ => (&mut &*file).seek(SeekFrom::End(0)),
    }
}

/// The outcome of the first of `syncs` that the file system has. One that has none can do no better.
fn first_supported(syncs: [&dyn Fn() -> io::Result<()>; 2]) -> io::Result<()> {
    let mut outcomes = syncs.into_iter().map(|sync| sync());
    outcomes.find(|outcome| !outcome.as_ref().is_err_and(is_unsupported)).unwrap_or(Ok(()))
}

#[allow(clippy::disallowed_methods, reason = "every other sync comes here")]
impl backend::File for File {
    fn status(&self) -> io::Result<Status> {
        status_of(&self.0)
    }

    fn size(&self) -> io::Result<u64> {
        size_of_file(&self.0)
    }

    fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.0.read_exact_at(buffer, offset)
    }

    fn write_range(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all_at(bytes, offset)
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

    fn sync(&self, reach: Reach, _: Caller) -> io::Result<()> {
        // On macOS the standard library's syncs ask the drive to empty its cache, which a network share may
        // refuse. This one does not.
        let plain = || Ok(rustix::fs::fsync(&self.0)?);
        match reach {
            Reach::Data => first_supported([&|| self.0.sync_data(), &plain]),
            Reach::All => first_supported([&|| self.0.sync_all(), &plain]),
            Reach::Volume => linux::sync_volume(&self.0),
        }
    }

    fn try_lock(&self, exclusive: bool) -> Result<(), TryLockError> {
        if exclusive { self.0.try_lock() } else { self.0.try_lock_shared() }
    }

    fn unlock(&self) -> io::Result<()> {
        self.0.unlock()
    }

    fn set_mode(&self, mode: u32) -> io::Result<()> {
        self.0.set_permissions(Permissions::from_mode(mode))
    }

    fn touch(&self) -> io::Result<()> {
        let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
        Ok(futimens(&self.0, &Timestamps { last_access: now, last_modification: now })?)
    }

    fn can_sync_volume(&self) -> bool {
        linux::can_sync_volume(&self.0)
    }

    fn is_terminal(&self) -> bool {
        self.0.is_terminal()
    }

    fn others_can_read(&self) -> bool {
        self.status().is_ok_and(|found| found.kind == Kind::File && found.mode & 0o077 != 0)
    }

    fn set_direct(&self, is_direct: bool) -> io::Result<()> {
        linux::set_direct(&self.0, is_direct)
    }

    #[cfg(any(target_os = "linux", target_os = "macos"))]
    fn next_hole(&self, offset: u64) -> Option<Range<u64>> {
        use rustix::fs::{SeekFrom, seek};
        let start = seek(&self.0, SeekFrom::Hole(offset)).ok()?;
        let end = match seek(&self.0, SeekFrom::Data(start)) {
            Err(rustix::io::Errno::NXIO) => self.size().ok()?,
            found => found.ok()?,
        };
        (start < end).then_some(start..end)
    }

    fn reserve(&self, range: Range<u64>) {
        linux::reserve(&self.0, range);
    }

    fn start_writing_back(&self, range: Range<u64>) {
        linux::start_writing_back(&self.0, range);
    }

    fn start_reading(&self, range: Range<u64>) {
        linux::start_reading(&self.0, range);
    }
}

#[test]
fn a_file_system_without_syncs_can_be_written_and_a_failed_sync_is_an_error() {
    use rustix::io::Errno;
    let (refused, failed) = (|| Err(Errno::NOTSUP.into()), || Err(Errno::IO.into()));
    first_supported([&refused, &refused]).unwrap();
    first_supported([&|| Ok(()), &failed]).unwrap();
    for syncs in [[&failed as _, &refused as _], [&refused as _, &failed as _]] {
        assert!(super::status::is_bad_sector(&first_supported(syncs).unwrap_err()));
    }
}
