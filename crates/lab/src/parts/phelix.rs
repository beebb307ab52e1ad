//! Phelix's half block and block.

use bestiary_base::{Error, Result};

/// The state Z.
pub type State = [u32; 5];

/// By how much each of H's ten rounds rotates the word that it has just used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rotations(pub(crate) [u32; 10]);

/// Whether each of H's ten rounds adds, or else XORs.
const ADDS: [bool; 10] = [true, true, false, false, true, false, false, true, true, false];

/// The word that round `r` changes, and the one that it uses for that and then rotates.
pub(crate) const fn words_of_round(r: usize) -> (usize, usize) {
    (r % 5, (r + 3) % 5)
}

impl Rotations {
    /// Those of §3.2.
    pub const PHELIX: Self = Self([15, 25, 9, 10, 17, 30, 13, 20, 11, 5]);

    /// §7.2: others, in the same order, each from 0 to 31.
    pub fn new(counts: [u32; 10]) -> Result<Self> {
        match counts.iter().find(|&&count| count > 31) {
            Some(count) => {
                Err(Error::invalid(format!("a rotation is by 0 to 31 bits, not {count}")))
            }
            None => Ok(Self(counts)),
        }
    }

    /// Round `r`, from 0. The key word is combined in the other way than the round's own.
    #[inline(always)]
    pub(crate) fn round(&self, mut z: State, r: usize, key: u32) -> State {
        let (to, from) = words_of_round(r);
        z[to] = match ADDS[r % 10] {
            true => z[to].wrapping_add(z[from] ^ key),
            false => z[to] ^ z[from].wrapping_add(key),
        };
        z[from] = z[from].rotate_left(self.0[r % 10]);
        z
    }

    /// [`h`], with these rotations.
    pub fn h(&self, state: State, k0: u32, k1: u32) -> State {
        let keys = [k0, 0, 0, 0, 0, k1, 0, 0, 0, 0];
        (0..10).fold(state, |z, r| self.round(z, r, keys[r]))
    }

    /// [`block`], with these rotations.
    pub fn block(&self, z: State, x: [u32; 2], plaintext: u32, old: u32) -> (State, u32) {
        let y = self.h(z, 0, x[0]);
        (self.h(y, plaintext, x[1]), y[4].wrapping_add(old))
    }
}

/// §3.2: the function H.
pub fn h(state: State, k0: u32, k1: u32) -> State {
    Rotations::PHELIX.h(state, k0, k1)
}

/// §3.2: one block, from the state Z, the key words X_{i,0} and X_{i,1}, the plaintext word and the
/// old state word. Returns the next state and the keystream word.
pub fn block(z: State, x: [u32; 2], plaintext: u32, old: u32) -> (State, u32) {
    Rotations::PHELIX.block(z, x, plaintext, old)
}
