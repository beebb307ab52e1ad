//! Going through a whole file in spite of damage: to name it, or to save what is left.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::Arc;

use bestiary_base::Diagnosis;
use bestiary_base::buffer::Buffer;
use bestiary_base::pipeline::{self, threads_for};

use super::failing::Failing;
use super::holes::ZEROS;
use super::logged::{Overlaid, salvage_log};
use super::mended_header::MendedHeader;
use super::{PASS, Reader, Root};
use crate::format::Salt;
use crate::format::layout::{
    DATA, MAX_LEN, OVERHEAD, PREFIX, RECORD, SEGMENT, data_offset, push_merged,
};
use crate::format::overlay::Overlay;
use crate::format::record::{Unlocked, body, declared, salt_of};
use crate::format::record_id::RecordId;
use crate::work::Work;
use crate::{Error, ErrorKind, Options, Result, Source};

/// The state of a file. Ranges are of plaintext bytes, in order.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The length of the plaintext. It is unknown if the root is lost.
    pub len: Option<u64>,
    /// What cannot be read.
    pub gaps: Vec<Range<u64>>,
    /// What [`salvage`] wrote on the strength of the records' own tags. It is this file's data, but
    /// may come from an older version.
    pub unproven: Vec<Range<u64>>,
    /// What is wrong with the header, the indexes and the root.
    pub faults: Vec<Error>,
}

impl Report {
    /// Whether nothing at all is wrong.
    pub fn is_intact(&self) -> bool {
        self.gaps.is_empty() && self.faults.is_empty()
    }

    /// The same for the plaintext that a log makes of this base.
    pub(crate) fn under(self, overlay: Option<&Overlay>) -> Self {
        let Some(overlay) = overlay else { return self };
        let (gaps, unproven) = (overlay.showing(&self.gaps), overlay.showing(&self.unproven));
        Self { len: Some(overlay.len), gaps, unproven, ..self }
    }

    /// Notes a fault and goes on without what had it. A failure of I/O is not a fault of the file.
    fn note<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Ok(value) => return Ok(Some(value)),
            Err(error) if error.kind() == ErrorKind::Io => return Err(error),
            Err(fault) => self.faults.push(fault),
        }
        Ok(None)
    }
}

impl<S: Source> Reader<S> {
    /// Checks every record, on all cores, and names what is damaged.
    pub fn verify(&self) -> Result<Report> {
        self.survey(0..MAX_LEN, PASS)
    }

    pub(super) fn survey(&self, plaintext: Range<u64>, per_request: u64) -> Result<Report> {
        let survey = Survey {
            source: &self.source,
            size: self.root.layout.size(),
            file: &self.file,
            root: Some(&self.root),
            keeps_unproven: false,
            plaintext,
            per_request,
        };
        Ok(survey
            .run(Report::default(), None::<io::Sink>, &self.work)?
            .under(self.overlay.as_ref()))
    }
}

