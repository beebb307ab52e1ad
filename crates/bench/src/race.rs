//! The method: contestants take turns in one process, and each keeps its best time. A machine that
//! drifts by a third within seconds still gives steady ratios that way.

use std::hint::black_box;
use std::time::{Duration, Instant};

/// The length of a message.
pub const MESSAGE: usize = 64 << 10;

type Work = Box<dyn FnMut(&mut [u8])>;

/// Something to time.
pub struct Case {
    pub name: String,
    /// Restored before each run, outside the timing, so that a decryption finds its ciphertext.
    input: Vec<u8>,
    work: Work,
    best: Duration,
}

impl Case {
    /// Times `work` on one message.
    pub fn new(name: impl Into<String>, work: impl FnMut(&mut [u8]) + 'static) -> Self {
        Self::on(name, message(MESSAGE), work)
    }

    /// Times `work` on a copy of `input`.
    pub fn on(
        name: impl Into<String>,
        input: Vec<u8>,
        work: impl FnMut(&mut [u8]) + 'static,
    ) -> Self {
        Self { name: name.into(), input, work: Box::new(work), best: Duration::MAX }
    }

    /// Millions of bytes a second.
    pub fn speed(&self) -> f64 {
        self.input.len() as f64 / self.best.as_secs_f64() / 1e6
    }
}

/// Bytes without a pattern, so that table look-ups behave as they would on real data.
pub fn message(len: usize) -> Vec<u8> {
    use bestiary_ciphers::rand_core::{Rng, SeedableRng};
    let mut bytes = vec![0; len];
    bestiary_ciphers::phelix::PhelixRng::seed_from_u64(1).fill_bytes(&mut bytes);
    bytes
}

/// Lets the cases take turns for `time`.
pub fn run(cases: &mut [Case], time: Duration) {
    let (start, mut buffer) = (Instant::now(), Vec::new());
    while start.elapsed() < time {
        for case in &mut *cases {
            // A few runs a turn, since the first warms the caches. A slow case gets just the one.
            let turn = Instant::now();
            while turn.elapsed() < Duration::from_micros(500) {
                buffer.clone_from(&case.input);
                let run = Instant::now();
                (case.work)(black_box(&mut buffer));
                case.best = case.best.min(run.elapsed());
            }
        }
    }
}
