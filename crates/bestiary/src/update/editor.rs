//! A file open for reading and changing.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};

use bestiary_base::Sticky;

use super::committed::Committed;
use super::pending::Pending;
use super::{logging, opening, transaction};
use crate::local::opening::Intent;
use crate::source::seek;
use crate::{Options, Result, VersionId, opaque};

/// An encrypted file that is read and written like a plain one, and changes only at
/// [`commit`](Self::commit) or [`sync`](Self::sync).
///
/// It holds an exclusive lock until it is dropped. **Dropping it discards what has been neither
/// committed nor synced**; `flush` does neither. A change too large for memory waits, encrypted, in a
/// temporary file beside this one. Writing past the end leaves a gap that reads as zeros.
///
/// Threads may share it for [`read_at`](Self::read_at), [`write_at`](Self::write_at) and `sync`. Reads run
/// side by side, and each sees all of a write or none of it.
pub struct Editor {
    state: RwLock<State>,
    position: u64,
}
opaque!(Editor);

pub(super) struct State {
    pub(super) committed: Committed,
    pub(super) pending: Pending,
    /// Set when a commit or a sync fails.
    failure: Sticky,
}

impl State {
    fn check(&self) -> Result<()> {
        self.failure.check()?;
        if self.committed.needs_recovery {
            return Err(io::Error::other("a commit was cut short; open the file again").into());
        }
        Ok(())
    }

    /// Lifts the refusal that follows a failure, unless the file was left in mid-update.
    fn resume(&mut self) -> Result<()> {
        if !self.committed.needs_recovery {
            self.failure = Sticky::default();
        }
        self.check()
    }
}

impl Editor {
    /// Opens and locks a local file, first undoing or completing any interrupted update.
    ///
    /// A file that only an age identity opens must be [trusted](crate::trust).
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        opening::open(path.as_ref(), Intent::Change, options).map(Self::on)
    }

    pub(super) fn on(committed: Committed) -> Self {
        let (pending, failure) = (Pending::none(&committed), Sticky::default());
        Self { state: State { committed, pending, failure }.into(), position: 0 }
    }

    // A panic in the caller's progress hook poisons the lock. `needs_recovery` says whether it did harm.
    pub(super) fn shared(&self) -> RwLockReadGuard<'_, State> {
        self.state.read().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    pub(super) fn exclusive(&self) -> RwLockWriteGuard<'_, State> {
        self.state.write().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    pub(super) fn into_state(self) -> State {
        self.state.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    fn change<T>(&self, change: impl FnOnce(&mut Pending, &Committed) -> Result<T>) -> Result<T> {
        let state = &mut *self.exclusive();
        state.check()?;
        change(&mut state.pending, &state.committed)
    }

    /// The length of the plaintext, with the changes so far.
    pub fn len(&self) -> u64 {
        self.shared().pending.len()
    }

    /// Whether there is no plaintext.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The last version committed.
    pub fn version(&self) -> VersionId {
        self.shared().committed.version()
    }

    /// Fills `buffer` from `offset` on, and returns how much that was: less only at the end of the
    /// file. The position does not move.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let state = self.shared();
        state.check()?;
        state.pending.read_fully(&state.committed, offset, buffer)
    }

    /// Writes all of `bytes` at `offset`. The position does not move.
    ///
    /// If the bytes around them are damaged, nothing is written. After another error some may have been,
    /// until a [`rollback`](Self::rollback).
    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.change(|pending, base| pending.write_all(base, offset, bytes))
    }

    /// Cuts the plaintext short, or extends it with zeros. The position does not move. Growth past
    /// the disk's free space is refused.
    pub fn set_len(&mut self, len: u64) -> Result<()> {
        self.change(|pending, base| pending.set_len(base, len))
    }

    /// Makes every change so far part of the file, all at once and durably, and returns the new
    /// version. Only the touched records, their indexes and the root are rewritten.
    ///
    /// After a crash at any point, the file opens with all of the changes, or as of the last sync or
    /// commit. After an error it is the latter, unless the error says otherwise, and the editor refuses
    /// further use until a [`rollback`](Self::rollback).
    pub fn commit(&mut self) -> Result<VersionId> {
        let state = &mut *self.exclusive();
        state.check()?;
        state.failure.note(transaction::commit(&mut state.committed, &mut state.pending))?;
        Ok(state.committed.version())
    }

    /// Makes every change so far durable, all at once, as a rule with one write and one sync of the disk.
    ///
    /// The changes go into a log beside the file, `NAME.bestiary-log`, and get no version id. They move
    /// into the file at the next commit, when the log is full, or when the editor is dropped; after a
    /// crash, the next to open the file moves them. **Until then the file is useless without its log.**
    ///
    /// After an error the editor refuses further use until a [`rollback`](Self::rollback). A crash
    /// before the editor is dropped may still leave the file with all of the changes.
    pub fn sync(&self) -> Result<()> {
        let state = &mut *self.exclusive();
        state.check()?;
        let State { committed: base, pending, failure } = state;
        if !pending.has_changes(base) || failure.note(logging::log(base, pending))? {
            return Ok(());
        }
        failure.note(transaction::commit(base, pending))
    }

    /// Discards every change since the last commit or sync. The position does not move.
    ///
    /// This also makes the editor usable again after a commit or a sync has failed, unless that left the
    /// file to be recovered when it is next opened.
    pub fn rollback(&self) -> Result<()> {
        let state = &mut *self.exclusive();
        state.resume()?;
        state.pending.clear(&state.committed);
        Ok(())
    }
}

/// For the command and the mount. These may change in any version.
#[doc(hidden)]
impl Editor {
    /// Fails if the disk has no room to write `len` bytes at the position and commit them.
    pub fn check_room_to_write(&self, len: u64) -> Result<()> {
        let State { committed, pending, .. } = &*self.shared();
        committed
            .check_room(self.position.saturating_add(len), pending.scratch_for(self.position, len))
    }

    /// Like [`rollback`](Self::rollback), but keeps the changes, so that they can be tried again.
    pub fn resume(&self) -> Result<()> {
        self.exclusive().resume()
    }

    /// Lets go of the file without writing to it. Any log is left to whoever opens it next.
    pub fn abandon(self) {
        self.into_state().committed.leave();
    }

    /// Stops keeping what is read for the journal's sake, which spares up to 16 MiB and many copies.
    pub fn be_frugal(&self) {
        let reader = &mut self.exclusive().committed.reader;
        reader.source.stop_remembering();
        reader.assume_near();
    }

    /// While `deferred`, commits do not wait for the disk. They outlive the process, but a power cut may
    /// leave the file damaged. So this is only for a new file, of which nothing has been promised yet.
    pub fn defer_syncs(&self, deferred: bool) {
        self.shared().committed.directory.defer_syncs(deferred);
    }

    /// Roughly the bytes of memory that the changes which are not yet durable take, and then all the rest.
    pub fn memory(&self) -> (usize, usize) {
        let state = self.shared();
        (state.pending.memory(), state.committed.reader.memory())
    }
}

impl Read for Editor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.change(|pending, base| pending.read(base, self.position, buffer))?;
        self.position += read as u64;
        Ok(read)
    }
}

impl Write for Editor {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.change(|pending, base| pending.write(base, self.position, bytes))?;
        self.position += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Editor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let len = self.len();
        seek(&mut self.position, len, to)
    }
}
