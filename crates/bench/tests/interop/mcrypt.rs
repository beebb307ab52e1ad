//! `extract`, on files from the `mcrypt` command.

use bestiary_testkit::pattern;

use crate::shell::Shell;

fn check(shell: &Shell, flags: &str, passphrase: &str, len: usize) {
    shell.write("plain", pattern(len));
    let extracted = shell.run(&format!(
        "export WORD={passphrase}; mcrypt --quiet --algorithm twofish --key $WORD {flags} < plain > file.nc
         bestiary extract --passphrase-env WORD file.nc"
    ));
    assert!(extracted == pattern(len), "{flags}, {len} bytes");
}

#[test]
fn every_mode_at_every_kind_of_length() {
    let shell = Shell::new();
    for mode in ["ecb", "cbc", "cfb", "ncfb", "ofb", "nofb", "ctr"] {
        // With its SHA-1, 12 bytes fill two blocks.
        for len in [0, 11, 12, 13, 5000] {
            check(&shell, &format!("--mode {mode}"), "word", len);
        }
        check(&shell, &format!("--mode {mode} --noiv"), "word", 99);
    }
    for hash in ["crc32", "sha1", "sha224", "sha384"] {
        (12..29).for_each(|len| check(&shell, &format!("--mode ncfb --hash {hash}"), "word", len));
    }
    for len in [(1 << 20) - 9, (1 << 20) + 76, (2 << 20) + 5] {
        check(&shell, "--mode cbc --hash sha512", "word", len);
        check(&shell, "--mode ctr", "word", len);
    }
}

#[test]
fn key_modes_and_checksums() {
    let shell = Shell::new();
    let s2k = ["simple", "salted", "isalted"]
        .map(|kind| ["md5", "sha1", "ripemd"].map(|hash| format!("s2k-{kind}-{hash}")));
    for mode in s2k.as_flattened().iter().map(String::as_str).chain([
        "mcrypt-sha1",
        "mcrypt-md5",
        "asis",
        "hex",
    ]) {
        check(&shell, &format!("--keymode {mode}"), "c0ffee", 99);
        check(
            &shell,
            &format!("--keymode {mode} --keysize 16"),
            &"c0ffee00".repeat(if mode == "hex" { 4 } else { 7 }),
            99,
        );
    }
    for hash in "crc32 crc32b md5 sha224 sha256 sha384 ripemd160 whirlpool".split(' ') {
        check(&shell, &format!("--hash {hash}"), "word", 99);
    }
}
