//! Reading, ciphering and writing at once, with the output in order.
//!
//! This does not use [`for_each`](crate::threads::for_each), since the number of jobs is not known. It starts
//! a thread only once there is work for it, and holds each back until its turn to write.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle, Scope};

use crate::{Error, Result, locked};

/// The most that jobs in flight may hold.
const MEMORY: usize = 32 << 20;

/// How many of `threads` can be kept busy with jobs of `job_len` bytes.
pub fn threads_for(threads: usize, job_len: usize) -> usize {
    threads.min(MEMORY / (2 * job_len)).max(1)
}

/// Takes jobs through three stages on up to `threads` threads, the caller's among them.
///
/// `produce` fills a job, or returns false at the end; `work` runs on many at once; `consume` gets
/// them in order. Each thread takes its own job through all three where it can, which keeps the bytes
/// in one core's cache. The first error in that order ends the run.
pub fn run<J: Default + Send>(
    threads: usize,
    mut produce: impl FnMut(&mut J) -> Result<bool> + Send,
    work: impl Fn(&mut J) -> Result<()> + Sync,
    mut consume: impl FnMut(&mut J) -> Result<()> + Send,
) -> Result<()> {
    // The rest knows a job only by its place here, so it is compiled once and not for every caller.
    let jobs = Vec::from_iter(std::iter::repeat_with(Mutex::<J>::default).take(2 * threads));
    Pipeline::run(
        threads,
        &mut |job| produce(&mut locked(&jobs[job])),
        &|job| work(&mut locked(&jobs[job])),
        &mut |job| consume(&mut locked(&jobs[job])),
    )
}

type Job = usize;
type Stage<'a, T> = &'a mut (dyn FnMut(Job) -> Result<T> + Send);

struct Producer<'a> {
    produce: Stage<'a, bool>,
    produced: u64,
    ended: bool,
}

struct Consumer<'a> {
    /// Taken by the thread that is consuming.
    consume: Option<Stage<'a, ()>>,
    consumed: u64,
    ready: BTreeMap<u64, (Job, Result<()>)>,
    free: Vec<Job>,
    failure: Option<Error>,
}

struct Pipeline<'a> {
    threads: usize,
    input: Mutex<Producer<'a>>,
    work: &'a (dyn Fn(Job) -> Result<()> + Sync),
    output: Mutex<Consumer<'a>>,
    freed: Condvar,
}

impl<'a> Pipeline<'a> {
    fn run(
        threads: usize,
        produce: Stage<'a, bool>,
        work: &'a (dyn Fn(Job) -> Result<()> + Sync),
        consume: Stage<'a, ()>,
    ) -> Result<()> {
        let (consume, free) = (Some(consume), (0..2 * threads).collect());
        let pipeline = Self {
            threads,
            input: Mutex::new(Producer { produce, produced: 0, ended: false }),
            work,
            output: Mutex::new(Consumer {
                consume,
                consumed: 0,
                ready: BTreeMap::new(),
                free,
                failure: None,
            }),
            freed: Condvar::new(),
        };
        thread::scope(|scope| pipeline.serve(scope));
        locked(&pipeline.output).failure.take().map_or(Ok(()), Err)
    }

    fn serve<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        // A panic in a caller's reader or writer must not leave the other threads waiting for its job.
        let _wake_others = OnDrop(|| {
            if thread::panicking() {
                locked(&self.output).failure =
                    Some(std::io::Error::other("a thread panicked").into());
            }
            if self.threads > 1 {
                self.freed.notify_all();
            }
        });
        while let Some(job) = self.free_job() {
            let Some((number, produced)) = self.produce(job) else {
                return locked(&self.output).free.push(job);
            };
            // Threads start one by one as jobs appear, so a small input starts none. One that
            // cannot be started leaves its share to the others.
            if (1..self.threads as u64).contains(&number) {
                drop(thread::Builder::new().spawn_scoped(scope, || self.serve(scope)));
            }
            let result = produced.and_then(|()| (self.work)(job));
            self.deliver(number, job, result);
        }
    }

    fn free_job(&self) -> Option<Job> {
        let starved =
            |output: &mut Consumer<'_>| output.free.is_empty() && output.failure.is_none();
        let mut output = self
            .freed
            .wait_while(locked(&self.output), starved)
            .unwrap_or_else(PoisonError::into_inner);
        if output.failure.is_some() { None } else { output.free.pop() }
    }

    fn produce(&self, job: Job) -> Option<(u64, Result<()>)> {
        let mut input = self.input.lock().ok().filter(|input| !input.ended)?;
        let result = (input.produce)(job);
        input.ended = !matches!(result, Ok(true));
        input.produced += 1;
        (!matches!(result, Ok(false))).then(|| (input.produced - 1, result.map(drop)))
    }

    /// Hands in a job, and consumes all that are due unless another thread is at it.
    fn deliver(&self, number: u64, job: Job, result: Result<()>) {
        let mut output = locked(&self.output);
        output.ready.insert(number, (job, result));
        let Some(consume) = output.consume.take() else { return };
        while let Some((job, result)) = output.next_due() {
            drop(output);
            let result = result.and_then(|()| consume(job));
            output = locked(&self.output);
            output.consumed += 1;
            output.free.push(job);
            output.failure = output.failure.take().or(result.err());
            // A thread waits only while no job is free, and waking nobody is a system call too.
            if self.threads > 1 && (output.free.len() == 1 || output.failure.is_some()) {
                self.freed.notify_all();
            }
        }
        output.consume = Some(consume);
    }
}

