//! The changes that have been made to a file and are not yet durable.

mod staging;
mod written;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bestiary_base::buffer::Buffer;
use bestiary_base::pipeline::{self, threads_for};

use self::staging::Staging;
use self::written::Written;
use super::writer::Writer;
use crate::format::FEWEST_HOLES;
use crate::format::layout::{DATA, PREFIX, RECORD, aligned_pieces, check_len, push_merged, span};
use crate::format::overlay::encode_change;
use crate::format::record_id::RecordId;
use crate::patches::Patches;
use crate::stream::encrypt::RecordRun;
use crate::{Result, locked};

/// The changed records kept in memory: 8 MiB.
const IN_MEMORY: usize = 128;
/// The most bytes in a patch.
const LARGEST_PATCH: usize = DATA / 4;

fn bytes_of(n: u64) -> Range<u64> {
    n * DATA as u64..(n + 1) * DATA as u64
}

/// Changes to the file that every method takes as its `writer`.
pub(super) struct Pending {
    len: u64,
    /// How much of the durable plaintext no truncation has cut off.
    kept: u64,
    /// The plaintext of changed records, zero past the end of the file. A record here is newer than
    /// any copy of it in `staging`.
    dirty: BTreeMap<u64, Buffer>,
    /// Memory from the last commit's records, since a program that overwrites a file makes many commits.
    spare: Vec<Buffer>,
    staging: Staging,
    /// Small writes, which wait here so that a sync need not decrypt all of their records. There is at most
    /// one in a record, only in those that are in neither of the above, and only within `kept`.
    patches: Patches,
    /// How many records `dirty` may hold. The tests lower it.
    pub(super) in_memory: usize,
    /// The last record read from `staging`, so that small reads cipher it once.
    last_staged: Mutex<Option<(u64, Arc<Buffer>)>>,
    written: Written,
}

impl Pending {
    /// No changes yet.
    pub(super) fn none(writer: &Writer) -> Self {
        let len = writer.reader.len();
        Self {
            len,
            kept: len,
            dirty: BTreeMap::new(),
            spare: Vec::new(),
            staging: Staging::default(),
            patches: Patches::default(),
            in_memory: IN_MEMORY,
            last_staged: Mutex::default(),
            written: Written::default(),
        }
    }

    /// Forgets the changes, once `writer` has them.
    pub(super) fn clear(&mut self, writer: &Writer) {
        let mut spare = std::mem::take(&mut self.spare);
        spare.extend(std::mem::take(&mut self.dirty).into_values());
        *self = Self { in_memory: self.in_memory, spare, ..Self::none(writer) };
    }

    /// The length of the plaintext, with the changes.
    pub(super) fn len(&self) -> u64 {
        self.len
    }

    /// The bytes of plaintext in memory, with all of any record that has a patch.
    pub(super) fn memory(&self) -> usize {
        (self.dirty.len() + self.patches.ranges().len()) * DATA
    }

    /// The bytes of memory that wait to be used again.
    pub(super) fn spare_memory(&self) -> usize {
        self.spare.len() * DATA
    }

    pub(super) fn has_changes(&self, writer: &Writer) -> bool {
        let is_resized = (self.len, self.kept) != (writer.reader.len(), writer.reader.len());
        self.memory() > 0 || self.staging.records().next().is_some() || is_resized
    }

    /// Whether committing the changes is to give the file its first holes, and so a new header.
    pub(super) fn starts_holes(&self, writer: &Writer) -> bool {
        let new = writer.reader.len().div_ceil(DATA as u64)..self.len.div_ceil(DATA as u64);
        let mut gaps = new.filter(|&n| !self.dirty.contains_key(&n) && !self.staging.contains(n));
        writer.allows_holes
            && !writer.reader.file.header.has_holes
            && gaps.nth(FEWEST_HOLES as usize - 1).is_some()
    }

    /// The changes as a frame of the log holds them, unless they are too many for one.
    pub(super) fn as_change(&self, writer: &Writer) -> Result<Option<Buffer>> {
        let read = |offset, buffer: &mut [u8]| self.read_fully(writer, offset, buffer).map(drop);
        self.written
            .ranges()
            .map(|writes| encode_change(self.kept, self.len, &writes, read))
            .transpose()
    }

