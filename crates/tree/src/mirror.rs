//! Making a target like a source, in either direction.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use bestiary_base::{Diagnosis, Result, locked};
use bestiary_disk::{Access, Kind, Place, sweep};
use bestiary_file::Options;

use crate::entry::Entry;
use crate::meter::Meter;
use crate::plan::{Job, Plan, Task};
use crate::summary::{Change, Summary};
use crate::tree::Tree;
use crate::waiting::{NewFile, Waiting};

/// One file or link to bring up to date.
pub(crate) struct Pair<'a> {
    pub(crate) source: Place,
    pub(crate) target: Place,
    /// The source, as the walk found it.
    pub(crate) entry: Entry,
    /// The target, if it is there and of the same kind.
    pub(crate) old: Option<Entry>,
    /// They report this file's progress.
    pub(crate) options: &'a Options,
    pub(crate) waiting: &'a Waiting,
    pub(crate) task: &'a Task<'a>,
}

pub(crate) enum Done {
    Nothing,
    /// The change has been made, or this is a dry run.
    Now(Change),
    /// It is made when the file takes its name.
    Later(Change, NewFile),
}

impl Pair<'_> {
    /// What writing the target anew amounts to.
    pub(crate) fn change(&self) -> Change {
        if self.old.is_some() { Change::Updated } else { Change::Created }
    }

    /// For a target whose content is right: gives it the mode and time of `like`, if it lacks them.
    pub(crate) fn restamp(&self, like: &Entry) -> Result<Done> {
        if self.old.is_some_and(|old| old.has_attributes_of(like)) {
            return Ok(Done::Nothing);
        }
        if !self.task.dry_run {
            like.stamp(&self.target)?;
            self.waiting.batch.note(&self.target.dir);
        }
        Ok(Done::Now(Change::Updated))
    }

    fn copy_link(&self) -> Result<Done> {
        let link = self.source.read_link()?;
        match self.old {
            // As paths, `a/` and `a` would be equal.
            Some(old) if link.text.as_os_str() == self.target.read_link()?.text.as_os_str() => {
                self.restamp(&Entry { mode: old.mode, ..self.entry })
            }
            _ if self.task.dry_run => Ok(Done::Now(self.change())),
            _ => {
                Ok(Done::Later(self.change(), self.waiting.link(&self.target, &self.entry, &link)?))
            }
        }
    }
}

/// Carries out `task`, with `copy_file` for each regular file. Of a single file, a failure is the
/// result.
pub(crate) fn run(
    task: &Task<'_>,
    copy_file: impl Fn(&Pair<'_>) -> Result<Done> + Sync,
) -> Result<Summary> {
    let ends = task.ends;
    let waiting = Waiting::new(if ends.is_tree {
        ends.target.clone()
    } else {
        Tree::new(ends.target.top().dir.itself())
    });
    let meter = Meter::new(task.options);
    // The first report comes before any change, which is how a front end knows that one may follow.
    drop(meter.advance(0));
    meter.verdict()?;
    let Plan { jobs, folders, summary } = if ends.is_tree {
        Plan::of_tree(task, &waiting.batch, &meter)?
    } else {
        plan_of_file(task)?
    };

    let summary = Mutex::new(summary);
    let copy = |job: &Job, options: &Options| {
        let (source, entry) = (ends.source.at(&job.name)?, job.entry);
        let old = job.old.filter(|old| old.kind == entry.kind);
        if task.dry_run && old.is_none() {
            // Even the target's folder may be missing, so all that can be tried is whether the source opens.
            (entry.kind == Kind::File).then(|| source.open(Access::Read)).transpose()?;
            return Ok(Done::Now(Change::Created));
        }
        let pair = Pair {
            source,
            target: ends.target.at(&job.name)?,
            entry,
            old,
            options,
            waiting: &waiting,
            task,
        };
        if entry.kind == Kind::Link { pair.copy_link() } else { copy_file(&pair) }
    };
    let copy_and_note = |job: &Job, options: &Options| match copy(job, options) {
        Ok(Done::Later(change, new)) => waiting.add(&job.name, change, new, &summary),
        Ok(Done::Now(change)) => locked(&summary).note(&job.name, Ok(Some(change))),
        Ok(Done::Nothing) => locked(&summary).note(&job.name, Ok(None)),
        Err(error) => locked(&summary).note(&job.name, Err(error)),
    };
    meter.each(&jobs, |job| job.entry.len, task.options, copy_and_note);
    let verdict = meter.verdict();
    if verdict.is_ok() {
        waiting.flush(&summary);
    }
    waiting.clear();

    let mut summary = std::mem::take(&mut *locked(&summary));
    folders.into_iter().rev().for_each(|folder| folder.leave(&ends.target, &mut summary));
    verdict?;
    if let Err(error) = waiting.batch.sync_folders() {
        summary.note(Path::new(""), Err(error.with_advice("a power cut may undo the changes")));
    }
    if !ends.is_tree && !summary.failures.is_empty() {
        return Err(summary.failures.remove(0).1);
    }
    Ok(summary.sorted())
}

fn plan_of_file(task: &Task<'_>) -> Result<Plan> {
    let (source, target) = (&task.ends.source.top(), &task.ends.target.top());
    if !task.dry_run {
        sweep(&target.dir);
    }
    let job = Job { name: PathBuf::new(), entry: Entry::at(source)?, old: Entry::if_any(target)? };
    Ok(Plan { jobs: vec![job], folders: Vec::new(), summary: Summary::default() })
}
