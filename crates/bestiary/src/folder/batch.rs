//! New files, written under temporary names or none, and made durable many at a time.
//!
//! A file takes its name only after its bytes have been synced, so after a power cut the name leads to
//! the old file or to the whole new one.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use bestiary_base::Sticky;

use super::entry::{Entry, companions};
use super::summary::{Change, Summary};
use crate::sys::claim::Claim;
use crate::sys::{self, Output, Status, directory_of, tree};
use crate::{Error, Options, Result, locked};

/// So few files or folders are synced one by one, since syncing a whole file system also waits for
/// every other program's writes.
const FEW: usize = 8;

// A full batch. This bounds the work that a crash loses, and the room that old and new files share.
const MOST_FILES: usize = 4096;
const MOST_BYTES: u64 = 256 << 20;

/// A name that is removed on drop, unless it has been renamed.
struct Temporary(Option<PathBuf>);

impl Temporary {
    fn rename(mut self, target: &Path) -> io::Result<()> {
        self.0.iter().try_for_each(|path| tree::replace_name(path, target))?;
        self.0 = None;
        Ok(())
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        self.0.iter().for_each(|path| drop(tree::remove_name(path)));
    }
}

/// What a new file holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Content {
    Encrypted,
    /// A crash must not leave it lying about. It has no name where that is possible, and is otherwise
    /// private until it has its real one.
    Plain,
}

/// Where a draft waits.
enum Place {
    /// With the mode that it is to get once it has been renamed, if it is private until then.
    Named(Temporary, Option<u32>),
    /// With a free name, which it needs for a moment if it is to replace another file, and its mode.
    Nameless(Arc<File>, PathBuf, u32),
}

/// A finished file or link that is waiting for its name.
pub(super) struct Draft {
    place: Place,
    target: PathBuf,
    len: u64,
    is_synced: bool,
    replaces_encrypted: bool,
}

impl Draft {
    /// Has the old file's journal and log removed with it.
    pub(super) fn replacing_encrypted(self, replaces_encrypted: bool) -> Self {
        Self { replaces_encrypted, ..self }
    }

    fn rename(self) -> io::Result<()> {
        match self.place {
            Place::Named(temporary, mode) => {
                temporary.rename(&self.target)?;
                mode.map_or(Ok(()), |mode| tree::set_mode(&self.target, mode))?;
            }
            Place::Nameless(file, spare, mode) => {
                // Btrfs does not record a sync of a file that has no name, unless it is one of the volume.
                let file = &*file;
                let sync = || if self.is_synced { sys::sync_all(file) } else { Ok(()) };
                sys::set_nameless_mode(file, mode)?;
                match sys::link(file, &self.target) {
                    Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                        sys::set_nameless_mode(file, mode & 0o700)?;
                        let temporary = sys::link(file, &spare).map(|()| Temporary(Some(spare)))?;
                        sync().and_then(|()| temporary.rename(&self.target))?;
                        sys::set_nameless_mode(file, mode)?;
                    }
                    linked => linked.and_then(|()| sync())?,
                }
            }
        }
        if self.replaces_encrypted && companions(&self.target).next().is_some() {
            // The old file needs them for as long as a power cut could bring it back.
            sys::sync_directory(directory_of(&self.target))?;
            companions(&self.target).try_for_each(|(path, _)| tree::remove_name(&path))?;
        }
        Ok(())
    }
}

#[derive(Default)]
struct Waiting {
    drafts: Vec<(PathBuf, Change, Draft)>,
    bytes: u64,
    /// Each of these holds a descriptor.
    nameless: usize,
}

#[derive(Default)]
struct Places {
    /// The folders that have been changed, and whether `volumes` can sync each.
    folders: HashMap<PathBuf, bool>,
    /// By their numbers. A tree may span several.
    volumes: HashMap<u64, Option<File>>,
}

pub(super) struct Batch {
    top: PathBuf,
    // Before `claim`, so that it is dropped first.
    waiting: Mutex<Waiting>,
    /// Held during a flush. With one at a time, at most two batches hold descriptors.
    flushing: Mutex<()>,
    claim: Mutex<Option<Claim>>,
    made: AtomicU64,
    most_nameless: usize,
    places: Mutex<Places>,
    /// A failed write is reported once, and may be that of a file in the next batch. So after one
    /// failure, no later sync of a volume is trusted.
    failed_sync: Mutex<Sticky>,
}

impl Batch {
    /// For files in the folder `top`, or anywhere under it.
    pub(super) fn new(top: &Path) -> Self {
        Self {
            top: top.into(),
            waiting: Mutex::default(),
            flushing: Mutex::default(),
            claim: Mutex::default(),
            made: AtomicU64::default(),
            most_nameless: sys::most_nameless_files(),
            places: Mutex::default(),
            failed_sync: Mutex::default(),
        }
    }

    /// Notes that `path` is being changed, and returns whether its whole file system can be synced.
    pub(super) fn touch(&self, path: &Path) -> bool {
        let (folder, mut places) = (directory_of(path), locked(&self.places));
        if let Some(&known) = places.folders.get(folder) {
            return known;
        }
        let id = Status::of_name(folder).ok().and_then(|status| status.identity());
        let has_volume = id.is_some_and(|(volume, _)| {
            places.volumes.entry(volume).or_insert_with(|| tree::open_volume(folder)).is_some()
        });
        places.folders.insert(folder.into(), has_volume);
        has_volume
    }

