//! Finding the stores that no walk from the top reaches.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use bestiary_base::{Error, Result};
use bestiary_disk::names::STORES;
use bestiary_disk::{Dir, Kind};

use super::Folder;
use super::item::{Fault, Item};
use super::store::Store;
use super::walk::Walk;
use crate::format::{Id, leading_base32};

/// A store that holds something, and is no directory's.
pub(crate) struct Unreached<'a> {
    /// From the top of the folder.
    pub(crate) path: PathBuf,
    pub(crate) store: Store<'a>,
    pub(crate) items: Vec<Item>,
    pub(crate) why: Why,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Why {
    /// Its directory's entry has gone.
    Lost,
    /// It is a sync client's conflict copy of a store.
    Copy,
    /// None of its entries opens.
    Foreign,
}

impl Unreached<'_> {
    /// Empty directories are all that an interrupted `sync` leaves in such a store, and are not worth a word.
    pub(crate) fn matters(&self) -> bool {
        self.why != Why::Lost || self.items.iter().any(|item| item.kind() != Kind::Folder)
    }

    pub(crate) fn error(&self) -> Error {
        let (message, hint) = match self.why {
            Why::Lost => (
                "this holds files whose directory has lost its entry",
                "`bestiary repair` brings them back",
            ),
            Why::Copy => ("this is a conflict copy of a store", "`bestiary repair` merges the two"),
            Why::Foreign => (
                "this holds files under another key, such as the one that the folder had before `reencrypt`",
                "move it away, and open it with a copy of the key file that goes with it",
            ),
        };
        Error::damaged(message).with_hint(hint)
    }
}

/// The folders in a folder.
fn folders_in(top: &Dir, path: &Path) -> io::Result<Vec<OsString>> {
    let all = match top.descend(path) {
        Err(error)
            if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) =>
        {
            Vec::new()
        }
        opened => opened?.list()?,
    };
    Ok(all.into_iter().filter(|(_, kind)| *kind == Kind::Folder).map(|(name, _)| name).collect())
}

/// Each folder whose name starts as a store's does: its path from the top, and those 26 characters.
pub(crate) fn stores_in(top: &Dir) -> io::Result<Vec<(PathBuf, Vec<u8>)>> {
    let mut stores = Vec::new();
    for outer in folders_in(top, STORES.as_ref())? {
        let (path, start) =
            (Path::new(STORES).join(&outer), leading_base32(outer.as_encoded_bytes()));
        for inner in if start.len() == 2 { folders_in(top, &path)? } else { Vec::new() } {
            let rest = leading_base32(inner.as_encoded_bytes());
            stores.extend((rest.len() == 24).then(|| (path.join(&inner), [start, rest].concat())));
        }
    }
    Ok(stores)
}

impl Folder {
    /// The stores that hold anything, but for those of the directories that have been `seen`.
    pub(crate) fn stores_beside(&self, seen: &HashSet<Id>) -> Result<Vec<Unreached<'_>>> {
        // Until a successor has been moved into place, the old folder's stores are there too.
        let Some(keys) = self.keys.as_ref().filter(|_| self.successor.is_none()) else {
            return Ok(Vec::new());
        };
        let mut found = Vec::new();
        for (path, name) in stores_in(&self.dir)? {
            let Some(id) = keys.directory_of(&name) else { continue };
            let is_copy = keys.store_of(&id) != path;
            if is_copy || !seen.contains(&id) {
                let store = Store { folder: self, id, dir: self.dir.descend(&path)? };
                let items = store.entries()?.0;
                let why = match is_copy {
                    _ if items.iter().all(|item| item.fault == Some(Fault::Stray)) => Why::Foreign,
                    true => Why::Copy,
                    false => Why::Lost,
                };
                found.extend((!items.is_empty()).then_some(Unreached { path, store, items, why }));
            }
        }
        Ok(found)
    }
}

impl<'a> Walk<'a> {
    /// For a walk that has been everywhere: the stores that it should have reached.
    pub(crate) fn unreached(&self) -> Result<Vec<Unreached<'a>>> {
        let mut found = self.folder.stores_beside(&self.seen)?;
        if found.iter().any(|store| store.why == Why::Lost) {
            // A directory that was put back has been reported, and what is in it is not lost.
            let mut all = Walk::new(self.folder, None);
            all.visit_all("".as_ref(), self.folder.top().into(), |_| Ok(()))?;
            found.retain(|store| store.why != Why::Lost || !all.seen.contains(&store.store.id));
        }
        found.retain(Unreached::matters);
        Ok(found)
    }
}
