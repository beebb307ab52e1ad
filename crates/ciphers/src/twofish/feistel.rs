//! §4: the rounds, written once for every way of computing g and any number of blocks.

use core::slice::Iter;

use crate::simd::Lanes;

/// The expanded key words K_j.
#[derive(Clone, Copy)]
pub struct Subkeys<'a> {
    /// K_0 to K_7.
    pub(super) whitening: &'a [u32; 8],
    /// K_{2r+8} and K_{2r+9} for each round r.
    pub(super) rounds: &'a [[u32; 2]],
}

/// K_{2r+8} and K_{2r+9}. As an array they would be read as one word and then taken apart.
pub(super) type RoundKey = (u32, u32);

/// §4.1: computes T_0 = g(R_0) and T_1 = g(ROL(R_1, 8)) in each lane.
pub(super) trait G<L: Lanes> {
    fn g(&self, r0: L, r1: L) -> [L; 2];

    /// §4.1: the function F.
    #[inline(always)]
    fn f(&self, r0: L, r1: L, key: RoundKey) -> [L; 2] {
        pht(self.g(r0, r1), key)
    }
}

/// §4.1: F, given T_0 and T_1. T_0 + 2T_1 is built from T_0 + T_1, so that doubling costs nothing.
#[inline(always)]
pub(super) fn pht<L: Lanes>([t0, t1]: [L; 2], (k0, k1): RoundKey) -> [L; 2] {
    let sum = t0.add(t1);
    [sum.add(t0.splat(k0.into())), sum.add(t1.add(t0.splat(k1.into())))]
}

/// §4: takes F into R_2 and R_3, which gives the next round's R_0 and R_1.
#[inline(always)]
pub(super) fn take_in<L: Lanes, const DECRYPT: bool>([r2, r3]: [L; 2], [f0, f1]: [L; 2]) -> [L; 2] {
    if DECRYPT {
        [r2.rotl(1).xor(f0), r3.xor(f1).rotl(31)]
    } else {
        [r2.xor(f0).rotl(31), r3.rotl(1).xor(f1)]
    }
}

#[inline(always)]
fn whiten<L: Lanes>([a, b, c, d]: [L; 4], k: &[u32]) -> [L; 4] {
    [
        a.xor(a.splat(k[0].into())),
        b.xor(a.splat(k[1].into())),
        c.xor(a.splat(k[2].into())),
        d.xor(a.splat(k[3].into())),
    ]
}

impl Subkeys<'_> {
    /// Turns a block into the first round's input.
    #[inline(always)]
    pub(super) fn enter<L: Lanes, const DECRYPT: bool>(self, block: [L; 4]) -> [L; 4] {
        whiten(block, &self.whitening[if DECRYPT { 4..8 } else { 0..4 }])
    }

    /// Turns the last round's output into a block, which undoes that round's swap.
    #[inline(always)]
    pub(super) fn leave<L: Lanes, const DECRYPT: bool>(self, [r0, r1, r2, r3]: [L; 4]) -> [L; 4] {
        whiten([r2, r3, r0, r1], &self.whitening[if DECRYPT { 0..4 } else { 4..8 }])
    }
}

/// Takes the subkeys of the next round to run, which in decryption is the last.
#[inline(always)]
pub(super) fn next_key<const DECRYPT: bool>(keys: &mut Iter<'_, [u32; 2]>) -> Option<RoundKey> {
    if DECRYPT { keys.next_back() } else { keys.next() }.map(|key| (key[0], key[1]))
}

/// Runs a round for each of `keys`.
#[inline(always)]
pub(super) fn rounds<L: Lanes, const DECRYPT: bool>(
    g: &impl G<L>,
    keys: &[[u32; 2]],
    [mut r0, mut r1, mut r2, mut r3]: [L; 4],
) -> [L; 4] {
    let mut keys = keys.iter();
    while let Some(key) = next_key::<DECRYPT>(&mut keys) {
        let f = g.f(r0, r1, key);
        ([r0, r1], r2, r3) = (take_in::<L, DECRYPT>([r2, r3], f), r0, r1);
    }
    [r0, r1, r2, r3]
}

