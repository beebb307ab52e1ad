//! What a file says of itself.

use crate::format::header::{FORMAT_VERSION, Header};
use crate::format::layout::{Layout, OVERHEAD, span};
use crate::format::record::{declared, salt_of};
use crate::format::record_id::RecordId;
use crate::source::{Section, fetch};
use crate::{Result, Slot, Source, Suite, VersionId};

/// What can be learned of a file without its key. **None of it is verified.**
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Info {
    /// The version of the file format.
    pub format_version: u16,
    /// The suite.
    pub suite: Suite,
    /// The slots, whose places in this list are their numbers.
    pub slots: Vec<Slot>,
    /// How many marks it has: those of age identities, and in a folder's key file those of any credential.
    pub marks: usize,
    /// Whether it takes a context to open.
    pub has_context: bool,
    /// Whether it may have holes, and so cannot be read from a pipe.
    pub has_holes: bool,
    /// Whether an update is under way or was interrupted.
    pub in_update: bool,
    /// The size of the encrypted file.
    pub size: u64,
    /// The length of the plaintext, unless the file does not end in a root.
    pub len: Option<u64>,
    /// The version id, unless the file does not end in a root.
    pub version: Option<VersionId>,
}

/// Reads a file's header and the start of its root. It needs no key, so it proves nothing.
pub fn inspect(source: impl Source) -> Result<Info> {
    let size = source.size()?;
    let header = Header::read(&mut Section(&source, 0..size))?;
    let (mut len, mut version) = (None, None);
    if let Ok(layout) = Layout::of_size(header.len(), size) {
        let prefix = fetch(&source, layout.root_prefix())?;
        if declared(&prefix) == (RecordId::Root.kind(), span(&layout.root()) - OVERHEAD) {
            (len, version) =
                (Some(layout.len), Some(VersionId::new(&header.mac(), &salt_of(&prefix))));
        }
    }
    let Header { suite, slots, has_context, has_holes, transaction, .. } = header;
    Ok(Info {
        format_version: FORMAT_VERSION,
        suite,
        slots: slots.numbered,
        marks: slots.marks.len(),
        has_context,
        has_holes,
        in_update: transaction != [0; 16],
        size,
        len,
        version,
    })
}

/// The `file_id` in a file's header, if that is sound.
pub fn file_id_of(source: impl Source) -> Result<[u8; 16]> {
    Ok(Header::read(&mut Section(&source, 0..source.size()?))?.file_id)
}
