//! Gligoroski, Mihajloska, Samardjiska, Jacobsen, Jensen and El-Hadedy, *π-Cipher: Authenticated
//! Encryption for Big Data*. Words of every size are held in `u64`s.

use std::sync::LazyLock;

use crate::trace::{note, step};
use crate::xor;

/// The 70 bytes with four bits set, in decreasing order.
static BALANCED: LazyLock<Vec<u8>> =
    LazyLock::new(|| (0..=255u8).rev().filter(|byte| byte.count_ones() == 4).collect());

/// Four ω-bit words.
pub type Chunk = [u64; 4];

/// The parameters of one π-Cipher.
#[derive(Clone, Copy, Debug)]
pub struct Pi {
    /// The word size ω in bits: 16, 32 or 64.
    pub omega: usize,
    /// The paper's cipher is version 1; the final CAESAR submission is version 2.
    pub version: u8,
    /// R.
    pub rounds: usize,
    /// N, the chunks in the state.
    pub width: usize,
}

impl Pi {
    fn mask(&self) -> u64 {
        u64::MAX >> (64 - self.omega)
    }

    /// c, the bytes in a chunk.
    fn chunk_len(&self) -> usize {
        self.omega / 2
    }

    /// r, the bytes in a block, an SMN and a tag.
    pub fn rate(&self) -> usize {
        self.width * self.chunk_len() / 2
    }

    /// Constant 0 belongs to μ, 1 to ν, and 1 + i is C_i. They are cut, big-endian, from
    /// [`BALANCED`] repeated.
    fn constant(&self, index: usize) -> Chunk {
        let mut stream = (index * self.chunk_len()..).map(|i| u64::from(BALANCED[i % 70]));
        [(); 4].map(|()| stream.by_ref().take(self.omega / 8).fold(0, |w, b| w << 8 | b))
    }

    /// The step that μ and ν share: four sums of a constant and three words, each rotated.
    fn sums(&self, constant: Chunk, x: Chunk, picks: [[usize; 3]; 4], by: [usize; 4]) -> Chunk {
        [0, 1, 2, 3].map(|i| {
            let sum = picks[i].iter().fold(constant[i], |s, &j| s.wrapping_add(x[j])) & self.mask();
            (sum << by[i] | sum >> (self.omega - by[i])) & self.mask()
        })
    }

    /// §2.3, Table 1: X * Y = σ(μ(X) ⊞ ν(Y)).
    pub fn star(&self, x: Chunk, y: Chunk) -> Chunk {
        let (a, b) = (self.constant(0), self.constant(1));
        let (p, q) = match self.omega {
            16 => ([1, 4, 9, 11], [2, 5, 7, 13]),
            32 => ([5, 11, 17, 23], [3, 10, 19, 29]),
            _ => ([7, 19, 31, 53], [11, 23, 37, 59]),
        };
        let u = self.sums(a, x, [[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]], p);
        let v = self.sums(b, y, [[0, 2, 3], [1, 2, 3], [0, 1, 2], [0, 1, 3]], q);
        let mu = [u[0] ^ u[1] ^ u[3], u[0] ^ u[1] ^ u[2], u[1] ^ u[2] ^ u[3], u[0] ^ u[2] ^ u[3]];
        let nu = [v[1] ^ v[2] ^ v[3], v[0] ^ v[2] ^ v[3], v[0] ^ v[1] ^ v[3], v[0] ^ v[1] ^ v[2]];
        [1, 2, 3, 0].map(|i| mu[i].wrapping_add(nu[i]) & self.mask())
    }

    /// §2.3: the π function, R rounds of E1 and E2.
    pub fn permute(&self, state: &mut [Chunk]) {
        for round in 1..=self.rounds {
            let mut left = self.constant(2 * round);
            for chunk in state.iter_mut() {
                *chunk = self.star(left, *chunk);
                left = *chunk;
            }
            note!("I after round {round}, E1" = (state.as_flattened(), self.omega));
            let mut right = self.constant(2 * round + 1);
            for chunk in state.iter_mut().rev() {
                *chunk = self.star(*chunk, right);
                right = *chunk;
            }
            note!("I after round {round}, E2" = (state.as_flattened(), self.omega));
        }
    }

    fn words(&self, bytes: &[u8]) -> Vec<u64> {
        let word = |chunk: &[u8]| chunk.iter().rev().fold(0, |w, &b| w << 8 | u64::from(b));
        bytes.chunks(self.omega / 8).map(word).collect()
    }

    fn bytes(&self, words: &[u64]) -> Vec<u8> {
        words.iter().flat_map(|w| w.to_le_bytes().into_iter().take(self.omega / 8)).collect()
    }

