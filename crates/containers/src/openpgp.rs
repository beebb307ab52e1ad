//! Knowing an encrypted OpenPGP message (RFC 9580) from random bytes, which a VeraCrypt volume is.

/// Enough for the session-key packet of the largest keys, and the start of the next packet.
pub(crate) const START_LEN: usize = 4096;

/// A packet's type, the length of its body where the header gives it, and the bytes after the header.
fn packet(bytes: &[u8]) -> Option<(u8, Option<usize>, &[u8])> {
    let number =
        |bytes: &[u8]| Some(bytes.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte)));
    let (&first, rest) = bytes.split_first()?;
    let (kind, len, len_len) = match (first, rest) {
        (..0x80, _) | (_, []) => return None,
        (..0xc0, _) if first & 3 == 3 => (first >> 2 & 15, None, 0),
        (..0xc0, _) => (first >> 2 & 15, number(rest.get(..1 << (first & 3))?), 1 << (first & 3)),
        (_, [..192, ..]) => (first & 63, number(&rest[..1]), 1),
        (_, [..224, ..]) => (first & 63, Some(number(rest.get(..2)?)? - 0xc000 + 192), 2),
        (_, [255, ..]) => (first & 63, number(rest.get(1..5)?), 5),
        _ => (first & 63, None, 1),
    };
    Some((kind, len, &rest[len_len..]))
}

/// Whether the body holds a session key: for a public key, or for a passphrase.
fn is_session_key(kind: u8, body: &[u8]) -> bool {
    matches!(
        (kind, body),
        (1, [3, _, _, _, _, _, _, _, _, 1 | 2 | 8 | 16 | 18 | 25 | 26 | 35 | 36, ..])
            | (1, [6, 0, ..] | [6, 21, 4, ..] | [6, 33, 6, ..])
            | (3, [4, 1..=13, 0 | 1 | 3 | 4, ..])
            | (3, [5, 7..=13, 1..=3, ..] | [6, _, 7..=13, 1..=3, ..])
    )
}

/// Whether a session key is followed by another, or by encrypted data. Random bytes pass for that less
/// than once in ten million times.
pub(crate) fn is_message(start: &[u8]) -> bool {
    let next = packet(start).filter(|&(kind, _, body)| is_session_key(kind, body));
    next.and_then(|(_, len, rest)| packet(rest.get(len?..)?)).is_some_and(|(kind, _, body)| {
        is_session_key(kind, body)
            || matches!((kind, body), (9, _) | (18, [1 | 2, ..]) | (20, [1, ..]))
    })
}
