//! Keys of 32 random bytes.

use std::path::Path;
use std::sync::Arc;

use bestiary_base::{Cause, Diagnosis};
use zeroize::Zeroizing;

use super::{Secret, random_secret, text};
use crate::{Error, Result, opaque};

/// A 32-byte key. As text, it is 64 hex digits.
#[derive(Clone)]
pub struct Key(pub(crate) Arc<Secret>);
opaque!(Key);

impl Key {
    /// A new key from the operating system's generator.
    pub fn generate() -> Result<Self> {
        random_secret().map(|secret| Self(secret.into()))
    }

    /// Takes exactly 32 bytes, which must be random. For anything else there is [`Passphrase`](crate::Passphrase).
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

    /// Writes the text of a key file.
    pub fn write_file(&self, mut output: impl std::io::Write) -> std::io::Result<()> {
        writeln!(output, "{}", *self.to_hex())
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
