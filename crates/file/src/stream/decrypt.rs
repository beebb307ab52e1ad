//! Decrypting a stream, whose end is not known in advance.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::Arc;

use super::BACKGROUND_BATCH;
use crate::format::Salt;
use crate::format::header::Header;
use crate::format::layout::{DATA, MAX_LEN, PREFIX, RECORD, SEGMENT, TAG, data_offset};
use crate::format::record::{Unlocked, body, declared, root_body, salt_of};
use crate::format::record_id::RecordId;
use crate::options::Expected;
use crate::{Error, Options, Result, VersionId, opaque};
use bestiary_base::Diagnosis;
use bestiary_base::Sticky;
use bestiary_base::buffer::{Buffer, read_fully};
use bestiary_base::pipeline::{self, Background, threads_for};

/// A record in a [`Batch`].
struct Entry {
    which: RecordId,
    /// Where it starts in the file.
    at: u64,
    bytes: Range<usize>,
}

/// Consecutive records of any kind.
#[derive(Default)]
struct Batch {
    bytes: Buffer,
    entries: Vec<Entry>,
    sound: Vec<bool>,
    /// What stopped the reading after these records. It waits until they have been released.
    failure: Option<Error>,
}

impl Batch {
    fn open(&mut self, file: &Unlocked) {
        self.sound = file.open_within(
            &mut self.bytes,
            self.entries.iter().map(|entry| (entry.which, entry.bytes.clone())),
        );
    }
}

/// Cuts the stream into records, and allows at each point only what the grammar does.
struct Framer<R> {
    input: R,
    at: u64,
    /// The data records and the indexes so far.
    records: u64,
    indexes: u64,
    /// The data records since the last index.
    unlisted: u64,
    /// A short record or a short segment has been seen, so no more data may come.
    data_ended: bool,
    ended: bool,
}

impl<R: Read> Framer<R> {
    /// Reads up to `count` records, and returns whether there was anything to report.
    fn fill(&mut self, batch: &mut Batch, count: usize) -> bool {
        batch.bytes.resize(0);
        batch.entries.clear();
        while !self.ended && batch.entries.len() < count {
            batch.failure = self.record(batch).err();
            self.ended |= batch.failure.is_some();
        }
        !batch.entries.is_empty() || batch.failure.is_some()
    }

    fn record(&mut self, batch: &mut Batch) -> Result<()> {
        let (at, start) = (self.at, batch.bytes.len());
        self.read(batch, PREFIX, "before its root record")?;
        let (kind, len) = declared(&batch.bytes[start..]);
        let which = self.admit(kind, len).ok_or_else(|| {
            Error::damaged(format!("the file is damaged at byte {at}: no record of kind {kind} and length {len} can come there")).repairable()
        })?;
        // A damaged length in the last data record looks like a file that is cut short.
        self.read(batch, len + TAG, &format!("inside {which}"))
            .map_err(|error| error.repairable_if(matches!(which, RecordId::Data(_))))?;
        if which == RecordId::Root {
            self.ended = true;
            if read_fully(&mut self.input, &mut [0])? > 0 {
                return Err(Error::damaged(format!(
                    "something follows the end of the file, at byte {}",
                    self.at
                )));
            }
        }
        batch.entries.push(Entry { which, at, bytes: start..batch.bytes.len() });
        Ok(())
    }

    fn read(&mut self, batch: &mut Batch, len: usize, place: &str) -> Result<()> {
        let read = batch.bytes.read_from(&mut self.input, len)?;
        self.at += read as u64;
        if read < len { Err(Error::cut_short(self.at, place)) } else { Ok(()) }
    }

    /// Checks a record's length against its kind, before anything is allocated for it.
    fn admit(&mut self, kind: u8, len: usize) -> Option<RecordId> {
        let ids = [RecordId::Data(self.records), RecordId::Index(self.indexes), RecordId::Root];
        let which = ids.into_iter().find(|which| which.kind() == kind)?;
        let room =
            !self.data_ended && self.unlisted < SEGMENT && self.records < MAX_LEN / DATA as u64;
        match which {
            RecordId::Data(_) if room && (1..=DATA).contains(&len) => {
                (self.records, self.unlisted, self.data_ended) =
                    (self.records + 1, self.unlisted + 1, len < DATA);
            }
            RecordId::Index(_) if self.unlisted > 0 && len as u64 == 16 * self.unlisted => {
                self.data_ended |= self.unlisted < SEGMENT;
                (self.indexes, self.unlisted) = (self.indexes + 1, 0);
            }
            RecordId::Root if self.unlisted == 0 && len as u64 == 8 + 16 * self.indexes => {}
            _ => return None,
        }
        Some(which)
    }
}

/// Holds each index and the root against the records that came before them.
struct Checker {
    file: Arc<Unlocked>,
    expected: Expected,
    len: u64,
    salts: Vec<Salt>,
    index_salts: Vec<Salt>,
    version: Option<VersionId>,
}

