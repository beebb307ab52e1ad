//! The bytes of a journal, which keeps the old contents of all that an update is about to change.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::Arc;

use bestiary_base::buffer::Buffer;
use bestiary_base::pipeline;
use bestiary_disk::File;
use hmac::Mac;

use crate::credential::Keyring;
use crate::format::header::{Header, TransactionId};
use crate::format::keys::{HmacSha256, Keys};
use crate::format::layout::{SECTOR, aligned_pieces, push_merged, span};
use crate::format::record::Unlocked;
use crate::format::{JOURNAL_MAGIC, Salt, field, random, unless_unsound};
use crate::source::{Section, fetch};
use crate::work::Work;
use crate::{Result, Source};

/// The fields before the copies of the header.
const FIXED: u64 = 80;
/// How much is copied at a time.
const PIECE: u64 = 1 << 20;

/// An id with no zero byte, so that one torn while it was set or cleared can be recognised.
pub(crate) fn transaction_id() -> Result<TransactionId> {
    Ok(random::<16>()?.map(|byte| byte.max(1)))
}

/// What a journal says of its update.
#[derive(Clone, Copy)]
pub(crate) struct Update {
    pub(crate) id: TransactionId,
    pub(crate) old_size: u64,
    pub(crate) new_size: u64,
    pub(crate) old_root_salt: Salt,
    pub(crate) new_root_salt: Salt,
}

/// Old bytes of the file, and where the journal keeps them.
#[derive(Clone)]
pub(crate) struct Extent {
    pub(crate) bytes: Range<u64>,
    pub(crate) kept_at: u64,
}

/// A journal whose HMAC holds.
pub(crate) struct Journal {
    pub(crate) file: File,
    pub(crate) update: Update,
    /// Whether the update writes a log's changes into the file. Undoing it must then leave the log's id.
    pub(crate) is_checkpoint: bool,
    /// The file under its old header, and under its new one.
    versions: [Arc<Unlocked>; 2],
    pub(crate) extents: Vec<Extent>,
    /// The commit mark, and its place. It has a sector to itself, so that tearing it harms nothing.
    mark: [u8; 32],
    mark_at: u64,
}

fn mark_for(keys: &Keys, mac: &[u8]) -> [u8; 32] {
    keys.commit_mac().chain_update(mac).finalize().into_bytes().into()
}

/// The start of a journal, read before there is a key to check it with.
pub(crate) struct Unverified {
    file: File,
    pub(crate) update: Update,
    /// The old one and the new.
    pub(crate) headers: [Header; 2],
    count: u64,
}

impl Unverified {
    /// Returns nothing if this is not the start of a journal.
    pub(crate) fn read(file: File) -> Result<Option<Self>> {
        let mut input = Section(&file, 0..file.size()?);
        let mut fixed = [0; FIXED as usize];
        if input.read(&mut fixed)? < fixed.len() || !fixed.starts_with(&JOURNAL_MAGIC) {
            return Ok(None);
        }
        let number = |at| u64::from_le_bytes(field(&fixed, at));
        let update = Update {
            id: field(&fixed, 8),
            old_size: number(24),
            new_size: number(32),
            old_root_salt: field(&fixed, 40),
            new_root_salt: field(&fixed, 56),
        };
        let mut header = || unless_unsound(Header::read(&mut input));
        let headers = header()?.zip(header()?).filter(|(old, new)| old.len() == new.len());
        Ok(headers.map(|both| Self { file, update, headers: both.into(), count: number(72) }))
    }

    /// The keys, from either header.
    pub(crate) fn unlock(&self, keyring: &Keyring) -> Result<Arc<Keys>> {
        let [old, new] = &self.headers;
        unless_unsound(old.unlock(keyring))?.map_or_else(|| new.unlock(keyring), Ok).map(Arc::new)
    }

