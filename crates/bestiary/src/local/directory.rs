//! A locked file's surroundings: its name, its journal, its log, and the folder that they are in.

use std::fmt;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::format::header::TransactionId;
use crate::format::random;
use crate::store::Store;
use crate::sys::{self, AtomicFile, Status, directory_of};
use crate::{Error, ErrorKind, Options, Result, Source, locked};

/// A file that lies beside an encrypted one, and is named after it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sidecar {
    Journal,
    Log,
}

impl Sidecar {
    /// Its name, for a file whose own has no symbolic links.
    pub(crate) fn of(self, path: &Path) -> PathBuf {
        let mut name = path.to_owned().into_os_string();
        name.push(format!(".bestiary-{self}"));
        name.into()
    }
}

impl fmt::Display for Sidecar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Journal => "journal",
            Self::Log => "log",
        })
    }
}

/// Who put a journal or a log beside a file.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    /// There is none.
    Nobody,
    /// The file's owner, or the user of this process.
    OwnerOrUser,
    Stranger,
}

/// Writes a whole new file.
pub(crate) type Fill<'a> = Box<dyn FnOnce(&mut (dyn Write + Send)) -> Result<()> + 'a>;

/// The place where one encrypted file lives. The tests put a disk that fails behind this trait.
pub(crate) trait Directory: Send + Sync {
    /// The file's name, for messages.
    fn path(&self) -> &Path;
    fn origin(&self, sidecar: Sidecar) -> Origin;
    fn open(&self, sidecar: Sidecar) -> io::Result<Option<Arc<dyn Store>>>;
    /// There must be none.
    fn create(&self, sidecar: Sidecar) -> io::Result<Arc<dyn Store>>;
    /// Whether its name still leads to the last one found or created.
    fn holds(&self, sidecar: Sidecar) -> bool;
    /// Leaves alone any but the last one found or created.
    fn remove(&self, sidecar: Sidecar) -> io::Result<()>;
    /// Renames it after its transaction.
    fn set_aside(&self, sidecar: Sidecar, id: &TransactionId) -> io::Result<()>;
    /// Fails in a forked process, which has no lock.
    fn check_owner(&self) -> io::Result<()>;
    /// Fails if the file's name no longer leads to it, since a change would then be lost, or its
    /// journal would lie beside another file. It includes `check_owner`.
    fn check_name(&self) -> io::Result<()>;
    /// The bytes by which the file can grow, if that is known.
    fn free_space(&self) -> Option<u64>;
    /// How many names the file has.
    fn links(&self) -> io::Result<u64>;
    /// While `deferred`, no sync of the file or of anything beside it does anything.
    fn defer_syncs(&self, deferred: bool);
    /// Makes the names of the journal and the log survive a power cut.
    #[cfg_attr(test, track_caller)]
    fn sync(&self) -> io::Result<()>;
    /// A file without a name, which vanishes when closed.
    fn scratch(&self) -> io::Result<Arc<dyn Store>>;
    /// Lets `fill` write a new file, and puts that in the old one's place in one step. Once `fill`
    /// has ended, `old` must be the last handle on the old file.
    fn replace(&self, old: Arc<dyn Store>, fill: Fill<'_>) -> Result<()>;
}

/// The encrypted file, its journal or its log.
struct OpenFile {
    file: File,
    /// The process that locked it, if any. Closing the file would not end the lock while a forked child
    /// has it too.
    locked_by: Option<u32>,
    syncs_are_deferred: Arc<AtomicBool>,
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        if self.locked_by == Some(std::process::id()) {
            drop(sys::unlock(&self.file));
        }
    }
}

impl Source for OpenFile {
    fn size(&self) -> io::Result<u64> {
        self.file.size()
    }

    fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.file.read_range(offset, buffer)
    }
}

impl Store for OpenFile {
    fn write_range(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.file.write_range(offset, bytes)
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        self.file.set_size(size)
    }

    fn sync(&self) -> io::Result<()> {
        if self.syncs_are_deferred.load(Ordering::Relaxed) { Ok(()) } else { self.file.sync() }
    }
}

/// A file's real directory.
pub(crate) struct RealDirectory {
    /// Without symbolic links, so that the file has one journal whatever it is called.
    path: PathBuf,
    opened: Status,
    /// The process that holds the lock.
    owner: u32,
    threads: usize,
    /// The last journal and log found or created. Once the file has been moved, their names may be
    /// another's.
    known: [Mutex<Option<Status>>; 2],
    syncs_are_deferred: Arc<AtomicBool>,
}

