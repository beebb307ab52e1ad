//! Twofish's modes, in the catalogue's shapes.

use std::sync::Arc;

use bestiary_ciphers::digest::common::InnerInit;
use bestiary_ciphers::digest::{FixedOutput, Update};
use bestiary_ciphers::modes::{self, BlockCipher};
use bestiary_ciphers::twofish::{self, ConstantTime, DaviesMeyer, FamilyKey};

use super::keyed::{
    Aead, Digest, Keyed, Message, Sealer, block_nonce, keystream, plain, required, sixteen,
    transform,
};
use super::{Keying, Kind, Parameters};
use crate::{Error, Result};

/// IEEE 1619 allows a data unit 2^20 blocks.
const MAX_SECTOR: usize = 16 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Ecb,
    Cbc,
    Cfb,
    Cfb8,
    Ofb,
    Ofb8,
    Ctr,
    Xts,
    Gcm,
    Eax,
    Ocb,
    Siv,
    Cmac,
    DaviesMeyer,
}

impl Mode {
    pub(super) const fn kind(self) -> Kind {
        match self {
            Self::Gcm | Self::Eax | Self::Ocb | Self::Siv => Kind::Authenticated,
            Self::Cmac | Self::DaviesMeyer => Kind::Digest,
            _ => Kind::Unauthenticated,
        }
    }
}

pub(super) fn keyed(mode: Mode, key: &[u8], p: &Parameters<'_>) -> Result<Keyed> {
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
    let schedule =
        |key| twofish::Keyed::<K, 124>::variant(key, p.rounds.unwrap_or(16), family.as_ref());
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
            halves().and_then(|(data, tweak)| xts(modes::Xts::new(data, tweak), p.sector_size))
        }
        Mode::Siv => {
            halves().map(|(mac, ctr)| Keyed::Aead(Box::new(modes::Siv::from_halves(mac, ctr))))
        }
        Mode::Gcm => Ok(Keyed::Aead(Box::new(modes::Gcm::from(schedule(key)?)))),
        Mode::Eax => Ok(Keyed::Aead(Box::new(modes::Eax::from(schedule(key)?)))),
        Mode::Ocb => Ok(Keyed::Aead(Box::new(modes::Ocb::from(schedule(key)?)))),
        Mode::Cmac => Ok(Keyed::Digest(Box::new(Hash(modes::Cmac::inner_init(schedule(key)?))))),
        Mode::DaviesMeyer => Ok(Keyed::Digest(Box::new(Hash(DaviesMeyer::default())))),
        _ => classic(mode, schedule(key)?),
    }
}

/// The modes that are older than Twofish.
fn classic<C: BlockCipher + Clone + Send + Sync + 'static>(mode: Mode, cipher: C) -> Result<Keyed> {
    plain(move |nonce, decrypt| {
        let cipher = cipher.clone();
        if mode == Mode::Ecb {
            let ecb = modes::Ecb::new(cipher);
            return transform(16, move |data| {
                Ok(if decrypt { ecb.decrypt(data) } else { ecb.encrypt(data) }?)
            });
        }
        let iv = block_nonce(nonce)?;
        macro_rules! any_length {
            ($mode:ident) => {{
                let mut mode = modes::$mode::new(cipher, iv);
                transform(1, move |data| {
                    if decrypt {
                        mode.decrypt(data)
                    } else {
                        mode.encrypt(data)
                    };
                    Ok(())
                })
            }};
        }
        match mode {
            Mode::Cfb => any_length!(Cfb),
            Mode::Cfb8 => any_length!(Cfb8),
            Mode::Ofb => keystream(modes::Ofb::new(cipher, iv)),
            Mode::Ofb8 => keystream(modes::Ofb8::new(cipher, iv)),
            Mode::Ctr => keystream(modes::Ctr::new(cipher, iv)),
            _ => {
                let mut cbc = modes::Cbc::new(cipher, iv);
                transform(16, move |data| {
                    Ok(if decrypt { cbc.decrypt(data) } else { cbc.encrypt(data) }?)
                })
            }
        }
    })
}

fn xts<C: BlockCipher + Send + Sync + 'static>(
    xts: modes::Xts<C>,
    sector_size: Option<usize>,
) -> Result<Keyed> {
    if let Some(size) = sector_size.filter(|size| !(16..=MAX_SECTOR).contains(size)) {
        return Err(Error::invalid(format!(
            "the sector size must be 16 bytes to 16 MiB, not {size}"
        )));
    }
    let xts = Arc::new(xts);
    plain(move |nonce, decrypt| {
        let (xts, mut sector) = (xts.clone(), u128::from_le_bytes(*block_nonce(nonce)?));
        let Some(size) = sector_size else {
            let (mut position, piece) = (
                xts.start(sector),
                if decrypt { modes::Xts::decrypt_piece } else { modes::Xts::encrypt_piece },
            );
            return transform(16, move |data| Ok(piece(&xts, &mut position, data)?));
        };
        transform(size, move |data| {
            if decrypt {
                xts.decrypt(sector, size, data)
            } else {
                xts.encrypt(sector, size, data)
            }?;
            sector = sector.wrapping_add(data.len().div_ceil(size) as u128);
            Ok(())
        })
    })
}

macro_rules! online {
    ($($mode:ident: $encryptor:ident),*) => {$(
        impl<C: BlockCipher + Send + Sync> Aead for modes::$mode<C> {
            fn sealer<'a>(&'a self, message: Message<'a>, _: Option<&mut [u8]>) -> Result<Box<dyn Sealer + 'a>> {
                Ok(Box::new(self.encryptor(required(message.nonce)?, message.aad)?))
            }

            fn open(&self, message: Message<'_>, _: Option<&mut [u8]>, data: &mut [u8], tag: &[u8]) -> Result<()> {
                Ok(self.open(required(message.nonce)?, message.aad, data, sixteen("tag", tag)?)?)
            }
        }

        impl<C: BlockCipher> Sealer for modes::$encryptor<'_, C> {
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
    )*};
}
online!(Gcm: GcmEncryptor, Eax: EaxEncryptor, Ocb: OcbEncryptor);

impl<C: BlockCipher + Send + Sync> Aead for modes::Siv<C> {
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
