//! §2.1: the triplex component on whole blocks, one block in each lane.

use super::params::{Params, Version};
use super::permutation::{Chunk, Pair, lift, permute};
use super::scratch::Scratch;
use crate::simd::{Backend, Kernel, Lanes, Packed, Vector, Word, transpose};

/// Data on its way through triplex components.
pub(super) enum Text<'a> {
    Associated(&'a [u8]),
    Encrypt(&'a mut [u8]),
    Decrypt(&'a mut [u8]),
}

impl Text<'_> {
    pub(super) fn bytes(&self) -> &[u8] {
        match self {
            Self::Associated(bytes) => bytes,
            Self::Encrypt(bytes) | Self::Decrypt(bytes) => bytes,
        }
    }

    /// Removes the first `len` bytes and returns them.
    #[inline(always)]
    pub(super) fn take(&mut self, len: usize) -> Self {
        const SHORT: &str = "the caller measured the text";
        match self {
            Self::Associated(bytes) => Self::Associated(bytes.split_off(..len).expect(SHORT)),
            Self::Encrypt(bytes) => Self::Encrypt(bytes.split_off_mut(..len).expect(SHORT)),
            Self::Decrypt(bytes) => Self::Decrypt(bytes.split_off_mut(..len).expect(SHORT)),
        }
    }
}

/// Moves consecutive blocks into lanes and back. `data` is `LANES` blocks, and `words` one block's
/// worth of words.
trait Blocks: Lanes {
    const LANES: usize;

    fn load(words: &mut [Self], data: &[u8]);
    fn store(words: &[Self], data: &mut [u8]);
    /// The words of `first`, `first + 1` and so on, least significant first.
    fn counters(self, first: u64) -> Chunk<Self>;
    /// The sum of the lanes.
    fn total(self) -> u64;
}

impl<W: Word> Blocks for W {
    const LANES: usize = 1;

    #[inline(always)]
    fn load(words: &mut [W], data: &[u8]) {
        for (word, bytes) in words.iter_mut().zip(data.chunks_exact(W::BYTES)) {
            *word = W::read(bytes);
        }
    }

    #[inline(always)]
    fn store(words: &[W], data: &mut [u8]) {
        for (word, bytes) in words.iter().zip(data.chunks_exact_mut(W::BYTES)) {
            word.write(bytes);
        }
    }

    #[inline(always)]
    fn counters(self, first: u64) -> Chunk<W> {
        [0, 1, 2, 3].map(|i| self.splat(first.rotate_right(i * 8 * W::BYTES as u32)))
    }

    #[inline(always)]
    fn total(self) -> u64 {
        self.widen()
    }
}

/// Blocks move in pieces of 16 bytes, which are `$k` words. Row i of a transposition is a piece of
/// block i and the same piece of block `$k` + i. Where 16 does not divide a block, its last piece
/// overlaps the one before.
macro_rules! packed_blocks {
    ($($bits:literal => $k:literal),*) => {$(
        impl<V: Vector> Blocks for Packed<V, $bits> {
            const LANES: usize = 2 * $k;

            #[inline(always)]
            fn load(words: &mut [Self], data: &[u8]) {
                let (cpu, r) = (words[0].0.cpu(), words.len() * $bits / 8);
                let data = &data[..2 * $k * r];
                for piece in 0..r.div_ceil(16) {
                    let at = (16 * piece).min(r - 16);
                    let mut rows = [words[0].0; $k];
                    for i in 0..$k {
                        let low = data[i * r + at..].first_chunk().expect("a piece");
                        let high = data[($k + i) * r + at..].first_chunk().expect("a piece");
                        rows[i] = V::load_halves(cpu, low, high);
                    }
                    rows = transpose::<V, $bits, $k>(rows);
                    for i in 0..$k {
                        words[at * 8 / $bits + i] = Packed(rows[i]);
                    }
                }
            }

            #[inline(always)]
            fn store(words: &[Self], data: &mut [u8]) {
                let r = words.len() * $bits / 8;
                let (first, second) = data[..2 * $k * r].split_at_mut($k * r);
                for piece in 0..r.div_ceil(16) {
                    let at = (16 * piece).min(r - 16);
                    let mut rows = [words[0].0; $k];
                    for i in 0..$k {
                        rows[i] = words[at * 8 / $bits + i].0;
                    }
                    rows = transpose::<V, $bits, $k>(rows);
                    for i in 0..$k {
                        let low = first[i * r + at..].first_chunk_mut().expect("a piece");
                        let high = second[i * r + at..].first_chunk_mut().expect("a piece");
                        rows[i].store_halves(low, high);
                    }
                }
            }

            #[inline(always)]
            fn counters(self, first: u64) -> Chunk<Self> {
                // Added as 64-bit numbers and only then cut into words, so that carries need no care.
                let cpu = self.0.cpu();
                let mut rows = [V::splat::<64>(cpu, first); $k];
                for i in 0..$k {
                    let (low, high) = (i as u128, ($k + i) as u128);
                    let steps = V::load_halves(cpu, &low.to_le_bytes(), &high.to_le_bytes());
                    rows[i] = rows[i].add::<64>(steps);
                }
                rows = transpose::<V, $bits, $k>(rows);
                [Packed(rows[0]), Packed(rows[1]), Packed(rows[2 % $k]), Packed(rows[3 % $k])]
            }

            #[inline(always)]
            fn total(self) -> u64 {
                let mut bytes = [0; 32];
                self.0.store(&mut bytes);
                bytes.chunks_exact($bits / 8).map(read_word).fold(0, u64::wrapping_add)
            }
        }
    )*};
}
packed_blocks!(16 => 8, 32 => 4, 64 => 2);

/// A little-endian word of up to eight bytes.
#[inline(always)]
pub(super) fn read_word(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// A run of whole blocks to be taken through triplex components.
pub(super) struct Run<'a, 'b> {
    pub(super) params: &'a Params,
    pub(super) cis: &'a [u8],
    /// The counter of the first block.
    pub(super) counter: u64,
    pub(super) text: Text<'b>,
    /// Gains the block tags, word by word.
    pub(super) tag: &'a mut [u64],
}

impl Run<'_, '_> {
    pub(super) fn on(self, backend: Backend) {
        if !self.text.bytes().is_empty() {
            backend.run(self);
        }
    }

    /// Takes as many blocks as fill the lanes of `zero`'s type.
    #[inline(always)]
    fn advance<L: Blocks, W: Word, const BITS: u32>(&mut self, zero: L) {
        if self.text.bytes().len() < L::LANES * self.params.block_len() {
            return;
        }
        let (pair, chunk) = ([[zero; 4]; 2], [zero; 4]);
        // With the usual width as a constant, every loop over the state unrolls.
        if self.params.width == 4 {
            let (mut states, mut rates) = ([pair; 4], [chunk; 4]);
            self.triplexes::<L, W, BITS>(&mut states, &mut rates);
        } else {
            let width = self.params.width;
            let (mut states, mut rates) =
                (Scratch::<_, 0>::new(width, pair), Scratch::<_, 0>::new(width, chunk));
            self.triplexes::<L, W, BITS>(&mut states, &mut rates);
        }
    }

    /// `states` is room for two states, and `rates` zeros for two rates.
    #[inline(always)]
    fn triplexes<L: Blocks, W: Word, const BITS: u32>(
        &mut self,
        states: &mut [Pair<L>],
        rates: &mut [Chunk<L>],
    ) {
        let (pairs, zero) = (states.len() / 2, rates[0][0]);
        let ((cis, state), (block, sums)) = (states.split_at_mut(pairs), rates.split_at_mut(pairs));
        let words = cis.as_flattened_mut().as_flattened_mut();
        for (word, bytes) in words.iter_mut().zip(self.cis.chunks_exact(W::BYTES)) {
            *word = zero.splat(W::read(bytes).widen());
        }
        // The counter touches only the first chunk, so the others are lifted once for all blocks.
        for chunk in &mut cis.as_flattened_mut()[1..] {
            lift::<L, BITS>(chunk);
        }

        let (stride, counter_words) = (L::LANES * pairs * 4 * W::BYTES, 8 / W::BYTES);
        let (rounds, reversed) = (self.params.rounds, self.params.version == Version::V1);
        while self.text.bytes().len() >= stride {
            state.copy_from_slice(cis);
            let counter = zero.counters(self.counter);
            self.counter = self.counter.wrapping_add(L::LANES as u64);
            for i in 0..counter_words {
                let word = if reversed { counter[counter_words - 1 - i] } else { counter[i] };
                state[0][0][i] = state[0][0][i].xor(word);
            }
            lift::<L, BITS>(&mut state[0][0]);
            permute::<L, BITS, true>(state, rounds);

            let text = self.text.take(stride);
            L::load(block.as_flattened_mut(), text.bytes());
            for ([rate, _], block) in state.iter_mut().zip(block.iter_mut()) {
                let output = rate.xor(*block);
                *rate = if matches!(text, Text::Decrypt(_)) { *block } else { output };
                *block = output;
                lift::<L, BITS>(rate);
            }
            if let Text::Encrypt(data) | Text::Decrypt(data) = text {
                L::store(block.as_flattened(), data);
            }

            permute::<L, BITS, false>(state, rounds);
            for (sum, [rate, _]) in sums.iter_mut().zip(&*state) {
                *sum = sum.add(*rate);
            }
        }
        for (word, sum) in self.tag.iter_mut().zip(sums.as_flattened()) {
            *word = word.wrapping_add(sum.total());
        }
    }
}

impl Kernel for Run<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn vector<V: Vector>(mut self, cpu: V::Cpu) {
        let zero = V::splat::<8>(cpu, 0);
        match self.params.word_len() {
            2 => self.advance::<_, u16, 16>(Packed::<V, 16>(zero)),
            4 => self.advance::<_, u32, 32>(Packed::<V, 32>(zero)),
            _ => self.advance::<_, u64, 64>(Packed::<V, 64>(zero)),
        }
        self.portable();
    }

    #[inline(never)]
    fn portable(mut self) {
        match self.params.word_len() {
            2 => self.advance::<u16, u16, 16>(0),
            4 => self.advance::<u32, u32, 32>(0),
            _ => self.advance::<u64, u64, 64>(0),
        }
    }
}

/// π on one state, written as bytes.
pub(super) fn pi(params: &Params, bytes: &mut [u8]) {
    #[inline(always)]
    fn on<W: Word, const BITS: u32>(state: &mut [Pair<W>], bytes: &mut [u8], rounds: usize) {
        W::load(state.as_flattened_mut().as_flattened_mut(), bytes);
        state.as_flattened_mut().iter_mut().for_each(lift::<W, BITS>);
        permute::<W, BITS, false>(state, rounds);
        W::store(state.as_flattened().as_flattened(), bytes);
    }
    fn sized<W: Word, const BITS: u32>(params: &Params, bytes: &mut [u8]) {
        let pair = [[W::default(); 4]; 2];
        if params.width == 4 {
            on::<W, BITS>(&mut [pair; 2], &mut bytes[..16 * W::BYTES], params.rounds);
        } else {
            on::<W, BITS>(&mut Scratch::<_, 0>::new(params.width / 2, pair), bytes, params.rounds);
        }
    }
    match params.word_len() {
        2 => sized::<u16, 16>(params, bytes),
        4 => sized::<u32, 32>(params, bytes),
        _ => sized::<u64, 64>(params, bytes),
    }
}
