//! Anything that can give ranges of bytes.

use std::fs::File;
use std::io::{self, Read, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use crate::opaque;

/// Where an encrypted file is kept: a local file, memory, an object store.
///
/// Each call of `read_range` is one request. Several threads may call it at once.
pub trait Source: Send + Sync {
    /// The size in bytes.
    fn size(&self) -> io::Result<u64>;

    /// Fills `buffer` with the bytes from `offset` on, or fails.
    fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// Hears that a range will be read soon.
    fn prefetch(&self, _range: Range<u64>) {}

    /// The file's log, if the source has one. [`salvage`](crate::salvage) applies what is sound of it, and
    /// nothing else takes such a source.
    fn log_to_salvage(&self) -> Option<&dyn Source> {
        None
    }
}

impl Source for File {
    fn size(&self) -> io::Result<u64> {
        bestiary_disk::size_of_file(self)
    }

    fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        bestiary_disk::read_exact_at(self, buffer, offset)
    }
}

impl Source for bestiary_disk::File {
    fn size(&self) -> io::Result<u64> {
        self.size()
    }

    fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.read_range(offset, buffer)
    }

    fn prefetch(&self, range: Range<u64>) {
        self.start_reading(range);
    }
}

impl Source for [u8] {
    fn size(&self) -> io::Result<u64> {
        Ok(self.len() as u64)
    }

    fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        usize::try_from(offset)
            .ok()
            .and_then(|at| self.get(at..))
            .unwrap_or_default()
            .read_exact(buffer)
    }
}

macro_rules! forward {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<$($generics)*> Source for $type {
            fn size(&self) -> io::Result<u64> {
                (**self).size()
            }

            fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
                (**self).read_range(offset, buffer)
            }

            fn prefetch(&self, range: Range<u64>) {
                (**self).prefetch(range)
            }

            fn log_to_salvage(&self) -> Option<&dyn Source> {
                (**self).log_to_salvage()
            }
        }
    )*};
}
forward!([] Vec<u8>, [S: Source + ?Sized] &S, [S: Source + ?Sized] Box<S>, [S: Source + ?Sized] Arc<S>);

/// A local file under a shared lock: the [`Source`] of [`Reader::open`](crate::Reader::open).
pub struct LocalFile {
    pub(crate) file: Arc<dyn Source>,
    pub(crate) log_to_salvage: Option<Arc<dyn Source>>,
}
opaque!(LocalFile);

impl Source for LocalFile {
    fn size(&self) -> io::Result<u64> {
        self.file.size()
    }

    fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.file.read_range(offset, buffer)
    }

    fn prefetch(&self, range: Range<u64>) {
        self.file.prefetch(range);
    }

    fn log_to_salvage(&self) -> Option<&dyn Source> {
        self.log_to_salvage.as_deref()
    }
}

/// Reads a range of a source from front to back.
pub struct Section<'a, S: ?Sized>(pub &'a S, pub Range<u64>);

impl<S: Source + ?Sized> Read for Section<'_, S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.1.end.saturating_sub(self.1.start).min(buffer.len() as u64) as usize;
        if len > 0 {
            self.0.read_range(self.1.start, &mut buffer[..len])?;
        }
        self.1.start += len as u64;
        Ok(len)
    }
}

/// Plaintext that may have holes.
pub trait Sparse: Sync {
    /// Its length.
    fn length(&self) -> u64;
    /// The ranges that are known to be zeros without being read, in order. No two touch.
    fn hole_ranges(&self) -> impl Iterator<Item = Range<u64>>;
    /// Reads a range from front to back.
    fn part(&self, range: Range<u64>) -> impl Read + Send;
}

/// Reads a small range.
pub(crate) fn fetch(source: &(impl Source + ?Sized), range: Range<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; range.end.saturating_sub(range.start) as usize];
    source.read_range(range.start, &mut bytes).map(|()| bytes)
}

/// Moves a file position. It may go past the end, as in a plain file.
pub(crate) fn seek(position: &mut u64, len: u64, to: SeekFrom) -> io::Result<u64> {
    let target = match to {
        SeekFrom::Start(at) => Some(at),
        SeekFrom::End(by) => len.checked_add_signed(by),
        SeekFrom::Current(by) => position.checked_add_signed(by),
    };
    *position = target.ok_or_else(|| {
        io::Error::new(io::ErrorKind::InvalidInput, "cannot seek to before the start of the file")
    })?;
    Ok(*position)
}
