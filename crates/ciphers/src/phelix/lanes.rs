//! Messages in the lanes of vectors: how their states and their words get there and back.

use core::cell::Cell;
use core::hint::black_box;

use super::message::Stream;
use super::state::{self, GROUP, Window};
use crate::secret::opaque;
use crate::simd::{Kernel, Lanes, MOST_SETS, Packed, Vector, WIDEST, transpose};

/// The most lanes in a vector, on any back end of this target.
const SET: usize = WIDEST / 4;

/// The most messages that any back end of this target runs side by side.
pub(super) const LANES: usize = MOST_SETS * SET;

/// One message of a batch. Each may have its own key and any length.
pub struct Message<'a> {
    pub(super) stream: Stream,
    pub(super) data: &'a mut [u8],
}
opaque!(Message<'a>);

impl Message<'_> {
    pub(super) fn groups_left(&self) -> usize {
        self.stream.state.groups_in(self.data.len() - self.stream.len as usize)
    }

    /// Takes the message on to byte `end`, alone.
    pub(super) fn advance_to<const DECRYPT: bool>(&mut self, end: usize) {
        let rest = &mut self.data[self.stream.len as usize..end];
        self.stream.apply::<DECRYPT>(rest).expect("a slice is shorter than 2^64 bytes");
    }
}

/// A place in an array of messages. The kernels are given only full ones.
pub(super) type Slot<'a, 'b> = Option<&'a mut Message<'b>>;

/// Takes as many messages as a vector has lanes, or fewer, through `groups` groups.
pub(super) struct OneSet<'a, 'b, 'c, const DECRYPT: bool> {
    pub(super) messages: &'c mut [Slot<'a, 'b>],
    pub(super) groups: usize,
}

impl<const DECRYPT: bool> Kernel for OneSet<'_, '_, '_, DECRYPT> {
    type Output = ();

    /// The vector units wait for half of the time here, so moving words in small pieces costs nothing.
    #[inline(always)]
    fn vector<V: Vector>(self, cpu: V::Cpu) {
        let mut window = gather::<V, 1>(cpu, self.messages);
        let [texts] = texts::<GROUP, 1>(self.messages);
        // A lane without a message repeats the first lane's work, and writes the same bytes again.
        let texts = texts.map(|text| Cell::from_mut(text).as_slice_of_cells());
        let texts = texts.map(|text| &if text.is_empty() { texts[0] } else { text }[..self.groups]);
        #[expect(clippy::needless_range_loop, reason = "g is a place within every text")]
        for g in 0..self.groups {
            // Piece p of a vector serves lanes 4p to 4p + 3, and takes half a group from each in turn.
            let mut halves = [[V::splat::<8>(cpu, 0); 4]; 2];
            for i in 0..4 {
                let mut groups = [[0; GROUP]; SET / 4];
                for p in 0..V::PIECES {
                    groups[p] = texts[4 * p + i][g].get();
                }
                for (half, rows) in halves.iter_mut().enumerate() {
                    rows[i] = V::load_pieces(
                        cpu,
                        #[inline(always)]
                        |p| &groups[p].as_chunks().0[half],
                    );
                }
            }
            let [a, b, c, d] = transpose::<V, 32, 4>(halves[0]);
            let [e, f, h, i] = transpose::<V, 32, 4>(halves[1]);
            let mut words = [a, b, c, d, e, f, h, i];
            window.group::<DECRYPT, V>(&mut words, |&word| [Packed(word)], |[word]| word.0);
            let (words, _) = words.as_chunks();
            let halves = [transpose::<V, 32, 4>(words[0]), transpose::<V, 32, 4>(words[1])];
            for i in 0..4 {
                for p in 0..V::PIECES {
                    let mut group = [0; GROUP];
                    for (rows, half) in halves.iter().zip(group.as_chunks_mut().0) {
                        rows[i].store_piece(p, half);
                    }
                    texts[4 * p + i][g].set(group);
                }
            }
        }
        scatter(window.z, window.old, self.messages, self.groups);
    }

    fn portable(self) {}
}

