//! The LUKS1 header, which is binary and has no checksum.

use bestiary_base::{Error, Result};
use bestiary_file::Source;

use super::header::Header;
use super::slot::{KeyDigest, Slot};
use crate::bytes::{be32, fetch, text};
use crate::hash::Hash;
use crate::kdf::Kdf;
use crate::sectors::{Spec, UNIT};

const LEN: usize = 592;
const SLOTS_AT: usize = 208;
const SLOT_LEN: usize = 48;
const ENABLED: u32 = 0x00ac_71f3;
const DISABLED: u32 = 0x0000_dead;

pub(super) fn read(source: &dyn Source) -> Result<Header> {
    let bytes = fetch(source, 0, LEN, "its header")?;
    let encryption = format!("{}-{}", text(&bytes[8..40]), text(&bytes[40..72]));
    let (hash, key_len) = (Hash::named(&text(&bytes[72..104]))?, be32(&bytes, 108) as usize);
    let (spec, offset) =
        (Spec::parse(&encryption, key_len)?, u64::from(be32(&bytes, 104)) * UNIT as u64);
    let digest = KeyDigest {
        kdf: Kdf::pbkdf2(hash, be32(&bytes, 164).into())?,
        salt: bytes[132..164].to_vec(),
        value: bytes[112..132].to_vec(),
    };
    let slot = |entry: &[u8]| {
        if be32(entry, 0) != ENABLED {
            return Err(Error::damaged("it is marked neither as enabled nor as disabled"));
        }
        let slot = Slot {
            kdf: Kdf::pbkdf2(hash, be32(entry, 4).into())?,
            salt: entry[8..40].to_vec(),
            offset: u64::from(be32(entry, 40)) * UNIT as u64,
            spec,
            area_key_len: key_len,
            stripes: be32(entry, 44).into(),
            stripe_hash: hash,
            key_len,
            digest: digest.clone(),
        };
        slot.checked()
    };
    let entries = (0..)
        .zip(bytes[SLOTS_AT..].chunks(SLOT_LEN))
        .filter(|(_, entry)| be32(entry, 0) != DISABLED);
    let slots = Vec::from_iter(entries.map(|(number, entry)| (number, slot(entry))));
    let ends = slots
        .iter()
        .flat_map(|(_, slot)| slot)
        .map(|slot| slot.offset + slot.stripes * key_len as u64);
    if offset != 0 && ends.max().is_some_and(|end| end > offset) {
        return Err(Error::damaged("the header puts the data among the key slots"));
    }
    let uuid = text(&bytes[168..208]);
    Ok(Header {
        version: 1,
        uuid,
        encryption,
        offset,
        len: None,
        sector_size: UNIT,
        first: 0,
        slots,
        warning: None,
    })
}
