//! §8.10.2: the slide attack on sixteen rounds without subkeys, under a 256-bit key.
//!
//! Without subkeys every round is the same. So if one plaintext is another after one round, the same goes
//! for their ciphertexts, and each such *slid pair* shows what F does to the ciphertext's left half.

use std::collections::HashMap;

use bestiary_base::Result;

use super::{Oracle, Words, list_of};
use crate::parts::twofish::{Q, Q_ORDER, Twofish, keyed_sbox, mds_inverse};
use crate::report::{Report, Row};
use crate::sampling::Run;

/// Each gives two inputs and outputs of every S-box, whose key has four bytes.
const SLID_PAIRS: u32 = 8;

/// The plaintext with this left half, into whose right half round 0 XORs F to give `sum` ⊕ F.
fn before([l0, l1]: [u32; 2], sum: [u32; 2]) -> Words {
    [l0, l1, sum[0], sum[1].rotate_right(1)]
}

/// What round 0 makes of a plaintext with this left half, if its XOR gives `sum`.
fn after([l0, l1]: [u32; 2], sum: [u32; 2]) -> Words {
    [sum[0].rotate_right(1), sum[1], l0, l1]
}

/// Finds F of a left half that gives both g's the same input.
///
/// F is then (2T, 3T) for one unknown word T, so it has 2³² values and not 2⁶⁴. Each is the XOR of a part
/// that depends on T's low half, and one that depends on its high half and a carry of 0, 1 or 2. One set of
/// texts takes every value of the first part, and the other set every value of the second.
fn find_f(oracle: &mut Oracle<'_>, left: [u32; 2]) -> Option<[u32; 2]> {
    let lows = Vec::from_iter((0..1 << 16).map(|low: u32| [2 * low, 3 * low % (1 << 16)]));
    let with_carries = |high: u32| (0..3).map(move |carry| [high << 17, (3 * high + carry) << 16]);
    let highs = Vec::from_iter((0..1 << 16).flat_map(with_carries));
    let firsts = oracle.encrypt(lows.iter().map(|&low| before(left, low)));
    let seconds = oracle.encrypt(highs.iter().map(|&high| after(left, high)));
    // In a slid pair, one ciphertext ends as the other starts.
    let ends: HashMap<_, _> = firsts.iter().map(|c| [c[2], c[3]]).zip(lows).collect();
    seconds.iter().zip(highs).find_map(|(c, high)| {
        ends.get(&[c[0], c[1]]).map(|low| [low[0] ^ high[0], low[1] ^ high[1]])
    })
}

/// Two inputs of g, and what the S-boxes give for them, from the ciphertexts of a slid pair.
fn relations(first: &Words, second: &Words) -> [(u32, u32); 2] {
    let (f0, f1) = (second[2].rotate_left(1) ^ first[0], second[3] ^ first[1].rotate_left(1));
    let t1 = f1.wrapping_sub(f0);
    [(first[2], mds_inverse(f0.wrapping_sub(t1))), (first[3].rotate_left(8), mds_inverse(t1))]
}

/// The key of S-box `j`. Its byte L_0 follows from the others, so 2²⁴ `trials` are enough.
fn key_of(j: usize, relations: &[(u32, u32)], trials: &mut u64) -> Option<[u8; 4]> {
    let points =
        Vec::from_iter(relations.iter().map(|(x, y)| (x.to_le_bytes()[j], y.to_le_bytes()[j])));
    let (q, mut before_last_q) = (&*Q, [0; 256]);
    (0..=255).for_each(|x| before_last_q[usize::from(q[Q_ORDER[0][j]][usize::from(x)])] = x);
    (0..1_u32 << 24).find_map(|others| {
        *trials += 1;
        let (mut key, (x, y)) = ((others << 8).to_le_bytes(), points[0]);
        key[0] =
            before_last_q[usize::from(keyed_sbox(q, j, &key, x))] ^ before_last_q[usize::from(y)];
        points[1..].iter().all(|&(x, y)| keyed_sbox(q, j, &key, x) == y).then_some(key)
    })
}

/// Returns the list S.
fn attack(oracle: &mut Oracle<'_>, left: [u32; 2], trials: &mut u64) -> Option<[u32; 4]> {
    let [f0, f1] = find_f(oracle, left)?;
    // Once F is known, any right half makes a slid pair.
    let pairs = (0..SLID_PAIRS).flat_map(|i| [before(left, [i, 0]), after(left, [i ^ f0, f1])]);
    let ciphertexts = oracle.encrypt(pairs);
    let known = Vec::from_iter(ciphertexts.as_chunks().0.iter().flat_map(|[a, b]| relations(a, b)));
    let [a, b, c, d] = [0, 1, 2, 3].map(|j| key_of(j, &known, trials));
    Some(list_of([a?, b?, c?, d?]))
}

pub(in crate::experiments) fn no_subkeys(run: &Run<'_>) -> Result<Report> {
    let [recovered, texts, trials, slid] = run.sum(|dice| {
        let whole = Twofish::new(&dice.bytes::<32>(), 16).expect("the sizes are valid");
        let (cipher, x) = (whole.clone().without_subkeys(), dice.word());
        let (mut oracle, left, mut trials) = (Oracle::new(&cipher), [x, x.rotate_right(8)], 0);
        let is_recovered =
            attack(&mut oracle, left, &mut trials).is_some_and(|s| s == cipher.sbox_key());
        let with_round_keys = whole.without_input_whitening().without_output_whitening();
        let slides = find_f(&mut Oracle::new(&with_round_keys), left).is_some();
        [is_recovered.into(), oracle.texts, trials, slides.into()]
    })?;
    let rows = [
        Row::fraction("keys whose S-box key was recovered", recovered, run.samples),
        Row::cost("log₂ of the chosen texts", texts, run.samples).beside("33"),
        Row::cost("log₂ of the S-box keys tried, on average", trials, run.samples).beside("36"),
        Row::fraction("with the rounds' subkeys: a slid pair was found", slid, run.samples),
    ];
    Ok(Report::of(rows)
        .note("The paper draws 2³³ texts to meet one of F's 2⁶⁴ values. We shorten that step by choosing a left half that gives both g's the same input. F is then (2T, 3T) for a single word T, and 2¹⁶ texts against 3 × 2¹⁶ cover every T. The attack is told nothing of the key.")
        .note("One byte of each S-box's key follows from the other three, which shortens the second step."))
}
