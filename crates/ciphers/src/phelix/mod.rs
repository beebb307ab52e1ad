//! Phelix (Whiting, Schneier, Lucks and Muller).
//!
//! **For research. A repeated nonce gives away the key**, and so does releasing plaintext before
//! its tag is checked, or a tag short enough to guess. See `docs/ciphers/phelix.md`.
//!
//! A key should serve only one of the uses here (§6).

mod batch;
mod lanes;
mod message;
mod state;
#[cfg(test)]
mod tests;

use aead::consts::{U16, U32};
use zeroize::Zeroizing;

pub use self::batch::{lanes, open_batch, seal_batch};
pub use self::lanes::Message;
use self::message::Stream;
pub use self::message::{Decryptor, Encryptor, Start};
use self::state::{GROUP, State, h};
use crate::Error;
use crate::keystream::{self, Generator, random_generator, stream_cipher};
use crate::secret::{opaque, verify, xor};

/// A working key, with the length of its tags. It serves any number of nonces.
///
/// The `aead` traits take only 32-byte keys, so that generic code cannot pass an empty one by
/// mistake. They always use 128-bit tags, and fail on a key made for shorter ones.
#[derive(Clone)]
pub struct Phelix {
    k: Zeroizing<[u32; 8]>,
    key_len: usize,
    tag_bits: usize,
}
opaque!(Phelix);

/// A tag, which dereferences to its bytes. It has no `==`: check one with [`Phelix::open`] or
/// [`Phelix::verify_mac`], which take constant time.
#[derive(Clone, Copy, Debug)]
pub struct Tag {
    bytes: [u8; 16],
    len: usize,
}

impl Tag {
    /// What is too long for a tag becomes an empty one, which equals no other.
    fn copy_of(tag: &[u8]) -> Self {
        let (mut bytes, len) = ([0; 16], if tag.len() > 16 { 0 } else { tag.len() });
        bytes[..len].copy_from_slice(&tag[..len]);
        Self { bytes, len }
    }
}

impl core::ops::Deref for Tag {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

impl AsRef<[u8]> for Tag {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Phelix {
    /// Takes a key of 0 to 32 bytes, for 128-bit tags. The length is part of the key.
    pub fn with_key(key: &[u8]) -> Result<Self, Error> {
        Self::with_tag_bits(key, 128)
    }

    /// §6.2: takes a key for tags of 1 to 128 bits. The length changes the ciphertext too. The
    /// designers advise against fewer than 96, and strongly against fewer than 64.
    pub fn with_tag_bits(key: &[u8], tag_bits: usize) -> Result<Self, Error> {
        Error::check(key.len() <= 32, "key length", "0 to 32 bytes", key.len())?;
        Error::check((1..=128).contains(&tag_bits), "tag length", "1 to 128 bits", tag_bits)?;
        // §3.7: eight Feistel rounds on the key, extended with zeros.
        let mut k = Zeroizing::new([0; 8]);
        key.iter().enumerate().for_each(|(i, &byte)| k[i / 4] |= u32::from(byte) << (8 * (i % 4)));
        for _ in 0..8 {
            let r = h(h([k[0], k[1], k[2], k[3], key.len() as u32 + 64], 0, 0), 0, 0);
            *k = [r[0] ^ k[4], r[1] ^ k[5], r[2] ^ k[6], r[3] ^ k[7], k[0], k[1], k[2], k[3]];
        }
        Ok(Self { k, key_len: key.len(), tag_bits })
    }

    /// The bytes in a tag.
    pub fn tag_len(&self) -> usize {
        self.tag_bits.div_ceil(8)
    }

    /// Starts a message that comes in pieces.
    pub fn start(&self, nonce: &[u8; 16]) -> Start {
        Start::new(self, nonce)
    }

    /// Encrypts `data` and returns the tag.
    pub fn seal(&self, nonce: &[u8; 16], aad: &[u8], data: &mut [u8]) -> Result<Tag, Error> {
        let mut stream = Stream::new(self, nonce);
        stream.begin(aad)?;
        stream.apply::<false>(data).map(|()| stream.tag())
    }

    /// Decrypts `data` if the tag holds, and blanks it if not.
    pub fn open(
        &self,
        nonce: &[u8; 16],
        aad: &[u8],
        data: &mut [u8],
        tag: &[u8],
    ) -> Result<(), Error> {
        let mut stream = Stream::new(self, nonce);
        stream.begin(aad)?;
        stream.apply::<true>(data)?;
        verify(&stream.tag(), tag, data)
    }

