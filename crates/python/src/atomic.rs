//! A local file that appears only when it is complete.

use std::io::Write;
use std::path::PathBuf;

use bestiary::sys;
use pyo3::prelude::*;

use crate::calls::{Bytes, Outcome, about};
use crate::open::Open;

#[pyclass(frozen, module = "bestiary._native")]
pub struct AtomicFile(Open<sys::AtomicFile>, PathBuf);

#[pymethods]
impl AtomicFile {
    #[new]
    fn new(py: Python<'_>, path: PathBuf, private: bool, overwrite: bool) -> Outcome<Self> {
        let output = py.detach(|| sys::AtomicFile::create(&path, private, overwrite));
        Ok(Self(Open::writer(about(&path, output)?), path))
    }

    fn write(&self, py: Python<'_>, data: Bytes) -> Outcome<usize> {
        about(&self.1, py.detach(|| self.0.with(|output| Ok(output.write_all(&data)?))))?;
        Ok(data.len())
    }

    fn commit(&self, py: Python<'_>) -> Outcome<()> {
        py.detach(|| about(&self.1, self.0.take()?.finish()))
    }

    fn discard(&self, py: Python<'_>) {
        py.detach(|| self.0.close());
    }
}
