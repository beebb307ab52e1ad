//! §3: the round function F, from two tables.

use zeroize::Zeroizing;

use crate::table;

/// Sixteen bytes, as four little-endian columns.
pub(super) type Block = [u32; 4];

/// Doubles in the field whose polynomial ends in the byte `low`.
const fn double(v: u8, low: u8) -> u8 {
    v << 1 ^ ((v >> 7) * low)
}

/// The Rijndael S-box. The powers of 3 run through its field, and 3^i is the inverse of 3^(255 - i).
static RIJNDAEL: [u8; 256] = {
    let mut power = 0xf6; // the inverse of 3
    let powers = table!(_i in 256, 0u8 => {
        power ^= double(power, 0x1b);
        power
    });
    let (mut sbox, mut i) = ([0x63; 256], 0);
    while i < 255 {
        let v = powers[255 - i];
        sbox[powers[i] as usize] ^=
            v ^ v.rotate_left(1) ^ v.rotate_left(2) ^ v.rotate_left(3) ^ v.rotate_left(4);
        i += 1;
    }
    sbox
};

/// T_0 and T_1, each of which computes both half-round functions for one byte.
#[derive(Clone)]
pub(super) struct Tables(Zeroizing<[[u32; 256]; 2]>);

impl Tables {
    /// §2.1: S_1 is the Rijndael box once for each byte of `seed`, or just once if there is none.
    pub(super) fn new(seed: Option<&[u8; 16]>) -> Self {
        let mut s1 = Zeroizing::new(table!(x in 256, 0 => x as u8));
        for &byte in seed.map_or(&[0][..], |seed| seed) {
            s1.iter_mut().for_each(|s| *s = RIJNDAEL[usize::from(s.wrapping_add(byte))]);
        }
        let mut tables = Zeroizing::new([[0; 256]; 2]);
        for x in 0..256 {
            // Scream's field is 0x1c3, which is not Rijndael's.
            let (a, b) = (s1[x], s1[x ^ 0b0001_0101]);
            let (twice_a, thrice_b) = (double(a, 0xc3), double(b, 0xc3) ^ b);
            tables[0][x] = u32::from_le_bytes([a, twice_a, b, thrice_b]);
            tables[1][x] = u32::from_le_bytes([twice_a, a, thrice_b, b]);
        }
        Self(tables)
    }

    /// The paper's lines 13 to 16 lose the row shift in their T_1 look-ups; it is restored here. Its
    /// swap of halves is folded into the choice of bytes.
    #[inline(always)]
    pub(super) fn f(&self, x: Block) -> Block {
        let t = |which: usize, word: u32, byte: u32| {
            self.0[which][usize::from((word >> (8 * byte)) as u8)]
        };
        let half =
            |x: u32, top: u32, bottom: u32| (x & 0xffff_0000) ^ t(0, top, 0) ^ t(1, bottom, 1);
        let first = |x: u32, before: u32| half(x, x, before).rotate_left(16);
        let u = [first(x[0], x[3]), first(x[1], x[0]), first(x[2], x[1]), first(x[3], x[2])];
        [
            half(u[0], u[2], u[1]),
            half(u[1], u[3], u[2]),
            half(u[2], u[0], u[3]),
            half(u[3], u[1], u[0]),
        ]
    }
}
