//! Py's state and its step.

use bestiary_base::{Error, Result};
use bestiary_catalog::Parameters;
use bestiary_twins::py as twin;

/// The state of one of the six ciphers.
#[derive(Clone)]
pub struct Py(twin::Py);

impl Py {
    /// The state after the key and IV set-up of `py`, `py6`, `pypy`, `tpy`, `tpy6` or `tpypy`.
    pub fn new(variant: &str, key: &[u8], iv: &[u8]) -> Result<Self> {
        let (algorithm, mut p) = (bestiary_catalog::find(variant)?, Parameters::default());
        if !algorithm.name().contains("py") {
            return Err(Error::invalid(format!("{} is not of the Py family", algorithm.name())));
        }
        (p.key, p.nonce) = (Some(key), Some(iv));
        algorithm.check(&p)?;
        Ok(Self(twin::Py::new(twin::Variant::named(algorithm.name()), key, iv)))
    }

    /// The permutation P, the words of Y from Y\[−3\] on, and s.
    pub fn state(&self) -> (&[u8], &[u32], u32) {
        (&self.0.p, &self.0.y, self.0.s)
    }

    /// Replaces the state by another of the same size. P's entries must be less than their number.
    pub fn set_state(&mut self, p: &[u8], y: &[u32], s: u32) -> Result<()> {
        let n = self.0.p.len();
        if (p.len(), y.len()) != (n, n + 4) || p.iter().any(|&entry| usize::from(entry) >= n) {
            return Err(Error::invalid(format!(
                "P has {n} entries below {n}, and Y has {} words",
                n + 4
            )));
        }
        (self.0.p, self.0.y, self.0.s) = (p.to_vec(), y.to_vec(), s);
        Ok(())
    }

    /// §3: takes one step, and returns its two output words. Pypy uses only the second.
    pub fn step(&mut self) -> [u32; 2] {
        self.0.step()
    }
}
