//! A locked file, and its side files.

use std::fmt;
use std::fs::TryLockError;
use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bestiary_disk::names::SideFile;
use bestiary_disk::{Access, File, Heir, Kind, Place, Status, is_bad_sector};

use crate::format::header::{TRANSACTION_AT, TransactionId};
use crate::format::random;
use crate::{Error, ErrorKind, Options, Result, locked};

/// An encrypted file under a lock, which lasts for as long as any clone of `file`.
pub(crate) struct LockedFile {
    pub(crate) place: Place,
    pub(crate) file: File,
    opened: Status,
    /// The process that holds the lock.
    owner: u32,
    /// The last journal and log found or created. Once the file has been moved, their names may be
    /// another's.
    known: [Mutex<Option<Status>>; 2],
    /// Whether it has been changed, and its time is still to show that.
    pub(super) owes_new_time: AtomicBool,
    /// Whether the change leaves its content alone.
    keeps_content: AtomicBool,
}

impl Drop for LockedFile {
    fn drop(&mut self) {
        if *self.owes_new_time.get_mut() && self.check_owner().is_ok() {
            // The change itself is done, and not every file system lets a time be set.
            drop(match self.keeps_content.get_mut() {
                true => self.file.outdate_copies_gently(&self.opened),
                false => self.file.outdate_copies(&self.opened),
            });
        }
    }
}

pub(super) fn failed(action: impl fmt::Display) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("cannot {action} beside the file: {error}"))
}

/// Whether a side file could not be read, for its permissions or for a bad sector.
pub(super) fn is_unreadable(error: &Error) -> bool {
    error.as_io().is_some_and(|error| {
        is_bad_sector(error) || error.kind() == io::ErrorKind::PermissionDenied
    })
}

