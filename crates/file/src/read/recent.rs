//! The last few records of which only a part was asked for, so that small reads fetch each record once.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bestiary_base::buffer::Buffer;
use lru::LruCache;

use crate::format::record::CheckedRecord;
use crate::locked;

const KEPT: NonZeroUsize = NonZeroUsize::new(8).unwrap();

/// A data record that has been proved to belong to the file.
pub(super) enum Record {
    Opened(Buffer),
    Checked(Box<CheckedRecord>),
}

impl Record {
    pub(super) fn write(&self, part: Range<usize>, output: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Opened(plaintext) => output.write_all(&plaintext[part]),
            Self::Checked(record) => record.with_part(part, |part| output.write_all(part)),
        }
    }
}

pub(super) struct Recent(Mutex<LruCache<u64, Arc<Record>>>);

impl Recent {
    pub(super) fn new() -> Self {
        Self(LruCache::sparse(KEPT).into())
    }

    pub(super) fn get(&self, n: u64) -> Option<Arc<Record>> {
        locked(&self.0).get(&n).cloned()
    }

    pub(super) fn put(&self, n: u64, record: Arc<Record>) {
        locked(&self.0).put(n, record);
    }

    /// Memory for another record's ciphertext. Reusing the oldest one's spares clearing it.
    pub(super) fn spare_bytes(&self, len: usize) -> Vec<u8> {
        let mut records = locked(&self.0);
        let oldest = (records.len() == KEPT.get()).then(|| records.pop_lru()).flatten();
        drop(records);
        let mut bytes = match oldest.and_then(|(_, record)| Arc::into_inner(record)) {
            Some(Record::Checked(record)) => record.into_bytes(),
            _ => Vec::new(),
        };
        bytes.resize(len, 0);
        bytes
    }

    pub(super) fn len(&self) -> usize {
        locked(&self.0).len()
    }

    pub(super) fn clear(&self) {
        locked(&self.0).clear();
    }
}
