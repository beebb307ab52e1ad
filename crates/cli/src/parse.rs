//! Sizes, times, ranges and hex, as people type them.

use std::ops::Range;
use std::time::Duration;

use bestiary_catalog::Named;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use zeroize::Zeroizing;

/// One of a choice's names, all of which the help lists.
pub fn named<T: Named + Send + Sync>() -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(T::NAMES.iter().map(|(name, _)| *name))
        .try_map(|name| T::from_name(&name))
}

/// A number of bytes, with an optional K, M, G or T for a power of 1024.
pub fn size(text: &str) -> Result<u64, String> {
    let (digits, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let shift = match unit.to_ascii_uppercase().trim_end_matches("IB") {
        "" if unit.is_empty() => Some(0),
        "K" => Some(10),
        "M" => Some(20),
        "G" => Some(30),
        "T" => Some(40),
        _ => None,
    };
    let shift = shift
        .filter(|_| !digits.is_empty())
        .ok_or("a size is a whole number, with K, M, G or T for powers of 1024")?;
    digits
        .parse()
        .ok()
        .and_then(|n: u64| n.checked_mul(1 << shift))
        .ok_or_else(|| "this size is too large".into())
}

/// A number of seconds, which may have a fraction, or be `inf`.
pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|&seconds: &f64| seconds >= 0.0);
    Ok(Duration::try_from_secs_f64(seconds.ok_or("a time is a number of seconds, 0 or more")?)
        .unwrap_or(Duration::MAX))
}

/// `OFFSET:LENGTH`, or `OFFSET:` for all the rest.
pub fn range(text: &str) -> Result<Range<u64>, String> {
    let (offset, length) = text.split_once(':').ok_or("a range is OFFSET:LENGTH")?;
    let offset = size(offset)?;
    Ok(offset..offset.saturating_add(if length.is_empty() { u64::MAX } else { size(length)? }))
}

/// Hex in either case, with any spaces, colons and `0x`. It may be a key, so an error never quotes it.
pub fn hex(text: &str) -> Result<Zeroizing<Vec<u8>>, &'static str> {
    let mut bytes = Zeroizing::new(Vec::with_capacity(text.len() / 2));
    for group in text.split(|c: char| c.is_whitespace() || c == ':') {
        let digits = group.strip_prefix("0x").or(group.strip_prefix("0X")).unwrap_or(group);
        let start = bytes.len();
        bytes.resize(start + digits.len() / 2, 0);
        if !digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return Err("it has a character that is not a hex digit");
        }
        // Joining "1:2" into 0x12 would silently give another key.
        hex::decode_to_slice(digits, &mut bytes[start..])
            .map_err(|_| "it has an odd number of hex digits in a row")?;
    }
    Ok(bytes)
}

#[test]
fn sizes_ranges_and_hex() {
    assert_eq!(
        ["0", "17", "4k", "3MiB", "2G", "16T"].map(size),
        [0, 17, 4096, 3 << 20, 2 << 30, 16 << 40].map(Ok)
    );
    assert!(
        ["", "K", "-1", "+1", "1.5G", "1KB", "1iB", "99999999T", "18446744073709551616"]
            .iter()
            .all(|text| size(text).is_err())
    );
    assert_eq!(
        ["1K:5", "7:", "1:18446744073709551615"].map(range),
        [1024..1029, 7..u64::MAX, 1..u64::MAX].map(Ok)
    );
    assert!(range("5").is_err() && range(":5").is_err());
    for text in ["0aff", "0A:fF", " 0x0a 0Xff\r\n", "0x0aFF"] {
        assert_eq!(*hex(text).unwrap(), [0x0a, 0xff]);
    }
    assert!(
        hex("").unwrap().is_empty()
            && ["abc", "1:2", "0g", "é"].iter().all(|text| hex(text).is_err())
    );
}
