//! The lengths that a key or a nonce may have.

use std::fmt;

/// The lengths, in bytes, that a key or a nonce may have. It displays as `16`, `1-32` or the like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lengths {
    /// The shortest.
    pub min: usize,
    /// The longest, if there is a limit.
    pub max: Option<usize>,
    /// How far each is from the next.
    pub step: usize,
    /// The customary one.
    pub usual: usize,
}

impl Lengths {
    pub(crate) const fn between(min: usize, max: usize, usual: usize) -> Option<Self> {
        Some(Self { min, max: Some(max), step: 1, usual })
    }

    pub(crate) const fn exactly(len: usize) -> Option<Self> {
        Self::between(len, len, len)
    }

    pub(crate) const fn at_least(min: usize, usual: usize) -> Option<Self> {
        Some(Self { min, max: None, step: 1, usual })
    }
}

impl fmt::Display for Lengths {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match (self.min, self.max) {
            (0, None) => "any".into(),
            (min, None) => format!("{min} or more"),
            (min, Some(max)) if min < max && self.step == 1 => format!("{min}-{max}"),
            (min, Some(max)) => {
                Vec::from_iter((min..=max).step_by(self.step).map(|len| len.to_string())).join(", ")
            }
        })
    }
}
