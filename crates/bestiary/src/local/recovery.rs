//! Deciding whether a journal applies to a file, and undoing or finishing its update.

use std::io;
use std::sync::Arc;

use super::directory::Directory;
use super::view::View;
use crate::format::header::{Header, TRANSACTION_AT, TransactionId, Unchecked};
use crate::format::journal::{Extent, Journal, Unverified, Update, copy};
use crate::format::layout::{Layout, SECTOR};
use crate::format::mend::MendedHeader;
use crate::format::record::{Unlocked, salt_of};
use crate::format::{Salt, bytes_apart, unless_unsound};
use crate::source::{Section, fetch};
use crate::store::{Appender, Store};
use crate::sys::is_bad_sector;
use crate::{Error, ErrorKind, Options, Reader, Result, Source};

pub(super) enum Found {
    /// Any journal beside a finished file is stale, and is never read.
    Finished(Arc<Unlocked>),
    Interrupted(Box<View>),
}

/// Opens the header, or the journal's copy of it. Nothing is written.
///
/// If the user `suspects_rot`, the header is taken as a search mends it, and its id may have one wrong
/// byte.
pub(super) fn examine(
    store: &Arc<dyn Store>,
    directory: &dyn Directory,
    options: &Options,
    suspects_rot: bool,
) -> Result<Found> {
    let size = store.size()?;
    let checked = Unchecked::read(&mut Section(&**store, 0..size))
        .and_then(|header| header.check().map(|()| header));
    let mut header = match checked {
        Ok(header) => Ok(header.parse()?),
        Err(torn) if torn.as_io().is_some_and(is_bad_sector) => Err(torn),
        Err(error) if error.kind() == ErrorKind::Io => return Err(error),
        Err(torn) => Err(torn),
    };
    // The search is slow, and without a journal its result would change nothing here.
    if suspects_rot && header.is_err() && !matches!(directory.journal(), Ok(None)) {
        match MendedHeader::of(&**store, &options.work) {
            // If the search failed, this is the header as found with its checksum computed again.
            // It is used only if its HMAC holds.
            Ok(mended)
                if !mended.is_guess()
                    || unless_unsound(mended.header.unlock(&options.keyring))?.is_some() =>
            {
                header = Ok(mended.header)
            }
            Err(error) if error.kind() == ErrorKind::Unsupported => return Err(error),
            Err(error) if error.as_io().is_some_and(|error| !is_bad_sector(error)) => {
                return Err(error);
            }
            _ => {}
        }
    }
    // A torn write cannot make a newer format version, so no journal may overwrite a header with one.
    let header = match header {
        Err(newer) if newer.kind() == ErrorKind::Unsupported => return Err(newer),
        header => header,
    };
    let id = header.as_ref().ok().map(|header| header.transaction);
    let trouble = match header.and_then(Header::finished) {
        Ok(header) => return Ok(Found::Finished(Unlocked::open(header, &options.keyring)?.into())),
        Err(trouble) => trouble,
    };
    let journal = directory.journal().map_err(Error::from);
    let start = match journal.and_then(|journal| journal.map(Unverified::read).transpose()) {
        Ok(Some(start)) => start,
        Ok(None) => return Err(trouble),
        // Rot can be mended without a journal. An id of several bytes is a real update, which needs it.
        Err(error)
            if suspects_rot
                && is_unreadable(&error)
                && id.is_some_and(|id| bytes_apart(&id, &[0; 16]) <= 1) =>
        {
            return Err(trouble);
        }
        Err(error) => return Err(error),
    };
    let unusable = |why: &str| match id {
        Some(_) => Error::new(
            ErrorKind::Interrupted,
            format!("an update of this file was interrupted, and the journal beside it {why}"),
        )
        .repairable(),
        None => trouble.repeat(),
    };

    let start = start.ok_or_else(|| unusable("is damaged"))?;
    // An id that was being set or cleared may be partly zeros. A whole id has none.
    let wrong = Vec::from_iter(
        id.iter().flatten().zip(&start.update.id).filter(|(found, right)| found != right),
    );
    let has_id = id.is_some() && wrong.len() <= usize::from(suspects_rot);
    if !has_id && wrong.iter().any(|(found, _)| **found != 0) {
        return Err(unusable("belongs to another update"));
    }
    if !has_id && !has_either_root(&start, &**store)? {
        return Err(unusable("does not fit it"));
    }
    let keys = start.unlock(&options.keyring)?;
    let journal = start.verify(keys)?.ok_or_else(|| unusable("is damaged"))?;
    let view = View::new(journal, store.clone())?;
    let fits = size >= view.size()?
        && (!view.committed || was_written_to(&view.journal, &**store, has_id)?)
        && unless_unsound(Reader::unlocked(&view, view.file().clone(), &options.work))?
            .is_some_and(|reader| reader.root.salt == view.root_salt());
    if !fits {
        return Err(unusable("does not fit it"));
    }
    // In a change of keys, the header that the file is left with decides who may open it.
    view.file().header.unlock(&options.keyring)?;
    Ok(Found::Interrupted(view.into()))
}

/// Whether a journal could not be read, for its permissions or for a bad sector.
pub(super) fn is_unreadable(error: &Error) -> bool {
    error.as_io().is_some_and(|error| {
        is_bad_sector(error) || error.kind() == io::ErrorKind::PermissionDenied
    })
}

/// Opens a file under an exclusive lock, and puts right any interrupted update.
pub(crate) fn recovered(
    store: &Arc<dyn Store>,
    directory: &dyn Directory,
    options: &Options,
) -> Result<Arc<Unlocked>> {
    match examine(store, directory, options, false)? {
        Found::Finished(file) => Ok(file),
        Found::Interrupted(view) => {
            // The caller may have pinned the very version that recovery would undo.
            options.expected_version().check(view.version())?;
            settle(&view, &**store, directory).map(|()| view.file().clone())
        }
    }
}

