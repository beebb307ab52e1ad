//! The rounds on several batches, each half a round behind the one before.
//!
//! Where even an XOR takes two cycles, one batch leaves the vector units waiting half the time. So a
//! round is cut in two. Its *front* makes planes and looks them up, and its *back* is the MDS matrix,
//! the PHT and the XOR into the other two words. Each step does the back for one batch beside the front
//! for the next. Only the S-boxes' outputs stay in registers between steps.

use core::hint::black_box;

use super::feistel::{RoundKey, next_key, pht, take_in};
use super::planes::{Words, mds, substitute_both, to_planes, to_rotated_planes, to_words};
use crate::simd::{Tables, Vector};

/// R_0 to R_3 of a batch.
pub(super) type State<V> = [Words<V>; 4];

/// Runs a round for each of `keys`, on two batches or more.
#[inline(always)]
pub(super) fn rounds<V: Vector, const DECRYPT: bool>(
    sboxes: &Tables,
    keys: &[[u32; 2]],
    batches: &mut [State<V>],
) {
    let n = batches.len();
    assert!(n >= 2, "a batch's front would start before its back had ended");
    let mut outputs = substitute_both(sboxes, batches[0][0], batches[0][1]);
    // The halves of a state stay where they are, and swap their roles after each round.
    let (halves, _) = batches.as_flattened_mut().as_chunks_mut::<2>();
    let (mut keys, mut read) = (keys.iter(), 0);
    while let Some(key) = next_key::<DECRYPT>(&mut keys) {
        for b in 0..n {
            // The last batch is followed by the first one's next round.
            let next = if b + 1 < n { 2 * (b + 1) + read } else { 1 - read };
            let (next, written) = (halves[next], &mut halves[2 * b + 1 - read]);
            outputs = step::<V, DECRYPT>(sboxes, key, outputs, written, next);
        }
        read = 1 - read;
    }
    if read == 1 {
        batches.iter_mut().for_each(|state| state.rotate_left(2));
    }
}

/// Ends the round of the batch whose S-boxes gave `outputs`, and whose R_2 and R_3 are `written`. Returns
/// the S-boxes' outputs for the R_0 and R_1 of the next. The CPU looks only so far ahead for work, so the
/// lines alternate between the two batches.
#[inline(always)]
fn step<V: Vector, const DECRYPT: bool>(
    sboxes: &Tables,
    key: RoundKey,
    outputs: [[V; 4]; 2],
    [r2, r3]: &mut [Words<V>; 2],
    [r0, r1]: [Words<V>; 2],
) -> [[V; 4]; 2] {
    // Narrow vectors have too few registers to alternate, and their look-ups are long enough not to need it.
    if V::BYTES <= 32 {
        let (t0, t1) = (to_words(mds(outputs[0])), to_words(mds(outputs[1])));
        for i in 0..4 {
            [r2[i], r3[i]] = take_in::<_, DECRYPT>([r2[i], r3[i]], pht([t0[i], t1[i]], key));
        }
        return substitute_both(sboxes, r0, r1);
    }
    // Unless the address is hidden, the compiler first copies the S-boxes to the stack.
    let sboxes = black_box(sboxes);
    let (mut x, z0) = (to_planes(r0), mds(outputs[0]));
    let (mut y, z1) = (to_rotated_planes(r1), mds(outputs[1]));
    let (t0, t1) = (to_words(z0), to_words(z1));
    for j in 0..4 {
        [x[j], y[j]] = V::lookup([x[j], y[j]], sboxes, j);
        [r2[j], r3[j]] = take_in::<_, DECRYPT>([r2[j], r3[j]], pht([t0[j], t1[j]], key));
    }
    [x, y]
}
