//! Linux, macOS and the other Unix-like systems.

mod access;
mod dir;
mod file;
#[cfg_attr(not(target_os = "linux"), path = "elsewhere.rs")]
mod linux;
mod status;

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::process::{Resource, getrlimit};

pub(crate) use self::dir::Dir;
pub(crate) use self::file::File;
pub use self::file::{read_exact_at, size_of_file};
pub(crate) use self::linux::widen_pipe;
pub use self::status::is_bad_sector;
pub(crate) use self::status::{is_unsupported, status_at, status_of};

/// A name that leads to whatever standard input is.
pub(crate) const STANDARD_INPUT_PATH: Option<&str> = Some("/dev/stdin");

pub(crate) fn standard_input() -> io::Result<fs::File> {
    io::stdin().as_fd().try_clone_to_owned().map(fs::File::from)
}

pub(crate) fn standard_output() -> io::Result<fs::File> {
    io::stdout().as_fd().try_clone_to_owned().map(fs::File::from)
}

/// A name has no short form here.
pub(crate) fn spelled_out(path: &Path) -> PathBuf {
    path.into()
}

/// The name that has these bytes, as nearly as this system can say it.
pub fn name_from_bytes(bytes: &[u8]) -> Cow<'_, OsStr> {
    OsStr::from_bytes(bytes).into()
}

/// Whether this system can give a file exactly this name, which has no zero and no `/`.
pub fn is_possible_name(_: &[u8]) -> bool {
    true
}

pub(crate) fn is_same_name(a: &OsStr, b: &OsStr) -> bool {
    a == b
}

/// How many descriptors work on many files may hold, beside the few that any program has.
pub(crate) fn spare_descriptors() -> usize {
    let limit = getrlimit(Resource::Nofile).current.and_then(|limit| limit.try_into().ok());
    limit.unwrap_or(usize::MAX).saturating_sub(16)
}
