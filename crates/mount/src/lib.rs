//! Serves an encrypted folder, one encrypted file or another program's disk as ordinary files, through
//! FUSE. It is for the command, and may change in any version. `docs/mount.md` is its manual.
//!
//! A *backing* file is an encrypted one on the real disk. The kernel keeps the programs' locks and
//! checks their permissions, so neither appears here.

#![cfg(target_os = "linux")]

mod backing;
mod budget;
mod content;
mod errors;
mod fuse;
mod hold;
mod nodes;
mod session;
mod volume;

use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

pub use self::session::{Mount, Mountpoint};
pub use self::volume::{Report, Served};

/// The number by which the kernel knows a file or a folder.
type Id = u64;

// After a panic in one request, the other files must still be committed. So poisoning is ignored.

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn shared<T>(lock: &RwLock<T>) -> RwLockReadGuard<'_, T> {
    lock.read().unwrap_or_else(PoisonError::into_inner)
}

fn exclusive<T>(lock: &RwLock<T>) -> RwLockWriteGuard<'_, T> {
    lock.write().unwrap_or_else(PoisonError::into_inner)
}
