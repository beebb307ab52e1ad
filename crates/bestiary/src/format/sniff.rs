//! Recognises what people bring by mistake.

use super::{JOURNAL_MAGIC, MAGIC};
use crate::{Error, ErrorKind};

/// Explains the first bytes of something that does not start with the magic.
pub(super) fn explain(start: &[u8]) -> Error {
    let near_start =
        |text: &[u8]| start[..start.len().min(12)].windows(text.len()).any(|window| window == text);
    let starts = |texts: &[&[u8]]| texts.iter().any(|text| start.starts_with(text));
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
    } else if starts(&[b"age-encryption.org/", b"-----BEGIN AGE"]) {
        ("it is an age file", Some("open it with `age --decrypt`"))
    } else if starts(&[b"-----BEGIN PGP"]) || is_openpgp_packet(start) {
        ("it looks like an OpenPGP message", Some("open it with `gpg --decrypt`"))
    } else if starts(&[&JOURNAL_MAGIC]) {
        ("it is the journal of one", Some("keep it beside its file, and open that"))
    } else if starts(&[b"\x03\xd9\xa2\x9a", b"LUKS\xba\xbe", b"PWS3"]) {
        (
            "it is a KeePass, LUKS or Password Safe file",
            Some("docs/migration.md shows how to read its Twofish data"),
        )
    } else {
        return Error::new(ErrorKind::NotBestiary, "this is not a bestiary file");
    };
    let error = Error::new(ErrorKind::NotBestiary, format!("this is not a bestiary file: {what}"));
    hint.into_iter().fold(error, Error::with_hint)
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
