//! A file under an exclusive lock, with every change that is durable: those committed, and any in its log.

use std::io;
use std::sync::Arc;

use super::sectors::Sectors;
use crate::format::layout::{Layout, check_len};
use crate::format::log::Log;
use crate::local::directory::Directory;
use crate::local::site::Site;
use crate::store::Store;
use crate::{Reader, Result, VersionId};

/// Dropping it checkpoints its log.
pub(crate) struct Committed {
    /// It shows the logged changes too.
    pub(super) reader: Reader<Sectors>,
    pub(super) directory: Arc<dyn Directory>,
    pub(super) log: Option<LiveLog>,
    /// Set while a transaction is under way, and after one that could be neither undone nor finished.
    pub(super) needs_recovery: bool,
}

/// The log whose id the file's header has.
pub(super) struct LiveLog {
    pub(super) log: Log,
    pub(super) store: Arc<dyn Store>,
    /// With the zeros that have been set aside.
    pub(super) size: u64,
    /// Not if the log was found, a write has failed or a checkpoint has begun.
    pub(super) takes_frames: bool,
    /// Whether it was found with a last frame that cannot be read.
    pub(super) has_lost_frame: bool,
}

impl Committed {
    /// The last version committed, whatever has been logged since.
    pub(crate) fn version(&self) -> VersionId {
        self.reader.file.version(&self.reader.root.salt)
    }

    /// Lets go of the file, and leaves any log to whoever opens it next.
    pub(crate) fn leave(mut self) {
        self.log = None;
    }

    /// The file itself, without the cache of its sectors.
    pub(super) fn store(&self) -> &dyn Store {
        &*self.reader.source.store
    }

    pub(super) fn site(&self) -> Site<'_> {
        Site {
            has_log: self.log.is_some(),
            ..Site::of(&self.reader, self.store(), &*self.directory)
        }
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
