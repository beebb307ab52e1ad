//! Opening a folder by its key file, and making a new one.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bestiary_base::buffer::Buffer;
use bestiary_base::{Diagnosis, Error, ErrorKind, Result};
use bestiary_disk::names::{self, KEY_OF_FORMAT_1, KEYS, MANIFEST, STORES};
use bestiary_disk::{AtomicFile, Dir, Kind, Place};
use bestiary_file::{
    Intent, Key, Options, OptionsExt, Reader, Suite, VersionId, encrypt, file_id_of, open_reader,
};

use super::item::Fault;
use super::key_files::{self, KeyFiles, id_at, is_top};
use super::store::make_dir;
use super::strays::{Why, stores_in};
use super::{Folder, interrupted, read_only};
use crate::format::{Head, Keys, TOP};

/// The most plaintext that a key file of either format may have.
const MOST: u64 = 4096;

impl Folder {
    /// Opens an encrypted folder. A context or an expected version in `options` is that of the whole folder.
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        Self::open_to_read(&Place::resolve(path.as_ref())?, options)
    }

    /// The same, with a warning of anything that the user should see to.
    pub(crate) fn open_to_read(place: &Place, options: &Options) -> Result<Self> {
        let folder = Self::open_at(place, Intent::Read, options)?;
        if folder.keys.is_none() {
            let message = "the folder has format 1, which neither hides nor protects names; `bestiary reencrypt` upgrades it";
            options.warn(&place.path(), message);
        }
        if let Some(spare) = folder.spare_key_file()?
            && let Some(fault) = &spare.fault
        {
            options.warn(
                &place.path().join(spare.name),
                &format!("{fault}; `bestiary repair` mends it"),
            );
        }
        Ok(folder)
    }

    /// With any other intent than to read, a folder that cannot be changed is refused.
    pub(crate) fn open_at(place: &Place, intent: Intent, options: &Options) -> Result<Self> {
        let top = open_top(place)?;
        let key_id = key_files::principal_id(&top)?;
        let mut folder = match key_files::find(&top)?.ok_or_else(|| no_key_file(&top))? {
            KeyFiles::Format1 if intent != Intent::Read => return Err(read_only()),
            KeyFiles::Format1 => Self::of_format_1(top, options)?,
            KeyFiles::Successor(_) if intent != Intent::Read => return Err(interrupted()),
            KeyFiles::Successor(successor) => {
                let (text, reader) = read_key_file(
                    &successor.join(KEYS[0]),
                    intent,
                    &options.clone().for_folder_key(),
                )
                .map_err(|error| match error.kind() {
                    ErrorKind::WrongKey | ErrorKind::InvalidInput => error,
                    _ => error.within("the folder that `reencrypt` has left in it"),
                })?;
                let key_file = (KEYS[0], reader.version());
                Self {
                    successor: Some(successor),
                    ..Self::new(top, Keys::from_text(&text)?, reader.suite(), key_file, options)
                }
            }
            KeyFiles::Format2 => Self::by_either_copy(&top, intent, options)?,
        };
        folder.key_id = key_id;
        if folder.pin.is_some() {
            folder.read_seal()?;
        }
        Ok(folder)
    }

    fn of_format_1(top: Dir, options: &Options) -> Result<Self> {
        let (text, reader) = read_key_file(
            &top.join(KEY_OF_FORMAT_1),
            Intent::Read,
            &options.clone().quietly().with_pin(None),
        )?;
        let key = str::from_utf8(&text).ok().and_then(|text| text.parse().ok());
        let key = key.ok_or_else(|| {
            Error::damaged(format!("{KEY_OF_FORMAT_1} does not hold a folder's key"))
        })?;
        Ok(Self::with_key(top, key, reader.suite(), (KEY_OF_FORMAT_1, reader.version()), options))
    }

    fn by_either_copy(top: &Dir, intent: Intent, options: &Options) -> Result<Self> {
        let intent = if intent == Intent::ReadToChange { intent } else { Intent::Read };
        // The outer error is one that the other copy cannot make up for.
        let by = |name| -> Result<Result<Self>> {
            let (text, reader) =
                match read_key_file(&top.join(name), intent, &options.clone().for_folder_key()) {
                    Err(error) if error.kind() == ErrorKind::Locked => return Err(error),
                    Err(error) => return Ok(Err(error)),
                    Ok(read) => read,
                };
            let folder = match Keys::from_text(&text) {
                Err(error) if error.kind() == ErrorKind::Unsupported => return Err(error),
                Err(error) => return Ok(Err(error.within(name))),
                Ok(keys) => {
                    Self::new(top.clone(), keys, reader.suite(), (name, reader.version()), options)
                }
            };
            let foreign = || Error::damaged(format!("{name} is the key of another folder"));
            Ok(if folder.fits_its_key()? { Ok(folder) } else { Err(foreign()) })
        };
        let ids = id_at(&top.join(KEYS[0]))?.zip(id_at(&top.join(KEYS[1]))?);
        match by(KEYS[0])? {
            // One may be an old key that someone who has been shut out has put back.
            Ok(_) if ids.is_some_and(|(a, b)| a != b) && by(KEYS[1])?.is_ok() => Err(
                Error::damaged("the two key files hold different keys, and each has files here")
                    .with_hint("move away the one that is not yours, or is the older"),
            ),
            Ok(folder) => Ok(folder),
            // Its slot has been removed, and the second copy has yet to follow.
            Err(error)
                if error.kind() == ErrorKind::WrongKey && ids.is_some_and(|(a, b)| a == b) =>
            {
                Err(error)
            }
            Err(first) => by(KEYS[1])?.map_err(|second| {
                let says_more = matches!(second.kind(), ErrorKind::WrongKey | ErrorKind::Untrusted);
                if says_more || top.join(KEYS[0]).status().is_err() { second } else { first }
            }),
        }
    }

    /// Whether anything in the folder is under its key, or nothing is under any.
    fn fits_its_key(&self) -> Result<bool> {
        if matches!(self.open_manifest(&self.dir.join(MANIFEST)), Ok(Some(_))) {
            return Ok(true);
        }
        let top = self.find_store(&self.top())?.map(|store| store.entries()).transpose()?;
        if top.is_some_and(|(items, _)| items.iter().any(|item| item.fault != Some(Fault::Stray))) {
            return Ok(true);
        }
        let stores = self.stores_beside(&Default::default())?;
        Ok(stores.is_empty() || stores.iter().any(|store| store.why != Why::Foreign))
    }

    pub(crate) fn new(
        top: Dir,
        keys: Keys,
        suite: Suite,
        key_file: (&'static str, VersionId),
        given: &Options,
    ) -> Self {
        let files = keys.files.clone();
        Self { keys: Some(keys.into()), ..Self::with_key(top, files, suite, key_file, given) }
    }

    fn with_key(
        dir: Dir,
        key: Key,
        suite: Suite,
        key_file: (&'static str, VersionId),
        given: &Options,
    ) -> Self {
        let path = dir.itself().path();
        Self {
            path: path.canonicalize().unwrap_or(path),
            dir,
            keys: None,
            options: given.clone().for_folder(key, suite),
            pin: given.pin(),
            key_file,
            key_id: None,
            successor: None,
            manifest: None.into(),
        }
    }

    /// Opens an encrypted folder to change it, or makes one of a folder that is empty or missing. A new
    /// one gets a slot for each credential in `options`, and their suite and context.
    ///
    /// If only an age identity opens it, it must be [trusted](crate::trust).
    pub fn open_or_create(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        Self::open_or_create_at(&Place::resolve_folder(path.as_ref())?, options)
    }

    pub(crate) fn open_or_create_at(place: &Place, options: &Options) -> Result<Self> {
        if is_vacant(place)?
            && let Some(folder) = Self::create(place, options)?
        {
            return Ok(folder);
        }
        let folder = Self::open_at(place, Intent::ReadToChange, options)?;
        // A full disk must not keep anyone from deleting.
        if let Err(error) = folder.mend_spare_key_file() {
            options.warn(
                &place.path(),
                &format!("one copy of the key file has not been mended: {error}"),
            );
        }
        Ok(folder)
    }

    /// Gives nothing if another program was first.
    fn create(place: &Place, options: &Options) -> Result<Option<Self>> {
        if options.pin().is_some() {
            return Err(Error::invalid("the folder is new, so it has no version to expect"));
        }
        // The key file is made in memory first, so that bad credentials leave no folder behind.
        let (text, mut sealed) = (Keys::new_text()?, Vec::new());
        let version = encrypt(&text[..], &mut sealed, &options.clone().for_folder_key())?;
        let top = make_dir(place)?;
        // Whoever made the folder may not have waited for the disk.
        top.parent()?.sync_names()?;
        let first = AtomicFile::at(top.join(KEYS[0]), false, false);
        match first.and_then(|mut file| file.write_all(&sealed).and_then(|()| file.finish())) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(None),
            written => written?,
        }
        key_files::put(&top.join(KEYS[1]), &sealed)?;
        let mode = top.status()?.mode & 0o777;
        let (keys, key_id) = (Keys::from_text(&text)?, Some(file_id_of(&sealed)?));
        let folder = Self {
            key_id,
            ..Self::new(top, keys, options.new_suite(), (KEYS[0], version), options)
        };
        folder.make_store(&folder.top())?.add_empty(
            Head::new(Kind::Folder, mode, TOP),
            b"",
            None,
        )?;
        Ok(Some(folder))
    }

    /// The file whose slots say who can open `path`: a folder's key file, or any other path itself.
    ///
    /// [`add_slots`](crate::add_slots), [`remove_slot`](crate::remove_slot) and [`trust`](crate::trust) take that, or
    /// the folder itself. **They revoke nobody who has ever opened it**; [`reencrypt`](crate::reencrypt) does.
    pub fn key_file(path: impl AsRef<Path>, _options: &Options) -> Result<PathBuf> {
        let path = path.as_ref();
        if !path.is_dir() {
            return Ok(path.into());
        }
        Ok(stated_key_file(&Dir::open(path)?)?.0.path())
    }
}

