//! What comes before and after a change to a directory's entries, and making those durable.

use std::sync::Arc;
use std::time::Instant;

use bestiary_base::{Result, locked};
use bestiary_disk::Time;
use rustix::io::Errno;

use super::Id;
use super::errors::{errno_of, refuse};
use super::listed::Listed;
use super::nodes::Home;
use super::volume::Volume;
use crate::folder::{Item, Store};

/// A directory that a request is changing. It must not be dropped while the nodes are locked.
pub(super) struct Changing<'a> {
    volume: &'a Volume,
    pub(super) id: Id,
    pub(super) store: Store<'a>,
}

impl Drop for Changing<'_> {
    fn drop(&mut self) {
        _ = self.volume.nodes().inside(self.id).map(|inside| inside.changers -= 1);
    }
}

impl Changing<'_> {
    /// Notes an entry that is now in the store, in the place of any of its name.
    pub(super) fn note(&self, item: Item) -> Result<Arc<Item>> {
        let item = Arc::new(item);
        self.volume.nodes().listed(self.id, false)?.insert(item.clone());
        Ok(item)
    }

    /// Makes the entries durable.
    #[track_caller]
    pub(super) fn sync_entries(&self) -> Result<()> {
        self.store.dir.sync_names()?;
        let mut nodes = self.volume.nodes();
        nodes
            .inside(self.id)
            .map(|inside| (inside.last_winner, inside.has_departures) = (None, false))
    }

    /// Comes before the entry of `id` is renamed or removed. It may be all that hides the one which it has replaced.
    pub(super) fn release_winner(&self, id: Id) -> Result<()> {
        let is_winner = self.volume.nodes().inside(self.id)?.last_winner == Some(id);
        if is_winner { self.sync_entries() } else { Ok(()) }
    }

    /// Runs `remove` for an entry whose place that of `winner` has taken. If that fails, the next change tries again.
    pub(super) fn after_replacing(
        &self,
        winner: Id,
        remove: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (outcome, mut nodes) = (remove(), self.volume.nodes());
        nodes.inside(self.id)?.last_winner = Some(winner);
        nodes.listed(self.id, false)?.is_untidy |= outcome.is_err();
        outcome
    }
}

impl Volume {
    /// Unseals the folder, and makes and tidies the directory's store.
    pub(super) fn change_directory(&self, id: Id) -> Result<Changing<'_>> {
        let folder = self.folder()?;
        {
            // A sync client may bring another computer's manifest at any time.
            let mut has_begun = locked(&self.has_begun);
            if folder.unseal()? || !*has_begun {
                *has_begun = false;
                folder.begin_changes()?;
                *has_begun = true;
            }
        }
        let mut nodes = self.nodes();
        if nodes.get(id)?.home != Home::Listed {
            return refuse(Errno::NOENT);
        }
        let directory = nodes.inside(id)?.directory.clone();
        let store = folder.make_store(&directory)?;
        if nodes.listed(id, false)?.is_untidy && nodes.inside(id)?.changers == 0 {
            let in_use = nodes.being_changed();
            let listed =
                Listed::read(folder, &directory, None, |listing| store.tidy(listing, &in_use))?;
            nodes.set_listed(id, listed)?;
        }
        nodes.inside(id)?.changers += 1;
        nodes.last_use = Instant::now();
        Ok(Changing { volume: self, id, store })
    }

    /// The same for the directory that has a node's entry.
    pub(super) fn change_entry(&self, id: Id) -> Result<Changing<'_>> {
        let container = self.nodes().container(id)?;
        self.change_directory(container)
    }

    /// Runs `work` on a node's entry. If its stored file has gone, another computer may have renamed that.
    pub(super) fn with_entry<T>(
        &self,
        id: Id,
        work: impl Fn(&Store<'_>, &Arc<Item>) -> Result<T>,
    ) -> Result<T> {
        let attempt = |missed| {
            let (directory, item) = self.nodes().entry(id, missed)?;
            work(&self.folder()?.store(&directory)?, &item)
        };
        let is_missed = |error: &_| errno_of(error) == Errno::NOENT;
        match attempt(false) {
            Err(error) if is_missed(&error) => attempt(true)
                .or_else(|error| if is_missed(&error) { refuse(Errno::STALE) } else { Err(error) }),
            result => result,
        }
    }

    /// Moves a directory's time, since a name in it has changed.
    pub(super) fn touch(&self, id: Id) {
        // The change itself has been made, and only its owner may set a file's time.
        drop(self.with_entry(id, |store, item| {
            store.unshare(item)?;
            Ok(store.place(item).set_times(Some(Time::Now), Some(Time::Now))?)
        }));
    }

    /// Makes sure that after a power cut a directory's store can be reached from the top.
    pub(super) fn make_reachable(&self, id: Id) -> Result<()> {
        let folder = self.folder()?;
        let lineage = Vec::from_iter(self.nodes().lineage(id).map(|(id, _)| id));
        for id in lineage {
            let mut nodes = self.nodes();
            let (container, inside) = (nodes.container(id)?, nodes.inside(id)?);
            if inside.is_durable {
                continue;
            }
            let (directory, outer) =
                (inside.directory.clone(), nodes.inside(container)?.directory.clone());
            drop(nodes);
            folder.make_store(&directory)?;
            for dir in folder.around(&directory)?.iter().chain([&folder.store(&outer)?.dir]) {
                dir.sync_names()?;
            }
            self.nodes().inside(id)?.is_durable = true;
        }
        Ok(())
    }
}
