//! The commit: journal, id, changes, commit mark, and the id cleared, with a sync after each.

use std::ops::Range;
use std::sync::Arc;

use super::editor::Editor;
use super::journal::{Journal, Update, set_id, with_id};
use crate::Result;
use crate::format::header::TransactionId;
use crate::format::layout::{
    DATA, Layout, OVERHEAD, PREFIX, RECORD, SEGMENT, data_offset, push_merged,
};
use crate::format::record::{Place, Unlocked, root_body, salt_of};
use crate::format::{Salt, random};
use crate::pipeline::{self, threads_for};
use crate::read::Root;
use crate::stream::encrypt::Run;

/// The data records written at a time.
const BATCH: u64 = 8;

/// What a commit will write.
struct Plan {
    layout: Layout,
    /// In order.
    records: Vec<Range<u64>>,
    /// The segments that get a new index, in order.
    segments: Vec<Range<u64>>,
}

impl Plan {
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

/// An id with no zero byte, so that one torn while it was set or cleared can be recognised.
pub(crate) fn transaction_id() -> Result<TransactionId> {
    Ok(random::<16>()?.map(|byte| byte.max(1)))
}

/// Data records on their way into the file.
#[derive(Default)]
struct Job {
    run: Run,
    /// They come from the temporary file, and are sealed already.
    staged: bool,
}

impl Editor {
    /// Writes the changes, and `file`'s header if that is new, as one transaction.
    pub(super) fn transact(&mut self, file: Arc<Unlocked>) -> Result<()> {
        self.check_room(self.len, 0)?;
        let plan = self.plan()?;
        let (old, store) = (self.committed.file.clone(), self.committed.source.store.clone());
        let old_size = self.committed.root.layout.size();
        let update = Update {
            id: transaction_id()?,
            old_size,
            new_size: plan.layout.size(),
            old_root_salt: self.committed.root.salt,
            new_root_salt: random()?,
        };

        let proceed = || self.committed.work.report(0, None);
        let journal = self.site().start_journal(&proceed, |journal| {
            let (files, source) = ([old, file.clone()], &self.committed.source);
            Journal::write(journal, update, files, source, &plan.bytes(), &proceed)
        })?;

        let mut index_salts = self.committed.root.index_salts.clone();
        if let Err(error) = self.apply(&plan, &file, &journal, &mut index_salts) {
            match journal.recover(&*store) {
                Ok(true) => {}
                Ok(false) => {
                    drop(self.directory.remove_journal());
                    return Err(error);
                }
                Err(_) => {
                    return Err(error.with_advice(
                        "the update will be undone or completed when the file is next opened, \
                         so keep its journal beside it",
                    ));
                }
            }
        }
        // The journal is stale now, and harmless if it stays.
        drop(self.directory.remove_journal());
        self.committed.source.reset(update.new_size);
        self.committed
            .advance(file, Root { layout: plan.layout, salt: update.new_root_salt, index_salts });
        Ok(())
    }

    fn plan(&mut self) -> Result<Plan> {
        let old = self.committed.root.layout;
        let layout = Layout { len: self.len, ..old };
        let resized = (self.len, self.kept) != (old.len, old.len);
        // Two records may change their length, and so be sealed anew: the one where the kept bytes
        // end, and the last. They must be in memory before the file changes, so nothing may spill.
        let in_memory = std::mem::replace(&mut self.in_memory, usize::MAX);
        let partial = |end: u64| (!end.is_multiple_of(DATA as u64)).then_some(end / DATA as u64);
        let edge = partial(self.kept).filter(|&n| resized && !self.staging.contains(n));
        let last = partial(self.len).filter(|&n| self.staging.contains(n));
        for n in edge.into_iter().chain(last) {
            self.change(n, true)?;
        }
        self.in_memory = in_memory;

        let tail = if resized { self.kept / DATA as u64..layout.records() } else { 0..0 };
        let records = merged(
            self.dirty.keys().map(|&n| n..n + 1).chain(self.staging.records()).chain([tail]),
        );
        let last = layout
            .segments()
            .checked_sub(1)
            .filter(|&last| layout.records_of(last) != old.records_of(last));
        let touched =
            records.iter().map(|records| records.start / SEGMENT..records.end.div_ceil(SEGMENT));
        let segments = merged(touched.chain(last.map(|last| last..last + 1)));
        Ok(Plan { layout, records, segments })
    }

