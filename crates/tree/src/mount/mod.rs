//! The logic of a mount: a folder, a file or another program's disk, in terms of nodes and bytes. The crate
//! `bestiary-mount` puts it behind FUSE, and `docs/mount.md` is its manual.
//!
//! A *backing* file is an encrypted one on the disk. The kernel keeps the programs' locks and checks their
//! permissions, so neither appears here. It also lets only one request at a time change the names in a directory.
//!
//! These always hold:
//!
//! 1. When a program's `close` returns, what it wrote is in the store.
//! 2. An entry is given up only once the one that takes its place is durable.
//! 3. A file that has been synced can be reached from the top after a power cut.
//!
//! Locks are taken in this order: a file's content, that of the file which it replaces, the nodes. No lock covers the
//! whole tree, since where an entry is stored does not depend on the names around it.

mod access;
mod attributes;
mod budget;
mod changing;
mod content;
mod draft;
mod errors;
mod files;
mod handover;
mod listed;
mod making;
mod names;
mod nodes;
mod removing;
mod upkeep;
mod volume;

use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

pub use self::attributes::NewAttributes;
pub use self::errors::errno_of;
pub use self::files::Opening;
pub use self::making::Creator;
pub use self::names::Listing;
pub use self::nodes::ROOT;
pub use self::volume::{Report, Served, Volume};

/// The number by which the kernel knows a file or a folder. Programs see it as the inode number.
pub type Id = u64;

// After a panic in one request, the other files must still be committed. So poisoning is ignored.

fn shared<T>(lock: &RwLock<T>) -> RwLockReadGuard<'_, T> {
    lock.read().unwrap_or_else(PoisonError::into_inner)
}

fn exclusive<T>(lock: &RwLock<T>) -> RwLockWriteGuard<'_, T> {
    lock.write().unwrap_or_else(PoisonError::into_inner)
}
