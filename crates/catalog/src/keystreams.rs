//! Py and Scream, which only make keystreams, in the catalogue's shapes.

use bestiary_base::Result;
use bestiary_ciphers::{py, scream};

use crate::Parameters;
use crate::keyed::{Keyed, block_nonce, keystream, plain, required, sixteen};

/// Py's key set-up depends on the IV's length, so `p` must have an IV already.
pub(crate) fn py(variant: py::Variant, key: &[u8], p: &Parameters<'_>) -> Result<Keyed> {
    let key = py::Key::new(variant, key, required(p.nonce)?.len())?;
    plain(move |iv, _| keystream(key.stream(required(iv)?)?))
}

pub(crate) fn scream(variant: scream::Variant, key: &[u8]) -> Result<Keyed> {
    let key = scream::Key::new(variant, sixteen("key", key)?);
    plain(move |nonce, _| keystream(key.stream(block_nonce(nonce)?)))
}
