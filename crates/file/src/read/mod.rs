//! Files that can be read at any offset.

mod ahead;
mod failing;
pub(crate) mod holes;
pub(crate) mod inspect;
mod logged;
pub(crate) mod mended_header;
mod recent;
mod shortcuts;
pub(crate) mod survey;

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::num::NonZeroUsize;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::{Arc, Mutex};

use bestiary_base::buffer::Buffer;
use bestiary_base::pipeline::{self, threads_for};
use bestiary_base::{Cause, Diagnosis};
use bestiary_disk::Output;
use lru::LruCache;

use self::ahead::Run;
use self::holes::ZEROS;
use self::recent::{Recent, Record};
use crate::format::header::Header;
use crate::format::layout::{DATA, Layout, OVERHEAD, RECORD, SEGMENT, aligned_pieces, span};
use crate::format::overlay::Overlay;
use crate::format::record::{Unlocked, body, declared, prefix, salt_of};
use crate::format::record_id::RecordId;
use crate::format::{HOLE, Salt, field};
use crate::source::{Section, fetch, seek};
use crate::work::Work;
use crate::{
    Error, ErrorKind, LocalFile, Options, Report, Result, Slot, Source, Suite, VersionId, locked,
    opaque,
};

/// The most records in one request of `read_at`: 4 MiB, since a request may be a round trip.
const REQUEST: u64 = 64;
/// The records in one request of a pass over a file, which is few enough to stay in cache.
const PASS: u64 = 8;

const CACHED_INDEXES: NonZeroUsize = NonZeroUsize::new(256).unwrap();

/// A verified root.
pub(crate) struct Root {
    pub(crate) layout: Layout,
    pub(crate) salt: Salt,
    pub(crate) index_salts: Vec<Salt>,
}

impl Root {
    /// Finds the root from the file's size, with which it must agree.
    pub(crate) fn read(source: &impl Source, size: u64, file: &Unlocked) -> Result<Self> {
        let layout = Layout::of_size(file.header.len(), size)?;
        let mut record = fetch(source, layout.root())?;
        if declared(&record) != (RecordId::Root.kind(), record.len() - OVERHEAD) {
            return Err(Layout::no_root(size).repairable());
        }
        let (at, salt) = (layout.root().start, salt_of(&record));
        let body = file.open_one(RecordId::Root, at, &mut record).map_err(|_| {
            Error::damaged(format!(
                "the root record is damaged, or is not this header's, at byte {at} of the file"
            ))
            .caused_by(Cause::LostRoot)
            .repairable()
        })?;
        if u64::from_le_bytes(field(body, 0)) != layout.len {
            return Err(Error::damaged(format!(
                "the root record, at byte {at}, does not agree with the file's size"
            ))
            .caused_by(Cause::LostRoot));
        }
        Ok(Self { layout, salt, index_salts: body[8..].as_chunks().0.to_vec() })
    }

    /// The salts that a segment's index lists, if it is the index that this root lists.
    pub(crate) fn index(
        &self,
        source: &impl Source,
        file: &Unlocked,
        segment: u64,
    ) -> Result<Arc<[Salt]>> {
        if file.is_hole(&self.index_salts[segment as usize]) {
            return Ok(self.layout.records_of(segment).map(|_| HOLE).collect());
        }
        let (which, bytes) = (RecordId::Index(segment), self.layout.index(segment));
        let mut record = fetch(source, bytes.clone())?;
        let salt = salt_of(&record);
        let salts = file
            .open_one(which, bytes.start, &mut record)
            .map_err(Error::repairable)?
            .as_chunks()
            .0
            .into();
        if salt == self.index_salts[segment as usize] {
            Ok(salts)
        } else {
            Err(which.stale(bytes.start))
        }
    }
}

/// Neighbouring data records, fetched in one request.
#[derive(Default)]
struct Span {
    records: Range<u64>,
    /// Their salts, as the indexes list them.
    salts: Vec<Salt>,
    bytes: Buffer,
    sound: Vec<bool>,
}

