//! What the system's answers and errors mean.

use std::fs;
use std::io;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::fs::{AtFlags, CWD, FileType, Stat};
use rustix::io::Errno;

use crate::status::{Kind, Status};

/// Whether this is how a disk reports a sector that it cannot read.
pub fn is_bad_sector(error: &io::Error) -> bool {
    Errno::from_io_error(error) == Some(Errno::IO)
}

/// Whether the file system has no such operation. The first two names are one number on Linux alone.
pub(crate) fn is_unsupported(error: &io::Error) -> bool {
    let codes = [Errno::NOTSUP, Errno::OPNOTSUPP, Errno::NOSYS, Errno::INVAL];
    Errno::from_io_error(error).is_some_and(|code| codes.contains(&code))
}

pub(super) fn kind_of(file_type: FileType) -> Kind {
    match file_type {
        FileType::RegularFile => Kind::File,
        FileType::Directory => Kind::Folder,
        FileType::Symlink => Kind::Link,
        FileType::BlockDevice => Kind::Disk,
        FileType::CharacterDevice => Kind::Device,
        FileType::Socket => Kind::Socket,
        _ => Kind::Pipe,
    }
}

fn time(seconds: i64, nanoseconds: u64) -> SystemTime {
    crate::time::join(seconds, nanoseconds as u32).unwrap_or(UNIX_EPOCH)
}

#[allow(
    clippy::unnecessary_cast,
    reason = "the types of these fields differ from system to system"
)]
pub(super) fn status(found: Stat) -> Status {
    Status {
        kind: kind_of(FileType::from_raw_mode(found.st_mode as _)),
        len: found.st_size as u64,
        allocated: (found.st_blocks as u64).saturating_mul(512),
        links: found.st_nlink as u64,
        mode: found.st_mode as u32 & 0o7777,
        owner: (found.st_uid, found.st_gid),
        accessed: time(found.st_atime as i64, found.st_atime_nsec as u64),
        modified: time(found.st_mtime as i64, found.st_mtime_nsec as u64),
        changed: time(found.st_ctime as i64, found.st_ctime_nsec as u64),
        id: Some((found.st_dev as u64, found.st_ino as u64)),
    }
}

pub(crate) fn status_of(file: &fs::File) -> io::Result<Status> {
    Ok(status(rustix::fs::fstat(file)?))
}

pub(crate) fn status_at(path: &Path, follows_link: bool) -> io::Result<Status> {
    let flags = if follows_link { AtFlags::empty() } else { AtFlags::SYMLINK_NOFOLLOW };
    Ok(status(rustix::fs::statat(CWD, path, flags)?))
}
