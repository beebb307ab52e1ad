//! Opening a local file, whose last change may have been cut short.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::journal::{Unverified, View};
use super::neighbours::Site;
use super::storage::{Directory, Local, Store, journal_of};
use crate::format::header::{Header, Unchecked};
use crate::format::mend::Reading;
use crate::format::record::Unlocked;
use crate::source::Section;
use crate::{Credential, Error, ErrorKind, Options, Reader, Result, Source, opaque};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Read,
    Salvage,
    Change,
    Repair,
}

/// Opens a file and locks it. Any passphrase is stretched first, and remembers the result, so that
/// nobody waits on the lock for Argon2id.
pub(crate) fn lock(
    path: &Path,
    purpose: Purpose,
    options: &Options,
) -> Result<(Arc<dyn Store>, Local)> {
    let write = matches!(purpose, Purpose::Change | Purpose::Repair);
    if !options.credentials.iter().any(|c| matches!(c, Credential::Passphrase(_))) {
        return Local::open(path, write, options);
    }
    let macs = |headers: &[Header]| Vec::from_iter(headers.iter().map(Header::mac));
    loop {
        let mut headers = glance(path);
        let seen = macs(&headers);
        if headers.is_empty() && matches!(purpose, Purpose::Salvage | Purpose::Repair) {
            let reading = open_unless_special(path).map(|file| Reading::of(&file, &options.work));
            headers.extend(reading.and_then(Result::ok).map(|reading| reading.header));
        }
        for header in headers {
            // Any verdict waits until the file is locked. Only an interruption counts now.
            unless_unsound(header.unlock(options))?;
        }
        let locked = Local::open(path, write, options)?;
        // The lock's last holder may have changed the slots.
        if macs(&glance(path)).iter().all(|mac| seen.contains(mac)) {
            return Ok(locked);
        }
    }
}

/// Opening a FIFO would wait for its writer, and take bytes that are not ours.
fn open_unless_special(path: &Path) -> Option<File> {
    path.is_file().then(|| File::open(path).ok())?
}

/// The headers that opening a file may need, read without a lock. They prove nothing.
fn glance(path: &Path) -> Vec<Header> {
    let header = open_unless_special(path).and_then(|mut file| Header::read(&mut file).ok());
    if let Some(finished) = header.clone().and_then(|header| header.finished().ok()) {
        return vec![finished];
    }
    let journal = path.canonicalize().ok().and_then(|path| open_unless_special(&journal_of(&path)));
    let start = journal.and_then(|journal| Unverified::read(Arc::new(journal)).ok()?);
    header.into_iter().chain(start.into_iter().flat_map(|start| start.headers)).collect()
}

/// A local file under a shared lock: the [`Source`] of [`Reader::open`].
pub struct LocalFile(Box<dyn Source>);
opaque!(LocalFile);

impl Source for LocalFile {
    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.0.read_range(offset, buffer)
    }
}

impl LocalFile {
    /// Opens a file for [`salvage`](crate::salvage), however damaged it is. Nothing is written: if an
    /// interrupted update left a usable journal, the file is read through that.
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let (store, directory) = lock(path.as_ref(), Purpose::Salvage, options)?;
        match through_journal(&store, &directory, options) {
            Ok(Some(view)) => Ok(Self(Box::new(view))),
            Err(error)
                if error.kind() == ErrorKind::Io
                    && !error.as_io().is_some_and(crate::sys::is_bad_sector) =>
            {
                Err(error)
            }
            _ => Ok(Self(Box::new(store))),
        }
    }
}

/// Nothing, if the failure lies with the bytes rather than with reading them.
pub(super) fn unless_unsound<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::Io => Err(error),
        result => Ok(result.ok()),
    }
}

enum Found {
    /// Any journal beside a finished file is stale, and is never read.
    Finished(Arc<Unlocked>),
    Interrupted(Box<View>),
}

