//! New files, which are written in the hideout and take their names once they are durable.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, fchown};

use bestiary::{Result, sys};
use fuser::{FileAttr, FileType};
use rustix::io::Errno;

use super::Volume;
use crate::content::Content;
use crate::errors::refuse;
use crate::nodes::{Home, Id, ROOT};
use crate::{backing, exclusive, shared};

/// From this many drafts on, one sync of the whole disk is taken to be cheaper than two for each.
const MANY: usize = 16;

const SET_GROUP_ID: u32 = 0o2000;

impl Volume {
    /// Makes an empty file. If `open` is given the file is opened too, and it says whether for writing.
    pub(crate) fn create(
        &self,
        parent: Id,
        name: &OsStr,
        mode: u32,
        open: Option<bool>,
    ) -> Result<FileAttr> {
        let _tree = shared(&self.tree);
        self.check_vacant(parent, name)?;
        self.check_room(0)?;
        let id = self.nodes().add(parent, name, FileType::RegularFile, Home::Draft);
        let file = self.content(id)?;
        let mut content = exclusive(&file);
        if let Err(error) = self.write_empty(id, parent, mode) {
            self.discard(id, &mut content);
            self.nodes().forget(id, 1);
            return Err(error);
        }
        drop(content);
        self.nodes().touch(parent);
        let attributes = self.describe(id)?;
        open.map_or(Ok(()), |to_write| self.count_open(id, to_write)).map(|()| attributes)
    }

    fn write_empty(&self, id: Id, parent: Id, mode: u32) -> Result<()> {
        let (_hold, path) = (self.hold(ROOT)?, self.path(id)?);
        let (file, folder) = (File::create_new(&path)?, self.path(parent)?.metadata()?);
        self.check_same_disk(parent)?;
        if folder.mode() & SET_GROUP_ID != 0 {
            drop(fchown(&file, None, Some(folder.gid())));
        }
        bestiary::encrypt(io::empty(), file, &self.options)?;
        // This fails only where there are no modes to set.
        drop(backing::set_mode(&path, mode & 0o7777));
        Ok(())
    }

    /// Fails if a draft could never be renamed into `folder`.
    pub(super) fn check_same_disk(&self, folder: Id) -> Result<()> {
        let is_same = self.path(folder)?.metadata()?.dev() == self.base.metadata()?.dev();
        if is_same { Ok(()) } else { refuse(Errno::XDEV) }
    }

    /// Makes a draft durable under its name.
    pub(super) fn settle(&self, id: Id, content: &mut Content) -> Result<()> {
        self.close(id, content)?;
        if content.is_lost() {
            return refuse(Errno::IO);
        }
        let file = {
            let _hold = self.hold(id)?;
            File::open(self.path(id)?)?
        };
        // After a failed sync nobody knows what the disk holds, and a second would not tell.
        sys::sync_all(&file).map_err(Into::into).inspect_err(|e| self.give_up(id, content, e))?;
        let parent = self.nodes().get(id)?.parent;
        let (_hold, folder) = (self.hold(parent)?, self.path(parent)?);
        self.give_name(id)?;
        Ok(sys::sync_directory(&folder)?)
    }

    /// The draft must be closed and durable, and its content locked.
    fn give_name(&self, id: Id) -> Result<()> {
        let parent = self.nodes().get(id)?.parent;
        let _hold = self.hold(parent)?;
        let mut nodes = self.nodes();
        fs::rename(nodes.hidden_path(id), nodes.named_path(id)?)?;
        nodes.rehome(id, Home::Named);
        nodes.prune(id);
        Ok(())
    }

    /// Settles those of `ids` that are still drafts, and returns the first error.
    pub(super) fn settle_all(&self, ids: &[Id]) -> Result<()> {
        let volume = (ids.len() >= MANY).then(|| sys::open_volume(&self.base)).flatten();
        let together = volume.map_or(Ok(()), |volume| self.settle_together(ids, &volume));
        let each = ids.iter().map(|&id| self.with_draft(id, |content| self.settle(id, content)));
        each.fold(together, |first, result| first.and(result.map(drop)))
    }

    /// Leaves out any draft that fails, or that is changed meanwhile.
    fn settle_together(&self, ids: &[Id], volume: &File) -> Result<()> {
        let close = |id| {
            let edits =
                self.with_draft(id, |content| self.close(id, content).map(|()| content.edits));
            Some((id, edits.ok()??))
        };
        let closed = Vec::from_iter(ids.iter().copied().filter_map(close));
        // If this fails, each draft's own sync shows whether it is the one.
        if sys::sync_volume(volume).is_err() {
            return Ok(());
        }
        for (id, edits) in closed {
            let is_same = |content: &Content| content.edits == edits && !content.is_lost();
            drop(self.with_draft(id, |content| {
                is_same(content).then(|| self.give_name(id)).transpose()
            }));
        }
        Ok(sys::sync_volume(volume)?)
    }

    /// Runs `work` with the content locked, if the file is still a draft.
    fn with_draft<T>(
        &self,
        id: Id,
        work: impl FnOnce(&mut Content) -> Result<T>,
    ) -> Result<Option<T>> {
        let Ok(file) = self.content(id) else { return Ok(None) };
        let mut content = exclusive(&file);
        let is_draft = self.home(id).is_ok_and(|home| home == Home::Draft) && !content.is_lost();
        is_draft.then(|| work(&mut content)).transpose().inspect_err(|e| self.complain(id, e))
    }
}
