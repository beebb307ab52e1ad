//! Looking into a folder, and reading one file of it.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bestiary_base::{Error, Result};
use bestiary_disk::names::{KEYS, MANIFEST};
use bestiary_disk::{Dir, Kind};
use bestiary_file::{Info, OptionsExt, Reader, Report, VersionId, inspect, salvage_at};

use crate::folder::key_files::{id_at, open_regular};
use crate::folder::opening::stated_key_file;
use crate::folder::{Fault, Folder, Found, Item, Seal, Walk, blame_file, path_within};

/// What an entry of a folder is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EntryKind {
    /// An ordinary file.
    File,
    /// A directory.
    Folder,
    /// A symbolic link.
    Link,
    /// A FIFO or a socket, which a program has made in a mount.
    Special,
}

impl EntryKind {
    /// `file`, `folder`, `link` or `special`.
    pub fn name(self) -> &'static str {
        match self {
            Self::File => "file",
            Self::Folder => "folder",
            Self::Link => "link",
            Self::Special => "special",
        }
    }
}

/// What [`Folder::list`] says of one entry.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FolderEntry {
    /// What it is.
    pub kind: EntryKind,
    /// The length of a file, or of a link's target. It is verified only when the file is opened.
    pub len: u64,
    /// Its permissions.
    pub mode: u32,
    /// When it was last changed.
    pub modified: SystemTime,
    /// Where it leads, if it is a link.
    pub target: Option<PathBuf>,
    /// The file that stores it, from the top of the encrypted folder.
    pub stored: PathBuf,
}

/// What can be learned of a folder without its key. **None of it is verified.**
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FolderInfo {
    /// The version of the folder format.
    pub format_version: u16,
    /// What its key file says: the folder's suite, slots and context.
    pub key_file: Info,
    /// How many copies of that have a sound header.
    pub key_copies: usize,
    /// The folder's version id, if it is sealed.
    pub version: Option<VersionId>,
}

impl Folder {
    /// Reads the headers of a folder's key files and manifest. It needs no key, so it proves nothing.
    pub fn inspect(path: impl AsRef<Path>) -> Result<FolderInfo> {
        let top = Dir::open(path.as_ref())?;
        let (place, format_version) = stated_key_file(&top)?;
        let not_regular = || Error::damaged(format!("{:?} is not a regular file", place.name));
        let key_file = inspect(open_regular(&place)?.ok_or_else(not_regular)?)?;
        if format_version == 1 {
            return Ok(FolderInfo { format_version, key_file, key_copies: 1, version: None });
        }
        let ids = KEYS
            .map(|name| id_at(&place.dir.join(name)))
            .into_iter()
            .collect::<Result<Vec<_>>>()?;
        let manifest = open_regular(&place.dir.join(MANIFEST))?.and_then(|file| inspect(file).ok());
        let version = manifest.and_then(|info| info.version);
        Ok(FolderInfo {
            format_version,
            key_file,
            key_copies: ids.iter().flatten().count(),
            version,
        })
    }

