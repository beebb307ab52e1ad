//! `bestiary decrypt`.

use std::ops::Range;
use std::path::{Path, PathBuf};

use bestiary::{Error, Folder, Report};
use bestiary_base::Diagnosis;
use bestiary_file::{decrypt_input, salvage_input};
use bestiary_tree::{check_plain_target, explain_wrong_key};

use super::ThreadArgs;
use crate::credentials::{CredentialArgs, OpenArgs, Purpose};
use crate::failure::{About, DAMAGED, Failure, Outcome};
use crate::files::{Content, Input, OutputArgs};
use crate::progress::Progress;
use crate::{parse, ui};

/// Decrypt a file or a pipe, part of a file, or one file of a folder
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bestiary decrypt -k my.key -o notes.txt notes.bst
  bestiary decrypt -p photos.tar.bst | tar x
  bestiary decrypt -k my.key --range 5G:4K disk.bst | xxd
  bestiary decrypt -k my.key vault --path 2024/notes.txt

On standard output, data flows as it is verified, and only exit code 0 says that it was all there.")]
pub struct Args {
    /// The file to decrypt [default: standard input]
    #[arg(value_name = "IN")]
    input: Option<PathBuf>,
    /// IN is an encrypted folder, and this is the file in it, named from its top
    #[arg(long, value_name = "PATH", requires = "input")]
    path: Option<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
    /// Only these bytes of the plaintext; with no LENGTH, all the rest
    #[arg(long, value_name = "OFFSET:LENGTH", value_parser = parse::range)]
    range: Option<Range<u64>>,
    #[command(flatten)]
    open: OpenArgs,
    /// Write what is left of a damaged file, with zeros in the gaps, and list the gaps
    #[arg(long, conflicts_with = "range")]
    salvage: bool,
    #[command(flatten)]
    threads: ThreadArgs,
    #[command(flatten)]
    credentials: CredentialArgs,
}

impl Args {
    pub fn run(self) -> Outcome {
        match (&self.input, &self.path) {
            (Some(top), Some(path)) => return self.of_folder(top, path),
            (Some(top), None) if Folder::inspect(top).is_ok() => {
                let hint = "--path names one file in it, and `bestiary restore` brings back all";
                return Err(Failure::usage("this is an encrypted folder").hint(hint))
                    .about(&ui::name(top));
            }
            _ => {}
        }
        let explained =
            |error| self.input.iter().fold(error, |error, path| explain_wrong_key(path, error));
        let protected = self.credentials.files();
        let mut input = Input::open(self.input.as_deref())?.apart_from(&protected)?;
        let output = self.output.create(Content::Secret, Some(&input), &protected)?;
        let mut output = output.with_threads(self.threads.threads);
        if input.seekable().is_none() {
            if self.salvage {
                return Err(Failure::usage("--salvage needs a file, not a pipe"));
            }
            if self.open.expect_version.is_some() && !output.file.is_atomic() {
                return Err(Failure::usage(
                    "a pipe shows its version only at its end, so --expect-version needs -o FILE",
                ));
            }
        }
        let options = self.threads.apply(self.open.apply(self.credentials.options(Purpose::Open)?));
        let progress = Progress::new(None, output.is_terminal());
        let (options, name) = (progress.attach(options), input.name.clone());
        if self.salvage {
            let report =
                salvage_input(&input, &mut output, &options).map_err(explained).about(&name)?;
            drop(progress);
            output.finish()?;
            return list_losses(&name, &report);
        }
        decrypt_input(&mut input, self.range(), &mut output, &options)
            .map_err(|error| suggesting_salvage(explained(error)))
            .about(&name)?;
        output.finish()
    }

    fn range(&self) -> Range<u64> {
        self.range.clone().unwrap_or(0..u64::MAX)
    }

    fn of_folder(&self, top: &Path, path: &Path) -> Outcome {
        self.output
            .output
            .iter()
            .try_for_each(|target| check_plain_target(target).about(&ui::name(target)))?;
        let output = self.output.create(Content::Secret, None, &self.credentials.files())?;
        let mut output = output.with_threads(self.threads.threads);
        let options = self.threads.apply(self.open.apply(self.credentials.options(Purpose::Open)?));
        let (progress, name) =
            (Progress::new(None, output.is_terminal()), ui::name(top.join(path)));
        let folder = Folder::open(top, &progress.attach(options)).about(&ui::name(top))?;
        if self.salvage {
            let report = folder.salvage(path, &mut output).about(&name)?;
            drop(progress);
            output.finish()?;
            return list_losses(&name, &report);
        }
        let copied =
            folder.open_file(path).and_then(|file| file.copy_to(self.range(), &mut output));
        copied.map_err(suggesting_salvage).about(&name)?;
        output.finish()
    }
}

fn suggesting_salvage(error: Error) -> Failure {
    match error.kind() {
        bestiary::ErrorKind::Damaged if !error.has_own_hint() => {
            Failure::from(error).hint("--salvage saves what is left")
        }
        _ => error.into(),
    }
}

fn list_losses(name: &str, report: &Report) -> Outcome {
    if report.is_intact() {
        return Ok(());
    }
    let warn = |message: String| ui::tell("warning", &format!("{name}: {message}"));
    report.faults.iter().for_each(|fault| warn(fault.to_string()));
    report.gaps.iter().for_each(|gap| warn(format!("gap, filled with zeros: {}", ui::range(gap))));
    report.unproven.iter().for_each(|range| {
        warn(format!("saved, but perhaps from an older version: {}", ui::range(range)))
    });
    if report.len.is_none() {
        warn("the length is unknown, so more may be missing from the end".into());
    }
    Err(Failure::new(DAMAGED, format!("{name} is damaged; what could be saved has been written"))
        .hint("if the damage is outside the data itself, `bestiary repair` may mend it"))
}
