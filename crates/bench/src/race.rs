//! The method: contestants take turns in one process, and each keeps its best time. A machine that
//! drifts by a third within seconds still gives steady ratios that way.

use std::hint::black_box;
use std::time::{Duration, Instant};

/// The length of a long message.
pub const LONG: usize = 64 << 10;

/// The lengths of the messages that are timed, and their headings.
pub const LENGTHS: [(usize, &str); 3] = [(64, "64 B"), (1500, "1,500 B"), (LONG, "64 KiB")];

const TURN: Duration = Duration::from_micros(500);

#[derive(Clone, Copy, PartialEq)]
pub enum Task {
    /// Encrypting messages of this length.
    Encrypt(usize),
    /// Decrypting messages of this length.
    Decrypt(usize),
    KeySetUp,
}

type Work = Box<dyn FnMut(&mut [u8])>;

/// Something to time.
pub struct Case {
    pub name: String,
    pub task: Task,
    /// Restored before each run, outside the timing, so that a decryption finds its ciphertext.
    input: Vec<u8>,
    work: Work,
    best: Duration,
}

impl Case {
    /// Times `work` on each of as many copies of `input` as make a long message. One short message
    /// would be too quick for the clock.
    pub fn new(
        name: &str,
        task: Task,
        input: &[u8],
        mut work: impl FnMut(&mut [u8]) + 'static,
    ) -> Self {
        let len = input.len();
        Self {
            name: name.into(),
            task,
            input: input.repeat(LONG.div_ceil(len)),
            work: Box::new(move |all| all.chunks_exact_mut(len).for_each(&mut work)),
            best: Duration::MAX,
        }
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
            // A batch of long messages has a longer turn, or it would be timed only when cold.
            let (turn, length) =
                (Instant::now(), TURN * (case.input.len() / (4 * LONG)).max(1) as u32);
            while turn.elapsed() < length {
                buffer.clone_from(&case.input);
                let run = Instant::now();
                (case.work)(black_box(&mut buffer));
                case.best = case.best.min(run.elapsed());
            }
        }
    }
}
