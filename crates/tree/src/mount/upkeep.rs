//! The work that no program asks for: saving what stays open, closing what is idle, and the end of the mount.

use std::io;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bestiary_base::threads::for_each;
use bestiary_base::{Result, locked};

use super::content::{Content, State};
use super::volume::Volume;
use super::{Id, exclusive};

/// An unused file is closed after this long, so that other programs can lock it.
const READER_IDLE: Duration = Duration::from_millis(500);
/// A program that keeps a file open has its changes handed over once it has paused for this long.
const WRITER_IDLE: Duration = Duration::from_secs(3);
/// If it never pauses, they are saved after this long.
const OLDEST_CHANGE: Duration = Duration::from_secs(20);
/// A file that grows by so many bytes a second is taken for a copy.
const COPYING: u64 = 1 << 20;
/// So many files are committed at once, which lets the disk's own file system serve them with one sync.
const COMMITTERS: usize = 8;

type Chore = fn(&Volume, Id, &mut Content) -> Result<()>;

impl Volume {
    /// To be called a few times a second. Errors have been reported, and the work is tried again.
    pub fn tend(&self) {
        let due =
            Vec::from_iter(self.in_use().into_iter().filter_map(|id| Some((id, self.chore(id)?))));
        for_each(COMMITTERS, &due, |&(id, chore)| {
            drop(self.content(id).and_then(|file| chore(self, id, &mut exclusive(&file))));
            true
        });
    }

    /// The files that are open on the disk, or have changes.
    fn in_use(&self) -> Vec<Id> {
        let nodes = self.nodes();
        let closed = nodes.changed.iter().copied().filter(|&id| !nodes.budget.has(id));
        nodes.budget.ids().into_iter().chain(closed).collect()
    }

    /// What is due to be done with a file. One that is busy is left until the next time.
    fn chore(&self, id: Id) -> Option<Chore> {
        let file = self.content(id).ok()?;
        let content = file.try_read().ok()?;
        let (idle, is_changed) = {
            let nodes = self.nodes();
            (nodes.budget.idle(id), nodes.changed.contains(&id))
        };
        let Some(change) = content.change.as_ref().filter(|_| is_changed) else {
            return (idle >= READER_IDLE && matches!(content.state, State::Reading(..)))
                .then_some(Self::close as Chore);
        };
        let age = change.unsaved_since.map_or(Duration::ZERO, |since| since.elapsed());
        match &content.state {
            // A copy that is still arriving is of no use until it is whole, and ending its stream would slow the rest.
            State::Stream(stream)
                if idle < WRITER_IDLE && stream.len >= age.as_secs() * COPYING =>
            {
                None
            }
            State::Closed if age < WRITER_IDLE => None,
            _ if idle >= WRITER_IDLE || (age >= OLDEST_CHANGE && content.is_whole()) => {
                Some(|volume, id, content| volume.hand_over(id, content, false))
            }
            _ if age >= OLDEST_CHANGE => Some(|volume, id, content| {
                let saved = if matches!(content.state, State::Editing(_)) {
                    volume.save(id, content)
                } else {
                    Ok(())
                };
                volume.after(id, content, saved)
            }),
            _ => None,
        }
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

    /// For how long no file has been open, and no directory listed or changed. Programs that only watch a mount, as
    /// `df` does, do neither.
    pub fn idle(&self) -> Duration {
        let nodes = self.nodes();
        if nodes.opens > 0 { Duration::ZERO } else { nodes.last_use.elapsed() }
    }

    /// The files that some program has open for writing.
    pub fn being_written(&self) -> Vec<Id> {
        self.nodes().being_written()
    }

    /// Hands everything over, makes it durable, and refuses any later change. It fails if any change was ever lost.
    pub fn finish(&self) -> Result<()> {
        self.is_read_only.store(true, Ordering::SeqCst);
        let (mut ids, orphans) = (self.in_use(), self.nodes().orphans());
        ids.extend(self.being_written().into_iter().chain(orphans));
        for_each(COMMITTERS, &ids, |&id| {
            let Ok(file) = self.content(id) else { return true };
            let content = &mut *exclusive(&file);
            match self.hand_over(id, content, false) {
                Err(error) if content.change.is_some() => self.give_up(id, content, &error),
                _ => self.discard(id, content),
            }
            true
        });
        // New files, names and times have not waited for the disk so far.
        let volume = self.top.open_volume().filter(|_| *locked(&self.has_begun));
        let synced = volume.map_or(Ok(()), |volume| volume.sync_volume());
        if self.has_lost_changes.load(Ordering::SeqCst) {
            return Err(io::Error::other("some changes could not be written, and are lost").into());
        }
        Ok(synced?)
    }
}
