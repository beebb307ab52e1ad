//! Every name in a folder that is bestiary's own.

use std::ffi::{OsStr, OsString};
use std::fmt;

/// The two copies of an encrypted folder's key file.
pub const KEYS: [&str; 2] = ["bestiary.key", "bestiary.key.2"];
/// What an encrypted folder held when it was last sealed.
pub const MANIFEST: &str = "bestiary.manifest";
/// The folder, beside those, for the stores of its directories.
pub const STORES: &str = "d";
/// An earlier manifest, in that folder.
pub const OLD_MANIFEST: &str = "manifest.old";
/// The key file of a folder in format 1.
pub const KEY_OF_FORMAT_1: &str = ".bestiary-key";
/// What a writer holds on Windows, which cannot lock a folder.
pub const LOCK: &str = ".bestiary-lock";

const SUCCESSOR: &str = ".bestiary-new-";
const WORKING: &str = ".bestiary-open-";
const PREFIX: &str = ".bestiary-";
const RUN: &str = ".bestiary-run-";
const TEMPORARY: &str = ".tmp";

/// A file that lies beside an encrypted one, and is named after it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SideFile {
    /// It keeps the old bytes during a commit.
    Journal,
    /// It holds the changes that are synced and not yet committed.
    Log,
}

impl SideFile {
    /// Both kinds.
    pub const ALL: [Self; 2] = [Self::Journal, Self::Log];

    /// What is added to the file's name.
    pub const fn suffix(self) -> &'static str {
        match self {
            Self::Journal => ".bestiary-journal",
            Self::Log => ".bestiary-log",
        }
    }

    /// Its name, beside the file called `name`.
    pub fn of(self, name: &OsStr) -> OsString {
        [name, self.suffix().as_ref()].join(OsStr::new(""))
    }

    /// The kind of side file that has this name, if any.
    pub fn named(name: &OsStr) -> Option<Self> {
        Self::ALL.into_iter().find(|side| ends_with(name, side.suffix()))
    }
}

impl fmt::Display for SideFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.suffix()[PREFIX.len()..])
    }
}

// Case is ignored throughout. macOS and Windows ignore it too, and a folder may be copied there.
fn starts_with(name: &OsStr, prefix: &str) -> bool {
    let start = name.as_encoded_bytes().get(..prefix.len());
    start.is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
}

fn ends_with(name: &OsStr, suffix: &str) -> bool {
    let name = name.as_encoded_bytes();
    let start = name.len().checked_sub(suffix.len());
    start.is_some_and(|start| name[start..].eq_ignore_ascii_case(suffix.as_bytes()))
}

/// Where a folder is encrypted again, if its key file has this `file_id`.
pub fn of_successor(file_id: &[u8; 16]) -> OsString {
    format!("{SUCCESSOR}{}", hex::encode(file_id)).into()
}

/// Whether this is such a name.
pub fn is_successor(name: &OsStr) -> bool {
    starts_with(name, SUCCESSOR)
}

/// The name of a mount's file that has no entry yet, or has lost it. No run takes it for a leftover, since it may
/// be another computer's.
pub fn of_working_file(number: u64) -> OsString {
    format!("{WORKING}{number:016x}{TEMPORARY}").into()
}

/// Whether this is such a name, or that of its journal.
pub fn is_working_file(name: &OsStr) -> bool {
    starts_with(name, WORKING)
}

/// Whether systems and sync clients leave this name in folders that their users think empty.
pub fn is_litter(name: &OsStr) -> bool {
    const NAMES: [&str; 16] = [
        "#recycle",
        "$RECYCLE.BIN",
        ".DS_Store",
        ".Spotlight-V100",
        ".TemporaryItems",
        ".fseventsd",
        ".localized",
        ".stfolder",
        ".stignore",
        ".stversions",
        "@eaDir",
        "Icon\r",
        "System Volume Information",
        "Thumbs.db",
        "desktop.ini",
        "lost+found",
    ];
    NAMES.iter().any(|litter| name.eq_ignore_ascii_case(litter))
        || ["._", ".Trash", ".dropbox"].iter().any(|prefix| starts_with(name, prefix))
}

/// Whether a name is one of ours, in a folder of format 1 or beside a single file.
pub fn is_reserved(name: &OsStr) -> bool {
    starts_with(name, PREFIX) || SideFile::named(name).is_some()
}

/// Whether this is something that is still being written, or that a crash left unfinished.
pub fn is_temporary(name: &OsStr) -> bool {
    starts_with(name, PREFIX) && ends_with(name, TEMPORARY)
}

/// The name of a [run](crate::Run)'s lock, or with a `number`, of one of its files.
pub(crate) fn of_run(id: u64, number: Option<u64>) -> OsString {
    let number = number.map_or(String::new(), |number| format!("-{number}"));
    format!("{RUN}{id:016x}{number}{TEMPORARY}").into()
}

/// The id of the run that made a name, if one did.
pub fn run_of(name: &OsStr) -> Option<u64> {
    let id = name.to_str()?.strip_prefix(RUN)?.strip_suffix(TEMPORARY)?.split('-').next()?;
    hex::FromHex::from_hex(id).ok().map(u64::from_be_bytes)
}

#[test]
fn our_names_are_reserved_in_any_case() {
    for name in [".bestiary-key", ".BESTIARY-KEY", "a.bestiary-journal", "a.Bestiary-Log"] {
        assert!(is_reserved(name.as_ref()), "{name}");
    }
    for name in ["", "a", ".bestiary", "a.bestiary-key", "a.bestiary-logs", "bestiary-log"] {
        assert!(!is_reserved(name.as_ref()), "{name}");
    }
}
