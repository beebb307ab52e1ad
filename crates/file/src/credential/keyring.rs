//! All that a caller brings to a file's slots.

use bestiary_base::{Cause, Diagnosis};

use super::{Cost, Credential, Role};
use crate::work::Wait;
use crate::{Error, ErrorKind, Result};

/// Credentials, any context, and how much work a passphrase slot may ask for.
#[derive(Clone)]
pub(crate) struct Keyring {
    pub(crate) credentials: Vec<Credential>,
    pub(crate) context: Option<String>,
    /// Which marks the identities make, and ask for.
    pub(crate) role: Role,
    /// The `file_id` that a new file gets, and that an old one must have.
    pub(crate) file_id: Option<[u8; 16]>,
    pub(crate) most_memory_kib: u32,
    pub(crate) most_passes: u32,
    pub(crate) wait: Wait,
}

impl Default for Keyring {
    fn default() -> Self {
        Self {
            credentials: Vec::new(),
            context: None,
            role: Role::File,
            file_id: None,
            most_memory_kib: 1 << 20,
            most_passes: 16,
            wait: Wait::default(),
        }
    }
}

impl Keyring {
    /// Refuses a cost that is over the limits.
    pub(crate) fn allow(&self, cost: Cost) -> Result<Cost> {
        let (asked, most) = if cost.memory_kib > self.most_memory_kib {
            (format!("{} KiB of memory", cost.memory_kib), self.most_memory_kib)
        } else if cost.passes > self.most_passes {
            (format!("{} passes", cost.passes), self.most_passes)
        } else {
            return Ok(cost);
        };
        Err(Error::new(
            ErrorKind::Limit,
            format!("the passphrase slot asks for {asked} of Argon2id, and the limit is {most}"),
        )
        .caused_by(Cause::CostlyPassphrase))
    }
}
