//! Opening, reading, writing, closing and syncing files.

use std::time::Instant;

use bestiary_base::buffer::Buffer;
use bestiary_base::{ErrorKind, Result};
use bestiary_disk::{Access, Status};
use bestiary_file::{DATA, Editor, EditorExt, ReaderExt, stored_len};
use rustix::io::Errno;

use super::content::{Content, State};
use super::errors::refuse;
use super::nodes::Home;
use super::volume::{Backing, Volume};
use super::{Id, exclusive, shared};
use crate::folder::Item;

/// The disk space that is left free, so that a log can be started and a file cut short.
const RESERVE: u64 = 2 << 20;
/// The same in files: a new version, its long name, a journal, a log and a store.
const SPARE_FILES: u64 = 6;
/// Changes leave memory once they take this much. At 8 MiB the editor would move them to a temporary
/// file, and so write them twice.
const BATCH: usize = 6 << 20;
/// Reading any of a record means checking all of it, so a file of one costs little more to read whole.
const OFFERED: u64 = DATA as u64;

/// The kernel remembers a file's size, which is out of date if another command has changed the file.
#[derive(PartialEq)]
pub enum Opening {
    /// The size is as the kernel has it.
    Done,
    /// It also has all of the content, and is to keep that.
    Cached,
    /// The kernel must forget that size, or it would cut reads short.
    WithNewSize,
    /// It must also start again, since it would append at the old end without asking.
    Again,
}

/// Sets the length of a buffer, of which any new part is zeros.
fn resize(bytes: &mut Buffer, len: usize) {
    let kept = bytes.len().min(len);
    bytes.resize(len);
    bytes[kept..].fill(0);
}

impl Volume {
    /// Fails if the file's header or root does not verify, so that no program trusts its size.
    ///
    /// A small file is as a rule read whole. If no other program has it open, `offer` gets all of it, to put into the
    /// kernel's cache, and says whether it has. No request for the file can be under way meanwhile.
    pub fn open(
        &self,
        id: Id,
        to_write: bool,
        offer: impl FnOnce(&[u8]) -> bool,
    ) -> Result<Opening> {
        if to_write {
            self.check_writable()?;
        }
        self.follow(id)?;
        let opened = |len: u64| {
            let has_new_size = len != self.nodes().get(id)?.told_len;
            if has_new_size && to_write {
                return Ok(Opening::Again);
            }
            self.count_open(id, to_write)?;
            Ok(if has_new_size { Opening::WithNewSize } else { Opening::Done })
        };
        let opening = self.with_len(id, opened)?;
        Ok(if opening == Opening::Done && !to_write && self.offer(id, offer) {
            Opening::Cached
        } else {
            opening
        })
    }

    fn offer(&self, id: Id, offer: impl FnOnce(&[u8]) -> bool) -> bool {
        let Ok(file) = self.content(id) else { return false };
        let Ok(content) = file.try_write() else { return false };
        let is_alone = self.nodes().get(id).is_ok_and(|node| {
            node.opens == 1 && content.len().is_ok_and(|len| len == node.told_len)
        });
        let Ok(len @ 1..=OFFERED) = content.len() else { return false };
        let mut bytes = Buffer::zeros(len as usize);
        is_alone && content.read_at(0, &mut bytes).is_ok() && offer(&bytes)
    }

    /// Runs `work` with the length of a file. A stream knows that, and need not be ended for it.
    fn with_len<T>(&self, id: Id, work: impl FnOnce(u64) -> Result<T>) -> Result<T> {
        let file = self.content(id)?;
        if let State::Stream(stream) = &shared(&file).state {
            return work(stream.len);
        }
        self.reading(id, |content| work(content.len()?))
    }

    /// Lets go of a version that another computer has changed or replaced, and returns whether there was one.
    fn follow(&self, id: Id) -> Result<bool> {
        let file = self.content(id)?;
        let is_stale = self.is_stale(id, &shared(&file));
        if is_stale {
            exclusive(&file).stop_reading();
        }
        Ok(is_stale)
    }

    /// Whether the stored file is no longer the one that is being read. One that has gone can still be read.
    pub(super) fn is_stale(&self, id: Id, content: &Content) -> bool {
        let State::Reading(_, Some(origin)) = &content.state else { return false };
        let now = match &self.backing {
            Backing::File(place, _) => place.status().ok(),
            _ => self.with_entry(id, |store, item| Ok(store.place(item).status()?)).ok(),
        };
        let facts = |found: &Status| (found.id, found.len, found.modified);
        now.is_some_and(|now| facts(&now) != facts(&origin.found))
    }

