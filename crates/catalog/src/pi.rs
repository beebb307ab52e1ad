//! π-Cipher, in the catalogue's shapes.

use bestiary_base::{Error, Result};
use bestiary_ciphers::pi::{self, PiCipher};

use crate::Parameters;
use crate::keyed::{Aead, Keyed, Message, Sealer, required};

pub(crate) fn keyed(mut params: pi::Params, key: &[u8], p: &Parameters<'_>) -> Result<Keyed> {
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

    fn common_state(&self, message: Message<'_>) -> Result<Option<pi::CommonState>> {
        common_state(self, message).map(Some)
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
