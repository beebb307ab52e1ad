//! Making an encrypted file or folder match a plain one.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use super::batch::Content;
use super::compare::Plain;
use super::ends::{Ends, Protected, encrypted_folder_around, is_within};
use super::entry::{Entry, Loan, READ, READ_AND_WRITE, borrow_file, has_companion, open_reader};
use super::key::Folder;
use super::mirror::{self, Done, Pair};
use super::plan::{Direction, Task};
use super::summary::{Change, Summary};
use crate::sys::names;
use crate::sys::{self, Status, tree};
use crate::{Editor, Error, ErrorKind, Options, Reader, Result, check_trust};

/// How [`sync`] goes about its work. Everything is off at first.
#[derive(Clone, Debug, Default)]
pub struct SyncOptions {
    delete: bool,
    checksum: bool,
    dry_run: bool,
    protected: Vec<PathBuf>,
}

impl SyncOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Deletes from a folder whatever the source does not have. It also lets a name change its kind, as
    /// from a file to a folder, and replaces files that the folder's key does not open.
    pub fn delete(self, delete: bool) -> Self {
        Self { delete, ..self }
    }

    /// Compares the content of every file in a folder, even where size and time agree.
    pub fn checksum(self, checksum: bool) -> Self {
        Self { checksum, ..self }
    }

    /// Only reports what would be done.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Never replaces or deletes this file, which holds a credential.
    pub fn protect(mut self, path: impl Into<PathBuf>) -> Self {
        self.protected.push(path.into());
        self
    }
}

/// Makes an encrypted file or [`Folder`] match a plain one, and creates it if need be.
///
/// Only the records that differ are rewritten. That shows which they are, and keeps the file's key. In
/// a folder, a file whose size and time agree is skipped. Permissions, times, empty folders and
/// symbolic links are kept, and no link inside either tree is followed.
///
/// After a crash each file is old or new, and another run finishes the job. **In a folder, a file that
/// fails is listed in [`Summary::failures`]**, and the others go on.
pub fn sync(
    plain: impl AsRef<Path>,
    encrypted: impl AsRef<Path>,
    options: &Options,
    how: &SyncOptions,
) -> Result<Summary> {
    let ends = Ends::new(plain.as_ref(), encrypted.as_ref())?;
    check(&ends, options)?;
    let folder = match ends.is_tree {
        false => None,
        true if how.dry_run && Folder::would_create(&ends.target)? => None,
        true => Some(Folder::open_or_create(&ends.target, options)?),
    };
    let _no_mount = folder.as_ref().filter(|_| !how.dry_run).map(keep_mounts_out).transpose()?;
    let task = Task {
        ends: &ends,
        options: folder.as_ref().map_or(options, Folder::options),
        direction: Direction::Sync { delete: how.delete },
        dry_run: how.dry_run,
        only: &[PathBuf::new()],
        protected: Protected::new(&how.protected),
    };
    mirror::run(&task, |pair| sync_file(pair, how))
}

/// A writable mount locks its folder, since it has new files there that nobody else can see yet.
fn keep_mounts_out(folder: &Folder) -> Result<Option<File>> {
    let Ok(top) = File::open(folder.path()) else { return Ok(None) };
    if let Err(TryLockError::WouldBlock) = sys::try_lock(&top, false) {
        return Err(Error::new(
            ErrorKind::Locked,
            "the folder is mounted, or locked by another program",
        )
        .with_hint("unmount it first, or copy the files into the mount"));
    }
    Ok(Some(top))
}

fn check(ends: &Ends, options: &Options) -> Result<()> {
    if is_within(&ends.source, &ends.target) {
        return Err(Error::invalid("the source is inside the target"));
    }
    if ends.source.join(names::KEY).symlink_metadata().is_ok() {
        return Err(Error::invalid("the source is an encrypted folder already")
            .with_hint("the plain folder comes first; `restore` goes the other way"));
    }
    if encrypted_folder_around(&ends.target).is_some_and(|top| top != ends.target) {
        return Err(Error::invalid("the target is inside an encrypted folder")
            .with_hint("such a folder is synced as a whole, from its top"));
    }
    if options.expected_version().is_set() && !ends.target.exists() {
        return Err(Error::invalid("the target is missing, so it has no version to expect"));
    }
    Ok(())
}