    /// How much of `written` bytes would not fit in memory.
    pub(super) fn staged_of(&self, written: u64) -> u64 {
        written.saturating_sub((self.in_memory * DATA) as u64)
    }

    pub(super) fn set_len(&mut self, writer: &Writer, len: u64) -> Result<()> {
        if len > self.len {
            writer.check_growth(len)?;
        }
        if len < self.len {
            let (last, within) = (len / DATA as u64, (len % DATA as u64) as usize);
            if within > 0 {
                self.change(writer, last, true)?[within..].fill(0);
            }
            let records = len.div_ceil(DATA as u64);
            self.dirty.split_off(&records);
            self.staging.truncate(records);
            self.patches.cut(len);
            self.written.cut(len);
            (self.kept, self.last_staged) = (self.kept.min(len), Mutex::default());
        }
        self.len = len;
        Ok(())
    }

    /// Gets ready for a commit, and returns the records that have changed, in no order. It also returns the *tail*:
    /// the records from where the kept bytes end, of which any that has not changed is zeros.
    pub(super) fn records_to_write(
        &mut self,
        writer: &Writer,
    ) -> Result<(Vec<Range<u64>>, Range<u64>)> {
        for n in Vec::from_iter(self.patches.ranges().map(|patch| patch.start / DATA as u64)) {
            self.change(writer, n, true)?;
        }
        // The records that the log has changed must be written too, so they become pending.
        let mut kept = self.kept;
        if let Some(overlay) = &writer.reader.overlay {
            kept = kept.min(overlay.kept);
            for written in overlay.written() {
                let bytes = written.start..written.end.min(self.kept);
                for n in aligned_pieces(bytes, DATA as u64).map(|piece| piece.start / DATA as u64) {
                    if !self.staging.contains(n) {
                        writer.reader.work.report(0, None)?;
                        self.change(writer, n, true)?;
                    }
                }
            }
        }

        // Two records may change their length, and so must be sealed anew: the one where the kept bytes
        // end, and the last. Their plaintext is loaded now, before the commit overwrites it. The limit
        // on memory is lifted meanwhile, or loading the second could send the first back out.
        let in_memory = std::mem::replace(&mut self.in_memory, usize::MAX);
        let resized = [self.len, kept] != [writer.reader.root.layout.len; 2];
        let partial = |end: u64| (!end.is_multiple_of(DATA as u64)).then_some(end / DATA as u64);
        let edge = partial(kept).filter(|&n| resized && !self.staging.contains(n));
        let last = partial(self.len).filter(|&n| self.staging.contains(n));
        let loaded =
            edge.into_iter().chain(last).try_for_each(|n| self.change(writer, n, true).map(drop));
        self.in_memory = in_memory;
        loaded?;

        let end = self.len.div_ceil(DATA as u64);
        let tail = if resized { kept / DATA as u64..end } else { end..end };
        Ok((self.dirty.keys().map(|&n| n..n + 1).chain(self.staging.records()).collect(), tail))
    }

    /// The ranges that are known to be zeros, as these changes leave them, in order.
    pub(super) fn holes(&self, writer: &Writer) -> Vec<Range<u64>> {
        let (mut zeros, mut holes) = (Vec::new(), Vec::new());
        let kept = writer.reader.plaintext_holes(0).map(|hole| hole.start..hole.end.min(self.kept));
        let all = kept.chain(std::iter::once(self.kept..self.len));
        all.filter(|hole| !hole.is_empty()).for_each(|hole| push_merged(&mut zeros, hole));
        let patched = self.patches.ranges().map(|patch| patch.start / DATA as u64);
        let records = self.dirty.keys().copied().chain(self.staging.records().flatten());
        let written = BTreeSet::from_iter(records.chain(patched));
        for Range { mut start, end } in zeros {
            for n in written.range(start / DATA as u64..end.div_ceil(DATA as u64)) {
                holes.push(start..n * DATA as u64);
                start = (n + 1) * DATA as u64;
            }
            holes.push(start..end);
        }
        holes.retain(|hole| !hole.is_empty());
        holes
    }

