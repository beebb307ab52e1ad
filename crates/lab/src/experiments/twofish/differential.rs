//! §8.1: the differential attack on four rounds without the output whitening, under a 128-bit key.
//!
//! The plaintext's left half is fixed, so its right half sets the inputs of both g's in round 1, but for
//! unknown constants. A *right pair* differs only in the byte that each g gives to s_0, and has the same
//! T_0 + T_1. Then round 2 gets no difference in R_0, and that shows in two ways:
//!
//! - Round 2's F_1 changes by twice what its F_0 does. Both can be read from the ciphertext, but for
//!   constants, which is how right pairs are recognised.
//! - Round 3 XORs its F_0 into a word that has no difference. So the ciphertexts give the difference in
//!   the lowest bit of F_0, which is a linear equation in one bit of each entry of the S-boxes.
//!
//! If both g's give the same byte to s_1, that byte cancels from T_0 ⊕ T_1, and a right pair stays right
//! for all its 256 values (§8.1.3). That takes a guess of the XOR v of two of the unknown constants.

use std::collections::HashSet;

use bestiary_base::Result;

use super::{Oracle, Words, list_of};
use crate::parts::twofish::{MDS_COLUMNS, Q, Twofish, keyed_sbox};
use crate::report::{Report, Row};
use crate::sampling::{Dice, Run};

/// How many of the 2¹⁶ values of the two inputs of s_0 a structure has. About five of their pairs are right.
const CHOICES: usize = 4096;
/// How many inputs of s_1 each is tried with. A wrong pair passes for about one in 2⁶.
const LAYERS: usize = 6;
/// The paper's number of right pairs. Half of that would do if the equations were independent.
const RIGHT_PAIRS: usize = 2048;
/// The attack gives up after this many structures, which is four for each guess of v.
const MOST_STRUCTURES: usize = 1024;

/// A text, as the inputs of round 1's two g's, but for the unknown constants.
type Inputs = [u32; 2];

/// Round 2's F, but for unknown constants. It is read from the left half of the ciphertext.
fn second_f([x0, x1]: Inputs, ciphertext: &Words) -> [u32; 2] {
    [ciphertext[0].rotate_left(1) ^ x0, ciphertext[1] ^ x1.rotate_right(7)]
}

/// Whether F_1 can be 2·F_0 plus a constant in both texts. In such a sum, a difference can start only at
/// a bit where 2·F_0 has one, or just above a bit where it or the sum has one.
fn may_be_right([a0, a1]: [u32; 2], [b0, b1]: [u32; 2]) -> bool {
    let (before, after) = ((a0 ^ b0) << 1, a1 ^ b1);
    (before ^ after) & !((before | after) << 1) == 0
}

/// What an attack has cost, apart from its texts, and what it saw.
#[derive(Default)]
struct Cost {
    steps: u64,
    /// The pairs in structures with the right v, and how many of them were right.
    pairs: u64,
    right: u64,
}

struct Attack<'a> {
    oracle: Oracle<'a>,
    left_half: [u32; 2],
    equations: Equations,
    cost: Cost,
}

impl Attack<'_> {
    /// Encrypts a text with each of the first `layers` inputs of s_1, under the guess `v`.
    fn encrypt(&mut self, texts: &[Inputs], v: u32, layers: usize) -> Vec<([u32; 2], Words)> {
        let with_layers =
            |&[x0, x1]: &Inputs| (0..layers as u32).map(move |y| [x0 ^ y << 8, x1 ^ (y ^ v) << 8]);
        let inputs = Vec::from_iter(texts.iter().flat_map(with_layers));
        // This undoes the rotations between the plaintext and the two g's.
        let [a, b] = self.left_half;
        let plaintexts =
            inputs.iter().map(|[x0, x1]| [a, b, x0.rotate_left(1), x1.rotate_right(9)]);
        let ciphertexts = self.oracle.encrypt(plaintexts);
        inputs.into_iter().zip(ciphertexts).map(|(x, c)| (second_f(x, &c), c)).collect()
    }

    /// Draws a structure, and returns the pairs in it that seem right in every layer.
    fn candidates(&mut self, dice: &mut Dice, v: u32) -> Vec<[Inputs; 2]> {
        let (rest, mut seen) = ([dice.word() << 16, dice.word() << 16], HashSet::new());
        let choices = std::iter::repeat_with(|| dice.word() & 0xffff).filter(|&it| seen.insert(it));
        let texts = Vec::from_iter(
            choices.take(CHOICES).map(|it| [rest[0] | it & 0xff, rest[1] | it >> 8]),
        );
        let f = Vec::from_iter(self.encrypt(&texts, v, LAYERS).into_iter().map(|(f, _)| f));
        let layers = f.as_chunks::<LAYERS>().0;

        // The lowest bit of F_1 is the same in a right pair, so only texts that agree in those are compared.
        let mut groups = vec![Vec::new(); 1 << LAYERS];
        for (text, f) in texts.into_iter().zip(layers) {
            groups[f.iter().fold(0, |bits, f| bits << 1 | f[1] as usize & 1)].push((text, f));
        }
        let mut found = Vec::new();
        for group in &groups {
            for (i, (text, f)) in group.iter().enumerate() {
                self.cost.steps += i as u64;
                let fits = |other: &[_; LAYERS]| (0..LAYERS).all(|i| may_be_right(f[i], other[i]));
                found.extend(
                    group[..i].iter().filter(|other| fits(other.1)).map(|other| [*text, other.0]),
                );
            }
        }
        found
    }

    /// Tries a candidate in all 256 layers. If it holds in each, it gives that many equations.
    fn confirm(&mut self, pair: [Inputs; 2], v: u32) -> bool {
        let texts = self.encrypt(&pair, v, 256);
        let batch = texts[..256].iter().zip(&texts[256..]);
        let is_right = batch.clone().all(|(one, other)| may_be_right(one.0, other.0));
        for ((_, one), (_, other)) in batch.filter(|_| is_right) {
            // The left half of a ciphertext is what round 3's F was given.
            let inputs = [one[0], one[1].rotate_left(8), other[0], other[1].rotate_left(8)];
            self.cost.steps += self.equations.add(inputs, (one[2] ^ other[2]) >> 31 == 1);
        }
        is_right
    }

    /// Returns the list S.
    fn run(&mut self, dice: &mut Dice) -> Option<[u32; 2]> {
        let (mut v, mut is_known) = (0, false);
        for _ in 0..MOST_STRUCTURES {
            let candidates = self.candidates(dice, v);
            let right = candidates.into_iter().filter(|&pair| self.confirm(pair, v)).count() as u64;
            // The structure that settles v would overstate how common right pairs are.
            if is_known {
                self.cost.pairs += (CHOICES * (CHOICES - 1) / 2) as u64;
                self.cost.right += right;
            }
            is_known |= right > 0;
            if self.equations.count >= RIGHT_PAIRS && self.cost.pairs > 0 {
                let bits = self.equations.solve();
                let [a, b, c, d] = [0, 1, 2, 3].map(|j| self.key_of(j, &bits[256 * j..][..256]));
                return Some(list_of([a?, b?, c?, d?]));
            }
            v = if is_known { v } else { (v + 1) % 256 };
        }
        None
    }

    /// §8.1.4: the key of S-box `j`, from the lowest bit that each of its entries gives to g. The
    /// equations cannot tell those bits from their complements.
    fn key_of(&mut self, j: usize, bits: &[bool]) -> Option<[u8; 2]> {
        let (q, column) = (&*Q, &MDS_COLUMNS[j]);
        (0..=u16::MAX).map(u16::to_le_bytes).find(|key| {
            self.cost.steps += 1;
            let differs = |x: u8| {
                (column[usize::from(keyed_sbox(q, j, key, x))] & 1 == 1) != bits[usize::from(x)]
            };
            (1..=255).all(|x| differs(x) == differs(0))
        })
    }
}

