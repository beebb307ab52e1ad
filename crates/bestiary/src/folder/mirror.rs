//! Making a target like a source, in either direction.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::batch::{Batch, Draft};
use super::entry::{Entry, Kind};
use super::meter::Meter;
use super::plan::{Job, Plan, Task};
use super::summary::{Change, Summary};
use crate::sys::{claim, directory_of};
use crate::{Options, Result, locked};

/// One file or link to bring up to date.
pub(super) struct Pair<'a> {
    pub(super) source: PathBuf,
    pub(super) target: PathBuf,
    /// The source, as the walk found it.
    pub(super) entry: Entry,
    /// The target, if it is there and of the same kind.
    pub(super) old: Option<Entry>,
    /// They report this file's progress.
    pub(super) options: &'a Options,
    pub(super) batch: &'a Batch,
    pub(super) task: &'a Task<'a>,
}

pub(super) enum Done {
    Nothing,
    /// The change has been made, or this is a dry run.
    Now(Change),
    /// It is made when the draft takes its name.
    Later(Change, Draft),
}

impl Pair<'_> {
    /// What writing the target anew amounts to.
    pub(super) fn change(&self) -> Change {
        if self.old.is_some() { Change::Updated } else { Change::Created }
    }

    /// For a target whose content is right: gives it the mode and time of `like`, if it lacks them.
    pub(super) fn restamp(&self, like: &Entry) -> Result<Done> {
        if self.old.is_some_and(|old| old.has_attributes_of(like)) {
            return Ok(Done::Nothing);
        }
        if !self.task.dry_run {
            self.batch.touch(&self.target);
            like.stamp(&self.target)?;
        }
        Ok(Done::Now(Change::Updated))
    }

    fn copy_link(&self) -> Result<Done> {
        // As paths, `a/` and `a` would be equal.
        let text = |link: &Path| fs::read_link(link).map(PathBuf::into_os_string);
        match self.old {
            Some(old) if text(&self.source)? == text(&self.target)? => {
                self.restamp(&Entry { mode: old.mode, ..self.entry })
            }
            _ if self.task.dry_run => Ok(Done::Now(self.change())),
            _ => {
                let draft = self.batch.link(&self.target, &self.entry, &self.source)?;
                Ok(Done::Later(self.change(), draft))
            }
        }
    }
}

/// Carries out `task`, with `copy_file` for each regular file. Of a single file, a failure is the
/// result.
pub(super) fn run(
    task: &Task<'_>,
    copy_file: impl Fn(&Pair<'_>) -> Result<Done> + Sync,
) -> Result<Summary> {
    let ends = task.ends;
    let batch = Batch::new(if ends.is_tree { &ends.target } else { directory_of(&ends.target) });
    let meter = Meter::new(task.options);
    // The first report comes before any change, which is how a front end knows that one may follow.
    drop(meter.advance(0));
    meter.verdict()?;
    let Plan { jobs, folders, summary } =
        if ends.is_tree { Plan::of_tree(task, &batch, &meter)? } else { plan_of_file(task)? };

    let summary = Mutex::new(summary);
    let copy = |job: &Job, options: &Options| {
        // Joining an empty name would add a separator.
        let under = |top: &Path| if ends.is_tree { top.join(&job.name) } else { top.into() };
        let (source, target, entry) = (under(&ends.source), under(&ends.target), job.entry);
        let old = job.old.filter(|old| old.kind == entry.kind);
        let pair = Pair { source, target, entry, old, options, batch: &batch, task };
        match if entry.kind == Kind::Link { pair.copy_link() } else { copy_file(&pair) } {
            Ok(Done::Later(change, draft)) => batch.add(&job.name, change, draft, &summary),
            Ok(Done::Now(change)) => locked(&summary).note(&job.name, Ok(Some(change))),
            Ok(Done::Nothing) => locked(&summary).note(&job.name, Ok(None)),
            Err(error) => locked(&summary).note(&job.name, Err(error)),
        }
    };
    meter.each(&jobs, |job| job.entry.len, task.options, copy);
    let verdict = meter.verdict();
    if verdict.is_ok() {
        batch.flush(&summary);
    }
    batch.clear();

    let mut summary = std::mem::take(&mut *locked(&summary));
    folders.into_iter().rev().for_each(|folder| folder.leave(&ends.target, &mut summary));
    verdict?;
    if let Err(error) = batch.sync_folders() {
        summary.note(Path::new(""), Err(error.with_advice("a power cut may undo the changes")));
    }
    if !ends.is_tree && !summary.failures.is_empty() {
        return Err(summary.failures.remove(0).1);
    }
    Ok(summary.sorted())
}

fn plan_of_file(task: &Task<'_>) -> Result<Plan> {
    let (source, target) = (&task.ends.source, &task.ends.target);
    if !task.dry_run {
        claim::sweep(directory_of(target));
    }
    let job = Job { name: PathBuf::new(), entry: Entry::at(source)?, old: Entry::if_any(target)? };
    Ok(Plan { jobs: vec![job], folders: Vec::new(), summary: Summary::default() })
}
