//! What a sync or a restore did.

use std::path::{Path, PathBuf};

use bestiary_base::Error;
use bestiary_file::VersionId;

/// What was done to one name in the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// It was not there, or was of another kind.
    Created,
    /// Its content, its permissions or its time differed.
    Updated,
    /// The encrypted copy was damaged or tampered with, and was written again from the plain file.
    Mended,
    /// The source does not have it.
    Deleted,
}

/// What [`sync`](crate::sync) or [`restore`](crate::restore) did, or in a dry run would do.
///
/// Paths are relative to the two folders, and in order. The empty path is the top, or a single file.
#[derive(Debug, Default)]
#[non_exhaustive]
#[must_use = "some files may have failed"]
pub struct Summary {
    /// What was changed. Folders are listed only when they are created or deleted.
    pub changes: Vec<(PathBuf, Change)>,
    /// How many files and links were right already.
    pub unchanged: u64,
    /// The devices, FIFOs and sockets in the source, which are left out.
    pub special: Vec<PathBuf>,
    /// What could not be done, and why. Everything else was.
    pub failures: Vec<(PathBuf, Error)>,
    /// The folder's version id, if it is sealed. In a dry run it is the one that it has now.
    pub version: Option<VersionId>,
}

impl Summary {
    pub(crate) fn note(&mut self, name: &Path, outcome: Result<Option<Change>, Error>) {
        match outcome {
            Ok(Some(change)) => self.changes.push((name.into(), change)),
            Ok(None) => self.unchanged += 1,
            Err(error) => self.failures.push((name.into(), error)),
        }
    }

    pub(crate) fn sorted(mut self) -> Self {
        // A name that changes its kind is deleted first.
        let is_later = |change| change != Change::Deleted;
        self.changes.sort_unstable_by(|a, b| (&a.0, is_later(a.1)).cmp(&(&b.0, is_later(b.1))));
        self.special.sort();
        self.failures.sort_by(|a, b| a.0.cmp(&b.0));
        self.failures.dedup_by(|a, b| a.0 == b.0 && a.1.to_string() == b.1.to_string());
        self
    }
}
