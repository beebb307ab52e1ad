//! §2.1: the common internal state, its counter and the running tag, as blocks go by.

use core::ops::Deref;

use zeroize::Zeroizing;

use super::blocks::{read_word, read_words, write_word, write_words};
use super::params::{Params, Version};
use super::run::{Run, Text, pi};
use super::scratch::Scratch;
use crate::simd::Backend;

/// A state's 4N words, each in the low ω bits of a `u64`. The bits above those mean nothing.
type Words = Scratch<u64, 16>;

/// A tag's words. Sums modulo 2^64 are cut down to ω bits when they are written out.
type Sums = Scratch<u64, 8>;

pub(super) type Bytes = Scratch<u8, 64>;

/// `Cis` owns the words of the common state, or borrows them.
#[derive(Clone)]
pub(super) struct State<Cis = Words> {
    pub(super) params: Params,
    backend: Backend,
    cis: Cis,
    /// The counter of the next block.
    counter: Zeroizing<u64>,
    tag: Sums,
}

/// The words of the rate, I_1 ‖ I_3 ‖ ...
#[inline]
fn rate(state: &mut [u64]) -> impl Iterator<Item = &mut u64> {
    state.as_chunks_mut::<8>().0.iter_mut().flat_map(|chunks| &mut chunks[..4])
}

/// Where each of the counter's words lies in it, as a shift. v1 puts the most significant first.
#[inline]
fn counter_shifts(params: &Params) -> impl Iterator<Item = usize> {
    let (bits, reversed) = (8 * params.word_len(), params.version == Version::V1);
    (0..64).step_by(bits).map(move |shift| if reversed { 64 - bits - shift } else { shift })
}

impl State {
    /// Phase 1. The lengths have been checked, and are whole words.
    #[inline]
    pub(super) fn new(params: Params, backend: Backend, key: &[u8], pmn: &[u8]) -> Self {
        let (cis, tag) = (Words::new(4 * params.width, 0), Sums::new(2 * params.width, 0));
        let mut state = Self { params, backend, cis, counter: Zeroizing::new(0), tag };
        let rest = read_words(params.word_len(), key, &mut state.cis);
        read_words(params.word_len(), pmn, rest)[0] = 1;
        pi(&params, &mut state.cis);
        let words = counter_shifts(&params).zip(&state.cis[4..]);
        *state.counter = words.fold(1, |next: u64, (shift, word)| next.wrapping_add(word << shift));
        state
    }

    /// Phase 2.
    pub(super) fn absorb(&mut self, ad: &[u8]) {
        self.last(Text::Associated(ad));
        for (chunks, sums) in
            self.cis.as_chunks_mut::<8>().0.iter_mut().zip(self.tag.as_chunks::<4>().0)
        {
            chunks.iter_mut().zip(sums).for_each(|(word, sum)| *word ^= sum);
        }
        pi(&self.params, &mut self.cis);
    }

    /// Phase 3: the SMN's final state becomes the common one.
    pub(super) fn secret_message_number(&mut self, smn: Text<'_>) {
        self.cis = self.triplex(smn);
    }

    /// A copy for a message without an SMN, which only reads the common state.
    #[inline]
    pub(super) fn fork(&self) -> State<&[u64]> {
        let Self { params, backend, cis, counter, tag } = self;
        State {
            params: *params,
            backend: *backend,
            cis,
            counter: counter.clone(),
            tag: tag.clone(),
        }
    }
}

impl<Cis: Deref<Target = [u64]>> State<Cis> {
    /// Whole blocks that are not the end of their string.
    pub(super) fn blocks(&mut self, text: Text<'_>) {
        self.run(text, false);
    }

    /// The end of a string, of any length. In v2 that always makes a short block, if need be an
    /// empty one; v1's lack of it is what allows forgeries.
    pub(super) fn last(&mut self, mut text: Text<'_>) {
        if self.params.version == Version::V2 {
            return self.run(text, true);
        }
        let len = text.bytes().len();
        self.blocks(text.take(len - len % self.params.block_len()));
        if !text.bytes().is_empty() {
            self.triplex(text);
        }
    }

