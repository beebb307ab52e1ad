//! A folder. Windows has no documented calls that are relative to a handle. But while a folder is open, and
//! not shared for deletion, neither it nor any around it can be renamed, and so its path stays true.

use std::ffi::{OsStr, OsString};
use std::fs::{self, FileTimes};
use std::io::{self, ErrorKind};
use std::os::windows::fs::{FileTypeExt, OpenOptionsExt, symlink_dir, symlink_file};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::time::{Duration, Instant, SystemTime};

use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_DELETE_ON_CLOSE, FILE_FLAG_OPEN_REPARSE_POINT,
    FILE_SHARE_READ, FILE_SHARE_WRITE, FILE_TRAVERSE, FILE_WRITE_ATTRIBUTES, GetDiskFreeSpaceExW,
    MoveFileExW,
};

use super::access;
use super::call::{checked, is_among, wide};
use super::file::File;
use super::status::{kind_of, status_at};
use crate::backend::{self, Access, Heir, Link, Time, of_same_kind};
use crate::status::{Kind, Space, Status};

pub(crate) struct Dir {
    path: PathBuf,
    /// Nothing, for a folder that we may pass through and not open.
    _pin: Option<fs::File>,
}

fn is_link_to_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.file_type().is_symlink_dir())
}

/// Sets or clears a file's read-only flag, which is the only mode here. Returns whether that changed it.
fn set_read_only(path: &Path, read_only: bool) -> io::Result<bool> {
    let found = path.symlink_metadata()?;
    let mut permissions = found.permissions();
    if !found.is_file() || permissions.readonly() == read_only {
        return Ok(false);
    }
    permissions.set_readonly(read_only);
    fs::set_permissions(path, permissions).map(|()| true)
}

fn move_unless_taken(from: &Path, to: &Path) -> io::Result<()> {
    let (from, to) = (wide(from)?, wide(to)?);
    // SAFETY: both names end in a zero.
    checked(unsafe { MoveFileExW(from.as_ptr(), to.as_ptr(), 0) })
}

/// Keeps trying for two seconds, since a virus scanner, or a program that is waiting for the lock, may
/// have the target open for a moment.
fn move_over(from: &Path, to: &Path) -> io::Result<()> {
    let start = Instant::now();
    loop {
        match fs::rename(from, to) {
            Err(error) if is_among(&error, &[ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION]) => {
                if start.elapsed() > Duration::from_secs(2) {
                    let message = format!("{error}; another program may have the file open");
                    return Err(io::Error::new(error.kind(), message));
                }
                std::thread::sleep(Duration::from_millis(3));
            }
            moved => return moved,
        }
    }
}

impl Dir {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        Self::pinned(fs::canonicalize(path)?)
    }

    fn pinned(path: PathBuf) -> io::Result<Self> {
        let mut options = fs::File::options();
        options.access_mode(FILE_TRAVERSE).share_mode(FILE_SHARE_READ | FILE_SHARE_WRITE);
        let _pin = options
            .custom_flags(FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT)
            .open(&path)
            .ok();
        match status_at(&path, false)?.kind {
            Kind::Folder => Ok(Self { path, _pin }),
            _ => Err(ErrorKind::NotADirectory.into()),
        }
    }

    /// In a path of this form, `..` takes the last name off.
    fn of(&self, name: &OsStr) -> PathBuf {
        if name.is_empty() { self.path.clone() } else { self.path.join(name) }
    }
}

impl backend::Dir for Dir {
    fn status(&self, name: &OsStr) -> io::Result<Status> {
        status_at(&self.of(name), false)
    }

    fn list(&self) -> io::Result<Vec<(OsString, Kind)>> {
        let described = |entry: fs::DirEntry| Ok((entry.file_name(), kind_of(entry.file_type()?)));
        fs::read_dir(&self.path)?.map(|entry| described(entry?)).collect()
    }

    fn space(&self) -> io::Result<Space> {
        // A share's name must end in a separator.
        let (name, mut space) = (wide(&self.path.join(""))?, Space::default());
        // SAFETY: `name` ends in a zero, two results can be written, and the third is optional.
        checked(unsafe {
            GetDiskFreeSpaceExW(name.as_ptr(), &mut space.free, &mut space.total, null_mut())
        })?;
        Ok(space)
    }

    fn read_link(&self, name: &OsStr) -> io::Result<Link> {
        let path = self.of(name);
        Ok(Link { text: fs::read_link(&path)?, is_to_folder: is_link_to_folder(&path) })
    }

