//! What the Python file objects are made of. They keep the position; these take offsets.
//!
//! Every lock here is taken without the GIL, since its holder may need the GIL for a callback.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use bestiary::internal::Output;
use bestiary::{LocalFile, Source};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use zeroize::Zeroizing;

use crate::calls::{Bytes, Outcome, Signals, Watch, about, locked};
use crate::options::Options;

/// The most that is done between two looks for Ctrl-C.
const PIECE: usize = 32 << 20;

/// A Python function. Its exceptions travel inside `io::Error`s, of a kind that nothing retries.
struct Callback(Py<PyAny>);

impl Read for Callback {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = Python::attach(|py| self.0.call1(py, (buffer.len(),))?.extract::<Bytes>(py))
            .map_err(io::Error::other)?;
        if bytes.len() > buffer.len() {
            return Err(io::Error::other("the file returned more than was asked for"));
        }
        (&bytes[..]).read(buffer)
    }
}

impl Write for Callback {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Python::attach(|py| self.0.call1(py, (PyBytes::new(py, bytes),)).map(|_| bytes.len()))
            .map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A size, and a Python function from an offset and a length to bytes.
#[derive(FromPyObject)]
pub struct Ranges(u64, Py<PyAny>);

impl Source for Ranges {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0)
    }

    fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let bytes =
            Python::attach(|py| self.1.call1(py, (offset, buffer.len()))?.extract::<Bytes>(py))
                .map_err(io::Error::other)?;
        if bytes.len() != buffer.len() {
            return Err(io::Error::other(format!(
                "{} bytes were asked for and {} came: the file may have changed",
                buffer.len(),
                bytes.len()
            )));
        }
        buffer.copy_from_slice(&bytes);
        Ok(())
    }
}

/// Something that is open until it is taken.
pub struct Open<T> {
    value: Mutex<Option<T>>,
    /// For a writer, the process that opened it. A forked child shares its files, and has none of its
    /// threads, so there it is neither used nor dropped.
    owner: Option<u32>,
    /// Whether it has no threads, so that a child can drop it after all, to let go of its lock.
    child_may_drop: bool,
}

fn closed() -> PyErr {
    PyValueError::new_err("I/O operation on closed file")
}

impl<T> Open<T> {
    pub fn reader(value: T) -> Self {
        Self { value: Mutex::new(Some(value)), owner: None, child_may_drop: false }
    }

    pub fn writer(value: T) -> Self {
        Self {
            value: Mutex::new(Some(value)),
            owner: Some(std::process::id()),
            child_may_drop: false,
        }
    }

    pub fn editor(value: T) -> Self {
        let mut open = Self::writer(value);
        open.child_may_drop = true;
        open
    }

    fn is_inherited(&self) -> bool {
        self.owner.is_some_and(|owner| owner != std::process::id())
    }

    fn lock(&self) -> io::Result<MutexGuard<'_, Option<T>>> {
        if self.is_inherited() {
            return Err(io::Error::other(
                "a forked process must open the file itself to change it",
            ));
        }
        Ok(locked(&self.value))
    }

    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> Outcome<R>) -> Outcome<R> {
        work(self.lock()?.as_mut().ok_or_else(closed)?)
    }

    pub fn take(&self) -> Outcome<T> {
        Ok(self.lock()?.take().ok_or_else(closed)?)
    }

    /// Drops it, if it is open and that is safe in this process.
    pub fn close(&self) {
        if self.is_inherited() && self.child_may_drop {
            // If it is locked, a thread that the child does not have was in the middle of using it.
            return drop(self.value.try_lock().map(|mut value| value.take()));
        }
        drop(self.lock().map(|mut value| value.take()));
    }
}

impl<T> Drop for Open<T> {
    fn drop(&mut self) {
        if self.is_inherited() {
            std::mem::forget(std::mem::take(&mut self.value));
        }
    }
}

/// The plaintext's length and the version id, unverified, unless the file is damaged or in mid-update.
#[pyfunction]
pub fn inspect(py: Python<'_>, source: Ranges) -> Outcome<Option<(u64, String)>> {
    let info = py.detach(|| bestiary::inspect(source))?;
    Ok(info.len.zip(info.version.map(|version| version.to_string())).filter(|_| !info.in_update))
}

pub enum AnyReader {
    Local(bestiary::Reader<LocalFile>),
    Ranges(bestiary::Reader<Ranges>),
}

