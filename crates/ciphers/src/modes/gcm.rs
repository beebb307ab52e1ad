//! GCM (NIST SP 800-38D).

use zeroize::Zeroizing;

use super::batch::{self, RUN, with_scratch};
use super::ghash::{self, Hash};
use super::{
    Block, BlockCipher, FLIGHT, aead_traits, check_tag_len, crypt, ctr, encrypted, key_init, many,
    whole_blocks, xored,
};
use crate::counter::Counter;
use crate::secret::{opaque, verify};
use crate::simd::Backend;
use crate::{Error, Twofish};

/// Past this, the 32-bit counter would come round to the block that masks the tag.
const MAX_LEN: u64 = (1 << 36) - 32;

/// The bytes that are encrypted and then hashed while they are still in the nearest cache.
const CACHED: usize = 16 << 10;

/// GCM, with a 16-byte tag. A repeated nonce gives away the authentication key.
///
/// The `aead` traits take the usual 12-byte nonce; the methods here take any but an empty one.
#[derive(Clone)]
pub struct Gcm<C = Twofish> {
    cipher: C,
    hash: ghash::Key,
}
aead_traits!(Gcm, cipher::consts::U12, Postfix);
key_init!(Gcm);

impl<C: BlockCipher> From<C> for Gcm<C> {
    fn from(cipher: C) -> Self {
        let key = Zeroizing::new(encrypted(&cipher, [0; 16]));
        Self { cipher, hash: ghash::Key::new(&key) }
    }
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
        self.encryptor(nonce, aad)?.open(data, tag, ctr::apply)
    }

    #[inline]
    fn j0(&self, nonce: &[u8]) -> u128 {
        if let Ok(nonce) = <&[u8; 12]>::try_from(nonce) {
            let mut block = 1_u128.to_be_bytes();
            block[..12].copy_from_slice(nonce);
            return u128::from_be_bytes(block);
        }
        let mut hash = self.hash.start();
        hash.update(nonce);
        u128::from_be_bytes(hash.finish(0, nonce.len() as u64))
    }

    /// Starts a message that comes in pieces.
    pub fn encryptor(&self, nonce: &[u8], aad: &[u8]) -> Result<GcmEncryptor<'_, C>, Error> {
        Error::check(!nonce.is_empty(), "nonce length", "at least 1 byte", 0)?;
        let j0 = Zeroizing::new(self.j0(nonce));
        let mut hash = self.hash.start();
        hash.update(aad);
        Ok(GcmEncryptor { cipher: &self.cipher, hash, j0, aad_len: aad.len() as u64, len: 0 })
    }
}

/// The hash is several times faster than the cipher, so a reader who wants a small part of a message
/// checks all of it, and decrypts only that.
impl<C: BlockCipher> Gcm<C> {
    /// Checks the tag, and leaves the ciphertext as it is.
    pub fn check(
        &self,
        nonce: &[u8],
        aad: &[u8],
        data: &[u8],
        tag: &[u8; 16],
    ) -> Result<(), Error> {
        let mut message = self.encryptor(nonce, aad)?;
        let counter = message.count(data.len())?;
        message.hash.update(data);
        message.with_end(counter, 0, 0, |this, _, mask| verify(&this.tag(mask), tag, &mut []))
    }

    /// Decrypts the part of a [checked](Self::check) message that starts at block number `first`. This
    /// verifies nothing itself.
    pub fn decrypt_part(&self, nonce: &[u8], first: u32, part: &mut [u8]) -> Result<(), Error> {
        let mut message = self.encryptor(nonce, &[])?;
        message.len = 16 * u64::from(first);
        message.count(part.len()).map(|counter| ctr::apply(&self.cipher, part, counter))
    }
}

