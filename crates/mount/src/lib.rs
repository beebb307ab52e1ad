//! Puts the logic of a mount, which is in `bestiary-tree`, behind FUSE. It is for the command, and may change
//! in any version.

#![cfg(target_os = "linux")]

mod convert;
mod fuse;
mod mountpoint;
mod session;
mod verdict;

pub use bestiary_tree::mount::{Report, Served};

pub use self::mountpoint::Mountpoint;
pub use self::session::{Mount, Settings};
pub use self::verdict::unmount;
