//! Our contestants. A key is set up once; each message pays for its nonce and its tag.

use std::hint::black_box;

use bestiary_ciphers::cipher::{
    Array, BlockModeDecrypt, BlockModeEncrypt, InnerIvInit, StreamCipher,
};
use bestiary_ciphers::modes::{Cbc, Cfb, Ctr, Eax, Ecb, Gcm, Ocb, Xts};
use bestiary_ciphers::twofish::{ConstantTime, Full, Keyed, Keying, Minimal, Partial, Zero};
use bestiary_ciphers::{Twofish, phelix, pi, py, scream};

use crate::race::{Case, LENGTHS, LONG, Task, message};

pub const KEY: &[u8; 32] = b"a key of exactly thirty-two byte";
pub const IV: &[u8; 16] = b"sixteen byte iv!";

pub fn all() -> Vec<Case> {
    [twofish(), keyings(), rust_crypto(), pi(), phelix(), streams()].into_iter().flatten().collect()
}

/// Which messages a cipher is timed on.
#[derive(Clone, Copy, PartialEq)]
pub enum Messages {
    Any,
    /// Padded to whole blocks.
    Blocks,
    /// This many long ones at a time.
    Long(usize),
}

/// A cipher in both directions. `seal` returns the tag, or `()`.
pub fn both<C: 'static, T: 'static>(
    name: &str,
    messages: Messages,
    keyed: impl Fn() -> C,
    seal: impl Fn(&mut C, &mut [u8]) -> T + Copy + 'static,
    open: impl Fn(&mut C, &mut [u8], &T) + Copy + 'static,
) -> Vec<Case> {
    let cases = |len: usize| {
        let plain = message(match messages {
            Messages::Any => len,
            Messages::Blocks => len.next_multiple_of(16),
            Messages::Long(count) => (len == LONG).then_some(count * len)?,
        });
        let (mut sealer, mut opener, mut sealed) = (keyed(), keyed(), plain.clone());
        let tag = seal(&mut keyed(), &mut sealed);
        let mut opened = sealed.clone();
        open(&mut keyed(), &mut opened, &tag);
        assert!(opened == plain && sealed != plain, "{name} does not work");
        Some([
            Case::new(name, Task::Encrypt(len), &plain, move |data| {
                black_box(seal(&mut sealer, data));
            }),
            Case::new(name, Task::Decrypt(len), &sealed, move |data| open(&mut opener, data, &tag)),
        ])
    };
    LENGTHS.into_iter().filter_map(|(len, _)| cases(len)).flatten().collect()
}

/// A cipher that decrypts as it encrypts.
pub fn stream<C: 'static>(
    name: &str,
    keyed: impl Fn() -> C,
    apply: impl Fn(&mut C, &mut [u8]) + Copy + 'static,
) -> Vec<Case> {
    both(name, Messages::Any, keyed, apply, move |cipher, data, ()| apply(cipher, data))
}

/// Key set-up, on distinct keys.
pub fn key_setup(name: &str, mut set_up: impl FnMut(&[u8]) + 'static) -> Case {
    Case::new(name, Task::KeySetUp, &message(LONG), move |keys| {
        keys.chunks(32).for_each(&mut set_up)
    })
}

fn cipher() -> Twofish {
    Twofish::with_key(KEY).unwrap()
}

fn twofish() -> Vec<Case> {
    let xts = |name: &str, messages: Messages, sector: usize| {
        both(
            name,
            messages,
            || Xts::new(cipher(), cipher()),
            move |xts, data| xts.encrypt(0, sector, data).unwrap(),
            move |xts, data, ()| xts.decrypt(0, sector, data).unwrap(),
        )
    };
    macro_rules! authenticated {
        ($name:literal, $mode:ident) => {
            both(
                $name,
                Messages::Any,
                || $mode::from(cipher()),
                |mode, data| mode.seal(&IV[..12], b"", data).unwrap(),
                |mode, data, tag| mode.open(&IV[..12], b"", data, tag).unwrap(),
            )
        };
    }
    let cases = [
        both(
            "twofish-ecb",
            Messages::Blocks,
            || Ecb::new(cipher()),
            |ecb, data| ecb.encrypt(data).unwrap(),
            |ecb, data, ()| ecb.decrypt(data).unwrap(),
        ),
        ctr::<ConstantTime>("twofish-ctr"),
        xts("twofish-xts", Messages::Any, LONG),
        xts("twofish-xts, 512-byte sectors", Messages::Long(1), 512),
        cbc::<ConstantTime>("twofish-cbc", Messages::Blocks),
        both(
            "twofish-cfb",
            Messages::Any,
            cipher,
            |cipher, data| Cfb::new(&*cipher, IV).encrypt(data),
            |cipher, data, ()| Cfb::new(&*cipher, IV).decrypt(data),
        ),
        authenticated!("twofish-gcm", Gcm),
        authenticated!("twofish-ocb", Ocb),
        authenticated!("twofish-eax", Eax),
    ];
    cases.into_iter().flatten().collect()
}

