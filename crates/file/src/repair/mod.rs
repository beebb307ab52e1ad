//! Putting right what has rotted, where the result is proved to be what a key holder wrote.

mod proof;
mod records;

use std::path::Path;
use std::sync::Arc;

use bestiary_base::Diagnosis;
use bestiary_disk::Place;

use self::proof::{Proved, prove};
pub use self::proof::{Repair, RepairExt};
use crate::store::locked::LockedFile;
use crate::store::locking::{Intent, lock};
use crate::store::opening::recovered;
use crate::store::recovery::carry_out::{restore_base, settle};
use crate::store::recovery::verdict::{Refusal, Verdict};
use crate::store::recovery::{Content, Findings, Outcome, Replay, never_given_up};
use crate::{Error, ErrorKind, Options, Result};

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
    repair_at(&Place::resolve(path.as_ref())?, options, dry_run)
}

/// As [`repair`].
pub fn repair_at(place: &Place, options: &Options, dry_run: bool) -> Result<Repair> {
    let intent = if dry_run { Intent::Salvage } else { Intent::Repair };
    let job = Job { locked: lock(place, intent, options)?, options, dry_run };
    let findings = Findings::gather(&job.locked, intent, options)?;
    let content = match findings.verdict {
        Verdict::Finished => return job.as_it_stands(),
        Verdict::Refuse(refusal) if refusal.allows_repair() => {
            let reason = findings.explain(refusal).beyond_repair();
            return match (refusal, findings.outcome) {
                (Refusal::LogIsMissing, Some(outcome)) => job.without_log(&outcome, reason),
                // If the id cannot be cleared, the journal's flaw says better why.
                _ => job.as_it_stands().map_err(|error| match (error.kind(), reason.kind()) {
                    (ErrorKind::Interrupted, ErrorKind::Interrupted) => reason,
                    _ => error,
                }),
            };
        }
        // If all of the base can be proved without that journal, nothing in it is needed.
        Verdict::Refuse(Refusal::DamagedBase) if job.can_mend_base(&findings) => {
            Content::Log(findings.replay.expect("its base has just been proved").into())
        }
        _ => findings.accept(options).map_err(never_given_up)?,
    };
    content.check_pin(options)?;
    let (mut repair, source) = match content {
        Content::Journal(outcome) => (job.after_journal(&outcome)?, "journal"),
        Content::Log(replay) => (job.under_log(&replay).map_err(never_given_up)?, "log"),
        Content::Finished(_) => return job.as_it_stands(),
    };
    repair.mended.insert(0, format!("an interrupted update or a torn header, from the {source}"));
    Ok(repair)
}

struct Job<'a> {
    locked: LockedFile,
    options: &'a Options,
    dry_run: bool,
}

impl Job<'_> {
    fn prove(&self) -> Result<Proved> {
        prove(Arc::new(self.locked.file.clone()), self.options)
    }

    fn can_mend_base(&self, findings: &Findings<'_>) -> bool {
        let proved =
            findings.replay.as_ref().map(|replay| prove(replay.base.clone(), self.options));
        proved.is_some_and(|proved| proved.is_ok_and(|proved| proved.repair.report.is_intact()))
    }

    fn carry_out(&self, proved: Proved) -> Result<Repair> {
        self.locked.keep_content();
        if !self.dry_run && !proved.repair.mended.is_empty() {
            proved.write(&self.locked, None, self.options)?;
        }
        Ok(proved.repair)
    }

    fn as_it_stands(&self) -> Result<Repair> {
        self.carry_out(self.prove()?)
    }

    /// The journal is applied first. Only what is still wrong then is rot.
    fn after_journal(&self, outcome: &Outcome) -> Result<Repair> {
        if self.dry_run {
            return Ok(prove(outcome.bytes.clone(), self.options)?.repair);
        }
        settle(outcome, &self.locked).and_then(|()| self.as_it_stands())
    }

    /// For the journal of a checkpoint that had not happened, whose log is gone. The checkpoint may have
    /// written everything, so the file is tried as it stands before it is taken back to the log's base.
    fn without_log(&self, outcome: &Outcome, refusal: Error) -> Result<Repair> {
        match self.prove() {
            Ok(proved) if proved.repair.report.is_intact() => return self.carry_out(proved),
            Err(error) if matches!(error.kind(), ErrorKind::Io | ErrorKind::WrongVersion) => {
                return Err(error);
            }
            _ => {}
        }
        let mut repair = prove(outcome.bytes.clone(), self.options)?.repair;
        if !repair.report.is_intact() {
            return Err(refusal);
        }
        if !self.dry_run {
            self.after_journal(outcome)?;
        }
        let undone = "an interrupted update whose log is lost; the changes that it held are gone";
        repair.mended.insert(0, undone.into());
        Ok(repair)
    }

    /// Mends the base of a log, and then commits the log's changes.
    fn under_log(self, replay: &Replay) -> Result<Repair> {
        let (Self { locked, options, dry_run }, Replay { log, overlay, .. }) = (self, replay);
        let mut proved = prove(replay.base.clone(), options)?;
        let mut version =
            overlay.as_ref().map(|overlay| log.file.version(&overlay.salt).provisional());
        if !dry_run {
            restore_base(replay, &locked)?;
            if !proved.repair.mended.is_empty() {
                proved.mended.move_onto(Arc::new(locked.file.clone()));
                proved.write(&locked, Some(log.base.id), options)?;
            }
            match recovered(locked, Intent::Repair, &options.without_warnings())?.close() {
                // The report names the damage that is in the way, and the log stays.
                Err(error) if error.kind() == ErrorKind::Damaged => {}
                committed => version = Some(committed?),
            }
        }
        let Repair { version: base, mended, report } = proved.repair;
        Ok(Repair {
            version: version.unwrap_or(base),
            mended,
            report: report.under(overlay.as_ref()),
        })
    }
}
