//! A local file that appears only when it is complete, and temporary ones that outlast no crash.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use bestiary::sys::{self, claim};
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

/// A free name for a temporary file or folder. Whatever has that name once this is closed, or the process
/// has died, is removed by the next to make one there.
#[pyclass(frozen, module = "bestiary._native")]
pub struct Temporary {
    claim: Open<claim::Claim>,
    #[pyo3(get)]
    path: OsString,
}

#[pymethods]
impl Temporary {
    #[new]
    fn new(py: Python<'_>, folder: PathBuf) -> Outcome<Self> {
        let take = || {
            claim::sweep(&folder);
            claim::Claim::take(&folder)
        };
        let claim = about(&folder, py.detach(take))?;
        Ok(Self { path: folder.join(claim.temporary_name(0)).into(), claim: Open::writer(claim) })
    }

    fn close(&self) {
        self.claim.close();
    }
}
