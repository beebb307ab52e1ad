//! A directory's store: reading an entry's file, and adding, renaming and removing entries.
//!
//! `sync`, the mount, repairs and `reencrypt` all change a folder by these steps. When to sync is the caller's choice.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bestiary_base::buffer::Buffer;
use bestiary_base::{Error, ErrorKind, Result};
use bestiary_disk::names::{self, SideFile};
use bestiary_disk::{
    Access, Batch, Dir, Draft, Kind, Link, Output, Place, Status, name_from_bytes, time,
};
use bestiary_file::{Intent, Options, OptionsExt, Reader, open_editor, open_reader, plain_len};

use super::Folder;
use super::item::{Fault, Item};
use crate::attributes::{unlike_a_mark, unmarked};
use crate::format::{Entry, Fingerprint, Head, Id, LongName, TOP, fingerprint, stem_of};

/// The bit in a link's mode which says that Windows is to make it a link to a directory.
pub(crate) const LINK_TO_FOLDER: u32 = 0o1000;
const LONGEST_LINK: u64 = 4095;

/// A directory of the plaintext.
#[derive(Clone)]
pub(crate) struct Directory {
    pub(crate) id: Id,
    /// Where its store is, from the top of the folder.
    pub(crate) path: PathBuf,
    /// Whether it is a conflict copy or lies in one, so that no manifest knows what is in it.
    pub(crate) is_conflict_copy: bool,
}

/// A directory's store, open.
#[derive(Clone)]
pub(crate) struct Store<'a> {
    pub(crate) folder: &'a Folder,
    pub(crate) id: Id,
    pub(crate) dir: Dir,
}

impl Folder {
    pub(crate) fn directory(&self, id: Id) -> Directory {
        let path = self.keys.as_ref().map_or_else(PathBuf::new, |keys| keys.store_of(&id));
        Directory { id, path, is_conflict_copy: false }
    }

    pub(crate) fn top(&self) -> Directory {
        self.directory(TOP)
    }

    /// The directory that `item` stands for.
    pub(crate) fn inner(&self, parent: &Directory, item: &Item) -> Directory {
        let is_conflict_copy = parent.is_conflict_copy || item.is_conflict_copy;
        match self.keys {
            Some(_) => Directory { is_conflict_copy, ..self.directory(item.head.id) },
            None => Directory {
                id: item.head.id,
                path: parent.path.join(&item.stored),
                is_conflict_copy,
            },
        }
    }

    /// Opens a store, unless it is missing.
    pub(crate) fn find_store(&self, directory: &Directory) -> Result<Option<Store<'_>>> {
        for top in self.tops() {
            match top.descend(&directory.path) {
                Ok(dir) => return Ok(Some(Store { folder: self, id: directory.id, dir })),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) if error.kind() == io::ErrorKind::NotADirectory => {
                    let message = format!(
                        "{:?}, or a directory around it, is a link or a file",
                        directory.path
                    );
                    return Err(Error::damaged(message).with_hint("remove that"));
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(None)
    }

    /// Opens the store in which an entry has been found.
    pub(crate) fn store(&self, directory: &Directory) -> Result<Store<'_>> {
        self.find_store(directory)?.ok_or_else(|| io::Error::from(io::ErrorKind::NotFound).into())
    }

