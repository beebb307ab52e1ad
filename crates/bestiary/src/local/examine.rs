//! Choosing among a file's header, its journal and its log.

use std::sync::Arc;

use super::directory::{Directory, Sidecar};
use super::recovery::judge;
use super::replay::{Replay, belongs};
use super::scene::{Claim, Scene};
use super::view::View;
use crate::format::journal::Unverified;
use crate::format::record::Unlocked;
use crate::store::Store;
use crate::{Error, ErrorKind, Options, Result};

/// What decides the content of a file.
pub(crate) enum Found {
    /// Any journal or log beside a finished file is stale, and is never read.
    Finished(Arc<Unlocked>),
    Interrupted(Box<View>),
    Logged(Box<Replay>),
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
        if scene.finished().is_ok() {
            return Ok(Self { journal: None, log: None });
        }
        let log = scene.beside(Sidecar::Log, |log| Ok(belongs(scene, &*log)?.then_some(log)))?;
        let journal = scene.beside(Sidecar::Journal, Unverified::read)?;
        match journal.map(|start| judge(scene, start)) {
            Some(Err(error)) if error.kind() == ErrorKind::Io => Err(error),
            journal => Ok(Self { journal, log: log.flatten() }),
        }
    }

    /// Whether the journal is that of a checkpoint with its mark, which needs the log no longer.
    pub(crate) fn is_checkpointed(&self) -> bool {
        matches!(&self.journal, Some(Ok(view)) if view.journal.is_checkpoint && view.committed)
    }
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
    let replay = |log, journal| {
        let replay = Replay::of(&scene, log, journal)?;
        replay.check(&scene, &replay.base).map(|()| Found::Logged(replay.into()))
    };
    match (view, log) {
        // Under a torn header, the journal may be one that outlived the commit before the log began.
        (Some(view), Some(log)) if scene.claim(&view.journal.update.id) == Claim::Torn => {
            match replay(log, Some(Err(trouble))) {
                Ok(Found::Logged(replay))
                    if replay.overlay.is_some() && replay.log.base.id != view.journal.update.id =>
                {
                    Ok(Found::Logged(replay))
                }
                Err(error) if error.kind() == ErrorKind::Io => Err(error),
                _ => Ok(Found::Interrupted(view.into())),
            }
        }
        (Some(view), _) => Ok(Found::Interrupted(view.into())),
        (None, Some(log)) => replay(log, journal),
        (None, None) => Err(match journal {
            Some(Err(fault)) => fault,
            Some(Ok(_)) if scene.header.is_ok() => log_is_missing(),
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
