//! Ciphers.
#![no_std]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod error;
mod secret;
mod simd;
pub mod twofish;

pub use error::Error;
pub use twofish::{Twofish, Twofish128, Twofish192, Twofish256};
pub use {aead, cipher, digest, rand_core};

/// The back end in use: `"avx2"`, `"neon"` or `"portable"`.
pub fn backend() -> &'static str {
    simd::Backend::current().name()
}
