//! Writing pending changes into a file, all or nothing.
//!
//! The steps are the journal, the id, the records, the commit mark and the id cleared, with a sync after
//! each. `docs/storage.md` describes them under "Commit", and how a checkpoint differs under "Logging".

use std::io;
use std::ops::Range;
use std::sync::Arc;

use bestiary_base::Diagnosis;
use bestiary_base::pipeline::{self, threads_for};
use bestiary_disk::names::SideFile;

use super::logging::end_empty;
use super::pending::Pending;
use super::recovery::carry_out::{conclude, recover};
use super::writer::{State, Writer};
use crate::format::layout::{
    DATA, Layout, OVERHEAD, RECORD, SEGMENT, data_offset, push_merged, span,
};
use crate::format::record::{Unlocked, root_body, salt_of};
use crate::format::record_id::RecordId;
use crate::format::{HOLE, Salt, random};
use crate::read::Root;
use crate::side::journal::{Journal, Update, transaction_id};
use crate::stream::encrypt::RecordRun;
use crate::{Result, VersionId};

/// The data records written at a time.
const BATCH: u64 = 8;

/// What a commit will write.
struct Plan {
    layout: Layout,
    /// In order.
    records: Vec<Range<u64>>,
    /// The first record from which nothing old is kept. Any later one that is not written is a hole.
    tail: u64,
    /// The segments that get a new index, in order.
    segments: Vec<Range<u64>>,
}

impl Plan {
    /// For a file that had the layout `old`, and is to have `len` bytes and these new `records`.
    fn new(old: Layout, len: u64, records: Vec<Range<u64>>, tail: u64) -> Self {
        let (layout, records) = (Layout { len, ..old }, merged(records.into_iter()));
        // A new length may change no record that is stored, and still shorten the last index or move it.
        let last = layout
            .segments()
            .checked_sub(1)
            .filter(|&last| last >= old.segments() || layout.index(last) != old.index(last));
        let touched =
            records.iter().map(|records| records.start / SEGMENT..records.end.div_ceil(SEGMENT));
        let segments = merged(touched.chain(last.map(|last| last..last + 1)));
        Self { layout, records, tail, segments }
    }

    /// The bytes that will be written, in order.
    fn bytes(&self) -> Vec<Range<u64>> {
        let data = self.records.iter().map(|records| self.layout.data(records.clone()));
        let indexes =
            self.segments.iter().cloned().flatten().map(|segment| self.layout.index(segment));
        merged(data.chain(indexes).chain([self.layout.root()]))
    }

    /// The rewritten records of a segment.
    fn records_in(&self, segment: u64) -> impl Iterator<Item = Range<u64>> + Send {
        let all = self.layout.records_of(segment);
        let later =
            &self.records[self.records.partition_point(|records| records.end <= all.start)..];
        later
            .iter()
            .map(move |records| records.start.max(all.start)..records.end.min(all.end))
            .take_while(|r| !r.is_empty())
    }
}

fn merged(ranges: impl Iterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let (mut sorted, mut merged) = (Vec::from_iter(ranges), Vec::new());
    sorted.sort_by_key(|range| range.start);
    sorted.into_iter().for_each(|range| push_merged(&mut merged, range));
    merged
}

/// Data records on their way into the file.
#[derive(Default)]
struct Job {
    run: RecordRun,
    /// They come from the temporary file, and are sealed already.
    staged: bool,
}

/// Commits whatever has been logged or is pending, if anything is.
pub(super) fn commit(writer: &mut Writer, pending: &mut Pending) -> Result<()> {
    if writer.state.log().is_some() && writer.reader.overlay.is_none() {
        end_empty(writer)?;
    }
    if pending.starts_holes(writer) {
        // A log is bound to the header, so it must end before that changes.
        end_log(writer)?;
        return transact(writer, pending, writer.reader.file.with_holes()?.into());
    }
    if writer.state.log().is_some() || pending.has_changes(writer) {
        transact(writer, pending, writer.reader.file.clone())?;
    }
    Ok(())
}

/// Commits what has been logged, and nothing else.
pub(super) fn end_log(writer: &mut Writer) -> Result<()> {
    commit(writer, &mut Pending::none(writer))
}

impl Writer {
    /// Commits what has been logged, lets go of the file, and returns its version.
    pub(crate) fn close(mut self) -> Result<VersionId> {
        let ended = end_log(&mut self).map(|()| self.version());
        self.abandon();
        ended
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if self.state.log().is_some()
            && !std::thread::panicking()
            && self.locked.check_owner().is_ok()
        {
            // Nobody is left to hear of progress. If this fails, the next to open the file tries again.
            self.reader.work = self.reader.work.quietly();
            drop(end_log(self));
        }
    }
}

