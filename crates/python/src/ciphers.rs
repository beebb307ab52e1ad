//! The catalogue's bare ciphers.

use std::sync::{Arc, Mutex};

use bestiary::catalog::{self, Algorithm, Lengths, Padding, Parameters};
use bestiary::internal::{self, Aead, Keyed, Message};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::{PyBytes, PyDict};
use zeroize::Zeroizing;

use crate::calls::{Bytes, Outcome, Signals, abandonable, locked, sized};

/// About how much is copied and ciphered at a time, which keeps it in cache.
const PIECE: usize = 128 << 10;

/// Copies `input` to `output` and passes it to `each` in multiples of `unit`, listening for Ctrl-C.
/// Returns the rest, copied too, which is at least a block if the input is.
fn in_pieces<'a>(
    mut input: &[u8],
    mut output: &'a mut [u8],
    step: usize,
    mut each: impl FnMut(&mut [u8]) -> bestiary::Result<()>,
) -> Outcome<&'a mut [u8]> {
    let mut signals = Signals::new();
    while input.len().saturating_sub(16) >= step {
        let piece = output.split_off_mut(..step).expect("the output is as long as the input");
        piece.copy_from_slice(input.split_off(..step).expect("the input was measured"));
        each(piece)?;
        signals.check()?;
    }
    output.copy_from_slice(input);
    Ok(output)
}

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
pub fn pkcs7_suffix(len: usize) -> Outcome<&'static [u8]> {
    Ok(Padding::Pkcs7.suffix(len).map_err(bestiary::Error::from)?)
}

#[pyfunction]
pub fn pkcs7_unpadded_len(data: Bytes) -> PyResult<usize> {
    Padding::Pkcs7
        .strip(&data)
        .map(<[u8]>::len)
        .map_err(|error| PyValueError::new_err(error.to_string()))
}

/// An algorithm after its key set-up.
#[pyclass(frozen, module = "bestiary._native")]
pub struct Cipher {
    digest: Mutex<Option<Box<dyn internal::Digest>>>,
    aead: Option<Arc<dyn Aead>>,
    plain: Option<Box<dyn internal::Starter>>,
    /// The bytes that go between two looks for Ctrl-C.
    piece: usize,
    /// From this length on, work that cannot be cut into pieces takes long enough to be interrupted.
    long: usize,
}

fn wrong_kind() -> PyErr {
    PyTypeError::new_err("this algorithm is not of the kind that this call needs")
}

type Opened<'py> = (Bound<'py, PyBytes>, Option<Vec<u8>>);

#[pymethods]
impl Cipher {
    #[new]
    #[pyo3(signature = (name, key, *, nonce=None, family_key=None, tag_bits=None, rounds=None, width=None, keying=None, sector_size=None, threads=1))]
    #[allow(clippy::too_many_arguments)]
    fn new(
        name: &str,
        key: Option<Bytes>,
        nonce: Option<Bytes>,
        family_key: Option<Bytes>,
        tag_bits: Option<i64>,
        rounds: Option<i64>,
        width: Option<i64>,
        keying: Option<&str>,
        sector_size: Option<i64>,
        threads: usize,
    ) -> Outcome<Self> {
        let count = |n: Option<i64>| {
            n.map(usize::try_from)
                .transpose()
                .map_err(|_| PyValueError::new_err("a size or a count cannot be negative"))
        };
        let mut p = Parameters::default();
        (p.key, p.nonce, p.family_key) = (key.as_deref(), nonce.as_deref(), family_key.as_deref());
        (p.tag_bits, p.rounds, p.width, p.sector_size) =
            (count(tag_bits)?, count(rounds)?, count(width)?, count(sector_size)?);
        (p.keying, p.threads) = (keying.map(str::parse).transpose()?, threads);
        let serial = ["twofish-eax", "twofish-siv"].contains(&name);
        let (piece, long) =
            (if threads > 1 { 16 << 20 } else { PIECE }, if serial { 8 << 20 } else { 256 << 20 });
        let mut cipher = Self { digest: Mutex::default(), aead: None, plain: None, piece, long };
        match catalog::find(name)?.keyed(&p)? {
            Keyed::Aead(aead) => cipher.aead = Some(aead.into()),
            Keyed::Plain(plain) => cipher.plain = Some(plain),
            Keyed::Digest(digest) => *locked(&cipher.digest) = Some(digest),
        }
        Ok(cipher)
    }

