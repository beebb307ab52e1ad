//! A database's entries as JSON.
//!
//! It is written straight into memory that is wiped, where a JSON library would leave copies of the
//! passwords behind.

use std::fmt::{self, Write as _};
use std::io::{self, Write as _};
use std::time::{Duration, UNIX_EPOCH};

use bestiary_base::buffer::Buffer;

/// The type of the field that ends a record.
pub(super) const END: u8 = 0xff;

pub(super) struct Field<'a> {
    pub(super) kind: u8,
    pub(super) data: &'a [u8],
}

#[derive(Clone, Copy)]
enum Shape {
    Text,
    Time,
    Hex,
}

/// Every entry has these members, which are null where it has no such field.
const MEMBERS: [(u8, &str, Shape); 13] = [
    (0x01, "uuid", Shape::Hex),
    (0x02, "group", Shape::Text),
    (0x03, "title", Shape::Text),
    (0x04, "username", Shape::Text),
    (0x06, "password", Shape::Text),
    (0x0d, "url", Shape::Text),
    (0x14, "email", Shape::Text),
    (0x05, "notes", Shape::Text),
    (0x07, "created", Shape::Time),
    (0x0c, "modified", Shape::Time),
    (0x09, "accessed", Shape::Time),
    (0x08, "password_modified", Shape::Time),
    (0x0a, "password_expires", Shape::Time),
];

/// The first second that RFC 3339 cannot write.
const YEAR_10000: u64 = 253_402_300_800;

enum Value<'a> {
    Text(&'a str),
    Time(u64),
    Hex(&'a [u8]),
}

impl Shape {
    fn read(self, data: &[u8]) -> Option<Value<'_>> {
        let little_endian = || data.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
        match (self, data.len()) {
            (Self::Text, _) => str::from_utf8(data).ok().map(Value::Text),
            (Self::Hex, _) => Some(Value::Hex(data)),
            (Self::Time, 4 | 5 | 8) => {
                Some(little_endian()).filter(|&seconds| seconds < YEAR_10000).map(Value::Time)
            }
            (Self::Time, _) => None,
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        match self {
            Self::Hex(data) => data.iter().try_for_each(|byte| write!(f, "{byte:02x}")),
            Self::Time(seconds) => write!(
                f,
                "{}",
                humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(*seconds))
            ),
            // Everything but printable ASCII is escaped, so that a terminal acts on none of it.
            Self::Text(text) => text.encode_utf16().try_for_each(|unit| match u8::try_from(unit) {
                Ok(byte @ (b'"' | b'\\')) => write!(f, "\\{}", char::from(byte)),
                Ok(b'\n') => f.write_str("\\n"),
                Ok(b'\r') => f.write_str("\\r"),
                Ok(byte @ b' '..=b'~') => f.write_char(byte.into()),
                _ => write!(f, "\\u{unit:04x}"),
            }),
        }?;
        f.write_char('"')
    }
}

/// An array with an object for each entry.
pub(super) fn of(entries: &[&[Field<'_>]]) -> Buffer {
    let mut json = Buffer::default();
    let mut write = || {
        write!(json, "[")?;
        for (i, entry) in entries.iter().enumerate() {
            write!(json, "{}\n  {{", if i > 0 { "," } else { "" })?;
            write_members(entry, &mut json)?;
            write!(json, "\n  }}")?;
        }
        writeln!(json, "\n]")
    };
    write().expect("writing to memory cannot fail");
    json
}

/// A field that is of another type, malformed or repeated goes under `unknown`, so that none is lost.
fn write_members(entry: &[Field<'_>], json: &mut Buffer) -> io::Result<()> {
    let mut shown = Vec::new();
    for (kind, name, shape) in MEMBERS {
        let mut candidates = entry.iter().enumerate().filter(|(_, field)| field.kind == kind);
        match candidates.find_map(|(i, field)| Some((i, shape.read(field.data)?))) {
            Some((i, value)) => {
                shown.push(i);
                write!(json, "\n    \"{name}\": {value},")?;
            }
            None => write!(json, "\n    \"{name}\": null,")?,
        }
    }
    write!(json, "\n    \"unknown\": [")?;
    let rest = entry
        .iter()
        .enumerate()
        .filter(|(i, field)| !shown.contains(i) && (field.kind != END || !field.data.is_empty()));
    for (n, (_, Field { kind, data })) in rest.enumerate() {
        write!(
            json,
            "{}{{\"type\": {kind}, \"hex\": {}}}",
            if n > 0 { ", " } else { "" },
            Value::Hex(data)
        )?;
    }
    write!(json, "]")
}
