//! What the header of a file says of an update that may not have finished.

use std::io;
use std::sync::Arc;

use super::directory::{Directory, Origin, Sidecar};
use crate::format::header::{Header, TransactionId, Unchecked};
use crate::format::layout::Layout;
use crate::format::mend::MendedHeader;
use crate::format::record::salt_of;
use crate::format::{Salt, bytes_apart, unless_unsound};
use crate::source::{Section, fetch};
use crate::store::Store;
use crate::sys::is_bad_sector;
use crate::{Error, ErrorKind, Options, Result};

/// A locked file as it is found, before any journal or log has been looked at.
pub(crate) struct Scene<'a> {
    pub(super) store: &'a Arc<dyn Store>,
    pub(super) directory: &'a dyn Directory,
    pub(super) options: &'a Options,
    suspects_rot: bool,
    /// The header with its transaction id, or why it is not sound.
    pub(super) header: Result<Header>,
}

/// How the header stands to the id of a journal or a log.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Claim {
    /// It has that id.
    Whole,
    /// A torn write may have taken the id away, so the file must show in another way that it had it.
    Torn,
    Other,
}

impl<'a> Scene<'a> {
    /// Reads the header. If the user `suspects_rot`, it is taken as a search mends it, and its id may have
    /// one wrong byte.
    pub(crate) fn of(
        store: &'a Arc<dyn Store>,
        directory: &'a dyn Directory,
        options: &'a Options,
        suspects_rot: bool,
    ) -> Result<Self> {
        let checked = Unchecked::read(&mut Section(&**store, 0..store.size()?))
            .and_then(|header| header.check().map(|()| header));
        let mut header = match checked {
            Ok(header) => Ok(header.parse()?),
            Err(torn) if torn.as_io().is_some_and(is_bad_sector) => Err(torn),
            Err(error) if error.kind() == ErrorKind::Io => return Err(error),
            Err(torn) => Err(torn),
        };
        // The search is slow, and without a journal or a log its result would change nothing here.
        let is_there = |sidecar| !matches!(directory.open(sidecar), Ok(None));
        if suspects_rot && header.is_err() && (is_there(Sidecar::Journal) || is_there(Sidecar::Log))
        {
            match MendedHeader::of(&**store, &options.work) {
                // If the search failed, this is the header as found with its checksum computed again.
                // It is used only if its HMAC holds.
                Ok(mended)
                    if !mended.is_guess()
                        || unless_unsound(mended.header.unlock(&options.keyring))?.is_some() =>
                {
                    header = Ok(mended.header)
                }
                Err(error) if error.kind() == ErrorKind::Unsupported => return Err(error),
                Err(error) if error.as_io().is_some_and(|error| !is_bad_sector(error)) => {
                    return Err(error);
                }
                _ => {}
            }
        }
        // A torn write cannot make a newer format version, so nothing may overwrite a header with one.
        match header {
            Err(newer) if newer.kind() == ErrorKind::Unsupported => Err(newer),
            header => Ok(Self { store, directory, options, suspects_rot, header }),
        }
    }

    /// The header, unless it is torn or has an id. Then the error is for when nothing beside it helps.
    pub(super) fn finished(&self) -> Result<Header> {
        self.header.as_ref().map_err(Error::repeat)?.clone().finished()
    }

    pub(super) fn id(&self) -> Option<TransactionId> {
        self.header.as_ref().ok().map(|header| header.transaction)
    }

    pub(super) fn claim(&self, theirs: &TransactionId) -> Claim {
        let Some(id) = self.id() else { return Claim::Torn };
        if bytes_apart(&id, theirs) <= usize::from(self.suspects_rot) {
            Claim::Whole
        // An id that was being set or cleared may be partly zeros. A whole id has none.
        } else if id.iter().zip(theirs).all(|(found, right)| found == right || *found == 0) {
            Claim::Torn
        } else {
            Claim::Other
        }
    }

    /// Whether the file may be the one that had `header`. Any may be, if its own is not sound.
    ///
    /// Without this, someone who can write beside the file, and knows a recipient, could have it
    /// overwritten through a journal or a log that is all their own.
    pub(super) fn may_have(&self, header: &Header) -> bool {
        self.header.as_ref().map_or(true, |found| found.bytes() == header.bytes())
    }

    /// Whether a journal or a log is there, and is passed over for its owner. A header that is not sound
    /// cannot show whose it is, and in a folder such as `/tmp` anyone could have put it there.
    pub(super) fn ignores(&self, sidecar: Sidecar) -> bool {
        self.header.is_err() && self.directory.origin(sidecar) == Origin::Stranger
    }

    /// Opens the journal or the log, and has `read` read its start.
    pub(super) fn beside<T>(
        &self,
        sidecar: Sidecar,
        read: impl FnOnce(Arc<dyn Store>) -> Result<T>,
    ) -> Result<Option<T>> {
        // One that is missing now is not looked for again, since a stranger's could appear meanwhile.
        if self.header.is_err() && self.directory.origin(sidecar) != Origin::OwnerOrUser {
            return Ok(None);
        }
        let opened = self.directory.open(sidecar).map_err(Error::from);
        match opened.and_then(|store| store.map(read).transpose()) {
            // Rot can be mended without either. An id of several bytes is a real update, which needs them.
            Err(error)
                if self.suspects_rot
                    && is_unreadable(&error)
                    && self.id().is_some_and(|id| bytes_apart(&id, &[0; 16]) <= 1) =>
            {
                Ok(None)
            }
            result => result,
        }
    }

    /// The error for a journal or a log that cannot be used. Under a torn header, that is the damage.
    pub(super) fn unusable(&self, sidecar: Sidecar, why: &str) -> Error {
        match &self.header {
            Ok(_) => Error::new(
                ErrorKind::Interrupted,
                format!(
                    "an update of this file was interrupted, and the {sidecar} beside it {why}"
                ),
            )
            .repairable(),
            Err(damage) if sidecar == Sidecar::Log => damage.repeat().with_hint(
                "the log beside it cannot be used, and keeps any journal from being used; \
                 moving the log away gives up the changes in it",
            ),
            Err(damage) => damage.repeat(),
        }
    }
}

/// Whether a journal or a log could not be read, for its permissions or for a bad sector.
pub(super) fn is_unreadable(error: &Error) -> bool {
    error.as_io().is_some_and(|error| {
        is_bad_sector(error) || error.kind() == io::ErrorKind::PermissionDenied
    })
}

/// Whether `target` has a root with this salt where a file of `size` bytes would have it.
pub(super) fn has_root(
    target: &dyn Store,
    header: &Header,
    size: u64,
    salt: Salt,
) -> io::Result<bool> {
    let Ok(layout) = Layout::of_size(header.len(), size) else { return Ok(false) };
    let prefix = layout.root_prefix();
    Ok(prefix.end <= target.size()? && salt_of(&fetch(target, prefix)?) == salt)
}