/// The key file that looks soundest without a credential, and the folder's format.
pub(crate) fn stated_key_file(top: &Dir) -> Result<(Place, u16)> {
    Ok(match key_files::find(top)?.ok_or_else(|| no_key_file(top))? {
        KeyFiles::Format1 => (top.join(KEY_OF_FORMAT_1), 1),
        KeyFiles::Successor(successor) => (successor.join(KEYS[0]), 2),
        KeyFiles::Format2 => {
            let [first, second] = KEYS.map(|name| top.join(name));
            (if id_at(&first)?.is_none() && second.find()?.is_some() { second } else { first }, 2)
        }
    })
}

/// The plaintext of a key file.
pub(crate) fn read_key_file(
    place: &Place,
    intent: Intent,
    options: &Options,
) -> Result<(Buffer, Reader)> {
    let read = || {
        if place.status()?.kind != Kind::File {
            return Err(Error::new(ErrorKind::NotBestiary, "it is not a regular file"));
        }
        let reader = open_reader(place, intent, options)?;
        if reader.len() > MOST {
            return Err(Error::damaged("it does not hold a folder's key"));
        }
        let mut text = Buffer::zeros(reader.len() as usize);
        reader.read_at(0, &mut text).map(|_| (text, reader))
    };
    // The file is named, unless the credentials are at fault.
    read().map_err(|error| match error.kind() {
        ErrorKind::WrongKey | ErrorKind::InvalidInput | ErrorKind::Untrusted => error,
        _ => error.within(&place.name.to_string_lossy()),
    })
}