    /// Opens a store, and makes it first if need be. It is durable once those [around it](Self::around) are synced.
    pub(crate) fn make_store(&self, directory: &Directory) -> Result<Store<'_>> {
        self.keys()?;
        if let Some(store) = self.find_store(directory)? {
            return Ok(store);
        }
        let make = || {
            directory.path.iter().try_fold(self.dir.clone(), |dir, name| make_dir(&dir.join(name)))
        };
        // Another thread may remove a folder on the way, with the last store in it.
        let dir = make().or_else(|_| make())?;
        Ok(Store { folder: self, id: directory.id, dir })
    }

    /// The folders on the way to a store.
    pub(crate) fn around(&self, directory: &Directory) -> io::Result<Vec<Dir>> {
        directory.path.ancestors().skip(1).map(|path| self.dir.descend(path)).collect()
    }

    /// Has `batch` make a store durable, if it exists, with the way to it.
    pub(crate) fn note_store(&self, directory: &Directory, batch: &Batch) -> Result<()> {
        if let Some(store) = self.find_store(directory)? {
            self.around(directory)?.iter().chain([&store.dir]).for_each(|dir| batch.note(dir));
        }
        Ok(())
    }

    /// Removes the store of a directory that has gone, unless something is still in it.
    pub(crate) fn remove_store(&self, directory: &Directory) {
        let remove = |path: &Path| self.dir.at(path)?.remove_dir();
        drop(directory.path.ancestors().take(2).try_for_each(remove));
    }
}

/// Opens a folder, which is made if it is missing.
pub(crate) fn make_dir(place: &Place) -> io::Result<Dir> {
    match place.open_dir() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => match place.create_dir(0o777) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
            _ => place.open_dir(),
        },
        opened => opened,
    }
}

/// Gives a file that has other hard links a copy of its own, and returns its status.
pub(crate) fn unshare(place: &Place) -> Result<Status> {
    let found = place.status()?;
    if found.links <= 1 {
        return Ok(found);
    }
    // A journal or a log would be applied to the snapshot's bytes too, but only a crash leaves one.
    let (old, (draft, new)) = (place.open(Access::Read)?, Draft::create(&place.dir, false)?);
    let mut output = Output::new_file(new.clone());
    output.copy_from(&old, 0..old.size()?, |_| Ok(())).and_then(|()| output.flush())?;
    // Windows does not replace a file that is open.
    drop(old);
    new.set_modified(found.modified)?;
    draft.with_mode(found.mode).take_name(place, true)?;
    // Only root can give a file away, and not every file system has owners.
    #[cfg(unix)]
    drop(place.set_owner(Some(found.owner.0), Some(found.owner.1)));
    Ok(place.status()?)
}

/// Whether a name in a store is one of ours.
pub(crate) fn is_of_a_store(name: &OsStr) -> bool {
    let bytes = name.as_encoded_bytes();
    stem_of(bytes).is_some() || LongName::is_file_name(bytes) || names::is_reserved(name)
}

/// Whatever has the name of a file's journal or log.
pub(crate) fn side_files(file: &Place) -> impl Iterator<Item = Place> {
    SideFile::ALL
        .into_iter()
        .map(|side| file.side_file(side))
        .filter(|place| place.status().is_ok())
}

