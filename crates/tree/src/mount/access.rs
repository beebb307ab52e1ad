//! Getting at a file's content: opening it on demand in the right way, and dealing with its failures.

use std::sync::atomic::Ordering;
use std::time::SystemTime;

use bestiary_base::buffer::Buffer;
use bestiary_base::{Error, ErrorKind, Result};
use bestiary_disk::File;
use bestiary_disk::time::{join, second};
use bestiary_file::{Editor, EditorExt, Intent, Options, ReaderExt, open_editor, open_reader};
use rustix::io::Errno;

use super::content::{Change, Content, Origin, State, Way, lost};
use super::draft::{Stream, WorkingFile};
use super::errors::refuse;
use super::nodes::Home;
use super::volume::{Backing, Volume};
use super::{Id, exclusive, shared};
use crate::folder::blame_file;

/// A stored file of up to this length is replaced whole, which waits for the disk twice. A commit waits seven times.
const SMALL: u64 = 256 << 10;
/// A new version stays in memory up to this length.
const IN_MEMORY: u64 = 1 << 20;

impl Volume {
    /// Runs `work` on the file's content, beside any other reader.
    pub(super) fn reading<T>(&self, id: Id, work: impl FnOnce(&Content) -> Result<T>) -> Result<T> {
        let file = self.content(id)?;
        let content = shared(&file);
        let result = if content.is_open() {
            // A file that has changed behind the mount only looks damaged.
            let result = work(&content).inspect_err(|error| {
                if !self.is_stale(id, &content) {
                    self.complain(id, error);
                }
            });
            self.account(id, &content);
            drop(content);
            result
        } else {
            drop(content);
            let mut content = exclusive(&file);
            let result = self.open_to_read(id, &mut content).and_then(|()| work(&content));
            self.after(id, &mut content, result)
        };
        self.keep_to_budget();
        result
    }

    /// Has `work` change the file's content.
    pub(super) fn writing(
        &self,
        id: Id,
        work: impl FnOnce(&mut Content) -> Result<()>,
    ) -> Result<()> {
        let file = self.content(id)?;
        let mut content = exclusive(&file);
        self.check_writable()?;
        if self.nodes().budget.is_spent() {
            return refuse(Errno::NOMEM);
        }
        let result = if content.is_lost() { refuse(Errno::IO) } else { work(&mut content) };
        if let (Ok(()), Ok(len), Some(change)) = (&result, content.len(), &mut content.change) {
            change.touch();
            self.nodes().get(id)?.told_len = len;
        }
        let result = self.after(id, &mut content, result);
        drop(content);
        self.keep_to_budget();
        result
    }

    /// A program that is writing must not have the file swapped for another version underneath it.
    fn pinning(&self, id: Id, content: &Content) -> Result<Options> {
        let is_pinned =
            matches!(self.backing, Backing::File(_, true)) || self.nodes().get(id)?.writers > 0;
        let pin = content.last_version.as_deref().copied().filter(|_| is_pinned);
        Ok(pin.into_iter().fold(self.options.clone(), Options::expect_version))
    }

    pub(super) fn open_to_read(&self, id: Id, content: &mut Content) -> Result<()> {
        content.end_stream()?;
        if content.is_open() {
            return Ok(());
        }
        let options = self.pinning(id, content)?;
        let (mut reader, origin) = match (content.working_file(), &self.backing) {
            (Some(working), _) => (
                open_reader(
                    &working.without_syncs(),
                    Intent::Read,
                    &working.options(&self.options),
                )?,
                None,
            ),
            (None, Backing::File(place, _)) => {
                let origin = Origin { item: None, found: place.status()? };
                (open_reader(place, Intent::Read, &options)?, Some(origin))
            }
            (None, _) => self.with_entry(id, |store, item| {
                item.check_content()?;
                let origin =
                    Origin { item: Some(item.clone()), found: store.place(item).status()? };
                Ok((store.open(item, &options)?, Some(origin)))
            })?,
        };
        reader.assume_near();
        content.state = State::Reading(reader.into(), origin.map(Box::new));
        Ok(())
    }

    /// Starts a new version that has no bytes, unless the file is being changed in place.
    pub(super) fn start_empty(&self, id: Id, content: &mut Content) -> Result<bool> {
        if self.folder().is_err() || (content.change.is_some() && !content.is_whole()) {
            return Ok(false);
        }
        self.start_whole(id, content, Buffer::default()).map(|()| true)
    }

