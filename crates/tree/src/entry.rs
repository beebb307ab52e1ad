//! What a copy keeps of one name in a tree.

use std::io;
use std::time::SystemTime;

use bestiary_disk::{Kind, Place, Status};

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub(crate) kind: Kind,
    /// Zero, unless it is a file.
    pub(crate) len: u64,
    pub(crate) mode: u32,
    pub(crate) modified: SystemTime,
}

impl From<Status> for Entry {
    fn from(Status { kind, len, mode, modified, .. }: Status) -> Self {
        // Owners are not kept, so a set-user-id or set-group-id bit would hand out the rights of whoever made
        // the copy.
        let mode = mode & if kind == Kind::Folder { 0o1777 } else { 0o777 };
        Self { kind, len: if kind == Kind::File { len } else { 0 }, mode, modified }
    }
}

impl Entry {
    pub(crate) fn at(place: &Place) -> io::Result<Self> {
        place.status().map(Self::from)
    }

    pub(crate) fn if_any(place: &Place) -> io::Result<Option<Self>> {
        Ok(place.find()?.map(Self::from))
    }

    pub(crate) fn has_attributes_of(&self, other: &Self) -> bool {
        (self.mode, self.modified) == (other.mode, other.modified)
    }

    /// Gives `place` this mode and time. The time comes last, as it marks a copy as up to date.
    pub(crate) fn stamp(&self, place: &Place) -> io::Result<()> {
        set_mode(place, self.mode).and_then(|()| place.set_modified(self.modified))
    }
}

/// On a folder, the set-group-id bit only gives new files its group, and is often inherited. So it stays.
pub(crate) fn set_mode(place: &Place, mode: u32) -> io::Result<()> {
    const SET_GROUP_ID: u32 = 0o2000;
    let found = place.status()?;
    let mode = mode | if found.kind == Kind::Folder { found.mode & SET_GROUP_ID } else { 0 };
    if found.mode == mode { Ok(()) } else { place.set_mode(mode) }
}
