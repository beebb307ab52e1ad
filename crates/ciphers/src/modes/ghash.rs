//! GHASH: our own where the CPU has `vpclmulqdq`, and the `ghash` crate's everywhere else.

use ghash::GHash;
use ghash::universal_hash::UniversalHash;
use zeroize::Zeroizing;

use super::{Block, xored};

/// The hash key, prepared.
///
/// It is not an enum of the two forms, because the bytes that the smaller left unused would keep
/// whatever was on the stack, and would not be wiped.
#[derive(Clone)]
pub(super) struct Key {
    narrow: GHash,
    #[cfg(x86_vectors)]
    wide: crate::simd::Powers,
}

impl Key {
    #[inline]
    pub(super) fn new(key: &Block) -> Self {
        Self {
            narrow: GHash::new(key.into()),
            #[cfg(x86_vectors)]
            wide: crate::simd::Powers::new(crate::simd::Backend::current(), key),
        }
    }

    #[inline]
    pub(super) fn start(&self) -> Hash<'_> {
        Hash { key: self, sum: Zeroizing::new(0) }
    }
}

/// A hash in progress.
pub(super) struct Hash<'a> {
    key: &'a Key,
    /// The GHASH so far, big-endian.
    sum: Zeroizing<u128>,
}

impl Hash<'_> {
    /// Takes `bytes`, filled up to whole blocks with zeros.
    #[inline]
    pub(super) fn update(&mut self, bytes: &[u8]) {
        let (blocks, tail) = bytes.as_chunks();
        self.blocks(blocks);
        if !tail.is_empty() {
            let mut last = [0; 16];
            last[..tail.len()].copy_from_slice(tail);
            self.blocks(&[last]);
        }
    }

    /// Ends with the lengths of two strings, given in bytes.
    #[inline]
    pub(super) fn finish(mut self, first_len: u64, second_len: u64) -> Block {
        self.blocks(&[(u128::from(first_len) << 67 | u128::from(second_len) << 3).to_be_bytes()]);
        self.sum.to_be_bytes()
    }

    #[inline]
    fn blocks(&mut self, blocks: &[Block]) {
        let [first, rest @ ..] = blocks else { return };
        #[cfg(x86_vectors)]
        if self.key.wide.try_update(&mut self.sum, blocks) {
            return;
        }
        // The crate always starts from zero, so the hash so far goes in with the first block.
        let mut hash = self.key.narrow.clone();
        hash.update(&[xored(*first, self.sum.to_be_bytes()).into()]);
        hash.update(cipher::Array::cast_slice_from_core(rest));
        *self.sum = u128::from_be_bytes(hash.finalize().into());
    }
}
