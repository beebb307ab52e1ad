//! Catching Ctrl-C and Ctrl-Break on Windows.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::clean_up;

/// The exit code of a program that Ctrl-C has ended.
const STATUS_CONTROL_C_EXIT: u32 = 0xc000_013a;

/// Has Ctrl-C set `interrupted`, and then end the process cleanly.
pub(super) fn install(interrupted: &Arc<AtomicBool>) -> io::Result<()> {
    let interrupted = interrupted.clone();
    let end = move || {
        interrupted.store(true, Ordering::SeqCst);
        let _nothing_can_start = clean_up();
        std::process::exit(STATUS_CONTROL_C_EXIT.cast_signed());
    };
    ctrlc::set_handler(end).map_err(io::Error::other)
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
