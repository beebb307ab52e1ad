//! Sizes, modes, owners and times.

use std::time::SystemTime;

use bestiary_base::Result;
use bestiary_disk::{Kind, Space, Status, Time};
use bestiary_file::{inspect, plain_len};
use rustix::io::Errno;

use super::content::{Change, Content, State};
use super::errors::{errno_of, refuse};
use super::handover::own_ids;
use super::nodes::{Home, ROOT};
use super::volume::{Backing, Volume};
use super::{Id, exclusive, shared};
use crate::attributes::unmarked;
use crate::folder::key_files::open_regular;
use crate::format::{Head, TOP};

/// What programs expect of a directory.
const DIRECTORY_LEN: u64 = 4096;

/// What a program asks to have changed.
#[derive(Clone, Copy, Default)]
#[allow(missing_docs)]
pub struct NewAttributes {
    pub len: Option<u64>,
    pub mode: Option<u32>,
    pub user: Option<u32>,
    pub group: Option<u32>,
    pub accessed: Option<Time>,
    pub modified: Option<Time>,
}

fn resolved(time: Time) -> SystemTime {
    match time {
        Time::At(time) => time,
        Time::Now => SystemTime::now(),
    }
}

/// The attributes of something that has just been made.
pub(super) fn fresh(kind: Kind, mode: u32, owner: (u32, u32)) -> Status {
    let now = SystemTime::now();
    Status {
        kind,
        len: 0,
        allocated: 0,
        links: 1,
        mode,
        owner,
        accessed: now,
        modified: now,
        changed: now,
        id: None,
    }
}

impl Volume {
    /// What a program is to see of a node.
    pub fn attributes(&self, id: Id) -> Result<Status> {
        let file = self.content(id)?;
        let content = shared(&file);
        let (kind, home) = self.nodes().get(id).map(|node| (node.kind, node.home))?;
        let is_changed = content.change.is_some();
        let mut shown = match (&content.change, home) {
            (Some(change), _) => change.shown,
            // A program may still hold what has been removed.
            (None, Home::Gone) => fresh(kind, 0o700, own_ids()),
            (None, _) => self.stored_status(id)?,
        };
        if matches!(home, Home::Orphan | Home::Gone) {
            shown.links = 0;
        } else if kind == Kind::Folder && home == Home::Listed {
            // One that cannot be listed must still be seen. 1 tells programs that the number is unknown.
            shown.links = self.nodes().listed(id, false).map_or(1, |listed| 2 + listed.directories);
        }
        if kind == Kind::File && home != Home::Gone {
            let len = self.len_without_opening(id, &content, &shown);
            // Where the length is known, the lock stays until it has been noted, so that no write comes between.
            let _content = len.map(|_| content);
            // A file that is locked or damaged must still be listed, with the best size that there is.
            shown.len = len.or_else(|| self.reading(id, Content::len).ok()).unwrap_or(shown.len);
            self.nodes().get(id)?.told_len = shown.len;
            // Programs look for holes only where this is less than the length.
            shown.allocated = if is_changed { shown.len } else { shown.allocated.min(shown.len) };
        }
        Ok(shown)
    }

    /// The length is proved when the file is opened, before any of it is read.
    fn len_without_opening(&self, id: Id, content: &Content, shown: &Status) -> Option<u64> {
        if let State::Reading(_, Some(origin)) = &content.state
            && origin.item.as_ref().is_some_and(|item| !self.is_current(id, item))
        {
            return Some(shown.len);
        }
        content.len().ok().or_else(|| match (content.working_file(), &self.backing) {
            (Some(working), _) => plain_len(working.place.status().ok()?.len),
            (None, Backing::File(place, _)) => {
                inspect(open_regular(place).ok()??).ok().filter(|info| !info.in_update)?.len
            }
            (None, _) => {
                (!self.nodes().entry(id, false).ok()?.1.has_side_file).then_some(shown.len)
            }
        })
    }

    /// What the disk says of a node, without any change that is under way.
    pub(super) fn stored_status(&self, id: Id) -> Result<Status> {
        let (kind, home) = self.nodes().get(id).map(|node| (node.kind, node.home))?;
        let found = match &self.backing {
            Backing::File(place, _) | Backing::Disk(place) if home == Home::Wrapper => {
                Status { mode: 0o500, owner: own_ids(), ..place.status()? }
            }
            Backing::Disk(place) => Status { mode: 0o400, owner: own_ids(), ..place.status()? },
            Backing::File(place, _) => place
                .status()
                .map(|found| Status { modified: unmarked(found.modified), ..found })?,
            Backing::Folder(folder, _) => {
                let of_entry = self.with_entry(id, |store, item| {
                    let found = store.place(item).status()?;
                    let len = if store.has_encrypted_file(item) {
                        plain_len(found.len).unwrap_or(found.len)
                    } else {
                        found.len
                    };
                    let mode = if kind == Kind::Link { 0o777 } else { item.head.mode };
                    Ok(Status {
                        len,
                        mode,
                        modified: item.sealed.map_or(unmarked(found.modified), |(_, time)| time),
                        ..found
                    })
                });
                match of_entry {
                    Err(error) if id == ROOT && errno_of(&error) == Errno::STALE => {
                        Status { mode: 0o700, ..folder.dir.status()? }
                    }
                    found => found?,
                }
            }
        };
        Ok(Status {
            kind,
            links: 1,
            id: None,
            len: if kind == Kind::Folder { DIRECTORY_LEN } else { found.len },
            ..found
        })
    }

