//! The bare ciphers by name.

use bestiary::ErrorKind;
use bestiary::catalog::{self, Keying, Kind, Padding, Parameters};
use bestiary_catalog::AlgorithmExt;
use bestiary_testkit::{all_vectors, pattern};

fn encrypt(name: &str, p: &Parameters<'_>, input: &[u8]) -> bestiary::Result<Vec<u8>> {
    let mut output = Vec::new();
    catalog::find(name)?.encrypt(p, input, &mut output).map(|()| output)
}

fn decrypt(name: &str, p: &Parameters<'_>, input: &[u8]) -> bestiary::Result<Vec<u8>> {
    let mut output = Vec::new();
    catalog::find(name)?.decrypt(p, input, &mut output).map(|_| output)
}

/// An algorithm's usual key and nonce.
fn usual(name: &str) -> Parameters<'static> {
    let (algorithm, mut p) = (catalog::find(name).unwrap(), Parameters::default());
    p.key = algorithm.key_lengths().map(|lengths| &*pattern(lengths.usual).leak());
    p.nonce = algorithm.nonce_lengths().map(|lengths| &[0xfe; 16][..lengths.usual]);
    p
}

#[test]
fn every_known_answer() {
    for v in all_vectors() {
        let (algorithm, plaintext, mut p) =
            (catalog::find(v.alg()).unwrap(), v.plaintext(), Parameters::default());
        let bytes = ["key", "nonce", "aad", "smn", "family_key"].map(|name| v.bytes(name));
        [p.key, p.nonce, p.aad, p.smn, p.family_key] = bytes.each_ref().map(Option::as_deref);
        [p.tag_bits, p.rounds, p.width] =
            ["tag_bits", "rounds", "width"].map(|name| v.number(name));
        p.padding = v.text("padding").map(|name| match name {
            "none" => Padding::None,
            "zero" => Padding::Zero,
            _ => Padding::Pkcs7,
        });
        let keyings = [
            None,
            Some(Keying::Full),
            Some(Keying::Partial),
            Some(Keying::Minimal),
            Some(Keying::Zero),
        ];
        for &keying in
            &keyings[..if v.alg().starts_with("twofish") && p.key.is_some() { 5 } else { 1 }]
        {
            let mut p = p;
            p.keying = keying;
            if algorithm.kind() == Kind::Digest {
                v.check(&algorithm.digest(&p, &plaintext[..]).unwrap());
                continue;
            }
            let (mut ciphertext, mut back, smn) =
                (encrypt(v.alg(), &p, &plaintext).unwrap(), Vec::new(), p.smn.take());
            v.check(&ciphertext);
            p.with_smn = smn.is_some();
            assert_eq!(
                algorithm
                    .decrypt(&p, &ciphertext[..], &mut back)
                    .unwrap()
                    .as_deref()
                    .map(Vec::as_slice),
                smn
            );
            let zeros = if p.padding == Some(Padding::Zero) {
                plaintext.len().wrapping_neg() % 16
            } else {
                0
            };
            assert!(back == [&plaintext[..], &[0; 16][..zeros]].concat(), "{}", v.place);

            if algorithm.kind() == Kind::Authenticated {
                *ciphertext.last_mut().unwrap() ^= 1;
                back.clear();
                assert_eq!(
                    algorithm.decrypt(&p, &ciphertext[..], &mut back).unwrap_err().kind(),
                    ErrorKind::Damaged
                );
                assert!(back.is_empty());
            }
        }
    }
}

#[test]
fn messages_longer_than_a_piece_equal_the_cipher_in_one_go() {
    use bestiary_catalog::keyed::Keyed;
    let slow = ["twofish-cfb8", "twofish-ofb8"];
    for algorithm in
        catalog::all().iter().filter(|a| a.kind() != Kind::Digest && !slow.contains(&a.name()))
    {
        let (name, mut p) = (algorithm.name(), usual(algorithm.name()));
        let whole_blocks = ["twofish-ecb", "twofish-cbc"].contains(&name);
        for len in if whole_blocks { [0, 16, 32] } else { [0, 15, 17] }.map(|more| (1 << 20) + more)
        {
            p.keying = name.starts_with("twofish").then_some(Keying::Full);
            let (plaintext, ciphertext) = (pattern(len), encrypt(name, &p, &pattern(len)).unwrap());
            // With a tag, decryption takes the message in one go.
            assert!(decrypt(name, &p, &ciphertext).unwrap() == plaintext, "{name} {len}");
            if let Keyed::Plain(keyed) = algorithm.keyed(&p).unwrap() {
                let mut expected = plaintext;
                keyed.start(p.nonce, false).unwrap().apply(&mut expected).unwrap();
                assert!(ciphertext == expected, "{name} {len}");
            }
        }
    }
}

