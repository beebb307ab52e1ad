//! Encrypting a stream.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::Arc;

use super::BACKGROUND_BATCH;
use crate::format::layout::{
    DATA, Layout, PREFIX, RECORD, SEGMENT, TAG, aligned_pieces, check_len, span,
};
use crate::format::record::{Unlocked, root_body, salt_of};
use crate::format::record_id::RecordId;
use crate::format::{FEWEST_HOLES, HOLE, Salt, random};
use crate::work::Work;
use crate::{Options, Result, Sparse, VersionId, opaque};
use bestiary_base::Sticky;
use bestiary_base::buffer::Buffer;
use bestiary_base::pipeline::{self, Background, threads_for};
use bestiary_disk::Output;

/// Consecutive data records, first with plaintext in their bodies and then sealed.
#[derive(Default)]
pub(crate) struct RecordRun {
    pub(crate) first: u64,
    pub(crate) records: Buffer,
    /// The plaintext that has been put in.
    len: usize,
}

impl RecordRun {
    pub(crate) fn restart(&mut self, first: u64) {
        (self.first, self.len) = (first, 0);
        self.records.resize(0);
    }

    /// Lets `fill` put up to `most` more bytes of plaintext into the current record.
    pub(crate) fn add(
        &mut self,
        most: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<usize>,
    ) -> Result<usize> {
        let start = self.len / DATA * RECORD + PREFIX + self.len % DATA;
        let (room, before) = (most.min(DATA - self.len % DATA), self.records.len());
        self.records.resize(start + room + TAG);
        let added = fill(&mut self.records[start..start + room])?;
        self.len += added;
        self.records.resize(if added == 0 { before } else { start + added + TAG });
        Ok(added)
    }

    pub(crate) fn seal(&mut self, file: &Unlocked) -> Result<()> {
        file.seal_data(self.first, &mut self.records)
    }
}

/// Writes sealed data records in order, with an index after each segment.
pub(crate) struct Segments<W> {
    file: Arc<Unlocked>,
    output: W,
    /// The plaintext before the next record.
    len: u64,
    salts: Vec<Salt>,
    index_salts: Vec<Salt>,
}

impl<W: Write> Segments<W> {
    /// Starts at the front of `segment`.
    pub(crate) fn new(file: Arc<Unlocked>, segment: u64, output: W) -> Result<Self> {
        let len = check_len(segment.checked_mul(SEGMENT * DATA as u64))?;
        Ok(Self { file, output, len, salts: Vec::new(), index_salts: Vec::new() })
    }

    /// Starts a whole file, with its header.
    fn start(file: Arc<Unlocked>, mut output: W) -> Result<Self> {
        output.write_all(file.header.bytes())?;
        Self::new(file, 0, output)
    }

    /// `run` does not cross the end of a segment.
    fn write(&mut self, run: &RecordRun) -> Result<()> {
        self.len = check_len(self.len.checked_add(run.len as u64))?;
        self.output.write_all(&run.records)?;
        self.salts.extend(run.records.chunks(RECORD).map(salt_of));
        if self.salts.len() == SEGMENT as usize { self.end_segment() } else { Ok(()) }
    }

    fn end_segment(&mut self) -> Result<()> {
        if !self.salts.is_empty() {
            let (segment, salt) = ((self.len - 1) / DATA as u64 / SEGMENT, random()?);
            self.output.write_all(&self.file.seal(
                RecordId::Index(segment),
                salt,
                self.salts.as_flattened(),
            )?)?;
            self.index_salts.push(salt);
            self.salts.clear();
        }
        Ok(())
    }

    /// Encrypts all of `input`, and returns the salts of the indexes written.
    pub(crate) fn encrypt(
        &mut self,
        input: impl Read + Send,
        total: Option<u64>,
        work: &Work,
    ) -> Result<&[Salt]>
    where
        W: Send,
    {
        self.add(input, total, work)?;
        self.end_segment().map(|()| &self.index_salts[..])
    }

    /// Encrypts all of `input`, which is whole records unless it is the last.
    fn add(&mut self, mut input: impl Read + Send, total: Option<u64>, work: &Work) -> Result<()>
    where
        W: Send,
    {
        let (file, mut next, mut ended) = (self.file.clone(), self.len / DATA as u64, false);
        // Several records to a system call, but few enough to stay in the second-level cache.
        let batch = file.header.suite.batch().max(4);
        let read = |run: &mut RecordRun| {
            run.restart(next);
            // After a hole, the first run is shorter, so that none crosses the end of a segment.
            let count = batch - (next % batch as u64) as usize;
            next += count as u64;
            while !ended && run.len < count * DATA {
                ended = run
                    .add(DATA, |room| Ok(bestiary_base::buffer::read_fully(&mut input, room)?))?
                    < DATA;
            }
            Ok(run.len > 0)
        };
        let write =
            |run: &mut RecordRun| self.write(run).and_then(|()| work.report(self.len, total));
        pipeline::run(threads_for(work.threads, batch * RECORD), read, |run| run.seal(&file), write)
    }

    /// Ends a whole file, with its root.
    fn finish(mut self) -> Result<(W, VersionId)> {
        self.end_segment()?;
        let salt = random()?;
        self.output.write_all(&self.file.seal(
            RecordId::Root,
            salt,
            &root_body(self.len, &self.index_salts),
        )?)?;
        self.output.flush()?;
        Ok((self.output, self.file.version(&salt)))
    }
}

