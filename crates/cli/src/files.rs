//! Inputs and outputs, and the guards that keep a slip from costing a file.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Read, Seek, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use bestiary::sys::{self, AtomicFile, FileKind, Status};

use crate::failure::{Failure, Outcome, while_trying};
use crate::{signals, ui};

/// Nothing, if the path is absent or `-`.
fn named(path: Option<&Path>) -> Option<&Path> {
    path.filter(|path| path.as_os_str() != "-")
}

fn leads_to(path: &Path, file: &Status) -> bool {
    Status::at(path).is_ok_and(|found| found.is_same_file(file))
}

/// A file or standard input, whose errors say which.
pub struct Input {
    pub name: String,
    path: Option<PathBuf>,
    file: File,
    status: Status,
    /// How much has been read.
    done: u64,
}

impl Input {
    pub fn open(path: Option<&Path>) -> Outcome<Self> {
        let name = named(path).map_or("standard input".into(), ui::name);
        let open = || {
            // Windows calls a folder "access denied".
            let by_name = |path: &Path| match File::open(path) {
                Err(_) if path.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
                file => file.map_err(sys::noting_url(path)),
            };
            let file = named(path).map_or_else(sys::standard_input, by_name)?;
            let status = Status::of(&file)?;
            if status.kind == FileKind::Folder {
                Err(io::ErrorKind::IsADirectory.into())
            } else {
                Ok((file, status))
            }
        };
        let (file, status) = open().map_err(while_trying(format!("cannot open {name}")))?;
        Ok(Self {
            name,
            path: named(path).or(sys::STANDARD_INPUT_PATH.map(Path::new)).map(PathBuf::from),
            file,
            status,
            done: 0,
        })
    }

    pub fn len(&self) -> Option<u64> {
        (self.status.kind == FileKind::File).then_some(self.status.len)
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
        let can_seek = matches!(self.status.kind, FileKind::File | FileKind::Disk);
        (can_seek && (&self.file).stream_position().is_ok_and(|at| at == 0)).then_some(&self.file)
    }

    /// Its real name, by which it can be locked and its journal found.
    pub fn real_path(&self) -> Option<PathBuf> {
        fs::canonicalize(self.path.as_ref()?)
            .ok()
            .filter(|path| self.seekable().is_some() && self.is(path))
    }

    pub fn is(&self, path: &Path) -> bool {
        leads_to(path, &self.status)
    }

    /// Refuses a pipe that is also to be read for a credential, which would swallow the data.
    pub fn apart_from(self, credential_files: &[&Path]) -> Outcome<Self> {
        if self.status.kind != FileKind::File && credential_files.iter().any(|path| self.is(path)) {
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
        // Each user has only so much room in pipes, so one that only drips is left as it is.
        const BULK: u64 = 1 << 20;
        let (read, before) = (self.file.read(buffer), self.done);
        self.done += read.as_ref().map_or(0, |&len| len as u64);
        if before < BULK && self.done >= BULK {
            sys::widen_pipe(&self.file);
        }
        if matches!(read, Ok(0)) && self.status.kind != FileKind::File {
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
        let stdout = sys::standard_output().and_then(|file| Ok((Status::of(&file)?, file)));
        let is_stdout = |path| stdout.as_ref().is_ok_and(|(stdout, _)| leads_to(path, stdout));
        // `-o /dev/stdout` means the stream, not a file to put in place of whatever it is redirected to.
        let path = named(self.output.as_deref())
            .filter(|path| !(path.starts_with("/dev") && is_stdout(*path)));
        let name = path.map_or("standard output".into(), ui::name);

        let existing = path.map_or_else(
            || stdout.as_ref().ok().map(|stdout| stdout.0.clone()),
            |path| Status::at(path).ok(),
        );
        if let Some(existing) =
            existing.filter(|found| !matches!(found.kind, FileKind::Device | FileKind::Socket))
        {
            if input.is_some_and(|input| input.status.is_same_file(&existing)) {
                return Err(Failure::usage(format!("{name} is the input too"))
                    .hint("write to another name"));
            }
            if credential_files.iter().any(|path| leads_to(path, &existing)) {
                return Err(Failure::usage(format!(
                    "{name} is the key file or another credential, and is never overwritten"
                )));
            }
        }

        let created = match path {
            Some(path) => {
                let is_private = matches!(content, Content::Secret | Content::SecretBytes);
                AtomicFile::create(path, is_private, self.force)
            }
            None => stdout.map(|(_, file)| AtomicFile::direct(file)),
        };
        let output = Output { file: created.map_err(|error| write_failure(&name, error))?, name };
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
