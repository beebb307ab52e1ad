//! Opening, reading, writing and syncing files.

use std::fs::{self, File};
use std::sync::atomic::Ordering;
use std::time::Duration;

use bestiary::{Error, Result, sys};
use rustix::io::Errno;

use super::Volume;
use crate::content::{Content, Writing, lost};
use crate::errors::{errno_of, error_of, is_for_lack_of_space, refuse};
use crate::nodes::{Home, Id};
use crate::{backing, exclusive, shared};

/// The disk space that is left free, so that a log can be started and a file cut short.
const RESERVE: u64 = 2 << 20;
/// How long a commit that fails is tried again, once no program has the file open.
const PATIENCE: Duration = Duration::from_secs(60);

impl Volume {
    /// Fails if the file's header or root does not verify, so that no program trusts its size.
    pub(crate) fn open(&self, id: Id, to_write: bool) -> Result<()> {
        let _tree = shared(&self.tree);
        if to_write {
            self.check_writable()?;
        }
        self.reading(id, |content| content.len().and_then(|_| self.count_open(id, to_write)))
    }

    pub(super) fn count_open(&self, id: Id, to_write: bool) -> Result<()> {
        let mut nodes = self.nodes();
        let node = nodes.get(id)?;
        node.opens += 1;
        node.writers += usize::from(to_write);
        Ok(())
    }

