//! Permissions that an owner gives themselves for a while.
//!
//! A copy has its original's mode, which may keep even its owner from updating or reading it.

use std::io;
use std::path::{Path, PathBuf};

use bestiary_disk::{Dir, Place};

use crate::entry::{Entry, set_mode};
use crate::tree::Tree;

// The owner's permissions that each kind of work needs.
pub(crate) const READ: u32 = 0o400;
pub(crate) const READ_AND_WRITE: u32 = 0o600;
pub(crate) const LIST: u32 = 0o500;
pub(crate) const LIST_AND_CHANGE: u32 = 0o700;

/// They are taken back on drop. It goes by a path, since a run may have more loans than it could have handles.
pub(crate) struct Loan(Option<(Tree, PathBuf, u32)>);

impl Loan {
    /// If they cannot be had, the work that needs them fails with its own error.
    pub(crate) fn take(tree: &Tree, path: &Path, entry: &Entry, needed: u32) -> Self {
        let lend = || set_mode(&tree.at(path)?, entry.mode | needed);
        let is_lent = entry.mode & needed != needed && lend().is_ok();
        Self(is_lent.then(|| (tree.clone(), path.into(), entry.mode)))
    }

    pub(crate) fn at(place: &Place, entry: &Entry, needed: u32) -> Self {
        Self::take(&Tree::new(place.clone()), "".as_ref(), entry, needed)
    }

    /// For a folder that is only read. Root needs no loan, and a crash would leave one standing.
    pub(crate) fn to_list(tree: &Tree, path: &Path, entry: &Entry) -> Self {
        if entry.mode & LIST == LIST || can_list(tree.dir(path)) {
            Self(None)
        } else {
            Self::take(tree, path, entry, LIST)
        }
    }

    /// The same for a top. It is lent to by its name, since some systems cannot change the mode of a closed
    /// folder through a handle.
    pub(crate) fn to_list_at(place: &Place) -> io::Result<Self> {
        let entry = Entry::at(place)?;
        let needs_none = entry.mode & LIST == LIST || can_list(place.open_dir());
        Ok(if needs_none { Self(None) } else { Self::at(place, &entry, LIST) })
    }

    /// Ends the loan without putting the old mode back, which the caller is about to replace.
    pub(crate) fn forgive(mut self) {
        self.0 = None;
    }
}

fn can_list(dir: io::Result<Dir>) -> bool {
    dir.is_ok_and(|dir| dir.can_enter() && dir.list().is_ok())
}

impl Drop for Loan {
    fn drop(&mut self) {
        if let Some((tree, path, mode)) = &self.0 {
            drop(tree.at(path).and_then(|place| set_mode(&place, *mode)));
        }
    }
}
