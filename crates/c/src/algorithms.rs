//! The catalogue's entries.

use std::ffi::{CString, c_char, c_int};
use std::sync::LazyLock;

use bestiary::Error;
use bestiary::catalog::{self, Algorithm};

use crate::errors::guarded;
use crate::memory::Out;

/// What `bestiary list` says of an algorithm. Its strings last as long as the library.
#[repr(C)]
pub struct bestiary_algorithm {
    /// What `bestiary_cipher_new` takes.
    pub name: *const c_char,
    /// `authenticated`, `unauthenticated` or `digest`.
    pub kind: *const c_char,
    /// `unbroken`, `research` or `broken`. Only the first is fit for data that matters.
    pub standing: *const c_char,
    /// What is wrong with it, or what to mind in using it.
    pub caveat: *const c_char,
    /// The usual length of its key, or 0.
    pub key_len: usize,
    /// The usual length of its nonce, or 0.
    pub nonce_len: usize,
    /// The length of its whole tag or digest, or 0.
    pub tag_len: usize,
    /// The length of its secret message number, or 0.
    pub smn_len: usize,
}

/// The usual lengths of the key and the nonce, and that of the SMN. Each is 0 if there is none.
pub fn usual_lengths(algorithm: &Algorithm) -> [usize; 3] {
    let [key, nonce] = [algorithm.key_lengths(), algorithm.nonce_lengths()]
        .map(|lengths| lengths.map_or(0, |lengths| lengths.usual));
    // π-Cipher's SMN is as long as its tag.
    [key, nonce, algorithm.tag_len().filter(|_| algorithm.name().starts_with("pi")).unwrap_or(0)]
}

static STRINGS: LazyLock<Vec<[CString; 4]>> = LazyLock::new(|| {
    let strings = |a: &Algorithm| {
        [a.name().into(), a.kind().to_string(), a.standing().to_string(), a.caveat().into()]
    };
    catalog::all()
        .iter()
        .map(|a| strings(a).map(|text| CString::new(text).unwrap_or_default()))
        .collect()
});

/// How many algorithms there are.
#[unsafe(no_mangle)]
pub extern "C" fn bestiary_algorithm_count() -> usize {
    catalog::all().len()
}

/// Describes the algorithm at `index`, from 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bestiary_algorithm_at(
    index: usize,
    algorithm: *mut bestiary_algorithm,
) -> c_int {
    guarded(|| {
        // SAFETY: by the crate's contract.
        let place = unsafe { Out::new("algorithm", algorithm) }?;
        let found = catalog::all()
            .get(index)
            .ok_or_else(|| Error::invalid(format!("there is no algorithm {index}")))?;
        let [name, kind, standing, caveat] = STRINGS[index].each_ref().map(|text| text.as_ptr());
        let [key_len, nonce_len, smn_len] = usual_lengths(found);
        place.set(bestiary_algorithm {
            name,
            kind,
            standing,
            caveat,
            key_len,
            nonce_len,
            tag_len: found.tag_len().unwrap_or(0),
            smn_len,
        });
        Ok(())
    })
}
