//! A file as it will be once it is mended.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use crate::Source;

pub(super) struct Patched {
    source: Arc<dyn Source>,
    /// New bytes, by their offset. No two overlap.
    patches: BTreeMap<u64, Vec<u8>>,
}

impl Patched {
    pub(super) fn over(source: Arc<dyn Source>) -> Self {
        Self { source, patches: BTreeMap::new() }
    }

    /// Keeps the patches, for another `source` that has the same bytes beneath them.
    pub(super) fn move_onto(&mut self, source: Arc<dyn Source>) {
        self.source = source;
    }

    pub(super) fn patch(&mut self, offset: u64, bytes: Vec<u8>) {
        self.patches.insert(offset, bytes);
    }

    /// In order.
    pub(super) fn changes(&self) -> Vec<Range<u64>> {
        self.patches.iter().map(|(&at, bytes)| at..at + bytes.len() as u64).collect()
    }
}

impl Source for Patched {
    fn size(&self) -> io::Result<u64> {
        self.source.size()
    }

    fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.source.read_range(offset, buffer)?;
        let end = offset + buffer.len() as u64;
        for (&at, bytes) in self.patches.range(..end).rev() {
            let shared = at.max(offset)..end.min(at + bytes.len() as u64);
            if shared.is_empty() {
                break;
            }
            let from = |base: u64| (shared.start - base) as usize..(shared.end - base) as usize;
            buffer[from(offset)].copy_from_slice(&bytes[from(at)]);
        }
        Ok(())
    }
}
