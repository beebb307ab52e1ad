//! What all the crates above the ciphers need: one error type, memory that is wiped, and threads.
//!
//! Programs get the error type from the `bestiary` crate. The rest may change in any version.

pub mod buffer;
mod cause;
mod error;
pub mod pipeline;
pub mod threads;

pub use cause::Cause;
pub use error::{Diagnosis, Error, ErrorKind, Result, Sticky};
pub use threads::locked;

/// Implements `Debug` as the type's name alone.
#[macro_export]
macro_rules! opaque {
    ($name:ident $(<$param:ident>)?) => {
        impl$(<$param>)? std::fmt::Debug for $name$(<$param>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(concat!(stringify!($name), " { ... }"))
            }
        }
    };
}
