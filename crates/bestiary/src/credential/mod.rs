//! What opens a file: keys, passphrases, and age recipients and identities.

#[cfg(feature = "age")]
mod age;
pub(crate) mod text;

use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Arc, Mutex};

use subtle::ConstantTimeEq;
use unicode_normalization::UnicodeNormalization;
use zeroize::Zeroizing;

#[cfg(feature = "age")]
pub use self::age::{Identity, Recipient};
use bestiary_base::Cause;

use crate::format::Salt;
use crate::format::keys::{Secret, random_secret};
use crate::format::slot::Cost;
use crate::options::Work;
use crate::{Error, ErrorKind, Result, locked, opaque};

/// Any of the things that a file can be encrypted to or opened with.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Credential {
    /// Encrypts and opens.
    Key(Key),
    /// Encrypts and opens.
    Passphrase(Passphrase),
    /// Only encrypts.
    #[cfg(feature = "age")]
    Recipient(Recipient),
    /// Opens, and encrypts to its own recipient.
    #[cfg(feature = "age")]
    Identity(Identity),
}

impl Credential {
    /// Whether the two would make slots that the same secret opens.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Key(a), Self::Key(b)) => a.0[..].ct_eq(&b.0[..]).into(),
            (Self::Passphrase(a), Self::Passphrase(b)) => a == b,
            #[cfg(feature = "age")]
            _ if self.recipient().is_some() => self.recipient() == other.recipient(),
            _ => false,
        }
    }

    #[cfg(feature = "age")]
    pub(crate) fn recipient(&self) -> Option<Recipient> {
        match self {
            Self::Recipient(recipient) => Some(recipient.clone()),
            Self::Identity(identity) => Some(identity.recipient()),
            _ => None,
        }
    }
}

macro_rules! credential_from {
    ($($name:ident),*) => {$(
        impl From<$name> for Credential {
            fn from(credential: $name) -> Self {
                Self::$name(credential)
            }
        }
    )*};
}
credential_from!(Key, Passphrase);
#[cfg(feature = "age")]
credential_from!(Recipient, Identity);

/// A 32-byte key. As text, it is 64 hex digits.
#[derive(Clone)]
pub struct Key(pub(crate) Arc<Secret>);
opaque!(Key);

impl Key {
    /// A new key from the operating system's generator.
    pub fn generate() -> Result<Self> {
        random_secret().map(|secret| Self(secret.into()))
    }

    /// Takes exactly 32 bytes, which must be random. For anything else there is [`Passphrase`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let wrong = |_| Error::invalid(format!("a key has 32 bytes, not {}", bytes.len()));
        Ok(Self(Arc::new(Secret::new(bytes.try_into().map_err(wrong)?))))
    }

    /// Reads a key file: UTF-8, or UTF-16 with a byte order mark. Blank lines and `#` comments are
    /// passed over.
    pub fn read_file(path: impl AsRef<Path>) -> Result<Self> {
        text::read_file(path.as_ref(), "key")?.parse()
    }

    /// The key's 64 hex digits.
    pub fn to_hex(&self) -> Zeroizing<String> {
        let mut digits = Zeroizing::new([0; 64]);
        hex::encode_to_slice(&self.0[..], &mut *digits).expect("32 bytes make 64 digits");
        Zeroizing::new(String::from_utf8_lossy(&*digits).into_owned())
    }
}

impl std::str::FromStr for Key {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut lines = text::entries(text).map(|(_, line)| line);
        let (line, mut key) = (lines.next().unwrap_or_default(), Secret::default());
        let wrong = |fault: &str| Error::invalid(format!("a key is 64 hex digits, and {fault}"));
        Err(if line.starts_with("AGE-SECRET-KEY-") {
            wrong("this is an age identity").caused_by(Cause::IdentityForKey)
        } else if line.starts_with("age1") {
            wrong("this is an age recipient").caused_by(Cause::RecipientForKey)
        } else if lines.next().is_some() {
            wrong("this has more than one line")
        } else if let Some(at) = line.chars().position(|c| !c.is_ascii_hexdigit()) {
            wrong(&format!("character {} is not one", at + 1))
        } else if hex::decode_to_slice(line, &mut *key).is_err() {
            wrong(&format!("this has {}", line.len()))
        } else {
            return Ok(Self(key.into()));
        })
    }
}

