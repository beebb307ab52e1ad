//! Making pending changes durable with one write and one sync, as a frame of the file's log.
//!
//! `docs/storage.md` describes the steps under "Logging".

use std::io;

use bestiary_disk::names::SideFile;

use super::leftovers::KnownVersion;
use super::pending::Pending;
use super::recovery::carry_out::retire_log;
use super::writer::{OpenLog, State, Writer};
use crate::Result;
use crate::format::overlay::Overlay;
use crate::side::journal::transaction_id;
use crate::side::log::{Preamble, frame_size};

/// The logged changes stay in memory until their checkpoint, which is due once they take this much.
const IN_MEMORY: usize = 16 << 20;
/// The most zeros that are set aside at a time. A frame that is written over zeros leaves the log's size
/// alone, so its sync need not wait for the file system's own journal.
const AHEAD: u64 = 1 << 20;

/// Moves `pending` into the log. Returns false, and does nothing, if that takes a checkpoint instead.
pub(super) fn log(writer: &mut Writer, pending: &mut Pending) -> Result<bool> {
    let room = match &writer.state {
        _ if writer.reader.overlay.as_ref().map_or(0, Overlay::memory) >= IN_MEMORY => {
            return Ok(false);
        }
        _ if pending.starts_holes(writer) => return Ok(false),
        State::Clean => u64::MAX,
        State::Logging(open) => open.log.limit() - open.log.end,
        _ => return Ok(false),
    };
    let change = pending.as_change(writer)?.filter(|change| frame_size(change.len()) <= room);
    let Some(change) = change else { return Ok(false) };
    writer.locked.check_owner()?;
    if pending.len() > writer.reader.len() {
        writer.check_growth(pending.len())?;
    }
    if let State::Clean = writer.state {
        start(writer)?;
    }
    append(writer, &change, pending.memory() as u64)?;
    pending.clear(writer);
    Ok(true)
}

fn start(writer: &mut Writer) -> Result<()> {
    let (file, root, id) = (writer.reader.file.clone(), &writer.reader.root, transaction_id()?);
    let preamble =
        Preamble { id, layout: root.layout, root_salt: root.salt, header: file.header.clone() };
    let (log, bytes) = preamble.sign(file);
    let file = writer.known().start(SideFile::Log, |file| {
        file.write_range(0, &bytes)?;
        file.sync_data()?;
        Ok(file)
    })?;
    // From here on the header may have the id, even if writing it fails, so the log must be ended.
    writer.state = State::Logging(OpenLog { size: log.end, log, file, changed: 0 });
    Ok(writer.locked.set_id(&id)?)
}

/// After a failure nobody knows what the log holds at its end, so the caller must leave `Logging`.
fn append(writer: &mut Writer, change: &[u8], changed: u64) -> Result<()> {
    let State::Logging(open) = &mut writer.state else { unreachable!("the log has been started") };
    let (at, (salt, mut frame)) = (open.log.end, open.log.seal(change)?);
    let end = at + frame.len() as u64;
    if end > open.size {
        open.size = open.log.limit().min(end + end.min(AHEAD));
        frame.resize((open.size - at) as usize);
    }
    open.file.write_range(at, &frame)?;
    open.file.sync_data()?;

    KnownVersion::of(&writer.reader, &writer.locked).check_undisturbed()?;
    if !writer.locked.holds(SideFile::Log)? {
        return Err(io::Error::other("the file's log was moved or removed while in use").into());
    }
    open.changed += changed;
    assert!(
        open.log.advance(salt, change, &mut writer.reader.overlay),
        "our own changes keep the rules"
    );
    Ok(())
}

/// Ends a log that has no frame, and so needs no checkpoint.
pub(super) fn end_empty(writer: &mut Writer) -> Result<()> {
    writer.known().check_undisturbed()?;
    writer.state.log().map_or(Ok(()), |open| writer.locked.clear_id(&open.log.base.id))?;
    if let Some(OpenLog { log, .. }) = writer.state.leave(State::Clean) {
        // The log is stale now, and harmless if it stays.
        drop(retire_log(&writer.locked, &log.base.id, log.ends_in_lost_frame));
    }
    Ok(())
}
