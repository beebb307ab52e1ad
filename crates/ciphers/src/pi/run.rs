//! §2.1: the triplex component on a run of blocks, one block in each lane.

use super::blocks::Blocks;
use super::params::{Params, Version};
use super::permutation::{Chunk, lift, permute};
use super::scratch::Scratch;
use crate::secret::wipe;
use crate::simd::{Backend, Kernel, Lanes, MOST_SETS, Packed, Vector, WIDEST, Word};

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

/// A run of blocks to be taken through triplex components.
pub(super) struct Run<'a, 'b> {
    pub(super) params: &'a Params,
    pub(super) cis: &'a [u64],
    /// The counter of the first block.
    pub(super) counter: u64,
    /// Whole blocks, unless `is_padded`.
    pub(super) text: Text<'b>,
    /// Whether the text gains v2's padding, which always makes one more block.
    pub(super) is_padded: bool,
    /// Gains the block tags, word by word.
    pub(super) tag: &'a mut [u64],
}

impl Run<'_, '_> {
    pub(super) fn on(self, backend: Backend) {
        match self.params.word_len() {
            _ if self.blocks_left() == 0 => {}
            2 => self.on_words::<16>(backend),
            4 => self.on_words::<32>(backend),
            _ => self.on_words::<64>(backend),
        }
    }

    #[inline(always)]
    fn on_words<const BITS: u32>(mut self, backend: Backend)
    where
        for<'a, 'b, 'c> Sets<'a, 'b, 'c, BITS>: Kernel,
        for<'a, 'b> Words<'a, 'b, BITS>: Kernel,
    {
        // A set of lanes takes a vector for each of a block's 2N words.
        let set_len = 2 * self.params.width * backend.width();
        // One more kernel takes as long to start and end as it gains in two turns.
        if backend.sets() > 1 && self.text.bytes().len() >= 3 * backend.sets() * set_len {
            backend.run(Sets::<BITS>(&mut self));
        }
        backend.run(Words::<BITS>(self));
    }

    #[inline(always)]
    pub(super) fn blocks_left(&self) -> usize {
        self.text.bytes().len() / self.params.block_len() + usize::from(self.is_padded)
    }

    /// Takes whole blocks `M` sets of lanes at a time, for as long as there are enough. With one set,
    /// it goes on to take all the rest if that is at least `worthwhile` blocks.
    #[inline(always)]
    fn advance<L: Blocks, const BITS: u32, const M: usize>(&mut self, zero: L, worthwhile: usize) {
        let blocks = self.blocks_left();
        let whole = (blocks - usize::from(self.is_padded)) / (M * L::LANES) * (M * L::LANES);
        let takes_rest = M == 1 && blocks - whole >= worthwhile;
        if whole == 0 && !takes_rest {
            return;
        }
        let (chunk, width) = ([zero; 4], self.params.width);
        // With the usual width as a constant, the moves between blocks and lanes unroll. That is worth this
        // second copy of the kernel: one for all widths is up to a fifth slower.
        if width == 4 {
            self.triplexes::<L, BITS, M>(&mut [[chunk; M]; 4], &mut [chunk; 8], takes_rest);
        } else {
            let (mut state, mut rest) =
                (Scratch::<_, 0>::new(width, [chunk; M]), Scratch::<_, 0>::new(2 * width, chunk));
            self.triplexes::<L, BITS, M>(&mut state, &mut rest, takes_rest);
        }
    }

    /// `state` has N entries, and `rest` is 2N chunks of zeros.
    #[inline(always)]
    fn triplexes<L: Blocks, const BITS: u32, const M: usize>(
        &mut self,
        state: &mut [[Chunk<L>; M]],
        rest: &mut [Chunk<L>],
        takes_rest: bool,
    ) {
        let (width, zero, word_len) = (state.len(), rest[0][0], BITS as usize / 8);
        let (cis, rest) = rest.split_at_mut(width);
        let (block, sums) = rest.split_at_mut(width / 2);
        for (lanes, &word) in cis.as_flattened_mut().iter_mut().zip(self.cis) {
            *lanes = zero.splat(word);
        }
        // The counter touches only the first chunk, so the others are lifted once for all blocks.
        for chunk in &mut cis[1..] {
            *chunk = lift::<L, BITS>(*chunk);
        }

        let (stride, counter_words) = (L::LANES * 2 * width * word_len, 8 / word_len);
        let (rounds, reversed) = (self.params.rounds, self.params.version == Version::V1);
        let sets = self.text.bytes().len() / (M * stride) + usize::from(takes_rest);
        for sets_left in (0..sets).rev() {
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

            let mut lanes = L::LANES;
            if M == 1 && takes_rest && sets_left == 0 {
                lanes = self.blocks_left();
                self.absorb_rest::<L, BITS, M>(state, block);
                // The lanes without a block must stay out of the tag, so this set is summed alone.
                if sets > 1 {
                    self.add_to_tag(sums, L::LANES);
                    sums.fill([zero; 4]);
                }
            } else {
                for m in 0..M {
                    absorb::<L, BITS, M>(state, m, block, self.text.take(stride));
                }
            }

            permute::<L, BITS, M, false>(state, rounds);
            for (sum, [rate, _]) in sums.iter_mut().zip(state.as_chunks().0) {
                for words in rate {
                    *sum = sum.add(*words);
                }
            }
            if sets_left == 0 {
                self.add_to_tag(sums, lanes);
            }
        }
    }

