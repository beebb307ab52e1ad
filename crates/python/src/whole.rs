//! Whole messages and whole files.

use std::io::Write;
use std::path::PathBuf;

use bestiary::Reader;
use bestiary_disk::{AtomicFile, Input, Kind, Output, Protected, Status};
use bestiary_file::shared::SharedFile;
use bestiary_file::{OptionsExt, decrypt_input};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::calls::{Bytes, Outcome, Watch, about};
use crate::options::Options;

/// New `bytes` of a known length, which `fill` writes in place. Long work can be interrupted.
pub fn filled<'py>(
    py: Python<'py>,
    len: u64,
    watch: &Watch,
    fill: impl FnOnce(&mut [u8]) -> Outcome<()> + Send,
) -> Outcome<Bound<'py, PyBytes>> {
    Ok(PyBytes::new_with(py, len.try_into().unwrap_or(usize::MAX), |bytes| {
        Ok(if len < 4 << 20 { py.detach(|| fill(bytes)) } else { watch.run(py, || fill(bytes)) }?)
    })?)
}

#[pyfunction]
pub fn encrypt<'py>(
    py: Python<'py>,
    data: Bytes,
    options: &Options,
) -> Outcome<Bound<'py, PyBytes>> {
    let ((watch, options), len) = (Watch::on(&options.0), data.len() as u64);
    let file = py.detach(|| SharedFile::create(&options))?;
    filled(py, file.size(len)?, &watch, |mut output| {
        output.write_all(file.header())?;
        let salts = file.seal(0, &data[..], &mut output, &options)?;
        Ok(output.write_all(&file.root(len, &salts)?.0)?)
    })
}

#[pyfunction]
pub fn decrypt<'py>(
    py: Python<'py>,
    data: Bytes,
    options: &Options,
) -> Outcome<Bound<'py, PyBytes>> {
    let (watch, options) = Watch::on(&options.0);
    let reader = py.detach(|| Reader::new(&data[..], &options))?;
    filled(py, reader.len(), &watch, |output| Ok(reader.copy_to(.., output).map(drop)?))
}

/// The paths of a job from one file to another.
pub struct Job {
    pub source: PathBuf,
    pub target: PathBuf,
    pub private: bool,
    pub overwrite: bool,
}

impl Job {
    /// This is `bestiary::encrypt_file` cut in three, since the middle runs on another thread and may be stuck
    /// on a pipe. The output stays with this one, so that an exception removes it at once.
    pub fn run<T: Send + 'static>(
        self,
        py: Python<'_>,
        options: &Options,
        progress: Option<Bound<'_, PyAny>>,
        work: impl FnOnce(&mut Input, &mut Output, &bestiary::Options) -> bestiary::Result<T>
        + Send
        + 'static,
    ) -> Outcome<T> {
        let Self { source, target, private, overwrite } = self;
        let status = about(&source, Status::at(&source))?;
        let protected = Protected::default().and_input(status);
        let output = about(
            &target,
            py.detach(|| AtomicFile::create(&target, private, overwrite, &protected)),
        )?;
        let output = output.with_threads(options.0.work().threads);
        let ((watch, options), mut writer) = (Watch::on(&options.0), output.writer());
        let known = (status.kind == Kind::File && !private).then_some(status.len);
        let progress = progress.map(Bound::unbind);
        let report = |py: Python<'_>, (done, total): (u64, Option<u64>)| {
            progress.iter().try_for_each(|call| call.call1(py, (done, total.or(known))).map(drop))
        };
        let result = watch.run_owned(
            py,
            |py| report(py, watch.progress()),
            move || {
                let result =
                    work(&mut about(&source, Input::open(&source))?, &mut writer, &options)?;
                Ok(writer.flush().map(|()| result)?)
            },
        )?;
        report(py, (watch.progress().0, Some(watch.progress().0)))?;
        py.check_signals()?;
        about(&target, py.detach(|| output.finish())).map(|()| result)
    }
}

#[pyfunction]
pub fn encrypt_file(
    py: Python<'_>,
    source: PathBuf,
    target: PathBuf,
    overwrite: bool,
    options: &Options,
    progress: Option<Bound<'_, PyAny>>,
) -> Outcome<String> {
    Job { source, target, private: false, overwrite }.run(
        py,
        options,
        progress,
        |input, output, options| Ok(bestiary::encrypt(input, output, options)?.to_string()),
    )
}

#[pyfunction]
pub fn decrypt_file(
    py: Python<'_>,
    source: PathBuf,
    target: PathBuf,
    overwrite: bool,
    options: &Options,
    progress: Option<Bound<'_, PyAny>>,
) -> Outcome<String> {
    Job { source, target, private: true, overwrite }.run(
        py,
        options,
        progress,
        |input, output, options| Ok(decrypt_input(input, 0..u64::MAX, output, options)?.to_string()),
    )
}
