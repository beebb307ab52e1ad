//! How unlike garbage a trial's result is.
//!
//! Every figure is in bits: the base-2 logarithm of how much likelier the bytes are as real data than
//! as random ones. So evidence adds up, and a wrong key scores b bits about once in 2^b trials.

use std::collections::BTreeSet;

use bestiary_base::buffer::Buffer;

use crate::Padding;

/// The starts of common files: where each stands, its bytes, and what it marks.
const MAGIC: &[(usize, &[u8], &str)] = &[
    (0, b"\x1f\x8b\x08", "gzip"),
    (0, b"BZh", "bzip2"),
    (0, b"\xfd7zXZ\0", "xz"),
    (0, b"\x28\xb5\x2f\xfd", "Zstandard"),
    (0, b"PK\x03\x04", "ZIP"),
    (0, b"7z\xbc\xaf\x27\x1c", "7-Zip"),
    (0, b"Rar!\x1a\x07", "RAR"),
    (0, b"%PDF-", "PDF"),
    (0, b"\x89PNG\r\n\x1a\n", "PNG"),
    (0, b"\xff\xd8\xff", "JPEG"),
    (0, b"GIF8", "GIF"),
    (0, b"RIFF", "RIFF"),
    (0, b"OggS", "Ogg"),
    (0, b"ID3", "MP3"),
    (4, b"ftyp", "MP4"),
    (0, b"\x7fELF", "ELF"),
    (0, b"MZ\x90\0", "a Windows program"),
    (0, b"SQLite format 3\0", "SQLite"),
    (0, b"PAR1", "Parquet"),
    (0, b"\xac\xed\0\x05", "a Java object"),
    (0, b"\xd0\xcf\x11\xe0", "an Office document"),
];

/// The evidence in a plaintext, and words for it.
pub(super) fn of_content(plaintext: &[u8], ciphertext: &[u8]) -> (f64, Option<String>) {
    let (text, skew) = (as_text(plaintext), as_skewed(&distinct_blocks(plaintext, ciphertext)));
    let magic =
        MAGIC.iter().find(|(at, magic, _)| plaintext.get(*at..at + magic.len()) == Some(magic));
    let bits = text.max(skew).max(0.0);
    match magic {
        Some((_, magic, name)) => {
            (bits + 8.0 * magic.len().max(4) as f64, Some(format!("starts like {name}")))
        }
        None if bits < 16.0 => (bits, None),
        None if text > 0.0 => (bits, Some("looks like text".into())),
        None => (bits, Some("is far from random".into())),
    }
}

/// The same for the values of a column, joined. Only `blocks`, from this `ciphertext`, may show skew.
pub(super) fn of_values(
    values: &[u8],
    blocks: &[u8],
    ciphertext: &[u8],
) -> (f64, Option<&'static str>) {
    let text = as_text(values);
    match text.max(as_skewed(&distinct_blocks(blocks, ciphertext))).max(0.0) {
        bits if bits < 16.0 => (bits, None),
        bits => (
            bits,
            Some(if text > 0.0 { "they look like text" } else { "they are far from random" }),
        ),
    }
}

/// Whether zeros after these bytes are surely filler. Archives and UTF-16 end in zeros of their own.
pub(super) fn is_plain_text(bytes: &[u8]) -> bool {
    !bytes.contains(&0) && as_text(bytes) > 0.0
}

/// The blocks whose ciphertext is new. Where ECB's repeats, so does the garbage from a wrong key.
fn distinct_blocks(plaintext: &[u8], ciphertext: &[u8]) -> Buffer {
    let (mut seen, mut distinct) = (BTreeSet::new(), Buffer::default());
    for (block, from) in plaintext.chunks(16).zip(ciphertext.chunks(16)) {
        if seen.insert(from) {
            distinct.extend(block.len()).copy_from_slice(block);
        }
    }
    distinct
}

/// A rough model of prose, source code and tables, in UTF-8.
fn as_text(bytes: &[u8]) -> f64 {
    let weight = |c: char| match c {
        ' ' | 'e' | 't' | 'a' | 'o' | 'i' | 'n' | 's' | 'r' => 3.4,
        'a'..='z' => 2.0,
        '0'..='9' | '.' | ',' | '"' | '\n' => 1.0,
        'A'..='Z' => 0.0,
        '!'..='~' | '\r' | '\t' => -1.3,
        _ if c.is_control() => -8.0,
        _ => 0.7 * c.len_utf8() as f64,
    };
    let chunk = |chunk: std::str::Utf8Chunk<'_>| {
        chunk.valid().chars().map(weight).sum::<f64>() - 8.0 * chunk.invalid().len() as f64
    };
    bytes.utf8_chunks().map(chunk).sum()
}

/// A model that learns which bytes are common as it goes. It catches UTF-16, tables of numbers and
/// disk images.
fn as_skewed(bytes: &[u8]) -> f64 {
    let mut seen = [0.125_f64; 256];
    let weight = |(n, &byte): (usize, &u8)| {
        let likelihood = seen[usize::from(byte)] / (n as f64 + 32.0);
        seen[usize::from(byte)] += 1.0;
        (256.0 * likelihood).log2()
    };
    bytes.iter().enumerate().map(weight).sum()
}

/// The evidence in the bytes that `padding` took off: 8 bits for each that it dictates, less 4 for its
/// freedom of length.
pub(super) fn of_padding(padding: Padding, removed: &[u8]) -> f64 {
    let dictated = match (padding, removed) {
        (Padding::X923, [filler @ .., _]) if filler.iter().any(|&byte| byte != 0) => 0,
        (Padding::Iso10126, _) => 1,
        _ => removed.len(),
    };
    8.0 * dictated as f64 - 4.0
}
