//! The contestants. A key is set up once; each message pays for its nonce and its tag.

use std::hint::black_box;

use bestiary_bench::gcrypt::{self, Mode};
use bestiary_ciphers::cipher::{BlockCipherEncrypt, KeyInit, StreamCipher};
use bestiary_ciphers::modes::{Cbc, Cfb, Ctr, Eax, Ecb, Gcm, Ocb, Xts};
use bestiary_ciphers::twofish::{ConstantTime, Full, Keyed, Keying, Minimal, Partial, Zero};
use bestiary_ciphers::{Twofish, phelix, pi, py, scream};
use openssl::cipher::Cipher as OpenSsl;
use openssl::cipher_ctx::CipherCtx;

use crate::race::{Case, MESSAGE, message};

const KEY: &[u8; 32] = b"a key of exactly thirty-two byte";
const IV: &[u8; 16] = b"sixteen byte iv!";

/// A key set-up case runs this many, on distinct keys.
const KEYS: usize = 64;

pub fn all() -> Vec<Case> {
    [twofish(), twofish_peers(), pi(), phelix(), streams(), openssl()]
        .into_iter()
        .flatten()
        .collect()
}

/// An authenticated cipher in both directions.
fn both<C: Clone + 'static, T: 'static>(
    name: &str,
    len: usize,
    cipher: C,
    seal: fn(&C, &mut [u8]) -> T,
    open: fn(&C, &mut [u8], &T),
) -> [Case; 2] {
    let (mut sealed, sealer) = (message(len), cipher.clone());
    let tag = seal(&cipher, &mut sealed);
    [
        Case::on(name, message(len), move |data| drop(black_box(seal(&sealer, data)))),
        Case::on(format!("{name} decrypt"), sealed, move |data| open(&cipher, data, &tag)),
    ]
}

fn key_setup(name: String, mut set_up: impl FnMut(&[u8]) + 'static) -> Case {
    Case::on(name, message(32 * KEYS), move |keys| keys.chunks(32).for_each(&mut set_up))
}

fn keying<K: Keying>(name: &str) -> [Case; 2] {
    let mut cbc = Cbc::new(Keyed::<K>::with_key(KEY).unwrap(), IV);
    [
        Case::new(format!("twofish-cbc, {name}"), move |data| cbc.encrypt(data).unwrap()),
        key_setup(format!("key set-up, {name}"), |key| drop(black_box(Keyed::<K>::with_key(key)))),
    ]
}

fn twofish() -> Vec<Case> {
    let cipher = || Twofish::with_key(KEY).unwrap();
    let (ecb, xts) = (Ecb::new(cipher()), Xts::new(cipher(), cipher()));
    let (ecb_back, xts_back, xts_small) = (ecb.clone(), xts.clone(), xts.clone());
    let (mut cbc, mut cfb, mut ctr) =
        (Cbc::new(cipher(), IV), Cfb::new(cipher(), IV), Ctr::new(cipher(), IV));
    let mut ctr_128 = Ctr::new(Twofish::with_key(&KEY[..16]).unwrap(), IV);
    let mut cases = vec![
        Case::new("twofish-ecb", move |data| ecb.encrypt(data).unwrap()),
        Case::new("twofish-ecb decrypt", move |data| ecb_back.decrypt(data).unwrap()),
        Case::new("twofish-ctr", move |data| ctr.apply_keystream(data)),
        Case::new("twofish-ctr, 128-bit key", move |data| ctr_128.apply_keystream(data)),
        Case::new("twofish-xts", move |data| xts.encrypt(0, MESSAGE, data).unwrap()),
        Case::new("twofish-xts decrypt", move |data| xts_back.decrypt(0, MESSAGE, data).unwrap()),
        Case::new("twofish-xts, 512-byte sectors", move |data| {
            xts_small.encrypt(0, 512, data).unwrap()
        }),
        Case::new("twofish-cbc decrypt", move |data| cbc.decrypt(data).unwrap()),
        Case::new("twofish-cfb decrypt", move |data| cfb.decrypt(data)),
    ];
    macro_rules! authenticated {
        ($name:literal, $mode:ident) => {
            cases.extend(both(
                $name,
                MESSAGE,
                $mode::from(cipher()),
                |mode, data| mode.seal(&IV[..12], b"", data).unwrap(),
                |mode, data, tag| mode.open(&IV[..12], b"", data, tag).unwrap(),
            ))
        };
    }
    authenticated!("twofish-gcm", Gcm);
    authenticated!("twofish-ocb", Ocb);
    authenticated!("twofish-eax", Eax);
    cases.extend(keying::<ConstantTime>("constant time"));
    cases.extend(keying::<Full>("full keying"));
    cases.extend(keying::<Partial>("partial keying"));
    cases.extend(keying::<Minimal>("minimal keying"));
    cases.extend(keying::<Zero>("zero keying"));
    cases
}