/// Makes the file what `view` shows, and removes its journal.
pub(crate) fn settle(view: &View, store: &dyn Store, directory: &dyn Directory) -> Result<()> {
    recover(&view.journal, store)?;
    // The journal is stale now, and harmless if it stays.
    drop(directory.remove_journal());
    Ok(())
}

/// For a salvage or a repair: the file as recovery would leave it, if it needs recovering.
pub(crate) fn through_journal(
    store: &Arc<dyn Store>,
    directory: &dyn Directory,
    options: &Options,
) -> Result<Option<View>> {
    Ok(match examine(store, directory, options, true)? {
        Found::Finished(_) => None,
        Found::Interrupted(view) => Some(*view),
    })
}

/// Whether `target` has a root with this salt where a file of `size` bytes would have it.
fn has_root(target: &dyn Store, header: &Header, size: u64, salt: Salt) -> io::Result<bool> {
    let Ok(layout) = Layout::of_size(header.len(), size) else { return Ok(false) };
    let prefix = layout.root_prefix();
    Ok(prefix.end <= target.size()? && salt_of(&fetch(target, prefix)?) == salt)
}

/// Whether `target` has this update's old root or its new one. Under a torn header, that is what
/// tells this journal's file from a later version of it, or from something else altogether.
fn has_either_root(journal: &Unverified, target: &dyn Store) -> Result<bool> {
    let Update { old_size, new_size, old_root_salt, new_root_salt, .. } = journal.update;
    Ok(has_root(target, &journal.headers[0], old_size, old_root_salt)?
        || has_root(target, &journal.headers[0], new_size, new_root_salt)?)
}

/// Whether the update's records reached `target`. A commit mark says that they reached some file,
/// but a backup may have been copied over that one since, and finishing the update would cut it.
///
/// The new root is the proof. Only the cut can take that away, and the header then has the whole id,
/// which `has_id` says. The cut may spoil the last sector, but cannot bring back its old bytes.
/// A few wrong bytes among those are rot, and prove nothing.
fn was_written_to(journal: &Journal, target: &dyn Store, has_id: bool) -> io::Result<bool> {
    let Update { new_size, new_root_salt, .. } = journal.update;
    let header = &journal.file(true).header;
    let Ok(layout) = Layout::of_size(header.len(), new_size) else { return Ok(false) };
    let last = journal.last_sector().bytes.start.max(layout.root().start)..new_size;
    let judge = || {
        if has_root(target, header, new_size, new_root_salt)? {
            return Ok(true);
        }
        let covers = |old: &&Extent| old.bytes.start <= last.start && last.end <= old.bytes.end;
        let Some(old) = journal.extents.iter().find(covers).filter(|_| has_id) else {
            return Ok(false);
        };
        let kept_at = old.kept_at + last.start - old.bytes.start;
        let old_bytes = fetch(&*journal.store, kept_at..kept_at + last.end - last.start)?;
        Ok(2 * bytes_apart(&fetch(target, last.clone())?, &old_bytes) > old_bytes.len())
    };
    judge().or_else(|error| if is_bad_sector(&error) { Ok(has_id) } else { Err(error) })
}

/// Undoes the update, or finishes it if it is committed, and returns whether it was. It can be cut
/// short and run again any number of times. The journal is stale afterwards.
pub(crate) fn recover(journal: &Journal, target: &dyn Store) -> Result<bool> {
    // A writer that was killed may not have synced its mark or its id. Each is synced before we act
    // on it, or a power cut could take back what we saw.
    journal.store.sync()?;
    let committed = journal.is_committed()?;
    let header = &journal.file(committed).header;
    let found = match Header::read(&mut Section(target, 0..target.size()?)) {
        Err(error) if error.as_io().is_some_and(is_bad_sector) => None,
        read => unless_unsound(read)?,
    };
    if found.as_ref().is_none_or(|found| found.transaction != journal.update.id) {
        // Only the sectors that are wrong, since each write may tear. A tear in a sound sector, beside
        // a version number that has rotted, would look like a file of a newer format.
        let bytes = header.bytes_with_id(&journal.update.id);
        for (at, sector) in (0..).step_by(SECTOR as usize).zip(bytes.chunks(SECTOR as usize)) {
            match fetch(target, at..at + SECTOR) {
                Ok(found) if found == sector => {}
                Err(error) if !is_bad_sector(&error) => return Err(error.into()),
                _ => target.write_range(at, sector)?,
            }
        }
    }
    target.sync()?;

    let size = if committed { journal.update.new_size } else { journal.update.old_size };
    // Even a cut to the present size may rewrite the last sector.
    if target.size()? != size {
        target.set_size(size)?;
    }
    for Extent { bytes, kept_at } in journal.extents_to_restore(committed)? {
        copy(
            &*journal.store,
            kept_at..kept_at + bytes.end - bytes.start,
            &mut Appender(target, bytes.start),
        )?;
    }
    target.sync()?;
    // The header is written only now that the root is whole. If this write tears, that root is how
    // the next recovery knows that the journal is this file's.
    if found.is_some_and(|found| found.bytes() != header.bytes()) {
        target.write_range(0, &header.bytes_with_id(&journal.update.id))?;
        target.sync()?;
    }
    set_id(target, &[0; 16]).map(|()| committed).map_err(Error::from)
}

/// Writes the transaction id into the header, and makes that last.
#[cfg_attr(test, track_caller)]
pub(crate) fn set_id(target: &dyn Store, id: &TransactionId) -> io::Result<()> {
    target.write_range(TRANSACTION_AT as u64, id)?;
    target.sync()
}
