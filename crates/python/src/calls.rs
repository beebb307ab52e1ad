//! What every call needs: bytes in, errors out, the GIL released and Ctrl-C heard.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use bestiary::ErrorKind;
use bestiary_base::threads::wait_for;
use bestiary_base::{Cause, Diagnosis, locked};
use pyo3::exceptions::{PyOSError, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::{PyBytes, PyMemoryView};

pyo3::import_exception!(bestiary._errors, AuthenticationError);
pyo3::import_exception!(bestiary._errors, UntrustedError);
pyo3::import_exception!(bestiary._errors, WouldLoseError);
pyo3::import_exception!(bestiary._errors, WrongKeyError);

/// How often long work looks for a signal.
const POLL: Duration = Duration::from_millis(50);

/// Any bytes-like object. All but `bytes` are copied, since they could change while the GIL is released.
pub struct Bytes(PyBackedBytes);

/// Whether a buffer of this format has the addresses of its values, and not the values. The names of a record's
/// fields stand between colons, and a `Z` with no type after it points to wide text.
fn holds_addresses(format: &str) -> bool {
    format
        .split(':')
        .step_by(2)
        .any(|codes| codes.contains(['O', 'P', 'X', 'z', '&']) || codes.ends_with('Z'))
}

impl FromPyObject<'_, '_> for Bytes {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let bytes = match object.cast::<PyBytes>() {
            Ok(bytes) => bytes.to_owned(),
            Err(_) => {
                let view = PyMemoryView::from(&object)?;
                if holds_addresses(
                    &view.getattr(intern!(object.py(), "format"))?.extract::<PyBackedStr>()?,
                ) {
                    return Err(PyTypeError::new_err("bytes are needed, not objects or pointers"));
                }
                view.call_method0("tobytes")?.cast_into()?
            }
        };
        Ok(Self(bytes.into()))
    }
}

/// The bytes of a buffer. Unlike `bytes`, it refuses a number, and objects or pointers.
#[pyfunction]
pub fn bytes_of(data: Bytes) -> PyBackedBytes {
    data.0
}

impl std::ops::Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

/// A failure on its way to Python. An exception from a callback comes back out as itself.
pub struct Raised(PyErr);

pub type Outcome<T> = Result<T, Raised>;

/// The `OSError`, or the subclass of it, for a name in Python's `errno`.
fn os_error(name: &str, message: String) -> PyErr {
    let number = Python::attach(|py| py.import("errno")?.getattr(name)?.extract::<i32>());
    number.map_or_else(|error| error, |number| PyOSError::new_err((number, message)))
}

impl From<bestiary::Error> for Raised {
    fn from(error: bestiary::Error) -> Self {
        let advice = match error.known_cause() {
            Some(Cause::FewerSlots) => Some("give the others too, or drop_slots=True"),
            Some(Cause::SharedNonce) => {
                Some("give nonce_first=True and no nonce, or random nonces=")
            }
            Some(Cause::NeedsForce) => Some("if that is what you want, give force=True"),
            _ if error.kind() == ErrorKind::Untrusted => Some("or call bestiary.trust"),
            _ => error.hint(),
        };
        let message = advice.map_or_else(|| error.to_string(), |hint| format!("{error} ({hint})"));
        Self(match error.kind() {
            ErrorKind::Io => return io::Error::from(error).into(),
            ErrorKind::InvalidInput | ErrorKind::Limit => PyValueError::new_err(message),
            ErrorKind::WrongKey => WrongKeyError::new_err(message),
            ErrorKind::Untrusted => UntrustedError::new_err(message),
            ErrorKind::WouldLose => WouldLoseError::new_err(message),
            ErrorKind::Locked => os_error("EAGAIN", message),
            _ => AuthenticationError::new_err(message),
        })
    }
}

