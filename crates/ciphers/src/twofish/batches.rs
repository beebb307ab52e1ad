//! Blocks on their way into a vector back end's batches, through the rounds, and out again.

use super::feistel::{self, Subkeys};
use super::planes::{Words, second_g};
use super::short_cut::{self, Shared};
use super::stagger::{self, State};
use super::{BATCH, Block};
use crate::counter::Counter;
use crate::secret::wipe;
use crate::simd::{Lanes, MOST_IN_FLIGHT, Packed, Tables, Vector, WIDEST, transpose};
use crate::table;

/// One or more batches of blocks. A batch has as many blocks as a vector has bytes.
pub(super) struct Batches<'a> {
    /// The caller's whole batches.
    whole: &'a mut [Block],
    /// Nothing, or a copy of the caller's last blocks, padded to a batch.
    last: &'a mut [Block],
}

impl Batches<'_> {
    #[inline(always)]
    pub(super) fn count(&self, size: usize) -> usize {
        (self.whole.len() + self.last.len()) / size
    }

    #[inline(always)]
    pub(super) fn get(&mut self, size: usize, at: usize) -> &mut [Block] {
        match self.whole.get_mut(at * size..(at + 1) * size) {
            Some(batch) => batch,
            None => &mut self.last[..size],
        }
    }
}

