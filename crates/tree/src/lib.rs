//! A tree of encrypted files under one folder key. Programs use it through the crate `bestiary`, and this one
//! may change in any version.
//!
//! [`sync`] and [`restore`] are one job in two directions. `plan` walks the two trees and lists the work,
//! `mirror` spreads it over threads, and `waiting` holds new files until they can share a sync. Each direction
//! adds only what it does with one file. `mount` changes the same folder request by request. What the two
//! ways have in common is in `stored`, and in the drafts of `bestiary-disk`.

mod compare;
mod ends;
mod entry;
mod key;
mod loan;
mod meter;
mod mirror;
#[cfg(target_os = "linux")]
pub mod mount;
mod plan;
mod removal;
mod restore;
mod stored;
mod summary;
mod sync;
#[cfg(test)]
mod tests;
mod tree;
mod verify;
mod waiting;

pub use self::key::{Folder, key_version, would_create};
pub use self::restore::{RestoreOptions, restore};
pub use self::summary::{Change, Summary};
pub use self::sync::{SyncOptions, sync};
