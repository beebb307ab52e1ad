//! The change that a frame of a log holds, and what a series of them does to the plaintext.

use std::ops::Range;

use bestiary_base::buffer::Buffer;

use super::Salt;
use super::layout::{MAX_LEN, push_merged, span};
use crate::Result;
use crate::patches::{Patches, within};

/// The bytes of a change before its writes.
pub(crate) const CHANGE_HEAD: usize = 8 + 8 + 4;
/// The bytes of a write before its plaintext.
pub(crate) const WRITE_HEAD: usize = 8 + 4;
/// Roughly what it takes to remember a patch, beside its bytes.
const BOOKKEEPING: usize = 96;

/// A change that cuts the plaintext to `kept` bytes, extends it to `len`, and then makes `writes`, whose
/// bytes `read` gives.
pub(crate) fn encode_change(
    kept: u64,
    len: u64,
    writes: &[Range<u64>],
    mut read: impl FnMut(u64, &mut [u8]) -> Result<()>,
) -> Result<Buffer> {
    let mut change = Buffer::default();
    change.extend(16).copy_from_slice([kept, len].map(u64::to_le_bytes).as_flattened());
    change.extend(4).copy_from_slice(&(writes.len() as u32).to_le_bytes());
    for write in writes {
        change.extend(8).copy_from_slice(&write.start.to_le_bytes());
        change.extend(4).copy_from_slice(&(span(write) as u32).to_le_bytes());
        read(write.start, change.extend(span(write)))?;
    }
    Ok(change)
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

/// The changes in a log, laid over the plaintext of its base.
pub(crate) struct Overlay {
    pub(crate) len: u64,
    /// How much of the base no change has cut off.
    pub(crate) kept: u64,
    /// The salt of the last frame, which names this state.
    pub(crate) salt: Salt,
    /// What has been written.
    patches: Patches,
    memory: usize,
}

/// Where some bytes of the plaintext come from.
pub(crate) enum Origin<'a> {
    Base,
    Zeros,
    Log(&'a [u8]),
}

impl Overlay {
    /// Applies the next change to a base of `base_len` bytes, which may have an overlay already. If the
    /// change breaks a rule, this does nothing and returns nothing.
    pub(crate) fn apply(
        overlay: &mut Option<Self>,
        base_len: u64,
        mut change: &[u8],
        salt: Salt,
    ) -> Option<()> {
        let before = overlay.as_ref().map_or(base_len, |overlay| overlay.len);
        let kept = u64::from_le_bytes(take(&mut change)?);
        let len = u64::from_le_bytes(take(&mut change)?);
        let (mut writes, mut end) = (Vec::new(), 0);
        for _ in 0..u32::from_le_bytes(take(&mut change)?) {
            let offset = u64::from_le_bytes(take(&mut change)?);
            let length = u32::from_le_bytes(take(&mut change)?);
            writes.push((offset, change.split_off(..length as usize)?));
            end = offset.checked_add(length.into()).filter(|_| length > 0 && offset >= end)?;
        }
        if kept > before.min(len) || len > MAX_LEN || end > len || change.iter().any(|&b| b != 0) {
            return None;
        }
        let new = || Self { len, kept, salt, patches: Patches::default(), memory: 0 };
        let overlay = overlay.get_or_insert_with(new);
        if kept < before {
            overlay.kept = overlay.kept.min(kept);
            overlay.patches.cut(kept);
        }
        (overlay.len, overlay.salt) = (len, salt);
        for (offset, bytes) in writes {
            let (bytes, patches) = overlay.patches.write(offset, bytes);
            overlay.memory += bytes + patches * BOOKKEEPING;
        }
        Some(())
    }

    /// The most memory that this has held.
    pub(crate) fn memory(&self) -> usize {
        self.memory
    }

    /// The ranges that have been written, in order.
    pub(crate) fn written(&self) -> impl Iterator<Item = Range<u64>> {
        self.patches.ranges()
    }

    /// Cuts a range of the plaintext wherever its origin changes.
    pub(crate) fn pieces(
        &self,
        range: Range<u64>,
    ) -> impl Iterator<Item = (Range<u64>, Origin<'_>)> {
        let pieces = self.patches.pieces(range).flat_map(|(piece, over)| {
            let edge = self.kept.clamp(piece.start, piece.end);
            match over {
                Some((start, patch)) => [
                    (piece.clone(), Origin::Log(&patch[within(&piece, start)])),
                    (0..0, Origin::Zeros),
                ],
                None => [(piece.start..edge, Origin::Base), (edge..piece.end, Origin::Zeros)],
            }
        });
        pieces.filter(|(piece, _)| !piece.is_empty())
    }

    /// The parts of some ranges of the base that can still be seen.
    pub(crate) fn showing(&self, ranges: &[Range<u64>]) -> Vec<Range<u64>> {
        let mut showing = Vec::new();
        for (piece, origin) in ranges.iter().flat_map(|range| self.pieces(range.clone())) {
            if matches!(origin, Origin::Base) {
                push_merged(&mut showing, piece);
            }
        }
        showing
    }
}
