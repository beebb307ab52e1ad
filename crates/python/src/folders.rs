//! Syncing, restoring, listing, checking and mending folders.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use bestiary::{Change, Folder, FolderEntry, Report, RestoreOptions, SyncOptions, VersionId};
use bestiary_disk::{AtomicFile, Protected, time};
use bestiary_tree::check_plain_target;
use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;

use crate::calls::{Outcome, Raised, Watch, about};
use crate::health::{Damage, Info};
use crate::options::Options;

/// The fields of Python's `Summary`.
#[derive(IntoPyObject)]
pub struct Summary {
    changes: Vec<(OsString, &'static str)>,
    unchanged: u64,
    special: Vec<OsString>,
    failures: Failures,
    version: Option<String>,
}

type Failures = Vec<(OsString, Py<PyBaseException>)>;

fn failure(
    py: Python<'_>,
    path: PathBuf,
    error: bestiary::Error,
) -> (OsString, Py<PyBaseException>) {
    (path.into(), PyErr::from(Raised::from(error)).into_value(py))
}

impl Summary {
    fn new(py: Python<'_>, summary: bestiary::Summary) -> Self {
        let word = |change| match change {
            Change::Created => "created",
            Change::Deleted => "deleted",
            Change::Mended => "mended",
            _ => "updated",
        };
        Self {
            changes: summary.changes.into_iter().map(|(p, c)| (p.into(), word(c))).collect(),
            unchanged: summary.unchanged,
            version: summary.version.map(|version| version.to_string()),
            special: summary.special.into_iter().map(OsString::from).collect(),
            failures: summary.failures.into_iter().map(|(p, e)| failure(py, p, e)).collect(),
        }
    }
}

/// Runs `work` with reports of its progress, and a last one when it has ended.
fn watched<T: Send>(
    py: Python<'_>,
    options: &Options,
    progress: Option<Bound<'_, PyAny>>,
    work: impl FnOnce(&bestiary::Options) -> Outcome<T> + Send,
) -> Outcome<T> {
    let (watch, options) = Watch::on(&options.0);
    let value = watch.run_reporting(py, progress.clone(), || work(&options))?;
    progress.map(|call| call.call1(watch.progress())).transpose()?;
    Ok(value)
}

/// What `sync` and `restore` share.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct How {
    dry_run: bool,
    force: bool,
    exclude: Vec<String>,
    protected: Vec<PathBuf>,
}

/// The flags are `delete` and `checksum`.
#[pyfunction]
pub fn sync(
    py: Python<'_>,
    plain: PathBuf,
    encrypted: PathBuf,
    flags: (bool, bool),
    given: How,
    options: &Options,
    progress: Option<Bound<'_, PyAny>>,
) -> Outcome<Summary> {
    let how = SyncOptions::new()
        .delete(flags.0)
        .checksum(flags.1)
        .dry_run(given.dry_run)
        .force(given.force);
    let how = given.exclude.into_iter().fold(how, SyncOptions::exclude);
    let how = given.protected.into_iter().fold(how, SyncOptions::protect);
    let work = |options: &_| Ok(bestiary::sync(&plain, &encrypted, options, &how)?);
    watched(py, options, progress, work).map(|summary| Summary::new(py, summary))
}

#[pyfunction]
pub fn restore(
    py: Python<'_>,
    encrypted: PathBuf,
    plain: PathBuf,
    paths: Vec<PathBuf>,
    given: How,
    options: &Options,
    progress: Option<Bound<'_, PyAny>>,
) -> Outcome<Summary> {
    let how = RestoreOptions::new().dry_run(given.dry_run).force(given.force);
    let how = paths.into_iter().fold(how, RestoreOptions::only);
    let how = given.exclude.into_iter().fold(how, RestoreOptions::exclude);
    let how = given.protected.into_iter().fold(how, RestoreOptions::protect);
    let work = |options: &_| Ok(bestiary::restore(&encrypted, &plain, options, &how)?);
    watched(py, options, progress, work).map(|summary| Summary::new(py, summary))
}

/// The folder's version id, what was mended, the files that are damaged, and the paths that fail otherwise.
type Verdict = (Option<String>, Vec<(OsString, String)>, Vec<(OsString, Damage)>, Failures);

