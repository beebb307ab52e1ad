//! Where a file object's small writes gather. A method in Python would take longer than they do.

use std::sync::Mutex;

use bestiary_base::buffer::Buffer;
use bestiary_base::locked;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyMemoryView};

use crate::calls::Bytes;

/// Bytes on their way to a file. No method lets go of the GIL, so each is one step to other threads.
#[pyclass(frozen, module = "bestiary._native")]
pub struct Pending {
    /// The bytes, and how many may gather unchecked. That is nothing if the file must see the next write.
    state: Mutex<(Buffer, Option<usize>)>,
}

#[pymethods]
impl Pending {
    #[new]
    fn new() -> Self {
        Self { state: Mutex::default() }
    }

    /// Gathers `data` if there is room, and `otherwise` calls that with it.
    #[pyo3(signature = (otherwise, data, /))]
    fn write(&self, otherwise: &Bound<'_, PyAny>, data: &Bound<'_, PyAny>) -> PyResult<usize> {
        // Anything but `bytes` is copied to be looked at, so a long one goes straight on.
        let is_view =
            || data.is_instance_of::<PyByteArray>() || data.is_instance_of::<PyMemoryView>();
        if data.is_instance_of::<PyBytes>()
            || is_view() && data.len().is_ok_and(|len| len <= 16 << 10)
        {
            let data: Bytes = data.extract()?;
            let (bytes, room) = &mut *locked(&self.state);
            if room.is_some_and(|room| bytes.len() + data.len() <= room) {
                bytes.extend(data.len()).copy_from_slice(&data);
                return Ok(data.len());
            }
        }
        otherwise.call1((data,))?.extract()
    }

    /// Adds `data` whatever the room, and returns its length.
    fn push(&self, data: Bytes) -> usize {
        locked(&self.state).0.extend(data.len()).copy_from_slice(&data);
        data.len()
    }

    fn set_room(&self, room: Option<usize>) {
        locked(&self.state).1 = room;
    }

    fn peek<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &locked(&self.state).0)
    }

    /// Lets go of the first `len` bytes.
    fn forget(&self, len: usize) {
        let bytes = &mut locked(&self.state).0;
        let len = len.min(bytes.len());
        bytes.copy_within(len.., 0);
        bytes.resize(bytes.len() - len);
    }

    fn __len__(&self) -> usize {
        locked(&self.state).0.len()
    }
}
