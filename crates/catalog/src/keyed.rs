//! One shape for each kind of algorithm, so that callers can choose by name at run time.

use std::ops::Range;

use bestiary_ciphers::cipher::StreamCipher;
pub use bestiary_ciphers::pi::CommonState;

use bestiary_base::{Error, Result};

/// An algorithm after its key set-up.
pub enum Keyed {
    /// It has no tag.
    Plain(Box<dyn Starter>),
    /// It has a tag.
    Aead(Box<dyn Aead>),
    /// A MAC or a hash, ready for one message.
    Digest(Box<dyn Digest>),
}

/// One that encrypts.
pub(crate) enum Cipher {
    Plain(Box<dyn Starter>),
    Aead(Box<dyn Aead>),
}

/// One of many messages, which is ciphered in place. With a tag, `data` is laid out as a sealed message is.
pub struct Value<'a> {
    pub(crate) nonce: Option<&'a [u8]>,
    pub(crate) data: &'a mut [u8],
    pub(crate) outcome: Result<()>,
}

/// A keyed cipher without a tag.
pub trait Starter: Send + Sync {
    /// Starts a message.
    fn start(&self, nonce: Option<&[u8]>, decrypt: bool) -> Result<Box<dyn Transform>>;

    /// Ciphers whole messages, side by side if it can.
    fn apply_many(&self, values: &mut [Value<'_>], decrypt: bool) {
        for Value { nonce, data, outcome } in values {
            *outcome = self.start(*nonce, decrypt).and_then(|mut cipher| cipher.finish(data));
        }
    }
}

impl<F: Fn(Option<&[u8]>, bool) -> Result<Box<dyn Transform>> + Send + Sync> Starter for F {
    fn start(&self, nonce: Option<&[u8]>, decrypt: bool) -> Result<Box<dyn Transform>> {
        self(nonce, decrypt)
    }
}

pub(crate) fn plain(
    start: impl Fn(Option<&[u8]>, bool) -> Result<Box<dyn Transform>> + Send + Sync + 'static,
) -> Result<Keyed> {
    Ok(Keyed::Plain(Box::new(start)))
}

/// How much is kept for a message's last piece. Stealing needs the last two blocks.
pub(crate) const HELD_BACK: usize = 32;

/// A message being encrypted or decrypted in place.
pub trait Transform: Send + Sync {
    /// Every piece but the last must be a multiple of this.
    fn unit(&self) -> usize;

    /// Takes the next piece.
    fn apply(&mut self, data: &mut [u8]) -> Result<()>;

    /// Takes the last piece, which has two blocks or more if the message has.
    fn finish(&mut self, data: &mut [u8]) -> Result<()> {
        self.apply(data)
    }

    /// If this only XORs in a keystream: whether `len` more bytes are within its limit.
    fn keystream_has(&self, _len: u64) -> Option<bool> {
        None
    }
}

/// A [`Transform`] from its unit and a closure.
pub(crate) fn transform(
    unit: usize,
    apply: impl FnMut(&mut [u8]) -> Result<()> + Send + Sync + 'static,
) -> Result<Box<dyn Transform>> {
    struct Closure<F>(usize, F);
    impl<F: FnMut(&mut [u8]) -> Result<()> + Send + Sync> Transform for Closure<F> {
        fn unit(&self) -> usize {
            self.0
        }

        fn apply(&mut self, data: &mut [u8]) -> Result<()> {
            self.1(data)
        }
    }
    Ok(Box::new(Closure(unit, apply)))
}

/// A [`Transform`] from a stream cipher.
pub(crate) fn keystream(
    cipher: impl StreamCipher + Send + Sync + 'static,
) -> Result<Box<dyn Transform>> {
    struct Xor<S>(S);
    impl<S: StreamCipher + Send + Sync> Transform for Xor<S> {
        fn unit(&self) -> usize {
            1
        }

        fn apply(&mut self, data: &mut [u8]) -> Result<()> {
            self.0.try_apply_keystream(data).map_err(|_| bestiary_ciphers::Error::TooLong.into())
        }

        fn keystream_has(&self, len: u64) -> Option<bool> {
            Some(self.0.check_remaining(len.try_into().unwrap_or(usize::MAX)).is_ok())
        }
    }
    Ok(Box::new(Xor(cipher)))
}

/// What goes with one authenticated message.
#[derive(Clone, Copy)]
pub struct Message<'a> {
    /// Only SIV can do without.
    pub nonce: Option<&'a [u8]>,
    /// Associated data.
    pub aad: &'a [u8],
}

/// A keyed authenticated cipher.
pub trait Aead: Send + Sync {
    /// The bytes in a tag.
    fn tag_len(&self) -> usize {
        16
    }

    /// The bytes in an SMN, which is 0 if it has none.
    fn smn_len(&self) -> usize {
        0
    }

