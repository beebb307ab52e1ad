//! A folder on the simulated disk.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::sync::MutexGuard;

use super::Simulator;
use super::file::File;
use super::state::{Effect, State};
use crate::backend::{self, Access, Heir, Link, Time, of_same_kind};
use crate::status::{Kind, Space, Status};

pub(super) struct Dir(pub(super) Simulator, pub(super) usize);

fn refuse_if(is_so: bool, kind: ErrorKind) -> io::Result<()> {
    if is_so { Err(kind.into()) } else { Ok(()) }
}

fn new_mode(private: bool) -> u32 {
    if private { 0o600 } else { 0o644 }
}

impl Dir {
    /// Takes a step, and finds a name.
    fn find(&self, effect: Effect, name: &OsStr) -> io::Result<(MutexGuard<'_, State>, usize)> {
        let mut state = self.0.state();
        state.step(effect)?;
        state.look_up(self.1, name).map(|inode| (state, inode))
    }

    /// Takes a step, and gives a free name to the inode that `make` returns.
    fn add(
        &self,
        name: &OsStr,
        make: impl FnOnce(&mut State) -> usize,
    ) -> io::Result<(MutexGuard<'_, State>, usize)> {
        let (mut state, _) = self.find(Effect::Grows, "".as_ref())?;
        refuse_if(state.inodes[self.1].links == 0, ErrorKind::NotFound)?;
        refuse_if(name.len() > 255, ErrorKind::InvalidFilename)?;
        refuse_if(state.look_up(self.1, name).is_ok(), ErrorKind::AlreadyExists)?;
        let inode = make(&mut state);
        state.assign(vec![(self.1, name.into(), Some(inode))]);
        Ok((state, inode))
    }
}

/// Fails unless `inode` could be removed by a call that is, or is not, for folders.
fn check_removable(state: &State, inode: usize, as_folder: bool) -> io::Result<()> {
    let is_folder = state.inodes[inode].kind == Kind::Folder;
    refuse_if(is_folder && !as_folder, ErrorKind::IsADirectory)?;
    refuse_if(!is_folder && as_folder, ErrorKind::NotADirectory)?;
    refuse_if(!state.inodes[inode].names.is_empty(), ErrorKind::DirectoryNotEmpty)
}

impl backend::Dir for Dir {
    fn status(&self, name: &OsStr) -> io::Result<Status> {
        self.find(Effect::Looks, name).map(|(state, inode)| state.status(inode))
    }

    fn list(&self) -> io::Result<Vec<(OsString, Kind)>> {
        let (state, dir) = self.find(Effect::Looks, "".as_ref())?;
        Ok(state.inodes[dir]
            .names
            .iter()
            .map(|(name, &inode)| (name.clone(), state.inodes[inode].kind))
            .collect())
    }

    fn space(&self) -> io::Result<Space> {
        let free = self.0.state().free_space.ok_or(ErrorKind::Unsupported)?;
        Ok(Space { total: u64::MAX, free, ..Space::default() })
    }

    fn read_link(&self, name: &OsStr) -> io::Result<Link> {
        let (state, inode) = self.find(Effect::Looks, name)?;
        refuse_if(state.inodes[inode].kind != Kind::Link, ErrorKind::InvalidInput)?;
        Ok(Link {
            text: String::from_utf8_lossy(&state.inodes[inode].bytes).into_owned().into(),
            is_to_folder: false,
        })
    }

    fn belongs_to_owner_or_user(&self, name: &OsStr, _: &OsStr) -> io::Result<bool> {
        self.status(name).map(|_| true)
    }

    fn open_dir(&self, name: &OsStr) -> io::Result<Box<dyn backend::Dir>> {
        let (state, inode) = self.find(Effect::Looks, name)?;
        refuse_if(state.inodes[inode].kind != Kind::Folder, ErrorKind::NotADirectory)?;
        Ok(Box::new(Self(self.0.clone(), inode)))
    }

    fn open(&self, name: &OsStr, _: Access) -> io::Result<Box<dyn backend::File>> {
        let (mut state, inode) = self.find(Effect::Looks, name)?;
        refuse_if(state.inodes[inode].kind == Kind::Link, ErrorKind::InvalidInput)?;
        refuse_if(state.inodes[inode].is_denied, ErrorKind::PermissionDenied)?;
        Ok(File::open(&self.0, &mut state, inode))
    }

