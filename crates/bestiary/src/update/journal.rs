//! The rollback journal: the old bytes of everything that an update is about to change.

use std::io::{self, BufWriter, Read, Write};
use std::ops::Range;
use std::sync::Arc;

use hmac::Mac;

use super::opening::unless_unsound;
use super::storage::{Appender, Store};
use crate::format::header::{Header, TRANSACTION_AT, TransactionId};
use crate::format::keys::{HmacSha256, Keys};
use crate::format::layout::{Layout, SECTOR, aligned_pieces, push_merged, span};
use crate::format::record::{Unlocked, salt_of};
use crate::format::{Salt, field};
use crate::source::{Section, fetch};
use crate::sys::is_bad_sector;
use crate::{Error, Options, Result, Source};

pub(crate) const MAGIC: [u8; 8] = *b"\x89BSJ\r\n\x1a\n";

/// The fields before the copies of the header.
const FIXED: u64 = 80;
/// How much is copied at a time.
const PIECE: u64 = 1 << 20;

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
struct Extent {
    bytes: Range<u64>,
    kept_at: u64,
}

/// A journal whose HMAC holds.
pub(crate) struct Journal {
    store: Arc<dyn Store>,
    pub(crate) update: Update,
    /// The file under its old header, and under its new one.
    files: [Arc<Unlocked>; 2],
    extents: Vec<Extent>,
    /// The commit mark, and its place. It has a sector to itself, so that tearing it harms nothing.
    mark: [u8; 32],
    mark_at: u64,
}

/// Passes bytes on, and takes their HMAC.
struct Signing<W>(W, HmacSha256);

