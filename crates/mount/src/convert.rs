//! Our types as FUSE has them, and back.

use bestiary_base::Error;
use bestiary_disk::{Kind, Status, Time};
use bestiary_tree::mount::{Id, errno_of};
use fuser::{Errno, FileAttr, FileType, INodeNo, TimeOrNow};

/// The size of a record, which is the cheapest amount to read or write.
const BLOCK: u32 = 64 << 10;

pub(crate) fn errno(error: Error) -> Errno {
    Errno::from_i32(errno_of(&error).raw_os_error())
}

pub(crate) fn file_type(kind: Kind) -> FileType {
    match kind {
        Kind::File => FileType::RegularFile,
        Kind::Folder => FileType::Directory,
        Kind::Link => FileType::Symlink,
        Kind::Disk => FileType::BlockDevice,
        Kind::Device => FileType::CharDevice,
        Kind::Socket => FileType::Socket,
        Kind::Pipe => FileType::NamedPipe,
    }
}

/// What `mknod` is asked to make.
pub(crate) fn kind_of_mode(mode: u32) -> Kind {
    use rustix::fs::FileType;
    match FileType::from_raw_mode(mode) {
        FileType::RegularFile => Kind::File,
        FileType::Fifo => Kind::Pipe,
        FileType::Socket => Kind::Socket,
        _ => Kind::Device,
    }
}

pub(crate) fn time(time: TimeOrNow) -> Time {
    match time {
        TimeOrNow::SpecificTime(time) => Time::At(time),
        TimeOrNow::Now => Time::Now,
    }
}

pub(crate) fn attributes(id: Id, status: Status) -> FileAttr {
    FileAttr {
        ino: INodeNo(id),
        size: status.len,
        blocks: status.allocated.div_ceil(512),
        atime: status.accessed,
        mtime: status.modified,
        ctime: status.changed,
        crtime: status.modified,
        kind: file_type(status.kind),
        perm: status.mode as u16,
        nlink: status.links as u32,
        uid: status.owner.0,
        gid: status.owner.1,
        rdev: 0,
        blksize: BLOCK,
        flags: 0,
    }
}

/// For a name in a listing that cannot be looked up. The kernel is not to keep these.
pub(crate) fn unknown(id: Id, kind: Kind) -> FileAttr {
    attributes(id, Status::of_kind(kind))
}
