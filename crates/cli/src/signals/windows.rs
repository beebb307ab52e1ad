//! Catching Ctrl-C and Ctrl-Break on Windows.

use std::io;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::{INTERRUPTED, clean_up};

/// The exit code of a program that Ctrl-C has ended.
const STATUS_CONTROL_C_EXIT: u32 = 0xc000_013a;

pub fn install() -> io::Result<()> {
    bestiary_disk::at_console_event(|| {
        INTERRUPTED.store(true, Ordering::SeqCst);
        let _nothing_can_start = clean_up();
        std::process::exit(STATUS_CONTROL_C_EXIT.cast_signed())
    })
}

/// Ctrl-C comes on a new thread, which may start only after the program that fed our pipe has died of
/// it. This gives that thread time, so that the end of the pipe is not taken for the end of the data.
pub fn at_end_of_pipe() {
    std::thread::sleep(Duration::from_millis(100));
}

/// There is nothing to remember here: a shell sets its console's mode again before each prompt.
pub struct Terminal(());

impl Terminal {
    pub fn remember() -> Self {
        Self(())
    }
}

/// There is no signal for a closed pipe here, so the command just ends, with exit code 1.
pub fn die_of_closed_pipe() {}
