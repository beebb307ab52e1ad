//! Stands in for the vector back end on targets that have none.

use super::Kernel;

pub(super) const EXISTS: bool = false;

/// Has no values, so the vector arm of every dispatch is compiled away.
#[derive(Clone, Copy)]
pub(crate) enum Cpu {}

impl Cpu {
    pub(super) fn detect() -> Option<Self> {
        None
    }

    pub(super) fn name(self) -> &'static str {
        match self {}
    }

    pub(super) fn run<K: Kernel>(self, _: K) -> K::Output {
        match self {}
    }
}

/// Only x86-64 has been tuned with hints to the optimiser.
pub(super) use core::convert::identity as pin;