/// Gives `work` all of `data`, if there is any, in batches of `size` blocks. That is a power of two.
#[inline(always)]
pub(super) fn padded(size: usize, data: &mut [u8], work: impl FnOnce(Batches<'_>)) {
    if data.is_empty() {
        return;
    }
    let (whole, tail) = data.split_at_mut(data.len() & !(16 * size - 1));
    let (whole, _) = whole.as_chunks_mut();
    if tail.is_empty() {
        return work(Batches { whole, last: &mut [] });
    }
    let mut last = [[0; 16]; BATCH];
    let last = &mut last[..size];
    last.as_flattened_mut()[..tail.len()].copy_from_slice(tail);
    work(Batches { whole, last });
    tail.copy_from_slice(&last.as_flattened()[..tail.len()]);
    wipe(last, [0; 16]);
}

/// Encrypts or decrypts each block.
#[inline(always)]
pub(super) fn crypt<V: Vector, const DECRYPT: bool>(
    cpu: V::Cpu,
    sboxes: &Tables,
    keys: Subkeys<'_>,
    batches: Batches<'_>,
) {
    run::<V, DECRYPT, false>(
        cpu,
        sboxes,
        keys,
        batches,
        #[inline(always)]
        |_, blocks| keys.enter::<_, DECRYPT>(load(cpu, blocks)),
    );
}

/// XORs the blocks with the encryptions of `counter` and those after it.
#[inline(always)]
pub(super) fn apply_counter<V: Vector>(
    cpu: V::Cpu,
    sboxes: &Tables,
    keys: Subkeys<'_>,
    counter: Counter,
    batches: Batches<'_>,
) {
    const BIG_ENDIAN: [u8; 16] = table!(i in 16, 0 => i as u8 ^ 3);
    const TOP_BYTES: [u8; 16] = table!(i in 16, 0 => i as u8 | 3);

    let [clear, set] = shared::<V>(cpu, sboxes, keys, counter);
    // The number of the block in each lane of a batch's first vector, in the order of `load`.
    let places: [[u8; 4]; WIDEST / 4] =
        const { table!(i in WIDEST / 4, [0; 4] => [(i % 4 * V::PIECES + i / 4) as u8, 0, 0, 0]) };
    let places = Packed::<V, 32>(V::load(cpu, places.as_flattened()));
    let first = places.add(places.splat(counter.low_word().into()));
    run::<V, false, true>(
        cpu,
        sboxes,
        Subkeys { rounds: &keys.rounds[short_cut::ROUNDS..], ..keys },
        batches,
        #[inline(always)]
        |at, _| {
            let (mut last, mut top) = ([first; 4], [first.0; 4]);
            for i in 0..4 {
                let low = first.add(first.splat((at * V::BYTES + i * V::BYTES / 4) as u64)).0;
                last[i] = Packed(low.shuffle(V::broadcast(cpu, &BIG_ENDIAN)));
                top[i] = low.shuffle(V::broadcast(cpu, &TOP_BYTES));
            }
            let shared = Shared::choose(
                &set,
                &clear,
                #[inline(always)]
                |set, clear| {
                    let mut words = [set; 4];
                    for i in 0..4 {
                        words[i] = Packed(top[i].select(set.0, clear.0));
                    }
                    words
                },
            );
            shared.two_rounds(
                keys,
                last,
                #[inline(always)]
                |r1| second_g(sboxes, r1),
            )
        },
    );
}

/// What the counters share, in every lane, for each of their two [prefixes](short_cut::prefixes).
/// The routine for a few blocks takes both at once, in the first two lanes.
#[inline(always)]
fn shared<V: Vector>(
    cpu: V::Cpu,
    sboxes: &Tables,
    keys: Subkeys<'_>,
    counter: Counter,
) -> [Shared<Packed<V, 32>>; 2] {
    let [clear, set] = short_cut::prefixes(counter);
    let mut words = [Packed::<V, 32>(V::splat::<8>(cpu, 0)); 3];
    for i in 0..3 {
        words[i] = Packed(V::splat::<64>(cpu, u64::from(clear[i]) | u64::from(set[i]) << 32));
    }
    let both = Shared::new(sboxes, keys, words);
    let mut each = [both; 2];
    for (lane, each) in (0..).zip(&mut each) {
        let from_lane = V::splat::<32>(cpu, 0x0302_0100 + lane * 0x0404_0404);
        *each = Shared::choose(
            &both,
            &both,
            #[inline(always)]
            |word, _| Packed(word.0.shuffle(from_lane)),
        );
    }
    each
}

/// Takes batches from `start`, which is given each one's number and blocks, through the rounds of `keys`.
/// The output replaces the blocks, or if `XOR` is XORed into them.
#[inline(always)]
fn run<V: Vector, const DECRYPT: bool, const XOR: bool>(
    cpu: V::Cpu,
    sboxes: &Tables,
    keys: Subkeys<'_>,
    mut batches: Batches<'_>,
    start: impl Fn(usize, &[Block]) -> State<V>,
) {
    const { assert!(V::IN_FLIGHT <= MOST_IN_FLIGHT && V::IN_FLIGHT != 2) };
    let count = batches.count(V::BYTES);
    if V::IN_FLIGHT == 1 || count == 1 {
        for at in 0..count {
            let blocks = batches.get(V::BYTES, at);
            let state = feistel::rounds::<_, DECRYPT>(sboxes, keys.rounds, start(at, blocks));
            store::<V, XOR>(keys.leave::<_, DECRYPT>(state), blocks);
        }
        return;
    }
    let zero = [[Packed(V::splat::<8>(cpu, 0)); 4]; 4];
    let (mut room, mut done) = ([zero; MOST_IN_FLIGHT], 0);
    while done < count {
        // The last two flights share what is left, so that no batch goes alone.
        let left = count - done;
        let n = if left <= V::IN_FLIGHT { left } else { V::IN_FLIGHT.min(left.div_ceil(2)) };
        let states = &mut room[..n];
        for (at, state) in (done..).zip(&mut *states) {
            *state = start(at, batches.get(V::BYTES, at));
        }
        stagger::rounds::<V, DECRYPT>(sboxes, keys.rounds, states);
        for (at, &state) in (done..).zip(&*states) {
            store::<V, XOR>(keys.leave::<_, DECRYPT>(state), batches.get(V::BYTES, at));
        }
        done += n;
    }
    for state in &mut room[..count.min(V::IN_FLIGHT)] {
        wipe(core::slice::from_mut(state), zero);
    }
}

#[inline(always)]
fn load<V: Vector>(cpu: V::Cpu, blocks: &[Block]) -> [Words<V>; 4] {
    let (bytes, zero) = (blocks[..V::BYTES].as_flattened(), V::splat::<8>(cpu, 0));
    let mut words = [[Packed(zero); 4]; 4];
    for group in 0..4 {
        let mut vectors = [zero; 4];
        for i in 0..4 {
            vectors[i] = V::load(cpu, &bytes[(4 * group + i) * V::BYTES..]);
        }
        vectors = transpose::<V, 32, 4>(vectors);
        for i in 0..4 {
            words[i][group] = Packed(vectors[i]);
        }
    }
    words
}

#[inline(always)]
fn store<V: Vector, const XOR: bool>(w: [Words<V>; 4], blocks: &mut [Block]) {
    let bytes = blocks[..V::BYTES].as_flattened_mut();
    for group in 0..4 {
        let vectors =
            transpose::<V, 32, 4>([w[0][group].0, w[1][group].0, w[2][group].0, w[3][group].0]);
        for (i, vector) in vectors.into_iter().enumerate() {
            let bytes = &mut bytes[(4 * group + i) * V::BYTES..];
            if XOR { vector.xor(V::load(vector.cpu(), bytes)) } else { vector }.store(bytes);
        }
    }
}
