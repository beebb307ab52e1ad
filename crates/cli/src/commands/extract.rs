//! `bestiary extract`.

use std::ops::Range;
use std::path::PathBuf;

use bestiary_containers::{Format, Info, Options};

use super::ThreadArgs;
use crate::failure::{About, Outcome};
use crate::files::{Content, OutputArgs};
use crate::foreign::{Part, Secrets, no_secret, open};
use crate::progress::Progress;
use crate::{parse, ui};

/// Decrypt a LUKS, VeraCrypt, TrueCrypt, Password Safe 3 or mcrypt container
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bestiary extract -p -o disk.img volume.hc
  bestiary extract -p /dev/sdb1 | bestiary encrypt -k my.key -o disk.bst
  bestiary extract --info disk.luks

A disk comes out as its image, and a Password Safe database as JSON. Only Password Safe detects
tampering. A VeraCrypt volume does not say how it was encrypted, so a wrong passphrase takes up to a
minute to rule out.")]
pub struct Args {
    /// The container, or a whole disk: a file or a block device
    #[arg(value_name = "IN")]
    input: PathBuf,
    #[command(flatten)]
    output: OutputArgs,
    /// Show what the container is, or a disk's partitions, and no secret; only VeraCrypt needs the passphrase for that
    #[arg(long, conflicts_with_all = ["output", "range"])]
    info: bool,
    /// Only these bytes of the plaintext; with no LENGTH, all the rest
    #[arg(long, value_name = "OFFSET:LENGTH", value_parser = parse::range)]
    range: Option<Range<u64>>,
    #[command(flatten)]
    threads: ThreadArgs,
    /// The container's format [default: what its first bytes show, or else veracrypt]
    #[arg(long, value_parser = parse::named::<Format>())]
    format: Option<Format>,
    /// A disk's detached header, or a backup of its header
    #[arg(long, value_name = "FILE")]
    header: Option<PathBuf>,
    #[command(flatten)]
    part: Part,
    #[command(flatten)]
    secrets: Secrets,
}

impl Args {
    pub fn run(self) -> Outcome {
        let (input, file) = open(&self.input)?;
        if !self.info && !self.secrets.are_given() {
            return Err(no_secret());
        }
        let mut options =
            self.format.into_iter().fold(self.part.apply(Options::new()), Options::format);
        options = self.threads.threads.map(usize::from).into_iter().fold(options, Options::threads);
        if let Some(path) = &self.header {
            options = options.header(open(path)?.1);
        }
        let protected = Vec::from_iter(self.secrets.files().chain(self.header.clone()));
        let protected = Vec::from_iter(protected.iter().map(PathBuf::as_path));
        let output = self.output.create(Content::Secret, Some(&input), &protected)?;
        let mut output = output.with_threads(self.threads.threads);
        options = self.secrets.apply(options)?;

        if !self.secrets.are_given() {
            let described = bestiary_containers::describe(&file, &options).about(&input.name)?;
            return print(&described.ok_or_else(no_secret).about(&input.name)?);
        }
        bestiary_containers::check(&file, &options).about(&input.name)?;
        let copying = Progress::new(None, output.is_terminal());
        let container = self.secrets.unlock((&input, file), options, &copying)?;
        if self.info {
            return print(container.info());
        }
        container.info().warnings.iter().for_each(|warning| ui::tell("warning", warning));
        container.copy_to(self.range.unwrap_or(0..u64::MAX), &mut output).about(&input.name)?;
        output.finish()
    }
}

fn print(info: &Info) -> Outcome {
    let size = info.len.map(|len| ("plaintext size".into(), format!("{len} bytes")));
    let verified =
        info.is_authenticated.then(|| ("authentication".into(), "its HMAC holds".into()));
    let warnings = info.warnings.iter().map(|warning| ("warning".into(), warning.clone()));
    let rows = info.facts.iter().cloned().chain(size).chain(verified).chain(warnings);
    ui::print_table(&Vec::from_iter(
        rows.map(|(label, value)| vec![format!("{label}:"), ui::name(value)]),
    ))
}