#[test]
fn threads_change_nothing() {
    let modes = ["ecb", "cbc", "cfb", "ctr", "xts", "gcm", "ocb"].map(|mode| (mode, None));
    for (mode, sector_size) in modes.into_iter().chain([520, 300 << 10].map(|n| ("xts", Some(n)))) {
        let (name, unit) = (format!("twofish-{mode}"), 1 + 15 * usize::from(mode.contains('b')));
        let mut p = usual(&name);
        (p.sector_size, p.keying) = (sector_size, Some(Keying::Full));
        // Two shares exactly, a short last share, and more than one piece.
        for len in [512 << 10, (768 << 10) + 1041, (3 << 20) + 70_001] {
            let plaintext = pattern(if mode == "ocb" { len } else { len / unit * unit });
            p.threads = 1;
            let ciphertext = encrypt(&name, &p, &plaintext).unwrap();
            p.threads = 3;
            assert!(encrypt(&name, &p, &plaintext).unwrap() == ciphertext, "{name} {len}");
            assert!(decrypt(&name, &p, &ciphertext).unwrap() == plaintext, "{name} {len}");
        }
    }
    let (mut p, ciphertext) = (usual("twofish-cfb8"), pattern((512 << 10) + 3));
    let plaintext = decrypt("twofish-cfb8", &p, &ciphertext).unwrap();
    p.threads = 2;
    assert!(decrypt("twofish-cfb8", &p, &ciphertext).unwrap() == plaintext);
}

#[test]
fn threads_refuse_what_one_thread_refuses() {
    for (name, kind) in
        [("twofish-ecb", "partial"), ("twofish-gcm", "auth"), ("twofish-ocb", "auth")]
    {
        let mut p = usual(name);
        let errors = [1, 2].map(|threads| {
            p.threads = threads;
            decrypt(name, &p, &pattern((1 << 20) - 1)).unwrap_err().to_string()
        });
        assert!(errors[0] == errors[1] && errors[0].contains(kind), "{errors:?}");
    }
}

#[test]
fn xts_sectors_count_up_little_endian() {
    let (mut p, plaintext) = (usual("twofish-xts"), pattern(2100 * 520 + 20));
    p.sector_size = Some(520);
    let ciphertext = encrypt("twofish-xts", &p, &plaintext).unwrap();
    for n in [0, 1, 2, 2016, 2017, 2100] {
        let (tweak, mut p) =
            ((u128::from_le_bytes([0xfe; 16]) + n as u128).to_le_bytes(), usual("twofish-xts"));
        p.nonce = Some(&tweak);
        assert_eq!(
            decrypt("twofish-xts", &p, ciphertext.chunks(520).nth(n).unwrap()).unwrap(),
            plaintext.chunks(520).nth(n).unwrap()
        );
    }
}

#[test]
fn keystreams_and_phelix_s_other_uses() {
    for name in ["twofish-ctr", "twofish-ofb", "twofish-ofb8", "phelix", "tpy6", "scream-f"] {
        let mut keystream = Vec::new();
        catalog::find(name).unwrap().keystream(&usual(name), 99, &mut keystream).unwrap();
        assert_eq!(keystream, encrypt(name, &usual(name), &[0; 99]).unwrap()[..99]);
    }
    let mac = catalog::find("phelix").unwrap().digest(&usual("phelix"), &b"message"[..]).unwrap();
    assert_eq!(mac, encrypt("phelix", &usual("phelix"), b"message").unwrap()[7..]);
    let refused = |name, len| {
        catalog::find(name).unwrap().keystream(&usual(name), len, Vec::new()).unwrap_err().kind()
    };
    assert_eq!(refused("py6", (1 << 40) + 1), ErrorKind::Limit);
    assert_eq!(
        [refused("twofish-cfb", 1), refused("twofish-gcm", 1)],
        [ErrorKind::InvalidInput; 2]
    );
}

#[test]
fn the_listed_lengths_are_exactly_those_accepted() {
    for algorithm in catalog::all() {
        let listed = [algorithm.key_lengths(), algorithm.nonce_lengths()];
        for (which, len) in (0..2).flat_map(|which| (0..260).map(move |len| (which, len))) {
            let (mut p, bytes) = (usual(algorithm.name()), pattern(len));
            *[&mut p.key, &mut p.nonce][which] = Some(&bytes);
            let accepted = match algorithm.kind() {
                Kind::Digest => algorithm.digest(&p, &b""[..]).is_ok(),
                _ => algorithm.encrypt(&p, &[0; 16][..], Vec::new()).is_ok(),
            };
            let is_listed = listed[which].is_some_and(|lengths| {
                (lengths.min..=lengths.max.unwrap_or(len)).step_by(lengths.step).any(|n| n == len)
            });
            assert_eq!(accepted, is_listed, "{algorithm:?}, input {which}, {len} bytes");
        }
    }
}

