//! Keys, passphrases, recipients and contexts, and the files that they come in.

use bestiary::{Credential, Identity, Passphrase, Recipient, SlotKind};

use super::*;

fn with(credential: impl Into<Credential>) -> Options {
    no_credential().credential(credential)
}

fn words(text: &str) -> Options {
    with(Passphrase::new(text).unwrap())
}

fn from_file<T>(bytes: &[u8], read: impl Fn(std::path::PathBuf) -> Result<T>) -> Result<T> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    read(file.path().into())
}

/// `text` with each ending, in each encoding.
fn as_saved(text: &str) -> Vec<Vec<u8>> {
    let encodings = |ending| {
        let text = format!("{text}{ending}");
        let marked = format!("\u{feff}{text}");
        let utf16 = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect();
        [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), marked.clone().into(), text.into()]
    };
    ["", "\n", "\r\n", "\r", "\r\n\r\n"].into_iter().flat_map(encodings).collect()
}

#[test]
fn any_one_credential_opens_a_file() {
    let identity = Identity::generate();
    let file = encrypted(
        b"x",
        &words("words").credential(key(1)).credential(identity.recipient()).credential(key(1)),
    );
    let kinds: Vec<SlotKind> =
        bestiary::inspect(&file).unwrap().slots.iter().map(|slot| slot.kind()).collect();
    assert_eq!(kinds, [SlotKind::Passphrase, SlotKind::Key, SlotKind::AgeX25519]);
    for options in [
        words("words"),
        options(),
        with(identity),
        words("wrong").credential(key(2)).credential(key(1)),
    ] {
        assert_opens(&file, &options, b"x");
    }
    assert_refused(&file, &with(key(2)), ErrorKind::WrongKey, "wrong key");
    assert_refused(&file, &words("words "), ErrorKind::WrongKey, "wrong passphrase");
    assert_refused(&file, &with(Identity::generate()), ErrorKind::WrongKey, "wrong age identity");
    assert_refused(
        &encrypted(b"x", &words("words")),
        &options(),
        ErrorKind::WrongKey,
        "opens with a passphrase, not with a key",
    );
}

#[test]
fn post_quantum_recipients_are_never_mixed_with_x25519() {
    let identities = [(); 3].map(|()| Identity::generate_post_quantum());
    let all = identities.iter().map(Identity::recipient).fold(no_credential(), Options::credential);
    assert_opens(
        &encrypted(b"x", &all),
        &with(identities[2].to_secret_string().parse::<Identity>().unwrap()),
        b"x",
    );
    let mixed = bestiary::encrypt(&b""[..], Vec::new(), &all.credential(Identity::generate()));
    assert!(mixed.unwrap_err().to_string().contains("both post-quantum and X25519"));
}

#[test]
fn a_context_binds_a_file() {
    let file = encrypted(b"x", &options().context("a.txt"));
    assert_opens(&file, &options().context("a.txt"), b"x");
    assert!(!file.windows(5).any(|window| window == b"a.txt"));
    assert_refused(
        &file,
        &options().context("b.txt"),
        ErrorKind::WrongKey,
        "context is not this file's",
    );
    assert_refused(&file, &options(), ErrorKind::WrongKey, "has a context");
    assert_refused(
        &encrypted(b"x", &options()),
        &options().context(""),
        ErrorKind::WrongKey,
        "has none",
    );
    assert_refused(&limits::patched(&file, 12, &[0]), &options(), ErrorKind::Damaged, "HMAC");
}

#[test]
fn passphrase_files_as_people_save_them() {
    let file = encrypted(b"x", &words(" caf\u{e9} \u{1f41f} "));
    for bytes in as_saved(" cafe\u{301} \u{1f41f} ") {
        assert_opens(&file, &with(from_file(&bytes, Passphrase::read_file).unwrap()), b"x");
    }
    let refused: [(&[u8], &str); 7] = [
        (b"", "empty"),
        (b"\xef\xbb\xbf\r\n", "empty"),
        (b"caf\xe9", "not Unicode"),
        (b"w\0o\0", "not Unicode"),
        (b"\xff\xfe\x00\xd8", "not Unicode"),
        (b"\xff\xfe\0\0w\0\0\0", "not Unicode"),
        (b"one\ntwo\n", "more than one line"),
    ];
    for (bytes, words) in refused {
        assert!(
            from_file(bytes, Passphrase::read_file).unwrap_err().to_string().contains(words),
            "{bytes:?}"
        );
    }
    #[cfg(unix)]
    assert!(Passphrase::read_file("/dev/zero").unwrap_err().to_string().contains("too large"));
}

#[test]
fn key_and_age_files_as_people_save_them() {
    for bytes in
        [" aB".to_owned() + &"Ab".repeat(31), format!("# a comment\r\n{}", "ab".repeat(32))]
            .iter()
            .flat_map(|text| as_saved(text))
    {
        assert_eq!(*from_file(&bytes, Key::read_file).unwrap().to_hex(), "ab".repeat(32));
    }
    let identity = Identity::generate();
    let (secret, public) = (identity.to_secret_string(), identity.recipient());
    for bytes in as_saved(&format!("# public key: {public}\r\n{}", *secret)) {
        assert_eq!(from_file(&bytes, Identity::read_file).unwrap()[0].recipient(), public);
    }
    for bytes in as_saved(&format!("{public}\n\n  {public}")) {
        assert_eq!(
            from_file(&bytes, Recipient::read_file).unwrap(),
            [public.clone(), public.clone()]
        );
    }
}

#[test]
fn the_wrong_kind_of_file_is_named_and_never_quoted() {
    let (secret, hex) = (Identity::generate().to_secret_string(), key(0xab).to_hex());
    let small_order = "age1qqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqq5cu47z";
    let errors = [
        (secret.parse::<Key>().unwrap_err(), "an age identity"),
        (hex[1..].parse::<Key>().unwrap_err(), "this has 63"),
        (format!("{}g", &hex[1..]).parse::<Key>().unwrap_err(), "character 64"),
        (
            from_file(secret.as_bytes(), Recipient::read_file).unwrap_err(),
            "line 1: this is a secret",
        ),
        (from_file(hex.as_bytes(), Identity::read_file).unwrap_err(), "a bestiary key"),
        (from_file(b"# nothing\n", Identity::read_file).unwrap_err(), "no age identity"),
        (small_order.parse::<Recipient>().unwrap_err(), "not a usable public key"),
    ];
    for (error, words) in errors {
        let text = format!("{error} {error:?}");
        assert!(
            text.contains(words) && !text.contains("abab") && !text.contains(&secret[20..30]),
            "{text}"
        );
    }
}

#[test]
fn debug_shows_no_secret() {
    let options = words("hunter2").credential(key(0xab)).credential(Identity::generate());
    let shown = "Options { credentials: [Passphrase(Passphrase { ... }), Key(Key { ... }), Identity(Identity { ... })], suite: None, .. }";
    assert_eq!(format!("{options:?}"), shown);
    assert_eq!(
        format!("{:?}", Reader::new(encrypted(b"x", &options), &options).unwrap()),
        "Reader { ... }"
    );
}
