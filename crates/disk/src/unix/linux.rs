//! What only Linux has. `elsewhere.rs` stands in for it on other systems.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::num::NonZero;
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{
    self as sys, Advice, AtFlags, CWD, FallocateFlags, FileType, Mode, OFlags, RenameFlags,
    ResolveFlags,
};
use rustix::io::Result;
use rustix::process::{Resource, getrlimit};

pub(super) fn open_folder(at: BorrowedFd<'_>, path: &Path, flags: OFlags) -> Result<OwnedFd> {
    sys::openat(at, path, flags | OFlags::PATH, Mode::empty())
}

/// Opens a folder some way down, through no link. An older kernel or a sandbox may refuse.
pub(super) fn descend(at: BorrowedFd<'_>, path: &Path) -> Option<OwnedFd> {
    let (flags, how) =
        (OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, ResolveFlags::NO_SYMLINKS);
    sys::openat2(at, path, flags, Mode::empty(), how | ResolveFlags::BENEATH).ok()
}

/// A name that leads to what is open, wherever that has been moved. It serves the calls that take no
/// descriptor. Without `/proc` there is none.
pub(super) fn name_of(open: BorrowedFd<'_>) -> Option<PathBuf> {
    let name = PathBuf::from(format!("/proc/self/fd/{}", open.as_raw_fd()));
    let (found, ours) = (sys::stat(&name).ok()?, sys::fstat(open).ok()?);
    ((found.st_dev, found.st_ino) == (ours.st_dev, ours.st_ino)).then_some(name)
}

/// Has `change` change what is open, if that has such a name.
pub(super) fn through_handle(
    open: BorrowedFd<'_>,
    change: impl Fn(BorrowedFd<'_>, &Path, AtFlags) -> Result<()>,
) -> Option<Result<()>> {
    name_of(open).map(|name| change(CWD, &name, AtFlags::empty()))
}

/// The call that sets a mode always follows a link. So the file is pinned down first, unless `flags` allow that.
pub(super) fn set_mode(at: BorrowedFd<'_>, path: &Path, mode: Mode, flags: AtFlags) -> Result<()> {
    let change =
        |at: BorrowedFd<'_>, path: &Path, _| sys::chmodat(at, path, mode, AtFlags::empty());
    if flags.is_empty() {
        return change(at, path, flags);
    }
    let pinned =
        sys::openat(at, path, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?;
    if FileType::from_raw_mode(sys::fstat(&pinned)?.st_mode) == FileType::Symlink {
        return Ok(());
    }
    through_handle(pinned.as_fd(), change).unwrap_or_else(|| change(at, path, flags))
}

/// Creates a file that has no name until it is linked, and so vanishes with the process. Returns nothing
/// where that cannot be done: on FAT or NFS, say, or without `/proc`.
pub(super) fn create_nameless(folder: BorrowedFd<'_>, mode: Mode) -> Option<File> {
    let file =
        sys::openat(folder, ".", OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC, mode).ok()?;
    name_of(file.as_fd()).map(|_| file.into())
}

pub(super) fn rename_unless_taken(
    from: BorrowedFd<'_>,
    name: &OsStr,
    to: BorrowedFd<'_>,
    new: &OsStr,
) -> io::Result<()> {
    Ok(sys::renameat_with(from, name, to, new, RenameFlags::NOREPLACE)?)
}

pub(super) fn can_sync_volume(folder: &File) -> bool {
    // FUSE, 9P and the two kinds of SMB do not pass that call on to their servers.
    const DEAF: [u32; 4] = [0x6573_5546, 0x0102_1997, 0xff53_4d42, 0xfe53_4d42];
    sys::fstatfs(folder).is_ok_and(|disk| !DEAF.contains(&(disk.f_type as u32)))
}

#[allow(clippy::disallowed_methods, reason = "every other sync comes here")]
pub(super) fn sync_volume(folder: &File) -> io::Result<()> {
    Ok(sys::syncfs(folder)?)
}

pub(super) fn set_direct(file: &File, is_direct: bool) -> io::Result<()> {
    let mut flags = sys::fcntl_getfl(file)?;
    flags.set(OFlags::DIRECT, is_direct);
    Ok(sys::fcntl_setfl(file, flags)?)
}

pub(super) fn reserve(file: &File, range: Range<u64>) {
    // Ext4 and XFS. Others may write zeros for this, or stop compressing the file.
    const QUICK: [u32; 2] = [0xef53, 0x5846_5342];
    let (Ok(disk), len) = (sys::fstatfs(file), range.end - range.start) else { return };
    // The room may never be used, so it is taken only where nobody will miss it.
    let is_plentiful = disk.f_bavail.saturating_mul(disk.f_bsize as u64) / 32 >= len;
    // Passing the limit on a file's size raises a signal, which may end the process.
    let is_allowed = getrlimit(Resource::Fsize).current.is_none_or(|most| range.end <= most);
    if QUICK.contains(&(disk.f_type as u32)) && is_plentiful && is_allowed {
        _ = sys::fallocate(file, FallocateFlags::empty(), range.start, len);
    }
}

/// Has the system begin to write these bytes to the disk. That is what this advice does to dirty pages.
pub(super) fn start_writing_back(file: &File, range: Range<u64>) {
    _ = sys::fadvise(file, range.start, NonZero::new(range.end - range.start), Advice::DontNeed);
}

pub(super) fn start_reading(file: &File, range: Range<u64>) {
    // The system takes no more at a time than its own read-ahead, which may be this short.
    const STEP: u64 = 128 << 10;
    for at in range.clone().step_by(STEP as usize) {
        _ = sys::fadvise(file, at, NonZero::new(STEP.min(range.end - at)), Advice::WillNeed);
    }
}

/// Makes a pipe as long as any user may, so that its two ends seldom wait for each other. Anything else
/// is left alone.
pub(crate) fn widen_pipe(file: &File) {
    const LEN: usize = 1 << 20;
    if rustix::pipe::fcntl_getpipe_size(file).is_ok_and(|len| len < LEN) {
        _ = rustix::pipe::fcntl_setpipe_size(file, LEN);
    }
}
