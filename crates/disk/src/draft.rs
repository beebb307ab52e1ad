//! The one way for a file to appear only when it is whole.
//!
//! A draft takes its name only after its bytes have been synced, so after a power cut the name leads to the
//! old file or to the whole new one. Where the system allows, it has no name at all until then, and a
//! process that is killed leaves nothing. Elsewhere it has a temporary one, which the next run removes.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::time::SystemTime;

use sha2::{Digest, Sha256};

use crate::backend::{Access, Link};
use crate::dir::{Dir, Place};
use crate::file::File;
use crate::names;
use crate::run::{self, Run, Temporary};

const PRIVATE: u32 = 0o600;

/// A new file or link that does not have its name yet. It leaves no trace if it is dropped.
pub struct Draft {
    body: Body,
    /// The permissions that it gets with its name, if they are not those that it has.
    mode: Option<u32>,
    pub(crate) durability: Durability,
}

enum Body {
    Nameless(Dir, File),
    /// A file that is its own [`Run`]'s lock, and so stays open.
    Locked(Temporary, File),
    /// A file that something else keeps from being taken for a leftover.
    Named(Temporary, Option<File>),
    Link(Temporary),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Durability {
    Unsynced,
    SyncedAlone,
    SyncedWithVolume,
}

impl Draft {
    fn of(body: Body) -> Self {
        Self { body, mode: None, durability: Durability::Unsynced }
    }

    /// Creates a file in `dir`, and returns a handle to write it by. A `private` one is for its owner alone.
    pub fn create(dir: &Dir, private: bool) -> io::Result<(Self, File)> {
        if let Some(file) = dir.create_nameless(private) {
            return Ok((Self::of(Body::Nameless(dir.clone(), file.clone())), file));
        }
        let (name, file, _) = Temporary::locked(dir, private)?;
        Ok((Self::of(Body::Locked(name, file.clone())), file))
    }

    /// Creates a file that can wait without a descriptor, once it is [closed](Self::close). A crash
    /// leaves it for the next run to remove, so it must not hold plaintext.
    pub fn create_in(run: &Run, dir: &Dir) -> io::Result<(Self, File)> {
        let (name, file) = Temporary::new(dir.join(run.next_name()), |at| at.create(false))?;
        Ok((Self::of(Body::Named(name, Some(file.clone()))), file))
    }

    /// Creates a symbolic link.
    pub fn link(run: &Run, dir: &Dir, link: &Link, modified: SystemTime) -> io::Result<Self> {
        let (name, ()) = Temporary::new(dir.join(run.next_name()), |at| at.create_link(link))?;
        name.place.set_modified(modified).map(|()| Self::of(Body::Link(name)))
    }

    /// The folder in which it waits.
    pub fn dir(&self) -> &Dir {
        match &self.body {
            Body::Nameless(dir, _) => dir,
            Body::Locked(name, _) | Body::Named(name, _) | Body::Link(name) => &name.place.dir,
        }
    }

    /// Has it get these permissions by the time that it has its name. One with plaintext is private until then.
    pub fn with_mode(self, mode: u32) -> Self {
        Self { mode: Some(mode), ..self }
    }

    /// Lets go of its descriptor if it can, and returns whether it has none.
    pub fn close(&mut self) -> bool {
        if let Body::Named(_, open) = &mut self.body {
            *open = None;
        }
        matches!(self.body, Body::Named(..) | Body::Link(_))
    }

    /// Whether it is durable.
    pub fn is_synced(&self) -> bool {
        self.durability != Durability::Unsynced
    }

    /// Makes it durable, unless it is already. Nothing may be written to it afterwards.
    pub fn sync(&mut self) -> io::Result<()> {
        if self.is_synced() {
            return Ok(());
        }
        let file = match &self.body {
            Body::Nameless(_, file) | Body::Locked(_, file) | Body::Named(_, Some(file)) => {
                file.clone()
            }
            Body::Named(name, None) => name.place.open(Access::Sync)?,
            // A link cannot be opened, so its folder is the nearest thing that can be synced. A
            // folder that cannot be opened is an error here, since the link would then take its name unsynced.
            Body::Link(name) => name.place.dir.itself().open(Access::Sync)?,
        };
        file.sync_all().map(|()| self.durability = Durability::SyncedAlone)
    }

    /// Syncs it if need be, and gives it its name. Unless it may `replace` what is there, that fails with
    /// `AlreadyExists`. The name is durable once its folder has been synced.
    pub fn take_name(mut self, target: &Place, replace: bool) -> io::Result<()> {
        self.sync()?;
        match self.body {
            Body::Nameless(_, ref file) => self.link_to(file, target, replace),
            Body::Locked(name, file) => {
                name.rename(target, replace)?;
                // Under its real name, the lock would keep readers out.
                file.unlock();
                self.mode.map_or(Ok(()), |mode| target.set_mode(mode))
            }
            Body::Named(name, _) | Body::Link(name) => {
                // No plaintext is here, so the mode can come first, and a crash cannot part the two.
                self.mode.map_or(Ok(()), |mode| name.place.set_mode(mode))?;
                name.rename(target, replace)
            }
        }
    }

    fn link_to(&self, file: &File, target: &Place, replace: bool) -> io::Result<()> {
        let set_mode =
            |mode: Option<u32>| mode.map_or(Ok(()), |mode| file.backend().set_mode(mode));
        // Btrfs does not record a sync of a file that has no name, unless it is one of the whole volume.
        let sync_again = || match self.durability {
            Durability::SyncedWithVolume => Ok(()),
            _ => file.sync_all(),
        };
        set_mode(self.mode)?;
        let linked = {
            let _not_after_a_signal = run::tracked();
            target.give_to(file)
        };
        match linked {
            // A link replaces nothing, so the file needs a temporary name after all.
            Err(error) if error.kind() == ErrorKind::AlreadyExists && replace => {}
            linked => return linked.and_then(|()| sync_again().map_err(only_named)),
        }
        set_mode(self.mode.map(|_| PRIVATE))?;
        drop(file.try_lock(true));
        let link_as = |place| Temporary::new(place, |at| at.give_to(file));
        let (name, ()) = link_as(usual_name(target))
            .or_else(|_| link_as(target.dir.join(names::of_run(getrandom::u64()?, None))))?;
        sync_again().and_then(|()| name.rename(target, true))?;
        file.unlock();
        set_mode(self.mode)
    }

    /// Removes what an earlier draft for `target` may have left, where this one has been created.
    pub(crate) fn clear_leftovers(&self, target: &Place) {
        match self.body {
            Body::Nameless(..) => run::remove_if_left_over(&usual_name(target)),
            _ => run::sweep(&target.dir),
        }
    }
}

/// The temporary name that a nameless draft tries first. The next finds a leftover there without a listing.
fn usual_name(target: &Place) -> Place {
    let hash = Sha256::digest(OsStr::as_encoded_bytes(&target.name));
    let id = u64::from_be_bytes(*hash.first_chunk().expect("a hash has eight bytes"));
    target.dir.join(names::of_run(id, None))
}

/// For a failure that comes after the file has its name.
pub(crate) fn only_named(error: io::Error) -> io::Error {
    io::Error::new(
        error.kind(),
        format!("the new file is in place, but a power cut may undo that: {error}"),
    )
}
