//! Twofish's modes, in the catalogue's shapes.

use bestiary_ciphers::digest::common::InnerInit;
use bestiary_ciphers::digest::{FixedOutput, Update};
use bestiary_ciphers::modes::{self, BlockCipher};
use bestiary_ciphers::twofish::{self, ConstantTime, DaviesMeyer, FamilyKey};

use crate::keyed::{Aead, Digest, Keyed, Message, Sealer, required, sixteen};
use crate::mode::Mode;
use crate::{Keying, Parameters, unauthenticated};
use bestiary_base::{Error, Result};

pub(crate) fn keyed(mode: Mode, key: &[u8], p: &Parameters<'_>) -> Result<Keyed> {
    match p.keying {
        None => with_keying::<ConstantTime>(mode, key, p),
        Some(Keying::Full) => with_keying::<twofish::Full>(mode, key, p),
        Some(Keying::Partial) => with_keying::<twofish::Partial>(mode, key, p),
        Some(Keying::Minimal) => with_keying::<twofish::Minimal>(mode, key, p),
        Some(Keying::Zero) => with_keying::<twofish::Zero>(mode, key, p),
    }
}

fn with_keying<K: twofish::Keying>(mode: Mode, key: &[u8], p: &Parameters<'_>) -> Result<Keyed> {
    let family = p.family_key.map(FamilyKey::new).transpose()?;
    // Room for 128 rounds, though 124 is the most, leaves no padding for scraps of the key to stay in.
    let schedule =
        |key| twofish::Keyed::<K, 128>::variant(key, p.rounds.unwrap_or(16), family.as_ref());
    let halves = || {
        if ![32, 48, 64].contains(&key.len()) {
            return Err(Error::invalid(format!(
                "the key length must be 32, 48 or 64 bytes (two keys joined), not {}",
                key.len()
            )));
        }
        Ok((schedule(&key[..key.len() / 2])?, schedule(&key[key.len() / 2..])?))
    };
    match mode {
        Mode::Xts => {
            halves().and_then(|(data, tweak)| unauthenticated::xts(modes::Xts::new(data, tweak), p))
        }
        Mode::Siv => {
            halves().map(|(mac, ctr)| Keyed::Aead(Box::new(modes::Siv::from_halves(mac, ctr))))
        }
        Mode::Gcm => Ok(Keyed::Aead(Box::new((modes::Gcm::from(schedule(key)?), p.threads)))),
        Mode::Eax => Ok(Keyed::Aead(Box::new(modes::Eax::from(schedule(key)?)))),
        Mode::Ocb => Ok(Keyed::Aead(Box::new((modes::Ocb::from(schedule(key)?), p.threads)))),
        Mode::Cmac => Ok(Keyed::Digest(Box::new(Hash(modes::Cmac::inner_init(schedule(key)?))))),
        Mode::DaviesMeyer => Ok(Keyed::Digest(Box::new(Hash(DaviesMeyer::default())))),
        _ => unauthenticated::classic(mode, schedule(key)?, p.threads),
    }
}

/// The authenticated modes whose blocks run in parallel. Each goes with a number of threads.
macro_rules! parallel {
    ($($mode:ident: $encryptor:ident),*) => {$(
        impl<C: BlockCipher + Send + Sync> Aead for (modes::$mode<C>, usize) {
            fn sealer<'a>(&'a self, message: Message<'a>, _: Option<&mut [u8]>) -> Result<Box<dyn Sealer + 'a>> {
                Ok(Box::new((self.0.encryptor(required(message.nonce)?, message.aad)?, self.1)))
            }

            fn open(&self, message: Message<'_>, _: Option<&mut [u8]>, data: &mut [u8], tag: &[u8]) -> Result<()> {
                let (nonce, tag) = (required(message.nonce)?, sixteen("tag", tag)?);
                Ok(self.0.encryptor(nonce, message.aad)?.open_on(self.1, data, tag)?)
            }
        }

        impl<C: BlockCipher + Sync> Sealer for (modes::$encryptor<'_, C>, usize) {
            fn unit(&self) -> usize {
                16
            }

            fn update(&mut self, data: &mut [u8]) -> Result<()> {
                Ok(self.0.update_on(self.1, data)?)
            }

            fn finish(mut self: Box<Self>, mut data: &mut [u8], tag: &mut [u8]) -> Result<()> {
                if self.1 > 1 {
                    let (blocks, tail) = data.as_chunks_mut::<16>();
                    self.update(blocks.as_flattened_mut())?;
                    data = tail;
                }
                Ok(self.0.finish(data).map(|computed| tag.copy_from_slice(&computed))?)
            }
        }
    )*};
}
parallel!(Gcm: GcmEncryptor, Ocb: OcbEncryptor);

impl<C: BlockCipher + Send + Sync> Aead for modes::Eax<C> {
    fn is_serial(&self) -> bool {
        true
    }

    fn sealer<'a>(
        &'a self,
        message: Message<'a>,
        _: Option<&mut [u8]>,
    ) -> Result<Box<dyn Sealer + 'a>> {
        Ok(Box::new(self.encryptor(required(message.nonce)?, message.aad)?))
    }

    fn open(
        &self,
        message: Message<'_>,
        _: Option<&mut [u8]>,
        data: &mut [u8],
        tag: &[u8],
    ) -> Result<()> {
        Ok(self.open(required(message.nonce)?, message.aad, data, sixteen("tag", tag)?)?)
    }
}

impl<C: BlockCipher> Sealer for modes::EaxEncryptor<'_, C> {
    fn unit(&self) -> usize {
        16
    }

    fn update(&mut self, data: &mut [u8]) -> Result<()> {
        Ok(self.update(data)?)
    }

    fn finish(self: Box<Self>, data: &mut [u8], tag: &mut [u8]) -> Result<()> {
        Ok(Self::finish(*self, data).map(|computed| tag.copy_from_slice(&computed))?)
    }
}

impl<C: BlockCipher + Send + Sync> Aead for modes::Siv<C> {
    fn is_serial(&self) -> bool {
        true
    }

    fn is_tag_first(&self) -> bool {
        true
    }

    fn sealer<'a>(
        &'a self,
        message: Message<'a>,
        _: Option<&mut [u8]>,
    ) -> Result<Box<dyn Sealer + 'a>> {
        Ok(Box::new((self, message)))
    }

    fn open(
        &self,
        message: Message<'_>,
        _: Option<&mut [u8]>,
        data: &mut [u8],
        tag: &[u8],
    ) -> Result<()> {
        Ok(self.open(message.nonce, message.aad, data, sixteen("tag", tag)?)?)
    }
}

impl<C: BlockCipher> Sealer for (&modes::Siv<C>, Message<'_>) {
    fn unit(&self) -> usize {
        usize::MAX
    }

    fn update(&mut self, _: &mut [u8]) -> Result<()> {
        Err(Error::invalid("SIV needs the whole message at once"))
    }

    fn finish(self: Box<Self>, data: &mut [u8], tag: &mut [u8]) -> Result<()> {
        Ok(self
            .0
            .seal(self.1.nonce, self.1.aad, data)
            .map(|computed| tag.copy_from_slice(&computed))?)
    }
}

struct Hash<H>(H);

impl<H: Update + FixedOutput + Send + Sync> Digest for Hash<H> {
    fn update(&mut self, data: &[u8]) -> Result<()> {
        self.0.update(data);
        Ok(())
    }

    fn finish(self: Box<Self>) -> Vec<u8> {
        self.0.finalize_fixed().to_vec()
    }
}
