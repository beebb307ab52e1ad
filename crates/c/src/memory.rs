//! The caller's memory. C lets an output overlap an input, which Rust's references may not.

use std::ffi::{CStr, c_char};
use std::path::Path;
use std::ptr::NonNull;

use bestiary::{Error, Result};
use zeroize::Zeroizing;

fn null(what: &str) -> Error {
    Error::invalid(format!("{what} is a null pointer"))
}

/// Some of the caller's bytes, to which no reference has been made yet.
#[derive(Clone, Copy)]
pub struct Region {
    start: NonNull<u8>,
    pub len: usize,
}

impl Region {
    /// Null is allowed only with no length.
    ///
    /// # Safety
    ///
    /// `start` is null, or valid for `len` bytes until the exported function returns.
    pub unsafe fn new(what: &str, start: *const u8, len: impl TryInto<usize>) -> Result<Self> {
        let fits = |&len: &usize| {
            len <= isize::MAX as usize / 2 && start.addr().checked_add(len).is_some()
        };
        let len = len
            .try_into()
            .ok()
            .filter(fits)
            .ok_or_else(|| Error::invalid(format!("the length of {what} is impossible")))?;
        match NonNull::new(start.cast_mut()) {
            None if len > 0 => Err(null(what)),
            start => Ok(Self { start: start.unwrap_or(NonNull::dangling()), len }),
        }
    }

    /// Like [`new`](Self::new), but null with no length means that there is none.
    pub unsafe fn optional(what: &str, start: *const u8, len: usize) -> Result<Option<Self>> {
        // SAFETY: the contract is the same.
        unsafe { Self::new(what, start, len) }
            .map(|region| Some(region).filter(|_| !start.is_null()))
    }

    pub fn part(self, range: std::ops::Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len);
        // SAFETY: the offset is within the region.
        Self { start: unsafe { self.start.add(range.start) }, len: range.len() }
    }

    /// Lends the bytes to `read`, which must not write to any other region.
    pub fn read<T>(self, read: impl FnOnce(&[u8]) -> T) -> T {
        // SAFETY: the region is valid, and nothing writes to it meanwhile.
        read(unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len) })
    }

    pub fn copied(self) -> Zeroizing<Vec<u8>> {
        self.read(<[u8]>::to_vec).into()
    }

    pub fn overlaps(self, other: Self) -> bool {
        let (a, b) = (self.start.addr().get(), other.start.addr().get());
        self.len > 0 && other.len > 0 && a < b + other.len && b < a + self.len
    }
}

/// Memory that the caller gave for an output. It need not be initialised.
#[derive(Clone, Copy)]
pub struct Output(pub Region);

impl Output {
    /// # Safety
    ///
    /// As for [`Region::new`], and the bytes can be written.
    pub unsafe fn new(what: &str, start: *mut u8, len: impl TryInto<usize>) -> Result<Self> {
        // SAFETY: the contract is stronger.
        unsafe { Region::new(what, start, len) }.map(Self)
    }

    /// The first `len` bytes, if there are that many.
    pub fn first(self, len: usize) -> Result<Self> {
        if len > self.0.len {
            return Err(Error::invalid(format!(
                "the output needs {len} bytes, and there is room for {}",
                self.0.len
            )));
        }
        Ok(Self(self.0.part(0..len)))
    }

    /// Moves `input` to the offset `at`, as `memmove` would, zeroes the rest, and lends it all to `work`.
    ///
    /// # Safety
    ///
    /// No reference to memory that overlaps the output is alive.
    pub unsafe fn filled<T>(
        self,
        input: Region,
        at: usize,
        work: impl FnOnce(&mut [u8]) -> T,
    ) -> T {
        let (Region { start, len }, end) = (self.0, at + input.len);
        assert!(end <= len);
        // SAFETY: both regions are valid and the offsets are within the output. Every byte of that is
        // written before the one reference to it is made.
        work(unsafe {
            input.start.copy_to(start.add(at), input.len);
            start.write_bytes(0, at);
            start.add(end).write_bytes(0, len - end);
            std::slice::from_raw_parts_mut(start.as_ptr(), len)
        })
    }

    /// Like [`filled`](Self::filled), with zeros alone.
    pub unsafe fn zeroed<T>(self, work: impl FnOnce(&mut [u8]) -> T) -> T {
        // SAFETY: the contract is the same.
        unsafe { self.filled(self.0.part(0..0), 0, work) }
    }
}

/// A place for one value that the caller gave, which need not be initialised.
pub struct Out<T>(NonNull<T>);

impl<T> Out<T> {
    /// # Safety
    ///
    /// `place` is null, or can be written until the exported function returns.
    pub unsafe fn new(what: &str, place: *mut T) -> Result<Self> {
        NonNull::new(place).map(Self).ok_or_else(|| null(what))
    }

    pub fn set(&self, value: T) {
        // SAFETY: the place is valid, by the contract of `new`.
        unsafe { self.0.write(value) }
    }
}

pub fn required<T>(what: &str, handle: Option<T>) -> Result<T> {
    handle.ok_or_else(|| null(what))
}

/// # Safety
///
/// `start` is null, or a string that ends in a zero and lasts until the exported function returns.
unsafe fn string<'a>(what: &str, start: *const c_char) -> Result<&'a CStr> {
    // SAFETY: it is not null, so by the contract it is a string.
    required(what, (!start.is_null()).then(|| unsafe { CStr::from_ptr(start) }))
}

/// A string in UTF-8. The contract is that of [`string`].
pub unsafe fn text<'a>(what: &str, start: *const c_char) -> Result<&'a str> {
    // SAFETY: the contract is the same.
    unsafe { string(what, start) }?
        .to_str()
        .map_err(|_| Error::invalid(format!("{what} is not UTF-8")))
}

/// A file's name: any bytes on Unix, and UTF-8 on Windows. The contract is that of [`string`].
pub unsafe fn path<'a>(what: &str, start: *const c_char) -> Result<&'a Path> {
    #[cfg(unix)]
    // SAFETY: the contract is the same.
    let name: &std::ffi::OsStr =
        std::os::unix::ffi::OsStrExt::from_bytes(unsafe { string(what, start) }?.to_bytes());
    #[cfg(not(unix))]
    // SAFETY: the contract is the same.
    let name = unsafe { text(what, start) }?;
    Ok(Path::new(name))
}
