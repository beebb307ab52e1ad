//! Putting right what has rotted, where the result is proved to be what a key holder wrote.

mod patched;
mod records;

use std::path::Path;
use std::sync::Arc;

use self::patched::Patched;
use self::records::Mender;
use crate::format::journal::{Journal, Update, transaction_id};
use crate::format::layout::Layout;
use crate::format::mend::MendedHeader;
use crate::format::record::{Unlocked, salt_of};
use crate::local::directory::Directory;
use crate::local::opening::{Intent, lock};
use crate::local::recovery::{recover, settle, through_journal};
use crate::local::site::Site;
use crate::source::fetch;
use crate::store::Store;
use crate::{Error, ErrorKind, Options, Reader, Report, Result, Source, VersionId};

/// What [`repair`] did.
#[derive(Debug)]
#[non_exhaustive]
pub struct Repair {
    /// The file's version, which a repair does not change.
    pub version: VersionId,
    /// What was put right, in words. It is empty if nothing was.
    pub mended: Vec<String>,
    /// The state of the file now, with any damage that could not be mended.
    pub report: Report,
}

/// Mends a file in place, to the byte, and checks all of it.
///
/// Any one damaged byte is put right, unless it is in a data record's ciphertext or tag. Often much
/// more is: an index or the root can be made again if its tag survives. Only what is proved is written,
/// and a crash leaves the file mended or as it was. If the header or the root cannot be proved, this
/// fails and changes nothing.
///
/// A header is searched for any damaged byte if it has at most 32 KiB, and for a flipped bit up to
/// 128 KiB. In a longer one, only the magic, version, length, padding and checksum can be mended.
///
/// With `dry_run`, the answer is the same and nothing is written.
pub fn repair(path: impl AsRef<Path>, options: &Options, dry_run: bool) -> Result<Repair> {
    let intent = if dry_run { Intent::Salvage } else { Intent::Repair };
    let (store, directory) = lock(path.as_ref(), intent, options)?;
    repair_on(&store, &directory, options, dry_run)
}

pub(crate) fn repair_on(
    store: &Arc<dyn Store>,
    directory: &dyn Directory,
    options: &Options,
    dry_run: bool,
) -> Result<Repair> {
    use ErrorKind::{Damaged, Interrupted, NotBestiary, Unsupported};
    // If an update was interrupted, its journal is applied first. Only what is still wrong then is
    // rot.
    let (view, journal_fault) = match through_journal(store, directory, options) {
        Ok(view) => (view.map(Arc::new), None),
        Err(error) if error.kind() == Interrupted => (None, Some(error)),
        Err(error) if matches!(error.kind(), Damaged | NotBestiary | Unsupported) => (None, None),
        Err(error) => return Err(error),
    };
    if let Some(view) = &view {
        options.expected_version().check(view.version())?;
    }
    let recovers = view.is_some();
    let source: Arc<dyn Source> = match view {
        Some(view) if dry_run => view,
        Some(view) => settle(&view, &**store, directory).map(|()| store.clone())?,
        None => store.clone(),
    };
    let mut proved = prove(source, options).map_err(|error| {
        journal_fault.filter(|_| error.kind() == Interrupted).map_or(error, Error::beyond_repair)
    })?;
    if !dry_run && !proved.repair.mended.is_empty() {
        write(&proved, &**store, directory, options)?;
    }
    if recovers {
        proved
            .repair
            .mended
            .insert(0, "an interrupted update or a torn header, from the journal".into());
    }
    Ok(proved.repair)
}

/// A repair that has been proved, and not yet written.
struct Proved {
    repair: Repair,
    /// The file under its mended header.
    file: Arc<Unlocked>,
    layout: Layout,
    mended: Patched,
}

fn prove(source: Arc<dyn Source>, options: &Options) -> Result<Proved> {
    let reading = MendedHeader::of(&*source, &options.work)?;
    let file = Arc::new(reading.unlock(&options.keyring)?);
    let layout = Layout::of_size(file.header.len(), source.size()?)?;
    let mut mender = Mender::new(Patched::over(source), &file, layout, &options.work);
    if reading.damage.is_some() {
        mender.mended.push("the header".into());
    }
    let unfinished = file.header.clone().finished().err().map(Error::beyond_repair);
    let (version, report) = match (mend_records(&mut mender, &file, options), unfinished) {
        (Ok((version, report)), Some(_)) if report.is_intact() => {
            let cleared = "the mark of an update in progress, which had no usable journal; \
                if a journal was lost, any changes that only it held are gone";
            mender.mended.push(cleared.into());
            (version, report)
        }
        (Ok(_), Some(unfinished)) => return Err(unfinished),
        (Err(error), Some(unfinished)) if error.kind() == ErrorKind::Damaged => {
            return Err(unfinished);
        }
        (outcome, _) => outcome?,
    };
    let Mender { source: mended, mended: what, .. } = mender;
    Ok(Proved { repair: Repair { version, mended: what, report }, file, layout, mended })
}

/// Works from the root down, since each record's salt is proved by the record above it.
fn mend_records(
    mender: &mut Mender<'_>,
    file: &Arc<Unlocked>,
    options: &Options,
) -> Result<(VersionId, Report)> {
    let root = mender.root()?;
    let version = options.expected_version().check(file.version(&root.salt))?;
    mender.indexes(&root)?;
    let verify = |source: &Patched| Reader::unlocked(source, file.clone(), &options.work)?.verify();
    let mut report = verify(&mender.source)?;
    if mender.data(&root, &report.gaps)? {
        report = verify(&mender.source)?;
    }
    report.faults = report.faults.into_iter().map(Error::beyond_repair).collect();
    Ok((version, report))
}

/// A torn write could spoil a whole sector around a mended byte. So the mended sectors go into a
/// journal first, as the "old" bytes of an update that is then undone, by us or by whoever comes next.
fn write(
    proved: &Proved,
    store: &dyn Store,
    directory: &dyn Directory,
    options: &Options,
) -> Result<()> {
    let &Proved { ref file, layout, ref mended, .. } = proved;
    // If the header tears, recovery knows this file by finding the journal's old or new root salt in it.
    // The salt may itself be the damage, so the journal gets both the proved one and the one on disk.
    let (size, as_found) = (layout.size(), salt_of(&fetch(store, layout.root_prefix())?));
    let update = Update {
        id: transaction_id()?,
        old_size: size,
        new_size: size,
        old_root_salt: salt_of(&fetch(mended, layout.root_prefix())?),
        new_root_salt: as_found,
    };
    let site = Site {
        store,
        directory,
        keys: &file.keys,
        layout,
        root_salt: update.old_root_salt,
        salt_on_disk: as_found,
    };
    let proceed = || options.work.report(0, None);
    let journal = site.start_journal(&proceed, |journal| {
        Journal::write(
            journal,
            update,
            [file.clone(), file.clone()],
            mended,
            &mended.changes(),
            &proceed,
        )
    })?;
    recover(&journal, store).map_err(|error| {
        error.with_advice("keep the journal beside the file, and run the repair again")
    })?;
    // The journal is stale now, and harmless if it stays.
    drop(directory.remove_journal());
    Ok(())
}
