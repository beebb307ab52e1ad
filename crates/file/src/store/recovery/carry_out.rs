//! The writing that a verdict calls for. `docs/storage.md` describes the steps under "Recovery".

use std::io;
use std::ops::Range;

use bestiary_disk::names::SideFile;
use bestiary_disk::{File, is_bad_sector};

use super::reading::{Outcome, Replay};
use crate::Result;
use crate::format::header::{Header, TransactionId};
use crate::format::layout::{SECTOR, aligned_pieces, push_merged};
use crate::format::record::Unlocked;
use crate::format::unless_unsound;
use crate::side::journal::{Extent, Journal};
use crate::side::log::Preamble;
use crate::source::{Section, fetch};
use crate::store::locked::{LockedFile, is_unreadable};

/// Makes the file what `outcome` shows, and removes its journal.
pub(crate) fn settle(outcome: &Outcome, locked: &LockedFile) -> Result<()> {
    // A repair that was killed may not have synced its journal's name, and the header is about to depend on it.
    locked.place.dir.sync_names()?;
    recover(&outcome.journal, locked)?;
    // The journal is stale now, and harmless if it stays.
    drop(locked.remove(SideFile::Journal));
    Ok(())
}

/// Makes the file the base of its log again, with the log's id in a sound header.
pub(crate) fn restore_base(replay: &Replay, locked: &LockedFile) -> Result<()> {
    // A writer that was killed may not have synced its last frame, or the names. They are synced
    // before we act on them, or a power cut could take back what we saw.
    replay.file.sync_data()?;
    locked.place.dir.sync_names()?;
    match &replay.checkpoint {
        Some(outcome) => recover(&outcome.journal, locked).map(drop),
        None => mend_header(&locked.file, &replay.log.file.header, &replay.log.base.id).map(drop),
    }
}

/// Undoes the update, or finishes it if it is committed, and returns whether it was. It can be cut
/// short and run again any number of times. The journal is stale afterwards.
pub(crate) fn recover(journal: &Journal, locked: &LockedFile) -> Result<bool> {
    let target = &locked.file;
    // A writer that was killed may not have synced its mark or its id. Each is synced before we act
    // on it, or a power cut could take back what we saw.
    journal.file.sync_data()?;
    let committed = journal.is_committed()?;
    let header = &journal.version(committed).header;
    let found = mend_header(target, header, &journal.update.id)?;

    let size = if committed { journal.update.new_size } else { journal.update.old_size };
    // Even a cut to the present size may rewrite the last sector.
    if target.size()? != size {
        target.set_size(size)?;
    }
    for Extent { bytes, kept_at } in journal.extents_to_restore(committed)? {
        for piece in aligned_pieces(bytes.clone(), 1 << 20) {
            let at = kept_at + piece.start - bytes.start;
            put_back(
                target,
                piece.start,
                &fetch(&journal.file, at..at + piece.end - piece.start)?,
            )?;
        }
    }
    target.sync_data()?;
    // The header is written only now that the root is whole. If this write tears, that root is how
    // the next recovery knows that the journal is this file's.
    if found.is_some_and(|found| found.bytes() != header.bytes()) {
        target.write_range(0, &header.bytes_with_id(&journal.update.id))?;
        target.sync_data()?;
    }
    // The log of a checkpoint that has been undone is still needed, and so is its id.
    if committed || !journal.is_checkpoint {
        conclude(journal, locked, |log| ends_in_lost_frame(log, journal.version(false)))?;
    }
    Ok(committed)
}

/// Writes old bytes, but no sector of zeros over zeros. That lies under a hole, and would take room on a disk that may be
/// full.
fn put_back(target: &File, start: u64, old: &[u8]) -> io::Result<()> {
    let part =
        |range: &Range<u64>| &old[(range.start - start) as usize..(range.end - start) as usize];
    let is_zeros = |bytes: &[u8]| bytes == [0; SECTOR as usize];
    let mut needed = Vec::new();
    for sector in aligned_pieces(start..start + old.len() as u64, SECTOR) {
        if !(is_zeros(part(&sector))
            && fetch(target, sector.clone()).is_ok_and(|now| is_zeros(&now)))
        {
            push_merged(&mut needed, sector);
        }
    }
    needed.iter().try_for_each(|range| target.write_range(range.start, part(range)))
}

/// Writes `header` with `id` in it, unless the file has a sound header with that id, and syncs the file.
/// Returns the sound header that it had, if any.
fn mend_header(target: &File, header: &Header, id: &TransactionId) -> Result<Option<Header>> {
    let found = match Header::read(&mut Section(target, 0..target.size()?)) {
        Err(error) if error.as_io().is_some_and(is_bad_sector) => None,
        read => unless_unsound(read)?,
    };
    let mut replaced = Vec::new();
    if found.as_ref().is_none_or(|found| found.transaction != *id) {
        // Only the sectors that are wrong, since each write may tear. A tear in a sound sector, beside
        // a version number that has rotted, would look like a file of a newer format.
        let bytes = header.bytes_with_id(id);
        for (at, sector) in (0..).step_by(SECTOR as usize).zip(bytes.chunks(SECTOR as usize)) {
            match fetch(target, at..at + SECTOR) {
                Ok(found) if found == sector => {}
                Err(error) if !is_bad_sector(&error) => return Err(error.into()),
                old => {
                    replaced.extend(old.map(|old| (at, old)));
                    target.write_range(at, sector)?;
                }
            }
        }
    }
    // What a failed sync should have covered may still be read back. The next recovery would take that for
    // durable, and go on to the records, so the old bytes are put back.
    target.sync_data().inspect_err(|_| {
        replaced.iter().for_each(|(at, old)| drop(target.write_range(*at, old)));
    })?;
    Ok(found)
}

/// Clears the id of an update that is over. A checkpoint's log goes first, since a log with frames that
/// outlived its id could later be applied under a torn header. It is set aside if `must_keep` says so.
pub(crate) fn conclude(
    journal: &Journal,
    locked: &LockedFile,
    must_keep: impl FnOnce(&File) -> Result<bool>,
) -> Result<()> {
    if journal.is_checkpoint {
        let id = &journal.update.id;
        if let Some(log) = locked.open_side(SideFile::Log)?
            && Preamble::id_of(&log)? == Some(*id)
        {
            retire_log(locked, id, must_keep(&log)?)?;
        }
        // Even if the log is gone, since an earlier process may have removed it without a sync.
        locked.place.dir.sync_names()?;
    }
    Ok(locked.clear_id(&journal.update.id)?)
}

/// Removes a log that has ended. One with a frame that could not be read is renamed instead, since it
/// may hold the only copy of a synced change.
pub(crate) fn retire_log(
    locked: &LockedFile,
    id: &TransactionId,
    has_lost_frame: bool,
) -> io::Result<()> {
    if has_lost_frame { locked.set_aside(SideFile::Log, id) } else { locked.remove(SideFile::Log) }
}

/// Whether a log has more than its good frames. The process that began its checkpoint knew, and is gone.
fn ends_in_lost_frame(log: &File, file: &Unlocked) -> Result<bool> {
    let read = || -> Result<_> {
        let start = Preamble::read(log)?.map(|preamble| preamble.verify(log, file.keys.clone()));
        let Some(mut start) = start.transpose()?.flatten() else { return Ok(true) };
        Ok(start.replay(log)?.damage.is_some() || start.ends_in_lost_frame)
    };
    match read() {
        Err(error) if is_unreadable(&error) => Ok(true),
        read => read,
    }
}
