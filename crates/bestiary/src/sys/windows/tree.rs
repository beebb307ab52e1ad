//! What copying a tree needs: modes, times and links. The only mode here is a file's read-only flag.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::windows::fs::{FileTypeExt, OpenOptionsExt, symlink_dir, symlink_file};
use std::path::Path;
use std::time::SystemTime;

use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT, FILE_WRITE_ATTRIBUTES,
};

/// The Unix permissions that stand for the read-only flag, which means nothing on a folder.
pub(crate) fn mode_of(metadata: &Metadata) -> u32 {
    if metadata.is_file() && metadata.permissions().readonly() { 0o555 } else { 0o777 }
}

/// Sets or clears a file's read-only flag. Anything else is left alone.
pub(crate) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    let found = path.symlink_metadata()?;
    let (mut permissions, read_only) = (found.permissions(), mode & 0o200 == 0);
    if !found.is_file() || permissions.readonly() == read_only {
        return Ok(());
    }
    permissions.set_readonly(read_only);
    fs::set_permissions(path, permissions)
}

/// Sets the time of the last change, of a symbolic link itself and not of what it leads to.
pub(crate) fn set_modified(path: &Path, time: SystemTime) -> io::Result<()> {
    let flags = FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT;
    let mut options = File::options();
    options.access_mode(FILE_WRITE_ATTRIBUTES).custom_flags(flags).open(path)?.set_modified(time)
}

/// Opens a file to read, unless it is a link. The flag that does so in one step would also keep the
/// system from fetching a file that is stored in the cloud.
pub(crate) fn open_no_link(path: &Path) -> io::Result<File> {
    if path.is_symlink() {
        return Err(io::Error::other("it has become a symbolic link"));
    }
    File::open(path)
}

/// Creates a folder. It inherits its parent's ACL, and the files in it get their own.
pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir(path)
}

fn is_link_to_folder(path: &Path) -> io::Result<bool> {
    Ok(path.symlink_metadata()?.file_type().is_symlink_dir())
}

/// Makes a symbolic link at `path` that says what `original` says. Not every user may.
pub(crate) fn copy_link(original: &Path, path: &Path) -> io::Result<()> {
    let text = fs::read_link(original)?;
    if is_link_to_folder(original)? { symlink_dir(text, path) } else { symlink_file(text, path) }
}

/// Removes anything but a folder, even if it is read only.
pub(crate) fn remove_name(path: &Path) -> io::Result<()> {
    if is_link_to_folder(path)? {
        return fs::remove_dir(path);
    }
    set_mode(path, 0o777).and_then(|()| fs::remove_file(path))
}

/// Renames a file or a link over any other. A link to a folder cannot be replaced in one step.
pub(crate) fn replace_name(from: &Path, to: &Path) -> io::Result<()> {
    let Ok(old) = to.symlink_metadata() else { return fs::rename(from, to) };
    if old.file_type().is_symlink_dir() {
        fs::remove_dir(to)?;
    } else {
        set_mode(to, 0o777)?;
    }
    fs::rename(from, to).inspect_err(|_| drop(set_mode(to, mode_of(&old))))
}

/// Nothing, since only an administrator may sync a whole volume.
pub(crate) fn open_volume(_folder: &Path) -> Option<File> {
    None
}

/// Syncs a volume, given a handle on it.
pub(crate) fn sync_volume(volume: &File) -> io::Result<()> {
    volume.sync_all()
}
