//! What comes before any change: checking that the file is still the one that was opened, clearing
//! away a leftover journal, and starting a new one.

use std::io;
use std::sync::Arc;

use super::directory::Directory;
use super::recovery::is_unreadable;
use crate::format::header::TransactionId;
use crate::format::journal::{Journal, Unverified, Update};
use crate::format::keys::Keys;
use crate::format::layout::Layout;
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

    /// Has `write` fill a new journal, and makes that last. The file itself is not changed yet.
    /// `proceed` is asked first, so that a caller knows when there starts to be something to clean up.
    pub(crate) fn start_journal(
        &self,
        proceed: &dyn Fn() -> Result<()>,
        write: impl FnOnce(Arc<dyn Store>) -> Result<Journal>,
    ) -> Result<Journal> {
        proceed()?;
        self.clear_away_journal()?;
        let start = || {
            let journal = write(self.directory.create_journal()?)?;
            self.directory.sync()?;
            // Check again that the name is still ours. If the file was renamed meanwhile, a new file
            // under the old name may have deleted our half-written journal.
            self.check_undisturbed().map(|()| journal)
        };
        start().inspect_err(|_: &Error| drop(self.directory.remove_journal()))
    }

    /// Makes way for a new journal. The one that is there may belong to an earlier file of this name,
    /// which was moved in mid-update and cannot be recovered without it. It is then renamed, not removed.
    pub(crate) fn clear_away_journal(&self) -> Result<()> {
        let aside = match self.needed_journal() {
            // A journal that cannot be read may be needed, so it is kept, under a random name.
            Err(error) if is_unreadable(&error) => Some(random()?),
            needed => needed?,
        };
        self.let_go_of_journal(aside)
    }

    /// Removes a journal that no file can need, if there is one and that is allowed. It holds old slots,
    /// and the next writer may be someone who cannot remove it.
    pub(crate) fn tidy(&self) {
        if matches!(self.directory.journal(), Ok(Some(_)))
            && matches!(self.needed_journal(), Ok(None))
        {
            drop(self.let_go_of_journal(None));
        }
    }

    /// Removes the journal, or renames it after the id `aside`.
    fn let_go_of_journal(&self, aside: Option<TransactionId>) -> Result<()> {
        // A writer that was killed may have cleared its id without syncing. A power cut would bring
        // the id back, and the file would need its journal again. So the file is synced first.
        self.store.sync()?;
        // If another file has taken the name, the journal may be that of its update in progress.
        self.check_undisturbed()?;
        Ok(match aside {
            Some(id) => self.directory.set_journal_aside(&id),
            None => self.directory.remove_journal(),
        }?)
    }

    /// The id of the journal beside the file, if there is one that another file may need.
    fn needed_journal(&self) -> Result<Option<TransactionId>> {
        let left = self.directory.journal()?.map(Unverified::read).transpose()?.flatten();
        let Some(left) = left else { return Ok(None) };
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
