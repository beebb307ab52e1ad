//! Making an encrypted file or folder match a plain one.
//!
//! For a folder, `run` has the steps in their order. `plan` walks the source and lists the files to look at, `file`
//! brings one of them up to date, and `extras` deals with what the source does not have.

mod extras;
mod file;
mod plan;
mod run;
mod single;
mod state;

use std::io;
use std::path::{Path, PathBuf};

use bestiary_base::{Error, Result};
use bestiary_file::{Options, OptionsExt};

use crate::ends::Ends;
use crate::folder::key_files::is_top;
use crate::folder::opening::is_inside_encrypted_folder;
use crate::summary::Summary;

pub use self::state::SyncOptions;

/// Makes an encrypted file or [`Folder`](crate::Folder) match a plain one, and creates it if need be.
///
/// Only the records that differ are rewritten. That shows which they are, and keeps the file's key. In
/// a folder, a file whose size and time agree is skipped. Permissions, times, empty folders and
/// symbolic links are kept, and no link inside either tree is followed. An encrypted copy that is newer than the plain
/// file is left alone, as a failure.
///
/// After a crash each file is old or new, and another run finishes the job. **In a folder, a file that
/// fails is listed in [`Summary::failures`]**, and the others go on.
pub fn sync(
    plain: impl AsRef<Path>,
    encrypted: impl AsRef<Path>,
    options: &Options,
    how: &SyncOptions,
) -> Result<Summary> {
    sync_between(&Ends::resolve(plain.as_ref(), encrypted.as_ref())?, options, how)
}

pub(crate) fn sync_between(ends: &Ends, options: &Options, how: &SyncOptions) -> Result<Summary> {
    check(ends, options)?;
    if ends.is_tree {
        return run::sync_folder(ends, options, how);
    }
    let mut summary = Summary::default();
    summary.note(&PathBuf::new(), Ok(single::sync_file(ends, options, how)?));
    Ok(summary)
}

fn check(Ends { source, target, is_tree }: &Ends, options: &Options) -> Result<()> {
    let old = target.find()?;
    if let Some(old) = old
        && source.is_within(&old)?
    {
        return Err(Error::invalid("the source is inside the target"));
    }
    let folder = is_tree.then(|| source.open_dir()).transpose()?;
    if folder.as_ref().is_some_and(|folder| !folder.can_enter()) {
        let message = "the source cannot be entered: permission denied";
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, message).into());
    }
    if folder.as_ref().map_or(Ok(false), is_top)? {
        return Err(Error::invalid("the source is an encrypted folder already")
            .with_hint("the plain folder comes first; `restore` goes the other way"));
    }
    if is_inside_encrypted_folder(target)? {
        return Err(Error::invalid("the target is inside an encrypted folder")
            .with_hint("such a folder is synced as a whole, from its top"));
    }
    if options.pin().is_some() && old.is_none() {
        return Err(Error::invalid("the target is missing, so it has no version to expect"));
    }
    Ok(())
}
