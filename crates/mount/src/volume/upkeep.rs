//! The work that no program asks for: committing, closing, and the end of the mount.

use std::fs;
use std::io;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bestiary::{Result, sys};

use super::Volume;
use crate::backing::HIDEOUT;
use crate::nodes::{Home, Id, ROOT};
use crate::{exclusive, shared};

/// An unused file is closed after this long, so that other programs can lock it.
const READER_IDLE: Duration = Duration::from_millis(500);
/// Closing a file that has been written costs a commit, so that waits longer.
const WRITER_IDLE: Duration = Duration::from_secs(3);
/// A change to a file that stays busy is made durable after this long.
const OLDEST_CHANGE: Duration = Duration::from_secs(20);

impl Volume {
    /// To be called a few times a second. Errors have been reported, and the work is tried again.
    pub(crate) fn tend(&self) {
        let drafts = {
            let nodes = self.nodes();
            let is_due = |&(&id, created): &(&Id, &std::time::Instant)| {
                let quiet = nodes.budget.idle(id).min(created.elapsed());
                quiet >= WRITER_IDLE || created.elapsed() >= OLDEST_CHANGE
            };
            // Once one is due, all that are even a little idle go with it, and share its syncs.
            let is_ready = |draft: &_| is_due(draft) || nodes.budget.idle(*draft.0) >= READER_IDLE;
            let any = nodes.drafts.iter().any(|draft| is_due(&draft));
            Vec::from_iter(nodes.drafts.iter().filter(|d| any && is_ready(d)).map(|(&id, _)| id))
        };
        if !drafts.is_empty() {
            let _tree = shared(&self.tree);
            drop(self.settle_all(&drafts));
        }
        let open = self.nodes().budget.ids();
        open.into_iter().for_each(|id| drop(self.tend_file(id)));
    }

    fn tend_file(&self, id: Id) -> Result<()> {
        let _tree = shared(&self.tree);
        let file = self.content(id)?;
        let (is_writing, unsaved_for) = {
            let content = shared(&file);
            (content.is_writing(), content.unsaved_for())
        };
        let idle = self.nodes().budget.idle(id);
        if idle >= if is_writing { WRITER_IDLE } else { READER_IDLE } {
            self.close(id, &mut exclusive(&file))?;
        } else if unsaved_for >= Some(OLDEST_CHANGE) {
            self.save(id, &mut exclusive(&file))?;
        }
        Ok(())
    }

    /// No file's content may be locked.
    pub(super) fn keep_to_budget(&self) {
        let surplus = self.nodes().budget.surplus();
        surplus.into_iter().for_each(|id| self.close_if_possible(id));
    }

    /// An error is reported, and belongs to no request.
    pub(super) fn close_if_possible(&self, id: Id) {
        drop(self.content(id).and_then(|file| self.close(id, &mut exclusive(&file))));
    }

    pub(crate) fn being_written(&self) -> Vec<Id> {
        self.nodes().being_written()
    }

    /// Commits everything, and refuses any later change. It fails if any change was ever lost.
    pub(crate) fn finish(&self) -> Result<()> {
        let _tree = exclusive(&self.tree);
        self.is_read_only.store(true, Ordering::SeqCst);
        let drafts = Vec::from_iter(self.nodes().drafts.keys().copied());
        let mut result = self.settle_all(&drafts);
        let open = self.nodes().budget.ids();
        for id in open {
            let Ok(file) = self.content(id) else { continue };
            let mut content = exclusive(&file);
            if self.home(id).is_ok_and(|home| home == Home::Orphan) {
                content.lose();
            } else if let Err(error) = self.close(id, &mut content) {
                if content.unsaved_for().is_some() {
                    self.give_up(id, &mut content, &error);
                }
                result = result.and(Err(error));
            }
        }
        if self.claim.is_some() {
            let hold = self.hold(ROOT);
            drop(fs::remove_dir_all(self.base.join(HIDEOUT)));
            drop(hold);
            // Names, modes and times have not waited for the disk so far.
            let volume = sys::open_volume(&self.base);
            result = result.and(Ok(volume.map_or(Ok(()), |volume| sys::sync_volume(&volume))?));
        }
        if self.has_lost_changes.load(Ordering::SeqCst) || !self.nodes().drafts.is_empty() {
            return Err(io::Error::other("some changes could not be written, and are lost").into());
        }
        result
    }
}
