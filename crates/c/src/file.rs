//! The encrypted file.

use std::ffi::{c_char, c_int};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;

use bestiary::{
    Editor, Error, Folder, LocalFile, Options, Reader, Result, TargetOptions, VersionId,
    decrypt_file, encrypt_file,
};

use crate::errors::guarded;
use crate::memory::{Out, Output, Region, path, required};
use crate::options::bestiary_options;

/// The room for a version id: 64 hex digits and a zero.
pub const BESTIARY_VERSION_ID_SIZE: usize = 65;

/// An open encrypted file, which is locked. Only one thread may use it at a time.
pub struct bestiary_file(Access);

enum Access {
    Reading(Box<Reader<LocalFile>>),
    Editing(Box<Editor>),
}

impl bestiary_file {
    fn len(&self) -> u64 {
        match &self.0 {
            Access::Reading(reader) => reader.len(),
            Access::Editing(editor) => editor.len(),
        }
    }
}

fn editor(file: Option<&mut bestiary_file>) -> Result<&mut Editor> {
    match &mut required("file", file)?.0 {
        Access::Reading(_) => Err(Error::invalid("the file was not opened for writing")),
        Access::Editing(editor) => Ok(editor),
    }
}

/// # Safety
///
/// `place` is null, or has room for a version id, and nothing of the caller's is borrowed.
unsafe fn tell(version: VersionId, place: *mut c_char) -> Result<()> {
    if !place.is_null() {
        let digits = version.to_string();
        // SAFETY: by that contract.
        unsafe {
            Output::new("version", place.cast(), BESTIARY_VERSION_ID_SIZE)?
                .zeroed(|bytes| bytes[..64].copy_from_slice(digits.as_bytes()))
        }
    }
    Ok(())
}

/// # Safety
///
/// The crate's contract holds for every pointer.
unsafe fn convert(
    [source, target]: [*const c_char; 2],
    overwrite: bool,
    options: Option<&bestiary_options>,
    version: *mut c_char,
    job: fn(&Path, &Path, &Options, &TargetOptions) -> Result<VersionId>,
) -> c_int {
    guarded(|| {
        // SAFETY: by that contract.
        let (source, target) = unsafe { (path("source", source)?, path("target", target)?) };
        let bestiary_options { options, files } = required("options", options)?;
        let how =
            files.iter().fold(TargetOptions::new().overwrite(overwrite), TargetOptions::protect);
        let id = job(source, target, options, &how)?;
        // SAFETY: by that contract, and the paths are no longer used.
        unsafe { tell(id, version) }
    })
}

/// Encrypts a file or a FIFO on all cores. `target` appears only when it is complete, and replaces a file
/// only with `overwrite`. `version` may be null, or gets the version id.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bestiary_encrypt_file(
    source: *const c_char,
    target: *const c_char,
    overwrite: bool,
    options: Option<&bestiary_options>,
    version: *mut c_char,
) -> c_int {
    let job = |source: &Path, target: &Path, options: &_, how: &_| {
        encrypt_file(source, target, options, how)
    };
    // SAFETY: by the crate's contract.
    unsafe { convert([source, target], overwrite, options, version, job) }
}

/// The inverse of `bestiary_encrypt_file`. Only its owner can read `target`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bestiary_decrypt_file(
    source: *const c_char,
    target: *const c_char,
    overwrite: bool,
    options: Option<&bestiary_options>,
    version: *mut c_char,
) -> c_int {
    let job = |source: &Path, target: &Path, options: &_, how: &_| {
        decrypt_file(source, target, options, how)
    };
    // SAFETY: by the crate's contract.
    unsafe { convert([source, target], overwrite, options, version, job) }
}

/// Marks a file or a folder as yours, so that the age identities in `options` may change it. That is
/// your word that nobody else made it. `version` may be null, or gets the version id.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bestiary_trust_file(
    name: *const c_char,
    options: Option<&bestiary_options>,
    version: *mut c_char,
) -> c_int {
    guarded(|| {
        // SAFETY: by the crate's contract.
        let (name, options) =
            (unsafe { path("name", name) }?, &required("options", options)?.options);
        let id = bestiary::trust(Folder::key_file(name, options)?, options)?;
        // SAFETY: by the crate's contract, and the name is no longer used.
        unsafe { tell(id, version) }
    })
}

/// Opens an encrypted file to read it at any offset, and if `writable`, to change it in place.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bestiary_file_open(
    file: *mut *mut bestiary_file,
    name: *const c_char,
    writable: bool,
    options: Option<&bestiary_options>,
) -> c_int {
    let access = |name: &Path, options: &Options| match writable {
        true => Ok(Access::Editing(Editor::open(name, options)?.into())),
        false => Ok(Access::Reading(Reader::open(name, options)?.into())),
    };
    // SAFETY: by the crate's contract.
    unsafe { open(file, name, options, access) }
}

