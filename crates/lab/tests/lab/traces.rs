//! Traces, against values from inside the designers' code and against the fast ciphers.

use bestiary_catalog::{self as catalog, Kind, Padding, Parameters};
use bestiary_lab::{Step, TRACE_LIMIT, trace};
use bestiary_testkit::{pattern, unhex};

fn traced(
    name: &str,
    key: &[u8],
    nonce: Option<&[u8]>,
    message: &[u8],
    change: impl FnOnce(&mut Parameters<'_>),
) -> Vec<Step> {
    let mut p = Parameters::default();
    (p.key, p.nonce) = (Some(key), nonce);
    change(&mut p);
    trace(catalog::find(name).unwrap(), &p, message).unwrap()
}

/// Checks the start of a value in the first step whose title starts with `title`.
#[track_caller]
fn shows(steps: &[Step], title: &str, name: &str, expected: &str) {
    let step = steps.iter().find(|step| step.title.starts_with(title)).expect(title);
    let (_, value) = step.values.iter().find(|value| value.0 == name).expect(name);
    assert!(value.starts_with(expected), "{title}, {name}: {value}");
}

#[test]
fn every_trace_ends_in_the_fast_code_s_output() {
    for (algorithm, len) in
        catalog::all().iter().flat_map(|algorithm| [16, 37, 300].map(|len| (algorithm, len)))
    {
        let [key, nonce] = [algorithm.key_lengths(), algorithm.nonce_lengths()]
            .map(|lengths| lengths.map(|lengths| pattern(lengths.usual)));
        let (mut p, message, mut fast) = (Parameters::default(), pattern(len), Vec::new());
        (p.key, p.nonce) = (key.as_deref(), nonce.as_deref());
        p.aad = (algorithm.kind() == Kind::Authenticated).then_some(&b"header"[..]);
        p.padding =
            ["twofish-ecb", "twofish-cbc"].contains(&algorithm.name()).then_some(Padding::Pkcs7);
        match algorithm.kind() {
            Kind::Digest => fast = algorithm.digest(&p, &message[..]).unwrap(),
            _ => algorithm.encrypt(&p, &message[..], &mut fast).unwrap(),
        }
        let steps = trace(algorithm, &p, &message).unwrap();
        assert!(
            steps.len() >= 4 && steps.iter().all(|step| !step.values.is_empty()),
            "{algorithm:?}"
        );
        assert_eq!(unhex(&steps.last().unwrap().values[0].1), fast, "{algorithm:?}");
        assert!(trace(algorithm, &p, &pattern(TRACE_LIMIT + 1)).is_err());
        p.key = Some(&[0; 999]);
        assert!(trace(algorithm, &p, &message).is_err());
    }
}

#[test]
fn twofish() {
    let steps = traced("twofish-ecb", &[0; 16], None, &[0; 16], |p| p.rounds = Some(124));
    shows(&steps, "subkeys K_40", "K", "ab402a5d 97d2795e");
    shows(&steps, "the result", "output", "5532a703d6880487a688fea77b804037");
    let steps = traced("twofish-ecb", &[0; 16], None, &[0; 16], |p| {
        p.family_key = Some(pattern(32).leak())
    });
    shows(&steps, "the subkeys under the family key", "T1", "f8b47d350295223028b09e622315e001");
    shows(&steps, "the subkeys under the family key", "K", "2ca4045b");
}

#[test]
fn pi() {
    let input = pattern(20);
    let steps = traced("pi16-128-v2", &input[..16], Some(&input[16..]), b"text", |p| {
        (p.smn, p.tag_bits) = (Some(&[0; 16][..]), Some(64))
    });
    for name in ["CIS", "I after round 3, E2"] {
        shows(&steps, "initialization", name, "6a17 0368 e6c5 b696 da31 133e d387 0188");
    }
    shows(&steps, "initialization", "ctr", "0188d387133eda31");
    shows(&steps, "message block M_1", "ctr", "0188d387133eda34");
}

#[test]
fn phelix() {
    let (nonce, message) =
        (unhex("08070605 04030201 00010203 04050607"), unhex("00010203 01020304 02030405 ff"));
    let steps = traced("phelix", &unhex("0907050301"), Some(&nonce), &message, |p| {
        (p.aad, p.tag_bits) = (Some(&[0, 2, 4, 6, 1, 3, 5, 7, 8][..]), Some(96))
    });
    shows(
        &steps,
        "key mixing",
        "K",
        "cd5b0a36 8972ec91 9dbac30a e0e2481c 33861c03 d89fa483 caccf8cb 5dabd61f",
    );
    shows(&steps, "initialization", "Z", "e5e44f14 32841f07 db9da583 cdcafdcf 5dabd61f");
    shows(&steps, "block -8", "X", "cd5b0a36 388c230b");
    shows(&steps, "block -1", "Z", "87fe406c f4563091 e4af73a0 2b801233 dc54f840");
    shows(&steps, "the mark after", "Z", "58df6444 1af9ae2e 94015115 fe070594 a238a2fe");
    shows(&steps, "block 3", "s", "053c0cf1");
    shows(&steps, "the marks before the MAC", "Z", "3b993f69 b248fec2 1f6de7b4 04c246af 1ff62822");
    shows(&steps, "block 18", "s", "cdac18d8");
}

#[test]
fn py() {
    let steps = traced("tpy", &pattern(16), Some(&Vec::from_iter(0xf0..=0xff)), &[0; 16], |_| {});
    shows(&steps, "key setup", "Y", "bdd9d04a");
    shows(&steps, "IV setup, part 1", "P", "1c405271");
    shows(&steps, "IV setup, part 1", "EIV", "0102f7bfc8c4b2f6fac132f46900f93b");
    shows(&steps, "IV setup, part 1", "s", "7758abe7");
    shows(&steps, "the state after", "s", "57f1a09b");
    shows(&steps, "the step for byte 0", "outputs", "4717b64e 9843e642");
}

#[test]
fn scream() {
    let steps = traced(
        "scream",
        &unhex("0123456789abcdeffedcba9876543210"),
        Some(&[0; 16][..]),
        &[0; 272],
        |_| {},
    );
    shows(&steps, "key setup", "S1", "8cf9f57ed22b55b7");
    shows(&steps, "key setup", "W0[15]", "d69654a5fadb4fc93d4af89409800262");
    shows(&steps, "nonce setup", "W", "782b67a7de5e5b384ab1a797b908801e");
    shows(&steps, "nonce setup", "X", "7ecb1c84fe46e628e5b00537f1e68210");
    shows(&steps, "nonce setup", "Y", "88e51373c416ee01443ff2fda341c65b");
    shows(&steps, "nonce setup", "Z", "5e4fa54296a3593527f6afaee7cbbf6f");
    shows(&steps, "block 16", "output", "cb32f4d6f7ce5769e2a3acd837e13782");
}