pub(crate) fn open_top(place: &Place) -> Result<Dir> {
    if place.status()?.kind == Kind::Folder {
        Ok(place.open_dir()?)
    } else {
        Err(Error::invalid("this is not a folder"))
    }
}

fn has_lost_its_key(top: &Dir) -> bool {
    top.join(MANIFEST).status().is_ok()
        || (top.join(STORES).status().is_ok()
            && stores_in(top).is_ok_and(|stores| !stores.is_empty()))
}

fn no_key_file(top: &Dir) -> Error {
    if has_lost_its_key(top) {
        return Error::damaged(format!(
            "the folder's key file is missing: it has neither {} nor {}",
            KEYS[0], KEYS[1]
        ))
        .with_hint(
            "nothing in it opens without that; put either back, from any copy of the folder",
        );
    }
    // A plain folder is no sign of damage, so this is a failure of I/O.
    let message = format!(
        "this is not an encrypted folder, or its key file is missing: it has no {}",
        KEYS[0]
    );
    pointing_to_top(&top.itself(), io::Error::new(io::ErrorKind::IsADirectory, message).into())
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
    let top = open_top(place)?;
    // Sync clients mark a folder as theirs with hidden files, and a crash may leave a temporary one.
    let is_no_obstacle = |name: &std::ffi::OsStr| {
        let is_hidden = name.as_encoded_bytes().starts_with(b".") && !names::is_reserved(name);
        is_hidden || names::is_litter(name) || names::is_temporary(name)
    };
    let is_empty = top.list()?.iter().all(|(name, _)| is_no_obstacle(name));
    if is_empty || key_files::find(&top)?.is_some() {
        return Ok(is_empty);
    }
    if has_lost_its_key(&top) {
        return Err(no_key_file(&top));
    }
    Err(Error::invalid(format!("the folder is not empty, and has no {}", KEYS[0]))
        .with_hint("only an empty or missing folder becomes an encrypted one"))
}

