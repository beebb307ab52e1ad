//! Writing a whole folder again under a new key, beside the old one. `succession` then puts it in that one's place.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::SystemTime;

use bestiary_base::{Diagnosis, Error, ErrorKind, Result, locked};
use bestiary_disk::names::{self, KEYS, MANIFEST, OLD_MANIFEST, STORES, SideFile};
use bestiary_disk::{Access, AtomicFile, Kind, Place};
use bestiary_file::{
    Credential, Intent, Options, OptionsExt, VersionId, encrypt, encrypt_sparse, next_key_file,
    repair_at, stored_len,
};

use super::succession::{self, Earlier, Obsolete};
use crate::attributes::Attributes;
use crate::folder::key_files::{self, has_magic, open_regular};
use crate::folder::opening::{open_top, read_key_file};
use crate::folder::{
    Directory, Folder, Found, LINK_TO_FOLDER, Seal, is_of_a_store, lock_folder, make_dir,
};
use crate::format::{Head, Id, Keys, Records, TOP};
use crate::meter::Meter;
use crate::tree::Tree;
use crate::waiting::{Content, Waiting};

pub(crate) fn reencrypt_folder(
    place: &Place,
    options: &Options,
    new: &[Credential],
    drop_slots: bool,
) -> Result<VersionId> {
    let top = open_top(place)?;
    let _alone = lock_folder(&top, options)?;
    // If an earlier run got far enough, only the new credentials open the folder.
    let (both, for_recipients) = (
        new.iter().cloned().fold(options.clone(), Options::credential),
        !new.iter().any(Credential::can_open),
    );
    let was_begun = top.list()?.iter().any(|(name, _)| names::is_successor(name));
    let earlier = succession::resume(&top, &both, for_recipients)?;
    let options = if was_begun { &both } else { options };
    // This run may be for other credentials than that one, so it starts anew if it can.
    let old = match (Folder::open_at(place, Intent::Read, options), earlier) {
        (Err(error), Earlier::Committed(version)) if error.kind() == ErrorKind::WrongKey => {
            let message = "an earlier run has been finished; only an identity can show which recipients that was for";
            options.warn(&place.path(), message);
            return Ok(version);
        }
        (opened, _) => opened?,
    };
    old.mend_spare_key_file()?;
    let (text, (key_file, key_options)) = (Keys::new_text()?, old.own_key_file(options));
    // Its lock keeps the slots as they are, so that none is added only to be lost.
    let old_key_file = read_key_file(&key_file, Intent::Read, &key_options)?.1;
    let next = next_key_file(&old_key_file, &text, &key_options, new, drop_slots)?;
    let meter = Meter::new(options);
    meter.check()?;
    old.warn_unless_sealed(&old.read_seal()?);
    let (entries, obsolete) = old.inventory(&meter)?;

    let id = key_files::principal_id(&top)?
        .ok_or_else(|| Error::damaged("the key file's header is damaged").repairable())?;
    let home = top.join(names::of_successor(&id));
    let write = || {
        let successor = Folder::new(
            make_dir(&home)?,
            Keys::from_text(&text)?,
            next.suite,
            old.key_file,
            options,
        );
        let version = Copying::new(&old, &successor).copy_all(&entries, &meter)?;
        if !old.inventory(&meter)?.1.has_entries_of(&obsolete) {
            return Err(io::Error::other(
                "another program changed the folder meanwhile, so it was left as it was",
            )
            .into());
        }
        if let Some(old) = top.join(MANIFEST).find()? {
            drop(successor.dir.join(MANIFEST).open(Access::Write)?.outdate_copies_of(&old));
        }
        obsolete.write(&successor.dir)?;
        top.sync_names()?;
        // The change happens here.
        let mut file = AtomicFile::at(successor.dir.join(KEYS[0]), false, false)?;
        file.write_all(&next.bytes).and_then(|()| file.finish())?;
        Ok(version)
    };
    // The top of format 1 has the mode of its plaintext, which may keep its owner from writing.
    let mode = top.status()?.mode;
    let is_upgrade = old.format_version() == 1;
    let is_lifted = is_upgrade && top.itself().set_mode(mode | 0o700).is_ok();
    let version = write().inspect_err(|_: &Error| {
        drop(succession::clear_unfinished(&top));
        drop(is_lifted.then(|| top.itself().set_mode(mode)));
    })?;
    drop(old_key_file);
    succession::take_over(&top, &home)?;
    // An old directory is left only if it holds litter.
    let is_left = |path: &&PathBuf| {
        path.iter().count() == 1 && top.join(path).status().is_ok_and(|it| it.kind == Kind::Folder)
    };
    for path in obsolete.0.iter().filter(|path| is_upgrade && is_left(path) && **path != *STORES) {
        let message = format!(
            "{path:?} holds other programs' files, so its name still shows; remove it when you can"
        );
        options.warn(&place.path(), &message);
    }
    next.warnings.iter().for_each(|warning| options.warn(&place.path(), warning));
    Ok(version)
}