    /// Whether the tag goes before the ciphertext.
    fn is_tag_first(&self) -> bool {
        false
    }

    /// Whether a message must be encrypted in one piece.
    fn needs_whole(&self) -> bool {
        false
    }

    /// Starts encrypting. Any `smn` is encrypted in place, and goes before the ciphertext.
    fn sealer<'a>(
        &'a self,
        message: Message<'a>,
        smn: Option<&mut [u8]>,
    ) -> Result<Box<dyn Sealer + 'a>>;

    /// Encrypts a whole message in place. For a short one, that can be quicker than a sealer.
    fn seal(
        &self,
        message: Message<'_>,
        smn: Option<&mut [u8]>,
        data: &mut [u8],
        tag: &mut [u8],
    ) -> Result<()> {
        self.sealer(message, smn)?.finish(data, tag)
    }

    /// Decrypts in place if the tag holds, and blanks the data if not.
    fn open(
        &self,
        message: Message<'_>,
        smn: Option<&mut [u8]>,
        data: &mut [u8],
        tag: &[u8],
    ) -> Result<()>;

    /// Seals or opens whole messages, side by side if it can.
    fn apply_many(&self, aad: &[u8], values: &mut [Value<'_>], decrypt: bool) {
        for Value { nonce, data, outcome } in values {
            let message = Message { nonce: *nonce, aad };
            *outcome = body_and_tag(self, data).and_then(|(body, tag)| match decrypt {
                true => self.open(message, None, body, tag),
                false => self.seal(message, None, body, tag),
            });
        }
    }

    /// Starts a MAC, if the cipher also serves as one.
    fn as_mac(&self, _message: Message<'_>) -> Result<Option<Box<dyn Digest>>> {
        Ok(None)
    }

    /// Starts a keystream, if the cipher also serves as one.
    fn as_keystream(&self, _nonce: Option<&[u8]>) -> Result<Option<Box<dyn Transform>>> {
        Ok(None)
    }

    /// π-Cipher's common state after the nonce and the associated data.
    fn common_state(&self, _message: Message<'_>) -> Result<Option<CommonState>> {
        Ok(None)
    }

    /// Whether its blocks must go one after another, which makes it tens of times slower.
    fn is_serial(&self) -> bool {
        false
    }
}

/// Where the encrypted SMN, the ciphertext and the tag lie in a sealed message of `len` bytes.
pub(crate) fn parts(
    aead: &(impl Aead + ?Sized),
    len: usize,
    smn: usize,
) -> Result<[Range<usize>; 3]> {
    let tag = aead.tag_len();
    match len.checked_sub(smn + tag) {
        None => Err(Error::damaged(format!(
            "the ciphertext has {len} bytes, and even an empty message makes {}",
            smn + tag
        ))),
        Some(_) if aead.is_tag_first() => Ok([0..0, tag..len, 0..tag]),
        Some(_) => Ok([0..smn, smn..len - tag, len - tag..len]),
    }
}

/// Takes apart a sealed message that has no SMN.
pub(crate) fn body_and_tag<'a>(
    aead: &(impl Aead + ?Sized),
    sealed: &'a mut [u8],
) -> Result<(&'a mut [u8], &'a mut [u8])> {
    let [_, body, tag] = parts(aead, sealed.len(), 0)?;
    let [body, tag] = sealed.get_disjoint_mut([body, tag]).expect("the parts do not overlap");
    Ok((body, tag))
}

/// An authenticated message being encrypted in place.
pub trait Sealer {
    /// Every piece but the last must be a multiple of this.
    fn unit(&self) -> usize;

    /// Takes a piece that is not the last.
    fn update(&mut self, data: &mut [u8]) -> Result<()>;

    /// Takes the last piece, and fills the tag.
    fn finish(self: Box<Self>, data: &mut [u8], tag: &mut [u8]) -> Result<()>;
}

/// A MAC or a hash in progress.
pub trait Digest: Send + Sync {
    /// Takes the next bytes.
    fn update(&mut self, data: &[u8]) -> Result<()>;

    /// Returns the digest.
    fn finish(self: Box<Self>) -> Vec<u8>;
}

pub(crate) fn required(nonce: Option<&[u8]>) -> Result<&[u8]> {
    nonce.ok_or_else(|| Error::invalid("this algorithm needs a nonce (an IV)"))
}

pub(crate) fn sixteen<'a>(what: &str, bytes: &'a [u8]) -> Result<&'a [u8; 16]> {
    bytes.try_into().map_err(|_| {
        Error::invalid(format!("the {what} length must be 16 bytes, not {}", bytes.len()))
    })
}

pub(crate) fn block_nonce(nonce: Option<&[u8]>) -> Result<&[u8; 16]> {
    sixteen("nonce (IV)", required(nonce)?)
}
