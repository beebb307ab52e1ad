//! Moving blocks between bytes and lanes, one block in each lane.

use super::permutation::Chunk;
use crate::simd::{Lanes, Packed, Vector, WIDEST, Word, transpose};

/// Moves consecutive blocks into lanes and back. `data` is `LANES` blocks, and `words` one block's
/// worth of words.
pub(super) trait Blocks: Lanes {
    const LANES: usize;

    fn load(words: &mut [Self], data: &[u8]);
    fn store(words: &[Self], data: &mut [u8]);
    /// The words of `first`, `first + 1` and so on, least significant first.
    fn counters(self, first: u64) -> Chunk<Self>;
    /// The sum of the lanes of the first `lanes` blocks.
    fn total(self, lanes: usize) -> u64;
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
    fn total(self, _: usize) -> u64 {
        self.widen()
    }
}

/// Each block's number, as 16 bytes.
const STEPS: [[u8; 16]; 32] = crate::table!(i in 32, [0; 16] => (i as u128).to_le_bytes());

/// Blocks move in pieces of 16 bytes, which are `$k` words. Row i of a transposition holds the same
/// piece of consecutive blocks, from block i × `PIECES`. So if a block is one piece, a row is one plain
/// load. Where 16 does not divide a block, its last piece overlaps the one before.
macro_rules! packed_blocks {
    ($($word:ty, $bits:literal => $k:literal);*) => {$(
        impl<V: Vector> Blocks for Packed<V, $bits> {
            const LANES: usize = V::PIECES * $k;

            #[inline(always)]
            fn load(words: &mut [Self], data: &[u8]) {
                let (cpu, r) = (words[0].0.cpu(), words.len() * $bits / 8);
                let data = &data[..Self::LANES * r];
                for piece in 0..r.div_ceil(16) {
                    let at = (16 * piece).min(r - 16);
                    let mut rows = [words[0].0; $k];
                    for i in 0..$k {
                        let row = &data[i * V::PIECES * r + at..];
                        rows[i] = if r == 16 {
                            V::load(cpu, row)
                        } else {
                            V::load_pieces(
                                cpu,
                                #[inline(always)]
                                |p| row[p * r..].first_chunk().expect("a piece"),
                            )
                        };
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
                let data = &mut data[..Self::LANES * r];
                for piece in 0..r.div_ceil(16) {
                    let at = (16 * piece).min(r - 16);
                    let mut rows = [words[0].0; $k];
                    for i in 0..$k {
                        rows[i] = words[at * 8 / $bits + i].0;
                    }
                    rows = transpose::<V, $bits, $k>(rows);
                    for i in 0..$k {
                        let row = &mut data[i * V::PIECES * r + at..];
                        if r == 16 {
                            rows[i].store(row);
                            continue;
                        }
                        for p in 0..V::PIECES {
                            let bytes = &mut row[p * r..];
                            rows[i].store_piece(p, bytes.first_chunk_mut().expect("a piece"));
                        }
                    }
                }
            }

            #[inline(always)]
            fn counters(self, first: u64) -> Chunk<Self> {
                // Added as 64-bit numbers and only then cut into words, so that carries need no care.
                let cpu = self.0.cpu();
                let mut rows = [V::splat::<64>(cpu, first); $k];
                for i in 0..$k {
                    rows[i] = rows[i].add::<64>(V::load(cpu, STEPS[i * V::PIECES..].as_flattened()));
                }
                rows = transpose::<V, $bits, $k>(rows);
                [Packed(rows[0]), Packed(rows[1]), Packed(rows[2 % $k]), Packed(rows[3 % $k])]
            }

            #[inline(always)]
            fn total(self, lanes: usize) -> u64 {
                let mut bytes = [0; WIDEST];
                self.0.store(&mut bytes);
                let place = |block| 16 * (block % V::PIECES) + block / V::PIECES * $bits / 8;
                let words = (0..lanes).map(|block| <$word>::read(&bytes[place(block)..]));
                words.fold(0, <$word>::wrapping_add).into()
            }
        }
    )*};
}
packed_blocks!(u16, 16 => 8; u32, 32 => 4; u64, 64 => 2);

/// A little-endian word of up to eight bytes.
#[inline(always)]
pub(super) fn read_word(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// Writes as many of the low bytes of `word` as fit.
#[inline(always)]
pub(super) fn write_word(word: u64, bytes: &mut [u8]) {
    bytes.iter_mut().zip(word.to_le_bytes()).for_each(|(slot, byte)| *slot = byte);
}

/// Evaluates `$body` with `$name` as a constant that equals `$word_len`, so that a loop over words
/// moves each in one instruction.
macro_rules! with_word_len {
    ($name:ident = $word_len:expr => $body:expr) => {
        match $word_len {
            2 => {
                const $name: usize = 2;
                $body
            }
            4 => {
                const $name: usize = 4;
                $body
            }
            _ => {
                const $name: usize = 8;
                $body
            }
        }
    };
}

/// Reads whole words of `word_len` bytes, and returns what is left of `words`.
#[inline(always)]
pub(super) fn read_words<'a>(word_len: usize, bytes: &[u8], words: &'a mut [u64]) -> &'a mut [u64] {
    with_word_len!(LEN = word_len => {
        let (filled, rest) = words.split_at_mut(bytes.len() / LEN);
        for (word, bytes) in filled.iter_mut().zip(bytes.as_chunks::<LEN>().0) {
            let mut wide = [0; 8];
            wide[..LEN].copy_from_slice(bytes);
            *word = u64::from_le_bytes(wide);
        }
        rest
    })
}

/// Fills `bytes` with words of `word_len` bytes. It may end inside one.
#[inline(always)]
pub(super) fn write_words(word_len: usize, words: &[u64], bytes: &mut [u8]) {
    with_word_len!(LEN = word_len => {
        let (whole, rest) = bytes.as_chunks_mut::<LEN>();
        for (bytes, word) in whole.iter_mut().zip(words) {
            bytes.copy_from_slice(&word.to_le_bytes()[..LEN]);
        }
        write_word(words.get(whole.len()).copied().unwrap_or(0), rest);
    })
}
