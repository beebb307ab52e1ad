//! What both versions of the header come to.

use bestiary_base::Result;

use super::slot::Slot;
use crate::info::Info;

pub(super) const MAGIC: &[u8] = b"LUKS\xba\xbe";

pub(super) struct Header {
    pub(super) version: u8,
    pub(super) uuid: String,
    /// dm-crypt's name for the data's cipher, mode and IV.
    pub(super) encryption: String,
    pub(super) offset: u64,
    /// The data's length, unless it runs to the end of the disk.
    pub(super) len: Option<u64>,
    pub(super) sector_size: usize,
    /// The number of the first sector.
    pub(super) first: u64,
    /// By number. One that cannot be used has the reason, and does not spoil the others.
    pub(super) slots: Vec<(u32, Result<Slot>)>,
    pub(super) warning: Option<String>,
}

impl Header {
    /// Whether the two are for the same data. A volume keeps its UUID when it is encrypted again, but
    /// not the digest of its key, so that decides wherever both headers still have one.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|header| {
            let slots = header.slots.iter().filter_map(|(_, slot)| slot.as_ref().ok());
            Vec::from_iter(slots.map(|slot| &slot.digest.value))
        });
        if ours.is_empty() || theirs.is_empty() {
            return self.uuid == other.uuid;
        }
        ours.iter().any(|digest| theirs.contains(digest))
    }

    pub(super) fn info(&self) -> Info {
        let mut info = Info::new(format!("LUKS{}", self.version));
        info.add("uuid", &self.uuid);
        info.add("encryption", &self.encryption);
        info.add("data offset", self.offset);
        info.add("sector size", self.sector_size);
        for (number, slot) in &self.slots {
            let words = match slot {
                Ok(slot) => format!("{}-bit key; {}", 8 * slot.key_len, slot.kdf),
                Err(error) => error.to_string(),
            };
            info.add(format!("slot {number}"), words);
        }
        info.warnings.extend(self.warning.clone());
        info
    }
}
