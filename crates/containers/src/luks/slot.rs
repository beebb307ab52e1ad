//! A key slot: the volume key, spread over many stripes and encrypted under a stretched passphrase.

use bestiary_base::buffer::Buffer;
use bestiary_base::{Error, Result};
use bestiary_file::Source;
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use crate::bytes::{fetch, over_limit};
use crate::hash::Hash;
use crate::kdf::Kdf;
use crate::sectors::{Spec, UNIT};

/// cryptsetup has only ever written this many, and refuses any other number.
const MAX_STRIPES: u64 = 4000;

/// What recognises the volume key.
#[derive(Clone)]
pub(super) struct KeyDigest {
    pub(super) kdf: Kdf,
    pub(super) salt: Vec<u8>,
    pub(super) value: Vec<u8>,
}

#[derive(Clone)]
pub(super) struct Slot {
    pub(super) kdf: Kdf,
    pub(super) salt: Vec<u8>,
    /// Where the stripes lie, how they are encrypted, and the length of the key for that.
    pub(super) offset: u64,
    pub(super) spec: Spec,
    pub(super) area_key_len: usize,
    pub(super) stripes: u64,
    pub(super) stripe_hash: Hash,
    /// The length of the volume key.
    pub(super) key_len: usize,
    pub(super) digest: KeyDigest,
}

impl Slot {
    /// Refuses sizes that would cost too much, or let a wrong key pass for the right one.
    pub(super) fn checked(self) -> Result<Self> {
        over_limit("the number of stripes", self.stripes, MAX_STRIPES)?;
        if self.stripes == 0
            || !(16..=64).contains(&self.key_len)
            || !(16..=64).contains(&self.digest.value.len())
        {
            return Err(Error::damaged("its stripes, key or digest have an impossible size"));
        }
        Ok(self)
    }

    pub(super) fn cheapened(self, wanted: bool) -> Self {
        let digest = KeyDigest { kdf: self.digest.kdf.cheapened(wanted), ..self.digest };
        Self { kdf: self.kdf.cheapened(wanted), digest, ..self }
    }

    /// The encrypted stripes, in whole sectors.
    pub(super) fn material(&self, source: &dyn Source) -> Result<Buffer> {
        let len = (self.stripes as usize * self.key_len).next_multiple_of(UNIT);
        fetch(source, self.offset, len, "a key slot")
    }

    /// The volume key, if `secret` is this slot's.
    pub(super) fn open(
        &self,
        secret: &[u8],
        material: &[u8],
    ) -> Result<Option<Zeroizing<Vec<u8>>>> {
        let mut stripes = Buffer::from(material);
        let area_key = self.kdf.derive(secret, &self.salt, self.area_key_len)?;
        self.spec.keyed(&area_key).decrypt(0, UNIT, &mut stripes);
        let key = self.merge(&stripes[..self.stripes as usize * self.key_len]);
        let KeyDigest { kdf, salt, value } = &self.digest;
        Ok(bool::from(kdf.derive(&key, salt, value.len())?.ct_eq(value)).then_some(key))
    }

    /// AFmerge: XORs the stripes together, and hashes the sum between one and the next.
    fn merge(&self, stripes: &[u8]) -> Zeroizing<Vec<u8>> {
        let (mut key, hash_len) = (Zeroizing::new(vec![0; self.key_len]), self.stripe_hash.len());
        for (n, stripe) in stripes.chunks(self.key_len).enumerate() {
            if n > 0 {
                for (i, part) in (0_u32..).zip(key.chunks_mut(hash_len)) {
                    let hashed = self.stripe_hash.of(&[&i.to_be_bytes(), part]);
                    part.copy_from_slice(&hashed[..part.len()]);
                }
            }
            key.iter_mut().zip(stripe).for_each(|(byte, other)| *byte ^= other);
        }
        key
    }
}
