//! What the front ends tell a user who may be about to lock someone out.

use std::path::Path;

use crate::parts::SharedFile;
use crate::sys::{FileKind, Status};
use crate::{Credential, Options, Reader, Result, Slot, SlotKind};

/// What the user may not expect of the new file.
pub fn before_reencrypting(
    path: &Path,
    options: &Options,
    new: &[Credential],
    drop_slots: bool,
) -> Result<Vec<String>> {
    // A missing or special file is left for the re-encryption itself to refuse.
    let Some(status) = Status::at(path).ok().filter(|found| found.kind == FileKind::File) else {
        return Ok(Vec::new());
    };
    let mut surprises = Vec::new();
    if status.links > 1 {
        surprises.push("its other hard links still hold the old file".into());
    }
    if drop_slots {
        return Ok(surprises);
    }
    let header = SharedFile::of(&Reader::open(path, options)?);
    let known =
        header.slots_opened_by(&new.iter().cloned().fold(options.clone(), Options::credential));
    #[cfg(feature = "age")]
    let has_recipient = new.iter().any(|credential| matches!(credential, Credential::Recipient(_)));
    #[cfg(not(feature = "age"))]
    let has_recipient = false;
    for (i, kind) in
        header.slots().iter().map(Slot::kind).enumerate().filter(|(i, _)| !known.contains(i))
    {
        surprises.push(match kind {
                SlotKind::AgeX25519 | SlotKind::AgePostQuantum if has_recipient => format!(
                    "the age recipient of slot {i} no longer opens it, unless it is one of those given: a slot does not say whose it is"
                ),
                SlotKind::AgeX25519 | SlotKind::AgePostQuantum => format!("the age recipient of slot {i} no longer opens it"),
                SlotKind::Key | SlotKind::Passphrase => format!("the {kind} of slot {i} no longer opens it"),
                _ => format!("slot {i}, of a newer kind, is gone"),
            });
    }
    Ok(surprises)
}
