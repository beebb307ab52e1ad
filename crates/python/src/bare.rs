//! The ciphers' inner functions. They are simple enough to be `bestiary.parts` as they stand.

use bestiary::Error;
use bestiary_lab::parts::twofish::Sbox;
use bestiary_lab::parts::{phelix, pi, py, scream, twofish};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyMemoryView};

use crate::calls::{Bytes, Outcome, Raised};
use crate::items::{Item, Items, Object, blocks, each, few, filled, is_array, number};

const PAIR: Item<'_> = Item { word: 4, shape: &[2] };
const PHELIX_STATE: Item<'_> = Item { word: 4, shape: &[5] };

fn put(words: &[u32], out: &mut [u8]) -> Outcome<()> {
    out.as_chunks_mut().0.iter_mut().zip(words).for_each(|(out, word)| *out = word.to_le_bytes());
    Ok(())
}

fn each_byte<'py>(
    x: &Object<'py>,
    part: impl Fn(u8) -> bestiary::Result<u8> + Sync,
) -> Outcome<Object<'py>> {
    let items = Items::read(x, Item::BYTE)?;
    each(x.py(), &[&items], Item::BYTE, |i, out| Ok(part(items.at(i)[0]).map(|y| out[0] = y)?))
}

fn each_word<'py>(
    x: &Object<'py>,
    part: impl Fn(u32) -> bestiary::Result<u32> + Sync,
) -> Outcome<Object<'py>> {
    let items = Items::read(x, Item::WORD)?;
    each(x.py(), &[&items], Item::WORD, |i, out| put(&[part(items.words::<1>(i)[0])?], out))
}

/// Twofish §4.3.5: the fixed permutation q0.
#[pyfunction]
pub fn twofish_q0<'py>(x: &Object<'py>) -> Outcome<Object<'py>> {
    each_byte(x, |x| Ok(twofish::q0(x)))
}

/// Twofish §4.3.5: the fixed permutation q1.
#[pyfunction]
pub fn twofish_q1<'py>(x: &Object<'py>) -> Outcome<Object<'py>> {
    each_byte(x, |x| Ok(twofish::q1(x)))
}

/// Twofish §4.3.2: the S-box s_j, for j from 0 to 3, under a list of 2, 3 or 4 words.
#[pyfunction]
pub fn twofish_sbox<'py>(
    j: usize,
    x: &Object<'py>,
    #[pyo3(from_py_with = few)] words: Vec<u32>,
) -> Outcome<Object<'py>> {
    each_byte(x, |x| twofish::sbox(j, x, &words))
}

/// Twofish §4.3.2: the function h, under a list of 2, 3 or 4 words.
#[pyfunction]
pub fn twofish_h<'py>(
    x: &Object<'py>,
    #[pyo3(from_py_with = few)] words: Vec<u32>,
) -> Outcome<Object<'py>> {
    each_word(x, |x| twofish::h(x, &words))
}

/// Twofish §4.2: the MDS matrix times the four bytes of a word, of which the lowest is y_0.
#[pyfunction]
pub fn twofish_mds<'py>(y: &Object<'py>) -> Outcome<Object<'py>> {
    each_word(y, |y| Ok(twofish::mds(y)))
}

/// The inverse of `twofish_mds`.
#[pyfunction]
pub fn twofish_mds_inverse<'py>(z: &Object<'py>) -> Outcome<Object<'py>> {
    each_word(z, |z| Ok(twofish::mds_inverse(z)))
}

/// Twofish §4.3: the RS matrix times eight bytes of a key, as a word of 64 bits. It gives a word of S.
#[pyfunction]
pub fn twofish_rs<'py>(m: &Object<'py>) -> Outcome<Object<'py>> {
    let items = Items::read(m, Item { word: 8, shape: &[] })?;
    each(m.py(), &[&items], Item::WORD, |i, out| {
        put(&[twofish::rs(items.at(i).as_chunks().0[0])], out)
    })
}

