//! `bestiary verify`.

use std::path::{Path, PathBuf};

use bestiary::{Options, Reader};

use crate::credentials::{CredentialArgs, Purpose, VersionArgs};
use crate::failure::{About, DAMAGED, Failure, Outcome};
use crate::files::Input;
use crate::progress::Progress;
use crate::{signals, ui};

/// Check every byte of files, and name the damaged ranges of plaintext
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  bestiary verify -k my.key *.bst

Every file is checked, and the exit code is the highest that any of them earns.")]
pub struct Args {
    /// The files to check
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    version: VersionArgs,
    #[command(flatten)]
    credentials: CredentialArgs,
}

impl Args {
    pub fn run(self) -> Outcome {
        let options = self.version.apply(self.credentials.options(Purpose::Open)?);
        let check = |path: &PathBuf| {
            let outcome = verify(path, &options);
            signals::yield_if_interrupted();
            outcome.err().map(Failure::report)
        };
        self.files
            .iter()
            .filter_map(check)
            .max()
            .map_or(Ok(()), |code| Err(Failure::already_reported(code)))
    }
}

fn verify(path: &Path, options: &Options) -> Outcome {
    let (input, progress) = (Input::open(Some(path))?, Progress::new(None, false));
    let (name, options) = (input.name.clone(), progress.attach(options.clone()));
    let Some(path) = input.real_path() else {
        let version = bestiary::decrypt(input, std::io::sink(), &options).about(&name)?;
        drop(progress);
        return ui::print(format!("{name}: ok, version {version}"));
    };
    let reader = Reader::open(path, &options).about(&name).map_err(|failure| {
        failure.hint_on("root record", "without its root nothing in the file can be proved; `decrypt --salvage` saves what is left")
    })?;
    let report = reader.verify().about(&name)?;
    drop(progress);
    if report.is_intact() {
        return ui::print(format!("{name}: ok, version {}", reader.version()));
    }
    report.faults.iter().try_for_each(|fault| ui::print(format!("{name}: {fault}")))?;
    report
        .gaps
        .iter()
        .try_for_each(|gap| ui::print(format!("{name}: damaged: {}", ui::range(gap))))?;
    let lost: u64 = report.gaps.iter().map(|gap| gap.end - gap.start).sum();
    Err(Failure::new(DAMAGED, format!("{name}: {lost} of {} bytes are damaged", reader.len()))
        .hint("`decrypt --range` reads the other ranges, and `decrypt --salvage` saves all that is left"))
}
