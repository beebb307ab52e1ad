//! The data packet of `gpg -c --cipher-algo TWOFISH`, by the migration page's commands.

use bestiary_testkit::pattern;
use sha1::{Digest, Sha1};

use crate::shell::{Shell, recipes};

/// With a fixed count and no cache, gpg has no use for an agent, and it may not start one.
const CONFIG: &str = "batch
no-autostart
no-symkey-cache
s2k-count 65536
pinentry-mode loopback
passphrase twofish
";

/// A folder in which gpg has made `message.gpg` from `message`.
fn encrypted(message: &[u8], options: &str) -> Shell {
    let shell = Shell::new();
    shell.write("gpg.conf", CONFIG);
    shell.write("original", message);
    shell.run(&format!("gpg -c --cipher-algo TWOFISH -o message.gpg {options}"));
    shell
}

#[test]
fn we_read_what_gpg_wrote() {
    let [extract, decrypt] = recipes("OpenPGP");
    // Lengths of one, two and five bytes; then partial lengths, with and without compression.
    for (len, options) in [
        (5, "-z 0 original"),
        (1000, "-z 0 original"),
        (100_000, "-z 0 original"),
        (100_000, "-z 0 < original"),
        (100_000, "original"),
    ] {
        let shell = encrypted(&pattern(len), options);
        shell.run(extract);
        shell.run(decrypt);
        assert!(shell.read("message") == pattern(len), "{len} bytes, {options}");
    }
}

#[test]
fn the_recipe_stops_at_an_altered_packet() {
    let [extract, decrypt] = recipes("OpenPGP");
    let shell = encrypted(&pattern(1000), "-z 0 original");
    shell.run(extract);
    let mut body = shell.read("body");
    body[500] ^= 1;
    shell.write("body", body);
    assert!(!shell.attempt(decrypt).status.success());
    shell.run("test -s plain && test ! -e message");
}

#[test]
fn gpg_reads_what_we_wrote() {
    let [extract, _] = recipes("OpenPGP");
    // Borrows the session key, and the packet that derives it from the passphrase.
    let shell = encrypted(b"another message", "original");
    shell.run(extract);
    let theirs = shell.read("message.gpg");
    assert_eq!(theirs[0], 0x8c, "a session key packet, with a length of one byte");
    let key_packet = &theirs[..2 + usize::from(theirs[1])];

    // RFC 4880, 5.13: a block, its last two bytes again, a literal data packet, and the hash.
    let message = pattern(5003);
    let literal = packet(11, &[b"b\0\0\0\0\0", &message[..]].concat());
    let hashed = [&b"any sixteen bytete"[..], &literal, &[0xd3, 20]].concat();
    shell.write("plain", [&hashed[..], &Sha1::digest(&hashed)].concat());
    let body = shell.run(&format!(
        "bestiary raw encrypt --alg twofish-cfb --key-file session-key.hex --iv {:032} plain",
        0
    ));
    shell.write("ours.gpg", [key_packet, &packet(18, &[&[1], &body[..]].concat())].concat());
    assert!(shell.run("gpg --decrypt ours.gpg") == message);
}

/// A packet in the new format, with a length of five bytes.
fn packet(tag: u8, body: &[u8]) -> Vec<u8> {
    [&[0xc0 | tag, 0xff][..], &u32::try_from(body.len()).unwrap().to_be_bytes(), body].concat()
}