/// `N` tables of 256 bytes.
fn tables<const N: usize>(name: &str, given: &Object<'_>) -> Outcome<[Sbox; N]> {
    let tables = few::<Object<'_>>(given)?.iter().map(few::<u8>).collect::<PyResult<Vec<_>>>()?;
    let tables: Option<Vec<Sbox>> = tables.into_iter().map(|table| table.try_into().ok()).collect();
    let tables = tables.and_then(|tables| tables.try_into().ok());
    Ok(tables.ok_or_else(|| Error::invalid(format!("{name} is {N} tables of 256 bytes")))?)
}

/// Twofish, or one of the simplified ciphers that its section 8 attacks.
///
/// `subkeys` is False for none, or a list of words in place of the K_j that the key gives.
/// `fixed_sboxes` is a known list of 2, 3 or 4 words, in place of the S that the key gives.
/// `q` is two tables of 256 bytes that the S-boxes are made of, in place of q0 and q1, and `sboxes` is the four
/// S-boxes themselves. Neither need be permutations. `rotations` are those by one bit.
#[pyclass(frozen, module = "bestiary.parts")]
pub struct SimplifiedTwofish(twofish::Twofish);

#[pymethods]
impl SimplifiedTwofish {
    #[new]
    #[pyo3(signature = (
        key, rounds=16, *, input_whitening=true, output_whitening=true, rotations=true,
        subkeys=None, fixed_sboxes=None, q=None, sboxes=None
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        key: Bytes,
        rounds: usize,
        input_whitening: bool,
        output_whitening: bool,
        rotations: bool,
        subkeys: Option<Object<'_>>,
        fixed_sboxes: Option<Object<'_>>,
        q: Option<Object<'_>>,
        sboxes: Option<Object<'_>>,
    ) -> Outcome<Self> {
        let mut cipher = twofish::Twofish::new(&key, rounds)?;
        cipher = match subkeys {
            Some(list) if !list.is_instance_of::<PyBool>() => cipher.with_subkeys(&few(&list)?)?,
            Some(flag) if !flag.is_truthy()? => cipher.without_subkeys(),
            _ => cipher,
        };
        if !input_whitening {
            cipher = cipher.without_input_whitening();
        }
        if !output_whitening {
            cipher = cipher.without_output_whitening();
        }
        if !rotations {
            cipher = cipher.without_rotations();
        }
        if let Some(s) = fixed_sboxes {
            cipher = cipher.with_fixed_sboxes(&few(&s)?)?;
        }
        Ok(Self(match (q, sboxes) {
            (Some(_), Some(_)) => return Err(Error::invalid("give q or sboxes, not both").into()),
            (Some(q), None) => cipher.with_q(&tables("q", &q)?),
            (None, Some(sboxes)) => cipher.with_sboxes(&tables("sboxes", &sboxes)?),
            (None, None) => cipher,
        }))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Object<'py>, ([u8; 1], usize))> {
        // These replace all that a key gives, so any key will do.
        let keywords = PyDict::new(py);
        keywords.set_item("rotations", self.0.has_rotations())?;
        keywords.set_item("subkeys", self.subkeys())?;
        keywords.set_item("fixed_sboxes", self.sbox_key())?;
        keywords.set_item("sboxes", self.sboxes())?;
        let partial = py.import("functools")?.getattr("partial")?;
        Ok((partial.call((py.get_type::<Self>(),), Some(&keywords))?, ([0], self.0.rounds())))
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

    /// The S-boxes s_0 to s_3.
    #[getter]
    fn sboxes(&self) -> [Sbox; 4] {
        *self.0.sboxes()
    }

    /// §4.2: the function g.
    fn g<'py>(&self, x: &Object<'py>) -> Outcome<Object<'py>> {
        each_word(x, |x| Ok(self.0.g(x)))
    }

    /// §4.1: the function F of a round, counted from 0, on the pair R_0, R_1.
    fn f<'py>(&self, r: &Object<'py>, round: usize) -> Outcome<Object<'py>> {
        let items = Items::read(r, PAIR)?;
        each(r.py(), &[&items], PAIR, |i, out| put(&self.0.f(items.words(i), round)?, out))
    }

    /// Encrypts each block.
    fn encrypt<'py>(&self, data: &Object<'py>) -> Outcome<Object<'py>> {
        blocks(data, |blocks| self.0.encrypt_blocks(blocks))
    }

    /// Decrypts each block.
    fn decrypt<'py>(&self, data: &Object<'py>) -> Outcome<Object<'py>> {
        blocks(data, |blocks| self.0.decrypt_blocks(blocks))
    }
}

