//! Opening a file by its name, under a lock.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::directory::{Directory, RealDirectory, journal_of};
use super::recovery::{Found, examine, recovered, through_journal};
use super::site::Site;
use crate::format::header::Header;
use crate::format::journal::Unverified;
use crate::format::mend::MendedHeader;
use crate::format::unless_unsound;
use crate::store::Store;
use crate::{Credential, Error, ErrorKind, LocalFile, Options, Reader, Result, Source};

/// What a file is opened for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Intent {
    Read,
    Salvage,
    Change,
    Repair,
}

/// Opens a file and locks it. Any passphrase is stretched first, and remembers the result, so that
/// nobody waits on the lock for Argon2id.
pub(crate) fn lock(
    path: &Path,
    intent: Intent,
    options: &Options,
) -> Result<(Arc<dyn Store>, RealDirectory)> {
    let write = matches!(intent, Intent::Change | Intent::Repair);
    if !options.keyring.credentials.iter().any(|c| matches!(c, Credential::Passphrase(_))) {
        return RealDirectory::open(path, write, options);
    }
    let macs = |headers: &[Header]| Vec::from_iter(headers.iter().map(Header::mac));
    loop {
        let mut headers = glance(path);
        let seen = macs(&headers);
        if headers.is_empty() && matches!(intent, Intent::Salvage | Intent::Repair) {
            let reading =
                open_unless_special(path).map(|file| MendedHeader::of(&file, &options.work));
            headers.extend(reading.and_then(Result::ok).map(|reading| reading.header));
        }
        for header in headers {
            // This only makes the passphrase remember its stretched key. A wrong one is reported
            // later, under the lock; Ctrl-C is reported now.
            unless_unsound(header.unlock(&options.keyring))?;
        }
        let locked = RealDirectory::open(path, write, options)?;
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

impl Reader {
    /// Opens a local file under a shared lock, which lasts until the reader is dropped.
    ///
    /// If an update was interrupted, this undoes or completes it. Where it cannot write, it reads
    /// through the journal instead.
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        open_to_read(path.as_ref(), options)
    }
}

impl LocalFile {
    /// Opens a file for [`salvage`](crate::salvage), however damaged it is. Nothing is written: if an
    /// interrupted update left a usable journal, the file is read through that.
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let (store, directory) = lock(path.as_ref(), Intent::Salvage, options)?;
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

/// Opens a file without writing to it.
pub(crate) fn read_only(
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

fn open_to_read(path: &Path, options: &Options) -> Result<Reader> {
    let open = || {
        let (store, directory) = lock(path, Intent::Read, options)?;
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
    // Try to recover the file, so that it no longer depends on its journal. If we may not write, or
    // another reader holds it, we read through the journal instead.
    drop(reader);
    drop(
        lock(path, Intent::Change, &options.clone().lock_timeout(Duration::ZERO))
            .and_then(|(store, directory)| recovered(&store, &directory, options)),
    );
    open()?.0.expecting(options)
}
