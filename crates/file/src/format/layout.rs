//! Where everything lies in a file. It is all arithmetic on two lengths.

use std::ops::Range;

use bestiary_base::{Cause, Diagnosis};

use crate::{Error, ErrorKind, Result};

/// The plaintext in a full data record.
pub const DATA: usize = 64 << 10;
/// A record's kind, length and salt.
pub(crate) const PREFIX: usize = 1 + 4 + 16;
pub(crate) const TAG: usize = 16;
pub(crate) const OVERHEAD: usize = PREFIX + TAG;
/// A full data record, as stored.
pub(crate) const RECORD: usize = DATA + OVERHEAD;
/// The data records in a full segment.
pub(crate) const SEGMENT: u64 = 256;
/// The unit in which a disk may tear a write.
pub(crate) const SECTOR: u64 = 4096;
/// The most plaintext that a file may hold.
pub(crate) const MAX_LEN: u64 = 16 << 40;

/// A full segment, as stored.
const STORED_SEGMENT: u64 = SEGMENT * (RECORD as u64 + 16) + OVERHEAD as u64;

pub(crate) fn check_len(len: Option<u64>) -> Result<u64> {
    len.filter(|&len| len <= MAX_LEN)
        .ok_or_else(|| Error::new(ErrorKind::Limit, "a file holds at most 16 TiB"))
}

/// The room that `len` bytes of plaintext take in a file, with their indexes and the root.
pub fn stored_len(len: u64) -> u64 {
    Layout { header_len: 0, len: len.min(MAX_LEN) }.size()
}

/// The length of the plaintext in a file of this size, if it has the smallest header and is whole.
pub fn plain_len(size: u64) -> Option<u64> {
    Layout::of_size(SECTOR, size).ok().map(|layout| layout.len)
}

/// Where data record `n` starts. That does not depend on what follows it.
pub(crate) fn data_offset(header_len: u64, n: u64) -> u64 {
    header_len + n / SEGMENT * STORED_SEGMENT + n % SEGMENT * RECORD as u64
}

/// The shape of one file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Layout {
    pub(crate) header_len: u64,
    /// The plaintext's length.
    pub(crate) len: u64,
}

impl Layout {
    /// The layout of a file of `size` bytes. The size grows with the length, so at most one fits.
    pub(crate) fn of_size(header_len: u64, size: u64) -> Result<Self> {
        if size > (Self { header_len, len: MAX_LEN }).size() {
            return Err(Error::damaged(
                "the file is larger than the format allows (16 TiB of plaintext)",
            ));
        }
        // Each record and each segment costs its own overhead, and a salt in the record above it.
        const COST: u64 = OVERHEAD as u64 + 16;
        let body = size.saturating_sub(Self { header_len, len: 0 }.size());
        let data = body.saturating_sub(COST * body.div_ceil(STORED_SEGMENT + 16));
        let len = data.saturating_sub(COST * data.div_ceil(DATA as u64 + COST));
        Some(Self { header_len, len })
            .filter(|layout| layout.size() == size)
            .ok_or_else(|| Self::no_root(size))
    }

    pub(crate) fn no_root(size: u64) -> Error {
        Error::damaged(format!("the file does not end in a root record at byte {size}: it is cut short, extended or damaged"))
            .with_hint("the copy may be incomplete; compare its size with the original").caused_by(Cause::LostRoot)
    }

    pub(crate) fn records(self) -> u64 {
        self.len.div_ceil(DATA as u64)
    }

    pub(crate) fn segments(self) -> u64 {
        self.records().div_ceil(SEGMENT)
    }

    /// The data records of a segment.
    pub(crate) fn records_of(self, segment: u64) -> Range<u64> {
        self.records().min(segment * SEGMENT)..self.records().min((segment + 1) * SEGMENT)
    }

    /// The plaintext that some data records hold.
    pub(crate) fn plaintext(self, records: Range<u64>) -> Range<u64> {
        self.len.min(records.start * DATA as u64)..self.len.min(records.end * DATA as u64)
    }

    /// The length of data record `n`'s plaintext.
    pub(crate) fn data_len(self, n: u64) -> usize {
        span(&self.plaintext(n..n + 1))
    }

    /// The bytes of one or more data records, with any index between them.
    pub(crate) fn data(self, records: Range<u64>) -> Range<u64> {
        let last = records.end - 1;
        let end = data_offset(self.header_len, last) + (self.data_len(last) + OVERHEAD) as u64;
        data_offset(self.header_len, records.start)..end
    }

    pub(crate) fn index(self, segment: u64) -> Range<u64> {
        let records = self.records_of(segment);
        let start = self.data(records.clone()).end;
        start..start + (16 * span(&records) + OVERHEAD) as u64
    }

    pub(crate) fn root(self) -> Range<u64> {
        let start =
            self.segments().checked_sub(1).map_or(self.header_len, |last| self.index(last).end);
        start..start + 8 + 16 * self.segments() + OVERHEAD as u64
    }

    /// The root's kind, length and salt.
    pub(crate) fn root_prefix(self) -> Range<u64> {
        let start = self.root().start;
        start..start + PREFIX as u64
    }

    pub(crate) fn size(self) -> u64 {
        self.root().end
    }
}

/// The length of a range that is known to fit in memory.
pub(crate) fn span(range: &Range<u64>) -> usize {
    (range.end - range.start) as usize
}

/// Cuts `range` at every multiple of `step`.
pub(crate) fn aligned_pieces(range: Range<u64>, step: u64) -> impl Iterator<Item = Range<u64>> {
    let mut start = range.start;
    std::iter::from_fn(move || {
        let end = range.end.min((start / step + 1) * step);
        (start < end).then(|| std::mem::replace(&mut start, end)..end)
    })
}

/// Adds `range` to a sorted list, joining it to the last entry if they touch.
pub(crate) fn push_merged(ranges: &mut Vec<Range<u64>>, range: Range<u64>) {
    match ranges.last_mut() {
        _ if range.is_empty() => {}
        Some(last) if last.end >= range.start => last.end = last.end.max(range.end),
        _ => ranges.push(range),
    }
}

#[test]
fn a_size_gives_back_its_length_and_no_other() {
    let segment = SEGMENT * DATA as u64;
    for boundary in [2, DATA as u64, segment, 3 * segment + DATA as u64, MAX_LEN - 2] {
        let sizes: Vec<u64> = (boundary - 2..=boundary + 2)
            .map(|len| Layout { header_len: 4096, len }.size())
            .collect();
        for size in sizes[0]..=sizes[4] {
            let expected = sizes.iter().position(|&s| s == size).map(|i| boundary - 2 + i as u64);
            assert_eq!(Layout::of_size(4096, size).ok().map(|layout| layout.len), expected);
        }
    }
    assert_eq!(Layout { header_len: 4096, len: 0 }.size(), 4096 + 45);
    assert!(Layout::of_size(4096, u64::MAX).unwrap_err().to_string().contains("16 TiB"));
}
