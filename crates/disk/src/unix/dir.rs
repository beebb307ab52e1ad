//! A folder, as a descriptor that every call is relative to.

use std::ffi::{OsStr, OsString};
use std::fs::TryLockError;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::time::UNIX_EPOCH;

use rustix::fs::{
    self as sys, AtFlags, CWD, FileType, Gid, Mode, OFlags, Timespec, Timestamps, UTIME_NOW,
    UTIME_OMIT, Uid,
};
use rustix::io::Errno;
use rustix::process::geteuid;

use super::access::Original;
use super::file::File;
use super::linux;
use super::status::{is_unsupported, kind_of, status};
use crate::backend::{self, Access, Heir, Link, Time, of_same_kind};
use crate::status::{Kind, Space, Status};

/// It may give no right but to look names up, since a folder can be written without being readable.
pub(crate) struct Dir(OwnedFd);

fn mode_of(bits: u32) -> Mode {
    Mode::from_raw_mode(bits as _)
}

fn new_mode(private: bool) -> Mode {
    mode_of(if private { 0o600 } else { 0o666 })
}

fn timespec(time: Option<Time>) -> io::Result<Timespec> {
    let since_epoch = match time {
        None => return Ok(Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT }),
        Some(Time::Now) => return Ok(Timespec { tv_sec: 0, tv_nsec: UTIME_NOW }),
        Some(Time::At(time)) => time.duration_since(UNIX_EPOCH),
    };
    let before =
        |time: std::time::SystemTimeError| Timespec::try_from(time.duration()).map(|time| -time);
    since_epoch.map_or_else(before, Timespec::try_from).map_err(io::Error::other)
}

impl Dir {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(linux::open_folder(CWD, path, OFlags::DIRECTORY | OFlags::CLOEXEC)?))
    }

    fn open_with(&self, name: &OsStr, flags: OFlags, mode: Mode) -> rustix::io::Result<OwnedFd> {
        let flags = flags | OFlags::CLOEXEC | OFlags::NOCTTY;
        let open = |name: &Path, flags| {
            rustix::io::retry_on_intr(|| sys::openat(&self.0, name, flags, mode))
        };
        if !name.is_empty() {
            return open(name.as_ref(), flags | OFlags::NOFOLLOW);
        }
        // Looking `.` up takes a permission that a readable folder may lack.
        open(".".as_ref(), flags).or_else(|error| {
            linux::name_of(self.0.as_fd()).map_or(Err(error), |itself| open(&itself, flags))
        })
    }

    /// Has `change` change the attributes of a name. For the folder itself `.` would not do, since looking
    /// that up takes a permission that it may lack.
    fn changing(
        &self,
        name: &OsStr,
        change: impl Fn(BorrowedFd<'_>, &Path, AtFlags) -> rustix::io::Result<()>,
    ) -> io::Result<()> {
        if name.is_empty() {
            return Ok(linux::through_handle(self.0.as_fd(), &change)
                .unwrap_or_else(|| change(self.0.as_fd(), ".".as_ref(), AtFlags::empty()))?);
        }
        Ok(change(self.0.as_fd(), name.as_ref(), AtFlags::SYMLINK_NOFOLLOW)?)
    }

    fn rename_unless_taken(&self, name: &OsStr, to: &Self, new: &OsStr) -> io::Result<()> {
        let is_lacking = |error: &io::Error| {
            is_unsupported(error)
                || matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::PermissionDenied)
        };
        match linux::rename_unless_taken(self.0.as_fd(), name, to.0.as_fd(), new) {
            Err(error) if is_lacking(&error) => {}
            renamed => return renamed,
        }
        match sys::linkat(&self.0, name, &to.0, new, AtFlags::empty()).map_err(io::Error::from) {
            Err(error) if is_lacking(&error) => self.rename_over_placeholder(name, to, new),
            linked => linked.map(|()| drop(backend::Dir::remove(self, name))),
        }
    }

    /// For a file system such as exFAT, which has neither hard links nor a rename that refuses to
    /// replace. An empty file holds the name for a moment.
    fn rename_over_placeholder(&self, name: &OsStr, to: &Self, new: &OsStr) -> io::Result<()> {
        // The lock makes other programs wait for the real file.
        let placeholder = backend::Dir::create(to, new, false)?;
        // Just before it was locked, one of them may have taken it for an empty file of its own.
        if matches!(placeholder.try_lock(true), Err(TryLockError::WouldBlock))
            || placeholder.size()? > 0
        {
            return Err(ErrorKind::AlreadyExists.into());
        }
        Ok(sys::renameat(&self.0, name, &to.0, new)
            .inspect_err(|_| drop(backend::Dir::remove(to, new)))?)
    }
}

