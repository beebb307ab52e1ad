//! A file under an exclusive lock, with every change that is durable: those committed, and any in its log.

use std::io;

use bestiary_base::Diagnosis;
use bestiary_disk::File;

use super::leftovers::KnownVersion;
use super::locked::LockedFile;
use super::sectors::Sectors;
use crate::format::FEWEST_HOLES;
use crate::format::layout::{DATA, Layout, check_len, span};
use crate::side::log::Log;
use crate::{Error, Reader, Result, VersionId};

/// Dropping it checkpoints its log.
pub(crate) struct Writer {
    /// It shows the logged changes too.
    pub(super) reader: Reader<Sectors>,
    pub(super) locked: LockedFile,
    pub(super) state: State,
    /// Whether a long gap may give the file its first holes.
    pub(super) allows_holes: bool,
}

/// The top of this module has the diagram.
pub(super) enum State {
    /// The header has no id, and the file stands alone.
    Clean,
    /// The header has the log's id, and the log takes frames.
    Logging(OpenLog),
    /// The header may have the log's id, and the log takes no more frames. It was found, or nobody knows what
    /// it holds at its end, or its checkpoint has been begun.
    CheckpointDue(OpenLog),
    /// The file needs its journal. If a commit returns in this state, only opening the file again helps.
    MidCommit(Error),
    /// A commit or a sync has failed, and done no harm. Nothing goes on until the caller has dealt with that.
    Failed(Error, Option<OpenLog>),
}

pub(super) struct OpenLog {
    pub(super) log: Log,
    pub(super) file: File,
    /// With the zeros that have been set aside.
    pub(super) size: u64,
    /// The bytes of the records that its frames have changed. One may be counted twice.
    pub(super) changed: u64,
}

impl State {
    /// Between commits, with no more frames to come.
    pub(super) fn at_rest(log: Option<OpenLog>) -> Self {
        log.map_or(Self::Clean, Self::CheckpointDue)
    }

    /// Moves on to `next`, and hands over any log.
    pub(super) fn leave(&mut self, next: Self) -> Option<OpenLog> {
        match std::mem::replace(self, next) {
            Self::Logging(log) | Self::CheckpointDue(log) | Self::Failed(_, Some(log)) => Some(log),
            _ => None,
        }
    }

    pub(super) fn log(&self) -> Option<&OpenLog> {
        match self {
            Self::Logging(log) | Self::CheckpointDue(log) | Self::Failed(_, Some(log)) => Some(log),
            _ => None,
        }
    }
}

impl Writer {
    /// Fails if the writer may not be used.
    pub(super) fn check(&self) -> Result<()> {
        match &self.state {
            State::MidCommit(error) | State::Failed(error, _) => Err(error.repeat()),
            _ => Ok(()),
        }
    }

    /// Runs a commit or a sync, and refuses further use if that fails.
    pub(super) fn attempt(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.check()?;
        work(self).inspect_err(|error| {
            self.state = match self.state {
                State::MidCommit(_) => State::MidCommit(error.repeat()),
                _ => State::Failed(error.repeat(), self.state.leave(State::Clean)),
            }
        })
    }

    /// Lifts that refusal, unless the file was left in mid-commit.
    pub(super) fn resume(&mut self) -> Result<()> {
        if let State::Failed(..) = self.state {
            self.state = State::at_rest(self.state.leave(State::Clean));
        }
        self.check()
    }

    /// The last version committed, whatever has been logged since.
    pub(crate) fn version(&self) -> VersionId {
        self.reader.file.version(&self.reader.root.salt)
    }

    /// Lets go of the file, and leaves any log to whoever opens it next.
    pub(crate) fn abandon(mut self) {
        self.state = State::Clean;
    }

    pub(super) fn known(&self) -> KnownVersion<'_> {
        KnownVersion {
            has_log: self.state.log().is_some(),
            ..KnownVersion::of(&self.reader, &self.locked)
        }
    }

    /// The one estimate of the room on the disk that a commit takes. The file is to hold `len` bytes of
    /// plaintext, of which some are `written`. The journal keeps those that are `overwritten`, and a temporary file
    /// those that are `staged`.
    pub(super) fn room_for(
        &self,
        len: u64,
        written: u64,
        overwritten: u64,
        staged: u64,
    ) -> Result<u64> {
        let old = self.reader.root.layout;
        let new = Layout { len: check_len(Some(len))?, ..old };
        let mut growth = new.size().saturating_sub(old.size());
        // On Windows, a hole takes as much room as any other bytes.
        if cfg!(unix) && (self.allows_holes || self.reader.file.header.has_holes) {
            let most = 2 * span(&new.root()) as u64 + FEWEST_HOLES * DATA as u64 + written;
            let filling = if self.reader.file.header.has_holes { overwritten } else { 0 };
            growth = growth.min(most) + filling.min(old.len);
        }
        Ok(growth.saturating_add(overwritten.min(old.len)).saturating_add(staged))
    }

    /// Fails if the disk lacks that room. Finding that out by filling it would harm other programs.
    pub(super) fn check_room(&self, needed: u64) -> Result<()> {
        let free =
            (needed > 0).then(|| self.locked.place.dir.space()).flatten().map(|space| space.free);
        let Some(free) = free.filter(|&free| needed > free) else { return Ok(()) };
        let message =
            format!("the change needs {needed} more bytes, and the disk has space for only {free}");
        Err(io::Error::new(io::ErrorKind::StorageFull, message).into())
    }

    /// The same for the file's own growth alone.
    pub(super) fn check_growth(&self, len: u64) -> Result<()> {
        self.check_room(self.room_for(len, 0, 0, 0)?)
    }
}
