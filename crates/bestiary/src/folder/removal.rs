//! Deleting from an encrypted folder.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::batch::Batch;
use super::ends::Protected;
use super::entry::{Entry, Kind, LIST, LIST_AND_CHANGE, Loan, READ, companions, list};
use super::meter::Meter;
use super::summary::{Change, Summary};
use crate::local::opening::{Intent, lock};
use crate::sys::claim::remove_if_left_over;
use crate::sys::names;
use crate::sys::tree;
use crate::{Options, Result};

pub(super) struct Removal<'a> {
    /// The top of the folder.
    pub(super) top: &'a Path,
    pub(super) options: &'a Options,
    pub(super) protected: &'a Protected,
    pub(super) batch: &'a Batch,
    pub(super) meter: &'a Meter,
    pub(super) dry_run: bool,
}

impl Removal<'_> {
    /// Deletes `name` with all that is in it, notes each thing, and returns whether all of it went.
    pub(super) fn remove(&self, name: &Path, summary: &mut Summary) -> bool {
        let failures = summary.failures.len();
        // The loops need no recursion, so a deep tree cannot overflow the stack.
        let (mut unseen, mut folders) = (vec![name.to_owned()], Vec::new());
        while let Some(name) = unseen.pop().filter(|_| self.meter.advance(0).is_ok()) {
            match self.remove_or_open(&name, &mut unseen) {
                Ok(Some(loan)) => folders.push((name, loan)),
                outcome => summary.note(&name, outcome.map(|_| Some(Change::Deleted))),
            }
        }
        let is_stopped = self.meter.advance(0).is_err();
        for (name, _loan) in folders.into_iter().rev() {
            let failed = &summary.failures[failures..];
            if !is_stopped && !failed.iter().any(|(inner, _)| inner.starts_with(&name)) {
                summary.note(&name, self.remove_emptied(&name).map(|()| Some(Change::Deleted)));
            }
        }
        !is_stopped && summary.failures.len() == failures
    }

    /// Deletes anything but a folder. Of a folder, it adds the contents to `unseen`.
    fn remove_or_open(&self, name: &Path, unseen: &mut Vec<PathBuf>) -> Result<Option<Loan>> {
        let path = self.top.join(name);
        let entry = Entry::at(&path)?;
        if entry.kind == Kind::Folder {
            let loan = Loan::take(&path, &entry, if self.dry_run { LIST } else { LIST_AND_CHANGE });
            let (ours, inside): (Vec<_>, _) =
                list(&path)?.into_iter().partition(|inner| names::is_reserved(inner));
            // It may be another encrypted folder, and could not be removed in the end anyway.
            if let Some(kept) = ours.iter().find(|inner| !names::is_leftover(inner)) {
                return Err(
                    io::Error::other(format!("it holds {kept:?}, so it is not deleted")).into()
                );
            }
            unseen.extend(inside.iter().map(|inner| name.join(inner)));
            return Ok(Some(loan));
        }
        self.protected.check(&path)?;
        if !self.dry_run {
            // The lock waits for a writer, such as a mount, whose later changes would vanish unseen.
            let lock = || {
                let _loan = Loan::take(&path, &entry, READ);
                lock(&path, Intent::Read, self.options)
            };
            let _no_writer = (entry.kind == Kind::File).then(lock).transpose()?;
            self.batch.touch(&path);
            tree::remove_name(&path)?;
            companions(&path).try_for_each(|(path, _)| tree::remove_name(&path))?;
        }
        Ok(None)
    }

    /// Deletes a folder that has only our own names left. Those that are in use keep it there.
    fn remove_emptied(&self, name: &Path) -> Result<()> {
        if self.dry_run {
            return Ok(());
        }
        let path = self.top.join(name);
        for inner in list(&path)? {
            remove_if_left_over(&path.join(&inner));
            if names::is_companion(&inner) {
                tree::remove_name(&path.join(inner))?;
            }
        }
        self.batch.touch(&path);
        Ok(fs::remove_dir(&path)?)
    }
}
