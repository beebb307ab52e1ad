//! What a folder has and its source lacks. That is deleted, or goes into the next manifest as it is.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bestiary_base::{Cause, Diagnosis, Error, ErrorKind, Result, locked};
use bestiary_disk::{Kind, name_from_bytes};

use super::plan::Extra;
use super::state::Syncing;
use crate::attributes::newer;
use crate::folder::{Directory, Fault, Found, Item, Walk, original_name};
use crate::summary::Change;

/// The paths that are not deleted, with the directories around them.
#[derive(Default)]
pub(super) struct Staying(HashSet<PathBuf>);

impl Staying {
    fn add(&mut self, path: &Path) {
        path.ancestors().all(|path| self.0.insert(path.into()));
    }

    pub(super) fn contains(&self, path: &Path) -> bool {
        self.0.contains(path)
    }
}

impl Syncing<'_> {
    pub(super) fn deal_with_extras(
        &self,
        mut extras: Vec<Extra>,
        walk: &mut Walk<'_>,
    ) -> Result<Staying> {
        let is_held_back =
            self.how.delete && !self.how.force && locked(&self.progress).lacks_a_new_copy;
        if is_held_back
            && extras.iter().any(|extra| extra.may_go)
            && !std::mem::replace(&mut locked(&self.progress).has_held_back, true)
        {
            let message = "deleting was stopped, since what could not be copied may be an old file under a new name";
            self.note(
                "".as_ref(),
                Err(Error::new(ErrorKind::WouldLose, message).caused_by(Cause::NeedsForce)),
            );
        }
        // What stays goes first. If two entries lead to one directory, that then keeps what is in it.
        extras.sort_by_key(|extra| extra.may_go);
        let (mut unseen, mut doomed, mut staying) =
            (VecDeque::from(extras), Vec::new(), Staying::default());
        while let Some(Extra { mut found, may_go }) = unseen.pop_front() {
            self.meter.check()?;
            let Found { path, directory, item } = &mut found;
            let may_go = may_go && !self.exclusions.has(path, item.kind());
            let mut goes =
                may_go && self.how.delete && !is_held_back && item.fault != Some(Fault::NewerKind);
            if goes && !self.how.force && self.is_newer_conflict_copy(path, directory, item) {
                self.note(path, Err(newer("conflict copy")));
                goes = false;
            } else if !goes && item.is_conflict_copy {
                self.folder.warn_of_conflict(path);
            }
            item.fault.take_if(|fault| goes && *fault == Fault::PutBack);
            let inner = walk.enter(directory, item);
            if let Some(inner) = &inner {
                match self.list(inner) {
                    Ok(listing) => listing.items.into_iter().for_each(|item| {
                        let found = Found {
                            path: path.join(item.os_name()),
                            directory: inner.clone(),
                            item,
                        };
                        if goes {
                            unseen.push_back(Extra { found, may_go })
                        } else {
                            unseen.push_front(Extra { found, may_go })
                        }
                    }),
                    Err(error) => {
                        self.note(path, Err(error));
                        (locked(&self.progress).cannot_seal, goes) = (true, false);
                    }
                }
            }
            if goes {
                doomed.push((found, inner));
                continue;
            }
            if let Some(fault) = item.fault.filter(|_| may_go) {
                self.note(path, Err(fault.into()));
            }
            self.record_as_it_is(directory, item);
            if self.how.delete {
                staying.add(path);
            }
        }
        self.delete(doomed, &mut staying).map(|()| staying)
    }

    /// Whether it is a conflict copy that is later than the source's file of that name. In a conflict copy of a
    /// directory, a file that the source lacks counts too, as it came from the other computer.
    fn is_newer_conflict_copy(&self, path: &Path, directory: &Directory, item: &Item) -> bool {
        if item.kind() == Kind::Folder {
            return false;
        }
        let in_source = |path: &Path| self.source.at(path).and_then(|place| place.status()).ok();
        let (mut original, mut is_copy, mut is_in_copy) = (PathBuf::new(), false, false);
        for name in path {
            is_in_copy = is_copy;
            // After a restore, the source may really have such a name.
            match original_name(name.as_encoded_bytes())
                .filter(|_| in_source(&original.join(name)).is_none())
            {
                None => original.push(name),
                // A long name is cut short to make room for the suffix, and then nothing says which file that is.
                Some(_) if name.len() >= 252 => return true,
                Some(name) => {
                    original.push(name_from_bytes(name));
                    is_copy = true;
                }
            }
        }
        let time = || self.store(directory).ok()?.time_of(item).ok();
        is_copy && in_source(&original).map_or(is_in_copy, |ours| time() > Some(ours.modified))
    }

    /// Each directory comes before what is in it, and with its store if that is to go too.
    fn delete(
        &self,
        doomed: Vec<(Found, Option<Arc<Directory>>)>,
        staying: &mut Staying,
    ) -> Result<()> {
        for of_directories in [false, true] {
            let turn = doomed
                .iter()
                .rev()
                .filter(|(found, _)| (found.item.kind() == Kind::Folder) == of_directories);
            for (Found { path, directory, item }, inner) in turn {
                self.meter.check()?;
                let outcome = if staying.contains(path) {
                    Ok(false)
                } else {
                    self.remove(directory, item, inner.as_deref()).map(|()| true)
                };
                if !matches!(outcome, Ok(true)) {
                    self.record_as_it_is(directory, item);
                    staying.add(path);
                }
                if !matches!(outcome, Ok(false)) {
                    self.note(path, outcome.map(|_| Some(Change::Deleted)));
                }
            }
            // Were a directory's entry gone before its files, a power cut could leave those in a lost store.
            self.waiting.sync_folders()?;
        }
        Ok(())
    }

    fn remove(&self, directory: &Directory, item: &Item, inner: Option<&Directory>) -> Result<()> {
        if self.how.dry_run {
            return Ok(());
        }
        self.begin()?;
        if let Some(store) = self.folder.find_store(directory)? {
            self.disturbing(directory, item, |_| Ok(store.remove(item)?))?;
            self.waiting.batch.note(&store.dir);
        }
        if let Some(inner) = inner {
            // On Windows, a handle would keep it there.
            self.stores.let_go();
            if let Ok(Some(store)) = self.folder.find_store(inner) {
                self.waiting.batch.forget(store.dir);
            }
            self.folder.remove_store(inner);
        }
        Ok(())
    }

    /// Lists an entry that is not known to be as the source is. What the manifest says of it stays, right or wrong, so
    /// that `verify` goes on reporting any tampering.
    pub(super) fn record_as_it_is(&self, directory: &Directory, item: &Item) {
        if locked(&self.progress).disturbed.remove(&item.head.id) {
            let now = self.folder.list_directory(directory, None).unwrap_or_default();
            return match now
                .items
                .iter()
                .chain(&now.own)
                .find(|now| (&now.name, now.head.id) == (&item.name, item.head.id))
            {
                Some(now) => self.record_as_it_is(directory, now),
                None => locked(&self.progress).cannot_seal = true,
            };
        }
        let record = self.history.and_then(|history| history.get(&directory.id, &item.name));
        if let Some(record) = record.filter(|_| item.sealed.is_some()) {
            return self.record(&record);
        }
        if self.how.dry_run
            || !matches!(item.fault, None | Some(Fault::NewerKind | Fault::NotAFile))
        {
            return;
        }
        let as_found = || {
            let store = self.store(directory)?;
            let opened =
                item.head.has_content().then(|| store.open_any_version(item, &self.folder.options));
            let version = match opened.transpose() {
                Err(error) if matches!(error.kind(), ErrorKind::Io | ErrorKind::Locked) => {
                    return Err(error);
                }
                opened => opened.ok().flatten().map(|reader| reader.version()),
            };
            let recorded = record.filter(|record| record.is_of(&item.head, version));
            Ok((version, recorded.map_or_else(|| store.time_of(item), |record| Ok(record.time))?))
        };
        match as_found() {
            Ok((version, time)) => self.record(&item.record(directory.id, version, time)),
            Err(error) => {
                locked(&self.progress).cannot_seal = true;
                self.note(
                    "".as_ref(),
                    Err(error.within(&format!("it is not sealed, for {:?}", item.os_name()))),
                );
            }
        }
    }
}
