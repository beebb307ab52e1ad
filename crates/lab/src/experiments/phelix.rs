//! Section 7.2 of the Phelix paper, and what a repeated nonce shows.

use std::array::from_fn;
use std::ops::Range;

use bestiary_base::Result;
use bestiary_ciphers::phelix::Phelix;

use crate::parts::phelix::{Rotations, State, words_of_round};
use crate::report::{Report, Row};
use crate::sampling::{Dice, Run};

const BITS: usize = 160;

fn bit(i: usize) -> State {
    from_fn(|word| u32::from(word == i / 32) << (i % 32))
}

fn xor(a: State, b: State) -> State {
    from_fn(|i| a[i] ^ b[i])
}

fn weight(z: State) -> usize {
    z.iter().map(|word| word.count_ones() as usize).sum()
}

/// The fewest bits that one bit reaches in these rounds, or if `backwards`, in their inverse.
fn least_reach(rounds: Range<usize>, backwards: bool) -> u64 {
    // A bit counts as reached if any path leads to it, so every operation is an OR.
    let step = |mut z: State, r: usize| {
        let ((to, from), by) = (words_of_round(r), Rotations::PHELIX.0[r % 10]);
        if backwards {
            z[from] = z[from].rotate_right(by);
            z[to] |= z[from];
        } else {
            z[to] |= z[from];
            z[from] = z[from].rotate_left(by);
        }
        z
    };
    let reached = |i| match backwards {
        true => rounds.clone().rev().fold(bit(i), step),
        false => rounds.clone().fold(bit(i), step),
    };
    (0..BITS).map(|i| weight(reached(i)) as u64).min().unwrap_or(0)
}

pub(super) fn diffusion(_: &Run<'_>) -> Result<Report> {
    let anywhere =
        (0..10).flat_map(|first| [false, true].map(|way| least_reach(first..first + 20, way)));
    let rows = [
        Row::count("bits reached in a block, of 160", least_reach(0..20, false)),
        Row::count("in the inverse of a block", least_reach(0..20, true)),
        Row::count("in any 20 rounds in a row, either way", anywhere.min().unwrap_or(0))
            .printed("21"),
        Row::count("in half a block", least_reach(0..10, false)),
    ];
    Ok(Report::of(rows).note("The paper gives 21 as the best that any rotation counts can ensure. It does not say in which direction, or from which round. Only the strictest reading gives its figure."))
}

/// How many rounds the tests go on for.
const ROUNDS: usize = 60;
/// Weights are pooled into this many bins round the mean, 80. The outer two take all beyond them.
const BINS: usize = 31;
/// What χ² with 30 degrees of freedom passes once in a thousand times.
const CHI_SQUARED_LIMIT: f64 = 59.7;
/// The standard deviations that any of 160² counts passes once in a thousand times.
const BINOMIAL_LIMIT: f64 = 5.5;

const WEIGHT_TESTS: [&str; 6] = [
    "2. weights, from states of weight 4",
    "2. weights, from states of weight 156",
    "3. differences, from one of weight 1",
    "3. differences, from one of weight 159",
    "4. second differences, from two of weight 1",
    "4. second differences, from two of weight 159",
];

/// A state with `ones` bits set, or if `is_high` with all the others.
fn sparse(dice: &mut Dice, ones: usize, is_high: bool) -> State {
    let mut z = [0; 5];
    while weight(z) < ones {
        z = xor(z, bit(dice.below(BITS)));
    }
    z.map(|word| if is_high { !word } else { word })
}

/// The states whose outputs one sample of a test XORs together.
fn inputs(dice: &mut Dice, test: usize) -> Vec<State> {
    let (is_high, z): (_, State) = (test % 2 == 1, from_fn(|_| dice.word()));
    let a = sparse(dice, 1, is_high);
    match test / 2 {
        0 => vec![sparse(dice, 4, is_high)],
        1 => vec![z, xor(z, a)],
        _ => {
            let b = std::iter::repeat_with(|| sparse(dice, 1, is_high))
                .find(|b| *b != a)
                .expect("the draws never end");
            vec![z, xor(z, a), xor(z, b), xor(xor(z, a), b)]
        }
    }
}

/// Gives `each` the XOR of the states after every round.
fn follow(mut states: Vec<State>, mut each: impl FnMut(usize, State)) {
    for r in 0..ROUNDS {
        states.iter_mut().for_each(|z| *z = Rotations::PHELIX.round(*z, r, 0));
        each(r, states.iter().copied().fold([0; 5], xor));
    }
}

