//! Turns some of the project's known answers into constants, one list for each algorithm.

use std::collections::BTreeMap;
use std::{env, fs};

use serde_json::Value;

/// An AVR keeps every constant in RAM, so each algorithm gets only its longest few short answers.
const MOST: usize = 3;
const LONGEST: usize = 100;

fn main() {
    println!("cargo::rerun-if-changed=../testdata/vectors");
    println!("cargo::rustc-link-search={}", env!("CARGO_MANIFEST_DIR"));
    let mut lists = BTreeMap::<String, Vec<(usize, String)>>::new();
    for cipher in ["twofish", "pi-cipher", "phelix", "py", "scream"] {
        let text = fs::read_to_string(format!("../testdata/vectors/{cipher}.jsonl")).unwrap();
        for line in text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
            let bytes = |name: &str| {
                data_encoding::HEXLOWER
                    .decode(line[name].as_str().unwrap_or("").as_bytes())
                    .unwrap()
            };
            let [key, nonce, aad, plaintext, ciphertext] =
                ["key", "nonce", "aad", "plaintext", "ciphertext"].map(bytes);
            let is_standard =
                ["rounds", "family_key", "smn", "width"].iter().all(|name| line[name].is_null())
                    && (line["padding"].is_null() || line["padding"] == "none");
            if is_standard && (1..=LONGEST).contains(&plaintext.len()) && aad.len() <= LONGEST {
                let mut name = line["alg"].as_str().unwrap().to_uppercase().replace('-', "_");
                if name.starts_with("TWOFISH") {
                    name += &format!("_{}", 8 * key.len());
                }
                let answer = format!(
                    "Answer {{ key: &{key:?}, nonce: &{nonce:?}, aad: &{aad:?}, plaintext: &{plaintext:?}, \
                     ciphertext: &{ciphertext:?} }},"
                );
                lists.entry(name).or_default().push((plaintext.len(), answer));
            }
        }
    }
    let constants = lists.into_iter().map(|(name, mut answers)| {
        answers.sort();
        let answers =
            String::from_iter(answers.into_iter().rev().take(MOST).map(|(_, answer)| answer));
        format!("pub const {name}: &[Answer] = &[{answers}];\n")
    });
    let source = format!("const LONGEST: usize = {LONGEST};\n{}", String::from_iter(constants));
    fs::write(env::var("OUT_DIR").unwrap() + "/answers.rs", source).unwrap();
}