#[test]
fn errors_name_their_cause() {
    let with = |name, change: fn(&mut Parameters<'static>)| {
        let mut p = usual(name);
        change(&mut p);
        encrypt(name, &p, &[0; 33]).unwrap_err()
    };
    let mut pkcs7 = usual("twofish-cbc");
    pkcs7.padding = Some(Padding::Pkcs7);
    let errors = [
        (catalog::find("twofsh-gcm").unwrap_err(), "did you mean twofish-gcm?"),
        (catalog::find("CBC").unwrap_err(), "did you mean twofish-cbc?"),
        (catalog::find("pi64-256").unwrap_err(), "did you mean pi64-256-v2?"),
        (with("twofish-ecb", |_| {}), "partial block"),
        (with("twofish-ecb", |p| p.nonce = Some(b"")), "twofish-ecb has no nonce"),
        (with("twofish-ctr", |p| p.nonce = None), "needs a nonce"),
        (with("twofish-ctr", |p| p.nonce = Some(&[0; 12])), "must be 16 bytes, not 12"),
        (
            with("twofish-xts", |p| p.sector_size = Some(32)),
            "XTS data unit must be at least 16 bytes, not 1",
        ),
        (with("twofish-xts", |p| p.sector_size = Some(0)), "sector size"),
        (with("twofish-siv", |p| p.key = Some(&[0; 16])), "two keys joined"),
        (with("scream", |p| p.aad = Some(b"")), "scream has no associated data"),
        (with("scream", |p| p.key = None), "needs a key"),
        (with("pi16-096-v2", |p| p.tag_bits = Some(12)), "multiple of 8 bits up to 128"),
        (with("pi16-096-v2", |p| p.smn = Some(b"")), "SMN length must be 16 bytes, not 0"),
        (with("twofish-cmac", |_| {}), "does not encrypt"),
        (decrypt("twofish-cbc", &pkcs7, &[0; 32]).unwrap_err(), "bad padding"),
        (decrypt("twofish-gcm", &usual("twofish-gcm"), &[0; 15]).unwrap_err(), "has 15 bytes"),
    ];
    for (error, words) in errors {
        assert!(error.to_string().contains(words), "{error}");
    }
}

/// The result of each value, with an error as its kind.
fn many(
    name: &str,
    p: &Parameters<'_>,
    decrypt: bool,
    values: &[Vec<u8>],
) -> Vec<Result<Vec<u8>, ErrorKind>> {
    let (algorithm, mut results) = (catalog::find(name).unwrap(), Vec::new());
    let each = |result: bestiary::Result<&[u8]>| {
        results.push(result.map(Vec::from).map_err(|error| error.kind()));
        Ok(())
    };
    if decrypt {
        algorithm.decrypt_many(p, values, each)
    } else {
        algorithm.encrypt_many(p, values, each)
    }
    .unwrap();
    results
}

#[test]
fn many_values_come_out_as_each_would_alone() {
    for algorithm in catalog::all().iter().filter(|a| a.kind() != Kind::Digest) {
        let (name, mut p) = (algorithm.name(), usual(algorithm.name()));
        p.nonce_first = p.nonce.take().is_some();
        p.padding = ["twofish-ecb", "twofish-cbc"].contains(&name).then_some(Padding::Pkcs7);
        // More than there are lanes, and of lengths on both sides of that which goes alone.
        let (count, least) = (
            if name.starts_with("twofish") { 1100 } else { 20 },
            16 * usize::from(name == "twofish-xts"),
        );
        let lens = (1..count).map(|i| least + 1 + i * 7 % 67 + if i % 97 == 0 { 1500 } else { 0 });
        let mut values = Vec::from_iter(lens.map(|len| pattern(len + 3)[3..].to_vec()));
        let mut sealed =
            Vec::from_iter(many(name, &p, false, &values).into_iter().map(Result::unwrap));
        for (value, sealed) in values.iter().zip(&sealed) {
            assert!(decrypt(name, &p, sealed).unwrap() == *value, "{name}");
        }
        assert_eq!(
            sealed[0] == many(name, &p, false, &values[..1]).remove(0).unwrap(),
            !p.nonce_first
        );

        values[2].clear();
        sealed[2].clear();
        let mut expected = Vec::from_iter(values.into_iter().map(Ok));
        sealed[5].truncate(3);
        expected[5] = Err(ErrorKind::Damaged);
        if algorithm.kind() == Kind::Authenticated {
            *sealed[9].last_mut().unwrap() ^= 1;
            expected[9] = Err(ErrorKind::Damaged);
        }
        assert!(many(name, &p, true, &sealed) == expected, "{name}");
    }
}

#[test]
fn many_values_share_a_nonce_only_where_that_is_bearable() {
    for algorithm in catalog::all().iter().filter(|a| a.kind() != Kind::Digest) {
        let (name, value) = (algorithm.name(), pattern(32));
        let is_bearable =
            ["ecb", "cbc", "cfb8", "xts", "siv"].iter().any(|mode| name.ends_with(mode));
        let expected = encrypt(name, &usual(name), &value).unwrap();
        let same =
            |result: bestiary::Result<&[u8]>| result.map(|sealed| assert_eq!(sealed, expected));
        assert_eq!(
            algorithm.encrypt_many(&usual(name), [&value; 2], same).is_ok(),
            is_bearable,
            "{name}"
        );
        assert_eq!(many(name, &usual(name), true, &[expected]), [Ok(value)]);
    }
}
