//! What comes before any change: checking that the file is still the one that was opened, clearing
//! away a leftover journal or log, and starting a new one.

use std::io;
use std::sync::Arc;

use bestiary_disk::names::SideFile;
use bestiary_disk::{Access, File};

use super::locked::{LockedFile, is_unreadable};
use crate::format::header::TransactionId;
use crate::format::keys::Keys;
use crate::format::layout::Layout;
use crate::format::record::salt_of;
use crate::format::{Salt, random};
use crate::side::journal::{Unverified, Update};
use crate::side::log::{Preamble, is_blank};
use crate::source::fetch;
use crate::{Error, Reader, Result};

/// A locked file, and the version that it had when it was last read or written.
pub(crate) struct KnownVersion<'a> {
    pub(crate) locked: &'a LockedFile,
    pub(crate) keys: &'a Arc<Keys>,
    pub(crate) layout: Layout,
    pub(crate) root_salt: Salt,
    /// The same, unless that is the damage that a repair is about to mend.
    pub(crate) salt_on_disk: Salt,
    /// Whether the log beside the file is its own, and in use.
    pub(crate) has_log: bool,
}

impl<'a> KnownVersion<'a> {
    pub(crate) fn of<S>(reader: &'a Reader<S>, locked: &'a LockedFile) -> Self {
        let (keys, root) = (&reader.file.keys, &reader.root);
        Self {
            locked,
            keys,
            layout: root.layout,
            root_salt: root.salt,
            salt_on_disk: root.salt,
            has_log: false,
        }
    }

    /// Fails if the file has been moved, replaced or copied over since it was opened.
    pub(crate) fn check_undisturbed(&self) -> Result<()> {
        self.locked.check_name()?;
        if self.locked.file.size()? == self.layout.size()
            && salt_of(&fetch(&self.locked.file, self.layout.root_prefix())?) == self.salt_on_disk
        {
            return Ok(());
        }
        Err(io::Error::other("another program overwrote the file while it was open").into())
    }

    /// Has `write` fill and sync a new journal or log, and makes its name last. The file itself is not
    /// changed yet.
    pub(crate) fn start<T>(
        &self,
        side: SideFile,
        write: impl FnOnce(File) -> Result<T>,
    ) -> Result<T> {
        self.clear_away()?;
        let start = || {
            let written = write(self.locked.create(side)?)?;
            self.locked.place.dir.sync_names()?;
            // Check again that the name is still ours. If the file was renamed meanwhile, a new file
            // under the old name may have deleted what we were writing.
            self.check_undisturbed().map(|()| written)
        };
        start().inspect_err(|_: &Error| drop(self.locked.remove(side)))
    }

    /// Makes way for a new journal or log. One that is there may belong to an earlier file of this name,
    /// which was moved in mid-update and cannot be recovered without it. It is then renamed, not removed.
    pub(crate) fn clear_away(&self) -> Result<()> {
        let fate = |side| match self.fate(side) {
            // What cannot be read may be needed, so it is kept, under a random name.
            Err(error) if is_unreadable(&error) => Ok((side, Some(random()?))),
            fate => fate.map(|aside| (side, aside)),
        };
        self.let_go(&self.leftovers().map(fate).collect::<Result<Vec<_>>>()?)
    }

    /// Removes a journal or a log that no file can need, if there is one and that is allowed. Each holds
    /// old slots, and the next writer may be someone who cannot remove it.
    pub(crate) fn tidy(&self) {
        for side in self.leftovers() {
            // A reader leaves alone what only has a log's name.
            let is_ours = |left: &File| {
                side == SideFile::Journal
                    || left.size().is_ok_and(|size| size == 0)
                    || matches!(Preamble::read(left), Ok(Some(_)))
            };
            if matches!(self.locked.open_side(side), Ok(Some(left)) if is_ours(&left))
                && matches!(self.fate(side), Ok(None))
            {
                drop(self.let_go(&[(side, None)]));
            }
        }
    }

    fn leftovers(&self) -> impl Iterator<Item = SideFile> {
        [SideFile::Journal].into_iter().chain((!self.has_log).then_some(SideFile::Log))
    }

    /// Removes each, or renames it after the id that it comes with.
    fn let_go(&self, fates: &[(SideFile, Option<TransactionId>)]) -> Result<()> {
        // A writer that was killed may have cleared its id without syncing. A power cut would bring
        // the id back, and the file would need its journal again. So the file is synced first.
        // On Windows a reader's own handle cannot do that.
        let reopened = cfg!(windows).then(|| self.locked.place.open(Access::Sync)).transpose()?;
        reopened.as_ref().unwrap_or(&self.locked.file).sync_data()?;
        // If another file has taken the name, the journal may be that of its update in progress.
        self.check_undisturbed()?;
        Ok(fates.iter().try_for_each(|&(side, aside)| match aside {
            Some(id) => self.locked.set_aside(side, &id),
            None => self.locked.remove(side),
        })?)
    }

    /// The id of the journal or the log beside the file, if there is one that another file may need.
    fn fate(&self, side: SideFile) -> Result<Option<TransactionId>> {
        let Some(left) = self.locked.open_side(side)? else { return Ok(None) };
        if side == SideFile::Log {
            return if is_blank(&left)? { Ok(None) } else { Preamble::id_of(&left) };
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
