//! Deleting from an encrypted folder.

use std::io;
use std::path::{Path, PathBuf};

use bestiary_base::Result;
use bestiary_disk::{Batch, Kind, Protected, names};
use bestiary_file::{Options, keep_writers_out};

use crate::entry::Entry;
use crate::loan::{LIST, LIST_AND_CHANGE, Loan, READ};
use crate::meter::Meter;
use crate::stored::{clear_leftovers, is_leftover, remove_side_files};
use crate::summary::{Change, Summary};
use crate::tree::Tree;

pub(crate) struct Removal<'a> {
    pub(crate) tree: &'a Tree,
    pub(crate) options: &'a Options,
    pub(crate) protected: &'a Protected,
    pub(crate) batch: &'a Batch,
    pub(crate) meter: &'a Meter,
    pub(crate) dry_run: bool,
}

impl Removal<'_> {
    /// Deletes `name` with all that is in it, notes each thing, and returns whether all of it went.
    pub(crate) fn remove(&self, name: &Path, summary: &mut Summary) -> bool {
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
        let place = self.tree.at(name)?;
        let entry = Entry::at(&place)?;
        if entry.kind == Kind::Folder {
            let loan = Loan::take(
                self.tree,
                name,
                &entry,
                if self.dry_run { LIST } else { LIST_AND_CHANGE },
            );
            let all = self.tree.dir(name)?.list()?.into_iter().map(|(inner, _)| inner);
            let (ours, inside): (Vec<_>, _) = all.partition(|inner| names::is_reserved(inner));
            // It may be another encrypted folder, and could not be removed in the end anyway.
            if let Some(kept) = ours.iter().find(|inner| !is_leftover(inner)) {
                return Err(
                    io::Error::other(format!("it holds {kept:?}, so it is not deleted")).into()
                );
            }
            unseen.extend(inside.iter().map(|inner| name.join(inner)));
            return Ok(Some(loan));
        }
        self.protected.check_place(&place)?;
        if !self.dry_run {
            // The lock waits for a writer, whose later changes would vanish unseen.
            let lock = || {
                let _loan = Loan::at(&place, &entry, READ);
                keep_writers_out(&place, self.options)
            };
            let _no_writer = (entry.kind == Kind::File).then(lock).transpose()?;
            place.remove()?;
            self.batch.note(&place.dir);
            remove_side_files(&place)?;
        }
        Ok(None)
    }

    /// Deletes a folder that has only our own names left. Those that are in use keep it there.
    fn remove_emptied(&self, name: &Path) -> Result<()> {
        if self.dry_run {
            return Ok(());
        }
        let place = self.tree.at(name)?;
        let folder = place.open_dir()?;
        clear_leftovers(&folder)?;
        self.batch.forget(folder);
        place.remove_dir()?;
        self.batch.note(&place.dir);
        Ok(())
    }
}
