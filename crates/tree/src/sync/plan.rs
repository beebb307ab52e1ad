//! The walk over the source. It brings the directories up to date, and lists the files that need a closer look.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bestiary_base::{Error, Result, locked};
use bestiary_disk::{Kind, names};
use bestiary_file::plain_len;

use super::state::Syncing;
use crate::attributes::{Attributes, is_about};
use crate::folder::{Directory, Fault, Found, Item, Listing, Walk, remove_if_there};
use crate::format::{Head, Id, TOP};
use crate::summary::Change;

/// Something in the source.
pub(super) struct Job {
    pub(super) path: PathBuf,
    pub(super) source: Attributes,
    /// The one that it is in.
    pub(super) directory: Arc<Directory>,
    /// What the folder has under that name. It is of the same kind.
    pub(super) old: Option<Box<Item>>,
}

impl Job {
    pub(super) fn name(&self) -> &[u8] {
        self.path.file_name().unwrap_or_default().as_encoded_bytes()
    }
}

/// Something in the folder that stands for nothing in the source.
pub(super) struct Extra {
    pub(super) found: Found,
    /// Not if the source may have it, and could not be read.
    pub(super) may_go: bool,
}

pub(super) struct Plan<'a> {
    syncing: &'a Syncing<'a>,
    pub(super) walk: Walk<'a>,
    /// The files and links.
    pub(super) jobs: Vec<Job>,
    pub(super) extras: Vec<Extra>,
    /// What must wait until something of another kind has been deleted.
    pub(super) blocked: Vec<Job>,
    /// The directories that are still to be entered.
    unseen: VecDeque<Job>,
}

impl<'a> Plan<'a> {
    pub(super) fn new(syncing: &'a Syncing<'a>) -> Self {
        let walk = Walk::new(syncing.folder, syncing.manifest);
        Self {
            syncing,
            walk,
            jobs: Vec::new(),
            extras: Vec::new(),
            blocked: Vec::new(),
            unseen: VecDeque::new(),
        }
    }

    /// In a dry run, the folder may be only `imagined`.
    pub(super) fn enter_top(&mut self, is_imagined: bool) -> Result<()> {
        let (syncing, path) = (self.syncing, PathBuf::new());
        let (directory, names) = (Arc::new(syncing.folder.top()), self.names_in_source(&path)?);
        let mut listing =
            if is_imagined { Listing::default() } else { syncing.list(&directory)? };
        let source = Attributes::at(&syncing.source.top())?;
        let job = Job {
            path,
            source,
            directory: directory.clone(),
            old: listing.own.take().map(Box::new),
        };
        self.describe_directory(&job, TOP)?;
        self.compare(&job.path, &directory, names, listing);
        Ok(())
    }

    pub(super) fn add(&mut self, job: Job) {
        if job.source.kind == Kind::Folder {
            self.unseen.push_back(job)
        } else {
            self.jobs.push(job)
        }
    }

    pub(super) fn finish_walk(&mut self) -> Result<()> {
        while let Some(mut job) = self.unseen.pop_front() {
            self.syncing.meter.check()?;
            if let Err(error) = self.enter(&mut job) {
                self.fail(job.path, job.directory, job.old.map(|old| *old), error);
            }
        }
        Ok(())
    }

    /// Leaves whatever the folder has under a path as it is.
    fn fail(&mut self, path: PathBuf, directory: Arc<Directory>, old: Option<Item>, error: Error) {
        self.syncing.note(&path, Err(error));
        locked(&self.syncing.progress).lacks_a_new_copy = true;
        self.extras.extend(
            old.map(|item| Extra { found: Found { path, directory, item }, may_go: false }),
        );
    }

    fn names_in_source(&self, path: &Path) -> io::Result<Vec<(OsString, Kind)>> {
        self.syncing.source.dir(path)?.list()
    }

    fn enter(&mut self, job: &mut Job) -> Result<()> {
        let (syncing, names) = (self.syncing, self.names_in_source(&job.path)?);
        // One that is also elsewhere in the folder becomes a directory of its own.
        let known = job.old.as_deref().filter(|old| !self.walk.seen.contains(&old.head.id));
        let (inner, listing) = match known {
            Some(old) => {
                let inner = syncing.folder.inner(&job.directory, old);
                syncing.list(&inner).map(|listing| (inner, listing))?
            }
            None => (syncing.folder.directory(Head::new_id(None)?), Listing::default()),
        };
        if let Some(change) = self.describe_directory(job, inner.id)? {
            syncing.note(&job.path, Ok(Some(change)));
        }
        self.walk.seen.insert(inner.id);
        self.compare(&job.path, &inner.into(), names, listing);
        Ok(())
    }

