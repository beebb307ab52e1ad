//! The two ends of a sync or a restore, and the checks that keep a slip from costing either.

use std::io;
use std::path::Path;

use bestiary_base::{Error, Result};
use bestiary_disk::{Kind, Place, names_folder};

/// The links in the names that the user gave are the only ones that are ever followed.
pub(crate) struct Ends {
    pub(crate) source: Place,
    pub(crate) target: Place,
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
            Place::resolve_target(target.components().as_path())
                .map_err(|error| about("target", target, error))?,
            names_folder(target),
        )
    }

    pub(crate) fn new(source: Place, target: Place, is_to_be_folder: bool) -> Result<Self> {
        let found = source.status()?;
        if found.kind.is_special() {
            return Err(Error::invalid("the source is neither a regular file nor a folder"));
        }
        if target.is_within(&found)? {
            return Err(Error::invalid("the target is the source, or is inside it"));
        }
        let kinds = [target.find()?.map(|old| old.kind), is_to_be_folder.then_some(Kind::Folder)];
        match kinds.into_iter().flatten().find(|&kind| kind != found.kind) {
            Some(old) => Err(Error::invalid(format!(
                "the source is a {}, and the target is a {}",
                found.kind.name(),
                old.name()
            ))),
            None => Ok(Self { source, target, is_tree: found.kind == Kind::Folder }),
        }
    }
}
