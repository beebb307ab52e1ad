//! The two ends of a sync or a restore, and the checks that keep a slip from costing either.

use std::io;
use std::path::Path;

use bestiary_base::{Error, Result};
use bestiary_disk::{Dir, Kind, Place, names, names_folder};

use crate::loan::Loan;
use crate::tree::Tree;

/// Whether a folder is the top of an encrypted one.
pub(crate) fn has_key(folder: &Dir) -> io::Result<bool> {
    match folder.join(names::KEY).find() {
        // Where we may not look, we can neither read a key nor write plaintext.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(false),
        found => Ok(found?.is_some()),
    }
}

pub(crate) fn is_encrypted_folder(place: &Place) -> io::Result<bool> {
    if place.find()?.is_none_or(|found| found.kind != Kind::Folder) {
        return Ok(false);
    }
    let _loan = Loan::to_list_at(place)?;
    has_key(&place.open_dir()?)
}

/// Whether any folder around `place` is the top of an encrypted one.
pub(crate) fn is_inside_encrypted_folder(place: &Place) -> io::Result<bool> {
    let is_itself = |folder: &Dir| place.name.is_empty() && folder.is_same_handle(&place.dir);
    let is_top = |folder: &Dir| Ok((!is_itself(folder) && has_key(folder)?).then_some(()));
    Ok(place.dir.search_upwards(is_top)?.is_some())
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
            None => Ok(Self {
                source: Tree::new(source),
                target: Tree::new(target),
                is_tree: found.kind == Kind::Folder,
            }),
        }
    }
}
