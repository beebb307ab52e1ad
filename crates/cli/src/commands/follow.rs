//! `bestiary append --commit-every`: a pipe that may never end, committed by whole lines.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use bestiary::sys::{self, AtomicFile, Status};
use bestiary::{Editor, Error, ErrorKind, Options, Reader};
use bestiary_base::buffer::Buffer;

use crate::failure::{About, Failure, Outcome};
use crate::files::Input;
use crate::{signals, ui};

/// So many bytes of whole lines are committed without waiting for their time.
const ENOUGH: usize = 8 << 20;
/// The most that is held. A longer line is committed in pieces.
const MOST: usize = 64 << 20;
/// How often a signal is looked for, and how long a pipe must be silent to count as drained.
const POLL: Duration = Duration::from_millis(100);
/// How long after a signal the lines that were on their way are still taken.
const GRACE: Duration = Duration::from_secs(1);
/// How often a commit is tried while the file keeps being moved.
const TRIES: usize = 5;

/// The file, which is locked only for each commit.
pub struct Log<'a> {
    pub path: &'a Path,
    pub options: Options,
    /// Whether each commit expects the version that the one before it made.
    pub is_pinned: bool,
}

impl Log<'_> {
    /// Creates the file if it is missing or has no bytes, as it also is after a rotation.
    pub fn create_if_missing(&self) -> bestiary::Result<()> {
        let is_blank = self.path.metadata().is_ok_and(|found| found.is_file() && found.len() == 0);
        if self.is_pinned || (self.path.symlink_metadata().is_ok() && !is_blank) {
            return Ok(());
        }
        let mut empty = Vec::new();
        bestiary::encrypt(io::empty(), &mut empty, &self.options)?;
        Reader::new(&empty, &self.options).map_err(|error| match error.kind() {
            ErrorKind::InvalidInput => Error::invalid(
                "appending needs a credential that opens the file, not only a recipient",
            ),
            _ => error,
        })?;
        if is_blank {
            // The lock keeps a second appender from doing the same over our first lines.
            let mut file = File::options().write(true).open(self.path)?;
            file.lock()?;
            if file.metadata()?.len() == 0 {
                file.write_all(&empty).inspect_err(|_| drop(file.set_len(0)))?;
            }
            return Ok(sys::sync_all(&file)?);
        }
        let created = AtomicFile::create(self.path, false, false)
            .and_then(|mut file| file.write_all(&empty).and_then(|()| file.finish()));
        match created {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            created => Ok(created?),
        }
    }

    fn append(&mut self, bytes: &[u8]) -> bestiary::Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        // A rotation can come at any moment. A commit that it gets in the way of has changed nothing.
        for _ in 1..TRIES {
            let before = self.create_if_missing().and_then(|()| Ok(Status::at(self.path)?));
            let outcome = before.as_ref().map_err(Error::repeat).and_then(|_| self.commit(bytes));
            let is_same =
                |now: Status| now.len > 0 && before.is_ok_and(|was| was.is_same_file(&now));
            if outcome.is_ok() || self.is_pinned || Status::at(self.path).is_ok_and(is_same) {
                return outcome;
            }
        }
        self.create_if_missing().and_then(|()| self.commit(bytes))
    }

    fn commit(&mut self, bytes: &[u8]) -> bestiary::Result<()> {
        let mut editor = Editor::open(self.path, &self.options)?;
        editor.seek(SeekFrom::End(0))?;
        editor.write_all(bytes)?;
        let version = editor.commit()?;
        if self.is_pinned {
            self.options = self.options.clone().expect_version(version);
        }
        Ok(())
    }

    /// Appends `input` until it ends or a signal comes. No whole line waits longer than `every`.
    pub fn follow(mut self, input: Input, every: Duration) -> Outcome {
        let name = ui::name(self.path);
        signals::deferred(|| {
            // A signal ends the process as soon as this returns, so a failure is told here.
            let outcome = read_in_background(input).and_then(|pieces| self.pump(&pieces, every));
            outcome.about(&name).map_err(|failure| Failure::already_reported(ui::report(failure)))
        })
    }

    fn pump(&mut self, pieces: &Pieces, every: Duration) -> bestiary::Result<()> {
        let (mut held, mut signalled) = (Held::default(), None::<Instant>);
        let end = loop {
            let wait = held.since.map_or(POLL, |since| every.saturating_sub(since.elapsed()));
            match pieces.recv_timeout(if signalled.is_some() { POLL } else { wait.min(POLL) }) {
                Ok(Ok(piece)) => held.push(&piece),
                Ok(Err(error)) => break Err(error),
                Err(RecvTimeoutError::Timeout) if signalled.is_none() => {}
                Err(_) => break Ok(()),
            }
            if signals::check().is_err()
                && signalled.get_or_insert_with(Instant::now).elapsed() > GRACE
            {
                break Ok(());
            }
            let is_full = held.bytes.len() >= MOST;
            let is_due = signalled.is_none() && held.since.is_some_and(|at| at.elapsed() >= every);
            if is_full || is_due || held.whole >= ENOUGH {
                let len = if held.whole == 0 { held.bytes.len() } else { held.whole };
                match self.append(&held.bytes[..len]) {
                    Ok(()) => held = Held::rest(&held.bytes[len..]),
                    // The input cannot be had again, so a long reader only delays it.
                    Err(error) if error.kind() == ErrorKind::Locked && !is_full => {
                        held.since = Some(Instant::now());
                    }
                    Err(error) => return Err(error),
                }
            }
        };
        // A signal may have ended the program that feeds the pipe too, in the middle of a line.
        let is_complete = end.is_ok() && signals::check().is_ok();
        let len = if is_complete { held.bytes.len() } else { held.whole };
        self.append(&held.bytes[..len])?;
        if let left @ 1.. = held.bytes.len() - len {
            ui::tell("warning", &format!("an unfinished line of {left} bytes was left out"));
        }
        Ok(end?)
    }
}

/// What has been read, and not yet committed.
#[derive(Default)]
struct Held {
    bytes: Buffer,
    /// How much of it is whole lines.
    whole: usize,
    /// When the first of those was complete.
    since: Option<Instant>,
}

impl Held {
    /// The start of a line.
    fn rest(bytes: &[u8]) -> Self {
        Self { bytes: bytes.into(), ..Self::default() }
    }

    fn push(&mut self, piece: &[u8]) {
        if let Some(last) = piece.iter().rposition(|&byte| byte == b'\n') {
            self.whole = self.bytes.len() + last + 1;
            self.since.get_or_insert_with(Instant::now);
        }
        self.bytes.extend(piece.len()).copy_from_slice(piece);
    }
}

type Pieces = Receiver<io::Result<Buffer>>;

/// A read cannot be given a time limit on every system, so another thread does the waiting.
fn read_in_background(mut input: Input) -> bestiary::Result<Pieces> {
    let (sender, pieces) = mpsc::sync_channel(256);
    let mut buffer = Buffer::zeros(64 << 10);
    std::thread::Builder::new().spawn(move || {
        loop {
            let piece = match input.read(&mut buffer) {
                Ok(0) => return,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                read => read.map(|len| Buffer::from(&buffer[..len])),
            };
            let has_failed = piece.is_err();
            if sender.send(piece).is_err() || has_failed {
                return;
            }
        }
    })?;
    Ok(pieces)
}
