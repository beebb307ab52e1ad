//! `bestiary verify`.

use std::path::{Path, PathBuf};

use bestiary::{Folder, Options, Report, VersionId};
use bestiary_base::Cause;
use bestiary_file::verify_input;
use bestiary_tree::explain_wrong_key;
use serde_json::{Value, json};

use super::many::{for_each_file, in_folder, watched, worst};
use crate::credentials::{CredentialArgs, OpenArgs, Purpose};
use crate::failure::{About, DAMAGED, Failure, Outcome};
use crate::files::Input;
use crate::progress::Progress;
use crate::ui;

/// Check every byte of files or folders, and name the damaged ranges of plaintext
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bestiary verify -k my.key *.bst
  bestiary verify -k my.key --seal vault

Every file is checked, and the exit code is the highest that any of them earns. In a folder that is
sealed, as `sync` leaves it, a file that has been removed or put back is named too.")]
pub struct Args {
    /// The files or encrypted folders to check
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Seal a folder that is sound, so that it has a version and any later change shows
    #[arg(long)]
    seal: bool,
    /// Seal it as it is now, even if that is not as it was last sealed
    #[arg(long, requires = "seal", conflicts_with = "expect_version")]
    force: bool,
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
                let only_folders =
                    || Err(Failure::usage("only a folder can be sealed")).about(&ui::name(path));
                return show(
                    path,
                    if self.seal { only_folders() } else { examine(path, &options) },
                );
            }
            match examine_folder(path, &options, self.seal.then_some(self.force)) {
                Ok(findings) => worst(findings.into_iter().map(|(path, found)| show(&path, found))),
                Err(failure) => show(path, Err(failure)),
            }
        });
        if self.json { ui::print_json(&entries.into()).and(outcome) } else { outcome }
    }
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
    let (version, report) = verify_input(&mut input, &options).map_err(|error| explain_wrong_key(path, error)).about(&name).map_err(|failure| {
        failure.hint_for(Cause::LostRoot, "without its root nothing in the file can be proved; `decrypt --salvage` saves what is left")
    })?;
    Ok(Finding { name, version, report })
}

/// It is sealed too, if `seal` says whether by force.
fn examine_folder(
    top: &Path,
    options: &Options,
    seal: Option<bool>,
) -> Outcome<Vec<(PathBuf, Outcome<Finding>)>> {
    let findings = watched(options.clone(), |options| {
        let folder = Folder::open(top, options)?;
        seal.map_or_else(|| folder.verify(), |force| folder.seal(force))
    });
    let findings = findings.about(&ui::name(top))?;
    let is_sound = |found: &bestiary::Result<(_, Report)>| {
        found.as_ref().is_ok_and(|(_, report)| report.is_intact())
    };
    let named = in_folder(top, findings, is_sound).map(|(path, found)| {
        let name = ui::name(&path);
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
