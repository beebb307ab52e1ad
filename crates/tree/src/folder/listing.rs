//! From the names in a store to the names in its directory. `docs/folder-format.md` numbers the steps, under
//! "Listing a directory".

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::ffi::OsString;

use bestiary_base::Result;
use bestiary_disk::names::{self, SideFile};
use bestiary_disk::{Access, Kind, time};
use bestiary_file::{Info, inspect};

use super::item::{Fault, Item};
use super::store::{Directory, Store};
use super::{Folder, format_1};
use crate::format::{Entry, Head, LongName, Manifest, Name, Record, stem_of};

/// What is in a directory.
#[derive(Default)]
pub(crate) struct Listing {
    /// In the order of their names, which all differ.
    pub(crate) items: Vec<Item>,
    /// The top's entry for itself.
    pub(crate) own: Option<Item>,
    /// The entries that another hides, and that a writer is to remove.
    pub(crate) replaced: Vec<Item>,
    /// The names of temporary files.
    pub(crate) temporaries: Vec<OsString>,
}

impl Folder {
    /// Lists a directory, and compares it with `manifest`.
    pub(crate) fn list_directory(
        &self,
        directory: &Directory,
        manifest: Option<&Manifest>,
    ) -> Result<Listing> {
        let manifest = manifest.filter(|_| !directory.is_conflict_copy);
        let mut listing = match self.find_store(directory)? {
            Some(store) if self.keys.is_none() => {
                Listing { items: format_1::list(&store)?, ..Listing::default() }
            }
            Some(store) => store.list(manifest)?,
            None => Listing::default(),
        };
        if let Some(manifest) = manifest {
            listing.compare(manifest.in_directory(directory.id), self.pin.is_some());
        }
        if listing.items.first().is_some_and(|first| first.name.is_empty()) {
            listing.own = Some(listing.items.remove(0));
        }
        Ok(listing)
    }
}

