//! An unlocked disk, read at any offset.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use bestiary_base::Diagnosis;
use bestiary_base::buffer::Buffer;
use bestiary_base::{Error, Result, pipeline};
use bestiary_file::Source;

use crate::bytes::within;
use crate::options::{Stage, Work};
use crate::sectors::{Layer, UNIT};

/// What one thread takes at a time. It stays in that core's cache.
const PIECE: usize = 256 << 10;

/// Where a disk's data lies in its container.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub(crate) offset: u64,
    pub(crate) len: u64,
    pub(crate) sector_size: usize,
    /// The number of the first sector.
    pub(crate) first: u64,
}

/// The plaintext of a LUKS or VeraCrypt volume. **Nothing authenticates it.**
pub struct Disk {
    pub(crate) source: Arc<dyn Source>,
    pub(crate) extent: Extent,
    /// In the order of decryption.
    pub(crate) layers: Vec<Layer>,
    pub(crate) work: Work,
}

impl std::fmt::Debug for Disk {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Disk { ... }")
    }
}

impl Disk {
    /// The whole sectors that cover `range`, if the container has them all.
    fn covering(&self, range: &Range<u64>) -> Result<Range<u64>> {
        let (sector, size) = (self.extent.sector_size as u64, self.source.size()?);
        let present = size.saturating_sub(self.extent.offset) / sector * sector;
        if range.end > present {
            return Err(Error::cut_short(
                size,
                &format!("so only the first {present} bytes of its data can be read"),
            )
            .with_hint("ask for a range that ends there"));
        }
        Ok(range.start / sector * sector..range.end.next_multiple_of(sector))
    }

    fn read_sectors(&self, at: u64, sectors: &mut [u8]) -> io::Result<()> {
        self.source.read_range(self.extent.offset + at, sectors)?;
        let number = self.extent.first.wrapping_add(at / UNIT as u64);
        self.layers
            .iter()
            .for_each(|layer| layer.decrypt(number, self.extent.sector_size, sectors));
        Ok(())
    }

    pub(crate) fn copy_to(&self, range: Range<u64>, output: &mut (dyn Write + Send)) -> Result<()> {
        let range = range.start..range.end.min(self.extent.len);
        if range.is_empty() {
            return Ok(());
        }
        let sectors = self.covering(&range)?;
        let mut starts = sectors.clone().step_by(PIECE);
        let plan = |(at, bytes): &mut (u64, Buffer)| {
            let Some(start) = starts.next() else { return Ok(false) };
            *at = start;
            bytes.resize((sectors.end - start).min(PIECE as u64) as usize);
            Ok(true)
        };
        let decrypt = |(at, bytes): &mut (u64, Buffer)| Ok(self.read_sectors(*at, bytes)?);
        let mut done = 0;
        let write = |(at, bytes): &mut (u64, Buffer)| {
            let wanted = within(bytes, *at, &range);
            output.write_all(wanted)?;
            done += wanted.len() as u64;
            self.work.report(Stage::Copying, done, range.end - range.start)
        };
        pipeline::run(pipeline::threads_for(self.work.threads, PIECE), plan, decrypt, write)
    }
}

impl Source for Disk {
    fn size(&self) -> io::Result<u64> {
        Ok(self.extent.len)
    }

    fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let end = offset.checked_add(buffer.len() as u64).filter(|&end| end <= self.extent.len);
        let range = offset..end.ok_or(io::ErrorKind::UnexpectedEof)?;
        let sectors = self.covering(&range)?;
        if sectors == range {
            return self.read_sectors(offset, buffer);
        }
        let mut bytes = Buffer::zeros((sectors.end - sectors.start) as usize);
        self.read_sectors(sectors.start, &mut bytes)?;
        buffer.copy_from_slice(within(&bytes, sectors.start, &range));
        Ok(())
    }
}
