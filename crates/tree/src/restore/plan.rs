//! The walk over an encrypted folder. It makes the target's folders, and lists the files and links to restore.

use std::collections::{HashSet, VecDeque};
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bestiary_base::{Error, Result, locked};
use bestiary_disk::{Kind, is_possible_name, names, remove_if_left_over};
use bestiary_file::OptionsExt;
use unicode_normalization::UnicodeNormalization;

use super::state::{Restoring, explaining_a_taken_name, taken_name};
use crate::attributes::{Attributes, newer, set_mode};
use crate::folder::key_files::is_top;
use crate::folder::{Directory, Folder, Found, Item, Listing, Walk};
use crate::format::Manifest;
use crate::summary::Change;

/// What its owner needs to work in a folder.
const LIST_AND_CHANGE: u32 = 0o700;

pub(super) struct Job {
    pub(super) found: Found,
    /// Roughly.
    pub(super) len: u64,
    /// What the target has under that name. It is no folder.
    pub(super) old: Option<Attributes>,
}

/// A directory that is still to be entered.
struct Unseen {
    path: PathBuf,
    directory: Arc<Directory>,
    /// The top's is in its own listing.
    like: Option<Attributes>,
    /// What the target has under that name.
    old: Option<Attributes>,
}

/// How a folder of the target is to be left, once all in it is done.
enum Ending {
    Like(Attributes),
    /// It is no copy, and gets back the mode that kept its owner from working in it.
    WithMode(u32),
}

pub(super) struct Plan<'a> {
    restoring: &'a Restoring<'a>,
    walk: Walk<'a>,
    pub(super) jobs: Vec<Job>,
    unseen: VecDeque<Unseen>,
    /// Each comes before those inside it.
    endings: Vec<(PathBuf, Ending)>,
    /// The identities of the target's folders so far, and of the encrypted folder's top.
    entered: HashSet<(u64, u64)>,
    /// The paths to restore, each with all that is in it.
    only: Vec<PathBuf>,
}

impl<'a> Plan<'a> {
    pub(super) fn new(
        restoring: &'a Restoring<'a>,
        folder: &'a Folder,
        manifest: Option<&'a Manifest>,
    ) -> Self {
        let (jobs, unseen, endings, entered, only) = Default::default();
        Self { restoring, walk: Walk::new(folder, manifest), jobs, unseen, endings, entered, only }
    }

    pub(super) fn walk(&mut self, only: Vec<PathBuf>) -> Result<()> {
        let (restoring, folder, top) = (self.restoring, self.walk.folder, PathBuf::new());
        // A mistyped path must change nothing, not even the folders on the way to it.
        for path in if only.is_empty() { vec![top.clone()] } else { only } {
            match if path == top { Ok(()) } else { self.walk.find(&path).map(drop) } {
                Ok(()) => self.only.push(path),
                Err(error) => restoring.note(&path, Err(error)),
            }
        }
        if self.only.is_empty() {
            return Ok(());
        }
        self.entered.extend(folder.dir.status()?.id);
        let old = restoring.target.top().find()?.map(Attributes::from);
        self.enter(&Unseen { path: top.clone(), directory: folder.top().into(), like: None, old })?;
        while let Some(next) = self.unseen.pop_front() {
            restoring.meter.check()?;
            if let Err(error) = self.enter(&next) {
                restoring.note(&next.path, Err(error));
            }
        }
        if self.is_wanted(&top) {
            self.walk
                .unreached()?
                .iter()
                .for_each(|store| restoring.note(&store.path, Err(store.error())));
        }
        Ok(())
    }

    fn is_wanted(&self, path: &Path) -> bool {
        self.only.iter().any(|only| path.starts_with(only))
    }

