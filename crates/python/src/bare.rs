//! The ciphers' inner functions. They are simple enough to be `bestiary.parts` as they stand.

use bestiary::Error;
use bestiary_lab::parts::{phelix, pi, py, scream, twofish};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::calls::{Bytes, Outcome, Raised};

/// A short sequence. PyO3 would reserve room for whatever length an object claims.
fn few<'py, T: FromPyObjectOwned<'py>>(items: &Bound<'py, PyAny>) -> PyResult<Vec<T>> {
    // A set or a dictionary would be read in an order that its maker did not choose.
    if items.is_instance_of::<PyDict>() || !items.hasattr("__getitem__")? {
        return Err(PyTypeError::new_err("a sequence is needed, such as a list or a tuple"));
    }
    let taken = items.try_iter()?.take(1025).collect::<PyResult<Vec<_>>>()?;
    if taken.len() > 1024 {
        return Err(PyValueError::new_err("no part takes more than 1,024 items"));
    }
    taken.iter().map(|item| item.extract().map_err(Into::into)).collect()
}

fn block(what: &str, bytes: &[u8]) -> Outcome<[u8; 16]> {
    Ok(bytes
        .try_into()
        .map_err(|_| Error::invalid(format!("{what} has 16 bytes, not {}", bytes.len())))?)
}

/// Twofish §4.3.5: the fixed permutation q0.
#[pyfunction]
pub fn twofish_q0(x: u8) -> u8 {
    twofish::q0(x)
}

/// Twofish §4.3.5: the fixed permutation q1.
#[pyfunction]
pub fn twofish_q1(x: u8) -> u8 {
    twofish::q1(x)
}

/// Twofish §4.3.2: the function h, under a list of 2, 3 or 4 words.
#[pyfunction]
pub fn twofish_h(x: u32, #[pyo3(from_py_with = few)] words: Vec<u32>) -> Outcome<u32> {
    Ok(twofish::h(x, &words)?)
}

/// Twofish, or one of the simplified ciphers that its section 8 attacks.
///
/// `fixed_sboxes` is a known list of 2, 3 or 4 words, in place of the S that the key gives.
#[pyclass(frozen, module = "bestiary.parts")]
pub struct SimplifiedTwofish(twofish::Twofish);

#[pymethods]
impl SimplifiedTwofish {
    #[new]
    #[pyo3(signature = (key, rounds=16, *, input_whitening=true, output_whitening=true, fixed_sboxes=None))]
    fn new(
        key: Bytes,
        rounds: usize,
        input_whitening: bool,
        output_whitening: bool,
        fixed_sboxes: Option<Bound<'_, PyAny>>,
    ) -> Outcome<Self> {
        let fixed_sboxes: Option<Vec<u32>> = fixed_sboxes.as_ref().map(few).transpose()?;
        let mut cipher = twofish::Twofish::new(&key, rounds)?;
        if !input_whitening {
            cipher = cipher.without_input_whitening();
        }
        if !output_whitening {
            cipher = cipher.without_output_whitening();
        }
        Ok(Self(fixed_sboxes.iter().try_fold(cipher, |cipher, s| cipher.with_fixed_sboxes(s))?))
    }

    /// The words K_j.
    #[getter]
    fn subkeys(&self) -> Vec<u32> {
        self.0.subkeys().into()
    }

    /// The list S, from S_{k-1} down to S_0.
    #[getter]
    fn sbox_key(&self) -> Vec<u32> {
        self.0.sbox_key().into()
    }

    /// §4.2: the function g.
    fn g(&self, x: u32) -> u32 {
        self.0.g(x)
    }

    /// Encrypts one block.
    fn encrypt(&self, data: Bytes) -> Outcome<[u8; 16]> {
        Ok(self.0.encrypt(block("a block", &data)?))
    }

    /// Decrypts one block.
    fn decrypt(&self, data: Bytes) -> Outcome<[u8; 16]> {
        Ok(self.0.decrypt(block("a block", &data)?))
    }
}

/// π-Cipher §2.3: X * Y, on chunks of four words of `omega` bits.
#[pyfunction]
pub fn pi_star(omega: usize, x: pi::Chunk, y: pi::Chunk) -> Outcome<pi::Chunk> {
    Ok(pi::star(omega, x, y)?)
}

/// π-Cipher §2.3: the π function on a list of chunks. Past four rounds, its constants are our own.
#[pyfunction]
pub fn pi_permute(
    py: Python<'_>,
    omega: usize,
    rounds: usize,
    #[pyo3(from_py_with = few)] mut state: Vec<pi::Chunk>,
) -> Outcome<Vec<pi::Chunk>> {
    Ok(py.detach(|| pi::permute(omega, rounds, &mut state)).map(|()| state)?)
}

/// Phelix §3.2: the function H, on a state of five words.
#[pyfunction]
pub fn phelix_h(state: [u32; 5], k0: u32, k1: u32) -> [u32; 5] {
    phelix::h(state, k0, k1)
}

/// Phelix §3.2: one block, from the state, its two key words, the plaintext word and the old state word.
/// Returns the next state and the keystream word.
#[pyfunction]
pub fn phelix_block(state: [u32; 5], x: [u32; 2], plaintext: u32, old: u32) -> ([u32; 5], u32) {
    phelix::block(state, x, plaintext, old)
}

/// The state of `py`, `py6`, `pypy`, `tpy`, `tpy6` or `tpypy`, after its key and IV set-up.
#[pyclass(module = "bestiary.parts")]
pub struct PyState(py::Py);

#[pymethods]
impl PyState {
    #[new]
    fn new(variant: &str, key: Bytes, iv: Bytes) -> Outcome<Self> {
        Ok(Self(py::Py::new(variant, &key, &iv)?))
    }

    /// The permutation P, the words of Y from Y[-3] on, and s. It can be set.
    #[getter]
    fn state(&self) -> (Vec<u8>, Vec<u32>, u32) {
        let (p, y, s) = self.0.state();
        (p.into(), y.into(), s)
    }

    #[setter]
    fn set_state(&mut self, state: (Bytes, Bound<'_, PyAny>, u32)) -> PyResult<()> {
        Ok(self.0.set_state(&state.0, &few(&state.1)?, state.2).map_err(Raised::from)?)
    }

    /// §3: takes one step, and returns its two output words. Pypy uses only the second.
    fn step(&mut self) -> (u32, u32) {
        self.0.step().into()
    }
}

/// Scream §2: the function F. With a key its S-boxes are Scream's, and without one Rijndael's.
#[pyclass(frozen, module = "bestiary.parts")]
pub struct ScreamRound(scream::RoundFunction);

#[pymethods]
impl ScreamRound {
    #[new]
    #[pyo3(signature = (key=None))]
    fn new(key: Option<Bytes>) -> Outcome<Self> {
        let key = key.map(|key| block("a key", &key)).transpose()?;
        Ok(Self(
            key.as_ref().map_or_else(scream::RoundFunction::fixed, scream::RoundFunction::keyed),
        ))
    }

    /// The S-box S_1.
    #[getter]
    fn s1(&self) -> [u8; 256] {
        *self.0.s1()
    }

    /// F(x).
    fn f(&self, x: Bytes) -> Outcome<[u8; 16]> {
        Ok(self.0.apply(block("a block", &x)?))
    }
}
