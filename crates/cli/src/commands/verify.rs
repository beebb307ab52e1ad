//! `bestiary verify`.

use std::path::{Path, PathBuf};

use bestiary::{Options, Reader, Report};
use bestiary_base::Cause;

use crate::credentials::{CredentialArgs, OpenArgs, Purpose};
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
    open: OpenArgs,
    #[command(flatten)]
    credentials: CredentialArgs,
}

impl Args {
    pub fn run(self) -> Outcome {
        let options = self.open.apply(self.credentials.options(Purpose::Open)?);
        for_each_file(&self.files, |path| verify(path, &options))
    }
}

/// Goes on after a failure, and ends with the highest exit code that any file earned.
pub fn for_each_file(files: &[PathBuf], work: impl Fn(&Path) -> Outcome) -> Outcome {
    let codes = files.iter().filter_map(|path| {
        let outcome = work(path);
        signals::yield_if_interrupted();
        outcome.err().map(ui::report)
    });
    codes.max().map_or(Ok(()), |code| Err(Failure::already_reported(code)))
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
        failure.hint_for(Cause::LostRoot, "without its root nothing in the file can be proved; `decrypt --salvage` saves what is left")
    })?;
    let report = reader.verify().about(&name)?;
    drop(progress);
    if report.is_intact() {
        return ui::print(format!("{name}: ok, version {}", reader.version()));
    }
    list_damage(&name, &report).map_err(|failure| {
        failure.hint("if the damage is outside the data itself, `bestiary repair` may mend it")
    })
}

/// Prints what is wrong with a file that opens, and fails.
pub fn list_damage(name: &str, report: &Report) -> Outcome {
    report.faults.iter().try_for_each(|fault| ui::print(format!("{name}: {fault}")))?;
    report
        .gaps
        .iter()
        .try_for_each(|gap| ui::print(format!("{name}: damaged: {}", ui::range(gap))))?;
    let lost: u64 = report.gaps.iter().map(|gap| gap.end - gap.start).sum();
    Err(Failure::new(
        DAMAGED,
        format!("{name}: {lost} of {} bytes are damaged", report.len.unwrap_or(lost)),
    )
    .hint(
        "`decrypt --range` reads the other ranges, and `decrypt --salvage` saves all that is left",
    ))
}
