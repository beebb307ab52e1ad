//! Modes of operation for Twofish.
//!
//! Each mode is its AES namesake with the block cipher replaced, and works in place on bytes. It
//! takes a [`Twofish`](crate::Twofish) or any [`Keyed`](crate::twofish::Keyed) variant, owned or
//! borrowed, and adds no timing leak of its own.
//!
//! | Mode | Detects tampering | Runs blocks in parallel |
//! |---|---|---|
//! | [`Gcm`], [`Ocb`] | yes | yes |
//! | [`Ccm`], [`Eax`], [`Siv`] | yes | the counter half |
//! | [`Cmac`] | it is a MAC | no |
//! | [`Ecb`], [`Ctr`], [`Xts`] | **no** | yes |
//! | [`Cbc`], [`Cfb`], [`Cfb8`] | **no** | when decrypting |
//! | [`Ofb`], [`Ofb8`] | **no** | no |
//!
//! Short messages, and those in a serial mode, are several times faster when [many] go together.
//!
//! RustCrypto's own mode crates work with these ciphers too, and OFB, CMAC and CFB8 encryption here
//! are theirs. The rest are not, because those crates take a message's last blocks one at a time,
//! which the constant-time kernel does slowly, and fix a nonce's length by its type.
//!
//! ```
//! use bestiary_ciphers::Twofish;
//! use bestiary_ciphers::modes::{Cbc, Padding};
//!
//! let cipher = Twofish::with_key(b"sixteen byte key")?;
//! let iv = [7; 16]; // must be unpredictable in real use
//!
//! let mut data = b"attack at dawn".to_vec();
//! data.extend(Padding::Pkcs7.suffix(data.len())?);
//! Cbc::new(&cipher, &iv).encrypt(&mut data)?;
//!
//! Cbc::new(&cipher, &iv).decrypt(&mut data)?;
//! assert_eq!(Padding::Pkcs7.strip(&data)?, b"attack at dawn");
//! # Ok::<(), bestiary_ciphers::Error>(())
//! ```

mod batch;
mod ccm;
mod chained;
mod ctr;
mod eax;
mod feedback;
mod gcm;
mod ghash;
pub mod many;
mod ocb;
mod padding;
mod siv;
#[cfg(test)]
mod tests;
mod xts;

use cipher::consts::U16;
use cipher::{Array, BlockCipherDecrypt, BlockCipherEncrypt};

pub use self::ccm::Ccm;
pub use self::chained::{Cbc, Ecb, ShortBlock};
pub use self::ctr::Ctr;
pub use self::eax::{Eax, EaxEncryptor};
pub use self::feedback::{Cfb, Cfb8, Ofb, Ofb8};
pub use self::gcm::{Gcm, GcmEncryptor, GcmMessage};
pub use self::ocb::{Ocb, OcbEncryptor};
pub use self::padding::Padding;
pub use self::siv::Siv;
pub use self::xts::{Xts, XtsPosition};
use crate::Error;
use crate::simd::Offer;
use crate::twofish::{BATCH, Blocks, FLIGHT};

/// CMAC (NIST SP 800-38B), from the `cmac` crate. Use it through `digest::Mac`; to make one from a
/// cipher that is already keyed, there is `digest::common::InnerInit`.
pub type Cmac<C = crate::Twofish> = cmac::Cmac<C>;

/// A cipher that the modes can use: one with 16-byte blocks that works in both directions.
pub trait BlockCipher: BlockCipherEncrypt<BlockSize = U16> + BlockCipherDecrypt {}

impl<C: BlockCipherEncrypt<BlockSize = U16> + BlockCipherDecrypt> BlockCipher for C {}

type Block = [u8; 16];

#[inline]
fn crypt<const DECRYPT: bool>(cipher: &impl BlockCipher, blocks: &mut [Block]) {
    if Offer::make::<DECRYPT>(cipher, Blocks, blocks.as_flattened_mut()) > 0 {
        return;
    }
    let blocks = Array::cast_slice_from_core_mut(blocks);
    if DECRYPT { cipher.decrypt_blocks(blocks) } else { cipher.encrypt_blocks(blocks) }
}

/// One wide XOR. In a serial chain, a loop over bytes is compiled to sixteen narrow ones.
#[inline(always)]
fn xored(a: Block, b: Block) -> Block {
    (u128::from_ne_bytes(a) ^ u128::from_ne_bytes(b)).to_ne_bytes()
}

#[inline(always)]
fn encrypted(cipher: &impl BlockCipher, mut block: Block) -> Block {
    cipher.encrypt_block((&mut block).into());
    block
}

