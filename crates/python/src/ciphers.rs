//! The catalogue's bare ciphers.

use std::sync::{Arc, Mutex};

use bestiary::catalog::{self, Algorithm, Lengths, Padding};
use bestiary_base::locked;
use bestiary_catalog::AlgorithmExt;
use bestiary_catalog::Named;
use bestiary_catalog::keyed::{self, Aead, Keyed, Message};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::{PyBytes, PyDict};
use zeroize::Zeroizing;

use crate::calls::{Bytes, Outcome, Signals, abandonable, sized};
use crate::parameters::Keywords;
use crate::pi::CommonState;

/// About how much is copied and ciphered at a time, which keeps it in cache.
const PIECE: usize = 128 << 10;

#[pyfunction]
pub fn algorithms(py: Python<'_>) -> PyResult<Vec<Bound<'_, PyDict>>> {
    let describe = |a: &Algorithm| {
        let (entry, lengths) = (PyDict::new(py), |l: Lengths| (l.min, l.max, l.step, l.usual));
        entry.set_item("name", a.name())?;
        entry.set_item("kind", a.kind().to_string())?;
        entry.set_item("key_bytes", a.key_lengths().map(lengths))?;
        entry.set_item("nonce_bytes", a.nonce_lengths().map(lengths))?;
        entry.set_item("tag_bytes", a.tag_len())?;
        entry.set_item("standing", a.standing().to_string())?;
        entry.set_item("caveat", a.caveat())?;
        entry.set_item("backend", a.backend())?;
        entry.set_item("constant_time", a.is_constant_time()).map(|()| entry)
    };
    catalog::all().iter().map(describe).collect()
}

#[pyfunction]
pub fn padding_suffix(padding: &str, len: usize) -> Outcome<&'static [u8]> {
    Ok(Padding::from_name(padding)?.suffix(len).map_err(bestiary::Error::from)?)
}

#[pyfunction]
pub fn unpadded_len(padding: &str, data: Bytes) -> Outcome<usize> {
    let stripped = Padding::from_name(padding)?.strip(&data);
    Ok(stripped.map_err(|error| PyValueError::new_err(error.to_string()))?.len())
}

/// An algorithm after its key set-up.
#[pyclass(frozen, module = "bestiary._native")]
pub struct Cipher {
    digest: Mutex<Option<Box<dyn keyed::Digest>>>,
    aead: Option<Arc<dyn Aead>>,
    plain: Option<Box<dyn keyed::Starter>>,
    /// The bytes that go between two looks for Ctrl-C.
    piece: usize,
}

/// Whether `len` bytes take long enough, in one go, that Ctrl-C must be able to end the wait.
fn is_long(aead: &dyn Aead, len: usize) -> bool {
    len >= if aead.is_serial() { 8 << 20 } else { 256 << 20 }
}

fn message<'a>(nonce: &'a Option<Bytes>, aad: &'a Option<Bytes>) -> Message<'a> {
    Message { nonce: nonce.as_deref(), aad: aad.as_deref().unwrap_or_default() }
}

fn wrong_kind() -> PyErr {
    PyTypeError::new_err("this algorithm is not of the kind that this call needs")
}

type Opened<'py> = (Bound<'py, PyBytes>, Option<Vec<u8>>);

#[pymethods]
impl Cipher {
    #[new]
    #[pyo3(signature = (name, key, **keywords))]
    fn new(name: &str, key: Option<Bytes>, keywords: Option<&Bound<'_, PyDict>>) -> Outcome<Self> {
        let keywords = Keywords::read(key, keywords)?;
        let p = keywords.parameters();
        let piece = if p.threads > 1 { 16 << 20 } else { PIECE };
        let mut cipher = Self { digest: Mutex::default(), aead: None, plain: None, piece };
        match catalog::find(name)?.keyed(&p)? {
            Keyed::Aead(aead) => cipher.aead = Some(aead.into()),
            Keyed::Plain(plain) => cipher.plain = Some(plain),
            Keyed::Digest(digest) => *locked(&cipher.digest) = Some(digest),
        }
        Ok(cipher)
    }

    #[getter]
    fn smn_len(&self) -> PyResult<usize> {
        Ok(self.aead.as_ref().ok_or_else(wrong_kind)?.smn_len())
    }

