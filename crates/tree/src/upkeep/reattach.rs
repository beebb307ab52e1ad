//! Putting a folder's shape right: giving names back to what has lost them, and clearing away what nothing needs.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use bestiary_base::Result;
use bestiary_disk::names::{self, STORES};
use bestiary_disk::{Batch, Kind, sweep};

use crate::folder::key_files::id_at;
use crate::folder::{
    Directory, Fault, Folder, Found, Item, Store, Unreached, Walk, Why, remove_if_there,
};
use crate::format::{Head, Id, LongName, Manifest, Record, TOP};

/// A path, and what was done for it.
type Mended = Vec<(PathBuf, String)>;

impl Folder {
    /// Nothing here puts the manifest aside. An entry that it lists is put back exactly, and any other that turns up is
    /// then reported as one that it does not list.
    pub(super) fn reattach(&self, manifest: Option<&Manifest>) -> Result<Mended> {
        let mut mended = Mended::new();
        for copy in
            self.stores_beside(&HashSet::new())?.iter().filter(|store| store.why == Why::Copy)
        {
            self.merge(copy)?;
            mended
                .push((copy.path.clone(), "a conflict copy of a store, by merging the two".into()));
        }
        let (mut walk, mut faulty, mut directories) =
            (Walk::new(self, manifest), Vec::new(), HashMap::new());
        walk.visit_all("".as_ref(), self.top().into(), |found| {
            if let Ok(found) = found {
                let path = found.path.parent().unwrap_or(&found.path).to_owned();
                directories.insert(found.directory.id, (path, found.directory.clone()));
                faulty.extend(found.item.fault.is_some().then_some(found));
            }
            Ok(())
        })?;
        let missing = faulty.iter().filter(|found| found.item.fault == Some(Fault::Missing));
        let missing = HashMap::<_, _>::from_iter(missing.map(|found| (found.item.head.id, found)));
        for found in &faulty {
            mended.extend(self.mend_entry(found, &missing, manifest)?);
        }
        // One that lies in another lost store comes back with that.
        loop {
            let mut walk = Walk::new(self, None);
            walk.visit_all("".as_ref(), self.top().into(), |_| Ok(()))?;
            let mut lost = self.stores_beside(&walk.seen)?;
            lost.retain(|store| store.why == Why::Lost);
            let Some(id) = outermost(&lost) else { break };
            let (name, top) = (found_name(&id), self.make_store(&self.top())?);
            top.add_empty(Head::new(Kind::Folder, 0o700, id), name.as_bytes(), None)?;
            mended
                .push((name.into(), "a directory that had lost its entry, under this name".into()));
        }
        for (path, directory) in directories.values() {
            let Some(store) = self.find_store(directory)? else { continue };
            for item in store.mend_from_twins(&self.list_directory(directory, manifest)?)? {
                mended.push((path.join(item.os_name()), "all of it, from a conflict copy".into()));
            }
            clear_leftovers(&store)?;
        }
        self.remove_working_files()?;
        Ok(mended)
    }

    /// Moves all that is in a conflict copy of a store into the store itself.
    fn merge(&self, copy: &Unreached<'_>) -> Result<()> {
        let store = self.make_store(&self.directory(copy.store.id))?;
        self.around(&self.directory(store.id))?.iter().try_for_each(|dir| dir.sync_names())?;
        let long_names = copy
            .items
            .iter()
            .filter_map(|item| item.long_name)
            .map(|name| OsString::from(name.file_name()));
        for name in HashSet::<_>::from_iter(long_names)
            .iter()
            .filter(|name| copy.store.dir.join(name).status().is_ok())
        {
            let is_sound = copy.items.iter().any(|item| {
                item.fault.is_none()
                    && item.long_name.is_some_and(|long| *name == *long.file_name())
            });
            match is_sound {
                true => copy.store.dir.join(name).rename(&store.dir.join(name), true)?,
                false => copy.store.dir.join(name).remove()?,
            }
        }
        for item in &copy.items {
            copy.store.end_side_files(item)?;
            let mut name = item.stored.clone();
            while store.dir.join(&name).find()?.is_some() {
                name.push(".conflict");
            }
            copy.store.place(item).rename(&store.dir.join(name), true)?;
        }
        // Were the copy gone before the moves are durable, a power cut would take the files with it.
        let batch = Batch::default();
        [&store.dir, &copy.store.dir].into_iter().for_each(|dir| batch.note(dir));
        batch.sync_folders()?;
        self.remove_store(&Directory { path: copy.path.clone(), ..self.directory(store.id) });
        Ok(())
    }

