//! Opening a folder by its key file, and making a new one.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use bestiary_base::buffer::Buffer;

use super::ends::encrypted_folder_around;
use super::entry::has_companion;
use crate::local::opening::Intent;
use crate::sys::{self, AtomicFile, directory_of, names};
use crate::{Error, ErrorKind, Key, Options, Reader, Result, Suite, VersionId, opaque};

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
    pub(super) path: PathBuf,
    pub(super) options: Options,
    pub(super) key_version: VersionId,
}
opaque!(Folder);

impl Folder {
    /// Opens an encrypted folder. A context in `options` is that of the whole folder. An expected
    /// version is refused, since only single files have versions.
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        Self::open_for(path.as_ref(), Intent::Read, options)
    }

    fn open_for(path: &Path, intent: Intent, options: &Options) -> Result<Self> {
        refuse_pin(options)?;
        let path = real_folder(path)?;
        let reader = Reader::open_for(&key_file_in(&path)?, intent, &for_key_file(options));
        let reader = reader.map_err(naming_key)?;
        let not_a_key = || Error::damaged(format!("{} does not hold a folder's key", names::KEY));
        if reader.len() > MOST {
            return Err(not_a_key());
        }
        let mut text = Buffer::zeros(reader.len() as usize);
        reader.read_at(0, &mut text).map_err(naming_key)?;
        let key = str::from_utf8(&text).ok().and_then(|text| text.parse().ok());
        Ok(Self::new(path, key.ok_or_else(not_a_key)?, reader.suite(), reader.version(), options))
    }

    /// Opens an encrypted folder to change it, or makes one of a folder that is empty or missing. A new
    /// one gets a slot for each credential in `options`, and their suite and context.
    ///
    /// If only an age identity opens it, its [key file](Self::key_file) must be [trusted](crate::trust).
    pub fn open_or_create(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        refuse_pin(options)?;
        let path = path.as_ref();
        if !Self::would_create(path)? {
            return Self::open_for(path, Intent::ReadToChange, options);
        }
        // The key file is made in memory first, so that bad credentials leave no folder behind.
        let (key, mut text, mut sealed) = (Key::generate()?, Buffer::default(), Vec::new());
        key.write_file(&mut text)?;
        let version = crate::encrypt(&text[..], &mut sealed, &for_key_file(options))?;

        match fs::create_dir(path).map_err(sys::noting_url(path)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            created => created?,
        }
        let path = real_folder(path)?;
        sys::sync_directory(directory_of(&path))?;
        let written =
            AtomicFile::create(&path.join(names::KEY), false, false).and_then(|mut file| {
                io::Write::write_all(&mut file, &sealed).and_then(|()| file.finish())
            });
        match written {
            Ok(()) => Ok(Self::new(path, key, options.suite.unwrap_or_default(), version, options)),
            // Another program was first, and its key is the folder's.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                Self::open_for(&path, Intent::ReadToChange, options)
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Whether [`open_or_create`](Self::open_or_create) would make a new folder, so that a typed
    /// passphrase should be asked for twice. It fails if that would refuse the folder. Not part of the
    /// public interface.
    #[doc(hidden)]
    pub fn would_create(path: &Path) -> Result<bool> {
        let entries = match fs::read_dir(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(true),
            Err(_) if path.exists() && !path.is_dir() => return Err(not_a_folder()),
            entries => entries?,
        };
        // A crash while the key file was being written leaves a temporary file, and nothing else.
        let mut is_empty = true;
        for entry in entries {
            is_empty &= names::is_temporary(&entry?.file_name());
        }
        if is_empty || path.join(names::KEY).symlink_metadata().is_ok() {
            return Ok(is_empty);
        }
        let message = format!("the folder is not empty, and has no {}", names::KEY);
        Err(Error::invalid(message)
            .with_hint("only an empty or missing folder becomes an encrypted one"))
    }

    fn new(path: PathBuf, key: Key, suite: Suite, version: VersionId, given: &Options) -> Self {
        let mut options = given.clone().suite(suite);
        (options.keyring.credentials, options.keyring.context) = (vec![key.into()], None);
        Self { path, options, key_version: version }
    }

    /// The file whose slots say who can open `path`: a folder's key file, or any other path itself.
    /// Give it to [`add_slots`](crate::add_slots), [`remove_slot`](crate::remove_slot) or
    /// [`trust`](crate::trust), with the same `options`, to change a folder's credentials.
    ///
    /// **That revokes nobody who has ever opened the folder**, since its key stays the same.
    pub fn key_file(path: impl AsRef<Path>, options: &Options) -> Result<PathBuf> {
        let path = path.as_ref();
        if path.join(names::KEY).symlink_metadata().is_err() {
            return Ok(path.into());
        }
        refuse_pin(options)?;
        key_file_in(path)
    }

    /// The version of the key file, which says nothing of the other files. Not part of the public
    /// interface.
    #[doc(hidden)]
    pub fn key_version(&self) -> VersionId {
        self.key_version
    }

    /// Once a folder is open, a file that its key does not open is a stranger in it, and no sign of a
    /// wrong credential.
    pub(super) fn blame_file(error: Error) -> Error {
        match error.kind() {
            ErrorKind::WrongKey => {
                Error::new(ErrorKind::NotBestiary, "the file is not under the folder's key")
            }
            _ => error,
        }
    }

    /// Where the folder is: an absolute path without symbolic links.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The options that open and create the files in the folder. They have the folder key as their one
    /// credential, the folder's suite, and no context. Not part of the public interface.
    #[doc(hidden)]
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Whether a name is kept for bestiary's own files, and so cannot be that of anything in a folder.
    /// Not part of the public interface.
    #[doc(hidden)]
    pub fn is_reserved(name: &OsStr) -> bool {
        names::is_reserved(name)
    }

    /// Whether a name is that of a journal, a log or a temporary file. Not part of the public interface.
    #[doc(hidden)]
    pub fn is_leftover(name: &OsStr) -> bool {
        names::is_leftover(name)
    }
}

/// The options for the key file, which is too small to deserve reports of progress.
fn for_key_file(options: &Options) -> Options {
    let mut options = options.clone().for_folder_key();
    options.work = options.work.quietly();
    options
}

/// Says that the key file is the one at fault, unless the credentials are.
fn naming_key(error: Error) -> Error {
    match error.kind() {
        ErrorKind::WrongKey | ErrorKind::InvalidInput | ErrorKind::Untrusted => error,
        _ => error.within(names::KEY),
    }
}

/// Points someone who has named a part of an encrypted folder to its top.
pub(super) fn pointing_to_top(path: &Path, error: Error) -> Error {
    if path.parent().and_then(encrypted_folder_around).is_none() {
        return error;
    }
    let advice = "it is inside an encrypted folder, which is opened from its top";
    if error.as_io().is_some() { error.with_advice(advice) } else { error.with_hint(advice) }
}

fn refuse_pin(options: &Options) -> Result<()> {
    if !options.expected_version().is_set() {
        return Ok(());
    }
    Err(Error::invalid("a folder has no version to expect: each file in it has its own"))
}

fn not_a_folder() -> Error {
    Error::invalid("this is not a folder")
}

fn real_folder(path: &Path) -> Result<PathBuf> {
    let real = fs::canonicalize(path).map_err(sys::noting_url(path))?;
    if real.is_dir() { Ok(real) } else { Err(not_a_folder()) }
}

/// The folder's key file. A link in its place could lead a change of keys to a file elsewhere.
fn key_file_in(folder: &Path) -> Result<PathBuf> {
    let path = folder.join(names::KEY);
    match path.symlink_metadata() {
        Ok(found) if found.is_file() => has_companion(&path).map(|_| path),
        Ok(_) => {
            let message = format!("the folder's {} is not a regular file", names::KEY);
            Err(Error::new(ErrorKind::NotBestiary, message))
        }
        // A plain folder is no sign of damage, and has always been a failure of I/O.
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let message = format!("this is not an encrypted folder: it has no {}", names::KEY);
            Err(pointing_to_top(
                folder,
                io::Error::new(io::ErrorKind::IsADirectory, message).into(),
            ))
        }
        Err(error) => Err(error.into()),
    }
}
