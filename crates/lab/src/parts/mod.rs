//! The ciphers' inner functions, under their papers' names, for experiments of your own.

pub mod phelix;
pub mod pi;
pub mod py;
pub mod scream;
pub mod twofish;
