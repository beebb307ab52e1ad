//! Where a volume keeps its headers, and whether one that was found belongs there.

use std::sync::Arc;

use bestiary_base::buffer::Buffer;
use bestiary_base::{Error, ErrorKind, Result};
use bestiary_file::{Source, sniff};

use super::header::{self, Header};
use crate::bytes::peek;
use crate::disk::Extent;

/// A place where a header may be.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) name: &'static str,
    /// From the start, or if negative from the end.
    offset: i64,
    /// How much later it is tried, as a factor on the cost.
    pub(super) rarity: u64,
    pub(super) is_backup: bool,
}

/// A place, and the bytes there.
pub(super) type Candidate = (Place, Arc<Buffer>);

/// Where TrueCrypt 5 and earlier kept a hidden volume's header.
const OLD_HIDDEN: i64 = -1536;
/// The room for the two backup headers, which follow the data.
const BACKUPS: u64 = 131072;

/// What the programs may leave free between a hidden volume of `len` bytes and the end of the outer one.
fn after_hidden(len: u64) -> &'static [u64] {
    const ALL: [u64; 4] = [0, 512, 4096, 131072];
    // The last is only for a volume that makes 2 MiB with it.
    if len.saturating_add(ALL[3]) >= 2 << 20 { &ALL } else { &ALL[..3] }
}

const PLACES: [Place; 5] = [
    Place { name: "normal", offset: 0, rarity: 1, is_backup: false },
    Place { name: "hidden", offset: 65536, rarity: 3, is_backup: false },
    Place { name: "hidden", offset: OLD_HIDDEN, rarity: 3, is_backup: false },
    Place { name: "normal", offset: -131072, rarity: 30, is_backup: true },
    Place { name: "hidden", offset: -65536, rarity: 60, is_backup: true },
];

/// The places in `home` that hold random-looking bytes. It may be a `separate` file of headers.
pub(super) fn candidates(home: &dyn Source, is_separate: bool) -> Result<Vec<Candidate>> {
    let (size, mut found) = (home.size()?, Vec::<Candidate>::new());
    for mut place in PLACES {
        // A separate header from TrueCrypt 5 is 1 KiB, with the hidden volume's in its second half.
        if is_separate && place.offset == OLD_HIDDEN {
            place.offset = -512;
        }
        let Some(at) = (if place.offset < 0 { size } else { 0 }).checked_add_signed(place.offset)
        else {
            continue;
        };
        let bytes = peek(home, at, header::LEN)?;
        if sniff::looks_random(&bytes) && found.iter().all(|(_, other)| ***other != *bytes) {
            found.push((place, bytes.into()));
        }
    }
    Ok(found)
}

impl Place {
    /// Whether only TrueCrypt ever put a header here.
    pub(super) fn is_old(self) -> bool {
        matches!(self.offset, OLD_HIDDEN | -512)
    }

    /// Fails unless the volume whose header lies here starts where `source` does.
    ///
    /// On a whole disk, the last partition's headers are where a volume's would be, and they open. But
    /// their offsets and sector numbers count from that partition, so the plaintext would be garbage.
    pub(super) fn check(self, header: &Header, extent: &Extent, source: &dyn Source) -> Result<()> {
        let end = extent.offset.saturating_add(extent.len).saturating_add(BACKUPS);
        let gap = source.size()?.checked_sub(end);
        let fits = match (self.is_backup, self.name) {
            (true, "normal") => gap == Some(0),
            (true, _) => gap.is_some_and(|gap| after_hidden(extent.len).contains(&gap)),
            (false, "normal") => true,
            (false, _) if header.is_hidden() && !self.is_old() => true,
            // Nothing in this header says where the volume starts, so the outer one must seem to be there.
            (false, _) => sniff::looks_random(&peek(source, 0, header::LEN)?),
        };
        // A partition table decides nothing, since one may have been written over the first header.
        if fits { Ok(()) } else { Err(misplaced()) }
    }
}

pub(super) fn misplaced() -> Error {
    let message = "the passphrase is right, but the volume does not start where the input does";
    let hint = "the input may have gained or lost bytes at its front; give the volume's offset";
    Error::new(ErrorKind::Unsupported, message).with_hint(hint)
}
