//! The names in a folder that are bestiary's own.

use std::ffi::OsStr;

/// The file at the top of a folder that holds its key.
pub(crate) const KEY: &str = ".bestiary-key";

const PREFIX: &str = ".bestiary-";
/// What is added to a file's name to make those of its journal and its log.
pub(crate) const COMPANIONS: [&str; 2] = [".bestiary-journal", ".bestiary-log"];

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

pub(crate) fn is_reserved(name: &OsStr) -> bool {
    starts_with(name, PREFIX) || is_companion(name)
}

/// Whether this is the name of a journal or a log.
pub(crate) fn is_companion(name: &OsStr) -> bool {
    COMPANIONS.iter().any(|suffix| ends_with(name, suffix))
}

/// Whether the name of this file's journal fits in the 255 bytes that most file systems allow.
pub(crate) fn has_room_for_journal(name: &OsStr) -> bool {
    COMPANIONS.iter().all(|suffix| name.len() + suffix.len() <= 255)
}

/// Whether this is a file that is still being written, or that a crash left unfinished.
pub(crate) fn is_temporary(name: &OsStr) -> bool {
    starts_with(name, PREFIX) && ends_with(name, ".tmp") && !starts_with(name, ".bestiary-open-")
}

/// Whether this is of no use once the files beside it have gone.
pub(crate) fn is_leftover(name: &OsStr) -> bool {
    is_companion(name) || is_temporary(name)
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
