//! The twins against the known answers.

use bestiary_testkit::vectors;
use bestiary_twins::{phelix::Phelix, pi::Pi, py, scream, twofish::Twofish};

fn xor(a: Vec<u8>, b: Vec<u8>) -> Vec<u8> {
    a.iter().zip(b).map(|(x, y)| x ^ y).collect()
}

#[test]
fn twofish() {
    let mut ran = 0;
    for v in vectors("twofish")
        .iter()
        .filter(|v| v.alg() == "twofish-ecb" && v.text("padding") == Some("none"))
    {
        let (key, rounds) = (v.bytes("key").unwrap(), v.number("rounds").unwrap_or(16));
        let twofish = match v.bytes("family_key") {
            Some(family_key) => Twofish::with_family_key(&key, &family_key, rounds),
            None => Twofish::new(&key, rounds),
        };
        let output: Vec<u8> = v.plaintext().chunks(16).flat_map(|b| twofish.encrypt(b)).collect();
        v.check(&output);
        let back: Vec<u8> = output.chunks(16).flat_map(|b| twofish.decrypt(b)).collect();
        assert_eq!(back, v.plaintext());
        ran += 1;
    }
    assert!(ran > 12);
}

#[test]
fn pi() {
    for v in vectors("pi-cipher") {
        let version = if v.alg().ends_with("v1") { 1 } else { 2 };
        let pi = Pi {
            omega: v.alg()[2..4].parse().unwrap(),
            version,
            rounds: v.number("rounds").unwrap_or(5 - usize::from(version)),
            width: v.number("width").unwrap_or(4),
        };
        let [key, pmn, ad] = ["key", "nonce", "aad"].map(|name| v.bytes(name).unwrap());
        v.check(&pi.encrypt(&key, &pmn, &ad, v.bytes("smn").as_deref(), &v.plaintext()));
    }
}

#[test]
fn phelix() {
    for v in vectors("phelix") {
        let [key, nonce, aad] = ["key", "nonce", "aad"].map(|name| v.bytes(name).unwrap());
        let phelix = Phelix::new(&key, &nonce, v.number("tag_bits").unwrap_or(128));
        v.check(&phelix.encrypt(&aad, &v.plaintext()));
    }
}

#[test]
fn py() {
    for v in vectors("py") {
        let [key, iv] = ["key", "nonce"].map(|name| v.bytes(name).unwrap());
        let py = py::Py::new(py::Variant::named(v.alg()), &key, &iv);
        v.check(&xor(v.plaintext(), py.keystream(v.plaintext().len())));
    }
}

#[test]
fn scream() {
    for v in vectors("scream") {
        let [key, nonce] = ["key", "nonce"].map(|name| v.bytes(name).unwrap());
        let scream = scream::Scream::new(scream::Variant::named(v.alg()), &key);
        v.check(&xor(v.plaintext(), scream.keystream(&nonce, v.plaintext().len())));
    }
}
