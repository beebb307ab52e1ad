//! The WebAssembly back end.
//!
//! A module cannot ask its runtime for features, so this is compiled only where the target has
//! `simd128`. WebAssembly promises nothing about time: the code has no branch or address that depends
//! on a secret, and the rest is up to the runtime's compiler.

use core::arch::wasm32::*;

use super::pair::Pair;
use super::{Kernel, Tables, Vector};

#[derive(Clone, Copy)]
pub(crate) struct Cpu(());

impl Cpu {
    pub(super) fn detect() -> Option<Self> {
        Some(Self(()))
    }

    pub(super) fn run<K: Kernel>(self, kernel: K) -> K::Output {
        kernel.vector::<Pair<Simd128>>(self)
    }
}

#[derive(Clone, Copy)]
struct Simd128(v128);

impl Vector for Simd128 {
    type Cpu = Cpu;

    const PIECES: usize = 1;
    const CHAINS: usize = 2;

    #[inline(always)]
    fn cpu(self) -> Cpu {
        Cpu(())
    }

    #[inline(always)]
    fn load(_: Cpu, bytes: &[u8]) -> Self {
        // SAFETY: the load needs no alignment and covers exactly the slice.
        Self(unsafe { v128_load(bytes[..16].as_ptr().cast()) })
    }

    #[inline(always)]
    fn load_pieces<'a>(cpu: Cpu, piece: impl Fn(usize) -> &'a [u8; 16]) -> Self {
        Self::load(cpu, piece(0))
    }

    #[inline(always)]
    fn broadcast(cpu: Cpu, piece: &[u8; 16]) -> Self {
        Self::load(cpu, piece)
    }

    #[inline(always)]
    fn splat<const BITS: u32>(_: Cpu, word: u64) -> Self {
        Self(match BITS {
            8 => u8x16_splat(word as u8),
            16 => u16x8_splat(word as u16),
            32 => u32x4_splat(word as u32),
            _ => u64x2_splat(word),
        })
    }

    #[inline(always)]
    fn store(self, bytes: &mut [u8]) {
        // SAFETY: the store needs no alignment and covers exactly the slice.
        unsafe { v128_store(bytes[..16].as_mut_ptr().cast(), self.0) }
    }

    #[inline(always)]
    fn store_piece(self, _: usize, piece: &mut [u8; 16]) {
        self.store(piece);
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        Self(v128_xor(self.0, other.0))
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        Self(v128_and(self.0, other.0))
    }

    #[inline(always)]
    fn add<const BITS: u32>(self, other: Self) -> Self {
        Self(match BITS {
            8 => u8x16_add(self.0, other.0),
            16 => u16x8_add(self.0, other.0),
            32 => u32x4_add(self.0, other.0),
            _ => u64x2_add(self.0, other.0),
        })
    }

    #[inline(always)]
    fn rotate_left<const BITS: u32>(self, n: u32) -> Self {
        Self(match BITS {
            16 => v128_or(u16x8_shl(self.0, n), u16x8_shr(self.0, BITS - n)),
            32 => v128_or(u32x4_shl(self.0, n), u32x4_shr(self.0, BITS - n)),
            _ => v128_or(u64x2_shl(self.0, n), u64x2_shr(self.0, BITS - n)),
        })
    }

    #[inline(always)]
    fn high_nibbles(self) -> Self {
        Self(u8x16_shr(self.0, 4))
    }

    #[inline(always)]
    fn select(self, set: Self, clear: Self) -> Self {
        Self(v128_bitselect(set.0, clear.0, i8x16_lt(self.0, i8x16_splat(0))))
    }

    #[inline(always)]
    fn zip<const BITS: u32>(self, other: Self) -> [Self; 2] {
        let (a, b) = (self.0, other.0);
        let (low, high) = match BITS {
            8 => (
                u8x16_shuffle::<0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23>(a, b),
                u8x16_shuffle::<8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31>(a, b),
            ),
            16 => (
                u16x8_shuffle::<0, 8, 1, 9, 2, 10, 3, 11>(a, b),
                u16x8_shuffle::<4, 12, 5, 13, 6, 14, 7, 15>(a, b),
            ),
            32 => (u32x4_shuffle::<0, 4, 1, 5>(a, b), u32x4_shuffle::<2, 6, 3, 7>(a, b)),
            _ => (u64x2_shuffle::<0, 2>(a, b), u64x2_shuffle::<1, 3>(a, b)),
        };
        [Self(low), Self(high)]
    }

    #[inline(always)]
    fn unzip_pieces(self, other: Self) -> [Self; 2] {
        [self, other]
    }

    #[inline(always)]
    fn shuffle(self, indices: Self) -> Self {
        Self(u8x16_swizzle(self.0, indices.0))
    }

    /// A swizzle gives zero for every index past 15. XORing a row's number out of the high nibble
    /// brings just that row's bytes into range.
    #[inline(always)]
    fn lookup<const N: usize>(mut x: [Self; N], tables: &Tables, j: usize) -> [Self; N] {
        let cpu = Cpu(());
        for x in &mut x {
            let mut entries = Self::splat::<8>(cpu, 0);
            for (r, row) in (0..).zip(tables.plain(j)) {
                let index = x.xor(Self::splat::<8>(cpu, 16 * r));
                entries = entries.xor(Self::load(cpu, row).shuffle(index));
            }
            *x = entries;
        }
        x
    }
}
