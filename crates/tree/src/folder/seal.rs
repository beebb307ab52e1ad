//! Reading a folder's manifest, putting it aside before a change, and writing a new one.

use std::io;
use std::path::Path;
use std::sync::Arc;

use bestiary_base::buffer::Buffer;
use bestiary_base::{Diagnosis, Error, ErrorKind, Result, locked};
use bestiary_disk::names::{MANIFEST, OLD_MANIFEST, STORES};
use bestiary_disk::{AtomicFile, Kind, Place};
use bestiary_file::{Intent, Options, OptionsExt, Reader, VersionId, encrypt, open_reader};

use super::Folder;
use super::store::{blame_file, make_dir, remove_if_there};
use crate::format::{Manifest, Records};

/// What a folder can be compared with.
pub(crate) enum Seal {
    Sealed(Arc<Manifest>),
    /// It has no manifest, or is of format 1.
    Open,
    /// Two computers have each written a manifest.
    Contested,
    Damaged(Error),
}

impl Seal {
    pub(crate) fn manifest(&self) -> Option<&Manifest> {
        if let Self::Sealed(manifest) = self { Some(manifest) } else { None }
    }
}

impl Folder {
    /// The version id of the whole folder, which [`Options::expect_version`] can pin. It has none unless it is sealed.
    pub fn version(&self) -> Result<Option<VersionId>> {
        match self.read_seal()? {
            Seal::Damaged(error) => Err(error),
            seal => Ok(seal.manifest().map(|manifest| manifest.version)),
        }
    }

    pub(crate) fn manifest_options(&self) -> Result<Options> {
        Ok(self
            .options
            .clone()
            .for_folder(self.keys()?.manifest.clone(), self.options.new_suite())
            .quietly())
    }

    /// Opens what may be a manifest, unless nothing has its name.
    pub(super) fn open_manifest(&self, place: &Place) -> Result<Option<Reader>> {
        match place.find()? {
            None => Ok(None),
            Some(found) if found.kind != Kind::File => {
                Err(Error::damaged("it is not a regular file"))
            }
            Some(_) => match open_reader(place, Intent::Read, &self.manifest_options()?) {
                // A writer has just put it aside.
                Err(error)
                    if error.as_io().is_some_and(|e| e.kind() == io::ErrorKind::NotFound) =>
                {
                    Ok(None)
                }
                opened => opened.map(Some).map_err(blame_file),
            },
        }
    }

    fn load(&self, place: &Place) -> Result<Option<Arc<Manifest>>> {
        let Some(reader) = self.open_manifest(place)? else { return Ok(None) };
        let mut known = locked(&self.manifest);
        if known.as_ref().is_none_or(|known| known.version != reader.version()) {
            let (mut bytes, len) =
                (Buffer::default(), usize::try_from(reader.len()).unwrap_or(usize::MAX));
            if !bytes.try_reserve(len) {
                return Err(Error::new(ErrorKind::Limit, "it does not fit in memory"));
            }
            reader.copy_to(.., &mut bytes)?;
            *known = Some(Manifest::parse(bytes, reader.version())?.into());
        }
        Ok(known.clone())
    }

    /// Reads the manifest. It fails if the folder is not the version that is pinned.
    pub(crate) fn read_seal(&self) -> Result<Seal> {
        let mut tops = self.tops().filter(|_| self.keys.is_some());
        let seal = match tops.find_map(|top| self.load(&top.join(MANIFEST)).transpose()) {
            Some(Ok(_)) if self.pin.is_none() && !self.rival_manifests()?.is_empty() => {
                Seal::Contested
            }
            Some(Ok(manifest)) => Seal::Sealed(manifest),
            Some(Err(error))
                if matches!(error.kind(), ErrorKind::Io | ErrorKind::Locked | ErrorKind::Limit) =>
            {
                return Err(error.within(MANIFEST));
            }
            Some(Err(error)) => Seal::Damaged(error.within(MANIFEST)),
            None => Seal::Open,
        };
        let message = match (self.pin, seal) {
            (None, seal) => return Ok(seal),
            (Some(pin), Seal::Sealed(manifest)) if manifest.version == pin => {
                return Ok(Seal::Sealed(manifest));
            }
            (Some(_), Seal::Damaged(error)) => return Err(error),
            (Some(pin), Seal::Sealed(found)) => {
                format!("the folder is version {}, not the expected {pin}", found.version)
            }
            (Some(pin), _) => format!(
                "the folder is not sealed, so it has no version, and is not the expected {pin}"
            ),
        };
        Err(Error::new(ErrorKind::WrongVersion, message)
            .with_hint("it has been changed, rolled back or replaced"))
    }

