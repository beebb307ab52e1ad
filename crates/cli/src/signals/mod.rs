//! Ctrl-C and its relatives: clean up, then die of the signal, as a shell expects.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, LazyLock, Mutex};

use bestiary_base::locked;

pub use self::os::{Terminal, at_end_of_pipe, die_of_closed_pipe};

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static SHIELD: Mutex<Shield> = Mutex::new(Shield::Down);
static LOWERED: Condvar = Condvar::new();
static UPDATED: AtomicBool = AtomicBool::new(false);

/// Whether a signal must wait for an update before it ends the process.
#[derive(Clone, Copy, PartialEq)]
enum Shield {
    Down,
    /// An update is on its way, and has changed nothing yet. It may be waiting for a lock or Argon2id.
    Ready,
    Up,
}

pub fn install() -> io::Result<()> {
    bestiary_disk::track_temporaries();
    os::install()
}

/// Waits for any update to undo itself, and deletes unfinished outputs. No other update or output can
/// start while the result is held, so the caller can then end the process.
fn clean_up() -> impl Sized {
    let no_update = LOWERED.wait_while(locked(&SHIELD), |shield| *shield == Shield::Up);
    (no_update, bestiary_disk::abandon_temporaries())
}

/// Fails once a signal has come. Ctrl-C also ends the program that feeds a pipe, and that must not be
/// taken for the end of the input, so this is asked before anything is made final.
pub fn check() -> io::Result<()> {
    if INTERRUPTED.load(Ordering::SeqCst) { Err(io::Error::other("interrupted")) } else { Ok(()) }
}

/// Runs `update` so that a signal cannot end the process halfway through it.
///
/// The library reports progress before it changes anything. From that report on, a signal makes the
/// update fail and undo itself, and only then ends the process. If the update succeeds anyway, the
/// signal is ignored, because a script that saw a failure would make the change a second time.
pub fn shielded<T, E>(update: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    *locked(&SHIELD) = Shield::Ready;
    let outcome = update();
    let mut shield = locked(&SHIELD);
    *shield = if outcome.is_ok() { Shield::Up } else { Shield::Down };
    UPDATED.store(outcome.is_ok(), Ordering::SeqCst);
    LOWERED.notify_all();
    outcome
}

/// Runs `work` to its end before a signal can end the process. It should ask [`check`] now and then.
pub fn deferred<T>(work: impl FnOnce() -> T) -> T {
    *locked(&SHIELD) = Shield::Up;
    let outcome = work();
    lower_shield();
    outcome
}

/// Lets a signal end the process again, after work that there is no harm in repeating.
pub fn lower_shield() {
    *locked(&SHIELD) = Shield::Down;
    UPDATED.store(false, Ordering::SeqCst);
    LOWERED.notify_all();
}

/// [`check`], for a report of progress.
pub fn at_progress() -> io::Result<()> {
    let mut shield = locked(&SHIELD);
    if *shield == Shield::Ready {
        *shield = Shield::Up;
    }
    check()
}

/// After a signal, leaves the ending to the thread that handles it.
pub fn yield_if_interrupted() {
    while check().is_err() && !UPDATED.load(Ordering::SeqCst) {
        std::thread::park();
    }
}
