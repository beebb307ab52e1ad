//! The portable back end's batch: g on 32 blocks, with one bit of all 64 inputs in each `u64`.

use core::hint::black_box;

use super::batches::Batches;
use super::constants::{ANF, MDS_POLYNOMIAL, Q_ORDER};
use super::feistel::{self, G, Plane, Subkeys};
use super::list::List;
use super::short_cut::{self, Shared};
use super::swar::Single;
use crate::counter::Counter;
use crate::secret::{wipe, xor};

const BATCH: usize = 32;

/// The same byte of 64 words, least significant bit first.
type Byte = [u64; 8];

impl Plane for Byte {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        core::array::from_fn(|i| self[i] ^ other[i])
    }

    #[inline(always)]
    fn times_x(self) -> Self {
        let [b0, b1, b2, b3, b4, b5, b6, top] = self;
        [0, b0, b1, b2, b3, b4, b5, b6].plus(where_set(MDS_POLYNOMIAL, top))
    }
}

/// `plane` at the bits that the public `pattern` has set.
#[inline(always)]
fn where_set(pattern: u8, plane: u64) -> Byte {
    core::array::from_fn(|i| if pattern >> i & 1 == 1 { plane } else { 0 })
}

#[inline(always)]
fn over_x([low, b1, b2, b3, b4, b5, b6, b7]: Byte) -> Byte {
    [b1, b2, b3, b4, b5, b6, b7, low].plus(where_set(MDS_POLYNOMIAL >> 1, low))
}

/// A 4-bit box from its algebraic normal form. Unrolled, the tests on the constant `anf` vanish.
#[inline(always)]
fn t(anf: &[u8; 16], x: [u64; 4]) -> [u64; 4] {
    let products = |a: u64, b: u64| [!0, a, b, a & b];
    let (low, high, mut y) = (products(x[0], x[1]), products(x[2], x[3]), [0; 4]);
    macro_rules! terms {
        ($($m:literal)*) => {$(
            for bit in 0..4 {
                y[bit] ^= if anf[$m] >> bit & 1 == 1 { low[$m % 4] & high[$m / 4] } else { 0 };
            }
        )*};
    }
    terms!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
    y
}

/// §4.3.5.
fn q<const WHICH: usize>(x: &mut Byte) {
    #[inline(always)]
    fn mix(a: [u64; 4], b: [u64; 4]) -> ([u64; 4], [u64; 4]) {
        (
            [a[0] ^ b[0], a[1] ^ b[1], a[2] ^ b[2], a[3] ^ b[3]],
            [a[0] ^ b[1], a[1] ^ b[2], a[2] ^ b[3], a[3] ^ b[0] ^ a[0]],
        )
    }
    let anf = &ANF[WHICH];
    let (a, b) = mix([x[4], x[5], x[6], x[7]], [x[0], x[1], x[2], x[3]]);
    let (a, b) = mix(t(&anf[0], a), t(&anf[1], b));
    let (a, b) = (t(&anf[2], a), t(&anf[3], b));
    *x = [a[0], a[1], a[2], a[3], b[0], b[1], b[2], b[3]];
}

/// Transposes the two 32-by-32 bit matrices that lie side by side in `rows`.
fn transpose(rows: &mut [u64; 32]) {
    #[inline(always)]
    fn exchange<const STEP: usize>(rows: &mut [u64; 32]) {
        let mask = u64::MAX / ((1 << STEP) + 1);
        for group in rows.chunks_exact_mut(2 * STEP) {
            let (low, high) = group.split_at_mut(STEP);
            for (low, high) in low.iter_mut().zip(high) {
                let difference = (*low >> STEP ^ *high) & mask;
                *high ^= difference;
                *low ^= difference << STEP;
            }
        }
    }
    exchange::<16>(rows);
    exchange::<8>(rows);
    exchange::<4>(rows);
    exchange::<2>(rows);
    exchange::<1>(rows);
}

/// The list S with every bit spread over a plane.
struct Sliced<'a>(&'a [[Byte; 4]]);

