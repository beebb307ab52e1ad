//! A file open for reading and changing.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Arc;

use super::neighbours::Site;
use super::opening::{Purpose, lock, recovered};
use super::sectors::Sectors;
use super::staging::Staging;
use super::storage::{Directory, Store};
use crate::format::layout::{DATA, Layout, PREFIX, RECORD, check_len};
use crate::format::record::Place;
use crate::pipeline::{self, threads_for};
use crate::source::seek;
use crate::stream::encrypt::Run;
use crate::{Options, Reader, Result, VersionId, opaque};
use bestiary_base::Sticky;
use bestiary_base::buffer::Buffer;

/// The changed records kept in memory: 8 MiB.
const IN_MEMORY: usize = 128;

/// An encrypted file that is read and written like a plain one, and changes only at
/// [`commit`](Self::commit).
///
/// It holds an exclusive lock until it is dropped. **Dropping it discards what has not been
/// committed**; `flush` commits nothing. A change too large for memory waits, encrypted, in a
/// temporary file beside this one. Writing past the end leaves a gap that reads as zeros.
pub struct Editor {
    /// The last version committed.
    pub(super) committed: Reader<Sectors>,
    pub(super) directory: Box<dyn Directory>,
    pub(super) len: u64,
    /// How much of the committed plaintext no truncation has cut off.
    pub(super) kept: u64,
    /// The plaintext of changed records, zero past the end of the file. These come before `staging`.
    pub(super) dirty: BTreeMap<u64, Buffer>,
    pub(super) staging: Staging,
    pub(super) in_memory: usize,
    /// The last record read from `staging`, so that small reads cipher it once.
    last_staged: Option<(u64, Buffer)>,
    position: u64,
    /// Set when a commit fails, after which the file may be in the journal's hands.
    pub(super) failure: Sticky,
}
opaque!(Editor);