    /// π on a state written as bytes.
    pub fn pi(&self, state: &[u8]) -> Vec<u8> {
        let mut words = self.words(state);
        note!("I before π" = (&words[..], self.omega));
        self.permute(words.as_chunks_mut().0);
        self.bytes(&words)
    }

    /// Where byte `i` of the rate, I_1 ‖ I_3 ‖ ..., lies in the state.
    fn rate_position(&self, i: usize) -> usize {
        2 * self.chunk_len() * (i / self.chunk_len()) + i % self.chunk_len()
    }

    fn read_rate(&self, state: &[u8]) -> Vec<u8> {
        (0..self.rate()).map(|i| state[self.rate_position(i)]).collect()
    }

    fn xor_rate(&self, state: &mut [u8], bytes: &[u8]) {
        for i in 0..bytes.len() {
            state[self.rate_position(i)] ^= bytes[i];
        }
    }

    /// Turns a little-endian counter into the version's order of words, or back.
    fn order_counter(&self, counter: &[u8]) -> Vec<u8> {
        let mut words = self.words(counter);
        if self.version == 1 {
            words.reverse();
        }
        self.bytes(&words)
    }

    /// Version 2 always ends on a short block, if need be an empty one.
    fn blocks<'a>(&self, data: &'a [u8]) -> Vec<&'a [u8]> {
        let mut blocks: Vec<&[u8]> = data.chunks(self.rate()).collect();
        if self.version == 2 && data.len().is_multiple_of(self.rate()) {
            blocks.push(&[]);
        }
        blocks
    }

    /// §2.1, Figure 2: the e-triplex. Returns the ciphertext block and the final state.
    fn triplex(&self, cis: &[u8], counter: u64, block: &[u8]) -> (Vec<u8>, Vec<u8>) {
        note!("ctr" = counter, "block" = block);
        let mut state = cis.to_vec();
        self.xor_rate(&mut state, &self.order_counter(&counter.to_le_bytes()));
        state = self.pi(&state);
        let ciphertext = xor(block, &self.read_rate(&state));
        self.xor_rate(&mut state, block);
        note!("block ⊕ rate" = ciphertext);
        step!("2.1", "the block's second π, for its tag");
        if block.len() < self.rate() {
            // The designers' v1 code counts the padding's place in the state, not in the rate.
            let at = if self.version == 1 { block.len() } else { self.rate_position(block.len()) };
            state[at] ^= 1;
        }
        (ciphertext, self.pi(&state))
    }

    /// §2.1, phase 1: the first common internal state and the counter.
    pub fn initialize(&self, key: &[u8], pmn: &[u8]) -> (Vec<u8>, u64) {
        let mut state = [key, pmn, &[1]].concat();
        state.resize(2 * self.rate(), 0);
        step!("2.1", "initialization");
        let cis = self.pi(&state);
        let counter = self.order_counter(&cis[self.chunk_len()..][..8]);
        let counter = u64::from_le_bytes(counter.try_into().unwrap());
        note!("CIS" = (&self.words(&cis)[..], self.omega), "ctr" = counter);
        (cis, counter)
    }

    /// §2.1: returns C_0 ‖ C ‖ T.
    pub fn encrypt(
        &self,
        key: &[u8],
        pmn: &[u8],
        ad: &[u8],
        smn: Option<&[u8]>,
        m: &[u8],
    ) -> Vec<u8> {
        let (mut cis, mut counter) = self.initialize(key, pmn);
        let mut tag = vec![0; self.rate()];
        let mut next = |cis: &[u8], tag: &mut Vec<u8>, block: &[u8]| {
            counter = counter.wrapping_add(1);
            let (ciphertext, state) = self.triplex(cis, counter, block);
            let t = self.words(&self.read_rate(&state));
            let sum: Vec<u64> =
                self.words(tag).iter().zip(&t).map(|(a, &b)| a.wrapping_add(b)).collect();
            *tag = self.bytes(&sum);
            note!("t" = (&t[..], self.omega), "T so far" = tag);
            (ciphertext, state)
        };

        for (i, block) in (1..).zip(self.blocks(ad)) {
            step!("2.1", "associated data AD_{i}");
            next(&cis, &mut tag, block);
        }
        step!("2.1", "the common state takes in T′");
        self.xor_rate(&mut cis, &tag);
        cis = self.pi(&cis);

        let mut output = Vec::new();
        if let Some(smn) = smn {
            step!("2.1", "the secret message number");
            (output, cis) = next(&cis, &mut tag, smn);
        }
        for (j, block) in (1..).zip(self.blocks(m)) {
            step!("2.1", "message block M_{j}");
            output.extend(next(&cis, &mut tag, block).0);
        }
        [output, tag].concat()
    }
}
