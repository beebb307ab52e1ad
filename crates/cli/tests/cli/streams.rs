//! `encrypt` and `decrypt`, with each kind of credential.

use std::io::Write;

use super::*;

#[test]
fn files_and_pipes_in_every_suite() {
    let (folder, plaintext) = (Folder::new(), pattern(9 * DATA + 1));
    for suite in ["twofish", "pi", "phelix", "scream", "py"] {
        let ran = folder.feed(&format!("encrypt -k k -c {suite}"), &plaintext);
        assert_eq!(ran.stderr.lines().count(), usize::from(suite != "twofish"));
        let file = ran.says(0, if suite == "twofish" { "" } else { "is for research" });
        folder.write("c", &file);
        assert!(folder.feed("decrypt -k k --threads 3 -", &file).ok() == plaintext);
        assert!(folder.run("decrypt -k k c").ok() == plaintext);
        assert!(folder.shell("bestiary decrypt -k k --threads 1 < c").ok() == plaintext);
    }
    assert_eq!(folder.shell("bestiary encrypt -k k < /dev/null | bestiary decrypt -k k").ok(), b"");
}

#[test]
fn every_back_end_reads_and_writes_the_same_files() {
    let folder = Folder::with(&pattern(DATA + 1));
    for backend in ["portable", "ssse3", "avx2", "avx512", "neon"] {
        let forced =
            |script: &str| folder.shell(&format!("export BESTIARY_BACKEND={backend}; {script}"));
        if !forced("bestiary list | grep '^twofish-gcm '").text().contains(backend) {
            assert_ne!(backend, "portable");
            // Written past the harness's capture, so that every run shows it.
            writeln!(std::io::stderr(), "files on {backend}: SKIPPED, as this CPU lacks it")
                .unwrap();
            continue;
        }
        forced(&format!("bestiary decrypt -k k c | bestiary encrypt -k k -o {backend}")).ok();
        assert!(folder.run(&format!("decrypt -k k {backend}")).ok() == pattern(DATA + 1));
    }
}

#[test]
fn passphrases_contexts_and_recipients() {
    let folder = Folder::with(b"secret");
    folder.write("words", "\u{feff}caf\u{e9} \r\n");
    let said = folder.run("keygen --age -o id").stderr;
    let recipient = said.split_whitespace().last().unwrap();
    folder
        .run(&format!("encrypt --passphrase-file words -r {recipient} --context name -o d p"))
        .ok();

    assert_eq!(
        folder.shell("W='cafe\u{301} ' bestiary decrypt --passphrase-env W --context name d").ok(),
        b"secret"
    );
    assert_eq!(folder.run("decrypt -i id --context name d").ok(), b"secret");
    folder
        .shell("W='caf\u{e9}' bestiary decrypt --passphrase-env W --context name d")
        .says(3, "d: wrong passphrase");
    folder.run("decrypt -i id --context other d").says(3, "context is not this file's");
    folder.run("decrypt -i id d").says(3, "--context TEXT");
    folder.run("decrypt -k k --context name c").says(3, "the file has none");
    folder
        .run("decrypt -k k --context name d")
        .says(3, "opens with a passphrase or an age identity, not with a key");
    folder
        .run("decrypt --passphrase-file words --context name --max-argon2-memory 1M d")
        .says(1, "--max-argon2-memory");

    folder.shell("W= bestiary encrypt --passphrase-env W p").says(2, "empty");
    folder
        .shell("W=$(printf 'caf\\351') bestiary encrypt --passphrase-env W p")
        .says(2, "not Unicode");
    folder.run("encrypt --passphrase-env NOT_SET_ANYWHERE p").says(2, "not set");
    folder.run("encrypt p").says(2, "no credential");
    folder.run("encrypt -k id p").says(2, "give it with -i");
    folder.run(&format!("decrypt -r {recipient} d")).says(2, "opens nothing");
    folder
        .shell("cat k | bestiary encrypt -k /dev/stdin")
        .says(2, "both the data and a credential");
}

