//! The `cipher` traits, and the fixed-key-size types that generic code needs.

use core::fmt;

use cipher::consts::{U16, U24, U32, U64};
use cipher::{
    AlgorithmName, Array, BlockCipherDecBackend, BlockCipherDecClosure, BlockCipherDecrypt,
    BlockCipherEncBackend, BlockCipherEncClosure, BlockCipherEncrypt, BlockSizeUser, InOut,
    InOutBuf, InvalidLength, Key, KeyInit, KeySizeUser, ParBlocks, ParBlocksSizeUser,
};

use super::{ConstantTime, Keyed, Keying};
use crate::Error;
use crate::counter::Counter;
use crate::secret::opaque;
use crate::simd::Offer;

type Block = Array<u8, U16>;

/// What a mode is handed where the back end works on 64 blocks at once.
///
/// The public types say 32, and are handed over themselves elsewhere: RustCrypto's modes take the
/// blocks after the last whole batch one at a time, so a batch should be no longer than it must be.
struct Wide<'a, K, const MAX_ROUNDS: usize>(&'a Keyed<K, MAX_ROUNDS>);

impl<K, const MAX_ROUNDS: usize> Wide<'_, K, MAX_ROUNDS> {
    #[inline(always)]
    fn keyed(&self) -> &Keyed<K, MAX_ROUNDS> {
        self.0
    }
}

/// The job of an [`Offer`] of whole blocks, each to be encrypted or decrypted on its own. An offer's
/// other job is a [`Counter`], whose keystream is to be applied.
#[derive(Clone, Copy)]
pub(crate) struct Blocks;

impl<K, const MAX_ROUNDS: usize> Keyed<K, MAX_ROUNDS> {
    #[inline(always)]
    fn keyed(&self) -> &Self {
        self
    }

    /// Does the work if `closure` is an offer, and returns whether it was.
    #[inline(always)]
    fn accept<const DECRYPT: bool>(&self, closure: &mut impl Sized) -> bool
    where
        K: Keying,
    {
        if let Some(Offer { job: Blocks, data, taken }) = Offer::recognise(closure) {
            self.crypt_blocks::<DECRYPT>(data.as_chunks_mut().0);
            *taken = data.len();
        } else if let Some(Offer { job, data, taken }) = Offer::<Counter>::recognise(closure) {
            *taken = self.apply_counter(job, data);
        } else {
            return false;
        }
        true
    }
}

/// Implements the back-end traits for a type that can borrow itself as a [`Keyed`].
macro_rules! backend {
    ([$($generics:tt)*] $type:ty, $batch:ty) => {
        impl<$($generics)*> BlockSizeUser for $type {
            type BlockSize = U16;
        }

        impl<$($generics)*> ParBlocksSizeUser for $type {
            type ParBlocksSize = $batch;
        }

        backend!([$($generics)*] $type, false, BlockCipherEncBackend {
            encrypt_block, encrypt_par_blocks, encrypt_tail_blocks
        });
        backend!([$($generics)*] $type, true, BlockCipherDecBackend {
            decrypt_block, decrypt_par_blocks, decrypt_tail_blocks
        });
    };
    (
        [$($generics:tt)*] $type:ty, $decrypt:literal,
        $backend:ident { $one:ident, $par:ident, $tail:ident }
    ) => {
        impl<$($generics)*> $backend for $type {
            #[inline(always)]
            fn $one(&self, block: InOut<'_, '_, Block>) {
                self.keyed().crypt_block::<$decrypt>(block.into_out_with_copied_in().as_mut());
            }

            #[inline]
            fn $par(&self, blocks: InOut<'_, '_, ParBlocks<Self>>) {
                self.$tail(blocks.into_buf());
            }

            #[inline]
            fn $tail(&self, blocks: InOutBuf<'_, '_, Block>) {
                let blocks = Array::cast_slice_to_core_mut(blocks.into_out_with_copied_in());
                self.keyed().crypt_blocks::<$decrypt>(blocks);
            }
        }
    };
}
backend!([K: Keying, const MAX_ROUNDS: usize] Wide<'_, K, MAX_ROUNDS>, U64);

/// Implements all the block cipher traits for such a type.
macro_rules! block_cipher {
    ([$($generics:tt)*] $type:ty) => {
        backend!([$($generics)*] $type, U32);
        block_cipher!([$($generics)*] $type, false, BlockCipherEncrypt {
            encrypt_with_backend(BlockCipherEncClosure), encrypt_blocks
        });
        block_cipher!([$($generics)*] $type, true, BlockCipherDecrypt {
            decrypt_with_backend(BlockCipherDecClosure), decrypt_blocks
        });

        impl<$($generics)*> AlgorithmName for $type {
            fn write_alg_name(f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("Twofish")
            }
        }
    };
    (
        [$($generics:tt)*] $type:ty, $decrypt:literal,
        $cipher:ident { $with:ident($closure:ident), $blocks:ident }
    ) => {
        impl<$($generics)*> $cipher for $type {
            #[inline(always)]
            fn $with(&self, mut f: impl $closure<BlockSize = U16>) {
                let keyed = self.keyed();
                if !keyed.accept::<$decrypt>(&mut f) {
                    if keyed.has_wide_batches() { f.call(&Wide(keyed)) } else { f.call(self) }
                }
            }

            /// The provided method would pass on one batch at a time.
            #[inline]
            fn $blocks(&self, blocks: &mut [Block]) {
                self.keyed().crypt_blocks::<$decrypt>(Array::cast_slice_to_core_mut(blocks));
            }
        }
    };
}
block_cipher!([K: Keying, const MAX_ROUNDS: usize] Keyed<K, MAX_ROUNDS>);

macro_rules! standard {
    ($(#[$doc:meta])* $name:ident, $key_size:ty, $lengths:pat) => {
        $(#[$doc])*
        #[derive(Clone)]
        pub struct $name(Keyed<ConstantTime>);
        opaque!($name);
        block_cipher!([] $name);

        impl $name {
            #[inline(always)]
            fn keyed(&self) -> &Keyed<ConstantTime> {
                &self.0
            }
        }

        impl KeySizeUser for $name {
            type KeySize = $key_size;
        }

        impl KeyInit for $name {
            fn new(key: &Key<Self>) -> Self {
                Self::new_from_slice(key).expect("the key's type has a valid length")
            }

            fn new_from_slice(key: &[u8]) -> Result<Self, InvalidLength> {
                match key.len() {
                    $lengths => Keyed::with_key(key).map(Self).map_err(|_| InvalidLength),
                    _ => Err(InvalidLength),
                }
            }
        }
    };
}

standard!(
    /// Twofish in constant time, and a drop-in for the `twofish` crate's type of this name.
    ///
    /// `new` takes 32 bytes and `new_from_slice` 16, 24 or 32. For other lengths there is
    /// [`with_key`](Self::with_key).
    Twofish, U32, 16 | 24 | 32
);
standard!(
    /// [`Twofish`] with a 16-byte key, for generic code that takes the key size from the type.
    Twofish128, U16, 16
);
standard!(
    /// [`Twofish`] with a 24-byte key, for generic code that takes the key size from the type.
    Twofish192, U24, 24
);
standard!(
    /// [`Twofish`] with a 32-byte key, for generic code that takes the key size from the type.
    Twofish256, U32, 32
);

impl Twofish {
    /// Takes a key of 1 to 32 bytes. It is extended with zeros to 16, 24 or 32 (§4.3.1), so a key
    /// and its extension are the same key.
    pub fn with_key(key: &[u8]) -> Result<Self, Error> {
        Keyed::with_key(key).map(Self)
    }
}
