//! Each back end that this CPU has. A process keeps to one, so they take turns as `bestiary bench`.

use std::process::Command;

use serde_json::Value;

use crate::race::LONG;
use crate::report::Section;

/// `avx512` is left to the table of ciphers, so that no figure is given twice.
const BACKENDS: [&str; 5] = ["avx2", "ssse3", "neon", "simd128", "portable"];

/// An algorithm, and the length of its messages.
const ROWS: [(&str, usize); 7] = [
    ("twofish-ctr", LONG),
    ("twofish-gcm", LONG),
    ("twofish-gcm", 64),
    ("twofish-cbc", LONG),
    ("pi16-128-v2", LONG),
    ("pi32-256-v2", LONG),
    ("pi64-256-v2", LONG),
];

pub fn run() -> Section {
    let binary = bestiary_bench::build_command();
    let bench = |backend: &str, algorithm: &str| {
        let mut command = Command::new(&binary);
        command.args(["bench", "--json", algorithm]).env("BESTIARY_BACKEND", backend);
        serde_json::from_slice::<Value>(&command.output().unwrap().stdout).unwrap()[0].take()
    };
    let backends =
        Vec::from_iter(BACKENDS.into_iter().filter(|b| bench(b, ROWS[0].0)["backend"] == *b));
    let rows = ROWS.map(|(algorithm, len)| {
        let mut best = vec![0.0f64; backends.len()];
        for _ in 0..8 {
            for (backend, best) in backends.iter().zip(&mut best) {
                let figures = bench(backend, algorithm);
                let row = figures["throughput"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .find(|row| row["bytes"] == len);
                *best = best.max(row.unwrap()["mb_per_s"].as_f64().unwrap());
            }
        }
        let name = if len == LONG { algorithm.into() } else { format!("{algorithm}, {len} B") };
        [name].into_iter().chain(best.iter().map(|speed| format!("{speed:.0}"))).collect()
    });
    let mut section = Section::default();
    section.table(&[&["MB/s, encrypting"], &backends[..]].concat(), rows);
    section
}
