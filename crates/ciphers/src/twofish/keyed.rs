//! Twofish with every choice the paper offers: keying option, round count and family key.

use core::fmt;

use zeroize::{ZeroizeOnDrop, Zeroizing};

use super::feistel::Subkeys;
use super::keying::Keying;
use super::schedule::Key;
use super::{Block, ConstantTime, swar};
use crate::Error;
use crate::counter::Counter;
use crate::secret::{opaque, xor};
use crate::simd::{Backend, Tables};

/// Twofish under the keying option `K`, with room for the subkeys of `MAX_ROUNDS` rounds.
///
/// ```
/// use bestiary_ciphers::twofish::{ConstantTime, FamilyKey, Full, Keyed};
///
/// let fast_in_serial_modes = Keyed::<Full>::with_key(b"sixteen byte key")?;
/// let family = FamilyKey::new(&[7; 32])?;
/// let private = Keyed::<ConstantTime, 24>::variant(b"sixteen byte key", 24, Some(&family))?;
/// # Ok::<(), bestiary_ciphers::Error>(())
/// ```
#[derive(Clone)]
pub struct Keyed<K, const MAX_ROUNDS: usize = 16> {
    sboxes: K,
    whitening: Zeroizing<[u32; 8]>,
    round_keys: Zeroizing<[[u32; 2]; MAX_ROUNDS]>,
    rounds: usize,
    /// This leaves no padding if `MAX_ROUNDS` is a multiple of 8.
    _fill: [u8; Tables::fill_len(32 + size_of::<usize>())],
}

impl<K: Keying, const MAX_ROUNDS: usize> Keyed<K, MAX_ROUNDS> {
    /// Standard Twofish, with a key of 1 to 32 bytes (§4.3.1).
    pub fn with_key(key: &[u8]) -> Result<Self, Error> {
        const { assert!(MAX_ROUNDS >= 16, "standard Twofish has 16 rounds") };
        Self::variant(key, 16, None)
    }

    /// Twofish with 1 to 124 rounds (§11.7), and as Twofish-FK if there is a `family` (§11.8).
    /// Nothing else is known to implement either, and the designers warn against fewer than 16.
    pub fn variant(key: &[u8], rounds: usize, family: Option<&FamilyKey>) -> Result<Self, Error> {
        // The input 2i + 1 of the last subkey must fit in a byte.
        Error::check((1..=124).contains(&rounds), "round count", "1 to 124", rounds)?;
        Error::check(rounds <= MAX_ROUNDS, "round count", "at most MAX_ROUNDS", rounds)?;
        let mut key = Key::extend(key)?;
        if let Some(family) = family {
            xor(key.bytes(), &*family.t0);
        }
        let mut whitening = Zeroizing::new([0; 8]);
        let mut round_keys = Zeroizing::new([[0; 2]; MAX_ROUNDS]);
        key.expand(Backend::current(), rounds + 4, |i, mut pair| {
            if let Some(family) = family {
                let mask = family.t2_to_t4[i.min(4)];
                pair = [pair[0] ^ mask[0], pair[1] ^ mask[1]];
            }
            match i.checked_sub(4) {
                None => whitening.as_chunks_mut().0[i] = pair,
                Some(round) => round_keys[round] = pair,
            }
        });
        if let Some(family) = family {
            // Step 2(c): T1 goes on top of T0, which cancels FK. §11.8.1 disagrees; 2(c) wins.
            xor(key.bytes(), &*family.t1);
            key.bytes().as_chunks_mut().0.iter_mut().for_each(|group| *group = swar::q0(*group));
        }
        Ok(Self { sboxes: K::new(key.sbox_key()), whitening, round_keys, rounds, _fill: [0; _] })
    }

    #[inline(always)]
    fn subkeys(&self) -> Subkeys<'_> {
        Subkeys { whitening: &self.whitening, rounds: &self.round_keys[..self.rounds] }
    }

    #[inline(always)]
    pub(super) fn has_wide_batches(&self) -> bool {
        self.sboxes.has_wide_batches()
    }

    #[inline(always)]
    pub(super) fn crypt_block<const DECRYPT: bool>(&self, block: &mut Block) {
        self.sboxes.crypt_block::<DECRYPT>(self.subkeys(), block);
    }

    pub(super) fn crypt_blocks<const DECRYPT: bool>(&self, blocks: &mut [Block]) {
        self.sboxes.crypt_blocks::<DECRYPT>(self.subkeys(), blocks);
    }

    pub(super) fn apply_counter(&self, counter: Counter, data: &mut [u8]) -> usize {
        self.sboxes.apply_counter(self.subkeys(), counter, data)
    }
}

impl<K, const MAX_ROUNDS: usize> fmt::Debug for Keyed<K, MAX_ROUNDS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Keyed { ... }")
    }
}

impl<K: Keying, const MAX_ROUNDS: usize> ZeroizeOnDrop for Keyed<K, MAX_ROUNDS> {}

/// §11.8, step 1: a family key of Twofish-FK, prepared once for any number of keys.
#[derive(Clone)]
pub struct FamilyKey {
    t0: Zeroizing<[u8; 32]>,
    t1: Zeroizing<[u8; 32]>,
    /// T2, T3 and T4 as pairs of words, in the order of the subkeys that they mask.
    t2_to_t4: Zeroizing<[[u32; 2]; 5]>,
}
opaque!(FamilyKey);

impl FamilyKey {
    /// Takes exactly 32 bytes. No family key, not even zeros, gives plain Twofish.
    pub fn new(family_key: &[u8]) -> Result<Self, Error> {
        Error::check(family_key.len() == 32, "family key length", "32 bytes", family_key.len())?;
        let mut e = Zeroizing::new([0, 1, 2, 3, 4].map(u128::to_le_bytes));
        Keyed::<ConstantTime>::with_key(family_key)?.crypt_blocks::<false>(&mut *e);
        let (first, rest) = e.as_flattened().split_at(32);
        let word = |i: usize| u32::from_le_bytes(rest.as_chunks().0[i]);
        Ok(Self {
            t0: core::array::from_fn(|i| family_key[i]).into(),
            t1: core::array::from_fn(|i| family_key[i] ^ first[i]).into(),
            t2_to_t4: core::array::from_fn(|i| [word(2 * i), word(2 * i + 1)]).into(),
        })
    }
}
