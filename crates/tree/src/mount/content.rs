//! One file's plaintext, which all the programs that have it open share.
//!
//! ```text
//!                 a write to a small file, or a cut to nothing         it grows
//!   Closed, Reading ─────────────────────────────────────────▶ Memory ──────────▶ Stream
//!       │    ▲                                                    │                  │
//!       │    └────────────── handed over, or put in a working file┴──────────────────┘
//!       └──▶ Editing: any other write, in place in the stored file or the working file
//! ```

use std::io;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use bestiary_base::buffer::Buffer;
use bestiary_base::{Error, Result};
use bestiary_disk::Status;
use bestiary_file::{Editor, EditorExt, Reader, ReaderExt, Source, VersionId, stored_len};
use rustix::io::Errno;

use super::budget::Cost;
use super::draft::{Stream, WorkingFile};
use super::errors::refuse;
use crate::folder::Item;
use crate::format::Fingerprint;

/// Roughly the memory of an open file's header and keys.
const OVERHEAD: usize = 8 << 10;

/// The backing file is opened when it is needed and closed when it is idle, whatever programs do.
#[derive(Default)]
pub(super) struct Content {
    pub(super) state: State,
    /// What programs have done that has not been handed over.
    pub(super) change: Option<Box<Change>>,
    /// The version that the backing file had when it was last closed, if a writer relies on that.
    pub(super) last_version: Option<Box<VersionId>>,
    /// Whether a program has synced it since it was opened. It then goes through the log, however small it is.
    pub(super) is_synced_by_programs: bool,
    /// Whether its entry is only the empty file that a program made as it opened it, as a shell does for `>`.
    pub(super) is_placeholder: bool,
}

#[derive(Default)]
pub(super) enum State {
    #[default]
    Closed,
    /// With where it came from, unless that is a working file.
    Reading(Box<Reader>, Option<Box<Origin>>),
    Editing(Box<Editor>),
    Memory(Box<Buffer>),
    Stream(Box<Stream>),
    Disk(Box<dyn Source>),
    /// Changes had to be given up. Programs that have the file open must not go on as if they were there.
    Lost,
}

/// The stored file that a reader has open.
pub(super) struct Origin {
    /// Nothing, if a single file is served.
    pub(super) item: Option<Arc<Item>>,
    pub(super) found: Status,
}

pub(super) struct Change {
    pub(super) way: Way,
    /// The entry that it changes or replaces.
    pub(super) base: Option<Arc<Item>>,
    /// That entry's, from when a new version was begun. Another computer may change its file meanwhile.
    pub(super) replaces: Fingerprint,
    /// What programs are to see, but for its length.
    pub(super) shown: Status,
    /// Whether a program has chosen the time, and not just written.
    pub(super) is_time_set: bool,
    /// Whether part of it was made after the stored file got other hard links.
    pub(super) is_after_snapshot: bool,
    /// When the oldest part of it that a kill would lose was made.
    pub(super) unsaved_since: Option<Instant>,
}

pub(super) enum Way {
    /// The stored file was as this says.
    InPlace(Status),
    /// As a new version, which has this working file unless it is in memory.
    Whole(Option<WorkingFile>),
}

impl Change {
    pub(super) fn new(way: Way, base: Option<Arc<Item>>, shown: Status) -> Box<Self> {
        Self {
            way,
            base,
            replaces: [0; 6],
            shown,
            is_time_set: false,
            is_after_snapshot: false,
            unsaved_since: None,
        }
        .into()
    }

    /// Notes that a program has written.
    pub(super) fn touch(&mut self) {
        let now = SystemTime::now();
        (self.shown.modified, self.shown.changed, self.is_time_set) = (now, now, false);
        self.unsaved_since.get_or_insert_with(Instant::now);
    }
}

impl Content {
    pub(super) fn is_lost(&self) -> bool {
        matches!(self.state, State::Lost)
    }

    /// Whether it can be read as it is.
    pub(super) fn is_open(&self) -> bool {
        !matches!(self.state, State::Closed | State::Stream(_))
    }

