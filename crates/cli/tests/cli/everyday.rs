//! The command's main paths. These tests run on Windows too.

use serde_json::{Value, json};

use super::*;

#[test]
fn a_file_is_encrypted_changed_and_given_a_new_key() {
    let mut plaintext = pattern(3 * DATA);
    let folder = Folder::with(&plaintext);
    assert_eq!(folder.run("decrypt -k k --range 70000:5 c").ok(), plaintext[70000..70005]);
    folder.feed("append -k k c", b"\r\n\x1a\n").ok();
    folder.feed("write -k k --offset 1 c", b"new").ok();
    plaintext.extend(b"\r\n\x1a\n");
    plaintext[1..4].copy_from_slice(b"new");
    assert!(folder.feed("decrypt -k k", &folder.read("c")).ok() == plaintext);

    folder.run("truncate -k k --size 9 c").ok();
    folder.run("keygen -o k2").ok();
    folder.run("keys add -k k --new-key-file k2 c").ok();
    folder.run("keys remove -k k2 --slot 0 c").says(0, "revokes nobody");
    folder.run("reencrypt -k k2 --new-key-file k c").ok();
    folder.run("decrypt -k k2 c").says(3, "wrong key");
    folder.run("decrypt -k k -o p c").says(1, "already exists");
    folder.run("decrypt -k k -o p --force c").ok();
    assert_eq!((&folder.read("p")[..], &*folder.names()), (&plaintext[..9], "c k k2 p"));

    let sound = folder.read("c");
    folder.write("c", [&[sound[0] ^ 1], &sound[1..]].concat());
    folder.run("repair -k k c").ok();
    assert!(folder.read("c") == sound);
}

#[test]
fn a_locked_file_is_refused_and_can_still_be_inspected() {
    let folder = Folder::with(b"x");
    let key = bestiary::Key::read_file(folder.path("k")).unwrap();
    let editor =
        bestiary::Editor::open(folder.path("c"), &bestiary::Options::new().credential(key));
    folder.run("verify -k k --lock-timeout 0 c").says(1, "locked");
    folder.run("inspect c").ok();
    drop(editor);
    folder.run("verify -k k --lock-timeout 0 c").ok();
}

#[test]
fn no_spelling_of_a_name_gets_past_the_guards() {
    let folder = Folder::with(b"x");
    let (input, key, null) =
        if cfg!(windows) { ("P", "K", "NUL") } else { ("./p", "./k", "/dev/null") };
    folder.run(&format!("encrypt -k k --force -o {input} p")).says(2, "the input too");
    folder.run(&format!("encrypt -k k --force -o {key} p")).says(2, "never overwritten");
    let (raw, same) = (
        "raw decrypt --alg pi64-256-v2 --key-file k --with-smn",
        if cfg!(windows) { "OUT" } else { "./out" },
    );
    folder.run(&format!("{raw} --smn-out out -o {same} p")).says(2, "the same file");
    folder.run(&format!("decrypt -k k -o {null} c")).ok();
    folder.run("decrypt -k k https://example.invalid/c").says(1, "URL");
    assert_ne!(folder.run(&format!("keys list -k k {null}")).code, Some(0));
    folder.run("decrypt -k k .").says(1, "directory");
    assert_eq!(folder.names(), "c k p");
}

#[test]
fn verify_and_keys_list_print_json() {
    let folder = Folder::with(b"secret");
    let parsed = |text: Vec<u8>| serde_json::from_slice::<Value>(&text).unwrap();
    let version = parsed(folder.run("inspect --json c").ok())["version_id"].take();
    let mut damaged = folder.read("c");
    damaged[4120] ^= 1;
    folder.write("d\u{9b}\u{1f980}", damaged);

    let text = folder.run("verify --json -k k c d\u{9b}\u{1f980} p").says(4, "6 of 6 bytes");
    assert!(text.is_ascii());
    let entry = |file, ok, version: &Value, damaged, error| json!({ "file": file, "ok": ok, "version_id": version, "damaged": damaged, "faults": [], "error": error });
    let expected = [
        entry("c", true, &version, json!([]), None),
        entry("d\u{9b}\u{1f980}", false, &version, json!([{ "offset": 0, "length": 6 }]), None),
        entry("p", false, &Value::Null, json!([]), Some("p: this is not a bestiary file")),
    ];
    assert_eq!(parsed(text), json!(expected));

    folder.run("keygen -o k2").ok();
    folder.run("keys add -k k --new-key-file k2 c").ok();
    let slot = |number, opened| json!({ "slot": number, "kind": "key", "argon2id": null, "opened": opened });
    assert_eq!(
        parsed(folder.run("keys list --json -k k2 c").ok()),
        json!([slot(0, false), slot(1, true)])
    );
}

#[test]
fn completions_and_the_manual_page_know_every_command() {
    let folder = Folder::new();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script = folder.run(&format!("completions {shell}")).text();
        assert!(script.contains("reencrypt") && script.contains("new-key-file"), "{shell}");
    }
    let page = folder.run("man").text();
    for words in [".TH bestiary 1", ".SH \"BESTIARY KEYS ADD\"", r"\-\-dry\-run", "Exit codes"] {
        assert!(page.contains(words), "{words}");
    }
}
