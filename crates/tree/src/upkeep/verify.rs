//! Checking all of a folder, and sealing it.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use bestiary_base::{Diagnosis, Result, locked};
use bestiary_disk::{Batch, Kind};
use bestiary_file::{Options, Report, VersionId};

use crate::folder::{Folder, Found, Seal, Walk, link_in};
use crate::format::{Manifest, Records};
use crate::meter::Meter;

/// A path within a folder, and either its version and state, or what is wrong with it.
pub(super) type Finding<T = (VersionId, Report)> = (PathBuf, Result<T>);

impl Folder {
    /// Checks every byte of every file, on all cores, and returns what was found in each, in the order of their paths.
    ///
    /// The key files are among them, and so is any entry that has been swapped, moved, removed or put back. The empty
    /// path stands for the manifest, whose version is the folder's. Without one, removal cannot be noticed, which
    /// earns a [warning](Options::on_warning).
    pub fn verify(&self) -> Result<Vec<Finding>> {
        let seal = self.read_seal()?;
        self.warn_unless_sealed(&seal);
        let mut findings = self.check_files(seal.manifest(), |_, _| ())?;
        match seal {
            Seal::Sealed(manifest) => {
                findings.push((PathBuf::new(), Ok((manifest.version, Report::default()))))
            }
            Seal::Damaged(error) => findings.push((PathBuf::new(), Err(error))),
            Seal::Open | Seal::Contested => {}
        }
        Ok(sorted(findings))
    }

    /// Does what [`verify`](Self::verify) does, and if all is sound and the folder has no manifest, gives it one. That is
    /// your word that nothing is missing or out of date.
    ///
    /// With `force`, any manifest that it has is passed over, so that the folder is accepted as it is.
    pub fn seal(&self, force: bool) -> Result<Vec<Finding>> {
        let _alone = self.lock(&self.options)?;
        if !force && matches!(self.read_seal()?, Seal::Sealed(_) | Seal::Damaged(_)) {
            return self.verify();
        }
        let (batch, records) = (Batch::default(), Mutex::new(Records::default()));
        self.tidy_all(&batch)?;
        let mut findings =
            self.check_files(None, |Found { directory, item, .. }, (version, time)| {
                locked(&records).push(&item.record(directory.id, version, time));
            })?;
        if findings
            .iter()
            .all(|(_, found)| found.as_ref().is_ok_and(|(_, report)| report.is_intact()))
        {
            batch.sync_folders()?;
            findings.push((
                PathBuf::new(),
                Ok((self.write_manifest(&locked(&records))?, Report::default())),
            ));
        }
        Ok(sorted(findings))
    }

    /// Tidies every directory, since a manifest lists each name once. `batch` is to make them durable.
    fn tidy_all(&self, batch: &Batch) -> Result<()> {
        let (mut walk, mut unseen) = (Walk::new(self, None), vec![Arc::new(self.top())]);
        while let Some(directory) = unseen.pop() {
            let (Some(store), mut listing) = (self.find_store(&directory)?, walk.list(&directory)?)
            else {
                continue;
            };
            if listing.is_untidy() {
                self.begin_changes().and_then(|()| store.tidy(&mut listing, &[]))?;
            }
            self.note_store(&directory, batch)?;
            unseen.extend(listing.items.iter_mut().filter_map(|item| walk.enter(&directory, item)));
        }
        Ok(())
    }

    /// Every entry that a walk finds, and what is wrong with any of them or with the folder's other stores.
    pub(super) fn survey<T>(
        &self,
        manifest: Option<&Manifest>,
        meter: &Meter,
    ) -> Result<(Vec<Found>, Vec<Finding<T>>)> {
        let (mut walk, mut entries, mut faults) =
            (Walk::new(self, manifest), Vec::new(), Vec::new());
        walk.visit_all("".as_ref(), self.top().into(), |found| {
            match found {
                Ok(found) => match found.item.check() {
                    Ok(()) => entries.push(found),
                    Err(error) => faults.push((found.path, Err(error))),
                },
                Err((path, error)) => faults.push((path, Err(error))),
            }
            meter.check()
        })?;
        faults.extend(
            walk.unreached()?.into_iter().map(|store| (store.path.clone(), Err(store.error()))),
        );
        let copies = entries.iter().filter(|found| found.item.is_conflict_copy);
        copies.for_each(|found| self.warn_of_conflict(&found.path));
        Ok((entries, faults))
    }

    /// Has `work` deal with each of `entries`, on all cores, and adds what it says to `findings`.
    pub(super) fn for_each_entry<T: Send>(
        &self,
        entries: &[Found],
        meter: &Meter,
        findings: Vec<Finding<T>>,
        work: impl Fn(&Found, &Options) -> Result<Option<T>> + Sync,
    ) -> Result<Vec<Finding<T>>> {
        let len = |found: &Found| {
            self.store(&found.directory).and_then(|store| store.len_of(&found.item)).unwrap_or(0)
        };
        let (jobs, findings) =
            (Vec::from_iter(entries.iter().map(|found| (found, len(found)))), Mutex::new(findings));
        meter.each(
            &jobs,
            |&(_, len)| len,
            &self.options,
            |(found, _), options| {
                let outcome = work(found, options).transpose();
                locked(&findings).extend(outcome.map(|outcome| (found.path.clone(), outcome)));
            },
        );
        meter.verdict().map(|()| std::mem::take(&mut *locked(&findings)))
    }

    /// `on_entry` hears the version and the time of each entry that opens.
    fn check_files(
        &self,
        manifest: Option<&Manifest>,
        on_entry: impl Fn(&Found, (Option<VersionId>, SystemTime)) + Sync,
    ) -> Result<Vec<Finding>> {
        let meter = Meter::new(&self.options);
        let (entries, mut findings) = self.survey(manifest, &meter)?;
        // Opening the folder has read all of one key file.
        let sound = || Ok((self.key_file.1, Report::default()));
        findings.push((self.key_file.0.into(), sound()));
        findings.extend(self.spare_key_file()?.map(|spare| {
            (
                spare.name.into(),
                spare.fault.as_ref().map_or_else(sound, |fault| Err(fault.repeat())),
            )
        }));
        self.for_each_entry(&entries, &meter, findings, |found, options| {
            let (store, item) = (self.store(&found.directory)?, &found.item);
            let reader =
                store.has_encrypted_file(item).then(|| store.open(item, options)).transpose()?;
            on_entry(found, (reader.as_ref().map(|reader| reader.version()), store.time_of(item)?));
            let Some(reader) = reader else { return Ok(None) };
            if item.kind() == Kind::Link {
                link_in(&reader, &item.head)?;
            }
            Ok(Some((reader.version(), reader.verify()?)))
        })
    }
}

pub(super) fn sorted<T>(mut findings: Vec<Finding<T>>) -> Vec<Finding<T>> {
    findings.sort_by(|a, b| a.0.cmp(&b.0));
    findings
}
