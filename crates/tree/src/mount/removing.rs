//! Removing and moving names.

use std::ffi::OsStr;
use std::sync::Arc;

use bestiary_base::Result;
use bestiary_disk::{Access, Kind, Status};
use rustix::io::Errno;

use super::changing::Changing;
use super::content::{Change, Content, Way};
use super::draft::WorkingFile;
use super::errors::refuse;
use super::nodes::Home;
use super::volume::Volume;
use super::{Id, exclusive};
use crate::folder::Item;

impl Volume {
    /// The kernel has checked that the name is of the kind that the program meant.
    pub fn remove(&self, parent: Id, name: &OsStr) -> Result<()> {
        self.check_writable()?;
        let (changing, found) = (self.change_directory(parent)?, self.existing(parent, name)?);
        let file = self.content(found.1)?;
        let mut content = exclusive(&file);
        let item = self.prepare_to_lose(found.1, &mut content, &changing)?;
        self.retire(found.1, &mut content, item.as_deref(), &changing, false)?;
        self.nodes().listed(parent, false)?.remove(name.as_encoded_bytes());
        drop(content);
        self.touch(parent);
        Ok(())
    }

    /// Moves a name, in one step.
    pub fn rename(
        &self,
        (parent, name): (Id, &OsStr),
        (new_parent, new_name): (Id, &OsStr),
        may_replace: bool,
    ) -> Result<()> {
        self.check_writable()?;
        let (from, to) = (self.change_directory(parent)?, self.change_directory(new_parent)?);
        let (source, target) = (self.existing(parent, name)?, self.find(new_parent, new_name)?);
        let (id, target_id) = (source.1, target.as_ref().map(|target| target.1));
        match target_id {
            Some(_) if !may_replace => return refuse(Errno::EXIST),
            Some(target) if target == id => return Ok(()),
            _ => {}
        }
        let (file, target_file) =
            (self.content(id)?, target_id.map(|target| self.content(target)).transpose()?);
        let (mut content, mut displaced) =
            (exclusive(&file), target_id.zip(target_file.as_deref().map(exclusive)));
        let loser = displaced
            .as_mut()
            .map(|(target, content)| self.prepare_to_lose(*target, content, &to))
            .transpose()?
            .flatten();
        self.hand_over(id, &mut content, false)?;
        content.stop_reading();
        self.account(id, &content);
        from.release_winner(id)?;
        if parent != new_parent {
            self.make_reachable(new_parent)?;
        }
        let item = self.nodes().entry(id, false)?.1;
        if loser.is_some() && item.head.has_content() {
            from.store.place(&item).open(Access::Sync)?.sync_all()?;
            content.is_placeholder = false;
        }
        let moved = from.store.rename(
            &item,
            &to.store,
            new_name.as_encoded_bytes(),
            item.head.mode,
            loser.as_deref(),
        )?;
        {
            let mut nodes = self.nodes();
            nodes.listed(parent, false)?.remove(&item.name);
            nodes.listed(new_parent, false)?.insert(moved.into());
            nodes.rename(id, new_parent, new_name.as_encoded_bytes());
            nodes.inside(parent)?.has_departures |= parent != new_parent;
            _ = nodes.inside(id).map(|inside| inside.is_durable = false);
        }
        let retired = displaced.as_mut().map_or(Ok(()), |(target, content)| {
            let retired = to.after_replacing(id, || {
                loser.as_ref().map(|_| to.sync_entries()).transpose()?;
                self.retire(*target, content, loser.as_deref(), &to, true)
            });
            retired.inspect_err(|_| {
                self.nodes().detach(*target, Home::Gone);
                self.discard(*target, content);
            })
        });
        drop((content, displaced));
        self.touch(parent);
        if parent != new_parent {
            self.touch(new_parent);
        }
        retired
    }

    /// Does all that can fail before a node loses its name, and returns its entry, if it has one.
    fn prepare_to_lose(
        &self,
        id: Id,
        content: &mut Content,
        changing: &Changing<'_>,
    ) -> Result<Option<Arc<Item>>> {
        let (kind, home) = self.nodes().get(id).map(|node| (node.kind, node.home))?;
        if kind == Kind::Folder {
            let mut nodes = self.nodes();
            if nodes.listed(id, true)?.items().next().is_some()
                || nodes.unlisted_children(id).next().is_some()
            {
                return refuse(Errno::NOTEMPTY);
            }
            let has_departures = nodes.inside(id)?.has_departures;
            drop(nodes);
            // What has been moved out must not be found back in here, in a lost store.
            if has_departures {
                self.change_directory(id)?.sync_entries()?;
            }
        }
        if !content.is_whole() {
            self.hand_over(id, content, false)?;
            content.stop_reading();
        }
        changing.release_winner(id)?;
        match &content.change {
            _ if home == Home::New => Ok(None),
            Some(change) => Ok(change.base.clone()),
            None => Ok(Some(self.nodes().entry(id, false)?.1)),
        }
    }

    /// Removes a node's entry. A file that is open lives on as an orphan. So does one that `is_replaced`, since a
    /// program may be between finding it and opening it, and must get the old file or the new.
    fn retire(
        &self,
        id: Id,
        content: &mut Content,
        item: Option<&Item>,
        changing: &Changing<'_>,
        is_replaced: bool,
    ) -> Result<()> {
        let (store, folder) = (&changing.store, self.folder()?);
        let (kind, is_open) = self.nodes().get(id).map(|node| (node.kind, node.opens > 0))?;
        let mut lives_on = kind == Kind::File && (is_open || is_replaced);
        if let Some(item) = item.filter(|_| lives_on && content.change.is_none()) {
            let keep = || {
                let found = if is_open {
                    store.end_side_files(item).and_then(|()| store.unshare(item))?
                } else {
                    store.place(item).status()?
                };
                let working = WorkingFile::name(folder, item.head.id)?;
                // A snapshot may share the file, and so it must not be written.
                if !is_open && (found.links > 1 || item.has_side_file) {
                    return refuse(Errno::STALE);
                }
                store.place(item).rename(&working.place, true)?;
                Ok(Change::new(
                    Way::Whole(Some(working)),
                    None,
                    Status { mode: item.head.mode, ..found },
                ))
            };
            content.change = if is_open { Some(keep()?) } else { keep().ok() };
            lives_on = content.change.is_some();
        }
        if let Some(item) = item.filter(|_| kind == Kind::Link && is_replaced) {
            let target = store.read_link(item, &self.options).ok().map(|link| link.text.into());
            self.nodes().get(id)?.last_target = target;
        }
        item.map(|item| store.remove(item)).transpose()?;
        content.change.iter_mut().for_each(|change| change.base = None);
        let mut nodes = self.nodes();
        nodes.detach(id, if lives_on { Home::Orphan } else { Home::Gone });
        let directory = nodes.inside(id).ok().map(|inside| inside.directory.clone());
        drop(nodes);
        directory.inspect(|directory| folder.remove_store(directory));
        if lives_on {
            self.account(id, content)
        } else {
            self.discard(id, content)
        }
        Ok(())
    }
}
