//! Deciding whether a journal applies to a file, and undoing or finishing its update.

use std::io;

use super::directory::{Directory, Sidecar};
use super::scene::{Claim, Scene, has_root, is_unreadable};
use super::view::View;
use crate::format::header::{Header, TRANSACTION_AT, TransactionId};
use crate::format::journal::{Extent, Journal, Unverified, Update, copy};
use crate::format::layout::{Layout, SECTOR};
use crate::format::log::Preamble;
use crate::format::record::Unlocked;
use crate::format::{bytes_apart, unless_unsound};
use crate::source::{Section, fetch};
use crate::store::{Appender, Store};
use crate::sys::is_bad_sector;
use crate::{Reader, Result, Source};

/// The file as recovery with a journal would leave it, if that journal applies. `start` is nothing if the
/// journal does not even begin like one.
pub(super) fn judge(scene: &Scene<'_>, start: Option<Unverified>) -> Result<View> {
    let Scene { store, options, .. } = *scene;
    let unusable = |why| scene.unusable(Sidecar::Journal, why);
    let start = start.ok_or_else(|| unusable("is damaged"))?;
    let has_id = match scene.claim(&start.update.id) {
        Claim::Whole => true,
        Claim::Torn if has_either_root(&start, &**store)? => false,
        Claim::Torn => return Err(unusable("does not fit it")),
        Claim::Other => return Err(unusable("belongs to another update")),
    };
    if !start.headers.iter().any(|header| scene.may_have(header)) {
        return Err(unusable("belongs to another file"));
    }
    let keys = start.unlock(&options.keyring)?;
    let journal = start.verify(keys)?.ok_or_else(|| unusable("is damaged"))?;
    let view = View::new(journal, store.clone())?;
    let fits = store.size()? >= view.size()?
        && (!view.committed || was_written_to(&view.journal, &**store, has_id)?)
        && unless_unsound(Reader::unlocked(&view, view.file().clone(), &options.work))?
            .is_some_and(|reader| reader.root.salt == view.root_salt());
    if !fits {
        return Err(unusable("does not fit it"));
    }
    // In a change of keys, the header that the file is left with decides who may open it.
    view.file().header.unlock(&options.keyring)?;
    Ok(view)
}

/// Makes the file what `view` shows, and removes its journal.
pub(crate) fn settle(view: &View, store: &dyn Store, directory: &dyn Directory) -> Result<()> {
    recover(&view.journal, store, directory)?;
    // The journal is stale now, and harmless if it stays.
    drop(directory.remove(Sidecar::Journal));
    Ok(())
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
pub(crate) fn recover(
    journal: &Journal,
    target: &dyn Store,
    directory: &dyn Directory,
) -> Result<bool> {
    // A writer that was killed may not have synced its mark or its id. Each is synced before we act
    // on it, or a power cut could take back what we saw.
    journal.store.sync()?;
    let committed = journal.is_committed()?;
    let header = &journal.file(committed).header;
    let found = mend_header(target, header, &journal.update.id)?;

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
    // The log of a checkpoint that has been undone is still needed, and so is its id.
    if committed || !journal.is_checkpoint {
        conclude(journal, target, directory, |log| ends_in_lost_frame(log, journal.file(false)))?;
    }
    Ok(committed)
}

/// Writes `header` with `id` in it, unless the file has a sound header with that id, and syncs the file.
/// Returns the sound header that it had, if any.
pub(super) fn mend_header(
    target: &dyn Store,
    header: &Header,
    id: &TransactionId,
) -> Result<Option<Header>> {
    let found = match Header::read(&mut Section(target, 0..target.size()?)) {
        Err(error) if error.as_io().is_some_and(is_bad_sector) => None,
        read => unless_unsound(read)?,
    };
    if found.as_ref().is_none_or(|found| found.transaction != *id) {
        // Only the sectors that are wrong, since each write may tear. A tear in a sound sector, beside
        // a version number that has rotted, would look like a file of a newer format.
        let bytes = header.bytes_with_id(id);
        for (at, sector) in (0..).step_by(SECTOR as usize).zip(bytes.chunks(SECTOR as usize)) {
            match fetch(target, at..at + SECTOR) {
                Ok(found) if found == sector => {}
                Err(error) if !is_bad_sector(&error) => return Err(error.into()),
                _ => target.write_range(at, sector)?,
            }
        }
    }
    target.sync()?;
    Ok(found)
}

/// Clears the id of an update that is over. A checkpoint's log goes first, since a log with frames that
/// outlived its id could later be applied under a torn header. It is set aside if `must_keep` says so.
pub(crate) fn conclude(
    journal: &Journal,
    target: &dyn Store,
    directory: &dyn Directory,
    must_keep: impl FnOnce(&dyn Store) -> Result<bool>,
) -> Result<()> {
    if journal.is_checkpoint {
        let id = &journal.update.id;
        if let Some(log) = directory.open(Sidecar::Log)?
            && Preamble::id_of(&*log)? == Some(*id)
        {
            retire_log(directory, id, must_keep(&*log)?)?;
        }
        // Even if the log is gone, since an earlier process may have removed it without a sync.
        directory.sync()?;
    }
    Ok(set_id(target, &[0; 16])?)
}

/// Removes a log that has ended. One with a frame that could not be read is renamed instead, since it
/// may hold the only copy of a synced change.
pub(crate) fn retire_log(
    directory: &dyn Directory,
    id: &TransactionId,
    has_lost_frame: bool,
) -> io::Result<()> {
    if has_lost_frame {
        directory.set_aside(Sidecar::Log, id)
    } else {
        directory.remove(Sidecar::Log)
    }
}

/// Whether a log has more than its good frames. The process that began its checkpoint knew, and is gone.
fn ends_in_lost_frame(log: &dyn Store, file: &Unlocked) -> Result<bool> {
    let read = || {
        let start = Preamble::read(log)?.map(|preamble| preamble.verify(log, file.keys.clone()));
        start.transpose()?.flatten().map(|mut start| start.replay(log)).transpose()
    };
    match read() {
        Err(error) if is_unreadable(&error) => Ok(true),
        frames => Ok(frames?.is_none_or(|frames| frames.has_lost_frame || frames.damage.is_some())),
    }
}

/// Writes the transaction id into the header, and makes that last.
#[cfg_attr(test, track_caller)]
pub(crate) fn set_id(target: &dyn Store, id: &TransactionId) -> io::Result<()> {
    target.write_range(TRANSACTION_AT as u64, id)?;
    target.sync()
}
