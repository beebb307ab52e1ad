//! `bestiary verify`.

use std::path::{Path, PathBuf};

use bestiary::{Folder, Options, Report, VersionId};
use bestiary_base::Cause;
use bestiary_file::verify_input;
use serde_json::{Value, json};

use super::folders::watched;
use crate::credentials::{CredentialArgs, OpenArgs, Purpose};
use crate::failure::{About, DAMAGED, Failure, Outcome};
use crate::files::Input;
use crate::progress::Progress;
use crate::{signals, ui};

/// Check every byte of files or folders, and name the damaged ranges of plaintext
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  bestiary verify -k my.key *.bst

Every file is checked, and the exit code is the highest that any of them earns.")]
pub struct Args {
    /// The files or encrypted folders to check
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Print JSON: an array with an object for each file
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    open: OpenArgs,
    #[command(flatten)]
    credentials: CredentialArgs,
}

impl Args {
    pub fn run(self) -> Outcome {
        let options = self.open.apply(self.credentials.options(Purpose::Open)?);
        let mut entries = Vec::new();
        let mut show = |path: &Path, finding: Outcome<Finding>| {
            if !self.json {
                return print(&finding?);
            }
            entries.push(to_json(path, finding.as_ref()));
            finding.and_then(|Finding { name, report, .. }| judge(&name, &report))
        };
        let outcome = for_each_file(&self.files, |path| {
            if path.as_os_str() == "-" || !path.is_dir() {
                return show(path, examine(path, &options));
            }
            match examine_folder(path, &options) {
                Ok(findings) => worst(findings.into_iter().map(|(path, found)| show(&path, found))),
                Err(failure) => show(path, Err(failure)),
            }
        });
        if self.json { ui::print_json(&entries.into()).and(outcome) } else { outcome }
    }
}

/// Goes on after a failure, and ends with the highest exit code that any file earned.
pub fn for_each_file(files: &[PathBuf], mut work: impl FnMut(&Path) -> Outcome) -> Outcome {
    worst(files.iter().map(|path| work(path)))
}

/// Reports each failure as it comes.
fn worst(outcomes: impl Iterator<Item = Outcome>) -> Outcome {
    let codes = outcomes.filter_map(|outcome| {
        signals::yield_if_interrupted();
        outcome.err().map(ui::report)
    });
    codes.max().map_or(Ok(()), |code| Err(Failure::already_reported(code)))
}

/// What was found in a file that opens.
struct Finding {
    name: String,
    version: VersionId,
    report: Report,
}

fn examine(path: &Path, options: &Options) -> Outcome<Finding> {
    let (mut input, progress) = (Input::open(Some(path))?, Progress::new(None, false));
    let (name, options) = (input.name.clone(), progress.attach(options.clone()));
    let (version, report) = verify_input(&mut input, &options).about(&name).map_err(|failure| {
        failure.hint_for(Cause::LostRoot, "without its root nothing in the file can be proved; `decrypt --salvage` saves what is left")
    })?;
    Ok(Finding { name, version, report })
}

fn examine_folder(top: &Path, options: &Options) -> Outcome<Vec<(PathBuf, Outcome<Finding>)>> {
    let findings = watched(options.clone(), |options| Folder::open(top, options)?.verify());
    let named = findings.about(&ui::name(top))?.into_iter().map(|(path, found)| {
        let (name, path) = (ui::name(top.join(&path)), top.join(path));
        (path, found.about(&name).map(|(version, report)| Finding { name, version, report }))
    });
    Ok(named.collect())
}

fn print(Finding { name, version, report }: &Finding) -> Outcome {
    if report.is_intact() {
        return ui::print(format!("{name}: ok, {}", ui::version(*version)));
    }
    list_damage(name, report).map_err(|failure| {
        failure.hint("if the damage is outside the data itself, `bestiary repair` may mend it")
    })
}

fn to_json(path: &Path, finding: Result<&Finding, &Failure>) -> Value {
    let report = finding.ok().map(|finding| &finding.report);
    let gaps = report.iter().flat_map(|report| &report.gaps);
    let version = finding.ok().map(|finding| finding.version).filter(|id| !id.is_provisional());
    json!({
        "file": path.to_string_lossy(),
        "ok": report.is_some_and(Report::is_intact),
        "version_id": version.map(|version| version.to_string()),
        "damaged": Value::from_iter(gaps.map(|gap| json!({ "offset": gap.start, "length": gap.end - gap.start }))),
        "faults": Value::from_iter(report.iter().flat_map(|report| &report.faults).map(|fault| fault.to_string())),
        "error": finding.err().map(|failure| &failure.message),
    })
}

/// Prints what is wrong with a file that opens, and fails if anything is.
pub fn list_damage(name: &str, report: &Report) -> Outcome {
    report.faults.iter().try_for_each(|fault| ui::print(format!("{name}: {fault}")))?;
    report
        .gaps
        .iter()
        .try_for_each(|gap| ui::print(format!("{name}: damaged: {}", ui::range(gap))))?;
    judge(name, report)
}

fn judge(name: &str, report: &Report) -> Outcome {
    if report.is_intact() {
        return Ok(());
    }
    let lost: u64 = report.gaps.iter().map(|gap| gap.end - gap.start).sum();
    let message = format!("{name}: {lost} of {} bytes are damaged", report.len.unwrap_or(lost));
    Err(Failure::new(DAMAGED, message).hint(
        "`decrypt --range` reads the other ranges, and `decrypt --salvage` saves all that is left",
    ))
}
