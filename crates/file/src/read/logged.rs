//! Laying the changes in a log over plaintext on its way out.

use std::io::{self, Read, Write};
use std::ops::Range;

use super::Root;
use crate::format::overlay::{Origin, Overlay};
use crate::format::record::Unlocked;
use crate::patches::within;
use crate::side::log::Preamble;
use crate::{Error, Result, Source};

/// The changes in the good frames of a log, unless `root` shows that they are for another version.
/// Whatever is wrong is added to `faults`.
pub(super) fn salvage_log(
    log: &dyn Source,
    file: &Unlocked,
    root: Option<&Root>,
    faults: &mut Vec<Error>,
) -> Result<Option<Overlay>> {
    let verified = Preamble::read(log)?.map(|preamble| preamble.verify(log, file.keys.clone()));
    let verified = verified.transpose()?.flatten();
    let has_preamble = verified.is_some();
    // A torn id has zeros, and is no damage.
    let mut ids = verified.iter().flat_map(|log| log.base.id).zip(file.header.transaction);
    if ids.any(|(theirs, found)| found != theirs && found != 0) {
        faults
            .push(Error::damaged("the header does not have the log's id, so the log may be stale"));
    }
    // A preamble says nothing that the file does not. If it is made again wrongly, no frame holds.
    let remade = || {
        let (header, &Root { layout, salt: root_salt, .. }) = (file.header.clone(), root?);
        let proven = Unlocked::new(header.clone(), file.keys.clone()).ok()?;
        Some(Preamble { id: header.transaction, layout, root_salt, header }.sign(proven.into()).0)
    };
    let frames = match verified.or_else(remade) {
        Some(start) if root.is_some_and(|root| root.salt != start.base.root_salt) => {
            faults.push(Error::damaged(
                "the log is for another version of the file, and is left out",
            ));
            return Ok(None);
        }
        start => start.map(|mut start| start.replay(log)).transpose()?,
    };
    let (overlay, damage) = frames.map_or((None, None), |frames| (frames.overlay, frames.damage));
    if !has_preamble {
        let outcome = if overlay.is_some() { "" } else { ", so its changes are lost" };
        faults.push(Error::damaged(format!("the start of the log is damaged{outcome}")));
    }
    faults.extend(damage);
    Ok(overlay)
}

/// Writes a range of the plaintext, and has `base` write the pieces that the log leaves as they were.
pub(super) fn write_through<W: Write>(
    overlay: &Overlay,
    range: Range<u64>,
    output: &mut W,
    mut base: impl FnMut(Range<u64>, &mut W) -> Result<()>,
) -> Result<()> {
    overlay.pieces(range).try_for_each(|(piece, origin)| match origin {
        Origin::Base => base(piece, output),
        Origin::Zeros => write_zeros(piece, output),
        Origin::Log(bytes) => Ok(output.write_all(bytes)?),
    })
}

fn write_zeros(range: Range<u64>, output: &mut impl Write) -> Result<()> {
    io::copy(&mut io::repeat(0).take(range.end - range.start), output)?;
    Ok(())
}

/// Takes the plaintext of a log's base from its first byte, and passes on what the log makes of that.
pub(super) struct Overlaid<'a, W> {
    overlay: &'a Overlay,
    output: W,
    done: u64,
}

impl<'a, W: Write> Overlaid<'a, W> {
    pub(super) fn new(overlay: &'a Overlay, output: W) -> Self {
        Self { overlay, output, done: 0 }
    }

    /// Writes the rest, with zeros for any of the base that never came. Returns the range of that.
    pub(super) fn finish(mut self) -> Result<Range<u64>> {
        write_through(self.overlay, self.done..self.overlay.len, &mut self.output, write_zeros)?;
        self.output.flush()?;
        Ok(self.done..self.overlay.kept)
    }
}

impl<W: Write> Write for Overlaid<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (start, end) = (self.done, self.overlay.kept.min(self.done + bytes.len() as u64));
        write_through(self.overlay, start..end, &mut self.output, |piece, output| {
            Ok(output.write_all(&bytes[within(&piece, start)])?)
        })?;
        self.done = end;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}
