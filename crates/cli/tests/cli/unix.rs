//! Helpers for the tests that need Unix.

use std::os::unix::fs::PermissionsExt;
pub use std::time::{Duration, Instant};

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};

use super::*;

impl Folder {
    pub(super) fn mode(&self, name: &str) -> u32 {
        fs::metadata(self.path(name)).unwrap().permissions().mode() & 0o777
    }

    /// Runs a script in which `bestiary` is the binary under test.
    pub(super) fn shell(&self, script: &str) -> Ran {
        let script = format!("bestiary() {{ \"$0\" \"$@\"; }}; {script}");
        Ran::of(self.piped("sh").args(["-c", &script, BINARY]).spawn().unwrap())
    }
}

pub(super) fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

#[track_caller]
pub(super) fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(1));
    }
}
