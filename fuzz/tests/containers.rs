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
        (volumes::whole_disk(&luks1()), "slot 0 (PBKDF2"),
        (veracrypt(|_| {}), "Argon2id, BLAKE2s"),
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
    let mut sized = luks2_metadata();
    sized["segments"]["0"]["size"] = json!("8192");
    let sized = luks2(sized.to_string().as_bytes());
    for (file, end) in [(sized, 36864 + 5000), (veracrypt(|_| {}), (128 << 10) + 5000)] {
        refused(extract(&file[..end]), Damaged, "only the first 4608 bytes");
        let (container, mut start) =
            (Container::open(file[..end].to_vec(), &volumes::options()).unwrap(), Vec::new());
        container.copy_to(7..4608, &mut start).unwrap();
        assert_eq!(start, image()[7..4608]);
    }
    refused(extract(&luks1()[..1536 + 511]), Damaged, "before its data starts");
}

#[test]
fn a_luks_disk_of_no_stated_size_gives_its_whole_sectors() {
    let (plaintext, warnings) = extract(&luks1()[..1536 + 5000]).unwrap();
    assert!(plaintext == image()[..4608] && warnings.contains("its last 392 bytes"));
}

#[test]
fn a_long_passphrase_is_also_tried_as_veracrypt_cuts_it() {
    let long = [b'w'; 200];
    for (kept, given, warning) in
        [(64, 70, true), (70, 70, false), (128, 200, true), (64, 200, true)]
    {
        let file = volumes::veracrypt_under(&long[..kept], |_| {});
        let options = volumes::options().passphrase(&long[..given]);
        let (plaintext, warnings) = extract_with(&file, &options).unwrap();
        assert!(plaintext == image());
        assert_eq!(warnings.contains(&format!("first {kept} bytes")), warning);
    }
}

#[test]
fn an_openpgp_message_is_named_before_any_key_is_derived() {
    let random = &veracrypt(|_| {})[128 << 10..][..4096];
    let for_passphrase = [&b"\x8c\x0d\x04\x0a\x03\x02"[..], &random[..9]].concat();
    let for_rsa = [&b"\x85\x02\x0c\x03an 8B id\x01"[..], &random[..514]].concat();
    let for_ecdh = [&b"\xc1\x5e\x03an 8B id\x12"[..], &random[..84]].concat();
    for keys in [for_passphrase.clone(), for_rsa.clone(), [for_ecdh, for_rsa].concat()] {
        for data in [&b"\xd2\xe9\x01"[..], b"\xd2\xc1\x00\x01", b"\xd4\xe9\x01", b"\xa7"] {
            refused(extract(&[&keys, data, random].concat()), Unsupported, "OpenPGP");
        }
    }
    // A volume's salt may start like one.
    refused(extract(&[&for_passphrase, random].concat()), WrongKey, "VeraCrypt");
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
        ("/segments/0/encryption", json!("twofish-ctr-plain"), Unsupported, "ctr"),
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

fn entries(fields: &[(u8, &[u8])]) -> Vec<Value> {
    let file = psafe3(&[&[(0xff, &b""[..])], fields].concat());
    serde_json::from_slice(&extract(&file).unwrap().0).unwrap()
}

#[test]
fn password_safe_resolves_links_and_shows_totp_and_history() {
    let (uuid, end) = ("ab".repeat(16), (0xff, &b""[..]));
    let [alias, shortcut] = [format!("[[{uuid}]]"), format!("[~{}~]", uuid.to_uppercase())];
    let dangling = format!("[[{}]]", "cd".repeat(16));
    let history = "10502 3b9aca00 0003 old 00000000 0003 \u{1f511}!".replace(' ', "");
    #[rustfmt::skip]
    let all = entries(&[
        (3, b"alias"), (6, alias.as_bytes()), (0x22, &[7]), end,
        (1, &[0xab; 16]), (3, b"base"), (4, b"me"), (6, b"secret"), (0x0d, b"url"), (0x0a, &[0; 4]),
        (0x1b, b"12345678901234567890"), (0x22, &[8]), (0x0f, history.as_bytes()), end,
        (3, b"shortcut"), (6, shortcut.as_bytes()), end,
        (6, dangling.as_bytes()), (0x0f, b"10501 cut"), end,
    ]);
    let column = |name: &str| Value::from_iter(all.iter().map(|entry| entry[name].clone()));
    assert_eq!(column("password"), json!(["secret", "secret", "secret", dangling]));
    assert_eq!(column("title"), json!(["alias", "base", "shortcut", null]));
    assert_eq!(column("username"), json!([null, "me", null, null]));
    assert_eq!(column("url"), json!([null, "url", "url", null]));
    assert_eq!(column("alias_of"), json!([uuid, null, null, null]));
    assert_eq!(column("shortcut_to"), json!([null, null, uuid, null]));
    assert_eq!(column("password_expires"), json!([null, null, null, null]));
    assert_eq!(column("totp_digits"), json!([8, 8, 8, null]));
    assert_eq!(all[0]["totp_key"], "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ");
    assert_eq!(
        all[1]["password_history"],
        json!([{"set": "2001-09-09T01:46:40Z", "password": "old"}, {"set": null, "password": "\u{1f511}!"}])
    );
    assert_eq!(
        column("unknown"),
        json!([[{"type": 34, "hex": "07"}], [], [], [{"type": 15, "hex": "313035303120637574"}]])
    );
}

#[test]
fn password_safe_tries_the_windows_code_pages() {
    for (text, bytes) in [
        ("caf\u{e9} \u{20ac}", &b"caf\xe9 \x80"[..]),
        ("\u{434}\u{430}", b"\xe4\xe0"),
        ("\u{9375}", b"\x8c\xae"),
    ] {
        for stored in [bytes, text.as_bytes()] {
            let file = volumes::psafe3_under(stored, &[(0xff, b"")]);
            extract_with(&file, &volumes::options().passphrase(text.as_bytes())).unwrap();
        }
    }
}

#[test]
fn password_safe_s_limit_is_over_100_mb() {
    let (file, wrong) = (psafe3(&[(0xff, b"")]), volumes::options().passphrase(b"other"));
    // The size is checked before the passphrase, and nothing is decrypted without that.
    for (len, kind) in [(100 << 20, WrongKey), (129 << 20, Limit)] {
        refused(
            extract_with(&[&file[..152], &vec![0; len], &file[152..]].concat(), &wrong),
            kind,
            "",
        );
    }
}
