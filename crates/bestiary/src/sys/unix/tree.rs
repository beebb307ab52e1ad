//! What copying a tree needs: modes, times and links, and one sync for many files.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, Timespec, Timestamps, UTIME_OMIT};

use super::is_unsupported;

/// The permissions that a copy keeps. Owners are not kept, so a set-user-id or set-group-id bit would
/// hand out the rights of whoever made the copy.
pub(crate) fn mode_of(metadata: &Metadata) -> u32 {
    metadata.mode() & if metadata.is_dir() { 0o1777 } else { 0o777 }
}

/// Sets the permissions of a file or a folder. A symbolic link has none, and is left alone.
pub(crate) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    let found = path.symlink_metadata()?;
    if found.is_symlink() || mode_of(&found) == mode {
        return Ok(());
    }
    // On a folder, the set-group-id bit only gives new files its group, and is often inherited.
    let inherited = if found.is_dir() { found.mode() & 0o2000 } else { 0 };
    let is_ours = || found.uid() == rustix::process::geteuid().as_raw();
    match fs::set_permissions(path, Permissions::from_mode(mode | inherited)) {
        // FAT has no permissions to set.
        Err(error) if is_unsupported(&error) => Ok(()),
        Err(error) if error.kind() == ErrorKind::PermissionDenied && is_ours() => Ok(()),
        result => result,
    }
}

/// A time as the system takes it, even one before 1970.
pub fn timespec_of(time: SystemTime) -> io::Result<Timespec> {
    let since_epoch = match time.duration_since(UNIX_EPOCH) {
        Ok(after) => Timespec::try_from(after),
        Err(before) => Timespec::try_from(before.duration()).map(|before| -before),
    };
    since_epoch.map_err(io::Error::other)
}

/// Sets the time of the last change, of a symbolic link itself and not of what it leads to.
pub fn set_modified(path: &Path, time: SystemTime) -> io::Result<()> {
    let times = Timestamps {
        last_access: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
        last_modification: timespec_of(time)?,
    };
    Ok(rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}

/// Opens a file to read. It neither follows a link nor waits for a FIFO that has taken the name.
pub(crate) fn open_no_link(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

/// Creates a folder that only its owner can enter.
pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().mode(0o700).create(path)
}

/// Makes a symbolic link at `path` that says what `original` says.
pub(crate) fn copy_link(original: &Path, path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(fs::read_link(original)?, path)
}

/// Removes anything but a folder.
pub(crate) fn remove_name(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
}

/// Renames a file or a link over any other.
pub(crate) fn replace_name(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)
}

/// A handle by which all of a folder's file system can be synced at once, if there is such a call. It
/// reports only the failed writes that come after it was opened.
pub fn open_volume(folder: &Path) -> Option<File> {
    #[cfg(target_os = "linux")]
    {
        // FUSE, 9P and the two kinds of SMB do not pass that call on to their servers.
        const DEAF: [u32; 4] = [0x6573_5546, 0x0102_1997, 0xff53_4d42, 0xfe53_4d42];
        let folder = File::open(folder).ok()?;
        (!DEAF.contains(&(rustix::fs::fstatfs(&folder).ok()?.f_type as u32))).then_some(folder)
    }
    #[cfg(not(target_os = "linux"))]
    {
        _ = folder;
        None
    }
}

/// Syncs the file system of a handle from [`open_volume`].
pub fn sync_volume(volume: &File) -> io::Result<()> {
    #[cfg(test)]
    super::testing::on_sync(volume)?;
    #[cfg(target_os = "linux")]
    return Ok(rustix::fs::syncfs(volume)?);
    #[cfg(not(target_os = "linux"))]
    volume.sync_all()
}
