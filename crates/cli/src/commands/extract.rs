//! `bestiary extract`.

use std::ffi::OsString;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use bestiary::secret_text;
use bestiary_containers::{Container, Format, Info, Options, Stage};

use super::ThreadArgs;
use crate::failure::{About, Failure, Outcome};
use crate::files::{Content, Input, OutputArgs};
use crate::progress::Progress;
use crate::{credentials, parse, ui};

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
    /// The container: a file or a block device
    #[arg(value_name = "IN")]
    input: PathBuf,
    #[command(flatten)]
    output: OutputArgs,
    /// Show what the container is, and no secret; only VeraCrypt needs the passphrase for that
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
    secrets: Secrets,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Secrets")]
struct Secrets {
    /// Ask for the passphrase on the terminal
    #[arg(short, long, group = "the_passphrase")]
    passphrase: bool,
    /// A file whose one line is the passphrase
    #[arg(long, value_name = "FILE", group = "the_passphrase")]
    passphrase_file: Option<PathBuf>,
    /// An environment variable that holds the passphrase
    #[arg(long, value_name = "NAME", group = "the_passphrase")]
    passphrase_env: Option<OsString>,
    /// A key file of LUKS's or VeraCrypt's kind; it can be repeated
    #[arg(long, value_name = "FILE")]
    keyfile: Vec<PathBuf>,
    /// VeraCrypt's personal iterations multiplier
    #[arg(long, value_name = "N")]
    pim: Option<u32>,
}

impl Secrets {
    fn files(&self) -> impl Iterator<Item = &Path> {
        self.passphrase_file.iter().chain(&self.keyfile).map(PathBuf::as_path)
    }

    fn are_given(&self) -> bool {
        self.passphrase || self.passphrase_env.is_some() || self.files().next().is_some()
    }

    /// Adds all but a passphrase that is to be typed.
    fn apply(&self, mut options: Options) -> Outcome<Options> {
        for path in &self.keyfile {
            options = credentials::read(path, |path| options.keyfile(path))?;
        }
        if let Some(path) = &self.passphrase_file {
            options = options.passphrase(&credentials::read(path, |path| {
                secret_text::read_line(path, "passphrase")
            })?);
        }
        if let Some(name) = &self.passphrase_env {
            options = options.passphrase(&credentials::variable(name)?);
        }
        Ok(self.pim.into_iter().fold(options, Options::pim))
    }
}

/// A file or a disk, since a container is read at many offsets.
fn open(path: &Path) -> Outcome<(Input, File)> {
    let input = Input::open(Some(path))?;
    let file = input.seekable().ok_or_else(|| {
        Failure::usage(format!("{} must be a file or a disk, not a pipe", input.name))
    })?;
    let file = file.try_clone()?;
    Ok((input, file))
}

impl Args {
    pub fn run(self) -> Outcome {
        let (input, file) = open(&self.input)?;
        if !self.info && !self.secrets.are_given() {
            return Err(no_secret());
        }
        let mut options = self.format.into_iter().fold(Options::new(), Options::format);
        options = self.threads.threads.map(usize::from).into_iter().fold(options, Options::threads);
        if let Some(path) = &self.header {
            options = options.header(open(path)?.1);
        }
        let protected = Vec::from_iter(self.secrets.files().chain(self.header.as_deref()));
        let mut output = self.output.create(Content::Secret, Some(&input), &protected)?;
        options = self.secrets.apply(options)?;

        // Whatever can be refused without the passphrase is refused before that is asked for.
        let described = bestiary_containers::describe(&file, &options).about(&input.name)?;
        if !self.secrets.are_given() {
            return print(&described.ok_or_else(no_secret).about(&input.name)?);
        }
        if self.secrets.passphrase {
            options = options.passphrase(credentials::ask("Passphrase")?.as_bytes());
        }
        let unlocking = Progress::counting("{wide_bar} {pos} of {len} key derivations tried");
        let (checking, copying) =
            (Progress::new(None, false), Progress::new(None, output.is_terminal()));
        let hooks = [&unlocking, &checking, &copying].map(Progress::hook);
        let options = options.progress(move |stage, done, total| match stage {
            Stage::Unlocking => hooks[0](done, Some(total)),
            Stage::Checking => hooks[1](done, Some(total)),
            _ => hooks[2](done, Some(total)),
        });
        let container = Container::open(file, &options).about(&input.name)?;
        drop((unlocking, checking));
        if self.info {
            return print(container.info());
        }
        container.info().warnings.iter().for_each(|warning| ui::tell("warning", warning));
        container.copy_to(self.range.unwrap_or(0..u64::MAX), &mut output).about(&input.name)?;
        output.finish()
    }
}

fn no_secret() -> Failure {
    Failure::usage("no passphrase or key file was given")
        .hint("use -p to type the passphrase, or --passphrase-file, --passphrase-env or --keyfile")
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
