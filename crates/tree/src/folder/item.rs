//! One name in a directory, as a listing has found it.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::time::SystemTime;

use bestiary_base::{Error, ErrorKind, Result};
use bestiary_disk::{Kind, name_from_bytes};
use bestiary_file::VersionId;

use crate::format::{Head, Id, LongName, Record};

#[derive(Clone)]
pub(crate) struct Item {
    /// What the user calls it. A conflict copy's is not the one in its entry.
    pub(crate) name: Vec<u8>,
    pub(crate) head: Head,
    /// The name of its file in the store. It is empty if that is missing.
    pub(crate) stored: OsString,
    pub(crate) long_name: Option<LongName>,
    pub(crate) is_conflict_copy: bool,
    pub(crate) has_side_file: bool,
    /// The version and the time that the manifest gives it.
    pub(crate) sealed: Option<(Option<VersionId>, SystemTime)>,
    /// Its time, where that is known better than its stored file shows it, and no manifest lists it.
    pub(crate) time: Option<SystemTime>,
    pub(crate) fault: Option<Fault>,
}

/// What a listing alone can show to be wrong.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    Missing,
    PutBack,
    Stray,
    NotAFile,
    /// Its content can still be read.
    LostName,
    NewerKind,
    Repeated,
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        const ACCEPT: &str = "if that was you, or another computer, `bestiary verify --seal --force` accepts the folder as it is";
        const REPAIR: &str = "`bestiary repair` may mend it";
        let (message, hint) = match fault {
            Fault::Missing => ("it has been removed or moved since the folder was sealed", ACCEPT),
            Fault::PutBack => {
                ("it has been put back, or changed since the folder was sealed", ACCEPT)
            }
            Fault::Stray => {
                ("this stored file has been moved here, or its name is damaged", REPAIR)
            }
            Fault::NotAFile => (
                "its stored file, or that file's journal or log, is not a regular file",
                "remove that",
            ),
            Fault::LostName => ("the file that holds its long name is damaged or missing", REPAIR),
            Fault::Repeated => ("this directory is also in another place in the folder", REPAIR),
            Fault::NewerKind => {
                return Self::new(
                    ErrorKind::Unsupported,
                    "it is of a kind that this bestiary does not know",
                )
                .with_hint("it was made by a newer bestiary: upgrade to open it");
            }
        };
        Self::damaged(message).with_hint(hint)
    }
}

impl Item {
    pub(crate) fn new(name: Vec<u8>, head: Head, stored: OsString) -> Self {
        Self {
            name,
            head,
            stored,
            long_name: None,
            is_conflict_copy: false,
            has_side_file: false,
            sealed: None,
            time: None,
            fault: None,
        }
    }

    pub(crate) fn kind(&self) -> Kind {
        self.head.kind()
    }

    pub(crate) fn os_name(&self) -> Cow<'_, OsStr> {
        name_from_bytes(&self.name)
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.fault.map_or(Ok(()), |fault| Err(fault.into()))
    }

    /// The same, for a fault that puts its content in doubt.
    pub(crate) fn check_content(&self) -> Result<()> {
        if self.fault == Some(Fault::LostName) { Ok(()) } else { self.check() }
    }

    /// Its record in a new manifest.
    pub(crate) fn record(
        &self,
        directory: Id,
        version: Option<VersionId>,
        time: SystemTime,
    ) -> Record<'_> {
        // Changes that are still in a log have no version.
        let version = version.filter(|version| !version.is_provisional());
        Record { directory, head: self.head, version, time, name: &self.name }
    }
}
