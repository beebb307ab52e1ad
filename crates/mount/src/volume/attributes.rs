//! Sizes, modes, owners and times.

use std::fs::File;
use std::os::unix::fs::{MetadataExt, lchown};
use std::path::Path;
use std::time::SystemTime;

use bestiary::{Info, Result, sys};
use fuser::{FileAttr, FileType, INodeNo, TimeOrNow};
use rustix::fs::StatVfs;
use rustix::io::Errno;
use rustix::process::{getegid, geteuid};

use super::Volume;
use crate::backing::{self, NOW, UNCHANGED};
use crate::errors::{errno_of, refuse};
use crate::nodes::{Home, Id};
use crate::shared;

/// The size of a record, which is the cheapest amount to read or write.
const BLOCK: u32 = 64 << 10;

/// What a program asks to have changed.
#[derive(Clone, Copy)]
pub(crate) struct NewAttributes {
    pub(crate) len: Option<u64>,
    pub(crate) mode: Option<u32>,
    pub(crate) user: Option<u32>,
    pub(crate) group: Option<u32>,
    pub(crate) accessed: Option<TimeOrNow>,
    pub(crate) modified: Option<TimeOrNow>,
}

impl Volume {
    pub(crate) fn attributes(&self, id: Id) -> Result<FileAttr> {
        let _tree = shared(&self.tree);
        let result = self.describe(id);
        let mut nodes = self.nodes();
        let node = nodes.get(id)?;
        match (result, node.last_attributes) {
            // A program may still hold what has been removed, or has been put out of its reach.
            (Err(_), Some(last)) if node.home == Home::Gone => Ok(FileAttr { nlink: 0, ..last }),
            (Err(error), Some(last)) if node.opens > 0 && errno_of(&error) == Errno::ACCESS => {
                Ok(last)
            }
            (result, _) => result,
        }
    }

    pub(super) fn describe(&self, id: Id) -> Result<FileAttr> {
        let file = self.content(id)?;
        let content = shared(&file);
        let (mut attributes, path) = (self.backing_attributes(id)?, self.path(id)?);
        if attributes.kind == FileType::RegularFile {
            let stated = content.is_closed().then(|| stated(&path)).flatten();
            let finished = stated.as_ref().filter(|info| !info.in_update).and_then(|info| info.len);
            let len = content.len().ok().or(finished);
            // Where the length is known, the lock stays until it has been noted, so that no write comes between.
            let _content = len.map(|_| content);
            let verified = || self.reading(id, |content| content.len()).ok();
            // A file that is locked or damaged must still be listed, with the best size that there is.
            let last = || Some(self.nodes().get(id).ok()?.last_attributes?.size);
            let len = len.or_else(verified).or_else(|| stated?.len).or_else(last);
            attributes.size = len.unwrap_or(attributes.size);
            self.nodes().get(id)?.told_len = attributes.size;
        }
        attributes.blocks = attributes.size.div_ceil(512);
        self.nodes().get(id)?.last_attributes = Some(attributes);
        Ok(attributes)
    }

    fn backing_attributes(&self, id: Id) -> Result<FileAttr> {
        let mut nodes = self.nodes();
        let found = nodes.path(id)?.symlink_metadata()?;
        let node = nodes.get(id)?;
        let (mut mode, modified) = match &node.shown {
            Some(shown) => (shown.mode, shown.modified),
            None => (found.mode() & 0o7777, found.modified()?),
        };
        let mut owner = (found.uid(), found.gid());
        if node.home == Home::Wrapper || self.is_disk {
            mode = if node.home == Home::Wrapper { 0o500 } else { 0o400 };
            owner = (geteuid().as_raw(), getegid().as_raw());
        } else if FileType::from_std(found.file_type()) != Some(node.kind) {
            return refuse(Errno::STALE);
        }
        Ok(FileAttr {
            ino: INodeNo(id),
            size: found.len(),
            blocks: 0,
            atime: found.accessed()?,
            mtime: modified,
            // The backing file's moves at every commit, which `tar` and `git` would take for a change.
            ctime: modified,
            crtime: modified,
            kind: node.kind,
            perm: mode as u16,
            nlink: (node.home != Home::Orphan).into(),
            uid: owner.0,
            gid: owner.1,
            rdev: 0,
            blksize: BLOCK,
            flags: 0,
        })
    }

    pub(crate) fn set_attributes(&self, id: Id, new: NewAttributes) -> Result<FileAttr> {
        let _tree = shared(&self.tree);
        self.check_writable()?;
        if let Some(len) = new.len {
            self.resize(id, |_| len)?;
        }
        let mut nodes = self.nodes();
        let (path, node) = (nodes.path(id)?, nodes.get(id)?);
        if node.home == Home::Wrapper {
            return refuse(Errno::PERM);
        }
        if new.user.or(new.group).is_some() {
            lchown(&path, new.user, new.group)?;
        }
        if new.accessed.or(new.modified).is_some() {
            let stamp = |time| match time {
                Some(TimeOrNow::SpecificTime(time)) => sys::timespec_of(time),
                Some(TimeOrNow::Now) => Ok(NOW),
                None => Ok(UNCHANGED),
            };
            backing::set_times(&path, stamp(new.accessed)?, stamp(new.modified)?)?;
        }
        if let Some((shown, time)) = node.shown.as_mut().zip(new.modified) {
            shown.modified = match time {
                TimeOrNow::SpecificTime(time) => time,
                TimeOrNow::Now => SystemTime::now(),
            };
        }
        match new.mode {
            Some(_) if node.kind == FileType::Symlink => return refuse(Errno::OPNOTSUPP),
            Some(mode) => nodes.set_mode(id, &path, mode & 0o7777)?,
            None => {}
        }
        drop(nodes);
        self.describe(id)
    }

    /// The disk's own figures, less the space that the changes in memory will take.
    pub(crate) fn space(&self) -> Result<StatVfs> {
        let mut space = rustix::fs::statvfs(&self.base).map_err(std::io::Error::from)?;
        let claimed = self.nodes().budget.space().div_ceil(space.f_frsize.max(1));
        space.f_bfree = space.f_bfree.saturating_sub(claimed);
        space.f_bavail = space.f_bavail.saturating_sub(claimed);
        space.f_namemax = space.f_namemax.min(backing::LONGEST_NAME as u64);
        Ok(space)
    }
}

/// What a file says of itself. Its length is proved when it is opened, before any of it is read.
fn stated(path: &Path) -> Option<Info> {
    bestiary::inspect(File::open(path).ok()?).ok()
}