/// Whether any folder around `place` is the top of an encrypted one.
pub(crate) fn is_inside_encrypted_folder(place: &Place) -> io::Result<bool> {
    let is_itself = |folder: &Dir| place.name.is_empty() && folder.is_same_handle(&place.dir);
    let look = |folder: &Dir| Ok((!is_itself(folder) && is_top(folder)?).then_some(()));
    Ok(place.dir.search_upwards(look)?.is_some())
}

/// Points someone who has named a part of an encrypted folder to its top.
pub(crate) fn pointing_to_top(place: &Place, error: Error) -> Error {
    if !is_inside_encrypted_folder(place).unwrap_or(false) {
        return error;
    }
    let advice = "it is inside an encrypted folder, which is opened from its top";
    if error.as_io().is_some() { error.with_advice(advice) } else { error.with_hint(advice) }
}

/// Where a file that the user has named does not open, says so if that is because it belongs to a folder.
pub fn explain_wrong_key(path: &Path, error: Error) -> Error {
    match Place::resolve(path) {
        Ok(place)
            if error.kind() == ErrorKind::WrongKey
                && !KEYS.iter().chain([&KEY_OF_FORMAT_1]).any(|key| place.name == *key)
                && is_inside_encrypted_folder(&place).unwrap_or(false) =>
        {
            Error::new(
                ErrorKind::WrongKey,
                "this is a part of an encrypted folder, which is opened from its top",
            )
            .with_hint("name the folder: `ls` lists it, and `decrypt --path` reads one file")
        }
        _ => error,
    }
}

/// Refuses to put a file that comes out of a folder into any encrypted one, where it would lie in the clear.
pub fn check_plain_target(path: &Path) -> Result<()> {
    match Place::resolve_target(path).and_then(|place| is_inside_encrypted_folder(&place)) {
        Ok(true) => Err(Error::invalid("the output is inside an encrypted folder")),
        // Creating it will say what else is wrong.
        _ => Ok(()),
    }
}
