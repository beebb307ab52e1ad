//! Decrypting what a user names, which may be a file with a journal, a disk or a pipe.

use std::io::{self, Read, Write};
use std::ops::Range;

use bestiary_disk::{Input, Place};

use crate::store::locking::{Intent, lock};
use crate::store::opening::{open_reader, to_salvage};
use crate::{Error, Options, Reader, Report, Result, Source, VersionId, decrypt, salvage};

/// Writes a range of the plaintext, and returns the file's version. A pipe is read to its end even so.
pub fn decrypt_input(
    input: &mut (impl Read + AsRef<Input> + Send),
    range: Range<u64>,
    output: &mut (dyn Write + Send),
    options: &Options,
) -> Result<VersionId> {
    match (input.as_ref().place(), input.as_ref().seekable()) {
        (Some(place), _) => {
            let reader = open_reader(&place, Intent::Read, options)?;
            reader.copy_to(range, output).map(|_| reader.version())
        }
        (None, Some(file)) => {
            let reader = Reader::new(file, options)?;
            reader.copy_to(range, output).map(|_| reader.version())
        }
        (None, None) => decrypt(input, Window { output, range }, options),
    }
}

/// Checks every byte. In a pipe the first damage is an error, since nothing after it can be found.
pub fn verify_input(
    input: &mut (impl Read + AsRef<Input> + Send),
    options: &Options,
) -> Result<(VersionId, Report)> {
    fn verified(reader: Reader<impl Source>) -> Result<(VersionId, Report)> {
        Ok((reader.version(), reader.verify()?))
    }
    match (input.as_ref().place(), input.as_ref().seekable()) {
        (Some(place), _) => verified(open_reader(&place, Intent::Read, options)?),
        (None, Some(file)) => verified(Reader::new(file, options)?),
        (None, None) => Ok((decrypt(input, io::sink(), options)?, Report::default())),
    }
}

/// As [`salvage`], through any journal or log.
pub fn salvage_input(
    input: &Input,
    output: &mut (dyn Write + Send),
    options: &Options,
) -> Result<Report> {
    match (input.place(), input.seekable()) {
        (Some(place), _) => salvage_at(&place, output, options),
        (None, Some(file)) => salvage(file, output, options),
        (None, None) => Err(Error::invalid("a salvage needs a file, not a pipe")),
    }
}

/// The same for a file whose place is known.
pub fn salvage_at(
    place: &Place,
    output: &mut (dyn Write + Send),
    options: &Options,
) -> Result<Report> {
    salvage(to_salvage(&lock(place, Intent::Salvage, options)?, options)?, output, options)
}

/// Passes on one range of what is written.
struct Window<W> {
    output: W,
    /// Counted from the next byte to come.
    range: Range<u64>,
}

impl<W: Write> Write for Window<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (len, Range { start, end }) = (bytes.len() as u64, self.range.clone());
        self.output.write_all(&bytes[start.min(len) as usize..end.min(len) as usize])?;
        self.range = start.saturating_sub(len)..end.saturating_sub(len);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}
