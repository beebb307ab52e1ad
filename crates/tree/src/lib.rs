//! An encrypted folder. Programs use it through the crate `bestiary`, and this one may change in any version.
//!
//! | Module | Job |
//! |---|---|
//! | [`format`] | Names and bytes |
//! | `folder` | Opening a folder, listing its directories, and the steps by which any writer changes one |
//! | `sync`, `restore` | Copying in either direction. They share `waiting`, `meter` and `compare` |
//! | `upkeep` | Looking into a folder, checking it, mending it, and changing its keys |
//! | `mount` | Changing it request by request |

mod attributes;
mod compare;
mod ends;
mod exclusions;
mod folder;
pub mod format;
mod meter;
#[cfg(target_os = "linux")]
pub mod mount;
mod restore;
mod summary;
mod sync;
#[cfg(test)]
mod tests;
mod tree;
mod upkeep;
mod waiting;

pub use self::folder::Folder;
pub use self::folder::opening::{check_plain_target, explain_wrong_key, would_create};
pub use self::restore::{RestoreOptions, restore};
pub use self::summary::{Change, Summary};
pub use self::sync::{SyncOptions, sync};
pub use self::upkeep::browse::{EntryKind, FolderEntry, FolderInfo};
pub use self::upkeep::slots::{
    add_slots, check_trust, reencrypt, reencrypt_to, remove_slot, slots_of, trust,
};
