//! Each limit is refused at once, on reading and on writing.

use bestiary::{Credential, Passphrase};
use sha2::{Digest, Sha256};

use super::*;

/// `file` with bytes of its header replaced, and the checksum made to hold again.
pub fn patched(file: &[u8], at: usize, bytes: &[u8]) -> Vec<u8> {
    let mut file = file.to_vec();
    file[at..at + bytes.len()].copy_from_slice(bytes);
    let checksum = Sha256::new_with_prefix(b"bestiary v1 header checksum\0")
        .chain_update(&file[..HEADER - 32])
        .finalize();
    file[HEADER - 32..HEADER].copy_from_slice(&checksum);
    file
}

fn passphrase() -> Options {
    no_credential().credential(Passphrase::new("words").unwrap())
}

#[test]
fn header_fields() {
    use ErrorKind::*;
    let file = encrypted(b"x", &options());
    let cases = [
        (16, (1 << 20) + 4096, Damaged, "up to 1 MiB"),
        (16, u32::MAX, Damaged, "up to 1 MiB"),
        (16, 0, Damaged, "its length is 0"),
        (20, 65, Damaged, "1 to 64 slots, not 65"),
        (20, 0, Damaged, "1 to 64 slots, not 0"),
        (58, u32::MAX, Damaged, "slot 0 is malformed"),
        (58, 79, Damaged, "slot 0 is malformed"),
        (12, 4, Unsupported, "flags 0x4"),
        (12, 2, Damaged, "HMAC"),
        (10, 6, Unsupported, "suite 6"),
        (10, 2, Damaged, "HMAC"),
        (2000, 1, Damaged, "HMAC"),
    ];
    for (at, value, kind, words) in cases {
        assert_refused(&patched(&file, at, &value.to_le_bytes()), &options(), kind, words);
    }
}

#[test]
fn passphrase_slots_and_their_cost() {
    let file = encrypted(b"x", &passphrase());
    let five = patched(&patched(&file, 56, &file[56..154].repeat(5)), 20, &[5]);
    assert_refused(&five, &passphrase(), ErrorKind::Damaged, "at most 4 passphrase slots, not 5");
    for (at, value, kind, words) in [
        (62, (1 << 20) + 1, ErrorKind::Limit, "1048577 KiB of memory"),
        (62, u32::MAX, ErrorKind::Limit, "memory"),
        (66, 17, ErrorKind::Limit, "17 passes"),
        (66, 0, ErrorKind::Damaged, "malformed"),
        (70, u32::MAX, ErrorKind::Damaged, "malformed"),
    ] {
        assert_refused(&patched(&file, at, &value.to_le_bytes()), &passphrase(), kind, words);
    }

    let costly = passphrase().argon2_cost(8, 17, 1).credential(key(1));
    assert_eq!(
        bestiary::encrypt(&b""[..], Vec::new(), &costly).unwrap_err().kind(),
        ErrorKind::Limit
    );
    let file = encrypted(b"x", &costly.max_argon2_passes(17));
    assert_opens(&file, &passphrase().max_argon2_passes(17), b"x");
    assert_opens(&file, &passphrase().credential(key(1)), b"x");
}

#[test]
fn too_many_credentials() {
    let create = |credentials: Vec<Credential>| {
        bestiary::encrypt(
            &b""[..],
            Vec::new(),
            &credentials.into_iter().fold(no_credential(), Options::credential),
        )
    };
    let keys = |count| (0..count).map(|byte| key(byte).into()).collect();
    let passphrases =
        |count: u8| (0..count).map(|n| Passphrase::new(&n.to_string()).unwrap().into()).collect();
    assert!(create(keys(64)).is_ok() && create(passphrases(4)).is_ok());
    for credentials in [keys(0), keys(65), keys(200), passphrases(5)] {
        assert_eq!(create(credentials).unwrap_err().kind(), ErrorKind::InvalidInput);
    }
}

#[test]
fn a_record_s_length_is_checked_before_it_is_read() {
    let file = encrypted(b"x", &options());
    for (at, len) in [
        (HEADER, 0),
        (HEADER, 65537),
        (HEADER, u32::MAX),
        (HEADER + 38, u32::MAX),
        (HEADER + 38 + 53, u32::MAX),
    ] {
        let start = [&file[..=at], &len.to_le_bytes()].concat();
        // What follows never ends, so only a refusal can.
        let error =
            bestiary::decrypt((&start[..]).chain(std::io::repeat(0)), Vec::new(), &options())
                .unwrap_err();
        assert!(error.to_string().contains(&format!("and length {len} can come there")), "{error}");
    }
}

#[test]
fn sixteen_tebibytes() {
    struct Huge(Vec<u8>);
    impl bestiary::Source for Huge {
        fn size(&self) -> std::io::Result<u64> {
            Ok(17 << 40)
        }

        fn read_range(&self, offset: u64, buffer: &mut [u8]) -> std::io::Result<()> {
            self.0.read_range(offset, buffer)
        }
    }
    let error = Reader::new(Huge(encrypted(b"", &options())), &options()).unwrap_err();
    assert!(error.to_string().contains("16 TiB"), "{error}");

    use std::io::{Seek, SeekFrom, Write};
    let file = local::Stored::new(b"", &options());
    let mut editor = file.edit();
    assert_eq!(editor.set_len((16 << 40) + 1).unwrap_err().kind(), ErrorKind::Limit);
    for at in [16 << 40, u64::MAX] {
        editor.seek(SeekFrom::Start(at)).unwrap();
        assert!(editor.write(b"x").unwrap_err().to_string().contains("16 TiB"));
        assert_eq!(editor.read(&mut [0]).unwrap(), 0);
    }
}
