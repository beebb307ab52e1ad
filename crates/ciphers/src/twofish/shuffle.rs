//! g on vectors. An S-box is sixteen rows of sixteen bytes, and every look-up shuffles them all, so
//! no address depends on a secret.

use super::constants::{MDS_POLYNOMIAL, Q, Q_ORDER, SCALED_MDS, mix, scale, t};
use super::feistel::{self, G, Plane, Subkeys};
use super::schedule::List;
use super::{BATCH, Block};
use crate::simd::{Packed, Vector, transpose};
use crate::table;

/// The S-boxes, divided by x² and in the back end's form. `self.0[p][r]` is row r of box 2p
/// followed by row r of box 2p + 1.
#[derive(Clone, Copy)]
#[repr(align(32))]
pub(super) struct Rows([[[u8; 32]; 16]; 2]);

impl Rows {
    pub(super) const ZERO: Self = Self([[[0; 32]; 16]; 2]);
}

/// The same byte of 32 words.
#[derive(Clone, Copy)]
struct Bytes<V>(V);

impl<V: Vector> Plane for Bytes<V> {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self(self.0.xor(other.0))
    }

    #[inline(always)]
    fn times_x(self) -> Self {
        let (x, cpu) = (self.0, self.0.cpu());
        let carry =
            x.select(V::splat::<8>(cpu, MDS_POLYNOMIAL.into()), V::splat::<8>(cpu, 0).pinned());
        Self(x.add::<8>(x).xor(carry))
    }
}

/// 32 words.
type Words<V> = [Packed<V, 32>; 4];

#[inline(always)]
fn to_planes<V: Vector>(words: Words<V>) -> [V; 4] {
    let mut rows = [words[0].0, words[1].0, words[2].0, words[3].0];
    let by_position =
        V::broadcast(rows[0].cpu(), &[0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15]);
    for row in &mut rows {
        *row = row.shuffle(by_position).pinned();
    }
    transpose::<V, 32, 4>(rows)
}

/// Multiplies four planes of scaled S-box outputs by the MDS matrix, and undoes [`to_planes`].
#[inline(always)]
fn mds_to_words<V: Vector>(w: [V; 4]) -> Words<V> {
    let z = feistel::scaled_mds([Bytes(w[0]), Bytes(w[1]), Bytes(w[2]), Bytes(w[3])]);
    let (low, high) = (z[0].0.zip::<8>(z[1].0), z[2].0.zip::<8>(z[3].0));
    let ([a, b], [c, d]) = (low[0].zip::<16>(high[0]), low[1].zip::<16>(high[1]));
    [Packed(a), Packed(b), Packed(c), Packed(d)]
}

// Key set-up.

/// A function of a byte that is the XOR of a function of each nibble, high nibble first.
type NibbleMap = [[u8; 16]; 2];

/// §4.3.5: each q as three nibble maps. The fourth is the third again, divided by x².
static Q_MAPS: [[NibbleMap; 4]; 2] = table!(q in 2, [[[0; 16]; 2]; 4] => [
    [table!(a in 16, 0 => mix(16 * a as u8)), table!(b in 16, 0 => mix(b as u8))],
    [table!(a in 16, 0 => mix(16 * t(q, 0, a as u8))), table!(b in 16, 0 => mix(t(q, 1, b as u8)))],
    [table!(a in 16, 0 => t(q, 2, a as u8)), table!(b in 16, 0 => 16 * t(q, 3, b as u8))],
    [table!(a in 16, 0 => scale(t(q, 2, a as u8))), table!(b in 16, 0 => scale(16 * t(q, 3, b as u8)))],
]);

/// §4.3.2: byte j of h before the MDS matrix, divided by x². `y` has already been through the
/// first q, whose inputs are public here.
#[inline(always)]
fn finish_sbox<V: Vector, const N: usize>(mut y: [V; N], j: usize, list: &List) -> [V; N] {
    let cpu = y[0].cpu();
    for (i, l) in list.words().iter().enumerate().rev() {
        for y in &mut y {
            *y = y.xor(V::splat::<8>(cpu, l[j].into()));
        }
        let maps = &Q_MAPS[Q_ORDER[i][j]];
        for [high, low] in [&maps[0], &maps[1], &maps[if i == 0 { 3 } else { 2 }]] {
            let (high, low) = (V::broadcast(cpu, high), V::broadcast(cpu, low));
            for y in &mut y {
                *y = high.shuffle(y.high_nibbles()).xor(low.shuffle(y.and(V::splat::<8>(cpu, 15))));
            }
        }
    }
    y
}

