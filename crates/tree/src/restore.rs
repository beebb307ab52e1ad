//! Bringing back the plain files from an encrypted file or folder.

use std::path::{Component, Path, PathBuf};

use bestiary_base::{Error, ErrorKind, Result};
use bestiary_disk::Protected;
use bestiary_file::{Intent, Options, OptionsExt, Reader};

use crate::compare::Plain;
use crate::ends::{Ends, is_encrypted_folder, is_inside_encrypted_folder};
use crate::key::{Folder, pointing_to_top};
use crate::mirror::{self, Done, Pair};
use crate::plan::{Direction, Task};
use crate::stored::open_reader;
use crate::summary::Summary;
use crate::waiting::Content;

/// What [`restore`] brings back: at first, everything.
#[derive(Clone, Debug, Default)]
pub struct RestoreOptions {
    only: Vec<PathBuf>,
    protected: Vec<PathBuf>,
}

impl RestoreOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a path within the folder to the only ones that are restored, each with all that is in it.
    pub fn only(mut self, path: impl Into<PathBuf>) -> Self {
        self.only.push(path.into());
        self
    }

    /// Never replaces this file, which holds a credential.
    pub fn protect(mut self, path: impl Into<PathBuf>) -> Self {
        self.protected.push(path.into());
        self
    }
}

/// Decrypts a file or a [`Folder`] into `plain`, with permissions, times, empty folders and links.
///
/// **Files and links of the same names are replaced.** Nothing else in `plain` is touched, and no link
/// inside either tree is followed, so nothing is written outside it.
///
/// A file appears only when all of it is verified. After a crash each file is old or new, and another
/// run finishes the job. **In a folder, a file that fails is listed in [`Summary::failures`]**, and the
/// others go on.
pub fn restore(
    encrypted: impl AsRef<Path>,
    plain: impl AsRef<Path>,
    options: &Options,
    how: &RestoreOptions,
) -> Result<Summary> {
    restore_between(&Ends::resolve(encrypted.as_ref(), plain.as_ref())?, options, how)
}

pub(crate) fn restore_between(
    ends: &Ends,
    options: &Options,
    how: &RestoreOptions,
) -> Result<Summary> {
    if is_encrypted_folder(&ends.target.top())? || is_inside_encrypted_folder(&ends.target.top())? {
        return Err(Error::invalid("the target is an encrypted folder, or is inside one")
            .with_hint("the encrypted folder comes first; `sync` goes the other way"));
    }
    let mut only = how.only.iter().map(|path| within(path)).collect::<Result<Vec<_>>>()?;
    if only.is_empty() {
        only.push(PathBuf::new());
    } else if !ends.is_tree {
        return Err(Error::invalid("the source is a single file, so it has no paths to choose"));
    }
    let folder = ends
        .is_tree
        .then(|| Folder::open_at(&ends.source.top(), Intent::Read, options))
        .transpose()?;
    let task = Task {
        ends,
        options: folder.as_ref().map_or(options, |folder| &folder.options),
        direction: Direction::Decrypt,
        dry_run: false,
        only: &only,
        protected: Protected::credentials(&how.protected),
    };
    mirror::run(&task, decrypt_one)
}

/// A path that the user chose, as the walk will name it.
fn within(path: &Path) -> Result<PathBuf> {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    if path.as_os_str().is_empty() || !parts.clone().all(|p| matches!(p, Component::Normal(_))) {
        return Err(Error::invalid(format!("{path:?} is not a path within the folder"))
            .with_hint("give it from the folder's top, and without `..`"));
    }
    Ok(parts.collect())
}

fn decrypt_one(pair: &Pair<'_>) -> Result<Done> {
    let reader = open_reader(&pair.source, &pair.entry, pair.options);
    let reader = reader.map_err(|error| match error.kind() {
        _ if pair.task.ends.is_tree => Folder::blame_file(error),
        ErrorKind::WrongKey => pointing_to_top(&pair.source, error),
        _ => error,
    })?;
    if holds_already(pair, &reader)? {
        return pair.restamp(&pair.entry);
    }
    pair.task.protected.check_place(&pair.target)?;
    let fill = |file: &mut _| reader.copy_to(.., file).map(drop);
    let new = pair.waiting.file(&pair.target, &pair.entry, Content::Plain, pair.options, fill)?;
    Ok(Done::Later(pair.change(), new))
}

/// Whether the target can stay. Its content decides, since the reason for a restore may be damage
/// that left its size and time alone.
fn holds_already(pair: &Pair<'_>, reader: &Reader) -> Result<bool> {
    let Some(old) = pair.old.filter(|old| old.len == reader.len()) else { return Ok(false) };
    // A new mode or time would also be that of its other hard links, outside the target.
    if !old.has_attributes_of(&pair.entry) && pair.target.status()?.links > 1 {
        return Ok(false);
    }
    // A file that cannot be read is replaced. Damage to the source shows again when it is copied.
    let compared =
        Plain::open(&pair.target).and_then(|plain| plain.matches(reader, pair.options.work()));
    Ok(compared.unwrap_or(false))
}
