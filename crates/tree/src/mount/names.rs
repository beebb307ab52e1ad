//! Finding, making, moving and removing names.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use bestiary_base::Result;
use bestiary_disk::{Access, Appender, Kind, Link, Place, Status, names};
use bestiary_file::Section;
use rustix::io::Errno;

use super::errors::{check_length, error_of, refuse};
use super::nodes::{Home, Id, ROOT};
use super::volume::Volume;
use super::{exclusive, shared};
use crate::entry::set_mode;
use crate::stored::{clear_leftovers, remove_side_files, side_files};

/// The names in a folder.
pub type Listing = Vec<(OsString, Kind)>;

/// A node that has been looked up for our own use, and is forgotten again on drop.
struct Found<'a>(&'a Volume, Id);

impl Drop for Found<'_> {
    fn drop(&mut self) {
        self.0.forget(self.1, 1);
    }
}

impl Volume {
    /// Finds a name. Its node lasts until it has been [forgotten](Self::forget) as often as it was found or made.
    pub fn look_up(&self, parent: Id, name: &OsStr) -> Result<(Id, Status)> {
        let _tree = shared(&self.tree);
        self.introduce(parent, name)
    }

    /// Describes a name for the kernel, which counts that as a look-up.
    fn introduce(&self, parent: Id, name: &OsStr) -> Result<(Id, Status)> {
        let found = self.existing(parent, name)?;
        self.describe(found.1).map(|status| (found.1, status)).inspect(|_| std::mem::forget(found))
    }

