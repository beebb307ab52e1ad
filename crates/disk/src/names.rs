//! Every name in a folder that is bestiary's own.

use std::ffi::{OsStr, OsString};
use std::fmt;

/// The file at the top of an encrypted folder that holds its key.
pub const KEY: &str = ".bestiary-key";
/// The folder, beside that, for a mount's files that have no name yet or have lost theirs.
pub const HIDEOUT: &str = ".bestiary-open-files";
/// The longest name whose journal's name fits in the 255 bytes that most file systems allow.
pub const LONGEST: usize = 255 - SideFile::Journal.suffix().len();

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

// Case is ignored throughout. On macOS and Windows `.BESTIARY-KEY` is the key file, and a folder may
// be copied there.
fn starts_with(name: &OsStr, prefix: &str) -> bool {
    let start = name.as_encoded_bytes().get(..prefix.len());
    start.is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
}

fn ends_with(name: &OsStr, suffix: &str) -> bool {
    let name = name.as_encoded_bytes();
    let start = name.len().checked_sub(suffix.len());
    start.is_some_and(|start| name[start..].eq_ignore_ascii_case(suffix.as_bytes()))
}

/// Whether this is the name of a folder's key.
pub fn is_key(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(KEY)
}

/// Whether nothing of the user's in an encrypted folder can have this name.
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
