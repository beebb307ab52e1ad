//! The new files of a run, which wait for their names until many can share a sync.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use bestiary_base::{Diagnosis, Result, locked};
use bestiary_disk::{Batch, Descriptors, Dir, Draft, Link, Output, Place, Run};
use bestiary_file::{Options, OptionsExt};

use crate::attributes::unlike_a_mark;
use crate::tree::Tree;

// A full batch. This bounds the work that a crash loses, and the room that old and new files share.
const MOST_FILES: usize = 4096;
const MOST_BYTES: u64 = 256 << 20;

/// What a new file holds.
#[derive(Clone, Copy)]
pub(crate) enum Content {
    /// An entry of an encrypted folder.
    Stored,
    /// A crash must not leave it lying about. It is private until it gets this mode.
    Plain(u32),
}

/// A finished file or link that is waiting for its name.
pub(crate) struct NewFile {
    pub(crate) draft: Draft,
    len: u64,
}

struct Queued<T> {
    draft: Draft,
    target: Place,
    may_replace: bool,
    note: T,
}

struct Queue<T> {
    files: Vec<Queued<T>>,
    bytes: u64,
    /// Of the files, and of the folders that they are in.
    descriptors: usize,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { files: Vec::new(), bytes: 0, descriptors: 0 }
    }
}

/// Hears whether a file has got its name, with the note that came with it.
type OnNamed<'a, T> = &'a (dyn Fn(T, Result<()>) + Sync);

pub(crate) struct Waiting<T> {
    /// The folder in which the run's lock lies.
    top: Tree,
    // Before `run`, so that it is dropped first.
    queue: Mutex<Queue<T>>,
    /// Held during a flush. With one at a time, at most two queues hold descriptors.
    flushing: Mutex<()>,
    run: Mutex<Option<Arc<Run>>>,
    made: AtomicUsize,
    most_descriptors: usize,
    pub(crate) batch: Batch,
}

impl<T> Waiting<T> {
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

    /// Whether what is about to be written in `dir` can wait for a shared sync.
    fn can_wait(&self, dir: &Dir) -> bool {
        self.batch.covers(dir) && self.made.fetch_add(1, Ordering::Relaxed) >= Batch::FEW
    }

    /// Has `fill` write a file in `dir`, which then gets this time.
    pub(crate) fn file<R>(
        &self,
        dir: &Dir,
        content: Content,
        (len, modified): (u64, SystemTime),
        options: &Options,
        fill: impl FnOnce(&mut Output) -> Result<R>,
    ) -> Result<(NewFile, R)> {
        let can_wait = self.can_wait(dir);
        let (mut draft, file) = match content {
            Content::Plain(mode) => {
                Draft::create(dir, true).map(|(draft, file)| (draft.with_mode(mode), file))?
            }
            Content::Stored => Draft::create_in(&*self.run()?, dir)?,
        };
        let mut output = Output::new_file(file.clone());
        output.limit_threads(options.work().threads);
        let filled = fill(&mut output)?;
        output.flush()?;
        file.set_modified(match content {
            Content::Plain(_) => modified,
            Content::Stored => unlike_a_mark(modified),
        })?;
        if !can_wait {
            draft.sync()?;
        }
        Ok((NewFile { draft, len }, filled))
    }

    /// The same for a symbolic link.
    pub(crate) fn link(&self, dir: &Dir, link: &Link, modified: SystemTime) -> Result<NewFile> {
        let can_wait = self.can_wait(dir);
        let mut draft = Draft::link(&*self.run()?, dir, link, modified)?;
        if !can_wait {
            draft.sync()?;
        }
        Ok(NewFile { draft, len: 0 })
    }

    /// Has `new` take its name by the next [`flush`](Self::flush).
    pub(crate) fn add(
        &self,
        mut new: NewFile,
        target: Place,
        may_replace: bool,
        note: T,
        on_named: OnNamed<'_, T>,
    ) {
        let (is_closed, mut queue) = (new.draft.close(), locked(&self.queue));
        let shares_folder =
            queue.files.last().is_some_and(|last| last.target.dir.is_same_handle(&target.dir));
        queue.bytes += new.len;
        queue.descriptors += usize::from(!is_closed) + usize::from(!shares_folder);
        queue.files.push(Queued { draft: new.draft, target, may_replace, note });
        let is_full = queue.files.len() >= MOST_FILES
            || queue.bytes >= MOST_BYTES
            || queue.descriptors >= self.most_descriptors;
        drop(queue);
        if is_full {
            self.flush(on_named);
        }
    }

    /// Syncs the waiting files, and gives them their names.
    pub(crate) fn flush(&self, on_named: OnNamed<'_, T>) {
        let _alone = locked(&self.flushing);
        let Queue { mut files, .. } = std::mem::take(&mut *locked(&self.queue));
        let synced = self.batch.sync(files.iter_mut().map(|file| &mut file.draft));
        for Queued { draft, target, may_replace, note } in files {
            let named = match &synced {
                // The write that failed may be this file's, and a sync of its own might not tell.
                Err(error) if !draft.is_synced() => Err(error.repeat()),
                _ => draft.take_name(&target, may_replace).map_err(Into::into),
            };
            on_named(note, named.inspect(|()| self.batch.note(&target.dir)));
        }
    }

    /// Removes every temporary file that is left, since that changes the time of its folder.
    pub(crate) fn clear(&self) {
        *locked(&self.queue) = Queue::default();
        *locked(&self.run) = None;
    }

    /// Makes every change to a name durable.
    pub(crate) fn sync_folders(&self) -> Result<()> {
        self.batch
            .sync_folders()
            .map_err(|error| error.with_advice("a power cut may undo the changes"))
    }
}
