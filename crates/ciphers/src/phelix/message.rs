//! A message in pieces of any size: its associated data (§6.1), its text and its tag (§3.6).

use zeroize::Zeroizing;

use super::state::State;
use super::{Phelix, Tag};
use crate::Error;
use crate::secret::{opaque, verify, wipe};

/// §6.1: marks both ends of the associated data.
const AAD_MARK: u32 = 0xaada_adaa;

/// Cuts a string of bytes into blocks.
#[derive(Clone)]
pub(super) struct Stream {
    pub(super) state: State,
    /// The plaintext so far of a word that is not yet complete.
    partial: Zeroizing<u32>,
    /// The bytes taken of the current string: the associated data, or after that the message.
    pub(super) len: u64,
    aad_len: u64,
    tag_bits: usize,
}

impl Stream {
    /// A stream that is ready for [`initialize`](Self::initialize). They are two steps so that a caller
    /// can put it in its final place first: moving it while it is busy stalls a short message.
    #[inline]
    pub(super) fn new(key: &Phelix, nonce: &[u8; 16]) -> Self {
        let lengths = 4 * key.key_len + 256 * (key.tag_bits % 128);
        let state = State::new(&key.k, lengths as u32, nonce);
        Self { state, partial: Zeroizing::new(0), len: 0, aad_len: 0, tag_bits: key.tag_bits }
    }

    /// §3.4: the eight blocks before the associated data.
    #[inline]
    fn initialize(&mut self) {
        self.state.words::<false>(&mut [[0; 4]; 8]);
        self.state.z[1] ^= AAD_MARK;
    }

    #[inline]
    fn end_aad(&mut self) {
        self.aad_len = self.end_string();
        self.state.z[1] ^= AAD_MARK;
    }

    /// Takes a new stream to the start of its message.
    #[inline]
    pub(super) fn begin(&mut self, aad: &[u8]) -> Result<(), Error> {
        self.initialize();
        self.absorb(aad).map(|()| self.end_aad())
    }

    /// Runs the block of the word that was incomplete.
    fn flush(&mut self) {
        self.state.words::<false>(&mut [core::mem::take(&mut *self.partial).to_le_bytes()]);
    }

    pub(super) fn check_room(&self, len: usize) -> Result<u64, Error> {
        self.len.checked_add(len as u64).ok_or(Error::TooLong)
    }

    #[inline]
    pub(super) fn apply<const DECRYPT: bool>(&mut self, data: &mut [u8]) -> Result<(), Error> {
        self.check_room(data.len())?;
        let (head, data) = data.split_at_mut(data.len().min(self.len.wrapping_neg() as usize % 4));
        if !head.is_empty() {
            self.within_word::<DECRYPT>(head);
        }
        let (words, tail) = data.as_chunks_mut();
        self.state.words::<DECRYPT>(words);
        self.len += 4 * words.len() as u64;
        if !tail.is_empty() {
            self.within_word::<DECRYPT>(tail);
        }
        Ok(())
    }

    fn within_word<const DECRYPT: bool>(&mut self, bytes: &mut [u8]) {
        let keystream = self.state.peek();
        for byte in bytes {
            let (input, shift) = (*byte, 8 * (self.len % 4));
            *byte ^= (keystream >> shift) as u8;
            *self.partial |= u32::from(if DECRYPT { *byte } else { input }) << shift;
            self.len += 1;
        }
        if self.len.is_multiple_of(4) {
            self.flush();
        }
    }

    /// Encrypts `data` and throws the ciphertext away.
    fn absorb(&mut self, data: &[u8]) -> Result<(), Error> {
        self.check_room(data.len())?;
        if data.is_empty() {
            return Ok(());
        }
        let mut scratch = [0; 512];
        for piece in data.chunks(scratch.len()) {
            let copy = &mut scratch[..piece.len()];
            copy.copy_from_slice(piece);
            self.apply::<false>(copy)?;
        }
        wipe(&mut scratch[..data.len().min(512)], 0);
        Ok(())
    }

