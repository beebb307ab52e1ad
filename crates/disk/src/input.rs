//! The input of a job: a file, a disk or a pipe that a user has named.

use std::fs;
use std::io::{self, ErrorKind, IsTerminal, Read, Seek};
use std::path::{Path, PathBuf};

use crate::dir::{Place, noting_url};
use crate::os;
use crate::status::{Kind, Status};

impl Status {
    /// Of what a user's path leads to, without opening it.
    pub fn at(path: &Path) -> io::Result<Self> {
        os::status_at(path, true).map_err(noting_url(path))
    }
}

/// Anything but a folder, open to be read from front to back.
pub struct Input {
    file: fs::File,
    status: Status,
    path: Option<PathBuf>,
    /// How much has been read.
    done: u64,
}

impl Input {
    /// Opens it through any links. For a FIFO, that waits for its writer.
    pub fn open(path: &Path) -> io::Result<Self> {
        match fs::File::open(path) {
            // Windows calls a folder "access denied".
            Err(_) if path.is_dir() => Err(ErrorKind::IsADirectory.into()),
            file => Self::of(file.map_err(noting_url(path))?, Some(path)),
        }
    }

    /// Standard input.
    pub fn standard() -> io::Result<Self> {
        Self::of(os::standard_input()?, os::STANDARD_INPUT_PATH.map(Path::new))
    }

    fn of(file: fs::File, path: Option<&Path>) -> io::Result<Self> {
        match os::status_of(&file)? {
            Status { kind: Kind::Folder, .. } => Err(ErrorKind::IsADirectory.into()),
            status => Ok(Self { file, status, path: path.map(PathBuf::from), done: 0 }),
        }
    }

    /// What the disk said of it when it was opened.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Its length, if it is an ordinary file.
    pub fn size(&self) -> Option<u64> {
        (self.status.kind == Kind::File).then_some(self.status.len)
    }

    /// What is left to read, if it is an ordinary file.
    pub fn remaining(&self) -> Option<u64> {
        Some(self.size()?.saturating_sub((&self.file).stream_position().ok()?))
    }

    /// Whether it is a terminal.
    pub fn is_terminal(&self) -> bool {
        self.file.is_terminal()
    }

    /// Whether `path` leads to it.
    pub fn is(&self, path: &Path) -> bool {
        Status::at(path).is_ok_and(|found| found.is_same_file(&self.status))
    }

    /// The file, if it can seek and nothing has been read from it.
    pub fn seekable(&self) -> Option<&fs::File> {
        let can_seek = matches!(self.status.kind, Kind::File | Kind::Disk);
        (can_seek && (&self.file).stream_position().is_ok_and(|at| at == 0)).then_some(&self.file)
    }

    /// Its place, by which it can be locked and its journal found, if it is seekable and has one.
    pub fn place(&self) -> Option<Place> {
        let place = self.seekable().and_then(|_| Place::resolve(self.path.as_ref()?).ok())?;
        // A file that has been replaced since it was opened is still to be read by its name.
        let is_named = self.path.as_deref() != os::STANDARD_INPUT_PATH.map(Path::new);
        let found = place.status().ok()?;
        (found.is_same_file(&self.status) || (is_named && found.kind == Kind::File))
            .then_some(place)
    }
}

impl AsRef<Self> for Input {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // Each user has only so much room in pipes, so one that only drips is left as it is.
        const BULK: u64 = 1 << 20;
        let (read, before) = (self.file.read(buffer)?, self.done);
        self.done += read as u64;
        if before < BULK && self.done >= BULK {
            os::widen_pipe(&self.file);
        }
        Ok(read)
    }
}
