//! The inputs kept from fuzzing, run without a fuzzer.

use std::fs;

use bestiary_testkit::testdata;

fn replay(name: &str, target: fn(&[u8]) -> bool) {
    let verdicts: Vec<bool> = fs::read_dir(testdata("fuzz").join(name))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .inspect(|path| println!("{}", path.display()))
        .map(|path| target(&fs::read(path).unwrap()))
        .collect();
    // If none were accepted, the target would no longer be getting past the tags.
    assert!(verdicts.contains(&true) && verdicts.contains(&false));
}

#[test]
fn header() {
    replay("header", bestiary_fuzz::header);
}

#[test]
fn records() {
    replay("records", bestiary_fuzz::records);
}

#[test]
fn journal() {
    replay("journal", bestiary_fuzz::journal);
}

#[test]
fn log() {
    replay("log", bestiary_fuzz::log);
}

#[test]
fn folder() {
    replay("folder", bestiary_fuzz::folder);
}

#[test]
fn key_files() {
    replay("key_files", bestiary_fuzz::key_files);
}

#[test]
fn luks() {
    replay("luks", bestiary_fuzz::luks);
}

#[test]
fn veracrypt() {
    replay("veracrypt", bestiary_fuzz::veracrypt);
}

#[test]
fn psafe3() {
    replay("psafe3", bestiary_fuzz::psafe3);
}

#[test]
fn mcrypt() {
    replay("mcrypt", bestiary_fuzz::mcrypt);
}

#[test]
fn encodings() {
    replay("encodings", bestiary_fuzz::encodings);
}
