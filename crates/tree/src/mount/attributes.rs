//! Sizes, modes, owners and times.

use std::time::SystemTime;

use bestiary_base::Result;
use bestiary_disk::{Access, Kind, Place, Space, Status, Time, names};
use bestiary_file::{Info, inspect};
use rustix::io::Errno;
use rustix::process::{getegid, geteuid};

use super::errors::{errno_of, refuse};
use super::nodes::{Home, Id};
use super::shared;
use super::volume::Volume;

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

impl Volume {
    /// What a program is to see of a node.
    pub fn attributes(&self, id: Id) -> Result<Status> {
        let _tree = shared(&self.tree);
        let result = self.describe(id);
        let mut nodes = self.nodes();
        let node = nodes.get(id)?;
        match (result, node.last_attributes) {
            // A program may still hold what has been removed, or has been put out of its reach.
            (Err(_), Some(last)) if node.home == Home::Gone => Ok(Status { links: 0, ..last }),
            (Err(error), Some(last)) if node.opens > 0 && errno_of(&error) == Errno::ACCESS => {
                Ok(last)
            }
            (result, _) => result,
        }
    }

    pub(super) fn describe(&self, id: Id) -> Result<Status> {
        let file = self.content(id)?;
        let content = shared(&file);
        let (place, mut attributes) = self.backing_attributes(id)?;
        if attributes.kind == Kind::File {
            let stated = content.is_closed().then(|| stated(&place)).flatten();
            let finished = stated.as_ref().filter(|info| !info.in_update).and_then(|info| info.len);
            let len = content.len().ok().or(finished);
            // Where the length is known, the lock stays until it has been noted, so that no write comes between.
            let _content = len.map(|_| content);
            let verified = || self.reading(id, |content| content.len()).ok();
            // A file that is locked or damaged must still be listed, with the best size that there is.
            let last = || Some(self.nodes().get(id).ok()?.last_attributes?.len);
            let len = len.or_else(verified).or_else(|| stated?.len).or_else(last);
            attributes.len = len.unwrap_or(attributes.len);
            self.nodes().get(id)?.told_len = attributes.len;
        }
        self.nodes().get(id)?.last_attributes = Some(attributes);
        Ok(attributes)
    }

    fn backing_attributes(&self, id: Id) -> Result<(Place, Status)> {
        let mut nodes = self.nodes();
        let place = nodes.place(id)?;
        let (mut found, node) = (place.status()?, nodes.get(id)?);
        if let Some(shown) = &node.shown {
            (found.mode, found.modified) = (shown.mode, shown.modified);
        }
        if node.home == Home::Wrapper || self.is_disk {
            found.mode = if node.home == Home::Wrapper { 0o500 } else { 0o400 };
            found.owner = (geteuid().as_raw(), getegid().as_raw());
        } else if found.kind != node.kind {
            return refuse(Errno::STALE);
        }
        Ok((
            place,
            Status {
                kind: node.kind,
                links: (node.home != Home::Orphan).into(),
                id: None,
                ..found
            },
        ))
    }

    /// Changes them, and returns them as they then are.
    pub fn set_attributes(&self, id: Id, new: NewAttributes) -> Result<Status> {
        let _tree = shared(&self.tree);
        self.check_writable()?;
        if let Some(len) = new.len {
            self.resize(id, |_| len)?;
        }
        let mut nodes = self.nodes();
        let (place, node) = (nodes.place(id)?, nodes.get(id)?);
        if node.home == Home::Wrapper {
            return refuse(Errno::PERM);
        }
        if new.user.or(new.group).is_some() {
            place.set_owner(new.user, new.group)?;
        }
        if new.accessed.or(new.modified).is_some() {
            place.set_times(new.accessed, new.modified)?;
        }
        if let Some((shown, time)) = node.shown.as_mut().zip(new.modified) {
            shown.modified = match time {
                Time::At(time) => time,
                Time::Now => SystemTime::now(),
            };
        }
        match new.mode {
            Some(_) if node.kind == Kind::Link => return refuse(Errno::OPNOTSUPP),
            Some(mode) => nodes.set_mode(id, &place, mode & 0o7777)?,
            None => {}
        }
        drop(nodes);
        self.describe(id)
    }

    /// The disk's own figures, less the space that the changes in memory will take.
    pub fn space(&self) -> Space {
        let space = self.top.space().unwrap_or_default();
        let longest_name = Some(space.longest_name)
            .filter(|&len| len > 0)
            .unwrap_or(u64::MAX)
            .min(names::LONGEST as u64);
        Space { free: self.room_left(space.free), longest_name, ..space }
    }

    pub(super) fn room_left(&self, free: u64) -> u64 {
        free.saturating_sub(self.nodes().budget.space())
    }
}

/// What a file says of itself. Its length is proved when it is opened, before any of it is read.
fn stated(place: &Place) -> Option<Info> {
    inspect(place.open(Access::Read).ok()?).ok()
}
