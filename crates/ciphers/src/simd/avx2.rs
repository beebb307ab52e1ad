//! The AVX2 back end.
//!
//! A [`Cpu`] exists only after the CPU check has passed, and an [`Avx2`] is made only from a `Cpu`
//! or from other vectors. So holding either proves that the instructions exist, which is all that
//! an intrinsic without a pointer asks for.

use core::arch::asm;
use core::arch::x86_64::*;

use super::{Kernel, Vector};

pub(super) const EXISTS: bool = true;

cpufeatures::new!(features, "avx2", "bmi1", "bmi2");

/// Proof that the CPU has AVX2, and BMI for the scalar code beside it.
#[derive(Clone, Copy)]
pub(crate) struct Cpu(());

impl Cpu {
    pub(super) fn detect() -> Option<Self> {
        features::get().then_some(Self(()))
    }

    pub(super) fn name(self) -> &'static str {
        "avx2"
    }

    #[inline]
    pub(super) fn run<K: Kernel>(self, kernel: K) -> K::Output {
        #[target_feature(enable = "avx2,bmi1,bmi2")]
        fn enter<K: Kernel>(cpu: Cpu, kernel: K) -> K::Output {
            // One aligned local aligns the whole frame. Without it, half of all spills may straddle
            // a cache line, depending on the caller's stack.
            zeroize::optimization_barrier(&_mm256_setzero_si256());
            kernel.vector::<Avx2>(cpu)
        }
        // SAFETY: `self` proves that `detect` found these three features.
        unsafe { enter(self, kernel) }
    }
}

/// Hides a word from the optimiser, and keeps its place among other pins. It needs no CPU feature.
#[inline(always)]
pub(super) fn pin(mut word: u32) -> u32 {
    // SAFETY: the template is a comment, so the register comes out as it went in.
    unsafe { asm!("/* {:e} */", inout(reg) word, options(nomem, nostack, preserves_flags)) };
    word
}

#[derive(Clone, Copy)]
struct Avx2(__m256i);

impl Vector for Avx2 {
    type Cpu = Cpu;

    #[inline(always)]
    fn cpu(self) -> Cpu {
        Cpu(())
    }

    #[inline(always)]
    fn load(_: Cpu, bytes: &[u8; 32]) -> Self {
        // SAFETY: the token proves AVX2; the load is unaligned and covers exactly the array.
        Self(unsafe { _mm256_loadu_si256(bytes.as_ptr().cast()) })
    }

    #[inline(always)]
    fn load_halves(_: Cpu, low: &[u8; 16], high: &[u8; 16]) -> Self {
        // SAFETY: the token proves AVX2; each load is unaligned and covers exactly its array.
        Self(unsafe { _mm256_loadu2_m128i(high.as_ptr().cast(), low.as_ptr().cast()) })
    }

    #[inline(always)]
    fn broadcast(_: Cpu, half: &[u8; 16]) -> Self {
        // SAFETY: the token proves AVX2; the load is unaligned and covers exactly the array.
        Self(unsafe { _mm256_broadcastsi128_si256(_mm_loadu_si128(half.as_ptr().cast())) })
    }

    #[inline(always)]
    fn splat<const BITS: u32>(_: Cpu, word: u64) -> Self {
        // SAFETY: the token proves AVX2.
        Self(unsafe {
            match BITS {
                8 => _mm256_set1_epi8(word as i8),
                16 => _mm256_set1_epi16(word as i16),
                32 => _mm256_set1_epi32(word as i32),
                _ => _mm256_set1_epi64x(word as i64),
            }
        })
    }

    #[inline(always)]
    fn store(self, bytes: &mut [u8; 32]) {
        // SAFETY: `self` proves AVX2; the store is unaligned and covers exactly the array.
        unsafe { _mm256_storeu_si256(bytes.as_mut_ptr().cast(), self.0) }
    }

    #[inline(always)]
    fn store_halves(self, low: &mut [u8; 16], high: &mut [u8; 16]) {
        // SAFETY: `self` proves AVX2; each store is unaligned and covers exactly its array.
        unsafe { _mm256_storeu2_m128i(high.as_mut_ptr().cast(), low.as_mut_ptr().cast(), self.0) }
    }

    #[inline(always)]
    fn pinned(self) -> Self {
        #[inline]
        #[target_feature(enable = "avx2")]
        fn pin(mut x: __m256i) -> __m256i {
            // SAFETY: the template is a comment, so the register comes out as it went in.
            unsafe {
                asm!("/* {} */", inout(ymm_reg) x, options(pure, nomem, nostack, preserves_flags))
            };
            x
        }
        // SAFETY: `self` proves AVX2.
        Self(unsafe { pin(self.0) })
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        // SAFETY: `self` proves AVX2.
        Self(unsafe { _mm256_xor_si256(self.0, other.0) })
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        // SAFETY: `self` proves AVX2.
        Self(unsafe { _mm256_and_si256(self.0, other.0) })
    }

