//! `raw` on a column of values, one on each line.

use super::*;

const KEY: &str = "--key-text sixteen-byte-key";
const CBC: &str =
    "--alg twofish-cbc --key-text sixteen-byte-key --iv-first --padding pkcs7 --encoding base64";

/// Short values of several lengths, with some missing.
fn names(rows: usize) -> String {
    let names =
        ["Ann", "Mrs Jones of Leeds", "", "Zo\u{eb} O'Neil", "a rather longer note on somebody"];
    String::from_iter((0..rows).map(|i| match names[i % 5] {
        "" => "\n".into(),
        name => format!("{name} {i}\n"),
    }))
}

#[test]
fn each_line_is_a_message_however_the_file_was_saved() {
    let (folder, plain) = (Folder::new(), names(9000));
    let sealed = folder.feed(&format!("raw encrypt {CBC} --lines"), plain.as_bytes()).text();
    let lines = Vec::from_iter(sealed.lines());
    assert_eq!((lines.len(), lines[2]), (9000, ""));
    assert_eq!(
        folder.feed(&format!("raw decrypt {CBC}"), lines[1].as_bytes()).ok(),
        b"Mrs Jones of Leeds 1"
    );
    let saved = |text: &str| {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16 = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
        [text.trim_end().into(), windows.into_bytes(), utf16]
    };
    for (sealed, text) in saved(&sealed).iter().zip(saved(&plain)) {
        let again = folder.feed(&format!("raw encrypt {CBC} --lines"), &text).ok();
        for sealed in [sealed, &again] {
            assert!(folder.feed(&format!("raw decrypt {CBC} --lines"), sealed).text() == plain);
        }
    }
    folder
        .feed(&format!("raw encrypt {CBC} --lines"), b"a\nb\rc\n")
        .says(2, "line 2: it has a carriage return");
}

#[test]
fn a_line_that_cannot_be_read_fails_alone() {
    let folder = Folder::new();
    let good = folder.feed(&format!("raw encrypt {CBC} --lines"), b"good").text();
    let long = "A".repeat(17 << 20);
    folder.write("column", format!("{good}a\rb\n{long}\n====\n{good}{long}"));
    let ran = folder.run(&format!("raw decrypt {CBC} --lines column"));
    assert!(ran.stderr.contains("line 3: a line may have at most 16 MiB"));
    assert_eq!(ran.says(4, "4 of the lines"), b"good\n\n\n\ngood\n\n");
    // What could not be read back is not written.
    folder.write("column", &long[..13 << 20]);
    folder.run(&format!("raw encrypt {CBC} --lines column")).says(1, "line 1: a line may have");
}

#[test]
fn a_line_that_fails_is_named_and_shifts_no_row() {
    let (folder, plain) = (Folder::new(), b"one\ntwo\\nlines \\\\\nthree\n");
    let sealed = folder.feed(&format!("raw encrypt {CBC} --lines --escape"), plain).text();
    assert_eq!(
        folder.feed(&format!("raw decrypt {CBC} --lines --escape"), sealed.as_bytes()).ok(),
        plain
    );
    folder.write("column", format!("a heading!\n{sealed}"));
    let ran = folder.run(&format!("raw decrypt {CBC} --lines column"));
    assert!(
        ["line 1: ", "line 3: its value has a line break"]
            .iter()
            .all(|words| ran.stderr.contains(words))
    );
    assert_eq!(ran.says(4, "--escape"), b"\none\n\nthree\n");
    folder.run(&format!("raw decrypt {CBC} --lines -o out column")).says(4, "2 of the lines");
    assert!(!folder.path("out").exists());
}

#[test]
fn lines_never_share_a_keystream() {
    let (folder, flags) =
        (Folder::new(), format!("{KEY} --iv-text 0123456789abcdef --encoding hex --lines"));
    folder.feed(&format!("raw encrypt --alg twofish-ctr {flags}"), b"a\nb\n").says(2, "--iv-first");
    folder
        .feed(&format!("raw encrypt --alg twofish-cbc --padding zero {flags}"), b"a\n")
        .says(0, "start alike");
}

#[test]
fn a_column_is_identified_and_is_not_joined() {
    let folder = Folder::new();
    folder.write("key", "sixteen-byte-key\n");
    // The last has lines of one width, as a wrapped message would.
    let cards = String::from_iter((0..40).map(|i| format!("4929 {i:04} 77\n")));
    let digits = String::from_iter((1..100_u64).map(|i| format!("{}\n", (1 << 52) + i.pow(7))));
    for (plain, flags) in [
        (digits.clone(), "twofish-cfb --iv-first --encoding hex"),
        (digits.clone(), "twofish-cfb8 --iv-first --encoding hex"),
        (names(300), "twofish-cbc --iv-first --padding pkcs7 --encoding base64"),
        (names(6), "twofish-ecb --padding zero-strip --encoding hex"),
        (names(50), "twofish-ctr --iv-first --encoding base64"),
        (names(50), "twofish-gcm --iv-first --tag-bits 96 --encoding hex"),
        (cards, "twofish-cbc --iv-first --padding pkcs7 --encoding hex"),
    ] {
        let flags = format!("{KEY} --alg {flags}");
        folder.write(
            "column",
            folder.feed(&format!("raw encrypt {flags} --lines"), plain.as_bytes()).ok(),
        );
        let found = String::from_utf8(
            folder.run("raw identify --key-file key column").says(0, "lines decrypt"),
        )
        .unwrap();
        assert_eq!(folder.shell(found.lines().next().unwrap()).text(), plain, "{found}");
        assert_eq!(folder.run(&format!("raw decrypt {flags} column")).says(2, "--lines"), b"");
        folder.run("raw identify --key another-wrong-key column").says(1, "nothing stands out");
    }
}

#[test]
fn a_wrapped_message_is_not_taken_for_a_column() {
    let (folder, plain) = (Folder::new(), names(400));
    folder.write("key", "sixteen-byte-key\n");
    for flags in [
        "twofish-ecb --padding pkcs7",
        "twofish-cbc --iv-first --padding pkcs7",
        "twofish-cfb8 --iv-first",
    ] {
        let flags = format!("{KEY} --encoding base64 --alg {flags}");
        let sealed = folder.feed(&format!("raw encrypt {flags}"), plain.as_bytes()).ok();
        folder.write("wrapped", Vec::from_iter(sealed.chunks(64)).join(&b'\n'));
        assert_eq!(folder.run(&format!("raw decrypt {flags} wrapped")).text(), plain);
        let found =
            String::from_utf8(folder.run("raw identify --key-file key wrapped").says(0, ""))
                .unwrap();
        assert!(!found.contains("--lines"), "{found}");
    }
}