macro_rules! either {
    ($any:expr, $reader:ident => $body:expr) => {
        match $any {
            AnyReader::Local($reader) => $body,
            AnyReader::Ranges($reader) => $body,
        }
    };
}

#[pyclass(frozen, module = "bestiary._native")]
pub struct Reader {
    reader: Open<Arc<AnyReader>>,
    #[pyo3(get)]
    size: u64,
    #[pyo3(get)]
    version: String,
}

impl From<AnyReader> for Reader {
    fn from(any: AnyReader) -> Self {
        let (size, version) = either!(&any, reader => (reader.len(), reader.version().to_string()));
        Self { reader: Open::reader(any.into()), size, version }
    }
}

impl Reader {
    /// The lock is held only for this, so that threads can read at once.
    fn get(&self) -> Outcome<Arc<AnyReader>> {
        self.reader.with(|reader| Ok(reader.clone()))
    }
}

/// New `bytes`, read in pieces from `offset` on.
fn read_pieces<'py>(
    py: Python<'py>,
    offset: u64,
    len: u64,
    mut read: impl FnMut(u64, &mut [u8]) -> Outcome<()> + Send,
) -> Outcome<Bound<'py, PyBytes>> {
    let mut fill = |bytes: &mut [u8]| {
        let mut signals = Signals::new();
        (offset..)
            .step_by(PIECE)
            .zip(bytes.chunks_mut(PIECE))
            .try_for_each(|(at, piece)| signals.check().and_then(|()| Ok(read(at, piece)?)))
    };
    Ok(PyBytes::new_with(py, len.try_into().unwrap_or(usize::MAX), |bytes| {
        py.detach(|| fill(bytes))
    })?)
}

/// The pieces end where records do. One that is replaced in a single write need not be read, so it may
/// be damaged.
fn write_pieces(output: &mut impl Write, offset: u64, data: &[u8]) -> Outcome<()> {
    const STEP: usize = 1 << 20;
    let mut signals = Signals::new();
    let (first, rest) = data.split_at(data.len().min(STEP - (offset % STEP as u64) as usize));
    [first].into_iter().chain(rest.chunks(STEP)).try_for_each(|piece| {
        signals.check()?;
        Ok(output.write_all(piece)?)
    })
}

#[pymethods]
impl Reader {
    #[staticmethod]
    fn of_path(py: Python<'_>, path: PathBuf, options: &Options) -> Outcome<Self> {
        Ok(AnyReader::Local(about(&path, py.detach(|| bestiary::Reader::open(&path, &options.0)))?)
            .into())
    }

    #[staticmethod]
    fn of_ranges(py: Python<'_>, source: Ranges, options: &Options) -> Outcome<Self> {
        Ok(AnyReader::Ranges(py.detach(|| bestiary::Reader::new(source, &options.0))?).into())
    }

    fn read_at<'py>(&self, py: Python<'py>, offset: u64, len: u64) -> Outcome<Bound<'py, PyBytes>> {
        let (any, len) = (self.get()?, len.min(self.size.saturating_sub(offset)));
        read_pieces(py, offset.min(self.size), len, |at, piece| {
            Ok(either!(&*any, reader => reader.read_at(at, piece)).map(drop)?)
        })
    }

    fn share(&self) -> Outcome<crate::parts::SharedFile> {
        Ok(either!(&*self.get()?, reader => bestiary::internal::SharedFile::of(reader)).into())
    }

    fn close(&self) {
        self.reader.close();
    }
}

#[pyclass(frozen, module = "bestiary._native")]
pub struct Decryptor(Open<bestiary::Decryptor<Callback>>);

#[pymethods]
impl Decryptor {
    #[new]
    fn new(py: Python<'_>, read: Py<PyAny>, options: &Options) -> Outcome<Self> {
        // On one thread it reads no further than it must, which a live stream needs.
        Ok(Self(Open::reader(
            py.detach(|| bestiary::Decryptor::new(Callback(read), &options.0.clone().threads(1)))?,
        )))
    }

    /// The next record, or nothing at the end.
    fn next<'py>(&self, py: Python<'py>) -> Outcome<Bound<'py, PyBytes>> {
        let mut record = Zeroizing::new(vec![0; 64 << 10]);
        let len = py.detach(|| self.0.with(|decryptor| Ok(decryptor.read(&mut record)?)))?;
        Ok(PyBytes::new(py, &record[..len]))
    }

    fn close(&self, py: Python<'_>) {
        py.detach(|| self.0.close());
    }
}

