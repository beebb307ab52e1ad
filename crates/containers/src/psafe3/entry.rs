//! What an entry's fields mean.

use std::collections::HashMap;

/// The type of the field that ends a record.
pub(super) const END: u8 = 0xff;
const UUID: u8 = 0x01;
const PASSWORD: u8 = 0x06;

pub(super) struct Field<'a> {
    pub(super) kind: u8,
    pub(super) data: &'a [u8],
}

#[derive(Clone, Copy)]
enum Shape {
    Text,
    Time,
    Hex,
    Base32,
    Byte,
    History,
}

pub(super) enum Value<'a> {
    Null,
    Text(&'a str),
    /// Seconds since 1970, before the year 10000.
    Time(u64),
    Hex(&'a [u8]),
    Base32(&'a [u8]),
    Number(u8),
    /// Earlier passwords, each after the time when it was set.
    History(Vec<(Value<'a>, &'a str)>),
}

/// An entry that stands for another, its base.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Link {
    /// It shares the base's password.
    Alias,
    /// It shares all but the base's names.
    Shortcut,
}

/// A member's type of field, name and shape, and the weakest link that takes it from the base.
const MEMBERS: [(u8, &str, Shape, Option<Link>); 18] = [
    (UUID, "uuid", Shape::Hex, None),
    (0x02, "group", Shape::Text, None),
    (0x03, "title", Shape::Text, None),
    (0x04, "username", Shape::Text, None),
    (PASSWORD, "password", Shape::Text, Some(Link::Alias)),
    (0x0d, "url", Shape::Text, Some(Link::Shortcut)),
    (0x14, "email", Shape::Text, Some(Link::Shortcut)),
    (0x05, "notes", Shape::Text, Some(Link::Shortcut)),
    (0x07, "created", Shape::Time, Some(Link::Shortcut)),
    (0x0c, "modified", Shape::Time, Some(Link::Shortcut)),
    (0x09, "accessed", Shape::Time, Some(Link::Shortcut)),
    (0x08, "password_modified", Shape::Time, Some(Link::Shortcut)),
    (0x0a, "password_expires", Shape::Time, Some(Link::Shortcut)),
    (0x0f, "password_history", Shape::History, Some(Link::Alias)),
    (0x1b, "totp_key", Shape::Base32, Some(Link::Alias)),
    (0x22, "totp_digits", Shape::Byte, Some(Link::Alias)),
    (0x23, "totp_period", Shape::Byte, Some(Link::Alias)),
    (0x24, "totp_start", Shape::Time, Some(Link::Alias)),
];

/// The first second that RFC 3339 cannot write.
const YEAR_10000: u64 = 253_402_300_800;

/// The program writes 0 for a time that is not set, such as the expiry of a password that has none.
fn time<'a>(seconds: u64) -> Option<Value<'a>> {
    match seconds {
        0 => Some(Value::Null),
        1..YEAR_10000 => Some(Value::Time(seconds)),
        _ => None,
    }
}

/// A history is a flag, its most and its actual number of passwords, and then for each a time, a length
/// and the text. Numbers are in hex. `width` is what a character adds to that length.
fn history(text: &str, width: fn(char) -> usize) -> Option<Value<'_>> {
    fn hex(text: &str, digits: usize) -> Option<(u64, &str)> {
        let (number, rest) = text.split_at_checked(digits)?;
        Some((u64::from_str_radix(number, 16).ok()?, rest))
    }
    let ((count, mut rest), mut passwords) = (hex(hex(text, 3)?.1, 2)?, Vec::new());
    for _ in 0..count {
        let (set, after) = hex(rest, 8)?;
        let ((mut len, after), mut end) = (hex(after, 4)?, 0);
        while len > 0 {
            let next = after[end..].chars().next()?;
            (len, end) = (len.checked_sub(width(next) as u64)?, end + next.len_utf8());
        }
        passwords.push((time(set)?, &after[..end]));
        rest = &after[end..];
    }
    rest.is_empty().then_some(Value::History(passwords))
}

