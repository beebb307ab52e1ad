//! Work on many files at once, with one count of its progress.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use bestiary_base::threads::for_each;
use bestiary_base::{Diagnosis, Error, Result, locked};
use bestiary_disk::Descriptors;
use bestiary_file::{Options, OptionsExt, Work};

/// A file this long is worth all the threads. Shorter ones get one each.
const LARGE: u64 = 4 << 20;

#[derive(Default)]
struct State {
    done: u64,
    total: Option<u64>,
    /// The error with which the caller's hook stopped the work.
    stop: Option<Error>,
}

#[derive(Clone)]
pub(crate) struct Meter {
    work: Work,
    state: Arc<Mutex<State>>,
}

impl Meter {
    pub(crate) fn new(options: &Options) -> Self {
        Self { work: options.work().clone(), state: Arc::default() }
    }

    /// Reports `bytes` more, and fails once the caller has asked to stop.
    fn advance(&self, bytes: u64) -> io::Result<()> {
        let mut state = locked(&self.state);
        state.done = state.done.saturating_add(bytes);
        if state.stop.is_none() {
            state.stop = self.work.report(state.done, state.total).err();
        }
        if state.stop.is_some() { Err(io::Error::other("the work was stopped")) } else { Ok(()) }
    }

    /// Fails with the caller's own error, if that has stopped the work.
    pub(crate) fn verdict(&self) -> Result<()> {
        locked(&self.state).stop.as_ref().map_or(Ok(()), |error| Err(error.repeat()))
    }

    /// The same, once the caller has been asked. The first report comes before any change, which is how a front end
    /// knows that one may follow.
    pub(crate) fn check(&self) -> Result<()> {
        drop(self.advance(0));
        self.verdict()
    }

    /// Calls `work` for each job until it is stopped. That gets `options` with the job's share of the
    /// threads, and a hook that turns progress within the job into progress of the whole.
    pub(crate) fn each<J: Sync>(
        &self,
        jobs: &[J],
        len: impl Fn(&J) -> u64 + Sync,
        options: &Options,
        work: impl Fn(&J, &Options) + Sync,
    ) {
        {
            let mut state = locked(&self.state);
            state.total = Some(jobs.iter().map(&len).fold(state.done, u64::saturating_add));
        }
        let run = |job: &J, threads: usize| {
            let (meter, len, reached) = (self.clone(), len(job), AtomicU64::new(0));
            // A job may pass over its file twice, so only the furthest point counts.
            let options = options.clone().threads(threads).progress(move |done, _| {
                let done = done.min(len);
                meter.advance(done.saturating_sub(reached.fetch_max(done, Ordering::Relaxed)))
            });
            options.work().report(0, None)?;
            work(job, &options);
            options.work().report(len, None)
        };
        let (large, small): (Vec<_>, Vec<_>) = jobs.iter().partition(|job| len(job) >= LARGE);
        // One worker is often waiting for the disk to sync a batch, and a spare one keeps its core busy.
        let spare = usize::from(self.work.threads > 1);
        let at_once = self.work.threads.saturating_add(spare).min(Descriptors::shares().jobs);
        for_each(at_once, &small, |job| run(job, 1).is_ok());
        drop(large.into_iter().try_for_each(|job| run(job, self.work.threads)));
    }
}
