//! age recipients and identities, through the `age` crate. Plugins and SSH keys are not supported.

#![allow(deprecated, reason = "X25519 is still what age-keygen makes by default")]

use std::fmt;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use age::secrecy::ExposeSecret;
use age::{pq, x25519};
use zeroize::Zeroizing;

use super::{Secret, text};
use crate::{Error, Result, opaque};

#[derive(Clone)]
enum Either<Classic, PostQuantum> {
    X25519(Classic),
    PostQuantum(PostQuantum),
}

/// Parses each line of a key file. An error gives the line's number but never its text.
fn read_lines<T: FromStr<Err = Error>>(path: &Path, what: &str) -> Result<Vec<T>> {
    let text = text::read_file(path, what)?;
    let parse = |(number, line): (usize, &str)| {
        line.parse().map_err(|error| Error::invalid(format!("line {number}: {error}")))
    };
    let all = text::entries(&text).map(parse).collect::<Result<Vec<T>>>()?;
    if all.is_empty() {
        return Err(Error::invalid(format!("the file holds no age {what}")));
    }
    Ok(all)
}

/// An age public key: X25519 (`age1...`) or post-quantum (`age1pq1...`).
#[derive(Clone)]
pub struct Recipient(Arc<Either<x25519::Recipient, pq::Recipient>>);

impl Recipient {
    /// Reads a file of recipients, one on each line, with `#` comments.
    pub fn read_file(path: impl AsRef<Path>) -> Result<Vec<Self>> {
        read_lines(path.as_ref(), "recipient")
    }

    pub(crate) fn is_post_quantum(&self) -> bool {
        matches!(*self.0, Either::PostQuantum(_))
    }

    /// A small age file that holds `key`.
    pub(crate) fn wrap(&self, key: &Secret) -> Result<Vec<u8>> {
        let wrapped = match &*self.0 {
            Either::X25519(recipient) => age::encrypt(recipient, &key[..]),
            Either::PostQuantum(recipient) => age::encrypt(recipient, &key[..]),
        };
        wrapped.map_err(|error| {
            Error::invalid(format!("cannot encrypt to the age recipient: {error}"))
        })
    }
}

/// Whether an X25519 recipient has small order. Nobody holds a key for such a point, anybody could
/// read what is sent to it, and the `age` crate panics on it.
fn has_small_order(recipient: &str) -> bool {
    let point = bech32::decode(recipient).ok().and_then(|(_, bytes)| bytes.try_into().ok());
    point.is_none_or(|point| x25519_dalek::x25519([1; 32], point) == [0; 32])
}

impl FromStr for Recipient {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Ok(recipient) = text.parse() {
            return Ok(Self(Either::PostQuantum(recipient).into()));
        }
        Err(Error::invalid(match text.parse() {
            Ok(recipient) if !has_small_order(text) => {
                return Ok(Self(Either::X25519(recipient).into()));
            }
            Ok(_) => "this age recipient is not a usable public key",
            Err(_) if text.starts_with("AGE-") => "this is a secret age identity, not a recipient",
            Err(_) if text.starts_with("ssh-") => "SSH keys are not supported as recipients",
            Err(_) => {
                "this is not an X25519 or post-quantum age recipient: it may be mistyped, or a plugin's"
            }
        }))
    }
}

impl fmt::Display for Recipient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Either::X25519(recipient) => fmt::Display::fmt(recipient, f),
            Either::PostQuantum(recipient) => fmt::Display::fmt(recipient, f),
        }
    }
}

impl fmt::Debug for Recipient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Recipient({self})")
    }
}

impl PartialEq for Recipient {
    fn eq(&self, other: &Self) -> bool {
        self.to_string() == other.to_string()
    }
}

/// An age secret key (`AGE-SECRET-KEY-...`).
#[derive(Clone)]
pub struct Identity(Arc<Either<x25519::Identity, pq::Identity>>);
opaque!(Identity);

impl Identity {
    /// A new X25519 identity.
    pub fn generate() -> Self {
        Self(Either::X25519(x25519::Identity::generate()).into())
    }

    /// A new post-quantum identity (ML-KEM-768 with X25519).
    pub fn generate_post_quantum() -> Self {
        Self(Either::PostQuantum(pq::Identity::generate()).into())
    }

    /// Reads a file of identities, as `age-keygen` writes it.
    pub fn read_file(path: impl AsRef<Path>) -> Result<Vec<Self>> {
        read_lines(path.as_ref(), "identity")
    }

    /// The public key.
    pub fn recipient(&self) -> Recipient {
        Recipient(Arc::new(match &*self.0 {
            Either::X25519(identity) => Either::X25519(identity.to_public()),
            Either::PostQuantum(identity) => Either::PostQuantum(identity.to_public()),
        }))
    }

    /// The secret key, as `age-keygen` writes it.
    pub fn to_secret_string(&self) -> Zeroizing<String> {
        let text = match &*self.0 {
            Either::X25519(identity) => identity.to_string(),
            Either::PostQuantum(identity) => identity.to_string(),
        };
        Zeroizing::new(text.expose_secret().to_owned())
    }

    /// Writes the text of an identity file.
    pub fn write_file(&self, mut output: impl std::io::Write) -> std::io::Result<()> {
        writeln!(output, "# public key: {}\n{}", self.recipient(), *self.to_secret_string())
    }

    /// The key inside a small age file, if that was made for this identity.
    pub(crate) fn unwrap(&self, wrapped: &[u8]) -> Option<Secret> {
        let identity: &dyn age::Identity = match &*self.0 {
            Either::X25519(identity) => identity,
            Either::PostQuantum(identity) => identity,
        };
        let mut reader =
            age::Decryptor::new_buffered(wrapped).ok()?.decrypt([identity].into_iter()).ok()?;
        let mut key = Secret::default();
        reader.read_exact(&mut *key).ok()?;
        (reader.read(&mut [0]).ok()? == 0).then_some(key)
    }
}

impl FromStr for Identity {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let identity =
            text.parse().map(Either::X25519).or_else(|_| text.parse().map(Either::PostQuantum));
        identity.map(|identity| Self(identity.into())).map_err(|_| {
            Error::invalid(match text {
                _ if text.starts_with("age1") => {
                    "this is an age recipient, which cannot open anything"
                }
                _ if text.starts_with("AGE-PLUGIN-") => "age plugins are not supported",
                _ if text.starts_with("-----BEGIN AGE") => {
                    "this is an encrypted age identity, which age must decrypt first"
                }
                _ if text.starts_with("-----BEGIN") => "SSH keys are not supported",
                _ if text.parse::<super::Key>().is_ok() => {
                    "this is a bestiary key, not an age identity"
                }
                _ => "this is not an age identity",
            })
        })
    }
}
