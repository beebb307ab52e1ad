//! The AVX-512 back end, for CPUs that also have its byte permutations and GFNI: Intel's from Ice
//! Lake, and AMD's from Zen 4.

use super::arch::*;
use crate::simd::{Kernel, Tables, Vector};
use crate::table;

#[rustfmt::skip]
cpufeatures::new!(
    features,
    "avx512f", "avx512bw", "avx512vl", "avx512vbmi", "avx512vbmi2", "gfni", "vpclmulqdq", "bmi1", "bmi2"
);

/// Proof that the CPU has the features above. "AVX-512" in this module means all of them.
#[derive(Clone, Copy)]
pub(crate) struct Cpu(());

impl Cpu {
    #[inline]
    pub(in crate::simd) fn detect() -> Option<Self> {
        features::get().then_some(Self(()))
    }

    #[inline]
    pub(in crate::simd) fn run<K: Kernel>(self, kernel: K) -> K::Output {
        #[target_feature(
            enable = "avx512f,avx512bw,avx512vl,avx512vbmi,avx512vbmi2,gfni,bmi1,bmi2"
        )]
        fn enter<K: Kernel>(cpu: Cpu, kernel: K) -> K::Output {
            // One aligned local aligns the whole frame. Without it, a spill may straddle two cache
            // lines, depending on the caller's stack.
            zeroize::optimization_barrier(&_mm512_setzero_si512());
            kernel.vector::<Avx512>(cpu)
        }
        // SAFETY: `self` proves that `detect` found these features.
        unsafe { enter(self, kernel) }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Avx512(pub(super) __m512i);

impl Avx512 {
    /// Each byte's low seven bits pick one of the 128 bytes of `low` and `high`.
    #[inline(always)]
    fn pick(self, low: Self, high: Self) -> Self {
        // SAFETY: `self` proves AVX-512.
        Self(unsafe { _mm512_permutex2var_epi8(low.0, self.0, high.0) })
    }

    /// Each byte's low seven bits pick an entry from one half of table `j`.
    #[inline(always)]
    fn lookup_half(self, tables: &Tables, j: usize, half: usize) -> Self {
        let entries = &tables.plain(j).as_flattened()[128 * half..];
        self.pick(Self::load(self.cpu(), entries), Self::load(self.cpu(), &entries[64..]))
    }
}

impl Vector for Avx512 {
    type Cpu = Cpu;

    const PIECES: usize = 4;
    const CHAINS: usize = 2;
    const IN_FLIGHT: usize = 4;
    const MIXED_PIECES: usize = 4;

    #[inline(always)]
    fn cpu(self) -> Cpu {
        Cpu(())
    }

    #[inline(always)]
    fn load(_: Cpu, bytes: &[u8]) -> Self {
        // SAFETY: the token proves AVX-512; the load is unaligned and covers exactly the slice.
        Self(unsafe { _mm512_loadu_si512(bytes[..64].as_ptr().cast()) })
    }

