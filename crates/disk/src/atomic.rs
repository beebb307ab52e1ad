//! The output of a job: a [`Draft`] under a name that a user has given, or a pipe or a device.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use bestiary_base::Result;

use crate::backend::Heir;
use crate::dir::{Place, names_folder, noting_url};
use crate::draft::{Draft, only_named};
use crate::file::File;
use crate::os;
use crate::output::Output;
use crate::protected::Protected;
use crate::status::{Kind, Status};

/// A file being written. It takes its name at [`finish`](Self::finish), and leaves no trace if dropped
/// before. A device or a FIFO is written directly instead.
pub struct AtomicFile {
    output: Output,
    unfinished: Option<Unfinished>,
}

struct Unfinished {
    draft: Draft,
    target: Place,
    overwrite: bool,
    /// The file that it replaces, if copiers must be able to tell the two apart.
    old: Option<Status>,
}

impl AtomicFile {
    /// A `private` file is for its owner alone. Without `overwrite`, an existing file or a disk fails
    /// with `AlreadyExists`. With it, a file's extended attributes are kept, and unless the new one is
    /// private, its permissions and ACL.
    pub fn create(
        path: &Path,
        private: bool,
        overwrite: bool,
        protected: &Protected,
    ) -> Result<Self> {
        // A name such as `/dev/fd/3` leads to something that is in no folder, so the system follows it.
        let existing = match os::status_at(path, true) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            result => Some(result.map_err(noting_url(path))?),
        };
        existing.iter().try_for_each(|found| protected.check(found))?;
        let refusal = match existing.map(|found| found.kind) {
            _ if names_folder(path) => ErrorKind::IsADirectory,
            Some(Kind::Folder) => ErrorKind::IsADirectory,
            Some(Kind::File | Kind::Disk) if !overwrite => ErrorKind::AlreadyExists,
            None if !overwrite && path.is_symlink() => ErrorKind::AlreadyExists,
            None | Some(Kind::File) => {
                let target = Place::resolve(path)?;
                protected.check_folder_of(&target)?;
                return Ok(Self::at(target, private, overwrite)?);
            }
            Some(_) => return Ok(Self::stream(fs::File::options().write(true).open(path)?)),
        };
        Err(io::Error::from(refusal).into())
    }

    /// The same for a regular file whose place is known.
    pub fn at(target: Place, private: bool, overwrite: bool) -> io::Result<Self> {
        let old = if overwrite { target.find()? } else { None };
        let replaces = old.is_some();
        let (draft, file) = Draft::create(&target.dir, private || replaces)?;
        draft.clear_leftovers(&target);
        if replaces {
            target.bequeath(
                &file,
                if private { Heir::PrivateReplacement } else { Heir::Replacement },
            )?;
        }
        let unfinished =
            Some(Unfinished { draft, target, overwrite, old: old.filter(|_| !private) });
        Ok(Self { output: Output::new_file(file), unfinished })
    }

    /// Writes straight to standard output.
    pub fn standard(protected: &Protected) -> Result<Self> {
        let output = Self::stream(os::standard_output()?);
        protected.check(&output.file().status()?).map(|()| output)
    }

    /// Whether `path` is a name such as `/dev/stdout`. That means the stream, and not a file to put in place
    /// of whatever the stream is redirected to.
    pub fn names_standard(path: &Path) -> bool {
        let standard = || os::status_of(&os::standard_output().ok()?).ok();
        let both = || standard().zip(os::status_at(path, true).ok());
        path.starts_with("/dev") && both().is_some_and(|(a, b)| a.is_same_file(&b))
    }

    fn stream(file: fs::File) -> Self {
        os::widen_pipe(&file);
        Self::direct(file.into())
    }

    pub(crate) fn direct(file: File) -> Self {
        Self { output: Output::stream(file), unfinished: None }
    }

    /// Keeps to the threads that a job may use.
    pub fn with_threads(mut self, threads: usize) -> Self {
        self.output.limit_threads(threads);
        self
    }

    /// A writer that can be given away while this stays, and that is used instead of it. It must be
    /// flushed before [`finish`](Self::finish).
    pub fn writer(&self) -> Output {
        self.output.twin()
    }

    /// Its writing end.
    pub fn output(&mut self) -> &mut Output {
        &mut self.output
    }

    /// Whether nothing can be seen of the output before it is finished.
    pub fn is_atomic(&self) -> bool {
        self.unfinished.is_some()
    }

    /// Whether the two would take the same name, or run together in one pipe or file.
    pub fn has_target_of(&self, other: &Self) -> bool {
        if let (Some(Unfinished { target: a, .. }), Some(Unfinished { target: b, .. })) =
            (&self.unfinished, &other.unfinished)
        {
            let folders = a.dir.status().ok().zip(b.dir.status().ok());
            return folders.is_some_and(|(a, b)| a.is_same_file(&b))
                && os::is_same_name(&a.name, &b.name);
        }
        let both = self.file().status().ok().zip(other.file().status().ok());
        both.is_some_and(|(a, b)| a.is_same_file(&b) && a.kind != Kind::Device)
    }

    /// What is being written to.
    pub fn file(&self) -> &File {
        self.output.file()
    }

    /// Makes the file durable under its name.
    pub fn finish(mut self) -> io::Result<()> {
        self.output.flush()?;
        let Some(Unfinished { draft, target, overwrite, old }) = self.unfinished else {
            let file = self.output.file();
            return if file.status()?.kind == Kind::Disk { file.sync_all() } else { Ok(()) };
        };
        // Not every file system lets a time be set.
        drop(old.map(|old| self.output.file().outdate_copies_of(&old)));
        draft.take_name(&target, overwrite)?;
        target.dir.sync_names().map_err(only_named)
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.output.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}
