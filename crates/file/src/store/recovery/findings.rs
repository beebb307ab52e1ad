//! The verdict on one file, with all that was read to reach it.

use std::sync::Arc;

use bestiary_base::Diagnosis;
use bestiary_disk::names::SideFile;
use bestiary_disk::{File, is_bad_sector};

use super::reading::{Comparison, Outcome, Replay, under_header};
use super::verdict::{Facts, Flaw, HeaderIs, Refusal, Side, Verdict, decide};
use crate::format::header::{Header, Unchecked};
use crate::format::record::Unlocked;
use crate::format::unless_unsound;
use crate::read::mended_header::MendedHeader;
use crate::source::Section;
use crate::store::locked::LockedFile;
use crate::store::locking::Intent;
use crate::{Error, ErrorKind, LocalFile, Options, OptionsExt, Result, Source};

pub(crate) struct Findings<'a> {
    pub(crate) verdict: Verdict,
    facts: Facts,
    locked: &'a LockedFile,
    /// With its id, or why it is not sound.
    header: Result<Header>,
    /// What the journal makes of the file, if its seal holds.
    pub(crate) outcome: Option<Outcome>,
    log: Option<File>,
    /// What the log makes of the file, if its seal holds.
    pub(crate) replay: Option<Replay>,
    key_error: Option<Error>,
}

/// What decides the content of a file that is not refused.
pub(crate) enum Content {
    Finished(Arc<Unlocked>),
    Journal(Box<Outcome>),
    Log(Box<Replay>),
}

impl Content {
    /// The header and keys that the file has, or will have once it is recovered.
    pub(crate) fn file(&self) -> &Arc<Unlocked> {
        match self {
            Self::Finished(file) => file,
            Self::Journal(outcome) => outcome.file(),
            Self::Log(replay) => &replay.log.file,
        }
    }

    /// Fails if the caller has pinned a version, and recovery would leave another.
    pub(crate) fn check_pin(&self, options: &Options) -> Result<()> {
        let version = match self {
            Self::Finished(_) => return Ok(()),
            Self::Journal(outcome) => outcome.version(),
            Self::Log(replay) if replay.overlay.is_some() => {
                return options.expected_version().refuse_logged();
            }
            Self::Log(replay) => replay.log.file.version(&replay.log.base.root_salt),
        };
        options.expected_version().check(version).map(drop)
    }
}

/// The header with its id, or why it is not sound. The outer error is a failure to read it.
fn read_header(locked: &LockedFile, intent: Intent, options: &Options) -> Result<Result<Header>> {
    let is_fatal = |error: &Error| error.as_io().is_some_and(|error| !is_bad_sector(error));
    let checked = Unchecked::read(&mut Section(&locked.file, 0..locked.file.size()?))
        .and_then(|header| header.check().map(|()| header));
    let fault = match checked {
        Ok(header) => return header.parse().map(Ok),
        Err(error) if is_fatal(&error) => return Err(error),
        Err(fault) => fault,
    };
    // A header that has only rotted still shows its id, once a search has mended it. The search is slow, and
    // without a side file its result would change nothing here.
    if !intent.suspects_rot() || !(locked.find(SideFile::Journal)? || locked.find(SideFile::Log)?) {
        return Ok(Err(fault));
    }
    match MendedHeader::of(&locked.file, &options.work) {
        // If the search failed, this is the header as found with its checksum computed again. It is used only
        // if its HMAC holds.
        Ok(mended)
            if !mended.is_guess()
                || unless_unsound(mended.header.unlock(&options.keyring))?.is_some() =>
        {
            Ok(Ok(mended.header))
        }
        Err(error) if is_fatal(&error) => Err(error),
        Err(newer) if newer.kind() == ErrorKind::Unsupported => Ok(Err(newer)),
        _ => Ok(Err(fault)),
    }
}

