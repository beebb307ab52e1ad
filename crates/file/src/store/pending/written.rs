//! Which bytes have been written since the last sync, for as long as one frame of a log could hold them.
//!
//! The bytes themselves are in whole records, so this is a set of ranges and not `Patches`.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::format::layout::span;
use crate::format::overlay::{CHANGE_HEAD, WRITE_HEAD};
use crate::side::log::CAPACITY;

#[derive(Default)]
pub(super) struct Written {
    /// The end of each range, by its start. No two touch.
    ranges: BTreeMap<u64, u64>,
    /// What they take in a frame.
    size: usize,
    has_overflowed: bool,
}

impl Written {
    pub(super) fn add(&mut self, mut new: Range<u64>) {
        if self.has_overflowed {
            return;
        }
        while let Some((&start, &end)) = self.ranges.range(..=new.end).next_back()
            && end >= new.start
        {
            self.ranges.remove(&start);
            self.size -= WRITE_HEAD + span(&(start..end));
            new = new.start.min(start)..new.end.max(end);
        }
        self.size += WRITE_HEAD + span(&new);
        self.ranges.insert(new.start, new.end);
        if CHANGE_HEAD + self.size > CAPACITY {
            *self = Self { has_overflowed: true, ..Self::default() };
        }
    }

    /// Forgets everything from `len` on.
    pub(super) fn cut(&mut self, len: u64) {
        for (start, end) in self.ranges.split_off(&len) {
            self.size -= WRITE_HEAD + span(&(start..end));
        }
        if let Some(end) = self.ranges.values_mut().next_back().filter(|end| **end > len) {
            self.size -= span(&(len..*end));
            *end = len;
        }
    }

    /// The ranges in order, unless they are too much for a frame.
    pub(super) fn ranges(&self) -> Option<Vec<Range<u64>>> {
        (!self.has_overflowed)
            .then(|| self.ranges.iter().map(|(&start, &end)| start..end).collect())
    }
}
