//! One file's plaintext, which all the programs that have it open share.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use bestiary::{Editor, Error, Options, Reader, Result, Source, VersionId};
use rustix::io::Errno;

use crate::budget::Cost;
use crate::errors::refuse;

/// Changes leave memory once they take this much. At 8 MiB the editor would move them to a temporary
/// file, and so write them twice.
const BATCH: usize = 6 << 20;
/// Roughly the memory of an open file's header and keys.
const OVERHEAD: usize = 8 << 10;

/// The backing file is opened when it is needed and closed when it is idle, whatever programs do.
#[derive(Default)]
pub(crate) struct Content {
    state: State,
    /// The version that the backing file had when it was last closed, if it had one.
    last_version: Option<VersionId>,
    /// Whether the user has asked for one version, so that only our own changes may follow it.
    is_always_pinned: bool,
    /// How often it has been opened for writing.
    pub(crate) edits: u64,
}

#[derive(Default)]
enum State {
    #[default]
    Closed,
    Reading(Box<Reader>),
    Writing(Box<Writing>),
    Disk(Box<dyn Source>),
    /// Changes had to be given up. Programs that have the file open must not go on as if they were there.
    Lost,
}

pub(crate) struct Writing {
    editor: Editor,
    /// Whether a crash may lose the whole file, so that nothing need wait for the disk.
    is_hidden: bool,
    /// When the oldest change that is only in memory was made.
    unsaved_since: Option<Instant>,
    /// When closing it first failed, if it has.
    failing_since: Option<Instant>,
    /// The last version that was committed, and its length.
    committed: (VersionId, u64),
    /// The bytes of the records that the log has changed. One may be counted twice.
    logged: u64,
    /// It is dropped after the editor.
    _hold: Box<dyn Send + Sync>,
}

impl Content {
    pub(crate) fn of_disk(disk: Box<dyn Source>) -> Self {
        Self { state: State::Disk(disk), ..Self::default() }
    }

    pub(crate) fn expecting(version: Option<VersionId>) -> Self {
        Self { last_version: version, is_always_pinned: version.is_some(), ..Self::default() }
    }

    pub(crate) fn is_closed(&self) -> bool {
        matches!(self.state, State::Closed)
    }

    pub(crate) fn is_lost(&self) -> bool {
        matches!(self.state, State::Lost)
    }

    pub(crate) fn writing(&mut self) -> Option<&mut Writing> {
        if let State::Writing(writing) = &mut self.state { Some(writing) } else { None }
    }

    pub(crate) fn is_writing(&self) -> bool {
        matches!(self.state, State::Writing(_))
    }

    /// How long the oldest change has been only in memory, if any is.
    pub(crate) fn unsaved_for(&self) -> Option<Duration> {
        let State::Writing(writing) = &self.state else { return None };
        writing.unsaved_since.map(|since| since.elapsed())
    }

    /// For how long every attempt to close it has failed.
    pub(crate) fn failing_for(&self) -> Option<Duration> {
        let State::Writing(writing) = &self.state else { return None };
        writing.failing_since.map(|since| since.elapsed())
    }

    /// If `is_pinned`, the file must be as it was when it was last closed.
    pub(crate) fn open_to_read(
        &mut self,
        path: &Path,
        options: &Options,
        is_pinned: bool,
    ) -> Result<()> {
        let mut reader = Reader::open(path, &self.pinning(options, is_pinned))?;
        reader.assume_near();
        self.state = State::Reading(reader.into());
        Ok(())
    }

    /// The same for writing. `hold` is kept for as long as the file is open.
    pub(crate) fn open_to_write(
        &mut self,
        path: &Path,
        options: &Options,
        is_pinned: bool,
        is_hidden: bool,
        hold: impl Send + Sync + 'static,
    ) -> Result<()> {
        // Our own reader's lock would be in the way.
        self.close()?;
        let editor = Editor::open(path, &self.pinning(options, is_pinned))?;
        editor.be_frugal();
        editor.defer_syncs(is_hidden);
        let (committed, _hold) = ((editor.version(), editor.len()), Box::new(hold));
        let writing = Writing {
            editor,
            is_hidden,
            unsaved_since: None,
            failing_since: None,
            committed,
            logged: 0,
            _hold,
        };
        (self.state, self.edits) = (State::Writing(writing.into()), self.edits + 1);
        Ok(())
    }

    fn pinning(&self, options: &Options, is_pinned: bool) -> Options {
        let pin = self.last_version.filter(|_| is_pinned || self.is_always_pinned);
        pin.into_iter().fold(options.clone(), Options::expect_version)
    }