impl From<io::Error> for Raised {
    fn from(error: io::Error) -> Self {
        if error.get_ref().is_some_and(|inner| inner.is::<bestiary::Error>()) {
            return bestiary::Error::from(error).into();
        }
        let is_python = error.get_ref().is_some_and(|inner| inner.is::<PyErr>());
        let Some(number) = error.raw_os_error() else {
            return Self(match error.kind() {
                io::ErrorKind::AlreadyExists => os_error("EEXIST", "File exists".into()),
                io::ErrorKind::NotFound if !is_python => os_error("ENOENT", error.to_string()),
                io::ErrorKind::StorageFull if !is_python => os_error("ENOSPC", error.to_string()),
                io::ErrorKind::IsADirectory => os_error("EISDIR", "Is a directory".into()),
                _ => error.into(),
            });
        };
        let text = error.to_string();
        let text = text.split(" (os error").next().unwrap_or_default().to_owned();
        // Windows has numbers of its own, from which Python works out `errno` and the subclass.
        Self(if cfg!(windows) {
            PyOSError::new_err((0, text, None::<()>, number))
        } else {
            PyOSError::new_err((number, text))
        })
    }
}

impl From<PyErr> for Raised {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Raised> for PyErr {
    fn from(raised: Raised) -> Self {
        raised.0
    }
}

/// Gives an `OSError` its file name, as Python's own have.
pub fn about<T>(path: &Path, result: Result<T, impl Into<Raised>>) -> Outcome<T> {
    result.map_err(|error| {
        let Raised(error) = error.into();
        Python::attach(|py| {
            let value = error.value(py);
            if !error.is_instance_of::<PyOSError>(py)
                || value.getattr("filename").is_ok_and(|name| !name.is_none())
            {
                return Raised(error);
            }
            let number = value
                .getattr("errno")
                .and_then(|number| number.extract::<Option<i32>>())
                .unwrap_or(None);
            let text = value
                .getattr("strerror")
                .and_then(|text| text.extract())
                .unwrap_or_else(|_| value.to_string());
            Raised(PyErr::from_type(
                error.get_type(py),
                (number, text, path.as_os_str().to_owned()),
            ))
        })
    })
}

/// A `UserWarning` about work that is done. It cannot raise, even where warnings are errors.
pub fn warn(py: Python<'_>, message: &str) {
    let warned = py
        .import("warnings")
        .and_then(|module| module.call_method1("warn", (message, py.None(), 2)));
    if let Err(error) = warned {
        error.write_unraisable(py, None);
    }
}

/// Passes on a warning of the library's, from whichever thread.
pub fn warn_of_file(path: &Path, message: &str) {
    let about = if path.as_os_str().is_empty() { String::new() } else { format!("{path:?}: ") };
    Python::try_attach(|py| warn(py, &format!("{about}{message}")));
}

/// Runs `work` on `len` bytes, without the GIL unless it is too little to be worth that.
pub fn sized<T: Send>(py: Python<'_>, len: usize, work: impl FnOnce() -> T + Send) -> T {
    if len < 2048 { work() } else { py.detach(work) }
}

/// Looks for Ctrl-C between pieces of work, seldom enough not to queue for the GIL.
pub struct Signals(Instant);

impl Signals {
    pub fn new() -> Self {
        Self(Instant::now())
    }

    pub fn check(&mut self) -> PyResult<()> {
        if self.0.elapsed() < POLL {
            return Ok(());
        }
        Python::attach(|py| py.check_signals()).map(|()| self.0 = Instant::now())
    }
}

/// Lets Ctrl-C end the library's waits for a lock and for Argon2id.
pub fn hear_signals() -> io::Result<()> {
    Python::try_attach(|py| py.check_signals()).unwrap_or(Ok(())).map_err(io::Error::other)
}

/// Waits without the GIL for a result, calling `tick` with it now and then.
fn wait<T: Send>(
    py: Python<'_>,
    result: &Mutex<mpsc::Receiver<T>>,
    tick: impl Fn(Python<'_>) -> PyResult<()> + Sync,
) -> PyResult<T> {
    let poll = || Python::attach(|py| py.check_signals().and_then(|()| tick(py)));
    let value = py.detach(|| wait_for(&locked(result), poll))?;
    value.ok_or_else(|| pyo3::panic::PanicException::new_err("a worker thread panicked"))
}

/// Runs work that cannot be cut into pieces on another thread, which Ctrl-C leaves to finish unseen.
pub fn abandonable<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce() -> Outcome<T> + Send + 'static,
) -> Outcome<T> {
    Watch::default().run_owned(py, |_| Ok(()), work)
}

/// What a job on other threads shares with the Python thread that waits for it.
#[derive(Default)]
pub struct Watch {
    progress: Mutex<(u64, Option<u64>)>,
    cancelled: AtomicBool,
}

impl Watch {
    /// A watch, and `options` with a hook that reports to it.
    pub fn on(options: &bestiary::Options) -> (Arc<Self>, bestiary::Options) {
        let watch = Arc::new(Self::default());
        let (reporter, waiter, caller) =
            (watch.clone(), watch.clone(), std::thread::current().id());
        let report = move |done, total| reporter.report(done, total);
        let poll = move || {
            if std::thread::current().id() == caller { hear_signals() } else { waiter.check() }
        };
        (watch, options.clone().progress(report).while_waiting(poll))
    }

