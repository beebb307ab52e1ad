//! A whole message through a bare cipher, and finding out which cipher that is.

use std::io::{self, Read};

use bestiary::{Error, catalog};
use bestiary_base::buffer::Buffer;
use bestiary_catalog::identify::{self, Columnar, Given, Iv, Reading};
use bestiary_catalog::in_memory::{self, Fill};
use bestiary_catalog::{Encoding, Named};
use bestiary_file::OptionsExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use crate::calls::{Bytes, Outcome, Raised, Signals, abandonable, sized, warn};
use crate::parameters::Keywords;

/// A shorter message is done before another thread would have begun.
const WORTH_THREADS: usize = 1 << 20;

/// Bytes that look for Ctrl-C as they are read.
struct Interruptible<'a>(&'a [u8], Signals);

impl Read for Interruptible<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.check().map_err(io::Error::other)?;
        self.0.read(buffer)
    }
}

#[pyfunction]
#[pyo3(signature = (name, decrypt, key, data, **keywords))]
pub fn raw<'py>(
    py: Python<'py>,
    name: &str,
    decrypt: bool,
    key: Bytes,
    data: Bytes,
    keywords: Option<&Bound<'_, PyDict>>,
) -> Outcome<Bound<'py, PyBytes>> {
    let (algorithm, keywords) = (catalog::find(name)?, Keywords::read(Some(key), keywords)?);
    let mut p = keywords.parameters();
    if p.threads == 0 && data.len() >= WORTH_THREADS {
        p.threads = bestiary::Options::new().work().threads;
    }
    if decrypt
        && p.encoding.is_none()
        && let Some(name) = Encoding::guess(&data).map(Named::name)
    {
        warn(py, &format!("the ciphertext looks like text; try encoding={name:?}"));
    }
    const HINT: &str = "decrypt_many takes its lines, each as a message of its own";
    match decrypt.then(|| identify::columnar(algorithm, &p, &data)) {
        None | Some(Columnar::No) => {}
        Some(Columnar::Perhaps) => warn(py, &format!("the data may be a column of values; {HINT}")),
        Some(Columnar::Surely) => {
            return Err(Error::invalid("the data is a column of values").with_hint(HINT).into());
        }
    }
    if p.encoding.is_none() {
        let into_bytes = |len, fill: Fill<'_>| {
            let mut signals = Signals::new();
            let mut proceed = move || Ok(signals.check().map_err(io::Error::other)?);
            let fill = |output: &mut [u8]| {
                Ok(sized(py, len, || fill(output, &mut proceed)).map_err(Raised::from)?)
            };
            Ok(PyBytes::new_with(py, len, fill).map_err(io::Error::other)?)
        };
        return Ok(match decrypt {
            true => in_memory::decrypt(algorithm, &p, &data, into_bytes),
            false => in_memory::encrypt(algorithm, &p, &data, into_bytes),
        }?);
    }
    let (input, mut output) = (Interruptible(&data, Signals::new()), Buffer::default());
    py.detach(|| match decrypt {
        true => algorithm.decrypt(&p, input, &mut output).map(drop),
        false => algorithm.encrypt(&p, input, &mut output),
    })?;
    Ok(PyBytes::new(py, &output))
}

/// A key or an IV as text, and as the bytes that it spells if it is hex.
type Either = (Bytes, Option<Bytes>);

/// The algorithm, whether the key is hex, the IV's place and length, the other choices, the reasons, and whether
/// it is for a column.
type Candidate =
    (&'static str, bool, (&'static str, usize), Vec<(&'static str, String)>, Vec<String>, bool);

#[pyfunction(name = "identify")]
pub fn identify_ciphertext(
    py: Python<'_>,
    data: Bytes,
    key: Either,
    iv: Option<Either>,
    is_column: bool,
) -> Outcome<Vec<Candidate>> {
    fn given((text, hex): &Either) -> Given<'_> {
        Given { text, hex: hex.as_deref() }
    }
    let found = abandonable(py, move || {
        let search = if is_column { identify::identify_column } else { identify::identify };
        Ok(search(given(&key), iv.as_ref().map(given), &data[..])?)
    })?;
    let describe = |found: identify::Candidate| {
        let iv = match found.iv {
            Iv::Given(Reading::Hex) => ("hex", 0),
            Iv::Given(Reading::Text) => ("text", 0),
            Iv::First => ("first", 0),
            Iv::Zeros(len) => ("zeros", len),
            Iv::None => ("none", 0),
        };
        (
            found.algorithm.name(),
            found.key == Reading::Hex,
            iv,
            found.choices(),
            found.reasons().into(),
            found.lines.is_some(),
        )
    };
    Ok(found.into_iter().map(describe).collect())
}
