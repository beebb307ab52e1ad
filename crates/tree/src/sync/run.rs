//! The steps of a folder's sync, in the order that leaves each file old or new after a crash.

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::sync::{Mutex, OnceLock};

use bestiary_base::{Cause, Diagnosis, Error, ErrorKind, Result, locked};
use bestiary_disk::{names, sweep};
use bestiary_file::{Intent, Options, OptionsExt, VersionId, VersionIdExt};

use super::plan::Plan;
use super::state::{SyncOptions, Syncing};
use crate::ends::Ends;
use crate::exclusions::Exclusions;
use crate::folder::opening::is_vacant;
use crate::folder::{Folder, Seal, Store};
use crate::format::Keys;
use crate::meter::Meter;
use crate::summary::Summary;
use crate::tree::Tree;
use crate::waiting::Waiting;

pub(super) fn sync_folder(ends: &Ends, options: &Options, how: &SyncOptions) -> Result<Summary> {
    let (exclusions, meter) = (Exclusions::new(&how.excluded)?, Meter::new(options));
    let is_new = is_vacant(&ends.target)?;
    let folder = match (how.dry_run, is_new) {
        (false, _) => Folder::open_or_create_at(&ends.target, options)?,
        (true, false) => Folder::open_at(&ends.target, Intent::ReadToChange, options)?,
        // A dry run looks into no directory that it would have to make, so any key will do.
        (true, true) => {
            let (keys, key_file) =
                (Keys::from_text(&Keys::new_text()?)?, ("", VersionId::from_bytes([0; 32])));
            Folder::new(ends.target.dir.clone(), keys, options.new_suite(), key_file, options)
        }
    };
    let _alone = if how.dry_run { None } else { folder.lock(options)? };
    let seal = if is_new && how.dry_run { Seal::Open } else { folder.read_seal()? };
    let old_manifest = seal.manifest().is_none().then(|| folder.old_manifest()).flatten();
    let syncing = Syncing {
        folder: &folder,
        how,
        exclusions,
        source: Tree::new(ends.source.clone()),
        stores: Tree::new(folder.dir.itself()),
        manifest: seal.manifest(),
        history: seal.manifest().or(old_manifest.as_deref()),
        meter,
        waiting: Waiting::new(Tree::new(folder.dir.itself())),
        begun: OnceLock::new(),
        progress: Mutex::default(),
    };
    syncing.meter.check()?;
    if !(is_new && how.dry_run) {
        syncing.check_source(&seal)?;
    }
    let outcome = syncing.bring_up_to_date(is_new && how.dry_run);
    syncing.waiting.clear();
    syncing.meter.verdict()?;
    let sealed = outcome.and_then(|()| syncing.seal());
    let mut summary = std::mem::take(&mut locked(&syncing.progress).summary);
    match sealed {
        Ok(version) => summary.version = version,
        Err(error) => summary.note(Path::new(""), Err(error)),
    }
    Ok(summary.sorted())
}

impl Syncing<'_> {
    /// Refuses to empty the folder, and warns if its manifest is of no use.
    fn check_source(&self, seal: &Seal) -> Result<()> {
        let has_entries = || {
            Ok::<_, Error>(!self.folder.list_directory(&self.folder.top(), None)?.items.is_empty())
        };
        let is_empty = || {
            Ok::<_, Error>(self.source.dir("".as_ref())?.list()?.iter().all(|(name, kind)| {
                names::is_litter(name) || self.exclusions.has(name.as_ref(), *kind)
            }))
        };
        if self.how.delete && !self.how.force && is_empty()? && has_entries()? {
            let message = "the source is empty, perhaps because its disk is not mounted, so nothing was deleted";
            return Err(Error::new(ErrorKind::WouldLose, message).caused_by(Cause::NeedsForce));
        }
        match seal {
            Seal::Sealed(_) => {}
            Seal::Damaged(error) => self.folder.options.warn(
                &self.folder.dir.itself().path(),
                &format!("{error}; a new one takes its place"),
            ),
            _ if has_entries()? => self.folder.warn_unless_sealed(seal),
            _ => {}
        }
        Ok(())
    }

    fn bring_up_to_date(&self, is_imagined: bool) -> Result<()> {
        let mut plan = Plan::new(self);
        plan.enter_top(is_imagined)?;
        self.copy(&mut plan)?;
        // Deleting comes last, since a file that has gone from one place in the source may have moved to another.
        // Only what is in the way of another kind cannot wait.
        let blocked = std::mem::take(&mut plan.blocked);
        if !blocked.is_empty() {
            let paths = HashSet::<_>::from_iter(blocked.iter().map(|job| &job.path));
            let first = plan
                .extras
                .extract_if(.., |extra| !extra.may_go || paths.contains(&extra.found.path));
            let staying = self.deal_with_extras(first.collect(), &mut plan.walk)?;
            for job in blocked {
                if staying.contains(&job.path) {
                    let message = "what is in its way, or a part of that, was not deleted";
                    self.note(&job.path, Err(io::Error::other(message).into()));
                    locked(&self.progress).lacks_a_new_copy = true;
                } else {
                    plan.add(job);
                }
            }
            self.copy(&mut plan)?;
        }
        self.deal_with_extras(std::mem::take(&mut plan.extras), &mut plan.walk)?;
        if !self.how.dry_run {
            sweep(&self.folder.dir);
        }
        Ok(())
    }

    fn copy(&self, plan: &mut Plan<'_>) -> Result<()> {
        plan.finish_walk()?;
        // Were a file durable before its directory's entry, a power cut could leave it in a lost store.
        self.waiting.sync_folders()?;
        let jobs = std::mem::take(&mut plan.jobs);
        self.meter.each(
            &jobs,
            |job| job.source.len,
            &self.folder.options,
            |job, options| self.copy_one(job, options),
        );
        self.meter.verdict()?;
        self.waiting.flush(&|arrival, named| self.on_named(arrival, named));
        self.waiting.sync_folders()?;
        let superseded = std::mem::take(&mut locked(&self.progress).superseded);
        for (path, directory, item) in &superseded {
            let remove = |store: Store<'_>| {
                Ok(store.remove(item).map(|()| self.waiting.batch.note(&store.dir))?)
            };
            if let Err(error) = self.store(directory).and_then(remove) {
                self.note(path, Err(error.within("its old copy")));
            }
        }
        Ok(())
    }

    /// Returns the folder's version.
    fn seal(&self) -> Result<Option<VersionId>> {
        if self.how.dry_run || (self.manifest.is_some() && self.begun.get().is_none()) {
            return Ok(self.manifest.map(|manifest| manifest.version));
        }
        self.begin()?;
        self.waiting.sync_folders()?;
        let progress = locked(&self.progress);
        (!progress.cannot_seal).then(|| self.folder.write_manifest(&progress.records)).transpose()
    }
}
