//! Windows.

#![allow(unsafe_code, reason = "the standard library has no ACLs, free space or locks on a range")]

mod access;
mod call;
mod console;
mod dir;
mod file;
mod status;

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::windows::io::AsHandle;
use std::path::{Path, PathBuf};

pub use self::call::is_bad_sector;
pub(crate) use self::call::is_unsupported;
pub use self::console::at_console_event;
pub(crate) use self::dir::Dir;
pub(crate) use self::file::File;
pub use self::file::{read_exact_at, size_of_file};
pub(crate) use self::status::{status_at, status_of};

/// Standard input has no name here.
pub(crate) const STANDARD_INPUT_PATH: Option<&str> = None;

pub(crate) fn standard_input() -> io::Result<fs::File> {
    io::stdin().as_handle().try_clone_to_owned().map(fs::File::from)
}

pub(crate) fn standard_output() -> io::Result<fs::File> {
    io::stdout().as_handle().try_clone_to_owned().map(fs::File::from)
}

/// A file may be called by a short name too, and must have one journal whatever it is called.
pub(crate) fn spelled_out(path: &Path) -> PathBuf {
    fs::canonicalize(path).or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.into())
}

pub(crate) fn is_same_name(a: &OsStr, b: &OsStr) -> bool {
    a.to_string_lossy().to_uppercase() == b.to_string_lossy().to_uppercase()
}

/// How many handles work on many files may hold. There is no limit to speak of.
pub(crate) fn spare_descriptors() -> usize {
    usize::MAX
}

/// Pipes keep their length here.
pub(crate) fn widen_pipe(_: &fs::File) {}

/// The name that has these bytes, as nearly as this system can say it.
pub fn name_from_bytes(bytes: &[u8]) -> Cow<'_, OsStr> {
    Cow::Owned(String::from_utf8_lossy(bytes).into_owned().into())
}

/// Whether this system can give a file exactly this name, which has no zero and no `/`.
///
/// A backslash or a colon would lead to another folder or to a stream, and Windows drops a last dot or space.
pub fn is_possible_name(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|name| {
        !name.contains(|c| c < ' ' || r#"\:*?"<>|"#.contains(c)) && !name.ends_with(['.', ' '])
    })
}
