//! Traces and experiments.

use std::sync::Arc;

use bestiary::catalog;
use bestiary_lab::{Row, Settings, Step};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::calls::{Bytes, Outcome, Watch};
use crate::parameters::Keywords;

/// A step's section, title and values.
type Traced = (&'static str, String, Vec<(String, String)>);

#[pyfunction]
#[pyo3(signature = (name, key, data, **keywords))]
pub fn trace(
    py: Python<'_>,
    name: &str,
    key: Option<Bytes>,
    data: Bytes,
    keywords: Option<&Bound<'_, PyDict>>,
) -> Outcome<Vec<Traced>> {
    let (algorithm, keywords) = (catalog::find(name)?, Keywords::read(key, keywords)?);
    let steps = py.detach(|| bestiary_lab::trace(algorithm, &keywords.parameters(), &data))?;
    Ok(steps.into_iter().map(|Step { section, title, values }| (section, title, values)).collect())
}

/// Each experiment's name, and what it measures.
#[pyfunction]
pub fn experiments() -> Vec<(&'static str, &'static str)> {
    bestiary_lab::experiments()
        .iter()
        .map(|experiment| (experiment.name, experiment.about))
        .collect()
}

/// The fields of Python's `Report`.
#[derive(IntoPyObject)]
pub struct Report {
    samples: Option<u64>,
    rows: Vec<Figure>,
    notes: Vec<String>,
    svg: Option<String>,
}

type Figure = (String, Option<String>, f64, f64, Option<bool>);

#[pyfunction]
pub fn run_experiment(
    py: Python<'_>,
    name: &str,
    seed: u64,
    samples: Option<u64>,
    progress: Option<Bound<'_, PyAny>>,
) -> Outcome<Report> {
    let (experiment, watch, mut settings) =
        (bestiary_lab::experiment(name)?, Arc::new(Watch::default()), Settings::default());
    let reporter = watch.clone();
    (settings.seed, settings.samples) = (seed, samples);
    settings.progress = Some(Arc::new(move |done, total| reporter.report(done, Some(total))));
    let report = watch.run_reporting(py, progress, || Ok(experiment.run(&settings)?))?;
    let (svg, figure) = (report.svg(), |row: Row| {
        (row.what.trim().into(), row.printed, row.ours, row.error, row.agrees)
    });
    Ok(Report {
        samples: report.samples,
        rows: report.rows.into_iter().map(figure).collect(),
        notes: report.notes,
        svg,
    })
}
