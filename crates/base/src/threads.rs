//! Sharing work between threads, and waiting for one.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use bestiary_ciphers::threads::at_once;

/// How often a thread that waits looks up.
const POLL: Duration = Duration::from_millis(50);

/// How many threads can run at once.
pub fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// Locks `mutex` even if a thread panicked with it. That panic reaches the caller by another way.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Calls `work` for each of `jobs`, in no order, on up to `threads` threads. A thread stops once that returns
/// false. Work whose results must stay in order takes a [pipeline](crate::pipeline) instead.
pub fn for_each<J: Sync>(threads: usize, jobs: &[J], work: impl Fn(&J) -> bool + Sync) {
    let next = AtomicUsize::new(0);
    at_once(threads.min(jobs.len()), &|| {
        while jobs.get(next.fetch_add(1, Ordering::Relaxed)).is_some_and(&work) {}
    });
}

/// Waits for what another thread sends, and calls `poll` now and then, whose error ends the wait. Returns
/// nothing if the senders have gone.
pub fn wait_for<T, E>(
    sent: &Receiver<T>,
    mut poll: impl FnMut() -> Result<(), E>,
) -> Result<Option<T>, E> {
    loop {
        match sent.recv_timeout(POLL) {
            Err(RecvTimeoutError::Timeout) => poll()?,
            received => return Ok(received.ok()),
        }
    }
}
