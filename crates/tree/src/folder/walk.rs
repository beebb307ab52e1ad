//! Going through a folder's directories, each of them once.

use std::collections::{HashSet, VecDeque};
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use bestiary_base::{Error, Result};
use bestiary_disk::Kind;

use super::Folder;
use super::item::{Fault, Item};
use super::listing::Listing;
use super::store::Directory;
use crate::format::{Id, Manifest, TOP};

/// An entry, with its path from the top and the directory that it is in.
pub(crate) struct Found {
    pub(crate) path: PathBuf,
    pub(crate) directory: Arc<Directory>,
    pub(crate) item: Item,
}

pub(crate) struct Walk<'a> {
    pub(crate) folder: &'a Folder,
    manifest: Option<&'a Manifest>,
    /// Without a manifest, an earlier one. It is read when it is first needed.
    history: OnceLock<Option<Arc<Manifest>>>,
    /// Two entries may name one directory, even in a loop.
    pub(crate) seen: HashSet<Id>,
}

impl<'a> Walk<'a> {
    pub(crate) fn new(folder: &'a Folder, manifest: Option<&'a Manifest>) -> Self {
        Self { folder, manifest, history: OnceLock::new(), seen: [TOP].into() }
    }

    pub(crate) fn list(&self, directory: &Directory) -> Result<Listing> {
        let mut listing = self.folder.list_directory(directory, self.manifest)?;
        let history = || self.history.get_or_init(|| self.folder.last_manifest()).as_deref();
        if let Some(history) = self.manifest.is_none().then(history).flatten()
            && let Some(store) = self.folder.find_store(directory)?
        {
            listing.items.iter_mut().for_each(|item| store.recall_time(item, history));
        }
        Ok(listing)
    }

    /// The directory that `item` stands for, if it is one that may be read. A repeat is noted as the item's fault.
    pub(crate) fn enter(&mut self, parent: &Directory, item: &mut Item) -> Option<Arc<Directory>> {
        // The manifest vouches for the id of a directory whose entry is missing or wrong.
        if item.kind() != Kind::Folder || (item.check_content().is_err() && item.sealed.is_none()) {
            return None;
        }
        if !self.seen.insert(item.head.id) {
            item.fault = Some(Fault::Repeated);
            return None;
        }
        Some(self.folder.inner(parent, item).into())
    }

    /// Gives `visit` all that is under `directory`, breadth first, or the path of a directory that cannot be
    /// listed. It stops once that fails.
    pub(crate) fn visit_all(
        &mut self,
        path: &Path,
        directory: Arc<Directory>,
        mut visit: impl FnMut(Result<Found, (PathBuf, Error)>) -> Result<()>,
    ) -> Result<()> {
        let mut unseen = VecDeque::from([(path.to_owned(), directory)]);
        while let Some((path, directory)) = unseen.pop_front() {
            let listing = match self.list(&directory) {
                Ok(listing) => listing,
                Err(error) => {
                    visit(Err((path, error)))?;
                    continue;
                }
            };
            if let Some(item) = listing.own {
                visit(Ok(Found { path: path.clone(), directory: directory.clone(), item }))?;
            }
            for mut item in listing.items {
                let path = path.join(item.os_name());
                unseen.extend(self.enter(&directory, &mut item).map(|inner| (path.clone(), inner)));
                visit(Ok(Found { path, directory: directory.clone(), item }))?;
            }
        }
        Ok(())
    }

    /// The entry at a path from the top, which leads through no link. The top itself is not found.
    pub(crate) fn find(&self, path: &Path) -> Result<Found> {
        let absent = || io::Error::new(io::ErrorKind::NotFound, "the folder has no such path");
        // A walk of its own, so that this one can still enter the directories on the way.
        let mut walk = Self::new(self.folder, self.manifest);
        let mut found: Option<Found> = None;
        for name in path {
            let directory = match found {
                None => self.folder.top().into(),
                Some(Found { directory, mut item, .. }) => {
                    match walk.enter(&directory, &mut item) {
                        Some(inner) => inner,
                        None => return Err(item.check().err().unwrap_or_else(|| absent().into())),
                    }
                }
            };
            let mut listing = self.list(&directory)?;
            let at = listing.find(name.as_encoded_bytes()).ok_or_else(absent)?;
            found =
                Some(Found { path: path.into(), directory, item: listing.items.swap_remove(at) });
        }
        Ok(found.ok_or_else(absent)?)
    }
}

/// A path that the user chose, as a walk names it. The top is the empty path.
pub(crate) fn path_within(path: &Path) -> Result<PathBuf> {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    if path.as_os_str().is_empty() || !parts.clone().all(|p| matches!(p, Component::Normal(_))) {
        return Err(Error::invalid(format!("{path:?} is not a path within the folder"))
            .with_hint("give it from the folder's top, and without `..`"));
    }
    Ok(parts.collect())
}
