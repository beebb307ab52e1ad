//! One name in a tree. Nothing here follows a symbolic link.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::sys::names::COMPANIONS;
use crate::sys::tree;
use crate::{Error, Options, Reader, Result};

// The owner's permissions that each kind of work needs.
pub(super) const READ: u32 = 0o400;
pub(super) const READ_AND_WRITE: u32 = 0o600;
pub(super) const LIST: u32 = 0o500;
pub(super) const LIST_AND_CHANGE: u32 = 0o700;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    File,
    Folder,
    Link,
    Special,
}

impl Kind {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::File => "file",
            Self::Folder => "folder",
            Self::Link => "symbolic link",
            Self::Special => "special file",
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) kind: Kind,
    pub(super) len: u64,
    pub(super) mode: u32,
    pub(super) modified: SystemTime,
}

impl Entry {
    pub(super) fn of(metadata: &Metadata) -> io::Result<Self> {
        let kind = match metadata.file_type() {
            kind if kind.is_symlink() => Kind::Link,
            kind if kind.is_dir() => Kind::Folder,
            kind if kind.is_file() => Kind::File,
            _ => Kind::Special,
        };
        let len = if kind == Kind::File { metadata.len() } else { 0 };
        Ok(Self { kind, len, mode: tree::mode_of(metadata), modified: metadata.modified()? })
    }

    pub(super) fn at(path: &Path) -> io::Result<Self> {
        Self::of(&path.symlink_metadata()?)
    }

    pub(super) fn if_any(path: &Path) -> io::Result<Option<Self>> {
        match Self::at(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            found => found.map(Some),
        }
    }

    pub(super) fn has_attributes_of(&self, other: &Self) -> bool {
        (self.mode, self.modified) == (other.mode, other.modified)
    }

    /// Gives `path` this mode and time. The time comes last, as it marks a copy as up to date.
    pub(super) fn stamp(&self, path: &Path) -> io::Result<()> {
        tree::set_mode(path, self.mode).and_then(|()| tree::set_modified(path, self.modified))
    }
}

/// The names in a folder, in order.
pub(super) fn list(folder: &Path) -> io::Result<Vec<OsString>> {
    let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

/// Permissions that an owner has given themselves for a while, and that are taken back on drop.
///
/// A copy has its original's mode, which may keep even its owner from updating or reading it.
pub(super) struct Loan(Option<(PathBuf, u32)>);

impl Loan {
    /// If they cannot be had, the work that needs them fails with its own error.
    pub(super) fn take(path: &Path, entry: &Entry, needed: u32) -> Self {
        let is_lent =
            entry.mode & needed != needed && tree::set_mode(path, entry.mode | needed).is_ok();
        Self(is_lent.then(|| (path.into(), entry.mode)))
    }

    /// For a folder that is only read. Root needs no loan, and a crash would leave one standing.
    pub(super) fn to_list(path: &Path, entry: &Entry) -> Self {
        if fs::read_dir(path.join(".")).is_ok() {
            Self(None)
        } else {
            Self::take(path, entry, LIST)
        }
    }

    /// Ends the loan without putting the old mode back, which the caller is about to replace.
    pub(super) fn forgive(mut self) {
        self.0 = None;
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if let Some((path, mode)) = &self.0 {
            drop(tree::set_mode(path, *mode));
        }
    }
}

/// Whatever has the name of a file's journal or log.
pub(super) fn companions(path: &Path) -> impl Iterator<Item = (PathBuf, Entry)> {
    COMPANIONS.into_iter().filter_map(move |suffix| {
        let mut name = path.as_os_str().to_owned();
        name.push(suffix);
        Entry::at(name.as_ref()).ok().map(|entry| (name.into(), entry))
    })
}

/// Whether a file has a journal or a log. It fails if one is a link, which recovery would follow.
pub(super) fn has_companion(path: &Path) -> Result<bool> {
    companions(path).try_fold(false, |_, (name, entry)| match entry.kind {
        Kind::File => Ok(true),
        kind => {
            let name = name.file_name().unwrap_or_default();
            Err(Error::damaged(format!("{name:?} is a {}, and not ours", kind.name()))
                .with_hint("remove it, and try again"))
        }
    })
}

/// Borrows permissions on an encrypted file, and on the journal and log that have its mode.
pub(super) fn borrow_file(path: &Path, entry: &Entry, needed: u32) -> (Loan, Vec<Loan>) {
    let lend = |(name, entry): (PathBuf, Entry)| Loan::take(&name, &entry, needed);
    (Loan::take(path, entry, needed), companions(path).map(lend).collect())
}

/// Opens an encrypted file in a tree, even one whose mode keeps its owner from reading it.
pub(super) fn open_reader(path: &Path, entry: &Entry, options: &Options) -> Result<Reader> {
    has_companion(path)?;
    match Reader::open(path, options) {
        Err(error) if error.as_io().is_some_and(|e| e.kind() == ErrorKind::PermissionDenied) => {
            let _loans = borrow_file(path, entry, READ);
            Reader::open(path, options)
        }
        opened => opened,
    }
}