#[test]
fn a_secret_in_the_wrong_place_is_not_repeated() {
    let folder = Folder::with(b"x");
    folder.run("keygen --age --post-quantum -o id").says(0, "age1pq1");
    for (flag, file) in [("-k", "k"), ("-i", "id"), ("-r", "id")] {
        let text = String::from_utf8(folder.read(file)).unwrap();
        let secret = text.lines().last().unwrap();
        let ran = folder.run(&format!("encrypt {flag} {secret} p"));
        assert!(ran.code == Some(2) && !ran.stderr.contains(&secret[30..40]), "{ran:?}");
    }
}

#[test]
fn names_are_escaped_and_never_run() {
    let folder = Folder::new();
    let name = "a\x1b[2J\n$(touch ran)";
    folder.write(name, "plain");
    for line in [
        &["decrypt", "-k", "k", name][..],
        &["encrypt", "-k", name],
        &["encrypt", "-k", "k", "-o", name],
        &["list", name],
    ] {
        let ran = Ran::of(folder.piped(BINARY).args(line).spawn().unwrap());
        assert!(
            ran.code != Some(0)
                && !ran.stderr.contains('\x1b')
                && ran.stderr.contains("$(touch ran)"),
            "{ran:?}"
        );
    }
    assert!(!folder.path("ran").exists());
}

#[test]
fn ranges_and_pinned_versions() {
    let plaintext = pattern(3 * DATA);
    let folder = Folder::with(&plaintext);
    for (range, expected) in [
        ("64K:3", DATA..DATA + 3),
        ("5:0", 0..0),
        ("191K:1M", 191 << 10..3 * DATA),
        ("7:", 7..3 * DATA),
        ("1T:1", 0..0),
    ] {
        assert!(
            folder.run(&format!("decrypt -k k --range {range} c")).ok()
                == plaintext[expected.clone()]
        );
        assert!(
            folder.shell(&format!("cat c | bestiary decrypt -k k --range {range}")).ok()
                == plaintext[expected]
        );
    }
    let verified = folder.run("verify -k k c").text();
    let (version, other) = (verified.split_whitespace().last().unwrap(), "0".repeat(64));
    assert!(folder.run("inspect c").text().contains(version));
    folder.run(&format!("decrypt -k k --expect-version {version} c")).ok();
    assert_eq!(
        folder.run(&format!("decrypt -k k --expect-version {other} c")).says(4, "not the expected"),
        b""
    );
    folder
        .shell(&format!("cat c | bestiary decrypt -k k --expect-version {version}"))
        .says(2, "needs -o");
    folder
        .shell(&format!("cat c | bestiary decrypt -k k --expect-version {other} -o out"))
        .says(4, "not the expected");
    assert_eq!(folder.names(), "c k p");
}

#[test]
fn verify_inspect_and_salvage() {
    let mut plaintext = pattern(3 * DATA);
    let folder = Folder::with(&plaintext);
    let mut file = folder.read("c");
    file[4096 + DATA + 999] ^= 1;
    folder.write("d", &file);
    let listed =
        String::from_utf8(folder.run("verify -k k d missing c").says(4, "cannot open missing"))
            .unwrap();
    assert!(
        listed.starts_with("d: damaged: bytes 65536 to 131071 (65536:65536)\nc: ok, version "),
        "{listed}"
    );

    folder.write("d", &file[..file.len() - 5]);
    folder.run("verify -k k d").says(4, "--salvage");
    folder
        .run("decrypt -k k --salvage -o out d")
        .says(4, "gap, filled with zeros: bytes 65536 to 131071");
    folder.run("decrypt -k k --salvage c").ok();
    plaintext[DATA..2 * DATA].fill(0);
    assert!(folder.read("out") == plaintext);

    let info: serde_json::Value =
        serde_json::from_slice(&folder.run("inspect --json c").ok()).unwrap();
    assert_eq!((&info["suite"], &info["slots"][0]["kind"]), (&"twofish".into(), &"key".into()));
    assert_eq!((&info["plaintext_size"], &info["verified"]), (&(3 * DATA).into(), &false.into()));
    assert!(folder.run("inspect d").text().contains("unverified"));
}
