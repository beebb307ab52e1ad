//! Deciding whether a log applies to a file, and getting the file ready for its checkpoint.

use std::sync::Arc;

use super::directory::{Directory, Sidecar};
use super::recovery::{mend_header, recover};
use super::scene::{Claim, Scene, has_root};
use super::view::{UnderHeader, View};
use crate::format::log::{Frames, Log, Preamble, places_of_ids};
use crate::format::overlay::Overlay;
use crate::format::{bytes_apart, field, unless_unsound};
use crate::source::fetch;
use crate::store::Store;
use crate::{Error, ErrorKind, Options, Reader, Result, Source};

/// Whether `log` seems to be the log of the file in `scene`. That needs no key, and allows for rot, so
/// that a damaged log is not taken for a stranger's and passed over.
pub(super) fn belongs(scene: &Scene<'_>, log: &dyn Store) -> Result<bool> {
    let Ok(header) = &scene.header else { return Ok(true) };
    let size = log.size()?;
    let [id, repeated, file_id] = places_of_ids(header.len()).map(|at| {
        let bytes = (at + 16 <= size).then(|| fetch(log, at..at + 16)).transpose();
        bytes.map(|bytes| bytes.map(|bytes| field::<16>(&bytes, 0)))
    });
    let (id, repeated, file_id) = (id?, repeated?, file_id?);
    // Zeros are no id, though they are near that of a finished file with one rotted byte.
    let is_near = |id: &[u8; 16]| *id != [0; 16] && bytes_apart(id, &header.transaction) <= 1;
    if id.iter().chain(&repeated).any(is_near) {
        return Ok(true);
    }
    let Some(id) = id.filter(|_| file_id == Some(header.file_id)) else { return Ok(false) };
    if scene.claim(&id) == Claim::Torn {
        return Ok(true);
    }
    // However much of the header's id has rotted, these are frames for this very version.
    let Some(base) = Preamble::read(log)?.filter(|_| repeated == Some(id)) else {
        return Ok(false);
    };
    Ok(has_root(&**scene.store, header, base.layout.size(), base.root_salt)?)
}

/// A log that was found beside its file, and read to its end.
pub(crate) struct Replay {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) log: Log,
    /// Nothing, if the log has no frame.
    pub(crate) overlay: Option<Overlay>,
    damage: Option<Error>,
    pub(crate) has_lost_frame: bool,
    /// The file as it was when the log began.
    pub(crate) base: Arc<dyn Source>,
    /// The journal of a checkpoint that had begun, and must be undone.
    journal: Option<Arc<View>>,
    has_other_journal: bool,
}

impl Replay {
    /// Reads the log in `store`. `journal` is what [`Beside`](super::examine::Beside) found.
    pub(crate) fn of(
        scene: &Scene<'_>,
        store: Arc<dyn Store>,
        journal: Option<Result<View>>,
    ) -> Result<Self> {
        let unusable = |why| scene.unusable(Sidecar::Log, why).beyond_repair();
        let preamble = Preamble::read(&*store)?.ok_or_else(|| unusable("is damaged"))?;
        let Preamble { id, layout, root_salt, ref header } = preamble;
        let has_journal = journal.is_some();
        let journal = journal.and_then(Result::ok).map(Arc::new).filter(|view| {
            let (update, is_base) = (view.journal.update, |new| {
                view.journal.file(new).header.bytes() == header.bytes()
            });
            view.needs_log()
                && (update.id, update.old_size, update.old_root_salt)
                    == (id, layout.size(), root_salt)
                && is_base(false)
                && is_base(true)
        });
        let fits = match scene.claim(&id) {
            Claim::Other => return Err(unusable("belongs to another update, or is damaged")),
            Claim::Whole => true,
            // The log's journal has been found to fit the file already.
            Claim::Torn => {
                journal.is_some() || has_root(&**scene.store, header, layout.size(), root_salt)?
            }
        };
        if !fits || !scene.may_have(header) {
            return Err(unusable("does not fit it"));
        }
        let keys = Arc::new(header.unlock(&scene.options.keyring)?);
        let mut log = preamble.verify(&*store, keys)?.ok_or_else(|| unusable("is damaged"))?;
        let Frames { overlay, damage, has_lost_frame } = log.replay(&*store)?;
        let base: Arc<dyn Source> = match &journal {
            Some(view) => view.clone(),
            None => Arc::new(UnderHeader(log.file.header.bytes().into(), scene.store.clone())),
        };
        let has_other_journal = has_journal && journal.is_none();
        Ok(Self { store, log, overlay, damage, has_lost_frame, base, journal, has_other_journal })
    }

    /// Whether nothing shows that the log ever had a frame.
    pub(super) fn is_empty(&self) -> bool {
        self.overlay.is_none() && self.damage.is_none()
    }

    /// Tells the user if the log ends in a frame that cannot be read. Other damage is an error.
    pub(crate) fn warn(&self, scene: &Scene<'_>) {
        if self.has_lost_frame && self.damage.is_none() {
            let message = format!(
                "the last change in its log, at byte {}, is damaged or was never finished, and is left \
                 out; when the rest is committed, the log is kept as {}.bestiary-log",
                self.log.end,
                hex::encode(self.log.base.id)
            );
            scene.options.warn(scene.directory.path(), &message);
        }
    }

    /// Fails unless the log is whole, and `base` is the version that it starts from.
    pub(crate) fn check(&self, scene: &Scene<'_>, base: &dyn Source) -> Result<()> {
        if let Some(damage) = &self.damage {
            let hint = "`bestiary decrypt --salvage` saves the file as it was before that place";
            return Err(damage.repeat().with_hint(hint));
        }
        let Preamble { layout, root_salt, .. } = self.log.base;
        let reader = Reader::unlocked(base, self.log.file.clone(), &scene.options.work.quietly());
        let Some(reader) = unless_unsound(reader)?
            .filter(|reader| (reader.root.layout, reader.root.salt) == (layout, root_salt))
        else {
            return Err(scene.unusable(Sidecar::Log, "does not fit it"));
        };
        // The other journal may be the rotted one of a checkpoint that had begun to write. A new checkpoint
        // would remove it, and with it the only copy of the old records.
        if self.has_other_journal && !reader.verify()?.is_intact() {
            let why = "cannot be used, though records are damaged; if that journal is moved away, \
                       the sound records and the log can be read";
            return Err(scene.unusable(Sidecar::Journal, why));
        }
        Ok(())
    }

    /// Fails if the caller has pinned a version, unless that is the base and the log changes nothing.
    pub(crate) fn check_pin(&self, options: &Options) -> Result<()> {
        let expected = options.expected_version();
        match self.overlay {
            Some(_) => expected.refuse_logged(),
            None => expected.check(self.log.file.version(&self.log.base.root_salt)).map(drop),
        }
    }

    /// Makes the file its base again, with the log's id in a sound header.
    pub(crate) fn restore_base(&self, target: &dyn Store, directory: &dyn Directory) -> Result<()> {
        // A writer that was killed may not have synced its last frame, or the names. They are synced
        // before we act on them, or a power cut could take back what we saw.
        self.store.sync()?;
        directory.sync()?;
        match &self.journal {
            Some(view) => recover(&view.journal, target, directory).map(drop),
            None => mend_header(target, &self.log.file.header, &self.log.base.id).map(drop),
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
