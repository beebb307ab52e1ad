//! Writing a long output from front to back, at the speed of the disk or the pipe.

use std::io::{self, Read, Write};
use std::ops::Range;

use bestiary_base::Sticky;
use bestiary_base::buffer::Buffer;

use bestiary_base::pipeline::Background;

use crate::file::File;
use crate::os;

/// A new file goes to the disk in blocks of this size, each at a multiple of it. Larger ones would
/// fall out of the processor's cache.
const BLOCK: usize = 1 << 20;
/// So much goes through the page cache first, since a short file is likely to be read again soon.
const CACHED: u64 = 4 << 20;
/// The most blocks that are on their way to the disk, less one.
const WRITERS: usize = 6;
/// The most room that is reserved ahead of the writes.
const AHEAD: u64 = 64 << 20;
/// Direct I/O needs memory, offsets and lengths that are multiples of the disk's sector.
const ALIGNMENT: usize = 4096;

/// The writing end of an output. **What is written may not have reached the system before `flush`.**
///
/// A new file will be synced, so it keeps the disk busy from early on. Where it can, it
/// writes past the page cache, since filling that takes longer than the cipher does.
pub struct Output {
    file: File,
    /// Nothing for a stream, which is written as the bytes come.
    written: Option<u64>,
    may_use_threads: bool,
    direct: Option<Direct>,
    /// After a failure the file may have a hole, so nothing may follow.
    failure: Sticky,
}

impl Output {
    /// For a new, empty file.
    pub fn new_file(file: File) -> Self {
        Self::of(file, Some(0))
    }

    /// For anything that is open already.
    pub(crate) fn stream(file: File) -> Self {
        Self::of(file, None)
    }

    fn of(file: File, written: Option<u64>) -> Self {
        Self { file, written, may_use_threads: true, direct: None, failure: Sticky::default() }
    }

    /// With a limit of 1, it starts no thread, and so writes through the page cache.
    pub fn limit_threads(&mut self, threads: usize) {
        self.may_use_threads = threads > 1;
    }

    /// Passes over `len` bytes of zeros, which become a hole where the file system has those.
    pub fn skip(&mut self, len: u64) -> io::Result<()> {
        let Some(end) = self.written.map(|written| written + len) else {
            return io::copy(&mut io::repeat(0).take(len), self).map(drop);
        };
        self.attempt(|output| output.drain().and_then(|()| output.file.set_size(end)))?;
        self.written = Some(end);
        Ok(())
    }

