//! An encrypted folder on a disk: opening it, reading its directories, and the steps by which every writer changes it.

mod format_1;
mod item;
pub(crate) mod key_files;
mod listing;
mod lock;
pub(crate) mod opening;
mod seal;
mod store;
mod strays;
mod walk;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bestiary_base::{Error, Result, opaque};
use bestiary_disk::{Dir, File, Place};
use bestiary_file::{Options, OptionsExt, VersionId};

pub(crate) use self::item::{Fault, Item};
pub(crate) use self::listing::{Listing, original_name};
pub(crate) use self::lock::lock_folder;
pub(crate) use self::seal::Seal;
pub(crate) use self::store::{
    Directory, LINK_TO_FOLDER, Store, blame_file, is_of_a_store, link_in, make_dir,
    remove_if_there, side_files, unshare,
};
pub(crate) use self::strays::{Unreached, Why, stores_in};
pub(crate) use self::walk::{Found, Walk, path_within};
use crate::format::{Id, Keys, Manifest};

/// A tree of encrypted files, which one set of credentials opens.
///
/// **Sizes, times and the number of entries in each directory are not hidden.** Names, modes and the targets of links
/// are. While the folder is *sealed*, as [`sync`](crate::sync) leaves it, a file that is removed or put back to an
/// older version is noticed too.
///
/// `bestiary.key` at the top is an encrypted file under the user's credentials and context, and `bestiary.key.2` is a
/// copy of it. It holds the key to all the rest. So a passphrase is stretched once, and a change of credentials
/// touches no other file.
pub struct Folder {
    pub(crate) dir: Dir,
    path: PathBuf,
    /// Nothing in format 1.
    keys: Option<Box<Keys>>,
    /// Those that open and create the files in it.
    pub(crate) options: Options,
    pub(crate) pin: Option<VersionId>,
    /// The name of the key file that opened it, and that file's version.
    pub(crate) key_file: (&'static str, VersionId),
    /// The id that its key file had just before it was opened. Encrypting it again changes that.
    key_id: Option<Id>,
    /// Where some of it still is, if encrypting it again was interrupted.
    successor: Option<Dir>,
    /// The manifest that was read last.
    manifest: Mutex<Option<Arc<Manifest>>>,
}
opaque!(Folder);

impl Folder {
    /// Where the folder was when it was opened: an absolute path without symbolic links.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// 2, or 1 for a folder that can only be read until it is [upgraded](crate::reencrypt).
    pub fn format_version(&self) -> u16 {
        if self.keys.is_some() { 2 } else { 1 }
    }

    /// Fails for format 1. All that writes needs these, so nothing can write to such a folder.
    pub(crate) fn keys(&self) -> Result<&Keys> {
        self.keys.as_deref().ok_or_else(read_only)
    }

    /// Fails for a folder whose stores must not change.
    pub(crate) fn check_whole(&self) -> Result<()> {
        self.keys()?;
        if self.successor.is_some() { Err(interrupted()) } else { Ok(()) }
    }

    /// Fails if it has been encrypted again since it was opened. What was written now would be under the old key.
    pub(crate) fn check_key(&self) -> Result<()> {
        if matches!(key_files::find(&self.dir)?, Some(key_files::KeyFiles::Successor(_))) {
            return Err(interrupted());
        }
        if key_files::principal_id(&self.dir)? != self.key_id {
            let message =
                "the folder has been given a new key meanwhile, so this must be run again";
            return Err(io::Error::other(message).into());
        }
        Ok(())
    }

    /// Keeps other writers out for as long as the result is open.
    pub(crate) fn lock(&self, options: &Options) -> Result<Option<File>> {
        self.check_whole()?;
        let lock = lock_folder(&self.dir, options)?;
        self.check_key().map(|()| lock)
    }

    /// The key file that opened it, and what that is opened with.
    pub(crate) fn own_key_file(&self, given: &Options) -> (Place, Options) {
        let options = if self.keys.is_some() {
            given.clone().for_folder_key()
        } else {
            given.clone().quietly().with_pin(None)
        };
        (self.successor.as_ref().unwrap_or(&self.dir).join(self.key_file.0), options)
    }

    /// Options for its files, with the threads and the hooks of `other`.
    pub(crate) fn for_files(&self, other: &Options) -> Result<Options> {
        Ok(other.clone().for_folder(self.keys()?.files.clone(), self.options.new_suite()))
    }

    /// Where its stores and its manifest may be, in the order in which they are looked for.
    fn tops(&self) -> impl Iterator<Item = &Dir> {
        self.successor.iter().chain([&self.dir])
    }
}

fn read_only() -> Error {
    let message =
        "the folder has format 1, which is read only; `bestiary reencrypt FOLDER` upgrades it";
    io::Error::new(io::ErrorKind::ReadOnlyFilesystem, message).into()
}

fn interrupted() -> Error {
    io::Error::other(
        "encrypting the folder again was interrupted; `bestiary reencrypt FOLDER` finishes that",
    )
    .into()
}
