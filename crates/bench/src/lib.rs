//! What the benchmarks and the tests against other implementations share.

#[allow(unsafe_code)]
pub mod gcrypt;
