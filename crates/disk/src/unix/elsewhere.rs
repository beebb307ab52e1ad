//! The calls of `linux.rs` on every other system, where most refuse or do nothing.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{self as sys, AtFlags, FileType, Mode, OFlags};
use rustix::io::Result;

use crate::backend::unsupported;

pub(super) fn open_folder(at: BorrowedFd<'_>, path: &Path, flags: OFlags) -> Result<OwnedFd> {
    let open = |access| sys::openat(at, path, flags | access, Mode::empty());
    match open(OFlags::RDONLY) {
        // Older systems do not know this flag, so it is only for a folder that may not be read.
        #[cfg(any(target_vendor = "apple", target_os = "freebsd"))]
        Err(rustix::io::Errno::ACCESS) => open(OFlags::from_bits_retain(libc::O_SEARCH as _)),
        opened => opened,
    }
}

pub(super) fn descend(_: BorrowedFd<'_>, _: &Path) -> Option<OwnedFd> {
    None
}

pub(super) fn name_of(_: BorrowedFd<'_>) -> Option<PathBuf> {
    None
}

pub(super) fn through_handle(
    _: BorrowedFd<'_>,
    _: impl Fn(BorrowedFd<'_>, &Path, AtFlags) -> Result<()>,
) -> Option<Result<()>> {
    None
}

pub(super) fn set_mode(at: BorrowedFd<'_>, path: &Path, mode: Mode, flags: AtFlags) -> Result<()> {
    match FileType::from_raw_mode(sys::statat(at, path, flags)?.st_mode) {
        FileType::Symlink => Ok(()),
        _ => sys::chmodat(at, path, mode, flags),
    }
}

pub(super) fn create_nameless(_: BorrowedFd<'_>, _: Mode) -> Option<File> {
    None
}

pub(super) fn rename_unless_taken(
    _: BorrowedFd<'_>,
    _: &OsStr,
    _: BorrowedFd<'_>,
    _: &OsStr,
) -> io::Result<()> {
    unsupported()
}

pub(super) fn can_sync_volume(_: &File) -> bool {
    false
}

pub(super) fn sync_volume(_: &File) -> io::Result<()> {
    unsupported()
}

pub(super) fn set_direct(_: &File, _: bool) -> io::Result<()> {
    unsupported()
}

pub(super) fn reserve(_: &File, _: Range<u64>) {}

pub(super) fn start_writing_back(_: &File, _: Range<u64>) {}

pub(crate) fn widen_pipe(_: &File) {}

pub(super) fn start_reading(_: &File, _: Range<u64>) {}
