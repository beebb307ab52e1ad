//! Inputs and outputs, and the guards that keep a slip from costing a file.

use std::fs::{self, File, Metadata};
use std::io::{self, IsTerminal, Read, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use bestiary::internal::{self, is_same_file};

use crate::failure::{Failure, Outcome, while_trying};
use crate::{signals, ui};

/// Nothing, if the path is absent or `-`.
fn named(path: Option<&Path>) -> Option<&Path> {
    path.filter(|path| path.as_os_str() != "-")
}

fn duplicate(stream: impl AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

/// A file or standard input, whose errors say which.
pub struct Input {
    pub name: String,
    path: PathBuf,
    file: File,
    metadata: Metadata,
}

impl Input {
    pub fn open(path: Option<&Path>) -> Outcome<Self> {
        let name = named(path).map_or("standard input".into(), ui::name);
        let open = || {
            let by_name = |path| File::open(path).map_err(internal::noting_url(path));
            let file = named(path).map_or_else(|| duplicate(io::stdin()), by_name)?;
            let metadata = file.metadata()?;
            if metadata.is_dir() {
                Err(io::ErrorKind::IsADirectory.into())
            } else {
                Ok((file, metadata))
            }
        };
        let (file, metadata) = open().map_err(while_trying(format!("cannot open {name}")))?;
        Ok(Self { name, path: named(path).unwrap_or("/dev/stdin".as_ref()).into(), file, metadata })
    }

    pub fn len(&self) -> Option<u64> {
        self.metadata.is_file().then_some(self.metadata.len())
    }

    /// What is left to read, if this is a file.
    pub fn remaining(&self) -> Option<u64> {
        Some(self.len()?.saturating_sub((&self.file).stream_position().ok()?))
    }

    pub fn is_terminal(&self) -> bool {
        self.file.is_terminal()
    }

    /// The file, if it can seek and nothing has been read from it.
    pub fn seekable(&self) -> Option<&File> {
        let can_seek = self.metadata.is_file() || self.metadata.file_type().is_block_device();
        (can_seek && (&self.file).stream_position().is_ok_and(|at| at == 0)).then_some(&self.file)
    }

    /// Its real name, by which it can be locked and its journal found.
    pub fn real_path(&self) -> Option<PathBuf> {
        fs::canonicalize(&self.path).ok().filter(|path| self.seekable().is_some() && self.is(path))
    }

    pub fn is(&self, path: &Path) -> bool {
        fs::metadata(path).is_ok_and(|other| is_same_file(&self.metadata, &other))
    }

    /// Refuses a pipe that is also to be read for a credential, which would swallow the data.
    pub fn apart_from(self, credential_files: &[&Path]) -> Outcome<Self> {
        if !self.metadata.is_file() && credential_files.iter().any(|path| self.is(path)) {
            return Err(Failure::usage(format!(
                "{} cannot bring both the data and a credential",
                self.name
            )));
        }
        Ok(self)
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file
            .read(buffer)
            .map_err(|error| while_trying(format!("cannot read {}", self.name))(error))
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
        let stdout = duplicate(io::stdout()).and_then(|file| Ok((file.metadata()?, file)));
        let is_stdout =
            |found: &Metadata| stdout.as_ref().is_ok_and(|(stdout, _)| is_same_file(found, stdout));
        // `-o /dev/stdout` means the stream, not a file to put in place of whatever it is redirected to.
        let path = named(self.output.as_deref()).filter(|path| {
            !(path.starts_with("/dev") && fs::metadata(path).is_ok_and(|found| is_stdout(&found)))
        });
        let name = path.map_or("standard output".into(), ui::name);

        let existing = path.map_or_else(
            || stdout.as_ref().ok().map(|stdout| stdout.0.clone()),
            |path| fs::metadata(path).ok(),
        );
        if let Some(existing) = existing
            .filter(|found| !found.file_type().is_char_device() && !found.file_type().is_socket())
        {
            if input.is_some_and(|input| is_same_file(&input.metadata, &existing)) {
                return Err(Failure::usage(format!("{name} is the input too"))
                    .hint("write to another name"));
            }
            if credential_files
                .iter()
                .any(|path| fs::metadata(path).is_ok_and(|found| is_same_file(&found, &existing)))
            {
                return Err(Failure::usage(format!(
                    "{name} is the key file or another credential, and is never overwritten"
                )));
            }
        }

        let created = match path {
            Some(path) => {
                internal::Output::create(path, content != Content::Ciphertext, self.force)
            }
            None => stdout.map(|(_, file)| internal::Output::direct(file)),
        };
        let output = Output { file: created.map_err(|error| write_failure(&name, error))?, name };
        if content != Content::Secret && output.is_terminal() {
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
    pub file: internal::Output,
}

impl Output {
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
        Ok(())
    }
}
