//! A database's entries as JSON.
//!
//! It is written straight into memory that is wiped, where a JSON library would leave copies of the
//! passwords behind.

use std::fmt::{self, Write as _};
use std::io::{self, Write as _};
use std::time::{Duration, UNIX_EPOCH};

use bestiary_base::Result;
use bestiary_base::buffer::Buffer;
use data_encoding::BASE32_NOPAD;

use super::entry::{Entry, Field, Value};
use crate::bytes::over_limit;

/// Each link repeats what its base has, so a small database could ask for any amount.
const MAX_LEN: u64 = 1 << 30;

/// Everything but printable ASCII is escaped, so that a terminal acts on none of it.
fn escaped(text: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let is_special = |c: char| !matches!(c, ' '..='~') || matches!(c, '"' | '\\');
    text.split_inclusive(is_special).try_for_each(|run| {
        let plain = run.strip_suffix(is_special).unwrap_or(run);
        f.write_str(plain)?;
        run[plain.len()..].encode_utf16().try_for_each(|unit| match u8::try_from(unit) {
            Ok(byte @ (b'"' | b'\\')) => write!(f, "\\{}", char::from(byte)),
            Ok(b'\n') => f.write_str("\\n"),
            Ok(b'\r') => f.write_str("\\r"),
            _ => write!(f, "\\u{unit:04x}"),
        })
    })
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut quoted = |inside: &dyn Fn(&mut fmt::Formatter<'_>) -> fmt::Result| {
            f.write_char('"')?;
            inside(f)?;
            f.write_char('"')
        };
        match self {
            Self::Null => f.write_str("null"),
            Self::Number(number) => write!(f, "{number}"),
            Self::Text(text) => quoted(&|f| escaped(text, f)),
            Self::Hex(data) => {
                quoted(&|f| data.iter().try_for_each(|byte| write!(f, "{byte:02x}")))
            }
            Self::Base32(data) => quoted(&|f| {
                let mut text = Buffer::zeros(BASE32_NOPAD.encode_len(data.len()));
                f.write_str(BASE32_NOPAD.encode_mut_str(data, &mut text))
            }),
            Self::Time(seconds) => {
                let time = UNIX_EPOCH + Duration::from_secs(*seconds);
                write!(f, "\"{}\"", humantime::format_rfc3339_seconds(time))
            }
            Self::History(passwords) => {
                f.write_char('[')?;
                for (i, (set, password)) in passwords.iter().enumerate() {
                    let (comma, password) = (if i > 0 { ", " } else { "" }, Self::Text(password));
                    write!(f, "{comma}{{\"set\": {set}, \"password\": {password}}}")?;
                }
                f.write_char(']')
            }
        }
    }
}

/// An array with an object for each entry.
pub(super) fn of<'a>(entries: impl Iterator<Item = Entry<'a>>) -> Result<Buffer> {
    let mut json = Buffer::default();
    write!(json, "[")?;
    for (i, entry) in entries.enumerate() {
        write!(json, "{}\n  {{", if i > 0 { "," } else { "" })?;
        write_members(&entry, &mut json)?;
        write!(json, "\n  }}")?;
        over_limit("the length of the entries as JSON", json.len() as u64, MAX_LEN)?;
    }
    writeln!(json, "\n]")?;
    Ok(json)
}

fn write_members(entry: &Entry<'_>, json: &mut Buffer) -> io::Result<()> {
    for (name, value) in &entry.members {
        write!(json, "\n    \"{name}\": {value},")?;
    }
    write!(json, "\n    \"unknown\": [")?;
    for (n, Field { kind, data }) in entry.unknown.iter().enumerate() {
        let comma = if n > 0 { ", " } else { "" };
        write!(json, "{comma}{{\"type\": {kind}, \"hex\": {}}}", Value::Hex(data))?;
    }
    write!(json, "]")
}
