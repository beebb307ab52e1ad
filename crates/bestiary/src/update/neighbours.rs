//! What a writer must mind of programs that ignore its lock, and of files that had its name before.

use std::io;

use super::editor::Editor;
use super::journal::{Unverified, Update};
use crate::Result;
use crate::format::header::TransactionId;
use crate::format::random;
use crate::format::record::salt_of;
use crate::source::fetch;

impl Editor {
    /// Fails if the file has been moved, replaced or copied over since it was opened.
    pub(super) fn check_undisturbed(&self) -> Result<()> {
        self.directory.check_name()?;
        let (store, root) = (&*self.committed.source.store, &self.committed.root);
        let prefix = root.layout.root_prefix();
        if store.size()? == root.layout.size() && salt_of(&fetch(store, prefix)?) == root.salt {
            return Ok(());
        }
        Err(io::Error::other("another program overwrote the file while it was open").into())
    }

    /// Makes way for a new journal. One that may be the only way back for a file that had this name
    /// before is kept.
    pub(super) fn clear_away_journal(&self) -> Result<()> {
        // A killed writer may have cleared its id in memory only, and would then still need its journal.
        self.committed.source.store.sync()?;
        let aside = match self.needed_journal() {
            // What cannot be read cannot be judged, and its id may be unknown.
            Err(error) if error.is_bad_sector() || error.is_denied() => Some(random()?),
            needed => needed?,
        };
        // If the name is no longer this file's, the journal may be that of a live update.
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

    /// Whether this file already is all that recovery with `journal` could give.
    fn supersedes(&self, journal: Unverified) -> Result<bool> {
        let (Update { old_root_salt, new_root_salt, .. }, salt) =
            (journal.update, self.committed.root.salt);
        if salt != old_root_salt {
            return Ok(salt == new_root_salt);
        }
        let whole = journal.verify(self.committed.file.keys.clone())?;
        Ok(whole.map(|journal| journal.is_committed()).transpose()? != Some(true))
    }
}
