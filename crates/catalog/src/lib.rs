//! Every algorithm by name, with its checks and warnings. It knows nothing of files.
//!
//! Programs use this as `bestiary::catalog`. Whatever is not there may change in any version.

mod encoding;
pub mod identify;
pub mod in_memory;
pub mod keyed;
mod keystreams;
mod lengths;
pub mod lines;
pub mod many;
pub mod messages;
mod mode;
mod nonces;
mod parameters;
mod phelix;
mod pi;
mod streaming;
mod table;
mod tagged;
mod twofish;
mod unauthenticated;
mod warnings;

use std::fmt;

use bestiary_ciphers::modes::BlockCipher;
pub use bestiary_ciphers::modes::{Padding, ShortBlock};
use bestiary_ciphers::pi::{Params, Variant, Version};
use bestiary_ciphers::{py, scream};

pub use self::lengths::Lengths;
pub use self::parameters::{Counter, Encoding, Keying, Named, Parameters};
pub use self::streaming::{IN_MEMORY_LIMIT, decrypt_last, padding_for};
use bestiary_base::{Error, Result};

/// Every algorithm, Twofish first.
pub fn all() -> &'static [Algorithm] {
    &table::ALGORITHMS
}

/// The algorithm called `name`, in either case. If there is none, the error suggests the nearest.
pub fn find(name: &str) -> Result<&'static Algorithm> {
    let wanted = name.to_lowercase();
    all().iter().find(|algorithm| algorithm.name == wanted).ok_or_else(|| {
        // The start or the end of a name, such as `pi64` or `cbc`, counts as nearer than any typo.
        let distance = |a: &&Algorithm| {
            let part = a.name.starts_with(&wanted) || a.name.ends_with(&wanted);
            let typos = if part { 0 } else { strsim::damerau_levenshtein(&wanted, a.name) };
            (typos, a.standing == Standing::Broken)
        };
        let nearest = all().iter().min_by_key(distance).map_or("", |algorithm| algorithm.name);
        Error::invalid(format!("there is no algorithm {name:?}; did you mean {nearest}?"))
    })
}

/// How far an algorithm can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Standing {
    /// No practical attack is known.
    Unbroken,
    /// Fit for study, not for data that matters.
    Research,
    /// Broken. For study and for old data only.
    Broken,
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Unbroken => "unbroken",
            Self::Research => "research",
            Self::Broken => "broken",
        })
    }
}

/// What an algorithm does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// Encrypts, and detects tampering.
    Authenticated,
    /// Encrypts, and detects nothing.
    Unauthenticated,
    /// A MAC or a hash.
    Digest,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Authenticated => "authenticated",
            Self::Unauthenticated => "unauthenticated",
            Self::Digest => "digest",
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Design {
    Twofish(mode::Mode),
    Pi(Variant, Version),
    Phelix,
    Py(py::Variant),
    Scream(scream::Variant),
}

/// One entry of the catalogue.
pub struct Algorithm {
    name: &'static str,
    design: Design,
    key: Option<Lengths>,
    nonce: Option<Lengths>,
    tag_len: Option<usize>,
    standing: Standing,
    caveat: &'static str,
}

impl fmt::Debug for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Algorithm").field(&self.name).finish()
    }
}

impl Algorithm {
    /// The name that [`find`] takes.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What it does.
    pub fn kind(&self) -> Kind {
        match self.design {
            Design::Twofish(mode) => mode.kind(),
            Design::Pi(..) | Design::Phelix => Kind::Authenticated,
            Design::Py(_) | Design::Scream(_) => Kind::Unauthenticated,
        }
    }

    /// How far it can be trusted.
    pub fn standing(&self) -> Standing {
        self.standing
    }