    /// [`absorb`] on the rest of the text, which is too short for a set of lanes.
    #[inline(always)]
    fn absorb_rest<L: Blocks, const BITS: u32, const M: usize>(
        &mut self,
        state: &mut [[Chunk<L>; M]],
        block: &mut [Chunk<L>],
    ) {
        let len = self.text.bytes().len();
        // At the usual width a block is eight words, and the size is known when this is compiled.
        let (mut one, mut many, mut wide);
        let padded = match size_of_val(block) {
            size if size <= 64 => {
                one = [0; 64];
                &mut one[..size]
            }
            size if size <= 8 * WIDEST => {
                many = [0; 8 * WIDEST];
                &mut many[..size]
            }
            size => {
                wide = Scratch::<u8, 0>::new(size, 0);
                &mut wide[..]
            }
        };
        padded[..len].copy_from_slice(self.text.bytes());
        let mut text = self.text.take(len);
        if let Text::Decrypt(data) = &mut text {
            // The padding follows the plaintext, so that must be found first.
            L::load(block.as_flattened_mut(), padded);
            for ([rate, _], block) in state.as_chunks().0.iter().zip(block.iter_mut()) {
                *block = rate[0].xor(*block);
            }
            L::store(block.as_flattened(), padded);
            data.copy_from_slice(&padded[..len]);
            padded[len..].fill(0);
        }
        padded[len] = core::mem::take(&mut self.is_padded).into();
        absorb::<L, BITS, M>(state, 0, block, Text::Encrypt(padded));
        if let Text::Encrypt(data) = text {
            data.copy_from_slice(&padded[..len]);
        }
        wipe(padded, 0);
    }

    #[inline(always)]
    fn add_to_tag<L: Blocks>(&mut self, sums: &[Chunk<L>], lanes: usize) {
        for (word, sum) in self.tag.iter_mut().zip(sums.as_flattened()) {
            *word = word.wrapping_add(sum.total(lanes));
        }
    }
}

/// Figure 2, between the two π's: takes a block for each lane of set `m` into the rate, and writes the
/// output over it. `block` is scratch space.
#[inline(always)]
fn absorb<L: Blocks, const BITS: u32, const M: usize>(
    state: &mut [[Chunk<L>; M]],
    m: usize,
    block: &mut [Chunk<L>],
    text: Text<'_>,
) {
    L::load(block.as_flattened_mut(), text.bytes());
    for ([rate, _], block) in state.as_chunks_mut().0.iter_mut().zip(block.iter_mut()) {
        let output = rate[m].xor(*block);
        rate[m] = lift::<L, BITS>(if matches!(text, Text::Decrypt(_)) { *block } else { output });
        *block = output;
    }
    if let Text::Encrypt(data) | Text::Decrypt(data) = text {
        L::store(block.as_flattened(), data);
    }
}

/// A [`Run`] on words of `BITS` bits.
struct Words<'a, 'b, const BITS: u32>(Run<'a, 'b>);

/// The start of a long run, in [`Backend::sets`] sets of lanes at a time. It is a kernel of its own, or
/// its size would change how the compiler treats the code for short runs.
struct Sets<'a, 'b, 'c, const BITS: u32>(&'c mut Run<'a, 'b>);

macro_rules! kernels {
    ($($word:ty => $bits:literal),*) => {$(
        impl Kernel for Sets<'_, '_, '_, $bits> {
            type Output = ();

            #[inline(always)]
            fn vector<V: Vector>(self, cpu: V::Cpu) {
                if const { V::BYTES == 64 } {
                    let zero = Packed::<V, $bits>(V::splat::<8>(cpu, 0));
                    self.0.advance::<_, $bits, MOST_SETS>(zero, 0);
                }
            }

            fn portable(self) {}
        }

        impl Kernel for Words<'_, '_, $bits> {
            type Output = ();

            #[inline(always)]
            fn vector<V: Vector>(mut self, cpu: V::Cpu) {
                let zero = Packed::<V, $bits>(V::splat::<8>(cpu, 0));
                if const { V::CHAINS == 3 } {
                    self.0.advance::<_, $bits, 3>(zero, 0);
                } else if const { V::CHAINS == 2 } {
                    self.0.advance::<_, $bits, 2>(zero, 0);
                }
                // One set of lanes takes about as long as a block or two in ordinary registers, or
                // twice that where it alone keeps the vector units busy.
                self.0.advance::<_, $bits, 1>(zero, if V::CHAINS > 1 { 2 } else { 4 });
                self.portable();
            }

            #[inline(never)]
            fn portable(mut self) {
                self.0.advance::<$word, $bits, 1>(0, 1);
            }
        }
    )*};
}
kernels!(u16 => 16, u32 => 32, u64 => 64);

/// π on one state, whose words are the low ω bits of `words`. The bits above come out clear.
pub(super) fn pi(params: &Params, words: &mut [u64]) {
    #[inline(always)]
    fn on<W: Word, const BITS: u32>(state: &mut [[Chunk<W>; 1]], words: &mut [u64], rounds: usize) {
        let (chunks, _) = words.as_chunks_mut();
        for ([lifted], chunk) in state.iter_mut().zip(&*chunks) {
            *lifted = lift::<W, BITS>(chunk.map(|word| W::default().splat(word)));
        }
        permute::<W, BITS, 1, false>(state, rounds);
        for (chunk, [plain]) in chunks.iter_mut().zip(&*state) {
            *chunk = plain.map(W::widen);
        }
    }
    fn sized<W: Word, const BITS: u32>(params: &Params, words: &mut [u64]) {
        let chunk = [[W::default(); 4]];
        if params.width == 4 {
            on::<W, BITS>(&mut [chunk; 4], &mut words[..16], params.rounds);
        } else {
            on::<W, BITS>(&mut Scratch::<_, 0>::new(params.width, chunk), words, params.rounds);
        }
    }
    match params.word_len() {
        2 => sized::<u16, 16>(params, words),
        4 => sized::<u32, 32>(params, words),
        _ => sized::<u64, 64>(params, words),
    }
}