/// Commits `pending`, and `file`'s header if that is new. If there is a log, this is its checkpoint.
pub(super) fn transact(
    writer: &mut Writer,
    pending: &mut Pending,
    file: Arc<Unlocked>,
) -> Result<()> {
    writer.state = State::at_rest(writer.state.leave(State::Clean));
    writer.check_growth(pending.len())?;
    let old = writer.reader.root.layout;
    let (mut records, tail) = pending.records_to_write(writer)?;
    records.extend(if file.header.has_holes {
        stored_zeros(writer, &tail)
    } else {
        vec![tail.clone()]
    });
    let plan = Plan::new(old, pending.len(), records, tail.start);
    let journal = write_journal(writer, &plan, file.clone())?;
    let cut_short = io::Error::other("a commit was cut short; open the file again");
    let log = writer.state.leave(State::MidCommit(cut_short.into()));
    let keeps_log = log.as_ref().is_some_and(|open| open.log.ends_in_lost_frame);
    let outcome = Transaction { writer, pending, plan, journal, keeps_log }.complete()?;
    writer.state = State::at_rest(log.filter(|_| outcome.is_err()));
    let root = outcome?;
    writer.reader.source.reset(root.layout.size());
    writer.reader.advance(file, root);
    pending.clear(writer);
    Ok(())
}

/// The records of the `tail` that must be written even if they are zeros, since old bytes lie there. Under a hole,
/// those would outlast the version that they belong to.
fn stored_zeros(writer: &Writer, tail: &Range<u64>) -> Vec<Range<u64>> {
    let old = writer.reader.root.layout;
    let is_unused = |&n: &u64| data_offset(old.header_len, n) >= old.size();
    let end = (old.records()..tail.end).find(is_unused).unwrap_or(tail.end);
    let (mut start, mut stored) = (tail.start, Vec::new());
    // A last record that is short has the old index or root in the rest of its room.
    for hole in writer.reader.hole_records(start..end.min(old.len / DATA as u64)) {
        stored.push(start..hole.start);
        start = hole.end;
    }
    stored.push(start..end);
    stored
}

/// The file itself is not changed yet.
fn write_journal(writer: &Writer, plan: &Plan, file: Arc<Unlocked>) -> Result<Journal> {
    let old = &writer.reader;
    let update = Update {
        id: writer.state.log().map_or_else(transaction_id, |open| Ok(open.log.base.id))?,
        old_size: old.root.layout.size(),
        new_size: plan.layout.size(),
        old_root_salt: old.root.salt,
        new_root_salt: random()?,
    };
    // The caller is asked first, so that it knows when there starts to be something to clean up.
    old.work.report(0, None)?;
    writer.known().start(SideFile::Journal, |journal| {
        let (is_checkpoint, files) = (writer.state.log().is_some(), [old.file.clone(), file]);
        Journal::write(journal, update, is_checkpoint, files, &old.source, &plan.bytes(), &old.work)
    })
}

/// An update whose journal has been written.
struct Transaction<'a> {
    writer: &'a Writer,
    pending: &'a Pending,
    plan: Plan,
    journal: Journal,
    /// Whether the log is to be set aside, and not removed.
    keeps_log: bool,
}

/// The last thing that a transaction has made durable.
#[derive(Clone, Copy)]
enum Reached {
    Journal,
    Id,
    Mark,
}

