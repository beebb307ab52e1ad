//! What all the steps of a restore share.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use bestiary_base::{Error, Result, locked};
use bestiary_disk::Protected;

use crate::exclusions::Exclusions;
use crate::meter::Meter;
use crate::summary::{Change, Summary};
use crate::tree::Tree;
use crate::waiting::Waiting;

/// What [`restore`](crate::restore) brings back: at first, everything.
#[derive(Clone, Debug, Default)]
pub struct RestoreOptions {
    pub(super) only: Vec<PathBuf>,
    pub(super) excluded: Vec<String>,
    pub(super) dry_run: bool,
    pub(super) force: bool,
    pub(super) protected: Vec<PathBuf>,
}

impl RestoreOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a path within the folder to the only ones that are restored, each with all that is in it.
    pub fn only(mut self, path: impl Into<PathBuf>) -> Self {
        self.only.push(path.into());
        self
    }

    /// Leaves out what matches this pattern, which is as in [`SyncOptions::exclude`](crate::SyncOptions::exclude).
    pub fn exclude(mut self, pattern: impl Into<String>) -> Self {
        self.excluded.push(pattern.into());
        self
    }

    /// Only reports what would be done.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Replaces even a file that is newer than its encrypted copy.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    /// Never replaces this file, which holds a credential.
    pub fn protect(mut self, path: impl Into<PathBuf>) -> Self {
        self.protected.push(path.into());
        self
    }
}

pub(super) struct Restoring<'a> {
    pub(super) how: &'a RestoreOptions,
    pub(super) exclusions: Exclusions,
    pub(super) target: Tree,
    pub(super) protected: Protected,
    pub(super) meter: Meter,
    pub(super) waiting: Waiting<(PathBuf, Change)>,
    pub(super) summary: Mutex<Summary>,
}

impl Restoring<'_> {
    pub(super) fn note(&self, path: &Path, outcome: Result<Option<Change>>) {
        locked(&self.summary).note(path, outcome);
    }

    pub(super) fn on_named(&self, (path, change): (PathBuf, Change), named: Result<()>) {
        self.note(&path, named.map(|()| Some(change)).map_err(explaining_a_taken_name));
    }

    /// Gives the files that are waiting their names, unless the work has been stopped.
    pub(super) fn finish_files(&self) -> Result<()> {
        self.meter.verdict().map(|()| self.waiting.flush(&|note, named| self.on_named(note, named)))
    }
}

/// For a name that the target's file system takes for another, as one does that ignores case.
pub(super) fn taken_name() -> Error {
    let message =
        "the target cannot tell this name from another that is there, so it was not restored";
    io::Error::new(io::ErrorKind::AlreadyExists, message).into()
}

/// A name that was free when the target was listed has since been given under another spelling.
pub(super) fn explaining_a_taken_name(error: Error) -> Error {
    if error.as_io().is_some_and(|error| error.kind() == io::ErrorKind::AlreadyExists) {
        taken_name()
    } else {
        error
    }
}
