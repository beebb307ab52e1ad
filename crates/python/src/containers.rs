//! Other programs' containers.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use bestiary_base::buffer::Buffer;
use bestiary_catalog::Named;
use bestiary_containers::{Format, Info, Options, Stage};
use bestiary_disk::{AtomicFile, Protected};
use bestiary_file::secret_text::check_file_name;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::calls::{Bytes, Outcome, Watch, about};

/// The facts, the plaintext's length, whether it is authenticated, and the warnings.
type Facts = (Vec<(String, String)>, Option<u64>, bool, Vec<String>);

fn facts(info: &Info) -> Facts {
    (info.facts.clone(), info.len, info.is_authenticated, info.warnings.clone())
}

/// A container's path, and what opens it.
#[pyclass(frozen, module = "bestiary._native")]
pub struct Container {
    path: PathBuf,
    options: Options,
}

impl Container {
    fn watched(&self) -> Outcome<(Arc<Watch>, File, Options)> {
        let watch = Arc::new(Watch::default());
        let reporter = watch.clone();
        let options = self.options.clone().progress(move |stage, done, total| match stage {
            Stage::Copying => reporter.report(done, Some(total)),
            _ => reporter.report(0, None),
        });
        Ok((watch, about(&self.path, File::open(&self.path))?, options))
    }
}

#[pymethods]
impl Container {
    #[new]
    fn new(
        py: Python<'_>,
        path: PathBuf,
        passphrase: Option<Bytes>,
        keyfiles: Vec<PathBuf>,
        format: Option<&str>,
        header: Option<PathBuf>,
        numbers: (u32, Option<u32>, Option<u64>),
    ) -> Outcome<Self> {
        let (pim, partition, offset) = numbers;
        let mut options =
            passphrase.as_deref().into_iter().fold(Options::new().pim(pim), Options::passphrase);
        options =
            format.map(Format::from_name).transpose()?.into_iter().fold(options, Options::format);
        options = partition.into_iter().fold(options, Options::partition);
        options = offset.into_iter().fold(options, Options::offset);
        for keyfile in &keyfiles {
            check_file_name(keyfile)?;
            options = about(keyfile, py.detach(|| options.keyfile(keyfile)))?;
        }
        if let Some(header) = &header {
            options = options.header(about(header, File::open(header))?);
        }
        Ok(Self { path, options })
    }

    /// What it says of itself, or if `unlock`, what is found inside.
    fn info(&self, py: Python<'_>, unlock: bool) -> Outcome<Option<Facts>> {
        let (watch, file, options) = self.watched()?;
        let info = watch.run(py, || match unlock {
            true => Ok(Some(bestiary_containers::Container::open(file, &options)?.info().clone())),
            false => Ok(bestiary_containers::describe(&file, &options)?),
        });
        about(&self.path, info).map(|info| info.as_ref().map(facts))
    }

    /// Writes a range of the plaintext to `target`, or without one returns it.
    fn extract<'py>(
        &self,
        py: Python<'py>,
        range: (u64, u64),
        target: Option<PathBuf>,
        overwrite: bool,
        progress: Option<Bound<'_, PyAny>>,
    ) -> Outcome<(Facts, Bound<'py, PyBytes>)> {
        let (watch, file, options) = self.watched()?;
        let create = |path: &PathBuf| {
            about(
                path,
                py.detach(|| AtomicFile::create(path, true, overwrite, &Protected::default())),
            )
        };
        let (mut output, mut memory) =
            (target.as_ref().map(create).transpose()?, Buffer::default());
        let found = watch.run_reporting(py, progress, || {
            let container =
                about(&self.path, bestiary_containers::Container::open(file, &options))?;
            let range = range.0..range.1;
            match &mut output {
                Some(output) => container.copy_to(range, output),
                None => container.copy_to(range, &mut memory),
            }?;
            Ok(facts(container.info()))
        })?;
        if let Some((output, path)) = output.zip(target) {
            about(&path, py.detach(|| output.finish()))?;
        }
        Ok((found, PyBytes::new(py, &memory)))
    }
}
