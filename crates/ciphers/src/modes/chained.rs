//! ECB and CBC: the modes that take whole blocks.

use zeroize::Zeroizing;

use super::batch::{shifted, with_scratch, xor};
use super::{BATCH, Block, BlockCipher, crypt, encrypted, whole_blocks, xored};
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
            for blocks in blocks.chunks_mut(BATCH) {
                let chain = shifted(&mut self.previous, blocks, chain);
                crypt::<true>(&self.cipher, blocks);
                xor(blocks.as_flattened_mut(), chain.as_flattened());
            }
        });
        Ok(())
    }
}
