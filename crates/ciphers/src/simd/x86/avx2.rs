//! The AVX2 back end.

use super::arch::*;
use super::rows;
use crate::simd::{Kernel, Tables, Vector};

cpufeatures::new!(features, "avx2", "bmi1", "bmi2");

/// Proof that the CPU has AVX2, and BMI for the scalar code beside it.
#[derive(Clone, Copy)]
pub(crate) struct Cpu(());

impl Cpu {
    #[inline]
    pub(in crate::simd) fn detect() -> Option<Self> {
        features::get().then_some(Self(()))
    }

    #[inline]
    pub(in crate::simd) fn run<K: Kernel>(self, kernel: K) -> K::Output {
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

#[derive(Clone, Copy)]
pub(super) struct Avx2(pub(super) __m256i);

impl Avx2 {
    /// Looks up the low half in table `j`, which is even, and the high half in the next.
    #[inline(always)]
    fn lookup_by_half(self, tables: &Tables, j: usize) -> Self {
        rows::lookup(
            [self],
            #[inline(always)]
            |r| Self::load(Cpu(()), tables.0[rows::place(j, r)..].as_flattened()),
        )[0]
    }
}

impl Vector for Avx2 {
    type Cpu = Cpu;

    const PIECES: usize = 2;
    const CHAINS: usize = 3;
    const IN_FLIGHT: usize = 4;

    #[inline(always)]
    fn cpu(self) -> Cpu {
        Cpu(())
    }

    #[inline(always)]
    fn load(_: Cpu, bytes: &[u8]) -> Self {
        // SAFETY: the token proves AVX2; the load is unaligned and covers exactly the slice.
        Self(unsafe { _mm256_loadu_si256(bytes[..32].as_ptr().cast()) })
    }

    #[inline(always)]
    fn load_pieces<'a>(_: Cpu, piece: impl Fn(usize) -> &'a [u8; 16]) -> Self {
        let (low, high) = (piece(0), piece(1));
        // SAFETY: the token proves AVX2; each load is unaligned and covers exactly its array.
        Self(unsafe { _mm256_loadu2_m128i(high.as_ptr().cast(), low.as_ptr().cast()) })
    }

    #[inline(always)]
    fn broadcast(_: Cpu, piece: &[u8; 16]) -> Self {
        // SAFETY: the token proves AVX2; the load is unaligned and covers exactly the array.
        Self(unsafe { _mm256_broadcastsi128_si256(_mm_loadu_si128(piece.as_ptr().cast())) })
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
    fn store(self, bytes: &mut [u8]) {
        // SAFETY: `self` proves AVX2; the store is unaligned and covers exactly the slice.
        unsafe { _mm256_storeu_si256(bytes[..32].as_mut_ptr().cast(), self.0) }
    }

    #[inline(always)]
    fn store_piece(self, i: usize, piece: &mut [u8; 16]) {
        // SAFETY: `self` proves AVX2; the store is unaligned and covers exactly the array.
        unsafe {
            let half = match i {
                0 => _mm256_castsi256_si128(self.0),
                _ => _mm256_extracti128_si256(self.0, 1),
            };
            _mm_storeu_si128(piece.as_mut_ptr().cast(), half);
        }
    }

    super::pinned!("avx2", __m256i, ymm_reg);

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
                _ => (_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b)),
            }
        };
        [Self(low), Self(high)]
    }

    #[inline(always)]
    fn unzip_pieces(self, other: Self) -> [Self; 2] {
        let (a, b) = (self.0, other.0);
        // SAFETY: `self` proves AVX2.
        unsafe {
            [
                Self(_mm256_permute2x128_si256(a, b, 0x20)),
                Self(_mm256_permute2x128_si256(a, b, 0x31)),
            ]
        }
    }

    #[inline(always)]
    fn shuffle(self, indices: Self) -> Self {
        // SAFETY: `self` proves AVX2.
        Self(unsafe { _mm256_shuffle_epi8(self.0, indices.0) })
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

    /// Both halves hold the same bytes, so the low half looks in tables 0 and 2 while the high half
    /// looks in 1 and 3. Each then takes the other's finds.
    #[inline(always)]
    fn lookup_mixed(self, tables: &Tables, positions: &[u64; 4]) -> Self {
        let [p0, p1, p2, p3] = positions.map(u64::cast_signed);
        let (first, second) = (self.lookup_by_half(tables, 0), self.lookup_by_half(tables, 2));
        // SAFETY: `self` proves AVX2.
        unsafe {
            let own = Self(_mm256_setr_epi64x(p2, p2, p3, p3)).pinned().select(second, first);
            let is_found = Self(_mm256_setr_epi64x(p0 | p2, p0 | p2, p1 | p3, p1 | p3)).pinned();
            is_found.select(own, Self(_mm256_permute2x128_si256(own.0, own.0, 1)))
        }
    }
}
