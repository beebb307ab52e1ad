//! `bestiary append --commit-every`: a pipe that may never end, committed by whole lines.
//!
//! The input cannot be had again. So a lock, a full disk or a rotation only delays it.

use std::io::{self, Read};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use bestiary::{Editor, Error, ErrorKind, Options};
use bestiary_base::buffer::Buffer;
use bestiary_disk::Status;
use bestiary_file::OptionsExt;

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
/// So many failures in a row take half a second, and may be no more than rotations.
const QUICK_TRIES: u32 = 10;

/// The file, which is locked only for each commit.
pub struct Follower<'a> {
    pub path: &'a Path,
    /// If they pin a version, each commit expects the one that the commit before it made.
    pub options: Options,
}

impl Follower<'_> {
    /// Commits the first `len` bytes that are held, and lets go of them. Returns the reason if they are
    /// still held, and another try may succeed.
    fn append(&mut self, held: &mut Held, len: usize) -> bestiary::Result<Option<Error>> {
        if len == 0 {
            return Ok(None);
        }
        let before = Status::at(self.path);
        let Err(error) = self.commit(held, len) else { return Ok(None) };
        // A rotation can come at any moment, and so make the file look like anything.
        let is_same = |was: Status| {
            Status::at(self.path).is_ok_and(|now| now.len > 0 && was.is_same_file(&now))
        };
        let was_rotated =
            self.options.pin().is_none() && !before.is_ok_and(|was| was.len > 0 && is_same(was));
        if was_rotated || matches!(error.kind(), ErrorKind::Locked | ErrorKind::Io) {
            Ok(Some(error))
        } else {
            Err(error)
        }
    }

    fn commit(&mut self, held: &mut Held, mut len: usize) -> bestiary::Result<()> {
        let mut editor = Editor::open_or_create(self.path, &self.options)?;
        if let Some((at, doubtful)) = held.in_doubt {
            let mut found = Buffer::zeros(doubtful);
            if editor.read_at(at, &mut found)? == doubtful && *found == held.bytes[..doubtful] {
                held.forget(doubtful);
                len = len.saturating_sub(doubtful);
            }
            held.in_doubt = None;
        }
        let at = editor.len();
        editor.write_at(at, &held.bytes[..len])?;
        let version = editor.commit().inspect_err(|_| {
            held.in_doubt = editor.rollback().is_err().then_some((at, len));
        })?;
        held.forget(len);
        if self.options.pin().is_some() {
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
        let (mut held, mut trouble) = (Held::default(), Trouble::default());
        let mut signalled = None::<Instant>;
        let end = loop {
            let due = held.due_in(every).max(trouble.next_try_in());
            let wait = if signalled.is_some() { POLL } else { due.min(POLL) };
            if held.is_full() {
                // The program that feeds the pipe waits too, which loses nothing.
                std::thread::sleep(wait);
            } else {
                match pieces.recv_timeout(wait) {
                    Ok(Ok(piece)) => held.push(&piece),
                    Ok(Err(error)) => break Err(error),
                    Err(RecvTimeoutError::Timeout) if signalled.is_none() => {}
                    Err(_) => break Ok(()),
                }
            }
            if signals::check().is_err()
                && signalled.get_or_insert_with(Instant::now).elapsed() > GRACE
            {
                break Ok(());
            }
            let every = if signalled.is_some() { Duration::MAX } else { every };
            if held.due_in(every).is_zero() && trouble.next_try_in().is_zero() {
                let len = if held.whole == 0 { held.bytes.len() } else { held.whole };
                match self.append(&mut held, len).map_err(|error| held.lost(error))? {
                    Some(error) => trouble.note(&error, self.path),
                    None => trouble = Trouble::default(),
                }
            }
        };
        // A signal may have ended the program that feeds the pipe too, in the middle of a line.
        let is_complete = end.is_ok() && signals::check().is_ok();
        let unfinished = if is_complete { 0 } else { held.bytes.len() - held.whole };
        self.append_last(&mut held, unfinished).map_err(|error| held.lost(error))?;
        if unfinished > 0 {
            ui::tell("warning", &format!("an unfinished line of {unfinished} bytes was left out"));
        }
        Ok(end?)
    }

    /// Commits all but the last `unfinished` bytes, and tries for as long as it would wait for a lock.
    fn append_last(&mut self, held: &mut Held, unfinished: usize) -> bestiary::Result<()> {
        let (patience, start) = (self.options.patience(), Instant::now());
        let mut trouble = Trouble::default();
        while let Some(error) = self.append(held, held.bytes.len() - unfinished)? {
            let is_rotation = error.kind() != ErrorKind::Locked && trouble.tries < QUICK_TRIES;
            if start.elapsed() >= patience && !is_rotation {
                return Err(error);
            }
            trouble.note(&error, self.path);
            std::thread::sleep(trouble.next_try_in());
        }
        Ok(())
    }
}

/// The commits that have failed since the last that did not.
#[derive(Default)]
struct Trouble {
    tries: u32,
    next_try: Option<Instant>,
}

impl Trouble {
    /// The pause doubles, from a millisecond to half a second.
    fn note(&mut self, error: &Error, path: &Path) {
        self.next_try = Some(Instant::now() + Duration::from_millis(1 << self.tries.min(9)));
        self.tries = self.tries.saturating_add(1);
        if self.tries == QUICK_TRIES && error.kind() != ErrorKind::Locked {
            let message =
                format!("{}: {error}; the lines are held, and tried again", ui::name(path));
            ui::tell("warning", &message);
        }
    }

    fn next_try_in(&self) -> Duration {
        self.next_try.map_or(Duration::ZERO, |at| at.saturating_duration_since(Instant::now()))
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
    /// The place and the length of a commit that failed, and that recovery may yet have finished.
    in_doubt: Option<(u64, usize)>,
}

impl Held {
    fn is_full(&self) -> bool {
        self.bytes.len() >= MOST
    }

    /// How long until the next commit, if no line is to wait longer than `every`.
    fn due_in(&self, every: Duration) -> Duration {
        if self.is_full() || self.whole >= ENOUGH {
            return Duration::ZERO;
        }
        self.since.map_or(Duration::MAX, |since| every.saturating_sub(since.elapsed()))
    }

    /// Lets go of the first `len` bytes.
    fn forget(&mut self, len: usize) {
        let whole = self.whole.saturating_sub(len);
        let since = self.since.filter(|_| whole > 0);
        *self = Self { bytes: self.bytes[len..].into(), whole, since, in_doubt: None };
    }

    /// Says how much is lost with the command's failure, and passes that on.
    fn lost(&self, error: Error) -> Error {
        ui::tell("warning", &format!("{} bytes were read, and not appended", self.bytes.len()));
        error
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
