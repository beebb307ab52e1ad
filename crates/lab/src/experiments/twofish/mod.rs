//! The Twofish paper's tables, in its section 7, and its attacks, in section 8.

pub(super) mod differential;
pub(super) mod mds;
pub(super) mod slide;
pub(super) mod tables;

use crate::parts::twofish::Twofish;

/// A block as its four words.
type Words = [u32; 4];

/// All that an attack may do with the cipher: have texts of its choice encrypted.
struct Oracle<'a> {
    cipher: &'a Twofish,
    texts: u64,
}

impl<'a> Oracle<'a> {
    fn new(cipher: &'a Twofish) -> Self {
        Self { cipher, texts: 0 }
    }

    fn encrypt(&mut self, plaintexts: impl IntoIterator<Item = Words>) -> Vec<Words> {
        let block = |[a, b, c, d]: Words| {
            (u128::from(a) | u128::from(b) << 32 | u128::from(c) << 64 | u128::from(d) << 96)
                .to_le_bytes()
        };
        let mut blocks = Vec::from_iter(plaintexts.into_iter().map(block));
        self.cipher.encrypt_blocks(&mut blocks);
        self.texts += blocks.len() as u64;
        let words =
            |block: [u8; 16]| std::array::from_fn(|i| u32::from_le_bytes(block.as_chunks().0[i]));
        blocks.into_iter().map(words).collect()
    }
}

/// The list S, from the key of each S-box.
fn list_of<const K: usize>(keys: [[u8; K]; 4]) -> [u32; K] {
    std::array::from_fn(|i| u32::from_le_bytes(keys.map(|key| key[i])))
}