    /// §6.4: the MAC of `data`. **Each message needs its own nonce.**
    pub fn mac(&self, nonce: &[u8; 16], data: &[u8]) -> Result<Tag, Error> {
        let mut encryptor = self.start(nonce).encryptor();
        encryptor.authenticate(data).map(|()| encryptor.finish())
    }

    /// Checks a [`mac`](Self::mac) in constant time.
    pub fn verify_mac(&self, nonce: &[u8; 16], data: &[u8], tag: &[u8]) -> Result<(), Error> {
        verify(&self.mac(nonce, data)?, tag, &mut [])
    }

    /// §6.3: the stream that encrypting zeros gives.
    pub fn keystream(&self, nonce: &[u8; 16]) -> Keystream {
        Keystream(keystream::Keystream::new(self.start(nonce).stream().state, u64::MAX.into()))
    }
}

impl aead::KeySizeUser for Phelix {
    type KeySize = U32;
}

impl aead::KeyInit for Phelix {
    fn new(key: &aead::Key<Self>) -> Self {
        Self::with_key(key).expect("the key's type has a valid length")
    }
}

impl aead::AeadCore for Phelix {
    type NonceSize = U16;
    type TagSize = U16;
    const TAG_POSITION: aead::TagPosition = aead::TagPosition::Postfix;
}

impl aead::AeadInOut for Phelix {
    fn encrypt_inout_detached(
        &self,
        nonce: &aead::Nonce<Self>,
        aad: &[u8],
        buffer: cipher::InOutBuf<'_, '_, u8>,
    ) -> aead::Result<aead::Tag<Self>> {
        if self.tag_bits != 128 {
            return Err(aead::Error);
        }
        Ok(self.seal(nonce.as_ref(), aad, buffer.into_out_with_copied_in())?.bytes.into())
    }

    fn decrypt_inout_detached(
        &self,
        nonce: &aead::Nonce<Self>,
        aad: &[u8],
        buffer: cipher::InOutBuf<'_, '_, u8>,
        tag: &aead::Tag<Self>,
    ) -> aead::Result<()> {
        if self.tag_bits != 128 {
            return Err(aead::Error);
        }
        Ok(self.open(nonce.as_ref(), aad, buffer.into_out_with_copied_in(), tag)?)
    }
}

impl Generator<GROUP> for State {
    fn apply(&mut self, units: &mut [[u8; GROUP]]) {
        for units in units.chunks_mut(16) {
            let mut stream = [[0; 4]; 8 * 16];
            let stream = &mut stream[..8 * units.len()];
            self.words::<false>(stream);
            xor(units.as_flattened_mut(), stream.as_flattened());
            crate::secret::wipe(stream, [0; 4]);
        }
    }
}

/// §6.3: Phelix as a plain `StreamCipher`, with no authentication.
///
/// It XORs in the stream that encrypting zeros gives. That is not the ciphertext of
/// [`Phelix::seal`], where the plaintext feeds the state: decrypting that without its tag would
/// give chosen ciphertexts a way to the key, so it is not offered.
#[derive(Clone)]
pub struct Keystream(keystream::Keystream<State, GROUP>);
opaque!(Keystream);
stream_cipher!([] Keystream, 0);

impl cipher::KeySizeUser for Keystream {
    type KeySize = U32;
}

impl cipher::IvSizeUser for Keystream {
    type IvSize = U16;
}

impl cipher::KeyIvInit for Keystream {
    fn new(key: &cipher::Key<Self>, nonce: &cipher::Iv<Self>) -> Self {
        <Phelix as aead::KeyInit>::new(key).keystream(nonce.as_ref())
    }
}

/// §6.3: a deterministic random generator, through the `rand_core` traits. The seed is the key, and
/// the nonce is zero.
#[derive(Clone)]
pub struct PhelixRng(Keystream);
opaque!(PhelixRng);
random_generator!(PhelixRng);

impl rand_core::SeedableRng for PhelixRng {
    type Seed = [u8; 32];

    fn from_seed(seed: [u8; 32]) -> Self {
        Self(cipher::KeyIvInit::new((&*Zeroizing::new(seed)).into(), &[0; 16].into()))
    }
}
