//! Finding a folder's key files without a credential, and keeping the two copies the same.

use std::io::{self, Write};

use bestiary_base::{Error, Result};
use bestiary_disk::names::{self, KEY_OF_FORMAT_1, KEYS, MANIFEST};
use bestiary_disk::{Access, AtomicFile, Dir, File, Kind, Place};
use bestiary_file::{SlotKind, Source, file_id_of, inspect, keep_writers_out, sniff};

use super::Folder;
use super::store::{remove_if_there, side_files};
use crate::format::Id;

/// More than the largest header and the text after it.
const MOST: u64 = 2 << 20;

/// Where a folder's key is.
pub(crate) enum KeyFiles {
    Format1,
    /// In either copy.
    Format2,
    /// In this folder, in which `reencrypt` has made it.
    Successor(Dir),
}

/// Opens a regular file. A link could lead a change of keys to a file elsewhere, and a FIFO would wake its writer.
pub(crate) fn open_regular(place: &Place) -> io::Result<Option<File>> {
    let is_regular = place.find()?.is_some_and(|found| found.kind == Kind::File);
    is_regular.then(|| place.open(Access::Read)).transpose()
}

/// The `file_id` of a file whose header is sound.
pub(crate) fn id_at(place: &Place) -> Result<Option<Id>> {
    unless_damaged(open_regular(place)?.map(file_id_of).transpose())
}

fn unless_damaged<T>(result: Result<Option<T>>) -> Result<Option<T>> {
    match result {
        Err(error) if error.as_io().is_none_or(bestiary_disk::is_bad_sector) => Ok(None),
        result => result,
    }
}

/// Whether a header is a key file's. In format 1 this name may be a file of the user's, which has one slot for a key.
fn is_of_format_2(place: &Place) -> Result<bool> {
    let info = unless_damaged(open_regular(place)?.map(inspect).transpose())?;
    Ok(info.is_some_and(|info| {
        info.marks > 0 || info.slots.iter().any(|slot| slot.kind() != SlotKind::Key)
    }))
}

/// The key file that `reencrypt` would replace last, and after whose id it names its work.
pub(crate) fn principal_id(top: &Dir) -> Result<Option<Id>> {
    let [first, second] = KEYS.map(|name| top.join(name));
    if is_of_format_2(&first)? {
        return id_at(&first);
    }
    id_at(&top.join(KEY_OF_FORMAT_1))?.map_or_else(|| id_at(&second), |id| Ok(Some(id)))
}

pub(crate) fn find(top: &Dir) -> Result<Option<KeyFiles>> {
    if let Some(place) = principal_id(top)?.map(|id| top.join(names::of_successor(&id)))
        && place.find()?.is_some_and(|found| found.kind == Kind::Folder)
        && let successor = place.open_dir()?
        && successor.join(KEYS[0]).find()?.is_some()
    {
        return Ok(Some(KeyFiles::Successor(successor)));
    }
    let [first, second] = KEYS.map(|name| top.join(name));
    Ok(if top.join(KEY_OF_FORMAT_1).find()?.is_none() {
        (first.find()?.or(second.find()?)).map(|_| KeyFiles::Format2)
    } else if is_of_format_2(&first)? || is_of_format_2(&second)? {
        Some(KeyFiles::Format2)
    } else {
        Some(KeyFiles::Format1)
    })
}

/// Whether a file starts as an encrypted one does.
pub(crate) fn has_magic(file: &File) -> io::Result<bool> {
    let mut start = [0; 8];
    Ok(file.size()? >= 8 && file.read_range(0, &mut start).map(|()| sniff::is_ours(&start))?)
}

/// Whether a folder is the top of an encrypted one. A plain key file that a user has called `bestiary.key` does not count.
pub(crate) fn is_top(folder: &Dir) -> io::Result<bool> {
    let look = || {
        for name in KEYS.into_iter().chain([MANIFEST]) {
            if open_regular(&folder.join(name))?.as_ref().map_or(Ok(false), has_magic)? {
                return Ok(true);
            }
        }
        Ok(folder.join(KEY_OF_FORMAT_1).find()?.is_some())
    };
    // Where we may not look, we can neither read a key nor write plaintext.
    look().or_else(|error: io::Error| {
        if error.kind() == io::ErrorKind::PermissionDenied { Ok(false) } else { Err(error) }
    })
}

pub(crate) fn bytes_of(file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; Source::size(file)?.min(MOST) as usize];
    file.read_range(0, &mut bytes).map(|()| bytes)
}

/// Puts a file in the place of whatever has this name, with no moment between them.
pub(crate) fn put(place: &Place, bytes: &[u8]) -> Result<()> {
    if place.find()?.is_some_and(|found| found.kind != Kind::File) {
        place.remove()?;
    }
    let mut file = AtomicFile::at(place.clone(), false, true)?;
    file.write_all(bytes).and_then(|()| file.finish())?;
    Ok(side_files(place).try_for_each(|side| remove_if_there(&side))?)
}

/// The copy of the key file that did not open the folder.
pub(crate) struct Spare {
    pub(crate) name: &'static str,
    /// What is wrong with it, if anything is.
    pub(crate) fault: Option<Error>,
    place: Place,
    right: Vec<u8>,
    /// Its id, if it is some other file, and so may be the only key to something else.
    other_id: Option<Id>,
    _no_change_of_keys: File,
}

impl Folder {
    /// Compares the two copies. Nothing, if the folder has only one key file at present.
    pub(crate) fn spare_key_file(&self) -> Result<Option<Spare>> {
        if self.keys.is_none() || self.successor.is_some() {
            return Ok(None);
        }
        let name = KEYS[usize::from(self.key_file.0 == KEYS[0])];
        let (good, place) = (
            keep_writers_out(&self.dir.join(self.key_file.0), &self.options)?,
            self.dir.join(name),
        );
        let right = bytes_of(&good)?;
        let found = unless_damaged(
            Ok(open_regular(&place)?)
                .and_then(|file| Ok(file.as_ref().map(bytes_of).transpose()?)),
        )?;
        let other_id = id_at(&place)?.filter(|&id| file_id_of(&right).is_ok_and(|ours| ours != id));
        let fault = match place.find()? {
            None => Some("this copy of the folder's key is missing"),
            Some(_) if other_id.is_some() => Some("this is not a copy of the folder's key"),
            Some(_) => (found.as_ref() != Some(&right))
                .then_some("this copy of the folder's key is damaged or out of date"),
        };
        let fault = fault.map(|fault| {
            Error::damaged(fault).with_hint("`bestiary repair` mends it from the other")
        });
        Ok(Some(Spare { name, fault, place, right, other_id, _no_change_of_keys: good }))
    }

    /// Makes the two copies the same, unless the spare is some other file.
    pub(crate) fn mend_spare_key_file(&self) -> Result<()> {
        match self.spare_key_file()? {
            Some(Spare { fault: Some(fault), other_id: Some(_), .. }) => Err(fault),
            Some(spare) => spare.mend(),
            None => Ok(()),
        }
    }
}

impl Spare {
    /// Replaces it by the right bytes, if it differs. Some other file is kept, under another name.
    pub(crate) fn mend(&self) -> Result<()> {
        if let Some(id) = self.other_id {
            self.place
                .rename(&self.place.dir.join(format!("{}.{}", KEYS[0], hex::encode(id))), true)?;
        }
        if self.fault.is_some() { put(&self.place, &self.right) } else { Ok(()) }
    }
}
