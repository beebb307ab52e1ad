//! Twofish with parts that can be read, replaced and taken away.

use std::array::from_fn;

use bestiary_base::{Error, Result};
use bestiary_ciphers::twofish::{Keyed, Zero};
use bestiary_twins::twofish as twin;

use super::{MDS_COLUMNS, Q, Sbox, check_list, listed_sbox, through};

/// One block spends most of a round waiting for its look-ups, so this many take turns.
const WAYS: usize = 3;

/// Twofish, or one of the simplified ciphers of its section 8.
#[derive(Clone)]
pub struct Twofish {
    k: Vec<u32>,
    s: Vec<u32>,
    sboxes: [Sbox; 4],
    /// The S-boxes, joined with the MDS matrix.
    columns: Box<[[u32; 256]; 4]>,
    has_rotations: bool,
}

impl Twofish {
    /// Takes a key of 1 to 32 bytes, and 1 to 124 rounds.
    pub fn new(key: &[u8], rounds: usize) -> Result<Self> {
        Keyed::<Zero, 128>::variant(key, rounds, None)?;
        let twin::Twofish { k, s } = twin::Twofish::new(key, rounds);
        let (sboxes, columns) = ([[0; 256]; 4], Box::new([[0; 256]; 4]));
        Ok(Self { k, s, sboxes, columns, has_rotations: true }.with_q(&Q))
    }

    /// Leaves out the XOR of K_0 to K_3.
    pub fn without_input_whitening(mut self) -> Self {
        self.k[..4].fill(0);
        self
    }

    /// Leaves out the XOR of K_4 to K_7.
    pub fn without_output_whitening(mut self) -> Self {
        self.k[4..8].fill(0);
        self
    }

    /// §8.10.2: leaves out every subkey, so that the whole key is in the S-boxes.
    pub fn without_subkeys(mut self) -> Self {
        self.k.fill(0);
        self
    }

    /// §8.8: sets the words K_j. There are eight for the whitening, and two for each round.
    pub fn with_subkeys(self, k: &[u32]) -> Result<Self> {
        if k.len() != self.k.len() {
            let (rounds, needed, given) = (self.rounds(), self.k.len(), k.len());
            return Err(Error::invalid(format!(
                "{rounds} rounds take {needed} subkeys, not {given}"
            )));
        }
        Ok(Self { k: k.to_vec(), ..self })
    }

    /// §8.10.3: leaves out the rotations by one bit. F still rotates its second word by a byte.
    pub fn without_rotations(self) -> Self {
        Self { has_rotations: false, ..self }
    }

    /// §8.10.1: fixes the S-boxes, by putting a known list of 2, 3 or 4 words in place of S.
    pub fn with_fixed_sboxes(self, s: &[u32]) -> Result<Self> {
        check_list(s).map(|()| Self { s: s.to_vec(), ..self }.with_q(&Q))
    }

    /// §8.10.3: makes the S-boxes from S and these in place of q0 and q1. They need not be permutations.
    /// The subkeys stay as they are.
    pub fn with_q(self, q: &[Sbox; 2]) -> Self {
        let sboxes = from_fn(|j| from_fn(|x| listed_sbox(q, j, &self.s, x as u8)));
        self.with_sboxes(&sboxes)
    }

    /// Uses these S-boxes, whatever S is. They need not be permutations.
    pub fn with_sboxes(mut self, sboxes: &[Sbox; 4]) -> Self {
        *self.columns = from_fn(|j| sboxes[j].map(|y| MDS_COLUMNS[j][usize::from(y)]));
        Self { sboxes: *sboxes, ..self }
    }

    /// How many rounds it has.
    pub fn rounds(&self) -> usize {
        self.k.len() / 2 - 4
    }

    /// Whether it has the rotations by one bit.
    pub fn has_rotations(&self) -> bool {
        self.has_rotations
    }

    /// The words K_j.
    pub fn subkeys(&self) -> &[u32] {
        &self.k
    }

    /// The list S, from S_{k−1} down to S_0.
    pub fn sbox_key(&self) -> &[u32] {
        &self.s
    }

