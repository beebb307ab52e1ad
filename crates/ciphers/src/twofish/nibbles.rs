//! The function h on vectors, for the key schedule. Each q is computed from its 4-bit boxes, which
//! fit in a shuffle.

use super::constants::{Q, Q_ORDER, mix, scale, t};
use super::list::List;
use super::planes::{mds, to_words};
use crate::simd::{Tables, Vector};
use crate::table;

/// A function of a byte that is the XOR of a function of each nibble, high nibble first.
type NibbleMap = [[u8; 16]; 2];

#[inline(always)]
pub(super) fn map_nibbles<V: Vector>(y: V, [high, low]: &NibbleMap) -> V {
    let (high, low) = (V::broadcast(y.cpu(), high), V::broadcast(y.cpu(), low));
    high.shuffle(y.high_nibbles()).xor(low.shuffle(y.and(V::splat::<8>(y.cpu(), 15))))
}

/// §4.3.5: each q as three nibble maps. The fourth is the third again, divided by x².
static Q_MAPS: [[NibbleMap; 4]; 2] = table!(q in 2, [[[0; 16]; 2]; 4] => [
    [table!(a in 16, 0 => mix(16 * a as u8)), table!(b in 16, 0 => mix(b as u8))],
    [table!(a in 16, 0 => mix(16 * t(q, 0, a as u8))), table!(b in 16, 0 => mix(t(q, 1, b as u8)))],
    [table!(a in 16, 0 => t(q, 2, a as u8)), table!(b in 16, 0 => 16 * t(q, 3, b as u8))],
    [table!(a in 16, 0 => scale(t(q, 2, a as u8))), table!(b in 16, 0 => scale(16 * t(q, 3, b as u8)))],
]);

/// §4.3.2: byte j of h before the MDS matrix, divided by x², for `N` vectors of inputs that count up
/// from `first`. Even inputs go with the first list and odd ones with the second.
#[inline(always)]
fn sbox<V: Vector, const N: usize>(
    cpu: V::Cpu,
    first: usize,
    j: usize,
    [even, odd]: [&List; 2],
) -> [V; N] {
    // The inputs of the first q are public, so its table can be read.
    let mut y = [V::splat::<8>(cpu, 0); N];
    for (i, y) in y.iter_mut().enumerate() {
        *y = V::load(cpu, &Q[Q_ORDER[even.words().len()][j]][first + i * V::BYTES..]);
    }
    for (i, (even, odd)) in even.words().iter().zip(odd.words()).enumerate().rev() {
        for y in &mut y {
            *y = y.xor(V::splat::<16>(cpu, u16::from_le_bytes([even[j], odd[j]]).into()));
        }
        let maps = &Q_MAPS[Q_ORDER[i][j]];
        for map in [&maps[0], &maps[1], &maps[if i == 0 { 3 } else { 2 }]] {
            for y in &mut y {
                *y = map_nibbles(*y, map);
            }
        }
    }
    y
}

/// §4.3.4: fills `out` with h(xρ, L) for the `V::BYTES` values of x from `first`. L is the first list
/// for an even x, and the second for an odd one.
#[inline(always)]
pub(super) fn h_of_repeated_bytes<V: Vector>(
    cpu: V::Cpu,
    first: usize,
    lists: [&List; 2],
    out: &mut [[u8; 4]],
) {
    let mut planes = [V::splat::<8>(cpu, 0); 4];
    for (j, plane) in planes.iter_mut().enumerate() {
        [*plane] = sbox(cpu, first, j, lists);
    }
    // Each piece of the planes becomes the same piece of four vectors.
    let (pieces, _) = out.as_flattened_mut().as_chunks_mut();
    for (i, words) in to_words(mds(planes)).into_iter().enumerate() {
        for piece in 0..V::PIECES {
            words.0.store_piece(piece, &mut pieces[4 * piece + i]);
        }
    }
}

/// §4.3.3: computes the four S-boxes from the list S, each divided by x².
#[inline(always)]
pub(super) fn fill_sboxes<V: Vector>(cpu: V::Cpu, s: &List, sboxes: &mut Tables) {
    let mut rows = [[0; 16]; 16];
    for j in 0..4 {
        let entries = rows.as_flattened_mut();
        for first in (0..256).step_by(4 * V::BYTES) {
            for (i, y) in sbox::<V, 4>(cpu, first, j, [s; 2]).into_iter().enumerate() {
                y.store(&mut entries[first + i * V::BYTES..]);
            }
        }
        V::set_table(sboxes, j, &rows);
    }
    crate::secret::wipe(&mut rows, [0; 16]);
}
