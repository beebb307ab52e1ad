//! Twofish's modes, in the catalogue's shapes.

use bestiary_ciphers::digest::common::InnerInit;
use bestiary_ciphers::digest::{FixedOutput, Update};
use bestiary_ciphers::modes::{self, BlockCipher};
use bestiary_ciphers::twofish::{self, ConstantTime, DaviesMeyer, FamilyKey};

use crate::keyed::{Digest, Keyed};
use crate::mode::Mode;
use crate::tagged::Tagged;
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
    over(mode, key, p, |key| {
        Ok(twofish::Keyed::<K, 128>::variant(key, p.rounds.unwrap_or(16), family.as_ref())?)
    })
}

/// A mode over the block cipher that `schedule` makes from a key.
pub(crate) fn over<C: BlockCipher + Clone + Send + Sync + 'static>(
    mode: Mode,
    key: &[u8],
    p: &Parameters<'_>,
    schedule: impl Fn(&[u8]) -> Result<C>,
) -> Result<Keyed> {
    let halves = || {
        if ![32, 48, 64].contains(&key.len()) {
            return Err(Error::invalid(format!(
                "the key length must be 32, 48 or 64 bytes (two keys joined), not {}",
                key.len()
            )));
        }
        Ok((schedule(&key[..key.len() / 2])?, schedule(&key[key.len() / 2..])?))
    };
    let (tag_len, threads) = (tag_len(mode, p.tag_bits)?, p.threads);
    match mode {
        Mode::Xts => {
            halves().and_then(|(data, tweak)| unauthenticated::xts(modes::Xts::new(data, tweak), p))
        }
        Mode::Siv => {
            halves().map(|(mac, ctr)| Keyed::Aead(Box::new(modes::Siv::from_halves(mac, ctr))))
        }
        Mode::Gcm => Ok(Keyed::Aead(Box::new(Tagged {
            mode: modes::Gcm::from(schedule(key)?),
            tag_len,
            threads,
        }))),
        Mode::Eax => Ok(Keyed::Aead(Box::new(Tagged {
            mode: modes::Eax::from(schedule(key)?),
            tag_len,
            threads,
        }))),
        Mode::Ocb => Ok(Keyed::Aead(Box::new(Tagged {
            mode: modes::Ocb::from(schedule(key)?),
            tag_len,
            threads,
        }))),
        Mode::Ccm => Ok(Keyed::Aead(Box::new(modes::Ccm::new(schedule(key)?, tag_len)?))),
        Mode::Cmac => {
            Ok(Keyed::Digest(Box::new(Hash(modes::Cmac::inner_init(schedule(key)?), tag_len))))
        }
        Mode::DaviesMeyer => Ok(Keyed::Digest(Box::new(Hash(DaviesMeyer::default(), tag_len)))),
        _ => unauthenticated::classic(mode, schedule(key)?, p),
    }
}

fn tag_len(mode: Mode, bits: Option<usize>) -> Result<usize> {
    let (least, step) = if mode == Mode::Ccm { (32, 16) } else { (8, 8) };
    match bits.unwrap_or(128) {
        bits if (least..=128).contains(&bits) && bits.is_multiple_of(step) => Ok(bits / 8),
        bits => Err(Error::invalid(format!(
            "the tag length must be a multiple of {step} bits from {least} to 128, not {bits}"
        ))),
    }
}

/// A MAC or a hash, and how many of its bytes are kept.
struct Hash<H>(H, usize);

impl<H: Update + FixedOutput + Send + Sync> Digest for Hash<H> {
    fn update(&mut self, data: &[u8]) -> Result<()> {
        self.0.update(data);
        Ok(())
    }

    fn finish(self: Box<Self>) -> Vec<u8> {
        self.0.finalize_fixed()[..self.1].to_vec()
    }
}
