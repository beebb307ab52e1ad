//! GHASH by carry-less multiplication on AVX-512, with one reduction for each KiB.
//!
//! GHASH numbers a block's bits from the left. With the block's bytes reversed, and the key multiplied
//! by x once, it becomes POLYVAL, whose order suits the instruction (RFC 8452, appendix A). A product
//! there is a·b·x⁻¹²⁸ modulo x¹²⁸ + x¹²⁷ + x¹²⁶ + x¹²¹ + 1.

use core::arch::x86_64::*;

use super::avx512::Cpu;
use crate::secret::wipe;
use crate::simd::Backend;

type Block = [u8; 16];

/// The blocks between two reductions.
const STRIDE: usize = 64;

/// The terms x¹²⁷, x¹²⁶ and x¹²¹ of the modulus, as the high half of a block.
const MODULUS: u64 = 0xc2 << 56;

/// The powers of a GHASH key, from the 64th down to the first. On other back ends they stay zero.
#[derive(Clone)]
pub(crate) struct Powers {
    powers: [Block; STRIDE],
    cpu: Option<Cpu>,
    /// Fills the block that `cpu` begins. As padding, these bytes would keep whatever was on the
    /// stack during key set-up, and would not be wiped.
    _fill: [u8; 15],
}

impl Drop for Powers {
    fn drop(&mut self) {
        if self.cpu.is_some() {
            wipe(&mut self.powers, [0; 16]);
        }
    }
}

impl Powers {
    #[inline]
    pub(crate) fn new(backend: Backend, key: &Block) -> Self {
        let mut this = Self { powers: [[0; 16]; _], cpu: None, _fill: [0; _] };
        if let Backend::Avx512(cpu) = backend {
            let key = u128::from_be_bytes(*key);
            let overflow = (key as i128 >> 127) as u128 & (u128::from(MODULUS) << 64 | 1);
            (this.powers[STRIDE - 1], this.cpu) = ((key << 1 ^ overflow).to_le_bytes(), Some(cpu));
            // SAFETY: `cpu` proves the features.
            unsafe { raise(&mut this.powers) };
        }
        this
    }

    /// Takes `blocks` into `hash`, which is the GHASH so far as a big-endian number. On other back
    /// ends it does nothing, and returns `false`.
    #[inline]
    pub(crate) fn try_update(&self, hash: &mut u128, blocks: &[Block]) -> bool {
        // SAFETY: a `Cpu` proves the features.
        self.cpu.map(|_| unsafe { update(&self.powers, hash, blocks) }).is_some()
    }
}

/// Reads up to four blocks, and fills the rest of the vector with zeros.
#[inline]
#[target_feature(enable = "avx512f")]
fn load(blocks: &[Block]) -> __m512i {
    // SAFETY: a masked load touches only the 8-byte words that its mask names, which lie in the slice.
    unsafe { _mm512_maskz_loadu_epi64(words_of(blocks), blocks.as_ptr().cast()) }
}

/// Writes up to four blocks.
#[inline]
#[target_feature(enable = "avx512f")]
fn store(blocks: &mut [Block], x: __m512i) {
    // SAFETY: a masked store touches only the 8-byte words that its mask names, which lie in the slice.
    unsafe { _mm512_mask_storeu_epi64(blocks.as_mut_ptr().cast(), words_of(blocks), x) }
}

#[inline]
fn words_of(blocks: &[Block]) -> __mmask8 {
    ((1u32 << (2 * blocks.len().min(4))) - 1) as u8
}

#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn reverse_bytes(x: __m512i) -> __m512i {
    _mm512_shuffle_epi8(x, _mm512_set4_epi32(0x0001_0203, 0x0405_0607, 0x0809_0a0b, 0x0c0d_0e0f))
}

/// Four sums of 256-bit products, each as three overlapping parts.
#[derive(Clone, Copy)]
struct Products {
    low: __m512i,
    middle: __m512i,
    high: __m512i,
}

impl Products {
    #[inline]
    #[target_feature(enable = "avx512f,vpclmulqdq")]
    fn of(a: __m512i, b: __m512i) -> Self {
        Self {
            low: _mm512_clmulepi64_epi128(a, b, 0x00),
            middle: _mm512_xor_si512(
                _mm512_clmulepi64_epi128(a, b, 0x01),
                _mm512_clmulepi64_epi128(a, b, 0x10),
            ),
            high: _mm512_clmulepi64_epi128(a, b, 0x11),
        }
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    fn plus(self, other: Self) -> Self {
        Self {
            low: _mm512_xor_si512(self.low, other.low),
            middle: _mm512_xor_si512(self.middle, other.middle),
            high: _mm512_xor_si512(self.high, other.high),
        }
    }

    /// Montgomery's reduction. Each step adds the multiple of the modulus that clears the lowest 64
    /// bits, and drops them.
    #[inline]
    #[target_feature(enable = "avx512f,vpclmulqdq")]
    fn reduce(self) -> __m512i {
        let mut sum = self.low;
        for next in [self.middle, self.high] {
            let multiple = _mm512_clmulepi64_epi128(sum, _mm512_set1_epi64(MODULUS as i64), 0x00);
            let swapped = _mm512_shuffle_epi32(sum, _MM_PERM_BADC);
            sum = _mm512_xor_si512(_mm512_xor_si512(next, swapped), multiple);
        }
        sum
    }
}

/// Fills in the powers before the last entry. Multiplying all that are known by the highest doubles
/// their number.
#[target_feature(enable = "avx512f,vpclmulqdq")]
fn raise(powers: &mut [Block; STRIDE]) {
    for step in 0..STRIDE.ilog2() {
        let (new, known) = powers[STRIDE - (2 << step)..].split_at_mut(1 << step);
        let highest = _mm512_broadcast_i32x4(_mm512_castsi512_si128(load(&known[..1])));
        for (new, known) in new.chunks_mut(4).zip(known.chunks(4)) {
            store(new, Products::of(load(known), highest).reduce());
        }
    }
}

#[target_feature(enable = "avx512f,avx512bw,vpclmulqdq")]
fn update(powers: &[Block; STRIDE], hash: &mut u128, blocks: &[Block]) {
    let mut sum = _mm_set_epi64x((*hash >> 64) as i64, *hash as i64);
    for blocks in blocks.chunks(STRIDE) {
        // Of n blocks, the first is multiplied by the nth power. The hash so far goes in with it.
        let powers = &powers[STRIDE - blocks.len()..];
        let first = _mm512_xor_si512(reverse_bytes(load(blocks)), _mm512_zextsi128_si512(sum));
        let mut products = Products::of(first, load(powers));
        let rest = blocks.len().min(4)..;
        let (blocks, powers) =
            (blocks[rest.clone()].as_chunks::<4>(), powers[rest].as_chunks::<4>());
        for (blocks, powers) in blocks.0.iter().zip(powers.0) {
            products = products.plus(Products::of(reverse_bytes(load(blocks)), load(powers)));
        }
        if !blocks.1.is_empty() {
            products = products.plus(Products::of(reverse_bytes(load(blocks.1)), load(powers.1)));
        }
        let four = products.reduce();
        let two =
            _mm256_xor_si256(_mm512_castsi512_si256(four), _mm512_extracti64x4_epi64(four, 1));
        sum = _mm_xor_si128(_mm256_castsi256_si128(two), _mm256_extracti128_si256(two, 1));
    }
    let (low, high) = (_mm_cvtsi128_si64(sum) as u64, _mm_extract_epi64(sum, 1) as u64);
    *hash = u128::from(high) << 64 | u128::from(low);
}
