//! The new files of a run, which wait for their names until many can share a sync.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use bestiary_base::{Diagnosis, Result, locked};
use bestiary_disk::{Batch, Descriptors, Draft, Link, Output, Place, Run};
use bestiary_file::{Options, OptionsExt};

use crate::entry::Entry;
use crate::stored::remove_side_files;
use crate::summary::{Change, Summary};
use crate::tree::Tree;

// A full batch. This bounds the work that a crash loses, and the room that old and new files share.
const MOST_FILES: usize = 4096;
const MOST_BYTES: u64 = 256 << 20;

/// What a new file holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Content {
    /// It may take the place of a file that has a journal or a log.
    Encrypted { replaces: bool },
    /// A crash must not leave it lying about.
    Plain,
}

/// A finished file or link that is waiting for its name.
pub(crate) struct NewFile {
    draft: Draft,
    target: Place,
    len: u64,
    replaces_encrypted: bool,
}

#[derive(Default)]
struct Queue {
    files: Vec<(PathBuf, Change, NewFile)>,
    bytes: u64,
    /// Of the files, and of the folders that they are in.
    descriptors: usize,
}

pub(crate) struct Waiting {
    /// The folder in which the run's lock lies.
    top: Tree,
    // Before `run`, so that it is dropped first.
    queue: Mutex<Queue>,
    /// Held during a flush. With one at a time, at most two queues hold descriptors.
    flushing: Mutex<()>,
    run: Mutex<Option<Arc<Run>>>,
    made: AtomicUsize,
    most_descriptors: usize,
    pub(crate) batch: Batch,
}

impl Waiting {
    /// For files in the folder `top`, or anywhere under it.
    pub(crate) fn new(top: Tree) -> Self {
        Self {
            top,
            queue: Mutex::default(),
            flushing: Mutex::default(),
            run: Mutex::default(),
            made: AtomicUsize::default(),
            most_descriptors: Descriptors::shares().queue,
            batch: Batch::default(),
        }
    }

    fn run(&self) -> Result<Arc<Run>> {
        Ok(match &mut *locked(&self.run) {
            Some(run) => run.clone(),
            none => none.insert(Run::start(&self.top.dir("".as_ref())?)?.into()).clone(),
        })
    }

    /// Whether what is about to be written beside `target` can wait for a shared sync.
    fn can_wait(&self, target: &Place) -> bool {
        self.batch.covers(&target.dir) && self.made.fetch_add(1, Ordering::Relaxed) >= Batch::FEW
    }

    /// Writes a file that is to become `target`. It is private until then, and gets the mode and time of `like`.
    pub(crate) fn file(
        &self,
        target: &Place,
        like: &Entry,
        content: Content,
        options: &Options,
        fill: impl FnOnce(&mut Output) -> Result<()>,
    ) -> Result<NewFile> {
        let can_wait = self.can_wait(target);
        let (draft, file) = match content {
            Content::Plain => Draft::create(&target.dir, true)?,
            Content::Encrypted { .. } => Draft::create_in(&*self.run()?, &target.dir)?,
        };
        let (mut draft, mut output) = (draft.with_mode(like.mode), Output::new_file(file.clone()));
        output.limit_threads(options.work().threads);
        fill(&mut output)?;
        output.flush()?;
        file.set_modified(like.modified)?;
        if !can_wait {
            draft.sync()?;
        }
        let replaces_encrypted = content == Content::Encrypted { replaces: true };
        Ok(NewFile { draft, target: target.clone(), len: like.len, replaces_encrypted })
    }

    /// The same for a symbolic link.
    pub(crate) fn link(&self, target: &Place, like: &Entry, link: &Link) -> Result<NewFile> {
        let can_wait = self.can_wait(target);
        let mut draft = Draft::link(&*self.run()?, &target.dir, link, like.modified)?;
        if !can_wait {
            draft.sync()?;
        }
        Ok(NewFile { draft, target: target.clone(), len: 0, replaces_encrypted: false })
    }

    /// Has `new` take its name by the next [`flush`](Self::flush). Only then is `change` noted.
    pub(crate) fn add(
        &self,
        name: &Path,
        change: Change,
        mut new: NewFile,
        summary: &Mutex<Summary>,
    ) {
        let (is_closed, mut queue) = (new.draft.close(), locked(&self.queue));
        let shares_folder = queue
            .files
            .last()
            .is_some_and(|(.., last)| last.target.dir.is_same_handle(&new.target.dir));
        queue.bytes += new.len;
        queue.descriptors += usize::from(!is_closed) + usize::from(!shares_folder);
        queue.files.push((name.into(), change, new));
        let is_full = queue.files.len() >= MOST_FILES
            || queue.bytes >= MOST_BYTES
            || queue.descriptors >= self.most_descriptors;
        drop(queue);
        if is_full {
            self.flush(summary);
        }
    }

    /// Syncs the waiting files, and gives them their names.
    pub(crate) fn flush(&self, summary: &Mutex<Summary>) {
        let _alone = locked(&self.flushing);
        let Queue { mut files, .. } = std::mem::take(&mut *locked(&self.queue));
        let synced = self.batch.sync(files.iter_mut().map(|(.., new)| &mut new.draft));
        for (name, change, new) in files {
            // The write that failed may be this file's, and a sync of its own might not tell.
            let named = match &synced {
                Err(error) if !new.draft.is_synced() => Err(error.repeat()),
                _ => self.give_name(new),
            };
            locked(summary).note(&name, named.map(|()| Some(change)));
        }
    }

    fn give_name(&self, NewFile { draft, target, replaces_encrypted, .. }: NewFile) -> Result<()> {
        draft.take_name(&target, true)?;
        self.batch.note(&target.dir);
        Ok(if replaces_encrypted { remove_side_files(&target) } else { Ok(()) }?)
    }

    /// Removes every temporary file that is left, since that changes the time of its folder.
    pub(crate) fn clear(&self) {
        *locked(&self.queue) = Queue::default();
        *locked(&self.run) = None;
    }
}
