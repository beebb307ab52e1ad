//! The LUKS2 header: two copies, each a binary part with a checksum and then JSON.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bestiary_base::buffer::Buffer;
use bestiary_base::{Error, Result};
use bestiary_file::Source;
use serde_json::{Map, Value};

use super::header::{Header, MAGIC};
use super::slot::{KeyDigest, Slot};
use crate::bytes::{be64, fetch, over_limit, peek, text, unsupported};
use crate::hash::Hash;
use crate::kdf::Kdf;
use crate::sectors::Spec;

const SECOND_MAGIC: &[u8] = b"SKUL\xba\xbe";
const BINARY_LEN: usize = 4096;
const CHECKSUM: std::ops::Range<usize> = 448..512;
const MAX_SLOTS: u64 = 32;

/// The sizes that a copy may have, 16 KiB to 4 MiB. The second copy starts where the first ends.
fn sizes() -> impl Iterator<Item = u64> {
    (14..=22).map(|bits| 1 << bits)
}

pub(super) fn has_second_copy(source: &dyn Source) -> Result<bool> {
    for offset in sizes() {
        if *peek(source, offset, SECOND_MAGIC.len())? == *SECOND_MAGIC {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(super) fn reencrypting() -> Error {
    unsupported("a volume whose reencryption is under way")
        .with_hint("let `cryptsetup reencrypt` finish first")
}

fn damaged(what: &str) -> Error {
    Error::damaged(format!("the LUKS2 header is damaged: {what}"))
}

/// The copy at `offset`, if its checksum holds.
fn copy_at(source: &dyn Source, offset: u64) -> Result<Buffer> {
    let binary = fetch(source, offset, BINARY_LEN, "its header")?;
    let (magic, size) = (if offset == 0 { MAGIC } else { SECOND_MAGIC }, be64(&binary, 8));
    if !binary.starts_with(magic) || binary[6..8] != [0, 2] || be64(&binary, 256) != offset {
        return Err(damaged("its magic, version or position is wrong"));
    }
    if !sizes().any(|allowed| allowed == size) {
        return Err(damaged("its size is not one of those from 16 KiB to 4 MiB"));
    }
    let copy = fetch(source, offset, size as usize, "its header")?;
    let hash = Hash::named(&text(&copy[72..104]))?;
    let checksum = hash.of(&[&copy[..CHECKSUM.start], &[0; 64], &copy[CHECKSUM.end..]]);
    if copy[CHECKSUM].starts_with(&checksum) {
        Ok(copy)
    } else {
        Err(damaged("its checksum does not hold"))
    }
}

pub(super) fn read(source: &dyn Source) -> Result<Header> {
    let first = copy_at(source, 0);
    // A sound first copy says where the second is. Any other place may hold an older format's leftovers.
    let mut places =
        sizes().filter(|&offset| first.as_ref().map_or(true, |first| first.len() as u64 == offset));
    let second = places.find_map(|offset| copy_at(source, offset).ok());
    let sequence = |copy: &[u8]| be64(copy, 16);
    let (copy, warning) = match (first, second) {
        (Ok(first), Some(second)) if sequence(&second) > sequence(&first) => (second, None),
        (Ok(first), _) => (first, None),
        (Err(_), Some(second)) => {
            (second, Some("the first copy of the header is damaged, so the second was used".into()))
        }
        (Err(error), None) => return Err(error),
    };
    let json = copy[BINARY_LEN..].split(|&byte| byte == 0).next().unwrap_or_default();
    let json: Value =
        serde_json::from_slice(json).map_err(|_| damaged("its metadata is not JSON"))?;
    let header = parse(Node(&json))?;
    if header.offset != 0 && header.offset < 2 * copy.len() as u64 {
        return Err(damaged("it puts the data inside itself"));
    }
    Ok(Header { uuid: text(&copy[168..208]), warning, ..header })
}

fn parse(json: Node<'_>) -> Result<Header> {
    let requirements = &json.0["config"]["requirements"];
    if let Some(first) = requirements["mandatory"].get(0).or(requirements.get(0)) {
        let name = first.as_str().unwrap_or_default();
        return Err(if name.contains("reencrypt") {
            reencrypting()
        } else {
            unsupported(format!("the LUKS2 feature {name:?}"))
        });
    }
    let [(id, segment)] = Vec::from_iter(json.object("segments")?)[..] else {
        return Err(unsupported("a volume with other than one segment, as in a reencryption,"));
    };
    let segment = Node(segment);
    match segment.text("type")? {
        "crypt" if segment.0["integrity"].is_null() => {}
        "crypt" => return Err(unsupported("LUKS2's integrity protection")),
        other => return Err(unsupported(format!("a segment of the type {other:?}"))),
    }
    let sector_size = segment.number("sector_size")?;
    if ![512, 1024, 2048, 4096].contains(&sector_size) {
        return Err(unsupported(format!("a sector size of {sector_size}")));
    }
    let len = (segment.0["size"] != "dynamic").then(|| segment.number("size")).transpose()?;
    if len.is_some_and(|len| len == 0 || !len.is_multiple_of(sector_size)) {
        return Err(damaged("its data is not whole sectors"));
    }

    let (keyslots, digests) = (json.object("keyslots")?, json.object("digests")?);
    over_limit("the number of key slots", keyslots.len() as u64, MAX_SLOTS)?;
    let lists = |digest: &Value, name: &str, id: &str| {
        digest[name].as_array().is_some_and(|ids| ids.iter().any(|item| item == id))
    };
    let (offset, mut slots) = (segment.number("offset")?, Vec::new());
    for (number, keyslot) in keyslots {
        let [start, size] = ["offset", "size"].map(|name| Node(&keyslot["area"]).number(name));
        if (1..start.unwrap_or(0).saturating_add(size.unwrap_or(0))).contains(&offset) {
            return Err(damaged("it puts the data inside itself or its key slots"));
        }
        // A slot that no digest ties to the data holds some other key.
        let digest = digests
            .values()
            .find(|digest| lists(digest, "segments", id) && lists(digest, "keyslots", number));
        if let Some(digest) = digest {
            let number = number.parse().map_err(|_| damaged("a key slot has no number"))?;
            slots.push((number, slot(Node(keyslot), Node(digest))));
        }
    }
    slots.sort_by_key(|(number, _)| *number);
    Ok(Header {
        version: 2,
        uuid: String::new(),
        encryption: text(segment.text("encryption")?.as_bytes()),
        offset,
        len,
        sector_size: sector_size as usize,
        first: segment.number("iv_tweak")?,
        slots,
        warning: None,
    })
}

fn slot(keyslot: Node<'_>, digest: Node<'_>) -> Result<Slot> {
    let [kdf, af, area] = ["kdf", "af", "area"].map(|name| Node(&keyslot.0[name]));
    for (node, expected) in [(keyslot, "luks2"), (af, "luks1"), (area, "raw"), (digest, "pbkdf2")] {
        match node.text("type")? {
            found if found == expected => {}
            found => {
                return Err(unsupported(format!("a key slot with a part of the type {found:?}")));
            }
        }
    }
    let length =
        |node: Node<'_>| node.number("key_size").map(|len| len.min(u32::MAX.into()) as usize);
    let slot = Slot {
        kdf: kdf.kdf()?,
        salt: kdf.bytes("salt")?,
        offset: area.number("offset")?,
        spec: Spec::parse(area.text("encryption")?, length(area)?)?,
        area_key_len: length(area)?,
        stripes: af.number("stripes")?,
        stripe_hash: Hash::named(af.text("hash")?)?,
        key_len: length(keyslot)?,
        digest: KeyDigest {
            kdf: digest.kdf()?,
            salt: digest.bytes("salt")?,
            value: digest.bytes("digest")?,
        },
    };
    slot.checked()
}

/// A JSON object, whose missing or mistyped members are damage.
#[derive(Clone, Copy)]
struct Node<'a>(&'a Value);

impl<'a> Node<'a> {
    fn member<T>(self, name: &str, read: impl FnOnce(&'a Value) -> Option<T>) -> Result<T> {
        read(&self.0[name]).ok_or_else(|| damaged(&format!("{name:?} is missing or malformed")))
    }

    fn object(self, name: &str) -> Result<&'a Map<String, Value>> {
        self.member(name, Value::as_object)
    }

    fn text(self, name: &str) -> Result<&'a str> {
        self.member(name, |value| value.as_str().filter(|text| text.len() <= 256))
    }

    /// Numbers that may need 64 bits are written as strings.
    fn number(self, name: &str) -> Result<u64> {
        self.member(name, |value| value.as_u64().or_else(|| value.as_str()?.parse().ok()))
    }

    fn bytes(self, name: &str) -> Result<Vec<u8>> {
        self.member(name, |_| STANDARD.decode(self.text(name).ok()?).ok())
    }

    fn kdf(self) -> Result<Kdf> {
        let algorithm = match self.text("type")? {
            "pbkdf2" => {
                return Kdf::pbkdf2(Hash::named(self.text("hash")?)?, self.number("iterations")?);
            }
            "argon2i" => argon2::Algorithm::Argon2i,
            "argon2id" => argon2::Algorithm::Argon2id,
            other => return Err(unsupported(format!("the key derivation {other:?}"))),
        };
        Kdf::argon2(algorithm, self.number("memory")?, self.number("time")?, self.number("cpus")?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_data_is_not_empty_and_follows_the_key_slots() {
        let file = include_bytes!("../../../../testdata/containers/luks2-xts4096.hdr");
        let json = file[BINARY_LEN..].split(|&byte| byte == 0).next().unwrap();
        let parses_with = |name: &str, value: &str| {
            let mut json: Value = serde_json::from_slice(json).unwrap();
            json["segments"]["0"][name] = value.into();
            parse(Node(&json)).is_ok()
        };
        assert!(parses_with("offset", "16777216") && parses_with("size", "4096"));
        assert!(!parses_with("offset", "32768") && !parses_with("size", "0"));
    }
}
