//! The first two rounds on counter blocks, most of which is the same for all of them.
//!
//! Consecutive counters differ only in their last word, which is R_3. Round 0's F reads R_0 and R_1,
//! and round 1's first g reads what became of R_2. So of the four g's in those rounds, three can be
//! computed once from the *prefix*, which is the counter's first twelve bytes.
//!
//! The prefix changes when the last word carries. A counter may be secret, so no branch can wait for
//! that. Both prefixes are prepared, and each lane chooses by the top bit of its own last word.

use super::feistel::{self, G, Subkeys};
use crate::counter::Counter;
use crate::simd::Lanes;

/// The rounds that the short cut takes the place of.
pub(super) const ROUNDS: usize = 2;

/// The most blocks that use one pair of [`prefixes`]. Up to 2³¹ would be right, but tests can reach this.
/// Its bytes must fit a `usize`.
pub(super) const SPAN: usize = if usize::BITS > 16 { 1 << 12 } else { 1 << 10 };

/// The prefixes, as words, of the counters from `first` on: for those whose last word has its top bit
/// clear, and for those where it is set. A carry can only lead from the second to the first.
#[inline(always)]
pub(super) fn prefixes(first: Counter) -> [[u32; 3]; 2] {
    [first.plus(1 << 31), first].map(|counter| {
        let block = counter.block();
        [0, 1, 2].map(|i| u32::from_le_bytes(block.as_chunks().0[i]))
    })
}

/// What the blocks with one prefix have in common.
#[derive(Clone, Copy)]
pub(super) struct Shared<L> {
    /// The state after round 0, if the last word were zero.
    state: [L; 4],
    /// Round 1's T_0.
    t0: L,
}

impl<L: Lanes> Shared<L> {
    #[inline(always)]
    pub(super) fn new(g: &impl G<L>, keys: Subkeys<'_>, [a, b, c]: [L; 3]) -> Self {
        let input = keys.enter::<L, false>([a, b, c, a.splat(0)]);
        let state = feistel::rounds::<L, false>(g, &keys.rounds[..1], input);
        Self { state, t0: g.g(state[0], state[1])[0] }
    }

    /// Makes each word from the same word of `set` and of `clear`.
    #[inline(always)]
    pub(super) fn choose<M>(set: &Self, clear: &Self, choose: impl Fn(L, L) -> M) -> Shared<M> {
        let (a, b) = (set.state, clear.state);
        Shared {
            state: [choose(a[0], b[0]), choose(a[1], b[1]), choose(a[2], b[2]), choose(a[3], b[3])],
            t0: choose(set.t0, clear.t0),
        }
    }

    /// The state after round 1 of the blocks that end in the word `last`. `second_g` gives T_1 from R_1.
    #[inline(always)]
    pub(super) fn two_rounds(
        self,
        keys: Subkeys<'_>,
        last: L,
        second_g: impl FnOnce(L) -> L,
    ) -> [L; 4] {
        let [r0, r1, r2, r3] = self.state;
        // Round 0 only rotates the last word and XORs it with others, so it can come in afterwards.
        let r1 = r1.xor(last.rotl(1));
        let f = feistel::pht([self.t0, second_g(r1)], keys.rounds[1].into());
        let [next0, next1] = feistel::take_in::<L, false>([r2, r3], f);
        [next0, next1, r0, r1]
    }
}