fn ctr<K: Keying>(name: &str) -> Vec<Case> {
    let keyed = || Keyed::<K>::with_key(KEY).unwrap();
    stream(name, keyed, |cipher, data| Ctr::new(&*cipher, IV).apply_keystream(data))
}

fn cbc<K: Keying>(name: &str, messages: Messages) -> Vec<Case> {
    both(
        name,
        messages,
        || Keyed::<K>::with_key(KEY).unwrap(),
        |cipher, data| Cbc::new(&*cipher, IV).encrypt(data).unwrap(),
        |cipher, data, ()| Cbc::new(&*cipher, IV).decrypt(data).unwrap(),
    )
}

fn keyings() -> Vec<Case> {
    fn set_up<K: Keying>(name: &str) -> Case {
        key_setup(name, |key| drop(black_box(Keyed::<K>::with_key(key))))
    }
    let cases = [
        ctr::<Full>("twofish-ctr, full keying"),
        cbc::<Full>("twofish-cbc, full keying", Messages::Blocks),
        cbc::<Partial>("twofish-cbc, partial keying", Messages::Long(1)),
        cbc::<Minimal>("twofish-cbc, minimal keying", Messages::Long(1)),
        cbc::<Zero>("twofish-cbc, zero keying", Messages::Long(1)),
        vec![
            set_up::<ConstantTime>("constant time"),
            set_up::<Full>("full keying"),
            set_up::<Partial>("partial keying"),
            set_up::<Minimal>("minimal keying"),
            set_up::<Zero>("zero keying"),
        ],
    ];
    cases.into_iter().flatten().collect()
}

/// RustCrypto's mode crates, which reach our cipher through the traits.
fn rust_crypto() -> Vec<Case> {
    let ctr = stream("twofish in the `ctr` crate", cipher, |cipher, data| {
        let core = ctr::CtrCore::inner_iv_init(&*cipher, IV.into());
        ctr::Ctr128BE::from_core(core).apply_keystream(data);
    });
    let cbc = both(
        "twofish in the `cbc` crate",
        Messages::Blocks,
        cipher,
        |cipher, data| {
            let blocks = Array::slice_as_chunks_mut(data).0;
            cbc::Encryptor::inner_iv_init(&*cipher, IV.into()).encrypt_blocks(blocks);
        },
        |cipher, data, ()| {
            let blocks = Array::slice_as_chunks_mut(data).0;
            cbc::Decryptor::inner_iv_init(&*cipher, IV.into()).decrypt_blocks(blocks);
        },
    );
    ctr.into_iter().chain(cbc).collect()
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
                Messages::Any,
                || pi::PiCipher::new(params, &KEY[..params.key_len()]).unwrap(),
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
        (0..).zip(data.chunks_mut(LONG)).map(|(i, data)| key.message(&[i; 16], b"", data).unwrap())
    }
    let keyed = || phelix::Phelix::with_key(KEY).unwrap();
    let one = both(
        "phelix",
        Messages::Any,
        keyed,
        |key, data| key.seal(IV, b"", data).unwrap(),
        |key, data, tag| key.open(IV, b"", data, tag).unwrap(),
    );
    let batch = both(
        "phelix batch",
        Messages::Long(phelix::lanes()),
        keyed,
        |key, data| {
            let mut tags = Vec::new();
            phelix::seal_batch(messages(key, data), |tag| tags.push(tag));
            tags
        },
        |key, data, tags| phelix::open_batch(messages(key, data).zip(tags), Result::unwrap),
    );
    one.into_iter().chain(batch).collect()
}

fn streams() -> Vec<Case> {
    use py::Variant::*;
    use scream::Variant::*;
    let py =
        [("py", Py), ("tpy", TPy), ("py6", Py6), ("tpy6", TPy6), ("pypy", Pypy), ("tpypy", TPypy)]
            .map(|(name, variant)| {
                let keyed = || py::Key::new(variant, KEY, IV.len()).unwrap();
                stream(name, keyed, |key, data| key.stream(IV).unwrap().apply_keystream(data))
            });
    let scream = [("scream", Scream), ("scream-0", Scream0), ("scream-f", ScreamF)].map(
        |(name, variant)| {
            let keyed = || scream::Key::new(variant, IV);
            stream(name, keyed, |key, data| key.stream(IV).apply_keystream(data))
        },
    );
    py.into_iter().chain(scream).flatten().collect()
}
