//! A bare cipher's parameters, from Python's keyword arguments.

use bestiary::catalog::Parameters;
use bestiary_catalog::Named;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::calls::{Bytes, Outcome};

/// [`Parameters`], with the bytes that they borrow.
#[derive(Default)]
pub struct Keywords {
    key: Option<Bytes>,
    nonce: Option<Bytes>,
    aad: Option<Bytes>,
    smn: Option<Bytes>,
    family_key: Option<Bytes>,
    rest: Parameters<'static>,
}

fn count<T: TryFrom<i64>>(value: &Bound<'_, PyAny>) -> PyResult<T> {
    let negative = |_| PyValueError::new_err("a size or a count cannot be negative");
    value.extract::<i64>()?.try_into().map_err(negative)
}

fn named<T: Named>(value: &Bound<'_, PyAny>) -> Outcome<Option<T>> {
    Ok(Some(T::from_name(&value.extract::<String>()?)?))
}

impl Keywords {
    /// A value of None counts as not given.
    pub fn read(key: Option<Bytes>, given: Option<&Bound<'_, PyDict>>) -> Outcome<Self> {
        let mut all = Self { key, ..Self::default() };
        for (name, value) in given.into_iter().flatten() {
            let (p, is_given) = (&mut all.rest, !value.is_none());
            let optional = || is_given.then(|| count(&value)).transpose();
            match &*name.extract::<String>()? {
                "nonce" => all.nonce = value.extract()?,
                "aad" => all.aad = value.extract()?,
                "smn" => all.smn = value.extract()?,
                "family_key" => all.family_key = value.extract()?,
                "nonce_first" => p.nonce_first = value.is_truthy()?,
                "tag_bits" => p.tag_bits = optional()?,
                "rounds" => p.rounds = optional()?,
                "width" => p.width = optional()?,
                "sector_size" => p.sector_size = optional()?,
                "tweak_step" => p.tweak_step = optional()?.map(|step| step as u64),
                "threads" => p.threads = value.extract()?,
                "keying" | "encoding" | "padding" | "short_block" | "counter" if !is_given => {}
                "keying" => p.keying = named(&value)?,
                "encoding" => p.encoding = named(&value)?,
                "padding" => p.padding = named(&value)?,
                "short_block" => p.short_block = named(&value)?,
                "counter" => p.counter = named(&value)?,
                other => {
                    return Err(PyTypeError::new_err(format!(
                        "unexpected keyword argument {other:?}"
                    ))
                    .into());
                }
            }
        }
        Ok(all)
    }

    pub fn parameters(&self) -> Parameters<'_> {
        let mut p = self.rest;
        [p.key, p.nonce, p.aad, p.smn, p.family_key] =
            [&self.key, &self.nonce, &self.aad, &self.smn, &self.family_key].map(Option::as_deref);
        p
    }
}
