//! One file made or read by many workers.

use bestiary_file::shared;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyType};

use crate::callbacks::Ranges;
use crate::calls::{Bytes, Outcome};
use crate::files::{AnyReader, Reader};
use crate::options::Options;

/// A file's header and its file key. A pickle of it holds that key.
#[pyclass(frozen, module = "bestiary._native")]
pub struct SharedFile(shared::SharedFile);

#[pymethods]
impl SharedFile {
    #[new]
    fn import(exported: Bytes) -> Outcome<Self> {
        Ok(Self(shared::SharedFile::import(&exported)?))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, (Bound<'py, PyBytes>,)) {
        (py.get_type::<Self>(), (PyBytes::new(py, &self.0.export()),))
    }

    #[staticmethod]
    fn create(py: Python<'_>, options: &Options) -> Outcome<Self> {
        Ok(Self(py.detach(|| shared::SharedFile::create(&options.0))?))
    }

    #[staticmethod]
    fn of(reader: &Reader) -> Outcome<Self> {
        reader.shared().map(Self)
    }

    #[getter]
    fn header(&self) -> &[u8] {
        self.0.header()
    }

    /// Encrypts `data` as the segments from `first` on, and returns them and their indexes' salts.
    fn seal(
        &self,
        py: Python<'_>,
        first: u64,
        data: Bytes,
        options: &Options,
    ) -> Outcome<(Vec<u8>, Vec<u8>)> {
        let mut segments = Vec::with_capacity(self.0.size(data.len() as u64)? as usize);
        let salts = py.detach(|| self.0.seal(first, &data[..], &mut segments, &options.0))?;
        Ok((segments, salts))
    }

    /// The root, and the file's version id.
    fn root(&self, len: u64, salts: Bytes) -> Outcome<(Vec<u8>, String)> {
        Ok(self.0.root(len, &salts).map(|(root, version)| (root, version.to_string()))?)
    }

    fn open(&self, py: Python<'_>, source: Ranges, options: &Options) -> Outcome<Reader> {
        Ok(AnyReader::Ranges(py.detach(|| self.0.open(source, &options.0))?).into())
    }
}

/// Raises an error that names the damaged ranges, if there are any.
#[pyfunction]
pub fn check_gaps(gaps: Vec<(u64, u64)>) -> Outcome<()> {
    Ok(shared::check_gaps(gaps.into_iter().map(|(start, end)| start..end))?)
}
