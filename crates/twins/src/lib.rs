//! The five ciphers in their papers' names and order, to be read beside the papers.
//!
//! Every back end of `bestiary-ciphers` is tested against this crate, which shares no code or
//! table with it. **Do not encrypt with it:** it is slow, leaks through timing, wipes nothing and
//! panics on a wrong size. Programs use it through `bestiary-lab`; this crate may change in any version.

#![allow(clippy::needless_range_loop, reason = "the indices are the papers'")]

pub mod phelix;
pub mod pi;
pub mod py;
pub mod scream;
pub mod trace;
pub mod twofish;

/// Multiplies in GF(2^8), modulo the nine-bit `polynomial`.
pub fn gf_mul(a: u8, b: u8, polynomial: u16) -> u8 {
    let mut product = 0;
    for bit in (0..8).rev() {
        product <<= 1;
        if product & 0x100 != 0 {
            product ^= polynomial;
        }
        if b >> bit & 1 == 1 {
            product ^= u16::from(a);
        }
    }
    product as u8
}

/// Little-endian 32-bit words, the last filled with zeros.
fn words(bytes: &[u8]) -> Vec<u32> {
    let word = |chunk: &[u8]| chunk.iter().rev().fold(0, |w, &b| w << 8 | u32::from(b));
    bytes.chunks(4).map(word).collect()
}

/// The inverse of [`words`].
fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|w| w.to_le_bytes()).collect()
}

/// XORs as many bytes as the shorter string has.
fn xor(a: &[u8], b: &[u8]) -> Vec<u8> {
    a.iter().zip(b).map(|(x, y)| x ^ y).collect()
}
