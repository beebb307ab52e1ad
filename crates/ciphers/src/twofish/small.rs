//! §5.2: Twofish for small CPUs, which keeps only the key and S, and works a byte at a time.
//!
//! Words pass between its functions as bytes in memory, and few functions are inlined. On an 8-bit CPU the compiler
//! otherwise spends more on joining and parting words, and on saving registers, than on the cipher.

use core::fmt;

use cipher::consts::{U1, U16, U24, U32};
use cipher::{
    AlgorithmName, Array, BlockCipherDecBackend, BlockCipherDecClosure, BlockCipherDecrypt,
    BlockCipherEncBackend, BlockCipherEncClosure, BlockCipherEncrypt, BlockSizeUser, InOut, Key,
    KeyInit, KeySizeUser, ParBlocksSizeUser,
};
use zeroize::ZeroizeOnDrop;

use super::constants::{Q_ORDER, RS_POLYNOMIAL, mix, scale, t};
use super::feistel::{pht, take_in};
use super::schedule::subkey_pair;
use crate::secret::{wipe, xor};
use crate::table;

type Word = [u8; 4];

/// §4.3.5: a q is two steps, each of which is `mix` and then a 4-bit box on either nibble. Since `mix` is
/// linear, each box here includes the `mix` that comes after it. So bytes stay mixed from the start of an
/// S-box to its end, and a step is two look-ups and an XOR.
static BOXES: [[[u8; 16]; 4]; 2] = table!(q in 2, [[0; 16]; 4] => table!(i in 4, [0; 16] =>
    table!(x in 16, 0 => mix(t(q, i, x as u8) << if i == 0 || i == 3 { 4 } else { 0 }))
));

/// What boxes t_i and t_{i+1} of q_`which` give for the two nibbles of `y`.
#[inline(always)]
fn look_up(which: usize, i: usize, y: u8) -> (u8, u8) {
    (BOXES[which][i][usize::from(y >> 4)], BOXES[which][i + 1][usize::from(y & 15)])
}

/// A q on a mixed byte, as two parts whose XOR is its mixed output.
#[inline(always)]
fn q_in_parts(which: usize, y: u8) -> (u8, u8) {
    let (a, b) = look_up(which, 0, y);
    look_up(which, 2, a ^ b)
}

#[inline(always)]
fn q(which: usize, y: u8) -> u8 {
    let (a, b) = q_in_parts(which, y);
    a ^ b
}

/// What the reductions of the two fields add. A compiler turns a mask of one bit into a branch on a CPU that has no
/// conditional move, so they are looked up.
static OVER_X2: [u8; 4] = table!(low_bits in 4, 0 => scale(low_bits as u8));
static RS_CARRY: [u8; 2] = [0, RS_POLYNOMIAL];

/// §4.2: a row of the MDS matrix, whose entries 5B and EF are 1 + x⁻² and 1 + x⁻¹ + x⁻². It is given the sum of
/// all four inputs, the input whose entry is 01, and the sum of those whose entries are EF.
#[inline(always)]
fn mds_row(sum: u8, times_01: u8, times_ef: u8) -> u8 {
    let rest = sum ^ times_01;
    sum ^ (rest >> 1 ^ times_ef) >> 1 ^ OVER_X2[usize::from((rest ^ times_ef << 1) & 3)]
}

/// §4.3: eight key bytes times the RS matrix. That is their remainder, as a polynomial times y⁴, modulo the code's
/// generator y⁴ + (x + 1/x)y³ + xy² + (x + 1/x)y + 1. The usual key schedule needs the matrix and 64-bit words.
/// `r` starts as zeros.
#[inline(never)]
fn rs(m: &[u8; 8], r: &mut Word) {
    for byte in m.iter().rev() {
        let top = r[3] ^ byte;
        let times_x = top << 1 ^ RS_CARRY[usize::from(top >> 7)];
        let both = times_x ^ (top ^ RS_CARRY[usize::from(top & 1)] & 0xfe).rotate_right(1);
        (r[0], r[1], r[2], r[3]) = (top, r[0] ^ both, r[1] ^ times_x, r[2] ^ both);
    }
}

