//! Drawing samples on all cores, with the same result on any number of them.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bestiary_base::Result;
use bestiary_base::threads::{at_once, cores};
use bestiary_ciphers::rand_core::{Rng, SeedableRng};
use bestiary_ciphers::twofish::TwofishRng;

type Hook = dyn Fn(u64, u64) -> io::Result<()> + Send + Sync;

/// How an experiment is run.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Settings {
    /// Every key and input is drawn from this, so a run can be repeated.
    pub seed: u64,
    /// In place of the experiment's own number.
    pub samples: Option<u64>,
    /// Called from any thread with the samples done and their total. An error from it stops the run.
    pub progress: Option<Arc<Hook>>,
}

/// The samples are dealt into this many shares, each with its own stream of random numbers.
const SHARES: u64 = 256;

/// A stream of random keys and inputs.
pub(crate) struct Dice(TwofishRng);

impl Dice {
    pub(crate) fn bytes<const N: usize>(&mut self) -> [u8; N] {
        let mut bytes = [0; N];
        self.0.fill_bytes(&mut bytes);
        bytes
    }

    pub(crate) fn vec(&mut self, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len];
        self.0.fill_bytes(&mut bytes);
        bytes
    }

    pub(crate) fn word(&mut self) -> u32 {
        self.0.next_u32()
    }

    /// A number below a small `bound`.
    pub(crate) fn below(&mut self, bound: usize) -> usize {
        (self.0.next_u64() % bound as u64) as usize
    }
}

/// One run of an experiment.
pub(crate) struct Run<'a> {
    pub(crate) settings: &'a Settings,
    pub(crate) samples: u64,
}

impl Run<'_> {
    fn stream(&self, number: u64) -> Dice {
        let seed = [self.settings.seed, number, 0, 0].map(u64::to_le_bytes);
        Dice(TwofishRng::from_seed(seed.as_flattened().try_into().expect("that is 32 bytes")))
    }

    /// For what all the samples share, such as one key.
    pub(crate) fn dice(&self) -> Dice {
        self.stream(SHARES)
    }

    pub(crate) fn report(&self, done: u64, total: u64) -> Result<()> {
        self.settings.progress.as_ref().map_or(Ok(()), |hook| Ok(hook(done, total)?))
    }

    /// Lets `sample` add to `bins` counters once for each sample, whose number it gets, and returns them.
    pub(crate) fn tally(
        &self,
        bins: usize,
        sample: impl Fn(&mut Dice, u64, &mut [u64]) + Sync,
    ) -> Result<Vec<u64>> {
        self.tally_shares(bins, &|dice, numbers, counts| {
            numbers.for_each(|number| sample(dice, number, counts))
        })
    }

    /// Adds up what `sample` returns for each sample.
    pub(crate) fn sum<const N: usize>(
        &self,
        sample: impl Fn(&mut Dice) -> [u64; N] + Sync,
    ) -> Result<[u64; N]> {
        let sums = self.tally(N, |dice, _, sums| {
            sums.iter_mut().zip(sample(dice)).for_each(|(sum, count)| *sum += count);
        })?;
        Ok(sums.try_into().expect("there are that many bins"))
    }

    fn tally_shares(&self, bins: usize, batch: &Batch<'_>) -> Result<Vec<u64>> {
        let (next, done) = (AtomicU64::new(0), AtomicU64::new(0));
        let work = || -> Result<Vec<u64>> {
            let mut counts = vec![0; bins];
            while let share @ ..SHARES = next.fetch_add(1, Relaxed) {
                let (mut dice, end) = (self.stream(share), self.samples * (share + 1) / SHARES);
                // Batches grow until they take a while, so that even a huge run reports often.
                let (mut start, mut len) = (self.samples * share / SHARES, 1);
                while start < end {
                    let (numbers, began) = (start..end.min(start + len), std::time::Instant::now());
                    start = numbers.end;
                    batch(&mut dice, numbers.clone(), &mut counts);
                    len *= if began.elapsed().as_millis() < 20 { 2 } else { 1 };
                    let count = numbers.end - numbers.start;
                    self.report(done.fetch_add(count, Relaxed) + count, self.samples)?;
                }
            }
            Ok(counts)
        };
        let add = |sums: Result<Vec<u64>>, counts: Result<Vec<u64>>| {
            Ok(sums?.into_iter().zip(counts?).map(|(sum, count)| sum + count).collect())
        };
        at_once(cores(), &work).into_iter().reduce(add).expect("this thread has a result")
    }
}

type Batch<'a> = dyn Fn(&mut Dice, Range<u64>, &mut [u64]) + Sync + 'a;
