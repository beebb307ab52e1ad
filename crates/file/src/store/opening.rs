//! Opening a file by its name, which first puts right whatever a crash has left.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bestiary_disk::{Access, Kind, Place, is_bad_sector};

use super::editor::Editor;
use super::leftovers::KnownVersion;
use super::locked::LockedFile;
use super::locking::{Intent, lock};
use super::recovery::carry_out::{restore_base, settle};
use super::recovery::{Content, Findings};
use super::sectors::Sectors;
use super::transaction::end_log;
use super::writer::{OpenLog, State, Writer};
use crate::{LocalFile, Options, Reader, Result, Source};

const MOST_GROWTH_BY_A_READER: u64 = 256 << 20;

/// Opens and locks a local file, as [`recovered`] leaves it.
pub(super) fn open_writer(place: &Place, intent: Intent, options: &Options) -> Result<Writer> {
    recovered(lock(place, intent, options)?, intent, options)
}

/// Undoes or completes any interrupted update of a locked file, and checkpoints any log.
///
/// If that checkpoint fails, for a full disk or a damaged record, the log stays. The caller can then cut
/// or overwrite what is in the way.
pub(crate) fn recovered(locked: LockedFile, intent: Intent, options: &Options) -> Result<Writer> {
    let content = Findings::gather(&locked, Intent::Read, options)?.accept(options)?;
    let file = content.file().clone();
    intent.check(&file, options)?;
    // The caller may have pinned the very version that recovery would undo.
    content.check_pin(options)?;
    let (log, overlay) = match content {
        Content::Finished(_) => (None, None),
        Content::Journal(outcome) => settle(&outcome, &locked).map(|()| (None, None))?,
        Content::Log(replay) => {
            restore_base(&replay, &locked)?;
            let changed = replay.overlay.as_ref().map_or(0, |overlay| overlay.memory() as u64);
            (Some(OpenLog { log: replay.log, file: replay.file, size: 0, changed }), replay.overlay)
        }
    };
    let mut reader = Reader::unlocked(Sectors::new(locked.file.clone())?, file, &options.work)?
        .expecting(options)?;
    reader.overlay = overlay;
    let mut writer = Writer { reader, locked, state: State::at_rest(log), allows_holes: false };
    match end_log(&mut writer) {
        Err(error) if matches!(writer.state, State::MidCommit(_)) => Err(error),
        _ => Ok(writer),
    }
}

/// Opens a file without writing to it, and returns also whether it needs recovering.
pub(crate) fn read_only(locked: &LockedFile, options: &Options) -> Result<(Reader, bool)> {
    let content = Findings::gather(locked, Intent::Read, options)?.accept(options)?;
    let (keys, is_finished) = (content.file().clone(), matches!(content, Content::Finished(_)));
    let (file, overlay): (Arc<dyn Source>, _) = match content {
        Content::Finished(_) => (Arc::new(locked.file.clone()), None),
        Content::Journal(outcome) => (outcome.bytes, None),
        Content::Log(replay) => (replay.base, replay.overlay),
    };
    let mut reader =
        Reader::unlocked(LocalFile { file, log_to_salvage: None }, keys, &options.work)?;
    reader.overlay = overlay;
    Ok((reader, !is_finished))
}

/// The best that can be read of a file without writing to it, however damaged it is.
pub(crate) fn to_salvage(locked: &LockedFile, options: &Options) -> Result<LocalFile> {
    match Findings::gather(locked, Intent::Salvage, options) {
        Err(error) if error.as_io().is_some_and(is_bad_sector) => {
            Ok(LocalFile { file: Arc::new(locked.file.clone()), log_to_salvage: None })
        }
        findings => Ok(findings?.best_reading(options)),
    }
}

/// As [`Reader::open`].
pub fn open_reader(place: &Place, intent: Intent, options: &Options) -> Result<Reader> {
    let open = |options| -> Result<_> {
        let locked = lock(place, intent, options)?;
        let (reader, needs_recovery) = read_only(&locked, options)?;
        intent.check(&reader.file, options)?;
        if !needs_recovery {
            KnownVersion::of(&reader, &locked).tidy();
        }
        Ok((reader, needs_recovery))
    };
    let (reader, needs_recovery) = open(options)?;
    // A small log can ask for a terabyte of zeros, which a mere read should not write.
    if !needs_recovery || reader.len() > reader.root.layout.len + MOST_GROWTH_BY_A_READER {
        return reader.expecting(options);
    }
    // Try to recover the file, so that it stands on its own again. If we may not write, or another
    // reader holds it, that fails, and does no harm.
    drop(reader);
    let options = &options.without_warnings();
    let at_once = options.clone().lock_timeout(Duration::ZERO);
    drop(open_writer(place, Intent::Maintain, &at_once).map(Writer::abandon));
    open(options)?.0.expecting(options)
}

/// As [`Editor::open`].
pub fn open_editor(place: &Place, options: &Options) -> Result<Editor> {
    open_writer(place, Intent::Change, options).map(Editor::on)
}

/// Fails if [`open_editor`] is sure to, without writing or waiting for other readers.
pub fn check_editable(place: &Place, options: &Options) -> Result<()> {
    if place.status()?.kind != Kind::File {
        return open_editor(place, options).map(drop);
    }
    place.open(Access::Write)?;
    check_trust(place, options)
}

impl Editor {
    /// Opens and locks a local file, first undoing or completing any interrupted update.
    ///
    /// A file that only an age identity opens must be [trusted](crate::trust).
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        open_editor(&Place::resolve(path.as_ref())?, options)
    }
}

impl Reader {
    /// Opens a local file under a shared lock, which lasts until the reader is dropped.
    ///
    /// If an update was interrupted, this undoes or completes it, and it commits the changes in a log
    /// that a writer left behind. Where it cannot write, it reads through the journal or the log instead.
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        open_reader(&Place::resolve(path.as_ref())?, Intent::Read, options)
    }
}

impl LocalFile {
    /// Opens a file for [`salvage`](crate::salvage), however damaged it is. Nothing is written: if an
    /// interrupted update left a usable journal or a log, the file is read through that.
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        to_salvage(&lock(&Place::resolve(path.as_ref())?, Intent::Salvage, options)?, options)
    }
}

/// Opens a file without writing to it, and fails with [`Untrusted`](crate::ErrorKind::Untrusted) if an
/// [`Editor`] would.
pub fn check_trust(place: &Place, options: &Options) -> Result<()> {
    // Any warning is given when the file is opened in earnest.
    let (intent, options) = (Intent::ReadToChange, &options.without_warnings());
    let (reader, _) = read_only(&lock(place, intent, options)?, options)?;
    intent.check(&reader.file, options)?;
    reader.expecting(options).map(drop)
}
