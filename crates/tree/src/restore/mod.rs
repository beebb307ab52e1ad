//! Bringing back the plain files from an encrypted file or folder.
//!
//! `plan` walks the folder, makes the target's folders and lists the files. `file` writes one of those.

mod file;
mod plan;
mod state;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use bestiary_base::{Error, ErrorKind, Result, locked};
use bestiary_disk::names::MANIFEST;
use bestiary_disk::{Kind, Protected, sweep};
use bestiary_file::{Intent, Options, open_reader};

use self::file::Original;
use self::plan::Plan;
pub use self::state::RestoreOptions;
use self::state::Restoring;
use crate::attributes::Attributes;
use crate::ends::Ends;
use crate::exclusions::Exclusions;
use crate::folder::key_files::is_top;
use crate::folder::opening::{is_inside_encrypted_folder, pointing_to_top};
use crate::folder::{Folder, Seal, path_within};
use crate::meter::Meter;
use crate::summary::Summary;
use crate::tree::Tree;
use crate::waiting::Waiting;

/// Decrypts a file or a [`Folder`] into `plain`, with permissions, times, empty folders and links.
///
/// Files and links of the same names are replaced, unless they are newer. Nothing else in `plain` is touched, and no
/// link inside either tree is followed, so nothing is written outside it.
///
/// A file appears only when all of it is verified. After a crash each file is old or new, and another
/// run finishes the job. **In a folder, a file that fails is listed in [`Summary::failures`]**, and the
/// others go on. So is one that has been swapped, moved, removed or put back.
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
    check_target(ends)?;
    let only = how.only.iter().map(|path| path_within(path)).collect::<Result<Vec<_>>>()?;
    if !only.is_empty() && !ends.is_tree {
        return Err(Error::invalid("the source is a single file, so it has no paths to choose"));
    }
    let exclusions = Exclusions::new(&how.excluded)?;
    let folder = ends.is_tree.then(|| Folder::open_to_read(&ends.source, options)).transpose()?;
    let target = Tree::new(ends.target.clone());
    let restoring = Restoring {
        how,
        exclusions,
        waiting: Waiting::new(if ends.is_tree {
            target.clone()
        } else {
            Tree::new(ends.target.dir.itself())
        }),
        target,
        protected: Protected::credentials(&how.protected),
        meter: Meter::new(options),
        summary: Mutex::default(),
    };
    restoring.meter.check()?;
    match &folder {
        Some(folder) => restoring.restore_folder(folder, only)?,
        None => restoring.restore_single_file(ends, options)?,
    }
    if let Err(error) = restoring.waiting.sync_folders() {
        restoring.note("".as_ref(), Err(error));
    }
    let mut summary = std::mem::take(&mut *locked(&restoring.summary));
    if !ends.is_tree && !summary.failures.is_empty() {
        return Err(summary.failures.remove(0).1);
    }
    Ok(summary.sorted())
}

fn check_target(Ends { target, .. }: &Ends) -> Result<()> {
    let is_folder = target.find()?.is_some_and(|found| found.kind == Kind::Folder);
    let folder = is_folder.then(|| target.open_dir()).transpose()?;
    if folder.as_ref().is_some_and(|folder| !folder.can_enter()) {
        let message = "the target cannot be entered: permission denied";
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, message).into());
    }
    if folder.as_ref().map_or(Ok(false), is_top)? || is_inside_encrypted_folder(target)? {
        return Err(Error::invalid("the target is an encrypted folder, or is inside one")
            .with_hint("the encrypted folder comes first; `sync` goes the other way"));
    }
    Ok(())
}

impl Restoring<'_> {
    fn restore_folder(&self, folder: &Folder, only: Vec<PathBuf>) -> Result<()> {
        let seal = folder.read_seal()?;
        folder.warn_unless_sealed(&seal);
        let mut plan = Plan::new(self, folder, seal.manifest());
        let outcome = plan.walk(only).and_then(|()| {
            self.meter.each(
                &plan.jobs,
                |job| job.len,
                &folder.options,
                |job, options| {
                    if let Err(error) = self.restore_entry(folder, &job.found, job.old, options) {
                        self.note(&job.found.path, Err(error));
                    }
                },
            );
            self.finish_files()
        });
        self.waiting.clear();
        plan.leave_folders();
        locked(&self.summary).version = seal.manifest().map(|manifest| manifest.version);
        if let Seal::Damaged(error) = seal {
            self.note(MANIFEST.as_ref(), Err(error));
        }
        outcome
    }

    fn restore_single_file(
        &self,
        Ends { source, target, .. }: &Ends,
        options: &Options,
    ) -> Result<()> {
        let (like, old) = (Attributes::at(source)?, target.find()?.map(Attributes::from));
        let reader =
            open_reader(source, Intent::Read, options).map_err(|error| match error.kind() {
                ErrorKind::WrongKey => pointing_to_top(source, error),
                _ => error,
            })?;
        if !self.how.dry_run {
            sweep(&target.dir);
        }
        self.write("".as_ref(), &Original::File(reader.into()), &like, old, options)?;
        self.finish_files()
    }
}
