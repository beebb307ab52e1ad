//! Opening a folder by its key file, and making a new one.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bestiary_base::buffer::Buffer;
use bestiary_base::{Diagnosis, Error, ErrorKind, Result, opaque};
use bestiary_disk::{AtomicFile, Dir, Kind, Place, names};
use bestiary_file::{Intent, Key, Options, OptionsExt, Suite, VersionId, encrypt, open_reader};

use crate::ends::{has_key, is_inside_encrypted_folder};
use crate::loan::Loan;
use crate::stored::has_side_file;

/// The most plaintext that a folder's key file may have.
const MOST: u64 = 4096;

/// A tree of encrypted files under their own names, which one set of credentials opens.
///
/// **Names, sizes, times, permissions, symbolic links and the tree's shape are neither hidden nor
/// protected.** One file can be swapped for another, put back to an older version or removed, and
/// nothing notices.
///
/// `.bestiary-key` at the top is an ordinary encrypted file under the user's credentials and context.
/// It holds the folder key, which has the one slot of every other file. So a passphrase is stretched
/// once, and a change of credentials touches one file.
pub struct Folder {
    pub(crate) dir: Dir,
    path: PathBuf,
    /// Those that open and create the files in it.
    pub(crate) options: Options,
    pub(crate) key_version: VersionId,
}
opaque!(Folder);

impl Folder {
    /// Opens an encrypted folder. A context in `options` is that of the whole folder. An expected
    /// version is refused, since only single files have versions.
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        Self::open_at(&Place::resolve(path.as_ref())?, Intent::Read, options)
    }

    pub(crate) fn open_at(place: &Place, intent: Intent, options: &Options) -> Result<Self> {
        refuse_pin(options)?;
        let (dir, _loan) = (open_dir(place)?, Loan::to_list_at(place)?);
        let reader = open_reader(&key_file_in(&dir)?, intent, &options.clone().for_folder_key());
        let reader = reader.map_err(naming_key)?;
        let not_a_key = || Error::damaged(format!("{} does not hold a folder's key", names::KEY));
        if reader.len() > MOST {
            return Err(not_a_key());
        }
        let mut text = Buffer::zeros(reader.len() as usize);
        reader.read_at(0, &mut text).map_err(naming_key)?;
        let key = str::from_utf8(&text).ok().and_then(|text| text.parse().ok());
        Ok(Self::new(dir, key.ok_or_else(not_a_key)?, reader.suite(), reader.version(), options))
    }

    /// Opens an encrypted folder to change it, or makes one of a folder that is empty or missing. A new
    /// one gets a slot for each credential in `options`, and their suite and context.
    ///
    /// If only an age identity opens it, its [key file](Self::key_file) must be [trusted](bestiary_file::trust).
    pub fn open_or_create(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        Self::open_or_create_at(&Place::resolve_folder(path.as_ref())?, options)
    }

    pub(crate) fn open_or_create_at(place: &Place, options: &Options) -> Result<Self> {
        refuse_pin(options)?;
        if !is_vacant(place)? {
            return Self::open_at(place, Intent::ReadToChange, options);
        }
        // The key file is made in memory first, so that bad credentials leave no folder behind.
        let (key, mut text, mut sealed) = (Key::generate()?, Buffer::default(), Vec::new());
        key.write_file(&mut text)?;
        let version = encrypt(&text[..], &mut sealed, &options.clone().for_folder_key())?;

        if place.find()?.is_none() {
            match place.create_dir(0o777) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                created => created?,
            }
        }
        let dir = open_dir(place)?;
        // Whoever made the folder may not have waited for the disk.
        dir.parent()?.sync_names()?;
        let written = AtomicFile::at(dir.join(names::KEY), false, false)
            .and_then(|mut file| file.write_all(&sealed).and_then(|()| file.finish()));
        match written {
            Ok(()) => Ok(Self::new(dir, key, options.new_suite(), version, options)),
            // Another program was first, and its key is the folder's.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                Self::open_at(&dir.itself(), Intent::ReadToChange, options)
            }
            Err(error) => Err(error.into()),
        }
    }

    fn new(dir: Dir, key: Key, suite: Suite, key_version: VersionId, given: &Options) -> Self {
        let path = dir.itself().path();
        let (path, options) =
            (path.canonicalize().unwrap_or(path), given.clone().for_folder(key, suite));
        Self { dir, path, options, key_version }
    }

    /// The file whose slots say who can open `path`: a folder's key file, or any other path itself.
    /// Give it to [`add_slots`](bestiary_file::add_slots), [`remove_slot`](bestiary_file::remove_slot) or
    /// [`trust`](bestiary_file::trust), with the same `options`, to change a folder's credentials.
    ///
    /// **That revokes nobody who has ever opened the folder**, since its key stays the same.
    pub fn key_file(path: impl AsRef<Path>, options: &Options) -> Result<PathBuf> {
        let path = path.as_ref();
        let Some(dir) = Dir::open(path).ok().filter(|dir| has_key(dir).unwrap_or(false)) else {
            return Ok(path.into());
        };
        refuse_pin(options)?;
        key_file_in(&dir).map(|_| path.join(names::KEY))
    }

    /// Once a folder is open, a file that its key does not open is a stranger in it, and no sign of a
    /// wrong credential.
    pub(crate) fn blame_file(error: Error) -> Error {
        match error.kind() {
            ErrorKind::WrongKey => {
                Error::new(ErrorKind::NotBestiary, "the file is not under the folder's key")
            }
            _ => error,
        }
    }

    /// Where the folder was when it was opened: an absolute path without symbolic links.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// The version of a folder's key file, which says nothing of the other files.
