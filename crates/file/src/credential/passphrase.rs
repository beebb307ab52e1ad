//! Passphrases, and their stretching by Argon2id.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::{Arc, Mutex};

use lru::LruCache;
use subtle::ConstantTimeEq;
use unicode_normalization::UnicodeNormalization;
use zeroize::Zeroizing;

use super::{Secret, text};
use crate::work::Wait;
use crate::{Error, ErrorKind, Result, locked, opaque};

/// Argon2id's parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Cost {
    pub(crate) memory_kib: u32,
    pub(crate) passes: u32,
    pub(crate) lanes: u32,
}

impl Cost {
    pub(crate) fn params(self) -> Option<argon2::Params> {
        let params =
            || argon2::Params::new(self.memory_kib, self.passes, self.lanes, Some(32)).ok();
        (1..=255).contains(&self.lanes).then(params)?
    }

    /// This cost, raised to be no lower than `other` in memory or in passes. Lanes do not change the work.
    pub(crate) fn at_least(self, other: Self) -> Self {
        Self {
            memory_kib: self.memory_kib.max(other.memory_kib),
            passes: self.passes.max(other.passes),
            lanes: other.lanes,
        }
    }
}

/// A passphrase. Spaces count, and composed and decomposed accents are the same.
///
/// It and its clones remember what they have stretched, so opening a file again is quick.
#[derive(Clone)]
pub struct Passphrase(Arc<Stretcher>);
opaque!(Passphrase);

/// Keys by their cost and salt. They are boxed, so that the cache leaves no copies as it moves them.
type Stretched = LruCache<(Cost, [u8; 16]), Box<Secret>>;

struct Stretcher {
    text: Zeroizing<String>,
    known: Mutex<Stretched>,
}

/// In constant time, for passphrases of one length.
impl PartialEq for Passphrase {
    fn eq(&self, other: &Self) -> bool {
        self.0.text.as_bytes().ct_eq(other.0.text.as_bytes()).into()
    }
}

/// How many stretched keys a passphrase remembers.
const REMEMBERED: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

impl Passphrase {
    /// Takes any text but the empty one.
    pub fn new(text: &str) -> Result<Self> {
        if text.is_empty() {
            return Err(Error::invalid("the passphrase is empty"));
        }
        // Normalising at most triples the length. So the string never has to grow, which would
        // leave an unwiped copy behind.
        let mut normal = Zeroizing::new(String::with_capacity(3 * text.len()));
        normal.extend(text.nfc());
        Ok(Self(Arc::new(Stretcher { text: normal, known: LruCache::sparse(REMEMBERED).into() })))
    }

    /// Reads a file of one line: UTF-8, or UTF-16 with a byte order mark. Line endings after it are
    /// not part of the passphrase.
    pub fn read_file(path: impl AsRef<Path>) -> Result<Self> {
        let text = text::read_file(path.as_ref(), "passphrase")?;
        let line = text.trim_end_matches(['\r', '\n']);
        if line.contains(['\r', '\n']) {
            return Err(Error::invalid("the passphrase file has more than one line"));
        }
        Self::new(line)
    }

    /// Argon2id, or what it gave before.
    pub(crate) fn stretch(&self, cost: Cost, salt: &[u8; 16], wait: &Wait) -> Result<Secret> {
        // Boxed, so that the way back from another thread leaves no copy of the key.
        let (this, salt) = (self.clone(), *salt);
        wait.run(move || this.stretch_here(cost, &salt).map(Box::new)).map(|key| (*key).clone())
    }

    /// The lock is held throughout, so that threads opening one file stretch once.
    fn stretch_here(&self, cost: Cost, salt: &[u8; 16]) -> Result<Secret> {
        let mut known = locked(&self.0.known);
        if let Some(key) = known.get(&(cost, *salt)) {
            return Ok((**key).clone());
        }
        let params =
            cost.params().ok_or_else(|| Error::invalid("the Argon2id cost is not valid"))?;
        let mut memory = Zeroizing::new(Vec::new());
        memory.try_reserve_exact(params.block_count()).map_err(|_| {
            Error::new(
                ErrorKind::Limit,
                format!("cannot get {} KiB of memory for the passphrase", cost.memory_kib),
            )
        })?;
        memory.resize(params.block_count(), argon2::Block::new());
        let mut key = Secret::default();
        argon2::Argon2::new(argon2::Algorithm::Argon2id, argon2::Version::V0x13, params)
            .hash_password_into_with_memory(self.0.text.as_bytes(), salt, &mut *key, &mut *memory)
            .map_err(|error| Error::invalid(format!("cannot stretch the passphrase: {error}")))?;
        known.put((cost, *salt), Box::new(key.clone()));
        Ok(key)
    }
}

#[test]
fn a_passphrase_is_stretched_once_for_each_salt() {
    let (passphrase, cost) =
        (Passphrase::new("words").unwrap(), Cost { memory_kib: 8, passes: 1, lanes: 1 });
    let [a, b, again] =
        [1, 2, 1].map(|salt| passphrase.clone().stretch_here(cost, &[salt; 16]).unwrap());
    assert!(a == again && a != b);
    assert_eq!(locked(&passphrase.0.known).len(), 2);
}
