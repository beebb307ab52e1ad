//! One file's plaintext, which all the programs that have it open share.

use std::io;
use std::time::{Duration, Instant};

use bestiary_base::{Error, Result};
use bestiary_disk::Place;
use bestiary_file::{
    Editor, EditorExt, Intent, Options, Reader, ReaderExt, Source, VersionId, open_editor,
    open_reader,
};
use rustix::io::Errno;

use super::budget::Cost;
use super::errors::refuse;

/// Changes leave memory once they take this much. At 8 MiB the editor would move them to a temporary
/// file, and so write them twice.
const BATCH: usize = 6 << 20;
/// Roughly the memory of an open file's header and keys.
const OVERHEAD: usize = 8 << 10;

/// The backing file is opened when it is needed and closed when it is idle, whatever programs do.
#[derive(Default)]
pub(super) struct Content {
    state: State,
    /// The version that the backing file had when it was last closed, if it had one.
    last_version: Option<VersionId>,
    /// Whether the user has asked for one version, so that only our own changes may follow it.
    is_always_pinned: bool,
    /// How often it has been opened for writing.
    pub(super) edits: u64,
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

pub(super) struct Writing {
    editor: Editor,
    /// Whether a crash may lose the whole file, so that nothing need wait for the disk.
    is_hidden: bool,
    /// When the oldest change that is only in memory was made.
    unsaved_since: Option<Instant>,
    /// When closing it first failed, if it has.
    failing_since: Option<Instant>,
    /// It is dropped after the editor.
    _hold: Box<dyn Send + Sync>,
}

impl Content {
    pub(super) fn of_disk(disk: Box<dyn Source>) -> Self {
        Self { state: State::Disk(disk), ..Self::default() }
    }

    pub(super) fn expecting(version: Option<VersionId>) -> Self {
        Self { last_version: version, is_always_pinned: version.is_some(), ..Self::default() }
    }

    pub(super) fn is_closed(&self) -> bool {
        matches!(self.state, State::Closed)
    }

    pub(super) fn is_lost(&self) -> bool {
        matches!(self.state, State::Lost)
    }

    pub(super) fn writing(&mut self) -> Option<&mut Writing> {
        if let State::Writing(writing) = &mut self.state { Some(writing) } else { None }
    }

    pub(super) fn is_writing(&self) -> bool {
        matches!(self.state, State::Writing(_))
    }

    /// How long the oldest change has been only in memory, if any is.
    pub(super) fn unsaved_for(&self) -> Option<Duration> {
        let State::Writing(writing) = &self.state else { return None };
        writing.unsaved_since.map(|since| since.elapsed())
    }

    /// For how long every attempt to close it has failed.
    pub(super) fn failing_for(&self) -> Option<Duration> {
        let State::Writing(writing) = &self.state else { return None };
        writing.failing_since.map(|since| since.elapsed())
    }

    /// If `is_pinned`, the file must be as it was when it was last closed.
    pub(super) fn open_to_read(
        &mut self,
        place: &Place,
        options: &Options,
        is_pinned: bool,
    ) -> Result<()> {
        let mut reader = open_reader(place, Intent::Read, &self.pinning(options, is_pinned))?;
        reader.assume_near();
        self.state = State::Reading(reader.into());
        Ok(())
    }

    /// The same for writing. `hold` is kept for as long as the file is open.
    pub(super) fn open_to_write(
        &mut self,
        place: &Place,
        options: &Options,
        is_pinned: bool,
        is_hidden: bool,
        hold: impl Send + Sync + 'static,
    ) -> Result<()> {
        // Our own reader's lock would be in the way.
        self.close()?;
        let place = Place {
            dir: if is_hidden { place.dir.without_syncs() } else { place.dir.clone() },
            ..place.clone()
        };
        let editor = open_editor(&place, &self.pinning(options, is_pinned))?;
        editor.be_frugal();
        let _hold = Box::new(hold);
        let writing =
            Writing { editor, is_hidden, unsaved_since: None, failing_since: None, _hold };
        (self.state, self.edits) = (State::Writing(writing.into()), self.edits + 1);
        Ok(())
    }

    fn pinning(&self, options: &Options, is_pinned: bool) -> Options {
        let pin = self.last_version.filter(|_| is_pinned || self.is_always_pinned);
        pin.into_iter().fold(options.clone(), Options::expect_version)
    }

    /// The length of the plaintext, if the file is open.
    pub(super) fn len(&self) -> Result<u64> {
        match &self.state {
            State::Reading(reader) => Ok(reader.len()),
            State::Writing(writing) => Ok(writing.editor.len()),
            State::Disk(disk) => Ok(disk.size()?),
            State::Closed | State::Lost => refuse(Errno::IO),
        }
    }

    pub(super) fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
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
    pub(super) fn close(&mut self) -> Result<()> {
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
    pub(super) fn discard(&mut self) {
        // The file may be left with a log, which no pin matches.
        self.last_version.take_if(|_| !self.is_always_pinned);
        if let State::Writing(writing) = std::mem::take(&mut self.state) {
            self.last_version = self.last_version.and(Some(writing.editor.version()));
            writing.editor.abandon();
        }
    }

    /// The same, and fails every later use, until another `discard`.
    pub(super) fn lose(&mut self) {
        self.discard();
        self.state = State::Lost;
    }

    /// After an error, gets ready to try again. It fails if the editor can do no more.
    pub(super) fn resume(&mut self) -> Result<()> {
        self.writing().map_or(Ok(()), |writing| writing.editor.resume())
    }

    /// Nothing, unless the backing file is open and could be closed.
    pub(super) fn cost(&self) -> Option<Cost> {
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
    pub(super) fn write_at(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        // Saving comes first, so that a failure leaves this write undone, and never half done.
        if self.editor.memory().0 >= BATCH {
            self.save()?;
        }
        self.editor.write_at(offset, bytes)?;
        self.unsaved_since.get_or_insert_with(Instant::now);
        Ok(())
    }

    pub(super) fn len(&self) -> u64 {
        self.editor.len()
    }

    pub(super) fn set_len(&mut self, len: u64) -> Result<()> {
        if len != self.len() {
            self.editor.set_len(len)?;
            self.unsaved_since.get_or_insert_with(Instant::now);
        }
        Ok(())
    }

    /// Moves the changes out of memory. Unless the file is hidden, they are then durable.
    pub(super) fn save(&mut self) -> Result<()> {
        // A hidden file gets no log, as a commit without syncs costs little.
        if self.is_hidden { self.editor.commit().map(drop) } else { self.editor.sync() }?;
        (self.unsaved_since, self.failing_since) = (None, None);
        Ok(())
    }

    fn cost(&self) -> Cost {
        let ((waiting, rest), space) = (self.editor.memory(), self.editor.room_to_commit());
        let commits = (self.unsaved_since.is_some() && !self.is_hidden).into();
        Cost { memory: OVERHEAD + waiting + rest, space, commits }
    }
}

/// The error for changes that have been given up.
pub(super) fn lost(cause: &Error) -> Error {
    io::Error::other(format!("{cause}; the changes since the last sync are lost")).into()
}