fn twofish_peers() -> Vec<Case> {
    let modes = [
        ("CTR", Mode::Ctr, 16),
        ("GCM", Mode::Gcm, 12),
        ("OCB", Mode::Ocb, 12),
        ("CBC", Mode::Cbc, 16),
    ];
    let mut cases = Vec::from(modes.map(|(name, mode, nonce)| {
        let mut cipher = gcrypt::Cipher::new(mode, KEY);
        Case::new(format!("libgcrypt {name}"), move |data| {
            _ = cipher.encrypt(&IV[..nonce], b"", data)
        })
    }));
    let mut rekeyed = gcrypt::Cipher::new(Mode::Ecb, KEY);
    cases.push(key_setup("key set-up, libgcrypt".into(), move |key| rekeyed.set_key(key)));

    let mut botan = botan::BlockCipher::new("Twofish").unwrap();
    botan.set_key(KEY).unwrap();
    cases.push(Case::new("Botan ECB", move |data| botan.encrypt_in_place(data).unwrap()));

    use nettle::cipher::Cipher;
    let (mut nettle, mut output) =
        (nettle::cipher::Twofish::with_encrypt_key(KEY).unwrap(), vec![0; MESSAGE]);
    cases.push(Case::new("nettle ECB", move |data| nettle.encrypt(&mut output, data)));

    let rust = twofish::Twofish::new(KEY.into());
    cases.push(Case::new("twofish crate ECB", move |data| {
        rust.encrypt_blocks(bestiary_ciphers::cipher::Array::slice_as_chunks_mut(data).0);
    }));
    cases
}

fn pi() -> Vec<Case> {
    let variants = [
        ("pi16-128", pi::Variant::Pi16K128),
        ("pi32-256", pi::Variant::Pi32K256),
        ("pi64-256", pi::Variant::Pi64K256),
    ];
    fn state(cipher: &pi::PiCipher) -> pi::CommonState {
        cipher.initialize(&IV[..cipher.params().pmn_len()]).unwrap().associate(b"")
    }
    let mut cases = Vec::new();
    for (suffix, version) in [("v2", pi::Version::V2), ("v1", pi::Version::V1)] {
        for (name, variant) in variants {
            let params = pi::Params::new(variant, version);
            cases.extend(both(
                &format!("{name}-{suffix}"),
                MESSAGE,
                pi::PiCipher::new(params, &KEY[..params.key_len()]).unwrap(),
                |cipher, data| {
                    let mut tag = [0; 64];
                    state(cipher).seal(None, data, &mut tag[..cipher.params().tag_len()]).unwrap();
                    tag
                },
                |cipher, data, tag| {
                    state(cipher).open(None, data, &tag[..cipher.params().tag_len()]).unwrap()
                },
            ));
        }
    }
    cases
}

fn phelix() -> Vec<Case> {
    fn messages<'a>(
        key: &phelix::Phelix,
        data: &'a mut [u8],
    ) -> impl Iterator<Item = phelix::Message<'a>> {
        (0..)
            .zip(data.chunks_mut(MESSAGE))
            .map(|(i, data)| key.message(&[i; 16], b"", data).unwrap())
    }
    let key = phelix::Phelix::with_key(KEY).unwrap();
    let one = both(
        "phelix",
        MESSAGE,
        key.clone(),
        |key, data| key.seal(IV, b"", data).unwrap(),
        |key, data, tag| key.open(IV, b"", data, tag).unwrap(),
    );
    let batch = both(
        "phelix batch",
        phelix::lanes() * MESSAGE,
        key,
        |key, data| {
            let mut tags = Vec::new();
            phelix::seal_batch(messages(key, data), |tag| tags.push(tag));
            tags
        },
        |key, data, tags| phelix::open_batch(messages(key, data).zip(tags), Result::unwrap),
    );
    one.into_iter().chain(batch).collect()
}

/// Their decryption is the same code as their encryption.
fn streams() -> Vec<Case> {
    use py::Variant::*;
    use scream::Variant::*;
    let py =
        [("py", Py), ("tpy", TPy), ("py6", Py6), ("tpy6", TPy6), ("pypy", Pypy), ("tpypy", TPypy)]
            .map(|(name, variant)| {
                let key = py::Key::new(variant, KEY, IV.len()).unwrap();
                Case::new(name, move |data| key.stream(IV).unwrap().apply_keystream(data))
            });
    let scream = [("scream", Scream), ("scream-0", Scream0), ("scream-f", ScreamF)].map(
        |(name, variant)| {
            let key = scream::Key::new(variant, IV);
            Case::new(name, move |data| key.stream(IV).apply_keystream(data))
        },
    );
    py.into_iter().chain(scream).collect()
}

fn openssl() -> Vec<Case> {
    // RC4 is in the legacy provider, which must stay loaded.
    std::mem::forget(openssl::provider::Provider::try_load(None, "legacy", true).unwrap());
    let ciphers = [
        ("RC4", OpenSsl::rc4()),
        ("ChaCha20-Poly1305", OpenSsl::chacha20_poly1305()),
        ("AES-256-GCM", OpenSsl::aes_256_gcm()),
    ];
    Vec::from(ciphers.map(|(name, cipher)| {
        let mut context = CipherCtx::new().unwrap();
        context.encrypt_init(Some(cipher), Some(KEY), Some(IV)).unwrap();
        Case::new(format!("OpenSSL {name}"), move |data| {
            let authenticated = name != "RC4";
            if authenticated {
                context.encrypt_init(None, None, Some(IV)).unwrap();
            }
            context.cipher_update_inplace(data, data.len()).unwrap();
            if authenticated {
                context.cipher_final(&mut []).unwrap();
                context.tag(&mut [0; 16]).unwrap();
            }
        })
    }))
}