/// Opens an encrypted file to change it. One that is missing, or has no bytes at all, first becomes an
/// encrypted file with no plaintext.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bestiary_file_open_or_create(
    file: *mut *mut bestiary_file,
    name: *const c_char,
    options: Option<&bestiary_options>,
) -> c_int {
    let access = |name: &Path, options: &Options| {
        Ok(Access::Editing(Editor::open_or_create(name, options)?.into()))
    };
    // SAFETY: by the crate's contract.
    unsafe { open(file, name, options, access) }
}

/// # Safety
///
/// The crate's contract holds for every pointer.
unsafe fn open(
    file: *mut *mut bestiary_file,
    name: *const c_char,
    options: Option<&bestiary_options>,
    access: impl FnOnce(&Path, &Options) -> Result<Access>,
) -> c_int {
    guarded(|| {
        // SAFETY: by that contract.
        let (place, name) = unsafe { (Out::new("file", file)?, path("name", name)) };
        place.set(std::ptr::null_mut());
        let access = access(name?, &required("options", options)?.options)?;
        place.set(Box::into_raw(Box::new(bestiary_file(access))));
        Ok(())
    })
}

/// Closes a file, and discards any changes that were neither committed nor synced. Null is allowed.
#[unsafe(no_mangle)]
pub extern "C" fn bestiary_file_close(file: Option<Box<bestiary_file>>) {
    guarded(|| {
        drop(file);
        Ok(())
    });
}

/// The length of the plaintext, with any changes so far.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bestiary_file_size(file: Option<&bestiary_file>, size: *mut u64) -> c_int {
    // SAFETY: by the crate's contract.
    let place = unsafe { Out::new("size", size) };
    guarded(|| required("file", file).and_then(|file| place.map(|place| place.set(file.len()))))
}

/// Reads verified plaintext. `*count` becomes `len`, or less only at the end of the file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bestiary_file_read(
    file: Option<&mut bestiary_file>,
    offset: u64,
    buffer: *mut u8,
    len: usize,
    count: *mut usize,
) -> c_int {
    guarded(|| {
        // SAFETY: by the crate's contract.
        let (buffer, count) =
            unsafe { (Output::new("buffer", buffer, len)?, Out::new("count", count)?) };
        count.set(0);
        let file = required("file", file)?;
        let offset = offset.min(file.len());
        let len = (file.len() - offset).min(len as u64) as usize;
        let read = |bytes: &mut [u8]| match &mut file.0 {
            Access::Reading(reader) => reader.read_at(offset, bytes).map(drop),
            Access::Editing(editor) => {
                Ok(editor.seek(SeekFrom::Start(offset)).and_then(|_| editor.read_exact(bytes))?)
            }
        };
        // SAFETY: nothing else of the caller's is borrowed.
        unsafe { buffer.first(len)?.zeroed(read) }.map(|()| count.set(len))
    })
}

/// Changes the plaintext, which grows if need be. Nothing is stored until a commit or a sync.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bestiary_file_write(
    file: Option<&mut bestiary_file>,
    offset: u64,
    data: *const u8,
    len: usize,
) -> c_int {
    guarded(|| {
        // SAFETY: by the crate's contract.
        let (data, editor) = (unsafe { Region::new("data", data, len) }?, editor(file)?);
        editor.seek(SeekFrom::Start(offset))?;
        Ok(data.read(|data| editor.write_all(data))?)
    })
}

/// Cuts the plaintext short, or extends it with zeros.
#[unsafe(no_mangle)]
pub extern "C" fn bestiary_file_truncate(file: Option<&mut bestiary_file>, size: u64) -> c_int {
    guarded(|| editor(file)?.set_len(size))
}

/// Stores the changes so far, atomically and durably. `version` may be null, or gets the new version id.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bestiary_file_commit(
    file: Option<&mut bestiary_file>,
    version: *mut c_char,
) -> c_int {
    // SAFETY: by the crate's contract.
    guarded(|| editor(file)?.commit().and_then(|id| unsafe { tell(id, version) }))
}

/// Makes the changes so far durable, as a rule with one write and one sync of the disk. They wait in a log
/// beside the file, and get a version id at the next commit or when it is closed.
#[unsafe(no_mangle)]
pub extern "C" fn bestiary_file_sync(file: Option<&mut bestiary_file>) -> c_int {
    guarded(|| editor(file)?.sync())
}

/// Discards every change since the last commit or sync. After one of those has failed, this makes the file
/// usable again.
#[unsafe(no_mangle)]
pub extern "C" fn bestiary_file_rollback(file: Option<&mut bestiary_file>) -> c_int {
    guarded(|| editor(file)?.rollback())
}