    /// One line on what is wrong with it, or what to mind in using it.
    pub fn caveat(&self) -> &'static str {
        self.caveat
    }

    /// The lengths of its key, if it has one.
    pub fn key_lengths(&self) -> Option<Lengths> {
        self.key
    }

    /// The lengths of its nonce, if it has one.
    pub fn nonce_lengths(&self) -> Option<Lengths> {
        self.nonce
    }

    /// The bytes in a whole tag or digest, if it has one.
    pub fn tag_len(&self) -> Option<usize> {
        self.tag_len
    }

    /// Whether no branch or address depends on its key or data, unless table keying is asked for.
    /// That is checked for every back end of x86-64, except for GCM's hash on a CPU without AVX and
    /// PCLMULQDQ. It is not checked on any other architecture.
    pub fn is_constant_time(&self) -> bool {
        !matches!(self.design, Design::Py(_) | Design::Scream(_))
    }

    /// The back end that runs one message on this machine.
    pub fn backend(&self) -> &'static str {
        if matches!(self.design, Design::Twofish(_) | Design::Pi(..)) {
            bestiary_ciphers::backend()
        } else {
            "portable"
        }
    }

    /// Refuses a parameter that the algorithm does not have.
    fn admit(&self, p: &Parameters<'_>) -> Result<()> {
        use mode::Mode::{Cbc, Ccm, Cmac, Ctr, Eax, Ecb, Gcm, Ocb, Xts};
        let twofish = matches!(self.design, Design::Twofish(_)) && self.key.is_some();
        let pi = matches!(self.design, Design::Pi(..));
        let short_tag =
            matches!(self.design, Design::Twofish(Gcm | Eax | Ocb | Ccm | Cmac) | Design::Phelix);
        let parameters = [
            ("key", p.key.is_some(), self.key.is_some()),
            ("nonce", p.nonce.is_some() || p.nonce_first, self.nonce.is_some()),
            ("associated data (aad)", p.aad.is_some(), self.kind() == Kind::Authenticated),
            ("secret message number (smn)", p.smn.is_some() || p.with_smn, pi),
            ("family key", p.family_key.is_some(), twofish),
            ("choice of tag bits", p.tag_bits.is_some(), pi || short_tag),
            ("choice of rounds", p.rounds.is_some(), pi || twofish),
            ("width", p.width.is_some(), pi),
            ("padding", p.padding.is_some(), matches!(self.design, Design::Twofish(Ecb | Cbc))),
            ("choice of keying", p.keying.is_some(), twofish),
            ("short block", p.short_block.is_some(), self.design == Design::Twofish(Cbc)),
            ("choice of counter", p.counter.is_some(), self.design == Design::Twofish(Ctr)),
            ("tweak step", p.tweak_step.is_some(), self.design == Design::Twofish(Xts)),
            ("sector size", p.sector_size.is_some(), self.design == Design::Twofish(Xts)),
        ];
        match parameters.into_iter().find(|&(_, given, has)| given && !has) {
            Some((name, ..)) => Err(Error::invalid(format!("{} has no {name}", self.name))),
            None if self.key.is_some() && p.key.is_none() => {
                Err(Error::invalid(format!("{} needs a key", self.name)))
            }
            None if p.short_block.is_some()
                && p.padding.is_some_and(|kind| kind != Padding::None) =>
            {
                Err(Error::invalid("a short last block takes the place of padding; give only one"))
            }
            None => Ok(()),
        }
    }

    /// Fails if the parameters cannot be used, before there is any data to use them on.
    pub fn check(&self, p: &Parameters<'_>) -> Result<()> {
        let front = self.front_nonce(p);
        self.keyed(&Parameters { nonce: p.nonce.or(front.as_deref()), ..*p }).map(drop)
    }
}

/// What bestiary's own crates need of an [`Algorithm`].
pub trait AlgorithmExt {
    /// If this is a mode of Twofish, that mode over another block cipher, which `schedule` makes from a key.
    fn keyed_over<C: BlockCipher + Clone + Send + Sync + 'static>(
        &self,
        p: &Parameters<'_>,
        schedule: impl Fn(&[u8]) -> Result<C>,
    ) -> Result<Option<keyed::Keyed>>;

    /// Runs the key set-up.
    fn keyed(&self, p: &Parameters<'_>) -> Result<keyed::Keyed>;
}

impl AlgorithmExt for Algorithm {
    fn keyed_over<C: BlockCipher + Clone + Send + Sync + 'static>(
        &self,
        p: &Parameters<'_>,
        schedule: impl Fn(&[u8]) -> Result<C>,
    ) -> Result<Option<keyed::Keyed>> {
        let Design::Twofish(mode) = self.design else { return Ok(None) };
        self.admit(p)?;
        twofish::over(mode, p.key.unwrap_or_default(), p, schedule).map(Some)
    }

    fn keyed(&self, p: &Parameters<'_>) -> Result<keyed::Keyed> {
        self.admit(p)?;
        let key = p.key.unwrap_or_default();
        match self.design {
            Design::Twofish(mode) => twofish::keyed(mode, key, p),
            Design::Pi(variant, version) => pi::keyed(Params::new(variant, version), key, p),
            Design::Phelix => phelix::keyed(key, p),
            Design::Py(variant) => keystreams::py(variant, key, p),
            Design::Scream(variant) => keystreams::scream(variant, key),
        }
    }
}
