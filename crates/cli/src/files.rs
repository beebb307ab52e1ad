//! Inputs and outputs, with their names in their errors.

use std::io::{self, Read, Write};
use std::num::NonZeroUsize;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use bestiary_disk::{self as disk, AtomicFile, Protected};

use crate::failure::{About, Failure, Outcome, while_trying};
use crate::{signals, ui};

/// Nothing, if the path is absent or `-`.
fn named(path: Option<&Path>) -> Option<&Path> {
    path.filter(|path| path.as_os_str() != "-")
}

/// A file or standard input, whose errors say which.
pub struct Input {
    pub name: String,
    input: disk::Input,
}

impl Input {
    pub fn open(path: Option<&Path>) -> Outcome<Self> {
        let name = named(path).map_or("standard input".into(), ui::name);
        let input = named(path).map_or_else(disk::Input::standard, disk::Input::open);
        Ok(Self { input: input.map_err(while_trying(format!("cannot open {name}")))?, name })
    }

    /// Refuses a pipe that is also to be read for a credential, which would swallow the data.
    pub fn apart_from(self, credential_files: &[&Path]) -> Outcome<Self> {
        if self.size().is_none() && credential_files.iter().any(|path| self.is(path)) {
            return Err(Failure::usage(format!(
                "{} cannot bring both the data and a credential",
                self.name
            )));
        }
        Ok(self)
    }
}

impl Deref for Input {
    type Target = disk::Input;

    fn deref(&self) -> &disk::Input {
        &self.input
    }
}

impl AsRef<disk::Input> for Input {
    fn as_ref(&self) -> &disk::Input {
        &self.input
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.input.read(buffer);
        if matches!(read, Ok(0)) && self.size().is_none() {
            signals::at_end_of_pipe();
        }
        read.map_err(|error| while_trying(format!("cannot read {}", self.name))(error))
    }
}

#[derive(clap::Args)]
pub struct OutputArgs {
    /// Write to this file instead of standard output; it appears only when complete
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// Replace OUT if it exists
    #[arg(long)]
    pub force: bool,
}

/// What an output will hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    /// Kept off terminals.
    Ciphertext,
    /// Text that is no secret, and that a terminal can show.
    Text,
    /// For its owner alone.
    Secret,
    /// Both.
    SecretBytes,
}

impl OutputArgs {
    /// Opens the output, unless it is `input` or one of `credential_files` by any name.
    pub fn create(
        &self,
        content: Content,
        input: Option<&Input>,
        credential_files: &[&Path],
    ) -> Outcome<Output> {
        let path = named(self.output.as_deref()).filter(|path| !AtomicFile::names_standard(path));
        let name = path.map_or("standard output".into(), ui::name);
        let protected = Protected::credentials(credential_files);
        let protected =
            input.map(|input| input.status()).into_iter().fold(protected, Protected::and_input);
        let is_private = matches!(content, Content::Secret | Content::SecretBytes);
        let created = match path {
            Some(path) => AtomicFile::create(path, is_private, self.force, &protected),
            None => AtomicFile::standard(&protected),
        };
        let file = match created {
            Err(error) if error.as_io().is_some() => {
                return Err(write_failure(&name, error.into()));
            }
            created => created.about(&name)?,
        };
        let output = Output { file, name };
        if matches!(content, Content::Ciphertext | Content::SecretBytes) && output.is_terminal() {
            return Err(Failure::usage("ciphertext is not written to a terminal")
                .hint("name a file with -o, or redirect the output"));
        }
        Ok(output)
    }
}

fn write_failure(name: &str, error: io::Error) -> Failure {
    if error.kind() == io::ErrorKind::AlreadyExists {
        return Failure::new(1, format!("{name} already exists")).hint("use --force to replace it");
    }
    while_trying(format!("cannot write {name}"))(error).into()
}

/// A file or standard output, whose errors say which.
pub struct Output {
    name: String,
    pub file: AtomicFile,
}

impl Output {
    /// Keeps to `--threads`, if that was given.
    pub fn with_threads(self, threads: Option<NonZeroUsize>) -> Self {
        Self {
            file: threads.into_iter().map(usize::from).fold(self.file, AtomicFile::with_threads),
            ..self
        }
    }

    pub fn is_terminal(&self) -> bool {
        self.file.file().is_terminal()
    }

    pub fn finish(self) -> Outcome {
        signals::check()?;
        self.file.finish().map_err(|error| write_failure(&self.name, error))
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file
            .write(bytes)
            .map_err(|error| while_trying(format!("cannot write {}", self.name))(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush().map_err(while_trying(format!("cannot write {}", self.name)))
    }
}