    fn seal<'py>(
        &self,
        py: Python<'py>,
        nonce: Option<Bytes>,
        data: Bytes,
        aad: Option<Bytes>,
        smn: Option<Bytes>,
    ) -> Outcome<Bound<'py, PyBytes>> {
        let (aead, piece) = (self.aead.clone().ok_or_else(wrong_kind)?, self.piece);
        let long = aead.needs_whole() && is_long(&*aead, data.len());
        let sealed = fill(py, aead.sealed_len(smn.as_deref(), &data), long, move |output| {
            let (inputs, mut signals) = ((message(&nonce, &aad), smn.as_deref()), Signals::new());
            aead.seal_into(inputs, &data, output, piece, || Ok(signals.check()?))
        });
        sealed.map(|(bytes, ())| bytes)
    }

    /// Returns the plaintext, and the SMN if there is one.
    fn open<'py>(
        &self,
        py: Python<'py>,
        nonce: Option<Bytes>,
        data: Bytes,
        aad: Option<Bytes>,
        with_smn: bool,
    ) -> Outcome<Opened<'py>> {
        let aead = self.aead.clone().ok_or_else(wrong_kind)?;
        let parts = aead.split(&data, with_smn)?;
        let len = parts.body.len();
        fill(py, len, is_long(&*aead, len), move |output| {
            output.copy_from_slice(&data[parts.body.clone()]);
            Ok(parts.open(&*aead, message(&nonce, &aad), output)?.map(|smn| smn.to_vec()))
        })
    }

    fn common_state(
        &self,
        py: Python<'_>,
        nonce: Option<Bytes>,
        aad: Option<Bytes>,
    ) -> Outcome<CommonState> {
        let (cipher, message) = (self.aead.clone().ok_or_else(wrong_kind)?, message(&nonce, &aad));
        let state = sized(py, message.aad.len(), || cipher.common_state(message))?;
        Ok(CommonState { state: state.ok_or_else(wrong_kind)?, cipher })
    }

    /// Starts a message without a tag. For Phelix, that is its keystream.
    fn start(&self, nonce: Option<Bytes>, decrypt: bool) -> Outcome<Transform> {
        let started = match (&self.plain, &self.aead) {
            (Some(plain), _) => Some(plain.start(nonce.as_deref(), decrypt)?),
            (_, Some(aead)) => aead.as_keystream(nonce.as_deref())?,
            _ => None,
        };
        Ok(Transform(Mutex::new(Some(started.ok_or_else(wrong_kind)?))))
    }

    /// Phelix takes a nonce. For any other algorithm, this can be called once.
    #[pyo3(signature = (data, nonce=None))]
    fn digest(&self, py: Python<'_>, data: Bytes, nonce: Option<Bytes>) -> Outcome<Vec<u8>> {
        let digest = match &self.aead {
            Some(aead) => aead.as_mac(message(&nonce, &None))?,
            None => locked(&self.digest).take(),
        };
        let (mut digest, mut signals) = (digest.ok_or_else(wrong_kind)?, Signals::new());
        sized(py, data.len(), || {
            for piece in data.chunks(PIECE) {
                digest.update(piece)?;
                signals.check()?;
            }
            Ok(digest.finish())
        })
    }
}

/// New `bytes`, written in place; or if the work is `long` and cannot look for Ctrl-C itself, written
/// aside by a thread that can be abandoned.
fn fill<'py, T: Default + Send + 'static>(
    py: Python<'py>,
    len: usize,
    long: bool,
    work: impl FnOnce(&mut [u8]) -> Outcome<T> + Send + 'static,
) -> Outcome<(Bound<'py, PyBytes>, T)> {
    if !long {
        let mut result = T::default();
        let bytes = PyBytes::new_with(py, len, |output| {
            result = sized(py, len, || work(output))?;
            Ok(())
        })?;
        return Ok((bytes, result));
    }
    let (aside, result) = abandonable(py, move || {
        let mut output = Zeroizing::new(vec![0; len]);
        work(&mut output).map(|result| (output, result))
    })?;
    Ok((PyBytes::new(py, &aside), result))
}

/// A message being encrypted or decrypted. It is gone once a call has been interrupted.
#[pyclass(frozen, module = "bestiary._native")]
pub struct Transform(Mutex<Option<Box<dyn keyed::Transform>>>);

#[pymethods]
impl Transform {
    /// With `whole_units`, refuses other data before anything changes.
    fn apply<'py>(
        &self,
        py: Python<'py>,
        data: Bytes,
        whole_units: bool,
    ) -> Outcome<Bound<'py, PyBytes>> {
        let mut slot =
            self.0.lock_py_attached(py).unwrap_or_else(std::sync::PoisonError::into_inner);
        let lost =
            || PyValueError::new_err("an earlier call failed, so the cipher has lost its place");
        let unit = slot.as_ref().ok_or_else(lost)?.unit();
        if whole_units && !data.len().is_multiple_of(unit) {
            return Err(PyValueError::new_err(format!(
                "the data ends in a partial block: it must be a multiple of {unit} bytes"
            ))
            .into());
        }
        let mut transform = slot.take().ok_or_else(lost)?;
        let output = PyBytes::new_with(py, data.len(), |output| {
            Ok(sized(py, data.len(), || -> Outcome<()> {
                let mut signals = Signals::new();
                transform.apply_into(&data, output, PIECE, || Ok(signals.check()?))
            })?)
        })?;
        *slot = Some(transform);
        Ok(output)
    }
}
