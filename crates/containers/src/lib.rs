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
mod location;
mod luks;
mod mcrypt;
mod openpgp;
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
use bestiary_base::{Error, ErrorKind, Result};
use bestiary_file::Source;

pub use self::disk::Disk;
pub use self::info::Info;
use self::location::{Location, Window};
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

/// Whether `source` can be seen to be a LUKS volume, or a whole disk with a partition table.
pub fn is_disk(source: &dyn Source) -> Result<bool> {
    Ok(luks::has_magic(source)? || !matches!(partitions::table(source), Ok(None)))
}

/// What a container says of itself without its passphrase. A VeraCrypt volume says nothing, and a whole
/// disk lists its partitions.
pub fn describe(source: &dyn Source, options: &Options) -> Result<Option<Info>> {
    let location = Location::of(source, options)?;
    if let Some(info) = location.as_disk() {
        return Ok(Some(info));
    }
    let source = &Window(source, location.range.clone());
    let info = match format::of(source, options)? {
        Format::Luks => luks::describe(source, options)?,
        Format::Psafe3 => psafe3::describe(source)?,
        Format::Mcrypt => mcrypt::describe(source)?,
        Format::VeraCrypt => return veracrypt::check(source, options).map(|()| None),
    };
    Ok(Some(location.added_to(info)))
}

/// Fails if it can be seen, before a passphrase is asked for, that none would open the container.
pub fn check(source: &dyn Source, options: &Options) -> Result<()> {
    let location = Location::of(source, options)?;
    match location.question() {
        Some(question) if !may_be_under_table(source, &location, options) => Err(question),
        _ => describe(source, options).map(drop),
    }
}

/// Windows offers to write a partition table over the start of a disk that is all one VeraCrypt volume,
/// and its backup header still opens it. No other container is looked for there: a LUKS header could be
/// a partition's, and would give garbage.
fn may_be_under_table(source: &dyn Source, location: &Location, options: &Options) -> bool {
    options.header.is_none()
        && !location.has_luks_partition()
        && matches!(format::of(source, options), Ok(Format::VeraCrypt))
        && veracrypt::check(source, options).is_ok()
}

impl Container {
    /// Finds the format, and unlocks the container. Any HMAC or checksum is checked here.
    pub fn open(source: impl Source + 'static, options: &Options) -> Result<Self> {
        let location = Location::of(&source, options)?;
        let unlock = |source| {
            let window = Arc::new(Window(source, location.range.clone()));
            Self::unlock(window, location.is_doubtful(), options)
        };
        let opened = match location.question() {
            None => unlock(source).map_err(|error| location.explained(error)),
            Some(question) if !may_be_under_table(&source, &location, options) => Err(question),
            Some(question) => unlock(source).map_err(|error| match error.kind() {
                ErrorKind::WrongKey | ErrorKind::Unsupported => question,
                _ => error,
            }),
        }?;
        Ok(Self { info: location.added_to(opened.info), ..opened })
    }

    fn unlock(source: Arc<dyn Source>, start_is_doubtful: bool, options: &Options) -> Result<Self> {
        let format = format::of(&source, options)?;
        if options.passphrase.is_none() && options.keyfiles.is_empty() {
            return Err(Error::invalid("no passphrase or key file was given"));
        }
        let disk = |(info, disk)| (info, Content::Disk(disk));
        let (info, content) = match format {
            Format::Luks => luks::open(source, options).map(disk),
            Format::VeraCrypt => veracrypt::open(source, start_is_doubtful, options).map(disk),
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
