//! Proving what a file was, and writing that back.

use std::sync::Arc;

use bestiary_base::Diagnosis;
use bestiary_disk::names::SideFile;

use super::records::Mender;
use crate::format::header::TransactionId;
use crate::format::layout::Layout;
use crate::format::record::{Unlocked, salt_of};
use crate::patches::Patched;
use crate::read::mended_header::MendedHeader;
use crate::side::journal::{Journal, Update, transaction_id};
use crate::source::fetch;
use crate::store::leftovers::KnownVersion;
use crate::store::locked::LockedFile;
use crate::store::recovery::carry_out::recover;
use crate::{Error, ErrorKind, Options, Reader, Report, Result, Source, VersionId};

/// What [`repair`](crate::repair) did.
#[derive(Debug)]
#[non_exhaustive]
pub struct Repair {
    /// The file's version. A repair changes that only by committing the changes in a log.
    pub version: VersionId,
    /// What was put right, in words. It is empty if nothing was.
    pub mended: Vec<String>,
    /// The state of the file now, with any damage that could not be mended.
    pub report: Report,
}

/// What bestiary's own crates need of a [`Repair`].
pub trait RepairExt {
    /// For something that is sound once these things are mended.
    fn of(version: VersionId, mended: Vec<String>) -> Self;
}

impl RepairExt for Repair {
    fn of(version: VersionId, mended: Vec<String>) -> Self {
        Self { version, mended, report: Report::default() }
    }
}

/// A repair that has been proved, and not yet written.
pub(super) struct Proved {
    pub(super) repair: Repair,
    /// The file under its mended header.
    file: Arc<Unlocked>,
    layout: Layout,
    pub(super) mended: Patched,
}

pub(super) fn prove(source: Arc<dyn Source>, options: &Options) -> Result<Proved> {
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
                if a journal or a log was lost, any changes that only it held are gone";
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

impl Proved {
    /// A torn write could spoil a whole sector around a mended byte. So the mended sectors go into a
    /// journal first, as the "old" bytes of an update that is then undone, by us or by whoever comes next.
    ///
    /// Under a log it is a checkpoint's journal, with the id of that `log`, since undoing one leaves the id.
    pub(super) fn write(
        &self,
        locked: &LockedFile,
        log: Option<TransactionId>,
        options: &Options,
    ) -> Result<()> {
        let &Self { ref file, layout, ref mended, .. } = self;
        // If the header tears, recovery knows this file by finding the journal's old or new root salt in it.
        // The salt may itself be the damage, so the journal gets both the proved one and the one on disk.
        let (size, as_found) =
            (layout.size(), salt_of(&fetch(&locked.file, layout.root_prefix())?));
        let update = Update {
            id: log.map_or_else(transaction_id, Ok)?,
            old_size: size,
            new_size: size,
            old_root_salt: salt_of(&fetch(mended, layout.root_prefix())?),
            new_root_salt: as_found,
        };
        let known = KnownVersion {
            locked,
            keys: &file.keys,
            layout,
            root_salt: update.old_root_salt,
            salt_on_disk: as_found,
            has_log: log.is_some(),
        };
        options.work.report(0, None)?;
        let journal = known.start(SideFile::Journal, |journal| {
            Journal::write(
                journal,
                update,
                log.is_some(),
                [file.clone(), file.clone()],
                mended,
                &mended.changes(),
                &options.work,
            )
        })?;
        recover(&journal, locked).map_err(|error| {
            error.with_advice("keep the journal beside the file, and run the repair again")
        })?;
        // The journal is stale now, and harmless if it stays.
        drop(locked.remove(SideFile::Journal));
        Ok(())
    }
}
