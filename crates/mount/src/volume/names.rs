//! Finding, making, moving and removing names.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use bestiary::{Folder, Result, sys};
use fuser::{FileAttr, FileType};
use rustix::fs::{CWD, Mode};
use rustix::io::Errno;

use super::Volume;
use crate::backing;
use crate::errors::{error_of, refuse};
use crate::nodes::{Home, Id, ROOT};
use crate::{exclusive, shared};

/// The names in a folder.
pub(crate) type Listing = Vec<(OsString, FileType)>;

/// A node that has been looked up for our own use, and is forgotten again on drop.
struct Found<'a>(&'a Volume, Id);

impl Drop for Found<'_> {
    fn drop(&mut self) {
        self.0.forget(self.1, 1);
    }
}

impl Volume {
    pub(crate) fn look_up(&self, parent: Id, name: &OsStr) -> Result<FileAttr> {
        let _tree = shared(&self.tree);
        self.introduce(parent, name)
    }

    /// Describes a name for the kernel, which counts that as a look-up.
    fn introduce(&self, parent: Id, name: &OsStr) -> Result<FileAttr> {
        let found = self.existing(parent, name)?;
        self.describe(found.1).inspect(|_| std::mem::forget(found))
    }

    fn find(&self, parent: Id, name: &OsStr) -> Result<Option<Found<'_>>> {
        if Folder::is_reserved(name) && self.home(parent)? != Home::Wrapper {
            return Ok(None);
        }
        let id = self.nodes().look_up(parent, name)?;
        Ok(id.map(|id| Found(self, id)))
    }

    fn existing(&self, parent: Id, name: &OsStr) -> Result<Found<'_>> {
        self.find(parent, name)?.ok_or_else(|| error_of(Errno::NOENT))
    }

    pub(crate) fn forget(&self, id: Id, lookups: u64) {
        let mut nodes = self.nodes();
        nodes.forget(id, lookups);
        let abandoned = nodes.get(id).ok().filter(|node| node.is_abandoned());
        let file = abandoned.map(|node| node.content.clone());
        drop(nodes);
        file.inspect(|file| self.discard(id, &mut exclusive(file)));
    }

    pub(crate) fn list(&self, id: Id) -> Result<Listing> {
        let _tree = shared(&self.tree);
        // The drafts come first. One that takes its name meanwhile is then seen twice, and not never.
        let unlisted = self.nodes().unlisted_children(id).into_iter();
        let mut names =
            BTreeMap::from_iter(unlisted.map(|(name, _)| (name, FileType::RegularFile)));
        if self.home(id)? == Home::Named {
            for entry in fs::read_dir(self.path(id)?)? {
                let entry = entry?;
                let kind = entry.file_type().ok().and_then(FileType::from_std);
                let kind = kind.filter(|_| !Folder::is_reserved(&entry.file_name()));
                names.extend(kind.map(|kind| (entry.file_name(), kind)));
            }
        }
        let dots = [".", ".."].map(|name| (name.into(), FileType::Directory));
        Ok(dots.into_iter().chain(names).collect())
    }

    pub(crate) fn read_link(&self, id: Id) -> Result<PathBuf> {
        let _tree = shared(&self.tree);
        Ok(fs::read_link(self.path(id)?)?)
    }

    /// Fails unless the names in `parent` may be changed.
    fn check_changeable(&self, parent: Id) -> Result<()> {
        self.check_writable()?;
        if self.home(parent)? == Home::Wrapper { refuse(Errno::PERM) } else { Ok(()) }
    }

    fn check_new_name(&self, parent: Id, name: &OsStr) -> Result<()> {
        self.check_changeable(parent)?;
        backing::check_length(&self.path(parent)?.join(name))?;
        if Folder::is_reserved(name) { refuse(Errno::INVAL) } else { Ok(()) }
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
        make: impl FnOnce(&Path) -> io::Result<()>,
    ) -> Result<FileAttr> {
        let _tree = shared(&self.tree);
        self.check_vacant(parent, name)?;
        let path = self.path(parent)?.join(name);
        make(&path)?;
        self.nodes().touch(parent);
        if let Some(mode) = mode {
            // Our own umask must not count. A folder keeps the set-group-id bit that it has inherited.
            let inherited = path.symlink_metadata()?.mode() & 0o2000;
            drop(backing::set_mode(&path, mode & 0o7777 | inherited));
        }
        self.introduce(parent, name)
    }

    pub(crate) fn make_folder(&self, parent: Id, name: &OsStr, mode: u32) -> Result<FileAttr> {
        self.make(parent, name, Some(mode), |path| {
            Ok(rustix::fs::mkdir(path, Mode::from_raw_mode(mode))?)
        })
    }

    pub(crate) fn make_link(&self, parent: Id, name: &OsStr, target: &Path) -> Result<FileAttr> {
        self.make(parent, name, None, |path| symlink(target, path))
    }

    /// What passes through a FIFO or a socket never reaches the disk, so both can be had.
    pub(crate) fn make_node(&self, parent: Id, name: &OsStr, mode: u32) -> Result<FileAttr> {
        use rustix::fs::FileType::{self as Kind, Fifo, RegularFile, Socket};
        match Kind::from_raw_mode(mode) {
            RegularFile => self.create(parent, name, mode, None),
            kind @ (Fifo | Socket) => self.make(parent, name, Some(mode), |path| {
                Ok(rustix::fs::mknodat(CWD, path, kind, Mode::from_raw_mode(mode), 0)?)
            }),
            _ => refuse(Errno::PERM),
        }
    }

    /// The kernel has checked that the name is of the kind that the program meant.
    pub(crate) fn remove(&self, parent: Id, name: &OsStr) -> Result<()> {
        let _tree = exclusive(&self.tree);
        self.check_changeable(parent)?;
        let found = self.existing(parent, name)?;
        let (id, path) = (found.1, self.path(parent)?.join(name));
        let (kind, home) = self.kind_and_home(id)?;
        self.displace(id, false, || match kind {
            FileType::Directory => fs::remove_dir(&path),
            _ if home == Home::Draft => Ok(()),
            _ => fs::remove_file(&path),
        })?;
        self.nodes().touch(parent);
        Ok(())
    }

    pub(crate) fn rename(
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
        let (from, to) = (self.path(id)?, self.path(new_parent)?.join(new_name));
        let rename = || if is_named { fs::rename(&from, &to) } else { Ok(()) };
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

    fn kind_and_home(&self, id: Id) -> Result<(FileType, Home)> {
        self.nodes().get(id).map(|node| (node.kind, node.home))
    }

    /// Closes every backing file whose path is about to change, since its journal goes by that.
    fn prepare_to_move(&self, id: Id) -> Result<()> {
        let open = self.nodes().budget.ids();
        for other in open {
            let is_within = self.nodes().lineage(other).any(|(around, _)| around == id);
            if is_within && self.home(other)? == Home::Named {
                self.close(other, &mut exclusive(&*self.content(other)?))?;
            }
        }
        if self.kind_and_home(id)?.0 == FileType::RegularFile
            && backing::has_sidecar(&self.path(id)?)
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
        let ((kind, home), path) = (self.kind_and_home(id)?, self.path(id)?);
        if kind == FileType::Directory {
            if !self.nodes().unlisted_children(id).is_empty() {
                return refuse(Errno::NOTEMPTY);
            }
            backing::clear_leftovers(&path)?;
        }
        let is_open = self.nodes().get(id)?.opens > 0;
        let mut lives_on = is_open || (is_replaced && kind == FileType::RegularFile);
        let (_hold, hidden) = (self.hold(ROOT)?, self.nodes().hidden_path(id));
        if lives_on && home == Home::Named {
            // A second link lets the name pass to its new file in one step. Not every disk has those.
            let link = || fs::hard_link(&path, &hidden);
            if is_open {
                self.prepare_to_move(id)?;
                let kept = link().or_else(|_| fs::copy(&path, &hidden).map(drop));
                kept.inspect_err(|_| drop(fs::remove_file(&hidden)))?;
            } else {
                let is_clean =
                    !shared(&*self.content(id)?).is_writing() && !backing::has_sidecar(&path);
                lives_on = is_clean && link().is_ok();
            }
        }
        if let Err(error) = take_name() {
            if home == Home::Named {
                drop(fs::remove_file(&hidden));
            }
            return Err(error.into());
        }
        if !lives_on {
            self.discard(id, &mut exclusive(&*self.content(id)?));
        }
        self.nodes().detach(id, if lives_on { Home::Orphan } else { Home::Gone });
        if (kind, home) == (FileType::RegularFile, Home::Named) {
            backing::remove_sidecars(&path);
        }
        Ok(())
    }

    /// Makes the names in a folder durable.
    pub(crate) fn sync_folder(&self, id: Id) -> Result<()> {
        let _tree = shared(&self.tree);
        if self.home(id)? != Home::Named || self.is_read_only() {
            return Ok(());
        }
        self.tell_of_loss(id)?;
        let drafts = self.nodes().unlisted_children(id);
        self.settle_all(&Vec::from_iter(drafts.into_iter().map(|(_, id)| id)))?;
        Ok(sys::sync_directory(&self.path(id)?)?)
    }
}
