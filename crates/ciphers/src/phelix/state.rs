//! §3.2 to §3.6: the blocks of one message.

use crate::secret::wipe;
use crate::simd::Lanes;

/// §3.2: the function H.
#[inline(always)]
pub(super) fn h<L: Lanes>(w: [L; 5], k0: L, k1: L) -> [L; 5] {
    h_from(w, w[3].xor(k0), k1)
}

/// H, given w_3 ⊕ K_0. These are the paper's twenty steps, but not quite in its order. A block keeps
/// four ALUs busy for all of its twelve-step critical path, so the order shows in the time: this one
/// was the fastest found on Zen 3, and the pins hold the compiler to it.
#[inline(always)]
fn h_from<L: Lanes>([mut w0, mut w1, mut w2, mut w3, mut w4]: [L; 5], w3_k0: L, k1: L) -> [L; 5] {
    w3 = w3.rotl(15).pinned();
    w1 = w1.add(w4).pinned();
    w0 = w0.add(w3_k0).pinned();
    w3 = w3.xor(w1).pinned();
    w1 = w1.rotl(10).pinned();
    w4 = w4.rotl(25).pinned();
    w2 = w2.xor(w0).pinned();
    w0 = w0.rotl(9).pinned();
    w0 = w0.xor(w3.add(k1)).pinned();
    w3 = w3.rotl(30).pinned();
    w4 = w4.add(w2).pinned();
    w1 = w1.xor(w4).pinned();
    w2 = w2.rotl(17).pinned();
    w4 = w4.rotl(13).pinned();
    w2 = w2.add(w0).pinned();
    w0 = w0.rotl(20).pinned();
    w3 = w3.add(w1).pinned();
    w1 = w1.rotl(11).pinned();
    w4 = w4.xor(w2).pinned();
    w2 = w2.rotl(5).pinned();
    [w0, w1, w2, w3, w4]
}

/// One block, with its key words X_{i,0} and X_{i,1}. `old` is Z_4 as it left the block four before, and
/// becomes this one's. Returns the encryption or decryption of `input`.
#[inline(always)]
fn block<L: Lanes, const DECRYPT: bool>(
    z: &mut [L; 5],
    old: &mut L,
    [x0, x1]: [L; 2],
    input: L,
) -> L {
    let y = h(*z, input.splat(0), x0);
    let (keystream, masked) = (y[4].add(*old), y[3].xor(input));
    // Decryption waits for the keystream, so that goes in last.
    *z = h_from(y, if DECRYPT { masked.pinned().xor(keystream) } else { masked }, x1);
    *old = z[4];
    input.xor(keystream)
}

/// The state, and the key words of the next eight blocks. Entry 0 of each array is the next block's.
#[derive(Clone, Copy)]
pub(super) struct Window<L> {
    pub(super) z: [L; 5],
    /// Z_4 as it left the last four blocks. The text says "entered", but the vectors say "left".
    pub(super) old: [L; 4],
    /// X_{i,0}.
    pub(super) x0: [L; 8],
    /// X_{i,1}.
    pub(super) x1: [L; 8],
}

impl<L: Lanes> Window<L> {
    /// Eight blocks, after which the window is in step again.
    #[inline(always)]
    pub(super) fn group<const DECRYPT: bool, T>(
        &mut self,
        words: &mut [T; 8],
        read: impl Fn(&T) -> L,
        write: impl Fn(L) -> T,
    ) {
        let (x0, x1) = (&self.x0, &self.x1);
        group::<L, DECRYPT, T>(&mut self.z, &mut self.old, |i| [x0[i], x1[i]], words, read, write);
        self.x1 = self.x1.add(self.x1.splat(8));
    }
}

/// Eight blocks, each with the key words that `keys` gives for its number. Written out so that they unroll.
#[inline(always)]
pub(super) fn group<L: Lanes, const DECRYPT: bool, T>(
    z: &mut [L; 5],
    old: &mut [L; 4],
    keys: impl Fn(usize) -> [L; 2],
    words: &mut [T; 8],
    read: impl Fn(&T) -> L,
    write: impl Fn(L) -> T,
) {
    macro_rules! blocks {
        ($($i:literal)*) => {$(
            words[$i] = write(block::<L, DECRYPT>(z, &mut old[$i % 4], keys($i), read(&words[$i])));
        )*};
    }
    blocks!(0 1 2 3 4 5 6 7);
}

impl Window<u32> {
    /// Kept out of line, so that the key words stay in memory and leave the registers to the state.
    #[inline(never)]
    fn groups<const DECRYPT: bool>(&mut self, groups: &mut [[[u8; 4]; 8]]) {
        for group in groups {
            self.group::<DECRYPT, _>(group, |&bytes| u32::from_le_bytes(bytes), u32::to_le_bytes);
        }
    }
}

/// The bytes in a group of eight blocks.
pub(super) const GROUP: usize = 32;

/// §3.3: X'_i takes in the counter's bits from this one up. An epoch is the blocks over which
/// those stay the same.
const EPOCH: u64 = 1 << 31;

/// With fewer groups than this, making a [`Window`] takes longer than it saves.
const WINDOW_WORTHWHILE: usize = 6;

/// One message in progress. The arrays are indexed by the block's number, modulo their length.
#[derive(Clone)]
pub(super) struct State {
    pub(super) z: [u32; 5],
    old: [u32; 4],
    /// X_{i,0}, which is the working key.
    x0: [u32; 8],
    /// X_{i,1} of the next eight blocks, as far as they lie in the current epoch.
    x1: [u32; 8],
    /// The paper's i + 8.
    c: u64,
}