/// The output's name, if it is a local file, goes beside the writer that fills it.
type Writing = (bestiary::Encryptor<Box<dyn Write + Send>>, Option<(Output, PathBuf)>);

#[pyclass(frozen, module = "bestiary._native")]
pub struct Encryptor(Open<Writing>);

impl Encryptor {
    fn start(
        py: Python<'_>,
        sink: impl Write + Send + 'static,
        output: Option<(Output, PathBuf)>,
        options: &Options,
    ) -> Outcome<Self> {
        Ok(Self(Open::writer((
            py.detach(|| bestiary::Encryptor::new(Box::new(sink) as _, &options.0))?,
            output,
        ))))
    }
}

#[pymethods]
impl Encryptor {
    #[staticmethod]
    fn to_path(py: Python<'_>, path: PathBuf, overwrite: bool, options: &Options) -> Outcome<Self> {
        let output = about(&path, py.detach(|| Output::create(&path, false, overwrite)))?;
        Self::start(py, output.file().try_clone()?, Some((output, path)), options)
    }

    #[staticmethod]
    fn to_function(py: Python<'_>, write: Py<PyAny>, options: &Options) -> Outcome<Self> {
        Self::start(py, Callback(write), None, options)
    }

    fn write(&self, py: Python<'_>, data: Bytes) -> Outcome<usize> {
        py.detach(|| self.0.with(|(encryptor, _)| write_pieces(encryptor, 0, &data)))
            .map(|()| data.len())
    }

    /// Completes the file, and returns its version id.
    fn finish(&self, py: Python<'_>) -> Outcome<String> {
        py.detach(|| {
            let (encryptor, output) = self.0.take()?;
            let (_, version) = encryptor.finish()?;
            output
                .map_or(Ok(()), |(output, path)| about(&path, output.finish()))
                .map(|()| version.to_string())
        })
    }

    fn close(&self, py: Python<'_>) {
        py.detach(|| self.0.close());
    }
}

#[pyclass(frozen, module = "bestiary._native")]
pub struct Editor {
    editor: Open<bestiary::Editor>,
    watch: Arc<Watch>,
}

impl Editor {
    fn with<R: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut bestiary::Editor) -> Outcome<R> + Send,
    ) -> Outcome<R> {
        py.detach(|| self.editor.with(work))
    }
}

#[pymethods]
impl Editor {
    #[new]
    fn new(py: Python<'_>, path: PathBuf, options: &Options) -> Outcome<Self> {
        let (watch, options) = Watch::on(&options.0);
        Ok(Self {
            editor: Open::editor(about(
                &path,
                py.detach(|| bestiary::Editor::open(&path, &options)),
            )?),
            watch,
        })
    }

    #[getter]
    fn size(&self, py: Python<'_>) -> Outcome<u64> {
        self.with(py, |editor| Ok(editor.len()))
    }

    #[getter]
    fn version(&self, py: Python<'_>) -> Outcome<String> {
        self.with(py, |editor| Ok(editor.version().to_string()))
    }

    fn read_at<'py>(&self, py: Python<'py>, offset: u64, len: u64) -> Outcome<Bound<'py, PyBytes>> {
        let size = self.size(py)?;
        read_pieces(py, offset.min(size), len.min(size.saturating_sub(offset)), |at, piece| {
            self.editor.with(|editor| {
                Ok(editor.seek(SeekFrom::Start(at)).and_then(|_| editor.read_exact(piece))?)
            })
        })
    }

    fn write_at(&self, py: Python<'_>, offset: u64, data: Bytes) -> Outcome<usize> {
        self.with(py, |editor| {
            editor.seek(SeekFrom::Start(offset))?;
            write_pieces(editor, offset, &data).map(|()| data.len())
        })
    }

    fn set_size(&self, py: Python<'_>, size: u64) -> Outcome<()> {
        self.with(py, |editor| Ok(editor.set_len(size)?))
    }

    fn commit(&self, py: Python<'_>) -> Outcome<String> {
        self.watch.run(py, || self.editor.with(|editor| Ok(editor.commit()?.to_string())))
    }

    fn close(&self, py: Python<'_>) {
        py.detach(|| self.editor.close());
    }
}
