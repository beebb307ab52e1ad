//! Reads a file in whole sectors and remembers them, so that the journal need not read them again.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::{Arc, Mutex};

use super::storage::Store;
use crate::format::layout::SECTOR;
use crate::source::fetch;
use crate::{Source, locked};

/// 16 MiB, which is more than the records that a change keeps in memory.
const REMEMBERED: usize = 4096;

pub(crate) struct Sectors {
    pub(super) store: Arc<dyn Store>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    size: u64,
    sectors: HashMap<u64, Box<[u8]>>,
    oldest_first: VecDeque<u64>,
}

impl Sectors {
    pub(super) fn new(store: Arc<dyn Store>) -> io::Result<Self> {
        Ok(Self { known: Mutex::new(Known { size: store.size()?, ..Known::default() }), store })
    }

    /// Forgets everything, now that the file has changed and has `size` bytes.
    pub(super) fn reset(&self, size: u64) {
        *locked(&self.known) = Known { size, ..Known::default() };
    }
}

impl Source for Sectors {
    fn size(&self) -> io::Result<u64> {
        Ok(locked(&self.known).size)
    }

    fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let (mut known, end) = (locked(&self.known), offset + buffer.len() as u64);
        if end > known.size {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let (mut n, last) = (offset / SECTOR, end.div_ceil(SECTOR));
        while n < last {
            if !known.sectors.contains_key(&n) {
                let stop = (n..last).find(|n| known.sectors.contains_key(n)).unwrap_or(last);
                let bytes = fetch(&*self.store, n * SECTOR..known.size.min(stop * SECTOR))?;
                known.sectors.extend((n..).zip(bytes.chunks(SECTOR as usize).map(Box::from)));
                known.oldest_first.extend(n..stop);
            }
            let (from, to) = (offset.max(n * SECTOR), end.min((n + 1) * SECTOR));
            let part = &known.sectors[&n][(from % SECTOR) as usize..][..(to - from) as usize];
            buffer[(from - offset) as usize..][..part.len()].copy_from_slice(part);
            n += 1;
        }
        let Known { sectors, oldest_first, .. } = &mut *known;
        for n in oldest_first.drain(..oldest_first.len().saturating_sub(REMEMBERED)) {
            sectors.remove(&n);
        }
        Ok(())
    }
}
