//! Reads a file in whole sectors and remembers them, so that the journal need not read them again.

use std::io;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::Mutex;

use bestiary_disk::File;
use lru::LruCache;

use crate::format::layout::SECTOR;
use crate::source::fetch;
use crate::{Source, locked};

/// 16 MiB, which is more than the records that a change keeps in memory.
const REMEMBERED: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

pub(super) struct Sectors {
    pub(super) file: File,
    size: u64,
    /// Nothing, if reads go straight to the file.
    known: Option<Mutex<LruCache<u64, Box<[u8]>>>>,
}

impl Sectors {
    pub(super) fn new(file: File) -> io::Result<Self> {
        Ok(Self { size: file.size()?, file, known: Some(LruCache::sparse(REMEMBERED).into()) })
    }

    pub(super) fn stop_remembering(&mut self) {
        self.known = None;
    }

    /// Forgets everything, now that the file has changed and has `size` bytes.
    pub(super) fn reset(&mut self, size: u64) {
        self.size = size;
        self.known.iter().for_each(|known| locked(known).clear());
    }
}

impl Source for Sectors {
    fn size(&self) -> io::Result<u64> {
        Ok(self.size)
    }

    fn prefetch(&self, range: Range<u64>) {
        self.file.start_reading(range);
    }

    fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let Some(known) = &self.known else { return self.file.read_range(offset, buffer) };
        let (mut known, end) = (locked(known), offset + buffer.len() as u64);
        if end > self.size {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut copy_out = |n: u64, sector: &[u8]| {
            let (from, to) = (offset.max(n * SECTOR), end.min((n + 1) * SECTOR));
            let part = &sector[(from % SECTOR) as usize..][..(to - from) as usize];
            buffer[(from - offset) as usize..][..part.len()].copy_from_slice(part);
        };
        let (mut n, last) = (offset / SECTOR, end.div_ceil(SECTOR));
        while n < last {
            if let Some(sector) = known.get(&n) {
                copy_out(n, sector);
                n += 1;
                continue;
            }
            let stop = (n..last).find(|n| known.contains(n)).unwrap_or(last);
            let bytes = fetch(&self.file, n * SECTOR..self.size.min(stop * SECTOR))?;
            for (n, sector) in (n..).zip(bytes.chunks(SECTOR as usize)) {
                copy_out(n, sector);
                known.put(n, sector.into());
            }
            n = stop;
        }
        Ok(())
    }
}
