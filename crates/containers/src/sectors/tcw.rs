//! TrueCrypt's CBC before version 4.1, which dm-crypt calls `tcw`.
//!
//! A sector's IV is a secret seed XORed with its number. Its ciphertext is also whitened, with eight
//! bytes that come from a second seed.

use zeroize::Zeroizing;

use super::{Block, Keyed, xor};

/// CRC-32 from a register of zeros, and with nothing done to the result.
static CRC: crc::Crc<u32> =
    crc::Crc::<u32>::new(&crc::Algorithm { init: 0, xorout: 0, ..crc::CRC_32_ISO_HDLC });

pub(super) struct Tcw {
    pub(super) cipher: Box<dyn Block>,
    /// Those of the IV and of the whitening.
    pub(super) seeds: Zeroizing<[[u8; 16]; 2]>,
}

/// XORs `data` with the same eight bytes throughout.
pub(crate) fn whiten(data: &mut [u8], whitening: &[u8; 8]) {
    data.as_chunks_mut().0.iter_mut().for_each(|part| xor(part, whitening));
}

impl Keyed for Tcw {
    /// `numbers` are the sectors' own, little-endian.
    fn decrypt(&self, numbers: &[[u8; 16]], sector_size: usize, data: &mut [u8]) {
        let mut ivs = Zeroizing::new(Vec::with_capacity(numbers.len()));
        for (sector, number) in data.chunks_mut(sector_size).zip(numbers) {
            let mut seeds = self.seeds.clone();
            whiten(seeds.as_flattened_mut(), &number.as_chunks().0[0]);
            ivs.push(seeds[0]);
            let word = |i: usize| u64::from(CRC.checksum(&seeds[1][4 * i..][..4]));
            whiten(sector, &(word(0) ^ word(3) | (word(1) ^ word(2)) << 32).to_le_bytes());
        }
        self.cipher.decrypt(&ivs, sector_size, data);
    }
}