/// The bytes of each message for which [`AllSets`] checks the bounds at once.
const STRETCH: usize = 1024;

/// Takes [`LANES`] messages through as many of `groups` groups as make whole stretches.
pub(super) struct AllSets<'a, 'b, 'c, const DECRYPT: bool> {
    pub(super) messages: &'c mut [Slot<'a, 'b>],
    pub(super) groups: usize,
}

impl<const DECRYPT: bool> Kernel for AllSets<'_, '_, '_, DECRYPT> {
    type Output = ();

    /// Four sets keep the vector units busy, so every move counts, and words move in whole vectors.
    #[inline(always)]
    fn vector<V: Vector>(self, cpu: V::Cpu) {
        if const { MOST_SETS == 1 || V::BYTES < WIDEST } {
            return;
        }
        let Window { mut z, mut old, x0, x1 } = gather::<V, MOST_SETS>(cpu, self.messages);
        let mut texts = texts::<STRETCH, MOST_SETS>(self.messages);
        let stretches = self.groups * GROUP / STRETCH;
        let (mut words, mut count) = ([z[0]; SET], z[0][0].splat(0));
        for stretch in 0..stretches {
            let mut texts =
                texts.each_mut().map(|set| set.each_mut().map(|text| &mut text[stretch]));
            for at in (0..STRETCH / WIDEST).map(|i| i * WIDEST) {
                for (m, set) in texts.iter().enumerate() {
                    load_set(cpu, &mut words, m, set, at);
                }
                let lanes = texts.as_flattened().chunks_exact(8 * MOST_SETS);
                for (group, lanes) in words.as_chunks_mut().0.iter_mut().zip(lanes) {
                    // The keys are not counted up in place, since there is no time to spare for storing
                    // them. Unless their address is hidden, the compiler moves them about on the stack.
                    let (x0, x1, old) = black_box((&x0, &x1, &mut old));
                    state::group::<_, DECRYPT, _>(
                        &mut z,
                        old,
                        #[inline(always)]
                        |block| {
                            // The CPU does not follow this many streams by itself.
                            for text in &lanes[MOST_SETS * block..][..MOST_SETS] {
                                V::prefetch(cpu, text.as_ptr().wrapping_add(at + WIDEST));
                            }
                            [x0[block], x1[block].add_here([count; MOST_SETS])]
                        },
                        group,
                        |&word| word,
                        |word| word,
                    );
                    count = count.add(count.splat(8));
                }
                for (m, set) in texts.iter_mut().enumerate() {
                    store_set(&words, m, set, at);
                }
            }
        }
        scatter(z, old, self.messages, stretches * STRETCH / GROUP);
    }

    fn portable(self) {}
}

/// Moves a vector's worth of each text, from byte `at`, into set `m` of `words`.
#[inline(always)]
fn load_set<V: Vector>(
    cpu: V::Cpu,
    words: &mut [Sets<V, MOST_SETS>; SET],
    m: usize,
    texts: &[&mut [u8; STRETCH]; SET],
    at: usize,
) {
    let mut rows = [V::splat::<8>(cpu, 0); SET];
    for i in 0..SET {
        rows[i] = V::load(cpu, &texts[i][at..]);
    }
    let columns = transpose_words(rows);
    for i in 0..SET {
        words[i][m] = Packed(columns[i]);
    }
}

/// The inverse of [`load_set`].
#[inline(always)]
fn store_set<V: Vector>(
    words: &[Sets<V, MOST_SETS>; SET],
    m: usize,
    texts: &mut [&mut [u8; STRETCH]; SET],
    at: usize,
) {
    let mut columns = [words[0][m].0; SET];
    for i in 0..SET {
        columns[i] = words[i][m].0;
    }
    let rows = transpose_words(columns);
    for i in 0..SET {
        rows[i].store(&mut texts[i][at..]);
    }
}