    fn find(&self, parent: Id, name: &OsStr) -> Result<Option<Found<'_>>> {
        if names::is_reserved(name) && self.home(parent)? != Home::Wrapper {
            return Ok(None);
        }
        let id = self.nodes().look_up(parent, name)?;
        Ok(id.map(|id| Found(self, id)))
    }

    fn existing(&self, parent: Id, name: &OsStr) -> Result<Found<'_>> {
        self.find(parent, name)?.ok_or_else(|| error_of(Errno::NOENT))
    }

    /// Takes back so many look-ups.
    pub fn forget(&self, id: Id, lookups: u64) {
        let mut nodes = self.nodes();
        nodes.forget(id, lookups);
        let abandoned = nodes.get(id).ok().filter(|node| node.is_abandoned());
        let file = abandoned.map(|node| node.content.clone());
        drop(nodes);
        file.inspect(|file| self.discard(id, &mut exclusive(file)));
    }

    /// The names in a folder, `.` and `..` among them.
    pub fn list(&self, id: Id) -> Result<Listing> {
        let _tree = shared(&self.tree);
        // The drafts come first. One that takes its name meanwhile is then seen twice, and not never.
        let unlisted = self.nodes().unlisted_children(id).into_iter();
        let mut listing = BTreeMap::from_iter(unlisted.map(|(name, _)| (name, Kind::File)));
        if self.home(id)? == Home::Named {
            listing.extend(
                self.dir(id)?.list()?.into_iter().filter(|(name, _)| !names::is_reserved(name)),
            );
        }
        let dots = [".", ".."].map(|name| (name.into(), Kind::Folder));
        Ok(dots.into_iter().chain(listing).collect())
    }

    /// What a symbolic link says.
    pub fn read_link(&self, id: Id) -> Result<PathBuf> {
        let _tree = shared(&self.tree);
        Ok(self.place(id)?.read_link()?.text)
    }

    /// Fails unless the names in `parent` may be changed.
    fn check_changeable(&self, parent: Id) -> Result<()> {
        self.check_writable()?;
        if self.home(parent)? == Home::Wrapper { refuse(Errno::PERM) } else { Ok(()) }
    }

    fn check_new_name(&self, parent: Id, name: &OsStr) -> Result<()> {
        self.check_changeable(parent)?;
        check_length(name)?;
        if names::is_reserved(name) { refuse(Errno::INVAL) } else { Ok(()) }
    }

    pub(super) fn check_vacant(&self, parent: Id, name: &OsStr) -> Result<()> {
        self.check_new_name(parent, name)?;
        self.find(parent, name)?.map_or(Ok(()), |_| refuse(Errno::EXIST))
    }

    /// Has `make` create something that has no content to encrypt.
    fn make(
        &self,
        parent: Id,
        name: &OsStr,
        mode: Option<u32>,
        make: impl FnOnce(&Place) -> io::Result<()>,
    ) -> Result<(Id, Status)> {
        let _tree = shared(&self.tree);
        self.check_vacant(parent, name)?;
        let place = self.dir(parent)?.join(name);
        make(&place)?;
        self.nodes().touch(parent);
        if let Some(mode) = mode {
            // Our own umask must not count.
            drop(set_mode(&place, mode & 0o7777));
        }
        self.introduce(parent, name)
    }

    /// Makes an empty folder.
    pub fn make_folder(&self, parent: Id, name: &OsStr, mode: u32) -> Result<(Id, Status)> {
        self.make(parent, name, Some(mode), |place| place.create_dir(mode))
    }

    /// Makes a symbolic link.
    pub fn make_link(&self, parent: Id, name: &OsStr, text: &Path) -> Result<(Id, Status)> {
        self.make(parent, name, None, |place| {
            place.create_link(&Link { text: text.into(), is_to_folder: false })
        })
    }

    /// What passes through a FIFO or a socket never reaches the disk, so both can be had.
    pub fn make_node(
        &self,
        parent: Id,
        name: &OsStr,
        kind: Kind,
        mode: u32,
    ) -> Result<(Id, Status)> {
        match kind {
            Kind::File => self.create(parent, name, mode, None),
            Kind::Pipe | Kind::Socket => {
                self.make(parent, name, Some(mode), |place| place.create_special(kind, mode))
            }
            _ => refuse(Errno::PERM),
        }
    }

    /// The kernel has checked that the name is of the kind that the program meant.
    pub fn remove(&self, parent: Id, name: &OsStr) -> Result<()> {
        let _tree = exclusive(&self.tree);
        self.check_changeable(parent)?;
        let found = self.existing(parent, name)?;
        let (id, place) = (found.1, self.dir(parent)?.join(name));
        let (kind, home) = self.kind_and_home(id)?;
        self.displace(id, false, || match kind {
            Kind::Folder => place.remove_dir(),
            _ if home == Home::Draft => Ok(()),
            _ => place.remove(),
        })?;
        self.nodes().touch(parent);
        Ok(())
    }

    /// Moves a name, in one step.
    pub fn rename(
        &self,
        (parent, name): (Id, &OsStr),
        (new_parent, new_name): (Id, &OsStr),
        may_replace: bool,
    ) -> Result<()> {
        let _tree = exclusive(&self.tree);
        self.check_new_name(new_parent, new_name)?;
        let (source, target) = (self.existing(parent, name)?, self.find(new_parent, new_name)?);
        let (id, target_id) = (source.1, target.as_ref().map(|target| target.1));
        if target.is_some() && !may_replace {
            return refuse(Errno::EXIST);
        }
        // An old file is given up only for one that is durable, so a crash leaves one or the other.
        let replaces_named = target_id.map(|id| self.home(id)).transpose()? == Some(Home::Named);
        if self.home(id)? == Home::Draft && replaces_named {
            self.settle(id, &mut exclusive(&*self.content(id)?))?;
        }
        let is_named = self.home(id)? == Home::Named;
        if is_named {
            self.prepare_to_move(id)?;
        } else {
            self.check_same_disk(new_parent)?;
        }
        let (from, to) = (self.place(id)?, self.dir(new_parent)?.join(new_name));
        let rename = || if is_named { from.rename(&to, true) } else { Ok(()) };
        match target_id {
            Some(target) => self.displace(target, true, rename)?,
            None => rename()?,
        }
        let mut nodes = self.nodes();
        nodes.rename(id, new_parent, new_name);
        nodes.touch(parent);
        nodes.touch(new_parent);
        Ok(())
    }

    fn kind_and_home(&self, id: Id) -> Result<(Kind, Home)> {
        self.nodes().get(id).map(|node| (node.kind, node.home))
    }

    /// Closes every backing file that is about to move. A journal goes by its file's name, and the holds by the
    /// folders around it.
    fn prepare_to_move(&self, id: Id) -> Result<()> {
        let open = self.nodes().budget.ids();
        for other in open {
            let is_within = self.nodes().lineage(other).any(|(around, _)| around == id);
            if is_within && self.home(other)? == Home::Named {
                self.close(other, &mut exclusive(&*self.content(other)?))?;
            }
        }
        if self.kind_and_home(id)?.0 == Kind::File && side_files(&self.place(id)?).next().is_some()
        {
            // Opening it recovers it from a crash, and closing it fails if it still needs its log.
            let file = self.content(id)?;
            let mut content = exclusive(&file);
            let opened = self.open_to_write(id, &mut content).map(drop);
            self.after(id, &mut content, opened)?;
            self.close(id, &mut content)?;
        }
        Ok(())
    }

    /// Has `take_name` remove or replace a node's backing file.
    ///
    /// One that is open lives on as an orphan. So does one that `is_replaced`, if that is cheap, since a
    /// program may be between finding it and opening it, and must get the old file or the new.
    fn displace(
        &self,
        id: Id,
        is_replaced: bool,
        take_name: impl FnOnce() -> io::Result<()>,
    ) -> Result<()> {
        let ((kind, home), place) = (self.kind_and_home(id)?, self.place(id)?);
        if kind == Kind::Folder {
            if !self.nodes().unlisted_children(id).is_empty() {
                return refuse(Errno::NOTEMPTY);
            }
            clear_leftovers(&place.open_dir()?)?;
        }
        let is_open = self.nodes().get(id)?.opens > 0;
        let mut lives_on = is_open || (is_replaced && kind == Kind::File);
        let _hold = self.hold(ROOT)?;
        let hidden = self.nodes().hidden_place(id)?;
        if lives_on && home == Home::Named {
            // A second link lets the name pass to its new file in one step. Not every disk has those.
            let link = || place.hard_link(&hidden);
            if is_open {
                self.prepare_to_move(id)?;
                let kept = link().or_else(|_| copy(&place, &hidden));
                kept.inspect_err(|_| drop(hidden.remove()))?;
            } else {
                let is_clean = !shared(&*self.content(id)?).is_writing()
                    && side_files(&place).next().is_none();
                lives_on = is_clean && link().is_ok();
            }
        }
        if let Err(error) = take_name() {
            if home == Home::Named {
                drop(hidden.remove());
            }
            return Err(error.into());
        }
        if !lives_on {
            self.discard(id, &mut exclusive(&*self.content(id)?));
        }
        self.nodes().detach(id, if lives_on { Home::Orphan } else { Home::Gone });
        if (kind, home) == (Kind::File, Home::Named) {
            // Any that stays is stale, and harmless.
            drop(remove_side_files(&place));
        }
        Ok(())
    }

    /// Makes the names in a folder durable.
    pub fn sync_folder(&self, id: Id) -> Result<()> {
        let _tree = shared(&self.tree);
        if self.home(id)? != Home::Named || self.is_read_only() {
            return Ok(());
        }
        self.tell_of_loss(id)?;
        let drafts = self.nodes().unlisted_children(id);
        self.settle_all(&Vec::from_iter(drafts.into_iter().map(|(_, id)| id)))?;
        Ok(self.dir(id)?.sync_names()?)
    }
}

fn copy(from: &Place, to: &Place) -> io::Result<()> {
    let (old, new) = (from.open(Access::Read)?, to.create(true)?);
    let mut bytes = io::BufReader::with_capacity(1 << 20, Section(&old, 0..old.size()?));
    io::copy(&mut bytes, &mut Appender(&new, 0))?;
    to.set_mode(old.status()?.mode)
}