/// Removes a name, unless it has gone already.
pub(crate) fn remove_if_there(place: &Place) -> io::Result<()> {
    place
        .remove()
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

impl Store<'_> {
    pub(crate) fn place(&self, item: &Item) -> Place {
        self.dir.join(&item.stored)
    }

    /// Its time, which is the manifest's if that lists it.
    pub(crate) fn time_of(&self, item: &Item) -> Result<SystemTime> {
        let known = item.sealed.map(|(_, time)| time).or(item.time);
        Ok(known
            .map_or_else(|| self.place(item).status().map(|found| unmarked(found.modified)), Ok)?)
    }

    /// The length of its content, as far as the size of its stored file tells.
    pub(crate) fn len_of(&self, item: &Item) -> Result<u64> {
        let size = if self.has_encrypted_file(item) { self.place(item).status()?.len } else { 0 };
        Ok(plain_len(size).unwrap_or(size))
    }

    /// In format 1, a link is a real one.
    pub(crate) fn has_encrypted_file(&self, item: &Item) -> bool {
        item.head.has_content() && (self.folder.keys.is_some() || item.kind() == Kind::File)
    }

    /// What opens the file that belongs to an entry, in any version, and no other.
    pub(crate) fn options_for(&self, head: &Head, options: &Options) -> Options {
        match self.folder.keys {
            Some(_) => options.clone().for_file_id(head.id),
            None => options.clone(),
        }
    }

    /// Opens an entry's file, whatever the manifest says of it.
    pub(crate) fn open_any_version(&self, item: &Item, options: &Options) -> Result<Reader> {
        open_reader(&self.place(item), Intent::Read, &self.options_for(&item.head, options))
            .map_err(blame_file)
    }

    /// Opens an entry's file, if nothing speaks against it.
    pub(crate) fn open(&self, item: &Item, options: &Options) -> Result<Reader> {
        item.check_content()?;
        let reader = self.open_any_version(item, options)?;
        match item.sealed {
            Some((Some(version), _)) if version != reader.version() => Err(Fault::PutBack.into()),
            Some((None, _)) if self.folder.pin.is_some() => Err(Fault::PutBack.into()),
            _ => Ok(reader),
        }
    }

    pub(crate) fn read_link(&self, item: &Item, options: &Options) -> Result<Link> {
        match self.folder.keys {
            Some(_) => link_in(&self.open(item, options)?, &item.head),
            None => Ok(self.place(item).read_link()?),
        }
    }

    /// How another entry is to name this one, as it is now. One that has gone, or is no file, gives zeros.
    pub(crate) fn fingerprint(&self, item: &Item) -> io::Result<Fingerprint> {
        let Some(stem) =
            stem_of(item.stored.as_encoded_bytes()).filter(|_| item.fault != Some(Fault::NotAFile))
        else {
            return Ok([0; 6]);
        };
        let file = match self.place(item).open(Access::Read) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok([0; 6]),
            opened => opened?,
        };
        let (size, mut last) = (file.size()?, [0; 16]);
        let last = &mut last[..size.min(16) as usize];
        file.read_range(size - last.len() as u64, last).map(|()| fingerprint(stem, last))
    }

    /// Works out the stored name of a new entry, which the caller then gives to a file. A long name is written now.
    /// Unless that is to be `durable` at once, a sync of the volume must come before the entry does.
    pub(crate) fn prepare(&self, head: Head, name: &[u8], durable: bool) -> Result<Item> {
        let (stored, long) = Entry::seal(self.folder.keys()?, &self.id, &head, name);
        let long_name = long.as_ref().map(|(tag, _)| *tag);
        if let Some((tag, sealed)) = long {
            let place = self.dir.join(tag.file_name());
            // It never changes, so any other bytes there are what a crash or rot has left.
            let file = if self.read_small(&place, sealed.len())?.as_ref() == Some(&sealed) {
                place.open(Access::Sync)?
            } else {
                remove_if_there(&place)?;
                let file = place.create(false)?;
                file.write_range(0, &sealed).inspect_err(|_| drop(place.remove())).map(|()| file)?
            };
            if durable {
                file.sync_data()?;
                self.dir.sync_names()?;
            }
        }
        Ok(Item { long_name, ..Item::new(name.into(), head, stored.into()) })
    }

    /// All of a regular file of at most `most` bytes, if one is there.
    pub(super) fn read_small(&self, place: &Place, most: usize) -> io::Result<Option<Vec<u8>>> {
        let found =
            place.find()?.filter(|found| found.kind == Kind::File && found.len <= most as u64);
        let Some(mut bytes) = found.map(|found| vec![0; found.len as usize]) else {
            return Ok(None);
        };
        place.open(Access::Read)?.read_range(0, &mut bytes).map(|()| Some(bytes))
    }

    /// Adds an entry that has no content, such as a directory.
    pub(crate) fn add_empty(
        &self,
        head: Head,
        name: &[u8],
        time: Option<SystemTime>,
    ) -> Result<Item> {
        let item = self.prepare(head, name, true)?;
        let file = self.place(&item).create(false)?;
        // Not every file system takes every time.
        drop(time.map(|time| file.set_modified(unlike_a_mark(time))));
        Ok(item)
    }

    /// Gives an entry another name, mode or directory, in one step. It takes the place of `loser`, which the caller
    /// must remove once this is durable.
    pub(crate) fn rename(
        &self,
        item: &Item,
        to: &Store<'_>,
        name: &[u8],
        mode: u32,
        loser: Option<&Item>,
    ) -> Result<Item> {
        self.end_side_files(item)?;
        let replaces =
            loser.map_or_else(|| self.fingerprint(item), |loser| to.fingerprint(loser))?;
        let new = to.prepare(Head { mode, replaces, ..item.head }, name, true)?;
        self.place(item).rename(&to.place(&new), true)?;
        if let Some(old) =
            item.long_name.filter(|&old| (Some(old), self.id) != (new.long_name, to.id))
        {
            // The old entry needs its name for as long as a power cut could bring it back.
            self.dir.sync_names()?;
            remove_if_there(&self.dir.join(old.file_name()))?;
        }
        Ok(new)
    }

    /// A journal and a log go by their file's name, so it must be rid of them before it moves.
    pub(crate) fn end_side_files(&self, item: &Item) -> Result<()> {
        let place = self.place(item);
        if !item.head.has_content() || side_files(&place).next().is_none() {
            return Ok(());
        }
        let options = self.options_for(&item.head, &self.folder.options).quietly();
        open_editor(&place, &options).map_err(blame_file)?.commit().map(drop)
    }

    /// Removes an entry, with its long name and any journal or log.
    pub(crate) fn remove(&self, item: &Item) -> io::Result<()> {
        if item.stored.is_empty() {
            return Ok(());
        }
        let place = self.place(item);
        let long_name = item.long_name.map(|name| self.dir.join(name.file_name()));
        let needed = Vec::from_iter(side_files(&place).chain(long_name));
        remove_if_there(&place)?;
        if !needed.is_empty() {
            // The entry needs these for as long as a power cut could bring it back.
            self.dir.sync_names()?;
        }
        needed.iter().try_for_each(remove_if_there)
    }

    /// Comes before any change to a stored file or its time, and returns its status. Other hard links to it may be
    /// snapshots, which must not change, so it is then replaced by a copy.
    pub(crate) fn unshare(&self, item: &Item) -> Result<Status> {
        unshare(&self.place(item))
    }

    /// Gives an entry a time. A copier may hold other bytes under any second up to `spent`, so for one of those the
    /// entry gets a new stem first.
    pub(crate) fn set_time(&self, item: &Item, time: SystemTime, spent: i64) -> Result<Item> {
        let needs_stem = item.head.has_content() && time::second(time) <= spent;
        let item = if needs_stem {
            self.rename(item, self, &item.name, item.head.mode, None)?
        } else {
            item.clone()
        };
        self.place(&item).set_modified(unlike_a_mark(time))?;
        Ok(item)
    }
}

/// The link that a stored file holds.
pub(crate) fn link_in(reader: &Reader, head: &Head) -> Result<Link> {
    let mut text = Buffer::zeros(reader.len().min(LONGEST_LINK) as usize);
    reader.read_at(0, &mut text)?;
    if !(1..=LONGEST_LINK).contains(&reader.len()) || text.contains(&0) {
        return Err(Error::damaged("it does not hold the target of a link"));
    }
    Ok(Link {
        text: name_from_bytes(&text).into_owned().into(),
        is_to_folder: head.mode & LINK_TO_FOLDER != 0,
    })
}

/// Once a folder is open, a file that its key does not open is a stranger in it, and no sign of a wrong credential.
pub(crate) fn blame_file(error: Error) -> Error {
    match error.kind() {
        ErrorKind::WrongKey => {
            Error::new(ErrorKind::NotBestiary, "the file is not under the folder's key")
        }
        _ => error,
    }
}
