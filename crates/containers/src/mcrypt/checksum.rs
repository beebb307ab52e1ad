//! The checksum that follows the data.

use bestiary_base::Result;
use crc::{CRC_32_BZIP2, CRC_32_ISO_HDLC, Crc};
use hmac::digest::DynDigest;

use crate::hash::{self, Hash};

// mcrypt's `crc32` is bzip2's, and its `crc32b` is the usual one.
static CRC32: Crc<u32> = Crc::<u32>::new(&CRC_32_BZIP2);
static CRC32B: Crc<u32> = Crc::<u32>::new(&CRC_32_ISO_HDLC);

pub(super) enum Checksum {
    Crc(crc::Digest<'static, u32>),
    Hash(Box<dyn DynDigest>),
}

impl Checksum {
    pub(super) fn named(name: &str) -> Result<Self> {
        Ok(match name {
            "crc32" => Self::Crc(CRC32.digest()),
            "crc32b" => Self::Crc(CRC32B.digest()),
            _ => Self::Hash((Hash::named(name)?.start)()),
        })
    }

    pub(super) fn len(&self) -> usize {
        match self {
            Self::Crc(_) => 4,
            Self::Hash(state) => state.output_size(),
        }
    }

    pub(super) fn update(&mut self, data: &[u8]) {
        match self {
            Self::Crc(state) => state.update(data),
            Self::Hash(state) => state.update(data),
        }
    }

    pub(super) fn finish(self) -> Vec<u8> {
        match self {
            Self::Crc(state) => state.finalize().to_le_bytes().to_vec(),
            Self::Hash(mut state) => hash::finish(&mut *state).to_vec(),
        }
    }
}
