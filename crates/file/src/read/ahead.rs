//! Keeping the disk ahead of a program that reads a file from front to back, in pieces.
//!
//! The system's own read-ahead misses that, since the pieces come to several threads, and so out of order.

use std::ops::Range;

/// A piece that starts this near to the furthest one so far goes on with its run.
const NEAR: u64 = 1 << 20;
/// The most that is fetched ahead. A run must be as long as what is fetched for it.
const AHEAD: u64 = 4 << 20;

#[derive(Default)]
pub(super) struct Run {
    read: Range<u64>,
    /// Where what has been asked for ends.
    fetched: u64,
}

impl Run {
    /// Notes a read of the plaintext, and returns what is to be fetched now.
    pub(super) fn follow(&mut self, piece: Range<u64>) -> Range<u64> {
        if piece.start.abs_diff(self.read.end) > NEAR {
            *self = Self { read: piece.clone(), fetched: 0 };
        }
        self.read.end = self.read.end.max(piece.end);
        let len = self.read.end - self.read.start;
        let (start, end) = (self.fetched.max(self.read.end), self.read.end + len.min(AHEAD));
        // Asking for a little at a time would only add calls.
        if len <= NEAR || end < start + NEAR {
            return 0..0;
        }
        self.fetched = end;
        start..end
    }
}

#[test]
fn only_a_long_run_is_fetched_ahead_and_nothing_twice() {
    let piece = |n: u64| n << 17..(n + 1) << 17;
    let (mut run, mut fetched) = (Run::default(), Vec::new());
    assert!((0..100).all(|n| run.follow(piece(n * 37 % 100 + 20)).is_empty()));
    (0..100).for_each(|n| {
        fetched.extend(Some(run.follow(piece(1000 + (n ^ 1)))).filter(|range| !range.is_empty()))
    });
    assert!(fetched.windows(2).all(|pair| pair[0].end == pair[1].start));
    assert!(fetched.last().unwrap().end > piece(1100).start + AHEAD - NEAR);
}
