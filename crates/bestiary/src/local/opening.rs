//! Opening a file by its name, under a lock.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use super::directory::{Directory, RealDirectory, Sidecar};
use super::examine::{Beside, Found, examine};
use super::replay::Replay;
use super::scene::Scene;
use super::site::Site;
use crate::format::header::Header;
use crate::format::journal::Unverified;
use crate::format::log::Preamble;
use crate::format::mend::MendedHeader;
use crate::format::record::Unlocked;
use crate::format::unless_unsound;
use crate::store::Store;
use crate::{Credential, ErrorKind, LocalFile, Options, Reader, Result, Source};

/// What a file is opened for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Intent {
    Read,
    /// To read it, and then add data to it or, if it holds a folder's key, to that folder.
    ReadToChange,
    Salvage,
    Change,
    /// To write to it, but nothing that the holder of its file key does not know already.
    Maintain,
    Repair,
}

impl Intent {
    /// Refuses a file whose key may be a stranger's, if new data is to be sealed under it.
    pub(crate) fn check(self, file: &Unlocked, options: &Options) -> Result<()> {
        match self {
            Self::ReadToChange | Self::Change => file.check_trust(&options.keyring),
            _ => Ok(()),
        }
    }
}

/// Opens a file and locks it. Any passphrase is stretched first, and remembers the result, so that
/// nobody waits on the lock for Argon2id.
pub(crate) fn lock(
    path: &Path,
    intent: Intent,
    options: &Options,
) -> Result<(Arc<dyn Store>, RealDirectory)> {
    let write = matches!(intent, Intent::Change | Intent::Maintain | Intent::Repair);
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
            let file = Unlocked::open(header, &options.keyring);
            unless_unsound(file.and_then(|file| intent.check(&file, options)))?;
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
    let beside = |sidecar: Sidecar| open_unless_special(&sidecar.of(&path.canonicalize().ok()?));
    let journal =
        beside(Sidecar::Journal).and_then(|file| Unverified::read(Arc::new(file)).ok()?);
    let log = beside(Sidecar::Log).and_then(|file| Preamble::read(&file).ok()?);
    let copies = journal.into_iter().flat_map(|start| start.headers);
    header.into_iter().chain(copies).chain(log.map(|start| start.header)).collect()
}

impl LocalFile {
    /// Opens a file for [`salvage`](crate::salvage), however damaged it is. Nothing is written: if an
    /// interrupted update left a usable journal or a log, the file is read through that.
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let (store, directory) = lock(path.as_ref(), Intent::Salvage, options)?;
        to_salvage(store, &directory, options)
    }
}

pub(crate) fn to_salvage(
    store: Arc<dyn Store>,
    directory: &dyn Directory,
    options: &Options,
) -> Result<LocalFile> {
    let best = || -> Result<LocalFile> {
        let scene = Scene::of(&store, directory, options, true)?;
        let beside = Beside::of(&scene)?;
        let is_checkpointed = beside.is_checkpointed();
        let log = beside.log.filter(|_| !is_checkpointed);
        let mut journal = beside.journal;
        if let Some(log) = &log {
            if let Some(replay) = unless_unsound(Replay::of(&scene, log.clone(), journal))? {
                replay.warn(&scene);
                return Ok(LocalFile { file: replay.base, log_to_salvage: Some(log.clone()) });
            }
            // The log is damaged or stale, and the journal may still put the records right.
            journal = Beside::of(&scene)?.journal;
        }
        let file: Arc<dyn Source> = match journal {
            Some(Ok(view)) if !view.needs_log() => Arc::new(view),
            // The salvage must still see the id, and say that changes may be lost with the log.
            Some(Ok(view)) => Arc::new(view.with_id()),
            _ => store.clone(),
        };
        Ok(LocalFile { file, log_to_salvage: log.map(|log| log as _) })
    };
    match best() {
        Err(error)
            if error.kind() != ErrorKind::Io
                || error.as_io().is_some_and(crate::sys::is_bad_sector) =>
        {
            Ok(LocalFile { file: store, log_to_salvage: None })
        }
        best => best,
    }
}

/// Opens a file without writing to it, and returns also whether it needs recovering.
pub(crate) fn read_only(
    store: Arc<dyn Store>,
    directory: &dyn Directory,
    options: &Options,
) -> Result<(Reader, bool)> {
    let found = examine(&store, directory, options)?;
    let is_finished = matches!(found, Found::Finished(_));
    let (keys, file, overlay): (_, Arc<dyn Source>, _) = match found {
        Found::Finished(keys) => (keys, store.clone(), None),
        Found::Interrupted(view) => (view.file().clone(), Arc::new(*view), None),
        Found::Logged(replay) => (replay.log.file, replay.base, replay.overlay),
    };
    let mut reader =
        Reader::unlocked(LocalFile { file, log_to_salvage: None }, keys, &options.work)?;
    reader.overlay = overlay;
    Ok((reader, !is_finished))
}

/// Opens a file under a shared lock. Returns also whether it needs recovering.
pub(crate) fn open_to_read(
    path: &Path,
    intent: Intent,
    options: &Options,
) -> Result<(Reader, bool)> {
    let (store, directory) = lock(path, intent, options)?;
    let (reader, interrupted) = read_only(store.clone(), &directory, options)?;
    intent.check(&reader.file, options)?;
    if !interrupted {
        Site::of(&reader, &*store, &directory).tidy();
    }
    Ok((reader, interrupted))
}
