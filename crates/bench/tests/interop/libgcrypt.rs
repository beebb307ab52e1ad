//! Twofish's modes against libgcrypt, which has no 24-byte keys and no padding.

use bestiary_bench::gcrypt::{self, Cipher, Mode};

use crate::case::{Case, Shared};

const KEYS: &[usize] = &[16, 32];
const DOUBLE_KEYS: &[usize] = &[32, 64];

fn nonce_and_aad(case: &Case) -> [&[u8]; 2] {
    [&case.nonce, &case.aad].map(|bytes| bytes.as_deref().unwrap_or_default())
}

fn check(mode: Mode, shared: Shared) {
    let encrypt = |case: &Case| {
        let ([nonce, aad], mut data) = (nonce_and_aad(case), case.message.clone());
        match Cipher::new(mode, &case.key).encrypt(nonce, aad, &mut data) {
            None => data,
            Some(tag) if mode == Mode::Siv => [&tag[..], &data].concat(),
            Some(tag) => [&data, &tag[..]].concat(),
        }
    };
    let decrypt = |case: &Case, sealed: &[u8]| {
        let (data, tag) = match mode {
            Mode::Siv => sealed.split_first_chunk().map(|(tag, data)| (data, Some(*tag))),
            Mode::Gcm | Mode::Eax | Mode::Ocb => {
                sealed.split_last_chunk().map(|(data, tag)| (data, Some(*tag)))
            }
            _ => Some((sealed, None)),
        }
        .expect("there is room for a tag");
        let ([nonce, aad], mut data) = (nonce_and_aad(case), data.to_vec());
        Cipher::new(mode, &case.key).decrypt(nonce, aad, &mut data, tag);
        data
    };
    shared.check_cipher(encrypt, decrypt);
}

#[test]
fn ecb() {
    check(Mode::Ecb, Shared::new("twofish-ecb", KEYS).whole_blocks());
}

#[test]
fn cbc() {
    check(Mode::Cbc, Shared::new("twofish-cbc", KEYS).nonces(16..=16).whole_blocks());
}

#[test]
fn cfb() {
    check(Mode::Cfb, Shared::new("twofish-cfb", KEYS).nonces(16..=16));
}

#[test]
fn cfb8() {
    check(Mode::Cfb8, Shared::new("twofish-cfb8", KEYS).nonces(16..=16));
}

#[test]
fn ofb() {
    check(Mode::Ofb, Shared::new("twofish-ofb", KEYS).nonces(16..=16));
}

#[test]
fn ctr() {
    check(Mode::Ctr, Shared::new("twofish-ctr", KEYS).nonces(16..=16));
}

#[test]
fn xts_with_stealing() {
    check(Mode::Xts, Shared::new("twofish-xts", DOUBLE_KEYS).nonces(16..=16).at_least(16));
}

#[test]
fn gcm() {
    // Twelve bytes are used as they stand, and every other length is hashed.
    for nonces in [12..=12, 1..=40] {
        check(Mode::Gcm, Shared::new("twofish-gcm", KEYS).nonces(nonces));
    }
}

#[test]
fn eax() {
    check(Mode::Eax, Shared::new("twofish-eax", KEYS).nonces(0..=40));
}

#[test]
fn ocb() {
    // libgcrypt refuses shorter nonces.
    check(Mode::Ocb, Shared::new("twofish-ocb", KEYS).nonces(8..=15));
}

#[test]
fn siv_with_a_nonce_even_if_empty() {
    check(Mode::Siv, Shared::new("twofish-siv", DOUBLE_KEYS).nonces(0..=40));
}

#[test]
fn cmac() {
    Shared::new("twofish-cmac", KEYS)
        .check_mac(|case| gcrypt::cmac(&case.key, &case.message).into());
}