impl Shape {
    fn read(self, data: &[u8]) -> Option<Value<'_>> {
        let little_endian = || data.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
        match (self, data.len()) {
            (Self::Text, _) => str::from_utf8(data).ok().map(Value::Text),
            (Self::Hex, _) => Some(Value::Hex(data)),
            (Self::Base32, _) => Some(Value::Base32(data)),
            (Self::Byte, 1) => Some(Value::Number(data[0])),
            (Self::Time, 4 | 5 | 8) => time(little_endian()),
            // The program counts UTF-16 units on Windows, and characters elsewhere.
            (Self::History, _) => str::from_utf8(data)
                .ok()
                .and_then(|text| history(text, char::len_utf16).or_else(|| history(text, |_| 1))),
            (Self::Byte | Self::Time, _) => None,
        }
    }
}

/// The first field of this type that is well formed: its index, and its value.
fn find<'a>(fields: &[Field<'a>], kind: u8, shape: Shape) -> Option<(usize, Value<'a>)> {
    let mut candidates = fields.iter().enumerate().filter(|(_, field)| field.kind == kind);
    candidates.find_map(|(i, field)| Some((i, shape.read(field.data)?)))
}

/// A link has its base's UUID, in hex between two marks, where its password would be.
fn link(fields: &[Field<'_>]) -> Option<(Link, [u8; 16])> {
    let (link, digits) = match fields.iter().find(|field| field.kind == PASSWORD)?.data {
        [b'[', b'[', digits @ .., b']', b']'] => (Link::Alias, digits),
        [b'[', b'~', digits @ .., b'~', b']'] => (Link::Shortcut, digits),
        _ => return None,
    };
    Some((link, hex::FromHex::from_hex(digits).ok()?))
}

/// An entry as it is shown.
pub(super) struct Entry<'a> {
    pub(super) members: Vec<(&'static str, Value<'a>)>,
    /// Each field that is of another type, malformed or repeated, so that none is lost.
    pub(super) unknown: Vec<&'a Field<'a>>,
}

/// The entries that `records` hold, with each link resolved. One whose base is missing stays as it is.
pub(super) fn all<'a>(records: &'a [&'a [Field<'a>]]) -> impl Iterator<Item = Entry<'a>> {
    // Each base is cut down to the fields that count, since many links may share a very long one.
    let mut bases = HashMap::new();
    let wanted = records.iter().filter_map(|fields| link(fields));
    bases.extend(wanted.map(|(_, uuid)| (uuid, None)));
    for fields in records.iter().filter(|fields| link(fields).is_none()) {
        if let Some(uuid) = fields.iter().find(|field| field.kind == UUID)
            && let Some(slot @ None) = bases.get_mut(uuid.data)
        {
            let found = MEMBERS.map(|(kind, _, shape, _)| find(fields, kind, shape));
            *slot = Some((uuid.data, found.map(|found| found.map(|(i, _)| fields[i].data))));
        }
    }
    records.iter().map(move |fields| {
        let linked = link(fields).and_then(|(link, uuid)| Some((link, bases[&uuid].as_ref()?)));
        let (mut members, mut shown) = (Vec::new(), Vec::new());
        for (n, (kind, name, shape, weakest)) in MEMBERS.into_iter().enumerate() {
            let own = find(fields, kind, shape);
            let base = linked.filter(|&(link, _)| weakest.is_some_and(|weakest| link >= weakest));
            // As in the program, the base's field counts even if it has none. The link's own is unknown.
            shown.extend(
                own.as_ref().filter(|_| base.is_none() || kind == PASSWORD).map(|own| own.0),
            );
            let value = match base {
                Some((_, (_, data))) => data[n].and_then(|data| shape.read(data)),
                None => own.map(|(_, value)| value),
            };
            members.push((name, value.unwrap_or(Value::Null)));
        }
        for (name, wanted) in [("alias_of", Link::Alias), ("shortcut_to", Link::Shortcut)] {
            let base = linked.filter(|&(link, _)| link == wanted);
            members.push((name, base.map_or(Value::Null, |(_, (uuid, _))| Value::Hex(uuid))));
        }
        let rest = fields.iter().enumerate().filter(|(i, field)| {
            !shown.contains(i) && (field.kind != END || !field.data.is_empty())
        });
        Entry { members, unknown: rest.map(|(_, field)| field).collect() }
    })
}
