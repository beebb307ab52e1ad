//! Finding the zeros that a file does not store.

use std::io::{self, Read};
use std::ops::Range;

use super::Reader;
use crate::format::layout::{DATA, SEGMENT};
use crate::format::overlay::Origin;
use crate::{Result, Source, Sparse};

/// The plaintext of a hole.
pub(super) static ZEROS: [u8; DATA] = [0; DATA];

/// Joins each range to the next, if they touch.
fn joined(ranges: impl Iterator<Item = Range<u64>>) -> impl Iterator<Item = Range<u64>> {
    let mut ranges = ranges.filter(|range| !range.is_empty()).peekable();
    std::iter::from_fn(move || {
        let mut range = ranges.next()?;
        while let Some(next) = ranges.next_if(|next| next.start == range.end) {
            range.end = next.end;
        }
        Some(range)
    })
}

impl<S: Source> Reader<S> {
    /// Those of `records` that are holes, in order. A damaged index shows none, and a read there says what is wrong.
    pub(crate) fn hole_records(&self, records: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let end = if self.file.header.has_holes {
            records.end.min(self.root.layout.records())
        } else {
            0
        };
        let in_segment = move |segment: u64| {
            let all = self.root.layout.records_of(segment);
            if self.file.is_hole(&self.root.index_salts[segment as usize]) {
                return vec![all];
            }
            let salts = self.index(segment).unwrap_or_default();
            all.zip(&*salts)
                .filter(|(_, salt)| self.file.is_hole(salt))
                .map(|(n, _)| n..n + 1)
                .collect()
        };
        let holes = (records.start / SEGMENT..end.div_ceil(SEGMENT)).flat_map(in_segment);
        joined(holes.map(move |hole| hole.start.max(records.start)..hole.end.min(end)))
    }

    /// The same in bytes, as any log leaves them.
    pub(crate) fn plaintext_holes(&self, offset: u64) -> impl Iterator<Item = Range<u64>> {
        let kept = self.overlay.as_ref().map_or(self.len(), |log| log.kept);
        let of_base = self
            .hole_records(offset / DATA as u64..u64::MAX)
            .map(|records| self.root.layout.plaintext(records));
        let of_log = self.file.header.has_holes.then_some(kept.max(offset)..self.len());
        let zeros =
            of_base.map(move |hole| hole.start.max(offset)..hole.end.min(kept)).chain(of_log);
        joined(zeros.flat_map(|hole| {
            match &self.overlay {
                Some(log) => log
                    .pieces(hole)
                    .filter(|(_, origin)| !matches!(origin, Origin::Log(_)))
                    .map(|(piece, _)| piece)
                    .collect(),
                None => vec![hole],
            }
        }))
    }
}

impl<S: Source> Sparse for Reader<S> {
    fn length(&self) -> u64 {
        self.len()
    }

    fn hole_ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.plaintext_holes(0)
    }

    fn part(&self, range: Range<u64>) -> impl Read + Send {
        Part(|at, buffer: &mut [u8]| self.read_at(at, buffer), range)
    }
}

/// A range of plaintext, with the function that reads at an offset.
pub(crate) struct Part<F>(pub(crate) F, pub(crate) Range<u64>);

impl<F: Fn(u64, &mut [u8]) -> Result<usize>> Read for Part<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = (self.1.end - self.1.start).min(buffer.len() as u64) as usize;
        let read = self.0(self.1.start, &mut buffer[..len])?;
        self.1.start += read as u64;
        Ok(read)
    }
}