pub fn key_version(folder: &Folder) -> VersionId {
    folder.key_version
}

/// Whether [`Folder::open_or_create`] would make a new folder, so that a typed passphrase should be asked for
/// twice. It fails if that would refuse the folder.
pub fn would_create(path: &Path) -> Result<bool> {
    is_vacant(&Place::resolve_folder(path)?)
}

pub(crate) fn is_vacant(place: &Place) -> Result<bool> {
    if place.find()?.is_none() {
        return Ok(true);
    }
    let (dir, _loan) = (open_dir(place)?, Loan::to_list_at(place)?);
    // A crash while the key file was being written leaves a temporary file, and nothing else.
    let is_empty = dir.list()?.iter().all(|(name, _)| names::is_temporary(name));
    if is_empty || has_key(&dir)? {
        return Ok(is_empty);
    }
    let message = format!("the folder is not empty, and has no {}", names::KEY);
    Err(Error::invalid(message)
        .with_hint("only an empty or missing folder becomes an encrypted one"))
}

/// Says that the key file is the one at fault, unless the credentials are.
fn naming_key(error: Error) -> Error {
    match error.kind() {
        ErrorKind::WrongKey | ErrorKind::InvalidInput | ErrorKind::Untrusted => error,
        _ => error.within(names::KEY),
    }
}

/// Points someone who has named a part of an encrypted folder to its top.
pub(crate) fn pointing_to_top(place: &Place, error: Error) -> Error {
    if !is_inside_encrypted_folder(place).unwrap_or(false) {
        return error;
    }
    let advice = "it is inside an encrypted folder, which is opened from its top";
    if error.as_io().is_some() { error.with_advice(advice) } else { error.with_hint(advice) }
}

fn refuse_pin(options: &Options) -> Result<()> {
    if options.pin().is_none() {
        return Ok(());
    }
    Err(Error::invalid("a folder has no version to expect: each file in it has its own"))
}

fn open_dir(place: &Place) -> Result<Dir> {
    if place.status()?.kind == Kind::Folder {
        Ok(place.open_dir()?)
    } else {
        Err(Error::invalid("this is not a folder"))
    }
}

/// The folder's key file. A link in its place could lead a change of keys to a file elsewhere.
fn key_file_in(folder: &Dir) -> Result<Place> {
    let place = folder.join(names::KEY);
    match place.status() {
        Ok(found) if found.kind == Kind::File => has_side_file(&place).map(|_| place),
        Ok(_) => {
            let message = format!("the folder's {} is not a regular file", names::KEY);
            Err(Error::new(ErrorKind::NotBestiary, message))
        }
        // A plain folder is no sign of damage, so this is a failure of I/O.
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let message = format!("this is not an encrypted folder: it has no {}", names::KEY);
            Err(pointing_to_top(
                &folder.itself(),
                io::Error::new(io::ErrorKind::IsADirectory, message).into(),
            ))
        }
        Err(error) => Err(error.into()),
    }
}
