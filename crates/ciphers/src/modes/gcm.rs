//! GCM (NIST SP 800-38D).

use ghash::GHash;
use ghash::universal_hash::UniversalHash;
use zeroize::Zeroizing;

use super::{Block, BlockCipher, aead_traits, ctr, encrypted, key_init, whole_blocks};
use crate::secret::{opaque, verify, xor};
use crate::{Error, Twofish};

/// Past this, the 32-bit counter would come round to the block that masks the tag.
const MAX_LEN: u64 = (1 << 36) - 32;

/// GCM, with a 16-byte tag. A repeated nonce gives away the authentication key.
///
/// The `aead` traits take the usual 12-byte nonce; the methods here take any but an empty one.
#[derive(Clone)]
pub struct Gcm<C = Twofish> {
    cipher: C,
    hash: GHash,
}
aead_traits!(Gcm, cipher::consts::U12, Postfix);
key_init!(Gcm);

impl<C: BlockCipher> From<C> for Gcm<C> {
    fn from(cipher: C) -> Self {
        let key = Zeroizing::new(encrypted(&cipher, [0; 16]));
        Self { cipher, hash: GHash::new((&*key).into()) }
    }
}

fn lengths(aad: u64, message: u64) -> Block {
    (u128::from(aad) << 67 | u128::from(message) << 3).to_be_bytes()
}

impl<C: BlockCipher> Gcm<C> {
    /// Encrypts `data` and returns the tag.
    pub fn seal(&self, nonce: &[u8], aad: &[u8], data: &mut [u8]) -> Result<[u8; 16], Error> {
        self.encryptor(nonce, aad)?.finish(data)
    }

    /// Decrypts `data` if the tag holds, and blanks it if not.
    pub fn open(
        &self,
        nonce: &[u8],
        aad: &[u8],
        data: &mut [u8],
        tag: &[u8; 16],
    ) -> Result<(), Error> {
        let mut state = self.encryptor(nonce, aad)?;
        state.count(data.len())?;
        state.hash.update_padded(data);
        verify(&state.tag(), tag, data)?;
        state.apply_keystream(0, data);
        Ok(())
    }

    /// Starts a message that comes in pieces.
    pub fn encryptor(&self, nonce: &[u8], aad: &[u8]) -> Result<GcmEncryptor<'_, C>, Error> {
        Error::check(!nonce.is_empty(), "nonce length", "at least 1 byte", 0)?;
        let mut j0 = Zeroizing::new(1u128.to_be_bytes());
        if nonce.len() == 12 {
            j0[..12].copy_from_slice(nonce);
        } else {
            let mut hash = self.hash.clone();
            hash.update_padded(nonce);
            hash.update_padded(&lengths(0, nonce.len() as u64));
            *j0 = hash.finalize().into();
        }
        let mut hash = self.hash.clone();
        hash.update_padded(aad);
        Ok(GcmEncryptor { cipher: &self.cipher, hash, j0, aad_len: aad.len() as u64, len: 0 })
    }
}

/// A GCM message being encrypted in pieces.
pub struct GcmEncryptor<'a, C> {
    cipher: &'a C,
    hash: GHash,
    j0: Zeroizing<Block>,
    aad_len: u64,
    len: u64,
}
opaque!(GcmEncryptor<'a, C>);

impl<C: BlockCipher> GcmEncryptor<'_, C> {
    /// Encrypts the next whole blocks.
    pub fn update(&mut self, data: &mut [u8]) -> Result<(), Error> {
        self.encrypt(whole_blocks(data)?.as_flattened_mut())
    }

    /// Encrypts the last piece, of any length, and returns the tag.
    pub fn finish(mut self, data: &mut [u8]) -> Result<[u8; 16], Error> {
        self.encrypt(data)?;
        Ok(self.tag())
    }

    fn encrypt(&mut self, data: &mut [u8]) -> Result<(), Error> {
        let offset = self.count(data.len())?;
        self.apply_keystream(offset, data);
        self.hash.update_padded(data);
        Ok(())
    }

    /// Adds `len` to the message's length, and returns the length before.
    fn count(&mut self, len: usize) -> Result<u64, Error> {
        let total = self.len.checked_add(len as u64).filter(|&total| total <= MAX_LEN);
        Ok(core::mem::replace(&mut self.len, total.ok_or(Error::TooLong)?))
    }

    fn apply_keystream(&self, offset: u64, data: &mut [u8]) {
        let j0 = *self.j0;
        let first = (u128::from_be_bytes(j0) as u32).wrapping_add((offset / 16 + 1) as u32);
        ctr::apply(self.cipher, data, |i| {
            let mut block = j0;
            block[12..].copy_from_slice(&first.wrapping_add(i as u32).to_be_bytes());
            block
        });
    }

    fn tag(&self) -> Block {
        let mut hash = self.hash.clone();
        hash.update_padded(&lengths(self.aad_len, self.len));
        let mut tag = encrypted(self.cipher, *self.j0);
        xor(&mut tag, &hash.finalize());
        tag
    }
}

#[test]
fn a_message_stops_before_the_counter_comes_round() {
    let gcm = Gcm::from(Twofish::with_key(b"key").unwrap());
    let mut encryptor = gcm.encryptor(b"nonce", b"").unwrap();
    encryptor.len = MAX_LEN - 16;
    assert_eq!(encryptor.update(&mut [0; 16]), Ok(()));
    assert_eq!(encryptor.finish(&mut [0]), Err(Error::TooLong));
}
