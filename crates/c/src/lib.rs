//! The C interface. `include/bestiary.h` is made from this crate, and `docs/c.md` describes it.
//!
//! Every function has one contract, which the header states: a pointer is null, or valid for the
//! length that goes with it, and a handle is used only between its making and its freeing.

#![allow(unsafe_code, reason = "this crate is the C boundary")]
#![allow(clippy::missing_safety_doc, reason = "the one contract is above")]
#![allow(non_camel_case_types, reason = "these are C's names")]

mod algorithms;
mod cipher;
mod errors;
mod file;
mod keyed;
mod memory;
mod options;
mod supercop;

pub use self::cipher::*;
