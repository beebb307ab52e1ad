//! `raw`, `list` and `bench`.

use bestiary_testkit::{all_vectors, unhex};
use serde_json::{Value, json};

use super::*;

#[test]
fn every_known_answer() {
    let folder = Folder::new();
    for v in all_vectors() {
        let run = |verb: &str, smn: &str, input: &[u8]| {
            let mut command = folder.piped(BINARY);
            command.args(["raw", verb, "--alg", v.alg()]).args(smn.split_whitespace());
            for name in
                ["key", "nonce", "aad", "family_key", "padding", "tag_bits", "rounds", "width"]
            {
                if let Some(value) =
                    v.text(name).map(String::from).or(v.number(name).map(|n| n.to_string()))
                {
                    command.args([format!("--{}", name.replace('_', "-")), value]);
                }
            }
            feed(command.spawn().unwrap(), input)
        };
        if ["twofish-cmac", "twofish-dm"].contains(&v.alg()) {
            v.check(&unhex(&run("digest", "", &v.plaintext()).text()));
            continue;
        }
        let ran = run(
            "encrypt",
            &v.text("smn").map_or(String::new(), |smn| format!("--smn {smn}")),
            &v.plaintext(),
        );
        let broken =
            v.alg().ends_with("-v1") || ["py", "py6", "pypy", "scream-0"].contains(&v.alg());
        let weakened =
            v.number("rounds").is_some_and(|n| n < if v.alg().starts_with("pi") { 3 } else { 16 })
                || v.number("tag_bits").is_some_and(|bits| bits < 64)
                || v.text("key") == Some("");
        let ciphertext = match (broken, weakened) {
            (true, _) => ran.says(0, "is broken"),
            (_, true) => ran.says(0, "warning"),
            _ => ran.ok(),
        };
        v.check(&ciphertext);
        let back = run(
            "decrypt",
            if v.text("smn").is_some() { "--with-smn --smn-out smn --force" } else { "" },
            &ciphertext,
        );
        let back = if v.alg().ends_with("-v1") { back.says(0, "is broken") } else { back.ok() };
        assert!(
            back == v.plaintext()
                || (v.text("padding") == Some("zero") && back.starts_with(&v.plaintext())),
            "{}",
            v.place
        );
        v.bytes("smn").inspect(|smn| assert_eq!(&folder.read("smn"), smn));
    }
}

#[test]
fn hex_as_people_write_it() {
    let folder = Folder::new();
    folder.write("hex", "\u{feff}00 01 02 03 04 05 06 07\r\n08090A0B0C0D0E0F\r\n");
    let key = "0x00:01:02:03:04:05:06:07:08:09:0a:0B:0c:0D:0e:0F";
    for key in [&format!("--key {key}"), "--key-file hex"] {
        let ran = folder.run(&format!(
            "raw keystream --alg TPY {key} --iv f0f1f2f3f4f5f6f7f8f9fafbfcfdfeff --length 16"
        ));
        assert_eq!(ran.ok(), unhex("4eb6174742e6439894e029e11a4833e3"));
    }
    let ran = folder.run("raw encrypt --alg twofish-ecb --key c0ffee0g");
    assert!(!ran.stderr.contains("c0ffee"));
    ran.says(2, "--key is not hex");
}

#[test]
fn failures_have_their_exit_codes_and_release_nothing() {
    let folder = Folder::new();
    let gcm = "--alg twofish-gcm --key-file k --nonce 00";
    let mut sealed = folder.feed(&format!("raw encrypt {gcm}"), &pattern(3 << 20)).ok();
    *sealed.last_mut().unwrap() ^= 1;
    assert_eq!(
        folder.feed(&format!("raw decrypt {gcm}"), &sealed).says(4, "authentication failed"),
        b""
    );
    let ecb = "--alg twofish-ecb --key 00 -o out";
    folder.feed(&format!("raw decrypt {ecb} --padding pkcs7"), &[0; 32]).says(4, "padding");
    folder.feed(&format!("raw decrypt {ecb}"), &[0; 33]).says(4, "partial block");
    folder.feed(&format!("raw encrypt {ecb}"), &[0; 33]).says(2, "--padding pkcs7");
    folder.run(&format!("raw encrypt {ecb} --aad 00")).says(2, "has no associated data");
    folder.run("raw encrypt --alg felix --key 00").says(2, "did you mean phelix?");
    folder
        .run("raw decrypt --alg pi16-096-v2 --key 00 --with-smn --smn-out ./out -o out")
        .says(2, "the same file");
    folder.run("raw decrypt --alg pi16-096-v2 --key 00 --with-smn --smn-out -").says(2, "the same");
    assert_eq!(folder.names(), "k");
    folder.write("empty", "0x\n");
    folder.run("raw encrypt --alg phelix --key-file empty").says(2, "the key file is empty");
}

#[test]
fn list_and_bench() {
    let folder = Folder::new();
    let list: Vec<Value> = serde_json::from_slice(&folder.run("list --json").ok()).unwrap();
    let table = folder.run("list").text();
    for entry in &list {
        let name = entry["name"].as_str().unwrap();
        assert!(table.contains(&format!("\n{name} ")));
        assert_eq!(entry["constant_time"], !name.contains("py") && !name.contains("scream"));
        assert_eq!(entry["standing"] == "unbroken", name.starts_with("twofish"));
    }
    assert_eq!(list[0]["key_bytes"], json!({ "min": 1, "max": 32, "step": 1, "usual": 32 }));
    assert!(["1-32", "32, 48, 64", "1 or more"].iter().all(|lengths| table.contains(lengths)));
    assert_eq!(list.iter().filter(|entry| entry["standing"] == "broken").count(), 10);

    let figures: Vec<Value> = serde_json::from_slice(&folder.run("bench --json").ok()).unwrap();
    assert!(figures.iter().map(|entry| &entry["name"]).eq(list.iter().map(|entry| &entry["name"])));
    assert!(figures.iter().all(|entry| entry["throughput"][4]["bytes"] == 1 << 20
        && entry["throughput"][0]["mb_per_s"].is_f64()));
    for (entry, algorithm) in figures.iter().zip(&list) {
        let lengths = |field: &str| {
            Some(Vec::from_iter(entry[field].as_array()?.iter().map(|row| row["bytes"].clone())))
        };
        assert_eq!(
            lengths("throughput").unwrap(),
            [64, 1 << 10, 16 << 10, 64 << 10, 1 << 20, 1500]
        );
        let decrypts = algorithm["kind"] != "digest";
        assert_eq!(lengths("decryption_throughput"), lengths("throughput").filter(|_| decrypts));
    }
    assert!(folder.run("bench tpy").text().contains("\ntpy "));
}
