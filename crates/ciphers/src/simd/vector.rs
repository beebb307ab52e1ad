//! What a vector back end supplies.

/// Four tables of 256 bytes, as 64 rows of 16, in a form that the back end chooses.
///
/// Only vectors gain from the alignment, and an AVR's stack cannot give it.
#[derive(Clone, Copy)]
#[cfg_attr(vectors, repr(align(64)))]
pub(crate) struct Tables(pub(super) [[u8; 16]; 64]);

impl Tables {
    pub(crate) const ZERO: Self = Self([[0; 16]; 64]);

    /// How many zero bytes take `used` bytes of other fields up to the alignment of these tables.
    ///
    /// Padding would do that too, but it keeps whatever lay on the stack where the value was built,
    /// such as scraps of the key schedule, and no drop wipes it.
    pub(crate) const fn fill_len(used: usize) -> usize {
        if cfg!(vectors) { used.next_multiple_of(align_of::<Self>()) - used } else { 0 }
    }

    /// Table `j`, for a back end that keeps the tables as they are given.
    #[inline(always)]
    pub(super) fn plain(&self, j: usize) -> &[[u8; 16]; 16] {
        &self.0.as_chunks().0[j]
    }
}

/// A row of 16-byte pieces. Unless an operation says otherwise, no data moves between pieces.
///
/// No operation's time or addresses may depend on the contents. `BITS` is the size of a lane.
pub(crate) trait Vector: Copy {
    /// Proof that the CPU has the instructions. A vector cannot be made without it.
    type Cpu: Copy;

    const PIECES: usize;
    const BYTES: usize = 16 * Self::PIECES;
    /// How many independent chains of additions and rotations to interleave: enough to keep the
    /// vector units busy, and few enough to stay in the registers.
    const CHAINS: usize;
    /// How many of Twofish's batches are staggered, so that one can work while another waits for its
    /// results. Their state is kept in the nearest cache.
    const IN_FLIGHT: usize = 1;
    /// How many pieces [`lookup_mixed`](Self::lookup_mixed) serves.
    const MIXED_PIECES: usize = 1;

    fn cpu(self) -> Self::Cpu;
    /// Reads the first `BYTES` of `bytes`.
    fn load(cpu: Self::Cpu, bytes: &[u8]) -> Self;
    /// Reads each piece from where `piece` says, given its number.
    fn load_pieces<'a>(cpu: Self::Cpu, piece: impl Fn(usize) -> &'a [u8; 16]) -> Self;
    /// The same 16 bytes in every piece.
    fn broadcast(cpu: Self::Cpu, piece: &[u8; 16]) -> Self;
    /// The low `BITS` of `word` in every lane.
    fn splat<const BITS: u32>(cpu: Self::Cpu, word: u64) -> Self;
    /// Writes the first `BYTES` of `bytes`.
    fn store(self, bytes: &mut [u8]);
    /// Writes piece number `i`.
    fn store_piece(self, i: usize, piece: &mut [u8; 16]);

    /// Asks for the line of the cache at `address`, which will soon be needed. It need not be valid.
    #[inline(always)]
    fn prefetch(_cpu: Self::Cpu, _address: *const u8) {}

    /// The same value, hidden from the optimiser where it would rewrite a sequence into a slower one.
    #[inline(always)]
    fn pinned(self) -> Self {
        self
    }

    fn xor(self, other: Self) -> Self;
    /// One instruction on some CPUs. The optimiser finds that by itself only if no other sum shares the
    /// first two terms. On the other CPUs, it computes such a shared part once.
    #[inline(always)]
    fn xor3(self, second: Self, third: Self) -> Self {
        self.xor(second).xor(third)
    }
    fn and(self, other: Self) -> Self;
    fn add<const BITS: u32>(self, other: Self) -> Self;
    /// For lanes of 16 bits or more, and 0 < `n` < `BITS`.
    fn rotate_left<const BITS: u32>(self, n: u32) -> Self;
    /// The high four bits of each byte, moved down.
    fn high_nibbles(self) -> Self;
    /// In each byte: `set` where the top bit of `self` is set, else `clear`.
    fn select(self, set: Self, clear: Self) -> Self;

    /// Interleaves the lanes of two vectors within each piece: the first lanes, then the last.
    fn zip<const BITS: u32>(self, other: Self) -> [Self; 2];
    /// Sorts the pieces of two vectors, taken as one row: those at even places, then those at odd ones.
    fn unzip_pieces(self, other: Self) -> [Self; 2];
    /// Each byte of `indices` picks a byte of the same piece of `self`. An index is below 16, or
    /// is 0x80, which picks zero.
    fn shuffle(self, indices: Self) -> Self;

    /// Applies to each byte the linear map that takes bit i to `images[i]`.
    ///
    /// Few CPUs have an instruction for this, and a particular map can be computed far more cheaply
    /// than a general one. So the caller also gives the result as it would compute it `by_hand`. The
    /// compiler drops that work on a back end that does not use it.
    #[inline(always)]
    fn map_linear(self, _images: [u8; 8], by_hand: Self) -> Self {
        by_hand
    }

    /// Sorts the bytes of four vectors of 32-bit words by their position in the word, into the order
    /// that [`from_planes`] undoes.
    #[inline(always)]
    fn to_planes(mut words: [Self; 4]) -> [Self; 4] {
        let by_position = Self::broadcast(
            words[0].cpu(),
            &[0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15],
        );
        for row in &mut words {
            *row = row.shuffle(by_position).pinned();
        }
        transpose::<Self, 32, 4>(words)
    }

    /// Joins the bytes of four planes into 32-bit words.
    #[inline(always)]
    fn from_planes([a, b, c, d]: [Self; 4]) -> [Self; 4] {
        let (low, high) = (a.zip::<8>(b), c.zip::<8>(d));
        let ([a, b], [c, d]) = (low[0].zip::<16>(high[0]), low[1].zip::<16>(high[1]));
        [a, b, c, d]
    }

    /// Makes `rows` table `j` of `tables`.
    #[inline(always)]
    fn set_table(tables: &mut Tables, j: usize, rows: &[[u8; 16]; 16]) {
        tables.0.as_chunks_mut().0[j] = *rows;
    }

    /// Replaces every byte by its entry in table `j`, all of which is read.
    fn lookup<const N: usize>(x: [Self; N], tables: &Tables, j: usize) -> [Self; N];

    /// Replaces each byte by its entry in a table of its own: of every eight bytes, `positions[j]`
    /// has ones in those that go to table j. The first `MIXED_PIECES` pieces of `self` must repeat
    /// all along it, and those of the result then do.
    #[inline(always)]
    fn lookup_mixed(self, tables: &Tables, positions: &[u64; 4]) -> Self {
        let mut entries = Self::splat::<8>(self.cpu(), 0);
        for (j, &wanted) in positions.iter().enumerate() {
            let [found] = Self::lookup([self], tables, j);
            entries = entries.xor(found.and(Self::splat::<64>(self.cpu(), wanted)));
        }
        entries
    }
}

/// Transposes, within each piece, the square matrix whose rows are `rows`. `N * BITS` is 128.
#[inline(always)]
pub(crate) fn transpose<V: Vector, const BITS: u32, const N: usize>(mut rows: [V; N]) -> [V; N] {
    // A perfect shuffle moves one bit of the row number into the column number.
    for _ in 0..N.ilog2() {
        let before = rows;
        for i in 0..N / 2 {
            [rows[2 * i], rows[2 * i + 1]] = before[i].zip::<BITS>(before[i + N / 2]);
        }
    }
    rows
}
