//! `bestiary decrypt`.

use std::ops::Range;
use std::path::PathBuf;

use bestiary::Report;
use bestiary_base::Diagnosis;
use bestiary_file::{decrypt_input, salvage_input};

use super::ThreadArgs;
use crate::credentials::{CredentialArgs, OpenArgs, Purpose};
use crate::failure::{About, DAMAGED, Failure, Outcome};
use crate::files::{Content, Input, OutputArgs};
use crate::progress::Progress;
use crate::{parse, ui};

/// Decrypt a file or a pipe, or part of a file
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bestiary decrypt -k my.key -o notes.txt notes.bst
  bestiary decrypt -p photos.tar.bst | tar x
  bestiary decrypt -k my.key --range 5G:4K disk.bst | xxd

On standard output, data flows as it is verified, and only exit code 0 says that it was all there.")]
pub struct Args {
    /// The file to decrypt [default: standard input]
    #[arg(value_name = "IN")]
    input: Option<PathBuf>,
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
            let report = salvage_input(&input, &mut output, &options).about(&name)?;
            drop(progress);
            output.finish()?;
            return list_losses(&name, &report);
        }
        decrypt_input(&mut input, self.range.unwrap_or(0..u64::MAX), &mut output, &options)
            .map_err(|error| match error.kind() {
                bestiary::ErrorKind::Damaged if !error.has_own_hint() => {
                    Failure::from(error).hint("--salvage saves what is left")
                }
                _ => error.into(),
            })
            .about(&name)?;
        output.finish()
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
