//! Padding for ECB and CBC.

use subtle::{ConstantTimeEq, ConstantTimeGreater};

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
}

/// Row n is sixteen copies of n.
static FILL: [[u8; 16]; 17] = crate::table!(n in 17, [0; 16] => [n as u8; 16]);

impl Padding {
    /// The bytes to append to a message of `len` bytes.
    pub fn suffix(self, len: usize) -> Result<&'static [u8], Error> {
        let missing = 16 - len % 16;
        match self {
            Self::None if missing < 16 => Err(Error::PartialBlock),
            Self::None | Self::Zero => Ok(&FILL[0][..missing % 16]),
            Self::Pkcs7 => Ok(&FILL[missing][..missing]),
        }
    }

    /// The decrypted `data` without its padding.
    ///
    /// The check takes the same time whatever the bytes are. Its verdict is still a padding oracle
    /// if an attacker gets to see it: only authentication cures that.
    pub fn strip(self, data: &[u8]) -> Result<&[u8], Error> {
        let (blocks, []) = data.as_chunks::<16>() else { return Err(Error::PartialBlock) };
        if self != Self::Pkcs7 {
            return Ok(data);
        }
        let last = blocks.last().ok_or(Error::BadPadding)?;
        let count = last[15];
        let mut good = !count.ct_gt(&16);
        for (from_end, byte) in (0..).zip(last.iter().rev()) {
            good &= !count.ct_gt(&from_end) | byte.ct_eq(&count);
        }
        // A count of zero is bad too, so this one byte tells the verdict and the length.
        match reveal(count & good.unwrap_u8().wrapping_neg()) {
            0 => Err(Error::BadPadding),
            count => Ok(&data[..data.len() - usize::from(count)]),
        }
    }
}
