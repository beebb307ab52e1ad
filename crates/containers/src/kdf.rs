//! Stretching a passphrase, within limits on what a header may demand.

use std::fmt;

use bestiary_base::{Error, ErrorKind, Result};
use zeroize::Zeroizing;

use crate::bytes::over_limit;
use crate::hash::Hash;

/// About a minute of SHA-256 on a fast machine, where cryptsetup asks for two seconds.
pub(crate) const MAX_ITERATIONS: u64 = 200_000_000;
/// cryptsetup's own limit.
const MAX_MEMORY_KIB: u64 = 4 << 20;
/// Memory times passes: 256 GiB.
const MAX_TRAFFIC_KIB: u64 = 256 << 20;
const MAX_LANES: u64 = 64;

/// A key derivation whose cost is within the limits.
#[derive(Clone)]
pub(crate) enum Kdf {
    Pbkdf2(Hash, u32),
    Argon2(argon2::Algorithm, argon2::Params),
}

impl Kdf {
    pub(crate) fn pbkdf2(hash: Hash, iterations: u64) -> Result<Self> {
        over_limit("the number of PBKDF2 iterations", iterations, MAX_ITERATIONS)?;
        match iterations {
            0 => Err(Error::damaged("the header asks for PBKDF2 with no iterations")),
            _ => Ok(Self::Pbkdf2(hash, iterations as u32)),
        }
    }

    pub(crate) fn argon2(
        algorithm: argon2::Algorithm,
        memory_kib: u64,
        passes: u64,
        lanes: u64,
    ) -> Result<Self> {
        over_limit("Argon2's memory in KiB", memory_kib, MAX_MEMORY_KIB)?;
        over_limit(
            "Argon2's memory in KiB times its passes",
            memory_kib.max(1).saturating_mul(passes),
            MAX_TRAFFIC_KIB,
        )?;
        over_limit("the number of Argon2's lanes", lanes, MAX_LANES)?;
        let params = argon2::Params::new(memory_kib as u32, passes as u32, lanes as u32, None);
        Ok(Self::Argon2(algorithm, params.map_err(invalid_argon2)?))
    }

    pub(crate) fn is_memory_hard(&self) -> bool {
        matches!(self, Self::Argon2(..))
    }

    /// The same function at its least cost, if that is `wanted`.
    pub(crate) fn cheapened(self, wanted: bool) -> Self {
        match self {
            Self::Pbkdf2(hash, _) if wanted => Self::Pbkdf2(hash, 1),
            Self::Argon2(algorithm, _) if wanted => {
                Self::argon2(algorithm, 8, 1, 1).expect("that is valid")
            }
            same => same,
        }
    }

    pub(crate) fn derive(
        &self,
        secret: &[u8],
        salt: &[u8],
        len: usize,
    ) -> Result<Zeroizing<Vec<u8>>> {
        let mut key = Zeroizing::new(vec![0; len]);
        match self {
            Self::Pbkdf2(hash, iterations) => hash.pbkdf2(secret, salt, *iterations, &mut key),
            Self::Argon2(algorithm, params) => {
                let mut memory = Zeroizing::new(Vec::new());
                memory.try_reserve_exact(params.block_count()).map_err(|_| {
                    let message =
                        format!("cannot get {} KiB of memory for Argon2", params.m_cost());
                    Error::new(ErrorKind::Limit, message)
                })?;
                memory.resize(params.block_count(), argon2::Block::new());
                argon2::Argon2::new(*algorithm, argon2::Version::V0x13, params.clone())
                    .hash_password_into_with_memory(secret, salt, &mut key, &mut *memory)
                    .map_err(invalid_argon2)?;
            }
        }
        Ok(key)
    }
}

fn invalid_argon2(error: argon2::Error) -> Error {
    Error::damaged(format!("the header's Argon2 parameters are not valid: {error}"))
}

impl fmt::Display for Kdf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pbkdf2(hash, iterations) => {
                write!(f, "PBKDF2 with {}, {iterations} iterations", hash.name)
            }
            Self::Argon2(algorithm, p) => {
                write!(
                    f,
                    "{algorithm}, {} KiB, {} passes, {} lanes",
                    p.m_cost(),
                    p.t_cost(),
                    p.p_cost()
                )
            }
        }
    }
}
