//! What the C interface costs at 64 KiB, over the same work in Rust.

#![allow(unsafe_code, reason = "it calls the C interface")]

use std::ffi::CString;
use std::ptr::{null, null_mut};
use std::time::Instant;

use bestiary::catalog::{self, Parameters};
use bestiary_c::{bestiary_cipher_new, bestiary_encrypt, bestiary_message};
use bestiary_catalog::AlgorithmExt;
use bestiary_catalog::keyed::{Keyed, Message};

const LEN: usize = 64 << 10;

fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

fn main() -> bestiary::Result<()> {
    println!("| 64 KiB, in place | Rust, µs | C, µs | C ÷ Rust |\n|---|--:|--:|--:|");
    for name in ["twofish-ctr", "twofish-gcm", "pi64-256-v2", "phelix", "tpy", "scream"] {
        let (algorithm, mut p, mut data) =
            (catalog::find(name)?, Parameters::default(), vec![0; LEN + 64]);
        let [key, nonce] = [algorithm.key_lengths(), algorithm.nonce_lengths()]
            .map(|lengths| vec![7; lengths.map_or(0, |l| l.usual)]);
        (p.key, p.nonce) = (Some(&key[..]), Some(&nonce[..]));
        let (keyed, mut cipher, c_name) =
            (algorithm.keyed(&p)?, null_mut(), CString::new(name).unwrap_or_default());
        let message = bestiary_message {
            nonce: nonce.as_ptr(),
            nonce_len: nonce.len(),
            aad: null(),
            aad_len: 0,
            smn: null_mut(),
            smn_len: 0,
        };
        // SAFETY: every pointer is valid for its length.
        let code = unsafe {
            bestiary_cipher_new(&mut cipher, c_name.as_ptr(), key.as_ptr(), key.len(), null())
        };
        assert_eq!(code, 0);

        // The two take turns, and each keeps its best time.
        let (mut rust, mut c) = (f64::INFINITY, f64::INFINITY);
        for _ in 0..5000 {
            let (body, tag) = data.split_at_mut(LEN);
            rust = rust.min(seconds(|| match &keyed {
                Keyed::Aead(aead) => aead
                    .seal(
                        Message { nonce: p.nonce, aad: &[] },
                        None,
                        body,
                        &mut tag[..aead.tag_len()],
                    )
                    .unwrap(),
                Keyed::Plain(keyed) => keyed.start(p.nonce, false).unwrap().apply(body).unwrap(),
                Keyed::Digest(_) => unreachable!("none of these is one"),
            }));
            let (mut room, bytes) = (data.len(), data.as_mut_ptr());
            c = c.min(seconds(|| {
                // SAFETY: the cipher was made above, and every pointer is valid for its length.
                let code = unsafe {
                    bestiary_encrypt(cipher.as_ref(), &message, bytes, LEN, bytes, &mut room)
                };
                assert_eq!(code, 0);
            }));
        }
        println!("| `{name}` | {:.1} | {:.1} | {:.3} |", rust * 1e6, c * 1e6, c / rust);
    }
    Ok(())
}
