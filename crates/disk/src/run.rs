//! Temporary names, and telling those of a run in progress from those that a crash has left.
//!
//! A run locks `.bestiary-run-ID.tmp`. That is its one temporary file, or lies at the top of the folder in
//! which it makes many, named `.bestiary-run-ID-N.tmp`. The system ends the lock with the process,
//! however that dies.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::TryLockError;
use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock};

use bestiary_base::locked;

use crate::backend::Access;
use crate::dir::{Dir, Place};
use crate::file::File;
use crate::names;

/// A folder with more names than this is not swept twice in a row.
const MANY_NAMES: usize = 256;

type Temporaries = BTreeMap<u64, Place>;

/// Those that exist, once [`track_temporaries`] has been called. Only the command does that. If Python did,
/// a child that was forked while another thread held this lock would wait for it for ever.
static TRACKED: OnceLock<Mutex<Temporaries>> = OnceLock::new();

/// Makes [`abandon_temporaries`] work, for a program that does not fork.
pub fn track_temporaries() {
    TRACKED.get_or_init(Mutex::default);
}

pub(crate) fn tracked() -> Option<MutexGuard<'static, Temporaries>> {
    TRACKED.get().map(locked)
}

/// Deletes every temporary file, for a process that a signal is about to end. None can be made or
/// given its real name while the result is held.
pub fn abandon_temporaries() -> impl Sized {
    let all = tracked();
    // The latest go first, so that a run's lock outlasts its files.
    all.iter().flat_map(|all| all.values().rev()).for_each(|place| drop(place.remove()));
    all
}

/// A name that is removed on drop, unless it has been renamed.
pub(crate) struct Temporary {
    pub(crate) place: Place,
    number: u64,
    /// The process that is to remove it. A forked child must leave it to its parent.
    owner: Option<u32>,
}

impl Temporary {
    /// Has `create` make something under a free name.
    pub(crate) fn new<T>(
        place: Place,
        create: impl FnOnce(&Place) -> io::Result<T>,
    ) -> io::Result<(Self, T)> {
        static MADE: AtomicU64 = AtomicU64::new(1);
        let (mut all, number) = (tracked(), MADE.fetch_add(1, Relaxed));
        let made = create(&place)?;
        all.iter_mut().for_each(|all| drop(all.insert(number, place.clone())));
        Ok((Self { place, number, owner: Some(std::process::id()) }, made))
    }

    /// Creates and locks a file that is a run of its own, and returns that run's id too.
    pub(crate) fn locked(dir: &Dir, private: bool) -> io::Result<(Self, File, u64)> {
        loop {
            let id = getrandom::u64()?;
            let (mut new, file) =
                Self::new(dir.join(names::of_run(id, None)), |at| at.create(private))?;
            // Before it is locked, another run may take the file for a leftover and remove it. Where
            // the file system has no locks, no run removes anything.
            let is_lost = matches!(file.try_lock(true), Err(TryLockError::WouldBlock))
                || new.place.status().is_err_and(|error| error.kind() == ErrorKind::NotFound);
            if !is_lost {
                return Ok((new, file, id));
            }
            new.owner = None;
        }
    }

    pub(crate) fn rename(mut self, to: &Place, replace: bool) -> io::Result<()> {
        let renamed = {
            let _not_after_a_signal = tracked();
            self.place.rename(to, replace)
        };
        renamed.map(|()| self.owner = None)
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        let mut all = tracked();
        all.iter_mut().for_each(|all| drop(all.remove(&self.number)));
        if self.owner.is_some_and(|owner| owner == std::process::id()) {
            drop(self.place.remove());
        }
    }
}

/// The sign that work with many temporary files is in progress.
pub struct Run {
    id: u64,
    names_given: AtomicU64,
    _lock: (Temporary, File),
}

impl Run {
    /// Starts a run whose temporary files are in `top`, or anywhere under it.
    pub fn start(top: &Dir) -> io::Result<Self> {
        let (name, file, id) = Temporary::locked(top, true)?;
        Ok(Self { id, names_given: 0.into(), _lock: (name, file) })
    }

    /// A new name for one of its files or folders.
    pub fn next_name(&self) -> OsString {
        names::of_run(self.id, Some(self.names_given.fetch_add(1, Relaxed)))
    }
}

/// Finds that the run which made a name has ended. Its lock, if that is still there, is then the result.
fn ended(place: &Place, id: u64) -> Result<Option<File>, TryLockError> {
    // That run's top may be above this folder.
    let lock = place.dir.search_upwards(|dir| {
        let lock = dir.join(names::of_run(id, None));
        Ok(lock.find()?.map(|_| lock))
    });
    let Some(lock) = lock.map_err(TryLockError::Error)? else { return Ok(None) };
    let lock = lock.open(Access::Read).map_err(TryLockError::Error)?;
    lock.try_lock(false).map(|()| Some(lock))
}

/// Whether this is a temporary name of a run that may be in progress.
pub fn is_in_use(place: &Place) -> bool {
    names::run_of(&place.name).is_some_and(|id| ended(place, id).is_err())
}

/// Removes a temporary file or folder if its run has ended, and leaves anything else alone.
pub fn remove_if_left_over(place: &Place) {
    if let Some(id) = names::run_of(&place.name)
        && place.status().is_ok()
        && let Ok(_held_meanwhile) = ended(place, id)
    {
        drop(place.remove_all());
    }
}

/// Removes from a folder whatever runs that have ended left there.
pub fn sweep(dir: &Dir) {
    // Otherwise, filling a folder with files would take time that grows with the square of their number.
    thread_local!(static LAST_LARGE: Cell<Option<(u64, u64)>> = const { Cell::new(None) });
    let id = dir.status().ok().and_then(|status| status.id);
    if id.is_some() && id == LAST_LARGE.get() {
        return;
    }
    let names = dir.list().unwrap_or_default();
    names.iter().for_each(|(name, _)| remove_if_left_over(&dir.join(name)));
    if names.len() > MANY_NAMES {
        LAST_LARGE.set(id);
    }
}
