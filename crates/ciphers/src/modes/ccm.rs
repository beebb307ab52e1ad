//! CCM (NIST SP 800-38C).

use zeroize::Zeroizing;

use super::{Block, BlockCipher, ctr, encrypted};
use crate::counter::addend;
use crate::secret::{opaque, verify, xor};
use crate::{Error, Twofish};

/// CCM. Its MAC is serial, which sets its speed, and it needs a message's length before it starts.
///
/// A nonce has 7 to 13 bytes and must never repeat. The bytes that it leaves of 15 hold the length, so
/// with 13 a message must be under 64 KiB. A tag has an even number of bytes from 4 to 16.
#[derive(Clone)]
pub struct Ccm<C = Twofish> {
    cipher: C,
    tag_len: usize,
}
opaque!(Ccm<C>);

impl<C: BlockCipher> Ccm<C> {
    /// Wraps a keyed cipher, for tags of `tag_len` bytes.
    pub fn new(cipher: C, tag_len: usize) -> Result<Self, Error> {
        let ok = (4..=16).contains(&tag_len) && tag_len.is_multiple_of(2);
        Error::check(ok, "tag length", "an even number of bytes from 4 to 16", tag_len)?;
        Ok(Self { cipher, tag_len })
    }

    /// The bytes in a tag.
    pub fn tag_len(&self) -> usize {
        self.tag_len
    }

    /// Encrypts `data`, and fills `tag`.
    pub fn seal(
        &self,
        nonce: &[u8],
        aad: &[u8],
        data: &mut [u8],
        tag: &mut [u8],
    ) -> Result<(), Error> {
        let counter = self.first_counter(nonce, data, tag)?;
        tag.copy_from_slice(&self.tag(counter, aad, data)[..self.tag_len]);
        ctr::apply_from(&self.cipher, data, counter.wrapping_add(addend(1)));
        Ok(())
    }

    /// Decrypts `data` if the tag holds, and blanks it if not.
    pub fn open(&self, nonce: &[u8], aad: &[u8], data: &mut [u8], tag: &[u8]) -> Result<(), Error> {
        let counter = self.first_counter(nonce, data, tag)?;
        ctr::apply_from(&self.cipher, data, counter.wrapping_add(addend(1)));
        verify(&self.tag(counter, aad, data)[..self.tag_len], tag, data)
    }

    /// Checks the lengths, and returns Ctr_0: the size of the length field less one, then the nonce.
    fn first_counter(&self, nonce: &[u8], data: &[u8], tag: &[u8]) -> Result<u128, Error> {
        Error::check(
            (7..=13).contains(&nonce.len()),
            "nonce length",
            "7 to 13 bytes",
            nonce.len(),
        )?;
        Error::check(tag.len() == self.tag_len, "tag length", "the one given to `new`", tag.len())?;
        let q = 15 - nonce.len();
        if data.len() as u128 >> (8 * q) != 0 {
            return Err(Error::TooLong);
        }
        let mut block = [0; 16];
        block[0] = q as u8 - 1;
        block[1..=nonce.len()].copy_from_slice(nonce);
        Ok(u128::from_be_bytes(block))
    }

    /// The CBC-MAC of B_0, the associated data and the plaintext, masked with E(Ctr_0).
    fn tag(&self, counter: u128, aad: &[u8], plaintext: &[u8]) -> Zeroizing<Block> {
        let flags = u128::from(!aad.is_empty()) << 6 | (self.tag_len as u128 / 2 - 1) << 3;
        let b0 = counter | flags << 120 | plaintext.len() as u128;
        let mut mac = Zeroizing::new(encrypted(&self.cipher, b0.to_be_bytes()));
        let mut absorb = |bytes: &[u8]| {
            for block in bytes.chunks(16) {
                xor(&mut *mac, block);
                *mac = encrypted(&self.cipher, *mac);
            }
        };
        if !aad.is_empty() {
            // The associated data follows its own length, which takes one of three forms. It is built from
            // bytes, since shifting it into a `u128` was compiled wrongly for WebAssembly with vectors.
            let len = (aad.len() as u64).to_be_bytes();
            let (mark, len): (&[u8], _) = match aad.len() as u64 {
                ..0xff00 => (&[], &len[6..]),
                0xff00..=0xffff_ffff => (&[0xff, 0xfe], &len[4..]),
                _ => (&[0xff, 0xff], &len[..]),
            };
            let (mut first, used) = ([0; 16], mark.len() + len.len());
            first[..mark.len()].copy_from_slice(mark);
            first[mark.len()..used].copy_from_slice(len);
            let (start, rest) = aad.split_at(aad.len().min(16 - used));
            xor(&mut first[used..], start);
            absorb(&first);
            absorb(rest);
        }
        absorb(plaintext);
        xor(&mut *mac, &encrypted(&self.cipher, counter.to_be_bytes()));
        mac
    }
}
