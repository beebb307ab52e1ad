//! Bare ciphertext as other libraries write it, and `raw identify`.

use bestiary_testkit::vectors;

use super::*;

#[test]
fn every_known_habit_both_ways() {
    let folder = Folder::new();
    for line in vectors("twofish-habits") {
        let (flags, [input, output]) = (
            line.text("decrypt").unwrap(),
            ["input", "output"].map(|name| line.bytes(name).unwrap()),
        );
        assert_eq!(
            folder.feed(&format!("raw decrypt {flags}"), &input).ok(),
            output,
            "{}",
            line.place
        );
        let ours = folder.feed(&format!("raw encrypt {flags}"), &output).ok();
        assert_eq!(
            folder.feed(&format!("raw decrypt {flags}"), &ours).ok(),
            output,
            "{}",
            line.place
        );
        let may_differ = ["iso10126", "x923", "--iv-first", "--encoding"]
            .iter()
            .any(|word| flags.contains(word));
        assert!(may_differ || ours == input, "{}", line.place);
    }
}

#[test]
fn a_long_message_ends_the_same_wherever_it_is_cut_into_pieces() {
    let folder = Folder::new();
    let piece = std::thread::available_parallelism().unwrap().get().min(16) << 20;
    let cbc = "--alg twofish-cbc --keying full --key-text key --iv-text 0123456789abcdef";
    for (len, short) in
        [(piece + 16, "cs3"), (piece + 17, "cs3"), (piece + 32, "cs3"), (piece + 33, "residual")]
    {
        let sealed =
            folder.feed(&format!("raw encrypt {cbc} --short-block {short}"), &pattern(len)).ok();
        assert!(
            folder.feed(&format!("raw decrypt {cbc} --short-block {short}"), &sealed).ok()
                == pattern(len)
        );
        // The end is the same as that of a short message whose IV is the block before it.
        let at = len / 16 * 16 - 32;
        let end = format!(
            "raw decrypt --alg twofish-cbc --key-text key --iv-first --short-block {short}"
        );
        assert_eq!(folder.feed(&end, &sealed[at - 16..]).ok(), pattern(len)[at..]);
    }
}

#[test]
fn text_as_people_save_it() {
    let (folder, plaintext) = (Folder::new(), pattern(100_001));
    let ctr = "--alg twofish-ctr --key-file k --iv-first";
    for encoding in ["hex", "base64"] {
        let text =
            folder.feed(&format!("raw encrypt {ctr} --encoding {encoding}"), &plaintext).text();
        let chunks =
            |len| text.trim().as_bytes().chunks(len).map(|chunk| str::from_utf8(chunk).unwrap());
        let mut forms =
            vec![Vec::from_iter(chunks(75)).join("\r\n"), format!("\u{feff}{text}\n\n")];
        forms.extend(match encoding {
            "hex" => [Vec::from_iter(chunks(2)).join(", 0x").to_uppercase(), format!("\\x{text}")],
            _ => [text.replace('+', "-").replace('/', "_"), text.replace('=', "")],
        });
        let utf16 = Vec::from_iter(forms[1].encode_utf16().flat_map(u16::to_be_bytes));
        for saved in forms.iter().map(String::as_bytes).chain([&utf16[..]]) {
            assert!(
                folder.feed(&format!("raw decrypt {ctr} --encoding {encoding}"), saved).ok()
                    == plaintext
            );
            folder
                .feed(&format!("raw decrypt {ctr}"), saved)
                .says(0, &format!("try --encoding {encoding}"));
        }
    }
    for (encoding, text) in
        [("hex", "1:2"), ("hex", "abc"), ("hex", "zz"), ("base64", "YQ==YQ=="), ("base64", "Y")]
    {
        folder
            .feed(&format!("raw decrypt {ctr} --encoding {encoding}"), text.as_bytes())
            .says(4, "is not");
    }
}

