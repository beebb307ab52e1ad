//! What the Python file objects are made of. They keep the position; these take offsets.
//!
//! Every lock here is taken without the GIL, since its holder may need the GIL for a callback.

use std::io::{Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::Arc;

use bestiary::{Folder, LocalFile};
use bestiary_disk::{AtomicFile, Protected};
use bestiary_file::shared::SharedFile;
use bestiary_file::{EditorExt, OptionsExt, ReaderExt};
use bestiary_tree::explain_wrong_key;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use zeroize::Zeroizing;

use crate::callbacks::{Callback, Ranges};
use crate::calls::{Bytes, Outcome, Signals, Watch, about};
use crate::open::Open;
use crate::options::Options;

/// The most that is done between two looks for Ctrl-C.
const PIECE: usize = 32 << 20;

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
    pub fn shared(&self) -> Outcome<SharedFile> {
        Ok(either!(&*self.get()?, reader => SharedFile::of(reader)))
    }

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
        let open = || {
            bestiary::Reader::open(&path, &options.0)
                .map_err(|error| explain_wrong_key(&path, error))
        };
        Ok(AnyReader::Local(about(&path, py.detach(open))?).into())
    }

    #[staticmethod]
    fn in_folder(py: Python<'_>, top: PathBuf, path: PathBuf, options: &Options) -> Outcome<Self> {
        let folder = about(&top, py.detach(|| Folder::open(&top, &options.0)))?;
        Ok(AnyReader::Local(about(&top.join(&path), py.detach(|| folder.open_file(&path)))?).into())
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

    /// The damaged ranges in some whole segments, each as its start and its end.
    fn gaps(&self, py: Python<'_>, start: u64, end: u64) -> Outcome<Vec<(u64, u64)>> {
        let any = self.get()?;
        let report = py.detach(|| either!(&*any, reader => reader.verify_segments(start..end)))?;
        Ok(report.gaps.into_iter().map(|gap| (gap.start, gap.end)).collect())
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
type Writing = (bestiary::Encryptor<Box<dyn Write + Send>>, Option<(AtomicFile, PathBuf)>);

#[pyclass(frozen, module = "bestiary._native")]
pub struct Encryptor(Open<Writing>);

impl Encryptor {
    fn start(
        py: Python<'_>,
        sink: impl Write + Send + 'static,
        output: Option<(AtomicFile, PathBuf)>,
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
        let output = about(
            &path,
            py.detach(|| AtomicFile::create(&path, false, overwrite, &Protected::default())),
        )?;
        let output = output.with_threads(options.0.work().threads);
        Self::start(py, output.writer(), Some((output, path)), options)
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
    #[pyo3(signature = (path, options, create = false))]
    fn new(py: Python<'_>, path: PathBuf, options: &Options, create: bool) -> Outcome<Self> {
        let (watch, options) = Watch::on(&options.0);
        let open = if create { bestiary::Editor::open_or_create } else { bestiary::Editor::open };
        Ok(Self { editor: Open::editor(about(&path, py.detach(|| open(&path, &options)))?), watch })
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

    /// Returns the version id, which changes if the log was full. If it fails and `may_retry`, the
    /// changes stay for the next try.
    fn sync(&self, py: Python<'_>, may_retry: bool) -> Outcome<String> {
        let sync = |editor: &mut bestiary::Editor| {
            let synced = editor.sync();
            if synced.is_err() && may_retry {
                drop(editor.resume());
            }
            Ok(synced.map(|()| editor.version())?)
        };
        self.watch.run(py, || Ok(self.editor.with(sync)?.to_string()))
    }

    fn rollback(&self, py: Python<'_>) -> Outcome<()> {
        self.with(py, |editor| Ok(editor.rollback()?))
    }

    fn close(&self, py: Python<'_>) {
        py.detach(|| self.editor.close());
    }
}
