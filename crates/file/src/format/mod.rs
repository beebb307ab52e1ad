//! The bytes of a file, as `docs/format.md` fixes them. Nothing here touches a disk.

pub(crate) mod header;
pub(crate) mod keys;
pub(crate) mod layout;
pub(crate) mod overlay;
pub(crate) mod record;
pub(crate) mod record_id;
pub(crate) mod slot;
pub mod sniff;
pub(crate) mod suite;
pub(crate) mod trust;

use std::fmt;

use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::{Error, ErrorKind, Result};

/// A high bit, CR LF, Ctrl-Z and LF: a transfer in text mode changes one of them.
pub(crate) const MAGIC: [u8; 8] = *b"\x89BST\r\n\x1a\n";
pub(crate) const JOURNAL_MAGIC: [u8; 8] = *b"\x89BSJ\r\n\x1a\n";
pub(crate) const LOG_MAGIC: [u8; 8] = *b"\x89BSL\r\n\x1a\n";

/// Sixteen random bytes that name one write of one record, or salt one slot.
pub(crate) type Salt = [u8; 16];

/// What an index or the root lists for a record or a segment of zeros that is not stored.
pub(crate) const HOLE: Salt = [0; 16];
/// A file with holes cannot be read from a pipe. That is not worth it for fewer records than this.
pub(crate) const FEWEST_HOLES: u64 = 16;

/// Bytes from the operating system's generator.
pub fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(std::io::Error::from)?;
    Ok(bytes)
}

/// The `N` bytes at `at`, which the caller knows to be there.
pub(crate) fn field<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    *bytes[at..].first_chunk().expect("the caller checked the length")
}

/// In how many places two strings of one length differ. It takes constant time, since one may be a tag.
pub(crate) fn bytes_apart(a: &[u8], b: &[u8]) -> usize {
    a.iter().zip(b).map(|(a, b)| usize::from(a.ct_ne(b).unwrap_u8())).sum()
}

/// Turns a failure into `None` if the bytes are to blame. A failure to read them stays an error.
pub(crate) fn unless_unsound<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::Io => Err(error),
        result => Ok(result.ok()),
    }
}

/// Names one version of one file. Every commit and every change of keys makes a new one.
///
/// As text it is 64 hex digits. See [`Options::expect_version`](crate::Options::expect_version).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct VersionId([u8; 32]);

impl VersionId {
    /// Marks the id as that of changes which are still in a log.
    pub(crate) fn provisional(mut self) -> Self {
        self.0[..8].fill(0);
        self
    }

    /// Whether it stands for changes in a log, and so is no use as a pin.
    pub fn is_provisional(&self) -> bool {
        self.0[..8] == [0; 8]
    }

    pub(crate) fn new(header_mac: &[u8; 32], root_salt: &Salt) -> Self {
        Self(
            Sha256::new_with_prefix(b"bestiary v1 version\0")
                .chain_update(header_mac)
                .chain_update(root_salt)
                .finalize()
                .into(),
        )
    }
}

/// What bestiary's own crates need of a [`VersionId`].
pub trait VersionIdExt {
    /// The id that has these bytes.
    fn from_bytes(bytes: [u8; 32]) -> Self;
    /// Its bytes.
    fn to_bytes(self) -> [u8; 32];
}

impl VersionIdExt for VersionId {
    fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    fn to_bytes(self) -> [u8; 32] {
        self.0
    }
}

impl fmt::Display for VersionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for VersionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "VersionId({self})")
    }
}

impl std::str::FromStr for VersionId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        hex::FromHex::from_hex(text.trim())
            .map(Self)
            .map_err(|_| Error::invalid("a version id is 64 hex digits"))
    }
}