    fn belongs_to_owner_or_user(&self, name: &OsStr, of: &OsStr) -> io::Result<bool> {
        access::belongs_to_owner_or_user(&self.of(name), &self.of(of))
    }

    fn open_dir(&self, name: &OsStr) -> io::Result<Box<dyn backend::Dir>> {
        Ok(Box::new(Self::pinned(self.of(name))?))
    }

    fn open(&self, name: &OsStr, access: Access) -> io::Result<Box<dyn backend::File>> {
        let path = self.of(name);
        // The flag that refuses a link in one step would also keep the system from fetching a file that is
        // stored in the cloud.
        if path.is_symlink() {
            return Err(io::Error::other("it has become a symbolic link"));
        }
        let flags = if name.is_empty() { FILE_FLAG_BACKUP_SEMANTICS } else { 0 };
        let open =
            |write| fs::File::options().read(true).write(write).custom_flags(flags).open(&path);
        Ok(Box::new(File(match access {
            Access::Sync => open(true).or_else(|_| open(false))?,
            _ => open(access == Access::Write)?,
        })))
    }

    fn create(&self, name: &OsStr, private: bool) -> io::Result<Box<dyn backend::File>> {
        Ok(Box::new(File(access::create_new(&self.of(name), private)?)))
    }

    fn create_scratch(&self, _: &OsStr) -> io::Result<Box<dyn backend::File>> {
        Ok(Box::new(File(tempfile::tempfile_in(&self.path)?)))
    }

    /// It inherits its parent's ACL, and the files in it get their own.
    fn create_dir(&self, name: &OsStr, _: u32) -> io::Result<()> {
        fs::create_dir(self.of(name))
    }

    fn create_link(&self, name: &OsStr, link: &Link) -> io::Result<()> {
        let create = if link.is_to_folder { symlink_dir } else { symlink_file };
        create(&link.text, self.of(name))
    }

    fn rename(
        &self,
        name: &OsStr,
        to: &dyn backend::Dir,
        new: &OsStr,
        replace: bool,
    ) -> io::Result<()> {
        let (from, to) = (self.of(name), of_same_kind::<Self>(to)?.of(new));
        if !replace {
            return move_unless_taken(&from, &to);
        }
        // A link to a folder cannot be replaced in one step, nor a file that is read only.
        if is_link_to_folder(&to) {
            fs::remove_dir(&to)?;
        }
        let was_read_only = set_read_only(&to, false).unwrap_or(false);
        move_over(&from, &to).inspect_err(|_| drop(set_read_only(&to, was_read_only)))
    }

    fn remove(&self, name: &OsStr) -> io::Result<()> {
        let path = self.of(name);
        if is_link_to_folder(&path) {
            return fs::remove_dir(path);
        }
        set_read_only(&path, false).and_then(|_| fs::remove_file(path))
    }

    fn remove_dir(&self, name: &OsStr) -> io::Result<()> {
        fs::remove_dir(self.of(name))
    }

    fn set_mode(&self, name: &OsStr, mode: u32) -> io::Result<()> {
        set_read_only(&self.of(name), mode & 0o200 == 0).map(drop)
    }

    fn set_times(
        &self,
        name: &OsStr,
        accessed: Option<Time>,
        modified: Option<Time>,
    ) -> io::Result<()> {
        let time = |time| if let Time::At(time) = time { time } else { SystemTime::now() };
        let times = accessed.map(time).into_iter().fold(FileTimes::new(), FileTimes::set_accessed);
        let times = modified.map(time).into_iter().fold(times, FileTimes::set_modified);
        let (mut options, flags) =
            (fs::File::options(), FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT);
        options
            .access_mode(FILE_WRITE_ATTRIBUTES)
            .custom_flags(flags)
            .open(self.of(name))?
            .set_times(times)
    }

    fn bequeath(&self, name: &OsStr, to: &dyn backend::File, heir: Heir) -> io::Result<()> {
        match heir {
            Heir::PrivateReplacement => Ok(()),
            _ => access::match_access(&of_same_kind::<File>(to)?.0, &self.of(name)),
        }
    }

    fn hold_name(&self, name: &OsStr) -> io::Result<Option<Box<dyn backend::File>>> {
        let mut options = fs::File::options();
        options.write(true).create_new(true).share_mode(0).custom_flags(FILE_FLAG_DELETE_ON_CLOSE);
        Ok(Some(Box::new(File(options.open(self.of(name))?))))
    }

    fn is_held(&self, name: &OsStr) -> bool {
        fs::File::open(self.of(name))
            .is_err_and(|error| is_among(&error, &[ERROR_SHARING_VIOLATION]))
    }
}
