//! What an algorithm takes besides the message.

use std::fmt;

use bestiary_base::{Error, Result};
use bestiary_ciphers::modes::{Padding, ShortBlock};

/// Twofish's keying options that use tables. **None is constant time.**
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Keying {
    Full,
    Partial,
    Minimal,
    Zero,
}

/// Which end of CTR's counter block counts fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Counter {
    /// The last byte, as in NIST SP 800-38A.
    BigEndian,
    /// The first byte, as in LibTomCrypt and CryptX.
    LittleEndian,
}

/// How ciphertext is written as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Encoding {
    Hex,
    Base64,
}

/// A choice that the front ends take by name.
pub trait Named: Copy + PartialEq + 'static {
    /// What is being chosen, for messages.
    const WHAT: &'static str;
    /// Every choice, with its name.
    const NAMES: &'static [(&'static str, Self)];

    /// The name of this one.
    fn name(self) -> &'static str {
        Self::NAMES.iter().find(|(_, value)| *value == self).map_or("", |(name, _)| name)
    }

    /// The one of this name.
    fn from_name(wanted: &str) -> Result<Self> {
        let found = Self::NAMES.iter().find(|(name, _)| *name == wanted);
        found.map(|(_, value)| *value).ok_or_else(|| {
            let names = Vec::from_iter(Self::NAMES.iter().map(|(name, _)| *name));
            let (last, others) = names.split_last().expect("there is a choice");
            Error::invalid(format!(
                "the {} is {} or {last}, not {wanted:?}",
                Self::WHAT,
                others.join(", ")
            ))
        })
    }
}

macro_rules! named {
    ($($type:ident, $what:literal: $($name:literal $value:ident),+;)+) => {$(
        impl Named for $type {
            const WHAT: &'static str = $what;
            const NAMES: &'static [(&'static str, Self)] = &[$(($name, Self::$value)),+];
        }
    )+};
}

named! {
    Keying, "keying": "full" Full, "partial" Partial, "minimal" Minimal, "zero" Zero;
    Padding, "padding": "none" None, "pkcs7" Pkcs7, "zero" Zero, "zero-strip" ZeroStrip,
        "iso7816" Iso7816, "x923" X923, "iso10126" Iso10126;
    ShortBlock, "short block": "cs3" Cs3, "residual" Residual, "cfb8" Cfb8;
    Counter, "counter": "be" BigEndian, "le" LittleEndian;
    Encoding, "encoding": "hex" Hex, "base64" Base64;
}

impl std::str::FromStr for Keying {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::from_name(name)
    }
}

/// The inputs of an algorithm besides the message. Giving one that it does not have is an error.
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub struct Parameters<'a> {
    /// The key. XTS and SIV take two keys joined.
    pub key: Option<&'a [u8]>,
    /// The nonce, IV, first counter block or first tweak.
    pub nonce: Option<&'a [u8]>,
    /// Whether the nonce stands before the ciphertext. Encryption then draws one if none is given.
    /// Decryption reads one of the [usual](crate::Lengths::usual) length, so no other is taken.
    pub nonce_first: bool,
    /// How the ciphertext is written, if it is text. A reader ignores white space and a byte order
    /// mark. It takes hex with `0x`, `\x`, colons or commas, and both Base64 alphabets, padded or not.
    pub encoding: Option<Encoding>,
    /// Associated data.
    pub aad: Option<&'a [u8]>,
    /// π-Cipher's secret message number, when encrypting.
    pub smn: Option<&'a [u8]>,
    /// Whether a π-Cipher ciphertext starts with an SMN, when decrypting.
    pub with_smn: bool,
    /// The family key of Twofish-FK.
    pub family_key: Option<&'a [u8]>,
    /// A shorter tag, for any algorithm with a keyed tag but SIV.
    pub tag_bits: Option<usize>,
    /// Another round count, for Twofish and π-Cipher.
    pub rounds: Option<usize>,
    /// π-Cipher's N.
    pub width: Option<usize>,
    /// For ECB and CBC. The default is none.
    pub padding: Option<Padding>,
    /// For CBC, in place of padding.
    pub short_block: Option<ShortBlock>,
    /// For CTR. The default is big-endian.
    pub counter: Option<Counter>,
    /// Table keying for Twofish. The default is constant time.
    pub keying: Option<Keying>,
    /// For XTS. By default the whole message is one sector.
    pub sector_size: Option<usize>,
    /// For XTS in sectors: how far the tweak goes up from one to the next. The default is 1.
    pub tweak_step: Option<u64>,
    /// How many threads a long message may use, where its blocks can run in parallel: in π-Cipher; in
    /// ECB, CTR, XTS, GCM and OCB; and when decrypting CBC, CFB and CFB8. The default is one.
    pub threads: usize,
}

impl fmt::Debug for Parameters<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Parameters { ... }")
    }
}
