//! Five ciphers built for software speed, exact to the bit. **None of this has been audited.**
//!
//! | Module | Standing | Constant time |
//! |---|---|---|
//! | [`twofish`], [`modes`] | No practical attack. Use this one | Yes, unless table keying or the small form is chosen |
//! | [`pi`] | v2 is for research, with a thin margin; **v1 is broken** | Yes |
//! | [`phelix`] | Research: a repeated nonce gives away the key | Yes |
//! | [`py`] | The TPy family is for research; **Py, Py6 and Pypy are broken** | No |
//! | [`scream`] | Scream and Scream-F are for research; **Scream-0 is broken** | No |
//!
//! These are bare ciphers, with the RustCrypto traits. To encrypt files, use the `bestiary` crate.
//!
//! The crate is `no_std`. The fastest [back end](backend) that the CPU has is chosen at run time. Keys
//! and states are wiped when dropped; working copies on the stack and in registers are not.
//!
//! Constant time is checked on x86-64 alone: with Valgrind for the portable, SSSE3 and AVX2 back ends,
//! and for AVX-512 by comparing traces of addresses under different secrets. 32-bit x86, NEON and
//! WebAssembly's `simd128` are not checked.
//!
//! | Feature | Adds |
//! |---|---|
//! | `alloc` | `aead::Aead`, and π-Cipher's wide blocks |
//! | `std` | `BESTIARY_BACKEND` in the environment chooses any back end that the CPU has |
//! | `threads` | One long π-Cipher message across threads |
//! | `zeroize` | Nothing; it is accepted so that this crate can replace the `twofish` crate |

#![no_std]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod counter;
mod error;
mod keystream;
pub mod modes;
pub mod phelix;
pub mod pi;
pub mod py;
pub mod scream;
mod secret;
mod simd;
#[cfg(feature = "threads")]
pub mod threads;
pub mod twofish;

pub use error::Error;
pub use twofish::{Twofish, Twofish128, Twofish192, Twofish256};
pub use {aead, cipher, digest, rand_core};

/// The back end in use: `"avx512"`, `"avx2"`, `"ssse3"`, `"neon"`, `"simd128"` or `"portable"`.
pub fn backend() -> &'static str {
    simd::Backend::current().name()
}

/// Builds an array in a constant, where `from_fn` cannot be called.
macro_rules! table {
    ($i:ident in $len:expr, $zero:expr => $entry:expr) => {{
        let mut table = [$zero; $len];
        let mut $i = 0;
        while $i < $len {
            table[$i] = $entry;
            $i += 1;
        }
        table
    }};
}
use table;

/// The examples in `docs/ciphers` run as doctests. No other build reads those pages.
#[cfg(doctest)]
mod pages {
    #[doc = include_str!("../../../docs/ciphers/twofish.md")]
    struct Twofish;

    #[doc = include_str!("../../../docs/ciphers/pi-cipher.md")]
    struct PiCipher;

    #[doc = include_str!("../../../docs/ciphers/phelix.md")]
    struct Phelix;

    #[doc = include_str!("../../../docs/ciphers/py.md")]
    struct Py;

    #[doc = include_str!("../../../docs/ciphers/scream.md")]
    struct Scream;
}
