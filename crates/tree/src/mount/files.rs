//! Opening, reading, writing and syncing files.

use bestiary_base::Result;
use bestiary_disk::Access;
use bestiary_file::stored_len;
use rustix::io::Errno;

use super::errors::refuse;
use super::nodes::{Home, Id};
use super::volume::Volume;
use super::{exclusive, shared};

/// The disk space that is left free, so that a log can be started and a file cut short.
const RESERVE: u64 = 2 << 20;

/// The kernel remembers a file's size, which is out of date if another command has changed the file.
#[derive(PartialEq)]
pub enum Opening {
    /// The size is as the kernel has it.
    Done,
    /// The kernel must forget that size, or it would cut reads short.
    WithNewSize,
    /// It must also start again, since it would append at the old end without asking.
    Again,
}

impl Volume {
    /// Fails if the file's header or root does not verify, so that no program trusts its size.
    pub fn open(&self, id: Id, to_write: bool) -> Result<Opening> {
        let _tree = shared(&self.tree);
        if to_write {
            self.check_writable()?;
        }
        self.reading(id, |content| {
            let has_new_size = content.len()? != self.nodes().get(id)?.told_len;
            if has_new_size && to_write {
                return Ok(Opening::Again);
            }
            self.count_open(id, to_write)?;
            Ok(if has_new_size { Opening::WithNewSize } else { Opening::Done })
        })
    }

    pub(super) fn count_open(&self, id: Id, to_write: bool) -> Result<()> {
        let mut nodes = self.nodes();
        let node = nodes.get(id)?;
        node.opens += 1;
        node.writers += usize::from(to_write);
        Ok(())
    }

    /// The backing file stays open, since it is often wanted again or removed at once.
    pub fn release(&self, id: Id, was_to_write: bool) -> Result<()> {
        let _tree = shared(&self.tree);
        let file = self.content(id)?;
        let mut content = exclusive(&file);
        let is_done_with = {
            let mut nodes = self.nodes();
            let node = nodes.get(id)?;
            node.opens -= 1;
            node.writers -= usize::from(was_to_write);
            node.is_abandoned() || (node.opens == 0 && content.is_lost())
        };
        if is_done_with {
            self.discard(id, &mut content);
        }
        Ok(())
    }

    /// Fills `buffer`, or as much of it as the file has, and returns how much that was.
    pub fn read(&self, id: Id, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let _tree = shared(&self.tree);
        self.reading(id, |content| content.read_at(offset, buffer))
    }

    /// Writes all of `bytes`, or none.
    pub fn write(&self, id: Id, offset: u64, bytes: &[u8]) -> Result<()> {
        let _tree = shared(&self.tree);
        let len = if offset > 0 { self.reading(id, |content| content.len())? } else { 0 };
        let gap = offset.saturating_sub(len);
        self.check_room(gap.saturating_add(bytes.len() as u64))?;
        self.changing(id, |writing| writing.write_at(offset, bytes))
    }

    /// Makes a file at least `len` bytes long.
    pub fn extend(&self, id: Id, len: u64) -> Result<()> {
        let _tree = shared(&self.tree);
        self.resize(id, |old| old.max(len))
    }

    pub(super) fn resize(&self, id: Id, new_len: impl Fn(u64) -> u64) -> Result<()> {
        let old = self.reading(id, |content| content.len())?;
        if new_len(old) > old {
            self.check_room(new_len(old) - old)?;
        }
        self.changing(id, |writing| writing.set_len(new_len(writing.len())))
    }

    /// Makes a file durable, with its name.
    pub fn sync(&self, id: Id) -> Result<()> {
        let _tree = shared(&self.tree);
        let file = self.content(id)?;
        let mut content = exclusive(&file);
        self.tell_of_loss(id)?;
        match self.home(id)? {
            _ if content.is_lost() => refuse(Errno::IO),
            Home::Draft => self.settle(id, &mut content),
            _ if content.unsaved_for().is_some() => self.save(id, &mut content),
            Home::Named if !self.is_read_only() => {
                // The content is durable. A new mode or a new name may not be.
                let (_hold, place) = (self.hold(id)?, self.place(id)?);
                place.open(Access::Sync)?.sync_all()?;
                Ok(place.dir.sync_names()?)
            }
            _ => Ok(()),
        }
    }

    /// Fails once after changes have been lost, even if their writer has gone, as Linux's own `fsync` does.
    pub(super) fn tell_of_loss(&self, id: Id) -> Result<()> {
        if std::mem::take(&mut self.nodes().get(id)?.owes_an_error) {
            refuse(Errno::IO)
        } else {
            Ok(())
        }
    }

    /// Refuses a change of `len` bytes now if committing it might fail later, when no program is there
    /// to be told.
    pub(super) fn check_room(&self, len: u64) -> Result<()> {
        let is_enough = || {
            self.top
                .space()
                .is_none_or(|space| self.room_left(space.free) >= stored_len(len) + RESERVE)
        };
        if is_enough() {
            return Ok(());
        }
        // The claims are generous, and logs take space too. Committing shows what is really left.
        let open = self.nodes().budget.ids();
        open.into_iter().for_each(|id| self.close_if_possible(id));
        if is_enough() { Ok(()) } else { refuse(Errno::NOSPC) }
    }
}