    #[inline(always)]
    fn add<const BITS: u32>(self, other: Self) -> Self {
        // SAFETY: `self` proves AVX2.
        Self(unsafe {
            match BITS {
                8 => _mm256_add_epi8(self.0, other.0),
                16 => _mm256_add_epi16(self.0, other.0),
                32 => _mm256_add_epi32(self.0, other.0),
                _ => _mm256_add_epi64(self.0, other.0),
            }
        })
    }

    #[inline(always)]
    fn rotate_left<const BITS: u32>(self, n: u32) -> Self {
        // SAFETY: `self` proves AVX2.
        Self(unsafe {
            // Callers pass constants, so these become shifts by an immediate.
            let (left, right) = (_mm_cvtsi32_si128(n as i32), _mm_cvtsi32_si128((BITS - n) as i32));
            let x = self.0;
            match BITS {
                16 => _mm256_or_si256(_mm256_sll_epi16(x, left), _mm256_srl_epi16(x, right)),
                32 => _mm256_or_si256(_mm256_sll_epi32(x, left), _mm256_srl_epi32(x, right)),
                _ => _mm256_or_si256(_mm256_sll_epi64(x, left), _mm256_srl_epi64(x, right)),
            }
        })
    }

    #[inline(always)]
    fn high_nibbles(self) -> Self {
        // SAFETY: `self` proves AVX2.
        Self(unsafe { _mm256_and_si256(_mm256_srli_epi16(self.0, 4), _mm256_set1_epi8(0x0f)) })
    }

    #[inline(always)]
    fn select(self, set: Self, clear: Self) -> Self {
        // SAFETY: `self` proves AVX2.
        Self(unsafe { _mm256_blendv_epi8(clear.0, set.0, self.0) })
    }

    #[inline(always)]
    fn zip<const BITS: u32>(self, other: Self) -> [Self; 2] {
        let (a, b) = (self.0, other.0);
        // SAFETY: `self` proves AVX2.
        let (low, high) = unsafe {
            match BITS {
                8 => (_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b)),
                16 => (_mm256_unpacklo_epi16(a, b), _mm256_unpackhi_epi16(a, b)),
                32 => (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b)),
                64 => (_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b)),
                _ => (_mm256_permute2x128_si256(a, b, 0x20), _mm256_permute2x128_si256(a, b, 0x31)),
            }
        };
        [Self(low), Self(high)]
    }

    #[inline(always)]
    fn shuffle(self, indices: Self) -> Self {
        // SAFETY: `self` proves AVX2.
        Self(unsafe { _mm256_shuffle_epi8(self.0, indices.0) })
    }

    /// Within each group of four rows, every row but the last becomes its XOR with the next.
    #[inline(always)]
    fn prepare_table(rows: &mut [Self; 16]) {
        for r in 0..16 {
            if r % 4 < 3 {
                rows[r] = rows[r].xor(rows[r + 1]);
            }
        }
    }

    /// A shuffle gives zero where its index has the top bit set. Adding 0x70, 0x60 or 0x50 to the
    /// low six bits sets that bit in the bytes that lie past row 0, 1 or 2 of a group, so the
    /// differences that survive add up to the byte's own row. The top two bits pick the group.
    /// That makes 16 shuffles, 12 XORs, 3 blends and 5 operations on the index.
    #[inline(always)]
    fn lookup<const N: usize>(mut x: [Self; N], row: impl Fn(usize) -> Self) -> [Self; N] {
        let cpu = x[0].cpu();
        let (mut index, mut groups) = (x, [[Self::splat::<8>(cpu, 0); 4]; N]);
        for index in &mut index {
            *index = index.and(Self::splat::<8>(cpu, 0x3f));
        }
        for (r, step) in [(3, 0), (2, 0x50), (1, 0x10), (0, 0x10)] {
            for index in &mut index {
                *index = index.add::<8>(Self::splat::<8>(cpu, step)).pinned();
            }
            for g in 0..4 {
                let row = row(4 * g + r);
                for (groups, &index) in groups.iter_mut().zip(&index) {
                    groups[g] = groups[g].xor(row.shuffle(index)).pinned();
                }
            }
        }
        for (x, groups) in x.iter_mut().zip(groups) {
            let bit6 = x.add::<8>(*x).pinned();
            *x = x.select(bit6.select(groups[3], groups[2]), bit6.select(groups[1], groups[0]));
        }
        x
    }
}
