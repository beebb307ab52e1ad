//! Changing who can open a file.

use std::io::Write;
use std::sync::Arc;

use bestiary_base::{Cause, Diagnosis};
use bestiary_disk::names::SideFile;
use bestiary_disk::{AtomicFile, Output, Place};

use super::locked::failed;
use super::locking::Intent;
use super::opening::open_writer;
use super::pending::Pending;
use super::sectors::Sectors;
use super::surprises;
use super::transaction::{end_log, transact};
use super::writer::Writer;
use crate::credential::{Cost, Keyring, Role};
use crate::format::header::Header;
use crate::format::random;
use crate::format::record::{Unlocked, root_body};
use crate::format::record_id::RecordId;
use crate::format::slot::{self, NewSlots, Slots};
use crate::stream::encrypt::{encrypt_as, encrypt_sparse_as};
use crate::{
    Credential, Error, ErrorKind, Options, Reader, Result, SlotKind, Source, Suite, VersionId,
};

/// Adds a slot for each of `new`. The file must be trusted, since the slot of a key or a passphrase would vouch for it.
pub fn add_slots(place: &Place, options: &Options, new: &[Credential]) -> Result<VersionId> {
    let (writer, (slots, told)) = prepared(place, Intent::Change, options, |file| {
        Ok((with_more_slots(file, options, new)?, surprises::of_adding(file, options, new)))
    })?;
    set_slots(writer, slots).inspect(|_| options.warn_of_each(&place.path(), &told))
}

/// Removes a slot, unless it is the last that could open the file.
pub fn remove_slot(place: &Place, options: &Options, number: usize) -> Result<VersionId> {
    let (writer, told) = prepared(place, Intent::Maintain, options, |file| {
        Ok(surprises::of_removing(file, options, number))
    })?;
    without_slot(writer, number).inspect(|_| options.warn_of_each(&place.path(), &told))
}

/// Adds the mark of each age identity in `options` that opens the file.
pub fn trust(place: &Place, options: &Options) -> Result<VersionId> {
    let writer = open_finished(place, Intent::Maintain, options)?;
    let file = writer.reader.file.clone();
    let marked = file.marked_slots(&options.keyring)?;
    let told = surprises::of_trusting(&file, marked.is_some());
    let version = match marked.filter(|slots| slots.marks.len() > file.header.slots.marks.len()) {
        Some(slots) => set_slots(writer, slots)?,
        None => writer.version(),
    };
    options.warn_of_each(&place.path(), &told);
    Ok(version)
}

/// Replaces the file by one with a new file key, and slots for `new`. That shuts out whoever made it, so it need
/// not be trusted.
pub fn reencrypt(
    place: &Place,
    options: &Options,
    new: &[Credential],
    drop_slots: bool,
) -> Result<VersionId> {
    let (writer, (file, mut told)) = prepared(place, Intent::Maintain, options, |old| {
        successor(old, options, Role::File, new, drop_slots)
    })?;
    if writer.locked.file.status()?.links > 1 {
        told.insert(0, "its other hard links still hold the old file".into());
    }
    encrypt_again(writer, file).inspect(|_| options.warn_of_each(&place.path(), &told))
}

/// A folder's key file that is to follow another.
pub struct NextKeyFile {
    /// All of it.
    pub bytes: Vec<u8>,
    /// Its suite.
    pub suite: Suite,
    /// What its user should hear once it is in place.
    pub warnings: Vec<String>,
}

/// Encrypts `text` as the key file that follows `old`, by the rules of [`reencrypt`]. `options` opened that.
pub fn next_key_file(
    old: &Reader<impl Source>,
    text: &[u8],
    options: &Options,
    new: &[Credential],
    drop_slots: bool,
) -> Result<NextKeyFile> {
    let (file, warnings) = successor(&old.file, options, Role::FolderKey, new, drop_slots)?;
    let (suite, mut bytes) = (file.header.suite, Vec::new());
    encrypt_as(file.into(), text, None, &mut bytes, &options.work)?;
    Ok(NextKeyFile { bytes, suite, warnings })
}

/// Opens a file and ends any log, which is bound to the header that is about to change.
fn open_finished(place: &Place, intent: Intent, options: &Options) -> Result<Writer> {
    let mut writer = open_writer(place, intent, options)?;
    end_log(&mut writer).map(|()| writer)
}

/// Opens a file, with something that `prepare` has made from its header. New slots may take Argon2id,
/// so the file is not locked meanwhile.
fn prepared<T>(
    place: &Place,
    intent: Intent,
    options: &Options,
    prepare: impl Fn(&Unlocked) -> Result<T>,
) -> Result<(Writer, T)> {
    loop {
        let seen = open_finished(place, intent, options)?.reader.file.clone();
        let made = prepare(&seen)?;
        let writer = open_finished(place, intent, options)?;
        if writer.reader.file.header.mac() == seen.header.mac() {
            return Ok((writer, made));
        }
    }
}

pub(super) fn with_more_slots(
    file: &Unlocked,
    options: &Options,
    new: &[Credential],
) -> Result<Slots> {
    let (keyring, mut slots) = (&options.keyring, file.header.slots.clone());
    let new = NewSlots { credentials: new, cost: &|_| keyring.allow(options.new_cost()), keyring };
    slots.add(&new, &file.keys, &file.header.file_id).map(|()| slots)
}

