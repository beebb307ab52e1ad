//! The rules of an encrypted folder on the disk, which `sync` and the mount both keep.

use std::fs::TryLockError;
use std::io;

use bestiary_base::{Error, ErrorKind, Result};
use bestiary_disk::names::{self, SideFile};
use bestiary_disk::{Access, Dir, File, Kind, Place, is_in_use};
use bestiary_file::{Intent, Options, Reader};

use crate::entry::Entry;
use crate::loan::{Loan, READ};

/// Who is to change a folder.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Changer {
    /// Any number of these can, since each file has its own lock.
    Sync,
    /// It has new files there that nobody else can see yet, and so must be alone.
    #[cfg(target_os = "linux")]
    Mount,
}

/// Keeps out those who cannot change the folder beside `changer`, for as long as the result is open.
pub(crate) fn lock_folder(top: &Dir, changer: Changer) -> Result<Option<File>> {
    let is_alone = changer != Changer::Sync;
    let lock = || {
        let folder = top.itself().open(Access::Read).map_err(TryLockError::Error)?;
        folder.try_lock(is_alone).map(|()| Some(folder))
    };
    let (message, hint) = match lock() {
        Ok(locked) => return Ok(locked),
        // Where a folder cannot be locked, no mount can start.
        Err(TryLockError::Error(error)) => {
            return if is_alone { Err(error.into()) } else { Ok(None) };
        }
        Err(TryLockError::WouldBlock) if is_alone => (
            "the folder is mounted already, or is being synced",
            "only one mount can change it; others need --read-only",
        ),
        Err(TryLockError::WouldBlock) => (
            "the folder is mounted, or locked by another program",
            "unmount it first, or copy the files into the mount",
        ),
    };
    Err(Error::new(ErrorKind::Locked, message).with_hint(hint))
}

/// Whatever has the name of a file's journal or log.
pub(crate) fn side_files(file: &Place) -> impl Iterator<Item = (Place, Entry)> {
    let places = SideFile::ALL.into_iter().map(|side| file.side_file(side));
    places.filter_map(|place| Entry::at(&place).ok().map(|entry| (place, entry)))
}

/// Whether a file has a journal or a log. It fails if something else has the name of one.
pub(crate) fn has_side_file(file: &Place) -> Result<bool> {
    side_files(file).try_fold(false, |_, (place, entry)| match entry.kind {
        Kind::File => Ok(true),
        kind => Err(Error::damaged(format!("{:?} is a {}, and not ours", place.name, kind.name()))
            .with_hint("remove it, and try again")),
    })
}

/// For a file that has just been removed or replaced.
pub(crate) fn remove_side_files(file: &Place) -> io::Result<()> {
    if side_files(file).next().is_none() {
        return Ok(());
    }
    // The old file needs them for as long as a power cut could bring it back.
    file.dir.sync_names()?;
    side_files(file).try_for_each(|(place, _)| place.remove())
}

/// Whether a name is of no use once the files beside it have gone.
pub(crate) fn is_leftover(name: &std::ffi::OsStr) -> bool {
    SideFile::named(name).is_some() || names::is_temporary(name)
}

/// Empties a folder that has nothing but leftovers, and fails if it has anything else.
pub(crate) fn clear_leftovers(folder: &Dir) -> io::Result<()> {
    // A folder that may not be listed may still be removed.
    let places =
        Vec::from_iter(folder.list().into_iter().flatten().map(|(name, _)| folder.join(name)));
    if places.iter().any(|place| !is_leftover(&place.name) || is_in_use(place)) {
        return Err(io::ErrorKind::DirectoryNotEmpty.into());
    }
    places.iter().try_for_each(Place::remove_all)
}

/// Borrows permissions on an encrypted file, and on the journal and log that have its mode.
pub(crate) fn borrow_file(file: &Place, entry: &Entry, needed: u32) -> (Loan, Vec<Loan>) {
    let lend = |(place, entry): (Place, Entry)| Loan::at(&place, &entry, needed);
    (Loan::at(file, entry, needed), side_files(file).map(lend).collect())
}

/// Opens an encrypted file in a tree, even one whose mode keeps its owner from reading it.
pub(crate) fn open_reader(file: &Place, entry: &Entry, options: &Options) -> Result<Reader> {
    has_side_file(file)?;
    let open = || bestiary_file::open_reader(file, Intent::Read, options);
    match open() {
        Err(error)
            if error.as_io().is_some_and(|e| e.kind() == io::ErrorKind::PermissionDenied) =>
        {
            let _loans = borrow_file(file, entry, READ);
            open()
        }
        opened => opened,
    }
}
