//! Twofish's authenticated modes, in the catalogue's shapes.

use bestiary_base::{Error, Result};
use bestiary_ciphers::modes::{self, BlockCipher};

use crate::keyed::{Aead, Message, Sealer, Value, body_and_tag, required, sixteen};

/// A mode whose tag may be cut short.
pub(crate) struct Tagged<M> {
    pub(crate) mode: M,
    pub(crate) tag_len: usize,
    pub(crate) threads: usize,
}

impl<M> Tagged<M> {
    /// A forger must not get to choose a shorter tag than the one that was asked for.
    fn checked<'a>(&self, tag: &'a [u8]) -> Result<&'a [u8]> {
        let wrong = || Error::invalid(format!("the tag must have {} bytes", self.tag_len));
        (tag.len() == self.tag_len).then_some(tag).ok_or_else(wrong)
    }
}

impl<C: BlockCipher> Tagged<modes::Gcm<C>> {
    fn start(&self, message: Message<'_>) -> Result<modes::GcmEncryptor<'_, C>> {
        Ok(self.mode.encryptor(required(message.nonce)?, message.aad)?)
    }
}

impl<C: BlockCipher> Tagged<modes::Ocb<C>> {
    fn start(&self, message: Message<'_>) -> Result<modes::OcbEncryptor<'_, C>> {
        Ok(self.mode.encryptor_short(self.tag_len, required(message.nonce)?, message.aad)?)
    }
}

/// The authenticated modes whose blocks run in parallel. An encryptor goes with its number of threads.
macro_rules! parallel {
    ($($mode:ident: $encryptor:ident { $($more:tt)* }),*) => {$(
        impl<C: BlockCipher + Send + Sync> Aead for Tagged<modes::$mode<C>> {
            fn tag_len(&self) -> usize {
                self.tag_len
            }

            fn sealer<'a>(&'a self, message: Message<'a>, _: Option<&mut [u8]>) -> Result<Box<dyn Sealer + 'a>> {
                Ok(Box::new((self.start(message)?, self.threads)))
            }

            fn open(&self, message: Message<'_>, _: Option<&mut [u8]>, data: &mut [u8], tag: &[u8]) -> Result<()> {
                Ok(self.start(message)?.open_on(self.threads, data, self.checked(tag)?)?)
            }

            $($more)*
        }

        impl<C: BlockCipher + Sync> Sealer for (modes::$encryptor<'_, C>, usize) {
            fn unit(&self) -> usize {
                16
            }

            fn update(&mut self, data: &mut [u8]) -> Result<()> {
                Ok(self.0.update_on(self.1, data)?)
            }

            fn finish(mut self: Box<Self>, mut data: &mut [u8], tag: &mut [u8]) -> Result<()> {
                if self.1 > 1 {
                    let (blocks, tail) = data.as_chunks_mut::<16>();
                    self.update(blocks.as_flattened_mut())?;
                    data = tail;
                }
                Ok(self.0.finish(data).map(|whole| tag.copy_from_slice(&whole[..tag.len()]))?)
            }
        }
    )*};
}
parallel!(Ocb: OcbEncryptor {}, Gcm: GcmEncryptor {
    fn apply_many(&self, aad: &[u8], values: &mut [Value<'_>], decrypt: bool) {
        self.side_by_side(aad, values, decrypt);
    }
});

impl<C: BlockCipher + Send + Sync> Tagged<modes::Gcm<C>> {
    fn side_by_side(&self, aad: &[u8], values: &mut [Value<'_>], decrypt: bool) {
        let (mut messages, mut outcomes) =
            (Vec::with_capacity(values.len()), Vec::with_capacity(values.len()));
        for Value { nonce, data, outcome } in values {
            let message = body_and_tag(self, data).and_then(|(body, tag)| {
                Ok(modes::GcmMessage::new(required(*nonce)?, aad, body, tag)?)
            });
            match message {
                Ok(message) => {
                    messages.push(message);
                    outcomes.push(outcome);
                }
                Err(error) => *outcome = Err(error),
            }
        }
        if !decrypt {
            return self.mode.seal_many(&mut messages);
        }
        let mut outcomes = outcomes.into_iter();
        self.mode.open_many(&mut messages, |verdict| {
            *outcomes.next().expect("each message has one") = verdict.map_err(Error::from);
        });
    }
}

impl<C: BlockCipher + Send + Sync> Aead for Tagged<modes::Eax<C>> {
    fn tag_len(&self) -> usize {
        self.tag_len
    }

    fn is_serial(&self) -> bool {
        true
    }

    fn sealer<'a>(
        &'a self,
        message: Message<'a>,
        _: Option<&mut [u8]>,
    ) -> Result<Box<dyn Sealer + 'a>> {
        Ok(Box::new(self.mode.encryptor(required(message.nonce)?, message.aad)?))
    }

    fn open(
        &self,
        message: Message<'_>,
        _: Option<&mut [u8]>,
        data: &mut [u8],
        tag: &[u8],
    ) -> Result<()> {
        Ok(self.mode.open_short(required(message.nonce)?, message.aad, data, self.checked(tag)?)?)
    }
}

impl<C: BlockCipher> Sealer for modes::EaxEncryptor<'_, C> {
    fn unit(&self) -> usize {
        16
    }

