//! §11.4: a random generator from Twofish.

use cipher::KeyInit;

use super::Twofish;
use crate::keystream::random_generator;
use crate::modes::Ctr;
use crate::secret::opaque;

/// A deterministic random generator, through the `rand_core` traits.
///
/// The paper names no construction. This is the library's choice: the keystream of Twofish-256-CTR
/// under the seed, from the zero counter. It never rekeys, so whoever learns its state learns its
/// past output too.
#[derive(Clone)]
pub struct TwofishRng(Ctr);
opaque!(TwofishRng);
random_generator!(TwofishRng);

impl rand_core::SeedableRng for TwofishRng {
    type Seed = [u8; 32];

    fn from_seed(seed: [u8; 32]) -> Self {
        let seed = zeroize::Zeroizing::new(seed);
        Self(Ctr::new(Twofish::new((&*seed).into()), &[0; 16]))
    }
}
