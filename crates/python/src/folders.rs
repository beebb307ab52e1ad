//! Syncing, restoring and checking folders.

use std::ffi::OsString;
use std::path::PathBuf;

use bestiary::{Change, Folder, RestoreOptions, SyncOptions};
use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;

use crate::calls::{Outcome, Raised, Watch, about};
use crate::health::Damage;
use crate::options::Options;

/// The fields of Python's `Summary`.
#[derive(IntoPyObject)]
pub struct Summary {
    changes: Vec<(OsString, &'static str)>,
    unchanged: u64,
    special: Vec<OsString>,
    failures: Failures,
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

/// The flags are `delete`, `checksum` and `dry_run`.
#[pyfunction]
pub fn sync(
    py: Python<'_>,
    plain: PathBuf,
    encrypted: PathBuf,
    flags: (bool, bool, bool),
    protected: Vec<PathBuf>,
    options: &Options,
    progress: Option<Bound<'_, PyAny>>,
) -> Outcome<Summary> {
    let how = SyncOptions::new().delete(flags.0).checksum(flags.1).dry_run(flags.2);
    let how = protected.into_iter().fold(how, SyncOptions::protect);
    let work = |options: &_| Ok(bestiary::sync(&plain, &encrypted, options, &how)?);
    watched(py, options, progress, work).map(|summary| Summary::new(py, summary))
}

#[pyfunction]
pub fn restore(
    py: Python<'_>,
    encrypted: PathBuf,
    plain: PathBuf,
    paths: Vec<PathBuf>,
    protected: Vec<PathBuf>,
    options: &Options,
    progress: Option<Bound<'_, PyAny>>,
) -> Outcome<Summary> {
    let how = paths.into_iter().fold(RestoreOptions::new(), RestoreOptions::only);
    let how = protected.into_iter().fold(how, RestoreOptions::protect);
    let work = |options: &_| Ok(bestiary::restore(&encrypted, &plain, options, &how)?);
    watched(py, options, progress, work).map(|summary| Summary::new(py, summary))
}

/// The key file's version id, the files that are damaged, and those that do not open.
type Verdict = (String, Vec<(OsString, Damage)>, Failures);

#[pyfunction]
pub fn verify_folder(
    py: Python<'_>,
    path: PathBuf,
    options: &Options,
    progress: Option<Bound<'_, PyAny>>,
) -> Outcome<Verdict> {
    let (version, findings) = watched(py, options, progress, |options| {
        let folder = about(&path, Folder::open(&path, options))?;
        Ok((bestiary_tree::key_version(&folder), folder.verify()?))
    })?;
    let (mut damaged, mut failures) = (Vec::new(), Vec::new());
    for (path, found) in findings {
        match found {
            Ok((_, report)) if report.is_intact() => {}
            Ok((_, report)) => damaged.push((path.into(), report.into())),
            Err(error) => failures.push(failure(py, path, error)),
        }
    }
    Ok((version.to_string(), damaged, failures))
}
