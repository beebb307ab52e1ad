//! XTS (IEEE 1619), the mode of LUKS and VeraCrypt.

use super::{BATCH, Batch, BlockCipher, crypt, crypt_masked, double};
use crate::secret::opaque;
use crate::{Error, Twofish};

/// XTS with ciphertext stealing.
///
/// `data` is a run of sectors of `sector_size` bytes, the last of which may be shorter; every one
/// needs 16 bytes or more. `first` is the number of the first sector: its 16 little-endian bytes
/// are the tweak, and it counts up from there.
#[derive(Clone)]
pub struct Xts<C = Twofish> {
    data_cipher: C,
    tweak_cipher: C,
}
opaque!(Xts<C>);

impl<C: BlockCipher> Xts<C> {
    /// Takes ciphers under the first and the second half of an XTS key.
    pub fn new(data_cipher: C, tweak_cipher: C) -> Self {
        Self { data_cipher, tweak_cipher }
    }

    /// Encrypts a run of sectors.
    pub fn encrypt(&self, first: u128, sector_size: usize, data: &mut [u8]) -> Result<(), Error> {
        self.sectors::<false>(first, sector_size, data)
    }

    /// Decrypts a run of sectors.
    pub fn decrypt(&self, first: u128, sector_size: usize, data: &mut [u8]) -> Result<(), Error> {
        self.sectors::<true>(first, sector_size, data)
    }

    fn sectors<const DECRYPT: bool>(
        &self,
        mut number: u128,
        size: usize,
        data: &mut [u8],
    ) -> Result<(), Error> {
        let check =
            |len| Error::check(len >= 16, "length of an XTS data unit", "at least 16 bytes", len);
        check(size)?;
        check(data.len().checked_sub(1).map_or(0, |last| last % size + 1))?;
        let (mut tweaks, mut masks) = (Batch::new(), Batch::new());
        // The tweaks are encrypted in batches too: singly, they would cost a third of a small sector.
        for run in data.chunks_mut(size.saturating_mul(BATCH)) {
            let tweaks = &mut tweaks.0[..run.len().div_ceil(size)];
            for tweak in tweaks.iter_mut() {
                *tweak = number.to_le_bytes();
                number = number.wrapping_add(1);
            }
            crypt::<false>(&self.tweak_cipher, tweaks);
            for (sector, &tweak) in run.chunks_mut(size).zip(&*tweaks) {
                self.sector::<DECRYPT>(u128::from_le_bytes(tweak), sector, &mut masks);
            }
        }
        Ok(())
    }

    fn sector<const DECRYPT: bool>(&self, mut mask: u128, data: &mut [u8], masks: &mut Batch) {
        let (blocks, tail) = data.as_chunks_mut();
        let (blocks, last) = blocks.split_at_mut(blocks.len() - usize::from(!tail.is_empty()));
        for blocks in blocks.chunks_mut(BATCH) {
            for slot in &mut masks.0[..blocks.len()] {
                *slot = mask.to_le_bytes();
                mask = double(mask);
            }
            crypt_masked::<DECRYPT>(&self.data_cipher, blocks, &masks.0);
        }
        if !tail.is_empty() {
            // Stealing: the short block borrows the end of the last whole one's output.
            let [first, second] = if DECRYPT { [double(mask), mask] } else { [mask, double(mask)] };
            crypt_masked::<DECRYPT>(&self.data_cipher, last, &[first.to_le_bytes()]);
            last[0][..tail.len()].swap_with_slice(tail);
            crypt_masked::<DECRYPT>(&self.data_cipher, last, &[second.to_le_bytes()]);
        }
    }
}
