//! The default keying, which keeps secrets out of every address and branch.

use super::feistel::{self, Subkeys};
use super::keyed::{Keying, Sboxes};
use super::schedule::List;
use super::shuffle::{self, Rows};
use super::{BATCH, Block, bitslice, swar};
use crate::secret::{opaque, wipe};
use crate::simd::{Backend, HAS_VECTORS, Kernel, Vector};

/// A batch costs about as much as this many single blocks, so longer tails are padded out to one.
const SHORT_TAIL: usize = 2;

/// Keying for [`Keyed`](super::Keyed) in which no address or branch depends on the key or the data.
/// It is the fastest wherever blocks can run in parallel.
#[derive(Clone)]
pub struct ConstantTime {
    backend: Backend,
    /// All that the portable back end needs.
    s: List,
    /// A kilobyte that targets without vectors do without.
    rows: [Rows; HAS_VECTORS as usize],
}
opaque!(ConstantTime);

impl Drop for ConstantTime {
    fn drop(&mut self) {
        wipe(&mut self.rows, Rows::ZERO);
    }
}

impl Keying for ConstantTime {}

impl Sboxes for ConstantTime {
    fn new(s: List) -> Self {
        let mut sboxes = Self { backend: Backend::current(), s, rows: [Rows::ZERO; _] };
        sboxes.backend.run(Fill(&mut sboxes));
        sboxes
    }

    #[inline]
    fn crypt_block<const DECRYPT: bool>(&self, keys: Subkeys<'_>, block: &mut Block) {
        self.backend.run(Crypt::<_, DECRYPT> { sboxes: self, keys, data: block });
    }

    fn crypt_blocks<const DECRYPT: bool>(&self, keys: Subkeys<'_>, blocks: &mut [Block]) {
        let run = |data: &mut [Block; BATCH]| {
            self.backend.run(Crypt::<_, DECRYPT> { sboxes: self, keys, data })
        };
        let (batches, tail) = blocks.as_chunks_mut();
        batches.iter_mut().for_each(run);
        if tail.len() <= SHORT_TAIL {
            tail.iter_mut().for_each(|block| self.crypt_block::<DECRYPT>(keys, block));
        } else {
            let mut padded = [[0; 16]; BATCH];
            padded[..tail.len()].copy_from_slice(tail);
            run(&mut padded);
            tail.copy_from_slice(&padded[..tail.len()]);
            wipe(&mut padded, [0; 16]);
        }
    }
}

struct Fill<'a>(&'a mut ConstantTime);

impl Kernel for Fill<'_> {
    type Output = ();

    #[inline(always)]
    fn vector<V: Vector>(self, cpu: V::Cpu) {
        shuffle::fill_rows::<V>(cpu, &self.0.s, &mut self.0.rows.as_mut_slice()[0]);
    }

    fn portable(self) {}
}

struct Crypt<'a, Data, const DECRYPT: bool> {
    sboxes: &'a ConstantTime,
    keys: Subkeys<'a>,
    data: &'a mut Data,
}

impl<const DECRYPT: bool> Kernel for Crypt<'_, Block, DECRYPT> {
    type Output = ();

    #[inline(always)]
    fn vector<V: Vector>(self, cpu: V::Cpu) {
        shuffle::crypt_block::<V, DECRYPT>(
            cpu,
            &self.sboxes.rows.as_slice()[0],
            self.keys,
            self.data,
        );
    }

    fn portable(self) {
        feistel::crypt_block::<DECRYPT>(&swar::Single(&self.sboxes.s), self.keys, self.data);
    }
}

impl<const DECRYPT: bool> Kernel for Crypt<'_, [Block; BATCH], DECRYPT> {
    type Output = ();

    #[inline(always)]
    fn vector<V: Vector>(self, cpu: V::Cpu) {
        shuffle::crypt_batch::<V, DECRYPT>(
            cpu,
            &self.sboxes.rows.as_slice()[0],
            self.keys,
            self.data,
        );
    }

    fn portable(self) {
        bitslice::crypt_batch::<DECRYPT>(&self.sboxes.s, self.keys, self.data);
    }
}
