//! The two paths of a sync or a restore, and the checks that keep a slip from costing either.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::entry::{Entry, Kind};
use crate::sys::names;
use crate::sys::{self, Status, directory_of};
use crate::{Error, Result};

/// Whether `path` is `outer` or lies in it. Names would not tell, where case is ignored.
pub(super) fn is_within(path: &Path, outer: &Path) -> bool {
    let outer = Status::at(outer);
    let is_outer = |found: Status| outer.as_ref().is_ok_and(|outer| outer.is_same_file(&found));
    path.ancestors().any(|path| Status::at(path).is_ok_and(is_outer))
}

/// The top of the encrypted folder that `path` is or lies in, if there is one.
pub(super) fn encrypted_folder_around(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(names::KEY).symlink_metadata().is_ok())
}

/// Says which of the two paths an error is about.
fn about(role: &str, path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| {
        let error = sys::noting_url(path)(error);
        io::Error::new(error.kind(), format!("the {role} {path:?} cannot be used: {error}"))
    }
}

/// The real name of something that need not exist, in a folder that must.
fn real_name(path: &Path) -> io::Result<PathBuf> {
    match (fs::canonicalize(path), path.file_name()) {
        (Err(error), Some(name))
            if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() =>
        {
            Ok(fs::canonicalize(directory_of(&std::path::absolute(path)?))?.join(name))
        }
        (real, _) => real,
    }
}

/// Absolute paths without symbolic links. Those in the names that the user gave are the only ones
/// that are ever followed.
pub(super) struct Ends {
    pub(super) source: PathBuf,
    pub(super) target: PathBuf,
    /// Whether the source is a folder, and not a single file.
    pub(super) is_tree: bool,
}

impl Ends {
    pub(super) fn new(source: &Path, target: &Path) -> Result<Self> {
        let ends_in_separator = target.to_string_lossy().ends_with(std::path::is_separator);
        let source = fs::canonicalize(source).map_err(about("source", source))?;
        let target = real_name(target).map_err(about("target", target))?;
        let kind = Entry::at(&source)?.kind;
        if kind == Kind::Special {
            return Err(Error::invalid("the source is neither a regular file nor a folder"));
        }
        if is_within(&target, &source) {
            return Err(Error::invalid("the target is the source, or is inside it"));
        }
        let old = Entry::if_any(&target)?.map(|old| old.kind);
        match old.or(ends_in_separator.then_some(Kind::Folder)) {
            Some(old) if old != kind => Err(Error::invalid(format!(
                "the source is a {}, and the target is a {}",
                kind.name(),
                old.name()
            ))),
            _ => Ok(Self { source, target, is_tree: kind == Kind::Folder }),
        }
    }
}

/// The files of credentials, whose loss could lock the user out of everything.
pub(super) struct Protected(Vec<Status>);

impl Protected {
    pub(super) fn new(paths: &[PathBuf]) -> Self {
        // A link by which a credential was given is kept too.
        Self(
            paths
                .iter()
                .flat_map(|path| [Status::at(path), Status::of_name(path)])
                .flatten()
                .collect(),
        )
    }

    /// Fails if `path`, which is about to be replaced or deleted, is one of them.
    pub(super) fn check(&self, path: &Path) -> Result<()> {
        if Status::of_name(path).is_ok_and(|found| self.0.iter().any(|p| p.is_same_file(&found))) {
            return Err(Error::invalid(
                "this is the key file or another credential, and is never overwritten or deleted",
            ));
        }
        Ok(())
    }
}