/// An encrypted file, open for reading at any offset.
///
/// Nothing is returned until the root, the index and the record's tag prove that it belongs to this
/// version of the file. Damage fails only the reads that touch it.
pub struct Reader<S = LocalFile> {
    pub(crate) source: S,
    pub(crate) file: Arc<Unlocked>,
    pub(crate) root: Root,
    /// The changes in the file's log, if it has any.
    pub(crate) overlay: Option<Overlay>,
    pub(crate) work: Work,
    indexes: Mutex<LruCache<u64, Arc<[Salt]>>>,
    records: Recent,
    /// Whether a request costs less than copying a record.
    pub(crate) is_near: bool,
    run: Mutex<Run>,
    position: u64,
}
opaque!(Reader<S>);

impl<S: Source> Reader<S> {
    /// Opens the file that `source` holds, in two requests as a rule. No lock is taken and no journal
    /// or log is looked for.
    pub fn new(source: S, options: &Options) -> Result<Self> {
        if source.log_to_salvage().is_some() {
            let message = "the file has a log, so it must be opened by its name";
            return Err(Error::new(ErrorKind::Interrupted, message));
        }
        let size = source.size()?;
        let file = Unlocked::open(
            Header::read(&mut Section(&source, 0..size))?.finished()?,
            &options.keyring,
        )?;
        let root = Root::read(&source, size, &file)?;
        Self::from_parts(source, file.into(), root, options.work.clone()).expecting(options)
    }

    /// Opens a file whose keys are known.
    pub(crate) fn unlocked(source: S, file: Arc<Unlocked>, work: &Work) -> Result<Self> {
        let root = Root::read(&source, source.size()?, &file)?;
        Ok(Self::from_parts(source, file, root, work.clone()))
    }

    fn from_parts(source: S, file: Arc<Unlocked>, root: Root, work: Work) -> Self {
        Self {
            source,
            file,
            root,
            overlay: None,
            work,
            indexes: LruCache::sparse(CACHED_INDEXES).into(),
            records: Recent::new(),
            is_near: false,
            run: Mutex::default(),
            position: 0,
        }
    }

    pub(crate) fn expecting(self, options: &Options) -> Result<Self> {
        if self.overlay.is_some() {
            options.expected_version().refuse_logged()?;
        }
        options.expected_version().check(self.version()).map(|_| self)
    }

    /// Moves on to the version that a commit has just written.
    pub(crate) fn advance(&mut self, file: Arc<Unlocked>, root: Root) {
        (self.file, self.root, self.overlay) = (file, root, None);
        locked(&self.indexes).clear();
        self.records.clear();
    }

    /// The length of the plaintext.
    pub fn len(&self) -> u64 {
        self.overlay.as_ref().map_or(self.root.layout.len, |overlay| overlay.len)
    }

    /// Whether there is no plaintext.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The version being read. If the file has changes in a log that could not be committed, this is an
    /// id that starts with sixteen zeros, and that no pin matches.
    pub fn version(&self) -> VersionId {
        match &self.overlay {
            Some(overlay) => self.file.version(&overlay.salt).provisional(),
            None => self.file.version(&self.root.salt),
        }
    }

    /// The file's suite.
    pub fn suite(&self) -> Suite {
        self.file.header.suite
    }

    /// The file's slots. Their places in this list are their numbers.
    pub fn slots(&self) -> &[Slot] {
        &self.file.header.slots.numbered
    }

    /// The numbers of the slots that the credentials in `options` open.
    pub fn slots_opened_by(&self, options: &Options) -> Vec<usize> {
        self.file.slots_opened_by(&options.keyring)
    }

