//! Twofish's modes against Botan, through its C interface.

use bestiary::catalog::{Padding, ShortBlock};
use botan::{BlockCipher, Cipher, CipherDirection, MsgAuthCode};

use crate::case::{Case, Shared};

const KEYS: &[usize] = &[16, 24, 32];
const DOUBLE_KEYS: &[usize] = &[32, 48, 64];

fn check(name: &str, shared: Shared) {
    let run = |direction, case: &Case, input: &[u8]| {
        let mut cipher = Cipher::new(name, direction).unwrap();
        cipher.set_key(&case.key).unwrap();
        if let Some(aad) = &case.aad {
            cipher.set_associated_data(aad).unwrap();
        }
        cipher.process(case.nonce.as_deref().unwrap_or_default(), input).unwrap()
    };
    shared.check_cipher(
        |case| run(CipherDirection::Encrypt, case, &case.message),
        |case, sealed| run(CipherDirection::Decrypt, case, sealed),
    );
}

#[test]
fn ecb() {
    let keyed = |case: &Case| {
        let mut cipher = BlockCipher::new("Twofish").unwrap();
        cipher.set_key(&case.key).unwrap();
        cipher
    };
    Shared::new("twofish-ecb", KEYS).whole_blocks().check_cipher(
        |case| keyed(case).encrypt_blocks(&case.message).unwrap(),
        |case, sealed| keyed(case).decrypt_blocks(sealed).unwrap(),
    );
}

#[test]
fn cbc() {
    // Botan refuses to decrypt no blocks at all.
    let shared = Shared::new("twofish-cbc", KEYS).nonces(16..=16).whole_blocks().at_least(16);
    check("Twofish/CBC/NoPadding", shared);
}

#[test]
fn cbc_with_padding_or_stealing() {
    let cbc = || Shared::new("twofish-cbc", KEYS).nonces(16..=16);
    for (name, padding) in
        [("PKCS7", Padding::Pkcs7), ("OneAndZeros", Padding::Iso7816), ("X9.23", Padding::X923)]
    {
        check(&format!("Twofish/CBC/{name}"), cbc().with(|p| p.padding = Some(padding)));
    }
    check("Twofish/CBC/CTS", cbc().at_least(17).with(|p| p.short_block = Some(ShortBlock::Cs3)));
}

#[test]
fn ccm() {
    for (nonce, tag) in [(7, 16), (12, 16), (13, 4), (11, 10)] {
        let shared = Shared::new("twofish-ccm", KEYS).nonces(nonce..=nonce);
        check(
            &format!("Twofish/CCM({tag},{})", 15 - nonce),
            shared.with(|p| p.tag_bits = Some(8 * tag)),
        );
    }
}

#[test]
fn short_tags() {
    for (name, ours) in [("GCM", "twofish-gcm"), ("EAX", "twofish-eax"), ("OCB", "twofish-ocb")] {
        check(
            &format!("Twofish/{name}(12)"),
            Shared::new(ours, KEYS).nonces(12..=12).with(|p| p.tag_bits = Some(96)),
        );
    }
}

#[test]
fn cfb() {
    check("Twofish/CFB", Shared::new("twofish-cfb", KEYS).nonces(16..=16));
}

#[test]
fn cfb8() {
    check("Twofish/CFB(8)", Shared::new("twofish-cfb8", KEYS).nonces(16..=16));
}

#[test]
fn ofb() {
    check("OFB(Twofish)", Shared::new("twofish-ofb", KEYS).nonces(16..=16));
}

#[test]
fn ctr() {
    check("CTR-BE(Twofish)", Shared::new("twofish-ctr", KEYS).nonces(16..=16));
}

#[test]
fn xts_with_stealing() {
    check("Twofish/XTS", Shared::new("twofish-xts", DOUBLE_KEYS).nonces(16..=16).at_least(16));
}

#[test]
fn gcm() {
    // Twelve bytes are used as they stand, and every other length is hashed.
    for nonces in [12..=12, 1..=40] {
        check("Twofish/GCM", Shared::new("twofish-gcm", KEYS).nonces(nonces));
    }
}

#[test]
fn eax() {
    check("Twofish/EAX", Shared::new("twofish-eax", KEYS).nonces(0..=40));
}

#[test]
fn ocb() {
    check("Twofish/OCB", Shared::new("twofish-ocb", KEYS).nonces(1..=15));
}

#[test]
fn siv() {
    check("Twofish/SIV", Shared::new("twofish-siv", DOUBLE_KEYS).nonces(1..=40));
}

#[test]
fn siv_without_a_nonce() {
    // This is what Botan makes of an empty nonce.
    check("Twofish/SIV", Shared::new("twofish-siv", DOUBLE_KEYS));
}

#[test]
fn cmac() {
    Shared::new("twofish-cmac", KEYS).check_mac(|case| {
        let mut mac = MsgAuthCode::new("CMAC(Twofish)").unwrap();
        mac.set_key(&case.key).unwrap();
        mac.update(&case.message).unwrap();
        mac.finish().unwrap()
    });
}