impl Editor {
    /// Opens and locks a local file, first undoing or completing any interrupted update.
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let (store, directory) = lock(path.as_ref(), Purpose::Change, options)?;
        Self::on(store, Box::new(directory), options)
    }

    pub(crate) fn on(
        store: Arc<dyn Store>,
        directory: Box<dyn Directory>,
        options: &Options,
    ) -> Result<Self> {
        let file = recovered(&store, &*directory, options)?;
        let committed =
            Reader::unlocked(Sectors::new(store)?, file, &options.work)?.expecting(options)?;
        Ok(Self {
            len: committed.len(),
            kept: committed.len(),
            committed,
            directory,
            dirty: BTreeMap::new(),
            staging: Staging::default(),
            in_memory: IN_MEMORY,
            last_staged: None,
            position: 0,
            failure: Sticky::default(),
        })
    }

    pub(super) fn site(&self) -> Site<'_> {
        Site::of(&self.committed, &*self.committed.source.store, &*self.directory)
    }

    /// Fails if the disk has no room for the file to hold `len` bytes of plaintext, and for `scratch`
    /// bytes beside it. Finding that out by filling the disk would harm other programs.
    pub(super) fn check_room(&self, len: u64, scratch: u64) -> Result<()> {
        let old = self.committed.root.layout;
        let growth = Layout { len: check_len(Some(len))?, ..old }.size().saturating_sub(old.size());
        let needed = growth.saturating_add(scratch);
        match self.directory.free_space() {
            Some(free) if needed > free => {
                let message = format!(
                    "the change needs {needed} more bytes, and the disk has space for only {free}"
                );
                Err(io::Error::new(io::ErrorKind::StorageFull, message).into())
            }
            _ => Ok(()),
        }
    }

    /// Fails if the disk has no room to write `len` bytes at the position and commit them. Not part of
    /// the public interface.
    #[doc(hidden)]
    pub fn check_room_to_write(&self, len: u64) -> Result<()> {
        let journalled = self.len.saturating_sub(self.position).min(len);
        let staged = len.saturating_sub((IN_MEMORY * DATA) as u64);
        self.check_room(self.position.saturating_add(len), staged.saturating_add(journalled))
    }

    /// The length of the plaintext, with the changes so far.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Whether there is no plaintext.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The last version committed.
    pub fn version(&self) -> VersionId {
        self.committed.version()
    }

    /// Cuts the plaintext short, or extends it with zeros. The position does not move. Growth past
    /// the disk's free space is refused.
    pub fn set_len(&mut self, len: u64) -> Result<()> {
        self.failure.check()?;
        if len > self.len {
            self.check_room(len, 0)?;
        }
        if len < self.len {
            let (last, within) = (len / DATA as u64, (len % DATA as u64) as usize);
            if within > 0 {
                self.change(last, true)?[within..].fill(0);
            }
            let records = len.div_ceil(DATA as u64);
            self.dirty.split_off(&records);
            self.staging.truncate(records);
            (self.kept, self.last_staged) = (self.kept.min(len), None);
        }
        self.len = len;
        Ok(())
    }

    /// Makes every change so far part of the file, all at once and durably, and returns the new
    /// version. Only the touched records, their indexes and the root are rewritten.
    ///
    /// After a crash at any point, the file opens with all of the changes or none. After an error it
    /// has none of them, unless the error says otherwise, and the editor refuses further use.
    pub fn commit(&mut self) -> Result<VersionId> {
        self.failure.check()?;
        let old_len = self.committed.len();
        if !self.dirty.is_empty()
            || self.staging.records().next().is_some()
            || (self.len, self.kept) != (old_len, old_len)
        {
            let result = self.transact(self.committed.file.clone());
            self.failure.note(result)?;
            (self.kept, self.dirty, self.staging, self.last_staged) =
                (self.len, BTreeMap::new(), Staging::default(), None);
        }
        Ok(self.version())
    }

    /// The whole of a staged record's plaintext.
    fn staged(&self, n: u64) -> Result<Option<Buffer>> {
        if !self.staging.contains(n) {
            return Ok(None);
        }
        let mut record = Buffer::zeros(RECORD);
        self.staging.get(n, &mut record)?;
        let lost = |_| io::Error::other("the temporary file that holds the change is damaged");
        Ok(Some(self.committed.file.open_one(Place::Data(n), 0, &mut record).map_err(lost)?.into()))
    }

    /// Reads the committed plaintext that is still kept, and zeros after it.
    fn read_committed(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let (old, gap) =
            buffer.split_at_mut(self.kept.saturating_sub(offset).min(buffer.len() as u64) as usize);
        gap.fill(0);
        self.committed.read_at(offset, old).map(drop)
    }

    /// Record `n`, to be changed. Unless all of it is about to be replaced, `keep` has its present
    /// bytes read and verified first.
    pub(super) fn change(&mut self, n: u64, keep: bool) -> Result<&mut Buffer> {
        if !self.dirty.contains_key(&n) {
            if self.dirty.len() >= self.in_memory {
                self.spill()?;
            }
            let mut plaintext = Buffer::zeros(DATA);
            if keep {
                match self.staged(n)? {
                    Some(staged) => plaintext = staged,
                    None => self.read_committed(n * DATA as u64, &mut plaintext)?,
                }
            }
            self.dirty.insert(n, plaintext);
        }
        Ok(self.dirty.get_mut(&n).expect("the record was just inserted"))
    }

    /// Seals the records in memory into the temporary file. If that fails, they stay in memory.
    fn spill(&mut self) -> Result<()> {
        // A forked child shares the temporary file with its parent.
        self.directory.check_owner()?;
        let Self { dirty, staging, directory, committed, .. } = self;
        let (file, mut records) = (&committed.file, dirty.iter().peekable());
        let batch = file.header.suite.batch();
        let gather = |run: &mut Run| {
            let Some(&(&first, _)) = records.peek() else { return Ok(false) };
            run.restart(first);
            for next in first..first + batch as u64 {
                let Some((_, plaintext)) = records.next_if(|&(&n, _)| n == next) else { break };
                run.records.extend(RECORD)[PREFIX..][..DATA].copy_from_slice(plaintext);
            }
            Ok(true)
        };
        let stage = |run: &mut Run| {
            (run.first..)
                .zip(run.records.chunks(RECORD))
                .try_for_each(|(n, record)| staging.put(&**directory, n, record))
        };
        pipeline::run(
            threads_for(committed.work.threads, batch * RECORD),
            gather,
            |run| run.seal(file),
            stage,
        )?;
        (self.dirty, self.last_staged) = (BTreeMap::new(), None);
        Ok(())
    }

    /// Reads from one changed record, or from a run of unchanged ones.
    fn read_some(&mut self, buffer: &mut [u8]) -> Result<usize> {
        self.failure.check()?;
        let len = self.len.saturating_sub(self.position).min(buffer.len() as u64) as usize;
        let (n, within) = (self.position / DATA as u64, (self.position % DATA as u64) as usize);
        if len == 0 {
            return Ok(0);
        }
        if !self.dirty.contains_key(&n) && self.last_staged.as_ref().is_none_or(|last| last.0 != n)
        {
            self.last_staged = self.staged(n)?.map(|plaintext| (n, plaintext));
        }
        if let Some(plaintext) =
            self.dirty.get(&n).or(self.last_staged.as_ref().map(|last| &last.1))
        {
            return Ok((&plaintext[within..]).read(&mut buffer[..len])?);
        }
        let records = n..(self.position + len as u64).div_ceil(DATA as u64);
        let unchanged = records
            .take_while(|n| !self.dirty.contains_key(n) && !self.staging.contains(*n))
            .count();
        let len = len.min(unchanged * DATA - within);
        self.read_committed(self.position, &mut buffer[..len]).map(|()| len)
    }

    /// Writes into one record.
    fn write_some(&mut self, bytes: &[u8]) -> Result<usize> {
        self.failure.check()?;
        if bytes.is_empty() {
            return Ok(0);
        }
        let new_len = check_len(self.position.checked_add(bytes.len() as u64))?;
        if self.position > self.len {
            self.check_room(new_len, 0)?;
        }
        let (n, within) = (self.position / DATA as u64, (self.position % DATA as u64) as usize);
        let len = bytes.len().min(DATA - within);
        let end = self.position + len as u64;
        let replaces_all = within == 0 && (len == DATA || end >= self.len);
        self.change(n, !replaces_all)?[within..][..len].copy_from_slice(&bytes[..len]);
        self.len = self.len.max(end);
        Ok(len)
    }
}

impl Read for Editor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(self.read_some(buffer).inspect(|&read| self.position += read as u64)?)
    }
}

impl Write for Editor {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(self.write_some(bytes).inspect(|&written| self.position += written as u64)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Editor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        seek(&mut self.position, self.len, to)
    }
}
