//! Opening a file to change it, and making it first if there is none.

use std::io;
use std::path::Path;

use bestiary_disk::{AtomicFile, Kind, Place};

use super::editor::Editor;
use super::locked::LockedFile;
use super::opening::{check_editable, open_editor};
use crate::{Error, ErrorKind, Options, Reader, Result, encrypt};

fn is_blank(place: &Place) -> io::Result<bool> {
    Ok(place.find()?.is_none_or(|found| (found.kind, found.len) == (Kind::File, 0)))
}

/// An encrypted file with no plaintext, if one is to be made here: the name is free, or its file has no bytes.
/// A pinned version can only be that of a file which exists, so none is made then.
fn file_for_blank(place: &Place, options: &Options) -> Result<Option<Vec<u8>>> {
    if options.expected_version().is_set() || !is_blank(place)? {
        return Ok(None);
    }
    let mut empty = Vec::new();
    encrypt(io::empty(), &mut empty, options)?;
    // Once the file had its name it could not be removed for this, since another writer might have it by then.
    Reader::new(&empty, options).map_err(|error| match error.kind() {
        ErrorKind::InvalidInput => {
            Error::invalid("appending needs a credential that opens the file, such as an identity, and not only a recipient")
        }
        _ => error,
    })?;
    Ok(Some(empty))
}

/// Durably puts an encrypted file with no plaintext where there is none, or only one with no bytes.
pub fn create_if_blank(place: &Place, options: &Options) -> Result<()> {
    let Some(empty) = file_for_blank(place, options)? else { return Ok(()) };
    if place.find()?.is_none() {
        let mut new = AtomicFile::at(place.clone(), false, false)?;
        return match io::Write::write_all(&mut new, &empty).and_then(|()| new.finish()) {
            // Another writer was first.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            created => Ok(created?),
        };
    }
    // Whoever made the empty file chose its owner, or still has it open, so it is filled and not replaced. The
    // lock keeps a second writer from doing the same over our first changes.
    let LockedFile { file, .. } = &LockedFile::open(place, true, options)?;
    if file.size()? == 0 {
        file.write_range(0, &empty).inspect_err(|_| drop(file.set_size(0)))?;
        file.sync_data()?;
    }
    Ok(())
}

pub(super) fn open_or_create(place: &Place, options: &Options) -> Result<Editor> {
    despite_rotation(place, || {
        create_if_blank(place, options).and_then(|()| open_editor(place, options))
    })
}

/// Fails if [`Editor::open_or_create`] is sure to, without writing or waiting for other readers.
pub fn check_editable_or_blank(place: &Place, options: &Options) -> Result<()> {
    despite_rotation(place, || match file_for_blank(place, options)? {
        Some(_) => Ok(()),
        None => check_editable(place, options),
    })
}

/// A rotation can take the file away, or empty it, between any two steps of `work`, which then starts again.
fn despite_rotation<T>(place: &Place, work: impl Fn() -> Result<T>) -> Result<T> {
    const TRIES: usize = 100;
    let is_rotation = |error: &Error| match error.as_io() {
        Some(error) => error.kind() == io::ErrorKind::NotFound,
        None => error.kind() == ErrorKind::NotBestiary && is_blank(place).unwrap_or(false),
    };
    (0..TRIES)
        .map(|_| work())
        .find(|done| !done.as_ref().is_err_and(is_rotation))
        .unwrap_or_else(work)
}

impl Editor {
    /// Like [`open`](Self::open), but a file that is missing, or has no bytes at all, first becomes an encrypted one with no
    /// plaintext. That stays even if nothing is committed.
    pub fn open_or_create(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        open_or_create(&Place::resolve_target(path.as_ref())?, options)
    }
}