impl RealDirectory {
    /// Opens a file and locks it: exclusively to `write`, and otherwise shared.
    pub(crate) fn open(
        path: &Path,
        write: bool,
        options: &Options,
    ) -> Result<(Arc<dyn Store>, Self)> {
        let start = Instant::now();
        loop {
            let path = fs::canonicalize(path).map_err(sys::noting_url(path))?;
            if write && Status::at(&path)?.kind != sys::FileKind::File {
                return Err(Error::invalid("only a regular file can be changed in place"));
            }
            let file = File::options().read(true).write(write).open(&path)?;
            let journal = Sidecar::Journal.of(&path);
            let locked = match sys::try_lock(&file, write) {
                Ok(()) if sys::is_held_for_replacement(&journal) => Err(TryLockError::WouldBlock),
                locked => locked,
            };
            match locked {
                Err(TryLockError::WouldBlock) if start.elapsed() < options.lock_timeout => {
                    // On Windows, our handle would keep the lock's holder from replacing the file.
                    drop(file);
                    options.keyring.wait.poll()?;
                    std::thread::sleep(Duration::from_millis(10))
                }
                Err(TryLockError::WouldBlock) => {
                    let holder = if write { "another reader or writer" } else { "a writer" };
                    return Err(Error::new(
                        ErrorKind::Locked,
                        format!("the file is locked by {holder}"),
                    )
                    .with_hint("try again when it has finished"));
                }
                Err(TryLockError::Error(error)) if write => {
                    return Err(io::Error::new(
                        error.kind(),
                        format!("cannot lock the file: {error}"),
                    )
                    .into());
                }
                // The lock's last holder may have put a new file under this name.
                _ if Status::of(&file)?.is_another_file(&Status::at(&path)?) => {}
                // We have the lock, or this is a reader on a file system without locks. No writer
                // can work there, so reading is safe.
                _ => {
                    let directory = Self {
                        path,
                        opened: Status::of(&file)?,
                        owner: std::process::id(),
                        threads: options.work.threads,
                        known: Default::default(),
                        syncs_are_deferred: Arc::default(),
                    };
                    return Ok((directory.store(file, Some(directory.owner)), directory));
                }
            }
        }
    }

    fn store(&self, file: File, locked_by: Option<u32>) -> Arc<dyn Store> {
        Arc::new(OpenFile { file, locked_by, syncs_are_deferred: self.syncs_are_deferred.clone() })
    }

    /// Has `take` remove or rename a journal or a log, if its name still leads to the one that we know.
    ///
    /// Once a file has been moved, its writer and that of the next file of its name both come here. A lock
    /// keeps one from taking, just after its check, a name that the other has given to a new journal.
    fn take_name(
        &self,
        sidecar: Sidecar,
        advice: &str,
        take: impl FnOnce(&Path) -> io::Result<()>,
    ) -> io::Result<()> {
        let (path, start) = (sidecar.of(&self.path), Instant::now());
        let file = path.is_file().then(|| File::open(&path).ok()).flatten();
        let is_busy = |file| matches!(sys::try_lock(file, true), Err(TryLockError::WouldBlock));
        while file.as_ref().is_some_and(is_busy) && start.elapsed() < Duration::from_secs(5) {
            std::thread::sleep(Duration::from_millis(1));
        }
        let is_ours = self.holds(sidecar);
        *locked(&self.known[sidecar as usize]) = None;
        match if is_ours { take(&path) } else { Ok(()) } {
            // It may be another user's, in a folder such as `/tmp`.
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                let message = format!(
                    "the leftover {sidecar} {path:?} is in the way, and cannot be moved: {error}; {advice}"
                );
                Err(io::Error::new(error.kind(), message))
            }
            _ => Ok(()),
        }
    }
}

fn failed(action: impl fmt::Display) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("cannot {action} beside the file: {error}"))
}

impl Directory for RealDirectory {
    fn path(&self) -> &Path {
        &self.path
    }

    fn origin(&self, sidecar: Sidecar) -> Origin {
        match sys::belongs_to_owner_or_user(&sidecar.of(&self.path), &self.path) {
            Ok(true) => Origin::OwnerOrUser,
            Ok(false) => Origin::Stranger,
            Err(_) => Origin::Nobody,
        }
    }

