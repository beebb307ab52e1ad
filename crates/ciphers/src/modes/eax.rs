//! EAX (Bellare, Rogaway and Wagner).

use digest::Mac;
use digest::common::InnerInit;
use zeroize::Zeroizing;

use super::{
    Block, BlockCipher, Cmac, aead_traits, check_tag_len, cmac, ctr, key_init, whole_blocks,
};
use crate::counter::addend;
use crate::secret::{opaque, verify};
use crate::{Error, Twofish};

/// EAX, with a 16-byte tag. Its CMAC is serial, which sets its speed.
///
/// The `aead` traits take a 16-byte nonce; the methods here take any length, even none.
#[derive(Clone)]
pub struct Eax<C = Twofish>(C);
aead_traits!(Eax, cipher::consts::U16, Postfix);
key_init!(Eax);

impl<C: BlockCipher> From<C> for Eax<C> {
    fn from(cipher: C) -> Self {
        Self(cipher)
    }
}

impl<C: BlockCipher> Eax<C> {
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
        self.open_short(nonce, aad, data, tag)
    }

    /// The same for a tag that is cut short, to a length that the protocol has fixed: 1 to 16 bytes.
    pub fn open_short(
        &self,
        nonce: &[u8],
        aad: &[u8],
        data: &mut [u8],
        tag: &[u8],
    ) -> Result<(), Error> {
        check_tag_len(tag.len())?;
        let mut state = self.encryptor(nonce, aad)?;
        let first = state.counter.clone();
        state.mac.update(data);
        verify(&state.tag()[..tag.len()], tag, data)?;
        ctr::apply_from(&self.0, data, *first);
        Ok(())
    }

    /// Starts a message that comes in pieces.
    pub fn encryptor(&self, nonce: &[u8], aad: &[u8]) -> Result<EaxEncryptor<'_, C>, Error> {
        let [for_nonce, for_aad, for_ciphertext] = [0, 1, 2].map(u128::to_be_bytes);
        let counter = Zeroizing::new(cmac(&self.0, &[&for_nonce, nonce]));
        let mask = Zeroizing::new(*counter ^ cmac(&self.0, &[&for_aad, aad]));
        let mac = Cmac::inner_init(&self.0).chain_update(for_ciphertext);
        Ok(EaxEncryptor { cipher: &self.0, mac, counter, mask })
    }
}

/// An EAX message being encrypted in pieces.
pub struct EaxEncryptor<'a, C: BlockCipher> {
    cipher: &'a C,
    mac: Cmac<&'a C>,
    counter: Zeroizing<u128>,
    /// The shares of the tag that come from the nonce and the associated data.
    mask: Zeroizing<u128>,
}
opaque!(EaxEncryptor<'a, C: BlockCipher>);

impl<C: BlockCipher> EaxEncryptor<'_, C> {
    /// Encrypts the next whole blocks.
    pub fn update(&mut self, data: &mut [u8]) -> Result<(), Error> {
        whole_blocks(data).map(|blocks| self.encrypt(blocks.as_flattened_mut()))
    }

    /// Encrypts the last piece, of any length, and returns the tag.
    pub fn finish(mut self, data: &mut [u8]) -> Result<[u8; 16], Error> {
        self.encrypt(data);
        Ok(self.tag())
    }

    fn encrypt(&mut self, data: &mut [u8]) {
        ctr::apply_from(self.cipher, data, *self.counter);
        *self.counter = self.counter.wrapping_add(addend(data.len() as u128 / 16));
        self.mac.update(data);
    }

    fn tag(self) -> Block {
        (*self.mask ^ u128::from_be_bytes(self.mac.finalize().into_bytes().into())).to_be_bytes()
    }
}
