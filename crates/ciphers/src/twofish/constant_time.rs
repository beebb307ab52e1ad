//! The default keying, which keeps secrets out of every address and branch.

use super::batches::{self, Batches};
use super::feistel::{self, Subkeys};
use super::keying::{Keying, Sboxes};
use super::list::List;
use super::{Block, bitslice, few, nibbles, short_cut, swar};
use crate::counter::Counter;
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

    /// How many of `blocks` blocks are best taken in batches. The rest are too few to repay one more.
    #[inline]
    fn in_batches(&self, blocks: usize) -> usize {
        let batch = self.backend.width();
        // On every vector back end, a batch takes about as long as an eighth of its blocks do alone.
        let few = if matches!(self.backend, Backend::Portable) { 2 } else { batch / 8 };
        let tail = blocks & (batch - 1);
        if tail <= few { blocks - tail } else { blocks }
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
        let (many, few) = blocks.split_at_mut(self.in_batches(blocks.len()));
        batches::padded(self.backend.width(), many.as_flattened_mut(), |data| {
            self.backend.run(Many::<DECRYPT>(Work { sboxes: self, keys, data }));
        });
        if !few.is_empty() {
            self.backend.run(Few::<DECRYPT>(Work { sboxes: self, keys, data: few }));
        }
    }

    fn apply_counter(&self, keys: Subkeys<'_>, mut counter: Counter, data: &mut [u8]) -> usize {
        if keys.rounds.len() < short_cut::ROUNDS {
            return 0;
        }
        let taken = data.len().min(16 * self.in_batches(data.len().div_ceil(16)));
        for span in data[..taken].chunks_mut(16 * short_cut::SPAN) {
            batches::padded(self.backend.width(), span, |data| {
                self.backend.run(Counting(Work { sboxes: self, keys, data }, counter));
            });
            counter = counter.plus(short_cut::SPAN as u128);
        }
        taken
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

struct Work<'a, Data> {
    sboxes: &'a ConstantTime,
    keys: Subkeys<'a>,
    data: Data,
}

/// A single block, as the serial modes give them.
struct One<'a, const DECRYPT: bool>(Work<'a, &'a mut Block>);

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

/// Too few blocks for a batch.
struct Few<'a, const DECRYPT: bool>(Work<'a, &'a mut [Block]>);

impl<const DECRYPT: bool> Kernel for Few<'_, DECRYPT> {
    type Output = ();

    #[inline(always)]
    fn vector<V: Vector>(self, cpu: V::Cpu) {
        let Work { sboxes, keys, data } = self.0;
        for blocks in data.chunks_mut(few::capacity::<V>()) {
            few::crypt::<V, DECRYPT>(cpu, sboxes.tables(), keys, blocks);
        }
    }

    fn portable(self) {
        let Work { sboxes, keys, data } = self.0;
        data.iter_mut().for_each(|data| One::<DECRYPT>(Work { sboxes, keys, data }).portable());
    }
}

/// Blocks in batches.
struct Many<'a, const DECRYPT: bool>(Work<'a, Batches<'a>>);

impl<const DECRYPT: bool> Kernel for Many<'_, DECRYPT> {
    type Output = ();

    #[inline(always)]
    fn vector<V: Vector>(self, cpu: V::Cpu) {
        let Work { sboxes, keys, data } = self.0;
        batches::crypt::<V, DECRYPT>(cpu, sboxes.tables(), keys, data);
    }

    fn portable(self) {
        let Work { sboxes, keys, data } = self.0;
        bitslice::crypt::<DECRYPT>(&sboxes.s, keys, data);
    }
}

/// Text in batches, and the counter of its first block.
struct Counting<'a>(Work<'a, Batches<'a>>, Counter);

impl Kernel for Counting<'_> {
    type Output = ();

    #[inline(always)]
    fn vector<V: Vector>(self, cpu: V::Cpu) {
        let Work { sboxes, keys, data } = self.0;
        batches::apply_counter::<V>(cpu, sboxes.tables(), keys, self.1, data);
    }

    fn portable(self) {
        let Work { sboxes, keys, data } = self.0;
        bitslice::apply_counter(&sboxes.s, keys, self.1, data);
    }
}