/// The bytes in a word of `omega` bits.
fn pi_word(omega: usize) -> Outcome<usize> {
    Ok(pi::permute(omega, 0, &mut []).map(|()| omega / 8)?)
}

fn pi_chunk(bytes: &[u8]) -> pi::Chunk {
    let word = bytes.len() / 4;
    std::array::from_fn(|i| number(&bytes[i * word..][..word]))
}

fn put_chunks(chunks: &[pi::Chunk], word: usize, out: &mut [u8]) -> Outcome<()> {
    for (out, value) in out.chunks_mut(word).zip(chunks.as_flattened()) {
        out.copy_from_slice(&value.to_le_bytes()[..word]);
    }
    Ok(())
}

/// π-Cipher §2.3: X * Y, on chunks of four words of `omega` bits.
#[pyfunction]
pub fn pi_star<'py>(omega: usize, x: &Object<'py>, y: &Object<'py>) -> Outcome<Object<'py>> {
    let item = Item { word: pi_word(omega)?, shape: &[4] };
    let (xs, ys) = (Items::read(x, item)?, Items::read(y, item)?);
    each(x.py(), &[&xs, &ys], item, |i, out| {
        put_chunks(&[pi::star(omega, pi_chunk(xs.at(i)), pi_chunk(ys.at(i)))?], item.word, out)
    })
}

/// π-Cipher §2.3: the π function on a list of chunks. Past four rounds, its constants are our own.
///
/// In a buffer, which has no shape to tell, each state is four chunks.
#[pyfunction]
pub fn pi_permute<'py>(omega: usize, rounds: usize, state: &Object<'py>) -> Outcome<Object<'py>> {
    let width = if is_array(state)? {
        state.getattr("shape")?.extract::<Vec<usize>>()?.into_iter().nth_back(1).unwrap_or(4)
    } else if PyMemoryView::from(state).is_ok() {
        4
    } else {
        few::<Object<'_>>(state)?.len()
    };
    if width == 0 {
        return Err(Error::invalid("a state has at least one chunk").into());
    }
    let item = Item { word: pi_word(omega)?, shape: &[width, 4] };
    let states = Items::read(state, item)?;
    each(state.py(), &[&states], item, |i, out| {
        let mut chunks = Vec::from_iter(states.at(i).chunks(4 * item.word).map(pi_chunk));
        pi::permute(omega, rounds, &mut chunks)?;
        put_chunks(&chunks, item.word, out)
    })
}

fn phelix_rotations(counts: Option<[u32; 10]>) -> Outcome<phelix::Rotations> {
    Ok(counts.map_or(Ok(phelix::Rotations::PHELIX), phelix::Rotations::new)?)
}

/// Phelix §3.2: the function H, on a state of five words. `rotations` replaces its ten counts, in their order.
#[pyfunction]
#[pyo3(signature = (state, k0, k1, *, rotations=None))]
pub fn phelix_h<'py>(
    state: &Object<'py>,
    k0: &Object<'py>,
    k1: &Object<'py>,
    rotations: Option<[u32; 10]>,
) -> Outcome<Object<'py>> {
    let (rotations, z) = (phelix_rotations(rotations)?, Items::read(state, PHELIX_STATE)?);
    let (k0, k1) = (Items::read(k0, Item::WORD)?, Items::read(k1, Item::WORD)?);
    each(state.py(), &[&z, &k0, &k1], PHELIX_STATE, |i, out| {
        let ([k0], [k1]) = (k0.words(i), k1.words(i));
        put(&rotations.h(z.words(i), k0, k1), out)
    })
}

