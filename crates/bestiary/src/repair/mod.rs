//! Putting right what has rotted, where the result is proved to be what a key holder wrote.

mod patched;
mod proof;
mod records;

use std::path::Path;
use std::sync::Arc;

pub use self::proof::Repair;
use self::proof::{Proved, prove};
use crate::local::directory::Directory;
use crate::local::examine::{Beside, log_is_missing};
use crate::local::opening::{Intent, lock};
use crate::local::recovery::settle;
use crate::local::replay::{Replay, never_given_up};
use crate::local::scene::Scene;
use crate::local::view::View;
use crate::store::Store;
use crate::update::opening::recovered;
use crate::{Error, ErrorKind, Options, Result, Source};

/// Mends a file in place, to the byte, and checks all of it.
///
/// Any one damaged byte is put right, unless it is in a data record's ciphertext or tag. Often much
/// more is: an index or the root can be made again if its tag survives. Only what is proved is written,
/// and a crash leaves the file mended or as it was. If the header or the root cannot be proved, this
/// fails and changes nothing.
///
/// A header is searched for any damaged byte if it has at most 32 KiB, and for a flipped bit up to
/// 128 KiB. In a longer one, only the magic, version, length, padding and checksum can be mended.
///
/// With `dry_run`, the answer is the same and nothing is written.
pub fn repair(path: impl AsRef<Path>, options: &Options, dry_run: bool) -> Result<Repair> {
    let intent = if dry_run { Intent::Salvage } else { Intent::Repair };
    let (store, directory) = lock(path.as_ref(), intent, options)?;
    repair_on(&store, &(Arc::new(directory) as _), options, dry_run)
}

pub(crate) fn repair_on(
    store: &Arc<dyn Store>,
    directory: &Arc<dyn Directory>,
    options: &Options,
    dry_run: bool,
) -> Result<Repair> {
    let job = Job { store, directory, options, dry_run };
    let scene = match Scene::of(store, &**directory, options, true) {
        Err(error) if is_for_the_proof(&error) => return job.after_journal(None),
        scene => scene?,
    };
    let beside = Beside::of(&scene)?;
    let is_checkpointed = beside.is_checkpointed();
    match (beside.journal, beside.log) {
        (journal, Some(log)) if !is_checkpointed => {
            job.under_log(&scene, log, journal).map_err(never_given_up)
        }
        (Some(Ok(view)), _) if view.needs_log() => job.without_log(view),
        (journal, _) => job.after_journal(journal),
    }
}

/// Whether this is damage, which the proof will either mend or name better.
fn is_for_the_proof(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Damaged | ErrorKind::NotBestiary | ErrorKind::Unsupported)
}

struct Job<'a> {
    store: &'a Arc<dyn Store>,
    directory: &'a Arc<dyn Directory>,
    options: &'a Options,
    dry_run: bool,
}

impl Job<'_> {
    /// If an update was interrupted, its journal is applied first. Only what is still wrong then is rot.
    fn after_journal(&self, journal: Option<Result<View>>) -> Result<Repair> {
        let Self { store, directory, options, dry_run } = *self;
        let (view, journal_fault) = match journal.transpose() {
            Ok(view) => (view.map(Arc::new), None),
            Err(error) if error.kind() == ErrorKind::Interrupted => (None, Some(error)),
            Err(error) if is_for_the_proof(&error) => (None, None),
            Err(error) => return Err(error),
        };
        if let Some(view) = &view {
            options.expected_version().check(view.version())?;
        }
        let recovers = view.is_some();
        let source: Arc<dyn Source> = match view {
            Some(view) if dry_run => view,
            Some(view) => settle(&view, &**store, &**directory).map(|()| store.clone())?,
            None => store.clone(),
        };
        let proved = prove(source, options).map_err(|error| {
            let is_interrupted = error.kind() == ErrorKind::Interrupted;
            journal_fault.filter(|_| is_interrupted).map_or(error, Error::beyond_repair)
        })?;
        let mut repair = self.carry_out(proved)?;
        if recovers {
            repair
                .mended
                .insert(0, "an interrupted update or a torn header, from the journal".into());
        }
        Ok(repair)
    }

    fn carry_out(&self, proved: Proved) -> Result<Repair> {
        if !self.dry_run && !proved.repair.mended.is_empty() {
            proved.write(&**self.store, &**self.directory, None, self.options)?;
        }
        Ok(proved.repair)
    }

    /// For the journal of a checkpoint that had not happened, whose log is gone. The checkpoint may have
    /// written everything, so the file is tried as it stands before it is taken back to the log's base.
    fn without_log(&self, view: View) -> Result<Repair> {
        let Self { store, directory, options, dry_run } = *self;
        match prove(store.clone(), options) {
            Ok(proved) if proved.repair.report.is_intact() => return self.carry_out(proved),
            Err(error) if matches!(error.kind(), ErrorKind::Io | ErrorKind::WrongVersion) => {
                return Err(error);
            }
            _ => {}
        }
        let view = Arc::new(view);
        let mut repair = prove(view.clone(), options)?.repair;
        if !repair.report.is_intact() {
            return Err(log_is_missing().beyond_repair());
        }
        if !dry_run {
            settle(&view, &**store, &**directory)?;
            self.carry_out(prove(store.clone(), options)?)?;
        }
        let undone = "an interrupted update whose log is lost; the changes that it held are gone";
        repair.mended.insert(0, undone.into());
        Ok(repair)
    }

    /// Mends the base of a log, and then commits the log's changes.
    fn under_log(
        &self,
        scene: &Scene<'_>,
        log: Arc<dyn Store>,
        journal: Option<Result<View>>,
    ) -> Result<Repair> {
        let Self { store, directory, options, dry_run } = *self;
        let replay = Replay::of(scene, log, journal)?;
        replay.check_pin(options)?;
        let mut proved = prove(replay.base.clone(), options)?;
        replay.check(scene, &proved.mended)?;
        replay.warn(scene);
        let Replay { log, overlay, .. } = &replay;
        let mut version =
            overlay.as_ref().map(|overlay| log.file.version(&overlay.salt).provisional());
        if !dry_run {
            replay.restore_base(&**store, &**directory)?;
            if !proved.repair.mended.is_empty() {
                proved.mended.move_onto(store.clone());
                proved.write(&**store, &**directory, Some(log.base.id), options)?;
            }
            let warned = options.without_warnings();
            match recovered(store.clone(), directory.clone(), Intent::Repair, &warned)?.close() {
                // The report names the damage that is in the way, and the log stays.
                Err(error) if error.kind() == ErrorKind::Damaged => {}
                committed => version = Some(committed?),
            }
        }
        let Repair { version: base, mut mended, report } = proved.repair;
        mended.insert(0, "an interrupted update or a torn header, from the log".into());
        Ok(Repair {
            version: version.unwrap_or(base),
            mended,
            report: report.under(overlay.as_ref()),
        })
    }
}
