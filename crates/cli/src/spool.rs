//! Input that is gathered before a file is locked, since it may be slow to come.

use std::io::{self, Read, Seek};
use std::path::Path;

use bestiary::{Decryptor, Key, Options};

/// More than this goes to a temporary file.
const IN_MEMORY: usize = 8 << 20;

/// Reads all of `input`, and returns a reader of the same bytes. Meanwhile they
/// are in `folder`, in a file without a name, under a key that only this process has.
pub fn gather(input: impl Read + Send, folder: &Path) -> io::Result<impl Read> {
    let options = Options::new().credential(Key::generate()?);
    let mut spool = tempfile::spooled_tempfile_in(IN_MEMORY, folder);
    bestiary::encrypt(input, &mut spool, &options)?;
    spool.rewind()?;
    Ok(Decryptor::new(spool, &options)?)
}
