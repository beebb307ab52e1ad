//! CFB and OFB, with 128-bit and 8-bit feedback: the modes that feed their output back, and take any
//! length.

use cipher::{Array, BlockModeEncrypt, InnerIvInit, StreamCipherCore};
use zeroize::Zeroizing;

use super::batch::{RUN, shifted, with_scratch, xor};
use super::{Block, BlockCipher, crypt, encrypted, xored};
use crate::Twofish;
use crate::keystream::{Generator, Keystream, stream_cipher};
use crate::secret::opaque;

/// CFB with 128-bit feedback, as in OpenPGP. A message may be split anywhere between calls.
#[derive(Clone)]
pub struct Cfb<C = Twofish> {
    cipher: C,
    /// The ciphertext of the current block so far, then `spare` bytes of its keystream.
    register: Zeroizing<Block>,
    spare: usize,
}
opaque!(Cfb<C>);

impl<C: BlockCipher> Cfb<C> {
    /// Starts a message. For encryption the IV must be unpredictable.
    pub fn new(cipher: C, iv: &[u8; 16]) -> Self {
        Self { cipher, register: Zeroizing::new(*iv), spare: 0 }
    }

    /// Encrypts the next bytes.
    pub fn encrypt(&mut self, data: &mut [u8]) {
        self.split::<false>(data, |this, blocks| {
            for block in blocks {
                *block = xored(*block, encrypted(&this.cipher, *this.register));
                *this.register = *block;
            }
        });
    }

    /// Decrypts the next bytes.
    pub fn decrypt(&mut self, data: &mut [u8]) {
        self.split::<true>(data, |this, blocks| {
            with_scratch(blocks.len(), |scratch| {
                for blocks in blocks.chunks_mut(RUN) {
                    let keystream = shifted(&mut this.register, blocks, scratch);
                    crypt::<false>(&this.cipher, keystream);
                    xor(blocks.as_flattened_mut(), keystream.as_flattened());
                }
            });
        });
    }

    /// Passes the whole blocks of `data` to `middle`, and takes the bytes around them singly.
    fn split<const DECRYPT: bool>(
        &mut self,
        data: &mut [u8],
        middle: impl FnOnce(&mut Self, &mut [Block]),
    ) {
        let (head, data) = data.split_at_mut(self.spare.min(data.len()));
        self.partial::<DECRYPT>(head);
        let (blocks, tail) = data.as_chunks_mut();
        middle(self, blocks);
        if !tail.is_empty() {
            (*self.register, self.spare) = (encrypted(&self.cipher, *self.register), 16);
            self.partial::<DECRYPT>(tail);
        }
    }

    fn partial<const DECRYPT: bool>(&mut self, data: &mut [u8]) {
        for (byte, register) in data.iter_mut().zip(&mut self.register[16 - self.spare..]) {
            let input = *byte;
            *byte ^= *register;
            *register = if DECRYPT { input } else { *byte };
        }
        self.spare -= data.len();
    }
}

/// Drops the register's first byte and takes `byte` at its end.
#[inline]
pub(super) fn shift_in(register: &mut Block, byte: u8) {
    *register = (u128::from_be_bytes(*register) << 8 | u128::from(byte)).to_be_bytes();
}

/// CFB with 8-bit feedback, which mcrypt calls `cfb`. It costs a block encryption for each byte.
#[derive(Clone)]
pub struct Cfb8<C = Twofish> {
    cipher: C,
    register: Zeroizing<Block>,
}
opaque!(Cfb8<C>);

impl<C: BlockCipher> Cfb8<C> {
    /// Starts a message. For encryption the IV must be unpredictable.
    pub fn new(cipher: C, iv: &[u8; 16]) -> Self {
        Self { cipher, register: Zeroizing::new(*iv) }
    }

    /// Encrypts the next bytes.
    pub fn encrypt(&mut self, data: &mut [u8]) {
        let (bytes, _) = Array::slice_as_chunks_mut(data);
        cfb8::Encryptor::inner_iv_init(&self.cipher, (&*self.register).into())
            .encrypt_blocks(bytes);
        for &byte in &data[data.len().saturating_sub(16)..] {
            shift_in(&mut self.register, byte);
        }
    }

    /// Decrypts the next bytes. Every register is known from the ciphertext, so they run in batches.
    pub fn decrypt(&mut self, data: &mut [u8]) {
        with_scratch(data.len(), |scratch| {
            for bytes in data.chunks_mut(RUN) {
                for (block, &byte) in scratch.iter_mut().zip(&*bytes) {
                    *block = *self.register;
                    shift_in(&mut self.register, byte);
                }
                crypt::<false>(&self.cipher, &mut scratch[..bytes.len()]);
                bytes.iter_mut().zip(&*scratch).for_each(|(byte, block)| *byte ^= block[0]);
            }
        });
    }
}

impl<C: BlockCipher> Generator<16> for ofb::OfbCore<C> {
    fn apply(&mut self, units: &mut [Block]) {
        self.apply_keystream_blocks(Array::cast_slice_from_core_mut(units));
    }
}

/// OFB with 128-bit feedback, which mcrypt calls `nofb`, as a `StreamCipher`.
pub struct Ofb<C: BlockCipher = Twofish>(Keystream<ofb::OfbCore<C>, 16>);
opaque!(Ofb<C: BlockCipher>);
stream_cipher!([C: BlockCipher] Ofb<C>, 0);

impl<C: BlockCipher> Ofb<C> {
    /// Starts a message. No IV may be used twice with one key.
    pub fn new(cipher: C, iv: &[u8; 16]) -> Self {
        Self(Keystream::new(InnerIvInit::inner_iv_init(cipher, iv.into()), u128::MAX))
    }
}

#[derive(Clone)]
struct ByteFeedback<C> {
    cipher: C,
    register: Zeroizing<Block>,
}

impl<C: BlockCipher> Generator<1> for ByteFeedback<C> {
    fn apply(&mut self, units: &mut [[u8; 1]]) {
        for [byte] in units {
            let keystream = encrypted(&self.cipher, *self.register)[0];
            shift_in(&mut self.register, keystream);
            *byte ^= keystream;
        }
    }
}

/// OFB with 8-bit feedback, which mcrypt calls `ofb`, as a `StreamCipher`. Its keystream falls into
/// a cycle far sooner than that of [`Ofb`]: it is for old data.
#[derive(Clone)]
pub struct Ofb8<C = Twofish>(Keystream<ByteFeedback<C>, 1>);
opaque!(Ofb8<C>);
stream_cipher!([C: BlockCipher] Ofb8<C>, 0);

impl<C: BlockCipher> Ofb8<C> {
    /// Starts a message. No IV may be used twice with one key.
    pub fn new(cipher: C, iv: &[u8; 16]) -> Self {
        Self(Keystream::new(ByteFeedback { cipher, register: Zeroizing::new(*iv) }, u128::MAX))
    }
}
