//! §2.1: the common internal state, its counter and the running tag, as blocks go by.

use zeroize::Zeroizing;

use super::blocks::{Run, Text, pi, read_word};
use super::params::{Params, Version};
use super::scratch::Scratch;
use crate::secret::xor;
use crate::simd::Backend;

pub(super) type Bytes = Scratch<u8, 128>;

/// A tag's words. Sums modulo 2^64 are cut down to ω bits when they are written out.
type Sums = Scratch<u64, 8>;

#[derive(Clone)]
pub(super) struct State {
    pub(super) params: Params,
    backend: Backend,
    cis: Bytes,
    /// The counter of the next block.
    counter: Zeroizing<u64>,
    tag: Sums,
}

/// The bytes of the rate, I_1 ‖ I_3 ‖ ..., chunk by chunk.
fn rate<'a>(params: &Params, state: &'a mut [u8]) -> impl Iterator<Item = &'a mut [u8]> {
    state.chunks_exact_mut(4 * params.word_len()).step_by(2)
}

/// Turns a little-endian counter into the version's order of words, or back.
fn order_words(params: &Params, counter: u64) -> u64 {
    if params.version == Version::V2 {
        return counter;
    }
    let mut bytes = counter.to_be_bytes();
    bytes.chunks_exact_mut(params.word_len()).for_each(<[u8]>::reverse);
    u64::from_le_bytes(bytes)
}

impl State {
    /// Phase 1. The lengths have been checked.
    pub(super) fn new(params: Params, backend: Backend, key: &[u8], pmn: &[u8]) -> Self {
        let mut cis = Bytes::new(2 * params.block_len(), 0);
        cis.iter_mut()
            .zip(key.iter().chain(pmn).chain(&[1]))
            .for_each(|(slot, &byte)| *slot = byte);
        pi(&params, &mut cis);
        let ctr = order_words(&params, read_word(&cis[4 * params.word_len()..][..8]));
        Self {
            params,
            backend,
            cis,
            counter: ctr.wrapping_add(1).into(),
            tag: Sums::new(2 * params.width, 0),
        }
    }

    /// Phase 2.
    pub(super) fn absorb(&mut self, ad: &[u8]) {
        self.last(Text::Associated(ad));
        let tag = self.tag();
        rate(&self.params, &mut self.cis)
            .zip(tag.chunks(4 * self.params.word_len()))
            .for_each(|(chunk, t)| xor(chunk, t));
        pi(&self.params, &mut self.cis);
    }

    /// Phase 3: the SMN's final state becomes the common one.
    pub(super) fn secret_message_number(&mut self, smn: Text<'_>) {
        self.cis = self.triplex(smn);
    }

    /// Whole blocks that are not the end of their string.
    pub(super) fn blocks(&mut self, text: Text<'_>) {
        let count = text.bytes().len() / self.params.block_len();
        #[cfg(feature = "threads")]
        if self.params.threads > 1 && text.bytes().len() >= 2 * threads::SHARE {
            threads::run(self, text);
            return self.skip(count as u64);
        }
        let (params, cis, counter) = (&self.params, &self.cis, *self.counter);
        Run { params, cis, counter, text, tag: &mut self.tag }.on(self.backend);
        self.skip(count as u64);
    }

    /// The end of a string, of any length. In v2 that always makes a short block, if need be an
    /// empty one; v1's lack of it is what allows forgeries.
    pub(super) fn last(&mut self, mut text: Text<'_>) {
        let len = text.bytes().len();
        self.blocks(text.take(len - len % self.params.block_len()));
        if self.params.version == Version::V2 || !text.bytes().is_empty() {
            self.triplex(text);
        }
    }

    pub(super) fn skip(&mut self, blocks: u64) {
        *self.counter = self.counter.wrapping_add(blocks);
    }

    /// Figure 2: one block, which may be short. Returns the final state.
    pub(super) fn triplex(&mut self, mut text: Text<'_>) -> Bytes {
        let (params, mut state) = (self.params, self.cis.clone());
        xor(&mut state, &order_words(&params, *self.counter).to_le_bytes());
        self.skip(1);
        pi(&params, &mut state);

        let (len, c) = (text.bytes().len(), 4 * params.word_len());
        for chunk in rate(&params, &mut state).take(len.div_ceil(c)) {
            match text.take(c.min(text.bytes().len())) {
                Text::Associated(data) => xor(chunk, data),
                Text::Encrypt(data) => {
                    xor(chunk, data);
                    data.copy_from_slice(&chunk[..data.len()]);
                }
                Text::Decrypt(data) => {
                    xor(data, chunk);
                    xor(chunk, data);
                }
            }
        }
        if len < params.block_len() {
            // The paper pads the block. All the designers' v1 code counts in the state instead.
            state[if params.version == Version::V1 { len } else { len + len / c * c }] ^= 1;
        }
        pi(&params, &mut state);

        let words =
            rate(&params, &mut state).flat_map(|chunk| chunk.chunks_exact(params.word_len()));
        self.tag
            .iter_mut()
            .zip(words)
            .for_each(|(sum, word)| *sum = sum.wrapping_add(read_word(word)));
        state
    }