impl Segments<&mut Output> {
    /// Passes over `len` bytes of zeros, which are whole records unless they are the last.
    fn add_hole(&mut self, len: u64) -> Result<()> {
        let layout = Layout { header_len: 0, len: check_len(self.len.checked_add(len))? };
        let mut unwritten = 0;
        for records in aligned_pieces(self.len / DATA as u64..layout.records(), SEGMENT) {
            let (segment, bytes) = (records.start / SEGMENT, layout.data(records.clone()));
            (self.len, unwritten) =
                (layout.plaintext(records.clone()).end, unwritten + bytes.end - bytes.start);
            if span(&records) == SEGMENT as usize {
                self.index_salts.push(HOLE);
                unwritten += span(&layout.index(segment)) as u64;
                continue;
            }
            self.output.skip(std::mem::take(&mut unwritten))?;
            self.salts.extend(records.map(|_| HOLE));
            if self.salts.len() == SEGMENT as usize {
                self.end_segment()?;
            }
        }
        Ok(self.output.skip(unwritten)?)
    }
}

/// As [`encrypt`], but where `input` has holes, so does the file.
pub fn encrypt_sparse(
    input: &impl Sparse,
    output: &mut Output,
    options: &Options,
) -> Result<VersionId> {
    encrypt_sparse_as(options.new_file()?, input, output, &options.work)
}

pub(crate) fn encrypt_sparse_as(
    file: Unlocked,
    input: &impl Sparse,
    output: &mut Output,
    work: &Work,
) -> Result<VersionId> {
    let layout = Layout { header_len: 0, len: check_len(Some(input.length()))? };
    let whole_records = |hole: Range<u64>| {
        hole.start.div_ceil(DATA as u64)..if hole.end >= layout.len {
            layout.records()
        } else {
            hole.end / DATA as u64
        }
    };
    let mut holes = Vec::new();
    if layout.records() >= FEWEST_HOLES {
        holes.extend(input.hole_ranges().map(whole_records).filter(|records| !records.is_empty()));
    }
    if holes.iter().map(|records| records.end - records.start).sum::<u64>() < FEWEST_HOLES {
        holes.clear();
    }
    let file = if holes.is_empty() { file } else { file.with_holes()? };
    let mut segments = Segments::start(file.into(), output)?;
    for hole in holes
        .into_iter()
        .map(|records| layout.plaintext(records))
        .chain(std::iter::once(layout.len..layout.len))
    {
        segments.add(input.part(segments.len..hole.start), Some(layout.len), work)?;
        if segments.len != hole.start {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        if !hole.is_empty() {
            segments.add_hole(hole.end - hole.start)?;
        }
    }
    segments.finish().map(|(_, version)| version)
}

/// Encrypts all of `input` into `output`, with reading, ciphering and writing overlapped on all cores.
///
/// If it fails, what it has written is not a valid file.
pub fn encrypt(
    input: impl Read + Send,
    output: impl Write + Send,
    options: &Options,
) -> Result<VersionId> {
    encrypt_as(options.new_file()?.into(), input, None, output, &options.work)
}

pub(crate) fn encrypt_as(
    file: Arc<Unlocked>,
    input: impl Read + Send,
    total: Option<u64>,
    output: impl Write + Send,
    work: &Work,
) -> Result<VersionId> {
    let mut segments = Segments::start(file, output)?;
    segments.encrypt(input, total, work)?;
    segments.finish().map(|(_, version)| version)
}

/// A [`Write`] that encrypts, ciphering in the background on all cores.
///
/// **The file is valid only after [`finish`](Self::finish).** Dropping the writer, or any error,
/// leaves something that every reader refuses, so a half-written file is never taken for a whole one.
/// `flush` passes on what has been ciphered; up to 1 MiB waits for more or for `finish`.
pub struct Encryptor<W> {
    segments: Segments<W>,
    filling: RecordRun,
    sealing: Background<Result<RecordRun>>,
    spare: Option<RecordRun>,
    failure: Sticky,
}
opaque!(Encryptor<W>);

impl<W: Write> Encryptor<W> {
    /// Writes the header of a new file.
    pub fn new(output: W, options: &Options) -> Result<Self> {
        Ok(Self {
            segments: Segments::start(options.new_file()?.into(), output)?,
            filling: RecordRun::default(),
            sealing: Background::new(threads_for(options.work.threads, BACKGROUND_BATCH * RECORD)),
            spare: None,
            failure: Sticky::default(),
        })
    }

    /// Writes the rest of the file, flushes it, and returns the output and the file's version.
    pub fn finish(mut self) -> Result<(W, VersionId)> {
        self.failure.check()?;
        self.submit(true)?;
        self.segments.finish()
    }

    fn submit(&mut self, last: bool) -> Result<()> {
        let mut run = std::mem::replace(&mut self.filling, self.spare.take().unwrap_or_default());
        self.filling.restart(run.first + BACKGROUND_BATCH as u64);
        let file = self.segments.file.clone();
        self.sealing.start(last, move || run.seal(&file).map(|()| run))?;
        self.drain(last)
    }

    fn drain(&mut self, all: bool) -> Result<()> {
        while all || self.sealing.is_full() {
            let Some(run) = self.sealing.collect().transpose()? else { break };
            self.segments.write(self.spare.insert(run))?;
        }
        Ok(())
    }

    fn take(&mut self, bytes: &[u8]) -> Result<usize> {
        if self.filling.len == BACKGROUND_BATCH * DATA {
            self.submit(false)?;
        }
        self.filling.add(bytes.len(), |room| {
            room.copy_from_slice(&bytes[..room.len()]);
            Ok(room.len())
        })
    }
}

impl<W: Write> Write for Encryptor<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let result = self.failure.check().and_then(|()| self.take(bytes));
        Ok(self.failure.note(result)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        let result = self.failure.check().and_then(|()| self.drain(true));
        self.failure.note(result)?;
        self.segments.output.flush()
    }
}
