//! Lane types, and the choice of a back end at run time. The only `unsafe` code is below here.
//!
//! A cipher is a [`Kernel`], written once over [`Vector`] or [`Lanes`]. Everything it calls is
//! `#[inline(always)]`, so that it is compiled inside a back end's entry point, with that back
//! end's CPU features.

// Targets without a vector back end never instantiate the vector half of a kernel.
#![cfg_attr(not(vectors), allow(dead_code))]

mod backend;
mod lanes;
#[cfg(all(target_arch = "aarch64", target_feature = "neon", vectors))]
#[allow(unsafe_code)]
mod neon;
#[allow(unsafe_code)]
mod offer;
#[cfg(vectors)]
mod pair;
#[cfg(all(target_arch = "wasm32", vectors))]
#[allow(unsafe_code)]
mod simd128;
mod vector;
#[cfg(x86_vectors)]
#[allow(unsafe_code)]
mod x86;

pub(crate) use backend::Backend;
#[cfg(test)]
pub(crate) use backend::on_each_backend;
pub(crate) use lanes::{Lanes, Packed, Word};
pub(crate) use offer::Offer;
pub(crate) use vector::{Tables, Vector, transpose};
#[cfg(x86_vectors)]
pub(crate) use x86::ghash::Powers;

/// The bytes in the widest vector that this target may use. Buffers are sized by it.
pub(crate) const WIDEST: usize = if cfg!(x86_vectors) { 64 } else { 32 };

/// The most [`Backend::sets`] of any back end of this target.
pub(crate) const MOST_SETS: usize = if WIDEST == 64 { 4 } else { 1 };

/// The most [`Vector::IN_FLIGHT`] of any back end of this target.
pub(crate) const MOST_IN_FLIGHT: usize = if WIDEST == 64 { 4 } else { 1 };

/// A piece of work that any back end can do.
pub(crate) trait Kernel {
    type Output;

    /// The work on vectors. Must be `#[inline(always)]`.
    fn vector<V: Vector>(self, cpu: V::Cpu) -> Self::Output;

    /// The same work in ordinary registers.
    fn portable(self) -> Self::Output;
}
