//! Py's choice of indices, and the flaw in its IV set-up.

use std::collections::HashSet;

use bestiary_base::Result;
use bestiary_ciphers::cipher::StreamCipher;
use bestiary_ciphers::py::{Key, Variant};

use crate::report::{Report, Row};
use crate::sampling::Run;

pub(super) fn indices(_: &Run<'_>) -> Result<Report> {
    let py: &[i32] = &[-3, -1, 26, 72, 116, 153, 185, 208, 239, 256];
    let py6: &[i32] = &[8, 18, 21, 26, 48, 57];
    let row = |(name, set, modulus): (&str, &[i32], i32)| {
        let pairs = set.iter().flat_map(|a| {
            set.iter().filter(move |b| a != *b).map(move |b| (a - b).rem_euclid(modulus))
        });
        let distinct = HashSet::<i32>::from_iter(pairs).len();
        Row::count(format!("{name}: distinct differences modulo {modulus}"), distinct as u64)
            .printed(&(set.len() * (set.len() - 1)).to_string())
    };
    Ok(Report::of([("Py", py, 256), ("Py", py, 260), ("Py6", py6, 64), ("Py6", py6, 68)].map(row))
        .note("The paper says that all are distinct: 90 for Py's ten indices, and 30 for Py6's six indices into P."))
}

pub(super) fn equal_streams(run: &Run<'_>) -> Result<Report> {
    let variants = [
        ("Py", Variant::Py),
        ("TPy", Variant::TPy),
        ("Pypy", Variant::Pypy),
        ("TPypy", Variant::TPypy),
        ("Py6", Variant::Py6),
        ("TPy6", Variant::TPy6),
    ];
    let counts = run.tally(variants.len(), |dice, _, counts| {
        let (key, mut iv, at) = (dice.bytes::<16>(), dice.bytes::<16>(), 2 + dice.below(13));
        for ((_, variant), count) in variants.iter().zip(counts) {
            let (key, mut starts) =
                (Key::new(*variant, &key, 16).expect("the sizes are valid"), HashSet::new());
            for choice in 0..512 {
                (iv[at], iv[at + 1]) = (iv[at] & !1 | (choice >> 8) as u8, choice as u8);
                let mut start = [0; 16];
                key.stream(&iv).expect("the IV has its length").apply_keystream(&mut start);
                *count += u64::from(!starts.insert(start));
            }
        }
    })?;
    let rows = variants.iter().zip(&counts).map(|((name, _), &count)| {
        Row::measured(
            format!("{name}: pairs of equal streams"),
            count as f64,
            (count as f64).sqrt(),
            0,
        )
    });
    let rate = Row::rarity("Py: log₂ of the IVs for each pair", counts[0], 512 * run.samples)
        .printed("16");
    Ok(Report::of(rows.chain([rate]))
        .note("In a group, the low bit of one byte of the IV flips, and the next byte takes every value. Streams count as equal if 16 bytes are, which a sound cipher would never show.")
        .note("The printed figure is from the abstract of Wu and Preneel's paper. They report that Py6 fares worse, so its pattern must be another than this one."))
}
