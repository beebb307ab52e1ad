//! What only Linux has. `elsewhere.rs` stands in for it on other systems.

use std::fs::File;
use std::io;
use std::num::NonZero;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use rustix::fs::{Advice, AtFlags, CWD, FallocateFlags, Mode, OFlags};
use rustix::process::{Resource, getrlimit};

use super::os::{status_at, status_of};

/// The name by which a process without privileges can link a file that it has open.
fn name_in_proc(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// Creates a file in `folder` that has no name until [`link`], and so vanishes with the process.
/// Returns nothing where that cannot be done: on FAT or NFS, say, or without `/proc`.
pub(crate) fn create_nameless(folder: &Path, private: bool) -> Option<File> {
    let mode = Mode::from_raw_mode(if private { 0o600 } else { 0o666 });
    let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(folder, flags, mode).ok()?);
    let found = status_at(&name_in_proc(&file), true).ok()?;
    found.is_same_file(&status_of(&file).ok()?).then_some(file)
}

/// Gives a nameless file a name, and fails with `AlreadyExists` if that is taken.
pub(crate) fn link(file: &File, name: &Path) -> io::Result<()> {
    Ok(rustix::fs::linkat(CWD, name_in_proc(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
}

pub(crate) fn set_nameless_mode(file: &File, mode: u32) -> io::Result<()> {
    Ok(rustix::fs::fchmod(file, Mode::from_raw_mode(mode))?)
}

/// How many nameless files may be held at once, which leaves the program most of its descriptors. More than
/// 256 cost more, in the growth of the kernel's table, than they save in syncs.
pub(crate) fn most_nameless_files() -> usize {
    getrlimit(Resource::Nofile)
        .current
        .map_or(256, |limit| (limit.saturating_sub(16) / 4).min(256) as usize)
}

/// Has writes go past the page cache, or through it again.
pub(crate) fn set_direct(file: &File, is_direct: bool) -> io::Result<()> {
    let mut flags = rustix::fs::fcntl_getfl(file)?;
    flags.set(OFlags::DIRECT, is_direct);
    Ok(rustix::fs::fcntl_setfl(file, flags)?)
}

/// Extends a file over `range`, if that can be done at once. Direct writes that extend a file must take
/// turns, and those within it need not. A failure is left for the writes to meet.
pub(crate) fn reserve(file: &File, range: Range<u64>) {
    // Ext4 and XFS. Others may write zeros for this, or stop compressing the file.
    const QUICK: [u32; 2] = [0xef53, 0x5846_5342];
    let (Ok(disk), len) = (rustix::fs::fstatfs(file), range.end - range.start) else { return };
    // The room may never be used, so it is taken only where nobody will miss it.
    let is_plentiful = disk.f_bavail.saturating_mul(disk.f_bsize as u64) / 32 >= len;
    // Passing the limit on a file's size raises a signal, which may end the process.
    let is_allowed = getrlimit(Resource::Fsize).current.is_none_or(|most| range.end <= most);
    if QUICK.contains(&(disk.f_type as u32)) && is_plentiful && is_allowed {
        _ = rustix::fs::fallocate(file, FallocateFlags::empty(), range.start, len);
    }
}

/// Has the system begin to write these bytes to the disk. That is what this advice does to dirty pages.
pub(crate) fn start_writing_back(file: &File, offset: u64, len: u64) {
    _ = rustix::fs::fadvise(file, offset, NonZero::new(len), Advice::DontNeed);
}

/// Makes a pipe as long as any user may, so that its two ends seldom wait for each other. Anything else
/// is left alone.
pub fn widen_pipe(file: &File) {
    const LEN: usize = 1 << 20;
    if rustix::pipe::fcntl_getpipe_size(file).is_ok_and(|len| len < LEN) {
        _ = rustix::pipe::fcntl_setpipe_size(file, LEN);
    }
}
