//! The Twofish designers' test files, read from the folder that `BESTIARY_OFFICIAL_VECTORS` names.
//! Without it, each test is reported as ignored.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use bestiary_ciphers::Twofish;
use bestiary_ciphers::cipher::{BlockCipherDecrypt, BlockCipherEncrypt};
use bestiary_testkit::unhex;
use libtest_mimic::{Arguments, Trial};

/// The fields in force, by name. A file gives some only once for each key size.
type Record = HashMap<String, Vec<u8>>;

/// Reads the records of a file, each of which ends with the field `last`.
fn records(path: &Path, last: &str) -> Vec<Record> {
    let text = std::fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let (mut current, mut records) = (Record::new(), Vec::new());
    for line in String::from_utf8_lossy(&text).lines() {
        if let Some((name @ ("KEY" | "IV" | "PT" | "CT"), value)) = line.split_once('=') {
            current.insert(name.into(), unhex(value));
            if name == last {
                records.push(current.clone());
            }
        }
    }
    records
}

fn block(record: &Record, name: &str) -> u128 {
    record.get(name).map_or(0, |bytes| u128::from_be_bytes(bytes[..].try_into().unwrap()))
}

fn crypt(cipher: &Twofish, decrypt: bool, x: u128) -> u128 {
    let mut block = x.to_be_bytes().into();
    if decrypt {
        cipher.decrypt_block(&mut block)
    } else {
        cipher.encrypt_block(&mut block)
    }
    u128::from_be_bytes(block.into())
}

/// Each record through the single-block path and through a whole batch, both ways.
fn known_answers(path: &Path, count: usize) {
    let records = records(path, "CT");
    assert_eq!(records.len(), count);
    for record in records {
        let cipher = Twofish::with_key(&record["KEY"]).unwrap();
        let (plain, expected) = (block(&record, "PT"), block(&record, "CT"));
        assert_eq!(crypt(&cipher, false, plain), expected);
        assert_eq!(crypt(&cipher, true, expected), plain);
        let mut batch = [plain.to_be_bytes().into(); 32];
        cipher.encrypt_blocks(&mut batch);
        assert_eq!(batch.map(|block| u128::from_be_bytes(block.into())), [expected; 32]);
        cipher.decrypt_blocks(&mut batch);
        assert_eq!(batch.map(|block| u128::from_be_bytes(block.into())), [plain; 32]);
    }
}

/// The intermediate values: the state after r rounds is Twofish with r rounds, less its whitening.
fn intermediate_values(path: &Path) {
    use bestiary_ciphers::twofish::{ConstantTime, Keyed};
    known_answers(path, 6);
    let text = std::fs::read_to_string(path).unwrap();
    let words = |text: &str| -> Vec<u32> {
        let is_word = |word: &&str| word.len() == 8;
        text.split([' ', '.', ';'])
            .filter(is_word)
            .filter_map(|word| u32::from_str_radix(word, 16).ok())
            .collect()
    };
    let sections: Vec<&str> = text.split("\nKEY=").skip(1).collect();
    assert_eq!(sections.len(), 3);
    for section in sections {
        let key = unhex(section.lines().next().unwrap());
        let twin = bestiary_twins::twofish::Twofish::new(&key, 16);
        let s = section.lines().filter(|line| line.contains("-->")).skip(1).take(twin.s.len());
        assert!(s.map(|line| words(line)[2]).eq(twin.s.iter().rev().copied()));
        let subkeys = section.lines().skip_while(|line| !line.contains("Subkeys")).skip(1).take(20);
        assert_eq!(subkeys.flat_map(words).collect::<Vec<_>>(), twin.k);
        for rounds in 1..=16 {
            let row =
                section.lines().find(|line| line.starts_with(&format!("R[{rounds:2}]"))).unwrap();
            let mut expected = words(row);
            // The file exchanges the halves in odd rows; the output does so in all.
            expected.rotate_left(if rounds % 2 == 1 { 0 } else { 2 });
            let mut block = [0; 16].into();
            Keyed::<ConstantTime>::variant(&key, rounds, None).unwrap().encrypt_block(&mut block);
            let state = (0..4)
                .map(|i| u32::from_le_bytes(block.as_slice().as_chunks().0[i]) ^ twin.k[i + 4]);
            assert_eq!(state.collect::<Vec<_>>(), expected, "round {rounds}");
        }
    }
}

/// Each record is 10,000 chained operations, and determines the next.
fn monte_carlo(path: &Path, cbc: bool, decrypt: bool) {
    let (input, result) = if decrypt { ("CT", "PT") } else { ("PT", "CT") };
    let records = records(path, result);
    assert_eq!(records.len(), 1200);
    for chain in records.chunks(400) {
        let mut key = chain[0]["KEY"].clone();
        let (mut x, mut v) = (block(&chain[0], input), block(&chain[0], "IV"));
        for record in chain {
            assert_eq!((&key, x, v), (&record["KEY"], block(record, input), block(record, "IV")));
            let cipher = Twofish::with_key(&key).unwrap();
            let (mut before, mut o) = (0, 0);
            for _ in 0..10_000 {
                before = o;
                o = if decrypt {
                    crypt(&cipher, true, x) ^ v
                } else {
                    crypt(&cipher, false, x ^ v)
                };
                (x, v) = match (cbc, decrypt) {
                    (false, _) => (o, 0),
                    (true, false) => (v, o),
                    (true, true) => (o, x),
                };
            }
            assert_eq!(o, block(record, result));
            let last = [before.to_be_bytes(), o.to_be_bytes()].concat();
            key.iter_mut().rev().zip(last.iter().rev()).for_each(|(byte, mask)| *byte ^= mask);
        }
    }
}

fn main() {
    let folder = std::env::var_os("BESTIARY_OFFICIAL_VECTORS").filter(|name| !name.is_empty());
    let trial = |name: &str, test: fn(&Path)| {
        let path =
            PathBuf::from(folder.clone().unwrap_or_default()).join(format!("twofish_{name}.txt"));
        let run = move || {
            test(&path);
            Ok(())
        };
        Trial::test(format!("official::{name}"), run).with_ignored_flag(folder.is_none())
    };
    let trials = vec![
        trial("ecb_ival", intermediate_values),
        trial("ecb_tbl", |path| known_answers(path, 147)),
        trial("ecb_vk", |path| known_answers(path, 576)),
        trial("ecb_vt", |path| known_answers(path, 384)),
        trial("ecb_e_m", |path| monte_carlo(path, false, false)),
        trial("ecb_d_m", |path| monte_carlo(path, false, true)),
        trial("cbc_e_m", |path| monte_carlo(path, true, false)),
        trial("cbc_d_m", |path| monte_carlo(path, true, true)),
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
