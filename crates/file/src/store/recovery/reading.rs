//! Reading a journal and a log, and the facts about each. Nothing is written.

use std::io;
use std::sync::Arc;

use bestiary_disk::{File, is_bad_sector};

use super::verdict::{Id, JournalFacts, LogFacts, Seal, Side, Ties};
use crate::format::header::{Header, TransactionId};
use crate::format::layout::Layout;
use crate::format::overlay::Overlay;
use crate::format::record::{Unlocked, salt_of};
use crate::format::{Salt, bytes_apart, unless_unsound};
use crate::patches::Patched;
use crate::side::journal::{Extent, Journal, Unverified, Update};
use crate::side::log::{Frames, Log, Preamble, is_blank};
use crate::source::fetch;
use crate::{Error, ErrorKind, Options, Reader, Result, Source, VersionId};

/// A file as recovery with its journal would leave it.
pub(crate) struct Outcome {
    pub(crate) journal: Journal,
    pub(crate) is_committed: bool,
    pub(crate) bytes: Arc<dyn Source>,
}

impl Outcome {
    fn of(journal: Journal, target: &File) -> io::Result<Self> {
        let is_committed = journal.is_committed()?;
        let Update { old_size, new_size, .. } = journal.update;
        let mut bytes = Patched::over(Arc::new(target.clone())).with_size(if is_committed {
            new_size
        } else {
            old_size
        });
        let kept = Arc::new(journal.file.clone());
        for Extent { bytes: range, kept_at } in journal.extents_to_restore(is_committed)? {
            bytes.patch_from(range, kept.clone(), kept_at);
        }
        bytes.patch(0, journal.version(is_committed).header.bytes().into());
        Ok(Self { journal, is_committed, bytes: Arc::new(bytes) })
    }

    /// Its header and keys.
    pub(crate) fn file(&self) -> &Arc<Unlocked> {
        self.journal.version(self.is_committed)
    }

    fn root_salt(&self) -> Salt {
        let update = self.journal.update;
        if self.is_committed { update.new_root_salt } else { update.old_root_salt }
    }

    pub(crate) fn version(&self) -> VersionId {
        self.file().version(&self.root_salt())
    }
}

/// A log that has been read to its end.
pub(crate) struct Replay {
    pub(crate) file: File,
    pub(crate) log: Log,
    /// Nothing, if the log has no frame.
    pub(crate) overlay: Option<Overlay>,
    pub(super) damage: Option<Error>,
    /// The file as it was when the log began.
    pub(crate) base: Arc<dyn Source>,
    /// The journal of a checkpoint that had been begun, and must be undone.
    pub(super) checkpoint: Option<Outcome>,
}

/// A file with `header` in place of its own, which may be torn or unreadable.
pub(super) fn under_header(header: Vec<u8>, file: Arc<dyn Source>) -> Arc<dyn Source> {
    let mut patched = Patched::over(file);
    patched.patch(0, header);
    Arc::new(patched)
}

/// Holds side files against one file.
pub(super) struct Comparison<'a> {
    pub(super) file: &'a File,
    /// Nothing, if it is unsound.
    pub(super) header: Option<&'a Header>,
    pub(super) options: &'a Options,
    /// Why no credential opened the last copy of a header that was tried.
    pub(super) key_error: Option<Error>,
}

