//! Choosing among a file's header, its journal and its log.

use std::sync::Arc;

use super::directory::{Directory, Sidecar};
use super::recovery::judge;
use super::replay::{Replay, belongs};
use super::scene::{Claim, Scene, has_root};
use super::view::View;
use crate::format::journal::{Unverified, Update};
use crate::format::log::{Preamble, is_blank, places_of_ids};
use crate::format::record::Unlocked;
use crate::format::{bytes_apart, field, unless_unsound};
use crate::source::fetch;
use crate::store::Store;
use crate::{Error, ErrorKind, Options, Result};

/// What decides the content of a file.
pub(crate) enum Found {
    /// Any journal or log beside a finished file is stale, and is never read.
    Finished(Arc<Unlocked>),
    Interrupted(Box<View>),
    Logged(Box<Replay>),
}

impl Found {
    /// The header and keys that the file has, or will have once it is recovered.
    pub(crate) fn file(&self) -> &Arc<Unlocked> {
        match self {
            Self::Finished(file) => file,
            Self::Interrupted(view) => view.file(),
            Self::Logged(replay) => &replay.log.file,
        }
    }
}

/// What lies beside a file whose header is torn or has an id.
pub(crate) struct Beside {
    /// The file as its journal shows it, or why that journal does not apply.
    pub(crate) journal: Option<Result<View>>,
    pub(crate) log: Option<Arc<dyn Store>>,
}

impl Beside {
    /// It finds nothing beside a finished file.
    pub(crate) fn of(scene: &Scene<'_>) -> Result<Self> {
        let Err(trouble) = scene.finished() else { return Ok(Self { journal: None, log: None }) };
        let log = scene.beside(Sidecar::Log, |log| Ok(belongs(scene, &*log)?.then_some(log)))?;
        let log = log.flatten();
        let journal = scene.beside(Sidecar::Journal, Unverified::read)?;
        match journal.map(|start| judge(scene, start)) {
            Some(Err(error)) if error.kind() == ErrorKind::Io => Err(error),
            Some(Ok(view)) if is_outlived(scene, &view, log.as_ref())? => {
                Ok(Self { journal: Some(Err(trouble)), log })
            }
            // Any log is then from before this update.
            Some(Ok(view)) if !view.journal.is_checkpoint => {
                Ok(Self { journal: Some(Ok(view)), log: None })
            }
            journal => Ok(Self { journal, log }),
        }
    }

    /// Whether the journal is that of a checkpoint with its mark, which needs the log no longer.
    pub(crate) fn is_checkpointed(&self) -> bool {
        matches!(&self.journal, Some(Ok(view)) if view.journal.is_checkpoint && view.committed)
    }
}

/// Under a torn header, a journal that seems to apply may be one that stayed behind from a commit before
/// the log began. The log then decides, if it has or had any frame.
fn is_outlived(scene: &Scene<'_>, view: &View, log: Option<&Arc<dyn Store>>) -> Result<bool> {
    let Update { id, old_root_salt, new_size, new_root_salt, .. } = view.journal.update;
    let Some(log) = log.filter(|_| scene.claim(&id) == Claim::Torn) else { return Ok(false) };
    if is_rotted_rival(view, &**log)? {
        return Ok(true);
    }
    let replay = unless_unsound(Replay::of(scene, log.clone(), None))?;
    let Some(replay) = replay.filter(|replay| !replay.is_empty()) else { return Ok(false) };
    let base = &replay.log.base;
    // An update that started from the log's base and reached the file came after the log.
    let is_later = old_root_salt == base.root_salt
        && has_root(&**scene.store, &base.header, new_size, new_root_salt)?;
    Ok(base.id != id && !is_later)
}

/// Whether `log` has begun a frame, is not the journal's own, and has no preamble that holds. Nothing then
/// says which of the two came first.
fn is_rotted_rival(view: &View, log: &dyn Store) -> Result<bool> {
    let (file, size) = (view.file(), log.size()?);
    let [id, repeated, _] = places_of_ids(file.header.len());
    let is_journal_s = |at| -> Result<bool> {
        let theirs = &view.journal.update.id;
        Ok(at + 16 <= size && bytes_apart(&field::<16>(&fetch(log, at..at + 16)?, 0), theirs) <= 1)
    };
    if is_blank(log)? || is_journal_s(id)? || is_journal_s(repeated)? {
        return Ok(false);
    }
    let verified = Preamble::read(log)?.map(|preamble| preamble.verify(log, file.keys.clone()));
    Ok(verified.transpose()?.flatten().is_none())
}

/// Opens the header, or a copy of it in the journal or the log. Nothing is written.
pub(crate) fn examine(
    store: &Arc<dyn Store>,
    directory: &dyn Directory,
    options: &Options,
) -> Result<Found> {
    let scene = Scene::of(store, directory, options, false)?;
    let trouble = match scene.finished() {
        Ok(header) => return Ok(Found::Finished(Unlocked::open(header, &options.keyring)?.into())),
        Err(trouble) => trouble,
    };
    let Beside { journal, log } = Beside::of(&scene)?;
    let (view, journal) = match journal {
        Some(Ok(view)) if !view.needs_log() => (Some(view), None),
        journal => (None, journal),
    };
    match (view, log) {
        (Some(view), _) => Ok(Found::Interrupted(view.into())),
        (None, Some(log)) => {
            let replay = Replay::of(&scene, log, journal)?;
            replay.check(&scene, &replay.base)?;
            replay.warn(&scene);
            Ok(Found::Logged(replay.into()))
        }
        (None, None) => Err(match journal {
            Some(Err(fault)) => fault,
            Some(Ok(_)) if scene.header.is_ok() => log_is_missing(),
            _ if scene.ignores(Sidecar::Journal) || scene.ignores(Sidecar::Log) => trouble
                .with_hint(
                    "the journal or log beside it is another user's, and is ignored; that user can \
                 recover the file by opening it",
                )
                .repairable(),
            _ => trouble,
        }),
    }
}

/// For the journal of a checkpoint that had not happened yet.
pub(crate) fn log_is_missing() -> Error {
    let message = "an update of this file was interrupted, and its log is not at hand";
    Error::new(ErrorKind::Interrupted, message)
        .with_hint(
            "the log is where the file was then; put it beside the file as NAME.bestiary-log",
        )
        .repairable()
}
