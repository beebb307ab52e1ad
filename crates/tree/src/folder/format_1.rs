//! Reading a folder of format 1, in which each name stands for itself.

use std::collections::HashSet;
use std::ffi::OsString;

use bestiary_base::Result;
use bestiary_disk::Kind;
use bestiary_disk::names::{self, SideFile};
use sha2::{Digest, Sha256};

use super::item::{Fault, Item};
use super::store::Store;
use crate::format::{Head, Id, TOP};

/// In the order of their names. The top's own entry, which has none, is among them.
pub(super) fn list(store: &Store<'_>) -> Result<Vec<Item>> {
    let (mut items, all) = (Vec::new(), store.dir.list()?);
    let side_files = HashSet::<_>::from_iter(
        all.iter().filter(|(name, _)| SideFile::named(name).is_some()).map(|(name, _)| name),
    );
    let item_at = |name: &OsString, id: Id| -> Result<Option<Item>> {
        let place = store.dir.join(name);
        let Some(found) = place.find()? else { return Ok(None) };
        let mut item = Item::new(
            name.as_encoded_bytes().into(),
            Head::new(found.kind, found.mode, id),
            name.clone(),
        );
        for side in SideFile::ALL.map(|side| place.side_file(side)) {
            if side_files.contains(&side.name) {
                item.has_side_file = true;
                item.fault =
                    item.fault.or((side.status()?.kind != Kind::File).then_some(Fault::NotAFile));
            }
        }
        Ok(Some(item))
    };
    for (name, _) in all.iter().filter(|(name, _)| !names::is_reserved(name)) {
        // An entry has no id here, so its path stands in.
        let hash =
            Sha256::new_with_prefix(store.id).chain_update(name.as_encoded_bytes()).finalize();
        items.extend(item_at(name, *hash.first_chunk().expect("a hash has 32 bytes"))?);
    }
    if store.id == TOP {
        items.extend(item_at(&OsString::new(), TOP)?);
    }
    items.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Ok(items)
}
