//! `bestiary repair`.

use std::path::{Path, PathBuf};

use bestiary::{ErrorKind, Options};

use super::verify::{for_each_file, list_damage};
use crate::credentials::{CredentialArgs, OpenArgs, Purpose};
use crate::failure::{About, Failure, Outcome};
use crate::progress::Progress;
use crate::{signals, ui};

/// Mend files in place, where the result can be proved right
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  bestiary repair -k my.key notes.bst

Any one damaged byte is put right, unless it is in the encrypted data itself. The version id stays
the same. Damage that cannot be mended is left as it is, and the exit code is then 4.

A header of up to 32 KiB is searched for any damaged byte, and one of up to 128 KiB for a flipped bit.")]
pub struct Args {
    /// The files to mend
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
        for_each_file(&self.files, |path| repair(path, &options, self.dry_run))
    }
}

fn repair(path: &Path, options: &Options, dry_run: bool) -> Outcome {
    let (name, progress) = (ui::name(path), Progress::new(None, false));
    let options = progress.attach(options.clone());
    let repair = signals::shielded(|| bestiary::repair(path, &options, dry_run))
        .map_err(|error| match error.kind() {
            ErrorKind::Damaged => Failure::from(error)
                .hint("nothing was changed; `decrypt --salvage` saves what is left"),
            _ => error.into(),
        })
        .about(&name)?;
    drop(progress);
    let is_pending = dry_run && !repair.mended.is_empty();
    let (mended, ok) = if is_pending { ("would mend", "would be ok") } else { ("mended", "ok") };
    repair.mended.iter().try_for_each(|what| ui::print(format!("{name}: {mended} {what}")))?;
    if !repair.report.is_intact() {
        return list_damage(&name, &repair.report);
    }
    ui::print(format!("{name}: {ok}, {}", ui::version(repair.version)))
}
