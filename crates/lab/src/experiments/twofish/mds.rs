//! §7.3: what the MDS matrix does to small differences.

use std::collections::HashSet;

use bestiary_base::Result;

use crate::parts::twofish::MDS_COLUMNS;
use crate::report::{Report, Row};
use crate::sampling::Run;

/// What each input with one byte that is not zero gives.
fn of_one_byte() -> impl Iterator<Item = u32> + Clone {
    MDS_COLUMNS.iter().flat_map(|column| &column[1..]).copied()
}

fn weights((weight, all, high): (u32, &str, &str)) -> [Row; 2] {
    let of_weight = of_one_byte().filter(|output| output.count_ones() == weight);
    let with_top_bit = of_weight.clone().filter(|output| output >> 31 == 1);
    [
        Row::count(format!("one byte: outputs of weight {weight}"), of_weight.count() as u64)
            .printed(all),
        Row::count("  with the top bit set", with_top_bit.count() as u64).printed(high),
    ]
}

fn two_bytes() -> [Row; 3] {
    let mut counts = [0_u64; 33];
    for (i, j) in (0..4).flat_map(|i| (0..i).map(move |j| (i, j))) {
        for (a, b) in (1..256).flat_map(|a| (1..256).map(move |b| (a, b))) {
            counts[(MDS_COLUMNS[i][a] ^ MDS_COLUMNS[j][b]).count_ones() as usize] += 1;
        }
    }
    let share =
        |weights: &[u64]| weights.iter().sum::<u64>() as f64 / counts.iter().sum::<u64>() as f64;
    let binomial = (0..8).scan(1.0, |ways, k| {
        Some(std::mem::replace(ways, *ways * f64::from(32 - k) / f64::from(k + 1)))
    });
    [
        Row::measured("two bytes: Pr(weight 3)", share(&counts[..=3]), 0.0, 7).printed("0.000018"),
        Row::measured("two bytes: Pr(weight under 8)", share(&counts[..8]), 0.0, 5)
            .printed("0.00125"),
        Row::measured(
            "  the same for a random word",
            binomial.sum::<f64>() / 2_f64.powi(32),
            0.0,
            5,
        )
        .printed("0.0035"),
    ]
}

/// The rotations that take no one-byte input's output to that of any such input.
fn rotations() -> [Row; 3] {
    let outputs: HashSet<u32> = of_one_byte().collect();
    let keeps_apart =
        |&by: &u32| of_one_byte().all(|output| !outputs.contains(&output.rotate_left(by)));
    let all = Vec::from_iter((1..32).filter(keeps_apart).map(u64::from));
    [
        Row::count("rotations that keep one byte's outputs apart", all.len() as u64).printed("21"),
        Row::count("  the least", all.first().copied().unwrap_or(0)).printed("6"),
        Row::count("  the greatest", all.last().copied().unwrap_or(0)).printed("26"),
    ]
}

pub(in crate::experiments) fn differences(_: &Run<'_>) -> Result<Report> {
    let one_byte = [(8, "7", "1"), (9, "23", "4"), (10, "42", "15")].into_iter().flat_map(weights);
    Ok(Report::of(one_byte.chain(two_bytes()).chain(rotations()))
        .note("These are of the 1,020 inputs with one byte that is not zero, and the 390,150 with two.")
        .note("The paper's 0.0035 is the chance that a random word has a weight of at most 8. Under 8, a random word is the rarer."))
}