impl backend::Dir for Dir {
    fn status(&self, name: &OsStr) -> io::Result<Status> {
        Ok(status(match name.is_empty() {
            true => sys::fstat(&self.0)?,
            false => sys::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW)?,
        }))
    }

    fn list(&self) -> io::Result<Vec<(OsString, Kind)>> {
        let mut entries = Vec::new();
        for entry in sys::Dir::new(self.open_with("".as_ref(), OFlags::RDONLY, Mode::empty())?)? {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            let kind = match entry.file_type() {
                _ if name == "." || name == ".." => continue,
                // If the name has gone meanwhile, whoever uses it finds that out.
                FileType::Unknown => self.status(name).map_or(Kind::File, |found| found.kind),
                known => kind_of(known),
            };
            entries.push((name.into(), kind));
        }
        Ok(entries)
    }

    fn space(&self) -> io::Result<Space> {
        let found = sys::fstatvfs(&self.0)?;
        let free = if geteuid().is_root() { found.f_bfree } else { found.f_bavail };
        Ok(Space {
            total: found.f_blocks.saturating_mul(found.f_frsize),
            free: free.saturating_mul(found.f_frsize),
            block: found.f_frsize,
            files: found.f_files,
            free_files: found.f_ffree,
            longest_name: found.f_namemax,
        })
    }

    fn read_link(&self, name: &OsStr) -> io::Result<Link> {
        let text = sys::readlinkat(&self.0, name, Vec::new())?;
        Ok(Link { text: OsString::from_vec(text.into_bytes()).into(), is_to_folder: false })
    }

    fn belongs_to_owner_or_user(&self, name: &OsStr, of: &OsStr) -> io::Result<bool> {
        let (owner, _) = self.status(name)?.owner;
        Ok(owner == geteuid().as_raw() || owner == self.status(of)?.owner.0)
    }

    fn open_dir(&self, name: &OsStr) -> io::Result<Box<dyn backend::Dir>> {
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        Ok(Box::new(Self(linux::open_folder(self.0.as_fd(), name.as_ref(), flags)?)))
    }

    fn open(&self, name: &OsStr, access: Access) -> io::Result<Box<dyn backend::File>> {
        let flags = if access == Access::Write { OFlags::RDWR } else { OFlags::RDONLY };
        let opened = match self.open_with(name, flags | OFlags::NONBLOCK, Mode::empty()) {
            // A file server has a lease on the file, and is giving that up.
            Err(Errno::WOULDBLOCK) => self.open_with(name, flags, Mode::empty()),
            opened => opened,
        };
        Ok(Box::new(File(opened?.into())))
    }

    fn create(&self, name: &OsStr, private: bool) -> io::Result<Box<dyn backend::File>> {
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL;
        Ok(Box::new(File(self.open_with(name, flags, new_mode(private))?.into())))
    }

    fn create_scratch(&self, spare_name: &OsStr) -> io::Result<Box<dyn backend::File>> {
        self.create(spare_name, true).inspect(|_| drop(self.remove(spare_name)))
    }

    fn create_dir(&self, name: &OsStr, mode: u32) -> io::Result<()> {
        Ok(sys::mkdirat(&self.0, name, mode_of(mode))?)
    }

    fn create_link(&self, name: &OsStr, link: &Link) -> io::Result<()> {
        Ok(sys::symlinkat(&link.text, &self.0, name)?)
    }

    fn rename(
        &self,
        name: &OsStr,
        to: &dyn backend::Dir,
        new: &OsStr,
        replace: bool,
    ) -> io::Result<()> {
        let to: &Self = of_same_kind(to)?;
        if replace {
            Ok(sys::renameat(&self.0, name, &to.0, new)?)
        } else {
            self.rename_unless_taken(name, to, new)
        }
    }

    fn remove(&self, name: &OsStr) -> io::Result<()> {
        Ok(sys::unlinkat(&self.0, name, AtFlags::empty())?)
    }

    fn remove_dir(&self, name: &OsStr) -> io::Result<()> {
        Ok(sys::unlinkat(&self.0, name, AtFlags::REMOVEDIR)?)
    }

    fn set_mode(&self, name: &OsStr, mode: u32) -> io::Result<()> {
        let changed =
            self.changing(name, |at, path, flags| linux::set_mode(at, path, mode_of(mode), flags));
        let is_ours = || self.status(name).is_ok_and(|found| found.owner.0 == geteuid().as_raw());
        match changed {
            // FAT has no permissions to set.
            Err(error) if is_unsupported(&error) => Ok(()),
            Err(error) if Errno::from_io_error(&error) == Some(Errno::PERM) && is_ours() => Ok(()),
            changed => changed,
        }
    }

    fn set_times(
        &self,
        name: &OsStr,
        accessed: Option<Time>,
        modified: Option<Time>,
    ) -> io::Result<()> {
        let times =
            Timestamps { last_access: timespec(accessed)?, last_modification: timespec(modified)? };
        self.changing(name, |at, path, flags| sys::utimensat(at, path, &times, flags))
    }

    fn bequeath(&self, name: &OsStr, to: &dyn backend::File, heir: Heir) -> io::Result<()> {
        let opened = self.open_with(name, OFlags::RDONLY | OFlags::NONBLOCK, Mode::empty());
        let unreadable = || linux::name_of(self.0.as_fd()).map(|folder| folder.join(name));
        let original =
            Original::new(self.status(name)?, opened.map(Into::into).map_err(|_| unreadable()));
        original.bequeath(&of_same_kind::<File>(to)?.0, heir)
    }

    fn descend(&self, path: &Path) -> Option<Box<dyn backend::Dir>> {
        linux::descend(self.0.as_fd(), path).map(|dir| Box::new(Self(dir)) as _)
    }

    fn create_nameless(&self, private: bool) -> Option<Box<dyn backend::File>> {
        linux::create_nameless(self.0.as_fd(), new_mode(private))
            .map(|file| Box::new(File(file)) as _)
    }

    fn give_name(&self, file: &dyn backend::File, name: &OsStr) -> io::Result<()> {
        let from =
            linux::name_of(of_same_kind::<File>(file)?.0.as_fd()).ok_or(ErrorKind::Unsupported)?;
        Ok(sys::linkat(CWD, from, &self.0, name, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn set_owner(&self, name: &OsStr, user: Option<u32>, group: Option<u32>) -> io::Result<()> {
        let (user, group) = (user.map(Uid::from_raw), group.map(Gid::from_raw));
        self.changing(name, |at, path, flags| sys::chownat(at, path, user, group, flags))
    }
}

#[test]
fn a_name_can_be_claimed_without_hard_links() {
    let folder = tempfile::tempdir().unwrap();
    let dir = Dir::open(folder.path()).unwrap();
    let rename = |text: &str| {
        std::fs::write(folder.path().join("new"), text).unwrap();
        dir.rename_over_placeholder("new".as_ref(), &dir, "out".as_ref())
    };
    rename("first").unwrap();
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1);
    assert_eq!(rename("second").unwrap_err().kind(), ErrorKind::AlreadyExists);
    assert_eq!(std::fs::read(folder.path().join("out")).unwrap(), b"first");
}