    /// The S-boxes s_0 to s_3.
    pub fn sboxes(&self) -> &[Sbox; 4] {
        &self.sboxes
    }

    /// §4.2: the function g.
    #[inline(always)]
    pub fn g(&self, x: u32) -> u32 {
        through(&self.columns, x)
    }

    /// §4.1: the function F of a round, counted from 0.
    pub fn f(&self, r: [u32; 2], round: usize) -> Result<[u32; 2]> {
        let key = self.round_keys().get(round).ok_or_else(|| {
            Error::invalid(format!("the rounds are 0 to {}, not {round}", self.rounds() - 1))
        })?;
        Ok(self.keyed_f(r, key))
    }

    fn round_keys(&self) -> &[[u32; 2]] {
        self.k[8..].as_chunks().0
    }

    #[inline(always)]
    fn keyed_f(&self, [r0, r1]: [u32; 2], key: &[u32; 2]) -> [u32; 2] {
        let (t0, t1) = (self.g(r0), self.g(r1.rotate_left(8)));
        let sum = t0.wrapping_add(t1);
        [sum.wrapping_add(key[0]), sum.wrapping_add(t1).wrapping_add(key[1])]
    }

    /// Encrypts one block.
    pub fn encrypt(&self, mut block: [u8; 16]) -> [u8; 16] {
        self.encrypt_blocks(std::slice::from_mut(&mut block));
        block
    }

    /// Decrypts one block.
    pub fn decrypt(&self, mut block: [u8; 16]) -> [u8; 16] {
        self.decrypt_blocks(std::slice::from_mut(&mut block));
        block
    }

    /// Encrypts each block in place.
    pub fn encrypt_blocks(&self, blocks: &mut [[u8; 16]]) {
        self.crypt::<false>(blocks);
    }

    /// Decrypts each block in place.
    pub fn decrypt_blocks(&self, blocks: &mut [[u8; 16]]) {
        self.crypt::<true>(blocks);
    }

    fn crypt<const DECRYPT: bool>(&self, blocks: &mut [[u8; 16]]) {
        match self.has_rotations {
            true => self.crypt_rotating::<DECRYPT, 1>(blocks),
            false => self.crypt_rotating::<DECRYPT, 0>(blocks),
        }
    }

    fn crypt_rotating<const DECRYPT: bool, const BY: u32>(&self, blocks: &mut [[u8; 16]]) {
        let (groups, rest) = blocks.as_chunks_mut::<WAYS>();
        groups.iter_mut().for_each(|group| self.side_by_side::<DECRYPT, BY, WAYS>(group));
        rest.iter_mut()
            .for_each(|block| self.side_by_side::<DECRYPT, BY, 1>(std::array::from_mut(block)));
    }

    /// §4, on `N` blocks, with rotations `BY` so many bits.
    #[inline(always)]
    fn side_by_side<const DECRYPT: bool, const BY: u32, const N: usize>(
        &self,
        blocks: &mut [[u8; 16]; N],
    ) {
        let (first, last) = if DECRYPT { (4, 0) } else { (0, 4) };
        let mut states: [[u32; 4]; N] = blocks.map(|block| {
            from_fn(|i| u32::from_le_bytes(block.as_chunks().0[i]) ^ self.k[first + i])
        });
        let mut keys = self.round_keys().iter();
        while let Some(key) = if DECRYPT { keys.next_back() } else { keys.next() } {
            for state in &mut states {
                let [r0, r1, r2, r3] = *state;
                let [f0, f1] = self.keyed_f([r0, r1], key);
                *state = match DECRYPT {
                    false => [(r2 ^ f0).rotate_right(BY), r3.rotate_left(BY) ^ f1, r0, r1],
                    true => [r2.rotate_left(BY) ^ f0, (r3 ^ f1).rotate_right(BY), r0, r1],
                };
            }
        }
        for (block, r) in blocks.iter_mut().zip(states) {
            for (i, bytes) in block.as_chunks_mut().0.iter_mut().enumerate() {
                *bytes = (r[(i + 2) % 4] ^ self.k[last + i]).to_le_bytes();
            }
        }
    }
}