#[test]
fn choices_that_do_not_fit_are_refused_before_any_output() {
    let folder = Folder::new();
    for (flags, words) in [
        ("cbc --iv-first --short-block cs3 --padding pkcs7", "only one"),
        ("ecb --iv-first", "has no nonce"),
        ("ctr --iv-first --short-block cs3", "has no short block"),
        ("cbc --iv-first --counter le", "has no choice of counter"),
        ("xts --iv-first --tweak-step 8", "needs a sector size"),
        ("gcm --iv-first --tag-bits 100", "multiple of 8"),
        ("gcm --iv-first --iv 00", "nonce"),
        ("siv --tag-bits 64", "has no choice of tag bits"),
        ("ccm --iv 00", "7 to 13"),
    ] {
        for verb in ["encrypt", "decrypt"] {
            let ran =
                folder.feed(&format!("raw {verb} --key-file k --alg twofish-{flags}"), &[0; 32]);
            assert_eq!(ran.says(2, words), b"");
        }
    }
    let ccm = "raw encrypt --key-file k --alg twofish-ccm --iv-text 0123456789abc";
    folder.feed(ccm, &[0; 65535]).ok();
    folder.feed(ccm, &[0; 65536]).says(1, "longer than the limit");
}

/// A seeded stream of numbers below a bound.
fn dice(mut state: u64) -> impl FnMut(usize) -> usize {
    move |bound| {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % bound
    }
}

#[test]
fn identify_s_first_command_is_right_for_nearly_all_of_200_texts() {
    let (folder, mut roll, mut wrong) = (Folder::new(), dice(1998), Vec::new());
    let sources = [
        include_str!("../../../../LICENSE-APACHE"),
        include_str!("../../../../testdata/kit/manifest.json"),
    ];
    let paddings = ["pkcs7", "zero-strip", "iso7816", "x923", "iso10126"];
    let mut habits = Vec::from_iter(
        paddings
            .iter()
            .flat_map(|padding| ["ecb", "cbc"].map(|mode| format!("{mode} --padding {padding}"))),
    );
    habits.extend(["cs3", "residual", "cfb8"].map(|short| format!("cbc --short-block {short}")));
    habits.extend(
        ["gcm", "eax", "ocb", "ccm"]
            .iter()
            .flat_map(|mode| [64, 96, 128].map(|bits| format!("{mode} --tag-bits {bits}"))),
    );
    habits.extend(
        ["cfb", "cfb8", "ofb", "ofb8", "ctr", "ctr --counter le", "xts", "siv"].map(String::from),
    );
    for case in 0..200 {
        let (habit, source) = (&habits[case % habits.len()], sources[roll(2)].as_bytes());
        let len = 48 + roll(150);
        let text = &source[roll(source.len() - len)..][..len];
        let key_len = if habit == "xts" || habit == "siv" { 32 } else { [16, 24, 32][roll(3)] };
        let iv_len =
            if ["gcm", "ocb", "ccm"].iter().any(|mode| habit.starts_with(mode)) { 12 } else { 16 };
        let (key_is_text, place) = (roll(2) == 1, roll(4));
        let encoding = ["", "--encoding hex", "--encoding base64"][roll(3)];
        let mut digits =
            |len| String::from_iter((0..len).map(|_| char::from(b"0123456789abcdef"[roll(16)])));
        let (key_flag, key) = if key_is_text {
            ("--key-text", digits(key_len))
        } else {
            ("--key", digits(2 * key_len))
        };
        let (iv_flag, iv) = match place {
            _ if habit.starts_with("ecb") => ("", String::new()),
            0 => ("--iv", digits(2 * iv_len)),
            1 => ("--iv-text", digits(iv_len)),
            2 => ("--iv", "00".repeat(iv_len)),
            _ => ("--iv-first --iv", digits(2 * iv_len)),
        };
        let flags = format!("--alg twofish-{habit} {key_flag} {key} {iv_flag} {iv} {encoding}");
        folder.write("c", folder.feed(&format!("raw encrypt {flags}"), text).ok());
        let told = if place < 2 && !iv.is_empty() { format!("--iv {iv}") } else { String::new() };
        let printed =
            String::from_utf8(folder.run(&format!("raw identify --key {key} {told} c")).stdout)
                .unwrap();
        assert!(!printed.contains(&key));
        let first = printed.lines().next().unwrap_or("bestiary").replace("\"$KEY\"", &key);
        if folder.run(first.strip_prefix("bestiary").unwrap()).stdout != text {
            wrong.push((flags, first));
        }
    }
    println!("{} of 200 were right", 200 - wrong.len());
    assert!(wrong.len() <= 10, "{wrong:#?}");
}