impl Store<'_> {
    /// Its entries and strays, in no order, and its temporary files.
    pub(crate) fn entries(&self) -> Result<(Vec<Item>, Vec<OsString>)> {
        let (keys, all) = (self.folder.keys()?, self.dir.list()?);
        let is_side_file = |(name, _): &&(OsString, Kind)| SideFile::named(name).is_some();
        let side_files = HashMap::<_, _>::from_iter(all.iter().filter(is_side_file).cloned());
        let (mut items, mut temporaries) = (Vec::with_capacity(all.len()), Vec::new());
        for (stored, kind) in all {
            let Some(stem) = stem_of(stored.as_encoded_bytes()) else {
                temporaries.extend(names::is_temporary(&stored).then_some(stored));
                continue;
            };
            let mut item = match Entry::open(keys, &self.id, stem) {
                Some(Entry { head, name: Name::Short(name) }) => Item::new(name, head, stored),
                Some(Entry { head, name: Name::Long(long) }) => {
                    self.with_long_name(head, long, stored)?
                }
                None => {
                    let name = stored.as_encoded_bytes().iter().copied().take(255).collect();
                    Item {
                        fault: Some(Fault::Stray),
                        ..Item::new(name, Head::new(Kind::File, 0, [0xff; 16]), stored)
                    }
                }
            };
            let sides = SideFile::ALL.iter().filter(|_| !side_files.is_empty());
            let kinds =
                Vec::from_iter(sides.filter_map(|side| side_files.get(&side.of(&item.stored))));
            item.has_side_file = !kinds.is_empty();
            if kinds.into_iter().chain([&kind]).any(|&kind| kind != Kind::File) {
                item.fault = Some(Fault::NotAFile);
            } else if item.head.known_kind().is_none() {
                item.fault = Some(Fault::NewerKind);
            }
            items.push(item);
        }
        Ok((items, temporaries))
    }

    fn with_long_name(&self, head: Head, long: LongName, stored: OsString) -> Result<Item> {
        let (keys, sealed) = (
            self.folder.keys()?,
            self.read_small(&self.dir.join(long.file_name()), LongName::MOST)?,
        );
        let name = sealed.and_then(|sealed| long.open(keys, &self.id, &head, sealed));
        let fault = name.is_none().then_some(Fault::LostName);
        let name = name.unwrap_or_else(|| format!("unnamed-{}", hex::encode(head.id)).into());
        Ok(Item { long_name: Some(long), fault, ..Item::new(name, head, stored) })
    }

    fn list(&self, manifest: Option<&Manifest>) -> Result<Listing> {
        let (mut items, temporaries) = self.entries()?;
        for item in items.iter_mut().filter(|item| item.fault == Some(Fault::LostName)) {
            let record = manifest
                .and_then(|all| all.in_directory(self.id).find(|record| record.head == item.head));
            record.inspect(|record| item.name = record.name.into());
        }
        items.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        let mut replaced = self.take_replaced(&mut items)?;
        replaced.extend(self.take_second_names(&mut items, manifest));
        if items.windows(2).any(|pair| pair[0].name == pair[1].name) {
            for rivals in
                items.chunk_by_mut(|a, b| a.name == b.name).filter(|rivals| rivals.len() > 1)
            {
                let record = manifest.and_then(|manifest| manifest.get(&self.id, &rivals[0].name));
                rivals.sort_by_cached_key(|item| self.rank(item, record));
            }
            replaced.extend(self.take_twins(&mut items)?);
            name_conflict_copies(&mut items);
        }
        Ok(Listing { items, own: None, replaced, temporaries })
    }

    fn take_replaced(&self, items: &mut Vec<Item>) -> Result<Vec<Item>> {
        // As a rule no two entries share a name or an id, and then no stored file has to be opened.
        let mut by_id = Vec::from_iter(0..items.len());
        by_id.sort_unstable_by_key(|&i| items[i].head.id);
        let by_name = Vec::from_iter(0..items.len());
        let groups = (by_name.chunk_by(|&a, &b| items[a].name == items[b].name))
            .chain(by_id.chunk_by(|&a, &b| items[a].head.id == items[b].head.id));
        let mut losers = HashSet::new();
        for group in groups.filter(|group| group.len() > 1) {
            let winners =
                group.iter().map(|&i| &items[i]).filter(|item| item.check_content().is_ok());
            let winners =
                HashMap::<_, _>::from_iter(winners.map(|item| (item.head.replaces, item.head.id)));
            for (i, item) in group
                .iter()
                .map(|&i| (i, &items[i]))
                .filter(|(_, item)| item.check_content().is_ok())
            {
                if let Some(winner) = winners.get(&self.fingerprint(item)?)
                    && !self.holds_more(item, *winner == item.head.id)?
                {
                    losers.insert(i);
                }
            }
        }
        let mut index = 0..;
        Ok(items.extract_if(.., |_| index.next().is_some_and(|i| losers.contains(&i))).collect())
    }

    /// Where two computers have given one directory different names, all but one of those.
    fn take_second_names(&self, items: &mut Vec<Item>, manifest: Option<&Manifest>) -> Vec<Item> {
        let is_directory = |item: &Item| item.kind() == Kind::Folder && item.fault.is_none();
        let is_listed = |item: &Item| {
            let record = manifest.and_then(|manifest| manifest.get(&self.id, &item.name));
            record.is_some_and(|record| record.head == item.head)
        };
        let mut names = HashMap::new();
        for item in items.iter().filter(|item| is_directory(item)) {
            let first = names.entry(item.head.id).or_insert_with(|| item.name.clone());
            if *first != item.name && is_listed(item) {
                first.clone_from(&item.name);
            }
        }
        items
            .extract_if(.., |item| is_directory(item) && names[&item.head.id] != item.name)
            .collect()
    }

    /// Gives a file the time that an earlier manifest has for it. A copy of the folder may have lost the stored one.
    pub(super) fn recall_time(&self, item: &mut Item, history: &Manifest) {
        if let Some(record) = history.get(&self.id, &item.name)
            && (item.fault, item.has_side_file, record.head) == (None, false, item.head)
            && self.time_of(item).is_ok_and(|time| time != record.time)
            && record.is_of(&item.head, self.stated(item).and_then(|info| info.version))
        {
            item.time = Some(record.time);
        }
    }

    /// Where a file is damaged and its twin is not, the twin takes its place.
    /// Returns the files that are now sound.
    pub(crate) fn mend_from_twins<'a>(&self, listing: &'a Listing) -> Result<Vec<&'a Item>> {
        let is_sound = |item: &Item| {
            let report =
                self.open_any_version(item, &self.folder.options).and_then(|file| file.verify());
            report.is_ok_and(|report| report.is_intact())
        };
        let mut mended = Vec::new();
        for twin in listing.replaced.iter().filter(|twin| twin.head.has_content()) {
            if let Some(item) = listing.find(&twin.name).map(|at| &listing.items[at])
                && (item.head, item.has_side_file) == (twin.head, false)
                && self.fingerprint(item)? == self.fingerprint(twin)?
                && !is_sound(item)
                && is_sound(twin)
            {
                let damaged = self.place(item).status()?;
                self.unshare(twin)?;
                drop(self.place(twin).open(Access::Write)?.outdate_copies_of(&damaged));
                self.place(twin).rename(&self.place(item), true)?;
                mended.push(item);
            }
        }
        Ok(mended)
    }

    /// Whether an entry may hold something that its fingerprint does not cover.
    fn holds_more(&self, item: &Item, lives_on: bool) -> Result<bool> {
        if item.kind() != Kind::Folder {
            return Ok(item.has_side_file || self.stated(item).is_some_and(|info| info.in_update));
        }
        let inner =
            self.folder.find_store(&self.folder.directory(item.head.id))?.filter(|_| !lives_on);
        let names = inner.map(|inner| inner.dir.list()).transpose()?.unwrap_or_default();
        Ok(names.iter().any(|(name, _)| stem_of(name.as_encoded_bytes()).is_some()))
    }

    fn stated(&self, item: &Item) -> Option<Info> {
        inspect(self.place(item).open(Access::Read).ok()?).ok()
    }

    /// Of the entries that share a name, the least keeps it.
    fn rank(&self, item: &Item, record: Option<Record<'_>>) -> impl Ord + use<> {
        let record = record.filter(|record| record.head == item.head);
        let version = self.stated(item).and_then(|info| info.version);
        let stored = item.stored.as_encoded_bytes();
        let is_copy = stem_of(stored).is_none_or(|stem| &stored[stem.len()..] != b".bst");
        // Whole seconds are all that two computers are sure to agree on.
        let second =
            self.place(item).status().map_or(i64::MIN, |found| time::second(found.modified));
        (
            record.is_none(),
            record.is_none_or(|record| record.version != version),
            is_copy,
            Reverse(second),
            stored.to_vec(),
        )
    }

    /// Takes out each entry that only repeats an earlier one of its name.
    fn take_twins(&self, items: &mut Vec<Item>) -> Result<Vec<Item>> {
        let mut are_twins = Vec::new();
        for rivals in items.chunk_by(|a, b| a.name == b.name) {
            let mut seen = HashSet::new();
            for item in rivals {
                let may_be = rivals.len() > 1 && item.check_content().is_ok();
                are_twins.push(match item.kind() {
                    Kind::Folder => may_be && !seen.insert((item.head.id, None)),
                    _ => {
                        may_be
                            && !self.holds_more(item, false)?
                            && !seen.insert((item.head.id, Some(self.fingerprint(item)?)))
                    }
                });
            }
        }
        let mut are_twins = are_twins.into_iter();
        Ok(items.extract_if(.., |_| are_twins.next() == Some(true)).collect())
    }

    /// Removes the entries that are replaced, and gives each conflict copy its name for good. Otherwise a change to
    /// one entry could bring another back, or move a name to another file.
    ///
    /// The stored names that are `in_use` are left for later. Returns whether there was any such.
    pub(crate) fn tidy(&self, listing: &mut Listing, in_use: &[OsString]) -> Result<bool> {
        self.mend_from_twins(listing)?;
        let is_in_use = |item: &Item| in_use.contains(&item.stored);
        // Each may be all that hides another, so either all go or none.
        let spared = if listing.replaced.iter().any(is_in_use) {
            std::mem::take(&mut listing.replaced)
        } else {
            Vec::new()
        };
        let staying = listing.items.iter().chain(&spared);
        let mut needed = Vec::from_iter(staying.filter_map(|item| item.long_name));
        let is_unfinished = !spared.is_empty()
            || listing.items.iter().any(|item| item.is_conflict_copy && is_in_use(item));
        // Two entries of one id and name share the file that has it.
        let alone = |item: &Item, needed: &[LongName]| Item {
            long_name: item.long_name.filter(|name| !needed.contains(name)),
            ..item.clone()
        };
        // The oldest go first, since each may be all that hides the one before it.
        listing
            .replaced
            .sort_by_cached_key(|item| self.place(item).status().ok().map(|found| found.modified));
        while let Some(item) = listing.replaced.first() {
            // What hides it must be durable, and whoever wrote that may not have waited for the disk.
            self.dir.sync_names()?;
            self.remove(&alone(item, &needed))?;
            listing.replaced.remove(0);
        }
        for item in listing.items.iter_mut().filter(|item| {
            item.is_conflict_copy && item.check_content().is_ok() && !is_in_use(item)
        }) {
            if let Some(at) = needed.iter().position(|&name| Some(name) == item.long_name) {
                needed.swap_remove(at);
            }
            let renamed =
                self.rename(&alone(item, &needed), self, &item.name, item.head.mode, None)?;
            // No manifest knows it yet.
            *item = Item { is_conflict_copy: true, ..renamed };
        }
        Ok(self.dir.sync_names().map(|()| is_unfinished)?)
    }
}