/// §4.3.2: the S-box s_J, after its first q.
#[inline(always)]
fn rest_of_sbox<const J: usize, const K: usize>(mut y: u8, list: &[Word; K]) -> u8 {
    // A loop would read the order from a table, and so from RAM.
    let mut stage = |i: usize, which: usize| {
        if let Some(word) = list.get(i) {
            y = q(which, y ^ word[J]);
        }
    };
    stage(3, const { Q_ORDER[3][J] });
    stage(2, const { Q_ORDER[2][J] });
    stage(1, const { Q_ORDER[1][J] });
    // Mixing a lone nibble leaves it, unchanged, in the high one.
    let (a, b) = q_in_parts(const { Q_ORDER[0][J] }, y ^ list[0][J]);
    a >> 4 | b & 0xf0
}

/// §4.3.2: h, after its first q's.
#[inline(never)]
fn rest_of_h<const K: usize>(y: &mut Word, list: &[Word; K]) {
    let y0 = rest_of_sbox::<0, K>(y[0], list);
    let y1 = rest_of_sbox::<1, K>(y[1], list);
    let y2 = rest_of_sbox::<2, K>(y[2], list);
    let y3 = rest_of_sbox::<3, K>(y[3], list);
    let sum = y0 ^ y1 ^ y2 ^ y3;
    y[0] = mds_row(sum, y0, y1);
    y[1] = mds_row(sum, y3, y1 ^ y2);
    y[2] = mds_row(sum, y2, y0 ^ y3);
    y[3] = mds_row(sum, y1, y0 ^ y2);
}

/// §4.3.2: h, in place.
#[inline(never)]
fn h<const K: usize>(x: &mut Word, list: &[Word; K]) {
    let [a, b, c, d] = const { Q_ORDER[K] };
    (x[0], x[1], x[2], x[3]) = (q(a, mix(x[0])), q(b, mix(x[1])), q(c, mix(x[2])), q(d, mix(x[3])));
    rest_of_h(x, list);
}

/// §4.3.4: h(xρ, L). With all four bytes the same, two first q's do for four.
#[inline(never)]
fn h_of_repeated_byte<const K: usize>(out: &mut Word, list: &[Word; K], x: u8) {
    let ([a, b, c, d], y) = (const { Q_ORDER[K] }, [q(0, mix(x)), q(1, mix(x))]);
    *out = [y[a], y[b], y[c], y[d]];
    rest_of_h(out, list);
}

#[inline(always)]
fn read([a, b]: &[Word; 2]) -> [u32; 2] {
    [u32::from_le_bytes(*a), u32::from_le_bytes(*b)]
}

#[inline(always)]
fn write(words: &mut [Word; 2], [a, b]: [u32; 2]) {
    (words[0], words[1]) = (a.to_le_bytes(), b.to_le_bytes());
}

/// What a round works on: the pairs T_0, T_1 and K_{2r+8}, K_{2r+9}.
#[derive(Default)]
struct Round {
    t: [Word; 2],
    key: [Word; 2],
}

impl Round {
    /// Takes F into the other half of the block.
    #[inline(never)]
    fn finish(&mut self, decrypts: bool, half: &mut [Word; 2]) {
        // Storing F, which nothing reads again, keeps the compiler from passing all of the round in registers.
        let f = pht(read(&self.t), read(&self.key).into());
        write(&mut self.t, f);
        let r = read(half);
        write(half, if decrypts { take_in::<_, true>(r, f) } else { take_in::<_, false>(r, f) });
    }
}

/// Twofish in the least memory, for a key of `K` × 64 bits. It takes 12 × `K` bytes, and 134 of tables.
///
/// Each subkey is computed when it is needed. The tables are read at secret places, so this is constant
/// time **only on a CPU without a data cache**, such as an AVR or a Cortex-M0.
///
/// ```
/// use bestiary_ciphers::cipher::{BlockCipherEncrypt, KeyInit};
/// use bestiary_ciphers::twofish::Small128;
///
/// let mut block = [0; 16].into();
/// Small128::new(&[0; 16].into()).encrypt_block(&mut block);
/// assert_eq!((block[0], size_of::<Small128>()), (0x9f, 24));
/// ```
#[derive(Clone)]
pub struct Small<const K: usize> {
    /// The lists M_e, M_o and S, with each byte mixed.
    lists: [[Word; K]; 3],
}

/// [`Small`] with a 16-byte key.
pub type Small128 = Small<2>;
/// [`Small`] with a 24-byte key.
pub type Small192 = Small<3>;
/// [`Small`] with a 32-byte key.
pub type Small256 = Small<4>;