/// A passphrase. Spaces count, and composed and decomposed accents are the same.
///
/// It and its clones remember what they have stretched, so opening a file again is quick.
#[derive(Clone)]
pub struct Passphrase(Arc<Stretcher>);
opaque!(Passphrase);

struct Stretcher {
    text: Zeroizing<String>,
    /// Boxed, so that the queue leaves no copies behind as it grows.
    known: Mutex<VecDeque<(Cost, Salt, Box<Secret>)>>,
}

/// In constant time, for passphrases of one length.
impl PartialEq for Passphrase {
    fn eq(&self, other: &Self) -> bool {
        self.0.text.as_bytes().ct_eq(other.0.text.as_bytes()).into()
    }
}

/// How many stretched keys a passphrase remembers.
const REMEMBERED: usize = 4096;

impl Passphrase {
    /// Takes any text but the empty one.
    pub fn new(text: &str) -> Result<Self> {
        if text.is_empty() {
            return Err(Error::invalid("the passphrase is empty"));
        }
        // Normalising at most triples the length, so this never moves.
        let mut normal = Zeroizing::new(String::with_capacity(3 * text.len()));
        normal.extend(text.nfc());
        Ok(Self(Arc::new(Stretcher { text: normal, known: Mutex::default() })))
    }

    /// Reads a file of one line: UTF-8, or UTF-16 with a byte order mark. Line endings after it are
    /// not part of the passphrase.
    pub fn read_file(path: impl AsRef<Path>) -> Result<Self> {
        let text = text::read_file(path.as_ref(), "passphrase")?;
        let line = text.trim_end_matches(['\r', '\n']);
        if line.contains(['\r', '\n']) {
            return Err(Error::invalid("the passphrase file has more than one line"));
        }
        Self::new(line)
    }

    /// How many times Argon2id has run, for tests. Not part of the public interface.
    #[doc(hidden)]
    pub fn stretches(&self) -> usize {
        locked(&self.0.known).len()
    }

    /// Argon2id, or what it gave before.
    pub(crate) fn stretch(&self, cost: Cost, salt: &Salt, work: &Work) -> Result<Secret> {
        // Boxed, so that the way back from another thread leaves no copy of the key.
        let (this, salt) = (self.clone(), *salt);
        work.wait_for(move || this.stretch_here(cost, &salt).map(Box::new))
            .map(|key| (*key).clone())
    }

    /// The lock is held throughout, so that threads opening one file stretch once.
    fn stretch_here(&self, cost: Cost, salt: &Salt) -> Result<Secret> {
        let mut known = locked(&self.0.known);
        if let Some((.., key)) = known.iter().find(|entry| (entry.0, &entry.1) == (cost, salt)) {
            return Ok((**key).clone());
        }
        let params =
            cost.params().ok_or_else(|| Error::invalid("the Argon2id cost is not valid"))?;
        let mut memory = Zeroizing::new(Vec::new());
        memory.try_reserve_exact(params.block_count()).map_err(|_| {
            Error::new(
                ErrorKind::Limit,
                format!("cannot get {} KiB of memory for the passphrase", cost.memory_kib),
            )
        })?;
        memory.resize(params.block_count(), argon2::Block::new());
        let mut key = Secret::default();
        argon2::Argon2::new(argon2::Algorithm::Argon2id, argon2::Version::V0x13, params)
            .hash_password_into_with_memory(self.0.text.as_bytes(), salt, &mut *key, &mut *memory)
            .map_err(|error| Error::invalid(format!("cannot stretch the passphrase: {error}")))?;
        known.truncate(REMEMBERED - 1);
        known.push_front((cost, *salt, Box::new(key.clone())));
        Ok(key)
    }
}

#[test]
fn a_passphrase_is_stretched_once_for_each_salt() {
    let (passphrase, cost) =
        (Passphrase::new("words").unwrap(), Cost { memory_kib: 8, passes: 1, lanes: 1 });
    let [a, b, again] =
        [1, 2, 1].map(|salt| passphrase.clone().stretch_here(cost, &[salt; 16]).unwrap());
    assert!(a == again && a != b);
    assert_eq!(passphrase.stretches(), 2);
}
