//! What opens a container, and how the work is reported.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Arc;

use bestiary_base::buffer::Buffer;
use bestiary_base::{Error, Result};
use bestiary_catalog::Named;
use bestiary_file::Source;

/// LUKS reads this much of a key file at most, and VeraCrypt less.
pub(crate) const MAX_KEYFILE: usize = 8 << 20;

/// A kind of container.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// LUKS1 or LUKS2.
    Luks,
    /// VeraCrypt or TrueCrypt.
    VeraCrypt,
    /// Password Safe 3.
    Psafe3,
    /// A `.nc` file from the `mcrypt` command.
    Mcrypt,
}

impl Named for Format {
    const WHAT: &'static str = "format";
    const NAMES: &'static [(&'static str, Self)] = &[
        ("luks", Self::Luks),
        ("veracrypt", Self::VeraCrypt),
        ("psafe3", Self::Psafe3),
        ("mcrypt", Self::Mcrypt),
    ];
}

/// What a report of progress counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Key derivations tried. The first that succeeds ends this stage.
    Unlocking,
    /// Bytes checked, before any is released.
    Checking,
    /// Bytes written.
    Copying,
}

/// Where in the input the container is said to be.
#[derive(Clone, Copy)]
pub(crate) enum Part {
    Partition(u32),
    Offset(u64),
}

type Hook = dyn Fn(Stage, u64, u64) -> io::Result<()> + Send + Sync;

/// The threads that a job may use, and the caller's hook for its progress.
#[derive(Clone)]
pub(crate) struct Work {
    pub(crate) threads: usize,
    hook: Option<Arc<Hook>>,
}

impl Work {
    pub(crate) fn report(&self, stage: Stage, done: u64, total: u64) -> Result<()> {
        self.hook.as_ref().map_or(Ok(()), |hook| Ok(hook(stage, done, total)?))
    }
}

/// A container's secrets, and what cannot be found out from the container itself.
#[derive(Clone)]
pub struct Options {
    pub(crate) passphrase: Option<Arc<Buffer>>,
    pub(crate) keyfiles: Vec<Arc<Buffer>>,
    pub(crate) format: Option<Format>,
    pub(crate) header: Option<Arc<dyn Source>>,
    pub(crate) part: Option<Part>,
    pub(crate) pim: Option<u32>,
    pub(crate) work: Work,
    pub(crate) stretches_once: bool,
}

impl std::fmt::Debug for Options {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Options { ... }")
    }
}

impl Default for Options {
    fn default() -> Self {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            passphrase: None,
            keyfiles: Vec::new(),
            format: None,
            header: None,
            part: None,
            pim: None,
            work: Work { threads, hook: None },
            stretches_once: false,
        }
    }
}

impl Options {
    /// No secrets yet, and a thread for each core.
    pub fn new() -> Self {
        Self::default()
    }

    /// The passphrase, as the exact bytes that its program saw.
    pub fn passphrase(self, bytes: &[u8]) -> Self {
        Self { passphrase: Some(Arc::new(bytes.into())), ..self }
    }

    /// Reads a key file of the container's own kind. For LUKS, each is tried as a passphrase. For
    /// VeraCrypt, all are mixed with the passphrase.
    ///
    /// A folder stands for the files in it, as in VeraCrypt: not the hidden ones, nor those in subfolders.
    pub fn keyfile(self, path: impl AsRef<Path>) -> Result<Self> {
        if !path.as_ref().is_dir() {
            return self.one_keyfile(path.as_ref());
        }
        let mut files = Vec::new();
        for entry in fs::read_dir(path)? {
            let entry = entry?;
            if entry.path().is_file() && !is_hidden(&entry)? {
                files.push(entry.path());
            }
        }
        if files.is_empty() {
            return Err(Error::invalid("the folder has no key file in it"));
        }
        files.iter().try_fold(self, |options, file| options.one_keyfile(file))
    }

    fn one_keyfile(mut self, path: &Path) -> Result<Self> {
        let (mut file, mut bytes) = (File::open(path)?, Buffer::default());
        while bytes.len() <= MAX_KEYFILE && bytes.read_from(&mut file, 1 << 16)? > 0 {}
        self.keyfiles.push(bytes.into());
        Ok(self)
    }

    /// Takes the container to be of this format, whatever it starts with.
    pub fn format(self, format: Format) -> Self {
        Self { format: Some(format), ..self }
    }

    /// A disk's detached header, or a backup of its header.
    pub fn header(self, header: impl Source + 'static) -> Self {
        Self { header: Some(Arc::new(header)), ..self }
    }

    /// The container is this partition of a whole disk. They are numbered as on Linux. A disk's only
    /// LUKS partition is found without this.
    pub fn partition(self, number: u32) -> Self {
        Self { part: Some(Part::Partition(number)), ..self }
    }

    /// The container starts at this byte of the input. It replaces any choice of a partition.
    pub fn offset(self, offset: u64) -> Self {
        Self { part: Some(Part::Offset(offset)), ..self }
    }

    /// VeraCrypt's personal iterations multiplier. As there, 0 means the default.
    pub fn pim(self, pim: u32) -> Self {
        Self { pim: (pim > 0).then_some(pim), ..self }
    }

    /// The most threads to use.
    pub fn threads(mut self, threads: usize) -> Self {
        self.work.threads = threads.max(1);
        self
    }

    /// Calls `hook` with what is done and the total, from any thread. An error from it stops the work.
    pub fn progress(
        mut self,
        hook: impl Fn(Stage, u64, u64) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.work.hook = Some(Arc::new(hook));
        self
    }

    /// Runs every key derivation at its least cost, whatever the header says, so that a fuzzer can get
    /// past it. No real container opens.
    #[cfg(feature = "fuzzing")]
    pub fn stretch_once(self) -> Self {
        Self { stretches_once: true, ..self }
    }

    pub(crate) fn passphrase_bytes(&self) -> &[u8] {
        self.passphrase.as_deref().map_or(&[], |bytes| bytes)
    }
}

/// VeraCrypt goes by what each system hides.
fn is_hidden(entry: &fs::DirEntry) -> io::Result<bool> {
    #[cfg(windows)]
    return Ok(std::os::windows::fs::MetadataExt::file_attributes(&entry.metadata()?) & 2 != 0);
    #[cfg(not(windows))]
    Ok(entry.file_name().as_encoded_bytes().starts_with(b"."))
}
