//! A local file that appears only when it is complete, and temporary ones that outlast no crash.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use bestiary_disk::{self as disk, Dir, Protected, Run, Status};
use pyo3::prelude::*;

use crate::calls::{Bytes, Outcome, about};
use crate::open::Open;

/// Raises an error if `target` is `source` or one of the files of `credentials`, by any name.
#[pyfunction]
pub fn check_target(
    target: PathBuf,
    source: Option<PathBuf>,
    credentials: Vec<PathBuf>,
) -> Outcome<()> {
    let source = source.and_then(|path| Status::at(&path).ok());
    let protected =
        source.into_iter().fold(Protected::credentials(credentials), Protected::and_input);
    Status::at(&target).map_or(Ok(()), |found| protected.check(&found))?;
    Ok(disk::Place::resolve(&target).map_or(Ok(()), |place| protected.check_folder_of(&place))?)
}

#[pyclass(frozen, module = "bestiary._native")]
pub struct AtomicFile(Open<disk::AtomicFile>, PathBuf);

#[pymethods]
impl AtomicFile {
    #[new]
    fn new(py: Python<'_>, path: PathBuf, private: bool, overwrite: bool) -> Outcome<Self> {
        let output = py
            .detach(|| disk::AtomicFile::create(&path, private, overwrite, &Protected::default()));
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
    run: Open<Run>,
    #[pyo3(get)]
    path: OsString,
}

#[pymethods]
impl Temporary {
    #[new]
    fn new(py: Python<'_>, folder: PathBuf) -> Outcome<Self> {
        let take = || {
            let dir = Dir::open(&folder)?;
            disk::sweep(&dir);
            Run::start(&dir)
        };
        let run = about(&folder, py.detach(take))?;
        Ok(Self { path: folder.join(run.next_name()).into(), run: Open::writer(run) })
    }

    fn close(&self) {
        self.run.close();
    }
}
