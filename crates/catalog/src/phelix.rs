//! Phelix, in the catalogue's shapes.

use bestiary_base::Result;
use bestiary_ciphers::phelix::{self, Phelix};

use crate::Parameters;
use crate::keyed::{Aead, Digest, Keyed, Message, Sealer, Transform, block_nonce, keystream};

pub(crate) fn keyed(key: &[u8], p: &Parameters<'_>) -> Result<Keyed> {
    Ok(Keyed::Aead(Box::new(Phelix::with_tag_bits(key, p.tag_bits.unwrap_or(128))?)))
}

fn encryptor(phelix: &Phelix, message: Message<'_>) -> Result<Box<phelix::Encryptor>> {
    Ok(Box::new(phelix.start(block_nonce(message.nonce)?).associate(message.aad)?.encryptor()))
}

impl Aead for Phelix {
    fn tag_len(&self) -> usize {
        self.tag_len()
    }

    fn sealer<'a>(
        &'a self,
        message: Message<'a>,
        _: Option<&mut [u8]>,
    ) -> Result<Box<dyn Sealer + 'a>> {
        Ok(encryptor(self, message)?)
    }

    fn as_mac(&self, message: Message<'_>) -> Result<Option<Box<dyn Digest>>> {
        Ok(Some(encryptor(self, message)?))
    }

    fn as_keystream(&self, nonce: Option<&[u8]>) -> Result<Option<Box<dyn Transform>>> {
        keystream(self.keystream(block_nonce(nonce)?)).map(Some)
    }

    fn seal(
        &self,
        message: Message<'_>,
        _: Option<&mut [u8]>,
        data: &mut [u8],
        tag: &mut [u8],
    ) -> Result<()> {
        tag.copy_from_slice(&self.seal(block_nonce(message.nonce)?, message.aad, data)?);
        Ok(())
    }

    fn open(
        &self,
        message: Message<'_>,
        _: Option<&mut [u8]>,
        data: &mut [u8],
        tag: &[u8],
    ) -> Result<()> {
        Ok(self.open(block_nonce(message.nonce)?, message.aad, data, tag)?)
    }
}

impl Sealer for phelix::Encryptor {
    fn unit(&self) -> usize {
        1
    }

    fn update(&mut self, data: &mut [u8]) -> Result<()> {
        Ok(self.update(data)?)
    }

    fn finish(mut self: Box<Self>, data: &mut [u8], tag: &mut [u8]) -> Result<()> {
        Ok(Self::update(&mut self, data).map(|()| tag.copy_from_slice(&Self::finish(*self)))?)
    }
}

impl Digest for phelix::Encryptor {
    fn update(&mut self, data: &[u8]) -> Result<()> {
        Ok(self.authenticate(data)?)
    }

    fn finish(self: Box<Self>) -> Vec<u8> {
        Self::finish(*self).to_vec()
    }
}