    /// Notes the job's progress, and fails if it has been cancelled.
    pub fn report(&self, done: u64, total: Option<u64>) -> io::Result<()> {
        *locked(&self.progress) = (done, total);
        self.check()
    }

    fn check(&self) -> io::Result<()> {
        if self.cancelled.load(Ordering::Relaxed) {
            Err(io::Error::other("cancelled"))
        } else {
            Ok(())
        }
    }

    pub fn progress(&self) -> (u64, Option<u64>) {
        *locked(&self.progress)
    }

    fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// Runs `work` on another thread. Python hears signals only on its main one, so this one stays free
    /// to listen. At an exception, `work` is stopped and waited for.
    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce() -> Outcome<T> + Send,
    ) -> Outcome<T> {
        self.run_reporting(py, None, work)
    }

    /// Like [`run`](Self::run), and calls `progress(done, total)` now and then on this thread.
    pub fn run_reporting<T: Send>(
        &self,
        py: Python<'_>,
        progress: Option<Bound<'_, PyAny>>,
        work: impl FnOnce() -> Outcome<T> + Send,
    ) -> Outcome<T> {
        self.run_to_the_end(py, progress, work).map_err(|(stop, _)| stop)?
    }

    /// For a change of keys. If that succeeds in spite of an exception, the exception becomes a warning:
    /// a caller who saw a failure might throw the new key away.
    pub fn run_shielded<T: Send>(
        &self,
        py: Python<'_>,
        progress: Option<Bound<'_, PyAny>>,
        work: impl FnOnce() -> Outcome<T> + Send,
    ) -> Outcome<T> {
        self.run_to_the_end(py, progress, work).unwrap_or_else(|(stop, late)| {
            let Some(value) = late else { return Err(stop.into()) };
            warn(
                py,
                &format!(
                    "the change was complete before {} could stop it",
                    stop.get_type(py).name()?
                ),
            );
            Ok(value)
        })
    }

    /// Returns the work's outcome; or the exception that stopped it, and its value if it succeeded even so.
    fn run_to_the_end<T: Send>(
        &self,
        py: Python<'_>,
        progress: Option<Bound<'_, PyAny>>,
        work: impl FnOnce() -> Outcome<T> + Send,
    ) -> Result<Outcome<T>, (PyErr, Option<T>)> {
        let progress = progress.map(Bound::unbind);
        let tick = |py: Python<'_>| {
            progress.iter().try_for_each(|call| call.call1(py, self.progress()).map(drop))
        };
        std::thread::scope(|scope| {
            let (done, result) = mpsc::channel();
            let result = Mutex::new(result);
            let thread = std::thread::Builder::new()
                .spawn_scoped(scope, move || drop(done.send(work())))
                .map_err(|error| (error.into(), None))?;
            wait(py, &result, tick).map_err(|stop| {
                self.cancel();
                drop(py.detach(|| thread.join()));
                // An open file keeps its watch, and may be used again.
                self.cancelled.store(false, Ordering::Relaxed);
                (stop, locked(&result).try_recv().ok().and_then(Result::ok))
            })
        })
    }

    /// Like [`run`](Self::run), for work that owns its data and may be stuck on a pipe, and so is not
    /// waited for. `tick` is called now and then on this thread.
    pub fn run_owned<T: Send + 'static>(
        &self,
        py: Python<'_>,
        tick: impl Fn(Python<'_>) -> PyResult<()> + Sync,
        work: impl FnOnce() -> Outcome<T> + Send + 'static,
    ) -> Outcome<T> {
        let (done, result) = mpsc::channel();
        std::thread::Builder::new().spawn(move || drop(done.send(work())))?;
        wait(py, &Mutex::new(result), tick).inspect_err(|_| self.cancel())?
    }
}