    /// Runs `work` on a walk that goes by the manifest, if there is one.
    fn with_walk<T>(&self, work: impl FnOnce(Walk<'_>) -> Result<T>) -> Result<T> {
        let seal = self.read_seal()?;
        if let Seal::Damaged(error) = &seal {
            self.options.warn(self.path(), &format!("{error}; nothing is compared with it"));
        }
        self.warn_unless_sealed(&seal);
        work(Walk::new(self, seal.manifest()))
    }

    /// What is in a directory, in the order of the paths from the top. `path` is from the top too, which is `.`. If it
    /// is no directory, it is listed itself. An entry that has been removed or put back comes with that error.
    pub fn list(
        &self,
        path: impl AsRef<Path>,
        recursive: bool,
    ) -> Result<Vec<(PathBuf, Result<FolderEntry>)>> {
        let (path, mut all) = (path_within(path.as_ref())?, Vec::new());
        let describe = |found: Found| (found.path.clone(), self.describe(&found));
        self.with_walk(|mut walk| {
            let directory = if path == Path::new("") {
                self.top().into()
            } else {
                let mut found = walk.find(&path)?;
                let Some(inner) = walk.enter(&found.directory, &mut found.item) else {
                    all.push(describe(found));
                    return Ok(());
                };
                inner
            };
            if !recursive {
                let found = |item: Item| Found {
                    path: path.join(item.os_name()),
                    directory: directory.clone(),
                    item,
                };
                all.extend(walk.list(&directory)?.items.into_iter().map(found).map(describe));
                return Ok(());
            }
            walk.visit_all(&path, directory, |found| {
                match found {
                    Ok(found) if found.item.name.is_empty() => {}
                    Ok(found) => all.push(describe(found)),
                    Err((path, error)) => all.push((path, Err(error))),
                }
                self.options.poll()
            })
        })?;
        all.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(all)
    }

    fn describe(&self, Found { directory, item, .. }: &Found) -> Result<FolderEntry> {
        item.check()?;
        let store = self.store(directory)?;
        let link = (item.kind() == Kind::Link)
            .then(|| store.read_link(item, &self.options))
            .transpose()?;
        let (kind, len) = match item.kind() {
            Kind::File if item.has_side_file => {
                (EntryKind::File, store.open(item, &self.options)?.len())
            }
            Kind::File => (EntryKind::File, store.len_of(item)?),
            Kind::Folder => (EntryKind::Folder, 0),
            Kind::Link => (
                EntryKind::Link,
                link.as_ref().map_or(0, |link| link.text.as_os_str().len() as u64),
            ),
            _ => (EntryKind::Special, 0),
        };
        let (target, stored) = (link.map(|link| link.text), directory.path.join(&item.stored));
        Ok(FolderEntry {
            kind,
            len,
            mode: item.head.mode,
            modified: store.time_of(item)?,
            target,
            stored,
        })
    }

    fn find_file(&self, path: &Path) -> Result<Found> {
        let path = path_within(path)?;
        let is_folder =
            || io::Error::new(io::ErrorKind::IsADirectory, "this path is a folder").into();
        let found = if path == Path::new("") {
            return Err(is_folder());
        } else {
            self.with_walk(|walk| walk.find(&path))?
        };
        match found.item.kind() {
            Kind::File => Ok(found),
            Kind::Folder => Err(is_folder()),
            kind => Err(Error::invalid(format!("this path is a {}, and not a file", kind.name()))),
        }
    }

    /// Opens one file for reading, by its path from the top. No link is followed. If the folder is sealed, the file
    /// must be the version that it was then.
    pub fn open_file(&self, path: impl AsRef<Path>) -> Result<Reader> {
        let Found { directory, item, .. } = self.find_file(path.as_ref())?;
        item.check_content()?;
        self.store(&directory)?.open(&item, &self.options)
    }

    /// As [`salvage`](bestiary_file::salvage), for one file by its path. If that has been put back, it is written all the same,
    /// and the report says so, unless the folder's version is pinned.
    pub fn salvage(&self, path: impl AsRef<Path>, mut output: impl Write + Send) -> Result<Report> {
        let Found { directory, item, .. } = self.find_file(path.as_ref())?;
        if self.pin.is_some() || item.fault != Some(Fault::PutBack) {
            item.check_content()?;
        }
        let (store, sealed) =
            (self.store(&directory)?, item.sealed.and_then(|(version, _)| version));
        let options = store.options_for(&item.head, &self.options).with_pin(self.pin.and(sealed));
        let mut report =
            salvage_at(&store.place(&item), &mut output, &options).map_err(blame_file)?;
        let stated =
            open_regular(&store.place(&item))?.and_then(|file| inspect(file).ok()?.version);
        if item.fault == Some(Fault::PutBack)
            || (report.faults.is_empty() && sealed.is_some() && stated != sealed)
        {
            report.faults.push(Fault::PutBack.into());
        }
        Ok(report)
    }
}
