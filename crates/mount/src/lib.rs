//! Puts the logic of a mount, which is in `bestiary-tree`, behind FUSE. It is for the command, and may change
//! in any version.

#![cfg(target_os = "linux")]

mod convert;
mod fuse;
mod session;

pub use bestiary_tree::mount::{Report, Served};

pub use self::session::{Mount, Mountpoint};