    /// Whether a node's entry is still for the file that `item` was.
    pub(super) fn is_current(&self, id: Id, item: &Item) -> bool {
        self.nodes().entry(id, false).ok().is_none_or(|(_, now)| now.head.id == item.head.id)
    }

    pub(super) fn count_open(&self, id: Id, to_write: bool) -> Result<()> {
        let mut nodes = self.nodes();
        let node = nodes.get(id)?;
        node.opens += 1;
        node.writers += u32::from(to_write);
        nodes.opens += 1;
        Ok(())
    }

    /// For a program's `close`, which this can fail.
    pub fn flush(&self, id: Id) -> Result<()> {
        let file = self.content(id)?;
        let mut content = exclusive(&file);
        if content.is_lost() { refuse(Errno::IO) } else { self.hand_over(id, &mut content, false) }
    }

    /// Comes once nothing is left of one opening, not even a memory map. Nobody hears of a failure.
    pub fn release(&self, id: Id, was_to_write: bool) -> Result<()> {
        let file = self.content(id)?;
        let mut content = exclusive(&file);
        let handed = if was_to_write { self.hand_over(id, &mut content, false) } else { Ok(()) };
        let mut nodes = self.nodes();
        let node = nodes.get(id)?;
        (node.opens, node.writers) = (node.opens - 1, node.writers - u32::from(was_to_write));
        let (is_last, is_last_writer, is_abandoned) =
            (node.opens == 0, node.writers == 0, node.is_abandoned());
        (nodes.opens, nodes.last_use) = (nodes.opens - 1, Instant::now());
        drop(nodes);
        if is_last_writer {
            (content.is_synced_by_programs, content.is_placeholder) = (false, false);
        }
        match handed {
            Err(error) if is_last_writer && content.change.is_some() => {
                self.give_up(id, &mut content, &error)
            }
            _ if is_abandoned || (is_last && content.is_lost()) => self.discard(id, &mut content),
            _ => self.account(id, &content),
        }
        Ok(())
    }

    /// Fills `buffer`, or as much of it as the file has, and returns how much that was.
    pub fn read(&self, id: Id, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        match self.reading(id, |content| content.read_at(offset, buffer)) {
            Err(error) if error.kind() == ErrorKind::Damaged && self.follow(id)? => {
                self.reading(id, |content| content.read_at(offset, buffer))
            }
            read => read,
        }
    }

    /// Writes all of `bytes`, or none.
    pub fn write(&self, id: Id, offset: u64, bytes: &[u8]) -> Result<()> {
        let (len, end) = (self.with_len(id, Ok)?, offset.saturating_add(bytes.len() as u64));
        self.check_room(bytes.len() as u64)?;
        self.writing(id, |content| {
            // Saving comes first, so that a failure leaves this write undone, and never half done.
            if matches!(&content.state, State::Editing(editor) if editor.memory().0 >= BATCH) {
                self.save(id, content)?;
            }
            self.open_to_write(id, content, end, content.len().unwrap_or(len) == offset)?;
            match &mut content.state {
                State::Memory(buffer) => {
                    resize(buffer, buffer.len().max(end as usize));
                    buffer[offset as usize..end as usize].copy_from_slice(bytes);
                    Ok(())
                }
                State::Stream(stream) => {
                    stream.append(bytes).inspect_err(|_| content.state = State::Lost)
                }
                _ => editor_of(content)?.write_at(offset, bytes),
            }
        })
    }

    /// Makes a file at least `len` bytes long, if the disk has room for that now.
    pub fn extend(&self, id: Id, len: u64) -> Result<()> {
        let old = self.with_len(id, Ok)?;
        if len > old {
            self.check_room(len - old).and_then(|()| self.resize(id, len))
        } else {
            self.check_writable()
        }
    }

    /// Where the next data is from `offset` on, or else the next hole. While a file is open for writing it shows no holes,
    /// since the kernel may hold what has been written to a memory map.
    pub fn seek(&self, id: Id, offset: u64, to_data: bool) -> Result<u64> {
        let len = self.with_len(id, Ok)?;
        let next_hole = |content: &Content| match &content.state {
            State::Reading(reader, _) if offset < len => Ok(reader.holes(offset).next()),
            _ => Ok(None),
        };
        let is_open = self.nodes().get(id)?.writers > 0;
        let is_changed = is_open || shared(&*self.content(id)?).change.is_some();
        let hole = if is_changed { None } else { self.reading(id, next_hole)? }.unwrap_or(len..len);
        let data = if hole.start == offset { hole.end } else { offset };
        match to_data {
            true if data < len => Ok(data),
            false if offset < len => Ok(hole.start),
            _ => refuse(Errno::NXIO),
        }
    }

