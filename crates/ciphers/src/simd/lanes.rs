//! Add, rotate and XOR over one word or many, so that one round function serves both.

use zeroize::DefaultIsZeroes;

use super::Vector;

/// One or more independent words.
pub(crate) trait Lanes: Copy {
    /// The low bits of `word` in every lane. `self` only proves that such lanes can be made.
    fn splat(self, word: u64) -> Self;
    /// Wrapping.
    fn add(self, other: Self) -> Self;
    /// A sum that the optimiser may not regroup with those around it. Left to itself, it repeats
    /// additions and moves constants to the end, where they cost a step of their own.
    fn add_here(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    /// See [`Vector::xor3`].
    #[inline(always)]
    fn xor3(self, second: Self, third: Self) -> Self {
        self.xor(second).xor(third)
    }
    fn rotl(self, n: u32) -> Self;
    /// The same value, hidden from the optimiser where it would reorder a sequence into a slower one.
    #[inline(always)]
    fn pinned(self) -> Self {
        self
    }
}

/// A single word.
pub(crate) trait Word: Lanes + DefaultIsZeroes + Send + Sync {
    const BYTES: usize;

    /// Reads `BYTES` bytes, little-endian.
    fn read(bytes: &[u8]) -> Self;
    /// Writes `BYTES` bytes, little-endian.
    fn write(self, bytes: &mut [u8]);
    fn widen(self) -> u64;
}

macro_rules! words {
    ($($word:ty),*) => {$(
        impl Lanes for $word {
            #[inline(always)]
            fn splat(self, word: u64) -> Self {
                word as Self
            }
            #[inline(always)]
            fn add(self, other: Self) -> Self {
                self.wrapping_add(other)
            }
            #[inline(always)]
            fn add_here(self, other: Self) -> Self {
                self.wrapping_add(other).pinned()
            }
            #[inline(always)]
            fn xor(self, other: Self) -> Self {
                self ^ other
            }
            #[inline(always)]
            fn rotl(self, n: u32) -> Self {
                self.rotate_left(n)
            }
            #[inline(always)]
            fn pinned(self) -> Self {
                // Only x86-64 has been tuned with hints to the optimiser.
                #[cfg(all(target_arch = "x86_64", vectors, not(miri)))]
                return super::x86::Pin::pin(self);
                #[cfg(not(all(target_arch = "x86_64", vectors, not(miri))))]
                self
            }
        }

        impl Word for $word {
            const BYTES: usize = size_of::<Self>();

            #[inline(always)]
            fn read(bytes: &[u8]) -> Self {
                let mut word = [0; Self::BYTES];
                word.copy_from_slice(&bytes[..Self::BYTES]);
                Self::from_le_bytes(word)
            }
            #[inline(always)]
            fn write(self, bytes: &mut [u8]) {
                bytes[..Self::BYTES].copy_from_slice(&self.to_le_bytes());
            }
            #[inline(always)]
            fn widen(self) -> u64 {
                self.into()
            }
        }
    )*};
}
words!(u16, u32, u64);

/// A vector seen as words of `BITS` bits.
#[derive(Clone, Copy)]
pub(crate) struct Packed<V, const BITS: u32>(pub(crate) V);

impl<V: Vector, const BITS: u32> Lanes for Packed<V, BITS> {
    #[inline(always)]
    fn splat(self, word: u64) -> Self {
        Self(V::splat::<BITS>(self.0.cpu(), word))
    }
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0.add::<BITS>(other.0))
    }
    #[inline(always)]
    fn add_here(self, other: Self) -> Self {
        Self(self.add(other).0.pinned())
    }
    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        Self(self.0.xor(other.0))
    }
    #[inline(always)]
    fn xor3(self, second: Self, third: Self) -> Self {
        Self(self.0.xor3(second.0, third.0))
    }
    #[inline(always)]
    fn rotl(self, n: u32) -> Self {
        Self(self.0.rotate_left::<BITS>(n))
    }
}

// Plain loops, because `map` and `from_fn` may be left out of line, without the CPU features.
#[allow(clippy::needless_range_loop)]
impl<L: Lanes, const N: usize> Lanes for [L; N] {
    #[inline(always)]
    fn splat(self, word: u64) -> Self {
        [self[0].splat(word); N]
    }
    #[inline(always)]
    fn add(mut self, other: Self) -> Self {
        for i in 0..N {
            self[i] = self[i].add(other[i]);
        }
        self
    }
    #[inline(always)]
    fn add_here(mut self, other: Self) -> Self {
        for i in 0..N {
            self[i] = self[i].add_here(other[i]);
        }
        self
    }
    #[inline(always)]
    fn xor(mut self, other: Self) -> Self {
        for i in 0..N {
            self[i] = self[i].xor(other[i]);
        }
        self
    }
    #[inline(always)]
    fn rotl(mut self, n: u32) -> Self {
        for i in 0..N {
            self[i] = self[i].rotl(n);
        }
        self
    }
}