    #[cfg_attr(not(feature = "threads"), allow(unused_mut))]
    fn run(&mut self, mut text: Text<'_>, is_padded: bool) {
        #[cfg(feature = "threads")]
        if self.params.threads > 1 && text.bytes().len() >= 2 * crate::threads::SHARE {
            let count = text.bytes().len() / self.params.block_len();
            threads::run(self, text.take(count * self.params.block_len()));
            self.skip(count as u64);
        }
        let (params, cis, counter) = (&self.params, &self.cis, *self.counter);
        let run = Run { params, cis, counter, text, is_padded, tag: &mut self.tag };
        *self.counter = counter.wrapping_add(run.blocks_left() as u64);
        run.on(self.backend);
    }

    pub(super) fn skip(&mut self, blocks: u64) {
        *self.counter = self.counter.wrapping_add(blocks);
    }

    /// Figure 2: one block, which may be short. Returns the final state.
    pub(super) fn triplex(&mut self, mut text: Text<'_>) -> Words {
        let (params, mut state) = (self.params, Words::new(self.cis.len(), 0));
        state.copy_from_slice(&self.cis);
        for (word, shift) in state.iter_mut().zip(counter_shifts(&params)) {
            *word ^= *self.counter >> shift;
        }
        self.skip(1);
        pi(&params, &mut state);

        let (len, w) = (text.bytes().len(), params.word_len());
        for word in rate(&mut state).take(len.div_ceil(w)) {
            match text.take(w.min(text.bytes().len())) {
                Text::Associated(data) => *word ^= read_word(data),
                Text::Encrypt(data) => {
                    *word ^= read_word(data);
                    write_word(*word, data);
                }
                Text::Decrypt(data) => {
                    write_word(*word ^ read_word(data), data);
                    *word ^= read_word(data);
                }
            }
        }
        if len < params.block_len() {
            // The paper pads the block. All the designers' v1 code counts in the state instead.
            let skipped = if params.version == Version::V1 { 0 } else { len / w / 4 * 4 };
            state[len / w + skipped] ^= 1 << (8 * (len % w));
        }
        pi(&params, &mut state);

        for (sum, word) in self.tag.iter_mut().zip(rate(&mut state)) {
            *sum = sum.wrapping_add(*word);
        }
        state
    }

    /// The whole tag so far.
    #[inline]
    pub(super) fn tag(&self) -> Bytes {
        let mut tag = Bytes::new(self.params.block_len(), 0);
        self.write_tag(&mut tag);
        tag
    }

    /// Fills `tag` with the start of the tag so far.
    pub(super) fn write_tag(&self, tag: &mut [u8]) {
        write_words(self.params.word_len(), &self.tag, tag);
    }

    /// Turns `tag` into `tag` ⊟ `old`'s ⊞ this one's. Carries only move up, so a tag that was cut
    /// short, even inside a word, updates the same way.
    pub(super) fn replace_in(&self, old: &Self, tag: &mut [u8]) {
        for (i, bytes) in tag.chunks_mut(self.params.word_len()).enumerate() {
            let word = read_word(bytes).wrapping_sub(old.tag[i]).wrapping_add(self.tag[i]);
            write_word(word, bytes);
        }
    }
}

#[cfg(feature = "threads")]
mod threads {
    use std::sync::{Mutex, PoisonError};

    use super::{Deref, Run, State, Sums, Text};
    use crate::threads::{SHARE, at_once};

    /// Block tags only add up, so threads may take shares in any order.
    pub(super) fn run(state: &mut State<impl Deref<Target = [u64]>>, text: Text<'_>) {
        let State { params, backend, cis, counter, tag } = state;
        let cis = &cis[..];
        let blocks = (SHARE / params.block_len()).next_multiple_of(192);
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
                Run { params, cis, counter, text, is_padded: false, tag: &mut sums }.on(*backend);
            }
            sums
        };
        for sums in at_once(threads, &work) {
            tag.iter_mut().zip(sums.iter()).for_each(|(word, sum)| *word = word.wrapping_add(*sum));
        }
    }
}

#[test]
fn counters_carry_in_every_lane() {
    use super::Variant::*;
    let data = bestiary_testkit::pattern(64 * 45);
    crate::simd::on_each_backend(|| {
        for (variant, version) in [Pi16K128, Pi32K128, Pi64K128]
            .into_iter()
            .flat_map(|v| [(v, Version::V1), (v, Version::V2)])
        {
            let params = Params::new(variant, version);
            for (bits, gap) in
                [16, 32, 48, 64].into_iter().flat_map(|bits| (0..33).map(move |gap| (bits, gap)))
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
