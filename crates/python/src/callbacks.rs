//! Python functions that stand for a stream, or for a source of ranges.

use std::io::{self, Read, Write};

use bestiary::Source;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::calls::Bytes;

/// A Python function. Its exceptions travel inside `io::Error`s, of a kind that nothing retries.
pub struct Callback(pub Py<PyAny>);

impl Read for Callback {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = Python::attach(|py| self.0.call1(py, (buffer.len(),))?.extract::<Bytes>(py))
            .map_err(io::Error::other)?;
        if bytes.len() > buffer.len() {
            return Err(io::Error::other("the file returned more than was asked for"));
        }
        (&bytes[..]).read(buffer)
    }
}

impl Write for Callback {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Python::attach(|py| self.0.call1(py, (PyBytes::new(py, bytes),)).map(|_| bytes.len()))
            .map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A size, and a Python function from an offset and a length to bytes.
#[derive(FromPyObject)]
pub struct Ranges(u64, Py<PyAny>);

impl Source for Ranges {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0)
    }

    fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let bytes =
            Python::attach(|py| self.1.call1(py, (offset, buffer.len()))?.extract::<Bytes>(py))
                .map_err(io::Error::other)?;
        if bytes.len() != buffer.len() {
            return Err(io::Error::other(format!(
                "{} bytes were asked for and {} came: the file may have changed",
                buffer.len(),
                bytes.len()
            )));
        }
        buffer.copy_from_slice(&bytes);
        Ok(())
    }
}