/// Opens the header, or the journal's copy of it. Nothing is written.
///
/// If the user `suspects_rot`, a strange version or one wrong byte of the id counts as a torn header.
fn examine(
    store: &Arc<dyn Store>,
    directory: &dyn Directory,
    options: &Options,
    suspects_rot: bool,
) -> Result<Found> {
    let size = store.size()?;
    let checked = Unchecked::read(&mut Section(&**store, 0..size))
        .and_then(|header| header.check().map(|()| header));
    // No tear makes a newer format or a checksum that holds, so no journal may overwrite either.
    let header = match checked {
        Ok(header) => Ok(header.parse()?),
        Err(torn) if torn.as_io().is_some_and(crate::sys::is_bad_sector) => Err(torn),
        Err(error) if error.kind() == ErrorKind::Io => return Err(error),
        Err(error) if error.kind() == ErrorKind::Unsupported && !suspects_rot => return Err(error),
        Err(torn) => Err(torn),
    };
    let id = header.as_ref().ok().map(|header| header.transaction);
    let trouble = match header.and_then(Header::finished) {
        Ok(header) => return Ok(Found::Finished(Unlocked::open(header, options)?.into())),
        Err(trouble) => trouble,
    };
    let journal = match directory.journal() {
        // The header may be mended without it.
        Err(error)
            if suspects_rot && id.is_none() && error.kind() == io::ErrorKind::PermissionDenied =>
        {
            None
        }
        journal => journal?,
    };
    let Some(journal) = journal else { return Err(trouble) };
    let unusable = |why: &str| match id {
        Some(_) => Error::new(
            ErrorKind::Interrupted,
            format!("an update of this file was interrupted, and the journal beside it {why}"),
        )
        .repairable(),
        None => trouble.repeat(),
    };

    let start = Unverified::read(journal)?.ok_or_else(|| unusable("is damaged"))?;
    // An id that was being set or cleared may be partly zeros. A whole id has none.
    let pairs = id.iter().flatten().zip(start.update.id);
    if pairs.filter(|&(&found, byte)| found != 0 && found != byte).count()
        > usize::from(suspects_rot)
    {
        return Err(unusable("belongs to another update"));
    }
    let has_id = id == Some(start.update.id);
    if !has_id && !start.has_either_root(&**store)? {
        return Err(unusable("does not fit it"));
    }
    let keys = start.unlock(options)?;
    let journal = start.verify(keys)?.ok_or_else(|| unusable("is damaged"))?;
    let view = View::new(journal, store.clone())?;
    // In a change of keys, the header that the file is left with decides who may open it.
    view.file().header.unlock(options)?;
    let fits = size >= view.size()?
        && (!view.committed || view.journal.was_written_to(&**store, has_id)?)
        && unless_unsound(Reader::unlocked(&view, view.file().clone(), &options.work))?
            .is_some_and(|reader| reader.root.salt == view.root_salt());
    if fits { Ok(Found::Interrupted(view.into())) } else { Err(unusable("does not fit it")) }
}

/// Opens a file under an exclusive lock, and puts right any interrupted update.
pub(crate) fn recovered(
    store: &Arc<dyn Store>,
    directory: &dyn Directory,
    options: &Options,
) -> Result<Arc<Unlocked>> {
    match examine(store, directory, options, false)? {
        Found::Finished(file) => Ok(file),
        Found::Interrupted(view) => {
            recover(&view, &**store, directory).map(|()| view.file().clone())
        }
    }
}

/// Makes the file what `view` shows.
pub(crate) fn recover(view: &View, store: &dyn Store, directory: &dyn Directory) -> Result<()> {
    view.journal.recover(store)?;
    // The journal is stale now, and harmless if it stays.
    drop(directory.remove_journal());
    Ok(())
}

/// For a salvage or a repair: the file as recovery would leave it, if it needs recovering.
pub(crate) fn through_journal(
    store: &Arc<dyn Store>,
    directory: &dyn Directory,
    options: &Options,
) -> Result<Option<View>> {
    Ok(match examine(store, directory, options, true)? {
        Found::Finished(_) => None,
        Found::Interrupted(view) => Some(*view),
    })
}

/// Opens a file without writing to it.
pub(super) fn read_only(
    store: Arc<dyn Store>,
    directory: &dyn Directory,
    options: &Options,
) -> Result<(Reader, bool)> {
    let (file, source, interrupted): (_, Box<dyn Source>, _) =
        match examine(&store, directory, options, false)? {
            Found::Finished(file) => (file, Box::new(store), false),
            Found::Interrupted(view) => (view.file().clone(), view, true),
        };
    Ok((Reader::unlocked(LocalFile(source), file, &options.work)?, interrupted))
}

pub(crate) fn open_to_read(path: &Path, options: &Options) -> Result<Reader> {
    let open = || {
        let (store, directory) = lock(path, Purpose::Read, options)?;
        let (reader, interrupted) = read_only(store.clone(), &directory, options)?;
        if !interrupted {
            Site::of(&reader, &*store, &directory).tidy();
        }
        Ok::<_, Error>((reader, interrupted))
    };
    let (reader, interrupted) = open()?;
    if !interrupted {
        return reader.expecting(options);
    }
    // Recovering now frees the file from its journal. If that is not allowed, or another reader is in
    // the way, the journal serves.
    drop(reader);
    drop(
        lock(path, Purpose::Change, &options.clone().lock_timeout(Duration::ZERO))
            .and_then(|(store, directory)| recovered(&store, &directory, options)),
    );
    open()?.0.expecting(options)
}
