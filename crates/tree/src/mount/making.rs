//! Making files, directories, links, FIFOs and sockets.

use std::ffi::OsStr;
use std::path::Path;

use bestiary_base::Result;
use bestiary_base::buffer::Buffer;
use bestiary_disk::{Kind, Status};
use rustix::io::Errno;

use super::attributes::fresh;
use super::changing::Changing;
use super::content::{Change, State, Way};
use super::errors::refuse;
use super::handover::give_to;
use super::nodes::Home;
use super::volume::Volume;
use super::{Id, exclusive};
use crate::format::Head;

const SET_GROUP_ID: u32 = 0o2000;

/// The user and the group of the program that makes something.
pub type Creator = (u32, u32);

impl Volume {
    /// Gets ready to give a free name to something new, and returns the attributes that it is to have.
    fn start_making(
        &self,
        parent: Id,
        name: &OsStr,
        kind: Kind,
        mode: u32,
        creator: Creator,
    ) -> Result<(Changing<'_>, Status)> {
        self.check_writable()?;
        let changing = self.change_directory(parent)?;
        if self.find(parent, name)?.is_some() {
            return refuse(Errno::EXIST);
        }
        let mut status = fresh(kind, mode & 0o7777, creator);
        let passes_on_group = self
            .nodes()
            .entry(parent, false)
            .is_ok_and(|(_, item)| item.head.mode & SET_GROUP_ID != 0);
        if passes_on_group {
            status.owner.1 = self.stored_status(parent)?.owner.1;
            status.mode |= if kind == Kind::Folder { SET_GROUP_ID } else { 0 };
        }
        Ok((changing, status))
    }

    /// Makes something that has content. If `open` is given, a file is opened too, and it says whether for writing.
    /// A file that is open for writing gets its entry when it is closed, and anything else at once.
    fn make_with_content(
        &self,
        (parent, name): (Id, &OsStr),
        (kind, mode): (Kind, u32),
        creator: Creator,
        bytes: &[u8],
        open: Option<bool>,
    ) -> Result<(Id, Status)> {
        self.check_room(0)?;
        let (_changing, status) = self.start_making(parent, name, kind, mode, creator)?;
        let inode = Head::new(kind, mode, Head::new_id(None)?).inode();
        let id = self.nodes().add(parent, name.as_encoded_bytes(), (kind, inode), Home::New, None);
        let file = self.content(id)?;
        let mut content = exclusive(&file);
        let mut change = Change::new(Way::Whole(None), None, status);
        change.touch();
        (content.state, content.change) = (State::Memory(Buffer::from(bytes).into()), Some(change));
        self.account(id, &content);
        if open != Some(true)
            && let Err(error) = self.hand_over(id, &mut content, false)
        {
            self.discard(id, &mut content);
            drop(content);
            self.forget(id, 1);
            return Err(error);
        }
        content.is_placeholder = false;
        drop(content);
        self.touch(parent);
        let made = self.introduce(id)?;
        open.map_or(Ok(()), |to_write| self.count_open(id, to_write)).map(|()| made)
    }

    /// Makes an empty file. If `open` is given the file is opened too, and it says whether for writing.
    pub fn create(
        &self,
        parent: Id,
        name: &OsStr,
        mode: u32,
        creator: Creator,
        open: Option<bool>,
    ) -> Result<(Id, Status)> {
        self.make_with_content((parent, name), (Kind::File, mode), creator, &[], open)
    }

    /// Makes a symbolic link.
    pub fn make_link(
        &self,
        parent: Id,
        name: &OsStr,
        text: &Path,
        creator: Creator,
    ) -> Result<(Id, Status)> {
        self.make_with_content(
            (parent, name),
            (Kind::Link, 0o777),
            creator,
            text.as_os_str().as_encoded_bytes(),
            None,
        )
    }

    /// Makes anything but a link. What passes through a FIFO or a socket never reaches the disk, so both can be had.
    pub fn make(
        &self,
        parent: Id,
        name: &OsStr,
        kind: Kind,
        mode: u32,
        creator: Creator,
    ) -> Result<(Id, Status)> {
        match kind {
            Kind::File => return self.create(parent, name, mode, creator, None),
            Kind::Folder | Kind::Pipe | Kind::Socket => {}
            _ => return refuse(Errno::PERM),
        }
        let (changing, status) = self.start_making(parent, name, kind, mode, creator)?;
        let item = changing.store.add_empty(
            Head::new(kind, status.mode, Head::new_id(None)?),
            name.as_encoded_bytes(),
            None,
        )?;
        give_to(&changing.store.place(&item), status.owner);
        let item = changing.note(item)?;
        let id = self.nodes().add_entry(parent, &item)?;
        self.touch(parent);
        self.introduce(id)
    }
}
