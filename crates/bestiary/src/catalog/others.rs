//! π-Cipher, Phelix, Py and Scream, in the catalogue's shapes.

use bestiary_ciphers::phelix::{self, Phelix};
use bestiary_ciphers::pi::{self, PiCipher};
use bestiary_ciphers::{py, scream};

use super::Parameters;
use super::keyed::{
    Aead, Digest, Keyed, Message, Sealer, block_nonce, keystream, plain, required, sixteen,
};
use crate::{Error, Result};

pub(super) fn pi(mut params: pi::Params, key: &[u8], p: &Parameters<'_>) -> Result<Keyed> {
    params = p.rounds.map_or(Ok(params), |rounds| params.with_rounds(rounds))?;
    params = p.width.map_or(Ok(params), |width| params.with_width(width))?;
    if let Some(bits) = p.tag_bits {
        let most = 8 * params.block_len();
        let wrong = || {
            Error::invalid(format!(
                "the tag length must be a multiple of 8 bits up to {most}, not {bits}"
            ))
        };
        params = params
            .with_tag_len(bits / 8)
            .ok()
            .filter(|_| bits.is_multiple_of(8))
            .ok_or_else(wrong)?;
    }
    Ok(Keyed::Aead(Box::new(PiCipher::new(params.with_threads(p.threads), key)?)))
}

fn common_state(cipher: &PiCipher, message: Message<'_>) -> Result<pi::CommonState> {
    Ok(cipher.initialize(required(message.nonce)?)?.associate(message.aad))
}

impl Aead for PiCipher {
    fn tag_len(&self) -> usize {
        self.params().tag_len()
    }

    fn smn_len(&self) -> usize {
        self.params().block_len()
    }

    fn sealer<'a>(
        &'a self,
        message: Message<'a>,
        smn: Option<&mut [u8]>,
    ) -> Result<Box<dyn Sealer + 'a>> {
        Ok(Box::new((common_state(self, message)?.encryptor(smn)?, self.params().block_len())))
    }

    fn seal(
        &self,
        message: Message<'_>,
        smn: Option<&mut [u8]>,
        data: &mut [u8],
        tag: &mut [u8],
    ) -> Result<()> {
        Ok(self
            .initialize(required(message.nonce)?)?
            .associate(message.aad)
            .seal(smn, data, tag)?)
    }

    fn open(
        &self,
        message: Message<'_>,
        smn: Option<&mut [u8]>,
        data: &mut [u8],
        tag: &[u8],
    ) -> Result<()> {
        Ok(common_state(self, message)?.open(smn, data, tag)?)
    }
}

impl Sealer for (pi::Encryptor, usize) {
    fn unit(&self) -> usize {
        self.1
    }

    fn update(&mut self, data: &mut [u8]) -> Result<()> {
        Ok(self.0.update(data)?)
    }

    fn finish(self: Box<Self>, data: &mut [u8], tag: &mut [u8]) -> Result<()> {
        Ok(self.0.finish(data, tag)?)
    }
}

pub(super) fn phelix(key: &[u8], p: &Parameters<'_>) -> Result<Phelix> {
    Ok(Phelix::with_tag_bits(key, p.tag_bits.unwrap_or(128))?)
}

pub(super) fn phelix_message(
    phelix: &Phelix,
    nonce: Option<&[u8]>,
    aad: &[u8],
) -> Result<phelix::Encryptor> {
    Ok(phelix.start(block_nonce(nonce)?).associate(aad)?.encryptor())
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
        Ok(Box::new(phelix_message(self, message.nonce, message.aad)?))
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

/// Py's key set-up depends on the IV's length, so `p` must have an IV already.
pub(super) fn py(variant: py::Variant, key: &[u8], p: &Parameters<'_>) -> Result<Keyed> {
    let key = py::Key::new(variant, key, required(p.nonce)?.len())?;
    plain(move |iv, _| keystream(key.stream(required(iv)?)?))
}

pub(super) fn scream(variant: scream::Variant, key: &[u8]) -> Result<Keyed> {
    let key = scream::Key::new(variant, sixteen("key", key)?);
    plain(move |nonce, _| keystream(key.stream(block_nonce(nonce)?)))
}
