//! π-Cipher (Gligoroski, Mihajloska, Samardjiska, Jacobsen, Jensen and El-Hadedy).
//!
//! **v1 is broken**: its padding allows forgeries. **v2 is for research**: 2.5 of its 3 rounds have
//! been attacked. In both, whoever holds the key can find a second message for a tag. See
//! `docs/ciphers/pi-cipher.md`.
//!
//! The types such as [`Pi64K256V2`] have the `aead` traits. [`PiCipher`] has everything else, in the
//! paper's phases: key, then public message number, then associated data, then message.

mod blocks;
mod params;
mod permutation;
mod run;
mod scratch;
mod state;
#[cfg(test)]
mod tests;

use aead::consts::{U4, U12, U16, U32, U64};
use zeroize::Zeroizing;

pub use self::params::{Params, Variant, Version};
use self::run::Text;
use self::state::{Bytes, State};
use crate::Error;
use crate::secret::{opaque, verify};
use crate::simd::Backend;

/// A key, with the parameters that it is used under.
#[derive(Clone)]
pub struct PiCipher {
    params: Params,
    backend: Backend,
    key: Zeroizing<[u8; 32]>,
}
opaque!(PiCipher);

fn check_len(what: &'static str, expected: usize, actual: usize) -> Result<(), Error> {
    let allowed = match expected {
        4 => "4 bytes",
        12 => "12 bytes",
        16 => "16 bytes",
        32 => "32 bytes",
        64 => "64 bytes",
        _ => "the one that the parameters give",
    };
    Error::check(actual == expected, what, allowed, actual)
}

impl PiCipher {
    /// Takes a key of [`Params::key_len`] bytes.
    pub fn new(params: Params, key: &[u8]) -> Result<Self, Error> {
        check_len("key length", params.key_len(), key.len())?;
        let mut cipher = Self { params, backend: Backend::current(), key: Zeroizing::new([0; 32]) };
        cipher.key[..key.len()].copy_from_slice(key);
        Ok(cipher)
    }

    /// The parameters given to [`new`](Self::new).
    pub fn params(&self) -> &Params {
        &self.params
    }

    /// Phase 1: takes in the public message number.
    #[inline]
    pub fn initialize(&self, pmn: &[u8]) -> Result<Initialized, Error> {
        check_len("nonce (PMN) length", self.params.pmn_len(), pmn.len())?;
        Ok(Initialized(State::new(
            self.params,
            self.backend,
            &self.key[..self.params.key_len()],
            pmn,
        )))
    }
}

/// The common internal state after phase 1. It may be kept for several messages (§4), **if each has
/// its own secret message number**.
#[derive(Clone)]
pub struct Initialized(State);
opaque!(Initialized);

impl Initialized {
    /// Phase 2: takes in the associated data, which may be empty.
    #[inline]
    pub fn associate(&self, ad: &[u8]) -> CommonState {
        let mut state = CommonState(self.0.clone());
        state.0.absorb(ad);
        state
    }
}

/// The common internal state after phase 2. It may be kept for several messages (§4), **if each has
/// its own secret message number**; the XOR of those numbers then shows.
///
/// An SMN is one block long and is encrypted in place, into the C_0 that goes before the ciphertext.
/// Use a key always with one or never. A tag has [`Params::tag_len`] bytes.
#[derive(Clone)]
pub struct CommonState(State);
opaque!(CommonState);

impl CommonState {
    /// Phase 3, if there is an SMN.
    fn after_smn(&self, smn: Option<Text<'_>>) -> Result<State, Error> {
        let mut state = self.0.clone();
        if let Some(smn) = smn {
            check_len("SMN length", state.params.block_len(), smn.bytes().len())?;
            state.secret_message_number(smn);
        }
        Ok(state)
    }

    fn check_tag_len(&self, tag: &[u8]) -> Result<(), Error> {
        check_len("tag length", self.0.params.tag_len(), tag.len())
    }

