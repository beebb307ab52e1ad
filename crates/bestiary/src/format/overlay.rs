//! The change that a frame of a log holds, and what a series of them does to the plaintext.

use std::collections::BTreeMap;
use std::ops::Range;

use bestiary_base::buffer::Buffer;

use super::Salt;
use super::layout::{MAX_LEN, push_merged, span};
use crate::Result;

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
    /// What has been written, by its offset. No two overlap.
    patches: BTreeMap<u64, Buffer>,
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
    pub(super) fn apply(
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
        let new = || Self { len, kept, salt, patches: BTreeMap::new(), memory: 0 };
        let overlay = overlay.get_or_insert_with(new);
        if kept < before {
            overlay.cut(kept);
        }
        (overlay.len, overlay.salt) = (len, salt);
        writes.into_iter().for_each(|(offset, bytes)| overlay.write(offset, bytes));
        Some(())
    }

    fn cut(&mut self, len: u64) {
        self.kept = self.kept.min(len);
        self.patches.split_off(&len);
        if let Some((&at, last)) = self.patches.iter_mut().next_back() {
            last.resize((len - at).min(last.len() as u64) as usize);
        }
    }

    /// Writes into the patches that are there, and makes new ones between them.
    fn write(&mut self, offset: u64, bytes: &[u8]) {
        let pieces = self.pieces(offset..offset + bytes.len() as u64);
        let pieces = Vec::from_iter(pieces.map(|(at, from)| (at, matches!(from, Origin::Log(_)))));
        for (piece, is_patched) in pieces {
            let bytes = &bytes[(piece.start - offset) as usize..][..span(&piece)];
            match self.patches.range_mut(..=piece.start).next_back() {
                Some((at, patch)) if is_patched => {
                    patch[(piece.start - at) as usize..][..bytes.len()].copy_from_slice(bytes)
                }
                _ => {
                    self.memory += bytes.len() + BOOKKEEPING;
                    self.patches.insert(piece.start, bytes.into());
                }
            }
        }
    }

    /// The most memory that this has held.
    pub(crate) fn memory(&self) -> usize {
        self.memory
    }

    /// The ranges that have been written, in order.
    pub(crate) fn written(&self) -> impl Iterator<Item = Range<u64>> {
        self.patches.iter().map(|(&at, patch)| at..at + patch.len() as u64)
    }

    /// Cuts a range of the plaintext wherever its origin changes.
    pub(crate) fn pieces(
        &self,
        range: Range<u64>,
    ) -> impl Iterator<Item = (Range<u64>, Origin<'_>)> {
        let mut next = range.start;
        std::iter::from_fn(move || {
            let at = Some(next).filter(|&at| at < range.end)?;
            let before = self.patches.range(..=at).next_back();
            if let Some((start, patch)) = before.filter(|(start, p)| at - **start < p.len() as u64)
            {
                next = range.end.min(start + patch.len() as u64);
                let bytes = &patch[(at - start) as usize..(next - start) as usize];
                return Some((at..next, Origin::Log(bytes)));
            }
            next = self.patches.range(at..range.end).next().map_or(range.end, |(&start, _)| start);
            if at >= self.kept {
                return Some((at..next, Origin::Zeros));
            }
            next = next.min(self.kept);
            Some((at..next, Origin::Base))
        })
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
