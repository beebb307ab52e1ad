//! The work that no program asks for: committing, closing, and the end of the mount.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use bestiary_base::Result;
use bestiary_base::threads::for_each;
use bestiary_disk::names;

use super::content::Content;
use super::nodes::{Home, Id, ROOT};
use super::volume::Volume;
use super::{exclusive, shared};

/// An unused file is closed after this long, so that other programs can lock it.
const READER_IDLE: Duration = Duration::from_millis(500);
/// Closing a file that has been written costs a commit, so that waits longer.
const WRITER_IDLE: Duration = Duration::from_secs(3);
/// A change to a file that stays busy is made durable after this long.
const OLDEST_CHANGE: Duration = Duration::from_secs(20);
/// So many files are committed at once, which lets the disk's own file system serve them with one sync.
const COMMITTERS: usize = 8;

type Chore = fn(&Volume, Id, &mut Content) -> Result<()>;

impl Volume {
    /// To be called a few times a second. Errors have been reported, and the work is tried again.
    pub fn tend(&self) {
        let drafts = {
            let nodes = self.nodes();
            let is_due = |&(&id, created): &(&Id, &Instant)| {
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
        let (start, commits) = (Instant::now(), AtomicUsize::new(0));
        let due = Vec::from_iter(open.into_iter().filter_map(|id| Some((id, self.chore(id)?))));
        for_each(COMMITTERS, &due, |&(id, chore)| {
            let _tree = shared(&self.tree);
            let Ok(file) = self.content(id) else { return true };
            let content = &mut *exclusive(&file);
            commits.fetch_add(content.cost().map_or(0, |cost| cost.commits), Ordering::Relaxed);
            drop(chore(self, id, content));
            true
        });
        if let commits @ COMMITTERS.. = commits.into_inner() {
            self.nodes().budget.learn(commits, start.elapsed());
        }
    }

    /// What is due to be done with an open file. One that is busy is left until the next time.
    fn chore(&self, id: Id) -> Option<Chore> {
        let file = self.content(id).ok()?;
        let content = file.try_read().ok()?;
        let idle = self.nodes().budget.idle(id);
        if idle >= if content.is_writing() { WRITER_IDLE } else { READER_IDLE } {
            return Some(Self::close);
        }
        (content.unsaved_for() >= Some(OLDEST_CHANGE)).then_some(Self::save)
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

    /// The files that some program has open for writing.
    pub fn being_written(&self) -> Vec<Id> {
        self.nodes().being_written()
    }

    /// Commits everything, and refuses any later change. It fails if any change was ever lost.
    pub fn finish(&self) -> Result<()> {
        let _tree = exclusive(&self.tree);
        self.is_read_only.store(true, Ordering::SeqCst);
        let drafts = Vec::from_iter(self.nodes().drafts.keys().copied());
        let mut result = self.settle_all(&drafts);
        let open = self.nodes().budget.ids();
        for_each(COMMITTERS, &open, |&id| {
            self.close_if_possible(id);
            true
        });
        // Whatever is still open has failed, and gets a last try.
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
        if self.lock.is_some() {
            let hold = self.hold(ROOT);
            drop(self.top.join(names::HIDEOUT).remove_all());
            drop(hold);
            // Names, modes and times have not waited for the disk so far.
            let volume = self.top.open_volume();
            result = result.and(Ok(volume.map_or(Ok(()), |volume| volume.sync_volume())?));
        }
        if self.has_lost_changes.load(Ordering::SeqCst) || !self.nodes().drafts.is_empty() {
            return Err(io::Error::other("some changes could not be written, and are lost").into());
        }
        result
    }
}
