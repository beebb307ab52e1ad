//! Making many drafts, and the folders that they go into, durable with few syncs.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::sync::Mutex;

use bestiary_base::{Result, Sticky, locked};

use crate::descriptors::Descriptors;
use crate::dir::Dir;
use crate::draft::{Draft, Durability};
use crate::file::File;

/// The file systems and the folders that some work has changed.
pub struct Batch {
    /// The most changed folders that are held open, where each needs a sync of its own.
    most_held: usize,
    /// By their numbers. A tree may span several, and not each can be synced as a whole.
    volumes: Mutex<HashMap<u64, Option<File>>>,
    changed: Mutex<Changed>,
    /// A failed write is reported once, and may be that of a file in the next batch. So after one
    /// failure, no later sync of a volume is trusted.
    failure: Mutex<Sticky>,
}

#[derive(Default)]
struct Changed {
    /// Those that get a sync of their own, by their identities.
    folders: HashMap<(u64, u64), Dir>,
    /// Whether there are others, which a sync of the volumes is to cover.
    has_more: bool,
    failure: Sticky,
}

impl Default for Batch {
    fn default() -> Self {
        Self {
            most_held: Descriptors::shares().folders,
            volumes: Mutex::default(),
            changed: Mutex::default(),
            failure: Mutex::default(),
        }
    }
}

impl Batch {
    /// So few files or folders are synced one by one, since syncing a whole file system also waits for
    /// every other program's writes.
    pub const FEW: usize = 8;

    /// Comes before anything is written in `dir`, and returns whether [`sync`](Self::sync) will cover that.
    pub fn covers(&self, dir: &Dir) -> bool {
        dir.identity().is_ok_and(|id| id.is_some_and(|(volume, _)| self.has_volume(volume, dir)))
    }

    fn has_volume(&self, volume: u64, dir: &Dir) -> bool {
        locked(&self.volumes).entry(volume).or_insert_with(|| dir.open_volume()).is_some()
    }

    /// Syncs at once all those of `drafts` that it [`covers`](Self::covers). Any other syncs itself when it
    /// takes its name.
    pub fn sync<'a>(&self, drafts: impl IntoIterator<Item = &'a mut Draft>) -> Result<()> {
        let is_waiting = |draft: &&mut Draft| !draft.is_synced() && self.covers(draft.dir());
        let waiting = Vec::from_iter(drafts.into_iter().filter(is_waiting));
        if !waiting.is_empty() {
            self.sync_volumes()?;
        }
        waiting.into_iter().for_each(|draft| draft.durability = Durability::SyncedWithVolume);
        Ok(())
    }

    #[track_caller]
    fn sync_volumes(&self) -> Result<()> {
        // The handles are copied, so that other threads can go on writing meanwhile.
        let volumes = Vec::from_iter(locked(&self.volumes).values().flatten().cloned());
        let mut failure = locked(&self.failure);
        failure.check()?;
        for volume in volumes {
            failure.note(volume.sync_volume().map_err(Into::into))?;
        }
        Ok(())
    }

    /// Comes after a name in `dir` has been given or removed.
    pub fn note(&self, dir: &Dir) {
        let mut changed = locked(&self.changed);
        let id = match dir.identity() {
            Ok(id) => id.unwrap_or_default(),
            Err(error) => return drop(changed.failure.note(Err::<(), _>(error.into()))),
        };
        if changed.folders.contains_key(&id) {
            return;
        }
        let most = self.most_held;
        if changed.folders.len() >= Self::FEW.min(most) && self.has_volume(id.0, dir) {
            changed.has_more = true;
            return;
        }
        if changed.folders.len() >= most {
            changed.sync_each();
        }
        changed.folders.insert(id, dir.clone());
    }

    /// Lets go of a folder that is about to be removed, which a handle would prevent on Windows.
    pub fn forget(&self, dir: Dir) {
        if let Ok(Some(id)) = dir.identity() {
            locked(&self.changed).folders.remove(&id);
        }
    }

    /// Makes all that has been [noted](Self::note) survive a power cut.
    pub fn sync_folders(&self) -> Result<()> {
        let mut changed = std::mem::take(&mut *locked(&self.changed));
        if changed.has_more {
            self.sync_volumes()?;
            changed.folders.retain(|&(volume, _), dir| !self.has_volume(volume, dir));
        }
        changed.sync_each();
        changed.failure.check()
    }
}

impl Changed {
    fn sync_each(&mut self) {
        for (_, dir) in self.folders.drain() {
            match dir.sync_names() {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                synced => drop(self.failure.note(synced.map_err(Into::into))),
            }
        }
    }
}
