//! Recognises what people bring by mistake.

use bestiary_base::Diagnosis;

use super::{JOURNAL_MAGIC, LOG_MAGIC, MAGIC};
use crate::{Error, ErrorKind};

/// Explains the first bytes of something that does not start with the magic.
pub(super) fn explain(start: &[u8]) -> Error {
    let near_start =
        |text: &[u8]| start[..start.len().min(12)].windows(text.len()).any(|window| window == text);
    let (what, hint) = if start.is_empty() {
        ("it is empty", None)
    } else if MAGIC.starts_with(start) {
        return Error::cut_short(start.len() as u64, "inside its header");
    } else if near_start(b"B\0S\0T\0") || near_start(b"\0B\0S\0T") {
        let hint = "PowerShell's `>` does this; go back to the original, and name the output instead of redirecting it";
        return Error::damaged("the file has been converted to UTF-16 text").with_hint(hint);
    } else if near_start(b"BST\n") || near_start(b"BST\r") {
        let hint = "its line endings or its first byte were changed; copy the original again in binary mode";
        return Error::damaged("the file has been mangled by a transfer in text mode")
            .with_hint(hint);
    } else if let Some((what, hint)) = extractable(start).or_else(|| other_program(start)) {
        (what, Some(hint))
    } else if is_openpgp_packet(start) {
        (OPENPGP.0, Some(OPENPGP.1))
    } else if start.starts_with(&JOURNAL_MAGIC) {
        ("it is the journal of one", Some("keep it beside its file, and open that"))
    } else if start.starts_with(&LOG_MAGIC) {
        ("it is the log of one", Some("keep it beside its file, and open that"))
    } else if looks_random(start) {
        let hint = "VeraCrypt and TrueCrypt volumes look like this, and `bestiary extract -p` or `mount --format veracrypt` opens them; for bare ciphertext there is `bestiary raw identify`";
        return Error::new(ErrorKind::NotBestiary, "this is not a bestiary file").with_hint(hint);
    } else {
        return Error::new(ErrorKind::NotBestiary, "this is not a bestiary file");
    };
    let error = Error::new(ErrorKind::NotBestiary, format!("this is not a bestiary file: {what}"));
    hint.into_iter().fold(error, Error::with_hint)
}

/// What an OpenPGP message is, and how to open it.
pub const OPENPGP: (&str, &str) =
    ("it looks like an OpenPGP message", "open it with `gpg --decrypt`");

/// What a container that `bestiary extract` reads is, and that command.
fn extractable(start: &[u8]) -> Option<(&'static str, &'static str)> {
    let what = match start {
        [b'L', b'U', b'K', b'S', 0xba, 0xbe, 0, 1, ..] => "it is a LUKS1 volume",
        [b'L', b'U', b'K', b'S', 0xba, 0xbe, 0, 2, ..] => "it is a LUKS2 volume",
        [b'P', b'W', b'S', b'3', ..] => "it is a Password Safe 3 database",
        [0, b'm', 3, ..] => "it is a file from the mcrypt command",
        _ => return None,
    };
    Some((what, "open it with `bestiary extract -p`"))
}

/// What a file that only another program reads is, and how to open it. Each mark is too long for random
/// bytes to have by chance.
pub fn other_program(start: &[u8]) -> Option<(&'static str, &'static str)> {
    let starts = |texts: &[&[u8]]| texts.iter().any(|text| start.starts_with(text));
    let export = "open it with KeePass, or `keepassxc-cli export`";
    match start.strip_prefix(b"\x03\xd9\xa2\x9a") {
        Some([0x65, ..]) => Some((
            "it is a KeePass 1 (KDB) database",
            "open it with KeePass 1, or import it into KeePassXC",
        )),
        Some([0x67, _, _, _, _, _, 3, 0, ..]) => {
            Some(("it is a KeePass (KDBX 3) database", export))
        }
        Some([0x67, _, _, _, _, _, 4, 0, ..]) => {
            Some(("it is a KeePass (KDBX 4) database", export))
        }
        Some(_) => Some(("it is a KeePass database", export)),
        None if starts(&[b"age-encryption.org/", b"-----BEGIN AGE"]) => {
            Some(("it is an age file", "open it with `age --decrypt`"))
        }
        None if starts(&[b"-----BEGIN PGP"]) => Some(OPENPGP),
        None => None,
    }
}

/// Whether `start` has the magic of one of our own files.
pub fn is_ours(start: &[u8]) -> bool {
    start.starts_with(&MAGIC)
}

/// Whether the first 512 bytes could be ciphertext. Random ones have 221 different values, give or
/// take 5, and fewer than 180 less than once in 10^15 times.
pub fn looks_random(start: &[u8]) -> bool {
    let mut seen = [false; 256];
    start.iter().take(512).for_each(|&byte| seen[usize::from(byte)] = true);
    start.len() >= 512 && seen.iter().filter(|&&is_seen| is_seen).count() >= 180
}

/// RFC 9580: an encrypted message starts with a session-key packet, whose body starts with a version.
fn is_openpgp_packet(start: &[u8]) -> bool {
    matches!(
        start,
        [0x84 | 0x8c, _, 3..=6, ..]
            | [0x85, _, _, 3..=6, ..]
            | [0xc1 | 0xc3, ..192, 3..=6, ..]
            | [0xc1, 192..224, _, 3..=6, ..]
    )
}