    /// Ends the current string, filling its last word with zeros, and returns its length.
    #[inline]
    fn end_string(&mut self) -> u64 {
        if !self.len.is_multiple_of(4) {
            self.flush();
        }
        core::mem::take(&mut self.len)
    }

    pub(super) fn tag(&mut self) -> Tag {
        let len = self.end_string();
        self.state.z[0] ^= 0x912d_94f1;
        self.state.z[2] ^= (self.aad_len >> 32) as u32;
        self.state.z[4] ^= self.aad_len as u32;
        // The tag is the ciphertext of the last four blocks. The text says keystream; its vectors do not.
        let mut blocks = [(len as u32 % 4).to_le_bytes(); 12];
        self.state.words::<false>(&mut blocks);
        // §6.2.
        let bits = blocks[8..]
            .iter()
            .rev()
            .fold(0, |bits, &word| bits << 32 | u128::from(u32::from_le_bytes(word)));
        wipe(&mut blocks, [0; 4]);
        Tag {
            bytes: (bits & u128::MAX >> (128 - self.tag_bits)).to_le_bytes(),
            len: self.tag_bits.div_ceil(8),
        }
    }
}

/// A message whose associated data is still being given.
pub struct Start(Stream);
opaque!(Start);

impl Start {
    pub(super) fn new(key: &Phelix, nonce: &[u8; 16]) -> Self {
        let mut stream = Stream::new(key, nonce);
        stream.initialize();
        Self(stream)
    }

    /// Takes the next piece of associated data.
    pub fn associate(mut self, aad: &[u8]) -> Result<Self, Error> {
        self.0.absorb(aad).map(|()| self)
    }

    pub(super) fn stream(mut self) -> Stream {
        self.0.end_aad();
        self.0
    }

    /// Goes on to encrypt the message.
    pub fn encryptor(self) -> Encryptor {
        Encryptor(self.stream())
    }

    /// Goes on to decrypt the message into `output`, which must have room for all of it.
    pub fn decryptor(self, output: &mut [u8]) -> Decryptor<'_> {
        Decryptor { stream: self.stream(), output }
    }
}

/// A message being encrypted in pieces of any size.
pub struct Encryptor(Stream);
opaque!(Encryptor);

impl Encryptor {
    /// Encrypts the next bytes.
    pub fn update(&mut self, data: &mut [u8]) -> Result<(), Error> {
        self.0.apply::<false>(data)
    }

    /// §6.4: takes the next bytes into the tag, and throws their ciphertext away.
    pub fn authenticate(&mut self, data: &[u8]) -> Result<(), Error> {
        self.0.absorb(data)
    }

    /// Returns the tag.
    pub fn finish(mut self) -> Tag {
        self.0.tag()
    }
}

/// A message being decrypted in pieces of any size.
///
/// It holds on to the output until the tag has been checked, and blanks it if the tag is wrong or
/// never checked: unverified plaintext would open Phelix to key recovery. That takes a drop, so do
/// not `mem::forget` one.
pub struct Decryptor<'a> {
    stream: Stream,
    output: &'a mut [u8],
}
opaque!(Decryptor<'a>);

impl<'a> Decryptor<'a> {
    /// Decrypts the next bytes.
    pub fn update(&mut self, ciphertext: &[u8]) -> Result<(), Error> {
        let room = self.output[self.stream.len as usize..].get_mut(..ciphertext.len());
        let room = room.ok_or(Error::Size {
            what: "piece's length",
            allowed: "within the output buffer",
            actual: ciphertext.len(),
        })?;
        room.copy_from_slice(ciphertext);
        self.stream.apply::<true>(room)
    }

    /// Returns the plaintext if the tag holds.
    pub fn finish(mut self, tag: &[u8]) -> Result<&'a mut [u8], Error> {
        let plaintext = &mut core::mem::take(&mut self.output)[..self.stream.len as usize];
        verify(&self.stream.tag(), tag, plaintext).map(|()| plaintext)
    }
}

impl Drop for Decryptor<'_> {
    fn drop(&mut self) {
        wipe(self.output, 0);
    }
}
