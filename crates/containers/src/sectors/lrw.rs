//! LRW, the mode of TrueCrypt 4.1 to 4.3 and of some early LUKS volumes.
//!
//! A block is decrypted between two XORs with its mask, which is the tweak key times the block's index
//! in GF(2¹²⁸). Both are big-endian, and a sector's IV is the index of its first block.

use zeroize::Zeroizing;

use super::{Block, Keyed, xor};

pub(super) struct Lrw {
    cipher: Box<dyn Block>,
    /// The tweak key times 1, x, x² and so on.
    powers: Zeroizing<[u128; 128]>,
}

impl Lrw {
    pub(super) fn new(cipher: Box<dyn Block>, tweak_key: &[u8; 16]) -> Self {
        let mut powers = Zeroizing::new([u128::from_be_bytes(*tweak_key); 128]);
        for i in 1..powers.len() {
            powers[i] = powers[i - 1] << 1 ^ ((powers[i - 1] as i128 >> 127) as u128 & 0x87);
        }
        Self { cipher, powers }
    }

    /// The product is linear, so each mask follows from the last by the few bits in which their indices
    /// differ. An index is no secret, and may decide a branch.
    fn mask(&self, ivs: &[[u8; 16]], sector_size: usize, data: &mut [u8]) {
        let (mut index, mut mask) = (0, Zeroizing::new(0));
        for (sector, iv) in data.chunks_mut(sector_size).zip(ivs) {
            for (i, block) in (0..).zip(sector.as_chunks_mut().0) {
                let next = u128::from_be_bytes(*iv).wrapping_add(i);
                let mut changed = next ^ std::mem::replace(&mut index, next);
                while changed != 0 {
                    *mask ^= self.powers[changed.trailing_zeros() as usize];
                    changed &= changed - 1;
                }
                xor(block, &mask.to_be_bytes());
            }
        }
    }
}

impl Keyed for Lrw {
    fn decrypt(&self, ivs: &[[u8; 16]], sector_size: usize, data: &mut [u8]) {
        self.mask(ivs, sector_size, data);
        self.cipher.decrypt_ecb(data.as_chunks_mut().0);
        self.mask(ivs, sector_size, data);
    }
}
