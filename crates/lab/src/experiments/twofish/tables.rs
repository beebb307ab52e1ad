//! §7.2: the tables of the q boxes and of the keyed S-boxes.

use std::array::from_fn;
use std::sync::LazyLock;

use bestiary_base::Result;

use crate::parts::twofish::{Q, Sbox, keyed_sbox};
use crate::report::{Report, Row};
use crate::sampling::{Dice, Run};

/// A 128-bit key gives each of the four S-boxes 16 bits.
pub(in crate::experiments) const SBOXES: u64 = 4 << 16;

/// The sizes of keys. Each gives an S-box a byte for every 64 bits.
const KEY_BITS: [usize; 3] = [128, 192, 256];

/// The S-box with this number, for keys of `bits`. The low two bits say which it is, and the rest are its key.
fn sbox(bits: usize, number: u64) -> impl Fn(usize) -> u8 {
    let (q, key) = (&*Q, (number >> 2).to_le_bytes());
    move |x| keyed_sbox(q, number as usize % 4, &key[..bits / 64], x as u8)
}

fn any_number(dice: &mut Dice) -> u64 {
    u64::from_le_bytes(dice.bytes())
}

/// DP_max, times 256.
fn dp_max(s: &Sbox) -> usize {
    let most = |a: usize| {
        // x and x ⊕ a give the same difference, so half of the inputs tell all.
        let (mut pairs, low) = ([0_u8; 256], (1 << a.ilog2()) - 1);
        for x in (0..128).map(|i| (i & !low) << 1 | i & low) {
            pairs[usize::from(s[x % 256] ^ s[(x ^ a) % 256])] += 1;
        }
        pairs.into_iter().fold(0, u8::max)
    };
    2 * usize::from((1..256).map(most).fold(0, u8::max))
}

/// The square root of LP_max, times 256. A Walsh transform gives every approximation at once.
fn lp_max(s: &Sbox) -> usize {
    /// Row y has, for each output mask, 1 or −1 by the parity of y under it.
    static SIGNS: LazyLock<Vec<[i16; 256]>> = LazyLock::new(|| {
        Vec::from_iter(
            (0..256).map(|y: usize| from_fn(|mask| 1 - 2 * ((y & mask).count_ones() % 2) as i16)),
        )
    });
    let mut rows = Vec::from_iter(s.map(|y| SIGNS[usize::from(y)]));
    for half in (0..8).map(|bit| 1 << bit) {
        for (low, high) in rows.chunks_mut(2 * half).map(|pair| pair.split_at_mut(half)) {
            for (a, b) in low.as_flattened_mut().iter_mut().zip(high.as_flattened_mut()) {
                (*a, *b) = (a.wrapping_add(*b), a.wrapping_sub(*b));
            }
        }
    }
    // The first entry is the trivial approximation, of no bits by no bits.
    rows.as_flattened()[1..].iter().fold(0, |most, sum| sum.unsigned_abs().max(most)).into()
}

fn fixed_points(s: &Sbox) -> usize {
    (0..256).filter(|&x| usize::from(s[x]) == x).count()
}

pub(in crate::experiments) fn q_boxes(_: &Run<'_>) -> Result<Report> {
    let rows = |i: usize| {
        [
            Row::count(format!("256 × DP_max of q{i}"), dp_max(&Q[i]) as u64).printed("10"),
            Row::measured(
                format!("1 / LP_max of q{i}"),
                (256.0 / lp_max(&Q[i]) as f64).powi(2),
                0.0,
                0,
            )
            .printed("16"),
            Row::count(format!("fixed points of q{i}"), fixed_points(&Q[i]) as u64)
                .printed(["1", "2"][i]),
        ]
    };
    Ok(Report::of((0..2).flat_map(rows)))
}

/// What a table prints for one size of key: a figure for each bin, and the largest value.
type Printed<'a> = (&'a [&'a str], &'a str);

