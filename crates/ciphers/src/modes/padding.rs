//! Padding for ECB and CBC.

use subtle::{Choice, ConditionallySelectable, ConstantTimeEq, ConstantTimeGreater};

use super::Block;
use crate::Error;
use crate::secret::reveal;

/// How a message is brought to a whole number of blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Padding {
    /// The message must be whole blocks already.
    None,
    /// 1 to 16 bytes, each holding their count.
    Pkcs7,
    /// 0 to 15 zeros. They cannot be told from the message, so [`strip`](Self::strip) leaves them.
    Zero,
    /// The byte 0x80, and then 0 to 15 zeros (ISO/IEC 7816-4).
    Iso7816,
    /// 0 to 15 zeros, and then a count that includes itself (ANSI X9.23). Some writers use other
    /// filler, so any is accepted.
    X923,
    /// Like [`X923`](Self::X923), with filler that is meant to be random. This crate has no source of
    /// randomness, so [`suffix`](Self::suffix) gives zeros, which every reader accepts.
    Iso10126,
    /// Like [`Zero`](Self::Zero), but all the zeros that end the last block are stripped, **even those
    /// of the message**.
    ZeroStrip,
}

/// Row n is sixteen copies of n.
static FILL: [Block; 17] = crate::table!(n in 17, [0; 16] => [n as u8; 16]);
/// Row n is fifteen zeros and then n.
static COUNTED: [Block; 17] = crate::table!(n in 17, [0; 16] => (n as u128).to_be_bytes());
static MARKED: Block = 0x80_u128.to_le_bytes();

impl Padding {
    /// The bytes to append to a message of `len` bytes.
    pub fn suffix(self, len: usize) -> Result<&'static [u8], Error> {
        let missing = 16 - len % 16;
        match self {
            Self::None if missing < 16 => Err(Error::PartialBlock),
            Self::None | Self::Zero | Self::ZeroStrip => Ok(&FILL[0][..missing % 16]),
            Self::Pkcs7 => Ok(&FILL[missing][..missing]),
            Self::Iso7816 => Ok(&MARKED[..missing]),
            Self::X923 | Self::Iso10126 => Ok(&COUNTED[missing][16 - missing..]),
        }
    }

    /// The decrypted `data` without its padding.
    ///
    /// The check takes the same time whatever the bytes are. Its verdict is still a padding oracle
    /// if an attacker gets to see it: only authentication cures that.
    pub fn strip(self, data: &[u8]) -> Result<&[u8], Error> {
        let (blocks, []) = data.as_chunks::<16>() else { return Err(Error::PartialBlock) };
        let (count, good) = match (self, blocks.last()) {
            (Self::None | Self::Zero, _) | (Self::ZeroStrip, None) => return Ok(data),
            (Self::ZeroStrip, Some(last)) => {
                return Ok(&data[..data.len() - usize::from(reveal(trailing_zeros(last).0))]);
            }
            (_, None) => return Err(Error::BadPadding),
            (Self::Pkcs7, Some(last)) => (last[15], repeats_its_count(last)),
            (Self::X923 | Self::Iso10126, Some(last)) => (last[15], !last[15].ct_gt(&16)),
            (Self::Iso7816, Some(last)) => {
                let (zeros, before) = trailing_zeros(last);
                (zeros.wrapping_add(1), before.ct_eq(&0x80))
            }
        };
        // A count of zero is bad too, so this one byte tells the verdict and the length.
        match reveal(count & good.unwrap_u8().wrapping_neg()) {
            0 => Err(Error::BadPadding),
            count => Ok(&data[..data.len() - usize::from(count)]),
        }
    }
}

fn repeats_its_count(block: &Block) -> Choice {
    let count = block[15];
    let mut good = !count.ct_gt(&16);
    for (from_end, byte) in (0..).zip(block.iter().rev()) {
        good &= !count.ct_gt(&from_end) | byte.ct_eq(&count);
    }
    good
}

/// How many zeros end a block, and the byte before them, which is 0 if there is none.
fn trailing_zeros(block: &Block) -> (u8, u8) {
    let (mut zeros, mut before) = (16, 0);
    for (after, byte) in (0..16).rev().zip(block) {
        let is_set = !byte.ct_eq(&0);
        zeros.conditional_assign(&after, is_set);
        before.conditional_assign(byte, is_set);
    }
    (zeros, before)
}
