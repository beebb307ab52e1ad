//! One value or many, for the bare parts: numbers, a buffer, or a numpy array, in and out.

use bestiary_base::Error;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyDict, PyInt, PyList, PyMemoryView, PyTuple};

use crate::calls::{Bytes, Outcome, Signals, sized};

pub type Object<'py> = Bound<'py, PyAny>;

/// The bytes that are worked on between two looks at the clock for Ctrl-C.
const PIECE: usize = 768;

/// A short sequence. PyO3 would reserve room for whatever length an object claims.
pub fn few<'py, T: FromPyObjectOwned<'py>>(items: &Object<'py>) -> PyResult<Vec<T>> {
    // A set would be read in an order that its maker did not choose, and a mapping or a table would give its labels.
    let is_plain = items.is_instance_of::<PyList>() || items.is_instance_of::<PyTuple>();
    let is_labelled =
        || Ok::<_, PyErr>(items.is_instance_of::<PyDict>() || items.get_type().hasattr("columns")?);
    if !is_plain && (is_labelled()? || !items.hasattr("__getitem__")?) {
        return Err(PyTypeError::new_err("a sequence is needed, such as a list or a tuple"));
    }
    let taken = items.try_iter()?.take(1025).collect::<PyResult<Vec<_>>>()?;
    if taken.len() > 1024 {
        return Err(PyValueError::new_err("no part takes more than 1,024 items"));
    }
    taken.iter().map(|item| item.extract().map_err(Into::into)).collect()
}

/// What a part takes or gives each time: words of so many bytes, nested as `shape` says.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub word: usize,
    pub shape: &'a [usize],
}

impl Item<'_> {
    pub const BYTE: Self = Self { word: 1, shape: &[] };
    pub const WORD: Self = Self { word: 4, shape: &[] };

    fn len(self) -> usize {
        self.word * self.shape.iter().product::<usize>()
    }

    fn dtype(self) -> String {
        format!("<u{}", self.word)
    }

    fn check_word(self, number: &Object<'_>) -> PyResult<u64> {
        let (word, bits) = (number.extract::<u64>()?, 8 * self.word);
        match word >> (bits - 1) {
            0 | 1 => Ok(word),
            _ => Err(PyOverflowError::new_err(format!("{word} does not fit in {bits} bits"))),
        }
    }

    /// Appends the words of a number, or of nested sequences of numbers.
    fn pack(self, object: &Object<'_>, bytes: &mut Vec<u8>) -> PyResult<()> {
        let Some((&len, shape)) = self.shape.split_first() else {
            bytes.extend(&self.check_word(object)?.to_le_bytes()[..self.word]);
            return Ok(());
        };
        let parts: Vec<Object<'_>> = few(object)?;
        if parts.len() != len {
            let message = format!("a sequence of {len} is needed, not of {}", parts.len());
            return Err(PyValueError::new_err(message));
        }
        parts.iter().try_for_each(|part| Item { shape, ..self }.pack(part, bytes))
    }

    /// The reverse of [`pack`](Self::pack).
    fn unpack<'py>(self, py: Python<'py>, bytes: &[u8]) -> PyResult<Object<'py>> {
        let Some((_, shape)) = self.shape.split_first() else {
            return number(bytes).into_bound_py_any(py);
        };
        let inner = Item { shape, ..self };
        let parts = bytes.chunks(inner.len()).map(|part| inner.unpack(py, part));
        Ok(PyList::new(py, parts.collect::<PyResult<Vec<_>>>()?)?.into_any())
    }
}

/// A little-endian word of up to eight bytes.
pub fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// Whether it is a numpy array. There can be none unless its maker has imported numpy.
pub fn is_array(object: &Object<'_>) -> PyResult<bool> {
    let is_plain = object.is_instance_of::<PyBytes>()
        || object.is_instance_of::<PyInt>()
        || object.is_instance_of::<PyList>()
        || object.is_instance_of::<PyTuple>();
    if is_plain || !object.hasattr("__array_interface__")? {
        return Ok(false);
    }
    object.is_instance(&object.py().import("numpy")?.getattr("ndarray")?)
}

/// How items came, which is how their results go back.
enum Form {
    Numbers,
    Buffer,
    /// With the axes that are not the item's own.
    Array(Vec<usize>),
}