    /// Gives the directory `id` an entry with the source's mode and time. Returns what is to be reported of that.
    fn describe_directory(&self, job: &Job, id: Id) -> Result<Option<Change>> {
        let (syncing, Attributes { mode, modified, .. }) = (self.syncing, job.source);
        // One that the manifest does not list is taken over. Each thing in it is then compared with the source.
        let is_sound = |old: &&Item| {
            old.head.id == id
                && (old.fault.is_none() || (old.fault, old.sealed) == (Some(Fault::PutBack), None))
        };
        let (old, sound) = (job.old.as_deref(), job.old.as_deref().filter(is_sound));
        let change =
            sound.is_none().then_some(if old.is_some() { Change::Mended } else { Change::Created });
        if syncing.how.dry_run {
            return Ok(change);
        }
        let item = match sound {
            Some(old)
                if old.head.mode == mode
                    && old.sealed.is_some_and(|(_, time)| time == modified) =>
            {
                old.clone()
            }
            Some(old) => syncing.restamp(&job.directory, old, &job.source)?,
            None => {
                let store = syncing.store_to_change(&job.directory)?;
                let replaces =
                    old.map(|old| store.fingerprint(old)).transpose()?.unwrap_or_default();
                let head = Head { replaces, ..Head::new(Kind::Folder, mode, id) };
                if let Some(old) = old.filter(|old| old.fault == Some(Fault::NotAFile)) {
                    // It has no fingerprint, so the new entry may need its very name.
                    remove_if_there(&store.place(old))?;
                }
                let item = store.add_empty(head, job.name(), Some(modified))?;
                syncing.waiting.batch.note(&store.dir);
                syncing.supersede(&job.path, &job.directory, old.cloned(), &item);
                item
            }
        };
        syncing.record(&item.record(job.directory.id, None, modified));
        Ok(change)
    }

    /// Pairs the names in a folder of the source with those in its directory.
    fn compare(
        &mut self,
        path: &Path,
        directory: &Arc<Directory>,
        mut names: Vec<(OsString, Kind)>,
        listing: Listing,
    ) {
        names.sort_unstable_by(|a, b| a.0.as_encoded_bytes().cmp(b.0.as_encoded_bytes()));
        let mut items = listing.items.into_iter().peekable();
        let extra = |item: Item| {
            let found =
                Found { path: path.join(item.os_name()), directory: directory.clone(), item };
            Extra { found, may_go: true }
        };
        for (name, kind) in names {
            let (bytes, inner) = (name.as_encoded_bytes(), path.join(&name));
            while let Some(item) = items.next_if(|item| &item.name[..] < bytes) {
                self.extras.push(extra(item));
            }
            let old = items.next_if(|item| item.name == bytes);
            if self.syncing.exclusions.has(&inner, kind) {
                self.extras.extend(old.map(|item| Extra { may_go: false, ..extra(item) }));
            } else if kind.is_special() || names::run_of(&name).is_some() {
                locked(&self.syncing.progress)
                    .summary
                    .special
                    .extend(kind.is_special().then_some(inner));
                // The copy of what once had this name would come back in a restore.
                self.extras.extend(old.map(extra));
            } else {
                self.pair(inner, directory, old);
            }
        }
        self.extras.extend(items.map(extra));
    }

    fn pair(&mut self, path: PathBuf, directory: &Arc<Directory>, old: Option<Item>) {
        let (syncing, directory) = (self.syncing, directory.clone());
        let source = match syncing.source.at(&path).and_then(|place| Attributes::at(&place)) {
            Err(error) => return self.fail(path, directory, old, error.into()),
            Ok(_) if path.file_name().is_some_and(|name| name.len() > 255) => {
                let error = io::Error::new(
                    io::ErrorKind::InvalidFilename,
                    "its name has more than 255 bytes",
                );
                return self.fail(path, directory, old, error.into());
            }
            Ok(source) => source,
        };
        match old {
            Some(old) if old.fault == Some(Fault::NewerKind) => {
                self.fail(path, directory, Some(old), Fault::NewerKind.into())
            }
            Some(old) if old.kind() != source.kind && syncing.how.delete => {
                let found = Found { path: path.clone(), directory: directory.clone(), item: old };
                self.extras.push(Extra { found, may_go: true });
                self.blocked.push(Job { path, source, directory, old: None });
            }
            Some(old) if old.kind() != source.kind => {
                let (was, is) = (old.kind().name(), source.kind.name());
                let error = io::Error::other(format!(
                    "a {was} is in the way of this {is}; allow deletion to replace it"
                ));
                self.fail(path, directory, Some(old), error.into());
            }
            Some(old) if self.looks_current(&directory, &old, &source) => {
                let mut progress = locked(&syncing.progress);
                progress.records.push(&old.record(
                    directory.id,
                    old.sealed.and_then(|(version, _)| version),
                    source.modified,
                ));
                progress.summary.unchanged += 1;
            }
            old => self.add(Job { path, source, directory, old: old.map(Box::new) }),
        }
    }

    /// Whether a file can be skipped unopened. Its record stays as it is, so this lets no tampering pass for right.
    fn looks_current(&self, directory: &Directory, old: &Item, source: &Attributes) -> bool {
        let Some((Some(_), time)) = old.sealed else { return false };
        let agrees = || {
            let stored = self.syncing.store(directory).ok()?.place(old).status().ok()?;
            Some(plain_len(stored.len) == Some(source.len) && is_about(stored.modified, time))
        };
        !(self.syncing.how.checksum || old.has_side_file || old.fault.is_some())
            && (old.head.mode, time) == (source.mode, source.modified)
            && agrees() == Some(true)
    }
}