/// One for each entry of each S-box.
const UNKNOWNS: usize = 4 * 256;

/// A bit for each unknown, and then one for the right-hand side.
type Equation = [u64; UNKNOWNS / 64 + 1];

/// Linear equations over GF(2), kept in echelon form.
struct Equations {
    /// Entry i is an equation whose lowest unknown is i.
    pivots: Vec<Option<Equation>>,
    count: usize,
}

impl Equations {
    /// Adds that the lowest bits of g, at these four inputs, add up to `sum`. Returns the steps taken.
    fn add(&mut self, inputs: [u32; 4], sum: bool) -> u64 {
        let (mut equation, mut steps): (Equation, _) = ([0; _], 0);
        for (j, x) in inputs.iter().flat_map(|input| input.to_le_bytes().into_iter().enumerate()) {
            equation[4 * j + usize::from(x / 64)] ^= 1 << (x % 64);
        }
        equation[UNKNOWNS / 64] = sum.into();
        self.count += 1;
        while let Some(word) = equation[..UNKNOWNS / 64].iter().position(|&word| word != 0) {
            match &mut self.pivots[64 * word + equation[word].trailing_zeros() as usize] {
                Some(pivot) => equation.iter_mut().zip(pivot).for_each(|(a, b)| *a ^= *b),
                free => {
                    *free = Some(equation);
                    break;
                }
            }
            steps += 1;
        }
        steps
    }

    /// A solution, in which each unknown that is free is zero.
    fn solve(&self) -> Vec<bool> {
        // With the last bit set, the right-hand side is summed along with the unknowns that are done.
        let mut known: Equation = [0; _];
        known[UNKNOWNS / 64] = 1;
        for (i, pivot) in self.pivots.iter().enumerate().rev() {
            let sum = pivot.iter().flatten().zip(known).fold(0, |sum, (a, b)| sum ^ a & b);
            known[i / 64] |= u64::from(sum.count_ones() % 2) << (i % 64);
        }
        (0..UNKNOWNS).map(|i| known[i / 64] >> (i % 64) & 1 == 1).collect()
    }
}

pub(in crate::experiments) fn four_rounds(run: &Run<'_>) -> Result<Report> {
    let [recovered, texts, steps, pairs, right] = run.sum(|dice| {
        let cipher = Twofish::new(&dice.bytes::<16>(), 4).expect("the sizes are valid");
        let cipher = cipher.without_output_whitening();
        let mut attack = Attack {
            oracle: Oracle::new(&cipher),
            left_half: [dice.word(), dice.word()],
            equations: Equations { pivots: vec![None; UNKNOWNS], count: 0 },
            cost: Cost::default(),
        };
        let is_recovered = attack.run(dice).is_some_and(|s| s == cipher.sbox_key());
        let Cost { steps, pairs, right } = attack.cost;
        [is_recovered.into(), attack.oracle.texts, steps, pairs, right]
    })?;
    let rows = [
        Row::fraction("keys whose S-box key was recovered", recovered, run.samples),
        Row::cost("log₂ of the chosen texts, on average", texts, run.samples).beside("22.5"),
        Row::cost("log₂ of the work, on average", steps, run.samples).beside("32"),
        Row::cost("−log₂ Pr(a pair is right)", pairs, right).beside("20"),
    ];
    Ok(Report::of(rows)
        .note("The paper's work is trials of g. Ours counts pairs compared, equations added together and keys tried, since we solve §8.1.4's equations in place of §8.1.5's search.")
        .note("Our texts are chosen adaptively: the guesses of v stop at the right one, and only a pair that seems right is made into a batch."))
}
