//! Looking at a file, checking it, mending it, and saving what is left of it.

use std::path::PathBuf;

use bestiary::{Reader, Report};
use bestiary_file::salvage_input;
use bestiary_tree::explain_wrong_key;
use pyo3::prelude::*;

use crate::callbacks::Ranges;
use crate::calls::{Outcome, Watch, about};
use crate::options::Options;
use crate::whole::Job;

/// A slot's kind, and a passphrase's Argon2id cost.
type Slot = (String, Option<(u32, u32, u32)>);

/// The fields of Python's `Info`.
#[derive(IntoPyObject)]
pub struct Info {
    size: Option<u64>,
    stored_size: u64,
    suite: &'static str,
    slots: Vec<Slot>,
    version: Option<String>,
    has_context: bool,
    has_holes: bool,
    in_update: bool,
    format_version: u16,
    marks: usize,
}

/// The fields of Python's `Report`. Each range is its start and its end.
#[derive(IntoPyObject)]
pub struct Damage {
    size: Option<u64>,
    gaps: Vec<(u64, u64)>,
    unproven: Vec<(u64, u64)>,
    faults: Vec<String>,
}

impl From<Report> for Damage {
    fn from(report: Report) -> Self {
        let pairs = |ranges: Vec<std::ops::Range<u64>>| {
            ranges.into_iter().map(|range| (range.start, range.end)).collect()
        };
        Self {
            size: report.len,
            gaps: pairs(report.gaps),
            unproven: pairs(report.unproven),
            faults: report.faults.iter().map(ToString::to_string).collect(),
        }
    }
}

impl From<bestiary::Info> for Info {
    fn from(info: bestiary::Info) -> Self {
        Self {
            size: info.len,
            stored_size: info.size,
            suite: info.suite.name(),
            slots: info.slots.iter().map(|s| (s.kind().to_string(), s.argon2_cost())).collect(),
            version: info.version.map(|version| version.to_string()),
            has_context: info.has_context,
            has_holes: info.has_holes,
            in_update: info.in_update,
            format_version: info.format_version,
            marks: info.marks,
        }
    }
}

#[pyfunction]
pub fn inspect(py: Python<'_>, source: Ranges) -> Outcome<Info> {
    Ok(py.detach(|| bestiary::inspect(source))?.into())
}

/// Returns the version id and the damage.
#[pyfunction]
pub fn verify(
    py: Python<'_>,
    path: PathBuf,
    options: &Options,
    progress: Option<Bound<'_, PyAny>>,
) -> Outcome<(String, Damage)> {
    let (watch, options) = Watch::on(&options.0);
    watch.run_reporting(py, progress, || {
        let reader = about(
            &path,
            Reader::open(&path, &options).map_err(|error| explain_wrong_key(&path, error)),
        )?;
        Ok((reader.version().to_string(), about(&path, reader.verify())?.into()))
    })
}

/// Returns the version id, what was mended, and the damage that is left.
#[pyfunction]
pub fn repair(
    py: Python<'_>,
    path: PathBuf,
    dry_run: bool,
    options: &Options,
    progress: Option<Bound<'_, PyAny>>,
) -> Outcome<(String, Vec<String>, Damage)> {
    let (watch, options) = Watch::on(&options.0);
    let work = || {
        about(
            &path,
            bestiary::repair(&path, &options, dry_run)
                .map_err(|error| explain_wrong_key(&path, error)),
        )
    };
    let repair = watch.run_reporting(py, progress, work)?;
    Ok((repair.version.to_string(), repair.mended, repair.report.into()))
}

#[pyfunction]
pub fn salvage(
    py: Python<'_>,
    source: PathBuf,
    target: PathBuf,
    overwrite: bool,
    options: &Options,
    progress: Option<Bound<'_, PyAny>>,
) -> Outcome<Damage> {
    let job = Job { source, target, private: true, overwrite };
    job.run(py, options, progress, |input, output, options| {
        salvage_input(input, output, options).map(Damage::from)
    })
}