    /// Encrypts `smn` and `data` in place, and fills `tag`.
    pub fn seal(
        &self,
        smn: Option<&mut [u8]>,
        data: &mut [u8],
        tag: &mut [u8],
    ) -> Result<(), Error> {
        self.check_tag_len(tag)?;
        if smn.is_some() {
            return self.encryptor(smn)?.finish(data, tag);
        }
        let mut state = self.0.fork();
        state.last(Text::Encrypt(data));
        state.write_tag(tag);
        Ok(())
    }

    /// Encrypts `smn` in place, and starts a message that comes in pieces.
    pub fn encryptor(&self, smn: Option<&mut [u8]>) -> Result<Encryptor, Error> {
        self.after_smn(smn.map(Text::Encrypt)).map(Encryptor)
    }

    /// Decrypts `c0` (into the SMN) and `data` in place if the tag holds, and blanks both if not.
    pub fn open(&self, c0: Option<&mut [u8]>, data: &mut [u8], tag: &[u8]) -> Result<(), Error> {
        self.check_tag_len(tag)?;
        let Some(c0) = c0 else { return Self::open_message(&self.0, data, tag) };
        let state = self.after_smn(Some(Text::Decrypt(c0)))?;
        Self::open_message(&state, data, tag).inspect_err(|_| crate::secret::wipe(c0, 0))
    }

    /// §4, early rejection: like [`open`](Self::open), but gives up before decrypting the message
    /// unless `c0` holds `expected_smn`. The time taken shows which of the two checks failed, so a
    /// protocol must not answer a rejected message.
    pub fn open_expecting(
        &self,
        expected_smn: &[u8],
        c0: &[u8],
        data: &mut [u8],
        tag: &[u8],
    ) -> Result<(), Error> {
        self.check_tag_len(tag)?;
        check_len("SMN length", self.0.params.block_len(), expected_smn.len())?;
        let (state, smn) = self.after_c0(Some(c0))?;
        verify(&smn, expected_smn, data)?;
        Self::open_message(&state, data, tag)
    }

    /// Phase 3 from the encrypted SMN, which is left as it is. Also returns the SMN.
    fn after_c0(&self, c0: Option<&[u8]>) -> Result<(State, Bytes), Error> {
        let mut smn = Bytes::new(self.0.params.block_len(), 0);
        if let Some(c0) = c0 {
            check_len("SMN length", smn.len(), c0.len())?;
            smn.copy_from_slice(c0);
        }
        Ok((self.after_smn(c0.map(|_| Text::Decrypt(&mut smn)))?, smn))
    }

    fn open_message(state: &State, data: &mut [u8], tag: &[u8]) -> Result<(), Error> {
        let mut state = state.fork();
        state.last(Text::Decrypt(data));
        verify(&state.tag()[..tag.len()], tag, data)
    }

    /// The incremental update: makes `block`, the ciphertext of block `index` (from 0), into that of
    /// `plaintext`, and mends `tag`. The result equals a fresh encryption of the edited message.
    /// `block` is a whole block, or all of a short last one, and `plaintext` is as long.
    ///
    /// # What it leaks
    ///
    /// **An update reuses the nonce.** Someone who sees the message before and after it
    ///
    /// - learns which block changed, and the XOR of its two plaintexts;
    /// - learns the change in the tag, and so can **forge**: of two updates to different blocks,
    ///   either can be applied or undone alone;
    /// - can put the old version back.
    ///
    /// It also verifies nothing, so `block` must be known to be authentic. It is safe only against
    /// someone who sees one version. The `bestiary` file format updates without these faults.
    pub fn update_block(
        &self,
        c0: Option<&[u8]>,
        index: u64,
        block: &mut [u8],
        plaintext: &[u8],
        tag: &mut [u8],
    ) -> Result<(), Error> {
        self.check_tag_len(tag)?;
        let ok = (1..=self.0.params.block_len()).contains(&block.len());
        Error::check(ok, "length of the block", "from 1 byte to a whole block", block.len())?;
        Error::check(
            plaintext.len() == block.len(),
            "length of the new plaintext",
            "that of the block",
            plaintext.len(),
        )?;
        let (mut old, _) = self.after_c0(c0)?;
        old.skip(index);
        let mut new = old.clone();
        old.triplex(Text::Decrypt(block));
        block.copy_from_slice(plaintext);
        new.triplex(Text::Encrypt(block));
        new.replace_in(&old, tag);
        Ok(())
    }
}

