//! Catching signals on Unix.

use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex};

use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};
use signal_hook::consts::{
    SIGALRM, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ,
};
use signal_hook::low_level::emulate_default_handler;

use super::{INTERRUPTED, clean_up, locked};

static TERMINAL: Mutex<Option<(File, Termios)>> = Mutex::new(None);

/// Whether the command was started with `signal` ignored, as `nohup` does. Only Linux says so without
/// `unsafe`.
fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}

/// Has a fatal signal set [`INTERRUPTED`], and then end the process cleanly.
pub fn install() -> io::Result<()> {
    // Passing a limit on file size raises SIGXFSZ. Catching it turns that into an ordinary write
    // error.
    signal_hook::flag::register(SIGXFSZ, Arc::default())?;
    let mut fatal = vec![SIGINT, SIGQUIT, SIGTERM];
    fatal.extend(
        [SIGHUP, SIGALRM, SIGUSR1, SIGUSR2].into_iter().filter(|&signal| !is_ignored(signal)),
    );
    // The queue of signals is set up before the flag. Otherwise a signal could set the flag, and
    // reach no thread that would end the process.
    let mut signals = signal_hook::iterator::Signals::new(&fatal)?;
    for signal in fatal {
        signal_hook::flag::register(signal, INTERRUPTED.clone())?;
    }
    let watch = move || {
        if let Some(signal) = signals.forever().next() {
            let _nothing_can_start = clean_up();
            if let Some((terminal, settings)) = &*locked(&TERMINAL) {
                _ = tcsetattr(terminal, OptionalActions::Flush, settings);
            }
            drop(emulate_default_handler(signal));
        }
    };
    std::thread::Builder::new().spawn(watch).map(drop)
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

/// Nothing is needed here: a signal is delivered before the read that sees its effects returns.
pub fn at_end_of_pipe() {}

/// Ends quietly, as other commands do when their reader has gone.
pub fn die_of_closed_pipe() {
    drop(emulate_default_handler(SIGPIPE));
}
