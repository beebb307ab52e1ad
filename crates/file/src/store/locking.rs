//! Taking a file's lock, without making anyone wait on it for Argon2id.

use bestiary_disk::names::SideFile;
use bestiary_disk::{Access, File, Kind, Place};

use super::locked::LockedFile;
use crate::format::header::Header;
use crate::format::record::Unlocked;
use crate::format::unless_unsound;
use crate::read::mended_header::MendedHeader;
use crate::side::journal::Unverified;
use crate::side::log::Preamble;
use crate::source::Section;
use crate::{Credential, Options, Result};

/// What a file is opened for.
#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    /// To read it.
    Read,
    /// To read it, and then add data to it or, if it holds a folder's key, to that folder.
    ReadToChange,
    /// To read it, though its header may have rotted.
    Salvage,
    /// To add data to it.
    Change,
    /// To write to it, but nothing that the holder of its file key does not know already.
    Maintain,
    /// The same, though its header may have rotted.
    Repair,
}

impl Intent {
    /// Refuses a file whose key may be a stranger's, if new data is to be sealed under it.
    pub(crate) fn check(self, file: &Unlocked, options: &Options) -> Result<()> {
        match self {
            Self::ReadToChange | Self::Change => file.check_trust(&options.keyring),
            _ => file.check_origin(&options.keyring),
        }
    }

    pub(crate) fn suspects_rot(self) -> bool {
        matches!(self, Self::Salvage | Self::Repair)
    }
}

/// Waits for any writer of a file, and keeps the next out until the result is dropped.
pub fn keep_writers_out(place: &Place, options: &Options) -> Result<File> {
    LockedFile::open(place, false, options).map(|locked| locked.file.clone())
}

/// Opens a file and locks it. Any passphrase is stretched first, and remembers the result.
pub(crate) fn lock(place: &Place, intent: Intent, options: &Options) -> Result<LockedFile> {
    let write = matches!(intent, Intent::Change | Intent::Maintain | Intent::Repair);
    if !options.keyring.credentials.iter().any(|c| matches!(c, Credential::Passphrase(_))) {
        return LockedFile::open(place, write, options);
    }
    let macs = |headers: &[Header]| Vec::from_iter(headers.iter().map(Header::mac));
    loop {
        let mut headers = glance(place);
        let seen = macs(&headers);
        if headers.is_empty() && intent.suspects_rot() {
            let reading =
                open_unless_special(place).map(|file| MendedHeader::of(&file, &options.work));
            headers.extend(reading.and_then(Result::ok).map(|reading| reading.header));
        }
        for header in headers {
            // This only makes the passphrase remember its stretched key. A wrong one is reported
            // later, under the lock; Ctrl-C is reported now.
            let file = Unlocked::open(header, &options.keyring);
            unless_unsound(file.and_then(|file| intent.check(&file, options)))?;
        }
        let locked = LockedFile::open(place, write, options)?;
        // The lock's last holder may have changed the slots.
        if macs(&glance(place)).iter().all(|mac| seen.contains(mac)) {
            return Ok(locked);
        }
    }
}

/// Opening a FIFO would wake its writer, whose bytes are not for us.
fn open_unless_special(place: &Place) -> Option<File> {
    place
        .status()
        .ok()
        .filter(|found| found.kind == Kind::File)
        .and_then(|_| place.open(Access::Read).ok())
}

/// The headers that opening a file may need, read without a lock. They prove nothing.
fn glance(place: &Place) -> Vec<Header> {
    let read = |file: File| Header::read(&mut Section(&file, 0..file.size().ok()?)).ok();
    let header = open_unless_special(place).and_then(read);
    if let Some(finished) = header.clone().and_then(|header| header.finished().ok()) {
        return vec![finished];
    }
    let beside = |side| open_unless_special(&place.side_file(side));
    let journal = beside(SideFile::Journal).and_then(|file| Unverified::read(file).ok()?);
    let log = beside(SideFile::Log).and_then(|file| Preamble::read(&file).ok()?);
    let copies = journal.into_iter().flat_map(|start| start.headers);
    header.into_iter().chain(copies).chain(log.map(|start| start.header)).collect()
}