/// Transposes the square of words that `rows`, which are of the widest kind, hold.
#[inline(always)]
fn transpose_words<V: Vector>(mut rows: [V; SET]) -> [V; SET] {
    for four in rows.as_chunks_mut().0 {
        *four = transpose::<V, 32, 4>(*four);
    }
    // What is left is to transpose the squares of pieces, each of which lies in every fourth row.
    for _ in 0..V::PIECES.ilog2() {
        let before = rows;
        for p in 0..V::PIECES / 2 {
            for i in 0..4 {
                [rows[4 * p + i], rows[4 * (p + V::PIECES / 2) + i]] =
                    before[8 * p + i].unzip_pieces(before[8 * p + 4 + i]);
            }
        }
    }
    rows
}

/// What is left of each message, in units of `N` bytes, for each of `M` sets of lanes.
#[inline(always)]
fn texts<'c, const N: usize, const M: usize>(
    messages: &'c mut [Slot<'_, '_>],
) -> [[&'c mut [[u8; N]]; SET]; M] {
    let mut texts: [[&mut [_]; SET]; M] = core::array::from_fn(|_| Default::default());
    for (text, m) in texts.as_flattened_mut().iter_mut().zip(messages.iter_mut().flatten()) {
        *text = m.data[m.stream.len as usize..].as_chunks_mut().0;
    }
    texts
}

/// One word of each message.
type Sets<V, const M: usize> = [Packed<V, 32>; M];

/// The messages' windows, as lanes. Those left over repeat the first.
#[inline(always)]
fn gather<V: Vector, const M: usize>(cpu: V::Cpu, messages: &[Slot<'_, '_>]) -> Window<Sets<V, M>> {
    #[inline(always)]
    fn field<V: Vector, const N: usize, const M: usize>(
        cpu: V::Cpu,
        windows: &[[Window<u32>; SET]; M],
        of: impl Fn(&Window<u32>) -> &[u32; N],
    ) -> [Sets<V, M>; N] {
        let mut words = [[Packed(V::splat::<32>(cpu, 0)); M]; N];
        for (i, sets) in words.iter_mut().enumerate() {
            for (word, windows) in sets.iter_mut().zip(windows) {
                let mut bytes = [0; WIDEST];
                for (bytes, window) in bytes.as_chunks_mut().0.iter_mut().zip(windows) {
                    *bytes = of(window)[i].to_le_bytes();
                }
                *word = Packed(V::load(cpu, &bytes));
            }
        }
        words
    }

    let mut states = messages.iter().flatten().map(|message| message.stream.state.window());
    let mut windows = [[states.next().expect("there is a message"); SET]; M];
    for (window, state) in windows.as_flattened_mut()[1..].iter_mut().zip(states) {
        *window = state;
    }
    Window {
        z: field(cpu, &windows, |w| &w.z),
        old: field(cpu, &windows, |w| &w.old),
        x0: field(cpu, &windows, |w| &w.x0),
        x1: field(cpu, &windows, |w| &w.x1),
    }
}

/// Gives the messages back their states, from a window that has run `groups` groups.
#[inline(always)]
fn scatter<V: Vector, const M: usize>(
    z: [Sets<V, M>; 5],
    old: [Sets<V, M>; 4],
    messages: &mut [Slot<'_, '_>],
    groups: usize,
) {
    #[inline(always)]
    fn field<V: Vector, const N: usize, const M: usize>(
        words: &[Sets<V, M>; N],
    ) -> [[[u32; N]; SET]; M] {
        let mut lanes = [[[0; N]; SET]; M];
        for (i, sets) in words.iter().enumerate() {
            for (word, lanes) in sets.iter().zip(&mut lanes) {
                let mut bytes = [0; WIDEST];
                word.0.store(&mut bytes);
                for (&bytes, lane) in bytes.as_chunks().0.iter().zip(lanes) {
                    lane[i] = u32::from_le_bytes(bytes);
                }
            }
        }
        lanes
    }

    // A state that took back no blocks at the start of an epoch would count that epoch again.
    if groups == 0 {
        return;
    }
    let (z, old) = (field(&z), field(&old));
    let lanes = z.as_flattened().iter().zip(old.as_flattened());
    for (message, (&z, &old)) in messages.iter_mut().flatten().zip(lanes) {
        message.stream.state.resume(z, old, groups);
        message.stream.len += (GROUP * groups) as u64;
    }
}
