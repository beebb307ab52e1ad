//! All that the `twofish` crate exports, from `bestiary-ciphers`.

#![no_std]

pub use bestiary_ciphers::{Twofish, cipher};