impl Folder {
    /// The entries to copy, each after the directory that it is in, and the names that are then of no more use. It fails
    /// if anything would be left behind without a key, or would get a manifest that it does not deserve.
    fn inventory(&self, meter: &Meter) -> Result<(Vec<Found>, Obsolete)> {
        let seal = match self.read_seal()? {
            Seal::Damaged(error) => return Err(error),
            seal => seal,
        };
        let (mut entries, faults) = self.survey::<()>(seal.manifest(), meter)?;
        // The `lost+found` of a disk is for root alone.
        let is_litter = |path: &PathBuf| {
            self.format_version() == 1
                && path.iter().count() == 1
                && names::is_litter(path.as_os_str())
        };
        if let Some((path, Err(error))) = faults.into_iter().find(|(path, _)| !is_litter(path)) {
            return Err(error.within(&format!("nothing was changed, for {path:?}")));
        }
        let mut paths = BTreeSet::new();
        if self.format_version() == 1 {
            let ours = entries.into_iter().filter_map(|found| self.unless_plain(found).transpose());
            entries = ours.collect::<Result<_>>()?;
            // The litter of other programs lies among our files. Its directories are copied like any other, since
            // they may be the user's. But they also stay where they are, unless they hold something of ours.
            let litter_of = |found: &Found| {
                let depth = found.path.iter().position(names::is_litter)?;
                Some(PathBuf::from_iter(found.path.iter().take(depth + 1)))
            };
            let leaves = entries.iter().filter(|found| found.item.kind() != Kind::Folder);
            let in_use = BTreeSet::from_iter(leaves.filter_map(litter_of));
            for Found { path, item, .. } in entries
                .iter()
                .filter(|found| !found.item.name.is_empty())
                .filter(|found| litter_of(found).is_none_or(|litter| in_use.contains(&litter)))
                .filter(|found| found.item.kind() != Kind::Folder || !is_litter(&found.path))
            {
                paths.insert(path.clone());
                paths.extend(
                    SideFile::ALL
                        .iter()
                        .filter(|_| item.has_side_file)
                        .map(|side| PathBuf::from(side.of(path.as_os_str()))),
                );
            }
        } else {
            for store in self.stores_beside(&Default::default())? {
                let names = store.store.dir.list()?.into_iter().map(|(name, _)| name);
                paths.extend(
                    names.filter(|name| is_of_a_store(name)).map(|name| store.path.join(name)),
                );
                paths.extend(store.path.ancestors().take(2).map(PathBuf::from));
            }
            paths.extend([MANIFEST.into(), PathBuf::from(STORES).join(OLD_MANIFEST)]);
            paths.extend(self.rival_manifests()?.into_iter().map(|place| place.name.into()));
        }
        Ok((entries, Obsolete(paths)))
    }

    /// A file without the magic that is not litter may be a damaged one of ours, which the old key could still mend.
    fn unless_plain(&self, mut found: Found) -> Result<Option<Found>> {
        let store = self.store(&found.directory)?;
        // Making the successor will change the top's.
        found.item.time = Some(store.time_of(&found.item)?);
        let Some(file) = open_regular(&store.place(&found.item))? else { return Ok(Some(found)) };
        if has_magic(&file)? || found.item.has_side_file {
            return Ok(Some(found));
        }
        let is_in_the_way = KEYS.iter().chain([&MANIFEST]).any(|name| found.path.starts_with(name));
        let can_be_mended = || repair_at(&store.place(&found.item), &self.options, true).is_ok();
        if found.path.iter().any(names::is_litter) && !is_in_the_way && !can_be_mended() {
            return Ok(None);
        }
        Err(Error::damaged(format!(
            "nothing was changed, for {:?} is not an encrypted file",
            found.path
        ))
        .with_hint("`bestiary repair` may mend it; if it is another program's, move it away"))
    }
}

struct Copying<'a> {
    old: &'a Folder,
    new: &'a Folder,
    waiting: Waiting<()>,
    records: Mutex<Records>,
    failure: Mutex<Result<()>>,
}

