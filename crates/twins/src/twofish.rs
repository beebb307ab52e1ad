//! Schneier, Kelsey, Whiting, Wagner, Hall and Ferguson, *Twofish: A 128-Bit Block Cipher*.

use crate::trace::{note, step};
use crate::{bytes, gf_mul, words, xor};

/// §4.2, over the field of 0x169.
const MDS: [[u8; 4]; 4] = [
    [0x01, 0xef, 0x5b, 0x5b],
    [0x5b, 0xef, 0xef, 0x01],
    [0xef, 0x5b, 0x01, 0xef],
    [0xef, 0x01, 0xef, 0x5b],
];

/// §4.3, over the field of 0x14d.
const RS: [[u8; 8]; 4] = [
    [0x01, 0xa4, 0x55, 0x87, 0x5a, 0x58, 0xdb, 0x9e],
    [0xa4, 0x56, 0x82, 0xf3, 0x1e, 0xc6, 0x68, 0xe5],
    [0x02, 0xa1, 0xfc, 0xc1, 0x47, 0xae, 0x3d, 0x19],
    [0xa4, 0x55, 0x87, 0x5a, 0x58, 0xdb, 0x9e, 0x03],
];

/// §4.3.5: t0 to t3, for q0 and for q1.
const T: [[[u8; 16]; 4]; 2] = [
    [
        [8, 1, 7, 13, 6, 15, 3, 2, 0, 11, 5, 9, 14, 12, 10, 4],
        [14, 12, 11, 8, 1, 2, 3, 5, 15, 4, 10, 6, 7, 0, 9, 13],
        [11, 10, 5, 14, 6, 13, 9, 0, 12, 8, 15, 3, 2, 4, 7, 1],
        [13, 7, 15, 4, 1, 2, 6, 14, 9, 11, 3, 0, 8, 5, 12, 10],
    ],
    [
        [2, 8, 11, 13, 15, 7, 6, 14, 3, 1, 9, 4, 0, 10, 12, 5],
        [1, 14, 2, 11, 4, 12, 3, 7, 6, 13, 10, 5, 15, 9, 0, 8],
        [4, 12, 7, 5, 1, 6, 9, 10, 0, 14, 13, 8, 2, 11, 3, 15],
        [11, 9, 5, 1, 12, 3, 13, 14, 6, 4, 7, 15, 2, 0, 8, 10],
    ],
];

/// §4.3.5: the permutation q0 or q1.
pub fn q(which: usize, x: u8) -> u8 {
    let t = &T[which];
    let mix = |a: u8, b: u8| (a ^ b, (a ^ (b >> 1 | b << 3) ^ (8 * a)) % 16);
    let (a1, b1) = mix(x / 16, x % 16);
    let (a3, b3) = mix(t[0][a1 as usize], t[1][b1 as usize]);
    16 * t[3][b3 as usize] + t[2][a3 as usize]
}

/// §4.3.2: what h does to byte `j` before the MDS matrix. With the list S it is the S-box s_j.
pub fn sbox(j: usize, x: u8, list: &[u32]) -> u8 {
    let l = |i: usize| list[i].to_le_bytes()[j];
    let mut y = x;
    if list.len() == 4 {
        y = q([1, 0, 0, 1][j], y) ^ l(3);
    }
    if list.len() >= 3 {
        y = q([1, 1, 0, 0][j], y) ^ l(2);
    }
    y = q([0, 1, 0, 1][j], y) ^ l(1);
    y = q([0, 0, 1, 1][j], y) ^ l(0);
    q([1, 0, 1, 0][j], y)
}

/// A matrix times a vector of bytes, read as a little-endian word.
fn multiply<const N: usize>(matrix: &[[u8; N]; 4], v: &[u8], polynomial: u16) -> u32 {
    u32::from_le_bytes(
        matrix.map(|row| (0..N).fold(0, |z, j| z ^ gf_mul(row[j], v[j], polynomial))),
    )
}

/// §4.2: the MDS matrix times four bytes.
pub fn mds(y: [u8; 4]) -> u32 {
    multiply(&MDS, &y, 0x169)
}

/// §4.3: the RS matrix times eight bytes of the key.
pub fn rs(m: &[u8]) -> u32 {
    multiply(&RS, m, 0x14d)
}

/// §4.3.2. With the list S it is g.
pub fn h(x: u32, list: &[u32]) -> u32 {
    mds([0, 1, 2, 3].map(|j| sbox(j, x.to_le_bytes()[j], list)))
}

/// §4.3.1.
fn extend(key: &[u8]) -> Vec<u8> {
    assert!((1..=32).contains(&key.len()));
    let mut m = key.to_vec();
    m.resize(key.len().next_multiple_of(8).max(16), 0);
    m
}

