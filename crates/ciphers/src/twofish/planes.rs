//! The function g on a batch: as many blocks as a vector has bytes.
//!
//! The additions and rotations need whole words, and the S-boxes and the MDS matrix are cheapest on
//! planes, which hold the same byte of every word. So g moves its input into planes and its output
//! back. Every look-up reads a whole S-box, so no address depends on a secret.

use core::hint::black_box;

use super::constants::{MDS_POLYNOMIAL, product};
use super::feistel::{self, G, Plane};
use crate::simd::{Packed, Tables, Vector};
use crate::table;

/// A vector of elements of the MDS matrix's field.
#[derive(Clone, Copy)]
pub(super) struct Bytes<V>(pub(super) V);

impl<V: Vector> Bytes<V> {
    /// The product by `FACTOR`, which `by_hand` must equal. See [`Vector::map_linear`].
    #[inline(always)]
    pub(super) fn times<const FACTOR: u8>(self, by_hand: Self) -> Self {
        Self(self.0.map_linear(const { table!(i in 8, 0 => product(FACTOR, 1 << i)) }, by_hand.0))
    }
}

impl<V: Vector> Plane for Bytes<V> {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self(self.0.xor(other.0))
    }

    #[inline(always)]
    fn times_x(self) -> Self {
        let (x, cpu) = (self.0, self.0.cpu());
        let carry =
            x.select(V::splat::<8>(cpu, MDS_POLYNOMIAL.into()), V::splat::<8>(cpu, 0).pinned());
        self.times::<2>(Self(x.add::<8>(x).xor(carry)))
    }

    #[inline(always)]
    fn times_x2_plus_1(self, times_x: Self) -> Self {
        self.times::<5>(times_x.times_x().plus(self))
    }
}

/// One word of each block.
pub(super) type Words<V> = [Packed<V, 32>; 4];

#[inline(always)]
pub(super) fn to_planes<V: Vector>([a, b, c, d]: Words<V>) -> [V; 4] {
    V::to_planes([a.0, b.0, c.0, d.0])
}

/// The planes of ROL(`words`, 8), which is the second g's input. The rotation is only a choice of register.
#[inline(always)]
pub(super) fn to_rotated_planes<V: Vector>(words: Words<V>) -> [V; 4] {
    let [a, b, c, d] = to_planes(words);
    [d, a, b, c]
}

#[inline(always)]
pub(super) fn to_words<V: Vector>(planes: [V; 4]) -> Words<V> {
    let [a, b, c, d] = V::from_planes(planes);
    [Packed(a), Packed(b), Packed(c), Packed(d)]
}

/// Multiplies four planes of scaled S-box outputs by the MDS matrix.
#[inline(always)]
pub(super) fn mds<V: Vector>([a, b, c, d]: [V; 4]) -> [V; 4] {
    let [a, b, c, d] = feistel::scaled_mds([Bytes(a), Bytes(b), Bytes(c), Bytes(d)]);
    [a.0, b.0, c.0, d.0]
}

/// Sends the planes `s[j]` through S-box j. Several go through a box together, since a row's load
/// takes a slot as an operation does.
#[inline(always)]
pub(super) fn substitute<V: Vector, const N: usize>(
    sboxes: &Tables,
    mut s: [[V; N]; 4],
) -> [[V; N]; 4] {
    // Where a look-up is dozens of instructions, a hidden count keeps this a loop. Unrolled, it
    // would copy the rows to the stack and spill.
    // Where it is four instructions, hiding the address is enough to prevent that copy.
    let (sboxes, count) =
        if V::BYTES > 32 { (black_box(sboxes), 4) } else { (sboxes, black_box(4)) };
    for (j, planes) in s.iter_mut().enumerate().take(count) {
        *planes = V::lookup(*planes, sboxes, j);
    }
    s
}

/// The S-boxes' outputs for both g's of a round.
#[inline(always)]
pub(super) fn substitute_both<V: Vector>(
    sboxes: &Tables,
    r0: Words<V>,
    r1: Words<V>,
) -> [[V; 4]; 2] {
    let (x, y) = (to_planes(r0), to_rotated_planes(r1));
    let [[a0, b0], [a1, b1], [a2, b2], [a3, b3]] =
        substitute(sboxes, [[x[0], y[0]], [x[1], y[1]], [x[2], y[2]], [x[3], y[3]]]);
    [[a0, a1, a2, a3], [b0, b1, b2, b3]]
}

/// T_1 alone.
#[inline(always)]
pub(super) fn second_g<V: Vector>(sboxes: &Tables, r1: Words<V>) -> Words<V> {
    let [a, b, c, d] = to_rotated_planes(r1);
    let [[a], [b], [c], [d]] = substitute(sboxes, [[a], [b], [c], [d]]);
    to_words(mds([a, b, c, d]))
}

impl<V: Vector> G<Words<V>> for Tables {
    #[inline(always)]
    fn g(&self, r0: Words<V>, r1: Words<V>) -> [Words<V>; 2] {
        let [first, second] = substitute_both(self, r0, r1);
        [to_words(mds(first)), to_words(mds(second))]
    }
}
