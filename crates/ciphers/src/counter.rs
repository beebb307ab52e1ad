//! The counter of CTR and GCM. It may be a secret, so a carry never shows in a branch.

use crate::simd::{Backend, Kernel, Vector};

type Block = [u8; 16];

/// A big-endian counter block, of which only the low bits may count.
#[derive(Clone, Copy)]
pub struct Counter {
    value: u128,
    /// Ones at the bits that count.
    counting: u128,
}

impl Counter {
    /// A counter whose low `bits` count, and wrap. They are at least 32.
    #[inline]
    pub(crate) fn new(value: u128, bits: u32) -> Self {
        Self { value, counting: u128::MAX >> (128 - bits) }
    }

    #[inline]
    pub(crate) fn plus(self, n: u128) -> Self {
        let value =
            self.value & !self.counting | self.value.wrapping_add(addend(n)) & self.counting;
        Self { value, ..self }
    }

    /// The last four bytes, as a number.
    #[inline]
    pub(crate) fn low_word(self) -> u32 {
        self.value as u32
    }

    #[inline]
    pub(crate) fn block(self) -> Block {
        self.value.to_be_bytes()
    }

    /// Writes this block and the next ones, `n` in all, and returns them. `scratch` has
    /// room for them rounded up to four.
    #[inline]
    pub(crate) fn write(self, scratch: &mut [Block], n: usize) -> &mut [Block] {
        for (i, blocks) in scratch[..n.next_multiple_of(4)].chunks_mut(128).enumerate() {
            Backend::current().run(Count(self.plus(128 * i as u128), blocks));
        }
        &mut scratch[..n]
    }
}

/// Wraps whatever is added to a `u128` or taken from one. For AVR, LLVM inverts the carry if that turns out to be
/// a constant, so there it is hidden. `.ci/boards` looks for the faulty instructions.
#[inline(always)]
pub(crate) fn addend(n: u128) -> u128 {
    if cfg!(target_arch = "avr") { core::hint::black_box(n) } else { n }
}

/// Writes up to 128 counter blocks.
struct Count<'a>(Counter, &'a mut [Block]);

/// The same block in every piece. Going through memory, the load would wait for two smaller stores.
#[inline(always)]
fn splat<V: Vector>(cpu: V::Cpu, little_endian: u128) -> V {
    let (low, high) = (little_endian as u64, (little_endian >> 64) as u64);
    V::splat::<64>(cpu, low).zip::<64>(V::splat::<64>(cpu, high))[0]
}

impl Kernel for Count<'_> {
    type Output = ();

    /// The low seven bits carry at most once, so the bits above them have only two
    /// values. Every byte of a piece holds those seven bits, and the eighth chooses between the two.
    #[inline(always)]
    fn vector<V: Vector>(self, cpu: V::Cpu) {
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
        for (i, block) in self.1.iter_mut().enumerate() {
            *block = self.0.plus(i as u128).block();
        }
    }
}
