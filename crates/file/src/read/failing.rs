//! A file on a disk that may be failing.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use bestiary_disk::is_bad_sector;

use crate::Source;
use crate::format::layout::{SECTOR, aligned_pieces, span};

/// A sector that cannot be read gives zeros, which no tag accepts.
pub(super) struct Failing<S> {
    source: S,
    unreadable: AtomicBool,
}

impl<S> Failing<S> {
    pub(super) fn new(source: S) -> Self {
        Self { source, unreadable: AtomicBool::new(false) }
    }

    pub(super) fn has_failed(&self) -> bool {
        self.unreadable.load(Ordering::Relaxed)
    }
}

impl<S: Source> Source for Failing<S> {
    fn size(&self) -> io::Result<u64> {
        self.source.size()
    }

    fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let read = |at, buffer: &mut [u8]| match self.source.read_range(at, buffer) {
            Err(error) if is_bad_sector(&error) => Ok(false),
            result => result.map(|()| true),
        };
        if read(offset, buffer)? {
            return Ok(());
        }
        for sector in aligned_pieces(offset..offset + buffer.len() as u64, SECTOR) {
            let part = &mut buffer[(sector.start - offset) as usize..][..span(&sector)];
            if !read(sector.start, part)? {
                part.fill(0);
                self.unreadable.store(true, Ordering::Relaxed);
            }
        }
        Ok(())
    }
}
