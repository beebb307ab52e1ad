//! §2.1: the triplex component on whole blocks, one block in each lane.

use super::params::{Params, Version};
use super::permutation::{Chunk, lift, permute};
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
        match self.params.word_len() {
            _ if self.text.bytes().is_empty() => {}
            2 => backend.run(Words::<16>(self)),
            4 => backend.run(Words::<32>(self)),
            _ => backend.run(Words::<64>(self)),
        }
    }

    /// Takes blocks `M` sets of lanes at a time, for as long as there are enough.
    #[inline(always)]
    fn advance<L: Blocks, const BITS: u32, const M: usize>(&mut self, zero: L) {
        if self.text.bytes().len() < M * L::LANES * self.params.block_len() {
            return;
        }
        let (chunk, width) = ([zero; 4], self.params.width);
        // With the usual width as a constant, the moves between blocks and lanes unroll.
        if width == 4 {
            self.triplexes::<L, BITS, M>(&mut [[chunk; M]; 4], &mut [chunk; 8]);
        } else {
            let (mut state, mut rest) =
                (Scratch::<_, 0>::new(width, [chunk; M]), Scratch::<_, 0>::new(2 * width, chunk));
            self.triplexes::<L, BITS, M>(&mut state, &mut rest);
        }
    }

    /// `state` has N entries, and `rest` is 2N chunks of zeros.
    #[inline(always)]
    fn triplexes<L: Blocks, const BITS: u32, const M: usize>(
        &mut self,
        state: &mut [[Chunk<L>; M]],
        rest: &mut [Chunk<L>],
    ) {
        let (width, zero, word_len) = (state.len(), rest[0][0], BITS as usize / 8);
        let (cis, rest) = rest.split_at_mut(width);
        let (block, sums) = rest.split_at_mut(width / 2);
        for (word, bytes) in cis.as_flattened_mut().iter_mut().zip(self.cis.chunks_exact(word_len))
        {
            *word = zero.splat(read_word(bytes));
        }
        // The counter touches only the first chunk, so the others are lifted once for all blocks.
        for chunk in &mut cis[1..] {
            *chunk = lift::<L, BITS>(*chunk);
        }

        let (stride, counter_words) = (L::LANES * 2 * width * word_len, 8 / word_len);
        let (rounds, reversed) = (self.params.rounds, self.params.version == Version::V1);
        while self.text.bytes().len() >= M * stride {
            for slot in &mut state[0] {
                let (counter, mut first) = (zero.counters(self.counter), cis[0]);
                self.counter = self.counter.wrapping_add(L::LANES as u64);
                for i in 0..counter_words {
                    first[i] = first[i].xor(if reversed {
                        counter[counter_words - 1 - i]
                    } else {
                        counter[i]
                    });
                }
                *slot = lift::<L, BITS>(first);
            }
            for (chunks, chunk) in state.iter_mut().zip(&*cis).skip(1) {
                *chunks = [*chunk; M];
            }
            permute::<L, BITS, M, true>(state, rounds);

            for m in 0..M {
                let text = self.text.take(stride);
                L::load(block.as_flattened_mut(), text.bytes());
                for ([rate, _], block) in state.as_chunks_mut().0.iter_mut().zip(block.iter_mut()) {
                    let output = rate[m].xor(*block);
                    rate[m] = lift::<L, BITS>(if matches!(text, Text::Decrypt(_)) {
                        *block
                    } else {
                        output
                    });
                    *block = output;
                }
                if let Text::Encrypt(data) | Text::Decrypt(data) = text {
                    L::store(block.as_flattened(), data);
                }
            }

            permute::<L, BITS, M, false>(state, rounds);
            for (sum, [rate, _]) in sums.iter_mut().zip(state.as_chunks().0) {
                for words in rate {
                    *sum = sum.add(*words);
                }
            }
        }
        for (word, sum) in self.tag.iter_mut().zip(sums.as_flattened()) {
            *word = word.wrapping_add(sum.total());
        }
    }
}

/// A [`Run`] on words of `BITS` bits.
struct Words<'a, 'b, const BITS: u32>(Run<'a, 'b>);

macro_rules! kernels {
    ($($word:ty => $bits:literal),*) => {$(
        impl Kernel for Words<'_, '_, $bits> {
            type Output = ();

            #[inline(always)]
            fn vector<V: Vector>(mut self, cpu: V::Cpu) {
                let zero = Packed::<V, $bits>(V::splat::<8>(cpu, 0));
                // Three sets of lanes are the most that sixteen registers hold.
                self.0.advance::<_, $bits, 3>(zero);
                self.0.advance::<_, $bits, 1>(zero);
                self.portable();
            }

            #[inline(never)]
            fn portable(mut self) {
                self.0.advance::<$word, $bits, 1>(0);
            }
        }
    )*};
}
kernels!(u16 => 16, u32 => 32, u64 => 64);

/// π on one state, written as bytes.
pub(super) fn pi(params: &Params, bytes: &mut [u8]) {
    #[inline(always)]
    fn on<W: Word, const BITS: u32>(state: &mut [[Chunk<W>; 1]], bytes: &mut [u8], rounds: usize) {
        W::load(state.as_flattened_mut().as_flattened_mut(), bytes);
        state.iter_mut().for_each(|[chunk]| *chunk = lift::<W, BITS>(*chunk));
        permute::<W, BITS, 1, false>(state, rounds);
        W::store(state.as_flattened().as_flattened(), bytes);
    }
    fn sized<W: Word, const BITS: u32>(params: &Params, bytes: &mut [u8]) {
        let chunk = [[W::default(); 4]];
        if params.width == 4 {
            on::<W, BITS>(&mut [chunk; 4], &mut bytes[..16 * W::BYTES], params.rounds);
        } else {
            on::<W, BITS>(&mut Scratch::<_, 0>::new(params.width, chunk), bytes, params.rounds);
        }
    }
    match params.word_len() {
        2 => sized::<u16, 16>(params, bytes),
        4 => sized::<u32, 32>(params, bytes),
        _ => sized::<u64, 64>(params, bytes),
    }
}
