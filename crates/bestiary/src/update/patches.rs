//! Small writes that wait beside their records, so that a sync need not decrypt all of those.

use std::collections::BTreeMap;

use bestiary_base::buffer::Buffer;

use crate::format::layout::DATA;

/// The most bytes in a patch.
pub(super) const LARGEST: usize = DATA / 4;

/// At most one write for each record, by the record's number, with its offset in the plaintext.
#[derive(Default)]
pub(super) struct Patches(BTreeMap<u64, (u64, Buffer)>);

impl Patches {
    pub(super) fn records(&self) -> impl ExactSizeIterator<Item = u64> {
        self.0.keys().copied()
    }

    pub(super) fn has(&self, n: u64) -> bool {
        self.0.contains_key(&n)
    }

    /// The bytes must lie within one record, which has no patch.
    pub(super) fn add(&mut self, offset: u64, bytes: Buffer) {
        self.0.insert(offset / DATA as u64, (offset, bytes));
    }

    pub(super) fn remove(&mut self, n: u64) {
        self.0.remove(&n);
    }

    /// Forgets the records from `count` on.
    pub(super) fn truncate(&mut self, count: u64) {
        self.0.split_off(&count);
    }

    /// Whether one patch has all of the `len` bytes at `offset`.
    pub(super) fn covers(&self, offset: u64, len: usize) -> bool {
        let patch = self.0.get(&(offset / DATA as u64));
        patch.is_some_and(|(at, bytes)| {
            *at <= offset && offset + len as u64 <= at + bytes.len() as u64
        })
    }

    /// Lays the patches over the plaintext at `offset`.
    pub(super) fn apply(&self, offset: u64, plaintext: &mut [u8]) {
        let end = offset + plaintext.len() as u64;
        for (_, (at, bytes)) in self.0.range(offset / DATA as u64..end.div_ceil(DATA as u64)) {
            let (from, to) = (offset.max(*at), end.min(at + bytes.len() as u64));
            if from < to {
                plaintext[(from - offset) as usize..(to - offset) as usize]
                    .copy_from_slice(&bytes[(from - at) as usize..(to - at) as usize]);
            }
        }
    }
}
