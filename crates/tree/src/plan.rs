//! The walk over both trees. It makes the folders, clears the way, and lists the files and links.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use bestiary_base::{Error, Result};
use bestiary_disk::{Batch, Kind, Protected, names, remove_if_left_over};
use bestiary_file::Options;

use crate::ends::Ends;
use crate::entry::Entry;
use crate::loan::{LIST, LIST_AND_CHANGE, Loan};
use crate::meter::Meter;
use crate::removal::Removal;
use crate::summary::{Change, Summary};
use crate::tree::Tree;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Direction {
    Encrypt { delete: bool },
    Decrypt,
}

/// What a run is to do.
pub(crate) struct Task<'a> {
    pub(crate) ends: &'a Ends,
    /// Those that open and create the encrypted files.
    pub(crate) options: &'a Options,
    pub(crate) direction: Direction,
    pub(crate) dry_run: bool,
    /// The only paths to copy, with all that is in them. The empty path stands for everything.
    pub(crate) only: &'a [PathBuf],
    pub(crate) protected: Protected,
}

/// A file or a link in the source.
pub(crate) struct Job {
    pub(crate) name: PathBuf,
    pub(crate) entry: Entry,
    /// What the target has under that name. It is no folder.
    pub(crate) old: Option<Entry>,
}

/// A folder that is being worked in.
pub(crate) struct Entered {
    name: PathBuf,
    /// The mode and time that it is to end with, unless it keeps its own.
    like: Option<Entry>,
    target_loan: Option<Loan>,
    _source_loan: Option<Loan>,
}

impl Entered {
    /// Comes after all work inside the folder, which changes its time and needs the loans.
    pub(crate) fn leave(self, tree: &Tree, summary: &mut Summary) {
        let Some(like) = self.like else { return };
        self.target_loan.into_iter().for_each(Loan::forgive);
        let stamp = |place| {
            if Entry::at(&place)?.has_attributes_of(&like) { Ok(()) } else { like.stamp(&place) }
        };
        match tree.at(&self.name).and_then(stamp) {
            Ok(()) => {}
            // The top may be another user's, as that of a shared drive is.
            Err(error)
                if error.kind() == io::ErrorKind::PermissionDenied
                    && self.name == Path::new("") => {}
            Err(error) => {
                let message = format!("cannot set its permissions and time: {error}");
                summary.note(&self.name, Err(io::Error::new(error.kind(), message).into()));
            }
        }
    }
}

pub(crate) struct Plan {
    pub(crate) jobs: Vec<Job>,
    /// Each comes before those inside it.
    pub(crate) folders: Vec<Entered>,
    pub(crate) summary: Summary,
}

struct Walk<'a> {
    task: &'a Task<'a>,
    batch: &'a Batch,
    meter: &'a Meter,
    plan: Plan,
    /// Folders still to enter, each with whether its parent is in the target. In a dry run it may not be.
    unseen: Vec<(PathBuf, Entry, bool)>,
    /// The identities of the target's folders so far, and of the top of the source.
    seen: HashSet<(u64, u64)>,
    /// Those of the task's paths that the source has.
    only: Vec<&'a Path>,
}

impl Plan {
    pub(crate) fn of_tree(task: &Task<'_>, batch: &Batch, meter: &Meter) -> Result<Self> {
        let mut plan = Self { jobs: Vec::new(), folders: Vec::new(), summary: Summary::default() };
        // A mistyped path must change nothing, not even the folders on the way to it.
        let mut only = Vec::new();
        for name in task.only {
            match find(&task.ends.source, Path::new(""), name) {
                Ok(()) => only.push(name.as_path()),
                Err(error) => plan.summary.note(name, Err(error.into())),
            }
        }
        if only.is_empty() {
            return Ok(plan);
        }
        let top = task.ends.source.top().status()?;
        let seen = top.id.into_iter().collect();
        let mut walk = Walk { task, batch, meter, plan, unseen: Vec::new(), seen, only };
        walk.enter(Path::new(""), top.into(), true)?;
        while let Some((name, entry, has_parent)) = walk.unseen.pop() {
            if meter.advance(0).is_err() {
                break;
            }
            if let Err(error) = walk.enter(&name, entry, has_parent) {
                walk.plan.summary.note(&name, Err(error));
            }
        }
        Ok(walk.plan)
    }
}