/// Writes to `output` every record whose own tag holds, with zeros in the gaps.
///
/// This is for a file that has lost an index or its root. A record that its index shows to be stale
/// is left out, as is one that a failing disk cannot read. Without the root the length is unknown,
/// and the output ends with the last good record. A damaged header is searched as in
/// [`repair`](crate::repair). A version can be pinned only if the header and the root both hold, and
/// then the records of a lost index are left out too, since they could be of an older version.
///
/// With a [`LocalFile`](crate::LocalFile), the changes in the file's log are applied, as far as they
/// are sound.
pub fn salvage(
    source: impl Source,
    output: impl Write + Send,
    options: &Options,
) -> Result<Report> {
    let (log, source) = (source.log_to_salvage().map(Failing::new), Failing::new(&source));
    let (size, mut report) = (source.size()?, Report::default());
    let reading = MendedHeader::of(&source, &options.work)?;
    let file = if reading.is_guess() {
        reading.unlock_unproven(&options.keyring)
    } else {
        reading.unlock(&options.keyring)
    }?;
    report.faults.extend(reading.damage);
    if log.is_none() {
        report.note(file.header.clone().finished())?;
    }
    let root = report.note(Root::read(&source, size, &file))?;
    let overlay = match &log {
        Some(log) => salvage_log(log, &file, root.as_ref(), &mut report.faults)?,
        None => None,
    };
    let expected = options.expected_version();
    let unchecked = |why: &str| {
        Error::new(
            ErrorKind::WrongVersion,
            format!("{why}, so the file's version cannot be checked"),
        )
    };
    match &root {
        _ if !expected.is_set() => {}
        _ if overlay.is_some() => expected.refuse_logged()?,
        _ if log.is_some() && !report.faults.is_empty() => {
            return Err(unchecked("the file or its log is damaged"));
        }
        None => return Err(unchecked("the root is lost").repairable()),
        Some(_) if !file.is_proven() => return Err(unchecked("the header's HMAC does not hold")),
        Some(root) => drop(expected.check(file.version(&root.salt))?),
    }
    let survey = Survey {
        source: &source,
        size,
        file: &file,
        root: root.as_ref(),
        plaintext: 0..MAX_LEN,
        per_request: PASS,
        keeps_unproven: !expected.is_set(),
    };
    let mut report = match &overlay {
        None => survey.run(report, Some(output), &options.work)?,
        Some(overlay) => {
            let mut output = Overlaid::new(overlay, output);
            let mut report = survey.run(report, Some(&mut output), &options.work)?;
            push_merged(&mut report.gaps, output.finish()?);
            report.under(Some(overlay))
        }
    };
    if !file.is_proven() && root.is_none() && report.unproven.is_empty() {
        let or = if file.header.has_context { ", or the context is wrong" } else { "" };
        return Err(Error::damaged(format!("the header is too damaged to open any record{or}")));
    }
    if source.has_failed() || log.is_some_and(|log| log.has_failed()) {
        report.faults.push(Error::damaged("the disk could not read some of the file"));
    }
    Ok(report)
}

struct Survey<'a, S> {
    source: &'a S,
    size: u64,
    file: &'a Unlocked,
    root: Option<&'a Root>,
    /// Whether a record is kept even if no index vouches for its version.
    keeps_unproven: bool,
    /// The part to go through, if the file has that much.
    plaintext: Range<u64>,
    /// How many records are fetched at a time.
    per_request: u64,
}

/// Some data records of one segment.
#[derive(Default)]
struct Piece {
    records: Range<u64>,
    index: Option<Arc<[Salt]>>,
    is_hole: bool,
    bytes: Buffer,
    /// The records that passed, and where they lie in `bytes`.
    good: Vec<(u64, Range<usize>)>,
}