impl G<[u32; BATCH]> for Sliced<'_> {
    fn g(&self, r0: [u32; BATCH], r1: [u32; BATCH]) -> [[u32; BATCH]; 2] {
        let q = |which: usize, y: &mut Byte| if which == 0 { q::<0>(y) } else { q::<1>(y) };
        let mut rows =
            core::array::from_fn(|i| u64::from(r0[i]) | u64::from(r1[i].rotate_left(8)) << 32);
        transpose(&mut rows);
        let (bytes, _) = rows.as_chunks_mut::<8>();
        for (j, y) in bytes.iter_mut().enumerate() {
            for (i, l) in self.0.iter().enumerate().rev() {
                q(Q_ORDER[i + 1][j], y);
                *y = y.plus(l[j]);
            }
            q(Q_ORDER[0][j], y);
            *y = over_x(over_x(*y));
        }
        bytes.copy_from_slice(&feistel::scaled_mds([bytes[0], bytes[1], bytes[2], bytes[3]]));
        transpose(&mut rows);
        [rows.map(|row| row as u32), rows.map(|row| (row >> 32) as u32)]
    }
}

/// Calls `work` with g for the list `s`.
#[inline(always)]
fn with_g(s: &List, work: impl FnOnce(&Sliced<'_>)) {
    let mut planes = [[[0; 8]; 4]; 4];
    for (planes, &byte) in planes.as_flattened_mut().iter_mut().zip(s.words().as_flattened()) {
        *planes = core::array::from_fn(|bit| u64::from(byte >> bit & 1).wrapping_neg());
    }
    work(&Sliced(&planes[..s.words().len()]));
    wipe(&mut planes, [[0; 8]; 4]);
}

fn block_at(words: &[[u32; BATCH]; 4], i: usize) -> [[u8; 4]; 4] {
    words.each_ref().map(|word| word[i].to_le_bytes())
}

pub(super) fn crypt<const DECRYPT: bool>(s: &List, keys: Subkeys<'_>, mut batches: Batches<'_>) {
    with_g(s, |g| {
        for at in 0..batches.count(BATCH) {
            let blocks = batches.get(BATCH, at);
            let words = [0, 1, 2, 3]
                .map(|w| core::array::from_fn(|i| u32::from_le_bytes(blocks[i].as_chunks().0[w])));
            let words = feistel::crypt::<_, DECRYPT>(g, keys, words);
            for (i, block) in blocks.iter_mut().enumerate() {
                block.copy_from_slice(block_at(&words, i).as_flattened());
            }
        }
    });
}

/// XORs the blocks with the encryptions of `counter` and those after it. The two g's of a round share
/// each operation here, so the short cut saves only round 0.
pub(super) fn apply_counter(
    s: &List,
    keys: Subkeys<'_>,
    counter: Counter,
    mut batches: Batches<'_>,
) {
    let [clear, set] =
        short_cut::prefixes(counter).map(|words| Shared::new(&Single(s), keys, words));
    with_g(s, |g| {
        for at in 0..batches.count(BATCH) {
            let first = counter.low_word().wrapping_add((at * BATCH) as u32);
            let low: [u32; BATCH] = core::array::from_fn(|i| first.wrapping_add(i as u32));
            // The mask is hidden, or the compiler could choose with a branch.
            let is_set = black_box(low.map(|low| (low >> 31).wrapping_neg()));
            let shared = Shared::choose(&set, &clear, |set, clear| {
                is_set.map(|is_set| clear ^ (set ^ clear) & is_set)
            });
            let state = shared.two_rounds(keys, low.map(u32::swap_bytes), |r1| g.g(r1, r1)[1]);
            let state = feistel::rounds::<_, false>(g, &keys.rounds[short_cut::ROUNDS..], state);
            let words = keys.leave::<_, false>(state);
            for (i, block) in batches.get(BATCH, at).iter_mut().enumerate() {
                xor(block, block_at(&words, i).as_flattened());
            }
        }
    });
}