    fn mend_entry(
        &self,
        found: &Found,
        missing: &HashMap<Id, &Found>,
        manifest: Option<&Manifest>,
    ) -> Result<Option<(PathBuf, String)>> {
        let Found { path, directory, item } = found;
        let record = |found: &Found| manifest?.get(&found.directory.id, &found.item.name);
        let (path, what): (&Path, _) = match (item.fault, record(found)) {
            (Some(Fault::Missing), Some(record)) if !record.head.has_content() => {
                self.make_store(directory)?.add_empty(
                    record.head,
                    record.name,
                    Some(record.time),
                )?;
                (path, "its entry, from the manifest")
            }
            (Some(Fault::LostName), Some(record)) => {
                self.store(directory)?.prepare(record.head, record.name, true)?;
                (path, "its long name, from the manifest")
            }
            (Some(Fault::LostName), None) => {
                let store = self.store(directory)?;
                store.rename(item, &store, &item.name, item.head.mode, None)?;
                (path, "an entry whose long name is lost, under this name")
            }
            (Some(Fault::Repeated), None) => {
                self.store(directory)?.remove(item)?;
                (path, "a second entry for one directory, by removing it")
            }
            (Some(Fault::Stray), _) => {
                return self
                    .mend_stray(found, |id| Some((*missing.get(id)?, record(missing[id])?)));
            }
            _ => return Ok(None),
        };
        Ok(Some((path.into(), what.into())))
    }

    /// A stored file's header says whose content it is.
    fn mend_stray<'a>(
        &self,
        stray: &Found,
        owner: impl Fn(&Id) -> Option<(&'a Found, Record<'a>)>,
    ) -> Result<Option<(PathBuf, String)>> {
        let from = self.store(&stray.directory)?;
        let place = from.place(&stray.item);
        if place.status()?.len == 0 {
            // It was a directory's entry. That comes back from the manifest, or as a lost store.
            place.remove()?;
            return Ok(Some((
                stray.path.clone(),
                "an empty stored file that is no entry, by removing it".into(),
            )));
        }
        let Some(id) = id_at(&place)?.filter(|&id| id != TOP) else { return Ok(None) };
        let as_file = Item { head: Head::new(Kind::File, 0o600, id), ..stray.item.clone() };
        if from.open_any_version(&as_file, &self.options).is_err() {
            return Ok(None);
        }
        let (to, item, path, what) = match owner(&id) {
            Some((found, record)) => {
                let to = self.make_store(&found.directory)?;
                let item = to.prepare(record.head, record.name, true)?;
                (to, item, found.path.clone(), "its stored name and place, from the manifest")
            }
            None => {
                let item = from.prepare(as_file.head, found_name(&id).as_bytes(), true)?;
                (
                    from,
                    item,
                    stray.path.with_file_name(found_name(&id)),
                    "a file that had lost its name, under this one",
                )
            }
        };
        match place.rename(&to.place(&item), false) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(None),
            renamed => Ok(renamed.map(|()| Some((path, what.into())))?),
        }
    }

    fn remove_working_files(&self) -> Result<()> {
        sweep(&self.dir);
        let Ok(stores) = self.dir.join(STORES).open_dir() else { return Ok(()) };
        Ok(stores
            .list()?
            .iter()
            .filter(|(name, _)| names::is_working_file(name))
            .try_for_each(|(name, _)| remove_if_there(&stores.join(name)))?)
    }
}

fn found_name(id: &Id) -> String {
    format!("found-{}", hex::encode(id))
}

/// A lost directory that has a file somewhere under it, and lies in no other. Of a loop, any will do.
fn outermost(lost: &[Unreached<'_>]) -> Option<Id> {
    let children =
        lost.iter().flat_map(|store| store.items.iter().map(|item| (item.head.id, store.store.id)));
    let (parents, mut seen) = (HashMap::<_, _>::from_iter(children), HashSet::new());
    let start = lost.iter().find(|store| store.matters())?.store.id;
    std::iter::successors(Some(start), |id| parents.get(id).copied())
        .take_while(|&id| seen.insert(id))
        .last()
}

/// Removes the temporary files of runs that have ended, and the long names of no entry.
fn clear_leftovers(store: &Store<'_>) -> Result<()> {
    let items = store.entries()?.0;
    // A stray may be an entry whose long name is still of use.
    if items.iter().any(|item| item.fault == Some(Fault::Stray)) {
        return Ok(());
    }
    let needed = HashSet::<_>::from_iter(
        items.iter().filter_map(|item| item.long_name).map(|name| OsString::from(name.file_name())),
    );
    for (name, _) in store.dir.list()?.iter().filter(|(name, _)| {
        LongName::is_file_name(name.as_encoded_bytes()) && !needed.contains(name)
    }) {
        remove_if_there(&store.dir.join(name))?;
    }
    sweep(&store.dir);
    Ok(())
}
