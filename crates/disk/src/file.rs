//! An open file.

use std::fs::{self, TryLockError};
use std::io::{self, Write};
use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::SystemTime;

use crate::backend::{self, Reach};
use crate::os;
use crate::status::Status;

/// An open file. Its clones share one handle and one lock, which end with the last of them.
#[derive(Clone)]
pub struct File {
    handle: Arc<Handle>,
    skips_syncs: bool,
}

struct Handle {
    file: Box<dyn backend::File>,
    /// The process that has locked it, or zero. Closing it would not end the lock while a forked child has
    /// it too.
    locked_by: AtomicU32,
}

impl Drop for Handle {
    fn drop(&mut self) {
        let process = *self.locked_by.get_mut();
        if process != 0 && process == std::process::id() {
            drop(self.file.unlock());
        }
    }
}

impl From<fs::File> for File {
    fn from(file: fs::File) -> Self {
        Self::new(Box::new(os::File(file)), false)
    }
}

impl File {
    pub(crate) fn new(file: Box<dyn backend::File>, skips_syncs: bool) -> Self {
        Self { handle: Handle { file, locked_by: 0.into() }.into(), skips_syncs }
    }

    pub(crate) fn backend(&self) -> &dyn backend::File {
        &*self.handle.file
    }

    /// What the disk says of it.
    pub fn status(&self) -> io::Result<Status> {
        self.backend().status()
    }

    /// Its size, even if it is a block device.
    pub fn size(&self) -> io::Result<u64> {
        self.backend().size()
    }

    /// Fills `buffer` with the bytes from `offset` on, or fails.
    pub fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.backend().read_range(offset, buffer)
    }

    /// Writes all of `bytes` at `offset`.
    pub fn write_range(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.backend().write_range(offset, bytes)
    }

    /// Has the disk begin to fetch a range that will be read soon.
    pub fn start_reading(&self, range: Range<u64>) {
        self.backend().start_reading(range);
    }

    /// Has the disk begin to take a range that has been written, and will be synced but not read.
    pub fn start_writing_back(&self, range: Range<u64>) {
        if !self.skips_syncs {
            self.backend().start_writing_back(range);
        }
    }

    /// The ranges that it does not store, and that read as zeros, in order. Not every system can tell.
    pub fn holes(&self) -> impl Iterator<Item = Range<u64>> {
        std::iter::successors(self.backend().next_hole(0), |last| {
            self.backend().next_hole(last.end)
        })
    }

    /// Cuts it short, or extends it with zeros.
    pub fn set_size(&self, size: u64) -> io::Result<()> {
        self.backend().set_size(size)
    }

    /// Sets the time of its last change.
    pub fn set_modified(&self, time: SystemTime) -> io::Result<()> {
        self.backend().set_times(None, time)
    }

    /// The same, with that of its last use.
    pub fn set_times(&self, accessed: SystemTime, modified: SystemTime) -> io::Result<()> {
        self.backend().set_times(Some(accessed), modified)
    }

    /// Makes its bytes and its size survive a power cut, as far as its file system can.
    #[track_caller]
    pub fn sync_data(&self) -> io::Result<()> {
        self.sync(Reach::Data)
    }

    /// The same, with its owner and permissions.
    #[track_caller]
    pub fn sync_all(&self) -> io::Result<()> {
        self.sync(Reach::All)
    }

    /// Syncs all of its file system. Only failed writes since it was opened are sure to be reported.
    #[track_caller]
    pub fn sync_volume(&self) -> io::Result<()> {
        self.sync(Reach::Volume)
    }

    #[track_caller]
    pub(crate) fn sync(&self, reach: Reach) -> io::Result<()> {
        if self.skips_syncs { Ok(()) } else { self.backend().sync(reach, Location::caller()) }
    }

    /// Takes an advisory lock, without waiting.
    pub fn try_lock(&self, exclusive: bool) -> Result<(), TryLockError> {
        self.backend().try_lock(exclusive)?;
        self.handle.locked_by.store(std::process::id(), Relaxed);
        Ok(())
    }

    pub(crate) fn unlock(&self) {
        if self.handle.locked_by.swap(0, Relaxed) != 0 {
            drop(self.backend().unlock());
        }
    }

    /// Whether it is a terminal.
    pub fn is_terminal(&self) -> bool {
        self.backend().is_terminal()
    }

    /// Whether it is an ordinary file that is known to be open to other users.
    pub fn others_can_read(&self) -> bool {
        self.backend().others_can_read()
    }
}

/// Writes a file from an offset on.
pub struct Appender<'a>(pub &'a File, pub u64);

impl Write for Appender<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_range(self.1, bytes)?;
        self.1 += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
