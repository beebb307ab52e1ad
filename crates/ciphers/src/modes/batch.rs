//! What the parallel modes do to a batch of blocks besides encrypting it.
//!
//! Left to ordinary registers, this work would take a fifth of the time on the widest back end.

use super::{BATCH, Block, FLIGHT, double};
use crate::secret::{self, wipe};
use crate::simd::{Backend, Kernel, Vector};
use crate::table;

/// The blocks that a mode hands to the cipher at a time. Starting and ending a staggered run has a cost,
/// which two flights share. More would crowd the nearest cache.
pub(super) const RUN: usize = if FLIGHT > BATCH { 2 * FLIGHT } else { BATCH };

/// Calls `work` with scratch space for `blocks` blocks or a [`RUN`], whichever is less, and wipes it
/// afterwards. Its length is a multiple of four. A shorter message is spared clearing a whole run.
#[inline(always)]
pub(super) fn with_scratch<R>(blocks: usize, work: impl FnOnce(&mut [Block]) -> R) -> R {
    #[cfg_attr(vectors, repr(align(64)))]
    struct Scratch<const N: usize>([Block; N]);

    impl<const N: usize> Drop for Scratch<N> {
        #[inline]
        fn drop(&mut self) {
            wipe(&mut self.0, [0; 16]);
        }
    }

    /// A frame for each size, or the caller's would have room for all of them at once.
    #[inline(never)]
    fn apart<const N: usize, R>(work: impl FnOnce(&mut [Block]) -> R) -> R {
        work(&mut Scratch([[0; 16]; N]).0)
    }

    if blocks > BATCH && RUN > BATCH {
        return match blocks.div_ceil(RUN / 4) {
            1 => apart::<{ RUN / 4 }, R>(work),
            2 => apart::<{ RUN / 2 }, R>(work),
            _ => apart::<RUN, R>(work),
        };
    }
    let (mut few, mut batch);
    work(if blocks <= 8 {
        few = Scratch([[0; 16]; 8]);
        &mut few.0
    } else {
        batch = Scratch([[0; 16]; BATCH]);
        &mut batch.0
    })
}

/// Returns, in `scratch`, the block before each of `blocks`. `previous` is the one before the first,
/// and becomes the last.
#[inline]
pub(super) fn shifted<'a>(
    previous: &mut Block,
    blocks: &[Block],
    scratch: &'a mut [Block],
) -> &'a mut [Block] {
    let n = blocks.len();
    scratch[0] = core::mem::replace(previous, blocks[n - 1]);
    scratch[1..n].copy_from_slice(&blocks[..n - 1]);
    &mut scratch[..n]
}

/// XORs `masks` into `data`, which is no longer.
#[inline]
pub(super) fn xor(data: &mut [u8], masks: &[u8]) {
    Backend::current().run(Xor(data, masks));
}

struct Xor<'a>(&'a mut [u8], &'a [u8]);

impl Kernel for Xor<'_> {
    type Output = ();

    #[inline(always)]
    fn vector<V: Vector>(self, cpu: V::Cpu) {
        let masks = self.1[..self.0.len()].chunks_exact(V::BYTES);
        let (mut data, last) = (self.0.chunks_exact_mut(V::BYTES), masks.remainder());
        for (data, mask) in (&mut data).zip(masks) {
            V::load(cpu, data).xor(V::load(cpu, mask)).store(data);
        }
        secret::xor(data.into_remainder(), last);
    }

    fn portable(self) {
        secret::xor(self.0, self.1);
    }
}

/// Gives each of `firsts` the next `len` of `masks`, or as many as are left, and fills those with it and
/// its doublings. All are little-endian.
#[inline]
pub(super) fn doublings(firsts: &[Block], len: usize, masks: &mut [Block]) {
    Backend::current().run(Doublings { firsts, len, masks });
}

struct Doublings<'a> {
    firsts: &'a [Block],
    len: usize,
    masks: &'a mut [Block],
}

#[inline(always)]
fn double_into(mut mask: u128, masks: &mut [Block]) {
    for slot in masks {
        *slot = mask.to_le_bytes();
        mask = double(mask);
    }
}

/// Multiplies each piece by x to the power 8 × `BYTES`, for one or two bytes. That moves the bytes up,
/// and brings those at the top back in times x⁷ + x² + x + 1.
#[inline(always)]
fn shifted_up<V: Vector, const BYTES: u8>(masks: V) -> V {
    let up = const { table!(i in 16, 0 => (i as u8 + 16 - BYTES) % 16) };
    let top = const {
        table!(i in 16, 0 => if i < BYTES as usize { i as u8 + 16 - BYTES } else { 0x80 })
    };
    let top = masks.shuffle(V::broadcast(masks.cpu(), &top)).pinned();
    let twice = top.add::<32>(top).pinned();
    let moved = masks.shuffle(V::broadcast(masks.cpu(), &up));
    moved.xor(twice).xor3(twice.add::<32>(twice), top.rotate_left::<32>(7))
}

impl Kernel for Doublings<'_> {
    type Output = ();

    /// Eight masks give the next eight, and from then on each sixteen give the next.
    #[inline(always)]
    fn vector<V: Vector>(self, cpu: V::Cpu) {
        // Narrower vectors are no faster at this than the ordinary registers, which are idle.
        if V::PIECES != 4 || self.len < 16 {
            return self.portable();
        }
        // A vector cannot be loaded until the small stores that wrote it have reached the cache, so
        // all of those come first.
        for (masks, &first) in self.masks.chunks_mut(self.len).zip(self.firsts) {
            let singly = if masks.len() < 16 { masks.len() } else { 8 };
            double_into(u128::from_le_bytes(first), &mut masks[..singly]);
        }
        for masks in self.masks.chunks_mut(self.len) {
            let (groups @ [_, ..], rest) = masks.as_chunks_mut::<16>() else { break };
            let first = groups[0].as_flattened();
            let (low, high) = (V::load(cpu, first), V::load(cpu, &first[64..]));
            let mut vectors = [low, high, shifted_up::<V, 1>(low), shifted_up::<V, 1>(high)];
            for group in &mut *groups {
                for (vector, blocks) in vectors.iter_mut().zip(group.as_chunks_mut::<4>().0) {
                    vector.store(blocks.as_flattened_mut());
                    *vector = shifted_up::<V, 2>(*vector);
                }
            }
            let mut next = [0; 16];
            vectors[0].store_piece(0, &mut next);
            double_into(u128::from_le_bytes(next), rest);
        }
    }

    #[inline(always)]
    fn portable(self) {
        for (masks, &first) in self.masks.chunks_mut(self.len).zip(self.firsts) {
            double_into(u128::from_le_bytes(first), masks);
        }
    }
}
