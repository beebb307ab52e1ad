//! What an update needs of a file system. The tests put a disk that fails behind the same traits.

use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::format::header::TransactionId;
use crate::output::{Output, directory_of, is_same_file};
use crate::sys::access::match_access;
use crate::{Error, ErrorKind, Options, Result, Source, locked, sys};

const JOURNAL_SUFFIX: &str = ".bestiary-journal";

/// A file that can be changed.
pub(crate) trait Store: Source {
    fn write_range(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    fn set_size(&self, size: u64) -> io::Result<()>;
    /// Makes all that has been written survive a power cut.
    #[cfg_attr(test, track_caller)]
    fn sync(&self) -> io::Result<()>;
}

/// The place where one encrypted file lives.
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
    /// Lets `fill` write a new file, and puts that in the old one's place in one step.
    fn replace(&self, fill: &mut dyn FnMut(&mut (dyn Write + Send)) -> Result<()>) -> Result<()>;
}

impl Store for File {
    fn write_range(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        self.set_len(size)
    }

    fn sync(&self) -> io::Result<()> {
        sys::sync_data(self)
    }
}

/// A file, and the process that locked it. Closing the file would not end the lock while a forked
/// child has it too.
struct Locked(File, u32);

impl Drop for Locked {
    fn drop(&mut self) {
        if self.1 == std::process::id() {
            drop(self.0.unlock());
        }
    }
}

impl Source for Locked {
    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.0.read_range(offset, buffer)
    }
}

impl Store for Locked {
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

/// Writes a store from an offset on.
pub(crate) struct Appender<'a>(pub(crate) &'a dyn Store, pub(crate) u64);

impl Write for Appender<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_range(self.1, bytes)?;
        self.1 += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A file's real directory.
pub(crate) struct Local {
    /// Without symbolic links, so that the file has one journal whatever it is called.
    path: PathBuf,
    journal: PathBuf,
    opened: Metadata,
    /// The process that holds the lock.
    owner: u32,
    /// The last journal found or created. Once the file has been moved, its name may be another's.
    known_journal: Mutex<Option<Metadata>>,
}

impl Local {
    /// Opens a file and locks it: exclusively to `write`, and otherwise shared.
    pub(crate) fn open(
        path: &Path,
        write: bool,
        options: &Options,
    ) -> Result<(Arc<dyn Store>, Self)> {
        let start = Instant::now();
        loop {
            let path = fs::canonicalize(path).map_err(sys::noting_url(path))?;
            if write && !fs::metadata(&path)?.is_file() {
                return Err(Error::invalid("only a regular file can be changed in place"));
            }
            let file = File::options().read(true).write(write).open(&path)?;
            match if write { file.try_lock() } else { file.try_lock_shared() } {
                Err(TryLockError::WouldBlock) if start.elapsed() < options.lock_timeout => {
                    options.work.poll()?;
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
                _ if !is_same_file(&file.metadata()?, &fs::metadata(&path)?) => {}
                // Where there are no locks there is no writer either, so a reader goes ahead.
                _ => {
                    let directory = Self {
                        journal: journal_of(&path),
                        path,
                        opened: file.metadata()?,
                        owner: std::process::id(),
                        known_journal: Mutex::default(),
                    };
                    return Ok((Arc::new(Locked(file, std::process::id())), directory));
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

impl Directory for Local {
    fn journal(&self) -> io::Result<Option<Arc<dyn Store>>> {
        *locked(&self.known_journal) = self.journal.symlink_metadata().ok();
        if !self.journal.is_file() {
            return Ok(None);
        }
        Ok(Some(Arc::new(File::open(&self.journal).map_err(failed("read the journal"))?)))
    }

    fn create_journal(&self) -> io::Result<Arc<dyn Store>> {
        let created =
            File::options().read(true).write(true).create_new(true).mode(0o600).open(&self.journal);
        let journal = created.map_err(failed("create a journal"))?;
        *locked(&self.known_journal) = Some(journal.metadata()?);
        // Whoever can read the file may need its journal. If that cannot be arranged, it stays private.
        drop(match_access(&journal, &self.path));
        Ok(Arc::new(journal))
    }

    fn remove_journal(&self) -> io::Result<()> {
        let both = locked(&self.known_journal).take().zip(self.journal.symlink_metadata().ok());
        if !both.is_some_and(|(known, found)| is_same_file(&known, &found)) {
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
        if fs::metadata(&self.path).is_ok_and(|found| is_same_file(&found, &self.opened)) {
            return Ok(());
        }
        Err(io::Error::other("the file was moved or replaced while open, so it was not changed"))
    }

    fn free_space(&self) -> Option<u64> {
        sys::free_space(directory_of(&self.path))
    }

    fn links(&self) -> io::Result<u64> {
        Ok(fs::metadata(&self.path)?.nlink())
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

    fn replace(&self, fill: &mut dyn FnMut(&mut (dyn Write + Send)) -> Result<()>) -> Result<()> {
        let mut output = Output::create(&self.path, false, true)?;
        fill(&mut output)?;
        Ok(output.finish()?)
    }
}