impl<'a> Findings<'a> {
    /// Reads the header and, unless the file stands alone, its journal and its log. Nothing is written.
    pub(crate) fn gather(
        locked: &'a LockedFile,
        intent: Intent,
        options: &Options,
    ) -> Result<Self> {
        let header = read_header(locked, intent, options)?;
        let state = match &header {
            Ok(sound) if sound.transaction == [0; 16] => HeaderIs::Finished,
            Ok(_) => HeaderIs::InUpdate,
            Err(newer) if newer.kind() == ErrorKind::Unsupported => HeaderIs::Newer,
            Err(_) => HeaderIs::Unsound,
        };
        let open = |side| -> Result<Side<File>> {
            Ok(match state {
                HeaderIs::Finished | HeaderIs::Newer => Side::Absent,
                // One that is missing now is not looked for again, since a stranger's could appear meanwhile.
                HeaderIs::Unsound if !locked.find(side)? => Side::Absent,
                HeaderIs::Unsound if locked.is_a_stranger_s(side)? => Side::Ignored,
                _ => locked.open_side(side)?.map_or(Side::Absent, Side::Read),
            })
        };
        let mut comparison = Comparison {
            file: &locked.file,
            header: header.as_ref().ok(),
            options,
            key_error: None,
        };
        let (journal, mut outcome) = match open(SideFile::Journal)? {
            Side::Read(file) => comparison.journal(file)?,
            Side::Ignored => (Side::Ignored, None),
            _ => (Side::Absent, None),
        };
        let ((facts, replay), log) = match open(SideFile::Log)? {
            Side::Read(file) => (comparison.log(&file, journal, &mut outcome)?, Some(file)),
            Side::Ignored => ((Side::Ignored, None), None),
            _ => ((Side::Absent, None), None),
        };
        let (facts, key_error) =
            (Facts { header: state, journal, log: facts }, comparison.key_error);
        Ok(Self { verdict: decide(facts), facts, locked, header, outcome, log, replay, key_error })
    }

    /// Goes by the verdict, of which a refusal is the error.
    pub(crate) fn accept(self, options: &Options) -> Result<Content> {
        const IS_SEALED: &str = "a side file is used only if its seal holds";
        match self.verdict {
            Verdict::Refuse(refusal) => Err(self.explain(refusal)),
            Verdict::Finished => {
                Ok(Content::Finished(Unlocked::open(self.header?, &options.keyring)?.into()))
            }
            Verdict::Undo | Verdict::Finish => {
                Ok(Content::Journal(self.outcome.expect(IS_SEALED).into()))
            }
            Verdict::Replay { .. } => {
                self.warn_of_lost_frame(options);
                Ok(Content::Log(self.replay.expect(IS_SEALED).into()))
            }
        }
    }

    /// What a salvage reads. It changes nothing, so even after a refusal it takes all that may help.
    pub(crate) fn best_reading(self, options: &Options) -> LocalFile {
        use Refusal::{BadFrame, DamagedBase, Log, LogIsMissing, Rivals};
        use Verdict::{Finish, Refuse, Replay, Undo};
        let as_it_is: Arc<dyn Source> = Arc::new(self.locked.file.clone());
        let file = match (self.verdict, &self.outcome, &self.replay) {
            (Undo | Finish, Some(outcome), _) => outcome.bytes.clone(),
            (Replay { .. } | Refuse(BadFrame | DamagedBase), _, Some(replay)) => {
                self.warn_of_lost_frame(options);
                replay.base.clone()
            }
            // The salvage must still see the id, and say that changes may be lost with the log.
            (Refuse(LogIsMissing | Log { has_checkpoint: true, .. }), Some(outcome), _) => {
                under_header(
                    outcome.file().header.bytes_with_id(&outcome.journal.update.id),
                    outcome.bytes.clone(),
                )
            }
            _ => as_it_is,
        };
        let needs_log = match self.verdict {
            Replay { .. } | Refuse(Log { .. } | BadFrame | DamagedBase | Rivals) => true,
            // Of one that is garbled and has no frame, the salvage can at least say so.
            Refuse(_) => !matches!(self.facts.log, Side::Read(_)),
            _ => false,
        };
        LocalFile {
            file,
            log_to_salvage: self.log.filter(|_| needs_log).map(|log| Arc::new(log) as _),
        }
    }