    fn create(&self, name: &OsStr, private: bool) -> io::Result<Box<dyn backend::File>> {
        let (mut state, inode) =
            self.add(name, |state| state.new_inode(Kind::File, new_mode(private)))?;
        Ok(File::open(&self.0, &mut state, inode))
    }

    fn create_scratch(&self, spare_name: &OsStr) -> io::Result<Box<dyn backend::File>> {
        self.create(spare_name, true).inspect(|_| drop(self.remove(spare_name)))
    }

    fn create_dir(&self, name: &OsStr, mode: u32) -> io::Result<()> {
        self.add(name, |state| state.new_inode(Kind::Folder, mode)).map(drop)
    }

    fn create_link(&self, name: &OsStr, link: &Link) -> io::Result<()> {
        let (mut state, inode) = self.add(name, |state| state.new_inode(Kind::Link, 0o777))?;
        let text = link.text.as_os_str().as_encoded_bytes();
        state.inodes[inode].bytes = text.to_vec().into();
        state.inodes[inode].unsynced.push(0..text.len());
        Ok(())
    }

    fn rename(
        &self,
        name: &OsStr,
        to: &dyn backend::Dir,
        new: &OsStr,
        replace: bool,
    ) -> io::Result<()> {
        let to = of_same_kind::<Self>(to)?.1;
        let (mut state, inode) = self.find(Effect::Changes, name)?;
        match state.look_up(to, new) {
            Ok(_) if !replace => return Err(ErrorKind::AlreadyExists.into()),
            Ok(old) if old == inode => return Ok(()),
            Ok(old) => check_removable(&state, old, state.inodes[inode].kind == Kind::Folder)?,
            Err(_) => {}
        }
        state.assign(vec![(to, new.into(), Some(inode)), (self.1, name.into(), None)]);
        Ok(())
    }

    fn remove(&self, name: &OsStr) -> io::Result<()> {
        let (mut state, inode) = self.find(Effect::Changes, name)?;
        check_removable(&state, inode, false)
            .map(|()| state.assign(vec![(self.1, name.into(), None)]))
    }

    fn remove_dir(&self, name: &OsStr) -> io::Result<()> {
        let (mut state, inode) = self.find(Effect::Changes, name)?;
        check_removable(&state, inode, true)
            .map(|()| state.assign(vec![(self.1, name.into(), None)]))
    }

    fn set_mode(&self, name: &OsStr, mode: u32) -> io::Result<()> {
        let (mut state, inode) = self.find(Effect::Changes, name)?;
        if state.inodes[inode].kind != Kind::Link {
            state.inodes[inode].attributes.mode = mode;
        }
        Ok(())
    }

    fn set_times(&self, name: &OsStr, _: Option<Time>, modified: Option<Time>) -> io::Result<()> {
        let (mut state, inode) = self.find(Effect::Changes, name)?;
        state.inodes[inode].attributes.modified = match modified {
            Some(Time::At(time)) => time,
            Some(Time::Now) => state.now(),
            None => return Ok(()),
        };
        Ok(())
    }

    fn bequeath(&self, name: &OsStr, to: &dyn backend::File, heir: Heir) -> io::Result<()> {
        let heir_s = of_same_kind::<File>(to)?.inode;
        let (mut state, inode) = self.find(Effect::Looks, name)?;
        if heir != Heir::PrivateReplacement {
            state.inodes[heir_s].attributes.mode = state.inodes[inode].attributes.mode;
        }
        Ok(())
    }

    fn create_nameless(&self, private: bool) -> Option<Box<dyn backend::File>> {
        let mut state = Some(self.0.state()).filter(|state| !state.is_plain)?;
        state.step(Effect::Grows).ok()?;
        let inode = state.new_inode(Kind::File, new_mode(private));
        state.inodes[inode].is_recorded = false;
        Some(File::open(&self.0, &mut state, inode))
    }

    fn give_name(&self, file: &dyn backend::File, name: &OsStr) -> io::Result<()> {
        let inode = of_same_kind::<File>(file)?.inode;
        self.add(name, |_| inode).map(drop)
    }
}