/// Measures S-boxes, and compares how many fall in each bin of `width` values, from `first` on.
fn survey(
    run: &Run<'_>,
    metric: fn(&Sbox) -> usize,
    (first, width): (usize, usize),
    printed: [Printed<'_>; 3],
) -> Result<Report> {
    const VALUES: usize = 257;
    let is_exact = |bits| bits == 128 && run.samples >= SBOXES;
    let counts = run.tally(3 * VALUES, |dice, number, counts| {
        for (bits, counts) in KEY_BITS.into_iter().zip(counts.chunks_mut(VALUES)) {
            if !is_exact(bits) || number < SBOXES {
                let number = if is_exact(bits) { number } else { any_number(dice) };
                counts[metric(&from_fn(sbox(bits, number)))] += 1;
            }
        }
    })?;
    let mut rows = Vec::new();
    for ((bits, counts), (printed, largest)) in
        KEY_BITS.into_iter().zip(counts.chunks(VALUES)).zip(printed)
    {
        for (x, printed) in (first..).step_by(width).zip(printed) {
            let range = if width > 2 { format!("{x} to {}", x + width - 1) } else { x.to_string() };
            let (what, hits) =
                (format!("{bits} bits: −log₂ Pr(x = {range})"), counts[x..x + width].iter().sum());
            rows.push(
                Row::rarity(what, hits, counts.iter().sum())
                    .exact_if(is_exact(bits))
                    .printed(printed),
            );
        }
        let most = counts.iter().rposition(|&count| count > 0).unwrap_or(0);
        let most = Row::count(format!("{bits} bits: the largest x"), most as u64);
        rows.push(if is_exact(bits) { most.printed(largest) } else { most.beside(largest) });
    }
    Ok(Report::of(rows).note(match is_exact(128) {
        true => "For 128 bits that is all of them. The others were drawn at random.",
        false => "They were drawn at random.",
    }))
}

pub(in crate::experiments) fn table_4(run: &Run<'_>) -> Result<Report> {
    let printed: [Printed<'_>; 3] = [
        (&["15.4", "1.3", "0.9", "4.1", "8.0", "12.0"], "18"),
        (&["15.2", "1.3", "0.9", "4.1", "8.0", "12.2", "16.5"], "24"),
        (&["15.1", "1.3", "0.9", "4.1", "8.0", "12.2", "16.7"], "22"),
    ];
    Ok(survey(run, dp_max, (8, 2), printed)?.note("DP_max is x/256."))
}

pub(in crate::experiments) fn table_5(run: &Run<'_>) -> Result<Report> {
    let printed: [Printed<'_>; 3] = [
        (&["9.3", "1.0", "1.2", "4.2", "8.0", "12.4"], "100"),
        (&["9.3", "1.0", "1.2", "4.2", "8.2", "12.2", "17.0"], "104"),
        (&["9.4", "1.0", "1.2", "4.2", "8.1", "12.5", "17.4"], "108"),
    ];
    Ok(survey(run, lp_max, (56, 8), printed)?.note("LP_max is (x/256)²."))
}

pub(in crate::experiments) fn table_6(run: &Run<'_>) -> Result<Report> {
    let printed: [Printed<'_>; 3] = [
        (&["1.4", "1.4", "2.4", "4.1", "6.0", "8.2", "11.1", "14.1", "17.0"], "8"),
        (&["1.4", "1.4", "2.4", "4.0", "6.0", "8.4", "10.9", "13.8", "16.8"], "10"),
        (&["1.4", "1.4", "2.4", "4.0", "6.0", "8.4", "10.9", "13.7", "16.8"], "10"),
    ];
    Ok(survey(run, fixed_points, (0, 1), printed)?.note("x is the number of fixed points."))
}

/// A count for each number from 0 to 20.
type Counts = [u64; 21];

/// For each size of key, tallies what `count` makes of the 20 differences that two keys give in one byte of A_i.
fn key_pairs(
    run: &Run<'_>,
    count: impl Fn([u8; 20], &mut Counts) + Sync,
) -> Result<Vec<(usize, Counts)>> {
    let counts = run.tally(3 * 21, |dice, _, counts| {
        for (bits, counts) in KEY_BITS.into_iter().zip(counts.as_chunks_mut().0) {
            let (number, other_keys) = (any_number(dice), (1 << (bits / 8)) - 1);
            let change = (1 + any_number(dice) % other_keys) << 2;
            let [one, other] = [number, number ^ change].map(|number| sbox(bits, number));
            count(from_fn(|i| one(2 * i) ^ other(2 * i)), counts);
        }
    })?;
    Ok(KEY_BITS.into_iter().zip(counts.as_chunks().0.iter().copied()).collect())
}

pub(in crate::experiments) fn table_7(run: &Run<'_>) -> Result<Report> {
    let all = key_pairs(run, |differences, runs| {
        differences.chunk_by(u8::eq).for_each(|run| runs[run.len()] += 1)
    })?;
    let printed =
        [["7.98", "15.95", "23.89"], ["7.98", "15.93", "23.69"], ["7.98", "15.93", "24.02"]];
    let mut rows = Vec::new();
    for ((bits, runs), printed) in all.into_iter().zip(printed) {
        for (reading, is_by_place) in
            [("of all runs", false), ("for each place where one fits", true)]
        {
            rows.extend((2..).zip(printed).map(|(n, printed)| {
                let trials =
                    if is_by_place { run.samples * (21 - n as u64) } else { runs.iter().sum() };
                Row::rarity(
                    format!("{bits} bits: −log₂ Pr(length {n}), {reading}"),
                    runs[n],
                    trials,
                )
                .printed(printed)
            }));
        }
    }
    Ok(Report::of(rows).note("The paper does not say what its probabilities are a fraction of, so both readings are shown."))
}

pub(in crate::experiments) fn table_8(run: &Run<'_>) -> Result<Report> {
    let all = key_pairs(run, |differences, counts| {
        let mut seen = [0_u8; 256];
        differences.iter().for_each(|&difference| seen[usize::from(difference)] += 1);
        counts[usize::from(seen.into_iter().fold(0, u8::max))] += 1;
    })?;
    let printed = [
        ["1.1", "0.9", "5.9", "11.6", "17.6"],
        ["1.1", "0.9", "5.9", "11.7", "17.8"],
        ["1.1", "0.9", "5.9", "11.7", "17.7"],
    ];
    let rows = all.into_iter().zip(printed).flat_map(|((bits, counts), printed)| {
        (1..).zip(printed).map(move |(n, printed)| {
            let what = format!("{bits} bits: −log₂ Pr(the commonest occurs {n} times)");
            Row::rarity(what, counts[n], run.samples).printed(printed)
        })
    });
    Ok(Report::of(rows))
}
