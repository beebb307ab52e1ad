//! Making an encrypted file or folder match a plain one.

use std::io;
use std::path::{Path, PathBuf};

use bestiary_base::{Error, ErrorKind, Result};
use bestiary_disk::{Access, Protected, names};
use bestiary_file::{EditorExt, Options, OptionsExt, Reader, check_trust_at, open_editor};

use crate::compare::Plain;
use crate::ends::{Ends, has_key, is_inside_encrypted_folder};
use crate::entry::Entry;
use crate::key::{Folder, is_vacant};
use crate::loan::{Loan, READ, READ_AND_WRITE};
use crate::mirror::{self, Done, Pair};
use crate::plan::{Direction, Task};
use crate::stored::{Changer, borrow_file, has_side_file, lock_folder, open_reader};
use crate::summary::{Change, Summary};
use crate::waiting::Content;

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
    sync_between(&Ends::resolve(plain.as_ref(), encrypted.as_ref())?, options, how)
}

pub(crate) fn sync_between(ends: &Ends, options: &Options, how: &SyncOptions) -> Result<Summary> {
    check(ends, options)?;
    let folder = match ends.is_tree {
        false => None,
        true if how.dry_run && is_vacant(&ends.target.top())? => None,
        true => Some(Folder::open_or_create_at(&ends.target.top(), options)?),
    };
    let _no_mount = folder
        .as_ref()
        .filter(|_| !how.dry_run)
        .map(|folder| lock_folder(&folder.dir, Changer::Sync))
        .transpose()?;
    let task = Task {
        ends,
        options: folder.as_ref().map_or(options, |folder| &folder.options),
        direction: Direction::Encrypt { delete: how.delete },
        dry_run: how.dry_run,
        only: &[PathBuf::new()],
        protected: Protected::credentials(&how.protected),
    };
    mirror::run(&task, |pair| encrypt_one(pair, how))
}

fn check(ends: &Ends, options: &Options) -> Result<()> {
    let (source, target) = (&ends.source.top(), &ends.target.top());
    let old = target.find()?;
    if let Some(old) = old
        && source.is_within(&old)?
    {
        return Err(Error::invalid("the source is inside the target"));
    }
    let folder = ends.is_tree.then(|| source.open_dir()).transpose()?;
    if folder.as_ref().is_some_and(|folder| !folder.can_enter()) {
        let message = "the source cannot be entered: permission denied";
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, message).into());
    }
    if folder.as_ref().map_or(Ok(false), has_key)? {
        return Err(Error::invalid("the source is an encrypted folder already")
            .with_hint("the plain folder comes first; `restore` goes the other way"));
    }
    if is_inside_encrypted_folder(target)? {
        return Err(Error::invalid("the target is inside an encrypted folder")
            .with_hint("such a folder is synced as a whole, from its top"));
    }
    if options.pin().is_some() && old.is_none() {
        return Err(Error::invalid("the target is missing, so it has no version to expect"));
    }
    Ok(())
}

fn encrypt_one(pair: &Pair<'_>, how: &SyncOptions) -> Result<Done> {
    let is_tree = pair.task.ends.is_tree;
    let Some(old) = pair.old else { return write_anew(pair, Change::Created) };
    pair.task.protected.check_place(&pair.target)?;
    let is_unsettled = has_side_file(&pair.target)?;
    if is_tree && !how.checksum && !is_unsettled && looks_current(pair, &old) {
        return keep(pair, &pair.entry);
    }
    if how.dry_run && !is_tree {
        check_trust_at(&pair.target, pair.options)?;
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
        let _loan = Loan::at(&pair.target, old, READ);
        Reader::new(pair.target.open(Access::Read)?, pair.options).map(|reader| reader.len())
    };
    old.modified == pair.entry.modified && len().is_ok_and(|len| len == pair.entry.len)
}

/// Whether a file in a folder has other hard links. Those may be snapshots outside the target, which
/// must not change with it.
fn is_shared(pair: &Pair<'_>) -> Result<bool> {
    Ok(pair.task.ends.is_tree && pair.target.status()?.links > 1)
}

fn can_change_in_place(pair: &Pair<'_>) -> Result<bool> {
    let has_room = pair.target.name.len() <= names::LONGEST;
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
    let content = Content::Encrypted { replaces: pair.old.is_some() };
    Ok(Done::Later(
        change,
        pair.waiting.file(&pair.target, &plain.entry, content, pair.options, fill)?,
    ))
}

fn compare_and_replace(pair: &Pair<'_>, old: &Entry) -> Result<Done> {
    let plain = open_source(pair)?;
    if plain.matches(&open_reader(&pair.target, old, pair.options)?, pair.options.work())? {
        return keep(pair, &plain.entry);
    }
    write_anew(pair, Change::Updated)
}

fn change_in_place(pair: &Pair<'_>, old: &Entry) -> Result<Done> {
    let plain = open_source(pair)?;
    // The loan lasts through the commit, so that a journal that a crash leaves is writable too.
    let (loan, _of_side_files) = borrow_file(&pair.target, old, READ_AND_WRITE);
    let mut editor = open_editor(&pair.target, pair.options)?;
    // All of the file is read, and as a rule little of it is journalled.
    editor.be_frugal();
    let change = plain.write_differences(&mut editor, pair.options.work())?;
    editor.commit()?;
    // The file is still locked, so the time cannot come to vouch for another writer's change. Even
    // with no change here, a recovery may have moved the time.
    if change.is_some() || !Entry::at(&pair.target)?.has_attributes_of(&plain.entry) {
        loan.forgive();
        plain.entry.stamp(&pair.target)?;
        pair.waiting.batch.note(&pair.target.dir);
    }
    let restamped = (!old.has_attributes_of(&plain.entry)).then_some(Change::Updated);
    Ok(change.or(restamped).map_or(Done::Nothing, Done::Now))
}
