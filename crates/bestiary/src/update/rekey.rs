//! Changing who can open a file.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use super::editor::Editor;
use bestiary_base::Cause;

use crate::format::header::Header;
use crate::format::layout::aligned_pieces;
use crate::format::random;
use crate::format::record::{Place, Unlocked, root_body};
use crate::format::slot::{self, Cost, Stretching};
use crate::source::fetch;
use crate::stream::encrypt::encrypt_as;
use crate::{Credential, Error, ErrorKind, Options, Reader, Result, Slot, SlotKind, VersionId};

/// Adds a slot for each of `new` to the file that `options` opens.
///
/// Only the header and the root are rewritten. If the header must grow, the file is copied, atomically
/// and without being re-encrypted. That is refused if it has other hard links, which would be left behind.
pub fn add_slots(
    path: impl AsRef<Path>,
    options: &Options,
    new: &[Credential],
) -> Result<VersionId> {
    let (editor, slots) =
        prepared(path.as_ref(), options, |file| with_more_slots(file, options, new))?;
    editor.set_slots(slots)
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
/// file keep the old one. Unless `options` names an Argon2id cost, no passphrase gets a lower one than
/// it had.
pub fn reencrypt(path: impl AsRef<Path>, options: &Options, drop_slots: bool) -> Result<VersionId> {
    reencrypt_to(path, options, &options.credentials, drop_slots)
}

/// Like [`reencrypt`], but the slots are for `new`, and the credentials in `options` only open the old
/// file. A new passphrase gets the highest Argon2id cost that the file had.
pub fn reencrypt_to(
    path: impl AsRef<Path>,
    options: &Options,
    new: &[Credential],
    drop_slots: bool,
) -> Result<VersionId> {
    let (editor, file) =
        prepared(path.as_ref(), options, |old| successor(old, options, new, drop_slots))?;
    editor.reencrypt(file)
}

/// Opens a file, with something that `prepare` has made from its header. New slots may take Argon2id,
/// so the file is not locked meanwhile.
fn prepared<T>(
    path: &Path,
    options: &Options,
    prepare: impl Fn(&Unlocked) -> Result<T>,
) -> Result<(Editor, T)> {
    loop {
        let seen = Editor::open(path, options)?.committed.file.clone();
        let made = prepare(&seen)?;
        let editor = Editor::open(path, options)?;
        if editor.committed.file.header.mac() == seen.header.mac() {
            return Ok((editor, made));
        }
    }
}

pub(super) fn with_more_slots(
    file: &Unlocked,
    options: &Options,
    new: &[Credential],
) -> Result<Vec<Slot>> {
    let Unlocked { header, keys, .. } = file;
    let stretching =
        Stretching { cost: &|_| options.new_cost().check(options), work: &options.work };
    slot::add(header.slots.clone(), new, keys, &header.file_id, &stretching)
}

/// The header and keys of the file that is to replace `old`.
pub(super) fn successor(
    old: &Unlocked,
    options: &Options,
    new: &[Credential],
    drop_slots: bool,
) -> Result<Unlocked> {
    let (before, after) = (old.header.slots.len(), slot::distinct(new).len());
    if after < before && !drop_slots {
        return Err(Error::invalid(format!(
            "the file has {before} slots, and the credentials given would make only {after}"
        ))
        .caused_by(Cause::FewerSlots));
    }
    let cost = |passphrase: &Credential| {
        if let Some(chosen) = options.cost {
            return chosen.check(options);
        }
        let (mut own, mut others) = (Vec::new(), Vec::new());
        for (slot, cost) in old.header.slots.iter().filter_map(|slot| Some((slot, slot.cost()?))) {
            match slot.open(passphrase, &old.header.file_id, options) {
                Ok(Some(_)) => own.push(cost),
                Err(error) if error.kind() != ErrorKind::Limit => return Err(error),
                // A slot that is too costly to try may be this passphrase's.
                _ => others.push(cost),
            }
        }
        let had = if own.is_empty() { others } else { own };
        had.into_iter().fold(options.new_cost(), Cost::at_least).check(options)
    };
    let suite = options.suite.unwrap_or(old.header.suite);
    let stretching = Stretching { cost: &cost, work: &options.work };
    let (header, keys) = Header::create(suite, options.context.as_deref(), new, &stretching)?;
    Unlocked::new(header, keys.into())
}

impl Editor {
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
        self.committed.work.report(0, None)?;
        // A stale journal holds old slots, and would look like another file's afterwards.
        let site = self.site();
        site.clear_away_journal()?;
        self.directory.replace(&mut |output| fill(output).and_then(|()| site.check_undisturbed()))
    }

    pub(super) fn set_slots(mut self, slots: Vec<Slot>) -> Result<VersionId> {
        let old = self.committed.file.clone();
        let file =
            Arc::new(Unlocked::new(old.header.with_slots(slots, &old.keys)?, old.keys.clone())?);
        if file.header.len() == old.header.len() {
            return self.transact(file).map(|()| self.version());
        }
        if self.directory.links()? > 1 {
            let message = "the header must grow, which takes a copy of the file, and its other hard links would keep the old one";
            return Err(Error::new(ErrorKind::Limit, message)
                .with_hint("remove the other links first, and make them again afterwards"));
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

    pub(super) fn reencrypt(self, file: Unlocked) -> Result<VersionId> {
        let (file, work) = (Arc::new(file), &self.committed.work);
        let (store, old) = (&*self.committed.source.store, self.committed.file.clone());
        let mut plaintext = Reader::unlocked(store, old, work)?;
        let mut version = None;
        self.replace(&mut |output| {
            version = Some(encrypt_as(file.clone(), &mut plaintext, Some(self.len), output, work)?);
            Ok(())
        })?;
        Ok(version.expect("the file was written"))
    }
}
