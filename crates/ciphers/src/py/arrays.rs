//! §2 and §3: the rolling arrays and the step.
//!
//! The arrays crawl (Figure 2): a step writes its new entries past the end and moves the start up
//! by one, so no index needs a modulus. They are copied back when they run out of room.

use crate::secret::wipe;

/// The steps between two copies. More would spare a long stream little, and a short message pays to
/// clear, move and wipe them all. The IV set-up alone takes 260.
const ROOM: usize = 384;

/// The fixed positions of Figure 3, named for what they select.
pub(super) struct Positions {
    swap: usize,
    plus: usize,
    minus: usize,
    turn: usize,
    pub(super) first: usize,
    pub(super) second: usize,
    pub(super) feed: usize,
}

/// The positions for a P of `n` entries.
pub(super) const fn positions(n: usize) -> Positions {
    match n {
        256 => Positions {
            swap: 185,
            plus: 72,
            minus: 239,
            turn: 116,
            first: 26,
            second: 208,
            feed: 153,
        },
        _ => Positions { swap: 43, plus: 18, minus: 57, turn: 26, first: 8, second: 21, feed: 48 },
    }
}

/// P\[i\] is `p[start + i]` and Y\[i\] is `y[start + i + 3]`. Both have room for 256 entries even in
/// Py6, so that any byte is in bounds and no index is checked.
#[derive(Clone)]
pub(super) struct Arrays {
    pub(super) p: [u8; ROOM + 257],
    pub(super) y: [u32; ROOM + 261],
    pub(super) s: u32,
    pub(super) start: usize,
}

impl Drop for Arrays {
    fn drop(&mut self) {
        wipe(&mut self.p, 0);
        wipe(&mut self.y, 0);
        wipe(core::slice::from_mut(&mut self.s), 0);
    }
}

impl Arrays {
    /// Takes Y as the key set-up left it.
    #[inline]
    pub(super) fn new(keyed: &[u32; 260]) -> Self {
        let mut y = [0; _];
        y[..260].copy_from_slice(keyed);
        Self { p: [0; _], y, s: 0, start: 0 }
    }

    /// XORs in one step's output for each `OUT` bytes: both words, or for Pypy only the second.
    pub(super) fn apply<const N: usize, const OUT: usize>(&mut self, mut data: &mut [[u8; OUT]]) {
        while !data.is_empty() {
            if self.start >= ROOM {
                self.p.copy_within(ROOM..ROOM + N, 0);
                self.y.copy_within(ROOM..ROOM + N + 4, 0);
                self.start = 0;
            }
            let (run, rest) = data.split_at_mut(data.len().min(ROOM - self.start));
            self.steps::<N, OUT>(run);
            data = rest;
        }
    }

    /// Figure 3.
    #[inline(always)]
    fn steps<const N: usize, const OUT: usize>(&mut self, data: &mut [[u8; OUT]]) {
        let at = const { positions(N) };
        let (mut s, start) = (self.s, self.start);
        for (i, bytes) in (start..ROOM).zip(data.iter_mut()) {
            let (p, y) = (&mut self.p[i..i + 257], &mut self.y[i..i + 261]);
            let k = y[at.swap + 3] as usize % N;
            p[N] = p[k];
            p[k] = p[0];
            // P has rolled, so its entry j is now p[j + 1].
            let y_p = |j: usize| y[usize::from(p[j + 1]) + 3];
            s = s.wrapping_add(y_p(at.plus).wrapping_sub(y_p(at.minus)));
            s = s.rotate_left(u32::from(p[at.turn + 1]) + 18);
            let first = (s.rotate_left(25) ^ y[N + 3]).wrapping_add(y_p(at.first));
            let second = (s ^ y[2]).wrapping_add(y_p(at.second));
            y[N + 4] = (s.rotate_left(14) ^ y[0]).wrapping_add(y_p(at.feed));
            for (bytes, word) in bytes.as_chunks_mut().0.iter_mut().rev().zip([second, first]) {
                *bytes = (u32::from_le_bytes(*bytes) ^ word).to_le_bytes();
            }
        }
        (self.s, self.start) = (s, start + data.len());
    }
}
