//! Finding and listing names.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Instant;

use bestiary_base::Result;
use bestiary_disk::{Kind, Status, name_from_bytes};
use rustix::io::Errno;

use super::errors::{error_of, refuse};
use super::nodes::{Home, ROOT};
use super::volume::Volume;
use super::{Id, exclusive, shared};

/// The names in a folder, with their kinds and their inode numbers.
pub type Listing = Vec<(OsString, Kind, Id)>;

/// A node that has been looked up for our own use, and is forgotten again on drop.
pub(super) struct Found<'a>(&'a Volume, pub(super) Id);

impl Drop for Found<'_> {
    fn drop(&mut self) {
        self.0.forget(self.1, 1);
    }
}

impl Volume {
    /// Finds a name. Its node lasts until it has been [forgotten](Self::forget) as often as it was found or made.
    pub fn look_up(&self, parent: Id, name: &OsStr) -> Result<(Id, Status)> {
        self.introduce(self.existing(parent, name)?.keep())
    }

    /// Describes a node for the kernel, which counts that as a look-up. If that fails, the look-up is taken back.
    pub(super) fn introduce(&self, id: Id) -> Result<(Id, Status)> {
        self.attributes(id).map(|status| (id, status)).inspect_err(|_| self.forget(id, 1))
    }

    pub(super) fn find(&self, parent: Id, name: &OsStr) -> Result<Option<Found<'_>>> {
        if name.len() > 255 {
            return refuse(Errno::NAMETOOLONG);
        }
        let found = self.nodes().look_up(parent, name.as_encoded_bytes());
        Ok(found.inspect_err(|error| self.complain(parent, error))?.map(|id| Found(self, id)))
    }

    pub(super) fn existing(&self, parent: Id, name: &OsStr) -> Result<Found<'_>> {
        self.find(parent, name)?.ok_or_else(|| error_of(Errno::NOENT))
    }

    /// Takes back so many look-ups.
    pub fn forget(&self, id: Id, lookups: u64) {
        let mut nodes = self.nodes();
        nodes.forget(id, lookups);
        let file =
            nodes.get(id).ok().filter(|node| node.is_abandoned()).map(|node| node.content.clone());
        drop(nodes);
        file.inspect(|file| self.discard(id, &mut exclusive(file)));
    }

    /// The names in a folder, `.` and `..` first.
    pub fn list(&self, id: Id) -> Result<Listing> {
        let mut nodes = self.nodes();
        let (home, parent) = nodes.get(id).map(|node| (node.home, node.parent.max(ROOT)))?;
        nodes.last_use = Instant::now();
        let mut listing = Listing::new();
        if home == Home::Listed {
            let listed = nodes.listed(id, false).map(|listed| {
                listing.extend(
                    listed
                        .items()
                        .map(|item| (item.os_name().into_owned(), item.kind(), item.head.inode())),
                );
            });
            if let Err(error) = listed {
                drop(nodes);
                self.complain(id, &error);
                return Err(error);
            }
        }
        listing.extend(
            nodes
                .unlisted_children(id)
                .map(|(id, node)| (name_from_bytes(&node.name).into_owned(), node.kind, id)),
        );
        listing.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        listing.dedup_by(|a, b| a.0 == b.0);
        for (name, _, inode) in &mut listing {
            *inode = nodes
                .inside(id)?
                .children
                .get(name.as_encoded_bytes())
                .copied()
                .unwrap_or_else(|| nodes.free_id(*inode));
        }
        listing.splice(..0, [(".".into(), Kind::Folder, id), ("..".into(), Kind::Folder, parent)]);
        Ok(listing)
    }

    /// What a symbolic link says.
    pub fn read_link(&self, id: Id) -> Result<PathBuf> {
        let file = self.content(id)?;
        let _no_rename = shared(&file);
        if let Some(target) = &self.nodes().get(id)?.last_target {
            return Ok(target.to_path_buf());
        }
        let link = self.with_entry(id, |store, item| store.read_link(item, &self.options));
        Ok(link.inspect_err(|error| self.complain(id, error))?.text)
    }

    /// Makes the names in a folder durable.
    pub fn sync_folder(&self, id: Id) -> Result<()> {
        if self.home(id)? != Home::Listed || self.is_read_only() {
            return Ok(());
        }
        self.tell_of_loss(id)?;
        let new = Vec::from_iter(
            self.nodes().unlisted_children(id).map(|(id, node)| (id, node.content.clone())),
        );
        new.iter().try_for_each(|(id, file)| self.hand_over(*id, &mut exclusive(file), true))?;
        let directory = self.nodes().inside(id)?.directory.clone();
        if let Some(store) = self.folder()?.find_store(&directory)? {
            store.dir.sync_names()?;
        }
        self.make_reachable(id)
    }
}

impl Found<'_> {
    /// Leaves it to the caller to forget the node.
    fn keep(self) -> Id {
        std::mem::ManuallyDrop::new(self).1
    }
}
