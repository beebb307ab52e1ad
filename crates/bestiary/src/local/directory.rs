//! A locked file's surroundings: its name, its journal, and the folder that they are in.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::format::header::TransactionId;
use crate::store::Store;
use crate::sys::{self, AtomicFile, Status, directory_of};
use crate::{Error, ErrorKind, Options, Result, Source, locked};

const JOURNAL_SUFFIX: &str = ".bestiary-journal";

/// Writes a whole new file.
pub(crate) type Fill<'a> = Box<dyn FnOnce(&mut (dyn Write + Send)) -> Result<()> + 'a>;

/// The place where one encrypted file lives. The tests put a disk that fails behind this trait.
pub(crate) trait Directory: Send + Sync {
    fn journal(&self) -> io::Result<Option<Arc<dyn Store>>>;
    /// There must be none.
    fn create_journal(&self) -> io::Result<Arc<dyn Store>>;
    /// Leaves alone any journal but the last one found or created.
    fn remove_journal(&self) -> io::Result<()>;
    /// Renames the journal after its transaction.
    fn set_journal_aside(&self, id: &TransactionId) -> io::Result<()>;
    /// Fails in a forked process, which has no lock.
    fn check_owner(&self) -> io::Result<()>;
    /// Fails if the file's name no longer leads to it, since a change would then be lost, or its
    /// journal would lie beside another file. It includes `check_owner`.
    fn check_name(&self) -> io::Result<()>;
    /// The bytes by which the file can grow, if that is known.
    fn free_space(&self) -> Option<u64>;
    /// How many names the file has.
    fn links(&self) -> io::Result<u64>;
    /// Makes the journal's name survive a power cut.
    #[cfg_attr(test, track_caller)]
    fn sync(&self) -> io::Result<()>;
    /// A file without a name, which vanishes when closed.
    fn scratch(&self) -> io::Result<Arc<dyn Store>>;
    /// Lets `fill` write a new file, and puts that in the old one's place in one step. Once `fill`
    /// has ended, `old` must be the last handle on the old file.
    fn replace(&self, old: Arc<dyn Store>, fill: Fill<'_>) -> Result<()>;
}

/// A file, and the process that locked it. Closing the file would not end the lock while a forked
/// child has it too.
struct LockedFile(File, u32);

impl Drop for LockedFile {
    fn drop(&mut self) {
        if self.1 == std::process::id() {
            drop(sys::unlock(&self.0));
        }
    }
}

impl Source for LockedFile {
    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.0.read_range(offset, buffer)
    }
}

impl Store for LockedFile {
    fn write_range(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.write_range(offset, bytes)
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        self.0.set_size(size)
    }

    fn sync(&self) -> io::Result<()> {
        self.0.sync()
    }
}

/// A file's real directory.
pub(crate) struct RealDirectory {
    /// Without symbolic links, so that the file has one journal whatever it is called.
    path: PathBuf,
    journal: PathBuf,
    opened: Status,
    /// The process that holds the lock.
    owner: u32,
    /// The last journal found or created. Once the file has been moved, its name may be another's.
    known_journal: Mutex<Option<Status>>,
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
            let journal = journal_of(&path);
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
                        journal,
                        path,
                        opened: Status::of(&file)?,
                        owner: std::process::id(),
                        known_journal: Mutex::default(),
                    };
                    return Ok((Arc::new(LockedFile(file, std::process::id())), directory));
                }
            }
        }
    }
}

/// The name of the journal of a file, whose own name has no symbolic links.
pub(super) fn journal_of(path: &Path) -> PathBuf {
    let mut journal = path.to_owned().into_os_string();
    journal.push(JOURNAL_SUFFIX);
    journal.into()
}

/// For a journal that is in the way, as another user's is in a folder such as `/tmp`.
fn stuck(journal: &Path, advice: &str) -> impl Fn(io::Error) -> io::Error {
    move |error| {
        let message = format!(
            "the leftover journal {journal:?} is in the way, and cannot be moved: {error}; {advice}"
        );
        io::Error::new(error.kind(), message)
    }
}

fn failed(action: &str) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("cannot {action} beside the file: {error}"))
}

impl Directory for RealDirectory {
    fn journal(&self) -> io::Result<Option<Arc<dyn Store>>> {
        *locked(&self.known_journal) = Status::of_name(&self.journal).ok();
        if !self.journal.is_file() {
            return Ok(None);
        }
        Ok(Some(Arc::new(
            sys::open_to_read_and_sync(&self.journal).map_err(failed("read the journal"))?,
        )))
    }

    fn create_journal(&self) -> io::Result<Arc<dyn Store>> {
        let journal = sys::create_new(&self.journal, true).map_err(failed("create a journal"))?;
        *locked(&self.known_journal) = Some(Status::of(&journal)?);
        // Whoever can read the file may need its journal. If that cannot be arranged, it stays private.
        drop(sys::match_access(&journal, &self.path));
        Ok(Arc::new(journal))
    }

    fn remove_journal(&self) -> io::Result<()> {
        let both = locked(&self.known_journal).take().zip(Status::of_name(&self.journal).ok());
        if !both.is_some_and(|(known, found)| known.is_same_file(&found)) {
            return Ok(());
        }
        fs::remove_file(&self.journal).map_err(stuck(
            &self.journal,
            "the file does not need it, so ask its owner to remove it",
        ))
    }

    fn set_journal_aside(&self, id: &TransactionId) -> io::Result<()> {
        let aside = self.journal.with_file_name(hex::encode(id) + JOURNAL_SUFFIX);
        fs::rename(&self.journal, aside).map_err(stuck(
            &self.journal,
            "another file may need it, so ask its owner to rename it",
        ))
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

    fn sync(&self) -> io::Result<()> {
        sys::sync_directory(directory_of(&self.path))
    }

    fn scratch(&self) -> io::Result<Arc<dyn Store>> {
        Ok(Arc::new(
            tempfile::tempfile_in(directory_of(&self.path))
                .map_err(failed("create a temporary file"))?,
        ))
    }

    fn replace(&self, old: Arc<dyn Store>, fill: Fill<'_>) -> Result<()> {
        let mut new = AtomicFile::create(&self.path, false, true)?;
        fill(&mut new)?;
        // Where the old file must be closed first, its lock goes with it. Holding the journal's name
        // then keeps any other writer from committing a change that the rename would lose.
        let _guard =
            sys::close_for_replacement(old, &self.journal).map_err(failed("create a journal"))?;
        Ok(new.finish()?)
    }
}
