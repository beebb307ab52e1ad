//! Two 16-byte registers as one vector.
//!
//! The kernels are laid out for vectors of 32 bytes or more. A pair also gives a narrow back end two
//! independent instructions wherever the kernel has one.

use super::{Tables, Vector};

#[derive(Clone, Copy)]
pub(super) struct Pair<V>(V, V);

impl<V: Vector> Vector for Pair<V> {
    type Cpu = V::Cpu;

    const PIECES: usize = 2;
    const CHAINS: usize = V::CHAINS.div_ceil(2);

    #[inline(always)]
    fn cpu(self) -> V::Cpu {
        self.0.cpu()
    }

    #[inline(always)]
    fn load(cpu: V::Cpu, bytes: &[u8]) -> Self {
        Self(V::load(cpu, bytes), V::load(cpu, &bytes[16..]))
    }

    #[inline(always)]
    fn load_pieces<'a>(cpu: V::Cpu, piece: impl Fn(usize) -> &'a [u8; 16]) -> Self {
        Self(V::load(cpu, piece(0)), V::load(cpu, piece(1)))
    }

    #[inline(always)]
    fn broadcast(cpu: V::Cpu, piece: &[u8; 16]) -> Self {
        Self(V::load(cpu, piece), V::load(cpu, piece))
    }

    #[inline(always)]
    fn splat<const BITS: u32>(cpu: V::Cpu, word: u64) -> Self {
        Self(V::splat::<BITS>(cpu, word), V::splat::<BITS>(cpu, word))
    }

    #[inline(always)]
    fn store(self, bytes: &mut [u8]) {
        self.0.store(bytes);
        self.1.store(&mut bytes[16..]);
    }

    #[inline(always)]
    fn store_piece(self, i: usize, piece: &mut [u8; 16]) {
        if i == 0 { self.0 } else { self.1 }.store(piece);
    }

    #[inline(always)]
    fn pinned(self) -> Self {
        Self(self.0.pinned(), self.1.pinned())
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        Self(self.0.xor(other.0), self.1.xor(other.1))
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        Self(self.0.and(other.0), self.1.and(other.1))
    }

    #[inline(always)]
    fn add<const BITS: u32>(self, other: Self) -> Self {
        Self(self.0.add::<BITS>(other.0), self.1.add::<BITS>(other.1))
    }

    #[inline(always)]
    fn rotate_left<const BITS: u32>(self, n: u32) -> Self {
        Self(self.0.rotate_left::<BITS>(n), self.1.rotate_left::<BITS>(n))
    }

    #[inline(always)]
    fn high_nibbles(self) -> Self {
        Self(self.0.high_nibbles(), self.1.high_nibbles())
    }

    #[inline(always)]
    fn select(self, set: Self, clear: Self) -> Self {
        Self(self.0.select(set.0, clear.0), self.1.select(set.1, clear.1))
    }

    #[inline(always)]
    fn zip<const BITS: u32>(self, other: Self) -> [Self; 2] {
        let (low, high) = (self.0.zip::<BITS>(other.0), self.1.zip::<BITS>(other.1));
        [Self(low[0], high[0]), Self(low[1], high[1])]
    }

    #[inline(always)]
    fn unzip_pieces(self, other: Self) -> [Self; 2] {
        [Self(self.0, other.0), Self(self.1, other.1)]
    }

    #[inline(always)]
    fn shuffle(self, indices: Self) -> Self {
        Self(self.0.shuffle(indices.0), self.1.shuffle(indices.1))
    }

    #[inline(always)]
    fn set_table(tables: &mut Tables, j: usize, rows: &[[u8; 16]; 16]) {
        V::set_table(tables, j, rows);
    }

    #[inline(always)]
    fn lookup<const N: usize>(mut x: [Self; N], tables: &Tables, j: usize) -> [Self; N] {
        let (mut first, mut second) = ([x[0].0; N], [x[0].1; N]);
        for i in 0..N {
            Self(first[i], second[i]) = x[i];
        }
        (first, second) = (V::lookup(first, tables, j), V::lookup(second, tables, j));
        for i in 0..N {
            x[i] = Self(first[i], second[i]);
        }
        x
    }

    #[inline(always)]
    fn lookup_mixed(self, tables: &Tables, positions: &[u64; 4]) -> Self {
        let entries = self.0.lookup_mixed(tables, positions);
        Self(entries, entries)
    }
}