fn list(tree: &Tree, folder: &Path) -> io::Result<Vec<OsString>> {
    Ok(tree.dir(folder)?.list()?.into_iter().map(|(name, _)| name).collect())
}

/// Fails unless `name` is in `folder`, by a way that leads through no link.
fn find(tree: &Tree, folder: &Path, name: &Path) -> io::Result<()> {
    let mut parts = name.iter();
    let Some(first) = parts.next() else { return Ok(()) };
    let entry = Entry::at(&tree.at(folder)?)?;
    let _loan = (entry.kind == Kind::Folder).then(|| Loan::to_list(tree, folder, &entry));
    // The listing tells, since a file system that ignores case would find what the walk does not.
    if entry.kind == Kind::Folder
        && !names::is_reserved(first)
        && list(tree, folder)?.iter().any(|n| n == first)
    {
        return find(tree, &folder.join(first), parts.as_path());
    }
    Err(io::Error::new(io::ErrorKind::NotFound, "the folder has no such path"))
}

impl Walk<'_> {
    fn is_wanted(&self, name: &Path) -> bool {
        self.only.iter().any(|only| name.starts_with(only))
    }

    fn enter(&mut self, name: &Path, entry: Entry, has_parent: bool) -> Result<()> {
        let Task { ends, direction, dry_run, .. } = *self.task;
        let (source, target) = (&ends.source, &ends.target);
        // An encrypted source is ours to open up. The user's own files are only ever read.
        let _source_loan =
            (direction == Direction::Decrypt).then(|| Loan::to_list(source, name, &entry));
        let inside = list(source, name)?;
        if direction != Direction::Decrypt && inside.iter().any(|inner| inner == names::KEY) {
            // Its key file has one of our own names, and the rest would be useless without that.
            return Err(
                io::Error::other("this is an encrypted folder already; copy it as it is").into()
            );
        }

        let old = match self.clear_way(name, Kind::Folder, has_parent)? {
            Way::Blocked => return Ok(()),
            Way::Open(old) => old,
        };
        if old.is_none() {
            if !dry_run {
                let place = target.at(name)?;
                place.create_dir(0o700)?;
                self.batch.note(&place.dir);
            }
            if name != Path::new("") {
                self.plan.summary.note(name, Ok(Some(Change::Created)));
            }
        }
        let exists = old.is_some() || !dry_run;
        let identity = if exists { target.at(name)?.status()?.id } else { None };
        if identity.is_some_and(|identity| !self.seen.insert(identity)) {
            // The second happens where a file system ignores case.
            return Err(Error::invalid(
                "in the target this is the source itself, or the same folder as another",
            ));
        }
        let needed = if dry_run { LIST } else { LIST_AND_CHANGE };
        let target_loan = old.map(|old| Loan::take(target, name, &old, needed));
        let present = if old.is_some() { list(target, name)? } else { Vec::new() };
        if name != Path::new("") && present.iter().any(|inner| inner == names::KEY) {
            return Err(io::Error::other("in the target this is another encrypted folder").into());
        }
        let is_extra = |n: &&OsString| !names::is_reserved(n) && inside.binary_search(n).is_err();
        let extra = Vec::from_iter(present.iter().filter(is_extra));

        // A restore may be aimed at a home folder or at `/tmp`, whose mode is not its to change.
        let is_shared =
            direction == Direction::Decrypt && name == Path::new("") && !extra.is_empty();
        let is_copy = old.is_none() || (self.is_wanted(name) && !is_shared);
        let like = (is_copy && !dry_run).then_some(entry);
        self.plan.folders.push(Entered { name: name.into(), like, target_loan, _source_loan });

        for inner in present.iter().filter(|inner| !dry_run && names::is_temporary(inner)) {
            remove_if_left_over(&target.dir(name)?.join(inner));
        }
        if direction == (Direction::Encrypt { delete: true }) {
            extra.into_iter().for_each(|inner| _ = self.remove(&name.join(inner)));
        }
        for inner in &inside {
            let path = name.join(inner);
            if let Err(error) = self.add(&path, inner, exists) {
                self.plan.summary.note(&path, Err(error));
            }
        }
        Ok(())
    }

    /// Notes one thing in the source. `last` is the last part of its `name`.
    fn add(&mut self, name: &Path, last: &OsStr, has_parent: bool) -> Result<()> {
        let task = self.task;
        if names::is_reserved(last) {
            if task.direction == Direction::Decrypt || names::run_of(last).is_some() {
                return Ok(());
            }
            return Err(io::Error::other("this name is kept for bestiary's own files").into());
        }
        let is_wanted = self.is_wanted(name);
        if !is_wanted && !self.only.iter().any(|only| only.starts_with(name)) {
            return Ok(());
        }
        let entry = Entry::at(&task.ends.source.at(name)?)?;
        match entry.kind {
            Kind::Folder => self.unseen.push((name.into(), entry, has_parent)),
            _ if !is_wanted => {}
            kind if kind.is_special() => {
                self.plan.summary.special.push(name.into());
                // The copy of what once had this name would come back in a restore.
                if task.direction == (Direction::Encrypt { delete: true })
                    && has_parent
                    && Entry::if_any(&task.ends.target.at(name)?)?.is_some()
                {
                    self.remove(name);
                }
            }
            kind => {
                if let Way::Open(old) = self.clear_way(name, kind, has_parent)? {
                    self.plan.jobs.push(Job { name: name.into(), entry, old });
                }
            }
        }
        Ok(())
    }

    /// Deals with anything of another kind that has `name` in the target.
    fn clear_way(&mut self, name: &Path, kind: Kind, has_parent: bool) -> Result<Way> {
        if !has_parent {
            return Ok(Way::Open(None));
        }
        let target = self.task.ends.target.at(name)?;
        let old = match Entry::if_any(&target)? {
            Some(old) if old.kind != kind => old,
            old => return Ok(Way::Open(old)),
        };
        let in_the_way = |advice: &str| {
            let (old, new) = (old.kind.name(), kind.name());
            Err(io::Error::other(format!("a {old} is in the way of this {new}; {advice}")).into())
        };
        match (self.task.direction, old.kind) {
            (Direction::Encrypt { delete: false }, _) => in_the_way("allow deletion to replace it"),
            (Direction::Encrypt { delete: true }, _) => {
                Ok(if self.remove(name) { Way::Open(None) } else { Way::Blocked })
            }
            (Direction::Decrypt, old) if old == Kind::Folder || old.is_special() => {
                in_the_way("move it first")
            }
            // The file would be lost even if nothing in the folder could be restored.
            (Direction::Decrypt, Kind::File) if kind == Kind::Folder => in_the_way("move it first"),
            (Direction::Decrypt, _) => {
                self.task.protected.check_place(&target)?;
                if kind != Kind::Folder {
                    return Ok(Way::Open(Some(old)));
                }
                target.remove()?;
                Ok(Way::Open(None))
            }
        }
    }

    fn remove(&mut self, name: &Path) -> bool {
        let Task { ends, options, protected, dry_run, .. } = self.task;
        let (batch, meter, dry_run) = (self.batch, self.meter, *dry_run);
        Removal { tree: &ends.target, options, protected, batch, meter, dry_run }
            .remove(name, &mut self.plan.summary)
    }
}

enum Way {
    /// With what is still there, if anything.
    Open(Option<Entry>),
    /// Something could not be deleted, and that has been noted.
    Blocked,
}
