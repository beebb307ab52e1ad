//! The NEON back end.
//!
//! This module is compiled only where the target itself guarantees NEON, which is all that an
//! intrinsic without a pointer asks for.

use core::arch::aarch64::*;

use super::pair::Pair;
use super::{Kernel, Tables, Vector};

#[derive(Clone, Copy)]
pub(crate) struct Cpu(());

impl Cpu {
    pub(super) fn detect() -> Option<Self> {
        Some(Self(()))
    }

    pub(super) fn run<K: Kernel>(self, kernel: K) -> K::Output {
        kernel.vector::<Pair<Neon>>(self)
    }
}

#[derive(Clone, Copy)]
struct Neon(uint8x16_t);

/// Applies the one of four intrinsics that suits `$bits` to two byte registers.
macro_rules! by_size {
    ($bits:expr, [$op8:ident, $op16:ident, $op32:ident, $op64:ident], $a:expr, $b:expr) => {
        Neon(match $bits {
            8 => $op8($a, $b),
            16 => vreinterpretq_u8_u16($op16(vreinterpretq_u16_u8($a), vreinterpretq_u16_u8($b))),
            32 => vreinterpretq_u8_u32($op32(vreinterpretq_u32_u8($a), vreinterpretq_u32_u8($b))),
            _ => vreinterpretq_u8_u64($op64(vreinterpretq_u64_u8($a), vreinterpretq_u64_u8($b))),
        })
    };
}

/// Shifts each lane left by `n`, or right if `n` is negative.
#[inline(always)]
fn shift<const BITS: u32>(x: uint8x16_t, n: i16) -> uint8x16_t {
    // SAFETY: the target has NEON.
    unsafe {
        match BITS {
            16 => vreinterpretq_u8_u16(vshlq_u16(vreinterpretq_u16_u8(x), vdupq_n_s16(n))),
            32 => vreinterpretq_u8_u32(vshlq_u32(vreinterpretq_u32_u8(x), vdupq_n_s32(n.into()))),
            _ => vreinterpretq_u8_u64(vshlq_u64(vreinterpretq_u64_u8(x), vdupq_n_s64(n.into()))),
        }
    }
}

impl Vector for Neon {
    type Cpu = Cpu;

    const PIECES: usize = 1;
    const CHAINS: usize = 6;

    #[inline(always)]
    fn cpu(self) -> Cpu {
        Cpu(())
    }

    #[inline(always)]
    fn load(_: Cpu, bytes: &[u8]) -> Self {
        // SAFETY: the target has NEON; the load needs no alignment and covers exactly the slice.
        Self(unsafe { vld1q_u8(bytes[..16].as_ptr()) })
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
        // SAFETY: the target has NEON.
        Self(unsafe {
            match BITS {
                8 => vdupq_n_u8(word as u8),
                16 => vreinterpretq_u8_u16(vdupq_n_u16(word as u16)),
                32 => vreinterpretq_u8_u32(vdupq_n_u32(word as u32)),
                _ => vreinterpretq_u8_u64(vdupq_n_u64(word)),
            }
        })
    }

    #[inline(always)]
    fn store(self, bytes: &mut [u8]) {
        // SAFETY: the target has NEON; the store needs no alignment and covers exactly the slice.
        unsafe { vst1q_u8(bytes[..16].as_mut_ptr(), self.0) }
    }

    #[inline(always)]
    fn store_piece(self, _: usize, piece: &mut [u8; 16]) {
        self.store(piece);
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        // SAFETY: the target has NEON.
        Self(unsafe { veorq_u8(self.0, other.0) })
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        // SAFETY: the target has NEON.
        Self(unsafe { vandq_u8(self.0, other.0) })
    }

    #[inline(always)]
    fn add<const BITS: u32>(self, other: Self) -> Self {
        // SAFETY: the target has NEON.
        unsafe { by_size!(BITS, [vaddq_u8, vaddq_u16, vaddq_u32, vaddq_u64], self.0, other.0) }
    }

    #[inline(always)]
    fn rotate_left<const BITS: u32>(self, n: u32) -> Self {
        let (left, right) = (n as i16, n as i16 - BITS as i16);
        // SAFETY: the target has NEON.
        Self(unsafe { vorrq_u8(shift::<BITS>(self.0, left), shift::<BITS>(self.0, right)) })
    }

    #[inline(always)]
    fn high_nibbles(self) -> Self {
        // SAFETY: the target has NEON.
        Self(unsafe { vshrq_n_u8(self.0, 4) })
    }

    #[inline(always)]
    fn select(self, set: Self, clear: Self) -> Self {
        // SAFETY: the target has NEON.
        Self(unsafe { vbslq_u8(vcltzq_s8(vreinterpretq_s8_u8(self.0)), set.0, clear.0) })
    }

    #[inline(always)]
    fn zip<const BITS: u32>(self, other: Self) -> [Self; 2] {
        // SAFETY: the target has NEON.
        unsafe {
            [
                by_size!(BITS, [vzip1q_u8, vzip1q_u16, vzip1q_u32, vzip1q_u64], self.0, other.0),
                by_size!(BITS, [vzip2q_u8, vzip2q_u16, vzip2q_u32, vzip2q_u64], self.0, other.0),
            ]
        }
    }

    #[inline(always)]
    fn unzip_pieces(self, other: Self) -> [Self; 2] {
        [self, other]
    }

    #[inline(always)]
    fn shuffle(self, indices: Self) -> Self {
        // SAFETY: the target has NEON.
        Self(unsafe { vqtbl1q_u8(self.0, indices.0) })
    }

    /// One instruction looks up 64 entries and leaves alone the bytes whose index is past them.
    /// XORing a quarter's number out of the top two bits brings just that quarter into range.
    #[inline(always)]
    fn lookup<const N: usize>(x: [Self; N], tables: &Tables, j: usize) -> [Self; N] {
        let cpu = Cpu(());
        let mut entries = [Self::splat::<8>(cpu, 0); N];
        for (quarter, rows) in (0..).zip(tables.plain(j).as_chunks::<4>().0) {
            let row = |r: usize| Self::load(cpu, &rows[r]).0;
            let rows = uint8x16x4_t(row(0), row(1), row(2), row(3));
            for (entries, x) in entries.iter_mut().zip(x) {
                let index = x.xor(Self::splat::<8>(cpu, 64 * quarter));
                // SAFETY: the target has NEON.
                *entries = Self(unsafe { vqtbx4q_u8(entries.0, rows, index.0) });
            }
        }
        entries
    }
}
