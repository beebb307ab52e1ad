//! What all the steps of a sync share.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use bestiary_base::{Diagnosis, Error, Result, locked};
use bestiary_disk::remove_if_left_over;

use crate::exclusions::Exclusions;
use crate::folder::{Directory, Folder, Item, Listing, Store};
use crate::format::{Id, Manifest, Record, Records};
use crate::meter::Meter;
use crate::summary::{Change, Summary};
use crate::tree::Tree;
use crate::waiting::Waiting;

/// How [`sync`](crate::sync) goes about its work. Everything is off at first.
#[derive(Clone, Debug, Default)]
pub struct SyncOptions {
    pub(super) delete: bool,
    pub(super) checksum: bool,
    pub(super) dry_run: bool,
    pub(super) force: bool,
    pub(super) excluded: Vec<String>,
    pub(super) protected: Vec<PathBuf>,
}

impl SyncOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Deletes from a folder whatever the source does not have, once all else is copied. It also lets a name change
    /// its kind, as from a file to a folder. An empty source is refused.
    pub fn delete(self, delete: bool) -> Self {
        Self { delete, ..self }
    }

    /// Compares the content of every file in a folder, even where size and time agree.
    pub fn checksum(self, checksum: bool) -> Self {
        Self { checksum, ..self }
    }

    /// Only reports what would be done.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Replaces even a copy that is newer than its source, and deletes even if the source is empty or a file has failed.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    /// Neither copies nor deletes what matches this pattern. As in `.gitignore`, it is for a name at any depth unless it
    /// has a `/`, and with a `/` at its end it is for folders alone.
    pub fn exclude(mut self, pattern: impl Into<String>) -> Self {
        self.excluded.push(pattern.into());
        self
    }

    /// Never replaces this file, which holds a credential.
    pub fn protect(mut self, path: impl Into<PathBuf>) -> Self {
        self.protected.push(path.into());
        self
    }
}

/// What has been done so far.
#[derive(Default)]
pub(super) struct Progress {
    pub(super) summary: Summary,
    /// The next manifest.
    pub(super) records: Records,
    /// The entries whose places new ones have taken. They are removed once those are durable.
    pub(super) superseded: Vec<(PathBuf, Arc<Directory>, Item)>,
    /// Whether something that may only have been renamed in the source has no copy under its new name.
    pub(super) lacks_a_new_copy: bool,
    /// Whether the user has been told that this has stopped the deleting.
    pub(super) has_held_back: bool,
    /// The ids of the entries that we have begun to change, and failed to. Their old records may be wrong.
    pub(super) disturbed: HashSet<Id>,
    /// Whether it is not known what some entry is, so that a manifest would be wrong.
    pub(super) cannot_seal: bool,
}

/// A new file that is waiting for its name.
pub(super) struct Arrival {
    pub(super) path: PathBuf,
    pub(super) directory: Arc<Directory>,
    /// With what the next manifest is to say of it.
    pub(super) item: Item,
    pub(super) old: Option<Item>,
    pub(super) change: Change,
}

pub(super) struct Syncing<'a> {
    pub(super) folder: &'a Folder,
    pub(super) how: &'a SyncOptions,
    pub(super) exclusions: Exclusions,
    pub(super) source: Tree,
    /// The same folder as `folder`. It keeps the last store open.
    pub(super) stores: Tree,
    /// What the folder should hold, if it is sealed.
    pub(super) manifest: Option<&'a Manifest>,
    /// That, or an earlier one. However old a record is, it is true of its own version of the file.
    pub(super) history: Option<&'a Manifest>,
    pub(super) meter: Meter,
    pub(super) waiting: Waiting<Arrival>,
    /// The outcome of putting the manifest aside, once anything is to change.
    pub(super) begun: OnceLock<Result<()>>,
    pub(super) progress: Mutex<Progress>,
}

impl<'a> Syncing<'a> {
    /// Comes before every change.
    pub(super) fn begin(&self) -> Result<()> {
        self.begun
            .get_or_init(|| self.folder.begin_changes())
            .as_ref()
            .copied()
            .map_err(Error::repeat)
    }

    /// A store that exists.
    pub(super) fn store(&self, directory: &Directory) -> Result<Store<'a>> {
        Ok(Store { folder: self.folder, id: directory.id, dir: self.stores.dir(&directory.path)? })
    }

    /// A store that is to be changed, and is made if need be.
    pub(super) fn store_to_change(&self, directory: &Directory) -> Result<Store<'a>> {
        self.begin()?;
        self.store(directory).or_else(|_| {
            self.folder.make_store(directory)?;
            self.folder.note_store(directory, &self.waiting.batch)?;
            self.store(directory)
        })
    }

    /// Has `change` change an entry in place.
    pub(super) fn disturbing<T>(
        &self,
        directory: &Directory,
        item: &Item,
        change: impl FnOnce(&Store<'a>) -> Result<T>,
    ) -> Result<T> {
        change(&self.store_to_change(directory)?)
            .inspect_err(|_| _ = locked(&self.progress).disturbed.insert(item.head.id))
    }

    /// Lists a directory, and clears away what crashes and sync clients have left in it.
    pub(super) fn list(&self, directory: &Directory) -> Result<Listing> {
        let mut listing = self.folder.list_directory(directory, self.manifest)?;
        if self.how.dry_run {
            return Ok(listing);
        }
        if listing.is_untidy() {
            self.store_to_change(directory)?.tidy(&mut listing, &[])?;
        }
        for name in &listing.temporaries {
            remove_if_left_over(&self.store(directory)?.dir.join(name));
        }
        // Whoever left the folder unsealed may not have waited for the disk.
        if self.manifest.is_none() {
            self.folder.note_store(directory, &self.waiting.batch)?;
        }
        Ok(listing)
    }

    pub(super) fn note(&self, path: &Path, outcome: Result<Option<Change>>) {
        locked(&self.progress).summary.note(path, outcome);
    }

    pub(super) fn record(&self, record: &Record<'_>) {
        locked(&self.progress).records.push(record);
    }
}