    fn enter(&mut self, Unseen { path, directory, like, old }: &Unseen) -> Result<()> {
        let (restoring, listing) = (self.restoring, self.walk.list(directory)?);
        let like = like.or_else(|| self.attributes_of_top(directory, listing.own.as_ref()));
        let old = self.make_folder(path, *old, like)?;
        let is_there = old.is_some() || !restoring.how.dry_run;
        let identity = if is_there { restoring.target.at(path)?.status()?.id } else { None };
        if identity.is_some_and(|identity| !self.entered.insert(identity)) {
            return Err(Error::invalid(
                "in the target this is the source itself, or the same folder as another",
            ));
        }
        let lifted = old.filter(|old| {
            let lift = || set_mode(&restoring.target.at(path)?, old.mode | LIST_AND_CHANGE);
            old.mode & LIST_AND_CHANGE != LIST_AND_CHANGE
                && !restoring.how.dry_run
                && lift().is_ok()
        });
        self.endings.extend(lifted.map(|old| (path.clone(), Ending::WithMode(old.mode))));
        let present =
            if old.is_some() { self.names_in_target(path, &listing)? } else { Vec::new() };

        // A restore may be aimed at a home folder or at `/tmp`, whose mode is not its to change.
        let is_ours = |name: &OsString| {
            names::is_temporary(name) || listing.find(name.as_encoded_bytes()).is_some()
        };
        let is_shared = path == Path::new("") && !present.iter().all(is_ours);
        let is_copy = old.is_none() || (self.is_wanted(path) && !is_shared);
        if let Some(like) = like.filter(|_| is_copy && !restoring.how.dry_run) {
            self.endings.pop_if(|_| lifted.is_some());
            self.endings.push((path.clone(), Ending::Like(like)));
        }
        let spellings = Vec::from_iter(present.iter().filter(|name| !is_ours(name)));
        let mut target = TargetFolder { present: &present, spellings, is_new: old.is_none() };
        for item in listing.items {
            let path = path.join(item.os_name());
            if let Err(error) = self
                .add(Found { path: path.clone(), directory: directory.clone(), item }, &mut target)
            {
                restoring.note(&path, Err(error));
            }
        }
        Ok(())
    }

    fn attributes_of_top(&self, directory: &Directory, own: Option<&Item>) -> Option<Attributes> {
        let own = own?;
        own.check()
            .err()
            .into_iter()
            .for_each(|error| self.restoring.note("".as_ref(), Err(error)));
        self.attributes_of(directory, own).ok()
    }

    fn attributes_of(&self, directory: &Directory, item: &Item) -> Result<Attributes> {
        let time = item.sealed.map_or_else(
            || self.walk.folder.store(directory)?.time_of(item),
            |(_, time)| Ok(time),
        )?;
        Ok(Attributes::new(Kind::Folder, 0, item.head.mode, time))
    }

    /// Returns the folder that was there, if any.
    fn make_folder(
        &self,
        path: &Path,
        old: Option<Attributes>,
        like: Option<Attributes>,
    ) -> Result<Option<Attributes>> {
        let restoring = self.restoring;
        match old {
            Some(old) if old.kind == Kind::Folder => return Ok(Some(old)),
            Some(old)
                if !restoring.how.force && like.is_none_or(|like| old.modified > like.modified) =>
            {
                return Err(newer(old.kind.name()));
            }
            Some(_) => restoring.protected.check_place(&restoring.target.at(path)?)?,
            None => {}
        }
        if !restoring.how.dry_run {
            let place = restoring.target.at(path)?;
            old.map(|_link| place.remove()).transpose()?;
            place.create_dir(0o700).map_err(|error| explaining_a_taken_name(error.into()))?;
            restoring.waiting.batch.note(&place.dir);
        }
        if path != Path::new("") {
            restoring.note(path, Ok(Some(Change::Created)));
        }
        Ok(None)
    }

    /// Lists a folder of the target, and removes what an earlier run has left in it.
    fn names_in_target(&self, path: &Path, listing: &Listing) -> Result<Vec<OsString>> {
        let dir = self.restoring.target.dir(path)?;
        // What is restored may itself be an encrypted folder.
        let is_key = |name: &&str| listing.find(name.as_bytes()).is_some();
        if path != Path::new("")
            && is_top(&dir)?
            && !names::KEYS.iter().chain([&names::KEY_OF_FORMAT_1]).any(is_key)
        {
            return Err(io::Error::other("in the target this is another encrypted folder").into());
        }
        let present = Vec::from_iter(dir.list()?.into_iter().map(|(name, _)| name));
        for name in
            present.iter().filter(|name| !self.restoring.how.dry_run && names::is_temporary(name))
        {
            remove_if_left_over(&dir.join(name));
        }
        Ok(present)
    }

