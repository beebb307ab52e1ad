//! The rounds on a batch: as many blocks as a vector has bytes.
//!
//! The additions and rotations need whole words, and the S-boxes and the MDS matrix are cheapest on
//! planes, which hold the same byte of every word. So g moves its input into planes and its output
//! back. Every look-up reads a whole S-box, so no address depends on a secret.

use core::hint::black_box;

use super::Block;
use super::constants::{MDS_POLYNOMIAL, product};
use super::feistel::{self, G, Plane, Subkeys};
use crate::simd::{Packed, Tables, Vector, transpose};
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
type Words<V> = [Packed<V, 32>; 4];

/// Multiplies four planes of scaled S-box outputs by the MDS matrix, and joins them into words.
#[inline(always)]
pub(super) fn mds_to_words<V: Vector>(w: [V; 4]) -> Words<V> {
    let z = feistel::scaled_mds([Bytes(w[0]), Bytes(w[1]), Bytes(w[2]), Bytes(w[3])]);
    let [a, b, c, d] = V::from_planes([z[0].0, z[1].0, z[2].0, z[3].0]);
    [Packed(a), Packed(b), Packed(c), Packed(d)]
}

impl<V: Vector> G<Words<V>> for Tables {
    #[inline(always)]
    fn g(&self, r0: Words<V>, r1: Words<V>) -> [Words<V>; 2] {
        let x = V::to_planes([r0[0].0, r0[1].0, r0[2].0, r0[3].0]);
        let y = V::to_planes([r1[0].0, r1[1].0, r1[2].0, r1[3].0]);
        // In planes, the rotation by 8 before the second g is only a choice of register.
        let mut s = [[x[0], y[3]], [x[1], y[0]], [x[2], y[1]], [x[3], y[2]]];
        // Both g's go through a box together, since a row's load takes a slot as an operation does.
        // Where a look-up is dozens of instructions, a hidden count keeps this a loop. Unrolled, it
        // would copy the rows to the stack and spill.
        // Where it is four instructions, hiding the address is enough to prevent that copy.
        let (sboxes, count) =
            if V::BYTES > 32 { (black_box(self), 4) } else { (self, black_box(4)) };
        for (j, planes) in s.iter_mut().enumerate().take(count) {
            *planes = V::lookup(*planes, sboxes, j);
        }
        let [[a0, b0], [a1, b1], [a2, b2], [a3, b3]] = s;
        [mds_to_words([a0, a1, a2, a3]), mds_to_words([b0, b1, b2, b3])]
    }
}

/// `blocks` has `V::BYTES` entries.
#[inline(always)]
pub(super) fn crypt_batch<V: Vector, const DECRYPT: bool>(
    cpu: V::Cpu,
    sboxes: &Tables,
    keys: Subkeys<'_>,
    blocks: &mut [Block],
) {
    let bytes = blocks[..V::BYTES].as_flattened_mut();
    let zero = V::splat::<8>(cpu, 0);
    let mut words = [[Packed::<V, 32>(zero); 4]; 4];
    for group in 0..4 {
        let mut vectors = [zero; 4];
        for i in 0..4 {
            vectors[i] = V::load(cpu, &bytes[(4 * group + i) * V::BYTES..]);
        }
        vectors = transpose::<V, 32, 4>(vectors);
        for i in 0..4 {
            words[i][group] = Packed(vectors[i]);
        }
    }
    let w = feistel::crypt::<_, DECRYPT>(sboxes, keys, words);
    for group in 0..4 {
        let vectors =
            transpose::<V, 32, 4>([w[0][group].0, w[1][group].0, w[2][group].0, w[3][group].0]);
        for i in 0..4 {
            vectors[i].store(&mut bytes[(4 * group + i) * V::BYTES..]);
        }
    }
}