fn sync_file(pair: &Pair<'_>, how: &SyncOptions) -> Result<Done> {
    let is_tree = pair.task.ends.is_tree;
    let Some(old) = pair.old else { return write_anew(pair, Change::Created) };
    pair.task.protected.check(&pair.target)?;
    let is_unsettled = has_companion(&pair.target)?;
    if is_tree && !how.checksum && !is_unsettled && looks_current(pair, &old) {
        return keep(pair, &pair.entry);
    }
    if how.dry_run && !is_tree {
        check_trust(&pair.target, pair.options)?;
    }
    if how.dry_run && is_unsettled {
        // Opening the file would recover it, which is a change.
        return Ok(Done::Now(Change::Updated));
    }
    let outcome = if how.dry_run || !can_change_in_place(pair)? {
        compare_and_replace(pair, &old)
    } else {
        change_in_place(pair, &old)
    };
    if is_unsettled && matches!(outcome, Ok(Done::Nothing | Done::Now(_))) {
        // A reader removes a journal that is no longer needed, so that the next run can skip the file.
        drop(open_reader(&pair.target, &Entry::at(&pair.target)?, pair.options));
    }
    // A single file is never written anew. It may have slots for others, which would be lost.
    match outcome {
        Err(error) if is_tree => match error.kind() {
            ErrorKind::Damaged | ErrorKind::Interrupted => write_anew(pair, Change::Mended),
            ErrorKind::WrongKey | ErrorKind::NotBestiary if how.delete => {
                write_anew(pair, Change::Updated)
            }
            ErrorKind::WrongKey | ErrorKind::NotBestiary => Err(Error::new(
                ErrorKind::NotBestiary,
                "the file of this name is not under the folder's key; allow deletion to replace it",
            )),
            _ => Err(error),
        },
        outcome => outcome,
    }
}

/// Whether the copy has the source's time and length. The length comes from a verified root, so a file
/// in mid-update, or one that is not ours, never passes.
fn looks_current(pair: &Pair<'_>, old: &Entry) -> bool {
    let len = || {
        let _loan = Loan::take(&pair.target, old, READ);
        Reader::new(tree::open_no_link(&pair.target)?, pair.options).map(|reader| reader.len())
    };
    old.modified == pair.entry.modified && len().is_ok_and(|len| len == pair.entry.len)
}

/// Whether a file in a folder has other hard links. Those may be snapshots outside the target, which
/// must not change with it.
fn is_shared(pair: &Pair<'_>) -> Result<bool> {
    Ok(pair.task.ends.is_tree && Status::of_name(&pair.target)?.links > 1)
}

fn can_change_in_place(pair: &Pair<'_>) -> Result<bool> {
    let has_room = names::has_room_for_journal(pair.target.file_name().unwrap_or_default());
    Ok((has_room || !pair.task.ends.is_tree) && !is_shared(pair)?)
}

/// For a copy whose content is right.
fn keep(pair: &Pair<'_>, like: &Entry) -> Result<Done> {
    if !pair.old.is_some_and(|old| old.has_attributes_of(like)) && is_shared(pair)? {
        return write_anew(pair, Change::Updated);
    }
    pair.restamp(like)
}

fn open_source(pair: &Pair<'_>) -> Result<Plain> {
    Plain::open(&pair.source).inspect(Plain::wait_for_next_tick)
}

fn write_anew(pair: &Pair<'_>, change: Change) -> Result<Done> {
    let plain = open_source(pair)?;
    if pair.task.dry_run {
        return Ok(Done::Now(change));
    }
    let fill = |file: &mut _| plain.encrypt(file, pair.options);
    let draft =
        pair.batch.file(&pair.target, &plain.entry, Content::Encrypted, pair.options, fill)?;
    Ok(Done::Later(change, draft.replacing_encrypted(pair.old.is_some())))
}

fn compare_and_replace(pair: &Pair<'_>, old: &Entry) -> Result<Done> {
    let plain = open_source(pair)?;
    if plain.matches(&open_reader(&pair.target, old, pair.options)?, &pair.options.work)? {
        return keep(pair, &plain.entry);
    }
    write_anew(pair, Change::Updated)
}

fn change_in_place(pair: &Pair<'_>, old: &Entry) -> Result<Done> {
    let plain = open_source(pair)?;
    // The loan lasts through the commit, so that a journal that a crash leaves is writable too.
    let (loan, _companions) = borrow_file(&pair.target, old, READ_AND_WRITE);
    let mut editor = Editor::open(&pair.target, pair.options)?;
    // All of the file is read, and as a rule little of it is journalled.
    editor.be_frugal();
    let change = plain.write_differences(&mut editor, &pair.options.work)?;
    editor.commit()?;
    // The file is still locked, so the time cannot come to vouch for another writer's change. Even
    // with no change here, a recovery may have moved the time.
    if change.is_some() || !Entry::at(&pair.target)?.has_attributes_of(&plain.entry) {
        loan.forgive();
        pair.batch.touch(&pair.target);
        plain.entry.stamp(&pair.target)?;
    }
    let restamped = (!old.has_attributes_of(&plain.entry)).then_some(Change::Updated);
    Ok(change.or(restamped).map_or(Done::Nothing, Done::Now))
}