impl<'a> Copying<'a> {
    fn new(old: &'a Folder, new: &'a Folder) -> Self {
        let waiting = Waiting::new(Tree::new(new.dir.itself()));
        Self { old, new, waiting, records: Mutex::default(), failure: Ok(()).into() }
    }

    /// Returns the new folder's version.
    fn copy_all(&self, entries: &[Found], meter: &Meter) -> Result<VersionId> {
        let mut directories = HashMap::from([(TOP, self.new.top())]);
        let (mut needed, mut files) = (0, Vec::new());
        for found in entries {
            let store = self.old.store(&found.directory)?;
            let len = store.len_of(&found.item)?;
            needed += 2 * 4096 + stored_len(len).min(store.place(&found.item).status()?.allocated);
            let Some(directory) = directories.get(&found.directory.id).cloned() else { continue };
            if found.item.head.has_content() {
                files.push((found, len));
                continue;
            }
            let id = if found.item.name.is_empty() { TOP } else { Head::new_id(None)? };
            self.copy_empty(found, &directory, id)?;
            directories.extend(
                (found.item.kind() == Kind::Folder)
                    .then(|| (found.item.head.id, self.new.directory(id))),
            );
        }
        if let Some(space) = self.new.dir.space().filter(|space| space.free < needed) {
            let message = format!(
                "a second copy of the folder needs {needed} bytes, and the disk has space for only {}",
                space.free
            );
            return Err(io::Error::new(io::ErrorKind::StorageFull, message).into());
        }
        meter.each(
            &files,
            |&(_, len)| len,
            &self.old.options,
            |&(found, len), options| {
                if locked(&self.failure).is_ok() {
                    let copied =
                        self.copy_file(found, len, &directories[&found.directory.id], options);
                    self.note(copied.map_err(|error| {
                        error.within(&format!("nothing was changed, for {:?}", found.path))
                    }));
                }
            },
        );
        meter.verdict()?;
        self.waiting.flush(&|(), named| self.note(named));
        self.waiting.clear();
        std::mem::replace(&mut *locked(&self.failure), Ok(()))?;
        for directory in directories.values() {
            self.new.note_store(directory, &self.waiting.batch)?;
        }
        self.waiting.sync_folders()?;
        self.new.write_manifest(&locked(&self.records))
    }

    fn note(&self, outcome: Result<()>) {
        let mut failure = locked(&self.failure);
        if failure.is_ok() {
            *failure = outcome;
        }
    }

    /// Format 1 never kept a set-user-id bit, so one that is there has been set by someone else.
    fn mode_of(&self, Found { item, .. }: &Found, time: SystemTime) -> u32 {
        if self.old.format_version() == 1 {
            Attributes::new(item.kind(), 0, item.head.mode, time).mode
        } else {
            item.head.mode
        }
    }

    fn copy_empty(&self, found: &Found, directory: &Directory, id: Id) -> Result<()> {
        let time = self.old.store(&found.directory)?.time_of(&found.item)?;
        let head = Head::new(found.item.kind(), self.mode_of(found, time), id);
        let item = self.new.make_store(directory)?.add_empty(head, &found.item.name, Some(time))?;
        locked(&self.records).push(&item.record(directory.id, None, time));
        Ok(())
    }

    fn copy_file(
        &self,
        found: &Found,
        len: u64,
        directory: &Directory,
        options: &Options,
    ) -> Result<()> {
        let (from, to, item) =
            (self.old.store(&found.directory)?, self.new.make_store(directory)?, &found.item);
        let (time, link) = (
            from.time_of(item)?,
            (item.kind() == Kind::Link).then(|| from.read_link(item, options)).transpose()?,
        );
        let mode = self.mode_of(found, time)
            | if link.as_ref().is_some_and(|link| link.is_to_folder) { LINK_TO_FOLDER } else { 0 };
        let head = Head::new(item.kind(), mode, Head::new_id(None)?);
        let new_options = &to.options_for(&head, &self.new.for_files(options)?);
        let (new, version) = self.waiting.file(
            &to.dir,
            Content::Stored,
            (len, time),
            options,
            |output| match &link {
                Some(link) => {
                    encrypt(link.text.as_os_str().as_encoded_bytes(), output, new_options)
                }
                None => encrypt_sparse(&from.open(item, options)?, output, new_options),
            },
        )?;
        let item = to.prepare(head, &item.name, new.draft.is_synced())?;
        locked(&self.records).push(&item.record(directory.id, Some(version), time));
        self.waiting.add(new, to.place(&item), true, (), &|(), named| self.note(named));
        Ok(())
    }
}