/// A message being encrypted in pieces.
pub struct Encryptor(State);
opaque!(Encryptor);

impl Encryptor {
    /// Encrypts the next whole blocks.
    pub fn update(&mut self, data: &mut [u8]) -> Result<(), Error> {
        if !data.len().is_multiple_of(self.0.params.block_len()) {
            return Err(Error::PartialBlock);
        }
        self.0.blocks(Text::Encrypt(data));
        Ok(())
    }

    /// Encrypts the last piece, of any length, and fills `tag`.
    pub fn finish(mut self, data: &mut [u8], tag: &mut [u8]) -> Result<(), Error> {
        check_len("tag length", self.0.params.tag_len(), tag.len())?;
        self.0.last(Text::Encrypt(data));
        self.0.write_tag(tag);
        Ok(())
    }
}

macro_rules! aead_types {
    ($($variant:ident: $v1:ident, $v2:ident, $sizes:tt;)*) => {$(
        aead_types!(@ $v1, $variant, V1, $sizes, "**Broken: it allows forgeries.**");
        aead_types!(@ $v2, $variant, V2, $sizes, "For research.");
    )*};
    (@ $name:ident, $variant:ident, $version:ident, [$key:ty, $pmn:ty, $tag:ty], $standing:literal) => {
        #[doc = concat!(
            "[`Variant::", stringify!($variant), "`] in [`Version::", stringify!($version),
            "`] with the `aead` traits: no SMN, and a whole tag. ", $standing
        )]
        #[derive(Clone)]
        pub struct $name(PiCipher);
        opaque!($name);

        impl aead::KeySizeUser for $name {
            type KeySize = $key;
        }

        impl aead::KeyInit for $name {
            fn new(key: &aead::Key<Self>) -> Self {
                let params = Params::new(Variant::$variant, Version::$version);
                Self(PiCipher::new(params, key).expect("the key's type has the variant's length"))
            }
        }

        impl aead::AeadCore for $name {
            type NonceSize = $pmn;
            type TagSize = $tag;
            const TAG_POSITION: aead::TagPosition = aead::TagPosition::Postfix;
        }

        impl aead::AeadInOut for $name {
            fn encrypt_inout_detached(
                &self,
                pmn: &aead::Nonce<Self>,
                ad: &[u8],
                buffer: cipher::InOutBuf<'_, '_, u8>,
            ) -> aead::Result<aead::Tag<Self>> {
                let (mut tag, data) = (aead::Tag::<Self>::default(), buffer.into_out_with_copied_in());
                self.0.initialize(pmn)?.associate(ad).seal(None, data, &mut tag)?;
                Ok(tag)
            }

            fn decrypt_inout_detached(
                &self,
                pmn: &aead::Nonce<Self>,
                ad: &[u8],
                buffer: cipher::InOutBuf<'_, '_, u8>,
                tag: &aead::Tag<Self>,
            ) -> aead::Result<()> {
                let data = buffer.into_out_with_copied_in();
                Ok(self.0.initialize(pmn)?.associate(ad).open(None, data, tag)?)
            }
        }
    };
}

aead_types! {
    Pi16K096: Pi16K096V1, Pi16K096V2, [U12, U4, U16];
    Pi16K128: Pi16K128V1, Pi16K128V2, [U16, U4, U16];
    Pi32K128: Pi32K128V1, Pi32K128V2, [U16, U16, U32];
    Pi32K256: Pi32K256V1, Pi32K256V2, [U32, U16, U32];
    Pi64K128: Pi64K128V1, Pi64K128V2, [U16, U16, U64];
    Pi64K256: Pi64K256V1, Pi64K256V2, [U32, U16, U64];
}