#[test]
fn identify_prints_commands_that_a_shell_runs_and_that_hide_the_key() {
    let (folder, key) = (Folder::new(), "sixteen byte key");
    let long = [
        &b"\x1f\x8b\x08"[..],
        &folder
            .run("raw keystream --alg twofish-ctr --key 00 --iv-text 0123456789abcdef --length 99K")
            .ok(),
    ]
    .concat();
    folder.write("key's", format!("\u{feff}{key}\r\n"));
    folder.write("p", &long);
    folder.shell(&format!("bestiary raw encrypt --alg twofish-cbc --padding pkcs7 --key-text '{key}' --iv-text '{key}' -o './-a\x1b b' p")).ok();
    let ran =
        folder.shell(&format!("bestiary raw identify --key-file \"key's\" --iv '{key}' -- -a*"));
    let printed = String::from_utf8(ran.says(0, "starts like gzip")).unwrap();
    assert!(!printed.contains("sixteen") && !printed.contains('\x1b'));
    assert!(folder.shell(&format!("IV='{key}'; {}", printed.lines().next().unwrap())).ok() == long);

    assert_eq!(
        folder.shell("bestiary raw identify --key wrong -- -a*").says(1, "nothing stands out"),
        b""
    );
    folder
        .run(&format!("raw identify --key {} p", "x".repeat(40)))
        .says(2, "a passphrase is not a key");
}

#[test]
fn identify_keeps_the_zeros_that_end_a_file_and_is_not_fooled_by_patterns() {
    let folder = Folder::new();
    let first = |key: &str, flags: &str, plaintext: &[u8]| {
        folder.write("key", key);
        let line = format!("raw encrypt --key-text-file key --alg twofish-{flags}");
        folder.write("c", folder.feed(&line, plaintext).ok());
        let printed =
            String::from_utf8(folder.run("raw identify --key-file key c").stdout).unwrap();
        folder.run(printed.lines().next().unwrap().strip_prefix("bestiary").unwrap()).stdout
    };
    let cbc = "cbc --iv-first --iv-text 0123456789abcdef";
    let text = b"status=inactive\n".repeat(6);
    let utf16 = Vec::from_iter(text.iter().flat_map(|&byte| [byte, 0]));
    let gzip = [&b"\x1f\x8b\x08\0"[..], &text[..24], b"\x60\0\0\0"].concat();
    for file in [utf16, gzip] {
        assert_eq!(first("key", cbc, &file), file);
    }
    assert_eq!(first("my secret key668", &format!("{cbc} --encoding hex"), &text), text);
    let noise = folder
        .run("raw keystream --alg twofish-ctr --key 00 --iv-text 0123456789abcdef --length 8K")
        .ok();
    let sparse = [&[0; 1024][..], &noise].concat();
    // The zeros stand out, though CBC, CFB and OFB all give them.
    assert!(first("key", cbc, &sparse).starts_with(&[0; 1024]));
    assert_eq!(first("key", "ecb", &text), text);
    for wrong in 0..100 {
        folder.run(&format!("raw identify --key wrong{wrong} c")).says(1, "nothing stands out");
    }
}
