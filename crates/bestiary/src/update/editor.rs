//! A file open for reading and changing.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use bestiary_base::Sticky;

use super::committed::Committed;
use super::pending::Pending;
use super::transaction::transact;
use crate::source::seek;
use crate::{Options, Result, VersionId, opaque};

/// An encrypted file that is read and written like a plain one, and changes only at
/// [`commit`](Self::commit).
///
/// It holds an exclusive lock until it is dropped. **Dropping it discards what has not been
/// committed**; `flush` commits nothing. A change too large for memory waits, encrypted, in a
/// temporary file beside this one. Writing past the end leaves a gap that reads as zeros.
pub struct Editor {
    // The tests reach into these two.
    pub(super) committed: Committed,
    pub(super) pending: Pending,
    position: u64,
    /// Set when a commit fails, after which the file may need recovering.
    failure: Sticky,
}
opaque!(Editor);

impl Editor {
    /// Opens and locks a local file, first undoing or completing any interrupted update.
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        Committed::open(path.as_ref(), options).map(Self::on)
    }

    pub(super) fn on(committed: Committed) -> Self {
        Self {
            pending: Pending::none(&committed),
            committed,
            position: 0,
            failure: Sticky::default(),
        }
    }

    /// Fails if the disk has no room to write `len` bytes at the position and commit them. Not part of
    /// the public interface.
    #[doc(hidden)]
    pub fn check_room_to_write(&self, len: u64) -> Result<()> {
        let scratch = self.pending.scratch_for(self.position, len);
        self.committed.check_room(self.position.saturating_add(len), scratch)
    }

    /// The length of the plaintext, with the changes so far.
    pub fn len(&self) -> u64 {
        self.pending.len()
    }

    /// Whether there is no plaintext.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The last version committed.
    pub fn version(&self) -> VersionId {
        self.committed.reader.version()
    }

    /// Cuts the plaintext short, or extends it with zeros. The position does not move. Growth past
    /// the disk's free space is refused.
    pub fn set_len(&mut self, len: u64) -> Result<()> {
        self.failure.check()?;
        self.pending.set_len(&self.committed, len)
    }

    /// Makes every change so far part of the file, all at once and durably, and returns the new
    /// version. Only the touched records, their indexes and the root are rewritten.
    ///
    /// After a crash at any point, the file opens with all of the changes or none. After an error it
    /// has none of them, unless the error says otherwise, and the editor refuses further use.
    pub fn commit(&mut self) -> Result<VersionId> {
        self.failure.check()?;
        if self.pending.has_changes(&self.committed) {
            let file = self.committed.reader.file.clone();
            self.failure.note(transact(&mut self.committed, &mut self.pending, file))?;
        }
        Ok(self.version())
    }
}

impl Read for Editor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.failure.check()?;
        Ok(self
            .pending
            .read(&self.committed, self.position, buffer)
            .inspect(|&read| self.position += read as u64)?)
    }
}

impl Write for Editor {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.failure.check()?;
        Ok(self
            .pending
            .write(&self.committed, self.position, bytes)
            .inspect(|&written| self.position += written as u64)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Editor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        seek(&mut self.position, self.pending.len(), to)
    }
}
