//! `bestiary repair`.

use std::path::{Path, PathBuf};

use bestiary::{ErrorKind, Folder, Options, Repair};
use bestiary_tree::explain_wrong_key;

use super::many::{for_each_file, in_folder, watched, worst};
use super::verify::list_damage;
use crate::credentials::{CredentialArgs, OpenArgs, Purpose};
use crate::failure::{About, Failure, Outcome};
use crate::progress::Progress;
use crate::{signals, ui};

/// Mend files or folders in place, where the result can be proved right
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bestiary repair -k my.key notes.bst
  bestiary repair -k my.key vault

Any one damaged byte is put right, unless it is in the encrypted data itself. The version id stays
the same. Damage that cannot be mended is left as it is, and the exit code is then 4.

In a folder, a damaged key file is made again from its copy, and files that have lost their names get
them back. No other computer may have it mounted meanwhile.

A header of up to 32 KiB is searched for any damaged byte, and one of up to 128 KiB for a flipped bit.")]
pub struct Args {
    /// The files or encrypted folders to mend
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Say what would be mended, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    open: OpenArgs,
    #[command(flatten)]
    credentials: CredentialArgs,
}

impl Args {
    pub fn run(self) -> Outcome {
        let options = self.open.apply(self.credentials.options(Purpose::Open)?);
        for_each_file(&self.files, |path| {
            let repair = if path.is_dir() { repair_folder } else { repair_file };
            repair(path, &options, self.dry_run)
        })
    }
}

fn repair_file(path: &Path, options: &Options, dry_run: bool) -> Outcome {
    let (name, progress) = (ui::name(path), Progress::new(None, false));
    let options = progress.attach(options.clone());
    let repair = signals::shielded(|| bestiary::repair(path, &options, dry_run))
        .map_err(|error| match error.kind() {
            ErrorKind::Damaged => Failure::from(error)
                .hint("nothing was changed; `decrypt --salvage` saves what is left"),
            _ => explain_wrong_key(path, error).into(),
        })
        .about(&name)?;
    drop(progress);
    print(&name, &repair, dry_run)
}

fn repair_folder(top: &Path, options: &Options, dry_run: bool) -> Outcome {
    let findings = watched(options.clone(), |options| Folder::repair(top, options, dry_run))
        .about(&ui::name(top))?;
    let is_sound = |found: &bestiary::Result<Repair>| {
        found.as_ref().is_ok_and(|repair| repair.report.is_intact())
    };
    worst(in_folder(top, findings, is_sound).map(|(path, found)| {
        let name = ui::name(&path);
        let repair = found.about(&name)?;
        // Of thousands of files, only those that were not sound are worth a line.
        match repair.mended.is_empty() && repair.report.is_intact() && path != top {
            true => Ok(()),
            false if path == top || !repair.report.is_intact() => print(&name, &repair, dry_run),
            false => print_mended(&name, &repair, dry_run),
        }
    }))
}

fn print_mended(name: &str, repair: &Repair, dry_run: bool) -> Outcome {
    let mended = if dry_run { "would mend" } else { "mended" };
    repair.mended.iter().try_for_each(|what| ui::print(format!("{name}: {mended} {what}")))
}

fn print(name: &str, repair: &Repair, dry_run: bool) -> Outcome {
    let ok = if dry_run && !repair.mended.is_empty() { "would be ok" } else { "ok" };
    print_mended(name, repair, dry_run)?;
    if !repair.report.is_intact() {
        return list_damage(name, &repair.report);
    }
    ui::print(format!("{name}: {ok}, {}", ui::version(repair.version)))
}
