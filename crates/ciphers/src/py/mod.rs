//! Py (Biham and Seberry) and its five relatives.
//!
//! **Py, Py6 and Pypy are broken**: chosen IVs give away the key. TPy, TPy6 and TPypy repair that and
//! are **for research**. None authenticates, and none is constant time: indexing by secrets is the
//! design. See `docs/ciphers/py.md`.

mod arrays;
mod setup;

use cipher::consts::{U16, U32};
use zeroize::Zeroizing;

use self::arrays::Arrays;
use crate::Error;
use crate::keystream::{Generator, Keystream, stream_cipher};
use crate::secret::opaque;

/// A member of the family.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    /// The paper's cipher. **Broken.**
    Py,
    /// §7: Py with small arrays, for short streams. **Broken.**
    Py6,
    /// Py with every other output word dropped. **Broken.**
    Pypy,
    /// Py with a repaired IV set-up.
    TPy,
    /// Py6 with a repaired IV set-up.
    TPy6,
    /// Pypy with a repaired IV set-up.
    TPypy,
}

impl Variant {
    fn is_small(self) -> bool {
        matches!(self, Self::Py6 | Self::TPy6)
    }

    fn is_repaired(self) -> bool {
        matches!(self, Self::TPy | Self::TPy6 | Self::TPypy)
    }

    /// The words in Y.
    fn y_len(self) -> usize {
        if self.is_small() { 68 } else { 260 }
    }
}

/// A key after its set-up, which serves any number of IVs of one length.
#[derive(Clone)]
pub struct Key {
    variant: Variant,
    key_len: usize,
    iv_len: usize,
    y: Zeroizing<[u32; 260]>,
}
opaque!(Key);

impl Key {
    /// Takes a key of 1 to 256 bytes (64 in Py6 and TPy6), for IVs of `iv_len` bytes, from 1 to 64
    /// (32 in TPy6). The paper's claims cover keys of up to 32 bytes and IVs of up to 16.
    pub fn new(variant: Variant, key: &[u8], iv_len: usize) -> Result<Self, Error> {
        let check = |what, len: usize, (most, allowed)| {
            Error::check((1..=most).contains(&len), what, allowed, len)
        };
        let [small, medium, large] =
            [(32, "1 to 32 bytes"), (64, "1 to 64 bytes"), (256, "1 to 256 bytes")];
        check("key length", key.len(), if variant.is_small() { medium } else { large })?;
        check("IV length", iv_len, if variant == Variant::TPy6 { small } else { medium })?;
        let mut y = Zeroizing::new([0; 260]);
        setup::key_setup(key, iv_len, &mut y[..variant.y_len()]);
        Ok(Self { variant, key_len: key.len(), iv_len, y })
    }

    /// Starts the stream of one IV, which must never be used again with this key.
    #[inline]
    pub fn stream(&self, iv: &[u8]) -> Result<Stream, Error> {
        Error::check(
            iv.len() == self.iv_len,
            "IV length",
            "the one that the key was set up for",
            iv.len(),
        )?;
        let variant = self.variant;
        let limit = 1 << if variant.is_small() { 40 } else { 64 };
        let mut copy = [0; 64];
        copy[..iv.len()].copy_from_slice(iv);
        let (arrays, key_len) = (Arrays::new(&self.y), self.key_len);
        let steps = Steps { variant, arrays, key_len, iv: copy.into(), iv_len: iv.len() };
        Ok(Stream(Keystream::new(steps, limit)))
    }
}

/// The IV set-up waits for the first use of the stream. The arrays are in their final place by then,
/// whereas arrays that were set up first would be copied there, at a seventh of a short message's time.
#[derive(Clone)]
struct Steps {
    variant: Variant,
    arrays: Arrays,
    key_len: usize,
    iv: Zeroizing<[u8; 64]>,
    /// Zero once the IV has been taken in.
    iv_len: usize,
}

impl Generator<8> for Steps {
    fn apply(&mut self, units: &mut [[u8; 8]]) {
        let iv = &self.iv[..core::mem::take(&mut self.iv_len)];
        if !iv.is_empty() {
            let small = self.variant.is_small();
            let iv_setup = if small { setup::iv_setup::<64> } else { setup::iv_setup::<256> };
            iv_setup(self.variant, self.key_len, iv, &mut self.arrays);
        }
        match self.variant {
            Variant::Py | Variant::TPy => self.arrays.apply::<256, 8>(units),
            Variant::Py6 | Variant::TPy6 => self.arrays.apply::<64, 8>(units),
            Variant::Pypy | Variant::TPypy => {
                self.arrays.apply::<256, 4>(units.as_flattened_mut().as_chunks_mut().0)
            }
        }
    }
}

/// A `StreamCipher` of any variant. It ends after 2^64 bytes, or 2^40 in Py6 and TPy6.
#[derive(Clone)]
pub struct Stream(Keystream<Steps, 8>);
opaque!(Stream);
stream_cipher!([] Stream, 0);

macro_rules! named {
    ($($name:ident),*) => {$(
        #[doc = concat!("A [`Stream`] of [`Variant::", stringify!($name), "`], with `KeyIvInit`.")]
        ///
        /// `new` takes a 32-byte key and a 16-byte IV; `new_from_slices` takes any that [`Key`] does.
        #[derive(Clone)]
        pub struct $name(Stream);
        opaque!($name);
        stream_cipher!([] $name, 0.0);

        impl cipher::KeySizeUser for $name {
            type KeySize = U32;
        }

        impl cipher::IvSizeUser for $name {
            type IvSize = U16;
        }

        impl cipher::KeyIvInit for $name {
            fn new(key: &cipher::Key<Self>, iv: &cipher::Iv<Self>) -> Self {
                Self::new_from_slices(key, iv).expect("the types have valid lengths")
            }

            fn new_from_slices(key: &[u8], iv: &[u8]) -> Result<Self, cipher::InvalidLength> {
                let stream = Key::new(Variant::$name, key, iv.len()).and_then(|key| key.stream(iv));
                stream.map(Self).map_err(|_| cipher::InvalidLength)
            }
        }
    )*};
}
named!(Py, Py6, Pypy, TPy, TPy6, TPypy);

#[cfg(test)]
mod tests;
