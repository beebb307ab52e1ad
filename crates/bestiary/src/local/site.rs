//! What comes before any change: checking that the file is still the one that was opened, clearing
//! away a leftover journal or log, and starting a new one.

use std::io;
use std::sync::Arc;

use super::directory::{Directory, Sidecar};
use super::scene::is_unreadable;
use crate::format::header::TransactionId;
use crate::format::journal::{Unverified, Update};
use crate::format::keys::Keys;
use crate::format::layout::Layout;
use crate::format::log::{Preamble, is_blank};
use crate::format::record::salt_of;
use crate::format::{Salt, random};
use crate::source::fetch;
use crate::store::Store;
use crate::{Error, Reader, Result};

/// A locked file as it was found, and the place where it lives.
pub(crate) struct Site<'a> {
    pub(crate) store: &'a dyn Store,
    pub(crate) directory: &'a dyn Directory,
    pub(crate) keys: &'a Arc<Keys>,
    pub(crate) layout: Layout,
    pub(crate) root_salt: Salt,
    /// The same, unless that is the damage that a repair is about to mend.
    pub(crate) salt_on_disk: Salt,
    /// Whether the log beside the file is its own, and in use.
    pub(crate) has_log: bool,
}

impl<'a> Site<'a> {
    pub(crate) fn of<S>(
        reader: &'a Reader<S>,
        store: &'a dyn Store,
        directory: &'a dyn Directory,
    ) -> Self {
        let (keys, root) = (&reader.file.keys, &reader.root);
        Self {
            store,
            directory,
            keys,
            layout: root.layout,
            root_salt: root.salt,
            salt_on_disk: root.salt,
            has_log: false,
        }
    }

    /// Fails if the file has been moved, replaced or copied over since it was opened.
    pub(crate) fn check_undisturbed(&self) -> Result<()> {
        self.directory.check_name()?;
        if self.store.size()? == self.layout.size()
            && salt_of(&fetch(self.store, self.layout.root_prefix())?) == self.salt_on_disk
        {
            return Ok(());
        }
        Err(io::Error::other("another program overwrote the file while it was open").into())
    }

    /// Has `write` fill and sync a new journal or log, and makes its name last. The file itself is not
    /// changed yet.
    pub(crate) fn start<T>(
        &self,
        sidecar: Sidecar,
        write: impl FnOnce(Arc<dyn Store>) -> Result<T>,
    ) -> Result<T> {
        self.clear_away()?;
        let start = || {
            let written = write(self.directory.create(sidecar)?)?;
            self.directory.sync()?;
            // Check again that the name is still ours. If the file was renamed meanwhile, a new file
            // under the old name may have deleted what we were writing.
            self.check_undisturbed().map(|()| written)
        };
        start().inspect_err(|_: &Error| drop(self.directory.remove(sidecar)))
    }

    /// Makes way for a new journal or log. One that is there may belong to an earlier file of this name,
    /// which was moved in mid-update and cannot be recovered without it. It is then renamed, not removed.
    pub(crate) fn clear_away(&self) -> Result<()> {
        let fate = |sidecar| match self.fate(sidecar) {
            // What cannot be read may be needed, so it is kept, under a random name.
            Err(error) if is_unreadable(&error) => Ok((sidecar, Some(random()?))),
            fate => fate.map(|aside| (sidecar, aside)),
        };
        self.let_go(&self.leftovers().map(fate).collect::<Result<Vec<_>>>()?)
    }

    /// Removes a journal or a log that no file can need, if there is one and that is allowed. Each holds
    /// old slots, and the next writer may be someone who cannot remove it.
    pub(crate) fn tidy(&self) {
        for sidecar in self.leftovers() {
            // A reader leaves alone what only has a log's name.
            let is_ours = |left: &Arc<dyn Store>| {
                sidecar == Sidecar::Journal
                    || left.size().is_ok_and(|size| size == 0)
                    || matches!(Preamble::read(&**left), Ok(Some(_)))
            };
            if matches!(self.directory.open(sidecar), Ok(Some(left)) if is_ours(&left))
                && matches!(self.fate(sidecar), Ok(None))
            {
                drop(self.let_go(&[(sidecar, None)]));
            }
        }
    }

    fn leftovers(&self) -> impl Iterator<Item = Sidecar> {
        [Sidecar::Journal].into_iter().chain((!self.has_log).then_some(Sidecar::Log))
    }

    /// Removes each, or renames it after the id that it comes with.
    fn let_go(&self, fates: &[(Sidecar, Option<TransactionId>)]) -> Result<()> {
        // A writer that was killed may have cleared its id without syncing. A power cut would bring
        // the id back, and the file would need its journal again. So the file is synced first.
        self.store.sync()?;
        // If another file has taken the name, the journal may be that of its update in progress.
        self.check_undisturbed()?;
        Ok(fates.iter().try_for_each(|&(sidecar, aside)| match aside {
            Some(id) => self.directory.set_aside(sidecar, &id),
            None => self.directory.remove(sidecar),
        })?)
    }

    /// The id of the journal or the log beside the file, if there is one that another file may need.
    fn fate(&self, sidecar: Sidecar) -> Result<Option<TransactionId>> {
        let Some(left) = self.directory.open(sidecar)? else { return Ok(None) };
        if sidecar == Sidecar::Log {
            return if is_blank(&*left)? { Ok(None) } else { Preamble::id_of(&*left) };
        }
        let Some(left) = Unverified::read(left)? else { return Ok(None) };
        let id = left.update.id;
        Ok((!self.supersedes(left)?).then_some(id))
    }

    /// Whether this file is the version that recovery with `journal` would give, which makes that useless.
    fn supersedes(&self, journal: Unverified) -> Result<bool> {
        let Update { old_root_salt, new_root_salt, .. } = journal.update;
        if self.root_salt != old_root_salt {
            return Ok(self.root_salt == new_root_salt);
        }
        let whole = journal.verify(self.keys.clone())?;
        Ok(whole.map(|journal| journal.is_committed()).transpose()? != Some(true))
    }
}
