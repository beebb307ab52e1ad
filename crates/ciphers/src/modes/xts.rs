//! XTS (IEEE 1619), the mode of LUKS and VeraCrypt.

use super::batch::{RUN, doublings, with_scratch};
use super::{Block, BlockCipher, crypt, crypt_masked, double, encrypted};
use crate::counter::addend;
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

impl XtsPosition {
    /// Returns this position, and moves `blocks` blocks on.
    pub fn split_off(&mut self, blocks: usize) -> Self {
        let before = Self(self.0.clone());
        if let Some(mask) = self.0.as_deref_mut() {
            // 64 doublings at once: the high half falls out, and comes back times x⁷ + x² + x + 1.
            for _ in 0..blocks / 64 {
                let high = *mask >> 64;
                *mask = *mask << 64 ^ high << 7 ^ high << 2 ^ high << 1 ^ high;
            }
            (0..blocks % 64).for_each(|_| *mask = double(*mask));
        }
        before
    }
}

fn counting(mut next: u128) -> impl FnMut() -> u128 {
    move || {
        let number = next;
        next = number.wrapping_add(addend(1));
        number
    }
}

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
        self.encrypt_numbered(&mut counting(first), sector_size, data)
    }

    /// Decrypts a run of sectors.
    pub fn decrypt(&self, first: u128, sector_size: usize, data: &mut [u8]) -> Result<(), Error> {
        self.decrypt_numbered(&mut counting(first), sector_size, data)
    }

    /// Encrypts a run of sectors whose numbers do not count up by one: `number` gives each in turn.
    pub fn encrypt_numbered(
        &self,
        number: &mut dyn FnMut() -> u128,
        sector_size: usize,
        data: &mut [u8],
    ) -> Result<(), Error> {
        self.sectors::<false>(number, sector_size, data)
    }

    /// The inverse of [`encrypt_numbered`](Self::encrypt_numbered).
    pub fn decrypt_numbered(
        &self,
        number: &mut dyn FnMut() -> u128,
        sector_size: usize,
        data: &mut [u8],
    ) -> Result<(), Error> {
        self.sectors::<true>(number, sector_size, data)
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
        let next = with_scratch(data.len() / 16, |masks| self.piece::<DECRYPT>(*mask, data, masks));
        position.0 = data.len().is_multiple_of(16).then(|| next.into());
        Ok(())
    }

    fn sectors<const DECRYPT: bool>(
        &self,
        number: &mut dyn FnMut() -> u128,
        size: usize,
        data: &mut [u8],
    ) -> Result<(), Error> {
        check_unit(size)?;
        check_unit(data.len().checked_sub(1).map_or(0, |last| last % size + 1))?;
        with_scratch(data.len().div_ceil(size), |tweaks| {
            // The tweaks are encrypted in batches too: singly, they would cost more than a small sector.
            for run in data.chunks_mut(size.saturating_mul(RUN)) {
                let tweaks = &mut tweaks[..run.len().div_ceil(size)];
                tweaks.fill_with(|| number().to_le_bytes());
                crypt::<false>(&self.tweak_cipher, tweaks);
                with_scratch(run.len() / 16, |masks| self.run::<DECRYPT>(tweaks, size, run, masks));
            }
        });
        Ok(())
    }

    /// Takes sectors with their encrypted tweaks. Sectors of whole blocks share a run if they fit.
    fn run<const DECRYPT: bool>(
        &self,
        tweaks: &[Block],
        size: usize,
        data: &mut [u8],
        masks: &mut [Block],
    ) {
        let sharing = if size.is_multiple_of(16) { (16 * RUN / size).max(1) } else { 1 };
        for (sectors, tweaks) in data.chunks_mut(size * sharing).zip(tweaks.chunks(sharing)) {
            if let (blocks, []) = sectors.as_chunks_mut()
                && sharing > 1
            {
                doublings(tweaks, size / 16, &mut masks[..blocks.len()]);
                crypt_masked::<DECRYPT>(&self.data_cipher, blocks, masks);
            } else {
                for (sector, &tweak) in sectors.chunks_mut(size).zip(tweaks) {
                    self.piece::<DECRYPT>(u128::from_le_bytes(tweak), sector, masks);
                }
            }
        }
    }

    /// Takes the mask of the first block, and returns that of the next.
    fn piece<const DECRYPT: bool>(
        &self,
        mut mask: u128,
        data: &mut [u8],
        masks: &mut [Block],
    ) -> u128 {
        let (blocks, tail) = data.as_chunks_mut();
        let (blocks, last) = blocks.split_at_mut(blocks.len() - usize::from(!tail.is_empty()));
        for blocks in blocks.chunks_mut(RUN) {
            doublings(&[mask.to_le_bytes()], RUN, &mut masks[..blocks.len()]);
            crypt_masked::<DECRYPT>(&self.data_cipher, blocks, masks);
            mask = double(u128::from_le_bytes(masks[blocks.len() - 1]));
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
