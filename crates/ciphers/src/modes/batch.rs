//! What the parallel modes do to a batch of blocks besides encrypting it.
//!
//! Left to ordinary registers, this work would take a fifth of the time on the widest back end.

use super::{BATCH, Block, double};
use crate::secret::{self, wipe};
use crate::simd::{Backend, Kernel, Vector};

/// Calls `work` with scratch space for `blocks` blocks or a batch, whichever is less, and wipes it
/// afterwards. Its length is a multiple of four. A short message is spared clearing a whole batch.
#[inline(always)]
pub(super) fn with_scratch<R>(blocks: usize, work: impl FnOnce(&mut [Block]) -> R) -> R {
    #[repr(align(64))]
    struct Scratch<const N: usize>([Block; N]);

    impl<const N: usize> Drop for Scratch<N> {
        #[inline]
        fn drop(&mut self) {
            wipe(&mut self.0, [0; 16]);
        }
    }

    let (mut short, mut long);
    work(if blocks <= 8 {
        short = Scratch([[0; 16]; 8]);
        &mut short.0
    } else {
        long = Scratch([[0; 16]; BATCH]);
        &mut long.0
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

/// A big-endian counter block, of which only the low bits may count.
#[derive(Clone, Copy)]
pub(super) struct Counter {
    value: u128,
    /// Ones at the bits that count.
    counting: u128,
}

impl Counter {
    /// A counter whose low `bits` count, and wrap. They are at least 8.
    #[inline]
    pub(super) fn new(value: u128, bits: u32) -> Self {
        Self { value, counting: u128::MAX >> (128 - bits) }
    }

    #[inline]
    pub(super) fn plus(self, n: u128) -> Self {
        let value = self.value & !self.counting | self.value.wrapping_add(n) & self.counting;
        Self { value, ..self }
    }

    /// Writes this block and the next ones, `n` in all, and returns them. They are at most a batch,
    /// and `scratch` has room for them rounded up to four.
    #[inline]
    pub(super) fn write(self, scratch: &mut [Block], n: usize) -> &mut [Block] {
        Backend::current().run(Count(self, &mut scratch[..n.next_multiple_of(4)]));
        &mut scratch[..n]
    }
}

struct Count<'a>(Counter, &'a mut [Block]);

/// The same block in every piece. Going through memory, the load would wait for two smaller stores.
#[inline(always)]
fn splat<V: Vector>(cpu: V::Cpu, little_endian: u128) -> V {
    let (low, high) = (little_endian as u64, (little_endian >> 64) as u64);
    V::splat::<64>(cpu, low).zip::<64>(V::splat::<64>(cpu, high))[0]
}

impl Kernel for Count<'_> {
    type Output = ();

    /// Within a batch the low seven bits carry at most once, so the bits above them have only two
    /// values. Every byte of a piece holds those seven bits, and the eighth chooses between the two.
    #[inline(always)]
    fn vector<V: Vector>(self, cpu: V::Cpu) {
        const { assert!(BATCH <= 128) };
        let start = Counter { value: self.0.value & !127, ..self.0 };
        let before = splat::<V>(cpu, start.value.swap_bytes());
        let after = splat::<V>(cpu, start.plus(128).value.swap_bytes());
        let seven_bits = V::broadcast(cpu, &127u128.to_be_bytes());
        let places = V::load_pieces(cpu, |p| &[[0; 16], [1; 16], [2; 16], [3; 16]][p]);
        let mut low = V::splat::<8>(cpu, self.0.value as u64 & 127).add::<8>(places);
        for blocks in self.1.chunks_exact_mut(V::PIECES) {
            low.select(after, before).xor(low.and(seven_bits)).store(blocks.as_flattened_mut());
            low = low.add::<8>(V::splat::<8>(cpu, V::PIECES as u64));
        }
    }

    fn portable(self) {
        for (i, block) in (0..).zip(self.1) {
            *block = self.0.plus(i).value.to_be_bytes();
        }
    }
}

/// Fills `masks` with `first` and its doublings, little-endian, and returns the next doubling.
#[inline]
pub(super) fn doublings(first: u128, masks: &mut [Block]) -> u128 {
    Backend::current().run(Doublings(first, masks))
}

struct Doublings<'a>(u128, &'a mut [Block]);

impl Kernel for Doublings<'_> {
    type Output = u128;

    /// After the first eight, each mask is the one eight places before it times x⁸. That moves the
    /// bytes up by one, and brings the top byte back in times x⁷ + x² + x + 1.
    #[inline(always)]
    fn vector<V: Vector>(self, cpu: V::Cpu) -> u128 {
        // Narrower vectors are no faster at this than the ordinary registers, which are idle.
        if V::PIECES != 4 || self.1.len() < 16 {
            return self.portable();
        }
        let ([first, groups @ ..], rest) = self.1.as_chunks_mut::<8>() else { unreachable!() };
        Doublings(self.0, first).portable();
        let mut masks =
            [V::load(cpu, first.as_flattened()), V::load(cpu, first[4..].as_flattened())];
        let up = V::broadcast(cpu, &crate::table!(i in 16, 0 => (i as u8 + 15) % 16));
        let top = V::broadcast(cpu, &crate::table!(i in 16, 0 => if i == 0 { 15 } else { 0x80 }));
        let mut last = first;
        for group in groups {
            for (mask, blocks) in masks.iter_mut().zip(group.chunks_exact_mut(4)) {
                let byte = mask.shuffle(top).pinned();
                *mask = mask.shuffle(up);
                for shift in [1, 2, 7] {
                    *mask = mask.xor(byte.rotate_left::<32>(shift));
                }
                mask.store(blocks.as_flattened_mut());
            }
            last = group;
        }
        Doublings(double(u128::from_le_bytes(last[7])), rest).portable()
    }

    #[inline(always)]
    fn portable(self) -> u128 {
        let mut mask = self.0;
        for slot in self.1 {
            *slot = mask.to_le_bytes();
            mask = double(mask);
        }
        mask
    }
}