    /// Changes them, and returns them as they then are.
    pub fn set_attributes(&self, id: Id, mut new: NewAttributes) -> Result<Status> {
        self.check_writable()?;
        let (kind, home, is_open) =
            self.nodes().get(id).map(|node| (node.kind, node.home, node.writers > 0))?;
        if home == Home::Wrapper {
            return refuse(Errno::PERM);
        }
        if kind == Kind::Link && new.mode.is_some() {
            return refuse(Errno::OPNOTSUPP);
        }
        let had_change = shared(&*self.content(id)?).change.is_some();
        if let Some(len) = new.len {
            self.resize(id, len)?;
            // That has moved the time already.
            new.modified.take_if(|time| matches!(time, Time::Now));
        }
        let file = self.content(id)?;
        let mut content = exclusive(&file);
        let is_only_time = new.mode.or(new.user).or(new.group).is_none()
            && new.accessed.is_none_or(|_| new.modified.is_some());
        let is_whole = content.is_whole();
        match &mut content.change {
            Some(change) if is_whole || is_only_time => set_pending(change, &new),
            _ if home == Home::Gone => {}
            _ => {
                self.hand_over(id, &mut content, false)?;
                self.set_stored(id, &mut content, &new)?;
            }
        }
        // No `close` is to come after a `truncate` by name. On a full disk one is meant to make room, and a shell that
        // empties a file would not hear of a failure at `close`.
        let is_urgent = !is_open || (new.len.is_some() && !self.has_room(0));
        if is_urgent && let Err(error) = self.hand_over(id, &mut content, false) {
            if !(is_open && had_change) {
                self.discard(id, &mut content);
            }
            return Err(error);
        }
        drop(content);
        self.attributes(id)
    }

    fn set_stored(&self, id: Id, content: &mut Content, new: &NewAttributes) -> Result<()> {
        let has_owner = new.user.or(new.group).is_some();
        if let Backing::File(place, _) = &self.backing {
            has_owner.then(|| place.set_owner(new.user, new.group)).transpose()?;
            new.accessed
                .or(new.modified)
                .map(|_| place.set_times(new.accessed, new.modified))
                .transpose()?;
            return Ok(new.mode.map_or(Ok(()), |mode| place.set_mode(mode & 0o7777))?);
        }
        let changing = self.change_entry(id)?;
        let entry = self.nodes().entry(id, false);
        let (store, mut item) = match entry {
            Err(_) if id == ROOT => (
                &changing.store,
                changing.store.add_empty(Head::new(Kind::Folder, 0o700, TOP), b"", None)?,
            ),
            entry => (&changing.store, (*entry?.1).clone()),
        };
        item.check_content()?;
        // A rename may have to recover the file, and our own reader's lock would be in the way.
        content.stop_reading();
        self.account(id, content);
        changing.release_winner(id)?;
        if let Some(mode) =
            new.mode.map(|mode| mode & 0o7777).filter(|&mode| mode != item.head.mode)
        {
            item = store.rename(&item, store, &item.name, mode, None)?;
        } else if !has_owner && new.accessed.or(new.modified).is_none() {
            // This changes nothing but the time of the last change.
            drop(store.place(&item).set_owner(None, None));
        }
        let item = changing.note(item)?;
        if has_owner || new.accessed.or(new.modified).is_some() {
            store.unshare(&item)?;
            has_owner.then(|| store.place(&item).set_owner(new.user, new.group)).transpose()?;
            // A new stem also keeps an earlier manifest from giving the file its old time.
            let item = match new.modified {
                Some(time) => changing.note(store.set_time(&item, resolved(time), i64::MAX)?)?,
                None => item,
            };
            // This comes last, since a rename reads the file.
            new.accessed.map(|time| store.place(&item).set_times(Some(time), None)).transpose()?;
        }
        Ok(())
    }

    /// The disk's own figures, less the space that the changes in memory will take.
    pub fn space(&self) -> Space {
        let space = self.top.space().unwrap_or_default();
        Space { free: self.room_left(space.free), longest_name: 255, ..space }
    }

    pub(super) fn room_left(&self, free: u64) -> u64 {
        free.saturating_sub(self.nodes().budget.space())
    }
}

/// For a file whose attributes go to the store with its content.
fn set_pending(change: &mut Change, new: &NewAttributes) {
    let shown = &mut change.shown;
    shown.mode = new.mode.map_or(shown.mode, |mode| mode & 0o7777);
    shown.owner = (new.user.unwrap_or(shown.owner.0), new.group.unwrap_or(shown.owner.1));
    shown.accessed = new.accessed.map_or(shown.accessed, resolved);
    shown.modified = new.modified.map_or(shown.modified, resolved);
    shown.changed = SystemTime::now();
    change.is_time_set |= matches!(new.modified, Some(Time::At(_)));
}
