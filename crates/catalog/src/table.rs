//! The catalogue's entries.

use bestiary_ciphers::pi::{Variant as Pi, Version};
use bestiary_ciphers::py::Variant as Py;
use bestiary_ciphers::scream::Variant as Scream;

use crate::Standing::{Broken, Research, Unbroken};
use crate::mode::Mode;
use crate::{Algorithm, Design, Lengths};

const ANY_KEY: Option<Lengths> = Lengths::between(1, 32, 32);
const TWO_KEYS: Option<Lengths> = Some(Lengths { min: 32, max: Some(64), step: 16, usual: 64 });
const BLOCK: Option<Lengths> = Lengths::exactly(16);
const MALLEABLE: &str = "detects no tampering";
const FRESH_NONCE: &str = "a nonce must never repeat";

const fn twofish(
    name: &'static str,
    mode: Mode,
    key: Option<Lengths>,
    nonce: Option<Lengths>,
    caveat: &'static str,
) -> Algorithm {
    let tag_len = if matches!(mode.kind(), crate::Kind::Unauthenticated) { None } else { Some(16) };
    Algorithm {
        name,
        design: Design::Twofish(mode),
        key,
        nonce,
        tag_len,
        standing: Unbroken,
        caveat,
    }
}

const fn pi(name: &'static str, variant: Pi, version: Version) -> Algorithm {
    let params = bestiary_ciphers::pi::Params::new(variant, version);
    let (standing, caveat) = match version {
        Version::V1 => (Broken, "its padding allows forgeries"),
        Version::V2 => (Research, "2.5 of its 3 rounds have been attacked"),
    };
    let (key, nonce, tag_len) = (
        Lengths::exactly(params.key_len()),
        Lengths::exactly(params.pmn_len()),
        Some(params.tag_len()),
    );
    Algorithm { name, design: Design::Pi(variant, version), key, nonce, tag_len, standing, caveat }
}

const fn py(name: &'static str, variant: Py, max_key: usize, max_iv: usize) -> Algorithm {
    let (standing, caveat) = match variant {
        Py::Py | Py::Py6 | Py::Pypy => (Broken, "chosen IVs give away the key"),
        _ => (Research, "academic distinguishers; detects no tampering"),
    };
    Algorithm {
        name,
        design: Design::Py(variant),
        key: Lengths::between(1, max_key, 32),
        nonce: Lengths::between(1, max_iv, 16),
        tag_len: None,
        standing,
        caveat,
    }
}

const fn scream(name: &'static str, variant: Scream) -> Algorithm {
    let (standing, caveat) = match variant {
        Scream::Scream0 => (Broken, "a toy, distinguishable after about 2^44 bytes"),
        _ => (Research, "academic distinguishers; detects no tampering"),
    };
    Algorithm {
        name,
        design: Design::Scream(variant),
        key: BLOCK,
        nonce: BLOCK,
        tag_len: None,
        standing,
        caveat,
    }
}

pub(crate) static ALGORITHMS: [Algorithm; 37] = [
    twofish("twofish-gcm", Mode::Gcm, ANY_KEY, Lengths::at_least(1, 12), FRESH_NONCE),
    twofish("twofish-ocb", Mode::Ocb, ANY_KEY, Lengths::between(1, 15, 12), FRESH_NONCE),
    twofish("twofish-eax", Mode::Eax, ANY_KEY, Lengths::at_least(0, 16), FRESH_NONCE),
    twofish("twofish-ccm", Mode::Ccm, ANY_KEY, Lengths::between(7, 13, 12), FRESH_NONCE),
    twofish(
        "twofish-siv",
        Mode::Siv,
        TWO_KEYS,
        Lengths::at_least(0, 16),
        "with a repeated nonce, or none, it shows equal messages",
    ),
    twofish("twofish-ecb", Mode::Ecb, ANY_KEY, None, "shows equal blocks; detects no tampering"),
    twofish("twofish-cbc", Mode::Cbc, ANY_KEY, BLOCK, MALLEABLE),
    twofish("twofish-cfb", Mode::Cfb, ANY_KEY, BLOCK, MALLEABLE),
    twofish("twofish-cfb8", Mode::Cfb8, ANY_KEY, BLOCK, MALLEABLE),
    twofish("twofish-ofb", Mode::Ofb, ANY_KEY, BLOCK, MALLEABLE),
    twofish(
        "twofish-ofb8",
        Mode::Ofb8,
        ANY_KEY,
        BLOCK,
        "short cycles, so for old data; detects no tampering",
    ),
    twofish("twofish-ctr", Mode::Ctr, ANY_KEY, BLOCK, MALLEABLE),
    twofish("twofish-xts", Mode::Xts, TWO_KEYS, BLOCK, MALLEABLE),
    twofish("twofish-cmac", Mode::Cmac, ANY_KEY, None, "its key should serve nothing else"),
    twofish("twofish-dm", Mode::DaviesMeyer, None, None, "a collision costs only about 2^64 work"),
    pi("pi16-096-v2", Pi::Pi16K096, Version::V2),
    pi("pi16-128-v2", Pi::Pi16K128, Version::V2),
    pi("pi32-128-v2", Pi::Pi32K128, Version::V2),
    pi("pi32-256-v2", Pi::Pi32K256, Version::V2),
    pi("pi64-128-v2", Pi::Pi64K128, Version::V2),
    pi("pi64-256-v2", Pi::Pi64K256, Version::V2),
    pi("pi16-096-v1", Pi::Pi16K096, Version::V1),
    pi("pi16-128-v1", Pi::Pi16K128, Version::V1),
    pi("pi32-128-v1", Pi::Pi32K128, Version::V1),
    pi("pi32-256-v1", Pi::Pi32K256, Version::V1),
    pi("pi64-128-v1", Pi::Pi64K128, Version::V1),
    pi("pi64-256-v1", Pi::Pi64K256, Version::V1),
    Algorithm {
        name: "phelix",
        design: Design::Phelix,
        key: Lengths::between(0, 32, 32),
        nonce: BLOCK,
        tag_len: Some(16),
        standing: Research,
        caveat: "a repeated nonce gives away the key",
    },
    py("tpy", Py::TPy, 256, 64),
    py("tpy6", Py::TPy6, 64, 32),
    py("tpypy", Py::TPypy, 256, 64),
    py("py", Py::Py, 256, 64),
    py("py6", Py::Py6, 64, 64),
    py("pypy", Py::Pypy, 256, 64),
    scream("scream", Scream::Scream),
    scream("scream-f", Scream::ScreamF),
    scream("scream-0", Scream::Scream0),
];
