//! The nonces that the values of a column have come with, so that no two values share a keystream.

use std::collections::{BTreeMap, HashSet};

use crate::mode::Mode;
use crate::{Algorithm, Counter, Design, Parameters};

pub(crate) enum Used {
    Nonces(HashSet<Vec<u8>>),
    /// In CTR a value uses a run of counter blocks, so nonces can differ and still collide. This maps the first
    /// block of each run to its last.
    Runs(BTreeMap<u128, u128>, Counter),
}

impl Used {
    pub(crate) fn new(algorithm: &Algorithm, p: &Parameters<'_>) -> Self {
        match algorithm.design {
            Design::Twofish(Mode::Ctr) => {
                Self::Runs(BTreeMap::new(), p.counter.unwrap_or(Counter::BigEndian))
            }
            _ => Self::Nonces(HashSet::new()),
        }
    }

    /// Records a value of `len` bytes, and returns whether its keystream is its own.
    pub(crate) fn claim(&mut self, nonce: &[u8], len: usize) -> bool {
        let (runs, first) = match (self, nonce.try_into()) {
            (Self::Nonces(nonces), _) => return nonces.insert(nonce.into()),
            (Self::Runs(runs, Counter::LittleEndian), Ok(block)) => {
                (runs, u128::from_le_bytes(block))
            }
            (Self::Runs(runs, _), Ok(block)) => (runs, u128::from_be_bytes(block)),
            // The cipher refuses a nonce of another length.
            (Self::Runs(..), Err(_)) => return true,
        };
        let (last, wraps) = first.overflowing_add((len.saturating_sub(1) / 16) as u128);
        let pieces: &[_] = if wraps { &[(first, u128::MAX), (0, last)] } else { &[(first, last)] };
        let is_free = pieces.iter().all(|&(first, last)| {
            runs.range(..=last).next_back().is_none_or(|(_, &end)| end < first)
        });
        if is_free {
            runs.extend(pieces.iter().copied());
        }
        is_free
    }
}