    /// A free name beside `target`, and whether what is written there can wait for a shared sync.
    fn place_for(&self, target: &Path) -> Result<(PathBuf, bool)> {
        let number = self.made.fetch_add(1, Ordering::Relaxed);
        let name = match &mut *locked(&self.claim) {
            Some(claim) => claim.temporary_name(number),
            none => none.insert(Claim::take(&self.top)?).temporary_name(number),
        };
        Ok((target.with_file_name(name), self.touch(target) && number >= FEW as u64))
    }

    /// Writes a file that is to become `target`. It is private until it is whole, and ends with the
    /// mode and time of `like`.
    pub(super) fn file(
        &self,
        target: &Path,
        like: &Entry,
        content: Content,
        options: &Options,
        fill: impl FnOnce(&mut Output) -> Result<()>,
    ) -> Result<Draft> {
        let (path, can_wait) = self.place_for(target)?;
        let is_plain = content == Content::Plain;
        let (file, temporary) =
            match is_plain.then(|| sys::create_nameless(directory_of(target), true)) {
                Some(Some(file)) => (file, None),
                _ => (sys::create_new(&path, true)?, Some(Temporary(Some(path.clone())))),
            };
        let mut output = Output::new_file(file);
        output.limit_threads(options.work.threads);
        fill(&mut output)?;
        output.flush()?;
        if !is_plain {
            tree::set_mode(&path, like.mode)?;
        }
        output.file().set_modified(like.modified)?;
        if !can_wait {
            sys::sync_all(output.file())?;
        }
        let place = match temporary {
            Some(temporary) => Place::Named(temporary, is_plain.then_some(like.mode)),
            None => Place::Nameless(output.into_file(), path, like.mode),
        };
        let (target, len) = (target.into(), like.len);
        Ok(Draft { place, target, len, is_synced: !can_wait, replaces_encrypted: false })
    }

    /// The same for a copy of the symbolic link `original`.
    pub(super) fn link(&self, target: &Path, like: &Entry, original: &Path) -> Result<Draft> {
        let (path, can_wait) = self.place_for(target)?;
        tree::copy_link(original, &path)?;
        let temporary = Temporary(Some(path.clone()));
        like.stamp(&path)?;
        if !can_wait {
            // A link cannot be opened, so its folder is the nearest thing that can be synced.
            sys::sync_directory(directory_of(&path))?;
        }
        let (place, target) = (Place::Named(temporary, None), target.into());
        Ok(Draft { place, target, len: 0, is_synced: !can_wait, replaces_encrypted: false })
    }

    /// Has `draft` take its name by the next [`flush`](Self::flush). Only then is `change` noted.
    pub(super) fn add(&self, name: &Path, change: Change, draft: Draft, summary: &Mutex<Summary>) {
        let mut waiting = locked(&self.waiting);
        waiting.bytes += draft.len;
        waiting.nameless += usize::from(matches!(draft.place, Place::Nameless(..)));
        waiting.drafts.push((name.into(), change, draft));
        let is_full = waiting.drafts.len() >= MOST_FILES
            || waiting.bytes >= MOST_BYTES
            || waiting.nameless >= self.most_nameless;
        drop(waiting);
        if is_full {
            self.flush(summary);
        }
    }

    /// Syncs the waiting files, and gives them their names.
    pub(super) fn flush(&self, summary: &Mutex<Summary>) {
        let _alone = locked(&self.flushing);
        let Waiting { drafts, .. } = std::mem::take(&mut *locked(&self.waiting));
        let are_synced = drafts.iter().all(|(.., draft)| draft.is_synced);
        let synced = if are_synced { Ok(()) } else { self.sync_volumes() };
        for (name, change, draft) in drafts {
            let renamed = match &synced {
                Err(error) if !draft.is_synced => Err(error.repeat()),
                _ => draft.rename().map_err(Error::from),
            };
            locked(summary).note(&name, renamed.map(|()| Some(change)));
        }
    }

    fn sync_volumes(&self) -> Result<()> {
        // The handles are copied, so that other threads can go on writing meanwhile.
        let volumes: Vec<_> =
            locked(&self.places).volumes.values().flatten().map(File::try_clone).collect();
        let mut failure = locked(&self.failed_sync);
        failure.check()?;
        failure.note(volumes.into_iter().try_for_each(|volume| Ok(tree::sync_volume(&volume?)?)))
    }

    /// Removes every temporary file that is left, since that changes the time of its folder.
    pub(super) fn clear(&self) {
        *locked(&self.waiting) = Waiting::default();
        *locked(&self.claim) = None;
    }

    /// Makes the names that were given and removed survive a power cut.
    pub(super) fn sync_folders(&self) -> Result<()> {
        let folders = std::mem::take(&mut locked(&self.places).folders);
        let are_many = folders.len() > FEW;
        for (folder, _) in folders.iter().filter(|&(_, &has_volume)| !(has_volume && are_many)) {
            match sys::sync_directory(folder) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                synced => synced?,
            }
        }
        if are_many { self.sync_volumes() } else { Ok(()) }
    }
}
