//! The rounds on a few blocks, arranged for the least delay.
//!
//! Each 16-byte piece of a vector serves two blocks, whose words lie in its first two lanes. g puts
//! the inputs of all its S-boxes into one vector, and sends each byte through its own.

use super::Block;
use super::constants::{SCALED_MDS, product};
use super::feistel::{self, G, RoundKey, Subkeys};
use super::nibbles::map_nibbles;
use super::planes::Bytes;
use crate::simd::{Lanes, Packed, Tables, Vector};
use crate::table;

/// The most blocks that [`crypt`] takes.
pub(super) const fn capacity<V: Vector>() -> usize {
    2 * V::MIXED_PIECES
}

/// Where the input of S-box j lies among the eight bytes R_0 ‖ R_1, for the first g or the second,
/// which rotates its input by 8 bits.
const fn position(g: usize, j: usize) -> usize {
    4 * g + (j + 3 * g) % 4
}

const POSITIONS: [u64; 4] =
    table!(j in 4, 0 => 0xff << (8 * position(0, j)) | 0xff << (8 * position(1, j)));

/// The entries of a row of the MDS matrix, with each value as often as any row has it.
const TERMS: [u8; 5] = [4, 5, 5, 7, 7];

/// For each term, a shuffle that brings each row the S-box output that has this entry there, or zero.
/// The words come out as T_1 of both blocks, then T_0 of both.
const GATHER: [[u8; 16]; 5] = table!(term in 5, [0; 16] => table!(i in 16, 0 => {
    let (g, block, row) = (1 - i / 8, i / 4 % 2, i % 4);
    let mut to_skip = (term > 0 && TERMS[term - 1] == TERMS[term]) as i8;
    let (mut from, mut j) = (0x80, 0);
    while j < 4 {
        if SCALED_MDS[row][j] == TERMS[term] {
            if to_skip == 0 {
                from = (8 * block + position(g, j)) as u8;
            }
            to_skip -= 1;
        }
        j += 1;
    }
    from
}));

/// Multiplies every byte by `FACTOR`. A shuffle for each nibble is one step shorter than doubling twice.
#[inline(always)]
fn times<V: Vector, const FACTOR: u8>(w: V) -> V {
    let map = const {
        [
            table!(a in 16, 0 => product(FACTOR, 16 * a as u8)),
            table!(b in 16, 0 => product(FACTOR, b as u8)),
        ]
    };
    Bytes(w).times::<FACTOR>(Bytes(map_nibbles(w, &map))).0
}

impl<V: Vector> G<Packed<V, 32>> for Tables {
    #[inline(always)]
    fn g(&self, r0: Packed<V, 32>, r1: Packed<V, 32>) -> [Packed<V, 32>; 2] {
        let [x, _] = r0.0.zip::<32>(r1.0);
        // Unless the address is hidden, the compiler first copies the S-boxes to the stack.
        let w = x.lookup_mixed(core::hint::black_box(self), &POSITIONS);
        let (five, seven) = (times::<V, 5>(w), times::<V, 7>(w));
        let mut terms = [times::<V, 4>(w), five, five, seven, seven];
        for (term, gather) in terms.iter_mut().zip(&GATHER) {
            *term = term.shuffle(V::broadcast(x.cpu(), gather).pinned());
        }
        let [a, b, c, d, e] = terms;
        let t = a.xor(b).xor(c).pinned().xor(d.xor(e));
        [Packed(t.zip::<64>(t)[1]), Packed(t)]
    }

    /// T_1 is ready a step before T_0, so it takes in the subkeys meanwhile.
    #[inline(always)]
    fn f(&self, r0: Packed<V, 32>, r1: Packed<V, 32>, (k0, k1): RoundKey) -> [Packed<V, 32>; 2] {
        let [t0, t1] = self.g(r0, r1);
        let (k0, k1) = (t1.splat(k0.into()), t1.splat(k1.into()));
        [t0.add(t1.add_here(k0)), t0.add_here(t1).add(t1.add_here(k1))]
    }
}

/// Takes the four words of the blocks. Returns the first block of each piece, and the second.
#[inline(always)]
fn rounds<V: Vector, const DECRYPT: bool>(
    sboxes: &Tables,
    keys: Subkeys<'_>,
    [a, b, c, d]: [V; 4],
) -> [V; 2] {
    let words = [Packed::<V, 32>(a), Packed(b), Packed(c), Packed(d)];
    let [a, b, c, d] = feistel::crypt::<_, DECRYPT>(sboxes, keys, words);
    a.0.zip::<32>(b.0)[0].zip::<64>(c.0.zip::<32>(d.0)[0])
}

/// A serial mode has just stored the block in two halves, and a load of all of it would wait for
/// them to reach the cache. So it is read a word at a time.
#[inline(always)]
pub(super) fn crypt_one<V: Vector, const DECRYPT: bool>(
    cpu: V::Cpu,
    sboxes: &Tables,
    keys: Subkeys<'_>,
    block: &mut Block,
) {
    let mut words = [V::splat::<32>(cpu, 0); 4];
    for (word, &bytes) in words.iter_mut().zip(block.as_chunks().0) {
        *word = V::splat::<32>(cpu, u32::from_le_bytes(bytes).into()).pinned();
    }
    rounds::<V, DECRYPT>(sboxes, keys, words)[0].store_piece(0, block);
}

/// Takes from one block up to the [`capacity`].
#[inline(always)]
pub(super) fn crypt<V: Vector, const DECRYPT: bool>(
    cpu: V::Cpu,
    sboxes: &Tables,
    keys: Subkeys<'_>,
    blocks: &mut [Block],
) {
    // Places that have no block of their own repeat the last.
    let block = |i: usize| &blocks[(i % capacity::<V>()).min(blocks.len() - 1)];
    let even = V::load_pieces(cpu, |piece| block(2 * piece));
    let odd = V::load_pieces(cpu, |piece| block(2 * piece + 1));
    let [low, high] = even.zip::<32>(odd);
    let words = [low, low.zip::<64>(low)[1], high, high.zip::<64>(high)[1]];
    let output = rounds::<V, DECRYPT>(sboxes, keys, words);
    for (i, block) in blocks.iter_mut().enumerate().take(capacity::<V>()) {
        output[i % 2].store_piece(i / 2, block);
    }
}