    /// Tells the user what a folder without a manifest cannot show.
    pub(crate) fn warn_unless_sealed(&self, seal: &Seal) {
        let why = match seal {
            Seal::Open if self.keys.is_some() => "the folder is not sealed",
            Seal::Contested => "two computers have sealed the folder",
            _ => return,
        };
        let message =
            format!("{why}, so it was not checked whether files have been removed or put back");
        self.options.warn(&self.dir.itself().path(), &message);
    }

    /// The conflict copies of the manifest.
    pub(crate) fn rival_manifests(&self) -> Result<Vec<Place>> {
        let is_like = |name: &str| {
            name.starts_with("bestiary") && name.contains("manifest") && name != MANIFEST
        };
        let names =
            self.dir.list()?.into_iter().filter(|(name, _)| is_like(&name.to_string_lossy()));
        let places = names.map(|(name, _)| self.dir.join(name));
        Ok(places.filter(|place| matches!(self.open_manifest(place), Ok(Some(_)))).collect())
    }

    /// The manifest that a writer has put aside, if that can be read.
    pub(crate) fn old_manifest(&self) -> Option<Arc<Manifest>> {
        self.load(&self.dir.join(STORES).open_dir().ok()?.join(OLD_MANIFEST)).ok()?
    }

    /// The manifest, even one that is not to be gone by, or else the one that was put aside.
    pub(super) fn last_manifest(&self) -> Option<Arc<Manifest>> {
        self.keys.as_ref()?;
        self.load(&self.dir.join(MANIFEST)).ok().flatten().or_else(|| self.old_manifest())
    }

    pub(crate) fn warn_of_conflict(&self, path: &Path) {
        self.options
            .warn(path, "this is a conflict copy: two computers have each written that name");
    }

    /// Puts the manifest aside, and returns whether there was one. That must be durable before any entry changes, or
    /// after a power cut the change would look like tampering.
    pub(crate) fn unseal(&self) -> Result<bool> {
        let manifest = self.dir.join(MANIFEST);
        if self.keys().and_then(|_| Ok(manifest.find()?))?.is_none() {
            return Ok(false);
        }
        manifest.rename(&make_dir(&self.dir.join(STORES))?.join(OLD_MANIFEST), true)?;
        Ok(true)
    }

    /// Comes before a writer's first change. An earlier one may have died between the two steps.
    pub(crate) fn begin_changes(&self) -> Result<()> {
        self.unseal()?;
        Ok(self.dir.sync_names()?)
    }

    /// Seals the folder. All that `records` list must be durable.
    pub(crate) fn write_manifest(&self, records: &Records) -> Result<VersionId> {
        self.unseal()?;
        let old = self.dir.join(STORES).open_dir().map(|stores| stores.join(OLD_MANIFEST));
        let mut file = AtomicFile::at(self.dir.join(MANIFEST), false, false)?
            .with_threads(self.options.work().threads);
        let version = encrypt(&records.0[..], &mut file, &self.manifest_options()?)?;
        if let Ok(found) = old.as_ref().map_err(drop).and_then(|old| old.status().map_err(drop)) {
            drop(file.file().outdate_copies_of(&found));
        }
        file.finish()?;
        for stale in self.rival_manifests()?.into_iter().chain(old) {
            remove_if_there(&stale)?;
        }
        Ok(version)
    }
}