enum Storage {
    Packed(Vec<u8>),
    Given(Bytes),
}

/// An argument's items, as little-endian words.
pub struct Items {
    storage: Storage,
    item_len: usize,
    form: Form,
}

impl Items {
    pub fn read(object: &Object<'_>, item: Item<'_>) -> Outcome<Self> {
        let is_number =
            || Ok::<_, PyErr>(object.is_instance_of::<PyInt>() || object.hasattr("__index__")?);
        let (storage, form) = if is_array(object)? {
            Self::of_array(object, item)?
        } else if !object.is_instance_of::<PyList>()
            && !is_number()?
            && let Ok(view) = PyMemoryView::from(object)
        {
            let format: String = view.getattr("format")?.extract()?;
            let is_unsigned = format.ends_with(|code| "bBcHILQN".contains(code))
                && !format.starts_with(['>', '!']);
            // One of numpy's times is a scalar that offers its bytes.
            if !is_unsigned || !object.is_instance_of::<PyBytes>() && object.hasattr("dtype")? {
                return Err(PyTypeError::new_err(
                    "a buffer of bytes or of unsigned little-endian words is needed",
                )
                .into());
            }
            let size: usize = view.getattr("itemsize")?.extract()?;
            if size != 1 && size != item.word {
                let message = format!("the words have {} bytes, not {size}", item.word);
                return Err(Error::invalid(message).into());
            }
            (Storage::Given(object.extract()?), Form::Buffer)
        } else {
            let mut bytes = Vec::with_capacity(item.len());
            item.pack(object, &mut bytes)?;
            (Storage::Packed(bytes), Form::Numbers)
        };
        let items = Self { storage, item_len: item.len(), form };
        check_whole("an item", items.item_len, items.bytes().len()).map(|()| items)
    }

    fn of_array(array: &Object<'_>, item: Item<'_>) -> PyResult<(Storage, Form)> {
        let shape: Vec<usize> = array.getattr("shape")?.extract()?;
        let Some(axes) = shape.strip_suffix(item.shape) else {
            let message =
                format!("the array's shape must end in {:?}, and is {shape:?}", item.shape);
            return Err(PyValueError::new_err(message));
        };
        let dtype = array.getattr("dtype")?;
        let kind: char = dtype.getattr("kind")?.extract()?;
        if !"ui".contains(kind) {
            return Err(PyTypeError::new_err(format!(
                "an array of integers is needed, not of {dtype}"
            )));
        }
        // numpy would drop the bits that do not fit, and say nothing.
        let always_fits =
            kind == 'u' && dtype.getattr("itemsize")?.extract::<usize>()? <= item.word;
        if !always_fits && !shape.contains(&0) {
            item.check_word(&array.call_method0("min")?)?;
            item.check_word(&array.call_method0("max")?)?;
        }
        let words = array.py().import("numpy")?.call_method1("asarray", (array, item.dtype()))?;
        Ok((Storage::Given(words.call_method0("tobytes")?.extract()?), Form::Array(axes.to_vec())))
    }

    fn bytes(&self) -> &[u8] {
        match &self.storage {
            Storage::Packed(bytes) => bytes,
            Storage::Given(bytes) => bytes,
        }
    }

    fn count(&self) -> usize {
        self.bytes().len() / self.item_len
    }

    /// Item `i`. A lone item stands for all.
    #[inline(always)]
    pub fn at(&self, i: usize) -> &[u8] {
        let (bytes, len) = (self.bytes(), self.item_len);
        if bytes.len() == len { bytes } else { &bytes[i * len..][..len] }
    }

    /// Item `i`, as words of 32 bits.
    #[inline(always)]
    pub fn words<const N: usize>(&self, i: usize) -> [u32; N] {
        let (words, _) = self.at(i).as_chunks();
        std::array::from_fn(|j| u32::from_le_bytes(words[j]))
    }
}

fn check_whole(what: &str, each: usize, len: usize) -> Outcome<()> {
    match len % each {
        0 => Ok(()),
        _ => Err(Error::invalid(format!(
            "{what} has {each} bytes, and {len} is no multiple of that"
        ))
        .into()),
    }
}

