//! Halevi, Coppersmith and Jutla, *Scream: A Software-Efficient Stream Cipher*.

use std::array::from_fn;

use crate::gf_mul;
use crate::trace::{note, step};

/// Sixteen bytes.
pub type Block = [u8; 16];

/// Two rows of four bytes.
type Matrix = [[u8; 4]; 2];

const PI: Block = 0x243f_6a88_85a3_08d3_1319_8a2e_0370_7344_u128.to_be_bytes();

/// A member of the family.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Variant {
    /// §2: the toy, with Rijndael's S-box.
    Scream0,
    /// §2.1: a keyed S-box.
    Scream,
    /// §5: Rijndael's S-box, and a step through the mask table.
    ScreamF,
}

impl Variant {
    /// The variant called `scream`, `scream-0` or `scream-f`.
    pub fn named(name: &str) -> Self {
        match name {
            "scream-0" => Self::Scream0,
            "scream-f" => Self::ScreamF,
            _ => Self::Scream,
        }
    }
}

/// The Rijndael S-box: the inverse in its field, then its affine map.
fn rijndael(x: u8) -> u8 {
    let inverse = (0..=255).find(|&y| gf_mul(x, y, 0x11b) == 1).unwrap_or(0);
    (0..5).fold(0x63, |s, i| s ^ inverse.rotate_left(i))
}

fn xor(a: Block, b: Block) -> Block {
    from_fn(|i| a[i] ^ b[i])
}

/// §2, Figure 1: the half round G_{S,M}, where M has ones on its diagonal and `m` off it.
fn g(s: impl Fn(u8) -> u8, m: u8, a: Matrix) -> Matrix {
    let top = a[0].map(&s);
    let mut bottom = a[1].map(&s);
    bottom.rotate_right(1);
    [
        from_fn(|j| top[j] ^ gf_mul(m, bottom[j], 0x1c3)),
        from_fn(|j| gf_mul(m, top[j], 0x1c3) ^ bottom[j]),
    ]
}

/// What a key determines.
pub struct Scream {
    variant: Variant,
    /// The S-box S_1. S_2 is derived from it.
    pub s1: [u8; 256],
    /// The table W0.
    pub w0: [Block; 16],
}

impl Scream {
    /// Figure 4 and §2.1.
    pub fn new(variant: Variant, seed: &[u8]) -> Self {
        let s: [u8; 256] = from_fn(|x| rijndael(x as u8));
        let keyed = |x: usize| seed.iter().fold(x as u8, |t, &k| s[usize::from(t.wrapping_add(k))]);
        let s1 = if variant == Variant::Scream { from_fn(keyed) } else { s };
        let mut scream = Self { variant, s1, w0: [[0; 16]; 16] };
        let mut a: Block = seed.try_into().unwrap();
        let b = scream.f(xor(a, PI));
        step!("2.1", "key setup (Figure 4)");
        note!("S1" = s1, "b" = b);
        for i in 0..16 {
            a = xor(scream.f2(scream.f2(a)), b);
            scream.w0[i] = a;
            note!("W0[{i}]" = a);
        }
        scream
    }

    /// §2, Figure 2: the round function.
    pub fn f(&self, x: Block) -> Block {
        let s1 = |v: u8| self.s1[usize::from(v)];
        let s2 = |v: u8| s1(v ^ 0b0001_0101);
        let half = |a: Matrix, b: Matrix| -> (Matrix, Matrix) {
            let mask = g(s2, 3, a);
            (g(s1, 2, a), from_fn(|row| from_fn(|j| b[row][j] ^ mask[row][j])))
        };
        let row = |r: usize| from_fn(|j| x[4 * j + r]);
        let (a, mut b) = half([row(0), row(1)], [row(2), row(3)]);
        b.iter_mut().for_each(|row| row.rotate_left(2));
        let (a, b) = half(b, a);
        from_fn(|i| [a[0], a[1], b[0], b[1]][i % 4][i / 4])
    }

    fn f2(&self, x: Block) -> Block {
        self.f(self.f(x))
    }

    /// Figure 5: returns x, y, z and W.
    pub fn nonce_setup(&self, nonce: &[u8]) -> ([Block; 3], [Block; 16]) {
        let w0 = self.w0;
        let z = self.f2(xor(nonce.try_into().unwrap(), w0[1]));
        let y = self.f2(xor(z, w0[3]));
        let a = self.f2(xor(y, w0[5]));
        let x = self.f(xor(a, w0[7]));
        let (mut b, mut w) = (x, w0);
        for i in 0..8 {
            b = self.f(xor(b, w0[2 * i]));
            w[2 * i] = xor(w0[2 * i], a);
            w[2 * i + 1] = xor(w0[2 * i + 1], b);
        }
        step!("2.1", "nonce setup (Figure 5)");
        note!("Z" = z, "Y" = y, "a" = a, "X" = x, "W" = w.as_flattened());
        ([x, y, z], w)
    }

    /// Figure 3: the first `len` bytes of the stream.
    pub fn keystream(&self, nonce: &[u8], len: usize) -> Vec<u8> {
        let ([mut x, mut y, mut z], mut w) = self.nonce_setup(nonce);
        let mut stream = Vec::new();
        for pass in 0..len.div_ceil(256) {
            for i in 0..16 {
                if stream.len() >= len {
                    return stream[..len].to_vec();
                }
                x = self.f(xor(x, y));
                step!("2", "block {} (Figure 3)", 16 * pass + i);
                note!("Y" = y, "F(X ⊕ Y)" = x);
                if self.variant == Variant::ScreamF {
                    // §5, lines 3a to 3e. They run in order: the last sees what the first wrote.
                    for j in 0..4 {
                        let n = usize::from(x[(4 * j + 4) % 16] & 0x3e) + 1 - j % 2;
                        for byte in 0..4 {
                            x[4 * j + byte] ^= w.as_flattened()[4 * n + byte];
                        }
                    }
                }
                x = xor(x, z);
                stream.extend(xor(x, w[i]));
                note!("Z" = z, "X" = x, "W[{i}]" = w[i], "output" = xor(x, w[i]));
                match i % 4 {
                    0 | 2 => y.rotate_left(8),
                    1 => y.chunks_mut(8).for_each(|half| half.rotate_left(4)),
                    _ if i < 15 => y.chunks_mut(8).for_each(|half| half.rotate_right(3)),
                    _ => {}
                }
            }
            y = self.f(xor(y, z));
            z = self.f(xor(z, y));
            w[pass % 16] = self.f(w[pass % 16]);
            step!("2", "the end of pass {pass}, which renews W[{}]", pass % 16);
            note!("Y" = y, "Z" = z, "W" = w[pass % 16]);
        }
        stream[..len].to_vec()
    }
}