impl Checker {
    /// Takes record `i` of an opened batch, and returns where its plaintext lies.
    fn take(&mut self, batch: &Batch, i: usize) -> Result<Range<usize>> {
        let Entry { which, at, ref bytes } = batch.entries[i];
        if !batch.sound[i] {
            return Err(which.damaged(at).repairable());
        }
        let (salt, body) =
            (salt_of(&batch.bytes[bytes.clone()]), body(&batch.bytes[bytes.clone()]));
        match which {
            RecordId::Data(_) => {
                self.salts.push(salt);
                self.len += body.len() as u64;
                return Ok(bytes.start + PREFIX..bytes.end - TAG);
            }
            RecordId::Index(segment) => {
                if let Some(i) = self
                    .salts
                    .drain(..)
                    .zip(body.as_chunks().0)
                    .position(|(seen, &listed)| seen != listed)
                {
                    let n = segment * SEGMENT + i as u64;
                    let (data, at) = (RecordId::Data(n), data_offset(self.file.header.len(), n));
                    return Err(Error::damaged(format!(
                        "{data}, at byte {at}, and its index come from different versions of the file"
                    )));
                }
                self.index_salts.push(salt);
            }
            RecordId::Root if body == root_body(self.len, &self.index_salts) => {
                self.version = Some(self.expected.check(self.file.version(&salt))?);
            }
            RecordId::Root => {
                return Err(Error::damaged(format!(
                    "the root, at byte {at}, and the records before it come from different versions of the file"
                )));
            }
        }
        Ok(0..0)
    }
}

fn start<R: Read>(mut input: R, options: &Options) -> Result<(Framer<R>, Checker)> {
    let file = Arc::new(Unlocked::open(Header::read(&mut input)?.finished()?, &options.keyring)?);
    // A hole comes before the index that proves it.
    if file.header.has_holes {
        return Err(Error::invalid("the file has holes, so it cannot be read as a stream")
            .with_hint("open it by its name, and not through a pipe"));
    }
    let at = file.header.len();
    Ok((
        Framer { input, at, records: 0, indexes: 0, unlisted: 0, data_ended: false, ended: false },
        Checker {
            file,
            expected: options.expected_version(),
            len: 0,
            salts: Vec::new(),
            index_salts: Vec::new(),
            version: None,
        },
    ))
}

/// Decrypts all of `input` into `output`, with reading, ciphering and writing overlapped on all cores.
///
/// A record is written once its own tag holds, but only a return of `Ok` says that the file is whole
/// and all of one version. For a file that can seek, [`Reader`](crate::Reader) checks that first.
pub fn decrypt(
    input: impl Read + Send,
    mut output: impl Write + Send,
    options: &Options,
) -> Result<VersionId> {
    let (mut framer, mut checker) = start(input, options)?;
    let (file, count) = (checker.file.clone(), checker.file.header.suite.batch());
    let open = |batch: &mut Batch| {
        batch.open(&file);
        Ok(())
    };
    let write = |batch: &mut Batch| {
        for i in 0..batch.entries.len() {
            output.write_all(&batch.bytes[checker.take(batch, i)?])?;
        }
        batch.failure.take().map_or_else(|| options.work.report(checker.len, None), Err)
    };
    pipeline::run(
        threads_for(options.work.threads, count * RECORD),
        |batch| Ok(framer.fill(batch, count)),
        open,
        write,
    )?;
    output.flush()?;
    Ok(checker.version.expect("the framer ends at the root or with an error"))
}

/// A [`Read`] that decrypts, ciphering in the background on all cores.
///
/// It returns a record once its own tag holds, and reports the end of the file only when the file has
/// proved whole and all of one version. It reads about 1 MiB ahead for each thread; with one thread
/// it reads no more than it must.
pub struct Decryptor<R> {
    framer: Framer<R>,
    checker: Checker,
    opening: Background<Batch>,
    count: usize,
    current: Batch,
    /// The next entry of `current`, and what is left of the one before.
    next: usize,
    plaintext: Range<usize>,
    failure: Sticky,
}
opaque!(Decryptor<R>);

impl<R: Read> Decryptor<R> {
    /// Reads the header and opens it.
    pub fn new(input: R, options: &Options) -> Result<Self> {
        let (framer, checker) = start(input, options)?;
        let threads = threads_for(options.work.threads, BACKGROUND_BATCH * RECORD);
        let count = if threads == 1 { checker.file.header.suite.batch() } else { BACKGROUND_BATCH };
        let (current, failure) = (Batch::default(), Sticky::default());
        Ok(Self {
            framer,
            checker,
            opening: Background::new(threads),
            count,
            current,
            next: 0,
            plaintext: 0..0,
            failure,
        })
    }

    /// The file's version, once it has been read to its end.
    pub fn version(&self) -> Option<VersionId> {
        self.checker.version
    }

    /// Goes on until there is plaintext, or the file has ended.
    fn advance(&mut self) -> Result<()> {
        while self.plaintext.is_empty() && self.checker.version.is_none() {
            if self.next < self.current.entries.len() {
                self.plaintext = self.checker.take(&self.current, self.next)?;
                self.next += 1;
                continue;
            }
            self.current.failure.take().map_or(Ok(()), Err)?;
            while !self.framer.ended && !self.opening.is_full() {
                let (mut batch, file) =
                    (std::mem::take(&mut self.current), self.checker.file.clone());
                self.framer.fill(&mut batch, self.count);
                self.opening.start(self.framer.ended, move || {
                    batch.open(&file);
                    batch
                })?;
            }
            (self.current, self.next) =
                (self.opening.collect().expect("the framer ends at the root or with an error"), 0);
        }
        Ok(())
    }
}

impl<R: Read> Read for Decryptor<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let result = self.failure.check().and_then(|()| self.advance());
        self.failure.note(result)?;
        let read = (&self.current.bytes[self.plaintext.clone()]).read(buffer)?;
        self.plaintext.start += read;
        Ok(read)
    }
}