    /// Fills `buffer` from `offset` on, and returns how much that was: less only at the end of the
    /// file. Threads may share the reader for this.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let range = self.clip(offset..offset.saturating_add(buffer.len() as u64));
        if self.is_near {
            let ahead = locked(&self.run).follow(range.clone());
            self.prefetch(ahead.start / DATA as u64..ahead.end / DATA as u64);
        }
        let done = self.read_in_place(range.start, &mut buffer[..span(&range)])?;
        let rest = range.start + done as u64..range.end;
        self.scan(rest, REQUEST, &mut &mut buffer[done..], &self.work.quietly())
            .map(|()| span(&range))
    }

    /// Writes a range of the plaintext to `output`, on all cores, and returns its length. A range
    /// past the end is cut short. If it fails, all that it wrote was verified.
    pub fn copy_to(
        &self,
        range: impl RangeBounds<u64>,
        mut output: impl Write + Send,
    ) -> Result<u64> {
        let range = self.clip(range);
        self.scan(range.clone(), self.pass(), &mut output, &self.work)?;
        output.flush()?;
        Ok(range.end - range.start)
    }

    /// Has the source begin to fetch those of these records that it has.
    pub(crate) fn prefetch(&self, records: Range<u64>) {
        let records = records.start..records.end.min(self.root.layout.records());
        if !records.is_empty() {
            self.source.prefetch(self.root.layout.data(records));
        }
    }

    fn pass(&self) -> u64 {
        PASS.max(self.suite().batch() as u64)
    }

    fn clip(&self, range: impl RangeBounds<u64>) -> Range<u64> {
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1).min(self.len()),
            Bound::Excluded(&end) => end.min(self.len()),
            Bound::Unbounded => self.len(),
        };
        match range.start_bound() {
            Bound::Included(&start) => start.min(end)..end,
            Bound::Excluded(&before) => before.saturating_add(1).min(end)..end,
            Bound::Unbounded => 0..end,
        }
    }

    pub(crate) fn index(&self, segment: u64) -> Result<Arc<[Salt]>> {
        if let Some(salts) = locked(&self.indexes).get(&segment) {
            return Ok(salts.clone());
        }
        self.root
            .index(&self.source, &self.file, segment)
            .inspect(|salts| drop(locked(&self.indexes).put(segment, salts.clone())))
    }

    /// Writes `range` to `output`, fetching up to `count` records at a time.
    fn scan(
        &self,
        range: Range<u64>,
        count: u64,
        output: &mut (impl Write + Send),
        work: &Work,
    ) -> Result<()> {
        let Some(overlay) = &self.overlay else {
            return self.scan_records(range, count, output, work);
        };
        for part in aligned_pieces(range.clone(), SEGMENT * DATA as u64) {
            logged::write_through(overlay, part.clone(), output, |piece, output| {
                self.scan_records(piece, count, output, &work.quietly())
            })?;
            work.report(part.end - range.start, Some(range.end - range.start))?;
        }
        Ok(())
    }

    /// The same for what the records hold, whatever a log says.
    fn scan_records(
        &self,
        range: Range<u64>,
        count: u64,
        output: &mut (impl Write + Send),
        work: &Work,
    ) -> Result<()> {
        if range.is_empty() {
            return Ok(());
        }
        let layout = self.root.layout;
        let wanted = |n: u64| {
            let held = layout.plaintext(n..n + 1);
            (range.start.max(held.start) - held.start) as usize
                ..(range.end.min(held.end) - held.start) as usize
        };
        let mut records = range.start / DATA as u64..range.end.div_ceil(DATA as u64);
        let record = match self.records.get(records.start) {
            None if span(&records) == 1 => {
                self.check_for_small_read(records.start, span(&range))?
            }
            cached => cached,
        };
        if let Some(record) = record {
            record.write(wanted(records.start), output)?;
            records.start += 1;
        }
        if records.is_empty() {
            return Ok(());
        }

        let threads = threads_for(work.threads, count as usize * RECORD);
        let plan = |span: &mut Span| {
            // A span stops short of a segment whose index fails, so that what comes before is released.
            span.salts.clear();
            for piece in
                aligned_pieces(records.start..records.end.min(records.start + count), SEGMENT)
            {
                match self.index(piece.start / SEGMENT) {
                    Ok(salts) => span.salts.extend(piece.map(|n| salts[(n % SEGMENT) as usize])),
                    Err(error) if span.salts.is_empty() => return Err(error),
                    Err(_) => break,
                }
            }
            // Holes are not fetched, so a span is all holes or has none.
            let are_alike = |a: &Salt, b: &Salt| self.file.is_hole(a) == self.file.is_hole(b);
            let alike = span.salts.chunk_by(are_alike).next().map_or(0, <[_]>::len);
            span.salts.truncate(alike);
            span.records = records.start..records.start + span.salts.len() as u64;
            records.start = span.records.end;
            Ok(!span.salts.is_empty())
        };
        let release = |span: &mut Span| {
            for n in span.records.clone() {
                let (plaintext, wanted) = (self.plaintext(span, n)?, wanted(n));
                if wanted.len() < plaintext.len() {
                    self.records.put(n, Record::Opened(plaintext.into()).into());
                }
                output.write_all(&plaintext[wanted])?;
            }
            work.report(
                range.end.min(span.records.end * DATA as u64) - range.start,
                Some(range.end - range.start),
            )
        };
        pipeline::run(threads, plan, |span| self.fetch(span), release)
    }

    /// Where record `n` lies in a span's bytes.
    fn within(&self, span: &Span, n: u64) -> Range<usize> {
        let (start, bytes) =
            (self.root.layout.data(span.records.clone()).start, self.root.layout.data(n..n + 1));
        (bytes.start - start) as usize..(bytes.end - start) as usize
    }

    fn fetch(&self, span: &mut Span) -> Result<()> {
        if self.file.is_hole(&span.salts[0]) {
            return Ok(());
        }
        let bytes = self.root.layout.data(span.records.clone());
        let ids: Vec<_> =
            span.records.clone().map(|n| (RecordId::Data(n), self.within(span, n))).collect();
        span.bytes.resize(self::span(&bytes));
        self.source.read_range(bytes.start, &mut span.bytes)?;
        span.sound = self.file.open_within(&mut span.bytes, ids);
        Ok(())
    }

    fn plaintext<'a>(&self, span: &'a Span, n: u64) -> Result<&'a [u8]> {
        if self.file.is_hole(&span.salts[0]) {
            return Ok(&ZEROS[..self.root.layout.data_len(n)]);
        }
        let (i, record) = ((n - span.records.start) as usize, &span.bytes[self.within(span, n)]);
        let at = self.root.layout.data(n..n + 1).start;
        match (span.sound[i], salt_of(record) == span.salts[i]) {
            (true, true) => Ok(body(record)),
            (true, false) => Err(RecordId::Data(n).stale(at)),
            (false, _) => {
                let right = prefix(RecordId::Data(n), body(record).len(), &span.salts[i]);
                Err(RecordId::Data(n).damaged(at).repairable_if(!record.starts_with(&right)))
            }
        }
    }
}