    #[inline(always)]
    fn load_pieces<'a>(_: Cpu, piece: impl Fn(usize) -> &'a [u8; 16]) -> Self {
        let [a, b, c, d] = [piece(0), piece(1), piece(2), piece(3)];
        // SAFETY: the token proves AVX-512; each load is unaligned and covers exactly its array.
        Self(unsafe {
            let low = _mm256_loadu2_m128i(b.as_ptr().cast(), a.as_ptr().cast());
            let high = _mm256_loadu2_m128i(d.as_ptr().cast(), c.as_ptr().cast());
            _mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1)
        })
    }

    #[inline(always)]
    fn broadcast(_: Cpu, piece: &[u8; 16]) -> Self {
        // SAFETY: the token proves AVX-512; the load is unaligned and covers exactly the array.
        Self(unsafe { _mm512_broadcast_i32x4(_mm_loadu_si128(piece.as_ptr().cast())) })
    }

    #[inline(always)]
    fn splat<const BITS: u32>(_: Cpu, word: u64) -> Self {
        // SAFETY: the token proves AVX-512.
        Self(unsafe {
            match BITS {
                8 => _mm512_set1_epi8(word as i8),
                16 => _mm512_set1_epi16(word as i16),
                32 => _mm512_set1_epi32(word as i32),
                _ => _mm512_set1_epi64(word as i64),
            }
        })
    }

    #[inline(always)]
    fn store(self, bytes: &mut [u8]) {
        // SAFETY: `self` proves AVX-512; the store is unaligned and covers exactly the slice.
        unsafe { _mm512_storeu_si512(bytes[..64].as_mut_ptr().cast(), self.0) }
    }

    #[inline(always)]
    fn store_piece(self, i: usize, piece: &mut [u8; 16]) {
        // SAFETY: `self` proves AVX-512; the store is unaligned and covers exactly the array.
        unsafe {
            let quarter = match i {
                0 => _mm512_castsi512_si128(self.0),
                1 => _mm512_extracti32x4_epi32(self.0, 1),
                2 => _mm512_extracti32x4_epi32(self.0, 2),
                _ => _mm512_extracti32x4_epi32(self.0, 3),
            };
            _mm_storeu_si128(piece.as_mut_ptr().cast(), quarter);
        }
    }

    #[inline(always)]
    fn prefetch(_: Cpu, address: *const u8) {
        // SAFETY: the token proves AVX-512, which includes SSE. A prefetch never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
    }

    super::pinned!("avx512f", __m512i, zmm_reg);

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        // SAFETY: `self` proves AVX-512.
        Self(unsafe { _mm512_xor_si512(self.0, other.0) })
    }

    #[inline(always)]
    fn xor3(self, second: Self, third: Self) -> Self {
        // SAFETY: `self` proves AVX-512. The constant is the truth table of a ^ b ^ c.
        Self(unsafe { _mm512_ternarylogic_epi64(self.0, second.0, third.0, 0x96) })
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        // SAFETY: `self` proves AVX-512.
        Self(unsafe { _mm512_and_si512(self.0, other.0) })
    }

    #[inline(always)]
    fn add<const BITS: u32>(self, other: Self) -> Self {
        // SAFETY: `self` proves AVX-512.
        Self(unsafe {
            match BITS {
                8 => _mm512_add_epi8(self.0, other.0),
                16 => _mm512_add_epi16(self.0, other.0),
                32 => _mm512_add_epi32(self.0, other.0),
                _ => _mm512_add_epi64(self.0, other.0),
            }
        })
    }

    #[inline(always)]
    fn rotate_left<const BITS: u32>(self, n: u32) -> Self {
        // Callers pass constants, so each arm becomes one instruction with an immediate.
        let (x, n) = (self.0, Self::splat::<BITS>(self.cpu(), n.into()).0);
        // SAFETY: `self` proves AVX-512.
        Self(unsafe {
            match BITS {
                16 => _mm512_shldv_epi16(x, x, n),
                32 => _mm512_rolv_epi32(x, n),
                _ => _mm512_rolv_epi64(x, n),
            }
        })
    }

    #[inline(always)]
    fn high_nibbles(self) -> Self {
        // SAFETY: `self` proves AVX-512.
        Self(unsafe { _mm512_and_si512(_mm512_srli_epi16(self.0, 4), _mm512_set1_epi8(0x0f)) })
    }

    #[inline(always)]
    fn select(self, set: Self, clear: Self) -> Self {
        // SAFETY: `self` proves AVX-512.
        Self(unsafe { _mm512_mask_blend_epi8(_mm512_movepi8_mask(self.0), clear.0, set.0) })
    }

    #[inline(always)]
    fn zip<const BITS: u32>(self, other: Self) -> [Self; 2] {
        let (a, b) = (self.0, other.0);
        // SAFETY: `self` proves AVX-512.
        let (low, high) = unsafe {
            match BITS {
                8 => (_mm512_unpacklo_epi8(a, b), _mm512_unpackhi_epi8(a, b)),
                16 => (_mm512_unpacklo_epi16(a, b), _mm512_unpackhi_epi16(a, b)),
                32 => (_mm512_unpacklo_epi32(a, b), _mm512_unpackhi_epi32(a, b)),
                _ => (_mm512_unpacklo_epi64(a, b), _mm512_unpackhi_epi64(a, b)),
            }
        };
        [Self(low), Self(high)]
    }

    #[inline(always)]
    fn unzip_pieces(self, other: Self) -> [Self; 2] {
        let (a, b) = (self.0, other.0);
        // SAFETY: `self` proves AVX-512.
        let (even, odd) =
            unsafe { (_mm512_shuffle_i32x4(a, b, 0x88), _mm512_shuffle_i32x4(a, b, 0xdd)) };
        // Left to itself, the optimiser makes these into permutations that overwrite an input.
        [Self(even).pinned(), Self(odd).pinned()]
    }

    #[inline(always)]
    fn shuffle(self, indices: Self) -> Self {
        // SAFETY: `self` proves AVX-512.
        Self(unsafe { _mm512_shuffle_epi8(self.0, indices.0) })
    }

    #[inline(always)]
    fn map_linear(self, images: [u8; 8], _by_hand: Self) -> Self {
        // The instruction takes the matrix by rows, with that of the top bit in the first byte.
        let mut matrix = 0;
        for (column, image) in images.into_iter().enumerate() {
            for bit in 0..8 {
                matrix |= u64::from(image >> bit & 1) << (8 * (7 - bit) + column);
            }
        }
        let matrix = Self::splat::<64>(self.cpu(), matrix);
        // SAFETY: `self` proves AVX-512.
        Self(unsafe { _mm512_gf2p8affine_epi64_epi8(self.0, matrix.0, 0) })
    }

    /// One permutation gathers two planes' bytes from two vectors, so this takes eight operations
    /// where shuffles within a piece take twelve.
    #[inline(always)]
    fn to_planes([a, b, c, d]: [Self; 4]) -> [Self; 4] {
        // Each piece gets byte 2p of its four words in each of two vectors, and then byte 2p + 1.
        const GATHER: [[u8; 64]; 2] = table!(p in 2, [0; 64] => table!(i in 64, 0 => {
            let (piece, odd, vector, word) = (i / 16, i / 8 % 2, i / 4 % 2, i % 4);
            (64 * vector + 16 * piece + 4 * word + 2 * p + odd) as u8
        }));
        let (low, high) = (Self::load(a.cpu(), &GATHER[0]), Self::load(a.cpu(), &GATHER[1]));
        let [p0, p1] = low.pick(a, b).pinned().zip::<64>(low.pick(c, d).pinned());
        let [p2, p3] = high.pick(a, b).pinned().zip::<64>(high.pick(c, d).pinned());
        [p0, p1, p2, p3]
    }

    #[inline(always)]
    fn lookup<const N: usize>(mut x: [Self; N], tables: &Tables, j: usize) -> [Self; N] {
        for x in &mut x {
            *x = x.select(x.lookup_half(tables, j, 1), x.lookup_half(tables, j, 0));
        }
        x
    }

    /// A serial mode waits for this in every round, so it is arranged for depth: all eight
    /// permutations start at once, and three steps join their results.
    #[inline(always)]
    fn lookup_mixed(self, tables: &Tables, positions: &[u64; 4]) -> Self {
        let mut found = [[self; 4]; 2];
        for j in 0..4 {
            for (half, found) in found.iter_mut().enumerate() {
                let wanted = Self::splat::<64>(self.cpu(), positions[j]);
                // SAFETY: `self` proves AVX-512.
                found[j] = Self(unsafe {
                    let wanted = _mm512_movepi8_mask(wanted.pinned().0);
                    _mm512_maskz_mov_epi8(wanted, self.lookup_half(tables, j, half).0)
                })
                .pinned();
            }
        }
        let [low, high] = found;
        let first = self.select(high[0].xor(high[1]).xor(high[2]), low[0].xor(low[1]).xor(low[2]));
        first.pinned().xor(self.select(high[3], low[3]).pinned())
    }
}
