//! Other programs' containers, sound and spoiled. They are here beside the code that writes them.

use bestiary::ErrorKind::{self, Damaged, InvalidInput, Limit, Unsupported, WrongKey};
use bestiary_containers::{Container, Options};
use bestiary_fuzz::volumes::{self, image, luks1, luks2, luks2_metadata, psafe3, veracrypt};
use serde_json::{Value, json};

fn extract_with(file: &[u8], options: &Options) -> bestiary::Result<(Vec<u8>, String)> {
    let (container, mut plaintext) = (Container::open(file.to_vec(), options)?, Vec::new());
    container.copy_to(0..u64::MAX, &mut plaintext)?;
    Ok((plaintext, container.info().warnings.join("; ")))
}

fn extract(file: &[u8]) -> bestiary::Result<(Vec<u8>, String)> {
    extract_with(file, &volumes::options())
}

#[track_caller]
fn refused<T>(outcome: bestiary::Result<T>, kind: ErrorKind, words: &str) {
    let error = outcome.err().expect("it was accepted");
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

fn sound_luks2() -> Vec<u8> {
    luks2(luks2_metadata().to_string().as_bytes())
}

fn flipped(mut file: Vec<u8>, offsets: &[usize]) -> Vec<u8> {
    offsets.iter().for_each(|&at| file[at] ^= 1);
    file
}

#[test]
fn disks_open_on_any_number_of_threads_and_say_what_was_tried() {
    for (file, tried) in [
        (luks1(), "slot 0 (PBKDF2"),
        (sound_luks2(), "slot 0 (PBKDF2"),
        (veracrypt(|_| {}), "Streebog, Argon2id"),
    ] {
        for options in [volumes::options(), volumes::options().threads(4)] {
            let (plaintext, warnings) = extract_with(&file, &options).unwrap();
            assert!(plaintext == image() && warnings.contains("nothing authenticates"));
            refused(extract_with(&file, &options.passphrase(b"Words")), WrongKey, tried);
        }
    }
}

#[test]
fn a_disk_that_is_cut_short_is_refused_but_for_its_start() {
    for (file, end) in [(luks1(), 1536 + 5000), (veracrypt(|_| {}), (128 << 10) + 5000)] {
        refused(extract(&file[..end]), Damaged, "only the first 4608 bytes");
        let (container, mut start) =
            (Container::open(file[..end].to_vec(), &volumes::options()).unwrap(), Vec::new());
        container.copy_to(7..4608, &mut start).unwrap();
        assert_eq!(start, image()[7..4608]);
    }
    refused(extract(&luks1()[..1536]), Damaged, "before its data starts");
}

#[test]
fn a_damaged_header_gives_way_to_its_copy() {
    for at in [0, 7, 15, 450, 5000] {
        let (plaintext, warnings) = extract(&flipped(sound_luks2(), &[at])).unwrap();
        assert!(plaintext == image() && warnings.contains("the second was used"));
    }
    refused(extract(&flipped(sound_luks2(), &[5000, 16384 + 5000])), Damaged, "checksum");
    for at in [0, 70, 300] {
        let (plaintext, warnings) = extract(&flipped(veracrypt(|_| {}), &[at])).unwrap();
        assert!(plaintext == image() && warnings.contains("backup header"));
    }
    let backup = (128 << 10) + 8192;
    refused(
        extract(&flipped(veracrypt(|_| {}), &[300, backup + 300])),
        Damaged,
        "passphrase is right",
    );
}

#[test]
fn a_separate_header_stands_in_for_a_lost_one() {
    for (file, len) in [(luks1(), 1536), (sound_luks2(), 36864), (veracrypt(|_| {}), 128 << 10)] {
        let wiped = [&vec![0; len], &file[len..]].concat();
        let options = volumes::options().header(file[..len].to_vec());
        assert!(extract_with(&wiped, &options).unwrap().0 == image());
    }
}

#[test]
fn luks2_names_what_it_will_not_do() {
    let argon2 = |memory: u64, time: u64| json!({"type": "argon2id", "memory": memory, "time": time, "cpus": 4, "salt": "AAAAAAAAAAA="});
    for (pointer, value, kind, words) in [
        (
            "/config",
            json!({"requirements": {"mandatory": ["online-reencrypt-v2"]}}),
            Unsupported,
            "reencryption",
        ),
        ("/config", json!({"requirements": {"mandatory": ["opal"]}}), Unsupported, "opal"),
        ("/segments", json!({"0": {}, "1": {}}), Unsupported, "one segment"),
        (
            "/segments/0",
            json!({"type": "crypt", "integrity": {"type": "hmac(sha256)"}}),
            Unsupported,
            "integrity",
        ),
        ("/segments/0/encryption", json!("twofish-lrw-benbi"), Unsupported, "lrw"),
        ("/segments/0/encryption", json!("twofish-cbc-plain"), Unsupported, "64 bytes"),
        ("/segments/0/sector_size", json!(520), Unsupported, "520"),
        ("/segments/0/offset", json!("0"), InvalidInput, "detached"),
        ("/segments/0/offset", json!("512"), Damaged, "inside itself"),
        ("/segments/0/size", json!("18446744073709551104"), Damaged, "cut short"),
        ("/keyslots/0/kdf", argon2(5 << 20, 4), Limit, "memory"),
        ("/keyslots/0/kdf", argon2(1 << 20, 300), Limit, "passes"),
        ("/keyslots/0/kdf/iterations", json!(1_u64 << 40), Limit, "iterations"),
        ("/digests/0/iterations", json!(1_u64 << 32), Limit, "iterations"),
        ("/keyslots/0/af/stripes", json!(1 << 30), Limit, "stripes"),
        ("/keyslots/0/area/offset", json!("18446744073709551615"), Damaged, "key slot"),
        ("/digests/0/digest", json!(""), Damaged, "impossible size"),
        ("/digests/0/segments", json!([]), Damaged, "no key slot"),
    ] {
        let mut metadata = luks2_metadata();
        *metadata.pointer_mut(pointer).unwrap() = value;
        refused(extract(&luks2(metadata.to_string().as_bytes())), kind, words);
    }
}

#[test]
fn veracrypt_names_what_it_will_not_do() {
    refused(extract(&veracrypt(|header| header[127] = 1)), Unsupported, "system encryption");
    refused(
        extract(&veracrypt(|header| (header[127], header[122]) = (2, 1))),
        Unsupported,
        "unfinished",
    );
    refused(extract(&veracrypt(|header| header[69] = 6)), Unsupported, "version 6");
    refused(
        extract(&[&b"\xea\x1e\x7c\0\0 VeraCrypt Boot Loader"[..], &[0; 999]].concat()),
        Unsupported,
        "system",
    );
    refused(extract(&image()[..251]), Unsupported, "not a LUKS");
    refused(extract_with(&veracrypt(|_| {}), &volumes::options().pim(u32::MAX)), Limit, "PIM");
}

#[test]
fn password_safe_loses_no_field_and_releases_nothing_altered() {
    let file = psafe3(&[
        (0, b"\x0d\x03"),
        (0xff, b""),
        (3, "caf\u{e9} \"\u{1f511}\"\x1b\\".as_bytes()),
        (3, b"again"),
        (6, b"\xff"),
        (7, &1_000_000_000_u32.to_le_bytes()),
        (0xc0, b"\x01\x02"),
        (0xff, b""),
    ]);
    let entries: Value = serde_json::from_slice(&extract(&file).unwrap().0).unwrap();
    assert_eq!(entries.as_array().unwrap().len(), 1);
    assert_eq!(entries[0]["title"], "caf\u{e9} \"\u{1f511}\"\x1b\\");
    assert_eq!(
        (&entries[0]["created"], &entries[0]["password"]),
        (&json!("2001-09-09T01:46:40Z"), &Value::Null)
    );
    assert_eq!(
        entries[0]["unknown"],
        json!([{"type": 3, "hex": "616761696e"}, {"type": 6, "hex": "ff"}, {"type": 192, "hex": "0102"}])
    );
    for at in (72..136).chain(152..file.len()) {
        refused(extract(&flipped(file.clone(), &[at])), Damaged, "");
    }
    (4..file.len()).for_each(|len| refused(extract(&file[..len]), Damaged, ""));
    refused(extract_with(&file, &volumes::options().passphrase(b"other")), WrongKey, "SHA-256");
    refused(extract(&[&file[..36], &[0xff; 4], &file[40..]].concat()), Limit, "iterations");
}
