//! The ciphers that a file can be encrypted with.

use std::fmt;

use bestiary_ciphers::cipher::StreamCipher;
use bestiary_ciphers::modes::Gcm;
use bestiary_ciphers::{Twofish, phelix, pi, py, scream};
use poly1305::universal_hash::{KeyInit, UniversalHash};
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use super::layout::TAG;
use crate::{Error, Result};

/// The authenticated cipher of a file's records. All but Twofish are for research.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Suite {
    /// Twofish-256 in GCM.
    #[default]
    Twofish,
    /// π-Cipher v2 with 64-bit words and a 256-bit key.
    Pi,
    /// Phelix.
    Phelix,
    /// Scream with Poly1305.
    Scream,
    /// TPy with Poly1305.
    Py,
}

/// The bytes derived for a record: 32 for the key, 16 for the nonce and 32 for Poly1305. A suite that
/// needs less of a field takes its start.
pub(crate) const MATERIAL: usize = 80;

/// One record on its way through a suite.
pub(crate) struct Item<'a> {
    pub(crate) material: Zeroizing<[u8; MATERIAL]>,
    pub(crate) aad: Vec<u8>,
    pub(crate) body: &'a mut [u8],
    pub(crate) tag: &'a mut [u8; TAG],
}

type Outcome<T = ()> = Result<T, bestiary_ciphers::Error>;

impl Item<'_> {
    fn key<const N: usize>(&self) -> &[u8; N] {
        self.material.first_chunk().expect("a key has at most 32 bytes")
    }

    fn nonce<const N: usize>(&self) -> [u8; N] {
        super::field(&*self.material, 32)
    }

    fn gcm(&self) -> Outcome<Gcm> {
        Twofish::with_key(self.key::<32>()).map(Gcm::from)
    }

    fn pi(&self) -> Outcome<pi::CommonState> {
        let params = pi::Params::new(pi::Variant::Pi64K256, pi::Version::V2).with_tag_len(TAG)?;
        Ok(pi::PiCipher::new(params, self.key::<32>())?
            .initialize(&self.nonce::<16>())?
            .associate(&self.aad))
    }

    fn phelix(&mut self) -> Outcome<(phelix::Message<'_>, [u8; TAG])> {
        Ok((
            phelix::Phelix::with_key(self.key::<32>())?.message(
                &self.nonce(),
                &self.aad,
                self.body,
            )?,
            *self.tag,
        ))
    }

    fn apply_keystream(&mut self, suite: Suite) -> Outcome {
        match suite {
            Suite::Scream => scream::Key::new(scream::Variant::Scream, self.key())
                .stream(&self.nonce())
                .apply_keystream(self.body),
            _ => py::Key::new(py::Variant::TPy, self.key::<32>(), 16)?
                .stream(&self.nonce::<16>())?
                .apply_keystream(self.body),
        }
        Ok(())
    }

    /// Framed as in RFC 8439, section 2.8.
    fn poly1305(&self) -> [u8; TAG] {
        let mut mac =
            poly1305::Poly1305::new_from_slice(&self.material[48..]).expect("32 bytes are left");
        mac.update_padded(&self.aad);
        mac.update_padded(self.body);
        mac.update_padded(
            [self.aad.len(), self.body.len()].map(|len| (len as u64).to_le_bytes()).as_flattened(),
        );
        mac.finalize().into()
    }
}

/// The key of a Twofish record whose tag holds, and whose body is still ciphertext.
pub(crate) struct Checked {
    gcm: Gcm,
    nonce: Zeroizing<[u8; 12]>,
}

impl Checked {
    pub(crate) fn of(item: &Item<'_>) -> Option<Self> {
        let (gcm, nonce) = (item.gcm().ok()?, Zeroizing::new(item.nonce()));
        gcm.check(&*nonce, &item.aad, item.body, item.tag).ok().map(|()| Self { gcm, nonce })
    }

    /// Decrypts the part of the body that starts at its `first` block of 16 bytes.
    pub(crate) fn decrypt(&self, first: u32, part: &mut [u8]) {
        self.gcm.decrypt_part(&*self.nonce, first, part).expect("a record is short enough for GCM");
    }
}

