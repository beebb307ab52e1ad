//! What the catalogue and the encrypted file both need: one error type, and memory that is wiped.
//!
//! Programs get the error type from the `bestiary` crate. The rest may change in any version.

pub mod buffer;
mod cause;
mod error;

pub use cause::Cause;
pub use error::{Error, ErrorKind, Result, Sticky};
