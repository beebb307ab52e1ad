//! XTS (IEEE 1619), the mode of LUKS and VeraCrypt.

use super::{BATCH, Batch, BlockCipher, crypt, crypt_masked, double, encrypted};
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

/// How far [`Xts`] has got in a sector that comes in pieces.
pub struct XtsPosition(Option<zeroize::Zeroizing<u128>>);
opaque!(XtsPosition);

fn check_unit(len: usize) -> Result<(), Error> {
    Error::check(len >= 16, "length of an XTS data unit", "at least 16 bytes", len)
}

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

    /// Starts one sector that is too long to hold in memory.
    pub fn start(&self, sector: u128) -> XtsPosition {
        XtsPosition(Some(
            u128::from_le_bytes(encrypted(&self.tweak_cipher, sector.to_le_bytes())).into(),
        ))
    }

    /// Encrypts the next piece of a sector: 16 bytes or more, and whole blocks unless it is the last.
    pub fn encrypt_piece(&self, position: &mut XtsPosition, data: &mut [u8]) -> Result<(), Error> {
        self.advance::<false>(position, data)
    }

    /// Decrypts the next piece of a sector: 16 bytes or more, and whole blocks unless it is the last.
    pub fn decrypt_piece(&self, position: &mut XtsPosition, data: &mut [u8]) -> Result<(), Error> {
        self.advance::<true>(position, data)
    }

    fn advance<const DECRYPT: bool>(
        &self,
        position: &mut XtsPosition,
        data: &mut [u8],
    ) -> Result<(), Error> {
        check_unit(data.len())?;
        let mask = position.0.take().ok_or(Error::PartialBlock)?;
        let next = self.piece::<DECRYPT>(*mask, data, &mut Batch::new());
        position.0 = data.len().is_multiple_of(16).then(|| next.into());
        Ok(())
    }

    fn sectors<const DECRYPT: bool>(
        &self,
        mut number: u128,
        size: usize,
        data: &mut [u8],
    ) -> Result<(), Error> {
        check_unit(size)?;
        check_unit(data.len().checked_sub(1).map_or(0, |last| last % size + 1))?;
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
                self.piece::<DECRYPT>(u128::from_le_bytes(tweak), sector, &mut masks);
            }
        }
        Ok(())
    }

    /// Takes the mask of the first block, and returns that of the next.
    fn piece<const DECRYPT: bool>(
        &self,
        mut mask: u128,
        data: &mut [u8],
        masks: &mut Batch,
    ) -> u128 {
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
        mask
    }
}
