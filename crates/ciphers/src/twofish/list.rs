//! The key material that the function h takes.

use zeroize::Zeroize;

/// §4.3.2: a list L of two, three or four words, the second argument of h.
#[derive(Clone)]
pub struct List {
    words: [[u8; 4]; 4],
    k: usize,
}

impl List {
    /// A list of `k` words.
    pub(super) fn new(k: usize, word: impl Fn(usize) -> [u8; 4]) -> Self {
        let mut list = Self { words: [[0; 4]; 4], k };
        for i in 0..k {
            list.words[i] = word(i);
        }
        list
    }

    /// L_0 to L_{k-1}, as bytes.
    #[inline(always)]
    pub(super) fn words(&self) -> &[[u8; 4]] {
        &self.words[..self.k]
    }
}

impl Drop for List {
    fn drop(&mut self) {
        self.words.zeroize();
    }
}
