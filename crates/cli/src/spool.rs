//! Input that is gathered before a file is locked, since it may be slow to come.

use std::io::Read;

use bestiary::{Key, Options, Reader, Result};
use bestiary_disk::{Appender, File};

/// Reads all of `input`, and returns a reader of the same bytes. Meanwhile they are in `scratch`, under a key
/// that only this process has.
pub fn gather(input: impl Read + Send, scratch: File) -> Result<impl Read> {
    let options = Options::new().credential(Key::generate()?);
    bestiary::encrypt(input, Appender(&scratch, 0), &options)?;
    Reader::new(scratch, &options)
}
