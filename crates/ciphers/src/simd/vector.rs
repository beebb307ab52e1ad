//! What a vector back end supplies.

/// 32 bytes, as two halves of 16. Only `zip::<128>` moves data between them.
///
/// No operation's time or addresses may depend on the contents. `BITS` is the size of a lane.
pub(crate) trait Vector: Copy {
    /// Proof that the CPU has the instructions. A vector cannot be made without it.
    type Cpu: Copy;

    fn cpu(self) -> Self::Cpu;
    fn load(cpu: Self::Cpu, bytes: &[u8; 32]) -> Self;
    fn load_halves(cpu: Self::Cpu, low: &[u8; 16], high: &[u8; 16]) -> Self;
    /// The same 16 bytes in both halves.
    fn broadcast(cpu: Self::Cpu, half: &[u8; 16]) -> Self;
    /// The low `BITS` of `word` in every lane.
    fn splat<const BITS: u32>(cpu: Self::Cpu, word: u64) -> Self;
    fn store(self, bytes: &mut [u8; 32]);
    fn store_halves(self, low: &mut [u8; 16], high: &mut [u8; 16]);

    /// The same value, hidden from the optimiser where it would rewrite a sequence into a slower one.
    #[inline(always)]
    fn pinned(self) -> Self {
        self
    }

    fn xor(self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    fn add<const BITS: u32>(self, other: Self) -> Self;
    /// For lanes of 16 bits or more, and 0 < `n` < `BITS`.
    fn rotate_left<const BITS: u32>(self, n: u32) -> Self;
    /// The high four bits of each byte, moved down.
    fn high_nibbles(self) -> Self;
    /// In each byte: `set` where the top bit of `self` is set, else `clear`.
    fn select(self, set: Self, clear: Self) -> Self;

    /// Interleaves the lanes of two vectors within each half: the first lanes, then the last.
    /// With `BITS` = 128 it pairs the low halves, then the high ones.
    fn zip<const BITS: u32>(self, other: Self) -> [Self; 2];
    /// Each byte of `indices` picks a byte of the same half of `self`. An index is below 16, or
    /// is 0x80, which picks zero.
    fn shuffle(self, indices: Self) -> Self;

    /// Rewrites the sixteen rows of a 256-byte table (one table in each half) for `lookup`.
    fn prepare_table(rows: &mut [Self; 16]);
    /// Replaces every byte by its entry in a prepared table, all of whose rows are read, once.
    fn lookup<const N: usize>(x: [Self; N], row: impl Fn(usize) -> Self) -> [Self; N];
}

/// Transposes, within each half, the square matrix whose rows are `rows`. `N * BITS` is 128.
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
