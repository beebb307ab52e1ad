//! Making keys, and changing which of them open a file.

use std::path::PathBuf;

use bestiary::{Identity, Key};
use bestiary_disk::{AtomicFile, Protected};
use bestiary_tree::slots_of;
use pyo3::prelude::*;

use crate::calls::{Outcome, Watch, about};
use crate::options::Options;

/// Writes a key file or an age identity, and returns the identity's recipient.
#[pyfunction]
pub fn keygen(
    py: Python<'_>,
    path: PathBuf,
    age: bool,
    post_quantum: bool,
    overwrite: bool,
) -> Outcome<Option<String>> {
    let make = || -> Outcome<_> {
        let mut output = AtomicFile::create(&path, true, overwrite, &Protected::default())?;
        let identity = age.then(if post_quantum {
            Identity::generate_post_quantum
        } else {
            Identity::generate
        });
        match &identity {
            Some(identity) => identity.write_file(&mut output)?,
            None => Key::generate()?.write_file(&mut output)?,
        }
        output.finish()?;
        Ok(identity.map(|identity| identity.recipient().to_string()))
    };
    about(&path, py.detach(make))
}

#[pyfunction]
pub fn opened_slots(py: Python<'_>, path: PathBuf, options: &Options) -> Outcome<Vec<usize>> {
    let (watch, options) = Watch::on(&options.0);
    watch.run(py, || Ok(about(&path, slots_of(&path, &options))?.1))
}

#[pyfunction]
pub fn add_slots(
    py: Python<'_>,
    path: PathBuf,
    options: &Options,
    new: &Options,
) -> Outcome<String> {
    let (watch, options) = Watch::on(&options.0);
    let version = watch
        .run_shielded(py, None, || about(&path, bestiary::add_slots(&path, &options, &new.1)))?;
    Ok(version.to_string())
}

#[pyfunction]
pub fn remove_slot(
    py: Python<'_>,
    path: PathBuf,
    options: &Options,
    slot: usize,
) -> Outcome<String> {
    let (watch, options) = Watch::on(&options.0);
    let version = watch
        .run_shielded(py, None, || about(&path, bestiary::remove_slot(&path, &options, slot)))?;
    Ok(version.to_string())
}

#[pyfunction]
pub fn trust(py: Python<'_>, path: PathBuf, options: &Options) -> Outcome<String> {
    let (watch, options) = Watch::on(&options.0);
    let version =
        watch.run_shielded(py, None, || about(&path, bestiary::trust(&path, &options)))?;
    Ok(version.to_string())
}

#[pyfunction]
pub fn reencrypt(
    py: Python<'_>,
    path: PathBuf,
    options: &Options,
    new: &Options,
    drop_slots: bool,
    progress: Option<Bound<'_, PyAny>>,
) -> Outcome<String> {
    let (watch, options) = Watch::on(&options.0);
    let work = || about(&path, bestiary::reencrypt_to(&path, &options, &new.1, drop_slots));
    let version = watch.run_shielded(py, progress, work)?;
    Ok(version.to_string())
}