fn first_q(j: usize, list: &List) -> &'static [u8; 256] {
    &Q[Q_ORDER[list.words().len()][j]]
}

/// §4.3.4: h(xρ, `list`) for 32 public bytes x.
#[inline(always)]
pub(super) fn h_of_repeated_bytes<V: Vector>(
    cpu: V::Cpu,
    x: &[u8; 32],
    list: &List,
    out: &mut [u32; 32],
) {
    let mut planes = [V::splat::<8>(cpu, 0); 4];
    for (j, plane) in planes.iter_mut().enumerate() {
        let q = first_q(j, list);
        [*plane] = finish_sbox([V::load(cpu, &x.map(|x| q[usize::from(x)]))], j, list);
    }
    // Each half of the planes becomes the same half of four vectors.
    for (i, words) in mds_to_words(planes).into_iter().enumerate() {
        let mut bytes = [0; 32];
        words.0.store(&mut bytes);
        for (lane, &word) in bytes.as_chunks().0.iter().enumerate() {
            out[16 * (lane / 4) + 4 * i + lane % 4] = u32::from_le_bytes(word);
        }
    }
}

/// §4.3.3: computes the four S-boxes from the list S.
#[inline(always)]
pub(super) fn fill_rows<V: Vector>(cpu: V::Cpu, s: &List, rows: &mut Rows) {
    let zero = V::splat::<8>(cpu, 0);
    for j in 0..4 {
        let mut y = [zero; 8];
        for (y, bytes) in y.iter_mut().zip(first_q(j, s).as_chunks().0) {
            *y = V::load(cpu, bytes);
        }
        for (y, [even, odd]) in
            finish_sbox(y, j, s).into_iter().zip(rows.0[j / 2].as_chunks_mut().0)
        {
            y.store_halves(&mut even.as_chunks_mut().0[j % 2], &mut odd.as_chunks_mut().0[j % 2]);
        }
    }
    for pair in &mut rows.0 {
        let mut table = [zero; 16];
        for (row, bytes) in table.iter_mut().zip(&*pair) {
            *row = V::load(cpu, bytes);
        }
        V::prepare_table(&mut table);
        for (row, bytes) in table.into_iter().zip(pair) {
            row.store(bytes);
        }
    }
}

// 32 blocks at once.

impl<V: Vector> G<Words<V>> for Rows {
    #[inline(always)]
    fn g(&self, r0: Words<V>, r1: Words<V>) -> [Words<V>; 2] {
        let (x, y) = (to_planes(r0), to_planes(r1));
        // In planes, the rotation by 8 before the second g is only a choice of register.
        let mut s = [[x[0], y[3]], [x[1], y[0]], [x[2], y[1]], [x[3], y[2]]];
        let cpu = x[0].cpu();
        // Both g's go through a box together, since a row's load takes a slot as an operation does.
        // The hidden count keeps this a loop. Unrolled, it copies the rows to the stack and spills.
        for (j, planes) in s.iter_mut().enumerate().take(core::hint::black_box(4)) {
            *planes = V::lookup(
                *planes,
                #[inline(always)]
                |r| V::broadcast(cpu, &self.0[j / 2][r].as_chunks().0[j % 2]),
            );
        }
        let [[a0, b0], [a1, b1], [a2, b2], [a3, b3]] = s;
        [mds_to_words([a0, a1, a2, a3]), mds_to_words([b0, b1, b2, b3])]
    }
}

