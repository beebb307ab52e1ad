//! Whiting, Schneier, Lucks and Muller, *Phelix: Fast Encryption and Authentication in a Single
//! Cryptographic Primitive*.

use crate::trace::{note, step};
use crate::{bytes, words};

/// §3.2: half a block.
pub fn h([mut w0, mut w1, mut w2, mut w3, mut w4]: [u32; 5], k0: u32, k1: u32) -> [u32; 5] {
    (w0, w3) = (w0.wrapping_add(w3 ^ k0), w3.rotate_left(15));
    (w1, w4) = (w1.wrapping_add(w4), w4.rotate_left(25));
    (w2, w0) = (w2 ^ w0, w0.rotate_left(9));
    (w3, w1) = (w3 ^ w1, w1.rotate_left(10));
    (w4, w2) = (w4.wrapping_add(w2), w2.rotate_left(17));
    (w0, w3) = (w0 ^ w3.wrapping_add(k1), w3.rotate_left(30));
    (w1, w4) = (w1 ^ w4, w4.rotate_left(13));
    (w2, w0) = (w2.wrapping_add(w0), w0.rotate_left(20));
    (w3, w1) = (w3.wrapping_add(w1), w1.rotate_left(11));
    (w4, w2) = (w4 ^ w2, w2.rotate_left(5));
    [w0, w1, w2, w3, w4]
}

/// §3.7: the working key K_0 to K_7.
pub fn working_key(u: &[u8]) -> Vec<u32> {
    let mut k = [vec![0; 32], words(u)].concat();
    k.resize(40, 0);
    step!("3.7", "key mixing");
    for i in (0..8).rev() {
        let w = [k[4 * i + 4], k[4 * i + 5], k[4 * i + 6], k[4 * i + 7], u.len() as u32 + 64];
        let r = h(h(w, 0, 0), 0, 0);
        for j in 0..4 {
            k[4 * i + j] = r[j] ^ k[4 * i + 8 + j];
        }
        note!("K after step {i}" = k[4 * i..][..4]);
    }
    note!("K" = k[..8]);
    k[..8].to_vec()
}

/// One message in progress.
pub struct Phelix {
    k: Vec<u32>,
    n: Vec<u32>,
    key_len: u32,
    tag_bits: u32,
    /// The active state.
    pub z: [u32; 5],
    /// Z_4 as it left each of the last four blocks.
    pub old: [u32; 4],
    /// The paper's i + 8.
    pub c: u64,
}

impl Phelix {
    /// §3.3 and §3.4: the state after the eight blocks of initialisation.
    pub fn new(u: &[u8], nonce: &[u8], tag_bits: usize) -> Self {
        let k = working_key(u);
        let mut n = words(nonce);
        for j in 0..4 {
            n.push((j as u32).wrapping_sub(n[j]));
        }
        let z = [k[3] ^ n[0], k[4] ^ n[1], k[5] ^ n[2], k[6] ^ n[3], k[7]];
        step!("3.4", "initialization");
        note!("N" = n, "Z" = z);
        let (key_len, tag_bits) = (u.len() as u32, tag_bits as u32);
        let mut phelix = Self { k, n, key_len, tag_bits, z, old: [0; 4], c: 0 };
        for _ in 0..8 {
            phelix.block(0);
        }
        phelix
    }

    /// §3.3 and §6.2: the key word X_{i,1}, where c = i + 8.
    pub fn x1(&self, c: u64) -> u32 {
        let extra = match c % 4 {
            1 => 4 * self.key_len + 256 * (self.tag_bits % 128),
            3 => (c >> 31) as u32,
            _ => 0,
        };
        let i = (c % 8) as usize;
        self.k[(i + 4) % 8].wrapping_add(self.n[i]).wrapping_add(extra).wrapping_add(c as u32)
    }

    /// §3.2: one block, which returns the ciphertext of the word `p`.
    pub fn block(&mut self, p: u32) -> u32 {
        let i = (self.c % 8) as usize;
        let y = h(self.z, 0, self.k[i]);
        let s = y[4].wrapping_add(self.old[i % 4]);
        self.z = h(y, p, self.x1(self.c));
        // The text names the word that entered block i - 4; the vectors use the one that left it.
        self.old[i % 4] = self.z[4];
        step!("3.2", "block {}", self.c as i64 - 8);
        note!("X" = [self.k[i], self.x1(self.c)], "P" = p, "Y" = y, "s" = s, "Z" = self.z);
        self.c += 1;
        p ^ s
    }

    /// §3.5, §3.6, §6.1 and §6.2: returns the ciphertext and the tag.
    pub fn encrypt(mut self, aad: &[u8], p: &[u8]) -> Vec<u8> {
        self.z[1] ^= 0xaada_adaa;
        step!("6.1", "the mark before the associated data");
        note!("Z" = self.z);
        for word in words(aad) {
            self.block(word);
        }
        self.z[1] ^= 0xaada_adaa;
        step!("6.1", "the mark after it");
        note!("Z" = self.z);
        let c: Vec<u32> = words(p).into_iter().map(|word| self.block(word)).collect();

        self.z[0] ^= 0x912d_94f1;
        self.z[2] ^= (aad.len() as u64 >> 32) as u32;
        self.z[4] ^= aad.len() as u32;
        step!("3.6", "the marks before the MAC");
        note!("Z" = self.z);
        // The vectors take the last four ciphertext words, not the bare keystream of the text.
        let last = [(); 12].map(|()| self.block(p.len() as u32 % 4));
        let t = self.tag_bits as usize;
        let mut tag = bytes(&last[8..])[..t.div_ceil(8)].to_vec();
        tag[(t - 1) / 8] &= 0xff >> (7 - (t - 1) % 8);
        [&bytes(&c)[..p.len()], &tag].concat()
    }
}
