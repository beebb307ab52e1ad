//! What a copy keeps of a plain file, and which of two files is the newer.

use std::io;
use std::time::{Duration, SystemTime};

use bestiary_base::{Cause, Diagnosis, Error};
use bestiary_disk::{Kind, Place, Status, time};

#[derive(Clone, Copy)]
pub(crate) struct Attributes {
    pub(crate) kind: Kind,
    pub(crate) len: u64,
    pub(crate) mode: u32,
    pub(crate) modified: SystemTime,
}

impl From<Status> for Attributes {
    fn from(Status { kind, len, mode, modified, .. }: Status) -> Self {
        Self::new(kind, len, mode, modified)
    }
}

impl Attributes {
    pub(crate) fn new(kind: Kind, len: u64, mode: u32, modified: SystemTime) -> Self {
        // Owners are not kept, so a set-user-id or set-group-id bit would hand out the rights of whoever made
        // the copy.
        let mode = match kind {
            Kind::Folder => mode & 0o1777,
            Kind::Link => 0o777,
            _ => mode & 0o777,
        };
        Self { kind, len, mode, modified }
    }

    pub(crate) fn at(place: &Place) -> io::Result<Self> {
        place.status().map(Self::from)
    }

    pub(crate) fn has_stamp_of(&self, other: &Self) -> bool {
        (self.mode, self.modified) == (other.mode, other.modified)
    }

    /// Gives `place` this mode and time. The time comes last, as it marks a copy as up to date.
    pub(crate) fn stamp(&self, place: &Place) -> io::Result<()> {
        set_mode(place, self.mode).and_then(|()| place.set_modified(self.modified))
    }
}

/// On a folder, the set-group-id bit only gives new files its group, and is often inherited. So it stays.
pub(crate) fn set_mode(place: &Place, mode: u32) -> io::Result<()> {
    const SET_GROUP_ID: u32 = 0o2000;
    let found = place.status()?;
    let mode = mode | if found.kind == Kind::Folder { found.mode & SET_GROUP_ID } else { 0 };
    if found.mode == mode { Ok(()) } else { place.set_mode(mode) }
}

/// Whether a stored file may have been given this time. FAT keeps only every other second.
pub(crate) fn is_about(stored: SystemTime, given: SystemTime) -> bool {
    stored.duration_since(given).unwrap_or_else(|before| before.duration()) < Duration::from_secs(2)
}

/// When the content of an encrypted file was last changed. A writer moves its time ahead of the clock, for the sake of
/// copiers, and that must not make it newer than a plain file that is saved meanwhile.
pub(crate) fn time_of_content(stored: &Status) -> SystemTime {
    let is_moved_on =
        stored.modified.duration_since(stored.changed).is_ok_and(|ahead| ahead < MOST_AHEAD);
    unmarked(stored.modified).min(if is_moved_on { stored.changed } else { stored.modified })
}

/// How far a few changes in one second can take a file's time.
pub(crate) const MOST_AHEAD: Duration = Duration::from_secs(10);

/// The nanoseconds within a millisecond that mark a time as one second later than the truth, and as two.
const MARKS: [u32; 2] = [314_159, 271_828];
const MILLISECOND: u32 = 1_000_000;

/// A time in this `second` that stands for `true_time`, to the millisecond, if that is shortly before it.
#[cfg(target_os = "linux")]
pub(crate) fn marked(second: i64, true_time: SystemTime) -> Option<SystemTime> {
    let (true_second, nanoseconds) = time::split(true_time);
    let ahead = usize::try_from(second - true_second).ok()?.min(MARKS.len());
    time::join(second, nanoseconds / MILLISECOND * MILLISECOND + MARKS[ahead.checked_sub(1)?])
}

/// The time to store for a true one. One that happens to look marked is moved by a nanosecond.
pub(crate) fn unlike_a_mark(time: SystemTime) -> SystemTime {
    time + Duration::from_nanos((unmarked(time) != time).into())
}

/// The time that a stored file's stands for.
pub(crate) fn unmarked(stored: SystemTime) -> SystemTime {
    let mark = time::split(stored).1 % MILLISECOND;
    let ahead =
        MARKS.iter().position(|&known| known == mark).map(|at| Duration::new(at as u64 + 1, mark));
    ahead.and_then(|ahead| stored.checked_sub(ahead)).unwrap_or(stored)
}

/// The error for a file that is left alone. `which` says what it is.
pub(crate) fn newer(which: &str) -> Error {
    let message = format!("the {which} is newer than what would replace it, so it was left alone");
    Error::new(bestiary_base::ErrorKind::WouldLose, message).caused_by(Cause::NeedsForce)
}