impl Listing {
    /// Whether a writer must [tidy](Store::tidy) it.
    pub(crate) fn is_untidy(&self) -> bool {
        !self.replaced.is_empty()
            || self.items.iter().any(|item| item.is_conflict_copy && item.check_content().is_ok())
    }

    pub(crate) fn find(&self, name: &[u8]) -> Option<usize> {
        self.items.binary_search_by(|item| item.name[..].cmp(name)).ok()
    }

    /// Notes how the items differ from a manifest's `records`, which are in the order of their names too.
    fn compare<'a>(&mut self, records: impl Iterator<Item = Record<'a>>, is_pinned: bool) {
        let mut missing = Vec::new();
        for record in records {
            let sealed = Some((record.version, record.time));
            let Some(item) = self.find(record.name).map(|at| &mut self.items[at]) else {
                let item = Item::new(record.name.into(), record.head, OsString::new());
                missing.push(Item { sealed, fault: Some(Fault::Missing), ..item });
                continue;
            };
            item.sealed = sealed;
            if item.head != record.head {
                item.fault = Some(Fault::PutBack);
                // What the manifest lists in a directory can be read, whatever has become of its entry.
                if record.head.kind() == Kind::Folder || item.kind() == Kind::Folder {
                    item.head = record.head;
                }
            }
        }
        for item in self
            .items
            .iter_mut()
            .filter(|item| item.sealed.is_none() && item.check_content().is_ok())
        {
            if is_pinned || !item.is_conflict_copy {
                item.fault = Some(Fault::PutBack);
            }
        }
        if !missing.is_empty() {
            self.items.append(&mut missing);
            self.items.sort_by(|a, b| a.name.cmp(&b.name));
        }
    }
}