/// Encrypts or decrypts each block between two XORs with its mask, as XTS and OCB do.
#[inline]
fn crypt_masked<const DECRYPT: bool>(
    cipher: &impl BlockCipher,
    blocks: &mut [Block],
    masks: &[Block],
) {
    batch::xor(blocks.as_flattened_mut(), masks.as_flattened());
    crypt::<DECRYPT>(cipher, blocks);
    batch::xor(blocks.as_flattened_mut(), masks.as_flattened());
}

fn whole_blocks(data: &mut [u8]) -> Result<&mut [Block], Error> {
    match data.as_chunks_mut() {
        (blocks, []) => Ok(blocks),
        _ => Err(Error::PartialBlock),
    }
}

/// Fewer than 16 bytes, then a one bit and zeros.
fn padded(bytes: &[u8]) -> Block {
    let mut block = [0; 16];
    block[..bytes.len()].copy_from_slice(bytes);
    block[bytes.len()] = 0x80;
    block
}

/// Multiplies by x in GF(2^128), without a branch on the bit that falls out.
#[inline]
fn double(x: u128) -> u128 {
    x << 1 ^ (((x >> 64) as i64 >> 63) as u128 & 0x87)
}

/// The CMAC of several strings joined, as a big-endian number.
fn cmac(cipher: &impl BlockCipher, parts: &[&[u8]]) -> u128 {
    use digest::{Mac, common::InnerInit};
    let mac = parts.iter().fold(Cmac::inner_init(cipher), Mac::chain_update);
    u128::from_be_bytes(mac.finalize().into_bytes().into())
}

/// Implements the `aead` traits over a mode's `seal` and `open`, for its customary nonce size.
macro_rules! aead_traits {
    ($mode:ident, $nonce_size:ty, $position:ident) => {
        crate::secret::opaque!($mode<C>);

        impl<C> aead::AeadCore for $mode<C> {
            type NonceSize = $nonce_size;
            type TagSize = cipher::consts::U16;
            const TAG_POSITION: aead::TagPosition = aead::TagPosition::$position;
        }

        impl<C: BlockCipher> aead::AeadInOut for $mode<C> {
            fn encrypt_inout_detached(
                &self,
                nonce: &aead::Nonce<Self>,
                aad: &[u8],
                buffer: cipher::InOutBuf<'_, '_, u8>,
            ) -> aead::Result<aead::Tag<Self>> {
                Ok(self
                    .seal(nonce.as_slice().into(), aad, buffer.into_out_with_copied_in())?
                    .into())
            }

            fn decrypt_inout_detached(
                &self,
                nonce: &aead::Nonce<Self>,
                aad: &[u8],
                buffer: cipher::InOutBuf<'_, '_, u8>,
                tag: &aead::Tag<Self>,
            ) -> aead::Result<()> {
                Ok(self.open(
                    nonce.as_slice().into(),
                    aad,
                    buffer.into_out_with_copied_in(),
                    tag.as_ref(),
                )?)
            }
        }
    };
}
use aead_traits;

/// Implements `KeyInit` for a mode whose key is the cipher's.
macro_rules! key_init {
    ($mode:ident) => {
        impl<C: cipher::KeySizeUser> cipher::KeySizeUser for $mode<C> {
            type KeySize = C::KeySize;
        }

        impl<C: BlockCipher + cipher::KeyInit> cipher::KeyInit for $mode<C> {
            fn new(key: &cipher::Key<Self>) -> Self {
                C::new(key).into()
            }

            fn new_from_slice(key: &[u8]) -> Result<Self, cipher::InvalidLength> {
                C::new_from_slice(key).map(Self::from)
            }
        }
    };
}
use key_init;

/// An empty tag would pass for any message.
fn check_tag_len(len: usize) -> Result<(), Error> {
    Error::check((1..=16).contains(&len), "tag length", "1 to 16 bytes", len)
}

#[test]
fn no_part_of_a_right_tag_passes_for_the_whole() {
    let (cipher, nonce) = (&crate::Twofish::with_key(&[7; 16]).unwrap(), &[9; 12]);
    let (eax, gcm, ocb) = (Eax::from(cipher), Gcm::from(cipher), Ocb::from(cipher));
    for tag in [&[][..], &[0; 17]] {
        assert!(eax.open_short(nonce, b"", &mut [], tag).is_err());
        assert!(gcm.encryptor(nonce, b"").unwrap().open_on(1, &mut [], tag).is_err());
        assert!(ocb.encryptor_short(tag.len(), nonce, b"").is_err());
    }
    let tag = ocb.seal(nonce, b"", &mut []).unwrap();
    let open = |tag| ocb.encryptor(nonce, b"").unwrap().open_on(1, &mut [], tag);
    assert!(open(&tag).is_ok() && open(&tag[..1]).is_err());
}
