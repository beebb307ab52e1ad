//! The files that a slip must not cost: a job's own input, and its credentials.

use std::path::Path;

use bestiary_base::{Error, Result};

use crate::dir::Place;
use crate::os;
use crate::status::{Kind, Status};

/// Files that are never replaced or deleted, by any name.
#[derive(Clone, Debug, Default)]
pub struct Protected {
    input: Option<Status>,
    credentials: Vec<Status>,
}

impl Protected {
    /// The files of credentials, whose loss could lock the user out of everything.
    pub fn credentials(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        // A link by which one was given is kept too.
        let both = |path: &Path| [true, false].map(|follows| os::status_at(path, follows));
        let credentials =
            paths.into_iter().flat_map(|path| both(path.as_ref())).flatten().collect();
        Self { input: None, credentials }
    }

    /// Adds the input, which an output would wipe out.
    pub fn and_input(self, input: Status) -> Self {
        Self { input: Some(input), ..self }
    }

    /// Fails if something that is about to be written is one of them.
    pub fn check(&self, target: &Status) -> Result<()> {
        // What is written to a terminal or a socket is not what is read from it.
        if matches!(target.kind, Kind::Device | Kind::Socket) {
            return Ok(());
        }
        if self.input.is_some_and(|input| input.is_same_file(target)) {
            return Err(Error::invalid("the target is the input too, so the source would be lost")
                .with_hint("write to another name"));
        }
        if self.credentials.iter().any(|file| file.is_same_file(target)) {
            let message = "the target is the key file or another credential, which is never overwritten or deleted";
            return Err(Error::invalid(message));
        }
        Ok(())
    }

    /// Fails if a file at `target` would join a folder of key files, which together are one key.
    pub fn check_folder_of(&self, target: &Place) -> Result<()> {
        let folder = target.dir.status()?;
        if self.credentials.iter().any(|file| file.is_same_file(&folder)) {
            return Err(Error::invalid(
                "the target is in the folder of key files, and would change that key",
            )
            .with_hint("write to another folder"));
        }
        Ok(())
    }

    /// As [`check`](Self::check), for a name that is about to be replaced or deleted.
    pub fn check_place(&self, target: &Place) -> Result<()> {
        target.status().map_or(Ok(()), |found| self.check(&found))
    }
}
