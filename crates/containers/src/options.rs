//! What opens a container, and how the work is reported.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use bestiary_base::Result;
use bestiary_base::buffer::Buffer;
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
    pub fn keyfile(mut self, path: impl AsRef<Path>) -> Result<Self> {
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