impl<W: Write> Write for Signing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&written| self.1.update(&bytes[..written]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn copy(
    source: &(impl Source + ?Sized),
    bytes: Range<u64>,
    output: &mut impl Write,
) -> io::Result<()> {
    aligned_pieces(bytes, PIECE).try_for_each(|piece| output.write_all(&fetch(source, piece)?))
}

fn mark_for(keys: &Keys, mac: &[u8]) -> [u8; 32] {
    keys.commit_mac().chain_update(mac).finalize().into_bytes().into()
}

/// Whether `target` has a root with this salt where a file of `size` bytes would have it.
fn has_root(target: &dyn Store, header: &Header, size: u64, salt: Salt) -> io::Result<bool> {
    let Ok(layout) = Layout::of_size(header.len(), size) else { return Ok(false) };
    let prefix = layout.root_prefix();
    Ok(prefix.end <= target.size()? && salt_of(&fetch(target, prefix)?) == salt)
}

/// The start of a journal, read before there is a key to check it with.
pub(crate) struct Unverified {
    store: Arc<dyn Store>,
    pub(crate) update: Update,
    /// The old one and the new.
    pub(super) headers: [Header; 2],
    count: u64,
}

impl Unverified {
    /// Returns nothing if this is not the start of a journal.
    pub(crate) fn read(store: Arc<dyn Store>) -> Result<Option<Self>> {
        let mut input = Section(&*store, 0..store.size()?);
        let mut fixed = [0; FIXED as usize];
        if input.read(&mut fixed)? < fixed.len() || !fixed.starts_with(&MAGIC) {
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
        Ok(headers.map(|both| Self { store, update, headers: both.into(), count: number(72) }))
    }

    /// Whether `target` has this update's old root or its new one. Under a torn header, that is what
    /// tells this journal's file from a later version of it, or from something else altogether.
    pub(crate) fn has_either_root(&self, target: &dyn Store) -> Result<bool> {
        let Update { old_size, new_size, old_root_salt, new_root_salt, .. } = self.update;
        Ok(has_root(target, &self.headers[0], old_size, old_root_salt)?
            || has_root(target, &self.headers[0], new_size, new_root_salt)?)
    }

    /// The keys, from either header.
    pub(crate) fn unlock(&self, options: &Options) -> Result<Arc<Keys>> {
        let [old, new] = &self.headers;
        unless_unsound(old.unlock(options))?.map_or_else(|| new.unlock(options), Ok).map(Arc::new)
    }

    /// Checks the whole journal with the file's keys. Returns nothing if it is damaged.
    pub(crate) fn verify(self, keys: Arc<Keys>) -> Result<Option<Journal>> {
        let Self { store, update, headers, count } = self;
        // Anyone can make a header of their own, and put it in a journal beside one that they copied.
        let [Ok(old), Ok(new)] = headers.map(|header| Unlocked::new(header, keys.clone())) else {
            return Ok(None);
        };
        let files = [Arc::new(old), Arc::new(new)];
        let header = &files[0].header;
        let (size, mut at, mut extents) = (store.size()?, FIXED + 2 * header.len(), Vec::new());
        let mut end = header.len();
        for _ in 0..count {
            if size.saturating_sub(at) < 16 {
                return Ok(None);
            }
            let place = fetch(&*store, at..at + 16)?;
            let [start, len] = [0, 8].map(|at| u64::from_le_bytes(field(&place, at)));
            // Extents are in order, in the old file, and each in a sector of its own, which bounds their number.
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
        let (mut signing, mac) =
            (Signing(io::sink(), keys.journal_mac()), fetch(&*store, at..at + 32)?);
        copy(&*store, 0..at, &mut signing)?;
        let (mark, mark_at) = (mark_for(&keys, &mac), (at + 32).next_multiple_of(SECTOR));
        let journal = Journal { store, update, files, extents, mark, mark_at };
        Ok(signing.1.verify_slice(&mac).is_ok().then_some(journal))
    }
}

impl Journal {
    /// Saves every sector of `old` that `changes`, which are in order, will touch: a torn write can
    /// spoil the whole of a sector.
    pub(crate) fn write(
        store: Arc<dyn Store>,
        update: Update,
        files: [Arc<Unlocked>; 2],
        old: &impl Source,
        changes: &[Range<u64>],
        proceed: &dyn Fn() -> Result<()>,
    ) -> Result<Self> {
        let (mut sectors, [file, new]) = (Vec::new(), &files);
        for change in changes {
            push_merged(
                &mut sectors,
                change.start / SECTOR * SECTOR
                    ..change.end.next_multiple_of(SECTOR).min(update.old_size),
            );
        }
        let mut output = Signing(
            BufWriter::with_capacity(PIECE as usize, Appender(&*store, 0)),
            file.keys.journal_mac(),
        );
        let [old_size, new_size, count] =
            [update.old_size, update.new_size, sectors.len() as u64].map(u64::to_le_bytes);
        output.write_all(
            &[
                &MAGIC[..],
                &update.id,
                &old_size,
                &new_size,
                &update.old_root_salt,
                &update.new_root_salt,
                &count,
                file.header.bytes(),
                new.header.bytes(),
            ]
            .concat(),
        )?;

        let (mut at, mut extents) = (FIXED + 2 * file.header.len(), Vec::new());
        for bytes in sectors {
            let len = bytes.end - bytes.start;
            output.write_all([bytes.start, len].map(u64::to_le_bytes).as_flattened())?;
            for piece in aligned_pieces(bytes.clone(), PIECE) {
                proceed()?;
                copy(old, piece, &mut output)?;
            }
            extents.push(Extent { bytes, kept_at: at + 16 });
            at += 16 + len;
        }
        let mac = output.1.clone().finalize().into_bytes();
        output.0.write_all(&mac)?;
        output.flush()?;
        drop(output);
        store.sync()?;
        let (mark, mark_at) = (mark_for(&file.keys, &mac), (at + 32).next_multiple_of(SECTOR));
        Ok(Self { store, update, files, extents, mark, mark_at })
    }

    /// The file as recovery leaves it.
    pub(crate) fn file(&self, committed: bool) -> &Arc<Unlocked> {
        &self.files[usize::from(committed)]
    }

    /// The part of the file's last sector that is left after the update, and where a copy of it goes.
    fn last_sector(&self) -> Extent {
        let size = self.update.new_size;
        Extent { bytes: size / SECTOR * SECTOR..size, kept_at: self.mark_at + SECTOR }
    }

    fn last_sector_mac(&self, bytes: &[u8]) -> HmacSha256 {
        self.files[0].keys.last_sector_mac().chain_update(self.mark).chain_update(bytes)
    }

    /// Cutting a file rewrites its new last sector, which holds the root and may tear. That comes after
    /// the commit mark, when the old bytes are no use, so the new ones are kept too.
    pub(crate) fn keep_last_sector(&self, target: &dyn Store) -> io::Result<()> {
        let Extent { bytes, kept_at } = self.last_sector();
        let mut copy = fetch(target, bytes)?;
        copy.extend(self.last_sector_mac(&copy).finalize().into_bytes());
        self.store.write_range(kept_at, &copy)?;
        self.store.sync()
    }

    /// Whether the update's records reached `target`. A commit mark says that they reached some file,
    /// but a backup may have been copied over that one since, and finishing the update would cut it.
    ///
    /// The new root is the proof. Only the cut can take that away, and the header then has the whole id,
    /// which `has_id` says. The cut may spoil the last sector, but cannot bring back its old bytes.
    pub(crate) fn was_written_to(&self, target: &dyn Store, has_id: bool) -> io::Result<bool> {
        let Update { new_size, new_root_salt, .. } = self.update;
        let last = self.last_sector().bytes;
        let judge = || {
            if has_root(target, &self.files[1].header, new_size, new_root_salt)? {
                return Ok(true);
            }
            let covers = |old: &&Extent| old.bytes.start <= last.start && last.end <= old.bytes.end;
            let Some(old) = self.extents.iter().find(covers).filter(|_| has_id) else {
                return Ok(false);
            };
            let kept_at = old.kept_at + last.start - old.bytes.start;
            let old_bytes = fetch(&*self.store, kept_at..kept_at + last.end - last.start)?;
            Ok(fetch(target, last.clone())? != old_bytes)
        };
        judge().or_else(|error| if is_bad_sector(&error) { Ok(has_id) } else { Err(error) })
    }

    /// What recovery writes into the file: the old bytes, or after a commit any copy of the last sector.
    fn extents_to_restore(&self, committed: bool) -> io::Result<Vec<Extent>> {
        if !committed {
            return Ok(self.extents.clone());
        }
        let extent = self.last_sector();
        let end = extent.kept_at + span(&extent.bytes) as u64 + 32;
        if self.store.size()? < end {
            return Ok(Vec::new());
        }
        let kept = fetch(&*self.store, extent.kept_at..end)?;
        let (bytes, mac) = kept.split_at(span(&extent.bytes));
        Ok(Vec::from_iter(self.last_sector_mac(bytes).verify_slice(mac).is_ok().then_some(extent)))
    }

    /// From here on, recovery finishes the update instead of undoing it. So a journal that outlives
    /// its update, as one may after a crash, can never take that back.
    pub(crate) fn mark_committed(&self) -> io::Result<()> {
        let marked =
            self.store.write_range(self.mark_at, &self.mark).and_then(|()| self.store.sync());
        // After a failed sync, the mark may be seen in memory and yet never reach the disk.
        marked.inspect_err(|_| drop(self.store.set_size(self.mark_at)))
    }

    pub(crate) fn is_committed(&self) -> io::Result<bool> {
        use subtle::ConstantTimeEq;
        let end = self.mark_at + 32;
        Ok(self.store.size()? >= end
            && fetch(&*self.store, self.mark_at..end)?.ct_eq(&self.mark).into())
    }

    /// Undoes the update, or finishes it if it is committed, and returns whether it was. It can be cut
    /// short and run again any number of times. The journal is stale afterwards.
    pub(crate) fn recover(&self, target: &dyn Store) -> Result<bool> {
        // A killed process may have left the mark, or the id, in memory only.
        self.store.sync()?;
        let committed = self.is_committed()?;
        let header = &self.file(committed).header;
        let found = match Header::read(&mut Section(target, 0..target.size()?)) {
            Err(error) if error.as_io().is_some_and(is_bad_sector) => None,
            read => unless_unsound(read)?,
        };
        if found.as_ref().is_none_or(|found| found.transaction != self.update.id) {
            target.write_range(0, &with_id(header, &self.update.id))?;
        }
        target.sync()?;

        let size = if committed { self.update.new_size } else { self.update.old_size };
        // Even a cut to the present size may rewrite the last sector.
        if target.size()? != size {
            target.set_size(size)?;
        }
        for Extent { bytes, kept_at } in self.extents_to_restore(committed)? {
            copy(
                &*self.store,
                kept_at..kept_at + bytes.end - bytes.start,
                &mut Appender(target, bytes.start),
            )?;
        }
        target.sync()?;
        // Only now may the header be torn again: see `has_either_root`.
        if found.is_some_and(|found| found.bytes() != header.bytes()) {
            target.write_range(0, &with_id(header, &self.update.id))?;
            target.sync()?;
        }
        set_id(target, &[0; 16]).map(|()| committed).map_err(Error::from)
    }
}

pub(crate) fn with_id(header: &Header, id: &TransactionId) -> Vec<u8> {
    let mut bytes = header.bytes().to_vec();
    bytes[TRANSACTION_AT..][..id.len()].copy_from_slice(id);
    bytes
}

#[cfg_attr(test, track_caller)]
pub(crate) fn set_id(target: &dyn Store, id: &TransactionId) -> io::Result<()> {
    target.write_range(TRANSACTION_AT as u64, id)?;
    target.sync()
}

/// A file in mid-update, seen through its journal.
pub(crate) struct View {
    pub(crate) journal: Journal,
    target: Arc<dyn Store>,
    pub(crate) committed: bool,
    extents: Vec<Extent>,
}

impl View {
    pub(crate) fn new(journal: Journal, target: Arc<dyn Store>) -> io::Result<Self> {
        let committed = journal.is_committed()?;
        Ok(Self { extents: journal.extents_to_restore(committed)?, journal, target, committed })
    }

    pub(crate) fn file(&self) -> &Arc<Unlocked> {
        self.journal.file(self.committed)
    }

    pub(crate) fn root_salt(&self) -> Salt {
        let update = self.journal.update;
        if self.committed { update.new_root_salt } else { update.old_root_salt }
    }
}

impl Source for View {
    fn size(&self) -> io::Result<u64> {
        let update = self.journal.update;
        Ok(if self.committed { update.new_size } else { update.old_size })
    }

    fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let (journal, end) = (&self.journal, offset + buffer.len() as u64);
        let len = self.file().header.len();
        let header = Extent { bytes: 0..len, kept_at: FIXED + u64::from(self.committed) * len };
        let extents = &self.extents;
        let overlapping = &extents[extents.partition_point(|extent| extent.bytes.end <= offset)..];
        // The file is read only where the journal has nothing: a torn sector may not be readable.
        let mut read = |source: &dyn Store, from: u64, bytes: Range<u64>| match span(&bytes) {
            0 => Ok(()),
            len => source.read_range(from, &mut buffer[(bytes.start - offset) as usize..][..len]),
        };
        let mut at = offset;
        for extent in
            [&header].into_iter().chain(overlapping).take_while(|extent| extent.bytes.start < end)
        {
            let shared = extent.bytes.start.max(offset)..extent.bytes.end.min(end);
            if !shared.is_empty() {
                read(&*self.target, at, at..shared.start)?;
                at = shared.end;
                read(&*journal.store, extent.kept_at + shared.start - extent.bytes.start, shared)?;
            }
        }
        read(&*self.target, at, at..end)
    }
}