/// `parts` gives a finding's version, what was mended, and the damage that is left.
fn verdict<T>(
    py: Python<'_>,
    findings: Vec<(PathBuf, bestiary::Result<T>)>,
    parts: impl Fn(T) -> (VersionId, Vec<String>, Report),
) -> Verdict {
    let (mut version, mut mended, mut damaged, mut failures) = Verdict::default();
    for (path, found) in findings {
        match found.map(&parts) {
            Ok((id, words, report)) => {
                version = version.or((path == Path::new("")).then(|| id.to_string()));
                mended.extend(words.into_iter().map(|what| (path.clone().into(), what)));
                damaged.extend((!report.is_intact()).then(|| (path.into(), report.into())));
            }
            Err(error) => failures.push(failure(py, path, error)),
        }
    }
    (version, mended, damaged, failures)
}

/// It is sealed too, if `seal` says whether by force.
#[pyfunction]
pub fn verify_folder(
    py: Python<'_>,
    path: PathBuf,
    seal: Option<bool>,
    options: &Options,
    progress: Option<Bound<'_, PyAny>>,
) -> Outcome<Verdict> {
    let findings = watched(py, options, progress, |options| {
        let folder = about(&path, Folder::open(&path, options))?;
        about(&path, seal.map_or_else(|| folder.verify(), |force| folder.seal(force)))
    })?;
    Ok(verdict(py, findings, |(version, report)| (version, Vec::new(), report)))
}

#[pyfunction]
pub fn repair_folder(
    py: Python<'_>,
    path: PathBuf,
    dry_run: bool,
    options: &Options,
    progress: Option<Bound<'_, PyAny>>,
) -> Outcome<Verdict> {
    let work = |options: &_| about(&path, Folder::repair(&path, options, dry_run));
    let findings = watched(py, options, progress, work)?;
    Ok(verdict(py, findings, |repair| (repair.version, repair.mended, repair.report)))
}

/// Returns the folder's format, how many key files it has, its version id, and what its key file says.
#[pyfunction]
pub fn inspect_folder(
    py: Python<'_>,
    path: PathBuf,
) -> Outcome<(u16, usize, Option<String>, Info)> {
    let info = about(&path, py.detach(|| Folder::inspect(&path)))?;
    Ok((
        info.format_version,
        info.key_copies,
        info.version.map(|id| id.to_string()),
        info.key_file.into(),
    ))
}

/// The fields of Python's `Entry`.
#[derive(IntoPyObject)]
pub struct Entry {
    path: OsString,
    kind: &'static str,
    size: u64,
    mode: u32,
    modified: f64,
    target: Option<OsString>,
    stored: OsString,
}

impl Entry {
    fn new(path: PathBuf, entry: FolderEntry) -> Self {
        let (seconds, nanoseconds) = time::split(entry.modified);
        Self {
            path: path.into(),
            kind: entry.kind.name(),
            size: entry.len,
            mode: entry.mode,
            modified: seconds as f64 + f64::from(nanoseconds) / 1e9,
            target: entry.target.map(OsString::from),
            stored: entry.stored.into(),
        }
    }
}

#[pyfunction]
pub fn list_folder(
    py: Python<'_>,
    top: PathBuf,
    path: PathBuf,
    recursive: bool,
    options: &Options,
) -> Outcome<(Vec<Entry>, Failures)> {
    let all = watched(py, options, None, |options| {
        about(&top.join(&path), about(&top, Folder::open(&top, options))?.list(&path, recursive))
    })?;
    let (mut entries, mut failures) = (Vec::new(), Vec::new());
    for (path, entry) in all {
        match entry {
            Ok(entry) => entries.push(Entry::new(path, entry)),
            Err(error) => failures.push(failure(py, path, error)),
        }
    }
    Ok((entries, failures))
}

#[pyfunction]
pub fn salvage_in_folder(
    py: Python<'_>,
    top: PathBuf,
    path: PathBuf,
    target: PathBuf,
    overwrite: bool,
    options: &Options,
    progress: Option<Bound<'_, PyAny>>,
) -> Outcome<Damage> {
    check_plain_target(&target)?;
    let mut output =
        about(&target, AtomicFile::create(&target, true, overwrite, &Protected::default()))?;
    let report = watched(py, options, progress, |options| {
        about(
            &top.join(&path),
            about(&top, Folder::open(&top, options))?.salvage(&path, &mut output),
        )
    })?;
    about(&target, py.detach(|| output.finish())).map(|()| report.into())
}
