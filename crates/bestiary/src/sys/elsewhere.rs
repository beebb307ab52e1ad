//! The calls of `linux.rs` on every other system, where each refuses or does nothing.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::Path;

pub(crate) fn create_nameless(_folder: &Path, _private: bool) -> Option<File> {
    None
}

pub(crate) fn link(_file: &File, _name: &Path) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

pub(crate) fn set_nameless_mode(_file: &File, _mode: u32) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

pub(crate) fn most_nameless_files() -> usize {
    usize::MAX
}

pub(crate) fn set_direct(_file: &File, _is_direct: bool) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

pub(crate) fn reserve(_file: &File, _range: Range<u64>) {}

pub(crate) fn start_writing_back(_file: &File, _offset: u64, _len: u64) {}

/// Pipes keep their length here.
pub fn widen_pipe(_file: &File) {}
