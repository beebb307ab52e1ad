//! What Unix, Windows and the simulator each provide. [`Dir`](crate::Dir), [`Place`](crate::Place) and
//! [`File`](crate::File) describe these operations, and add all that is the same for the three.

use std::any::Any;
use std::ffi::{OsStr, OsString};
use std::fs::TryLockError;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::status::{Kind, Space, Status};

/// What a file is opened for.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// To read it.
    Read,
    /// To read it and to sync it. On Windows that takes the right to write, without which it is only read.
    Sync,
    /// To read and write it.
    Write,
}

/// A new file that takes something over from an old one.
#[derive(Clone, Copy, PartialEq)]
pub enum Heir {
    /// A journal or a log gets its owner and permissions.
    SideFile,
    /// A replacement gets its extended attributes too, and must leave nobody locked out.
    Replacement,
    /// One that is to stay private gets only the extended attributes.
    PrivateReplacement,
}

/// What a symbolic link says.
#[derive(Clone, Debug)]
pub struct Link {
    /// Its text.
    pub text: PathBuf,
    /// Windows has two kinds of link.
    pub is_to_folder: bool,
}

/// A time to give a file.
#[derive(Clone, Copy)]
pub enum Time {
    /// The present, which may be set by anyone who can write to it.
    Now,
    /// Any other.
    At(SystemTime),
}

/// How much a sync covers.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    Data,
    /// With the owner and the permissions. Of a folder, that is its names.
    All,
    Volume,
}

/// The line that asks for a sync. The simulator can leave out all that come from one line.
pub(crate) type Caller = &'static Location<'static>;

pub(crate) fn unsupported<T>() -> io::Result<T> {
    Err(ErrorKind::Unsupported.into())
}

/// A second folder or file in one operation, which must be on the same kind of disk.
pub(crate) fn of_same_kind<T: Any>(other: &dyn Any) -> io::Result<&T> {
    other.downcast_ref().ok_or_else(|| ErrorKind::CrossesDevices.into())
}

/// A folder. The empty name stands for the folder itself, and `..` for its parent.
pub(crate) trait Dir: Any + Send + Sync {
    fn status(&self, name: &OsStr) -> io::Result<Status>;
    fn list(&self) -> io::Result<Vec<(OsString, Kind)>>;
    fn space(&self) -> io::Result<Space>;
    fn read_link(&self, name: &OsStr) -> io::Result<Link>;
    fn belongs_to_owner_or_user(&self, name: &OsStr, of: &OsStr) -> io::Result<bool>;

    fn open_dir(&self, name: &OsStr) -> io::Result<Box<dyn Dir>>;
    fn open(&self, name: &OsStr, access: Access) -> io::Result<Box<dyn File>>;
    fn create(&self, name: &OsStr, private: bool) -> io::Result<Box<dyn File>>;
    fn create_scratch(&self, spare_name: &OsStr) -> io::Result<Box<dyn File>>;
    fn create_dir(&self, name: &OsStr, mode: u32) -> io::Result<()>;
    fn create_link(&self, name: &OsStr, link: &Link) -> io::Result<()>;

    fn rename(&self, name: &OsStr, to: &dyn Dir, new: &OsStr, replace: bool) -> io::Result<()>;
    fn remove(&self, name: &OsStr) -> io::Result<()>;
    fn remove_dir(&self, name: &OsStr) -> io::Result<()>;

    fn set_mode(&self, name: &OsStr, mode: u32) -> io::Result<()>;
    fn set_times(
        &self,
        name: &OsStr,
        accessed: Option<Time>,
        modified: Option<Time>,
    ) -> io::Result<()>;
    fn bequeath(&self, name: &OsStr, to: &dyn File, heir: Heir) -> io::Result<()>;

    // Only some systems have the rest.

    /// Several calls of `open_dir` in one. If it gives nothing, they are made one by one.
    fn descend(&self, _path: &Path) -> Option<Box<dyn Dir>> {
        None
    }

    fn create_nameless(&self, _private: bool) -> Option<Box<dyn File>> {
        None
    }

    fn give_name(&self, _file: &dyn File, _name: &OsStr) -> io::Result<()> {
        unsupported()
    }

    fn set_owner(&self, _name: &OsStr, _user: Option<u32>, _group: Option<u32>) -> io::Result<()> {
        unsupported()
    }

    fn hold_name(&self, _name: &OsStr) -> io::Result<Option<Box<dyn File>>> {
        Ok(None)
    }

    fn is_held(&self, _name: &OsStr) -> bool {
        false
    }
}

/// An open file, or a folder that is open to be synced or locked.
pub(crate) trait File: Any + Send + Sync {
    fn status(&self) -> io::Result<Status>;
    fn size(&self) -> io::Result<u64>;
    fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;
    fn write_range(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    /// Writes after the last such write, as a pipe needs.
    fn write_next(&self, bytes: &[u8]) -> io::Result<usize>;
    fn set_size(&self, size: u64) -> io::Result<()>;
    fn set_times(&self, accessed: Option<SystemTime>, modified: SystemTime) -> io::Result<()>;
    fn sync(&self, reach: Reach, caller: Caller) -> io::Result<()>;
    fn try_lock(&self, exclusive: bool) -> Result<(), TryLockError>;
    fn unlock(&self) -> io::Result<()>;

    // Only some systems have the rest.

    fn set_mode(&self, _mode: u32) -> io::Result<()> {
        unsupported()
    }

    /// Sets its time to the present, which anyone who can write to it may do.
    fn touch(&self) -> io::Result<()> {
        unsupported()
    }

    fn can_sync_volume(&self) -> bool {
        false
    }

    fn is_terminal(&self) -> bool {
        false
    }

    fn others_can_read(&self) -> bool {
        false
    }

    /// Has writes go past the page cache, or through it again.
    fn set_direct(&self, _is_direct: bool) -> io::Result<()> {
        unsupported()
    }

    /// The first hole at or after `offset`, if it has one and the system can tell.
    fn next_hole(&self, _offset: u64) -> Option<Range<u64>> {
        None
    }

    /// Extends the file over `range`, if that can be done at once. A failure is left for the writes to meet.
    fn reserve(&self, _range: Range<u64>) {}

    fn start_writing_back(&self, _range: Range<u64>) {}

    fn start_reading(&self, _range: Range<u64>) {}
}
