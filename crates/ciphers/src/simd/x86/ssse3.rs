//! The SSSE3 back end, for the small x86 machines that lack AVX2.

use super::arch::*;
use super::rows;
use crate::simd::pair::Pair;
use crate::simd::{Kernel, Tables, Vector};

cpufeatures::new!(features, "ssse3");

/// Proof that the CPU has SSSE3.
#[derive(Clone, Copy)]
pub(crate) struct Cpu(());

impl Cpu {
    #[inline]
    pub(in crate::simd) fn detect() -> Option<Self> {
        features::get().then_some(Self(()))
    }

    #[inline]
    pub(in crate::simd) fn run<K: Kernel>(self, kernel: K) -> K::Output {
        #[target_feature(enable = "ssse3")]
        fn enter<K: Kernel>(cpu: Cpu, kernel: K) -> K::Output {
            kernel.vector::<Pair<Ssse3>>(cpu)
        }
        // SAFETY: `self` proves that `detect` found the feature.
        unsafe { enter(self, kernel) }
    }
}

#[derive(Clone, Copy)]
struct Ssse3(__m128i);

impl Vector for Ssse3 {
    type Cpu = Cpu;

    const PIECES: usize = 1;
    const CHAINS: usize = 2;

    #[inline(always)]
    fn cpu(self) -> Cpu {
        Cpu(())
    }

    #[inline(always)]
    fn load(_: Cpu, bytes: &[u8]) -> Self {
        // SAFETY: the token proves SSSE3; the load is unaligned and covers exactly the slice.
        Self(unsafe { _mm_loadu_si128(bytes[..16].as_ptr().cast()) })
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
        // SAFETY: the token proves SSSE3.
        Self(unsafe {
            match BITS {
                8 => _mm_set1_epi8(word as i8),
                16 => _mm_set1_epi16(word as i16),
                32 => _mm_set1_epi32(word as i32),
                _ => _mm_set1_epi64x(word as i64),
            }
        })
    }

    #[inline(always)]
    fn store(self, bytes: &mut [u8]) {
        // SAFETY: `self` proves SSSE3; the store is unaligned and covers exactly the slice.
        unsafe { _mm_storeu_si128(bytes[..16].as_mut_ptr().cast(), self.0) }
    }

    #[inline(always)]
    fn store_piece(self, _: usize, piece: &mut [u8; 16]) {
        self.store(piece);
    }

    super::pinned!("ssse3", __m128i, xmm_reg);

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        // SAFETY: `self` proves SSSE3.
        Self(unsafe { _mm_xor_si128(self.0, other.0) })
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        // SAFETY: `self` proves SSSE3.
        Self(unsafe { _mm_and_si128(self.0, other.0) })
    }

    #[inline(always)]
    fn add<const BITS: u32>(self, other: Self) -> Self {
        // SAFETY: `self` proves SSSE3.
        Self(unsafe {
            match BITS {
                8 => _mm_add_epi8(self.0, other.0),
                16 => _mm_add_epi16(self.0, other.0),
                32 => _mm_add_epi32(self.0, other.0),
                _ => _mm_add_epi64(self.0, other.0),
            }
        })
    }

    #[inline(always)]
    fn rotate_left<const BITS: u32>(self, n: u32) -> Self {
        // SAFETY: `self` proves SSSE3.
        Self(unsafe {
            // Callers pass constants, so these become shifts by an immediate.
            let (left, right) = (_mm_cvtsi32_si128(n as i32), _mm_cvtsi32_si128((BITS - n) as i32));
            let x = self.0;
            match BITS {
                16 => _mm_or_si128(_mm_sll_epi16(x, left), _mm_srl_epi16(x, right)),
                32 => _mm_or_si128(_mm_sll_epi32(x, left), _mm_srl_epi32(x, right)),
                _ => _mm_or_si128(_mm_sll_epi64(x, left), _mm_srl_epi64(x, right)),
            }
        })
    }

    #[inline(always)]
    fn high_nibbles(self) -> Self {
        // SAFETY: `self` proves SSSE3.
        Self(unsafe { _mm_and_si128(_mm_srli_epi16(self.0, 4), _mm_set1_epi8(0x0f)) })
    }

    #[inline(always)]
    fn select(self, set: Self, clear: Self) -> Self {
        // SAFETY: `self` proves SSSE3.
        let is_set = Self(unsafe { _mm_cmplt_epi8(self.0, _mm_setzero_si128()) });
        clear.xor(clear.xor(set).and(is_set))
    }

    #[inline(always)]
    fn zip<const BITS: u32>(self, other: Self) -> [Self; 2] {
        let (a, b) = (self.0, other.0);
        // SAFETY: `self` proves SSSE3.
        let (low, high) = unsafe {
            match BITS {
                8 => (_mm_unpacklo_epi8(a, b), _mm_unpackhi_epi8(a, b)),
                16 => (_mm_unpacklo_epi16(a, b), _mm_unpackhi_epi16(a, b)),
                32 => (_mm_unpacklo_epi32(a, b), _mm_unpackhi_epi32(a, b)),
                _ => (_mm_unpacklo_epi64(a, b), _mm_unpackhi_epi64(a, b)),
            }
        };
        [Self(low), Self(high)]
    }

    #[inline(always)]
    fn unzip_pieces(self, other: Self) -> [Self; 2] {
        [self, other]
    }

    #[inline(always)]
    fn shuffle(self, indices: Self) -> Self {
        // SAFETY: `self` proves SSSE3.
        Self(unsafe { _mm_shuffle_epi8(self.0, indices.0) })
    }

    #[inline(always)]
    fn set_table(tables: &mut Tables, j: usize, rows: &[[u8; 16]; 16]) {
        rows::set_table(tables, j, rows);
    }

    #[inline(always)]
    fn lookup<const N: usize>(x: [Self; N], tables: &Tables, j: usize) -> [Self; N] {
        let table = rows::of(tables, j);
        rows::lookup(
            x,
            #[inline(always)]
            |r| Self::broadcast(Cpu(()), &table[2 * r]),
        )
    }
}
