//! Many messages through a bare cipher, under one key.

use std::io::Write;

use bestiary::catalog;
use bestiary_base::Diagnosis;
use bestiary_base::buffer::Buffer;
use bestiary_catalog::many::Many;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyFloat, PyList, PyString};

use crate::calls::{Bytes, Outcome, sized, warn};
use crate::parameters::Keywords;

/// So many values are taken from Python at a time, between two looks for Ctrl-C.
const TURN: usize = 4096;

/// Appends the bytes of a value. None has none, and nor have pandas' marks for a missing one.
fn append(value: &Bound<'_, PyAny>, bytes: &mut Buffer) -> PyResult<()> {
    if let Ok(text) = value.cast::<PyString>() {
        // Python's own error would carry the text.
        let not_unicode = |_| PyValueError::new_err("the text is not Unicode; give its bytes");
        return Ok(bytes.write_all(text.to_cow().map_err(not_unicode)?.as_bytes())?);
    }
    if value.is_none() {
        return Ok(());
    }
    // Each of numpy's scalars has a buffer too, which holds no text.
    let is_scalar = || match value.getattr_opt("ndim")? {
        Some(axes) => axes.eq(0),
        None => Ok(value.is_instance_of::<PyFloat>()),
    };
    if !value.is_instance_of::<PyBytes>() && is_scalar()? {
        // Only NaN and NaT differ from themselves.
        return match value.ne(value)? {
            true => Ok(()),
            false => Err(PyTypeError::new_err("a value must be bytes or text, not a number")),
        };
    }
    match value.extract::<Bytes>() {
        Err(_) if ["NAType", "NaTType"].contains(&&*value.get_type().name()?.to_cow()?) => Ok(()),
        found => Ok(bytes.write_all(&found?)?),
    }
}

/// The results, in a list like `values`. `nonces` is as long as that.
#[pyfunction]
#[pyo3(signature = (name, decrypt, key, values, nonces, **keywords))]
pub fn raw_many<'py>(
    name: &str,
    decrypt: bool,
    key: Bytes,
    values: Vec<Bound<'py, PyAny>>,
    nonces: Option<Vec<Bound<'py, PyAny>>>,
    keywords: Option<&Bound<'py, PyDict>>,
    py: Python<'py>,
) -> Outcome<Bound<'py, PyList>> {
    let (algorithm, keywords) = (catalog::find(name)?, Keywords::read(Some(key), keywords)?);
    let (p, results) = (keywords.parameters(), PyList::empty(py));
    let usual = vec![0; algorithm.nonce_lengths().map_or(0, |lengths| lengths.usual)];
    let mut many = Many::new(algorithm, &p, decrypt, nonces.as_ref().map(|_| &usual[..]))?;
    if !decrypt {
        algorithm.warnings_to_encrypt_many(&p).iter().for_each(|warning| warn(py, warning));
    }
    let (mut input, mut output) = (Buffer::default(), Buffer::default());
    for (turn, values) in values.chunks(TURN).enumerate() {
        py.check_signals()?;
        let (first, mut rows, mut ends) = (turn * TURN, Vec::new(), vec![0]);
        input.resize(0);
        output.resize(0);
        for (i, value) in (first..).zip(values) {
            let start = input.len();
            append(value, &mut input)?;
            let end = input.len();
            nonces.as_ref().map(|nonces| append(&nonces[i], &mut input)).transpose()?;
            rows.push((start..end, nonces.is_some().then(|| end..input.len())));
        }
        sized(py, input.len(), || {
            let mut each = |result: bestiary::Result<&[u8]>| {
                let within = |error: bestiary::Error| {
                    error.within(&format!("value {}", first + ends.len() - 1))
                };
                output.write_all(result.map_err(within)?)?;
                ends.push(output.len());
                Ok(())
            };
            for (value, nonce) in rows.iter().cloned() {
                many.push(nonce.map(|nonce| &input[nonce]), &input[value], &mut each)?;
            }
            many.flush(&mut each)
        })?;
        for ((value, (given, _)), ends) in values.iter().zip(rows).zip(ends.windows(2)) {
            match given.is_empty() {
                true => results.append(value),
                false => results.append(PyBytes::new(py, &output[ends[0]..ends[1]])),
            }?;
        }
    }
    Ok(results)
}
