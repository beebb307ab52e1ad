//! What a directory holds, kept until its store changes.

use std::borrow::Borrow;
use std::collections::HashSet;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use bestiary_base::Result;
use bestiary_disk::Kind;

use crate::folder::{Directory, Fault, Folder, Item, Listing};
use crate::format::Manifest;

/// A directory is listed again no sooner than so many times what that took. Our own changes look like any others, and
/// filling a directory would otherwise take time that grows with the square of its size.
const RESPITE: u32 = 40;
/// A second change within this time may leave the store's times as they are.
const TICK: Duration = Duration::from_secs(2);

/// An item that is found by its name.
struct Named(Arc<Item>);

impl Borrow<[u8]> for Named {
    fn borrow(&self) -> &[u8] {
        &self.0.name
    }
}

impl Hash for Named {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.name[..].hash(state);
    }
}

impl PartialEq for Named {
    fn eq(&self, other: &Self) -> bool {
        self.0.name == other.0.name
    }
}

impl Eq for Named {}

/// The times of a store, unless it is missing.
type Stamp = Option<(SystemTime, SystemTime)>;

pub(super) struct Listed {
    /// The top's own entry is among them, under the empty name.
    items: HashSet<Named>,
    /// How many of them are directories.
    pub(super) directories: u64,
    pub(super) is_untidy: bool,
    /// That of the store when it was listed, if any later change is sure to give it another.
    stamp: Option<Stamp>,
    not_before: Instant,
}

fn stamp_of(folder: &Folder, directory: &Directory) -> Result<Stamp> {
    let found = folder.find_store(directory)?.map(|store| store.dir.status()).transpose()?;
    Ok(found.map(|found| (found.modified, found.changed)))
}

impl Listed {
    /// `then` may change the listing before it is kept.
    pub(super) fn read(
        folder: &Folder,
        directory: &Directory,
        manifest: Option<&Manifest>,
        then: impl FnOnce(&mut Listing) -> Result<bool>,
    ) -> Result<Self> {
        let (start, stamp) = (Instant::now(), stamp_of(folder, directory)?);
        let mut listing = folder.list_directory(directory, manifest)?;
        let not_before = Instant::now() + start.elapsed() * RESPITE;
        let is_settled =
            stamp.is_none_or(|(_, changed)| changed.elapsed().is_ok_and(|age| age > TICK));
        let is_untidy = then(&mut listing)?;
        let items = HashSet::with_capacity(listing.items.len() + 1);
        let mut listed = Self {
            items,
            directories: 0,
            is_untidy,
            stamp: is_settled.then_some(stamp),
            not_before,
        };
        let entries = listing.items.into_iter().filter(|item| item.fault != Some(Fault::Stray));
        entries.chain(listing.own).for_each(|item| listed.insert(item.into()));
        Ok(listed)
    }

    /// Whether it is time to list the directory again. If an entry has been `missed` in the store, that cannot wait.
    pub(super) fn is_stale(
        &self,
        folder: &Folder,
        directory: &Directory,
        missed: bool,
    ) -> Result<bool> {
        Ok(missed
            || (Instant::now() >= self.not_before
                && self.stamp != Some(stamp_of(folder, directory)?)))
    }

    pub(super) fn get(&self, name: &[u8]) -> Option<&Arc<Item>> {
        self.items.get(name).map(|named| &named.0)
    }

    /// In no order, and without the top's own.
    pub(super) fn items(&self) -> impl Iterator<Item = &Item> {
        self.items.iter().map(|named| &*named.0).filter(|item| !item.name.is_empty())
    }

    /// Adds an item, in the place of any of its name.
    pub(super) fn insert(&mut self, item: Arc<Item>) {
        self.remove(&item.name);
        self.directories += u64::from(item.kind() == Kind::Folder && !item.name.is_empty());
        self.items.insert(Named(item));
    }

    pub(super) fn remove(&mut self, name: &[u8]) {
        if let Some(Named(old)) = self.items.take(name) {
            self.directories -= u64::from(old.kind() == Kind::Folder && !name.is_empty());
        }
    }
}
