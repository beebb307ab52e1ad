//! Changed records that no longer fit in memory wait, sealed, in a temporary file until the commit.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::storage::{Directory, Store};
use crate::Result;
use crate::format::layout::RECORD;

/// Full-length data records, by number.
#[derive(Default)]
pub(super) struct Staging {
    store: Option<Arc<dyn Store>>,
    /// Records that are neighbours both in the file and here, by the first one's number. A change of
    /// a terabyte from front to back is a single run.
    runs: BTreeMap<u64, Run>,
    places: u64,
}

#[derive(Clone, Copy)]
struct Run {
    place: u64,
    count: u64,
}

impl Staging {
    fn place_of(&self, n: u64) -> Option<u64> {
        let (first, run) = self.runs.range(..=n).next_back()?;
        (n - first < run.count).then(|| run.place + n - first)
    }

    pub(super) fn contains(&self, n: u64) -> bool {
        self.place_of(n).is_some()
    }

    pub(super) fn records(&self) -> impl Iterator<Item = Range<u64>> {
        self.runs.iter().map(|(&first, run)| first..first + run.count)
    }

    pub(super) fn put(&mut self, directory: &dyn Directory, n: u64, record: &[u8]) -> Result<()> {
        let (known, store) = match &self.store {
            Some(store) => (self.place_of(n), store),
            None => (None, &*self.store.insert(directory.scratch()?)),
        };
        let place = known.unwrap_or(self.places);
        store.write_range(place * RECORD as u64, record)?;
        if known.is_none() {
            self.places += 1;
            match self.runs.range_mut(..n).next_back() {
                Some((first, run)) if (first + run.count, run.place + run.count) == (n, place) => {
                    run.count += 1
                }
                _ => drop(self.runs.insert(n, Run { place, count: 1 })),
            }
        }
        Ok(())
    }

    /// Fills `record` with record `n`, if that is here.
    pub(super) fn get(&self, n: u64, record: &mut [u8]) -> Result<bool> {
        let Some((store, place)) = self.store.as_ref().zip(self.place_of(n)) else {
            return Ok(false);
        };
        store.read_range(place * RECORD as u64, record)?;
        Ok(true)
    }

    /// Forgets the records from `count` on.
    pub(super) fn truncate(&mut self, count: u64) {
        self.runs.split_off(&count);
        if let Some((first, run)) = self.runs.iter_mut().next_back() {
            run.count = run.count.min(count - first);
        }
    }
}