/// Gives a free name to each entry that follows another of its name.
fn name_conflict_copies(items: &mut [Item]) {
    let mut taken = HashSet::<_>::from_iter(items.iter().map(|item| item.name.clone()));
    for rivals in items.chunk_by_mut(|a, b| a.name == b.name) {
        let mut numbers = 1..;
        for item in &mut rivals[1..] {
            let mut names = numbers.by_ref().map(|number| conflict_name(&item.name, number));
            item.name =
                names.find(|name| taken.insert(name.clone())).expect("only so many are taken");
            item.is_conflict_copy = true;
        }
    }
    items.sort_unstable_by(|a, b| a.name.cmp(&b.name));
}

/// The name of which this is a conflict copy's.
pub(crate) fn original_name(name: &[u8]) -> Option<&[u8]> {
    let rest = name.strip_suffix(b")")?;
    let digits = rest.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    rest[..rest.len() - digits].strip_suffix(b" (conflict ").filter(|_| digits > 0)
}

fn conflict_name(name: &[u8], number: u64) -> Vec<u8> {
    let suffix = format!(" (conflict {number})");
    // A character of UTF-8 is not cut in two.
    let is_whole = |&len: &usize| name.get(len).is_none_or(|next| next & 0xc0 != 0x80);
    let len = (0..=name.len().min(255 - suffix.len())).rfind(is_whole).unwrap_or(0);
    [&name[..len], suffix.as_bytes()].concat()
}

#[test]
fn a_conflict_copy_s_name_fits_and_keeps_its_characters_whole() {
    assert_eq!(conflict_name(b"a.txt", 2), b"a.txt (conflict 2)");
    let name = conflict_name("€".repeat(85).as_bytes(), 1);
    assert_eq!(String::from_utf8(name).unwrap(), "€".repeat(80) + " (conflict 1)");
}
