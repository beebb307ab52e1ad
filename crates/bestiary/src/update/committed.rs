//! A file under an exclusive lock, at the last version committed.

use std::io;
use std::path::Path;
use std::sync::Arc;

use super::sectors::Sectors;
use crate::format::layout::{Layout, check_len};
use crate::local::directory::Directory;
use crate::local::opening::{Intent, lock};
use crate::local::recovery::recovered;
use crate::local::site::Site;
use crate::store::Store;
use crate::{Options, Reader, Result};

pub(super) struct Committed {
    pub(super) reader: Reader<Sectors>,
    pub(super) directory: Box<dyn Directory>,
}

impl Committed {
    /// Opens and locks a local file, first undoing or completing any interrupted update.
    pub(super) fn open(path: &Path, options: &Options) -> Result<Self> {
        let (store, directory) = lock(path, Intent::Change, options)?;
        Self::on(store, Box::new(directory), options)
    }

    pub(super) fn on(
        store: Arc<dyn Store>,
        directory: Box<dyn Directory>,
        options: &Options,
    ) -> Result<Self> {
        let file = recovered(&store, &*directory, options)?;
        let reader =
            Reader::unlocked(Sectors::new(store)?, file, &options.work)?.expecting(options)?;
        Ok(Self { reader, directory })
    }

    /// The file itself, without the cache of its sectors.
    pub(super) fn store(&self) -> &dyn Store {
        &*self.reader.source.store
    }

    pub(super) fn site(&self) -> Site<'_> {
        Site::of(&self.reader, self.store(), &*self.directory)
    }

    /// Fails if the disk has no room for the file to hold `len` bytes of plaintext, and for `scratch`
    /// bytes beside it. Finding that out by filling the disk would harm other programs.
    pub(super) fn check_room(&self, len: u64, scratch: u64) -> Result<()> {
        let old = self.reader.root.layout;
        let growth = Layout { len: check_len(Some(len))?, ..old }.size().saturating_sub(old.size());
        let needed = growth.saturating_add(scratch);
        match self.directory.free_space() {
            Some(free) if needed > free => {
                let message = format!(
                    "the change needs {needed} more bytes, and the disk has space for only {free}"
                );
                Err(io::Error::new(io::ErrorKind::StorageFull, message).into())
            }
            _ => Ok(()),
        }
    }
}
