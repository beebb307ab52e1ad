//! Trying key derivations on all cores, until one opens the container.

use std::collections::VecDeque;
use std::sync::mpsc;

use bestiary_base::threads::wait_for;
use bestiary_base::{Error, ErrorKind, Result};

use crate::options::{Stage, Work};

/// One attempt. It gives nothing if the passphrase does not fit, and an error if it could not tell or
/// found something that cannot be read.
pub(crate) struct Trial<T> {
    /// Only one such trial runs at a time, so that many cores take no more memory than one.
    pub(crate) is_memory_hard: bool,
    pub(crate) run: Box<dyn FnOnce() -> Result<Option<T>> + Send>,
}

/// The first success, or else the first error. A container that is [unsupported](ErrorKind::Unsupported)
/// ends the search at once, since the passphrase has then been found to fit.
///
/// A key derivation cannot be stopped, so those that are running at the end are left to finish unseen.
/// That is why they do not go through `for_each`, which waits for its threads.
pub(crate) fn first_success<T: Send + 'static>(
    trials: Vec<Trial<T>>,
    work: &Work,
) -> Result<Option<T>> {
    let (total, mut waiting) = (trials.len() as u64, VecDeque::from(trials));
    let (finished, outcomes) = mpsc::channel();
    let (mut done, mut running, mut memory_is_taken, mut failure) = (0, 0, false, None::<Error>);
    while done < total {
        work.report(Stage::Unlocking, done, total)?;
        while running < work.threads
            && let Some(next) =
                waiting.iter().position(|trial| !(trial.is_memory_hard && memory_is_taken))
        {
            let Trial { is_memory_hard, run } = waiting.remove(next).expect("it was just found");
            (running, memory_is_taken) = (running + 1, memory_is_taken || is_memory_hard);
            let finished = finished.clone();
            // A panic is passed on, or the wait below would never end.
            let run = std::panic::AssertUnwindSafe(run);
            let job = move || drop(finished.send((is_memory_hard, std::panic::catch_unwind(run))));
            if work.threads == 1 { job() } else { drop(std::thread::Builder::new().spawn(job)?) }
        }
        let received = wait_for(&outcomes, || work.report(Stage::Unlocking, done, total))?;
        let (was_memory_hard, outcome) = received.expect("this thread has a sender too");
        (done, running, memory_is_taken) =
            (done + 1, running - 1, memory_is_taken && !was_memory_hard);
        match outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
            Ok(None) => {}
            Ok(found) => return Ok(found),
            Err(error) if error.kind() == ErrorKind::Unsupported => return Err(error),
            Err(error) => _ = failure.get_or_insert(error),
        }
    }
    failure.map_or(Ok(None), Err)
}
