//! Which π-Cipher.

use crate::Error;

/// The six variants of Table 2, by word size and key size in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Variant {
    Pi16K096,
    Pi16K128,
    Pi32K128,
    Pi32K256,
    Pi64K128,
    Pi64K256,
}

/// The versions differ in their round count, their padding and the order of the counter's words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    /// The paper's cipher, with four rounds. **Its padding allows forgeries.**
    V1,
    /// The final CAESAR submission, with three rounds.
    V2,
}

/// A variant and a version, with any departures from their defaults.
#[derive(Clone, Copy, Debug)]
pub struct Params {
    variant: Variant,
    pub(super) version: Version,
    pub(super) rounds: usize,
    pub(super) width: usize,
    tag_len: Option<usize>,
    #[cfg_attr(not(feature = "threads"), allow(dead_code))]
    pub(super) threads: usize,
}

impl Params {
    /// The designers' parameters: N = 4, the version's round count and a whole tag.
    pub const fn new(variant: Variant, version: Version) -> Self {
        let rounds = if matches!(version, Version::V1) { 4 } else { 3 };
        Self { variant, version, rounds, width: 4, tag_len: None, threads: 1 }
    }

    /// Sets R, from 1 to 4. The designers give no constants for more.
    pub fn with_rounds(self, rounds: usize) -> Result<Self, Error> {
        Error::check((1..=4).contains(&rounds), "round count", "1 to 4", rounds)?;
        Ok(Self { rounds, ..self })
    }

    /// Sets N (§3), an even number from 4 to 1024. The block, the SMN and the whole tag grow with it.
    #[cfg(feature = "alloc")]
    pub fn with_width(self, width: usize) -> Result<Self, Error> {
        let ok = (4..=1024).contains(&width) && width.is_multiple_of(2);
        Error::check(ok, "width", "an even number from 4 to 1024", width)?;
        Self { width, ..self }.checked()
    }

    /// Cuts the tag to its first `len` bytes. The length enters no computation, so it must be fixed
    /// for a key. Set the width first.
    pub fn with_tag_len(self, len: usize) -> Result<Self, Error> {
        Self { tag_len: Some(len), ..self }.checked()
    }

    /// Lets a long message use up to `threads` threads. The output does not depend on it.
    #[cfg(feature = "threads")]
    pub fn with_threads(self, threads: usize) -> Self {
        Self { threads: threads.max(1), ..self }
    }

    fn checked(self) -> Result<Self, Error> {
        let ok = (1..=self.block_len()).contains(&self.tag_len());
        Error::check(ok, "tag length in bytes", "from 1 to the length of a block", self.tag_len())
            .map(|()| self)
    }

    /// The bytes in a key.
    pub const fn key_len(&self) -> usize {
        match self.variant {
            Variant::Pi16K096 => 12,
            Variant::Pi16K128 | Variant::Pi32K128 | Variant::Pi64K128 => 16,
            Variant::Pi32K256 | Variant::Pi64K256 => 32,
        }
    }

    /// The bytes in the public message number, which is the nonce.
    pub const fn pmn_len(&self) -> usize {
        if self.word_len() == 2 { 4 } else { 16 }
    }

    /// The bytes in a block, and in a secret message number.
    pub const fn block_len(&self) -> usize {
        2 * self.width * self.word_len()
    }

    /// The bytes in a tag.
    pub const fn tag_len(&self) -> usize {
        match self.tag_len {
            Some(len) => len,
            None => self.block_len(),
        }
    }

    /// ω, in bytes.
    pub(super) const fn word_len(&self) -> usize {
        match self.variant {
            Variant::Pi16K096 | Variant::Pi16K128 => 2,
            Variant::Pi32K128 | Variant::Pi32K256 => 4,
            Variant::Pi64K128 | Variant::Pi64K256 => 8,
        }
    }
}
