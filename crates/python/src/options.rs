//! Credentials and settings.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bestiary::{Credential, Identity, Key, Recipient};
use bestiary_file::secret_text::check_file_name;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::calls::{Bytes, Outcome, about, hear_signals, warn_of_file};

/// A passphrase, which remembers what it has stretched.
#[pyclass(frozen, module = "bestiary._native")]
pub struct Passphrase(bestiary::Passphrase);

#[pymethods]
impl Passphrase {
    #[new]
    fn new(text: &Bound<'_, PyString>) -> Outcome<Self> {
        // Python's own error for a lone surrogate would carry the passphrase.
        let not_unicode = |_| PyValueError::new_err("the passphrase is not Unicode text");
        Ok(Self(bestiary::Passphrase::new(text.to_str().map_err(not_unicode)?)?))
    }
}

/// Reads a credential's file. If a secret was given in place of its name, that is not repeated.
fn read<'a, T: Send>(
    py: Python<'_>,
    path: &'a Path,
    reader: fn(&'a Path) -> bestiary::Result<T>,
) -> Outcome<T> {
    check_file_name(path)?;
    about(path, py.detach(|| reader(path)))
}

/// Built up by the Python package, one credential or setting at a time. The credentials are also kept
/// as a list, for when they are to be new slots.
#[pyclass(frozen, module = "bestiary._native")]
pub struct Options(pub bestiary::Options, pub Vec<Credential>);

impl Options {
    fn with<C: Into<Credential>>(&self, credentials: impl IntoIterator<Item = C>) -> Self {
        let more = Vec::from_iter(credentials.into_iter().map(C::into));
        let options = more.iter().cloned().fold(self.0.clone(), bestiary::Options::credential);
        Self(options, [&self.1[..], &more].concat())
    }

    fn changed(&self, change: impl FnOnce(bestiary::Options) -> bestiary::Options) -> Self {
        Self(change(self.0.clone()), self.1.clone())
    }
}

#[pymethods]
impl Options {
    #[new]
    fn new(
        cipher: Option<&str>,
        context: Option<String>,
        expect_version: Option<&str>,
    ) -> Outcome<Self> {
        use bestiary::Options;
        let options = Options::new().while_waiting(hear_signals).on_warning(warn_of_file);
        let options = context.into_iter().fold(options, Options::context);
        let options = cipher.map(str::parse).transpose()?.into_iter().fold(options, Options::suite);
        let version = expect_version.map(str::parse).transpose()?;
        Ok(Self(version.into_iter().fold(options, Options::expect_version), Vec::new()))
    }

    fn threads(&self, threads: usize) -> Self {
        self.changed(|options| options.threads(threads))
    }

    fn max_argon2_memory(&self, bytes: u64) -> Self {
        let kib = u32::try_from(bytes / 1024).unwrap_or(u32::MAX);
        self.changed(|options| options.max_argon2_memory(kib))
    }

    fn max_argon2_passes(&self, passes: u32) -> Self {
        self.changed(|options| options.max_argon2_passes(passes))
    }

    fn lock_timeout(&self, seconds: f64) -> PyResult<Self> {
        if seconds.is_nan() || seconds < 0.0 {
            return Err(PyValueError::new_err("lock_timeout is a number of seconds, 0 or more"));
        }
        let timeout = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
        Ok(self.changed(|options| options.lock_timeout(timeout)))
    }

    fn key(&self, key: Bytes) -> Outcome<Self> {
        Ok(self.with([Key::from_bytes(&key)?]))
    }

    fn key_text(&self, text: &str) -> Outcome<Self> {
        Ok(self.with([text.parse::<Key>()?]))
    }

    fn key_file(&self, py: Python<'_>, path: PathBuf) -> Outcome<Self> {
        Ok(self.with([read(py, &path, Key::read_file)?]))
    }

    fn passphrase(&self, passphrase: &Passphrase) -> Self {
        self.with([passphrase.0.clone()])
    }

    fn recipient(&self, text: &str) -> Outcome<Self> {
        Ok(self.with([text.trim().parse::<Recipient>()?]))
    }

    fn recipients_file(&self, py: Python<'_>, path: PathBuf) -> Outcome<Self> {
        Ok(self.with(read(py, &path, Recipient::read_file)?))
    }

    fn identity(&self, text: &str) -> Outcome<Self> {
        Ok(self.with([text.trim().parse::<Identity>()?]))
    }

    fn identities_file(&self, py: Python<'_>, path: PathBuf) -> Outcome<Self> {
        Ok(self.with(read(py, &path, Identity::read_file)?))
    }
}