    fn add(&mut self, mut found: Found, target: &mut TargetFolder<'_>) -> Result<()> {
        let (restoring, Found { path, directory, item }) = (self.restoring, &mut found);
        let is_wanted = self.is_wanted(path);
        let is_on_the_way = || self.only.iter().any(|only| only.starts_with(&path));
        if !(is_wanted || is_on_the_way()) || restoring.exclusions.has(path, item.kind()) {
            return Ok(());
        }
        if !is_possible_name(&item.name) {
            return Err(io::Error::new(
                io::ErrorKind::InvalidFilename,
                "this system cannot have such a name",
            )
            .into());
        }
        let inner = self.walk.enter(directory, item);
        if inner.is_none() {
            item.check_content()?;
        }
        item.check().err().into_iter().for_each(|error| restoring.note(path, Err(error)));
        if item.is_conflict_copy {
            self.walk
                .folder
                .options
                .warn(path, "this is a conflict copy: two computers have each written that name");
        }
        if item.kind().is_special() {
            locked(&restoring.summary).special.push(found.path);
            return Ok(());
        }
        let old = target.find(restoring, path)?;
        // A file would be lost even if nothing in the folder could be restored.
        if let Some(old) = old.filter(|old| {
            old.kind != item.kind()
                && old.kind != Kind::Link
                && (old.kind, item.kind()) != (Kind::File, Kind::Link)
        }) {
            let (old, new) = (old.kind.name(), item.kind().name());
            return Err(io::Error::other(format!(
                "a {old} is in the way of this {new}; move it first"
            ))
            .into());
        }
        match inner {
            Some(inner) => {
                let like = Some(self.attributes_of(directory, item)?);
                self.unseen.push_back(Unseen { path: found.path, directory: inner, like, old });
            }
            None => self.jobs.push(Job {
                len: self.walk.folder.store(directory)?.len_of(item)?,
                found,
                old,
            }),
        }
        Ok(())
    }

    /// Comes after all work inside the folders, which changes their times and needs their permissions.
    pub(super) fn leave_folders(self) {
        for (path, ending) in self.endings.into_iter().rev() {
            let end = |place| match ending {
                Ending::WithMode(mode) => set_mode(&place, mode),
                Ending::Like(like) if Attributes::at(&place)?.has_stamp_of(&like) => Ok(()),
                Ending::Like(like) => like.stamp(&place),
            };
            match self.restoring.target.at(&path).and_then(end) {
                Ok(()) => {}
                // The top may be another user's, as that of a shared drive is.
                Err(error)
                    if error.kind() == io::ErrorKind::PermissionDenied && path == Path::new("") => {
                }
                Err(error) => {
                    let message = format!("cannot set its permissions and time: {error}");
                    self.restoring.note(&path, Err(io::Error::new(error.kind(), message).into()));
                }
            }
        }
    }
}

/// What one folder of the target held before the restore.
struct TargetFolder<'a> {
    /// In order.
    present: &'a [OsString],
    /// Those of them that no name to be restored has claimed.
    spellings: Vec<&'a OsString>,
    is_new: bool,
}

impl TargetFolder<'_> {
    /// What has this name. Where case or the form of accents is ignored, that may be spelled otherwise, and must then
    /// not be the copy of another name.
    fn find(&mut self, restoring: &Restoring<'_>, path: &Path) -> Result<Option<Attributes>> {
        let found = if self.is_new { None } else { restoring.target.at(path)?.find()? };
        let name = path.file_name().unwrap_or_default();
        if found.is_some()
            && self.present.binary_search_by(|other| other.as_os_str().cmp(name)).is_err()
        {
            let folded =
                |name: &OsStr| String::from_iter(name.to_string_lossy().to_lowercase().nfc());
            let claimed = self.spellings.iter().position(|other| folded(other) == folded(name));
            self.spellings.swap_remove(claimed.ok_or_else(taken_name)?);
        }
        Ok(found.map(Attributes::from))
    }
}