/// One of many GCM messages, which is ciphered in place.
pub struct GcmMessage<'a> {
    nonce: &'a [u8],
    aad: &'a [u8],
    data: &'a mut [u8],
    tag: &'a mut [u8],
    is_forged: bool,
}
opaque!(GcmMessage<'a>);

impl<'a> GcmMessage<'a> {
    /// `tag` is filled in by sealing, and checked by opening. It may be cut short, to a length that the protocol has fixed.
    pub fn new(
        nonce: &'a [u8],
        aad: &'a [u8],
        data: &'a mut [u8],
        tag: &'a mut [u8],
    ) -> Result<Self, Error> {
        Error::check(!nonce.is_empty(), "nonce length", "at least 1 byte", 0)?;
        check_tag_len(tag.len())?;
        let fits = data.len() as u64 <= MAX_LEN;
        fits.then_some(Self { nonce, aad, data, tag, is_forged: false }).ok_or(Error::TooLong)
    }
}

/// Messages [side by side](many).
impl<C: BlockCipher> Gcm<C> {
    /// Encrypts each message, and fills in its tag.
    pub fn seal_many(&self, messages: &mut [GcmMessage<'_>]) {
        for messages in messages.chunks_mut(RUN) {
            self.apply_many(messages);
            self.with_tags(messages, |message, tag| {
                message.tag.copy_from_slice(&tag[..message.tag.len()])
            });
        }
    }

    /// Decrypts each message whose tag holds, blanks the others, and then passes the verdicts to `each` in order.
    pub fn open_many(
        &self,
        messages: &mut [GcmMessage<'_>],
        mut each: impl FnMut(Result<(), Error>),
    ) {
        for messages in messages.chunks_mut(RUN) {
            self.with_tags(messages, |message, tag| {
                message.is_forged =
                    verify(&tag[..message.tag.len()], message.tag, message.data).is_err();
            });
            self.apply_many(messages);
            for message in messages {
                let is_forged = core::mem::take(&mut message.is_forged);
                each(if is_forged { Err(Error::Authentication) } else { Ok(()) });
            }
        }
    }

    fn apply_many(&self, messages: &mut [GcmMessage<'_>]) {
        let mut lanes =
            messages.iter_mut().filter(|message| !message.is_forged).filter_map(|message| {
                let first = Counter::new(self.j0(message.nonce), 32).plus(1);
                if message.data.len() < 16 * many::ENOUGH {
                    return Some((first.block(), &mut *message.data));
                }
                ctr::apply(&self.cipher, message.data, first);
                None
            });
        many::count::<32>(&mut lanes, &|blocks| crypt::<false>(&self.cipher, blocks));
    }

    /// Gives `each` the tag that each of a run of ciphertexts should have.
    fn with_tags(
        &self,
        messages: &mut [GcmMessage<'_>],
        each: impl Fn(&mut GcmMessage<'_>, Block),
    ) {
        with_scratch(messages.len(), |masks| {
            let masks = &mut masks[..messages.len()];
            for (mask, message) in masks.iter_mut().zip(&*messages) {
                *mask = self.j0(message.nonce).to_be_bytes();
            }
            crypt::<false>(&self.cipher, masks);
            for (mask, message) in masks.iter_mut().zip(&*messages) {
                let mut hash = self.hash.start();
                hash.update(message.aad);
                hash.update(message.data);
                *mask =
                    xored(*mask, hash.finish(message.aad.len() as u64, message.data.len() as u64));
            }
            messages.iter_mut().zip(masks).for_each(|(message, tag)| each(message, *tag));
        });
    }
}

/// A GCM message being encrypted in pieces.
pub struct GcmEncryptor<'a, C> {
    cipher: &'a C,
    hash: Hash<'a>,
    j0: Zeroizing<u128>,
    aad_len: u64,
    len: u64,
}
opaque!(GcmEncryptor<'a, C>);

impl<C: BlockCipher> GcmEncryptor<'_, C> {
    /// Encrypts the next whole blocks.
    pub fn update(&mut self, data: &mut [u8]) -> Result<(), Error> {
        let data = whole_blocks(data)?.as_flattened_mut();
        self.count(data.len()).map(|counter| self.encrypt(counter, data))
    }

    /// Encrypts the last piece, of any length, and returns the tag.
    pub fn finish(mut self, data: &mut [u8]) -> Result<[u8; 16], Error> {
        let counter = self.count(data.len())?;
        let (body, end) = split_end(data);
        self.encrypt(counter, body);
        Ok(self.with_end(counter, body.len(), end.len(), |mut this, keystream, mask| {
            batch::xor(end, keystream);
            this.hash.update(end);
            this.tag(mask)
        }))
    }

    /// Checks the tag of a whole message, and only then has `decrypt` apply the keystream.
    #[inline]
    fn open(
        mut self,
        data: &mut [u8],
        tag: &[u8],
        decrypt: impl FnOnce(&C, &mut [u8], Counter),
    ) -> Result<(), Error> {
        let (cipher, counter) = (self.cipher, self.count(data.len())?);
        self.hash.update(data);
        let (body, end) = split_end(data);
        let verdict = self.with_end(counter, body.len(), end.len(), |this, keystream, mask| {
            verify(&this.tag(mask)[..tag.len()], tag, end).map(|()| batch::xor(end, keystream))
        });
        match verdict {
            Ok(()) => decrypt(cipher, body, counter),
            Err(_) => body.fill(0),
        }
        verdict
    }

    fn encrypt(&mut self, mut counter: Counter, data: &mut [u8]) {
        for piece in data.chunks_mut(CACHED) {
            ctr::apply(self.cipher, piece, counter);
            self.hash.update(piece);
            counter = counter.plus(CACHED as u128 / 16);
        }
    }

    /// Adds `len` bytes to the message's length, and returns the counter of the first of them.
    #[inline]
    fn count(&mut self, len: usize) -> Result<Counter, Error> {
        let total = self.len.checked_add(len as u64).filter(|&total| total <= MAX_LEN);
        let before = core::mem::replace(&mut self.len, total.ok_or(Error::TooLong)?);
        Ok(Counter::new(*self.j0, 32).plus((before / 16 + 1).into()))
    }

    /// Gives `work` the keystream for `len` bytes that lie `offset` bytes after `counter`, and the
    /// tag's mask. One pass of the cipher makes both, which halves the time of a short message.
    #[inline]
    fn with_end<R>(
        self,
        counter: Counter,
        offset: usize,
        len: usize,
        work: impl FnOnce(Self, &[u8], Block) -> R,
    ) -> R {
        let n = len.div_ceil(16);
        with_scratch(n + 1, |scratch| {
            counter.plus(offset as u128 / 16).write(scratch, n);
            scratch[n] = self.j0.to_be_bytes();
            crypt::<false>(self.cipher, &mut scratch[..=n]);
            work(self, scratch.as_flattened(), scratch[n])
        })
    }

    #[inline]
    fn tag(self, mask: Block) -> Block {
        xored(self.hash.finish(self.aad_len, self.len), mask)
    }
}

/// The hash stays on one thread: it is several times faster than the cipher.
#[cfg(feature = "threads")]
impl<C: BlockCipher + Sync> GcmEncryptor<'_, C> {
    /// As [`update`](Self::update), on up to this many threads.
    pub fn update_on(&mut self, threads: usize, data: &mut [u8]) -> Result<(), Error> {
        if threads < 2 {
            return self.update(data);
        }
        let data = whole_blocks(data)?.as_flattened_mut();
        ctr::apply_on(threads, self.cipher, data, self.count(data.len())?);
        self.hash.update(data);
        Ok(())
    }

    /// Decrypts a whole message on up to this many threads, and leaves zeros if its tag is wrong. The tag may
    /// be cut short, to a length that the protocol has fixed: 1 to 16 bytes.
    pub fn open_on(self, threads: usize, data: &mut [u8], tag: &[u8]) -> Result<(), Error> {
        check_tag_len(tag.len())?;
        self.open(data, tag, |cipher, body, counter| ctr::apply_on(threads, cipher, body, counter))
    }
}

/// Cuts off the blocks that are best encrypted together with the tag's mask: those after the last whole
/// batch, or all of a message that has under two batches, so that both are in flight at once.
#[inline]
fn split_end(data: &mut [u8]) -> (&mut [u8], &mut [u8]) {
    let (blocks, batch) = (data.len().div_ceil(16), Backend::current().width());
    let body = if blocks < FLIGHT.min(2 * batch) { 0 } else { blocks & !(batch - 1) };
    data.split_at_mut(data.len().min(16 * body))
}

#[test]
fn a_message_stops_before_the_counter_comes_round() {
    let gcm = Gcm::from(Twofish::with_key(b"key").unwrap());
    let mut encryptor = gcm.encryptor(b"nonce", b"").unwrap();
    encryptor.len = MAX_LEN - 16;
    assert_eq!(encryptor.update(&mut [0; 16]), Ok(()));
    assert_eq!(encryptor.finish(&mut [0]), Err(Error::TooLong));
}