impl Comparison<'_> {
    pub(super) fn journal(
        &mut self,
        journal: File,
    ) -> Result<(Side<JournalFacts>, Option<Outcome>)> {
        let Some(start) = Unverified::read(journal)? else { return Ok((Side::Garbled, None)) };
        let Update { id, old_size, new_size, old_root_salt, new_root_salt } = start.update;
        let mut ties = self.ties(
            &id,
            &start.headers,
            &[(old_size, old_root_salt), (new_size, new_root_salt)],
        )?;
        let keyring = &self.options.keyring;
        let outcome = match self.unlock(&mut ties, || start.unlock(keyring))? {
            Some(keys) => {
                start.verify(keys)?.map(|journal| Outcome::of(journal, self.file)).transpose()?
            }
            None => None,
        };
        let Some(outcome) = outcome else {
            return Ok((
                Side::Read(JournalFacts { ties, is_checkpoint: false, has_mark: false }),
                None,
            ));
        };
        ties.seal = Seal::Holds;
        ties.fits = self.file.size()? >= outcome.bytes.size()?
            && (!outcome.is_committed
                || self.was_written_by(&outcome.journal, ties.id == Id::Same)?)
            && self.open(&outcome.bytes, outcome.file(), outcome.root_salt())?.is_some();
        if ties.fits {
            // In a change of keys, the header that the file is left with decides who may open it.
            self.unlock(&mut ties, || outcome.file().header.unlock(keyring))?;
        }
        let (is_checkpoint, has_mark) = (outcome.journal.is_checkpoint, outcome.is_committed);
        Ok((Side::Read(JournalFacts { ties, is_checkpoint, has_mark }), Some(outcome)))
    }

    /// `outcome` is that of the `journal`, and goes into the result if it undoes this log's checkpoint.
    pub(super) fn log(
        &mut self,
        file: &File,
        journal: Side<JournalFacts>,
        outcome: &mut Option<Outcome>,
    ) -> Result<(Side<LogFacts>, Option<Replay>)> {
        let has_begun_frame = !is_blank(file)?;
        let Some(preamble) = Preamble::read(file)? else {
            return Ok((if has_begun_frame { Side::Garbled } else { Side::Absent }, None));
        };
        let Preamble { id, layout, root_salt, ref header } = preamble;
        let is_journal_s = outcome.as_ref().is_some_and(|Outcome { journal, .. }| {
            let Update { id: theirs, old_size, old_root_salt, .. } = journal.update;
            (theirs, old_size, old_root_salt) == (id, layout.size(), root_salt)
                && [false, true]
                    .iter()
                    .all(|&new| journal.version(new).header.bytes() == header.bytes())
        });
        let has_checkpoint = is_journal_s && journal.undoes_checkpoint();
        let mut ties =
            self.ties(&id, std::slice::from_ref(header), &[(layout.size(), root_salt)])?;
        // That journal has been found to fit the file already, which may have its new root.
        ties.has_root |= has_checkpoint;
        let keyring = &self.options.keyring;
        let log = match self.unlock(&mut ties, || header.unlock(keyring))? {
            Some(keys) => preamble.verify(file, keys.into())?,
            None => None,
        };
        let mut facts = LogFacts {
            ties,
            has_begun_frame,
            has_bad_frame: false,
            is_journal_s,
            has_damaged_base: false,
        };
        let Some(mut log) = log else { return Ok((Side::Read(facts), None)) };

        let Frames { overlay, damage } = log.replay(file)?;
        let base = match outcome.as_ref().filter(|_| has_checkpoint) {
            Some(outcome) => outcome.bytes.clone(),
            None => under_header(log.file.header.bytes().into(), Arc::new(self.file.clone())),
        };
        let reader =
            self.open(&base, &log.file, root_salt)?.filter(|reader| reader.root.layout == layout);
        (facts.ties.seal, facts.ties.fits, facts.has_bad_frame) =
            (Seal::Holds, reader.is_some(), damage.is_some());
        if let Some(reader) = reader.filter(|_| !has_checkpoint && !matches!(journal, Side::Absent))
        {
            facts.has_damaged_base = !reader.verify()?.is_intact();
        }
        let checkpoint = outcome.take_if(|_| has_checkpoint && facts.ties.fits);
        Ok((
            Side::Read(facts),
            Some(Replay { file: file.clone(), log, overlay, damage, base, checkpoint }),
        ))
    }

    /// The ties that need no key, for a side file that names these headers, and roots by their files' sizes.
    fn ties(
        &self,
        theirs: &TransactionId,
        headers: &[Header],
        roots: &[(u64, Salt)],
    ) -> Result<Ties> {
        let id = match self.header.map(|header| header.transaction) {
            Some(id) if id == *theirs => Id::Same,
            Some(id)
                if id.iter().zip(theirs).any(|(found, right)| found != right && *found != 0) =>
            {
                Id::Other
            }
            _ => Id::Torn,
        };
        // Under a whole id the roots are not needed, and one may lie in a sector that cannot be read.
        let mut has_root = false;
        for &(size, salt) in roots.iter().filter(|_| id == Id::Torn) {
            has_root = has_root || self.has_root(&headers[0], size, salt)?;
        }
        let has_header =
            self.header.is_none_or(|ours| headers.iter().any(|copy| copy.bytes() == ours.bytes()));
        Ok(Ties { id, has_root, has_header, seal: Seal::Broken, fits: false })
    }

    /// Whether the file has a root with this salt where one of `size` bytes would have it.
    fn has_root(&self, header: &Header, size: u64, salt: Salt) -> io::Result<bool> {
        let Ok(layout) = Layout::of_size(header.len(), size) else { return Ok(false) };
        let prefix = layout.root_prefix();
        Ok(prefix.end <= self.file.size()? && salt_of(&fetch(self.file, prefix)?) == salt)
    }

    /// The keys of a side file. No work is spent on one that is plainly another's.
    fn unlock<K>(
        &mut self,
        ties: &mut Ties,
        unlock: impl FnOnce() -> Result<K>,
    ) -> Result<Option<K>> {
        match ties.mismatch().is_none().then(unlock).transpose() {
            Err(error) if error.kind() != ErrorKind::Io => {
                (ties.seal, self.key_error) = (Seal::NoKey, Some(error));
                Ok(None)
            }
            keys => keys,
        }
    }

    /// A reader of `bytes`, if they have a root that opens and has this salt.
    fn open(
        &self,
        bytes: &Arc<dyn Source>,
        file: &Arc<Unlocked>,
        salt: Salt,
    ) -> Result<Option<Reader<Arc<dyn Source>>>> {
        let reader = Reader::unlocked(bytes.clone(), file.clone(), &self.options.work.quietly());
        Ok(unless_unsound(reader)?.filter(|reader| reader.root.salt == salt))
    }

    /// Whether the update's records reached this file. A commit mark says that they reached some file,
    /// but a backup may have been copied over that one since, and finishing the update would cut it.
    ///
    /// The new root is the proof. Only the cut can take that away, and the header then has the whole id,
    /// which `has_id` says. The cut may spoil the last sector, but cannot bring back its old bytes.
    /// A few wrong bytes among those are rot, and prove nothing.
    fn was_written_by(&self, journal: &Journal, has_id: bool) -> io::Result<bool> {
        let Update { new_size, new_root_salt, .. } = journal.update;
        let header = &journal.version(true).header;
        let Ok(layout) = Layout::of_size(header.len(), new_size) else { return Ok(false) };
        let last = journal.last_sector().bytes.start.max(layout.root().start)..new_size;
        let judge = || {
            if self.has_root(header, new_size, new_root_salt)? {
                return Ok(true);
            }
            let covers = |old: &&Extent| old.bytes.start <= last.start && last.end <= old.bytes.end;
            let Some(old) = journal.extents.iter().find(covers).filter(|_| has_id) else {
                return Ok(false);
            };
            let kept_at = old.kept_at + last.start - old.bytes.start;
            let old_bytes = fetch(&journal.file, kept_at..kept_at + last.end - last.start)?;
            Ok(2 * bytes_apart(&fetch(self.file, last.clone())?, &old_bytes) > old_bytes.len())
        };
        judge().or_else(|error| if is_bad_sector(&error) { Ok(has_id) } else { Err(error) })
    }
}