/// Phelix §3.2: one block, from the state, its two key words, the plaintext word and the old state word.
/// Returns the next state and the keystream word.
#[pyfunction]
#[pyo3(signature = (state, x, plaintext, old, *, rotations=None))]
pub fn phelix_block<'py>(
    state: &Object<'py>,
    x: &Object<'py>,
    plaintext: &Object<'py>,
    old: &Object<'py>,
    rotations: Option<[u32; 10]>,
) -> Outcome<(Object<'py>, Object<'py>)> {
    let rotations = phelix_rotations(rotations)?;
    let (z, x) = (Items::read(state, PHELIX_STATE)?, Items::read(x, PAIR)?);
    let (plaintext, old) = (Items::read(plaintext, Item::WORD)?, Items::read(old, Item::WORD)?);
    let block = |i| {
        let ([plaintext], [old]) = (plaintext.words(i), old.words(i));
        rotations.block(z.words(i), x.words(i), plaintext, old)
    };
    let (py, inputs) = (state.py(), [&z, &x, &plaintext, &old]);
    Ok((
        each(py, &inputs, PHELIX_STATE, |i, out| put(&block(i).0, out))?,
        each(py, &inputs, Item::WORD, |i, out| put(&[block(i).1], out))?,
    ))
}

/// The state of `py`, `py6`, `pypy`, `tpy`, `tpy6` or `tpypy`, after its key and IV set-up.
#[pyclass(module = "bestiary.parts")]
pub struct PyState {
    inner: py::Py,
    /// What it was made from, for `pickle`.
    arguments: (String, Vec<u8>, Vec<u8>),
}

#[pymethods]
impl PyState {
    #[new]
    fn new(variant: &str, key: Bytes, iv: Bytes) -> Outcome<Self> {
        let arguments = (variant.into(), key.to_vec(), iv.to_vec());
        Ok(Self { inner: py::Py::new(variant, &key, &iv)?, arguments })
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        (py.get_type::<Self>(), self.arguments.clone(), self.state()).into_bound_py_any(py)
    }

    fn __setstate__(&mut self, state: (Object<'_>, Object<'_>, u32)) -> PyResult<()> {
        self.set_state(state)
    }

    /// The permutation P, the words of Y from Y[-3] on, and s. It can be set.
    #[getter]
    fn state(&self) -> (Vec<u8>, Vec<u32>, u32) {
        let (p, y, s) = self.inner.state();
        (p.into(), y.into(), s)
    }

    #[setter]
    fn set_state(&mut self, state: (Object<'_>, Object<'_>, u32)) -> PyResult<()> {
        let (p, y, s) = state;
        Ok(self.inner.set_state(&few(&p)?, &few(&y)?, s).map_err(Raised::from)?)
    }

    /// §3: takes one step, and returns its two output words. Pypy uses only the second.
    fn step(&mut self) -> (u32, u32) {
        self.inner.step().into()
    }

    /// Takes `count` steps, and returns the two words of each, little-endian.
    fn steps<'py>(&mut self, py: Python<'py>, count: usize) -> Outcome<Object<'py>> {
        filled(py, (count, 8), false, |_, out| {
            out.chunks_mut(8).try_for_each(|out| put(&self.inner.step(), out))
        })
    }
}

/// Scream §2: the function F. With a key its S-boxes are Scream's, and without one Rijndael's.
#[pyclass(frozen, module = "bestiary.parts")]
pub struct ScreamRound {
    inner: scream::RoundFunction,
    key: Option<[u8; 16]>,
}

#[pymethods]
impl ScreamRound {
    #[new]
    #[pyo3(signature = (key=None))]
    fn new(key: Option<Bytes>) -> Outcome<Self> {
        let sized = |key: Bytes| {
            let refusal = || Error::invalid(format!("a key has 16 bytes, not {}", key.len()));
            key[..].try_into().map_err(|_| refusal())
        };
        let key = key.map(sized).transpose()?;
        let inner =
            key.as_ref().map_or_else(scream::RoundFunction::fixed, scream::RoundFunction::keyed);
        Ok(Self { inner, key })
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        (py.get_type::<Self>(), (self.key,)).into_bound_py_any(py)
    }

    /// The S-box S_1.
    #[getter]
    fn s1(&self) -> [u8; 256] {
        *self.inner.s1()
    }

    /// F(x), for each block x.
    fn f<'py>(&self, x: &Object<'py>) -> Outcome<Object<'py>> {
        blocks(x, |blocks| blocks.iter_mut().for_each(|x| *x = self.inner.apply(*x)))
    }
}