/// The header and keys of the file that is to replace `old` in this `role`, and who will be locked out unasked.
pub(super) fn successor(
    old: &Unlocked,
    options: &Options,
    role: Role,
    new: &[Credential],
    drop_slots: bool,
) -> Result<(Unlocked, Vec<String>)> {
    let (keyring, old_slots) = (&options.keyring, &old.header.slots.numbered);
    let (before, after) = (old_slots.len(), slot::distinct(new).len());
    if after < before && !drop_slots {
        return Err(Error::invalid(format!(
            "the file has {before} slots, and the credentials given would make only {after}"
        ))
        .caused_by(Cause::FewerSlots));
    }
    let cost = |passphrase: &Credential| {
        if let Some(chosen) = options.cost {
            return keyring.allow(chosen);
        }
        let (mut own, mut others) = (Vec::new(), Vec::new());
        for (slot, cost) in old_slots.iter().filter_map(|slot| Some((slot, slot.cost()?))) {
            match slot.open(passphrase, &old.header.file_id, keyring) {
                Ok(Some(_)) => own.push(cost),
                Err(error) if error.kind() != ErrorKind::Limit => return Err(error),
                // A slot that is too costly to try may be this passphrase's.
                _ => others.push(cost),
            }
        }
        let had = if own.is_empty() { others } else { own };
        keyring.allow(had.into_iter().fold(options.new_cost(), Cost::at_least))
    };
    // A stranger does not get to choose the cipher.
    let kept_suite = match old.check_trust(keyring) {
        Err(error) if error.kind() == ErrorKind::Untrusted => None,
        trusted => Some(trusted.map(|()| old.header.suite)?),
    };
    let suite = options.suite_of_new_file().or(kept_suite).unwrap_or_default();
    let keyring = &Keyring { role, ..keyring.clone() };
    let (header, keys) =
        Header::create(suite, &NewSlots { credentials: new, cost: &cost, keyring })?;
    let told = if drop_slots { Vec::new() } else { surprises::of_reencrypting(old, options, new) };
    Ok((Unlocked::new(header, keys.into())?, told))
}

pub(super) fn without_slot(writer: Writer, number: usize) -> Result<VersionId> {
    let mut slots = writer.reader.file.header.slots.clone();
    if number >= slots.numbered.len() {
        return Err(Error::invalid(format!(
            "there is no slot {number}: the last is slot {}",
            slots.numbered.len() - 1
        )));
    }
    slots.numbered.remove(number);
    if slots.numbered.iter().all(|slot| slot.kind() == SlotKind::Unknown) {
        return Err(Error::invalid(
            "this is the last slot, and without it nothing could open the file",
        ));
    }
    set_slots(writer, slots)
}

/// Lets `fill` write a new file from the old one, and puts that in its place.
fn replace(
    writer: Writer,
    fill: impl FnOnce(&Reader<Sectors>, &mut Output) -> Result<()>,
) -> Result<()> {
    writer.reader.work.report(0, None)?;
    // A stale journal holds the old slots. Beside the new file it would look like another's, and be kept.
    writer.known().clear_away()?;
    let place = writer.locked.place.clone();
    let mut new =
        AtomicFile::at(place.clone(), false, true)?.with_threads(writer.reader.work.threads);
    fill(&writer.reader, new.output())?;
    writer.known().check_undisturbed()?;
    new.flush()?;
    drop(new.file().outdate_copies_gently(&writer.locked.file.status()?));
    // Where the old file must be closed first, its lock goes with it. Holding the journal's name then keeps
    // any other writer from committing a change that the rename would lose.
    let held = place.side_file(SideFile::Journal).hold().map_err(failed("create a journal"))?;
    let _locked = held.is_none().then_some(writer);
    Ok(new.finish()?)
}

pub(super) fn set_slots(mut writer: Writer, slots: Slots) -> Result<VersionId> {
    let old = writer.reader.file.clone();
    let file = Arc::new(Unlocked::new(old.header.with_slots(slots, &old.keys)?, old.keys.clone())?);
    if file.header.len() == old.header.len() {
        let mut nothing = Pending::none(&writer);
        writer.locked.keep_content();
        return transact(&mut writer, &mut nothing, file).map(|()| writer.reader.version());
    }
    if writer.locked.file.status()?.links > 1 {
        let message = "the header must grow, which takes a copy of the file, and its other hard links would keep the old one";
        return Err(Error::new(ErrorKind::Limit, message)
            .with_hint("remove the other links first, and make them again afterwards"));
    }
    let salt = random()?;
    replace(writer, |Reader { source, root, work, .. }, output| {
        output.write_all(file.header.bytes())?;
        // No record depends on the header's length, so they can all just move.
        let records = old.header.len()..root.layout.root().start;
        output.copy_from(&source.file, records.clone(), |done| {
            Ok(work.report(done, Some(records.end))?)
        })?;
        let body = root_body(root.layout.len, &root.index_salts);
        Ok(output.write_all(&file.seal(RecordId::Root, salt, &body)?)?)
    })?;
    Ok(file.version(&salt))
}

/// Replaces the file by one with the same plaintext, under `file`'s header and keys.
pub(super) fn encrypt_again(writer: Writer, file: Unlocked) -> Result<VersionId> {
    let mut version = None;
    replace(writer, |old, output| {
        let plaintext = Reader::unlocked(&old.source.file, old.file.clone(), &old.work)?;
        version = Some(encrypt_sparse_as(file, &plaintext, output, &old.work)?);
        Ok(())
    })?;
    Ok(version.expect("the file was written"))
}
