//! SIV (RFC 5297).

use core::ops::Add;

use cipher::array::ArraySize;
use cipher::typenum::Sum;
use cipher::{InvalidLength, Key, KeyInit, KeySizeUser};

use super::{Block, BlockCipher, aead_traits, cmac, ctr, double};
use crate::secret::verify;
use crate::{Error, Twofish};

/// SIV. A repeated nonce shows only whether two messages are equal. The tag goes **before** the
/// ciphertext, and encryption needs the whole message first.
///
/// S2V takes the associated data, the nonce and the plaintext, in that order. An absent nonce is no
/// component; an empty nonce, like empty associated data, is one. The `aead` traits take 16 bytes.
#[derive(Clone)]
pub struct Siv<C = Twofish> {
    mac_cipher: C,
    ctr_cipher: C,
}
aead_traits!(Siv, cipher::consts::U16, Prefix);

impl<C: BlockCipher> Siv<C> {
    /// Takes ciphers under the first and the second half of an SIV key.
    pub fn from_halves(mac_cipher: C, ctr_cipher: C) -> Self {
        Self { mac_cipher, ctr_cipher }
    }

    /// Encrypts `data` and returns the tag.
    pub fn seal(
        &self,
        nonce: Option<&[u8]>,
        aad: &[u8],
        data: &mut [u8],
    ) -> Result<[u8; 16], Error> {
        let tag = self.s2v(nonce, aad, data);
        self.apply_keystream(&tag, data);
        Ok(tag)
    }

    /// Decrypts `data` if the tag holds, and blanks it if not.
    pub fn open(
        &self,
        nonce: Option<&[u8]>,
        aad: &[u8],
        data: &mut [u8],
        tag: &[u8; 16],
    ) -> Result<(), Error> {
        self.apply_keystream(tag, data);
        verify(&self.s2v(nonce, aad, data), tag, data)
    }

    fn apply_keystream(&self, tag: &Block, data: &mut [u8]) {
        ctr::apply_from(&self.ctr_cipher, data, u128::from_be_bytes(*tag) & !(1 << 63 | 1 << 31));
    }

    fn s2v(&self, nonce: Option<&[u8]>, aad: &[u8], plaintext: &[u8]) -> Block {
        let mac = |parts: &[&[u8]]| cmac(&self.mac_cipher, parts);
        let components = [Some(aad), nonce].into_iter().flatten();
        let d = components.fold(mac(&[&[0; 16]]), |d, component| double(d) ^ mac(&[component]));
        let (head, last) = match plaintext.split_last_chunk() {
            Some((head, &last)) => (head, d ^ u128::from_be_bytes(last)),
            None => (&[][..], double(d) ^ u128::from_be_bytes(super::padded(plaintext))),
        };
        mac(&[head, &last.to_be_bytes()]).to_be_bytes()
    }
}

impl<C: KeySizeUser<KeySize: Add<Output: ArraySize>>> KeySizeUser for Siv<C> {
    type KeySize = Sum<C::KeySize, C::KeySize>;
}

impl<C: BlockCipher + KeyInit<KeySize: Add<Output: ArraySize>>> KeyInit for Siv<C> {
    fn new(key: &Key<Self>) -> Self {
        Self::new_from_slice(key).expect("the key's type has a valid length")
    }

    fn new_from_slice(key: &[u8]) -> Result<Self, InvalidLength> {
        if !key.len().is_multiple_of(2) {
            return Err(InvalidLength);
        }
        let (first, second) = key.split_at(key.len() / 2);
        Ok(Self::from_halves(C::new_from_slice(first)?, C::new_from_slice(second)?))
    }
}