    fn start_whole(&self, id: Id, content: &mut Content, bytes: Buffer) -> Result<()> {
        let ((base, replaces), shown) = match &content.change {
            Some(change) => ((change.base.clone(), change.replaces), change.shown),
            None => {
                // Tidying may give the entry another stem, so that comes first.
                let _changing = self.change_entry(id)?;
                let base = self.with_entry(id, |store, item| {
                    item.check_content()?;
                    Ok((Some(item.clone()), store.fingerprint(item)?))
                })?;
                (base, self.stored_status(id)?)
            }
        };
        content.discard();
        let change = Change { replaces, ..*Change::new(Way::Whole(None), base, shown) };
        (content.state, content.change) = (State::Memory(bytes.into()), Some(change.into()));
        Ok(())
    }

    /// Gets a file ready for a change that reaches up to `end`. A stream can take that only if it `appends`.
    pub(super) fn open_to_write(
        &self,
        id: Id,
        content: &mut Content,
        end: u64,
        appends: bool,
    ) -> Result<()> {
        if content.change.is_none() && self.folder().is_ok() && !content.is_synced_by_programs {
            self.load_if_small(id, content)?;
        }
        match &content.state {
            State::Editing(editor) => {
                match (self.room_to_unshare(editor)?, &mut content.change) {
                    (Some(false), _) => return refuse(Errno::NOSPC),
                    (Some(true), Some(change)) => change.is_after_snapshot = true,
                    _ => {}
                }
                return Ok(());
            }
            State::Memory(_) if end <= IN_MEMORY => return Ok(()),
            State::Memory(_) | State::Stream(_) if appends && self.has_room_for_a_stream() => {
                return self.start_stream(id, content);
            }
            _ => self.put_in_working_file(id, content).map(drop)?,
        }
        let options = self.pinning(id, content)?;
        let (mut editor, change) = match (content.working_file(), &self.backing) {
            (Some(working), _) => {
                (open_editor(&working.without_syncs(), &working.options(&self.options))?, None)
            }
            (None, Backing::File(place, _)) => {
                let (editor, before) = (open_editor(place, &options)?, place.status()?);
                (editor, Some(Change::new(Way::InPlace(before), None, before)))
            }
            (None, _) => {
                let (changing, shown) = (self.change_entry(id)?, self.stored_status(id)?);
                self.with_entry(id, |store, item| {
                    item.check_content()?;
                    let (mut item, mut before) = (item.clone(), store.unshare(item)?);
                    // Were we killed, a copier could hold other bytes under this second. A new stem has no past, and
                    // starts in the second before.
                    let now = second(SystemTime::now());
                    if second(before.modified) >= now {
                        changing.release_winner(id)?;
                        let earlier = join(now - 1, 999_000_000).unwrap_or(before.modified);
                        let renamed =
                            store.rename(&item, store, &item.name, item.head.mode, None)?;
                        item = changing.note(renamed)?;
                        if store.place(&item).set_modified(earlier).is_ok() {
                            before.modified = earlier;
                        }
                    }
                    let item = &item;
                    let editor =
                        open_editor(&store.place(item), &store.options_for(&item.head, &options))
                            .map_err(blame_file)?;
                    Ok((editor, Some(Change::new(Way::InPlace(before), Some(item.clone()), shown))))
                })?
            }
        };
        editor.be_frugal();
        editor.allow_holes();
        (content.state, content.change) =
            (State::Editing(editor.into()), change.or(content.change.take()));
        Ok(())
    }

    fn load_if_small(&self, id: Id, content: &mut Content) -> Result<()> {
        // What is open may be a version that another computer has replaced since.
        content.stop_reading();
        self.open_to_read(id, content)?;
        let len = content.len()?;
        if len > SMALL {
            return Ok(());
        }
        let mut bytes = Buffer::zeros(len as usize);
        match content.read_at(0, &mut bytes) {
            // In place, the sound records can still be written, and a damaged one replaced.
            Err(error) if error.kind() == ErrorKind::Damaged => Ok(()),
            read => read.and_then(|_| self.start_whole(id, content, bytes)),
        }
    }

    /// A stream finds that the disk is full only after it has taken the bytes, and so must stay well away from that.
    fn has_room_for_a_stream(&self) -> bool {
        self.top.space().is_none_or(|space| self.room_left(space.free) >= 4 * Stream::MEMORY as u64)
    }

    fn start_stream(&self, id: Id, content: &mut Content) -> Result<()> {
        if let (State::Memory(bytes), Some(change)) = (&content.state, &mut content.change) {
            let inode = self.nodes().get(id)?.inode;
            let (stream, working) = Stream::start(bytes, self.folder()?, inode, &self.options)?;
            (change.way, content.state) = (Way::Whole(Some(working)), State::Stream(stream.into()));
        }
        Ok(())
    }

    /// If a stored file of the folder has other hard links, whether there is room for a copy of it.
    fn room_to_unshare(&self, editor: &Editor) -> Result<Option<bool>> {
        let found = editor.file().status()?;
        Ok((found.links > 1 && self.folder().is_ok()).then(|| self.has_room(found.allocated)))
    }

