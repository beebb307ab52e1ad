//! What the tests of several crates share: the known answers and seeded property runs.

use std::path::{Path, PathBuf};

use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;
use sha2::{Digest, Sha256};

/// A path inside the repository's `testdata` folder.
pub fn testdata(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata").join(path)
}

/// Decodes hex, ignoring white space.
pub fn unhex(text: &str) -> Vec<u8> {
    hex::decode(text.split_whitespace().collect::<String>()).expect("valid hex")
}

/// `len` bytes of period 251. A prime period makes exchanged blocks show.
pub fn pattern(len: usize) -> Vec<u8> {
    (0..len).map(|i| (i % 251) as u8).collect()
}

/// Property-test settings that run the same `cases` every time.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1998), failure_persistence: None, ..Config::default() }
}

/// One line of a file in `testdata/vectors`.
pub struct Vector {
    fields: Value,
    /// The file and line, for failure messages.
    pub place: String,
}

/// Every line of `testdata/vectors/<family>.jsonl`.
pub fn vectors(family: &str) -> Vec<Vector> {
    let text = std::fs::read_to_string(testdata(&format!("vectors/{family}.jsonl"))).unwrap();
    let parse = |(i, line): (usize, &str)| Vector {
        fields: serde_json::from_str(line).unwrap(),
        place: format!("{family}.jsonl:{}", i + 1),
    };
    let lines: Vec<Vector> = text.lines().enumerate().map(parse).collect();
    assert!(!lines.is_empty());
    lines
}

/// Every line of every file in `testdata/vectors`.
pub fn all_vectors() -> Vec<Vector> {
    ["twofish", "pi-cipher", "phelix", "py", "scream"].into_iter().flat_map(vectors).collect()
}

impl Vector {
    /// The algorithm's name in the catalogue.
    pub fn alg(&self) -> &str {
        self.text("alg").unwrap()
    }

    /// A string field.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.fields[name].as_str()
    }

    /// A hex field.
    pub fn bytes(&self, name: &str) -> Option<Vec<u8>> {
        self.text(name).map(unhex)
    }

    /// A numeric field.
    pub fn number(&self, name: &str) -> Option<usize> {
        self.fields[name].as_u64().map(|n| n as usize)
    }

    /// The message, whether spelled out or given by its length.
    pub fn plaintext(&self) -> Vec<u8> {
        self.bytes("plaintext").unwrap_or_else(|| pattern(self.number("plaintext_len").unwrap()))
    }

    /// Panics unless `output` is the expected one, tag included.
    #[track_caller]
    pub fn check(&self, output: &[u8]) {
        let (actual, expected) = match self.text("ciphertext") {
            Some(expected) => (hex::encode(output), expected),
            None => (hex::encode(Sha256::digest(output)), self.text("ciphertext_sha256").unwrap()),
        };
        assert_eq!(actual, expected, "{} ({})", self.place, self.alg());
    }
}

/// The number of the error with which this system reports a sector that it cannot read.
pub const BAD_SECTOR: i32 = if cfg!(windows) { 23 } else { 5 };