    /// The length of the plaintext, if the file is open.
    pub(crate) fn len(&self) -> Result<u64> {
        match &self.state {
            State::Reading(reader) => Ok(reader.len()),
            State::Writing(writing) => Ok(writing.editor.len()),
            State::Disk(disk) => Ok(disk.size()?),
            State::Closed | State::Lost => refuse(Errno::IO),
        }
    }

    pub(crate) fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        match &self.state {
            State::Reading(reader) => reader.read_at(offset, buffer),
            State::Writing(writing) => writing.editor.read_at(offset, buffer),
            State::Disk(disk) => {
                let size = disk.size()?;
                let len = size.saturating_sub(offset).min(buffer.len() as u64) as usize;
                disk.read_range(offset.min(size), &mut buffer[..len])?;
                Ok(len)
            }
            State::Closed | State::Lost => refuse(Errno::IO),
        }
    }

    /// Commits any changes, and lets go of the backing file. If changes are still only in memory after
    /// an error, it stays open.
    pub(crate) fn close(&mut self) -> Result<()> {
        match &mut self.state {
            State::Reading(reader) => {
                self.last_version = Some(reader.version()).filter(|id| !id.is_provisional());
            }
            State::Writing(writing) => match writing.editor.commit() {
                Ok(version) => self.last_version = Some(version),
                Err(error) => {
                    writing.failing_since.get_or_insert_with(Instant::now);
                    // What has been synced is in the log, where the next to open the file finds it.
                    // Under a pin it could not be opened again, though.
                    if writing.unsaved_since.is_none() && !self.is_always_pinned {
                        self.discard();
                    }
                    return Err(error);
                }
            },
            _ => return Ok(()),
        }
        self.state = State::Closed;
        Ok(())
    }

    /// Lets go of the backing file without writing to it.
    pub(crate) fn discard(&mut self) {
        // The file may be left with a log, which no pin matches.
        self.last_version.take_if(|_| !self.is_always_pinned);
        if let State::Writing(writing) = std::mem::take(&mut self.state) {
            self.last_version = self.last_version.and(Some(writing.editor.version()));
            writing.editor.abandon();
        }
    }

    /// The same, and fails every later use, until another `discard`.
    pub(crate) fn lose(&mut self) {
        self.discard();
        self.state = State::Lost;
    }

    /// After an error, gets ready to try again. It fails if the editor can do no more.
    pub(crate) fn resume(&mut self) -> Result<()> {
        self.writing().map_or(Ok(()), |writing| writing.editor.resume())
    }

    /// Nothing, unless the backing file is open and could be closed.
    pub(crate) fn cost(&self) -> Option<Cost> {
        match &self.state {
            State::Reading(reader) => {
                Some(Cost { memory: OVERHEAD + reader.memory(), ..Cost::default() })
            }
            State::Writing(writing) => Some(writing.cost()),
            _ => None,
        }
    }
}

impl Writing {
    pub(crate) fn write_at(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        // Saving comes first, so that a failure leaves this write undone, and never half done.
        if self.editor.memory().0 >= BATCH {
            self.save()?;
        }
        self.editor.write_at(offset, bytes)?;
        self.unsaved_since.get_or_insert_with(Instant::now);
        Ok(())
    }

    pub(crate) fn len(&self) -> u64 {
        self.editor.len()
    }

    pub(crate) fn set_len(&mut self, len: u64) -> Result<()> {
        if len != self.len() {
            self.editor.set_len(len)?;
            self.unsaved_since.get_or_insert_with(Instant::now);
        }
        Ok(())
    }

    /// Moves the changes out of memory. Unless the file is hidden, they are then durable.
    pub(crate) fn save(&mut self) -> Result<()> {
        let waiting = self.editor.memory().0 as u64;
        // A hidden file gets no log, as a commit without syncs costs little.
        if self.is_hidden { self.editor.commit().map(drop) } else { self.editor.sync() }?;
        (self.unsaved_since, self.failing_since) = (None, None);
        self.logged += waiting;
        if self.editor.version() != self.committed.0 {
            (self.committed, self.logged) = ((self.editor.version(), self.len()), 0);
        }
        Ok(())
    }

    fn cost(&self) -> Cost {
        let ((waiting, rest), old_len) = (self.editor.memory(), self.committed.1);
        // A commit keeps each old record in its journal. A checkpoint may also stage the new one.
        let journal = (waiting as u64 + self.logged).min(old_len);
        let growth = self.len().saturating_sub(old_len);
        let space = journal + self.logged.min(self.len()) + growth + growth / 1024;
        let commits = (self.unsaved_since.is_some() && !self.is_hidden).into();
        Cost { memory: OVERHEAD + waiting + rest, space, commits }
    }
}

/// The error for changes that have been given up.
pub(crate) fn lost(cause: &Error) -> Error {
    io::Error::other(format!("{cause}; the changes since the last sync are lost")).into()
}