/// `count` results of `each` bytes, which `work` fills a few at a time, given the index of the first. They
/// are a `bytearray` if an array is to be made of them, so that it can be written to.
pub fn filled<'py>(
    py: Python<'py>,
    (count, each): (usize, usize),
    is_for_array: bool,
    mut work: impl FnMut(usize, &mut [u8]) -> Outcome<()> + Send,
) -> Outcome<Object<'py>> {
    let len = count.checked_mul(each).filter(|&len| isize::try_from(len).is_ok());
    let len = len.ok_or_else(|| PyOverflowError::new_err("the result is too long"))?;
    let fill = |out: &mut [u8]| {
        if len <= PIECE {
            return Ok(work(0, out)?);
        }
        let (at_once, mut signals) = (PIECE.div_ceil(each), Signals::new());
        sized(py, len, || {
            out.chunks_mut(at_once * each).enumerate().try_for_each(|(piece, out)| {
                work(piece * at_once, out)?;
                signals.check()
            })
        })
    };
    Ok(match is_for_array {
        true => PyByteArray::new_with(py, len, fill)?.into_any(),
        false => PyBytes::new_with(py, len, fill)?.into_any(),
    })
}

fn array<'py>(
    bytes: Object<'py>,
    dtype: impl IntoPyObject<'py>,
    shape: impl IntoPyObject<'py>,
) -> Outcome<Object<'py>> {
    let flat = bytes.py().import("numpy")?.call_method1("frombuffer", (&bytes, dtype))?;
    Ok(flat.call_method1("reshape", (shape,))?)
}

/// Has `work` compute result `i` from item `i` of each of `inputs`, and returns them in the inputs' form.
pub fn each<'py>(
    py: Python<'py>,
    inputs: &[&Items],
    result: Item<'_>,
    work: impl Fn(usize, &mut [u8]) -> Outcome<()> + Sync,
) -> Outcome<Object<'py>> {
    let rank = |items: &&&Items| match items.form {
        Form::Numbers => (false, 0),
        Form::Buffer => (items.count() != 1, 1),
        Form::Array(ref axes) => (items.count() != 1, 2 + axes.len()),
    };
    let lead = inputs.iter().max_by_key(rank).expect("a part has an input");
    for other in inputs.iter().filter(|other| other.count() != 1) {
        let is_alike = match (&lead.form, &other.form) {
            (Form::Array(ours), Form::Array(theirs)) => ours == theirs,
            _ => lead.count() == other.count(),
        };
        if !is_alike {
            return Err(Error::invalid(
                "each argument must have one item, or as many as the others, in the same shape",
            )
            .into());
        }
    }
    let is_array = matches!(lead.form, Form::Array(_));
    let bytes = filled(py, (lead.count(), result.len()), is_array, |first, out| {
        (first..).zip(out.chunks_exact_mut(result.len())).try_for_each(|(i, out)| work(i, out))
    })?;
    match &lead.form {
        Form::Numbers => Ok(result.unpack(py, &bytes.extract::<Bytes>()?)?),
        Form::Buffer => Ok(bytes),
        Form::Array(axes) => array(bytes, result.dtype(), [axes, result.shape].concat()),
    }
}

/// Has `work` change a copy of blocks. An array is taken as its bytes, and comes back in its type and shape.
pub fn blocks<'py>(
    data: &Object<'py>,
    work: impl Fn(&mut [[u8; 16]]) + Sync,
) -> Outcome<Object<'py>> {
    let is_array = is_array(data)?;
    // numpy's default is 64 signed bits, and four of those would be taken for two blocks.
    if is_array && !data.getattr("dtype")?.getattr("kind")?.eq("u")? {
        return Err(PyTypeError::new_err(
            "an array of blocks has an unsigned type, such as uint32",
        )
        .into());
    }
    let input: Bytes =
        if is_array { data.call_method0("tobytes")?.extract()? } else { data.extract()? };
    check_whole("a block", 16, input.len())?;
    let bytes = filled(data.py(), (input.len() / 16, 16), is_array, |first, out| {
        out.copy_from_slice(&input[16 * first..][..out.len()]);
        work(out.as_chunks_mut().0);
        Ok(())
    })?;
    if is_array { array(bytes, data.getattr("dtype")?, data.getattr("shape")?) } else { Ok(bytes) }
}
