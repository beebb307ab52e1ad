//! Twofish's q, h and g, and the simplified ciphers that its section 8 attacks.

use bestiary_base::{Error, Result};
use bestiary_ciphers::twofish::{Keyed, Zero};
use bestiary_twins::twofish as twin;

/// §4.3.5: the fixed permutation q0.
pub fn q0(x: u8) -> u8 {
    twin::q(0, x)
}

/// §4.3.5: the fixed permutation q1.
pub fn q1(x: u8) -> u8 {
    twin::q(1, x)
}

fn check_list(list: &[u32]) -> Result<()> {
    match list.len() {
        2..=4 => Ok(()),
        len => Err(Error::invalid(format!("the list has 2, 3 or 4 words, not {len}"))),
    }
}

/// §4.3.2: the function h, under a list of 2, 3 or 4 words.
pub fn h(x: u32, list: &[u32]) -> Result<u32> {
    check_list(list).map(|()| twin::h(x, list))
}

/// A key schedule whose parts can be read and taken away.
#[derive(Clone)]
pub struct Twofish(twin::Twofish);

impl Twofish {
    /// Takes a key of 1 to 32 bytes, and 1 to 124 rounds.
    pub fn new(key: &[u8], rounds: usize) -> Result<Self> {
        Keyed::<Zero, 128>::variant(key, rounds, None)?;
        Ok(Self(twin::Twofish::new(key, rounds)))
    }

    /// Leaves out the XOR of K_0 to K_3.
    pub fn without_input_whitening(mut self) -> Self {
        self.0.k[..4].fill(0);
        self
    }

    /// Leaves out the XOR of K_4 to K_7.
    pub fn without_output_whitening(mut self) -> Self {
        self.0.k[4..8].fill(0);
        self
    }

    /// §8.10.1: fixes the S-boxes, by putting a known list of 2, 3 or 4 words in place of S.
    pub fn with_fixed_sboxes(mut self, s: &[u32]) -> Result<Self> {
        check_list(s)?;
        self.0.s = s.to_vec();
        Ok(self)
    }

    /// The words K_j.
    pub fn subkeys(&self) -> &[u32] {
        &self.0.k
    }

    /// The list S, from S_{k−1} down to S_0.
    pub fn sbox_key(&self) -> &[u32] {
        &self.0.s
    }

    /// §4.2: the function g.
    pub fn g(&self, x: u32) -> u32 {
        twin::h(x, &self.0.s)
    }

    /// Encrypts one block.
    pub fn encrypt(&self, block: [u8; 16]) -> [u8; 16] {
        self.0.encrypt(&block).try_into().expect("a block gives a block")
    }

    /// Decrypts one block.
    pub fn decrypt(&self, block: [u8; 16]) -> [u8; 16] {
        self.0.decrypt(&block).try_into().expect("a block gives a block")
    }
}
