//! Ctrl-C and its relatives: clean up, then die of the signal, as a shell expects.

use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, PoisonError};

use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};
use signal_hook::consts::{
    SIGALRM, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ,
};
use signal_hook::low_level::emulate_default_handler;

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static SHIELD: Mutex<Shield> = Mutex::new(Shield::Down);
static LOWERED: Condvar = Condvar::new();
static UPDATED: AtomicBool = AtomicBool::new(false);
static TERMINAL: Mutex<Option<(File, Termios)>> = Mutex::new(None);

#[derive(Clone, Copy, PartialEq)]
enum Shield {
    Down,
    /// An update is on its way, and has changed nothing yet. It may be waiting for a lock or Argon2id.
    Ready,
    Up,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether the command was started with `signal` ignored, as `nohup` does. Only Linux says so without
/// `unsafe`.
fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}

pub fn install() -> io::Result<()> {
    bestiary::internal::track_outputs();
    // Caught, the signal for passing a limit on file size becomes an ordinary write error.
    signal_hook::flag::register(SIGXFSZ, Arc::default())?;
    let mut fatal = vec![SIGINT, SIGQUIT, SIGTERM];
    fatal.extend(
        [SIGHUP, SIGALRM, SIGUSR1, SIGUSR2].into_iter().filter(|&signal| !is_ignored(signal)),
    );
    // First, so that whenever the flag is set there is a thread to end the process.
    let mut signals = signal_hook::iterator::Signals::new(&fatal)?;
    for signal in fatal {
        signal_hook::flag::register(signal, INTERRUPTED.clone())?;
    }
    let watch = move || {
        if let Some(signal) = signals.forever().next() {
            let _no_update = LOWERED.wait_while(locked(&SHIELD), |shield| *shield == Shield::Up);
            let _no_output = bestiary::internal::abandon_outputs();
            if let Some((terminal, settings)) = &*locked(&TERMINAL) {
                _ = tcsetattr(terminal, OptionalActions::Flush, settings);
            }
            drop(emulate_default_handler(signal));
        }
    };
    std::thread::Builder::new().spawn(watch).map(drop)
}

/// Fails once a signal has come. Ctrl-C also ends the program that feeds a pipe, and that must not be
/// taken for the end of the input, so this is asked before anything is made final.
pub fn check() -> io::Result<()> {
    if INTERRUPTED.load(Ordering::SeqCst) { Err(io::Error::other("interrupted")) } else { Ok(()) }
}

/// From its first report of progress, holds off death until `update` has undone itself, or for good if
/// it succeeds: a caller that saw a failure would repeat the change. The library reports before it
/// changes anything.
pub fn shielded<T, E>(update: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    *locked(&SHIELD) = Shield::Ready;
    let outcome = update();
    let mut shield = locked(&SHIELD);
    *shield = if outcome.is_ok() { Shield::Up } else { Shield::Down };
    UPDATED.store(outcome.is_ok(), Ordering::SeqCst);
    LOWERED.notify_all();
    outcome
}

/// [`check`], for a report of progress.
pub fn at_progress() -> io::Result<()> {
    let mut shield = locked(&SHIELD);
    if *shield == Shield::Ready {
        *shield = Shield::Up;
    }
    check()
}

/// While this lives, a signal puts the terminal's settings back as they were, its echo among them.
pub struct Terminal(());

impl Terminal {
    pub fn remember() -> Self {
        let with_settings =
            |terminal| tcgetattr(&terminal).ok().map(|settings| (terminal, settings));
        *locked(&TERMINAL) = File::open("/dev/tty").ok().and_then(with_settings);
        Self(())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        *locked(&TERMINAL) = None;
    }
}

/// After a signal, leaves the ending to the thread that handles it.
pub fn yield_if_interrupted() {
    while check().is_err() && !UPDATED.load(Ordering::SeqCst) {
        std::thread::park();
    }
}

/// Ends quietly, as other commands do when their reader has gone.
pub fn die_of_closed_pipe() {
    drop(emulate_default_handler(SIGPIPE));
}
