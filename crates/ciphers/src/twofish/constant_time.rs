//! The default keying, which keeps secrets out of every address and branch.

use super::feistel::{self, Subkeys};
use super::keying::{Keying, Sboxes};
use super::list::List;
use super::{BATCH, Block, bitslice, few, nibbles, planes, swar};
use crate::secret::{opaque, wipe};
use crate::simd::{Backend, Kernel, Tables, Vector};

/// Keying for [`Keyed`](super::Keyed) in which no address or branch depends on the key or the data.
/// It is the fastest wherever blocks can run in parallel.
#[derive(Clone)]
pub struct ConstantTime {
    backend: Backend,
    /// All that the portable back end needs.
    s: List,
    /// The S-boxes, divided by x²: a kilobyte that targets without vectors do without.
    tables: [Tables; cfg!(vectors) as usize],
    _fill: [u8; Tables::fill_len(size_of::<Backend>() + size_of::<List>())],
}
opaque!(ConstantTime);

impl Drop for ConstantTime {
    fn drop(&mut self) {
        wipe(&mut self.tables, Tables::ZERO);
    }
}

impl Keying for ConstantTime {}

impl ConstantTime {
    #[inline(always)]
    fn tables(&self) -> &Tables {
        &self.tables.as_slice()[0]
    }
}

impl Sboxes for ConstantTime {
    fn new(s: List) -> Self {
        let mut sboxes =
            Self { backend: Backend::current(), s, tables: [Tables::ZERO; _], _fill: [0; _] };
        sboxes.backend.run(Fill(&mut sboxes));
        sboxes
    }

    #[inline]
    fn has_wide_batches(&self) -> bool {
        self.backend.width() > 32
    }

    #[inline]
    fn crypt_block<const DECRYPT: bool>(&self, keys: Subkeys<'_>, block: &mut Block) {
        self.backend.run(One::<DECRYPT>(Work { sboxes: self, keys, data: block }));
    }

    fn crypt_blocks<const DECRYPT: bool>(&self, keys: Subkeys<'_>, blocks: &mut [Block]) {
        let batches = |data: &mut [Block]| {
            self.backend.run(Batches::<DECRYPT>(Work { sboxes: self, keys, data }))
        };
        let batch = self.backend.width();
        let (whole, tail) = blocks.split_at_mut(blocks.len() & !(batch - 1));
        if !whole.is_empty() {
            batches(whole);
        }
        if tail.is_empty()
            || self.backend.run(Few::<DECRYPT>(Work { sboxes: self, keys, data: &mut *tail }))
        {
            return;
        }
        let mut padded = [[0; 16]; BATCH];
        let padded = &mut padded[..batch];
        padded[..tail.len()].copy_from_slice(tail);
        batches(padded);
        tail.copy_from_slice(&padded[..tail.len()]);
        wipe(padded, [0; 16]);
    }
}

struct Fill<'a>(&'a mut ConstantTime);

impl Kernel for Fill<'_> {
    type Output = ();

    #[inline(always)]
    fn vector<V: Vector>(self, cpu: V::Cpu) {
        nibbles::fill_sboxes::<V>(cpu, &self.0.s, &mut self.0.tables.as_mut_slice()[0]);
    }

    fn portable(self) {}
}

struct Work<'a, Data: ?Sized> {
    sboxes: &'a ConstantTime,
    keys: Subkeys<'a>,
    data: &'a mut Data,
}

/// A single block, as the serial modes give them.
struct One<'a, const DECRYPT: bool>(Work<'a, Block>);

impl<const DECRYPT: bool> Kernel for One<'_, DECRYPT> {
    type Output = ();

    #[inline(always)]
    fn vector<V: Vector>(self, cpu: V::Cpu) {
        let Work { sboxes, keys, data } = self.0;
        few::crypt_one::<V, DECRYPT>(cpu, sboxes.tables(), keys, data);
    }

    fn portable(self) {
        let Work { sboxes, keys, data } = self.0;
        feistel::crypt_block::<DECRYPT>(&swar::Single(&sboxes.s), keys, data);
    }
}

/// Less than a batch. It is refused, with `false`, where padding it out to one would be quicker.
struct Few<'a, const DECRYPT: bool>(Work<'a, [Block]>);

impl<const DECRYPT: bool> Kernel for Few<'_, DECRYPT> {
    type Output = bool;

    #[inline(always)]
    fn vector<V: Vector>(self, cpu: V::Cpu) -> bool {
        let Work { sboxes, keys, data } = self.0;
        // On every back end, a batch takes about as long as an eighth of its blocks do here.
        if data.len() > V::BYTES / 8 {
            return false;
        }
        for blocks in data.chunks_mut(few::capacity::<V>()) {
            few::crypt::<V, DECRYPT>(cpu, sboxes.tables(), keys, blocks);
        }
        true
    }

    fn portable(self) -> bool {
        let Work { sboxes, keys, data } = self.0;
        if data.len() > 2 {
            return false;
        }
        data.iter_mut().for_each(|data| One::<DECRYPT>(Work { sboxes, keys, data }).portable());
        true
    }
}

/// Whole batches.
struct Batches<'a, const DECRYPT: bool>(Work<'a, [Block]>);

impl<const DECRYPT: bool> Kernel for Batches<'_, DECRYPT> {
    type Output = ();

    #[inline(always)]
    fn vector<V: Vector>(self, cpu: V::Cpu) {
        let Work { sboxes, keys, data } = self.0;
        for batch in data.chunks_exact_mut(V::BYTES) {
            planes::crypt_batch::<V, DECRYPT>(cpu, sboxes.tables(), keys, batch);
        }
    }

    fn portable(self) {
        let Work { sboxes, keys, data } = self.0;
        for batch in data.as_chunks_mut().0 {
            bitslice::crypt_batch::<DECRYPT>(&sboxes.s, keys, batch);
        }
    }
}
