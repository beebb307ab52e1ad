//! The flags that open another program's container.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};

use bestiary_containers::{Container, Options, Stage};
use bestiary_file::secret_text;

use crate::failure::{About, Failure, Outcome};
use crate::files::Input;
use crate::progress::Progress;
use crate::{credentials, parse};

#[derive(clap::Args)]
#[command(next_help_heading = "Secrets")]
pub struct Secrets {
    /// Ask for the passphrase on the terminal
    #[arg(short, long, group = "the_passphrase")]
    pub passphrase: bool,
    /// A file whose one line is the passphrase
    #[arg(long, value_name = "FILE", group = "the_passphrase")]
    pub passphrase_file: Option<PathBuf>,
    /// An environment variable that holds the passphrase
    #[arg(long, value_name = "NAME", group = "the_passphrase")]
    pub passphrase_env: Option<OsString>,
    /// A command for the shell, which prints the passphrase
    #[arg(long, value_name = "COMMAND", group = "the_passphrase")]
    pub passphrase_command: Option<OsString>,
    /// A key file of LUKS's or VeraCrypt's kind, or a folder of them; it can be repeated
    #[arg(long, value_name = "FILE")]
    pub keyfile: Vec<PathBuf>,
    /// VeraCrypt's personal iterations multiplier
    #[arg(long, value_name = "N")]
    pub pim: Option<u32>,
}

impl Secrets {
    /// The files that hold them, with those in a folder of key files.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        let inside = self.keyfile.iter().flat_map(std::fs::read_dir).flatten().flatten();
        self.passphrase_file
            .iter()
            .chain(&self.keyfile)
            .cloned()
            .chain(inside.map(|file| file.path()))
    }

    pub fn are_given(&self) -> bool {
        self.passphrase
            || self.passphrase_env.is_some()
            || self.passphrase_command.is_some()
            || self.files().next().is_some()
    }

    /// Adds all but a passphrase that is to be typed.
    pub fn apply(&self, mut options: Options) -> Outcome<Options> {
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
        if let Some(command) = &self.passphrase_command {
            options = options.passphrase(&credentials::printed_by(command)?);
        }
        Ok(self.pim.into_iter().fold(options, Options::pim))
    }

    /// Asks for any passphrase that is to be typed, and unlocks the container. A later copy of its
    /// plaintext reports to `copying`.
    pub fn unlock(
        &self,
        (input, file): (&Input, File),
        mut options: Options,
        copying: &Progress,
    ) -> Outcome<Container> {
        if self.passphrase {
            options = options.passphrase(credentials::ask("Passphrase")?.as_bytes());
        }
        let unlocking = Progress::counting("{wide_bar} {pos} of {len} key derivations tried");
        let checking = Progress::new(None, false);
        let hooks = [&unlocking, &checking, copying].map(Progress::hook);
        let options = options.progress(move |stage, done, total| match stage {
            Stage::Unlocking => hooks[0](done, Some(total)),
            Stage::Checking => hooks[1](done, Some(total)),
            _ => hooks[2](done, Some(total)),
        });
        Container::open(file, &options).about(&input.name)
    }
}

// Where in a whole disk the container is.
#[derive(clap::Args)]
pub struct Part {
    /// Which partition of a whole disk [default: its only LUKS partition]
    #[arg(long, value_name = "N", conflicts_with = "offset")]
    partition: Option<u32>,
    /// The byte of the input at which the container starts
    #[arg(long, value_name = "BYTES", value_parser = parse::size)]
    offset: Option<u64>,
}

impl Part {
    #[cfg(target_os = "linux")]
    pub fn is_given(&self) -> bool {
        self.partition.is_some() || self.offset.is_some()
    }

    pub fn apply(&self, options: Options) -> Options {
        let options = self.partition.into_iter().fold(options, Options::partition);
        self.offset.into_iter().fold(options, Options::offset)
    }
}

/// A file or a disk, since a container is read at many offsets.
pub fn open(path: &Path) -> Outcome<(Input, File)> {
    let input = Input::open(Some(path))?;
    let file = input.seekable().ok_or_else(|| {
        Failure::usage(format!("{} must be a file or a disk, not a pipe", input.name))
    })?;
    let file = file.try_clone()?;
    Ok((input, file))
}

pub fn no_secret() -> Failure {
    Failure::usage("no passphrase or key file was given")
        .hint("use -p to type the passphrase, or --passphrase-file, --passphrase-env or --keyfile")
}
