//! The one way to lay bytes over bytes.
//!
//! [`Patches`] holds a log's changes, and small writes that wait for a sync. [`Patched`] shows a file as
//! its journal or a repair would leave it.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use bestiary_base::buffer::Buffer;

use crate::Source;

pub(crate) trait Patch {
    fn size(&self) -> u64;
}

impl Patch for Buffer {
    fn size(&self) -> u64 {
        self.len() as u64
    }
}

/// New bytes, by their offsets. No two overlap.
pub(crate) struct Patches<P = Buffer>(BTreeMap<u64, P>);

impl<P> Default for Patches<P> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

/// The indexes of `part` in a buffer that holds the bytes from `start` on.
pub(crate) fn within(part: &Range<u64>, start: u64) -> Range<usize> {
    (part.start - start) as usize..(part.end - start) as usize
}

impl<P: Patch> Patches<P> {
    /// What they cover, in order.
    pub(crate) fn ranges(&self) -> impl ExactSizeIterator<Item = Range<u64>> {
        self.0.iter().map(|(&at, patch)| at..at + patch.size())
    }

    /// Cuts `range` wherever a patch starts or ends. A piece that is covered comes with its patch, and
    /// with the offset of that.
    pub(crate) fn pieces(
        &self,
        range: Range<u64>,
    ) -> impl Iterator<Item = (Range<u64>, Option<(u64, &P)>)> {
        let mut next = range.start;
        std::iter::from_fn(move || {
            let at = Some(next).filter(|&at| at < range.end)?;
            let before = self.0.range(..=at).next_back().map(|(&start, patch)| (start, patch));
            let over = before.filter(|(start, patch)| at - start < patch.size());
            next = match over {
                Some((start, patch)) => range.end.min(start + patch.size()),
                None => self
                    .0
                    .range(at + 1..)
                    .next()
                    .map_or(range.end, |(&start, _)| range.end.min(start)),
            };
            Some((at..next, over))
        })
    }
}

impl Patches {
    /// Writes into the patches that are there, and makes new ones between them. Returns how many bytes
    /// those have, and how many they are.
    pub(crate) fn write(&mut self, offset: u64, bytes: &[u8]) -> (usize, usize) {
        let pieces = self.pieces(offset..offset + bytes.len() as u64);
        let mut added = (0, 0);
        for (piece, start) in
            Vec::from_iter(pieces.map(|(piece, over)| (piece, over.map(|(start, _)| start))))
        {
            let bytes = &bytes[within(&piece, offset)];
            match start.and_then(|start| Some((start, self.0.get_mut(&start)?))) {
                Some((start, patch)) => patch[within(&piece, start)].copy_from_slice(bytes),
                None => {
                    self.0.insert(piece.start, bytes.into());
                    added = (added.0 + bytes.len(), added.1 + 1);
                }
            }
        }
        added
    }

    /// Forgets everything from `len` on.
    pub(crate) fn cut(&mut self, len: u64) {
        self.0.split_off(&len);
        if let Some((&at, last)) = self.0.iter_mut().next_back() {
            last.resize((len - at).min(last.size()) as usize);
        }
    }

    /// Forgets the patches that start in `range`.
    pub(crate) fn remove(&mut self, range: Range<u64>) {
        while let Some((&at, _)) = self.0.range(range.clone()).next() {
            self.0.remove(&at);
        }
    }

    /// Lays them over `bytes`, which are those from `offset` on.
    pub(crate) fn lay_over(&self, offset: u64, bytes: &mut [u8]) {
        for (piece, over) in self.pieces(offset..offset + bytes.len() as u64) {
            if let Some((start, patch)) = over {
                bytes[within(&piece, offset)].copy_from_slice(&patch[within(&piece, start)]);
            }
        }
    }
}

/// Some bytes of another source.
struct Excerpt(Arc<dyn Source>, Range<u64>);

impl Patch for Excerpt {
    fn size(&self) -> u64 {
        self.1.end - self.1.start
    }
}

/// A source with some of its bytes replaced. Those are never read from it, since a torn sector may not be
/// readable.
pub(crate) struct Patched {
    beneath: Arc<dyn Source>,
    /// Nothing, if it is the size of what is beneath.
    size: Option<u64>,
    patches: Patches<Excerpt>,
}

impl Patched {
    pub(crate) fn over(beneath: Arc<dyn Source>) -> Self {
        Self { beneath, size: None, patches: Patches::default() }
    }

    pub(crate) fn with_size(self, size: u64) -> Self {
        Self { size: Some(size), ..self }
    }

    /// Keeps the patches, for another source that has the same bytes beneath them.
    pub(crate) fn move_onto(&mut self, beneath: Arc<dyn Source>) {
        self.beneath = beneath;
    }

    /// Replaces `range` by as many bytes of `source`, from `from` on.
    pub(crate) fn patch_from(&mut self, range: Range<u64>, source: Arc<dyn Source>, from: u64) {
        self.patches.0.insert(range.start, Excerpt(source, from..from + (range.end - range.start)));
    }

    pub(crate) fn patch(&mut self, offset: u64, bytes: Vec<u8>) {
        self.patch_from(offset..offset + bytes.len() as u64, Arc::new(bytes), 0);
    }

    /// What has been replaced, in order.
    pub(crate) fn changes(&self) -> Vec<Range<u64>> {
        self.patches.ranges().collect()
    }
}

impl Source for Patched {
    fn size(&self) -> io::Result<u64> {
        self.size.map_or_else(|| self.beneath.size(), Ok)
    }

    fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.patches.pieces(offset..offset + buffer.len() as u64).try_for_each(|(piece, over)| {
            let buffer = &mut buffer[within(&piece, offset)];
            match over {
                Some((start, Excerpt(source, from))) => {
                    source.read_range(from.start + piece.start - start, buffer)
                }
                None => self.beneath.read_range(piece.start, buffer),
            }
        })
    }
}
