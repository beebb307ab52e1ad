//! §4: the rounds, written once for every way of computing g and any number of blocks.

use crate::simd::Lanes;

/// The expanded key words K_j.
#[derive(Clone, Copy)]
pub struct Subkeys<'a> {
    /// K_0 to K_7.
    pub(super) whitening: &'a [u32; 8],
    /// K_{2r+8} and K_{2r+9} for each round r.
    pub(super) rounds: &'a [[u32; 2]],
}

/// §4.1: computes T_0 = g(R_0) and T_1 = g(ROL(R_1, 8)) in each lane.
pub(super) trait G<L: Lanes> {
    fn g(&self, r0: L, r1: L) -> [L; 2];

    /// §4.1: the function F. T_0 + 2T_1 is built from T_0 + T_1, so that doubling costs nothing.
    #[inline(always)]
    fn f(&self, r0: L, r1: L, [k0, k1]: [u32; 2]) -> [L; 2] {
        let [t0, t1] = self.g(r0, r1);
        let sum = t0.add(t1);
        [sum.add(r0.splat(k0.into())), sum.add(t1.add(r0.splat(k1.into())))]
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

/// Encrypts, or if `DECRYPT` decrypts, the words of a block in each lane.
#[inline(always)]
pub(super) fn crypt<L: Lanes, const DECRYPT: bool>(
    g: &impl G<L>,
    keys: Subkeys<'_>,
    block: [L; 4],
) -> [L; 4] {
    let (input, output) = keys.whitening.split_at(4);
    let [mut r0, mut r1, mut r2, mut r3] = whiten(block, if DECRYPT { output } else { input });
    if DECRYPT {
        for &key in keys.rounds.iter().rev() {
            let [f0, f1] = g.f(r0, r1, key);
            (r0, r1, r2, r3) = (r2.rotl(1).xor(f0), r3.xor(f1).rotl(31), r0, r1);
        }
    } else {
        for &key in keys.rounds {
            let [f0, f1] = g.f(r0, r1, key);
            (r0, r1, r2, r3) = (r2.xor(f0).rotl(31), r3.rotl(1).xor(f1), r0, r1);
        }
    }
    whiten([r2, r3, r0, r1], if DECRYPT { input } else { output })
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