    /// Whether [`fill`](Self::fill) gives record `n` sealed already, and not as plaintext.
    pub(super) fn is_sealed(&self, n: u64) -> bool {
        self.staging.contains(n) && !self.dirty.contains_key(&n)
    }

    /// Fills `record`, which has room for `len` bytes of plaintext, with the new contents of record `n`.
    pub(super) fn fill(&self, n: u64, len: usize, record: &mut [u8]) -> Result<()> {
        match self.dirty.get(&n) {
            Some(plaintext) => record[PREFIX..][..len].copy_from_slice(&plaintext[..len]),
            None if self.staging.get(n, record)? => {}
            None => record.fill(0),
        }
        Ok(())
    }

    /// The whole of a staged record's plaintext.
    fn staged(&self, writer: &Writer, n: u64) -> Result<Option<Buffer>> {
        if !self.staging.contains(n) {
            return Ok(None);
        }
        let mut record = Buffer::zeros(RECORD);
        self.staging.get(n, &mut record)?;
        let lost = |_| io::Error::other("the temporary file that holds the change is damaged");
        Ok(Some(
            writer.reader.file.open_one(RecordId::Data(n), 0, &mut record).map_err(lost)?.into(),
        ))
    }

    /// Reads the durable plaintext that is still kept, under any patches, and zeros after it.
    fn read_committed(&self, writer: &Writer, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let (old, gap) =
            buffer.split_at_mut(self.kept.saturating_sub(offset).min(buffer.len() as u64) as usize);
        gap.fill(0);
        if self.patches.pieces(offset..offset + old.len() as u64).any(|(_, patch)| patch.is_none())
        {
            writer.reader.read_at(offset, old)?;
        }
        self.patches.lay_over(offset, old);
        Ok(())
    }

    /// Record `n`, to be changed. Unless all of it is about to be replaced, `keep` has its present
    /// bytes read and verified first.
    fn change(&mut self, writer: &Writer, n: u64, keep: bool) -> Result<&mut Buffer> {
        if !self.dirty.contains_key(&n) {
            if self.dirty.len() >= self.in_memory {
                self.spill(writer)?;
            }
            let mut plaintext = self.spare.pop().unwrap_or_else(|| Buffer::zeros(DATA));
            plaintext.fill(0);
            if keep {
                match self.staged(writer, n)? {
                    Some(staged) => plaintext = staged,
                    None => self.read_committed(writer, n * DATA as u64, &mut plaintext)?,
                }
            }
            self.patches.remove(bytes_of(n));
            self.dirty.insert(n, plaintext);
        }
        Ok(self.dirty.get_mut(&n).expect("the record was just inserted"))
    }

    /// Seals the records in memory into the temporary file. If that fails, they stay in memory.
    fn spill(&mut self, writer: &Writer) -> Result<()> {
        // A forked child shares the temporary file with its parent.
        writer.locked.check_owner()?;
        let Self { dirty, staging, .. } = self;
        let (file, mut records) = (&writer.reader.file, dirty.iter().peekable());
        let batch = file.header.suite.batch();
        let gather = |run: &mut RecordRun| {
            let Some(&(&first, _)) = records.peek() else { return Ok(false) };
            run.restart(first);
            for next in first..first + batch as u64 {
                let Some((_, plaintext)) = records.next_if(|&(&n, _)| n == next) else { break };
                run.records.extend(RECORD)[PREFIX..][..DATA].copy_from_slice(plaintext);
            }
            Ok(true)
        };
        let stage = |run: &mut RecordRun| {
            (run.first..)
                .zip(run.records.chunks(RECORD))
                .try_for_each(|(n, record)| staging.put(&writer.locked, n, record))
        };
        pipeline::run(
            threads_for(writer.reader.work.threads, batch * RECORD),
            gather,
            |run| run.seal(file),
            stage,
        )?;
        (self.dirty, self.last_staged) = (BTreeMap::new(), Mutex::default());
        Ok(())
    }