    /// Comes before a change in place is written. If the stored file has been given other hard links since it was opened,
    /// those may be a snapshot, so the change becomes a new version instead.
    pub(super) fn leave_snapshot(&self, id: Id, content: &mut Content) -> Result<()> {
        let (State::Editing(editor), Some(change)) = (&content.state, &mut content.change) else {
            return Ok(());
        };
        let (Way::InPlace(_), Some(base)) = (&change.way, &change.base) else { return Ok(()) };
        match self.room_to_unshare(editor)? {
            Some(true) => {}
            Some(false) if change.is_after_snapshot => return refuse(Errno::NOSPC),
            // Without room, it is better that the snapshot gains what came before it than that this is lost.
            _ => return Ok(()),
        }
        let (folder, inode) = (self.folder()?, self.nodes().get(id)?.inode);
        let working = WorkingFile::copying(editor, folder, inode, &self.options)?;
        // Another computer's version may have taken the name, and is not to be replaced.
        let store = &self.change_entry(id)?.store;
        let ours = editor.file().status()?;
        if store.place(base).find()?.is_some_and(|found| !found.is_another_file(&ours)) {
            change.replaces = store.fingerprint(base)?;
        }
        change.way = Way::Whole(Some(working));
        let change = content.change.take();
        content.discard();
        (content.change, content.last_version) = (change, None);
        Ok(())
    }

    /// Closes the backing file. A new version is then all in its working file, which this returns if it is open.
    /// A change in place is not closed.
    pub(super) fn put_in_working_file(
        &self,
        id: Id,
        content: &mut Content,
    ) -> Result<Option<File>> {
        content.stop_reading();
        content.end_stream()?;
        let Some(Change { way: Way::Whole(working), .. }) = content.change.as_deref_mut() else {
            return Ok(None);
        };
        let file = match &mut content.state {
            State::Memory(bytes) => {
                let inode = self.nodes().get(id)?.inode;
                let (new, file) =
                    WorkingFile::holding(bytes, self.folder()?, inode, &self.options)?;
                *working = Some(new);
                Some(file)
            }
            State::Editing(editor) => editor.commit().map(|_| None)?,
            _ => return Ok(None),
        };
        content.state = State::Closed;
        Ok(file)
    }

    /// Follows any work on a file. After an error the changes are kept to be tried again, if they can be.
    pub(super) fn after<T>(&self, id: Id, content: &mut Content, result: Result<T>) -> Result<T> {
        if let Err(error) = &result {
            if content.resume().is_ok() {
                self.complain(id, error)
            } else {
                self.give_up(id, content, error)
            }
        }
        self.account(id, content);
        result
    }

    /// Drops a change that cannot be written. What has been synced is in the log, and is not lost.
    pub(super) fn give_up(&self, id: Id, content: &mut Content, cause: &Error) {
        if content.change.as_ref().is_none_or(|change| change.unsaved_since.is_none())
            && !content.is_whole()
        {
            self.complain(id, cause);
            return self.discard(id, content);
        }
        self.complain(id, &lost(cause));
        let mut nodes = self.nodes();
        let Ok((is_open, home, parent)) =
            nodes.get(id).map(|node| (node.opens > 0, node.home, node.parent))
        else {
            return;
        };
        self.has_lost_changes.fetch_or(home != Home::Orphan, Ordering::SeqCst);
        // A new file is lost whole, so it is its folder that must tell.
        _ = nodes
            .get(if home == Home::New { parent } else { id })
            .map(|teller| teller.owes_an_error = true);
        drop(nodes);
        self.discard(id, content);
        if is_open {
            content.state = State::Lost;
        }
    }

    pub(super) fn account(&self, id: Id, content: &Content) {
        let mut nodes = self.nodes();
        match content.cost() {
            Some(cost) => nodes.budget.charge(id, cost),
            None => nodes.budget.release(id),
        }
        _ = nodes
            .get(id)
            .map(|node| node.base = content.change.as_ref().and_then(|it| it.base.clone()));
        if content.change.is_some() && nodes.get(id).is_ok_and(|node| node.home != Home::Orphan) {
            nodes.changed.insert(id);
        } else {
            nodes.changed.remove(&id);
        }
        nodes.prune(id);
    }

    /// Drops a file's changes. If it has no entry, that is the end of it.
    pub(super) fn discard(&self, id: Id, content: &mut Content) {
        content.discard();
        // The file may be left with a log, which no pin matches.
        content.last_version.take_if(|_| !matches!(self.backing, Backing::File(_, true)));
        let mut nodes = self.nodes();
        if nodes.get(id).is_ok_and(|node| matches!(node.home, Home::New | Home::Orphan)) {
            nodes.detach(id, Home::Gone);
        }
        drop(nodes);
        self.account(id, content);
    }
}
