//! Making pending changes durable with one write and one sync, as a frame of the file's log.
//!
//! `docs/format.md` describes the steps under "Writing".

use std::io;

use super::committed::{Committed, LiveLog};
use super::pending::Pending;
use crate::Result;
use crate::format::journal::transaction_id;
use crate::format::log::{Preamble, frame_size};
use crate::format::overlay::Overlay;
use crate::local::directory::Sidecar;
use crate::local::recovery::{retire_log, set_id};

/// The logged changes stay in memory until their checkpoint, which is due once they take this much.
const IN_MEMORY: usize = 16 << 20;
/// The most zeros that are set aside at a time. A frame that is written over zeros leaves the log's size
/// alone, so its sync need not wait for the file system's own journal.
const AHEAD: u64 = 1 << 20;

/// Moves `pending` into the log. Returns false, and does nothing, if that takes a checkpoint instead.
pub(super) fn log(base: &mut Committed, pending: &mut Pending) -> Result<bool> {
    let is_full = base.reader.overlay.as_ref().map_or(0, Overlay::memory) >= IN_MEMORY;
    if is_full || base.log.as_ref().is_some_and(|live| !live.takes_frames) {
        return Ok(false);
    }
    let Some(change) = pending.as_change(base)? else { return Ok(false) };
    let size = frame_size(change.len());
    if base.log.as_ref().is_some_and(|live| live.log.end + size > live.log.limit()) {
        return Ok(false);
    }
    base.directory.check_owner()?;
    if pending.len() > base.reader.len() {
        base.check_room(pending.len(), 0)?;
    }
    if base.log.is_none() {
        start(base)?;
    }
    append(base, &change)?;
    pending.clear(base);
    Ok(true)
}

fn start(base: &mut Committed) -> Result<()> {
    let (file, root, id) = (base.reader.file.clone(), &base.reader.root, transaction_id()?);
    let preamble =
        Preamble { id, layout: root.layout, root_salt: root.salt, header: file.header.clone() };
    let (log, bytes) = preamble.sign(file);
    let store = base.site().start(Sidecar::Log, |store| {
        store.write_range(0, &bytes)?;
        store.sync()?;
        Ok(store)
    })?;
    // From here on the header may have the id, even if writing it fails, so the log must be ended.
    base.log =
        Some(LiveLog { size: log.end, log, store, takes_frames: false, has_lost_frame: false });
    Ok(set_id(base.store(), &id)?)
}

fn append(base: &mut Committed, change: &[u8]) -> Result<()> {
    let live = base.log.as_mut().expect("the log has been started");
    // After a failure nobody knows what the log holds at its end, so no frame may follow.
    live.takes_frames = false;
    let (at, (salt, mut frame)) = (live.log.end, live.log.seal(change)?);
    let end = at + frame.len() as u64;
    if end > live.size {
        live.size = live.log.limit().min(end + end.min(AHEAD));
        frame.resize((live.size - at) as usize);
    }
    live.store.write_range(at, &frame)?;
    live.store.sync()?;

    base.site().check_undisturbed()?;
    if !base.directory.holds(Sidecar::Log) {
        return Err(io::Error::other("the file's log was moved or removed while in use").into());
    }
    let live = base.log.as_mut().expect("the log has been started");
    live.takes_frames = live.log.advance(salt, change, &mut base.reader.overlay);
    assert!(live.takes_frames, "our own changes keep the rules");
    Ok(())
}

/// Ends a log that has no frame, and so needs no checkpoint.
pub(super) fn end_empty(base: &mut Committed) -> Result<()> {
    base.site().check_undisturbed()?;
    set_id(base.store(), &[0; 16])?;
    if let Some(LiveLog { log, has_lost_frame, .. }) = base.log.take() {
        // The log is stale now, and harmless if it stays.
        drop(retire_log(&*base.directory, &log.base.id, has_lost_frame));
    }
    Ok(())
}
