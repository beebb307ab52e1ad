//! What kind of thing a name or a handle leads to, and whether two lead to the same.

/// What can be opened like a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileKind {
    /// An ordinary file.
    File,
    /// A directory.
    Folder,
    /// A block device.
    Disk,
    /// A terminal, the null device or the like.
    Device,
    /// A socket, whose two directions share no data.
    Socket,
    /// A pipe, or anything else.
    Other,
}

/// The facts about a file that every system has.
#[derive(Clone, Debug)]
pub struct Status {
    /// What it is.
    pub kind: FileKind,
    /// Its size, if it is an ordinary file.
    pub len: u64,
    /// How many names it has.
    pub links: u64,
    /// Its volume and its number there, if the system tells.
    pub(super) id: Option<(u64, u64)>,
}

impl Status {
    /// Its volume and its number there, if the system tells.
    pub(crate) fn identity(&self) -> Option<(u64, u64)> {
        self.id
    }

    /// Whether the two are known not to be one file.
    pub(crate) fn is_another_file(&self, other: &Self) -> bool {
        self.id.zip(other.id).is_some_and(|(a, b)| a != b)
    }

    /// Whether the two are known to be one file.
    pub fn is_same_file(&self, other: &Self) -> bool {
        self.id.is_some() && self.id == other.id
    }
}
