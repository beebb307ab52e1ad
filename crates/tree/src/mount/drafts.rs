//! New files, which are written in the hideout and take their names once they are durable.

use std::ffi::OsStr;
use std::io;

use bestiary_base::Result;
use bestiary_disk::{Appender, Batch, Dir, Draft, Kind, Status};
use bestiary_file::encrypt;
use rustix::io::Errno;

use super::content::Content;
use super::errors::refuse;
use super::nodes::{Home, Id, ROOT};
use super::volume::Volume;
use super::{exclusive, shared};

const SET_GROUP_ID: u32 = 0o2000;

impl Volume {
    /// Makes an empty file. If `open` is given the file is opened too, and it says whether for writing.
    pub fn create(
        &self,
        parent: Id,
        name: &OsStr,
        mode: u32,
        open: Option<bool>,
    ) -> Result<(Id, Status)> {
        let _tree = shared(&self.tree);
        self.check_vacant(parent, name)?;
        self.check_room(0)?;
        let id = self.nodes().add(parent, name, Kind::File, Home::Draft);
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
        open.map_or(Ok(()), |to_write| self.count_open(id, to_write)).map(|()| (id, attributes))
    }

    fn write_empty(&self, id: Id, parent: Id, mode: u32) -> Result<()> {
        let (_hold, place) = (self.hold(ROOT)?, self.place(id)?);
        let (file, folder) = (place.create(true)?, self.check_same_disk(parent)?);
        if folder.mode & SET_GROUP_ID != 0 {
            drop(place.set_owner(None, Some(folder.owner.1)));
        }
        encrypt(io::empty(), Appender(&file, 0), &self.options)?;
        // This fails only where there are no modes to set.
        drop(place.set_mode(mode & 0o7777));
        Ok(())
    }

    /// Fails if a draft could never be renamed into `folder`, and otherwise returns that folder's status.
    pub(super) fn check_same_disk(&self, folder: Id) -> Result<Status> {
        let found = self.place(folder)?.status()?;
        if found.volume() == self.top.status()?.volume() { Ok(found) } else { refuse(Errno::XDEV) }
    }

    /// Makes a draft durable under its name.
    pub(super) fn settle(&self, id: Id, content: &mut Content) -> Result<()> {
        self.close(id, content)?;
        if content.is_lost() {
            return refuse(Errno::IO);
        }
        let mut draft = Draft::adopt(self.place(id)?);
        let synced = self.hold(id).map(|_may_be_opened| draft.open().map(|()| draft.sync()))??;
        // After a failed sync nobody knows what the disk holds, and a second would not tell.
        synced.map_err(Into::into).inspect_err(|error| self.give_up(id, content, error))?;
        self.give_name(id, draft, |folder| Ok(folder.sync_names()?))
    }

    /// The draft must be closed, and its content locked. `then` gets its new folder, while that may be opened.
    fn give_name(&self, id: Id, draft: Draft, then: impl FnOnce(&Dir) -> Result<()>) -> Result<()> {
        let parent = self.nodes().get(id)?.parent;
        let _hold = self.hold(parent)?;
        let mut nodes = self.nodes();
        let target = nodes.named_place(id)?;
        draft.take_name(&target, true)?;
        nodes.rehome(id, Home::Named);
        nodes.prune(id);
        drop(nodes);
        then(&target.dir)
    }

    /// Settles those of `ids` that are still drafts, and returns the first error.
    pub(super) fn settle_all(&self, ids: &[Id]) -> Result<()> {
        let batch = Batch::default();
        let is_shared = ids.len() > Batch::FEW && batch.covers(&self.top);
        let together = if is_shared { self.settle_together(ids, &batch) } else { Ok(()) };
        let each = ids.iter().map(|&id| self.with_draft(id, |content| self.settle(id, content)));
        each.fold(together, |first, result| first.and(result.map(drop)))
    }

    /// Leaves out any draft that fails, or that is changed meanwhile.
    fn settle_together(&self, ids: &[Id], batch: &Batch) -> Result<()> {
        let close = |id| {
            let edits =
                self.with_draft(id, |content| self.close(id, content).map(|()| content.edits));
            Some((id, edits.ok()??, Draft::adopt(self.place(id).ok()?)))
        };
        let mut closed = Vec::from_iter(ids.iter().copied().filter_map(close));
        // If this fails, each draft's own sync shows whether it is the one.
        if batch.sync(closed.iter_mut().map(|(.., draft)| draft)).is_err() {
            return Ok(());
        }
        let note = |folder: &Dir| {
            batch.note(folder);
            Ok(())
        };
        for (id, edits, draft) in closed {
            let is_same = |content: &Content| content.edits == edits && !content.is_lost();
            drop(self.with_draft(id, |content| {
                is_same(content).then(|| self.give_name(id, draft, note)).transpose()
            }));
        }
        batch.sync_folders()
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
