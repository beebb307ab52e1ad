//! Getting at a file's content: opening it on demand, closing it, and dealing with its failures.

use std::sync::atomic::Ordering;
use std::time::Duration;

use bestiary_base::{Error, Result};
use rustix::io::Errno;

use super::content::{Content, Writing, lost};
use super::errors::{check_length, errno_of, error_of, is_for_lack_of_space, refuse};
use super::nodes::{Home, Id};
use super::volume::Volume;
use super::{exclusive, shared};
use crate::stored::side_files;

/// How long a commit that fails is tried again, unless a program has the file open.
const PATIENCE: Duration = Duration::from_secs(60);

impl Volume {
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

    pub(super) fn changing(
        &self,
        id: Id,
        work: impl FnOnce(&mut Writing) -> Result<()>,
    ) -> Result<()> {
        self.check_writable()?;
        if self.nodes().budget.is_spent() {
            return refuse(Errno::NOMEM);
        }
        let file = self.content(id)?;
        let mut content = exclusive(&file);
        let result = self.open_to_write(id, &mut content).and_then(work);
        if let (Ok(()), Ok(len)) = (&result, content.len()) {
            let mut nodes = self.nodes();
            nodes.touch(id);
            _ = nodes.get(id).map(|node| node.told_len = len);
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
        let is_pinned = self.is_pinned(id)?;
        let mut open = || content.open_to_read(&self.place(id)?, &self.options, is_pinned);
        match open() {
            Err(error) if errno_of(&error) == Errno::ACCESS && !self.is_read_only() => {
                let _hold = self.hold(id)?;
                open()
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
            let (hold, place, is_pinned) = (self.hold(id)?, self.place(id)?, self.is_pinned(id)?);
            check_length(&place.name)?;
            content.open_to_write(&place, &self.options, is_pinned, is_hidden, hold)?;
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
        let (is_open, draft_in) = nodes.get(id).map_or((false, None), |node| {
            (node.opens > 0, (node.home == Home::Draft).then_some(node.parent))
        });
        // A draft is lost whole, so it is its folder that must tell.
        _ = nodes.get(draft_in.unwrap_or(id)).map(|teller| teller.owes_an_error = true);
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

    /// Drops a file's unsaved changes. If it is hidden, that is the end of it.
    pub(super) fn discard(&self, id: Id, content: &mut Content) {
        content.discard();
        let mut nodes = self.nodes();
        if nodes.get(id).is_ok_and(|node| matches!(node.home, Home::Draft | Home::Orphan)) {
            if let Ok(hidden) = nodes.hidden_place(id) {
                drop(hidden.remove());
                side_files(&hidden).for_each(|(place, _)| drop(place.remove()));
            }
            nodes.detach(id, Home::Gone);
        }
        nodes.budget.release(id);
        nodes.prune(id);
    }
}