fn bin(weight: usize) -> usize {
    weight.saturating_sub(BITS / 2 - BINS / 2).min(BINS - 1)
}

fn chi_squared(counts: &[u64]) -> f64 {
    let (mut expected, mut p) =
        ([0.0; BINS], counts.iter().sum::<u64>() as f64 / 2_f64.powi(BITS as i32));
    for weight in 0..=BITS {
        expected[bin(weight)] += p;
        p *= (BITS - weight) as f64 / (weight + 1) as f64;
    }
    counts
        .iter()
        .zip(expected)
        .map(|(&count, expected)| (count as f64 - expected).powi(2) / expected)
        .sum()
}

pub(super) fn statistics(run: &Run<'_>) -> Result<Report> {
    let flips_len = BITS * ROUNDS * BITS;
    let counts = run.tally(flips_len + WEIGHT_TESTS.len() * ROUNDS * BINS, |dice, _, counts| {
        let (flips, weights) = counts.split_at_mut(flips_len);
        for (i, flips) in flips.chunks_mut(ROUNDS * BITS).enumerate() {
            let z = from_fn(|_| dice.word());
            follow(vec![z, xor(z, bit(i))], |r, difference| {
                for (counts, word) in
                    flips[r * BITS..].as_chunks_mut::<32>().0.iter_mut().zip(difference)
                {
                    (0..32).for_each(|j| counts[j] += u64::from(word >> j & 1));
                }
            });
            for (test, weights) in weights.chunks_mut(ROUNDS * BINS).enumerate() {
                follow(inputs(dice, test), |r, sum| weights[r * BINS + bin(weight(sum))] += 1);
            }
        }
    })?;
    let (flips, weights) = counts.split_at(flips_len);
    let first = |what: &str, passes: &dyn Fn(usize) -> bool| {
        Row::measured(
            what,
            (0..ROUNDS).find(|&r| passes(r)).map_or(f64::INFINITY, |r| r as f64 + 1.0),
            0.0,
            0,
        )
    };
    let n = run.samples as f64;
    let is_fair = |&count: &u64| (2.0 * count as f64 - n).abs() <= BINOMIAL_LIMIT * n.sqrt();
    let binomial = first("1. every output bit, from every difference of weight 1", &|r| {
        flips.chunks(ROUNDS * BITS).all(|flips| flips[r * BITS..][..BITS].iter().all(is_fair))
    });
    let others = WEIGHT_TESTS.iter().zip(weights.chunks(ROUNDS * BINS));
    let others = others.map(|(what, weights)| {
        first(what, &|r| chi_squared(&weights[r * BINS..][..BINS]) <= CHI_SQUARED_LIMIT)
    });
    Ok(Report::of([binomial].into_iter().chain(others))
        .note("Each is the first round, of 20 in a block, after which a test passes at the level 0.001, with key words of zero. More samples can only find more, so these are lower bounds.")
        .note("The paper names the four tests, but prints no results, weights, sample sizes or levels. Those are our choices."))
}

pub(super) fn repeated_nonce(run: &Run<'_>) -> Result<Report> {
    let phelix = Phelix::with_key(&run.dice().bytes::<32>())?;
    let counts = run.tally(2, |dice, _, counts| {
        // The second word is zero, so its ciphertext is its keystream.
        let watched = |nonce: [u8; 16], first: u32| {
            let mut words = u64::from(first).to_le_bytes();
            phelix.seal(&nonce, b"", &mut words).expect("two words are within the limit");
            words[4] >> 1 & 1
        };
        let (nonce, word) = (dice.bytes(), dice.word());
        for (count, other) in counts.iter_mut().zip([nonce, dice.bytes()]) {
            *count += u64::from(watched(nonce, word) ^ watched(other, word ^ 1 << 30));
        }
    })?;
    let rows = [("under the same nonce", counts[0]), ("under a fresh nonce", counts[1])];
    Ok(Report::of(rows.map(|(what, hits)| Row::fraction(format!("Pr(it flips), {what}"), hits, run.samples)))
        .note("Bit 30 of a plaintext word is flipped, and bit 1 of the next keystream word is watched. For a sound cipher it flips half of the time. The figure depends on the key, which the seed chooses.")
        .note("Wu and Preneel go on from such biases to recover the key."))
}
