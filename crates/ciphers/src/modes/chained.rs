//! ECB and CBC: the modes that take whole blocks.

use zeroize::Zeroizing;

use super::batch::{RUN, shifted, with_scratch, xor};
use super::{Block, BlockCipher, Cfb, Cfb8, crypt, encrypted, whole_blocks, xored};
use crate::secret::opaque;
use crate::{Error, Twofish};

/// ECB. Equal blocks stay equal, so it hides little: it is for old data.
#[derive(Clone)]
pub struct Ecb<C = Twofish>(C);
opaque!(Ecb<C>);

impl<C: BlockCipher> Ecb<C> {
    /// Wraps a keyed cipher.
    pub fn new(cipher: C) -> Self {
        Self(cipher)
    }

    /// Encrypts whole blocks. See [`Padding`](super::Padding) for other lengths.
    pub fn encrypt(&self, data: &mut [u8]) -> Result<(), Error> {
        whole_blocks(data).map(|blocks| crypt::<false>(&self.0, blocks))
    }

    /// Decrypts whole blocks.
    pub fn decrypt(&self, data: &mut [u8]) -> Result<(), Error> {
        whole_blocks(data).map(|blocks| crypt::<true>(&self.0, blocks))
    }
}

/// How CBC ends a message of any length without padding it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ShortBlock {
    /// Ciphertext stealing, with the last two blocks always exchanged (CS3 in the addendum to NIST
    /// SP 800-38A). The message needs 16 bytes or more.
    Cs3,
    /// The odd bytes are XORed with the encryption of the last ciphertext block, or of the IV.
    Residual,
    /// The odd bytes go through CFB8, starting from the last ciphertext block, or from the IV.
    Cfb8,
}

/// CBC. Each call continues the chain where the last one stopped.
#[derive(Clone)]
pub struct Cbc<C = Twofish> {
    cipher: C,
    previous: Zeroizing<Block>,
}
opaque!(Cbc<C>);

impl<C: BlockCipher> Cbc<C> {
    /// Starts a message. For encryption the IV must be unpredictable.
    pub fn new(cipher: C, iv: &[u8; 16]) -> Self {
        Self { cipher, previous: Zeroizing::new(*iv) }
    }

    /// Encrypts whole blocks. See [`Padding`](super::Padding) for other lengths.
    pub fn encrypt(&mut self, data: &mut [u8]) -> Result<(), Error> {
        let mut previous = *self.previous;
        for block in whole_blocks(data)? {
            previous = encrypted(&self.cipher, xored(previous, *block));
            *block = previous;
        }
        *self.previous = previous;
        Ok(())
    }

    /// Decrypts whole blocks.
    pub fn decrypt(&mut self, data: &mut [u8]) -> Result<(), Error> {
        let blocks = whole_blocks(data)?;
        with_scratch(blocks.len(), |chain| {
            for blocks in blocks.chunks_mut(RUN) {
                let chain = shifted(&mut self.previous, blocks, chain);
                crypt::<true>(&self.cipher, blocks);
                xor(blocks.as_flattened_mut(), chain.as_flattened());
            }
        });
        Ok(())
    }

    /// Encrypts the end of a message, of any length. For [`ShortBlock::Cs3`] it must have the last two
    /// blocks, if the message has two.
    pub fn encrypt_last(&mut self, short: ShortBlock, data: &mut [u8]) -> Result<(), Error> {
        let (body, tail) = short.split(data)?;
        self.encrypt(body)?;
        match short {
            ShortBlock::Residual => Cfb::new(&self.cipher, &self.previous).encrypt(tail),
            ShortBlock::Cfb8 => Cfb8::new(&self.cipher, &self.previous).encrypt(tail),
            ShortBlock::Cs3 if tail.is_empty() => {}
            ShortBlock::Cs3 => {
                let mut last = Zeroizing::new([0; 16]);
                last[..tail.len()].copy_from_slice(tail);
                tail.copy_from_slice(&self.previous[..tail.len()]);
                self.encrypt(&mut *last)?;
                *body.last_chunk_mut().expect("there is a whole block") = *last;
            }
        }
        Ok(())
    }

    /// The inverse of [`encrypt_last`](Self::encrypt_last).
    pub fn decrypt_last(&mut self, short: ShortBlock, data: &mut [u8]) -> Result<(), Error> {
        let (body, tail) = short.split(data)?;
        if short == ShortBlock::Cs3 && !tail.is_empty() {
            // The last whole block decrypts to the stolen block XORed with the tail's plaintext. Where
            // that plaintext was padded with zeros, it gives the bytes that were not stored.
            let stolen: &mut Block = body.last_chunk_mut().expect("there is a whole block");
            crypt::<true>(&self.cipher, core::slice::from_mut(stolen));
            stolen[..tail.len()].swap_with_slice(tail);
            crate::secret::xor(tail, stolen);
        }
        self.decrypt(body)?;
        match short {
            ShortBlock::Residual => Cfb::new(&self.cipher, &self.previous).decrypt(tail),
            ShortBlock::Cfb8 => Cfb8::new(&self.cipher, &self.previous).decrypt(tail),
            ShortBlock::Cs3 => {}
        }
        Ok(())
    }
}

impl ShortBlock {
    /// Cuts off the bytes that get special treatment.
    fn split(self, data: &mut [u8]) -> Result<(&mut [u8], &mut [u8]), Error> {
        let len = data.len();
        if self != Self::Cs3 {
            return Ok(data.split_at_mut(len - len % 16));
        }
        Error::check(len >= 16, "length for ciphertext stealing", "at least 16 bytes", len)?;
        Ok(data.split_at_mut(((len - 1) / 16 * 16).max(16)))
    }
}
