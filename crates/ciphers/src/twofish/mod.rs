//! Twofish (Schneier, Kelsey, Whiting, Wagner, Hall and Ferguson).
//!
//! **No practical attack is known.** It is constant time, unless [`Keyed`] is given one of the
//! table keyings: [`Full`], [`Partial`], [`Minimal`] or [`Zero`]. [`Small`] is for microcontrollers.
//! See `docs/ciphers/twofish.md`.
//!
//! [`Twofish`] is the bare block cipher; to encrypt a message, put it in one of the
//! [`modes`](crate::modes). Other round counts, [`FamilyKey`], [`DaviesMeyer`] and [`TwofishRng`]
//! rest on this library's reading of §11, and nothing else is known to match them.

mod batches;
mod bitslice;
mod constant_time;
mod constants;
mod feistel;
mod few;
mod hash;
mod keyed;
mod keying;
mod list;
mod nibbles;
mod planes;
mod rng;
mod schedule;
mod short_cut;
mod small;
mod stagger;
mod swar;
mod tables;
#[cfg(test)]
mod tests;
mod traits;

pub use constant_time::ConstantTime;
pub use hash::DaviesMeyer;
pub use keyed::{FamilyKey, Keyed};
pub use keying::Keying;
pub use rng::TwofishRng;
pub use small::{Small, Small128, Small192, Small256};
pub use tables::{Full, Minimal, Partial, Zero};
pub use traits::{Twofish, Twofish128, Twofish192, Twofish256};

pub(crate) use traits::Blocks;

/// The most blocks in a batch, on any back end of this target.
pub(crate) const BATCH: usize = crate::simd::WIDEST;

/// The most blocks that any back end of this target has in flight. With fewer, it is not at full speed.
pub(crate) const FLIGHT: usize = BATCH * crate::simd::MOST_IN_FLIGHT;

type Block = [u8; 16];