    /// The backing file stays open, since it is often wanted again or removed at once.
    pub(crate) fn release(&self, id: Id, was_to_write: bool) -> Result<()> {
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

    /// Drops a file's unsaved changes. If it is hidden, that is the end of it.
    pub(super) fn discard(&self, id: Id, content: &mut Content) {
        content.discard();
        let mut nodes = self.nodes();
        if nodes.get(id).is_ok_and(|node| matches!(node.home, Home::Draft | Home::Orphan)) {
            drop(fs::remove_file(nodes.hidden_path(id)));
            backing::remove_sidecars(&nodes.hidden_path(id));
            nodes.detach(id, Home::Gone);
        }
        nodes.budget.release(id);
        nodes.prune(id);
    }

    pub(crate) fn read(&self, id: Id, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let _tree = shared(&self.tree);
        self.reading(id, |content| content.read_at(offset, buffer))
    }

    pub(crate) fn write(&self, id: Id, offset: u64, bytes: &[u8]) -> Result<()> {
        let _tree = shared(&self.tree);
        let len = if offset > 0 { self.reading(id, |content| content.len())? } else { 0 };
        let gap = offset.saturating_sub(len);
        self.check_room(gap.saturating_add(bytes.len() as u64))?;
        self.changing(id, |writing| writing.write_at(offset, bytes))
    }

    /// Makes a file at least `len` bytes long.
    pub(crate) fn extend(&self, id: Id, len: u64) -> Result<()> {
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
    pub(crate) fn sync(&self, id: Id) -> Result<()> {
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
                let (_hold, path) = (self.hold(id)?, self.path(id)?);
                sys::sync_all(&File::open(&path)?)?;
                Ok(sys::sync_directory(path.parent().unwrap_or(&path))?)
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

    pub(super) fn save(&self, id: Id, content: &mut Content) -> Result<()> {
        let result = content.writing().map_or(Ok(()), Writing::save);
        self.after(id, content, result)
    }

    /// Commits a file's changes, and closes its backing file.
    pub(super) fn close(&self, id: Id, content: &mut Content) -> Result<()> {
        let result = content.close();
        self.after(id, content, result)
    }

    /// Runs `work` on the file's content, beside any other reader.
    pub(super) fn reading<T>(&self, id: Id, work: impl FnOnce(&Content) -> Result<T>) -> Result<T> {
        let file = self.content(id)?;
        let content = shared(&file);
        let result = if content.is_closed() {
            drop(content);
            let mut content = exclusive(&file);
            let result = self.open_to_read(id, &mut content).and_then(|()| work(&content));
            self.after(id, &mut content, result)
        } else {
            let result = work(&content).inspect_err(|error| self.complain(id, error));
            self.account(id, &content);
            drop(content);
            result
        };
        self.keep_to_budget();
        result
    }

    fn changing(&self, id: Id, work: impl FnOnce(&mut Writing) -> Result<()>) -> Result<()> {
        self.check_writable()?;
        if self.nodes().budget.is_spent() {
            return refuse(Errno::NOMEM);
        }
        let file = self.content(id)?;
        let mut content = exclusive(&file);
        let result = self.open_to_write(id, &mut content).and_then(work);
        if result.is_ok() {
            self.nodes().touch(id);
        }
        let result = self.after(id, &mut content, result);
        drop(content);
        self.keep_to_budget();
        result
    }

    /// A program that is writing must not have the file swapped for another version underneath it.
    fn is_pinned(&self, id: Id) -> Result<bool> {
        Ok(self.nodes().get(id)?.writers > 0)
    }

    fn open_to_read(&self, id: Id, content: &mut Content) -> Result<()> {
        if !content.is_closed() {
            return Ok(());
        }
        let (path, is_pinned) = (self.path(id)?, self.is_pinned(id)?);
        match content.open_to_read(&path, &self.options, is_pinned) {
            Err(error) if errno_of(&error) == Errno::ACCESS && !self.is_read_only() => {
                let _hold = self.hold(id)?;
                content.open_to_read(&path, &self.options, is_pinned)
            }
            result => result,
        }
    }

    pub(super) fn open_to_write<'a>(
        &self,
        id: Id,
        content: &'a mut Content,
    ) -> Result<&'a mut Writing> {
        if !content.is_writing() && !content.is_lost() {
            let is_hidden = matches!(self.home(id)?, Home::Draft | Home::Orphan);
            let (path, is_pinned, hold) = (self.path(id)?, self.is_pinned(id)?, self.hold(id)?);
            backing::check_length(&path)?;
            content.open_to_write(&path, &self.options, is_pinned, is_hidden, hold)?;
        }
        content.writing().ok_or_else(|| error_of(Errno::IO))
    }

    /// Follows any work on a file. After an error the changes are kept to be tried again, if they can be.
    pub(super) fn after<T>(&self, id: Id, content: &mut Content, result: Result<T>) -> Result<T> {
        if let Err(error) = &result {
            let is_open = self.nodes().get(id).is_ok_and(|node| node.opens > 0);
            let has_hope =
                is_open || is_for_lack_of_space(error) || content.failing_for() < Some(PATIENCE);
            if (content.resume().is_ok() && has_hope) || !content.is_writing() {
                self.complain(id, error);
            } else if content.unsaved_for().is_some() {
                self.give_up(id, content, error);
            } else {
                self.complain(id, error);
                content.discard();
            }
        }
        self.account(id, content);
        result
    }

    pub(super) fn give_up(&self, id: Id, content: &mut Content, cause: &Error) {
        self.has_lost_changes.store(true, Ordering::SeqCst);
        self.complain(id, &lost(cause));
        let mut nodes = self.nodes();
        let Ok(node) = nodes.get(id) else { return content.discard() };
        // A draft is lost whole, so it is its folder that must tell.
        let (is_open, teller) =
            (node.opens > 0, if node.home == Home::Draft { node.parent } else { id });
        _ = nodes.get(teller).map(|teller| teller.owes_an_error = true);
        drop(nodes);
        if is_open { content.lose() } else { self.discard(id, content) }
    }

    fn account(&self, id: Id, content: &Content) {
        let mut nodes = self.nodes();
        match content.cost() {
            Some(cost) => nodes.budget.charge(id, cost),
            None => nodes.budget.release(id),
        }
        nodes.prune(id);
    }

    /// Refuses a change of `len` bytes now if committing it might fail later, when no program is there
    /// to be told.
    pub(super) fn check_room(&self, len: u64) -> Result<()> {
        let is_enough = || {
            let claimed = self.nodes().budget.space();
            let needed = len.saturating_add(len / 1024).saturating_add(claimed + RESERVE);
            sys::free_space(&self.base).is_none_or(|free| free >= needed)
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
