//! Changing who can open a file.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use super::editor::Editor;
use crate::format::layout::aligned_pieces;
use crate::format::record::{Place, Unlocked, root_body};
use crate::format::{random, slot};
use crate::source::fetch;
use crate::stream::encrypt::encrypt_as;
use crate::{Credential, Error, Options, Reader, Result, Slot, SlotKind, VersionId};

/// Adds a slot for each of `new` to the file that `options` opens.
///
/// Only the header and the root are rewritten. If the header must grow, the file is copied, atomically
/// and without being re-encrypted; other hard links to it then keep the old header.
pub fn add_slots(
    path: impl AsRef<Path>,
    options: &Options,
    new: &[Credential],
) -> Result<VersionId> {
    Editor::open(path, options)?.add_slots(options, new)
}

/// Removes slot `number`, counted from 0, unless it is the last that could open the file. Later slots
/// move down by one.
///
/// **This revokes nobody who has seen the file key**, which anyone who ever opened the file, or who
/// kept a copy and a credential for it, may have. Only [`reencrypt`] does.
pub fn remove_slot(path: impl AsRef<Path>, options: &Options, number: usize) -> Result<VersionId> {
    Editor::open(path, options)?.remove_slot(number)
}

/// Replaces the file, atomically, by one with a new file key.
///
/// The new file has a slot for each credential in `options`, of which one must open the old file. If
/// that makes fewer slots than before, it fails unless `drop_slots` is set. Other hard links to the
/// file keep the old one.
pub fn reencrypt(path: impl AsRef<Path>, options: &Options, drop_slots: bool) -> Result<VersionId> {
    Editor::open(path, options)?.reencrypt(options, drop_slots)
}

impl Editor {
    pub(super) fn add_slots(self, options: &Options, new: &[Credential]) -> Result<VersionId> {
        let Unlocked { header, keys } = &*self.committed.file;
        let slots = slot::add(header.slots.clone(), new, keys, &header.file_id, options)?;
        self.set_slots(slots)
    }

    pub(super) fn remove_slot(self, number: usize) -> Result<VersionId> {
        let mut slots = self.committed.slots().to_vec();
        if number >= slots.len() {
            return Err(Error::invalid(format!(
                "there is no slot {number}: the last is slot {}",
                slots.len() - 1
            )));
        }
        slots.remove(number);
        if slots.iter().all(|slot| slot.kind() == SlotKind::Unknown) {
            return Err(Error::invalid(
                "this is the last slot, and without it nothing could open the file",
            ));
        }
        self.set_slots(slots)
    }

    fn replace(&self, fill: &mut dyn FnMut(&mut (dyn Write + Send)) -> Result<()>) -> Result<()> {
        // A stale journal holds old slots, and would look like another file's afterwards.
        self.clear_away_journal()?;
        self.directory.replace(&mut |output| fill(output).and_then(|()| self.check_undisturbed()))
    }

    fn set_slots(mut self, slots: Vec<Slot>) -> Result<VersionId> {
        let old = self.committed.file.clone();
        let file = Arc::new(Unlocked {
            header: old.header.with_slots(slots, &old.keys)?,
            keys: old.keys.clone(),
        });
        if file.header.len() == old.header.len() {
            return self.transact(file).map(|()| self.version());
        }
        // No record depends on the header's length, so they can all just move.
        let Reader { source, root, work, .. } = &self.committed;
        let (salt, records) = (random()?, old.header.len()..root.layout.root().start);
        self.replace(&mut |output| {
            output.write_all(file.header.bytes())?;
            for piece in aligned_pieces(records.clone(), 1 << 20) {
                output.write_all(&fetch(&*source.store, piece.clone())?)?;
                work.report(piece.end, Some(records.end))?;
            }
            Ok(output.write_all(&file.seal(
                Place::Root,
                salt,
                &root_body(root.layout.len, &root.index_salts),
            )?)?)
        })?;
        Ok(file.version(&salt))
    }

    pub(super) fn reencrypt(self, options: &Options, drop_slots: bool) -> Result<VersionId> {
        let (before, after) =
            (self.committed.slots().len(), slot::distinct(&options.credentials).len());
        if after < before && !drop_slots {
            return Err(Error::invalid(format!(
                "the file has {before} slots, and the credentials given would make only {after}"
            )));
        }
        let file = Arc::new(Unlocked::create(
            &options.clone().suite(options.suite.unwrap_or(self.committed.suite())),
        )?);
        let (store, old) = (&*self.committed.source.store, self.committed.file.clone());
        let mut plaintext = Reader::unlocked(store, old, &options.work)?;
        let mut version = None;
        self.replace(&mut |output| {
            version = Some(encrypt_as(
                file.clone(),
                &mut plaintext,
                Some(self.len),
                output,
                &options.work,
            )?);
            Ok(())
        })?;
        Ok(version.expect("the file was written"))
    }
}
