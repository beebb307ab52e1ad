//! A whole new version of a file, on its way to the store.
//!
//! A small one is in memory. A larger one goes to a *working file*, as a stream for as long as it is written from front
//! to back. Nothing has been promised of a working file, so nothing in it waits for the disk.

use std::io::Write;
use std::sync::Mutex;

use bestiary_base::{Result, locked};
use bestiary_disk::names::{self, STORES};
use bestiary_disk::{File, Output, Place};
use bestiary_file::{Editor, Encryptor, Options, OptionsExt, encrypt, encrypt_sparse, random};

use crate::folder::{Folder, make_dir, side_files};
use crate::format::{self, Head};

/// It is removed on drop, unless it has been renamed.
pub(super) struct WorkingFile {
    pub(super) place: Place,
    pub(super) id: format::Id,
    is_there: bool,
}

impl WorkingFile {
    /// A free name, for the file that has this id. They are not in the stores, so that they keep no directory from being removed.
    pub(super) fn name(folder: &Folder, id: format::Id) -> Result<Self> {
        let name = names::of_working_file(u64::from_le_bytes(random()?));
        Ok(Self { place: make_dir(&folder.dir.join(STORES))?.join(name), id, is_there: true })
    }

    /// Makes one with no bytes, for the file that has this inode number.
    fn create(folder: &Folder, inode: u64) -> Result<(Self, File)> {
        let working = Self::name(folder, Head::new_id(Some(inode))?)?;
        Ok(working.place.create(false).map(|file| (working, file))?)
    }

    /// Makes a finished one that holds `bytes`.
    pub(super) fn holding(
        bytes: &[u8],
        folder: &Folder,
        inode: u64,
        options: &Options,
    ) -> Result<(Self, File)> {
        let ((working, file), mut sealed) =
            (Self::create(folder, inode)?, Vec::with_capacity(bytes.len() + 8192));
        encrypt(bytes, &mut sealed, &working.options(options).threads(1))?;
        Ok(file.write_range(0, &sealed).map(|()| (working, file))?)
    }

    /// Makes a finished one that holds what an editor shows.
    pub(super) fn copying(
        editor: &Editor,
        folder: &Folder,
        inode: u64,
        options: &Options,
    ) -> Result<Self> {
        let (working, file) = Self::create(folder, inode)?;
        let mut output = Output::new_file(file);
        encrypt_sparse(editor, &mut output, &working.options(options))?;
        Ok(output.flush().map(|()| working)?)
    }

    pub(super) fn options(&self, options: &Options) -> Options {
        options.clone().for_file_id(self.id)
    }

    /// Its place, for work that is not to wait for the disk.
    pub(super) fn without_syncs(&self) -> Place {
        self.place.dir.without_syncs().join(&self.place.name)
    }

    pub(super) fn rename(&mut self, to: &Place) -> Result<()> {
        Ok(self.place.rename(to, true).map(|()| self.is_there = false)?)
    }
}

impl Drop for WorkingFile {
    fn drop(&mut self) {
        if self.is_there {
            drop(self.place.remove());
            side_files(&self.place).for_each(|side| drop(side.remove()));
        }
    }
}

/// A working file that is being written from front to back.
pub(super) struct Stream {
    /// Only so that readers can share the content. Writers have it to themselves.
    encryptor: Mutex<Encryptor<Output>>,
    pub(super) len: u64,
}

impl Stream {
    /// The most that it holds in memory, and so also the most that it has taken and not yet found room for.
    pub(super) const MEMORY: usize = 16 << 20;

    pub(super) fn start(
        bytes: &[u8],
        folder: &Folder,
        inode: u64,
        options: &Options,
    ) -> Result<(Self, WorkingFile)> {
        let (working, file) = WorkingFile::create(folder, inode)?;
        let mut output = Output::new_file(file);
        output.limit_threads(options.work().threads);
        let mut stream =
            Self { encryptor: Encryptor::new(output, &working.options(options))?.into(), len: 0 };
        stream.append(bytes).map(|()| (stream, working))
    }

    pub(super) fn append(&mut self, bytes: &[u8]) -> Result<()> {
        locked(&self.encryptor).write_all(bytes)?;
        self.len += bytes.len() as u64;
        Ok(())
    }

    pub(super) fn finish(self) -> Result<()> {
        self.encryptor
            .into_inner()
            .unwrap_or_else(|poisoned| poisoned.into_inner())
            .finish()
            .map(drop)
    }
}
