//! SUPERCOP's signatures. cbindgen does not expand macros, so `tests/header.rs` declares these.

use std::ffi::{c_int, c_ulonglong};

use bestiary::Result;
use bestiary::catalog::{self, Parameters};
use bestiary_catalog::AlgorithmExt;

use crate::algorithms::usual_lengths;
use crate::errors::guarded;
use crate::keyed::{Cipher, Extras};
use crate::memory::{Out, Output, Region};

/// Runs `work` under a key and a nonce of the usual lengths, and with an SMN if the algorithm has one.
///
/// # Safety
///
/// Each pointer is null, or valid for the length that the header gives it.
unsafe fn with(
    name: &str,
    [k, npub, nsec]: [*const u8; 3],
    (ad, adlen): (*const u8, c_ulonglong),
    work: impl FnOnce(Cipher<'_>, Extras) -> Result<()>,
) -> c_int {
    guarded(|| {
        let algorithm = catalog::all()
            .iter()
            .find(|algorithm| algorithm.name() == name)
            .expect("it is in the catalogue");
        let [key_len, nonce_len, smn_len] = usual_lengths(algorithm);
        // Harnesses may pass anything for an SMN of no bytes.
        let smn_len = (smn_len > 0 && !nsec.is_null()).then_some(smn_len);
        // SAFETY: by that contract.
        let (key, nonce, aad, smn) = unsafe {
            let smn = smn_len.map(|len| Region::new("nsec", nsec, len)).transpose()?;
            (
                Region::new("k", k, key_len)?,
                Region::new("the nonce", npub, nonce_len)?,
                Region::new("ad", ad, adlen)?,
                smn,
            )
        };
        let keyed = key.read(|key| {
            nonce.read(|nonce| {
                let mut p = Parameters::default();
                (p.key, p.nonce) = (Some(key), Some(nonce));
                algorithm.keyed(&p)
            })
        })?;
        work(
            Cipher { algorithm, keyed: &keyed, parameters: &Parameters::default() },
            Extras { nonce: Some(nonce), aad: Some(aad), smn },
        )
    })
}

macro_rules! aead {
    ($($name:literal $symbol:literal,)*) => {$(const _: () = {
        #[unsafe(export_name = concat!("bestiary_", $symbol, "_aead_encrypt"))]
        unsafe extern "C" fn encrypt(
            c: *mut u8, clen: *mut c_ulonglong,
            m: *const u8, mlen: c_ulonglong,
            ad: *const u8, adlen: c_ulonglong,
            nsec: *const u8, npub: *const u8, k: *const u8,
        ) -> c_int {
            // SAFETY: by SUPERCOP's contract, under which `c` has room for all of the output.
            unsafe {
                with($name, [k, npub, nsec], (ad, adlen), |cipher, extras| {
                    let (clen, m) = (Out::new("clen", clen)?, Region::new("m", m, mlen)?);
                    cipher.encrypt(extras, m, |len| Output::new("c", c, len)).map(|len| clen.set(len as c_ulonglong))
                })
            }
        }

        #[unsafe(export_name = concat!("bestiary_", $symbol, "_aead_decrypt"))]
        unsafe extern "C" fn decrypt(
            m: *mut u8, mlen: *mut c_ulonglong, nsec: *mut u8,
            c: *const u8, clen: c_ulonglong,
            ad: *const u8, adlen: c_ulonglong,
            npub: *const u8, k: *const u8,
        ) -> c_int {
            // SAFETY: by SUPERCOP's contract, under which `m` and `nsec` have room for their outputs.
            unsafe {
                with($name, [k, npub, nsec], (ad, adlen), |cipher, extras| {
                    let (mlen, c) = (Out::new("mlen", mlen)?, Region::new("c", c, clen)?);
                    cipher.decrypt(extras, c, |len| Output::new("m", m, len)).map(|len| mlen.set(len as c_ulonglong))
                })
            }
        }
    };)*};
}

macro_rules! stream {
    ($($name:literal $symbol:literal,)*) => {$(const _: () = {
        #[unsafe(export_name = concat!("bestiary_", $symbol, "_stream"))]
        unsafe extern "C" fn stream(c: *mut u8, clen: c_ulonglong, n: *const u8, k: *const u8) -> c_int {
            // SAFETY: by SUPERCOP's contract, under which `c` has room for `clen` bytes.
            unsafe {
                with($name, [k, n, std::ptr::null()], (std::ptr::null(), 0), |cipher, extras| {
                    cipher.keystream(extras, Output::new("c", c, clen)?)
                })
            }
        }

        #[unsafe(export_name = concat!("bestiary_", $symbol, "_stream_xor"))]
        unsafe extern "C" fn xor(c: *mut u8, m: *const u8, mlen: c_ulonglong, n: *const u8, k: *const u8) -> c_int {
            // SAFETY: by SUPERCOP's contract, under which `c` is as long as `m`.
            unsafe {
                with($name, [k, n, std::ptr::null()], (std::ptr::null(), 0), |cipher, extras| {
                    cipher.encrypt(extras, Region::new("m", m, mlen)?, |len| Output::new("c", c, len)).map(drop)
                })
            }
        }
    };)*};
}

aead! {
    "pi16-096-v2" "pi16_096_v2",
    "pi16-128-v2" "pi16_128_v2",
    "pi32-128-v2" "pi32_128_v2",
    "pi32-256-v2" "pi32_256_v2",
    "pi64-128-v2" "pi64_128_v2",
    "pi64-256-v2" "pi64_256_v2",
    "pi16-096-v1" "pi16_096_v1",
    "pi16-128-v1" "pi16_128_v1",
    "pi32-128-v1" "pi32_128_v1",
    "pi32-256-v1" "pi32_256_v1",
    "pi64-128-v1" "pi64_128_v1",
    "pi64-256-v1" "pi64_256_v1",
    "phelix" "phelix",
}

stream! {
    "tpy" "tpy",
    "tpy6" "tpy6",
    "tpypy" "tpypy",
    "py" "py",
    "py6" "py6",
    "pypy" "pypy",
    "scream" "scream",
    "scream-f" "scream_f",
    "scream-0" "scream_0",
}
