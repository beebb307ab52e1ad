//! All that differs between Unix and Windows, and between one file system and the next.
//!
//! The front ends use what is `pub` here. It may change in any version.

mod atomic;
pub mod claim;
#[cfg_attr(not(target_os = "linux"), path = "elsewhere.rs")]
mod linux;
pub(crate) mod names;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod os;
mod output;
mod status;

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

pub use self::atomic::{AtomicFile, abandon_atomic_files, track_atomic_files};
pub use self::linux::widen_pipe;
pub(crate) use self::linux::{create_nameless, link, most_nameless_files, set_nameless_mode};
#[cfg(windows)]
pub use self::os::at_console_event;
pub(crate) use self::os::tree;
#[cfg(unix)]
pub use self::os::tree::{open_volume, set_modified, sync_volume, timespec_of};
pub use self::os::{
    STANDARD_INPUT_PATH, free_space, others_can_read, standard_input, standard_output,
};
pub(crate) use self::os::{
    belongs_to_owner_or_user, close_for_replacement, create_new, is_bad_sector,
    is_held_for_replacement, match_access, open_to_read_and_sync, read_exact_at, try_lock, unlock,
    write_all_at,
};
pub use self::output::Output;
pub use self::status::{FileKind, Status};

pub(crate) fn directory_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

impl Status {
    /// Of something that is open.
    pub fn of(file: &File) -> io::Result<Self> {
        os::status_of(file)
    }

    /// Of what a name leads to, through any symbolic link.
    pub fn at(path: &Path) -> io::Result<Self> {
        os::status_at(path, true)
    }

    /// Of the name itself, even if it is a symbolic link.
    pub(crate) fn of_name(path: &Path) -> io::Result<Self> {
        os::status_at(path, false)
    }
}

/// Makes a file's contents survive a power cut, as far as its file system can.
pub(crate) fn sync_data(file: &File) -> io::Result<()> {
    sync_by(file, File::sync_data)
}

/// The same, with its owner and permissions.
pub fn sync_all(file: &File) -> io::Result<()> {
    sync_by(file, File::sync_all)
}

fn sync_by(file: &File, best: fn(&File) -> io::Result<()>) -> io::Result<()> {
    for sync in [best, os::plain_sync] {
        #[cfg(all(test, unix))]
        let sync = |file| os::testing::on_sync(file).and_then(|()| sync(file));
        match sync(file) {
            Err(error) if os::is_unsupported(&error) => {}
            result => return result,
        }
    }
    Ok(())
}

/// Makes the renames and deletions in a directory last. A directory may be writable without being
/// readable, and then this does nothing.
pub fn sync_directory(directory: &Path) -> io::Result<()> {
    match os::open_directory_to_sync(directory).and_then(|directory| sync_all(&directory)) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
        result => result,
    }
}

/// Opens a file or a pipe that is to be read to its end.
pub fn open_input(path: &Path) -> io::Result<File> {
    File::open(path).inspect(widen_pipe)
}

/// Says so if a file was not found because its name is a URL.
pub fn noting_url(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| {
        let text = path.to_string_lossy();
        let is_url = text.split_once("://").is_some_and(|(scheme, _)| !scheme.contains('/'));
        if !is_url || !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidFilename) {
            return error;
        }
        io::Error::new(
            ErrorKind::NotFound,
            "this is a URL, and only a local file can be named here",
        )
    }
}
