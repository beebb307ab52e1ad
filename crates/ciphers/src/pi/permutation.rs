//! §2.3: the π function, in any number of lanes.
//!
//! X * Y is σ(μ(X) ⊞ ν(Y)). Every chunk that E1 makes is then used twice as a left operand, and
//! every chunk that E2 makes twice as a right one. So the state holds μ or ν of its chunks rather
//! than the chunks, and a round needs 2N of those transformations where the paper's has 4N.

use crate::simd::Lanes;
use crate::table;

pub(super) type Chunk<L> = [L; 4];

/// The constants and rotations for ω = `BITS`.
struct Constants<const BITS: u32>;

impl<const BITS: u32> Constants<BITS> {
    /// The constants of μ and ν, then C1 to C8: the bytes with four bits set, in decreasing order
    /// and over and over, cut into big-endian words.
    const CHUNKS: [Chunk<u64>; 10] = {
        let mut byte = 0u8;
        table!(_chunk in 10, [0; 4] => table!(_word in 4, 0 => {
            let (mut word, mut bits) = (0, 0);
            while bits < BITS {
                byte = byte.wrapping_sub(1);
                if byte.count_ones() == 4 {
                    (word, bits) = (word << 8 | byte as u64, bits + 8);
                }
            }
            word
        }))
    };

    /// The rotations of μ, then those of ν.
    const ROTATIONS: [[u32; 4]; 2] = match BITS {
        16 => [[1, 4, 9, 11], [2, 5, 7, 13]],
        32 => [[5, 11, 17, 23], [3, 10, 19, 29]],
        _ => [[7, 19, 31, 53], [11, 23, 37, 59]],
    };

    /// For each round, μ of the constant that starts E1 and ν of the one that starts E2.
    const STARTS: [[Chunk<u64>; 2]; 4] = table!(round in 4, [[0; 4]; 2] => table!(pass in 2, [0; 4] => {
        // The word that each sum leaves out, and the sum that each XOR leaves out.
        let (skip_word, skip_sum) =
            if pass == 0 { ([3, 2, 1, 0], [2, 3, 0, 1]) } else { ([1, 0, 3, 2], [0, 1, 2, 3]) };
        let (x, mask) = (Self::CHUNKS[2 + 2 * round + pass], u64::MAX >> (64 - BITS));
        let total = x[0].wrapping_add(x[1]).wrapping_add(x[2]).wrapping_add(x[3]);
        let t = table!(i in 4, 0 => {
            let sum = total.wrapping_sub(x[skip_word[i]]).wrapping_add(Self::CHUNKS[pass][i]) & mask;
            let by = Self::ROTATIONS[pass][i];
            (sum << by | sum >> (BITS - by)) & mask
        });
        table!(i in 4, 0 => t[0] ^ t[1] ^ t[2] ^ t[3] ^ t[skip_sum[i]])
    }));
}

#[inline(always)]
fn splat<L: Lanes>(like: L, [a, b, c, d]: Chunk<u64>) -> Chunk<L> {
    [like.splat(a), like.splat(b), like.splat(c), like.splat(d)]
}

/// Table 1: μ.
#[inline(always)]
fn mu<L: Lanes, const BITS: u32>([x0, x1, x2, x3]: Chunk<L>) -> Chunk<L> {
    let (a, p) = (splat(x0, Constants::<BITS>::CHUNKS[0]), Constants::<BITS>::ROTATIONS[0]);
    let (low, high) = (x0.add_here(x1), x2.add_here(x3));
    let t0 = low.add(x2.add_here(a[0])).rotl(p[0]);
    let t1 = low.add(x3.add_here(a[1])).rotl(p[1]);
    let t2 = high.add(x0.add_here(a[2])).rotl(p[2]);
    let t3 = high.add(x1.add_here(a[3])).rotl(p[3]);
    [t0.xor3(t1, t3), t0.xor3(t1, t2), t2.xor3(t3, t1), t2.xor3(t3, t0)]
}

