//! A file in mid-update, read as recovery would leave it.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use crate::format::Salt;
use crate::format::journal::{Extent, Journal};
use crate::format::layout::span;
use crate::format::record::Unlocked;
use crate::store::Store;
use crate::{Source, VersionId};

/// A file in mid-update, seen through its journal.
pub(crate) struct View {
    pub(crate) journal: Journal,
    target: Arc<dyn Store>,
    pub(crate) committed: bool,
    extents: Vec<Extent>,
}

impl View {
    pub(crate) fn new(journal: Journal, target: Arc<dyn Store>) -> io::Result<Self> {
        let committed = journal.is_committed()?;
        Ok(Self { extents: journal.extents_to_restore(committed)?, journal, target, committed })
    }

    pub(crate) fn file(&self) -> &Arc<Unlocked> {
        self.journal.file(self.committed)
    }

    /// Whether this is only the base of a log, as a checkpoint's journal without a mark shows it.
    pub(crate) fn needs_log(&self) -> bool {
        self.journal.is_checkpoint && !self.committed
    }

    /// The same, with the journal's id in its header.
    pub(super) fn with_id(self) -> impl Source {
        UnderHeader(self.file().header.bytes_with_id(&self.journal.update.id), self)
    }

    pub(crate) fn version(&self) -> VersionId {
        self.file().version(&self.root_salt())
    }

    pub(crate) fn root_salt(&self) -> Salt {
        let update = self.journal.update;
        if self.committed { update.new_root_salt } else { update.old_root_salt }
    }
}

impl Source for View {
    fn size(&self) -> io::Result<u64> {
        let update = self.journal.update;
        Ok(if self.committed { update.new_size } else { update.old_size })
    }

    fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let (journal, end) = (&self.journal, offset + buffer.len() as u64);
        let header = journal.header_extent(self.committed);
        let extents = &self.extents;
        let overlapping = &extents[extents.partition_point(|extent| extent.bytes.end <= offset)..];
        // The file is read only where the journal has nothing: a torn sector may not be readable.
        let mut read = |source: &dyn Store, from: u64, bytes: Range<u64>| match span(&bytes) {
            0 => Ok(()),
            len => source.read_range(from, &mut buffer[(bytes.start - offset) as usize..][..len]),
        };
        let mut at = offset;
        for extent in
            [&header].into_iter().chain(overlapping).take_while(|extent| extent.bytes.start < end)
        {
            let shared = extent.bytes.start.max(offset)..extent.bytes.end.min(end);
            if !shared.is_empty() {
                read(&*self.target, at, at..shared.start)?;
                at = shared.end;
                read(&*journal.store, extent.kept_at + shared.start - extent.bytes.start, shared)?;
            }
        }
        read(&*self.target, at, at..end)
    }
}

/// A file with these bytes in place of its header, which may be torn or unreadable.
pub(super) struct UnderHeader<S>(pub(super) Vec<u8>, pub(super) S);

impl<S: Source> Source for UnderHeader<S> {
    fn size(&self) -> io::Result<u64> {
        self.1.size()
    }

    fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let header = &self.0[offset.min(self.0.len() as u64) as usize..];
        let (front, rest) = buffer.split_at_mut(header.len().min(buffer.len()));
        front.copy_from_slice(&header[..front.len()]);
        if rest.is_empty() { Ok(()) } else { self.1.read_range(offset + front.len() as u64, rest) }
    }
}