/// Encrypts, or if `DECRYPT` decrypts, the words of a block in each lane.
#[inline(always)]
pub(super) fn crypt<L: Lanes, const DECRYPT: bool>(
    g: &impl G<L>,
    keys: Subkeys<'_>,
    block: [L; 4],
) -> [L; 4] {
    keys.leave::<L, DECRYPT>(rounds::<L, DECRYPT>(g, keys.rounds, keys.enter::<L, DECRYPT>(block)))
}

/// [`crypt`] on one block in ordinary registers.
#[inline(always)]
pub(super) fn crypt_block<const DECRYPT: bool>(
    g: &impl G<u32>,
    keys: Subkeys<'_>,
    block: &mut [u8; 16],
) {
    let (words, _) = block.as_chunks_mut();
    let input = [0, 1, 2, 3].map(|i| u32::from_le_bytes(words[i]));
    for (bytes, word) in words.iter_mut().zip(crypt::<_, DECRYPT>(g, keys, input)) {
        *bytes = word.to_le_bytes();
    }
}

/// The blocks that [`crypt_interleaved`] has in flight.
const WAYS: usize = 4;

/// A one-block g, applied to several blocks in turn.
struct Each<'a, S>(&'a S);

impl<S: G<u32>> G<[u32; WAYS]> for Each<'_, S> {
    #[inline(always)]
    fn g(&self, mut r0: [u32; WAYS], mut r1: [u32; WAYS]) -> [[u32; WAYS]; 2] {
        for i in 0..WAYS {
            let [t0, t1] = self.0.g(r0[i].pinned(), r1[i].pinned());
            // The pins keep the compiler from moving the words into vectors and out again.
            (r0[i], r1[i]) = (t0.pinned(), t1.pinned());
        }
        [r0, r1]
    }
}

/// [`crypt`] on independent blocks in ordinary registers. One block spends most of a round waiting
/// for its table look-ups, and the others fill that time.
#[inline(always)]
pub(super) fn crypt_interleaved<const DECRYPT: bool>(
    g: &impl G<u32>,
    keys: Subkeys<'_>,
    blocks: &mut [[u8; 16]],
) {
    let (groups, rest) = blocks.as_chunks_mut::<WAYS>();
    for group in groups {
        let word = |w: usize| group.map(|block| u32::from_le_bytes(block.as_chunks().0[w]));
        let output = crypt::<_, DECRYPT>(&Each(g), keys, [word(0), word(1), word(2), word(3)]);
        for (i, block) in group.iter_mut().enumerate() {
            for (bytes, words) in block.as_chunks_mut().0.iter_mut().zip(&output) {
                *bytes = words[i].pinned().to_le_bytes();
            }
        }
    }
    rest.iter_mut().for_each(|block| crypt_block::<DECRYPT>(g, keys, block));
}

/// The same byte of many words: elements of the MDS matrix's field.
pub(super) trait Plane: Copy {
    fn plus(self, other: Self) -> Self;
    fn times_x(self) -> Self;

    /// The product by x² + 1, given the product by x.
    #[inline(always)]
    fn times_x2_plus_1(self, times_x: Self) -> Self {
        times_x.times_x().plus(self)
    }
}

/// §4.2: multiplies by [`SCALED_MDS`](super::constants::SCALED_MDS) in five doublings. With S the
/// sum of the inputs, each row is x²S + S, plus the input whose entry lacks the 1, plus x times
/// those whose entries have an x.
#[inline(always)]
pub(super) fn scaled_mds<P: Plane>([w0, w1, w2, w3]: [P; 4]) -> [P; 4] {
    let (inner, outer) = (w1.plus(w2), w0.plus(w3));
    let (x_inner, x_outer) = (inner.times_x(), outer.times_x());
    let common = inner.plus(outer).times_x2_plus_1(x_inner.plus(x_outer));
    [
        common.plus(w0.plus(w1.times_x())),
        common.plus(w3.plus(x_inner)),
        common.plus(w2.plus(x_outer)),
        common.plus(w1.plus(w0.plus(w2).times_x())),
    ]
}
