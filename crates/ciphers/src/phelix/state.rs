//! §3.2 to §3.6: the blocks of one message.

use zeroize::Zeroize;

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
    /// Block `i` of the window. Returns the word's encryption or decryption.
    #[inline(always)]
    fn block<const DECRYPT: bool>(&mut self, i: usize, input: L) -> L {
        let y = h(self.z, input.splat(0), self.x0[i]);
        let (keystream, masked) = (y[4].add(self.old[i % 4]), y[3].xor(input));
        // Decryption waits for the keystream, so that goes in last.
        self.z =
            h_from(y, if DECRYPT { masked.pinned().xor(keystream) } else { masked }, self.x1[i]);
        self.old[i % 4] = self.z[4];
        input.xor(keystream)
    }

    /// Eight blocks, after which the window is in step again. Written out so that they unroll.
    #[inline(always)]
    pub(super) fn group<const DECRYPT: bool, T>(
        &mut self,
        words: &mut [T; 8],
        read: impl Fn(&T) -> L,
        write: impl Fn(L) -> T,
    ) {
        macro_rules! blocks {
            ($($i:literal)*) => { $(words[$i] = write(self.block::<DECRYPT>($i, read(&words[$i])));)* };
        }
        blocks!(0 1 2 3 4 5 6 7);
        self.x1 = self.x1.add(self.x1.splat(8));
    }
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

/// §3.3: X'_i takes in the counter's bits from this one up.
const EPOCH: u64 = 1 << 31;

/// One message in progress.
#[derive(Clone)]
pub(super) struct State {
    pub(super) z: [u32; 5],
    old: [u32; 4],
    k: [u32; 8],
    /// X_{i,1} without the terms that depend on the counter.
    fixed: [u32; 8],
    /// The paper's i + 8.
    pub(super) c: u64,
}

impl Drop for State {
    fn drop(&mut self) {
        for words in [&mut self.z[..], &mut self.old, &mut self.k, &mut self.fixed] {
            words.zeroize();
        }
    }
}

impl State {
    /// §3.3 and §3.4. `lengths` is X'_i for i mod 4 = 1.
    pub(super) fn new(k: &[u32; 8], lengths: u32, nonce: &[u8; 16]) -> Self {
        let n = [0, 1, 2, 3].map(|j| u32::from_le_bytes(nonce.as_chunks().0[j]));
        let fixed = core::array::from_fn(|j| {
            let n = if j < 4 { n[j] } else { (j as u32 - 4).wrapping_sub(n[j - 4]) };
            k[(j + 4) % 8].wrapping_add(n).wrapping_add(if j % 4 == 1 { lengths } else { 0 })
        });
        let z = [k[3] ^ n[0], k[4] ^ n[1], k[5] ^ n[2], k[6] ^ n[3], k[7]];
        let mut state = Self { z, old: [0; 4], k: *k, fixed, c: 0 };
        state.words::<false>(&mut [[0; 4]; 8]);
        state
    }

    fn x1(&self, c: u64) -> u32 {
        let high = if c % 4 == 3 { (c / EPOCH) as u32 } else { 0 };
        self.fixed[c as usize % 8].wrapping_add(high).wrapping_add(c as u32)
    }

    /// The next block's keystream word, which does not depend on its plaintext.
    pub(super) fn peek(&self) -> u32 {
        h(self.z, 0, self.k[self.c as usize % 8])[4].wrapping_add(self.old[self.c as usize % 4])
    }

    /// One block.
    #[inline]
    pub(super) fn word<const DECRYPT: bool>(&mut self, input: u32) -> u32 {
        let i = self.c as usize % 8;
        let y = h(self.z, 0, self.k[i]);
        let output = input ^ y[4].wrapping_add(self.old[i % 4]);
        self.z = h(y, if DECRYPT { output } else { input }, self.x1(self.c));
        self.old[i % 4] = self.z[4];
        self.c += 1;
        output
    }

    /// How many of the groups in `len` bytes a [`Window`] can take before X'_i changes.
    pub(super) fn groups_in(&self, len: usize) -> usize {
        (len / GROUP).min(((EPOCH - self.c % EPOCH) / 8) as usize)
    }

    pub(super) fn window(&self) -> Window<u32> {
        let c = self.c as usize % 8;
        Window {
            z: self.z,
            old: core::array::from_fn(|i| self.old[(c + i) % 4]),
            x0: core::array::from_fn(|i| self.k[(c + i) % 8]),
            x1: core::array::from_fn(|i| self.x1(self.c + i as u64)),
        }
    }

    /// Takes the state back from a window that has run `groups` groups.
    pub(super) fn resume(&mut self, z: [u32; 5], old: [u32; 4], groups: usize) {
        self.z = z;
        self.old = core::array::from_fn(|i| old[i.wrapping_sub(self.c as usize) % 4]);
        self.c += 8 * groups as u64;
    }

    /// Encrypts or decrypts whole words.
    pub(super) fn words<const DECRYPT: bool>(&mut self, mut words: &mut [[u8; 4]]) {
        loop {
            let groups = self.groups_in(4 * words.len());
            if groups > 0 {
                let (run, rest) = words.split_at_mut(8 * groups);
                let mut window = self.window();
                window.groups::<DECRYPT>(run.as_chunks_mut().0);
                self.resume(window.z, window.old, groups);
                words = rest;
            }
            let Some(word) = words.split_off_first_mut() else { return };
            *word = self.word::<DECRYPT>(u32::from_le_bytes(*word)).to_le_bytes();
        }
    }
}
