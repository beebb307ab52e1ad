//! Letting one writer at a time change a folder.

use std::fs::TryLockError;
use std::io;
use std::time::{Duration, Instant};

use bestiary_base::{Error, ErrorKind, Result};
use bestiary_disk::{Access, Dir, File, names};
use bestiary_file::{Options, OptionsExt};

/// Keeps other writers on this computer out, for as long as the result is open. A file system without locks gives none.
pub(crate) fn lock_folder(top: &Dir, options: &Options) -> Result<Option<File>> {
    let start = Instant::now();
    loop {
        match try_lock(top) {
            Ok(lock) => return Ok(lock),
            Err(TryLockError::Error(_)) => return Ok(None),
            Err(TryLockError::WouldBlock) if start.elapsed() < options.patience() => {
                options.poll()?
            }
            Err(TryLockError::WouldBlock) => {
                let message = "the folder is mounted already, or another command is changing it";
                return Err(Error::new(ErrorKind::Locked, message)
                    .with_hint("unmount it first, or copy the files into the mount; a second mount needs --read-only"));
            }
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn try_lock(top: &Dir) -> Result<Option<File>, TryLockError> {
    // Windows cannot lock a folder, and holds a name in it instead. A power cut may leave that behind.
    let name = top.join(names::LOCK);
    let held = name.hold().or_else(|_| name.remove().and_then(|()| name.hold()));
    match held {
        Ok(Some(held)) => Ok(Some(held)),
        Err(error) if name.is_held() || error.kind() == io::ErrorKind::AlreadyExists => {
            Err(TryLockError::WouldBlock)
        }
        Err(error) => Err(TryLockError::Error(error)),
        Ok(None) => {
            let folder = top.itself().open(Access::Read).map_err(TryLockError::Error)?;
            folder.try_lock(true).map(|()| Some(folder))
        }
    }
}