impl<S: Source> Survey<'_, S> {
    fn run(
        &self,
        mut report: Report,
        mut output: Option<impl Write + Send>,
        work: &Work,
    ) -> Result<Report> {
        report.len = self.root.map(|root| root.layout.len);
        let end = report.len.unwrap_or(MAX_LEN).min(self.plaintext.end);
        let start = self.plaintext.start.min(end);
        let records = start.div_ceil(DATA as u64)..end.div_ceil(DATA as u64);
        let offset = |n| data_offset(self.file.header.len(), n);
        let (mut next, mut index, mut of_indexes) = (records.start, None, Report::default());
        let plan = |piece: &mut Piece| {
            if next >= records.end || offset(next) >= self.size {
                return Ok(false);
            }
            if let Some(root) = self.root.filter(|_| next.is_multiple_of(SEGMENT)) {
                index = of_indexes.note(root.index(self.source, self.file, next / SEGMENT))?;
            }
            // Holes are not fetched, so a piece is all holes or has none.
            let ahead =
                index.as_deref().map_or(&[][..], |salts| &salts[(next % SEGMENT) as usize..]);
            piece.is_hole = ahead.first().is_some_and(|salt| self.file.is_hole(salt));
            let step = if piece.is_hole { SEGMENT } else { self.per_request };
            let most = records.end.min((next / step + 1) * step) - next;
            let alike = ahead
                .iter()
                .take(most as usize)
                .position(|salt| self.file.is_hole(salt) != piece.is_hole);
            (piece.records, piece.index) =
                (next..next + alike.map_or(most, |alike| alike as u64), index.clone());
            next = piece.records.end;
            Ok(true)
        };
        let check = |piece: &mut Piece| {
            piece.good.clear();
            if !piece.is_hole && (self.keeps_unproven || piece.index.is_some()) {
                self.check(piece)
            } else {
                Ok(())
            }
        };

        // Passes on the plaintext that belongs at `at`, after a gap if it is not the next.
        let (Report { len, gaps, unproven, .. }, mut done) = (&mut report, start);
        let mut keep = |at: u64, plaintext: &[u8]| -> Result<()> {
            push_merged(gaps, done..at);
            if let Some(output) = &mut output {
                io::copy(&mut io::repeat(0).take(at - done), output)?;
                output.write_all(plaintext)?;
            }
            done = at + plaintext.len() as u64;
            Ok(())
        };
        let release = |piece: &mut Piece| {
            if let Some(root) = self.root.filter(|_| piece.is_hole) {
                piece
                    .records
                    .clone()
                    .try_for_each(|n| keep(n * DATA as u64, &ZEROS[..root.layout.data_len(n)]))?;
            }
            for (n, bytes) in piece.good.drain(..) {
                let (at, plaintext) = (n * DATA as u64, body(&piece.bytes[bytes]));
                keep(at, plaintext)?;
                if piece.index.is_none() {
                    push_merged(unproven, at..at + plaintext.len() as u64);
                }
            }
            work.report((piece.records.end * DATA as u64).min(len.unwrap_or(u64::MAX)), *len)
        };
        pipeline::run(
            threads_for(work.threads, self.per_request as usize * RECORD),
            plan,
            check,
            release,
        )?;
        len.map_or(Ok(()), |_| keep(end, &[]))?;
        output.as_mut().map_or(Ok(()), Write::flush)?;
        report.faults.append(&mut of_indexes.faults);
        Ok(report)
    }

    fn check(&self, piece: &mut Piece) -> Result<()> {
        let start = data_offset(self.file.header.len(), piece.records.start);
        piece.bytes.resize(
            (self.size - start).min((piece.records.end - piece.records.start) * RECORD as u64)
                as usize,
        );
        self.source.read_range(start, &mut piece.bytes)?;

        // Without the root there is no layout, so each record's length is read from its own prefix.
        let extent = |(i, (n, bytes)): (usize, (u64, &[u8]))| {
            let len =
                self.root.map_or(declared(bytes.get(..PREFIX)?).1, |root| root.layout.data_len(n));
            (1..=bytes.len().saturating_sub(OVERHEAD))
                .contains(&len)
                .then(|| (n, i * RECORD..i * RECORD + len + OVERHEAD))
        };
        let extents: Vec<_> = piece
            .records
            .clone()
            .zip(piece.bytes.chunks(RECORD))
            .enumerate()
            .filter_map(extent)
            .collect();
        let sound = self.file.open_within(
            &mut piece.bytes,
            extents.iter().map(|(n, bytes)| (RecordId::Data(*n), bytes.clone())),
        );
        for ((n, bytes), sound) in extents.into_iter().zip(sound) {
            let listed = |salts: &Arc<[Salt]>| {
                salts[(n % SEGMENT) as usize] == salt_of(&piece.bytes[bytes.clone()])
            };
            if sound && piece.index.as_ref().is_none_or(listed) {
                piece.good.push((n, bytes));
            }
        }
        Ok(())
    }
}