impl Drop for State {
    #[inline]
    fn drop(&mut self) {
        for words in [&mut self.z[..], &mut self.old, &mut self.x0, &mut self.x1] {
            wipe(words, 0);
        }
    }
}

impl State {
    /// §3.3, and the first state of §3.4. `lengths` is X'_i for i mod 4 = 1.
    #[inline]
    pub(super) fn new(k: &[u32; 8], lengths: u32, nonce: &[u8; 16]) -> Self {
        let n = [0, 1, 2, 3].map(|j| u32::from_le_bytes(nonce.as_chunks().0[j]));
        let x1 = core::array::from_fn(|j| {
            let n = if j < 4 { n[j] } else { (j as u32 - 4).wrapping_sub(n[j - 4]) };
            let extra = if j % 4 == 1 { lengths } else { 0 };
            k[(j + 4) % 8].wrapping_add(n).wrapping_add(extra).wrapping_add(j as u32)
        });
        let z = [k[3] ^ n[0], k[4] ^ n[1], k[5] ^ n[2], k[6] ^ n[3], k[7]];
        Self { z, old: [0; 4], x0: *k, x1, c: 0 }
    }

    /// The next block's keystream word, which does not depend on its plaintext.
    pub(super) fn peek(&self) -> u32 {
        h(self.z, 0, self.x0[self.c as usize % 8])[4].wrapping_add(self.old[self.c as usize % 4])
    }

    /// The blocks that can be run before X'_i changes.
    #[inline]
    fn left_in_epoch(&self) -> usize {
        usize::try_from(EPOCH - self.c % EPOCH).unwrap_or(usize::MAX)
    }

    /// Counts one or more blocks that have been run, all in one epoch.
    #[inline]
    fn count(&mut self, blocks: usize) {
        self.c += blocks as u64;
        if self.c.is_multiple_of(EPOCH) {
            [3, 7].into_iter().for_each(|i| self.x1[i] = self.x1[i].wrapping_add(1));
        }
    }

    /// How many of the groups in `len` bytes a [`Window`] can take.
    pub(super) fn groups_in(&self, len: usize) -> usize {
        (len / GROUP).min(self.left_in_epoch() / 8)
    }

    pub(super) fn window(&self) -> Window<u32> {
        let c = self.c as usize % 8;
        Window {
            z: self.z,
            old: core::array::from_fn(|i| self.old[(c + i) % 4]),
            x0: core::array::from_fn(|i| self.x0[(c + i) % 8]),
            x1: core::array::from_fn(|i| self.x1[(c + i) % 8]),
        }
    }

    /// Takes the state back from a window that has run one or more `groups`.
    pub(super) fn resume(&mut self, z: [u32; 5], old: [u32; 4], groups: usize) {
        self.z = z;
        self.old = core::array::from_fn(|i| old[i.wrapping_sub(self.c as usize) % 4]);
        self.x1 = self.x1.add([8 * groups as u32; 8]);
        self.count(8 * groups);
    }

    /// Encrypts or decrypts whole words.
    #[inline]
    pub(super) fn words<const DECRYPT: bool>(&mut self, mut words: &mut [[u8; 4]]) {
        while !words.is_empty() {
            let groups = self.groups_in(4 * words.len());
            let run;
            if groups >= WINDOW_WORTHWHILE {
                (run, words) = words.split_at_mut(8 * groups);
                self.in_window::<DECRYPT>(run.as_chunks_mut().0);
            } else {
                (run, words) = words.split_at_mut(words.len().min(self.left_in_epoch()).min(64));
                self.singly::<DECRYPT>(run);
            }
        }
    }

    #[inline(never)]
    fn in_window<const DECRYPT: bool>(&mut self, groups: &mut [[[u8; 4]; 8]]) {
        let mut window = self.window();
        window.groups::<DECRYPT>(groups);
        self.resume(window.z, window.old, groups.len());
    }

    /// Runs blocks of one epoch, with nothing to set up first.
    #[inline(never)]
    fn singly<const DECRYPT: bool>(&mut self, words: &mut [[u8; 4]]) {
        let (mut z, mut i) = (self.z, self.c as usize % 8);
        for word in &mut *words {
            let (keys, input) = ([self.x0[i], self.x1[i]], u32::from_le_bytes(*word));
            *word = block::<_, DECRYPT>(&mut z, &mut self.old[i % 4], keys, input).to_le_bytes();
            self.x1[i] = self.x1[i].wrapping_add(8);
            i = (i + 1) % 8;
        }
        // Stored one by one, so that the next reader of a word need not wait for a wider store.
        self.z = z.map(Lanes::pinned);
        self.count(words.len());
    }

    /// Goes on from block `c` - 8, as if the blocks between had left the state as it is.
    #[cfg(test)]
    pub(super) fn jump_to(&mut self, c: u64) {
        for j in 0..8 {
            let next = |c: u64| (c + (j as u64).wrapping_sub(c) % 8) as u32;
            let epochs = if j % 4 == 3 { (c / EPOCH - self.c / EPOCH) as u32 } else { 0 };
            self.x1[j] =
                self.x1[j].wrapping_add(next(c).wrapping_sub(next(self.c))).wrapping_add(epochs);
        }
        self.c = c;
    }
}