    fn open(&self, sidecar: Sidecar) -> io::Result<Option<Arc<dyn Store>>> {
        let path = sidecar.of(&self.path);
        let found = Status::of_name(&path).ok();
        let is_file = found.is_some() && path.is_file();
        *locked(&self.known[sidecar as usize]) = found;
        let file = is_file.then(|| sys::open_to_read_and_sync(&path)).transpose();
        Ok(file.map_err(failed(format!("read the {sidecar}")))?.map(|file| self.store(file, None)))
    }

    fn create(&self, sidecar: Sidecar) -> io::Result<Arc<dyn Store>> {
        // The journal's name is the longer. Without it, a log could never be checkpointed.
        if sidecar == Sidecar::Log
            && let Err(error) = Status::of_name(&Sidecar::Journal.of(&self.path))
            && error.kind() != io::ErrorKind::NotFound
        {
            return Err(failed("create a journal")(error));
        }
        let file = sys::create_new(&sidecar.of(&self.path), true)
            .map_err(failed(format!("create a {sidecar}")))?;
        *locked(&self.known[sidecar as usize]) = Some(Status::of(&file)?);
        // Whoever can read the file may need this too. If that cannot be arranged, it stays private.
        drop(sys::match_access(&file, &self.path));
        Ok(self.store(file, None))
    }

    fn holds(&self, sidecar: Sidecar) -> bool {
        let is_there = |known: &Status| {
            Status::of_name(&sidecar.of(&self.path)).is_ok_and(|found| found.is_same_file(known))
        };
        locked(&self.known[sidecar as usize]).as_ref().is_some_and(is_there)
    }

    fn remove(&self, sidecar: Sidecar) -> io::Result<()> {
        let advice = "the file does not need it, so ask its owner to remove it";
        self.take_name(sidecar, advice, |path| fs::remove_file(path))
    }

    fn set_aside(&self, sidecar: Sidecar, id: &TransactionId) -> io::Result<()> {
        let after = |id| sidecar.of(&self.path.with_file_name(hex::encode(id)));
        // Two logs of one id may differ in their frames, so neither may replace the other.
        let is_taken = sidecar == Sidecar::Log && Status::of_name(&after(*id)).is_ok();
        let id = if is_taken { random()? } else { *id };
        let advice = "another file may need it, so ask its owner to rename it";
        self.take_name(sidecar, advice, |path| fs::rename(path, after(id)))
    }

    fn check_owner(&self) -> io::Result<()> {
        if self.owner == std::process::id() {
            return Ok(());
        }
        Err(io::Error::other("a forked process must open the file itself to change it"))
    }

    fn check_name(&self) -> io::Result<()> {
        self.check_owner()?;
        if Status::at(&self.path).is_ok_and(|found| found.is_same_file(&self.opened)) {
            return Ok(());
        }
        Err(io::Error::other("the file was moved or replaced while open, so it was not changed"))
    }

    fn free_space(&self) -> Option<u64> {
        sys::free_space(directory_of(&self.path))
    }

    fn links(&self) -> io::Result<u64> {
        Ok(Status::at(&self.path)?.links)
    }

    fn defer_syncs(&self, deferred: bool) {
        self.syncs_are_deferred.store(deferred, Ordering::Relaxed);
    }

    fn sync(&self) -> io::Result<()> {
        if self.syncs_are_deferred.load(Ordering::Relaxed) {
            return Ok(());
        }
        sys::sync_directory(directory_of(&self.path))
    }

    fn scratch(&self) -> io::Result<Arc<dyn Store>> {
        Ok(Arc::new(
            tempfile::tempfile_in(directory_of(&self.path))
                .map_err(failed("create a temporary file"))?,
        ))
    }

    fn replace(&self, old: Arc<dyn Store>, fill: Fill<'_>) -> Result<()> {
        let mut new = AtomicFile::create(&self.path, false, true)?.with_threads(self.threads);
        fill(&mut new)?;
        // Where the old file must be closed first, its lock goes with it. Holding the journal's name
        // then keeps any other writer from committing a change that the rename would lose.
        let _guard = sys::close_for_replacement(old, &Sidecar::Journal.of(&self.path))
            .map_err(failed("create a journal"))?;
        Ok(new.finish()?)
    }
}
