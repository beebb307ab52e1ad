//! How long jobs are run: on how many threads, with what reports, and how a wait can be ended.

use std::io;
use std::sync::{Arc, mpsc};

use bestiary_base::threads::{cores, wait_for};

use crate::Result;

type Progress = dyn Fn(u64, Option<u64>) -> io::Result<()> + Send + Sync;
type Poll = dyn Fn() -> io::Result<()> + Send + Sync;

/// The threads that a job may use, and the caller's hook for its progress.
#[derive(Clone)]
pub struct Work {
    /// At least one.
    pub threads: usize,
    pub(crate) progress: Option<Arc<Progress>>,
}

impl Default for Work {
    fn default() -> Self {
        Self { threads: cores(), progress: None }
    }
}

impl Work {
    /// Tells the hook, whose error is to stop the job.
    pub fn report(&self, done: u64, total: Option<u64>) -> Result<()> {
        self.progress.as_ref().map_or(Ok(()), |progress| Ok(progress(done, total)?))
    }

    /// For a job that is the part, from `start` on, of one of `total` bytes.
    pub(crate) fn for_part(&self, start: u64, total: u64) -> Self {
        let whole = self.clone();
        Self {
            progress: Some(Arc::new(move |done, _| Ok(whole.report(start + done, Some(total))?))),
            ..self.clone()
        }
    }

    /// The same threads, with no reports.
    pub(crate) fn quietly(&self) -> Self {
        Self { progress: None, ..self.clone() }
    }
}

/// The caller's hook for giving up on a lock or on Argon2id, if it has one.
#[derive(Clone, Default)]
pub(crate) struct Wait(pub(crate) Option<Arc<Poll>>);

impl Wait {
    /// Lets the caller end a wait.
    pub(crate) fn poll(&self) -> Result<()> {
        self.0.as_ref().map_or(Ok(()), |poll| Ok(poll()?))
    }

    /// Runs a job that cannot be stopped. If the caller may want to give up on it, it runs on another
    /// thread, which is then left to finish unseen.
    pub(crate) fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if self.0.is_none() {
            return job();
        }
        let (done, outcome) = mpsc::channel();
        std::thread::Builder::new().spawn(move || drop(done.send(job())))?;
        wait_for(&outcome, || self.poll())?.expect("a worker thread panicked")
    }
}