impl Consumer<'_> {
    fn next_due(&mut self) -> Option<(Job, Result<()>)> {
        if self.failure.is_some() { None } else { self.ready.remove(&self.consumed) }
    }
}

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

/// Jobs at work in the background, for a `Read` or `Write` whose caller does the I/O.
///
/// Each job has a thread of its own. That costs a few percent over a pool, and unlike a pool it is
/// still there after a `fork`.
pub struct Background<J> {
    threads: usize,
    jobs: VecDeque<InFlight<J>>,
}

enum InFlight<J> {
    Done(J),
    Running(JoinHandle<J>),
}

impl<J: Send + 'static> Background<J> {
    /// For up to `threads` jobs at once. With 1, no thread is started.
    pub fn new(threads: usize) -> Self {
        Self { threads, jobs: VecDeque::new() }
    }

    /// Whether a job should be collected before another is started.
    pub fn is_full(&self) -> bool {
        self.jobs.len() > self.threads || matches!(self.jobs.front(), Some(InFlight::Done(_)))
    }

    /// Starts a job. The `last` one is done here, since the caller would only wait for it.
    pub fn start(&mut self, last: bool, work: impl FnOnce() -> J + Send + 'static) -> Result<()> {
        let inline = last || self.threads == 1;
        self.jobs.push_back(if inline {
            InFlight::Done(work())
        } else {
            InFlight::Running(thread::Builder::new().spawn(work)?)
        });
        Ok(())
    }

    /// Waits for the oldest job.
    pub fn collect(&mut self) -> Option<J> {
        Some(match self.jobs.pop_front()? {
            InFlight::Done(job) => job,
            InFlight::Running(thread) => {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Counts to 500 with uneven work, failing in one of the three stages at `failing`.
    fn count(threads: usize, stage: usize, failing: u64) -> (Vec<u64>, Result<()>) {
        let check = |at: usize, n: u64| {
            if (at, n) == (stage, failing) { Err(Error::invalid(n.to_string())) } else { Ok(()) }
        };
        let (mut next, mut seen) = (0..500, Vec::new());
        let result = run(
            threads,
            |job: &mut u64| {
                next.next().map_or(Ok(false), |n| check(0, n).map(|()| *job = n).map(|()| true))
            },
            |&mut n| {
                (0..n % 7).for_each(|_| thread::yield_now());
                check(1, n)
            },
            |&mut n| check(2, n).map(|()| seen.push(n)),
        );
        (seen, result)
    }

    #[test]
    fn everything_before_a_failure_arrives_in_order_and_nothing_after() {
        for threads in [1, 2, 7] {
            for (stage, failing) in [(0, 0), (0, 77), (1, 1), (1, 300), (2, 0), (2, 499), (0, 500)]
            {
                let (seen, result) = count(threads, stage, failing);
                assert!(seen.into_iter().eq(0..failing));
                assert_eq!(
                    result.err().map(|error| error.to_string()),
                    (failing < 500).then(|| failing.to_string())
                );
            }
        }
    }

    #[test]
    #[should_panic]
    fn a_panic_reaches_the_caller_instead_of_hanging() {
        let mut consumed = 0;
        let consume = |_: &mut ()| {
            consumed += 1;
            assert!(consumed < 20);
            Ok(())
        };
        drop(run(4, |_| Ok(true), |_| Ok(()), consume));
    }
}