    /// Reads from one changed record, or from a run of unchanged ones.
    pub(super) fn read(&self, writer: &Writer, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let len = self.len.saturating_sub(offset).min(buffer.len() as u64) as usize;
        let (n, within) = (offset / DATA as u64, (offset % DATA as u64) as usize);
        if len == 0 {
            return Ok(0);
        }
        if let Some(plaintext) = self.dirty.get(&n) {
            return Ok((&plaintext[within..]).read(&mut buffer[..len])?);
        }
        let last = locked(&self.last_staged).clone().filter(|last| last.0 == n);
        let staged = match last {
            None => self.staged(writer, n)?.map(|plaintext| (n, Arc::new(plaintext))),
            last => last,
        };
        if let Some((_, plaintext)) = staged {
            *locked(&self.last_staged) = Some((n, plaintext.clone()));
            return Ok((&plaintext[within..]).read(&mut buffer[..len])?);
        }
        let records = n..(offset + len as u64).div_ceil(DATA as u64);
        let unchanged = records
            .take_while(|n| !self.dirty.contains_key(n) && !self.staging.contains(*n))
            .count();
        let len = len.min(unchanged * DATA - within);
        self.read_committed(writer, offset, &mut buffer[..len]).map(|()| len)
    }

    /// Fills `buffer`, or as much of it as there is plaintext for, and returns how much that was.
    pub(super) fn read_fully(
        &self,
        writer: &Writer,
        offset: u64,
        buffer: &mut [u8],
    ) -> Result<usize> {
        let mut done = 0;
        while let read @ 1.. = self.read(writer, offset + done as u64, &mut buffer[done..])? {
            done += read;
        }
        Ok(done)
    }

    /// Writes all of `bytes`. If they meet damage, none is written.
    pub(super) fn write_all(&mut self, writer: &Writer, offset: u64, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        // Only the first and the last record keep any old bytes, so the last is verified now.
        let end = check_len(offset.checked_add(bytes.len() as u64))?;
        let is_across = offset / DATA as u64 != end / DATA as u64;
        if is_across && end < self.len && !end.is_multiple_of(DATA as u64) {
            self.change(writer, end / DATA as u64, true)?;
        }
        // Records that are replaced whole are not read until the journal needs them.
        if writer.reader.is_near {
            writer.reader.prefetch(offset.div_ceil(DATA as u64)..end / DATA as u64);
        }
        let mut done = 0;
        while done < bytes.len() {
            done += self.write(writer, offset + done as u64, &bytes[done..])?;
        }
        Ok(())
    }

    /// A patch has its record fetched a second time in the commit, which pays only on a local disk.
    fn takes_patch(&self, writer: &Writer, n: u64, bytes: Range<u64>) -> bool {
        let is_changed = self.dirty.contains_key(&n)
            || self.staging.contains(n)
            || self.patches.pieces(bytes_of(n)).any(|(_, patch)| patch.is_some());
        // Past the end of a log's base the old bytes are zeros, and reading those proves no record.
        let kept = writer.reader.overlay.as_ref().map_or(self.kept, |log| log.kept.min(self.kept));
        let has_room = self.patches.ranges().len() < self.in_memory;
        writer.reader.is_near
            && span(&bytes) <= LARGEST_PATCH
            && bytes.end <= kept
            && has_room
            && !is_changed
    }

    /// Writes into one record.
    pub(super) fn write(&mut self, writer: &Writer, offset: u64, bytes: &[u8]) -> Result<usize> {
        if bytes.is_empty() {
            return Ok(0);
        }
        let new_len = check_len(offset.checked_add(bytes.len() as u64))?;
        if offset > self.len {
            writer.check_growth(new_len)?;
        }
        let (n, within) = (offset / DATA as u64, (offset % DATA as u64) as usize);
        let len = bytes.len().min(DATA - within);
        let end = offset + len as u64;
        let replaces_all = within == 0 && (len == DATA || end >= self.len);
        if !replaces_all && self.takes_patch(writer, n, offset..end) {
            // Reading the old bytes proves the record, so damage shows now and not in the commit.
            self.read_committed(writer, offset, &mut Buffer::zeros(len))?;
            self.patches.write(offset, &bytes[..len]);
        } else {
            self.change(writer, n, !replaces_all)?[within..][..len].copy_from_slice(&bytes[..len]);
        }
        self.len = self.len.max(end);
        self.written.add(offset..end);
        Ok(len)
    }
}
