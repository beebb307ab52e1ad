//! The two ends of a sync or a restore, and the checks that keep a slip from costing either.

use std::io;
use std::path::Path;

use bestiary_base::{Error, Result};
use bestiary_disk::{Dir, Kind, Place, names};

use crate::tree::Tree;

/// Whether a folder is the top of an encrypted one.
pub(crate) fn has_key(folder: &Dir) -> bool {
    folder.join(names::KEY).status().is_ok()
}

pub(crate) fn is_encrypted_folder(place: &Place) -> bool {
    place.open_dir().is_ok_and(|folder| has_key(&folder))
}

/// Whether any folder around `place` is the top of an encrypted one.
pub(crate) fn is_inside_encrypted_folder(place: &Place) -> bool {
    place.dir.ancestors().skip(place.name.is_empty().into()).any(|folder| has_key(&folder))
}

/// The links in the names that the user gave are the only ones that are ever followed.
pub(crate) struct Ends {
    pub(crate) source: Tree,
    pub(crate) target: Tree,
    /// Whether the source is a folder, and not a single file.
    pub(crate) is_tree: bool,
}

impl Ends {
    pub(crate) fn resolve(source: &Path, target: &Path) -> Result<Self> {
        let about = |role: &str, path: &Path, error: io::Error| {
            io::Error::new(error.kind(), format!("the {role} {path:?} cannot be used: {error}"))
        };
        let found = Place::resolve(source).and_then(|place| place.status().map(|_| place));
        Self::new(
            found.map_err(|error| about("source", source, error))?,
            Place::resolve_target(target).map_err(|error| about("target", target, error))?,
            target.to_string_lossy().ends_with(std::path::is_separator),
        )
    }

    pub(crate) fn new(source: Place, target: Place, is_to_be_folder: bool) -> Result<Self> {
        let found = source.status()?;
        if found.kind.is_special() {
            return Err(Error::invalid("the source is neither a regular file nor a folder"));
        }
        if target.is_within(&found) {
            return Err(Error::invalid("the target is the source, or is inside it"));
        }
        match target.find()?.map(|old| old.kind).or(is_to_be_folder.then_some(Kind::Folder)) {
            Some(old) if old != found.kind => Err(Error::invalid(format!(
                "the source is a {}, and the target is a {}",
                found.kind.name(),
                old.name()
            ))),
            _ => Ok(Self {
                source: Tree::new(source),
                target: Tree::new(target),
                is_tree: found.kind == Kind::Folder,
            }),
        }
    }
}
