//! The function h without tables or vectors, on two words held in one `u64`.
//!
//! This is the portable back end's way with a single block and with the key schedule. The sixteen
//! nibbles each pass through their own 4-bit box, computed from its algebraic normal form.

use super::constants::{ANF, MDS_POLYNOMIAL, Q_ORDER, SCALED_MDS};
use super::feistel::G;
use super::list::List;
use crate::table;

/// A one in every byte.
pub(super) const BYTES: u64 = 0x0101_0101_0101_0101;

/// For each of the two steps of a q, the coefficients of the boxes that each nibble meets.
type Layer = [[u64; 16]; 2];

const fn layer(order: [usize; 4]) -> Layer {
    table!(step in 2, [0; 16] => table!(m in 16, 0 => u64::from_le_bytes(table!(j in 8, 0 => {
        let boxes = &ANF[order[j % 4]];
        boxes[2 * step][m] << 4 | boxes[2 * step + 1][m]
    }))))
}

static LAYERS: [Layer; 5] = table!(i in 5, [[0; 16]; 2] => layer(Q_ORDER[i]));

/// §4.3.5 on eight bytes.
#[inline(always)]
fn q(mut x: u64, layer: &Layer) -> u64 {
    const LOW: u64 = 0x0f * BYTES;
    for coefficients in layer {
        let (a, b) = (x >> 4 & LOW, x & LOW);
        x = (a ^ b) << 4 | (a ^ (b >> 1 & (7 * BYTES)) ^ ((a ^ b) & BYTES) << 3);
        // Horner's rule, removing one input bit at a time.
        let mut terms = *coefficients;
        for bit in (0..4).rev() {
            let ones = x >> bit & (0x11 * BYTES);
            let mask = (ones << 4).wrapping_sub(ones);
            for m in 0..1 << bit {
                terms[m] ^= terms[m + (1 << bit)] & mask;
            }
        }
        x = terms[0];
    }
    (x & LOW) << 4 | x >> 4 & LOW
}

/// Applies q0 to every byte.
pub(super) fn q0(bytes: [u8; 8]) -> [u8; 8] {
    q(u64::from_le_bytes(bytes), &const { layer([0; 4]) }).to_le_bytes()
}

/// Doubles every byte. `polynomial` is below 0x80.
#[inline(always)]
pub(super) fn times_x(x: u64, polynomial: u8) -> u64 {
    let top = x & (0x80 * BYTES);
    (x ^ top) << 1 ^ (top.wrapping_sub(top >> 7) & (u64::from(polynomial) * BYTES))
}

/// Halves every byte, in the field of the MDS matrix.
#[inline(always)]
fn over_x(x: u64) -> u64 {
    let low = x & BYTES;
    (x ^ low) >> 1
        ^ ((low << 8).wrapping_sub(low) & (u64::from(0x80 | MDS_POLYNOMIAL >> 1) * BYTES))
}

/// `DIAGONALS[d][p]` marks the bytes j that reach row j + d with the factor x^(p - 2).
const DIAGONALS: [[u64; 3]; 4] = table!(d in 4, [0; 3] => table!(p in 3, 0 => u64::from_le_bytes(
    table!(j in 8, 0 => 0xff * (SCALED_MDS[(j + d) % 4][j % 4] >> p & 1))
)));

#[inline(always)]
fn join(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

/// §4.3.2: h(`x[0]`, `lists[0]`) and h(`x[1]`, `lists[1]`). The lists are equally long.
pub(super) fn h(x: [u32; 2], lists: [&List; 2]) -> [u32; 2] {
    let mut y = join(x[0], x[1]);
    for (i, (&l0, &l1)) in lists[0].words().iter().zip(lists[1].words()).enumerate().rev() {
        y = q(y, &LAYERS[i + 1]) ^ join(u32::from_le_bytes(l0), u32::from_le_bytes(l1));
    }
    y = q(y, &LAYERS[0]);
    let half = over_x(y);
    let quarter = over_x(half);
    let mut z = [0; 2];
    for (d, masks) in (0..).zip(DIAGONALS) {
        let terms = quarter & masks[0] ^ half & masks[1] ^ y & masks[2];
        z[0] ^= (terms as u32).rotate_left(8 * d);
        z[1] ^= ((terms >> 32) as u32).rotate_left(8 * d);
    }
    z
}

/// g for one block, from the list S.
pub(super) struct Single<'a>(pub(super) &'a List);

impl G<u32> for Single<'_> {
    #[inline(always)]
    fn g(&self, r0: u32, r1: u32) -> [u32; 2] {
        h([r0, r1.rotate_left(8)], [self.0; 2])
    }
}
