//! §4.3: the key schedule. It runs in constant time whatever the keying option.

use zeroize::Zeroizing;

use super::constants::{RS, RS_POLYNOMIAL};
use super::list::List;
use super::{nibbles, swar};
use crate::Error;
use crate::secret::wipe;
use crate::simd::{Backend, Kernel, Vector};

/// The key M, extended with zeros to 8k bytes.
pub(super) struct Key {
    bytes: Zeroizing<[u8; 32]>,
    k: usize,
}

impl Key {
    /// §4.3.1.
    pub(super) fn extend(key: &[u8]) -> Result<Self, Error> {
        Error::check((1..=32).contains(&key.len()), "key length", "1 to 32 bytes", key.len())?;
        let mut bytes = Zeroizing::new([0; 32]);
        bytes[..key.len()].copy_from_slice(key);
        Ok(Self { bytes, k: key.len().div_ceil(8).max(2) })
    }

    pub(super) fn bytes(&mut self) -> &mut [u8] {
        &mut self.bytes[..8 * self.k]
    }

    /// The list S, which holds the RS products in reverse order.
    pub(super) fn sbox_key(&self) -> List {
        List::new(self.k, |i| rs(self.bytes.as_chunks().0[self.k - 1 - i]))
    }

    /// §4.3.4: passes i and the pair K_{2i}, K_{2i+1} to `keep`, for each i below `count`.
    pub(super) fn expand(
        &self,
        backend: Backend,
        count: usize,
        mut keep: impl FnMut(usize, [u32; 2]),
    ) {
        let (m, _) = self.bytes.as_chunks();
        let (even, odd) = (List::new(self.k, |i| m[2 * i]), List::new(self.k, |i| m[2 * i + 1]));
        let mut ab = [[0; 4]; 64];
        for first in (0..count).step_by(32) {
            let count = (count - first).min(32);
            backend.run(Expand { lists: [&even, &odd], first, count, ab: &mut ab });
            for (i, &[a, b]) in ab.as_chunks().0[..count].iter().enumerate() {
                keep(first + i, subkey_pair(u32::from_le_bytes(a), u32::from_le_bytes(b)));
            }
        }
        wipe(&mut ab, [0; 4]);
    }
}

/// §4.3.4: K_{2i} and K_{2i+1}, from h(2iρ, M_e) and h((2i + 1)ρ, M_o).
#[inline(always)]
pub(super) fn subkey_pair(a: u32, b: u32) -> [u32; 2] {
    let b = b.rotate_left(8);
    let sum = a.wrapping_add(b);
    [sum, sum.wrapping_add(b).rotate_left(9)]
}

/// Computes h(2iρ, M_e) and h((2i + 1)ρ, M_o), in turn, for up to 32 values of i.
struct Expand<'a> {
    lists: [&'a List; 2],
    first: usize,
    count: usize,
    ab: &'a mut [[u8; 4]; 64],
}

impl Kernel for Expand<'_> {
    type Output = ();

    #[inline(always)]
    fn vector<V: Vector>(self, cpu: V::Cpu) {
        for at in (0..2 * self.count).step_by(V::BYTES) {
            let (first, out) = (2 * self.first + at, &mut self.ab[at..]);
            nibbles::h_of_repeated_bytes::<V>(cpu, first, self.lists, out);
        }
    }

    fn portable(self) {
        const RHO: u32 = 0x0101_0101;
        for i in 0..self.count {
            let x = 2 * (self.first + i) as u32 * RHO;
            self.ab.as_chunks_mut().0[i] = swar::h([x, x + RHO], self.lists).map(u32::to_le_bytes);
        }
    }
}

/// Multiplies eight key bytes by the RS matrix: all columns at once, a bit of the entries at a time.
fn rs(m: [u8; 8]) -> [u8; 4] {
    let mut m = u64::from_be_bytes(m);
    let mut products = [0; 4];
    for bit in 0..8 {
        for (product, row) in products.iter_mut().zip(RS) {
            *product ^= m & ((row >> bit & swar::BYTES) * 0xff);
        }
        m = swar::times_x(m, RS_POLYNOMIAL);
    }
    products.map(|product| product.to_le_bytes().into_iter().fold(0, |sum, byte| sum ^ byte))
}
