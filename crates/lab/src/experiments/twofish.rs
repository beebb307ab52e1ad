//! The tables in section 7 of the Twofish paper.

use std::array::from_fn;
use std::sync::LazyLock;

use bestiary_base::Result;
use bestiary_twins::twofish::{mds, q};

use crate::report::{Report, Row};
use crate::sampling::Run;

type Sbox = [u8; 256];

/// A 128-bit key gives each of the four S-boxes 16 bits.
pub(super) const SBOXES: u64 = 4 << 16;

static Q: LazyLock<[Sbox; 2]> =
    LazyLock::new(|| [0, 1].map(|which| from_fn(|x| q(which, x as u8))));

/// The S-box with this number. Its low 16 bits are the key bytes, and the next two say which it is.
fn sbox(number: u32) -> impl Fn(usize) -> u8 {
    let [k0, k1, which, _] = number.to_le_bytes();
    let [first, second, third] =
        [[0, 0, 1], [1, 0, 0], [0, 1, 1], [1, 1, 0]][usize::from(which % 4)].map(|i| &Q[i]);
    move |x| third[usize::from(second[usize::from(first[x] ^ k0)] ^ k1)]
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

pub(super) fn q_boxes(_: &Run<'_>) -> Result<Report> {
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

/// Measures S-boxes, and compares how many fall in each bin of `width` values, from `first` on.
fn survey(
    run: &Run<'_>,
    metric: fn(&Sbox) -> usize,
    (first, width): (usize, usize),
    printed: &[&str],
    largest: &str,
) -> Result<Report> {
    let (run, is_exact) = (Run { samples: run.samples.min(SBOXES), ..*run }, run.samples >= SBOXES);
    let counts = run.tally(257, |dice, number, counts| {
        counts[metric(&from_fn(sbox(if is_exact { number as u32 } else { dice.word() })))] += 1;
    })?;
    let bin = |(x, printed): (usize, &&str)| {
        let range = if width > 2 { format!("{x} to {}", x + width - 1) } else { x.to_string() };
        Row::rarity(
            format!("−log₂ Pr(x = {range})"),
            counts[x..x + width].iter().sum(),
            run.samples,
        )
        .exact_if(is_exact)
        .printed(printed)
    };
    let most = Row::count(
        "the largest x",
        counts.iter().rposition(|&count| count > 0).unwrap_or(0) as u64,
    );
    let most = if is_exact { most.printed(largest) } else { most.beside(largest) };
    let report = Report::of((first..).step_by(width).zip(printed).map(bin).chain([most]));
    Ok(Report { samples: Some(run.samples), ..report }.note(if is_exact {
        "That is all of them."
    } else {
        "They were drawn at random."
    }))
}

pub(super) fn table_4(run: &Run<'_>) -> Result<Report> {
    Ok(survey(run, dp_max, (8, 2), &["15.4", "1.3", "0.9", "4.1", "8.0", "12.0"], "18")?
        .note("DP_max is x/256."))
}

pub(super) fn table_5(run: &Run<'_>) -> Result<Report> {
    Ok(survey(run, lp_max, (56, 8), &["9.3", "1.0", "1.2", "4.2", "8.0", "12.4"], "100")?
        .note("LP_max is (x/256)²."))
}

pub(super) fn table_6(run: &Run<'_>) -> Result<Report> {
    let printed = ["1.4", "1.4", "2.4", "4.1", "6.0", "8.2", "11.1", "14.1", "17.0"];
    Ok(survey(run, fixed_points, (0, 1), &printed, "8")?.note("x is the number of fixed points."))
}

/// Tallies what `count` makes of the 20 differences that two keys give in one byte of A_i.
fn key_pairs(run: &Run<'_>, count: impl Fn([u8; 20], &mut [u64]) + Sync) -> Result<Vec<u64>> {
    run.tally(21, |dice, _, counts| {
        let number = dice.word();
        let [one, other] = [number, number ^ (1 + dice.below(0xffff) as u32)].map(sbox);
        count(from_fn(|i| one(2 * i) ^ other(2 * i)), counts);
    })
}

pub(super) fn table_7(run: &Run<'_>) -> Result<Report> {
    let runs = key_pairs(run, |differences, runs| {
        differences.chunk_by(u8::eq).for_each(|run| runs[run.len()] += 1)
    })?;
    let printed = [(2, "7.98"), (3, "15.95"), (4, "23.89")];
    let of_all = printed.map(|(n, printed)| {
        Row::rarity(format!("−log₂ Pr(length {n}), of all runs"), runs[n], runs.iter().sum())
            .printed(printed)
    });
    let by_place = printed.map(|(n, printed)| {
        Row::rarity(
            format!("−log₂ Pr(length {n}), for each place where one fits"),
            runs[n],
            run.samples * (21 - n as u64),
        )
        .printed(printed)
    });
    Ok(Report::of(of_all.into_iter().chain(by_place)).note("The paper does not say what its probabilities are a fraction of, so both readings are shown."))
}

pub(super) fn table_8(run: &Run<'_>) -> Result<Report> {
    let counts = key_pairs(run, |differences, counts| {
        let mut seen = [0_u8; 256];
        differences.iter().for_each(|&difference| seen[usize::from(difference)] += 1);
        counts[usize::from(seen.into_iter().fold(0, u8::max))] += 1;
    })?;
    let row = |(n, printed): (usize, &str)| {
        Row::rarity(format!("−log₂ Pr(the commonest occurs {n} times)"), counts[n], run.samples)
            .printed(printed)
    };
    Ok(Report::of((1..).zip(["1.1", "0.9", "5.9", "11.6", "17.6"]).map(row)))
}

pub(super) fn mds_weights(_: &Run<'_>) -> Result<Report> {
    let outputs = Vec::from_iter(
        (0..4).flat_map(|j| (1..256_u32).map(move |byte| mds((byte << (8 * j)).to_le_bytes()))),
    );
    let rows = |(weight, all, high): (u32, &str, &str)| {
        let of_weight = outputs.iter().filter(|output| output.count_ones() == weight);
        [
            Row::count(format!("outputs of weight {weight}"), of_weight.clone().count() as u64)
                .printed(all),
            Row::count(
                "  with the top bit set",
                of_weight.filter(|&output| output >> 31 == 1).count() as u64,
            )
            .printed(high),
        ]
    };
    Ok(Report::of([(8, "7", "1"), (9, "23", "4"), (10, "42", "15")].into_iter().flat_map(rows))
        .note("These are of the 1,020 inputs with one byte that is not zero."))
}
