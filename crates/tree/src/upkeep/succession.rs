//! Putting a folder that has been written under a new key in the place of the old one.
//!
//! No step needs a key, and each can be cut short and run again. `docs/folder-format.md` numbers them, under
//! "Encrypting it again".

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bestiary_base::{Diagnosis, Error, ErrorKind, Result};
use bestiary_disk::names::{self, KEY_OF_FORMAT_1, KEYS, MANIFEST, SideFile};
use bestiary_disk::{Access, AtomicFile, Batch, Dir, Kind, Place, name_from_bytes, sweep};
use bestiary_file::{Intent, Options, OptionsExt, Source, VersionId};

use crate::folder::key_files::{self, KeyFiles, id_at};
use crate::folder::opening::read_key_file;
use crate::folder::{Folder, make_dir, path_within, remove_if_there, stores_in};
use crate::meter::Meter;

/// The file, in the successor, that lists what is to be removed.
const LIST: &str = "obsolete";

/// The paths of the old folder's files and folders, from its top.
pub(super) struct Obsolete(pub(super) BTreeSet<PathBuf>);

impl Obsolete {
    /// Opening a file may recover it, and so end its journal or its log.
    pub(super) fn has_entries_of(&self, other: &Self) -> bool {
        let is_entry = |path: &&PathBuf| path.file_name().and_then(SideFile::named).is_none();
        self.0.iter().filter(is_entry).eq(other.0.iter().filter(is_entry))
    }

    pub(super) fn write(&self, successor: &Dir) -> Result<()> {
        let mut file = io::BufWriter::new(AtomicFile::at(successor.join(LIST), false, false)?);
        for path in &self.0 {
            let names = Vec::from_iter(path.iter().map(|name| name.as_encoded_bytes()));
            file.write_all(&names.join(&b'/')).and_then(|()| file.write_all(&[0]))?;
        }
        Ok(file.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?)
    }

    fn read(successor: &Dir) -> Result<Option<Self>> {
        let Some(file) = key_files::open_regular(&successor.join(LIST))? else { return Ok(None) };
        let mut bytes = vec![0; Source::size(&file)?.try_into().map_err(io::Error::other)?];
        file.read_range(0, &mut bytes)?;
        let paths = bytes.split(|&byte| byte == 0).filter(|path| !path.is_empty());
        paths
            .map(|path| path_within(Path::new(&name_from_bytes(path))))
            .collect::<Result<_>>()
            .map(Self)
            .map(Some)
    }

    /// A folder that still holds another program's file stays.
    fn remove(&self, top: &Dir) -> Result<()> {
        let batch = Batch::default();
        let is_gone = |error: &io::Error| {
            matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
        };
        let find = |path: &Path| match top.at(path).and_then(|place| Ok((place.status()?, place))) {
            Err(error) if is_gone(&error) => Ok(None),
            found => found.map(Some),
        };
        // A folder of format 1 has the mode of its plaintext, which may keep its owner from emptying it.
        for path in [Path::new("")].into_iter().chain(self.0.iter().map(PathBuf::as_path)) {
            if let Some((found, place)) = find(path)?
                .filter(|(found, _)| found.kind == Kind::Folder && found.mode & 0o700 != 0o700)
            {
                place.set_mode(found.mode | 0o700)?;
            }
        }
        for path in self.0.iter().rev() {
            let Some((found, place)) = find(path)? else { continue };
            if found.kind == Kind::Folder {
                let dir = place.open_dir()?;
                sweep(&dir);
                if dir.list()?.is_empty() {
                    batch.forget(dir);
                    place.remove_dir()?;
                }
            } else {
                place.remove()?;
            }
            batch.note(&place.dir);
        }
        batch.sync_folders()
    }
}

/// How far an earlier run had got.
pub(super) enum Earlier {
    /// There was none, or it had either not happened yet or only had to clear up.
    Nowhere,
    /// It had written its key file, and the folder now has this version.
    Committed(VersionId),
}