/// What bestiary's own crates need of a [`Reader`].
pub trait ReaderExt {
    /// Says that the source is a local disk, where more requests are better than more copies.
    fn assume_near(&mut self);
    /// The holes in the plaintext from `offset` on, in order.
    fn holes(&self, offset: u64) -> impl Iterator<Item = Range<u64>>;
    /// Writes all of the plaintext, with its holes, on all cores.
    fn copy_with_holes(&self, output: &mut Output) -> Result<()>;
    /// Roughly the bytes of memory that this holds.
    fn memory(&self) -> usize;
    /// [`Reader::verify`] for some whole segments of the plaintext, in requests large enough for an object store.
    fn verify_segments(&self, plaintext: Range<u64>) -> Result<Report>;
}

impl<S: Source> ReaderExt for Reader<S> {
    fn assume_near(&mut self) {
        self.is_near = true;
    }

    fn holes(&self, offset: u64) -> impl Iterator<Item = Range<u64>> {
        self.plaintext_holes(offset)
    }

    fn copy_with_holes(&self, output: &mut Output) -> Result<()> {
        output.write_around(0..self.len(), self.holes(0), |part, output| {
            self.scan(
                part.clone(),
                self.pass(),
                output,
                &self.work.for_part(part.start, self.len()),
            )
        })?;
        Ok(output.flush()?)
    }

    fn memory(&self) -> usize {
        let salts = locked(&self.indexes).len() * SEGMENT as usize + self.root.index_salts.len();
        let logged = self.overlay.as_ref().map_or(0, Overlay::memory);
        salts * size_of::<Salt>() + self.records.len() * DATA + logged
    }

    fn verify_segments(&self, plaintext: Range<u64>) -> Result<Report> {
        assert!(plaintext.start.is_multiple_of(SEGMENT * DATA as u64), "a segment starts there");
        self.survey(plaintext, REQUEST)
    }
}

impl<S: Source> Read for Reader<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.read_at(self.position, buffer)?;
        self.position += read as u64;
        Ok(read)
    }
}

impl<S: Source> Seek for Reader<S> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let len = self.len();
        seek(&mut self.position, len, to)
    }
}
