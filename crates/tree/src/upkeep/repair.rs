//! Mending a folder: its key files, its manifest, its shape and then each file.

use std::path::{Path, PathBuf};

use bestiary_base::{Diagnosis, ErrorKind, Result};
use bestiary_disk::Place;
use bestiary_disk::names::{KEY_OF_FORMAT_1, KEYS, MANIFEST};
use bestiary_file::{Intent, Options, OptionsExt, Repair, RepairExt, repair_at};

use super::verify::{Finding, sorted};
use crate::folder::key_files::open_regular;
use crate::folder::opening::open_top;
use crate::folder::{Fault, Folder, Seal, blame_file, lock_folder};
use crate::meter::Meter;

impl Folder {
    /// Mends what can be proved, and returns what was done to each path and what is still wrong, in order.
    ///
    /// A damaged or missing key file is made again from the other. Files whose directory has lost its entry, or whose
    /// stored name is damaged, get their names back if the manifest has them, and otherwise new ones. Each file then gets a
    /// [`repair`](bestiary_file::repair). The empty path stands for the manifest.
    ///
    /// It also removes the files that a mount was still writing, so no other computer may have the folder mounted. With
    /// `dry_run` nothing is written, and what a repair of the folder's shape would mend is still listed as a fault.
    pub fn repair(
        path: impl AsRef<Path>,
        options: &Options,
        dry_run: bool,
    ) -> Result<Vec<Finding<Repair>>> {
        Self::repair_at(&Place::resolve(path.as_ref())?, options, dry_run)
    }

    pub(crate) fn repair_at(
        place: &Place,
        options: &Options,
        dry_run: bool,
    ) -> Result<Vec<Finding<Repair>>> {
        let (top, unpinned) = (open_top(place)?, options.clone().with_pin(None));
        let _alone = if dry_run { None } else { lock_folder(&top, options)? };
        let mut findings = Vec::new();
        let mut folder = match Self::open_at(place, Intent::Read, &unpinned) {
            Err(error) if is_damage(error.kind()) => {
                let mend = |name: &str, options: &Options| {
                    let place = top.join(name);
                    open_regular(&place).ok()??;
                    let repair = repair_at(&place, options, dry_run)
                        .ok()
                        .filter(|repair| repair.report.is_intact());
                    repair
                        .filter(|repair| !repair.mended.is_empty())
                        .map(|repair| (PathBuf::from(name), Ok(repair)))
                };
                let mended =
                    KEYS.iter().find_map(|name| mend(name, &unpinned.clone().for_folder_key()));
                findings.push(
                    mended
                        .or_else(|| mend(KEY_OF_FORMAT_1, &unpinned))
                        .ok_or_else(|| error.beyond_repair())?,
                );
                if dry_run {
                    return Ok(findings);
                }
                Self::open_at(place, Intent::Read, &unpinned)?
            }
            opened => opened?,
        };
        if let Some(spare) = folder.spare_key_file()?.filter(|spare| spare.fault.is_some()) {
            let mended = if dry_run { Ok(()) } else { spare.mend() };
            let what = format!("this copy of the folder's key, from {}", folder.key_file.0);
            findings.push((
                spare.name.into(),
                mended.map(|()| Repair::of(folder.key_file.1, vec![what])),
            ));
        }
        let of_manifest = match folder.read_seal()? {
            Seal::Sealed(manifest) => Some(Ok(Repair::of(manifest.version, Vec::new()))),
            Seal::Damaged(error) => Some(folder.repair_manifest(dry_run).ok_or_else(|| {
                error
                    .beyond_repair()
                    .with_hint("`bestiary sync`, or `verify --seal --force`, writes a new manifest")
            })),
            Seal::Open | Seal::Contested => None,
        };
        folder.pin = options.pin();
        let seal = folder.read_seal()?;
        folder.warn_unless_sealed(&seal);
        if !dry_run && folder.check_whole().is_ok() {
            let version = seal.manifest().map_or(folder.key_file.1, |manifest| manifest.version);
            let mended = folder.reattach(seal.manifest())?.into_iter();
            findings.extend(mended.map(|(path, what)| (path, Ok(Repair::of(version, vec![what])))));
        }
        findings.extend(of_manifest.map(|outcome| (PathBuf::new(), outcome)));
        folder.repair_files(&seal, findings, dry_run).map(sorted)
    }

    fn repair_manifest(&self, dry_run: bool) -> Option<Repair> {
        let place = self.dir.join(MANIFEST);
        open_regular(&place).ok()??;
        let repair = repair_at(&place, &self.manifest_options().ok()?, dry_run).ok();
        repair.filter(|repair| repair.report.is_intact() && !repair.mended.is_empty())
    }

    fn repair_files(
        &self,
        seal: &Seal,
        mut findings: Vec<Finding<Repair>>,
        dry_run: bool,
    ) -> Result<Vec<Finding<Repair>>> {
        let meter = Meter::new(&self.options);
        let (entries, faults) = self.survey(seal.manifest(), &meter)?;
        findings.extend(faults);
        self.for_each_entry(&entries, &meter, findings, |found, options| {
            let (store, item) = (self.store(&found.directory)?, &found.item);
            if !store.has_encrypted_file(item) {
                return Ok(None);
            }
            let sealed = item.sealed.and_then(|(version, _)| version);
            let options = store.options_for(&item.head, options).with_pin(sealed);
            repair_at(&store.place(item), &options, dry_run).map(Some).map_err(|error| match error
                .kind()
            {
                ErrorKind::WrongVersion => Fault::PutBack.into(),
                _ => blame_file(error),
            })
        })
    }
}

fn is_damage(kind: ErrorKind) -> bool {
    matches!(
        kind,
        ErrorKind::Damaged
            | ErrorKind::NotBestiary
            | ErrorKind::Unsupported
            | ErrorKind::Interrupted
    )
}