impl Suite {
    /// Every suite, the default first.
    pub const ALL: &'static [Self] =
        &[Self::Twofish, Self::Pi, Self::Phelix, Self::Scream, Self::Py];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Twofish => "twofish",
            Self::Pi => "pi",
            Self::Phelix => "phelix",
            Self::Scream => "scream",
            Self::Py => "py",
        }
    }

    /// One line on why not to trust it with real data. Twofish has none.
    pub fn warning(self) -> Option<&'static str> {
        Some(match self {
            Self::Twofish => return None,
            Self::Pi => {
                "the pi suite is for research: 2.5 of π-Cipher's 3 rounds have been attacked"
            }
            Self::Phelix => {
                "the phelix suite is for research: Phelix gives away its key if a nonce ever repeats"
            }
            Self::Scream => {
                "the scream suite is for research: Scream has academic distinguishers and is not constant time"
            }
            Self::Py => {
                "the py suite is for research: TPy has academic distinguishers and is not constant time"
            }
        })
    }

    /// Its number in the header.
    pub(crate) fn id(self) -> u16 {
        match self {
            Self::Twofish => 1,
            Self::Pi => 2,
            Self::Phelix => 3,
            Self::Scream => 4,
            Self::Py => 5,
        }
    }

    pub(crate) fn from_id(id: u16) -> Option<Self> {
        Self::ALL.iter().copied().find(|suite| suite.id() == id)
    }

    /// How many records must be ciphered together to reach full speed.
    pub(crate) fn batch(self) -> usize {
        if self == Self::Phelix { phelix::lanes() } else { 1 }
    }

    pub(crate) fn seal(self, items: &mut [Item<'_>]) -> Outcome {
        if self == Self::Phelix {
            let (messages, mut tags) =
                (items.iter_mut().map(Item::phelix).collect::<Outcome<Vec<_>>>()?, Vec::new());
            phelix::seal_batch(messages.into_iter().map(|(message, _)| message), |tag| {
                tags.push(tag)
            });
            items.iter_mut().zip(tags).for_each(|(item, tag)| item.tag.copy_from_slice(&tag));
            return Ok(());
        }
        for item in items {
            match self {
                Self::Twofish => {
                    *item.tag = item.gcm()?.seal(&item.nonce::<12>(), &item.aad, item.body)?
                }
                Self::Pi => item.pi()?.seal(None, item.body, item.tag)?,
                _ => {
                    item.apply_keystream(self)?;
                    *item.tag = item.poly1305();
                }
            }
        }
        Ok(())
    }

    /// Returns whether each tag holds. The body of one that does not holds no plaintext.
    pub(crate) fn open(self, items: &mut [Item<'_>]) -> Vec<bool> {
        let mut holds = Vec::new();
        if self == Self::Phelix {
            let messages = items
                .iter_mut()
                .map(|item| item.phelix().expect("a record's key and lengths suit Phelix"));
            phelix::open_batch(messages, |result| holds.push(result.is_ok()));
            return holds;
        }
        let open = |item: &mut Item<'_>| match self {
            Self::Twofish => item.gcm()?.open(&item.nonce::<12>(), &item.aad, item.body, item.tag),
            Self::Pi => item.pi()?.open(None, item.body, item.tag),
            _ if item.poly1305().ct_eq(item.tag).into() => item.apply_keystream(self),
            _ => Err(bestiary_ciphers::Error::Authentication),
        };
        items.iter_mut().map(|item| open(item).is_ok()).collect()
    }
}

impl fmt::Display for Suite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl std::str::FromStr for Suite {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|suite| suite.name().eq_ignore_ascii_case(name)).ok_or_else(
            || {
                let names: Vec<&str> = Self::ALL.iter().map(|suite| suite.name()).collect();
                Error::invalid(format!(
                    "there is no suite {name:?}; the suites are {}",
                    names.join(", ")
                ))
            },
        )
    }
}
