//! Memory that may hold plaintext.

use std::io::{self, Read, Write};
use std::ops::{Deref, DerefMut};

use zeroize::Zeroize;

/// Bytes that are wiped when dropped, and leave no copy behind when they grow.
#[derive(Default)]
pub struct Buffer {
    /// As long as the buffer has ever been, so that a drop wipes all that was used and no more.
    bytes: Vec<u8>,
    len: usize,
}

impl Buffer {
    /// A buffer of `len` zeros.
    pub fn zeros(len: usize) -> Self {
        Self { bytes: vec![0; len], len }
    }

    /// Sets the length. Bytes past the old length are left from earlier use, or zero.
    pub fn resize(&mut self, len: usize) {
        if len > self.bytes.capacity() {
            let mut larger = Vec::with_capacity(len.max(2 * self.bytes.capacity()));
            larger.extend_from_slice(self);
            *self = Self { bytes: larger, len };
        }
        if len > self.bytes.len() {
            self.bytes.resize(len, 0);
        }
        self.len = len;
    }

    /// Makes room for `capacity` bytes in all, if the system has it. Unused room is only addresses.
    pub fn try_reserve(&mut self, capacity: usize) -> bool {
        let mut larger = Vec::new();
        let reserved = larger.try_reserve_exact(capacity).is_ok();
        if reserved {
            larger.extend_from_slice(self);
            *self = Self { bytes: larger, len: self.len };
        }
        reserved
    }

    /// Grows by `len` bytes, and returns them.
    pub fn extend(&mut self, len: usize) -> &mut [u8] {
        let start = self.len;
        self.resize(start + len);
        &mut self[start..]
    }

    /// Appends `len` bytes of `input`, or fewer at its end, and returns how many.
    pub fn read_from(&mut self, input: &mut (impl Read + ?Sized), len: usize) -> io::Result<usize> {
        let read = read_fully(input, self.extend(len))?;
        self.len -= len - read;
        Ok(read)
    }
}

impl From<&[u8]> for Buffer {
    fn from(bytes: &[u8]) -> Self {
        Self { bytes: bytes.to_vec(), len: bytes.len() }
    }
}

impl Write for Buffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.extend(bytes.len()).copy_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[..self.len]
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.bytes.as_mut_slice().zeroize();
    }
}

/// Reads until `buffer` is full or `input` ends, and returns how much that was.
pub fn read_fully(input: &mut (impl Read + ?Sized), buffer: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match input.read(&mut buffer[filled..]) {
            Ok(0) => break,
            Ok(read) => filled += read,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}