    fn apply(
        &self,
        plan: &Plan,
        file: &Unlocked,
        journal: &Journal,
        index_salts: &mut Vec<Salt>,
    ) -> Result<()> {
        let (store, update) = (&*self.committed.source.store, journal.update);
        set_id(store, &update.id)?;

        index_salts.resize(plan.layout.segments() as usize, Salt::default());
        let total =
            plan.records.iter().map(|records| (records.end - records.start) * DATA as u64).sum();
        let mut done = 0;
        for segment in plan.segments.iter().cloned().flatten() {
            index_salts[segment as usize] = self.write_segment(plan, segment, &mut |records| {
                done += records * DATA as u64;
                self.committed.work.report(done, Some(total))
            })?;
        }
        let root =
            file.seal(Place::Root, update.new_root_salt, &root_body(plan.layout.len, index_salts))?;
        store.write_range(plan.layout.root().start, &root)?;
        store.sync()?;

        // The header may be torn only while the root is whole: see `has_either_root`.
        if file.header.bytes() != journal.file(false).header.bytes() {
            store.write_range(0, &with_id(&file.header, &update.id))?;
            store.sync()?;
        }
        let shrinks = update.new_size < update.old_size;
        if shrinks {
            journal.keep_last_sector(store)?;
        }
        journal.mark_committed()?;
        // What is cut off is not in the journal, so the cut comes after the point of no return.
        if shrinks {
            store.set_size(update.new_size)?;
            store.sync()?;
        }
        Ok(set_id(store, &[0; 16])?)
    }

    /// Writes a segment's changed records and its index, and returns the index's salt.
    fn write_segment(
        &self,
        plan: &Plan,
        segment: u64,
        progress: &mut (dyn FnMut(u64) -> Result<()> + Send),
    ) -> Result<Salt> {
        let (file, store, all) =
            (&self.committed.file, &*self.committed.source.store, plan.layout.records_of(segment));
        // The old index is read first, since new records may go over it. If none of its records stays,
        // it is not needed, so rewriting a segment also mends a damaged index.
        let rewritten = plan.records_in(segment).eq([all.clone()]);
        let mut salts =
            if rewritten { Vec::new() } else { self.committed.index(segment)?.to_vec() };
        salts.resize((all.end - all.start) as usize, Salt::default());

        let is_staged = |n: u64| self.staging.contains(n) && !self.dirty.contains_key(&n);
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
                match self.dirty.get(&n) {
                    Some(plaintext) => record[PREFIX..][..len].copy_from_slice(&plaintext[..len]),
                    None if self.staging.get(n, record)? => {}
                    None => record.fill(0),
                }
            }
            Ok(true)
        };
        let write = |Job { run, .. }: &mut Job| {
            store.write_range(data_offset(plan.layout.header_len, run.first), &run.records)?;
            for (salt, record) in
                salts[(run.first - all.start) as usize..].iter_mut().zip(run.records.chunks(RECORD))
            {
                *salt = salt_of(record);
            }
            progress(run.records.len().div_ceil(RECORD) as u64)
        };
        let threads = threads_for(self.committed.work.threads, BATCH as usize * RECORD);
        pipeline::run(
            threads,
            gather,
            |job| if job.staged { Ok(()) } else { job.run.seal(file) },
            write,
        )?;

        let salt = random()?;
        store.write_range(
            plan.layout.index(segment).start,
            &file.seal(Place::Index(segment), salt, salts.as_flattened())?,
        )?;
        Ok(salt)
    }
}
