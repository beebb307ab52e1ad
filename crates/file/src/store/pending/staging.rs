//! Changed records that no longer fit in memory wait, sealed, in a temporary file until the commit.

use std::collections::BTreeMap;
use std::ops::Range;

use bestiary_disk::File;

use crate::Result;
use crate::format::layout::RECORD;
use crate::store::locked::LockedFile;

/// Full-length data records, by number.
#[derive(Default)]
pub(super) struct Staging {
    file: Option<File>,
    /// Where the records are, by the number of the first in each group. Records that are neighbours both
    /// in the file and here form one group, so a terabyte written from front to back takes one entry.
    groups: BTreeMap<u64, Group>,
    /// How many records the temporary file has had room made for.
    places: u64,
}

/// `count` records, of which the first is the temporary file's record number `place`.
#[derive(Clone, Copy)]
struct Group {
    place: u64,
    count: u64,
}

impl Staging {
    fn place_of(&self, n: u64) -> Option<u64> {
        let (first, group) = self.groups.range(..=n).next_back()?;
        (n - first < group.count).then(|| group.place + n - first)
    }

    pub(super) fn contains(&self, n: u64) -> bool {
        self.place_of(n).is_some()
    }

    pub(super) fn records(&self) -> impl Iterator<Item = Range<u64>> {
        self.groups.iter().map(|(&first, group)| first..first + group.count)
    }

    pub(super) fn put(&mut self, beside: &LockedFile, n: u64, record: &[u8]) -> Result<()> {
        let (known, file) = match &self.file {
            Some(file) => (self.place_of(n), file),
            None => (None, &*self.file.insert(beside.create_scratch()?)),
        };
        let place = known.unwrap_or(self.places);
        file.write_range(place * RECORD as u64, record)?;
        if known.is_none() {
            self.places += 1;
            match self.groups.range_mut(..n).next_back() {
                Some((first, group))
                    if (first + group.count, group.place + group.count) == (n, place) =>
                {
                    group.count += 1
                }
                _ => drop(self.groups.insert(n, Group { place, count: 1 })),
            }
        }
        Ok(())
    }

    /// Fills `record` with record `n`, if that is here.
    pub(super) fn get(&self, n: u64, record: &mut [u8]) -> Result<bool> {
        let Some((file, place)) = self.file.as_ref().zip(self.place_of(n)) else {
            return Ok(false);
        };
        file.read_range(place * RECORD as u64, record)?;
        Ok(true)
    }

    /// Forgets the records from `count` on.
    pub(super) fn truncate(&mut self, count: u64) {
        self.groups.split_off(&count);
        if let Some((first, group)) = self.groups.iter_mut().next_back() {
            group.count = group.count.min(count - first);
        }
    }
}