#[inline(always)]
pub(super) fn crypt_batch<V: Vector, const DECRYPT: bool>(
    cpu: V::Cpu,
    rows: &Rows,
    keys: Subkeys<'_>,
    blocks: &mut [Block; BATCH],
) {
    let (pairs, _) = blocks.as_flattened_mut().as_chunks_mut::<32>();
    let zero = V::splat::<8>(cpu, 0);
    let mut words = [[Packed::<V, 32>(zero); 4]; 4];
    for group in 0..4 {
        let mut vectors = [zero; 4];
        for i in 0..4 {
            vectors[i] = V::load(cpu, &pairs[4 * group + i]);
        }
        vectors = transpose::<V, 32, 4>(vectors);
        for i in 0..4 {
            words[i][group] = Packed(vectors[i]);
        }
    }
    let w = feistel::crypt::<_, DECRYPT>(rows, keys, words);
    for group in 0..4 {
        let vectors =
            transpose::<V, 32, 4>([w[0][group].0, w[1][group].0, w[2][group].0, w[3][group].0]);
        for i in 0..4 {
            vectors[i].store(&mut pairs[4 * group + i]);
        }
    }
}

// One block.

/// Where the input of S-box j lies among the eight bytes R_0 ‖ R_1, for the first g or the second.
const fn position(g: usize, j: usize) -> u8 {
    if g == 0 { j as u8 } else { 4 + (j as u8 + 3) % 4 }
}

/// Marks the bytes that belong to boxes 2 and 3. Half h of a vector serves boxes h and h + 2.
const SECOND_PAIR: [u8; 32] = table!(i in 32, 0 => {
    let (j, byte) = (i / 16 + 2, (i % 16) as u8);
    if byte == position(0, j) || byte == position(1, j) { 0x80 } else { 0 }
});

/// `COLUMNS[p]` sends x^p times each S-box's output to the rows whose entry has that power. A half
/// ends up as four words: one box's share of T_0 and of T_1, then the other box's.
const COLUMNS: [[u8; 32]; 3] = table!(p in 3, [0; 32] => table!(i in 32, 0 => {
    let (j, g, row) = (i / 16 + 2 * (i / 8 % 2), i / 4 % 2, i % 4);
    if SCALED_MDS[row][j] >> p & 1 == 1 { position(g, j) } else { 0x80 }
}));

/// Here every lane of a vector holds the same word.
impl<V: Vector> G<Packed<V, 32>> for Rows {
    #[inline(always)]
    fn g(&self, r0: Packed<V, 32>, r1: Packed<V, 32>) -> [Packed<V, 32>; 2] {
        let cpu = r0.0.cpu();
        let [x, _] = r0.0.zip::<32>(r1.0);
        let [first] = V::lookup(
            [x],
            #[inline(always)]
            |r| V::load(cpu, &self.0[0][r]),
        );
        let [second] = V::lookup(
            [x],
            #[inline(always)]
            |r| V::load(cpu, &self.0[1][r]),
        );
        let w = Bytes(V::load(cpu, &SECOND_PAIR).select(second, first));
        let mut shares = V::splat::<8>(cpu, 0);
        for (power, columns) in [w, w.times_x(), w.times_x().times_x()].into_iter().zip(&COLUMNS) {
            shares = shares.xor(power.0.shuffle(V::load(cpu, columns)));
        }
        let [low, high] = shares.zip::<128>(shares);
        shares = low.xor(high);
        [Packed(word(shares, 0).xor(word(shares, 2))), Packed(word(shares, 1).xor(word(shares, 3)))]
    }
}

/// Word `i` of each half, in every lane of that half.
#[inline(always)]
fn word<V: Vector>(x: V, i: u64) -> V {
    x.shuffle(V::splat::<32>(x.cpu(), 0x0302_0100 + i * 0x0404_0404))
}

#[inline(always)]
pub(super) fn crypt_block<V: Vector, const DECRYPT: bool>(
    cpu: V::Cpu,
    rows: &Rows,
    keys: Subkeys<'_>,
    block: &mut Block,
) {
    let x = V::broadcast(cpu, block);
    let words =
        [Packed::<V, 32>(word(x, 0)), Packed(word(x, 1)), Packed(word(x, 2)), Packed(word(x, 3))];
    let [a, b, c, d] = feistel::crypt::<_, DECRYPT>(rows, keys, words);
    a.0.zip::<32>(b.0)[0].zip::<64>(c.0.zip::<32>(d.0)[0])[0].store_halves(block, &mut [0; 16]);
}
