//! Reading the fields of a header, and the errors that all formats share.

use std::ops::Range;

use bestiary_base::Diagnosis;
use bestiary_base::buffer::Buffer;
use bestiary_base::{Error, ErrorKind, Result};
use bestiary_file::Source;

/// Reads `len` bytes, which the caller has limited. `what` names them if they are missing.
pub(crate) fn fetch(source: &dyn Source, offset: u64, len: usize, what: &str) -> Result<Buffer> {
    let size = source.size()?;
    if offset.checked_add(len as u64).is_none_or(|end| end > size) {
        return Err(Error::cut_short(size, &format!("before the end of {what}")));
    }
    let mut bytes = Buffer::zeros(len);
    source.read_range(offset, &mut bytes)?;
    Ok(bytes)
}

/// Reads up to `len` bytes.
pub(crate) fn peek(source: &dyn Source, offset: u64, len: usize) -> Result<Buffer> {
    match source.size()?.saturating_sub(offset).min(len as u64) {
        0 => Ok(Buffer::default()),
        len => fetch(source, offset, len as usize, "itself"),
    }
}

/// The bytes at `at`, in a header that is known to be long enough.
pub(crate) fn field<const N: usize>(header: &[u8], at: usize) -> [u8; N] {
    *header[at..].first_chunk().expect("the header was measured")
}

pub(crate) fn be32(header: &[u8], at: usize) -> u32 {
    u32::from_be_bytes(field(header, at))
}

pub(crate) fn be64(header: &[u8], at: usize) -> u64 {
    u64::from_be_bytes(field(header, at))
}

/// A string that ends at a zero, fit to print.
pub(crate) fn text(field: &[u8]) -> String {
    field.split(|&byte| byte == 0).next().unwrap_or_default().escape_ascii().to_string()
}

/// What lies in `range` of some bytes that start at `offset`.
pub(crate) fn within<'a>(bytes: &'a [u8], offset: u64, range: &Range<u64>) -> &'a [u8] {
    let index = |at: u64| at.saturating_sub(offset).min(bytes.len() as u64) as usize;
    &bytes[index(range.start)..index(range.end.max(range.start))]
}

pub(crate) fn unsupported(what: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Unsupported, format!("{what} is not supported"))
}

/// For a separate header that would decrypt the input to garbage.
pub(crate) fn has_another_header() -> Error {
    Error::invalid("the input has a header of its own, and the one given is for other data")
}

pub(crate) fn over_limit(what: &str, actual: u64, limit: u64) -> Result<()> {
    if actual > limit {
        return Err(Error::new(
            ErrorKind::Limit,
            format!("{what} is {actual}, and the limit is {limit}"),
        ));
    }
    Ok(())
}
