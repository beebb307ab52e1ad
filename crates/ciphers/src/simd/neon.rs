//! The NEON back end. A vector is a pair of registers.
//!
//! This module is compiled only where the target itself guarantees NEON, which is all that an
//! intrinsic without a pointer asks for.

use core::arch::aarch64::*;

use super::{Kernel, Vector};

pub(super) const EXISTS: bool = true;

#[derive(Clone, Copy)]
pub(crate) struct Cpu(());

impl Cpu {
    pub(super) fn detect() -> Option<Self> {
        Some(Self(()))
    }

    pub(super) fn name(self) -> &'static str {
        "neon"
    }

    pub(super) fn run<K: Kernel>(self, kernel: K) -> K::Output {
        kernel.vector::<Neon>(self)
    }
}

#[derive(Clone, Copy)]
struct Neon([uint8x16_t; 2]);

/// Evaluates `$body` on the low halves of the vectors named, then on their high halves.
macro_rules! halves {
    ($($name:ident = $vector:expr),+ => $body:expr) => {
        Neon([{ $(let $name = $vector.0[0];)+ $body }, { $(let $name = $vector.0[1];)+ $body }])
    };
}

/// Applies the one of four intrinsics that suits `$bits` to two byte registers.
macro_rules! by_size {
    ($bits:expr, [$op8:ident, $op16:ident, $op32:ident, $op64:ident], $a:expr, $b:expr) => {
        match $bits {
            8 => $op8($a, $b),
            16 => vreinterpretq_u8_u16($op16(vreinterpretq_u16_u8($a), vreinterpretq_u16_u8($b))),
            32 => vreinterpretq_u8_u32($op32(vreinterpretq_u32_u8($a), vreinterpretq_u32_u8($b))),
            _ => vreinterpretq_u8_u64($op64(vreinterpretq_u64_u8($a), vreinterpretq_u64_u8($b))),
        }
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

    #[inline(always)]
    fn cpu(self) -> Cpu {
        Cpu(())
    }

    #[inline(always)]
    fn load(cpu: Cpu, bytes: &[u8; 32]) -> Self {
        let (halves, _) = bytes.as_chunks();
        Self::load_halves(cpu, &halves[0], &halves[1])
    }

    #[inline(always)]
    fn load_halves(_: Cpu, low: &[u8; 16], high: &[u8; 16]) -> Self {
        // SAFETY: the target has NEON; each load needs no alignment and covers exactly its array.
        Self(unsafe { [vld1q_u8(low.as_ptr()), vld1q_u8(high.as_ptr())] })
    }

    #[inline(always)]
    fn broadcast(cpu: Cpu, half: &[u8; 16]) -> Self {
        Self::load_halves(cpu, half, half)
    }

    #[inline(always)]
    fn splat<const BITS: u32>(_: Cpu, word: u64) -> Self {
        // SAFETY: the target has NEON.
        let half = unsafe {
            match BITS {
                8 => vdupq_n_u8(word as u8),
                16 => vreinterpretq_u8_u16(vdupq_n_u16(word as u16)),
                32 => vreinterpretq_u8_u32(vdupq_n_u32(word as u32)),
                _ => vreinterpretq_u8_u64(vdupq_n_u64(word)),
            }
        };
        Self([half; 2])
    }

    #[inline(always)]
    fn store(self, bytes: &mut [u8; 32]) {
        let [low, high] = bytes.as_chunks_mut().0 else { unreachable!("32 bytes are two halves") };
        self.store_halves(low, high);
    }

    #[inline(always)]
    fn store_halves(self, low: &mut [u8; 16], high: &mut [u8; 16]) {
        // SAFETY: the target has NEON; each store needs no alignment and covers exactly its array.
        unsafe {
            vst1q_u8(low.as_mut_ptr(), self.0[0]);
            vst1q_u8(high.as_mut_ptr(), self.0[1]);
        }
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        // SAFETY: the target has NEON.
        unsafe { halves!(a = self, b = other => veorq_u8(a, b)) }
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        // SAFETY: the target has NEON.
        unsafe { halves!(a = self, b = other => vandq_u8(a, b)) }
    }

    #[inline(always)]
    fn add<const BITS: u32>(self, other: Self) -> Self {
        // SAFETY: the target has NEON.
        unsafe {
            halves!(a = self, b = other =>
                by_size!(BITS, [vaddq_u8, vaddq_u16, vaddq_u32, vaddq_u64], a, b))
        }
    }

    #[inline(always)]
    fn rotate_left<const BITS: u32>(self, n: u32) -> Self {
        let (left, right) = (n as i16, n as i16 - BITS as i16);
        // SAFETY: the target has NEON.
        unsafe { halves!(x = self => vorrq_u8(shift::<BITS>(x, left), shift::<BITS>(x, right))) }
    }

    #[inline(always)]
    fn high_nibbles(self) -> Self {
        // SAFETY: the target has NEON.
        unsafe { halves!(x = self => vshrq_n_u8(x, 4)) }
    }

    #[inline(always)]
    fn select(self, set: Self, clear: Self) -> Self {
        // SAFETY: the target has NEON.
        unsafe {
            halves!(x = self, a = set, b = clear =>
                vbslq_u8(vcltzq_s8(vreinterpretq_s8_u8(x)), a, b))
        }
    }

    #[inline(always)]
    fn zip<const BITS: u32>(self, other: Self) -> [Self; 2] {
        if BITS == 128 {
            return [Self([self.0[0], other.0[0]]), Self([self.0[1], other.0[1]])];
        }
        // SAFETY: the target has NEON.
        unsafe {
            [
                halves!(a = self, b = other =>
                    by_size!(BITS, [vzip1q_u8, vzip1q_u16, vzip1q_u32, vzip1q_u64], a, b)),
                halves!(a = self, b = other =>
                    by_size!(BITS, [vzip2q_u8, vzip2q_u16, vzip2q_u32, vzip2q_u64], a, b)),
            ]
        }
    }

    #[inline(always)]
    fn shuffle(self, indices: Self) -> Self {
        // SAFETY: the target has NEON.
        unsafe { halves!(table = self, x = indices => vqtbl1q_u8(table, x)) }
    }

    /// The rows are used as they are.
    #[inline(always)]
    fn prepare_table(_: &mut [Self; 16]) {}

    /// One instruction looks up 64 entries and leaves alone the bytes whose index is past them.
    /// XORing a quarter's number out of the top two bits brings just that quarter into range.
    #[inline(always)]
    fn lookup<const N: usize>(x: [Self; N], row: impl Fn(usize) -> Self) -> [Self; N] {
        let mut entries = [Self::splat::<8>(Cpu(()), 0); N];
        for quarter in 0..4 {
            let r = 4 * quarter;
            let (a, b, c, d) = (row(r), row(r + 1), row(r + 2), row(r + 3));
            for (entries, x) in entries.iter_mut().zip(x) {
                let index = x.xor(Self::splat::<8>(Cpu(()), 64 * quarter as u64));
                // SAFETY: the target has NEON.
                *entries = unsafe {
                    halves!(so_far = *entries, a = a, b = b, c = c, d = d, x = index =>
                        vqtbx4q_u8(so_far, uint8x16x4_t(a, b, c, d), x))
                };
            }
        }
        entries
    }
}

/// Only x86-64 has been tuned with hints to the optimiser.
pub(super) use core::convert::identity as pin;
