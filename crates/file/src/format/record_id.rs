//! Which record of a file, and how an error names it.

use std::fmt;

use super::layout::{DATA, SEGMENT};
use crate::Error;

/// Which record of a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum RecordId {
    /// Numbered from 0 through the whole file.
    Data(u64),
    /// Numbered by segment.
    Index(u64),
    Root,
}

impl RecordId {
    pub(crate) fn kind(self) -> u8 {
        match self {
            Self::Data(_) => 1,
            Self::Index(_) => 2,
            Self::Root => 3,
        }
    }

    pub(super) fn position(self) -> u64 {
        match self {
            Self::Data(n) | Self::Index(n) => n,
            Self::Root => 0,
        }
    }

    /// This record, which starts at byte `at`, has a tag that does not hold.
    pub(crate) fn damaged(self, at: u64) -> Error {
        Error::damaged(format!("{self} is damaged, at byte {at} of the file"))
    }

    /// This record is sound, but not the one that the record above it lists.
    pub(crate) fn stale(self, at: u64) -> Error {
        Error::damaged(format!("{self} does not belong to this version of the file, at byte {at}"))
    }
}

impl fmt::Display for RecordId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Data(n) => write!(f, "data record {n} (plaintext from byte {})", n * DATA as u64),
            Self::Index(n) => {
                write!(f, "index {n} (for plaintext from byte {})", n * SEGMENT * DATA as u64)
            }
            Self::Root => f.write_str("the root record"),
        }
    }
}
