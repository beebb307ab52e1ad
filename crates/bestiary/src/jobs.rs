//! From one file to another, with the guards that keep a slip from costing either.

use std::io;
use std::path::{Path, PathBuf};

use bestiary_base::Diagnosis;
use bestiary_disk::{AtomicFile, Input, Protected, Status};
use bestiary_file::{OptionsExt, decrypt_input};

use crate::{Error, Options, Result, VersionId, encrypt};

/// What [`encrypt_file`] and [`decrypt_file`] may replace: at first, nothing.
#[derive(Clone, Debug, Default)]
pub struct TargetOptions {
    overwrite: bool,
    protected: Vec<PathBuf>,
}

impl TargetOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Replaces the target if it exists, unless it is the source by another name.
    pub fn overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }

    /// Never replaces this file, which holds a credential.
    pub fn protect(mut self, path: impl Into<PathBuf>) -> Self {
        self.protected.push(path.into());
        self
    }
}

/// Encrypts a file, a disk or a FIFO, on all cores.
///
/// `target` appears only when it is whole and durable. A file that it replaces passes on its permissions.
pub fn encrypt_file(
    source: impl AsRef<Path>,
    target: impl AsRef<Path>,
    options: &Options,
    how: &TargetOptions,
) -> Result<VersionId> {
    convert(source.as_ref(), target.as_ref(), false, options, how, |input, output| {
        encrypt(input, output, options)
    })
}

/// The inverse of [`encrypt_file`]. Only its owner can read `target`.
pub fn decrypt_file(
    source: impl AsRef<Path>,
    target: impl AsRef<Path>,
    options: &Options,
    how: &TargetOptions,
) -> Result<VersionId> {
    let decrypt = |input: &mut Input, output: &mut AtomicFile| {
        decrypt_input(input, 0..u64::MAX, output, options)
    };
    convert(source.as_ref(), target.as_ref(), true, options, how, decrypt)
}

fn convert(
    source: &Path,
    target: &Path,
    is_private: bool,
    options: &Options,
    how: &TargetOptions,
    work: impl FnOnce(&mut Input, &mut AtomicFile) -> Result<VersionId>,
) -> Result<VersionId> {
    // An error says which file failed, and leaves out its name, which may be a key in the wrong place.
    let of_source = |error: io::Error| match error.kind() {
        io::ErrorKind::IsADirectory => Error::invalid("the source is a folder"),
        _ => Error::from(error).within("the source"),
    };
    let of_target = |error: Error| match error.as_io().map(io::Error::kind) {
        Some(kind @ io::ErrorKind::AlreadyExists) => {
            io::Error::new(kind, "the target exists, and overwrite is false").into()
        }
        Some(_) => error.within("the target"),
        None => error,
    };
    // The target is checked before the source is opened, since that waits if it is a FIFO.
    let protected =
        Protected::credentials(&how.protected).and_input(Status::at(source).map_err(of_source)?);
    let output =
        AtomicFile::create(target, is_private, how.overwrite, &protected).map_err(of_target)?;
    let mut output = output.with_threads(options.work().threads);
    let version = work(&mut Input::open(source).map_err(of_source)?, &mut output)?;
    output.finish().map(|()| version).map_err(|error| of_target(error.into()))
}
