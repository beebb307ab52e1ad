//! §3.2 to §3.6: the blocks of one message.

use zeroize::Zeroize;

use crate::simd::Lanes;

/// §3.2: the function H.
#[inline(always)]
pub(super) fn h<L: Lanes>(w: [L; 5], k0: L, k1: L) -> [L; 5] {
    h_from(w, w[3].xor(k0), k1)
}

/// H, given w_3 ⊕ K_0.
#[inline(always)]
fn h_from<L: Lanes>([mut w0, mut w1, mut w2, mut w3, mut w4]: [L; 5], w3_k0: L, k1: L) -> [L; 5] {
    (w0, w3) = (w0.add(w3_k0), w3.rotl(15));
    (w1, w4) = (w1.add(w4), w4.rotl(25));
    (w2, w0) = (w2.xor(w0), w0.rotl(9));
    (w3, w1) = (w3.xor(w1), w1.rotl(10));
    (w4, w2) = (w4.add(w2), w2.rotl(17));
    (w0, w3) = (w0.xor(w3.add(k1)), w3.rotl(30));
    (w1, w4) = (w1.xor(w4), w4.rotl(13));
    (w2, w0) = (w2.add(w0), w0.rotl(20));
    (w3, w1) = (w3.add(w1), w1.rotl(11));
    (w4, w2) = (w4.xor(w2), w2.rotl(5));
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
    pub(super) fn group<const DECRYPT: bool>(&mut self, w: [L; 8]) -> [L; 8] {
        let output = [
            self.block::<DECRYPT>(0, w[0]),
            self.block::<DECRYPT>(1, w[1]),
            self.block::<DECRYPT>(2, w[2]),
            self.block::<DECRYPT>(3, w[3]),
            self.block::<DECRYPT>(4, w[4]),
            self.block::<DECRYPT>(5, w[5]),
            self.block::<DECRYPT>(6, w[6]),
            self.block::<DECRYPT>(7, w[7]),
        ];
        self.x1 = self.x1.add(self.x1.splat(8));
        output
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
        (self.z.zeroize(), self.old.zeroize(), self.k.zeroize(), self.fixed.zeroize());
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
                for group in run.as_chunks_mut::<8>().0 {
                    *group = window
                        .group::<DECRYPT>(group.map(u32::from_le_bytes))
                        .map(u32::to_le_bytes);
                }
                self.resume(window.z, window.old, groups);
                words = rest;
            }
            let Some(word) = words.split_off_first_mut() else { return };
            *word = self.word::<DECRYPT>(u32::from_le_bytes(*word)).to_le_bytes();
        }
    }
}