impl<const K: usize> Small<K> {
    #[inline(never)]
    fn of(key: &[[u8; 8]]) -> Self {
        let mut small = Self { lists: [[[0; 4]; K]; 3] };
        let [even, odd, s] = &mut small.lists;
        for (((m, even), odd), s) in key.iter().zip(even).zip(odd).zip(s.iter_mut().rev()) {
            let (words, _) = m.as_chunks();
            (*even, *odd) = (words[0], words[1]);
            rs(m, s);
        }
        small.lists.as_flattened_mut().as_flattened_mut().iter_mut().for_each(|x| *x = mix(*x));
        small
    }

    /// §4.3.4: K_{2i} and K_{2i+1}.
    #[inline(never)]
    fn subkeys(&self, i: u8, key: &mut [Word; 2]) {
        h_of_repeated_byte(&mut key[0], &self.lists[0], 2 * i);
        h_of_repeated_byte(&mut key[1], &self.lists[1], 2 * i + 1);
        let [a, b] = read(key);
        write(key, subkey_pair(a, b));
    }

    /// XORs four subkeys into the block, from K_{2i} on.
    #[inline(never)]
    fn whiten(&self, i: u8, halves: &mut [[Word; 2]; 2]) {
        let mut key = [[0; 4]; 2];
        for (i, half) in (i..).zip(halves) {
            self.subkeys(i, &mut key);
            xor(half.as_flattened_mut(), key.as_flattened());
        }
    }

    /// Passes the round's two words through g, and computes its subkeys.
    #[inline(never)]
    fn start(&self, round: &mut Round, r: u8) {
        h(&mut round.t[0], &self.lists[2]);
        h(&mut round.t[1], &self.lists[2]);
        self.subkeys(r + 4, &mut round.key);
    }

    /// The halves stay where they are, and swap their roles after each round.
    #[inline(never)]
    fn rounds(&self, decrypts: bool, [left, right]: &mut [[Word; 2]; 2]) {
        let (mut round, mut source, mut target) = (Round::default(), left, right);
        for r in 0..16 {
            let [r0, r1] = &*source;
            round.t = [*r0, [r1[3], r1[0], r1[1], r1[2]]];
            self.start(&mut round, if decrypts { 15 - r } else { r });
            round.finish(decrypts, target);
            (source, target) = (target, source);
        }
        core::mem::swap(source, target);
    }

    #[inline(always)]
    fn crypt(&self, decrypts: bool, block: &mut [u8; 16]) {
        let halves = block
            .as_chunks_mut()
            .0
            .as_chunks_mut()
            .0
            .first_chunk_mut()
            .expect("a block is two halves");
        self.whiten(if decrypts { 2 } else { 0 }, halves);
        self.rounds(decrypts, halves);
        self.whiten(if decrypts { 0 } else { 2 }, halves);
    }
}

impl<const K: usize> Drop for Small<K> {
    fn drop(&mut self) {
        wipe(self.lists.as_flattened_mut().as_flattened_mut(), 0);
    }
}

impl<const K: usize> ZeroizeOnDrop for Small<K> {}

impl<const K: usize> fmt::Debug for Small<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Small { ... }")
    }
}

impl<const K: usize> AlgorithmName for Small<K> {
    fn write_alg_name(f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Twofish")
    }
}

impl<const K: usize> BlockSizeUser for Small<K> {
    type BlockSize = U16;
}

impl<const K: usize> ParBlocksSizeUser for Small<K> {
    type ParBlocksSize = U1;
}

macro_rules! key_sizes {
    ($($name:ty: $size:ty),*) => {$(
        impl KeySizeUser for $name {
            type KeySize = $size;
        }

        impl KeyInit for $name {
            #[inline]
            fn new(key: &Key<Self>) -> Self {
                Self::of(key.as_chunks().0)
            }
        }
    )*};
}
key_sizes!(Small128: U16, Small192: U24, Small256: U32);

macro_rules! direction {
    ($decrypt:literal, $cipher:ident::$with:ident($closure:ident), $backend:ident::$one:ident) => {
        impl<const K: usize> $backend for Small<K> {
            #[inline]
            fn $one(&self, block: InOut<'_, '_, Array<u8, U16>>) {
                self.crypt($decrypt, block.into_out_with_copied_in().as_mut());
            }
        }

        impl<const K: usize> $cipher for Small<K> {
            #[inline]
            fn $with(&self, f: impl $closure<BlockSize = U16>) {
                f.call(self);
            }
        }
    };
}
direction!(
    false,
    BlockCipherEncrypt::encrypt_with_backend(BlockCipherEncClosure),
    BlockCipherEncBackend::encrypt_block
);
direction!(
    true,
    BlockCipherDecrypt::decrypt_with_backend(BlockCipherDecClosure),
    BlockCipherDecBackend::decrypt_block
);