impl LockedFile {
    /// Opens a file and locks it: exclusively to `write`, and otherwise shared.
    pub(crate) fn open(place: &Place, write: bool, options: &Options) -> Result<Self> {
        let start = Instant::now();
        loop {
            if write && place.status()?.kind != Kind::File {
                return Err(Error::invalid("only a regular file can be changed in place"));
            }
            let file = place.open(if write { Access::Write } else { Access::Read })?;
            match file.try_lock(write) {
                Err(TryLockError::Error(error)) if write => {
                    return Err(io::Error::new(
                        error.kind(),
                        format!("cannot lock the file: {error}"),
                    )
                    .into());
                }
                Err(TryLockError::WouldBlock) => {}
                _ if place.side_file(SideFile::Journal).is_held() => {}
                // We have the lock, or this is a reader on a file system without locks. No writer
                // can work there, so reading is safe.
                _ => {
                    let (opened, owner) = (file.status()?, std::process::id());
                    // The lock's last holder may have put a new file under this name.
                    if opened.is_another_file(&place.status()?) {
                        continue;
                    }
                    return Ok(Self {
                        place: place.clone(),
                        file,
                        opened,
                        owner,
                        known: Default::default(),
                        owes_new_time: false.into(),
                        keeps_content: false.into(),
                    });
                }
            }
            if start.elapsed() >= options.lock_timeout {
                let holder = if write { "another reader or writer" } else { "a writer" };
                return Err(Error::new(
                    ErrorKind::Locked,
                    format!("the file is locked by {holder}"),
                )
                .with_hint("try again when it has finished"));
            }
            // On Windows, our handle would keep the lock's holder from replacing the file.
            drop(file);
            options.keyring.wait.poll()?;
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Says that nothing from here on changes the content.
    pub(crate) fn keep_content(&self) {
        self.keeps_content.store(!self.owes_new_time.load(Relaxed), Relaxed);
    }

    /// Writes a transaction id into the header, and makes that last.
    #[track_caller]
    pub(crate) fn set_id(&self, id: &TransactionId) -> io::Result<()> {
        // Every change in place comes by here.
        self.owes_new_time.store(true, Relaxed);
        self.file.write_range(TRANSACTION_AT as u64, id)?;
        self.file.sync_data()
    }

    /// Durably writes zeros over `id`. If that fails, the id is put back: the zeros might be read back without
    /// being on the disk, and the next to open the file would remove a side file that it still needs.
    #[track_caller]
    pub(crate) fn clear_id(&self, id: &TransactionId) -> io::Result<()> {
        self.set_id(&[0; 16])
            .inspect_err(|_| drop(self.file.write_range(TRANSACTION_AT as u64, id)))
    }

    /// Fails in a forked process, which has no lock.
    pub(crate) fn check_owner(&self) -> io::Result<()> {
        if self.owner == std::process::id() {
            return Ok(());
        }
        Err(io::Error::other("a forked process must open the file itself to change it"))
    }

    /// Fails also if the file's name no longer leads to it, since a change would then be lost, or its
    /// journal would lie beside another file.
    pub(crate) fn check_name(&self) -> io::Result<()> {
        self.check_owner()?;
        if self.place.find()?.is_some_and(|found| found.is_same_file(&self.opened)) {
            return Ok(());
        }
        Err(io::Error::other("the file was moved or replaced while open, so it was not changed"))
    }

    /// Looks for a side file, and returns whether it is there. Whatever else has its name is only remembered,
    /// to be cleared away.
    pub(crate) fn find(&self, side: SideFile) -> io::Result<bool> {
        let found = self.place.side_file(side).find()?;
        *locked(&self.known[side as usize]) = found;
        Ok(found.is_some_and(|found| found.kind == Kind::File))
    }

    pub(crate) fn open_side(&self, side: SideFile) -> io::Result<Option<File>> {
        let open =
            || self.find(side)?.then(|| self.place.side_file(side).open(Access::Sync)).transpose();
        open().map_err(failed(format!("read the {side}")))
    }

    /// Whether a side file belongs to neither the file's owner nor the user of this process.
    pub(crate) fn is_a_stranger_s(&self, side: SideFile) -> io::Result<bool> {
        Ok(!self.place.side_file(side).belongs_to_owner_or_user(&self.place.name)?)
    }

    /// There must be none.
    pub(crate) fn create(&self, side: SideFile) -> io::Result<File> {
        // The journal's name is the longer. Without it, a log could never be checkpointed.
        if side == SideFile::Log
            && let Err(error) = self.place.side_file(SideFile::Journal).status()
            && error.kind() != io::ErrorKind::NotFound
        {
            return Err(failed("create a journal")(error));
        }
        let place = self.place.side_file(side);
        let file = place.create(true).map_err(failed(format!("create a {side}")))?;
        *locked(&self.known[side as usize]) =
            Some(file.status().inspect_err(|_| drop(place.remove()))?);
        // Whoever can read the file may need this too. If that cannot be arranged, it stays private.
        drop(self.place.bequeath(&file, Heir::SideFile));
        Ok(file)
    }

    /// A file without a name, which vanishes when closed.
    pub(crate) fn create_scratch(&self) -> io::Result<File> {
        self.place.dir.create_scratch().map_err(failed("create a temporary file"))
    }

    /// Whether a side file's name still leads to the last one found or created.
    pub(crate) fn holds(&self, side: SideFile) -> io::Result<bool> {
        let Some(known) = *locked(&self.known[side as usize]) else { return Ok(false) };
        Ok(self.place.side_file(side).find()?.is_some_and(|found| found.is_same_file(&known)))
    }

    pub(crate) fn remove(&self, side: SideFile) -> io::Result<()> {
        self.take_name(
            side,
            "the file does not need it, so ask its owner to remove it",
            Place::remove,
        )
    }

    /// Renames a side file after its transaction.
    pub(crate) fn set_aside(&self, side: SideFile, id: &TransactionId) -> io::Result<()> {
        let after = |id| self.place.dir.join(hex::encode(id)).side_file(side);
        // Two logs of one id may differ in their frames, so neither may replace the other.
        let is_taken = side == SideFile::Log && after(*id).find()?.is_some();
        let id = if is_taken { random()? } else { *id };
        let advice = "another file may need it, so ask its owner to rename it";
        self.take_name(side, advice, |place| place.rename(&after(id), true))
    }

    /// Has `take` remove or rename a side file, if its name still leads to the one that we know.
    ///
    /// Once a file has been moved, its writer and that of the next file of its name both come here. A lock
    /// keeps one from taking, just after its check, a name that the other has given to a new journal.
    fn take_name(
        &self,
        side: SideFile,
        advice: &str,
        take: impl FnOnce(&Place) -> io::Result<()>,
    ) -> io::Result<()> {
        let Some(known) = *locked(&self.known[side as usize]) else { return Ok(()) };
        let (place, start) = (self.place.side_file(side), Instant::now());
        let file = (known.kind == Kind::File).then(|| place.open(Access::Read).ok()).flatten();
        let is_busy = |file: &File| matches!(file.try_lock(true), Err(TryLockError::WouldBlock));
        while file.as_ref().is_some_and(is_busy) && start.elapsed() < Duration::from_secs(5) {
            std::thread::sleep(Duration::from_millis(1));
        }
        let is_ours = self.holds(side)?;
        *locked(&self.known[side as usize]) = None;
        match if is_ours { take(&place) } else { Ok(()) } {
            // It may be another user's, in a folder such as `/tmp`.
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                let path = place.path();
                let message = format!(
                    "the leftover {side} {path:?} is in the way, and cannot be moved: {error}; {advice}"
                );
                Err(io::Error::new(error.kind(), message))
            }
            _ => Ok(()),
        }
    }
}