/// Table 1: ν.
#[inline(always)]
fn nu<L: Lanes, const BITS: u32>([y0, y1, y2, y3]: Chunk<L>) -> Chunk<L> {
    let (b, q) = (splat(y0, Constants::<BITS>::CHUNKS[1]), Constants::<BITS>::ROTATIONS[1]);
    let (low, high) = (y0.add_here(y1), y2.add_here(y3));
    let t0 = high.add(y0.add_here(b[0])).rotl(q[0]);
    let t1 = high.add(y1.add_here(b[1])).rotl(q[1]);
    let t2 = low.add(y2.add_here(b[2])).rotl(q[2]);
    let t3 = low.add(y3.add_here(b[3])).rotl(q[3]);
    [t2.xor3(t3, t1), t2.xor3(t3, t0), t0.xor3(t1, t3), t0.xor3(t1, t2)]
}

/// Table 1: σ of the sum.
#[inline(always)]
fn sigma<L: Lanes>(m: Chunk<L>, n: Chunk<L>) -> Chunk<L> {
    [m[1].add_here(n[1]), m[2].add_here(n[2]), m[3].add_here(n[3]), m[0].add_here(n[0])]
}

/// Puts a chunk into the form that [`permute`] takes.
#[inline(always)]
pub(super) fn lift<L: Lanes, const BITS: u32>(chunk: Chunk<L>) -> Chunk<L> {
    nu::<L, BITS>(chunk)
}

/// The pass E1 of round `round`.
#[inline(always)]
fn e1<L: Lanes, const BITS: u32, const M: usize>(state: &mut [[Chunk<L>; M]], round: usize) {
    let mut left = [splat(state[0][0][0], Constants::<BITS>::STARTS[round][0]); M];
    for chunks in state.iter_mut() {
        for m in 0..M {
            left[m] = mu::<L, BITS>(sigma(left[m], chunks[m]));
            chunks[m] = left[m];
        }
    }
}

/// A round that is not the last.
#[inline(always)]
fn round<L: Lanes, const BITS: u32, const M: usize>(state: &mut [[Chunk<L>; M]], round: usize) {
    e1::<L, BITS, M>(state, round);
    let mut right = [splat(state[0][0][0], Constants::<BITS>::STARTS[round][1]); M];
    for chunks in state.iter_mut().rev() {
        for m in 0..M {
            right[m] = nu::<L, BITS>(sigma(chunks[m], right[m]));
            chunks[m] = right[m];
        }
    }
}

/// Applies `rounds` rounds to `M` states of lifted chunks. Each * waits for the one before, so one
/// state alone leaves a third of the vector units idle.
///
/// The rate comes out plain. So does the capacity, unless `KEEP_LIFTED` leaves it ready for another π.
#[inline(always)]
pub(super) fn permute<L: Lanes, const BITS: u32, const M: usize, const KEEP_LIFTED: bool>(
    state: &mut [[Chunk<L>; M]],
    rounds: usize,
) {
    // A loop over single words spends a tenth of its instructions moving them back to where the next
    // round expects them. So the usual number of rounds is written out.
    if size_of::<L>() <= 8 && state.len() == 4 && rounds == 3 {
        round::<L, BITS, M>(state, 0);
        round::<L, BITS, M>(state, 1);
        return last_round::<L, BITS, M, KEEP_LIFTED>(state, 2);
    }
    for i in 0..rounds - 1 {
        round::<L, BITS, M>(state, i);
    }
    last_round::<L, BITS, M, KEEP_LIFTED>(state, rounds - 1);
}

#[inline(always)]
fn last_round<L: Lanes, const BITS: u32, const M: usize, const KEEP_LIFTED: bool>(
    state: &mut [[Chunk<L>; M]],
    round: usize,
) {
    e1::<L, BITS, M>(state, round);
    let mut right = [splat(state[0][0][0], Constants::<BITS>::STARTS[round][1]); M];
    for (i, [rate, capacity]) in state.as_chunks_mut().0.iter_mut().enumerate().rev() {
        for m in 0..M {
            let plain = sigma(capacity[m], right[m]);
            right[m] = nu::<L, BITS>(plain);
            capacity[m] = if KEEP_LIFTED { right[m] } else { plain };
        }
        for m in 0..M {
            let plain = sigma(rate[m], right[m]);
            rate[m] = plain;
            if i > 0 {
                right[m] = nu::<L, BITS>(plain);
            }
        }
    }
}