    /// Tells the user if the log ends in a frame that cannot be read. Other damage is a refusal.
    fn warn_of_lost_frame(&self, options: &Options) {
        if let Some(Replay { log, damage: None, .. }) = &self.replay
            && log.ends_in_lost_frame
        {
            let message = format!(
                "the last change in its log, at byte {}, is damaged or was never finished, and is left \
                 out; when the rest is committed, the log is kept as {}{}",
                log.end,
                hex::encode(log.base.id),
                SideFile::Log.suffix()
            );
            options.warn(&self.locked.place.path(), &message);
        }
    }

    pub(crate) fn explain(&self, refusal: Refusal) -> Error {
        let header_s_fault = || {
            let finished = self
                .header
                .as_ref()
                .map_err(Error::repeat)
                .and_then(|header| header.clone().finished());
            finished.err().expect("a finished file is not refused")
        };
        // Under a header that is not sound, that is the damage to report.
        let interrupted = |what: &str| match &self.header {
            Ok(_) => Error::new(
                ErrorKind::Interrupted,
                format!("an update of this file was interrupted, and {what}"),
            ),
            Err(damage) => damage.repeat(),
        };
        let unusable = |side, flaw| {
            let why = match flaw {
                Flaw::NoKey => {
                    return self.key_error.as_ref().expect("it was noted with the fact").repeat();
                }
                Flaw::OtherUpdate => "belongs to another update, or is damaged",
                Flaw::OtherFile => "belongs to another file",
                Flaw::Misfit => "does not fit it",
                Flaw::Damaged => "is damaged",
            };
            interrupted(&format!("the {side} beside it {why}"))
        };
        let is_sound = self.header.is_ok();
        let log_in_the_way = "the log beside it cannot be used, and keeps any journal from being used; \
                              moving the log away gives up the changes in it";
        match refusal {
            Refusal::Alone => header_s_fault(),
            Refusal::Ignored => header_s_fault()
                .with_hint(
                    "the journal or log beside it is another user's, and is ignored; that user can recover \
                     the file by opening it",
                )
                .repairable(),
            Refusal::Journal(flaw) if is_sound && flaw != Flaw::NoKey => unusable(SideFile::Journal, flaw).repairable(),
            Refusal::Journal(flaw) => unusable(SideFile::Journal, flaw),
            Refusal::LogIsMissing if is_sound => interrupted("its log is not at hand")
                .with_hint("the log is where the file was then; put it beside the file as NAME.bestiary-log")
                .repairable(),
            Refusal::LogIsMissing => header_s_fault(),
            Refusal::Log { flaw, .. } if is_sound || flaw == Flaw::NoKey => unusable(SideFile::Log, flaw),
            Refusal::Log { .. } => header_s_fault().with_hint(log_in_the_way).beyond_repair(),
            Refusal::BadFrame => {
                let damage = self.replay.as_ref().and_then(|replay| replay.damage.as_ref());
                let hint = "`bestiary decrypt --salvage` saves the file as it was before that place";
                damage.expect("it was noted with the fact").repeat().with_hint(hint)
            }
            Refusal::DamagedBase => interrupted(
                "the journal beside it cannot be used, though records are damaged; if that journal is moved \
                 away, the sound records and the log can be read",
            ),
            Refusal::Rivals => interrupted("its id is torn")
                .with_hint(
                    "the log beside it and the journal are of two updates, and nothing says which came \
                     later; keep a copy of all three, and move the older of the two away",
                )
                .beyond_repair(),
        }
    }
}

/// Adds to the reason why a log cannot be used that the user must decide its fate.
pub(crate) fn never_given_up(error: Error) -> Error {
    use ErrorKind::{Damaged, Interrupted, NotBestiary};
    if !matches!(error.kind(), Interrupted | Damaged | NotBestiary) {
        return error;
    }
    error.beyond_repair().with_hint(
        "a repair never gives up a log: `bestiary decrypt --salvage` saves what it can, and \
         moving NAME.bestiary-log away gives up the changes in it",
    )
}
