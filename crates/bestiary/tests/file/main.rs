//! The encrypted file, through the public interface alone.

#[cfg(unix)]
mod acls;
mod credentials;
mod limits;
mod local;
mod ranges;
mod repair;
mod replacing;
mod streams;
mod tampering;

use std::io::Read;
use std::ops::Range;

use bestiary::{Decryptor, ErrorKind, Key, Options, Reader, Result};
use bestiary_testkit::pattern;

// From docs/format.md, not from the code under test.
const HEADER: usize = 4096;
const DATA: usize = 65536;
const RECORD: usize = DATA + 37;
const SEGMENT: usize = 256 * DATA;
const STORED_SEGMENT: usize = 256 * RECORD + 4096 + 37;

/// Where full data record `n` lies.
fn record(n: usize) -> Range<usize> {
    let start = HEADER + n / 256 * STORED_SEGMENT + n % 256 * RECORD;
    start..start + RECORD
}

fn key(byte: u8) -> Key {
    Key::from_bytes(&[byte; 32]).unwrap()
}

/// With a passphrase cost that is only fit for tests.
fn no_credential() -> Options {
    Options::new().argon2_cost(8, 1, 1)
}

fn options() -> Options {
    no_credential().credential(key(1))
}

fn encrypted(plaintext: &[u8], options: &Options) -> Vec<u8> {
    let mut file = Vec::new();
    bestiary::encrypt(plaintext, &mut file, options).unwrap();
    file
}

/// The file by each of the three readers, with all that each released.
fn three_ways(file: &[u8], options: &Options) -> [(Result<()>, Vec<u8>); 3] {
    let [mut a, mut b, mut c] = [const { Vec::new() }; 3];
    [
        (bestiary::decrypt(file, &mut a, options).map(drop), a),
        (Decryptor::new(file, options).and_then(|mut r| Ok(r.read_to_end(&mut b).map(drop)?)), b),
        (Reader::new(file, options).and_then(|r| r.copy_to(.., &mut c).map(drop)), c),
    ]
}

#[track_caller]
fn assert_opens(file: &[u8], options: &Options, plaintext: &[u8]) {
    for (result, released) in three_ways(file, options) {
        result.unwrap();
        assert!(released == plaintext);
    }
}

#[track_caller]
fn assert_refused(file: &[u8], options: &Options, kind: ErrorKind, words: &str) {
    for (result, _) in three_ways(file, options) {
        let error = result.unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
    }
}