    /// The whole tag so far.
    pub(super) fn tag(&self) -> Bytes {
        let mut tag = Bytes::new(self.params.block_len(), 0);
        for (bytes, sum) in tag.chunks_exact_mut(self.params.word_len()).zip(self.tag.iter()) {
            bytes.iter_mut().zip(sum.to_le_bytes()).for_each(|(slot, byte)| *slot = byte);
        }
        tag
    }

    /// Turns `tag` into `tag` ⊟ `old`'s ⊞ this one's. Carries only move up, so a tag that was cut
    /// short, even inside a word, updates the same way.
    pub(super) fn replace_in(&self, old: &Self, tag: &mut [u8]) {
        for (i, bytes) in tag.chunks_mut(self.params.word_len()).enumerate() {
            let word = read_word(bytes).wrapping_sub(old.tag[i]).wrapping_add(self.tag[i]);
            bytes.copy_from_slice(&word.to_le_bytes()[..bytes.len()]);
        }
    }
}

#[cfg(feature = "threads")]
mod threads {
    use std::sync::{Mutex, PoisonError};

    use super::{Run, State, Sums, Text};

    /// About what a thread takes at a time: several times the cost of starting one.
    pub(super) const SHARE: usize = 256 << 10;

    /// Block tags only add up, so threads may take shares in any order.
    pub(super) fn run(state: &mut State, text: Text<'_>) {
        let State { params, backend, cis, counter, tag } = state;
        let blocks = (SHARE / params.block_len()).next_multiple_of(48);
        let threads = params.threads.min(text.bytes().len() / SHARE);
        let queue = Mutex::new((text, **counter));
        let take = || {
            let (text, counter) = &mut *queue.lock().unwrap_or_else(PoisonError::into_inner);
            let share = text.take(text.bytes().len().min(blocks * params.block_len()));
            let first = core::mem::replace(counter, counter.wrapping_add(blocks as u64));
            (!share.bytes().is_empty()).then_some((share, first))
        };
        let work = || {
            let mut sums = Sums::new(2 * params.width, 0);
            while let Some((text, counter)) = take() {
                Run { params, cis, counter, text, tag: &mut sums }.on(*backend);
            }
            sums
        };
        std::thread::scope(|scope| {
            // A thread that cannot be started leaves its shares to the others.
            let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, work).ok();
            let helpers: std::vec::Vec<_> = (1..threads).filter_map(spawn).collect();
            let joined = helpers
                .into_iter()
                .map(|h| h.join().unwrap_or_else(|p| std::panic::resume_unwind(p)));
            for sums in [work()].into_iter().chain(joined) {
                tag.iter_mut()
                    .zip(sums.iter())
                    .for_each(|(word, sum)| *word = word.wrapping_add(*sum));
            }
        });
    }
}

#[test]
fn counters_carry_in_every_lane() {
    use super::Variant::*;
    let data = bestiary_testkit::pattern(64 * 40);
    crate::simd::on_each_backend(|| {
        for (variant, version) in [Pi16K128, Pi32K128, Pi64K128]
            .into_iter()
            .flat_map(|v| [(v, Version::V1), (v, Version::V2)])
        {
            let params = Params::new(variant, version);
            for (bits, gap) in
                [16, 32, 48, 64].into_iter().flat_map(|bits| (0..17).map(move |gap| (bits, gap)))
            {
                let mut lanes = State::new(params, Backend::current(), &[1; 16], &[2; 4]);
                *lanes.counter = (u64::MAX >> (64 - bits)) - gap;
                let mut singly = lanes.clone();
                lanes.blocks(Text::Associated(&data));
                data.chunks(params.block_len())
                    .for_each(|block| drop(singly.triplex(Text::Associated(block))));
                assert_eq!(*lanes.tag(), *singly.tag());
            }
        }
    });
}
