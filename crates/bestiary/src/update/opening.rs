//! Opening a file to change it, which first puts right whatever a crash has left.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::committed::{Committed, LiveLog};
use super::sectors::Sectors;
use super::transaction::end_log;
use crate::local::directory::Directory;
use crate::local::examine::{Found, examine};
use crate::local::opening::{Intent, lock, open_to_read, read_only};
use crate::local::recovery::settle;
use crate::local::replay::Replay;
use crate::store::Store;
use crate::{Options, Reader, Result};

const MOST_GROWTH_BY_A_READER: u64 = 256 << 20;

/// Opens and locks a local file, as [`recovered`] leaves it.
pub(super) fn open(path: &Path, intent: Intent, options: &Options) -> Result<Committed> {
    let (store, directory) = lock(path, intent, options)?;
    recovered(store, Arc::new(directory), intent, options)
}

/// Undoes or completes any interrupted update of a locked file, and checkpoints any log.
///
/// If that checkpoint fails, for a full disk or a damaged record, the log stays. The caller can then cut
/// or overwrite what is in the way.
pub(crate) fn recovered(
    store: Arc<dyn Store>,
    directory: Arc<dyn Directory>,
    intent: Intent,
    options: &Options,
) -> Result<Committed> {
    let found = examine(&store, &*directory, options)?;
    intent.check(found.file(), options)?;
    let (file, log, overlay) = match found {
        Found::Finished(file) => (file, None, None),
        Found::Interrupted(view) => {
            // The caller may have pinned the very version that recovery would undo.
            options.expected_version().check(view.version())?;
            settle(&view, &*store, &*directory)?;
            (view.file().clone(), None, None)
        }
        Found::Logged(replay) => {
            replay.check_pin(options)?;
            replay.restore_base(&*store, &*directory)?;
            let Replay { log, store, has_lost_frame, overlay, .. } = *replay;
            let live = LiveLog { log, store, size: 0, takes_frames: false, has_lost_frame };
            (live.log.file.clone(), Some(live), overlay)
        }
    };
    let mut reader =
        Reader::unlocked(Sectors::new(store)?, file, &options.work)?.expecting(options)?;
    reader.overlay = overlay;
    let mut base = Committed { reader, directory, log, needs_recovery: false };
    match end_log(&mut base) {
        Err(error) if base.needs_recovery => Err(error),
        _ => Ok(base),
    }
}

impl Reader {
    /// Opens a local file under a shared lock, which lasts until the reader is dropped.
    ///
    /// If an update was interrupted, this undoes or completes it, and it commits the changes in a log
    /// that a writer left behind. Where it cannot write, it reads through the journal or the log instead.
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        Self::open_for(path.as_ref(), Intent::Read, options)
    }

    pub(crate) fn open_for(path: &Path, intent: Intent, options: &Options) -> Result<Self> {
        let (reader, interrupted) = open_to_read(path, intent, options)?;
        // A small log can ask for a terabyte of zeros, which a mere read should not write.
        if !interrupted || reader.len() > reader.root.layout.len + MOST_GROWTH_BY_A_READER {
            return reader.expecting(options);
        }
        // Try to recover the file, so that it stands on its own again. If we may not write, or another
        // reader holds it, that fails, and does no harm.
        drop(reader);
        let options = &options.without_warnings();
        let at_once = options.clone().lock_timeout(Duration::ZERO);
        drop(open(path, Intent::Maintain, &at_once).map(Committed::leave));
        open_to_read(path, intent, options)?.0.expecting(options)
    }
}

/// Opens a file without writing to it, and fails with [`Untrusted`](crate::ErrorKind::Untrusted) if an
/// [`Editor`](crate::Editor) would.
///
/// It is for finding that out before taking input that cannot be had again.
pub fn check_trust(path: impl AsRef<Path>, options: &Options) -> Result<()> {
    let (path, intent) = (path.as_ref(), Intent::ReadToChange);
    // Any warning is given when the file is opened in earnest.
    let options = &options.for_file(path).without_warnings();
    let (store, directory) = lock(path, intent, options)?;
    let (reader, _) = read_only(store, &directory, options)?;
    intent.check(&reader.file, options)?;
    reader.expecting(options).map(drop)
}