    /// Checks the whole journal with the file's keys. Returns nothing if it is damaged.
    pub(crate) fn verify(self, keys: Arc<Keys>) -> Result<Option<Journal>> {
        let Self { file, update, headers, count } = self;
        // Both headers must hold under the same keys. Otherwise a forger could pair their own
        // header, which gives the keys, with a copied one, which gives the version id.
        let [Ok(old), Ok(new)] = headers.map(|header| Unlocked::new(header, keys.clone())) else {
            return Ok(None);
        };
        let versions = [Arc::new(old), Arc::new(new)];
        let header = &versions[0].header;
        let (size, mut at, mut extents) = (file.size()?, FIXED + 2 * header.len(), Vec::new());
        let mut end = header.len();
        for _ in 0..count {
            if size.saturating_sub(at) < 16 {
                return Ok(None);
            }
            let place = fetch(&file, at..at + 16)?;
            let [start, len] = [0, 8].map(|at| u64::from_le_bytes(field(&place, at)));
            // Extents must be in order, lie within the old file, and share no sector. That also
            // limits how many a crafted journal can make us keep.
            if start < end
                || !start.is_multiple_of(SECTOR)
                || len == 0
                || len > update.old_size.saturating_sub(start).min(size - at - 16)
            {
                return Ok(None);
            }
            extents.push(Extent { bytes: start..start + len, kept_at: at + 16 });
            (at, end) = (at + 16 + len, start + len);
            if !len.is_multiple_of(SECTOR) && end != update.old_size {
                return Ok(None);
            }
        }
        if size.saturating_sub(at) < 32 {
            return Ok(None);
        }
        // Only the key of its HMAC tells a checkpoint's journal from an ordinary one.
        let mut taken = [keys.journal_mac(), keys.checkpoint_mac()];
        let mac = fetch(&file, at..at + 32)?;
        for piece in aligned_pieces(0..at, PIECE) {
            let bytes = fetch(&file, piece)?;
            taken.iter_mut().for_each(|mac| mac.update(&bytes));
        }
        let (mark, mark_at) = (mark_for(&keys, &mac), (at + 32).next_multiple_of(SECTOR));
        let [is_ordinary, is_checkpoint] = taken.map(|taken| taken.verify_slice(&mac).is_ok());
        let journal = Journal { file, update, is_checkpoint, versions, extents, mark, mark_at };
        Ok((is_ordinary || is_checkpoint).then_some(journal))
    }
}

/// Some of a journal's bytes, on their way into it.
#[derive(Default)]
struct Stretch {
    at: u64,
    bytes: Buffer,
    /// The places in `bytes` that are still to be filled, with where in the old file each comes from.
    old: Vec<(Range<usize>, u64)>,
}

/// Writes the `start` of a journal and its extents, and adds them to `mac`. That takes about as long as the copying, so
/// one thread does it while the others copy.
fn write_extents(
    file: &File,
    start: Vec<u8>,
    extents: &[Extent],
    old: &impl Source,
    mac: &mut HmacSha256,
    work: &Work,
) -> Result<()> {
    const STRETCH: u64 = 512 << 10;
    let mut pieces = extents.iter().flat_map(|extent| {
        aligned_pieces(extent.bytes.clone(), STRETCH).map(move |piece| (&extent.bytes, piece))
    });
    let (mut start, mut at) = (Some(start), 0);
    let plan = |stretch: &mut Stretch| {
        let Stretch { bytes, old, .. } = stretch;
        bytes.resize(0);
        start.take().iter().try_for_each(|start| bytes.write_all(start))?;
        while bytes.len() < STRETCH as usize
            && let Some((extent, piece)) = pieces.next()
        {
            if piece.start == extent.start {
                bytes.write_all(
                    [extent.start, extent.end - extent.start].map(u64::to_le_bytes).as_flattened(),
                )?;
            }
            old.push((bytes.len()..bytes.len() + span(&piece), piece.start));
            bytes.extend(span(&piece));
        }
        (stretch.at, at) = (at, at + stretch.bytes.len() as u64);
        Ok(at > stretch.at)
    };
    let is_long = extents
        .last()
        .is_some_and(|last| last.kept_at + last.bytes.end - last.bytes.start > 2 * STRETCH);
    let copy = |Stretch { at, bytes, old: places }: &mut Stretch| {
        places.drain(..).try_for_each(|(place, from)| old.read_range(from, &mut bytes[place]))?;
        file.write_range(*at, bytes)?;
        if is_long {
            file.start_writing_back(*at..*at + bytes.len() as u64);
        }
        Ok(())
    };
    let sign = |stretch: &mut Stretch| work.report(0, None).map(|()| mac.update(&stretch.bytes));
    pipeline::run(if is_long { work.threads.min(3) } else { 1 }, plan, copy, sign)
}