    pub(super) fn resize(&self, id: Id, len: u64) -> Result<()> {
        // Even a file that does not open can be emptied.
        let old = if len == 0 && self.folder().is_ok() { 0 } else { self.with_len(id, Ok)? };
        if len > old {
            self.check_room(0)?;
        }
        self.writing(id, |content| {
            if len == 0 && self.start_empty(id, content)? {
                return Ok(());
            }
            if matches!(&content.state, State::Stream(stream) if stream.len == len) {
                return Ok(());
            }
            self.open_to_write(id, content, len, false)?;
            if let State::Memory(buffer) = &mut content.state {
                resize(buffer, len as usize);
                return Ok(());
            }
            editor_of(content)?.set_len(len)
        })
    }

    /// Makes a file durable, with its name.
    pub fn sync(&self, id: Id) -> Result<()> {
        let file = self.content(id)?;
        let mut content = exclusive(&file);
        self.tell_of_loss(id)?;
        if content.is_lost() {
            return refuse(Errno::IO);
        }
        if self.is_read_only() || matches!(self.home(id)?, Home::Orphan | Home::Gone) {
            return Ok(());
        }
        (content.is_synced_by_programs, content.is_placeholder) = (true, false);
        if content.is_whole() {
            self.hand_over(id, &mut content, true)?;
        } else if content.change.as_ref().is_some_and(|change| change.unsaved_since.is_some()) {
            let saved = self.save(id, &mut content);
            self.after(id, &mut content, saved)?;
        } else if content.change.is_none() && self.folder().is_ok() {
            self.sync_entry(id)?;
        }
        let container = self.folder().is_ok().then(|| self.nodes().container(id)).transpose()?;
        container.map_or(Ok(()), |container| self.make_reachable(container))
    }

    /// Syncs a stored file, which may have been handed over without that, and its entry.
    pub(super) fn sync_entry(&self, id: Id) -> Result<()> {
        self.with_entry(id, |store, item| {
            store.place(item).open(Access::Sync)?.sync_all()?;
            Ok(store.dir.sync_names()?)
        })
    }

    /// Fails once after changes have been lost, even if their writer has gone, as Linux's own `fsync` does.
    pub(super) fn tell_of_loss(&self, id: Id) -> Result<()> {
        if std::mem::take(&mut self.nodes().get(id)?.owes_an_error) {
            refuse(Errno::IO)
        } else {
            Ok(())
        }
    }

    /// Refuses a change of `len` bytes now if it might find no room later, when it would take earlier ones with it.
    pub(super) fn check_room(&self, len: u64) -> Result<()> {
        if self.has_room(len) {
            return Ok(());
        }
        // The claims are generous, and logs take space too. Closing the files shows what is really left.
        let open = self.nodes().budget.ids();
        open.into_iter().for_each(|id| self.close_if_possible(id));
        if self.has_room(len) { Ok(()) } else { refuse(Errno::NOSPC) }
    }

    pub(super) fn has_room(&self, len: u64) -> bool {
        self.top.space().is_none_or(|space| {
            // A disk that does not count its files says that it has room for none.
            let has_files = space.files == 0
                || space.free_files >= 2 * self.nodes().changed.len() as u64 + SPARE_FILES;
            has_files && self.room_left(space.free) >= stored_len(len) + RESERVE
        })
    }

    /// Moves an editor's changes out of memory. In a stored file they are then durable.
    pub(super) fn save(&self, id: Id, content: &mut Content) -> Result<()> {
        // A working file gets no log, as a commit without syncs costs little.
        if content.is_whole() {
            return editor_of(content)?.commit().map(drop);
        }
        self.leave_snapshot(id, content)?;
        if content.is_whole() {
            return self.hand_over(id, content, true);
        }
        editor_of(content)?.sync()?;
        content.change.iter_mut().for_each(|change| change.unsaved_since = None);
        Ok(())
    }
}

fn editor_of(content: &mut Content) -> Result<&mut Editor> {
    if let State::Editing(editor) = &mut content.state { Ok(editor) } else { refuse(Errno::IO) }
}