    pub(super) fn is_whole(&self) -> bool {
        self.change.as_ref().is_some_and(|change| matches!(change.way, Way::Whole(_)))
    }

    pub(super) fn working_file(&self) -> Option<&WorkingFile> {
        match &self.change.as_ref()?.way {
            Way::Whole(working) => working.as_ref(),
            Way::InPlace(_) => None,
        }
    }

    /// The length of the plaintext, unless the backing file is closed.
    pub(super) fn len(&self) -> Result<u64> {
        match &self.state {
            State::Reading(reader, _) => Ok(reader.len()),
            State::Editing(editor) => Ok(editor.len()),
            State::Memory(bytes) => Ok(bytes.len() as u64),
            State::Stream(stream) => Ok(stream.len),
            State::Disk(disk) => Ok(disk.size()?),
            State::Closed | State::Lost => refuse(Errno::IO),
        }
    }

    pub(super) fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let mut read_from = |source: &dyn Fn(u64, &mut [u8]) -> io::Result<()>| {
            let size = self.len()?;
            let len = size.saturating_sub(offset).min(buffer.len() as u64) as usize;
            Ok(source(offset.min(size), &mut buffer[..len]).map(|()| len)?)
        };
        match &self.state {
            State::Memory(bytes) => read_from(&|at, buffer| bytes.read_range(at, buffer)),
            State::Disk(disk) => read_from(&|at, buffer| disk.read_range(at, buffer)),
            State::Reading(reader, _) => reader.read_at(offset, buffer),
            State::Editing(editor) => editor.read_at(offset, buffer),
            State::Closed | State::Stream(_) | State::Lost => refuse(Errno::IO),
        }
    }

    /// Lets go of a backing file that is only being read.
    pub(super) fn stop_reading(&mut self) {
        if let State::Reading(reader, _) = &self.state {
            self.last_version =
                Some(reader.version()).filter(|id| !id.is_provisional()).map(Box::new);
            self.state = State::Closed;
        }
    }

    /// Finishes a stream, so that its working file can be opened. If that fails, what it has taken is lost.
    pub(super) fn end_stream(&mut self) -> Result<()> {
        match std::mem::replace(&mut self.state, State::Lost) {
            State::Stream(stream) => stream.finish().map(|()| self.state = State::Closed),
            other => {
                self.state = other;
                Ok(())
            }
        }
    }

    /// Lets go of the backing file and of every change, without writing. Any log is left to whoever opens it next.
    pub(super) fn discard(&mut self) {
        if let State::Editing(editor) = std::mem::take(&mut self.state) {
            self.last_version = Some(editor.version().into());
            editor.abandon();
        }
        self.change = None;
    }

    /// After an error, gets ready to try again. It fails if no more can be done.
    pub(super) fn resume(&mut self) -> Result<()> {
        match &self.state {
            State::Editing(editor) => editor.resume(),
            State::Lost if self.change.is_some() => refuse(Errno::IO),
            _ => Ok(()),
        }
    }

    /// Nothing, unless closing the backing file would free something.
    pub(super) fn cost(&self) -> Option<Cost> {
        let (memory, space) = match &self.state {
            State::Reading(reader, _) => (reader.memory(), 0),
            State::Editing(editor) => {
                let (waiting, rest) = editor.memory();
                (waiting + rest, editor.room_to_commit())
            }
            // A buffer grows by doubling.
            State::Memory(bytes) => {
                (2 * bytes.len(), stored_len(bytes.len() as u64) + OVERHEAD as u64)
            }
            State::Stream(_) => (Stream::MEMORY, Stream::MEMORY as u64),
            State::Closed | State::Disk(_) | State::Lost => return None,
        };
        Some(Cost { memory: OVERHEAD + memory, space })
    }
}

/// The error for changes that have been given up.
pub(super) fn lost(cause: &Error) -> Error {
    io::Error::other(format!("{cause}; the changes since the last sync are lost")).into()
}