    fn update(&mut self, data: &mut [u8]) -> Result<()> {
        Ok(self.update(data)?)
    }

    fn finish(self: Box<Self>, data: &mut [u8], tag: &mut [u8]) -> Result<()> {
        Ok(Self::finish(*self, data).map(|whole| tag.copy_from_slice(&whole[..tag.len()]))?)
    }
}

impl<C: BlockCipher + Send + Sync> Aead for modes::Siv<C> {
    fn is_serial(&self) -> bool {
        true
    }

    fn needs_whole(&self) -> bool {
        true
    }

    fn is_tag_first(&self) -> bool {
        true
    }

    fn sealer<'a>(
        &'a self,
        message: Message<'a>,
        _: Option<&mut [u8]>,
    ) -> Result<Box<dyn Sealer + 'a>> {
        Ok(Box::new(Whole(move |data: &mut [u8], tag: &mut [u8]| {
            tag.copy_from_slice(&self.seal(message.nonce, message.aad, data)?);
            Ok(())
        })))
    }

    fn open(
        &self,
        message: Message<'_>,
        _: Option<&mut [u8]>,
        data: &mut [u8],
        tag: &[u8],
    ) -> Result<()> {
        Ok(self.open(message.nonce, message.aad, data, sixteen("tag", tag)?)?)
    }
}

/// Seals a message that comes in one piece, by a function of its bytes and its tag.
struct Whole<F>(F);

impl<F: FnOnce(&mut [u8], &mut [u8]) -> Result<()>> Sealer for Whole<F> {
    fn unit(&self) -> usize {
        usize::MAX
    }

    fn update(&mut self, _: &mut [u8]) -> Result<()> {
        Err(Error::invalid("this mode needs the whole message at once"))
    }

    fn finish(self: Box<Self>, data: &mut [u8], tag: &mut [u8]) -> Result<()> {
        self.0(data, tag)
    }
}

impl<C: BlockCipher + Send + Sync> Aead for modes::Ccm<C> {
    fn tag_len(&self) -> usize {
        self.tag_len()
    }

    fn is_serial(&self) -> bool {
        true
    }

    fn needs_whole(&self) -> bool {
        true
    }

    fn sealer<'a>(
        &'a self,
        message: Message<'a>,
        _: Option<&mut [u8]>,
    ) -> Result<Box<dyn Sealer + 'a>> {
        // An empty message shows a bad nonce now, before the real one has been read.
        let nonce = required(message.nonce)?;
        self.seal(nonce, &[], &mut [], &mut [0; 16][..self.tag_len()])?;
        Ok(Box::new(Whole(move |data: &mut [u8], tag: &mut [u8]| {
            Ok(self.seal(nonce, message.aad, data, tag)?)
        })))
    }

    fn seal(
        &self,
        message: Message<'_>,
        _: Option<&mut [u8]>,
        data: &mut [u8],
        tag: &mut [u8],
    ) -> Result<()> {
        Ok(self.seal(required(message.nonce)?, message.aad, data, tag)?)
    }

    fn open(
        &self,
        message: Message<'_>,
        _: Option<&mut [u8]>,
        data: &mut [u8],
        tag: &[u8],
    ) -> Result<()> {
        Ok(self.open(required(message.nonce)?, message.aad, data, tag)?)
    }
}
