//! Carry-less multiplication on wide vectors, and the rest of what GHASH needs of them.
//!
//! Every CPU with the AVX-512 back end has `vpclmulqdq`. So have AMD's Zen 3 and Intel's desktop CPUs
//! from Alder Lake, which use the AVX2 back end.

use super::arch::*;
use super::avx2::{self, Avx2};
use super::avx512::{self, Avx512};
use crate::simd::{Backend, Vector};

type Block = [u8; 16];

cpufeatures::new!(features, "vpclmulqdq");

/// Something to do with either width.
pub(super) trait Work {
    /// Must be `#[inline(always)]`.
    fn run<V: Carryless>(self, cpu: V::Cpu);
}

/// Proof that the CPU has `vpclmulqdq`, and the vectors to use it on.
#[derive(Clone, Copy)]
pub(super) struct Multiplier(Width);

#[derive(Clone, Copy)]
enum Width {
    Avx2(avx2::Cpu),
    Avx512(avx512::Cpu),
}

impl Multiplier {
    #[inline]
    pub(super) fn of(backend: Backend) -> Option<Self> {
        match backend {
            Backend::Avx512(cpu) => Some(Self(Width::Avx512(cpu))),
            Backend::Avx2(cpu) if features::get() => Some(Self(Width::Avx2(cpu))),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn run(self, work: impl Work) {
        #[target_feature(enable = "avx2,bmi1,bmi2,vpclmulqdq")]
        fn narrow(cpu: avx2::Cpu, work: impl Work) {
            work.run::<Avx2>(cpu);
        }
        #[target_feature(enable = "avx512f,avx512bw,avx512vl,bmi1,bmi2,vpclmulqdq")]
        fn wide(cpu: avx512::Cpu, work: impl Work) {
            work.run::<Avx512>(cpu);
        }
        // SAFETY: `self` proves `vpclmulqdq`, and each token proves the rest.
        unsafe {
            match self.0 {
                Width::Avx2(cpu) => narrow(cpu, work),
                Width::Avx512(cpu) => wide(cpu, work),
            }
        }
    }
}

/// A vector of blocks. Its types cannot be named outside the x86 back ends, where only
/// [`Multiplier::run`] uses them by this trait. So the CPU has `vpclmulqdq` wherever a method runs.
pub(super) trait Carryless: Vector {
    /// In each piece, the product of two halves: the low ones for 0x00, and the high ones for 0x11.
    fn multiply<const HALVES: i32>(self, other: Self) -> Self;
    /// Reads the first of `blocks`, of which there is at least one, and fills the rest with zeros.
    fn load_some(cpu: Self::Cpu, blocks: &[Block]) -> Self;
    /// Writes the first of `blocks`, of which there is at least one.
    fn store_some(self, blocks: &mut [Block]);
    /// The XOR of all pieces in the first, and zeros in the others.
    fn sum_of_pieces(self) -> Self;
    /// `number` in the first piece, and zeros in the others.
    fn from_number(cpu: Self::Cpu, number: u128) -> Self;

    /// The first piece.
    #[inline(always)]
    fn to_number(self) -> u128 {
        let mut piece = [0; 16];
        self.store_piece(0, &mut piece);
        u128::from_le_bytes(piece)
    }
}

impl Carryless for Avx2 {
    #[inline(always)]
    fn multiply<const HALVES: i32>(self, other: Self) -> Self {
        // SAFETY: `self` proves AVX2, and the trait `vpclmulqdq`.
        Self(unsafe { _mm256_clmulepi64_epi128::<HALVES>(self.0, other.0) })
    }

    #[inline(always)]
    fn load_some(cpu: avx2::Cpu, blocks: &[Block]) -> Self {
        Self::load_pieces(cpu, |p| blocks.get(p).unwrap_or(&[0; 16]))
    }

    #[inline(always)]
    fn store_some(self, blocks: &mut [Block]) {
        match blocks {
            [only] => self.store_piece(0, only),
            _ => self.store(blocks.as_flattened_mut()),
        }
    }

    #[inline(always)]
    fn sum_of_pieces(self) -> Self {
        // SAFETY: `self` proves AVX2.
        Self(unsafe {
            let (low, high) = (_mm256_castsi256_si128(self.0), _mm256_extracti128_si256(self.0, 1));
            _mm256_zextsi128_si256(_mm_xor_si128(low, high))
        })
    }

    #[inline(always)]
    fn from_number(_: avx2::Cpu, number: u128) -> Self {
        // SAFETY: the token proves AVX2.
        Self(unsafe { _mm256_setr_epi64x(number as i64, (number >> 64) as i64, 0, 0) })
    }
}

/// A bit for each 8-byte word of the first four of `blocks`.
#[inline(always)]
fn words_of(blocks: &[Block]) -> __mmask8 {
    ((1u32 << (2 * blocks.len().min(4))) - 1) as u8
}

impl Carryless for Avx512 {
    #[inline(always)]
    fn multiply<const HALVES: i32>(self, other: Self) -> Self {
        // SAFETY: `self` proves AVX-512, which here includes `vpclmulqdq`.
        Self(unsafe { _mm512_clmulepi64_epi128::<HALVES>(self.0, other.0) })
    }

    #[inline(always)]
    fn load_some(_: avx512::Cpu, blocks: &[Block]) -> Self {
        // SAFETY: the token proves AVX-512. A masked load touches only the words that its mask names,
        // which lie in the slice.
        Self(unsafe { _mm512_maskz_loadu_epi64(words_of(blocks), blocks.as_ptr().cast()) })
    }

    #[inline(always)]
    fn store_some(self, blocks: &mut [Block]) {
        // SAFETY: `self` proves AVX-512. A masked store touches only the words that its mask names,
        // which lie in the slice.
        unsafe { _mm512_mask_storeu_epi64(blocks.as_mut_ptr().cast(), words_of(blocks), self.0) }
    }

    #[inline(always)]
    fn sum_of_pieces(self) -> Self {
        // SAFETY: `self` proves AVX-512, which includes AVX2.
        Self(unsafe {
            let (low, high) =
                (_mm512_castsi512_si256(self.0), _mm512_extracti64x4_epi64(self.0, 1));
            _mm512_zextsi256_si512(Avx2(_mm256_xor_si256(low, high)).sum_of_pieces().0)
        })
    }

    #[inline(always)]
    fn from_number(_: avx512::Cpu, number: u128) -> Self {
        // SAFETY: the token proves AVX-512.
        Self(unsafe { _mm512_setr_epi64(number as i64, (number >> 64) as i64, 0, 0, 0, 0, 0, 0) })
    }
}
