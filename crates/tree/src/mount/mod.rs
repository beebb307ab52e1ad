//! The logic of a mount: a folder, a file or another program's disk, in terms of nodes and bytes. The crate
//! `bestiary-mount` puts it behind FUSE, and `docs/mount.md` is its manual.
//!
//! A *backing* file is an encrypted one on the disk. The kernel keeps the programs' locks and checks their
//! permissions, so neither appears here.
//!
//! Locks are taken in this order: the tree, one file's content, the nodes. A `pub` method of [`Volume`] takes
//! the tree's lock, and the others expect it to be held.

mod access;
mod attributes;
mod budget;
mod content;
mod drafts;
mod errors;
mod files;
mod hold;
mod names;
mod nodes;
mod upkeep;
mod volume;

use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

pub use self::attributes::NewAttributes;
pub use self::errors::errno_of;
pub use self::files::Opening;
pub use self::names::Listing;
pub use self::nodes::ROOT;
pub use self::volume::{Report, Served, Volume};

/// The number by which the kernel knows a file or a folder.
pub type Id = u64;

// After a panic in one request, the other files must still be committed. So poisoning is ignored.

fn shared<T>(lock: &RwLock<T>) -> RwLockReadGuard<'_, T> {
    lock.read().unwrap_or_else(PoisonError::into_inner)
}

fn exclusive<T>(lock: &RwLock<T>) -> RwLockWriteGuard<'_, T> {
    lock.write().unwrap_or_else(PoisonError::into_inner)
}
