//! A source that can also be written.

use std::fs::File;
use std::io::{self, Write};

use crate::{Source, sys};

/// A file that can be changed. The tests put a disk that fails behind this trait.
pub(crate) trait Store: Source {
    fn write_range(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    fn set_size(&self, size: u64) -> io::Result<()>;
    /// Makes all that has been written survive a power cut.
    #[cfg_attr(test, track_caller)]
    fn sync(&self) -> io::Result<()>;
}

impl Store for File {
    fn write_range(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        sys::write_all_at(self, bytes, offset)
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        self.set_len(size)
    }

    fn sync(&self) -> io::Result<()> {
        sys::sync_data(self)
    }
}

/// Writes a store from an offset on.
pub(crate) struct Appender<'a>(pub(crate) &'a dyn Store, pub(crate) u64);

impl Write for Appender<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_range(self.1, bytes)?;
        self.1 += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
