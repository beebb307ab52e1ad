//! GHASH by `vpclmulqdq` on 256 or 512 bits.
//!
//! GHASH numbers a block's bits from the left. With the block's bytes reversed, and the key multiplied
//! by x once, it becomes POLYVAL, whose order suits the instruction (RFC 8452, appendix A). A product
//! there is a·b·x⁻¹²⁸ modulo x¹²⁸ + x¹²⁷ + x¹²⁶ + x¹²¹ + 1.

use super::carryless::{Carryless, Multiplier, Work};
use crate::secret::wipe;
use crate::simd::{Backend, WIDEST};
use crate::table;

type Block = [u8; 16];

/// The vectors between two reductions.
const STRIDE: usize = 16;

/// The blocks in a stride of the widest vectors.
const POWERS: usize = STRIDE * WIDEST / 16;

/// The terms x¹²⁷, x¹²⁶ and x¹²¹ of the modulus, as the high half of a block.
const MODULUS: u64 = 0xc2 << 56;

/// The powers of a GHASH key, in falling order down to the first. Those that the CPU's
/// [`Multiplier`] does not need stay zero.
#[derive(Clone)]
pub(crate) struct Powers {
    powers: [Block; POWERS],
    multiplier: Option<Multiplier>,
    /// Fills the block that `multiplier` begins. As padding, these bytes would keep whatever was on
    /// the stack during key set-up, and would not be wiped.
    _fill: [u8; 15],
}

impl Drop for Powers {
    fn drop(&mut self) {
        if self.multiplier.is_some() {
            wipe(&mut self.powers, [0; 16]);
        }
    }
}

impl Powers {
    #[inline]
    pub(crate) fn new(backend: Backend, key: &Block) -> Self {
        let multiplier = Multiplier::of(backend);
        let mut this = Self { powers: [[0; 16]; _], multiplier, _fill: [0; _] };
        if let Some(multiplier) = multiplier {
            let key = u128::from_be_bytes(*key);
            let overflow = (key as i128 >> 127) as u128 & (u128::from(MODULUS) << 64 | 1);
            this.powers[POWERS - 1] = (key << 1 ^ overflow).to_le_bytes();
            multiplier.run(Raise(&mut this.powers));
        }
        this
    }

    /// Takes `blocks` into `hash`, which is the GHASH so far as a big-endian number. Without a
    /// [`Multiplier`] it does nothing, and returns `false`.
    #[inline]
    pub(crate) fn try_update(&self, hash: &mut u128, blocks: &[Block]) -> bool {
        let update = Update { powers: &self.powers, hash, blocks };
        self.multiplier.map(|multiplier| multiplier.run(update)).is_some()
    }
}

#[inline(always)]
fn swap_halves<V: Carryless>(x: V) -> V {
    x.shuffle(V::broadcast(x.cpu(), &const { table!(i in 16, 0 => i as u8 ^ 8) }))
}

#[inline(always)]
fn reverse_bytes<V: Carryless>(x: V) -> V {
    x.shuffle(V::broadcast(x.cpu(), &const { table!(i in 16, 0 => 15 - i as u8) }))
}

/// In each piece, a sum of 256-bit products, as the three parts of Karatsuba's method.
#[derive(Clone, Copy)]
struct Products<V> {
    low: V,
    /// The product of the sums of the halves.
    mixed: V,
    high: V,
}

impl<V: Carryless> Products<V> {
    #[inline(always)]
    fn of(a: V, b: V) -> Self {
        let mixed = a.xor(swap_halves(a)).multiply::<0x00>(b.xor(swap_halves(b)));
        Self { low: a.multiply::<0x00>(b), mixed, high: a.multiply::<0x11>(b) }
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self {
            low: self.low.xor(other.low),
            mixed: self.mixed.xor(other.mixed),
            high: self.high.xor(other.high),
        }
    }

    /// Montgomery's reduction. Each step adds the multiple of the modulus that clears the lowest 64
    /// bits, and drops them.
    #[inline(always)]
    fn reduce(self) -> V {
        let (mut sum, modulus) = (self.low, V::splat::<64>(self.low.cpu(), MODULUS));
        for next in [self.mixed.xor3(self.low, self.high), self.high] {
            sum = next.xor3(swap_halves(sum), sum.multiply::<0x00>(modulus));
        }
        sum
    }
}

/// Fills in the powers before the last entry. Multiplying all that are known by the highest doubles
/// their number.
struct Raise<'a>(&'a mut [Block; POWERS]);

impl Work for Raise<'_> {
    #[inline(always)]
    fn run<V: Carryless>(self, cpu: V::Cpu) {
        for step in 0..(STRIDE * V::PIECES).ilog2() {
            let (new, known) = self.0[POWERS - (2 << step)..].split_at_mut(1 << step);
            let highest = V::broadcast(cpu, &known[0]);
            for (new, known) in new.chunks_mut(V::PIECES).zip(known.chunks(V::PIECES)) {
                Products::of(V::load_some(cpu, known), highest).reduce().store_some(new);
            }
        }
    }
}

struct Update<'a> {
    powers: &'a [Block; POWERS],
    hash: &'a mut u128,
    blocks: &'a [Block],
}

impl Work for Update<'_> {
    #[inline(always)]
    fn run<V: Carryless>(self, cpu: V::Cpu) {
        let mut sum = V::from_number(cpu, *self.hash);
        for blocks in self.blocks.chunks(STRIDE * V::PIECES) {
            // Of n blocks, the first is multiplied by the nth power. The hash so far goes in with it.
            let powers = &self.powers[POWERS - blocks.len()..];
            let first = reverse_bytes(V::load_some(cpu, blocks)).xor(sum);
            let first = Products::of(first, V::load_some(cpu, powers));
            let rest = blocks.len().min(V::PIECES)..;
            let mut blocks = blocks[rest.clone()].chunks_exact(V::PIECES);
            let mut powers = powers[rest].chunks_exact(V::PIECES);
            let (last, last_powers) = (blocks.remainder(), powers.remainder());
            let zero = V::splat::<64>(cpu, 0);
            let mut products = Products { low: zero, mixed: zero, high: zero };
            for (blocks, powers) in (&mut blocks).zip(&mut powers) {
                let blocks = reverse_bytes(V::load(cpu, blocks.as_flattened()));
                products = products.plus(Products::of(blocks, V::load(cpu, powers.as_flattened())));
            }
            if !last.is_empty() {
                let last = reverse_bytes(V::load_some(cpu, last));
                products = products.plus(Products::of(last, V::load_some(cpu, last_powers)));
            }
            // The first product waits for the previous reduction, so it joins the others last.
            sum = products.plus(first).reduce().sum_of_pieces();
        }
        *self.hash = sum.to_number();
    }
}