/// §4.3: the list S, whose words are in reverse order.
fn sbox_key(m: &[u8]) -> Vec<u32> {
    let s: Vec<u32> = m.chunks(8).map(rs).rev().collect();
    step!("4.3", "the S-boxes' key, from S_{} down to S_0", s.len() - 1);
    note!("S" = s);
    s
}

/// §4.3.4, continued for as many rounds as are asked for (§11.7).
fn expanded_key(m: &[u8], rounds: usize) -> Vec<u32> {
    const RHO: u32 = 0x0101_0101;
    let m_e: Vec<u32> = words(m).into_iter().step_by(2).collect();
    let m_o: Vec<u32> = words(m).into_iter().skip(1).step_by(2).collect();
    step!("4.3", "the key's words");
    note!("M" = words(m), "Me" = m_e, "Mo" = m_o);
    let pair = |i: u32| {
        let a = h(2 * i * RHO, &m_e);
        let b = h((2 * i + 1) * RHO, &m_o).rotate_left(8);
        let k = [a.wrapping_add(b), a.wrapping_add(b.wrapping_mul(2)).rotate_left(9)];
        step!("4.3.4", "subkeys K_{} and K_{}", 2 * i, 2 * i + 1);
        note!("A" = a, "B" = b, "K" = k);
        k
    };
    (0..rounds as u32 + 4).flat_map(pair).collect()
}

/// A key schedule.
#[derive(Clone)]
pub struct Twofish {
    /// The expanded key words K_j.
    pub k: Vec<u32>,
    /// The list S = (S_{k-1}, ..., S_0).
    pub s: Vec<u32>,
}

impl Twofish {
    /// §4.3. Standard Twofish has 16 rounds.
    pub fn new(key: &[u8], rounds: usize) -> Self {
        let m = extend(key);
        Self { k: expanded_key(&m, rounds), s: sbox_key(&m) }
    }

    /// §11.8: Twofish-FK.
    pub fn with_family_key(key: &[u8], family_key: &[u8], rounds: usize) -> Self {
        let family = Self::new(family_key, 16);
        let e = |j: u128| family.encrypt(&j.to_le_bytes());
        let t1 = xor(&[e(0), e(1)].concat(), family_key);
        let (t2, t3, t4) = (words(&e(2)), words(&e(3)), words(&e(4)));

        let m = xor(&extend(key), family_key);
        let mut k = expanded_key(&m, rounds);
        for j in 0..k.len() {
            k[j] ^= match j {
                0..4 => t2[j],
                4..8 => t3[j - 4],
                _ => t4[j % 2],
            };
        }
        step!("11.8", "the subkeys under the family key");
        note!("T1" = t1, "T2" = t2, "T3" = t3, "T4" = t4[..2], "K" = k);
        let m: Vec<u8> = xor(&m, &t1).into_iter().map(|byte| q(0, byte)).collect();
        Self { k, s: sbox_key(&m) }
    }

    /// §4.1.
    fn f(&self, r0: u32, r1: u32, round: usize) -> (u32, u32) {
        let t0 = h(r0, &self.s);
        let t1 = h(r1.rotate_left(8), &self.s);
        let f0 = t0.wrapping_add(t1).wrapping_add(self.k[2 * round + 8]);
        let f1 = t0.wrapping_add(t1.wrapping_mul(2)).wrapping_add(self.k[2 * round + 9]);
        step!("4.1", "round {round}");
        note!("T" = [t0, t1], "F" = [f0, f1]);
        (f0, f1)
    }

    fn rounds(&self) -> usize {
        self.k.len() / 2 - 4
    }

    /// §4.
    pub fn encrypt(&self, block: &[u8]) -> Vec<u8> {
        let p = words(block);
        let mut r = [0, 1, 2, 3].map(|i| p[i] ^ self.k[i]);
        step!("4", "a block, and its input whitening");
        note!("P" = p, "R" = r);
        for round in 0..self.rounds() {
            let (f0, f1) = self.f(r[0], r[1], round);
            r = [(r[2] ^ f0).rotate_right(1), r[3].rotate_left(1) ^ f1, r[0], r[1]];
            note!("R" = r);
        }
        let c = [0, 1, 2, 3].map(|i| r[(i + 2) % 4] ^ self.k[i + 4]);
        step!("4", "the output whitening");
        note!("C" = c);
        bytes(&c)
    }

    /// §4, backwards.
    pub fn decrypt(&self, block: &[u8]) -> Vec<u8> {
        let c = words(block);
        let mut r = [2, 3, 0, 1].map(|i| c[i] ^ self.k[i + 4]);
        for round in (0..self.rounds()).rev() {
            let (f0, f1) = self.f(r[2], r[3], round);
            r = [r[2], r[3], r[0].rotate_left(1) ^ f0, (r[1] ^ f1).rotate_right(1)];
        }
        bytes(&[0, 1, 2, 3].map(|i| r[i] ^ self.k[i]))
    }
}