    #[getter]
    fn tag_len(&self) -> PyResult<usize> {
        Ok(self.aead.as_ref().ok_or_else(wrong_kind)?.tag_len())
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
        let len = smn.as_deref().map_or(0, <[u8]>::len) + data.len() + aead.tag_len();
        let long = aead.is_tag_first() && data.len() >= self.long;
        fill(py, len, long, move |output| {
            let (c0, rest) = output.split_at_mut(smn.as_deref().map_or(0, <[u8]>::len));
            c0.copy_from_slice(smn.as_deref().unwrap_or_default());
            let (body, tag) = match rest.split_at_mut(if aead.is_tag_first() {
                aead.tag_len()
            } else {
                data.len()
            }) {
                (tag, body) if aead.is_tag_first() => (body, tag),
                parts => parts,
            };
            let message =
                Message { nonce: nonce.as_deref(), aad: aad.as_deref().unwrap_or_default() };
            let c0 = smn.is_some().then_some(c0);
            if data.len() <= piece {
                body.copy_from_slice(&data);
                return Ok(aead.seal(message, c0, body, tag)?);
            }
            let mut sealer = aead.sealer(message, c0)?;
            let last = in_pieces(&data, body, piece.next_multiple_of(sealer.unit()), |piece| {
                sealer.update(piece)
            })?;
            Ok(sealer.finish(last, tag)?)
        })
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
        let [c0, body, tag] = aead.parts(data.len(), with_smn)?;
        let smn = with_smn.then(|| Arc::new(Mutex::new(data[c0].to_vec())));
        let shared = smn.clone();
        let plaintext = fill(py, body.len(), body.len() >= self.long, move |output| {
            output.copy_from_slice(&data[body]);
            let message =
                Message { nonce: nonce.as_deref(), aad: aad.as_deref().unwrap_or_default() };
            let mut smn = shared.as_deref().map(locked);
            Ok(aead.open(message, smn.as_mut().map(|smn| &mut smn[..]), output, &data[tag])?)
        })?;
        Ok((plaintext, smn.map(|smn| std::mem::take(&mut *locked(&smn)))))
    }

    fn start(&self, nonce: Option<Bytes>, decrypt: bool) -> Outcome<Transform> {
        Ok(Transform(Mutex::new(Some(
            self.plain.as_ref().ok_or_else(wrong_kind)?.start(nonce.as_deref(), decrypt)?,
        ))))
    }

    /// Can be called once.
    fn digest(&self, py: Python<'_>, data: Bytes) -> Outcome<Vec<u8>> {
        let (mut digest, mut signals) =
            (locked(&self.digest).take().ok_or_else(wrong_kind)?, Signals::new());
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
fn fill<'py>(
    py: Python<'py>,
    len: usize,
    long: bool,
    work: impl FnOnce(&mut [u8]) -> Outcome<()> + Send + 'static,
) -> Outcome<Bound<'py, PyBytes>> {
    if !long {
        return Ok(PyBytes::new_with(py, len, |output| Ok(sized(py, len, || work(output))?))?);
    }
    let aside = abandonable(py, move || {
        let mut output = Zeroizing::new(vec![0; len]);
        work(&mut output).map(|()| output)
    })?;
    Ok(PyBytes::new(py, &aside))
}

/// A message being encrypted or decrypted. It is gone once a call has been interrupted.
#[pyclass(frozen, module = "bestiary._native")]
pub struct Transform(Mutex<Option<Box<dyn internal::Transform>>>);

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
                let last = in_pieces(&data, output, PIECE.next_multiple_of(unit), |piece| {
                    transform.apply(piece)
                })?;
                Ok(transform.apply(last)?)
            })?)
        })?;
        *slot = Some(transform);
        Ok(output)
    }
}