    /// Writes a range of something that has these `holes`, which are in order. `copy` is for the parts between them.
    pub fn write_around<E: From<io::Error>>(
        &mut self,
        range: Range<u64>,
        holes: impl IntoIterator<Item = Range<u64>>,
        mut copy: impl FnMut(Range<u64>, &mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut at = range.start;
        for hole in holes {
            let hole = hole.start.clamp(at, range.end)..hole.end.clamp(at, range.end);
            copy(at..hole.start, self)?;
            self.skip(hole.end - hole.start)?;
            at = hole.end;
        }
        copy(at..range.end, self)
    }

    /// Writes a range of another file, with its holes. `proceed` hears how far that has got.
    pub fn copy_from(
        &mut self,
        file: &File,
        range: Range<u64>,
        proceed: impl Fn(u64) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut piece = Vec::new();
        self.write_around(range, file.holes(), |part, output| {
            part.clone().step_by(BLOCK).try_for_each(|at| {
                piece.resize((part.end - at).min(BLOCK as u64) as usize, 0);
                file.read_range(at, &mut piece).and_then(|()| output.write_all(&piece))?;
                proceed(at + piece.len() as u64)
            })
        })
    }

    pub(crate) fn file(&self) -> &File {
        &self.file
    }

    /// A second writer for the same output, to be used instead of this one.
    pub(crate) fn twin(&self) -> Self {
        Self { file: self.file.clone(), direct: None, failure: Sticky::default(), ..*self }
    }

    fn write_at(&mut self, bytes: &[u8], at: u64) -> io::Result<usize> {
        let within = (at % BLOCK as u64) as usize;
        let bytes = &bytes[..bytes.len().min(BLOCK - within)];
        if within == 0 && at >= CACHED && self.direct.is_none() {
            self.file.backend().start_writing_back(at - CACHED..at);
            if self.may_use_threads && self.file.backend().set_direct(true).is_ok() {
                self.direct = Some(Direct::new());
            }
        }
        match &mut self.direct {
            Some(direct) => {
                direct.filling.bytes()[within..][..bytes.len()].copy_from_slice(bytes);
                if within + bytes.len() == BLOCK {
                    direct.submit(&self.file, at - within as u64)?;
                }
            }
            None => self.file.write_range(at, bytes)?,
        }
        self.written = Some(at + bytes.len() as u64);
        Ok(bytes.len())
    }

    /// Waits for the blocks on their way, and writes the last, short one through the page cache.
    fn drain(&mut self) -> io::Result<()> {
        let Some((mut direct, end)) = self.direct.take().zip(self.written) else { return Ok(()) };
        while direct.collect()?.is_some() {}
        self.file.backend().set_direct(false)?;
        if direct.reserved > end {
            self.file.set_size(end)?;
        }
        let rest = end % BLOCK as u64;
        self.file.write_range(end - rest, &direct.filling.bytes()[..rest as usize])
    }

    fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> io::Result<T>) -> io::Result<T> {
        let result = self.failure.check().and_then(|()| Ok(work(self)?));
        Ok(self.failure.note(result)?)
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.written {
            Some(at) => self.attempt(|output| output.write_at(bytes, at)),
            None => self.file.backend().write_next(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.attempt(Self::drain)
    }
}

/// Memory for one block.
struct Block(Buffer);

impl Block {
    fn new() -> Self {
        Self(Buffer::zeros(BLOCK + ALIGNMENT))
    }

    fn bytes(&mut self) -> &mut [u8] {
        let start = self.0.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        &mut self.0[start..][..BLOCK]
    }
}

/// A direct write waits for the disk, so other threads make them while the next block is filled.
struct Direct {
    filling: Block,
    writing: Background<io::Result<Block>>,
    /// The size that the file may have been given ahead of its bytes.
    reserved: u64,
}

impl Direct {
    fn new() -> Self {
        Self { filling: Block::new(), writing: Background::new(WRITERS), reserved: 0 }
    }

    fn submit(&mut self, file: &File, at: u64) -> io::Result<()> {
        if at >= self.reserved {
            self.reserved = at + at.min(AHEAD);
            // Direct writes that extend a file must take turns, and those within it need not.
            file.backend().reserve(at..self.reserved);
        }
        let spare = if self.writing.is_full() { self.collect()? } else { None };
        let mut block = std::mem::replace(&mut self.filling, spare.unwrap_or_else(Block::new));
        let file = file.clone();
        Ok(self.writing.start(false, move || {
            match file.write_range(at, block.bytes()) {
                // Some file systems take the flag, and then refuse the write.
                Err(error) if os::is_unsupported(&error) => {
                    file.backend().set_direct(false)?;
                    file.write_range(at, block.bytes())
                }
                written => written,
            }
            .map(|()| block)
        })?)
    }

    fn collect(&mut self) -> io::Result<Option<Block>> {
        self.writing.collect().transpose()
    }
}

#[test]
fn every_byte_arrives_however_it_is_split_and_flushed() {
    let bytes = bestiary_testkit::pattern(24 * BLOCK + 77);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out");
    for (threads, piece, len) in [
        (2, 65573, bytes.len()),
        (2, BLOCK + 1, 8 * BLOCK),
        (2, BLOCK, CACHED as usize),
        (1, 3 * BLOCK, bytes.len()),
    ] {
        let mut output = Output::new_file(std::fs::File::create(&path).unwrap().into());
        output.limit_threads(threads);
        for (i, piece) in bytes[..len].chunks(piece).enumerate() {
            output.write_all(piece).unwrap();
            if i == 100 {
                output.flush().unwrap();
            }
        }
        output.flush().unwrap();
        assert!(std::fs::read(&path).unwrap() == bytes[..len], "{threads} {piece}");
    }
}
