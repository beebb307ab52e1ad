//! Twofish.

mod bitslice;
mod constant_time;
mod constants;
mod feistel;
mod hash;
mod keyed;
mod rng;
mod schedule;
mod shuffle;
mod swar;
mod tables;
#[cfg(test)]
mod tests;
mod traits;

pub use constant_time::ConstantTime;
pub use hash::DaviesMeyer;
pub use keyed::{FamilyKey, Keyed, Keying};
pub use rng::TwofishRng;
pub use tables::{Full, Minimal, Partial, Zero};
pub use traits::{Twofish, Twofish128, Twofish192, Twofish256};

/// The blocks that the constant-time kernel works on at once.
pub(crate) const BATCH: usize = 32;

type Block = [u8; 16];
