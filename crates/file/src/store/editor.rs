//! A file open for reading and changing.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};

use bestiary_disk::File;

use super::pending::Pending;
use super::writer::Writer;
use super::{logging, transaction};
use crate::read::holes::Part;
use crate::source::seek;
use crate::{ReaderExt, Result, Sparse, VersionId, opaque};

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
    shared: RwLock<Shared>,
    position: u64,
}
opaque!(Editor);

pub(super) struct Shared {
    pub(super) writer: Writer,
    pub(super) pending: Pending,
}

impl Editor {
    pub(super) fn on(writer: Writer) -> Self {
        Self { shared: Shared { pending: Pending::none(&writer), writer }.into(), position: 0 }
    }

    // A panic in the caller's progress hook poisons the lock. The writer's state says whether it did harm.
    pub(super) fn shared(&self) -> RwLockReadGuard<'_, Shared> {
        self.shared.read().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    pub(super) fn exclusive(&self) -> RwLockWriteGuard<'_, Shared> {
        self.shared.write().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    pub(super) fn into_shared(self) -> Shared {
        self.shared.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    fn change<T>(&self, change: impl FnOnce(&mut Pending, &Writer) -> Result<T>) -> Result<T> {
        let Shared { writer, pending } = &mut *self.exclusive();
        writer.check()?;
        change(pending, writer)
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
        self.shared().writer.version()
    }

    /// Fills `buffer` from `offset` on, and returns how much that was: less only at the end of the
    /// file. The position does not move.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let Shared { writer, pending } = &*self.shared();
        writer.check()?;
        pending.read_fully(writer, offset, buffer)
    }

    /// Writes all of `bytes` at `offset`. The position does not move.
    ///
    /// If the bytes around them are damaged, nothing is written. After another error some may have been,
    /// until a [`rollback`](Self::rollback).
    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.change(|pending, writer| pending.write_all(writer, offset, bytes))
    }

    /// Cuts the plaintext short, or extends it with zeros. The position does not move. Growth past
    /// the disk's free space is refused.
    pub fn set_len(&mut self, len: u64) -> Result<()> {
        self.change(|pending, writer| pending.set_len(writer, len))
    }

    /// Lets a gap of 1 MiB or more become a hole, which takes no room and no time. Anyone can see where holes are,
    /// and a file that has had one cannot be read as a stream. In such a file, gaps become holes anyway.
    pub fn allow_holes(&mut self) {
        self.exclusive().writer.allows_holes = true;
    }

    /// Makes every change so far part of the file, all at once and durably, and returns the new
    /// version. Only the touched records, their indexes and the root are rewritten.
    ///
    /// After a crash at any point, the file opens with all of the changes, or as of the last sync or
    /// commit. After an error it is the latter, unless the error says otherwise, and the editor refuses
    /// further use until a [`rollback`](Self::rollback).
    pub fn commit(&mut self) -> Result<VersionId> {
        let Shared { writer, pending } = &mut *self.exclusive();
        writer.attempt(|writer| transaction::commit(writer, pending))?;
        Ok(writer.version())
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
        let Shared { writer, pending } = &mut *self.exclusive();
        writer.attempt(|writer| {
            let is_durable = !pending.has_changes(writer) || logging::log(writer, pending)?;
            if is_durable { Ok(()) } else { transaction::commit(writer, pending) }
        })
    }

    /// Discards every change since the last commit or sync. The position does not move.
    ///
    /// This also makes the editor usable again after a commit or a sync has failed, unless that left the
    /// file to be recovered when it is next opened.
    pub fn rollback(&self) -> Result<()> {
        let Shared { writer, pending } = &mut *self.exclusive();
        writer.resume().map(|()| pending.clear(writer))
    }
}

/// What bestiary's own crates need of an [`Editor`].
pub trait EditorExt {
    /// Fails if the disk has no room to write `len` bytes at the position and commit them.
    fn check_room_to_write(&self, len: u64) -> Result<()>;
    /// Roughly the room on the disk that committing it now would take.
    fn room_to_commit(&self) -> u64;
    /// Like [`Editor::rollback`], but keeps the changes, so that they can be tried again.
    fn resume(&self) -> Result<()>;
    /// Lets go of the file without writing to it. Any log is left to whoever opens it next.
    fn abandon(self);
    /// The encrypted file, to look at.
    fn file(&self) -> File;
    /// Ends an editor that has nothing to commit, and returns the file, still locked. The caller takes over the duty
    /// of giving it a time that [copiers will notice](File::outdate_copies).
    fn into_file(self) -> File;
    /// Stops keeping what is read for the journal's sake, which spares up to 16 MiB and many copies.
    fn be_frugal(&self);
    /// Roughly the bytes of memory that the changes which are not yet durable take, and then all the rest.
    fn memory(&self) -> (usize, usize);
}

impl EditorExt for Editor {
    fn check_room_to_write(&self, len: u64) -> Result<()> {
        let Shared { writer, pending } = &*self.shared();
        let (end, overwritten) =
            (self.position.saturating_add(len), pending.len().saturating_sub(self.position));
        writer.check_room(writer.room_for(
            end,
            len,
            overwritten.min(len),
            pending.staged_of(len),
        )?)
    }

    fn room_to_commit(&self) -> u64 {
        let Shared { writer, pending } = &*self.shared();
        let changed = pending.memory() as u64 + writer.state.log().map_or(0, |log| log.changed);
        let staged = pending.staged_of(changed.min(pending.len()));
        writer.room_for(pending.len(), changed, changed, staged).unwrap_or(u64::MAX)
    }

    fn resume(&self) -> Result<()> {
        self.exclusive().writer.resume()
    }

    fn abandon(self) {
        self.into_shared().writer.abandon();
    }

    fn file(&self) -> File {
        self.shared().writer.locked.file.clone()
    }

    fn into_file(self) -> File {
        let locked = &mut self.into_shared().writer.locked;
        *locked.owes_new_time.get_mut() = false;
        locked.file.clone()
    }

    fn be_frugal(&self) {
        let reader = &mut self.exclusive().writer.reader;
        reader.source.stop_remembering();
        reader.assume_near();
    }

    fn memory(&self) -> (usize, usize) {
        let Shared { writer, pending } = &*self.shared();
        (pending.memory(), pending.spare_memory() + writer.reader.memory())
    }
}

impl Read for Editor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.change(|pending, writer| pending.read(writer, self.position, buffer))?;
        self.position += read as u64;
        Ok(read)
    }
}

impl Write for Editor {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.change(|pending, writer| pending.write(writer, self.position, bytes))?;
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

impl Sparse for Editor {
    fn length(&self) -> u64 {
        self.len()
    }

    fn hole_ranges(&self) -> impl Iterator<Item = Range<u64>> {
        let Shared { writer, pending } = &*self.shared();
        pending.holes(writer).into_iter()
    }

    fn part(&self, range: Range<u64>) -> impl Read + Send {
        Part(|at, buffer: &mut [u8]| self.read_at(at, buffer), range)
    }
}