/// Finishes what an earlier run has begun. If this one is `for_recipients` alone, `options` need not open its result.
pub(super) fn resume(top: &Dir, options: &Options, for_recipients: bool) -> Result<Earlier> {
    let Some(KeyFiles::Successor(successor)) = key_files::find(top)? else {
        return clear_unfinished(top).map(|()| Earlier::Nowhere);
    };
    match Folder::open_at(&top.itself(), Intent::Read, options) {
        // A sync client may have brought the key file before the rest.
        Ok(new) => {
            let (_, faults) =
                new.survey::<()>(new.read_seal()?.manifest(), &Meter::new(options))?;
            if let Some((path, Err(error))) = faults.into_iter().next() {
                return Err(error
                    .within(&format!("the folder under its new key is not whole, for {path:?}")));
            }
        }
        Err(error) if error.kind() == ErrorKind::WrongKey && !for_recipients => {
            return Err(error.with_hint(
                "an earlier run has given the folder other credentials, and one of those finishes its job",
            ));
        }
        Err(error) if error.kind() == ErrorKind::WrongVersion => {
            return Err(error.with_hint(
                "an earlier run has given the folder a new version; without a pin, this finishes its job",
            ));
        }
        // The old key file shows that the user may do this.
        Err(error) if error.kind() == ErrorKind::WrongKey && options.pin().is_none() => {
            let name =
                if top.join(KEY_OF_FORMAT_1).find()?.is_some() { KEY_OF_FORMAT_1 } else { KEYS[0] };
            read_key_file(
                &top.join(name),
                Intent::Read,
                &options.clone().quietly().with_pin(None),
            )?;
        }
        Err(error) => return Err(error),
    }
    let home = top.join(successor.itself().path().file_name().unwrap_or_default());
    drop(successor);
    take_over(top, &home)?;
    let manifest = bestiary_file::inspect(top.join(MANIFEST).open(Access::Read)?)?;
    Ok(Earlier::Committed(
        manifest.version.ok_or_else(|| Error::damaged("the manifest is cut short"))?,
    ))
}

/// Removes every successor that has no key file: either it never got one, or that has been moved into place.
pub(super) fn clear_unfinished(top: &Dir) -> Result<()> {
    for (name, _) in
        top.list()?.iter().filter(|(name, kind)| names::is_successor(name) && *kind == Kind::Folder)
    {
        if top.join(name).open_dir()?.join(KEYS[0]).find()?.is_some() {
            continue;
        }
        let old_key = top.join(KEY_OF_FORMAT_1);
        let is_upgraded = matches!(key_files::find(top)?, Some(KeyFiles::Format2));
        if is_upgraded && id_at(&old_key)?.is_some_and(|id| names::of_successor(&id) == *name) {
            remove_if_there(&old_key)?;
            top.sync_names()?;
        }
        top.join(name).remove_all()?;
    }
    Ok(())
}

/// For a successor that has its key file.
pub(super) fn take_over(top: &Dir, home: &Place) -> Result<()> {
    let steps = || {
        let successor = home.open_dir()?;
        // Whoever wrote the key file may have died before it was durable.
        successor.join(KEYS[0]).open(Access::Sync)?.sync_all()?;
        successor.sync_names()?;
        if let Some(obsolete) = Obsolete::read(&successor)? {
            obsolete.remove(top)?;
            successor.join(LIST).remove()?;
        }
        // The list names the manifest, so it must be gone for good before the new one has that name.
        successor.sync_names()?;
        move_stores(&successor, top)?;
        if successor.join(MANIFEST).find()?.is_some() {
            successor.join(MANIFEST).rename(&top.join(MANIFEST), true)?;
        }
        let key_file = successor.join(KEYS[0]);
        let bytes = key_files::bytes_of(&key_file.open(Access::Read)?)?;
        key_files::put(&top.join(KEYS[1]), &bytes)?;
        if let Some(old) = top.join(KEYS[0]).find()? {
            drop(key_file.open(Access::Write).and_then(|file| file.outdate_copies_of(&old)));
        }
        key_file.rename(&top.join(KEYS[0]), true)?;
        top.sync_names()?;
        drop((key_file, successor));
        clear_unfinished(top)
    };
    steps().map_err(|error: Error| {
        error.with_advice("the folder has its new key, and running this again finishes the job")
    })
}

fn move_stores(successor: &Dir, top: &Dir) -> Result<()> {
    let batch = Batch::default();
    for (path, _) in stores_in(successor)? {
        let outer = path
            .parent()
            .into_iter()
            .flatten()
            .try_fold(top.clone(), |dir, name| make_dir(&dir.join(name)))?;
        batch.note(&outer.parent()?);
    }
    // The way to a store's new place must be durable first, or a power cut could leave it in neither.
    batch.note(top);
    batch.sync_folders()?;
    for (path, _) in stores_in(successor)? {
        successor.at(&path)?.rename(&top.at(&path)?, true)?;
    }
    // An earlier run may have moved some, and died before it synced them.
    for (path, _) in stores_in(top)? {
        batch.note(&top.at(&path)?.dir);
    }
    batch.sync_folders()
}