impl Transaction<'_> {
    /// Changes the file, and returns its new root. A failure is undone, unless it came after the mark.
    /// The outer error is for one that could be neither undone nor finished.
    fn complete(self) -> Result<Result<Root>> {
        let (Self { writer, journal, .. }, mut reached) = (&self, Reached::Journal);
        let mut index_salts = writer.reader.root.index_salts.clone();
        let mut outcome = self.apply(&mut index_salts, &mut reached);
        if let Err(error) = outcome {
            // An id or a mark whose sync failed may be read back and never reach the disk, however many syncs
            // follow. So nothing may rest on that id, and the mark counts only once it has been written again.
            let settle = || match reached {
                Reached::Journal => {
                    Ok(writer.locked.clear_id(&journal.update.id).map(|()| false)?)
                }
                Reached::Id if journal.is_committed()? => {
                    journal.mark_committed()?;
                    recover(journal, &writer.locked)
                }
                Reached::Id | Reached::Mark => recover(journal, &writer.locked),
            };
            outcome = match settle() {
                Ok(true) => Ok(()),
                Ok(false) => Err(error),
                Err(_) => {
                    return Err(error.with_advice(
                        "the update will be undone or completed when the file is next opened, \
                         so keep its journal beside it",
                    ));
                }
            };
        }
        // The journal is stale now, and harmless if it stays.
        drop(writer.locked.remove(SideFile::Journal));
        let (layout, salt) = (self.plan.layout, journal.update.new_root_salt);
        Ok(outcome.map(|()| Root { layout, salt, index_salts }))
    }

    fn apply(&self, index_salts: &mut Vec<Salt>, reached: &mut Reached) -> Result<()> {
        let Self { plan, journal, .. } = self;
        let (target, update, file) =
            (&self.writer.locked.file, journal.update, journal.version(true));
        if !journal.is_checkpoint {
            self.writer.locked.set_id(&update.id)?;
        }
        *reached = Reached::Id;

        index_salts.resize(plan.layout.segments() as usize, HOLE);
        let total =
            plan.records.iter().map(|records| (records.end - records.start) * DATA as u64).sum();
        let mut done = 0;
        for segment in plan.segments.iter().cloned().flatten() {
            index_salts[segment as usize] = self.write_segment(segment, &mut |records| {
                done += records * DATA as u64;
                self.writer.reader.work.report(done, Some(total))
            })?;
        }
        let root = file.seal(
            RecordId::Root,
            update.new_root_salt,
            &root_body(plan.layout.len, index_salts),
        )?;
        target.write_range(plan.layout.root().start, &root)?;
        target.sync_data()?;

        // The header is written only now that the root is whole. If this write tears, that root is how
        // recovery knows that the journal is this file's.
        if file.header.bytes() != journal.version(false).header.bytes() {
            target.write_range(0, &file.header.bytes_with_id(&update.id))?;
            target.sync_data()?;
        }
        let shrinks = update.new_size < update.old_size;
        if shrinks {
            journal.keep_last_sector(target)?;
        }
        journal.mark_committed()?;
        *reached = Reached::Mark;
        // What is cut off is not in the journal, so the cut comes after the point of no return.
        if shrinks {
            target.set_size(update.new_size)?;
            target.sync_data()?;
        }
        conclude(journal, &self.writer.locked, |_| Ok(self.keeps_log))
    }

    /// Writes a segment's changed records and its index, and returns the index's salt.
    fn write_segment(
        &self,
        segment: u64,
        progress: &mut (dyn FnMut(u64) -> Result<()> + Send),
    ) -> Result<Salt> {
        let plan = &self.plan;
        let (file, target, all) =
            (&self.writer.reader.file, &self.writer.locked.file, plan.layout.records_of(segment));
        // The old index is read first, since new records may go over it. If none of its records stays,
        // it is not needed, so rewriting a segment also mends a damaged index.
        let kept = all.start..all.end.min(plan.tail);
        let covers = |new: Range<u64>| new.start == kept.start && new.end >= kept.end;
        let rewritten = kept.is_empty() || plan.records_in(segment).next().is_some_and(covers);
        let mut salts = if rewritten {
            Vec::new()
        } else {
            self.writer.reader.index(segment)?[..span(&kept)].to_vec()
        };
        salts.resize(span(&all), HOLE);

        let is_staged = |n| self.pending.is_sealed(n);
        let mut records = plan.records_in(segment).flatten().peekable();
        let gather = |job: &mut Job| {
            let Some(&first) = records.peek() else { return Ok(false) };
            job.run.restart(first);
            job.staged = is_staged(first);
            for n in first..first + BATCH {
                if records.next_if(|&next| next == n && is_staged(n) == job.staged).is_none() {
                    break;
                }
                let len = plan.layout.data_len(n);
                let record = job.run.records.extend(len + OVERHEAD);
                self.pending.fill(n, len, record)?;
            }
            Ok(true)
        };
        let write = |Job { run, .. }: &mut Job| {
            target.write_range(data_offset(plan.layout.header_len, run.first), &run.records)?;
            for (salt, record) in
                salts[(run.first - all.start) as usize..].iter_mut().zip(run.records.chunks(RECORD))
            {
                *salt = salt_of(record);
            }
            progress(run.records.len().div_ceil(RECORD) as u64)
        };
        let threads = threads_for(self.writer.reader.work.threads, BATCH as usize * RECORD);
        pipeline::run(
            threads,
            gather,
            |job| if job.staged { Ok(()) } else { job.run.seal(file) },
            write,
        )?;

        let salt = random()?;
        target.write_range(
            plan.layout.index(segment).start,
            &file.seal(RecordId::Index(segment), salt, salts.as_flattened())?,
        )?;
        Ok(salt)
    }
}
