//! Changing who can open a file or a folder.

use std::ffi::OsStr;
use std::path::Path;

use bestiary_base::{Error, Result};
use bestiary_disk::names::{KEY_OF_FORMAT_1, KEYS};
use bestiary_disk::{Kind, Place};
use bestiary_file::shared::SharedFile;
use bestiary_file::{
    self as file, Credential, Intent, Options, OptionsExt, Slot, VersionId, keep_writers_out,
    open_reader,
};

use super::reencrypt::reencrypt_folder;
use crate::folder::key_files::is_top;
use crate::folder::{Folder, unshare};

/// What a path is, for a change of keys.
pub(crate) enum Target {
    File(Place),
    /// Its top.
    Folder(Place),
}

fn is_key(name: &OsStr) -> bool {
    KEYS.iter().chain([&KEY_OF_FORMAT_1]).any(|key| name == *key)
}

impl Target {
    /// A folder's key file stands for the folder, since its two copies change together.
    fn at(path: &Path) -> Result<Self> {
        let place = Place::resolve(path)?;
        Ok(match place.status()?.kind {
            Kind::Folder => Self::Folder(place),
            _ if is_key(&place.name) && is_top(&place.dir)? => Self::Folder(place.dir.itself()),
            _ => Self::File(place),
        })
    }

    /// Refuses a link to a key file, or in the place of one. A stranger may have made that, to have their folder
    /// taken for a file of the user's, or such a file for their key.
    fn to_change(path: &Path) -> Result<Self> {
        let target = Self::at(path)?;
        let is_about_a_key =
            matches!(target, Self::Folder(_)) || path.file_name().is_some_and(is_key);
        if is_about_a_key && path.is_symlink() && !path.is_dir() {
            return Err(Error::invalid(
                "this is a folder's key, which is not changed through a symbolic link",
            ));
        }
        Ok(target)
    }

    /// Has `change` change the slots of a file, or those of a folder's first key file and then of its second.
    pub(crate) fn change(
        &self,
        options: &Options,
        change: impl FnOnce(&Place, &Options) -> Result<VersionId>,
    ) -> Result<VersionId> {
        let top = match self {
            Self::File(place) => return change(place, options),
            Self::Folder(top) => top,
        };
        let mut folder = Folder::open_at(top, Intent::Read, options)?;
        folder.check_whole()?;
        folder.mend_spare_key_file()?;
        let key_file = folder.dir.join(KEYS[0]);
        if key_file.status()?.links > 1 {
            let _no_other_change = keep_writers_out(&key_file, options)?;
            unshare(&key_file)?;
        }
        folder.key_file = (KEYS[0], change(&key_file, &options.clone().for_folder_key())?);
        folder.check_key()?;
        folder.mend_spare_key_file().map(|()| folder.key_file.1)
    }

    /// The file that has the slots, and what opens it.
    fn key_file(self, options: &Options) -> Result<(Place, Options)> {
        match self {
            Self::File(place) => Ok((place, options.clone())),
            Self::Folder(top) => {
                Ok(Folder::open_at(&top, Intent::Read, options)?.own_key_file(options))
            }
        }
    }
}

/// The slots of a file or a folder, and the numbers of those that the credentials in `options` open.
pub fn slots_of(path: impl AsRef<Path>, options: &Options) -> Result<(Vec<Slot>, Vec<usize>)> {
    let (place, options) = Target::at(path.as_ref())?.key_file(options)?;
    // The lock is let go first, since trying the slots may take Argon2id.
    let header = SharedFile::of(&open_reader(&place, Intent::Read, &options)?);
    Ok((header.slots().into(), header.slots_opened_by(&options)))
}

/// Fails with [`Untrusted`](bestiary_base::ErrorKind::Untrusted) if a change to the file or the folder would. It writes
/// nothing, and is for finding that out before taking input that cannot be had again.
pub fn check_trust(path: impl AsRef<Path>, options: &Options) -> Result<()> {
    match Target::at(path.as_ref())? {
        Target::File(place) => file::check_trust(&place, options),
        Target::Folder(top) => Folder::open_at(&top, Intent::ReadToChange, options).map(drop),
    }
}

/// Adds a slot for each of `new` to the file or the folder that `options` opens. It returns the version of that file, or
/// of the folder's key file.
///
/// Only the header and the root are rewritten. If the header must grow, the file is copied, atomically
/// and without being re-encrypted. That is refused if it has other hard links, which would be left behind.
///
/// The file must be [trusted](trust), since the slot of a key or a passphrase would vouch for it.
pub fn add_slots(
    path: impl AsRef<Path>,
    options: &Options,
    new: &[Credential],
) -> Result<VersionId> {
    Target::to_change(path.as_ref())?
        .change(options, |place, options| file::add_slots(place, options, new))
}

/// Removes slot `number` of a file or a folder, counted from 0, unless it is the last that could open it. Later slots
/// move down by one.
///
/// **This revokes nobody who has seen the key inside**, which anyone who ever opened it, or who
/// kept a copy and a credential for it, may have. Only [`reencrypt`] does.
pub fn remove_slot(path: impl AsRef<Path>, options: &Options, number: usize) -> Result<VersionId> {
    Target::to_change(path.as_ref())?
        .change(options, |place, options| file::remove_slot(place, options, number))
}

/// Marks a file or a folder as yours, for each age identity in `options` that opens it.
///
/// Anyone who knows a recipient can make a file for it and keep the file key, and so could read what
/// was added later. So an identity changes only files that bear its mark. A file has the mark from the
/// start if it was made with the identity at hand, and not with only its recipient.
///
/// **This is your word that nobody else made the file.** If you are not sure, use [`reencrypt`], which
/// gives it a new key. A file that has the marks already is left alone.
pub fn trust(path: impl AsRef<Path>, options: &Options) -> Result<VersionId> {
    Target::to_change(path.as_ref())?.change(options, file::trust)
}

/// Replaces a file, atomically, by one with a new file key.
///
/// The new file has a slot for each credential in `options`, of which one must open the old file. If
/// that makes fewer slots than before, it fails unless `drop_slots` is set. Other hard links to the
/// file keep the old one. Unless `options` names an Argon2id cost, no passphrase gets a lower one than
/// it had. The file need not be [trusted](trust), but if it is not, its suite is not kept.
///
/// A folder gets a new key for itself and for every file in it, and one of format 1 is upgraded. That needs room for a
/// second copy, and is refused unless all of the folder verifies. After a crash the folder is old or new, and the same
/// call finishes the job.
pub fn reencrypt(path: impl AsRef<Path>, options: &Options, drop_slots: bool) -> Result<VersionId> {
    reencrypt_to(path, options, options.credentials(), drop_slots)
}

/// Like [`reencrypt`], but the slots are for `new`, and the credentials in `options` only open the old
/// file. A new passphrase gets the highest Argon2id cost that the file had.
pub fn reencrypt_to(
    path: impl AsRef<Path>,
    options: &Options,
    new: &[Credential],
    drop_slots: bool,
) -> Result<VersionId> {
    match Target::to_change(path.as_ref())? {
        Target::File(place) => file::reencrypt(&place, options, new, drop_slots),
        Target::Folder(top) => reencrypt_folder(&top, options, new, drop_slots),
    }
}
