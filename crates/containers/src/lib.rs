//! Other programs' encrypted containers, opened by their passphrases. Read only, and **unaudited**.
//!
//! | [`Format`] | Gives | What protects it from tampering |
//! |---|---|---|
//! | LUKS1 and LUKS2 | The disk | **Nothing** |
//! | VeraCrypt and TrueCrypt | The disk | **Nothing** |
//! | Password Safe 3 | Its entries, as JSON | An HMAC |
//! | The `mcrypt` command's | The file | Only a checksum |
//!
//! ```no_run
//! use std::fs::File;
//!
//! use bestiary_containers::{Container, Options};
//!
//! let container = Container::open(File::open("disk.luks")?, &Options::new().passphrase(b"words"))?;
//! container.copy_to(0..u64::MAX, File::create("disk.img")?)?;
//! # Ok::<(), bestiary::Error>(())
//! ```
//!
//! `docs/migration.md` lists what is supported, and the limits.

mod bytes;
mod disk;
mod format;
mod hash;
mod info;
mod kdf;
mod luks;
mod mcrypt;
mod options;
mod partitions;
mod psafe3;
mod sectors;
mod trials;
mod veracrypt;

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use bestiary_base::buffer::Buffer;
use bestiary_base::{Error, Result};
use bestiary_file::Source;

pub use self::disk::Disk;
pub use self::info::Info;
pub use self::options::{Format, Options, Stage};

/// A container that has been unlocked.
pub struct Container {
    info: Info,
    content: Content,
}

enum Content {
    Disk(Disk),
    Entries(Buffer),
    File(mcrypt::Verified),
}

impl std::fmt::Debug for Container {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Container").field(&self.info).finish()
    }
}

/// What a container says of itself without its passphrase. A VeraCrypt volume says nothing.
pub fn describe(source: &dyn Source, options: &Options) -> Result<Option<Info>> {
    match format::of(source, options)? {
        Format::Luks => luks::describe(source, options).map(Some),
        Format::Psafe3 => psafe3::describe(source).map(Some),
        Format::Mcrypt => mcrypt::describe(source).map(Some),
        Format::VeraCrypt => veracrypt::check(source, options).map(|()| None),
    }
}

impl Container {
    /// Finds the format, and unlocks the container. Any HMAC or checksum is checked here.
    pub fn open(source: impl Source + 'static, options: &Options) -> Result<Self> {
        let source: Arc<dyn Source> = Arc::new(source);
        let format = format::of(&source, options)?;
        if options.passphrase.is_none() && options.keyfiles.is_empty() {
            return Err(Error::invalid("no passphrase or key file was given"));
        }
        let disk = |(info, disk)| (info, Content::Disk(disk));
        let (info, content) = match format {
            Format::Luks => luks::open(source, options).map(disk),
            Format::VeraCrypt => veracrypt::open(source, options).map(disk),
            Format::Psafe3 => {
                psafe3::open(&source, options).map(|(info, json)| (info, Content::Entries(json)))
            }
            Format::Mcrypt => {
                mcrypt::open(source, options).map(|(info, file)| (info, Content::File(file)))
            }
        }?;
        Ok(Self { info, content })
    }

    /// What was found. It holds no secret.
    pub fn info(&self) -> &Info {
        &self.info
    }

    /// The plaintext as a [`Source`], if this is a disk.
    pub fn into_disk(self) -> Option<Disk> {
        if let Content::Disk(disk) = self.content { Some(disk) } else { None }
    }

    /// Writes the part of the plaintext that lies in `range`. A disk is decrypted on all cores.
    pub fn copy_to(&self, range: Range<u64>, mut output: impl Write + Send) -> Result<()> {
        match &self.content {
            Content::Disk(disk) => disk.copy_to(range, &mut output)?,
            Content::Entries(json) => output.write_all(bytes::within(json, 0, &range))?,
            Content::File(file) => file.copy_to(range, &mut output)?,
        }
        Ok(output.flush()?)
    }
}
