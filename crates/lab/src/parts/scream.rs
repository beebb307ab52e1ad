//! Scream's round function.

use bestiary_twins::scream::{Scream, Variant};

/// §2: the function F, with its S-boxes.
pub struct RoundFunction(Scream);

impl RoundFunction {
    /// Scream's, whose S-boxes come from its key.
    pub fn keyed(key: &[u8; 16]) -> Self {
        Self(Scream::new(Variant::Scream, key))
    }

    /// That of Scream-0 and Scream-F, with Rijndael's S-box.
    pub fn fixed() -> Self {
        Self(Scream::new(Variant::Scream0, &[0; 16]))
    }

    /// The S-box S_1.
    pub fn s1(&self) -> &[u8; 256] {
        &self.0.s1
    }

    /// F(x).
    pub fn apply(&self, x: [u8; 16]) -> [u8; 16] {
        self.0.f(x)
    }
}
