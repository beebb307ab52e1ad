//! What a disk says of a file, and of itself.

use std::time::SystemTime;

/// What a name or a handle leads to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// An ordinary file.
    File,
    /// A directory.
    Folder,
    /// A symbolic link.
    Link,
    /// A block device.
    Disk,
    /// A terminal, the null device or the like.
    Device,
    /// A socket, whose two directions share no data.
    Socket,
    /// A pipe, or anything else.
    Pipe,
}

impl Kind {
    /// Whether it is neither a file, a folder nor a link, and so has nothing that could be copied.
    pub fn is_special(self) -> bool {
        !matches!(self, Self::File | Self::Folder | Self::Link)
    }

    /// What it is called in a message.
    pub fn name(self) -> &'static str {
        match self {
            Self::File => "file",
            Self::Folder => "folder",
            Self::Link => "symbolic link",
            _ => "special file",
        }
    }
}

/// The facts about a file that every system has.
#[derive(Clone, Copy, Debug)]
pub struct Status {
    /// What it is.
    pub kind: Kind,
    /// Its size, which means something only for an ordinary file.
    pub len: u64,
    /// How many names it has.
    pub links: u64,
    /// The bytes that it takes on the disk, which are fewer if it has holes.
    pub allocated: u64,
    /// Its permissions. Windows has only a file's read-only flag, which shows here as 0o555.
    pub mode: u32,
    /// Its user and its group. On Windows they are zero.
    pub owner: (u32, u32),
    /// When it was last read.
    pub accessed: SystemTime,
    /// When its content was last changed, or whatever time it has been given since.
    pub modified: SystemTime,
    /// When anything about it was last changed, which nobody can set. Windows repeats `modified`.
    pub changed: SystemTime,
    /// Its volume and its number there, if the system tells.
    pub id: Option<(u64, u64)>,
}

impl Status {
    /// For something of which nothing but its kind is known.
    pub fn of_kind(kind: Kind) -> Self {
        let never = SystemTime::UNIX_EPOCH;
        Self {
            kind,
            len: 0,
            links: 1,
            allocated: 0,
            mode: 0o777,
            owner: (0, 0),
            accessed: never,
            modified: never,
            changed: never,
            id: None,
        }
    }

    /// Whether the two are known not to be one file.
    pub fn is_another_file(&self, other: &Self) -> bool {
        self.id.zip(other.id).is_some_and(|(a, b)| a != b)
    }

    /// Whether the two are known to be one file.
    pub fn is_same_file(&self, other: &Self) -> bool {
        self.id.is_some() && self.id == other.id
    }

    /// The number of its volume.
    pub fn volume(&self) -> Option<u64> {
        self.id.map(|(volume, _)| volume)
    }
}

/// The room on a file system, in bytes. A figure that the system does not give is zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct Space {
    /// Its whole size.
    pub total: u64,
    /// What this process may still use. Some is kept back for root.
    pub free: u64,
    /// The unit in which room is given out.
    pub block: u64,
    /// How many files it can hold.
    pub files: u64,
    /// How many more.
    pub free_files: u64,
    /// The longest name that it takes.
    pub longest_name: u64,
}