impl Journal {
    /// Saves every sector of `old` that `changes`, which are in order, will touch: a torn write can
    /// spoil the whole of a sector.
    pub(crate) fn write(
        file: File,
        update: Update,
        is_checkpoint: bool,
        versions: [Arc<Unlocked>; 2],
        old: &impl Source,
        changes: &[Range<u64>],
        work: &Work,
    ) -> Result<Self> {
        let (mut sectors, [before, after]) = (Vec::new(), &versions);
        for change in changes {
            push_merged(
                &mut sectors,
                change.start / SECTOR * SECTOR
                    ..change.end.next_multiple_of(SECTOR).min(update.old_size),
            );
        }
        let [old_size, new_size, count] =
            [update.old_size, update.new_size, sectors.len() as u64].map(u64::to_le_bytes);
        let fields = [
            &JOURNAL_MAGIC[..],
            &update.id,
            &old_size,
            &new_size,
            &update.old_root_salt,
            &update.new_root_salt,
            &count,
            before.header.bytes(),
            after.header.bytes(),
        ];
        let (mut at, mut extents) = (FIXED + 2 * before.header.len(), Vec::new());
        for bytes in sectors {
            at += 16 + bytes.end - bytes.start;
            extents.push(Extent { kept_at: at - (bytes.end - bytes.start), bytes });
        }
        let mut mac =
            if is_checkpoint { before.keys.checkpoint_mac() } else { before.keys.journal_mac() };
        write_extents(&file, fields.concat(), &extents, old, &mut mac, work)?;
        let mac = mac.finalize().into_bytes();
        file.write_range(at, &mac)?;
        file.sync_data()?;
        let (mark, mark_at) = (mark_for(&before.keys, &mac), (at + 32).next_multiple_of(SECTOR));
        Ok(Self { file, update, is_checkpoint, versions, extents, mark, mark_at })
    }

    /// The header and keys that recovery leaves the file with.
    pub(crate) fn version(&self, committed: bool) -> &Arc<Unlocked> {
        &self.versions[usize::from(committed)]
    }

    /// The part of the file's last sector that is left after the update, and where a copy of it goes.
    pub(crate) fn last_sector(&self) -> Extent {
        let size = self.update.new_size;
        Extent { bytes: size / SECTOR * SECTOR..size, kept_at: self.mark_at + SECTOR }
    }

    fn last_sector_mac(&self, bytes: &[u8]) -> HmacSha256 {
        self.versions[0].keys.last_sector_mac().chain_update(self.mark).chain_update(bytes)
    }

    /// Cutting a file rewrites its new last sector, which holds the root and may tear. That comes after
    /// the commit mark, when the old bytes are no use, so the new ones are kept too.
    pub(crate) fn keep_last_sector(&self, target: &File) -> io::Result<()> {
        let Extent { bytes, kept_at } = self.last_sector();
        let mut copy = fetch(target, bytes)?;
        copy.extend(self.last_sector_mac(&copy).finalize().into_bytes());
        self.file.write_range(kept_at, &copy)?;
        self.file.sync_data()
    }

    /// What recovery writes into the file: the old bytes, or after a commit any copy of the last sector.
    pub(crate) fn extents_to_restore(&self, committed: bool) -> io::Result<Vec<Extent>> {
        if !committed {
            return Ok(self.extents.clone());
        }
        let extent = self.last_sector();
        let end = extent.kept_at + span(&extent.bytes) as u64 + 32;
        if self.file.size()? < end {
            return Ok(Vec::new());
        }
        let kept = fetch(&self.file, extent.kept_at..end)?;
        let (bytes, mac) = kept.split_at(span(&extent.bytes));
        Ok(Vec::from_iter(self.last_sector_mac(bytes).verify_slice(mac).is_ok().then_some(extent)))
    }

    /// From here on, recovery finishes the update instead of undoing it. So a journal that outlives
    /// its update, as one may after a crash, can never take that back.
    pub(crate) fn mark_committed(&self) -> io::Result<()> {
        let marked =
            self.file.write_range(self.mark_at, &self.mark).and_then(|()| self.file.sync_data());
        // If the sync failed, a later read could still see the mark although it never reaches the
        // disk. So the mark is cut off again.
        marked.inspect_err(|_| drop(self.file.set_size(self.mark_at)))
    }

    pub(crate) fn is_committed(&self) -> io::Result<bool> {
        use subtle::ConstantTimeEq;
        let end = self.mark_at + 32;
        Ok(self.file.size()? >= end
            && fetch(&self.file, self.mark_at..end)?.ct_eq(&self.mark).into())
    }
}
