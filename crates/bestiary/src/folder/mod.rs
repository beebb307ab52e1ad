//! A tree of encrypted files under one folder key.
//!
//! `sync` and `restore` are one job in two directions. `plan` walks the two trees and lists the work,
//! `mirror` spreads it over threads, and `batch` gives new files their names once they are durable.
//! Each direction adds only what it does with one file.

mod batch;
mod compare;
mod ends;
mod entry;
mod key;
mod meter;
mod mirror;
mod plan;
mod removal;
mod restore;
mod summary;
mod sync;
mod verify;

pub use self::key::Folder;
pub use self::restore::{RestoreOptions, restore};
pub use self::summary::{Change, Summary};
pub use self::sync::{SyncOptions, sync};
