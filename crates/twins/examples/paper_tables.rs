//! Recomputes tables from the papers, and prints them beside the published values, as Markdown.
//!
//! ```text
//! cargo run --release -p bestiary-twins --example paper_tables
//! ```

use std::array::from_fn;

use bestiary_twins::phelix::Phelix;
use bestiary_twins::pi::Pi;
use bestiary_twins::twofish::q;

type Sbox = [u8; 256];

/// Twofish §7.2.1: DP_max, times 256.
fn dp_max(s: &Sbox) -> usize {
    let most = |a: usize| {
        // x and x ⊕ a give the same difference, so half of the inputs tell all.
        let (mut pairs, low) = ([0u8; 256], (1 << a.ilog2()) - 1);
        for x in (0..128).map(|i| (i & !low) << 1 | i & low) {
            pairs[usize::from(s[x % 256] ^ s[(x ^ a) % 256])] += 1;
        }
        pairs.into_iter().max().map_or(0, usize::from)
    };
    2 * (1..256).map(most).max().unwrap_or(0)
}

/// Twofish §7.2.1: the square root of LP_max, times 256.
fn lp_max(s: &Sbox) -> usize {
    let agree = |a: u8, b: u8| {
        (0..=255)
            .filter(|&x| (x & a ^ s[usize::from(x)] & b).count_ones().is_multiple_of(2))
            .count()
    };
    (0..=255)
        .flat_map(|a| (1..=255).map(move |b| (2 * agree(a, b)).abs_diff(256)))
        .max()
        .unwrap_or(0)
}

fn fixed_points(s: &Sbox) -> usize {
    (0..256).filter(|&x| usize::from(s[x]) == x).count()
}

fn row(what: &str, printed: &str, computed: &str) {
    println!(
        "| {what} | {printed} | {computed} | {} |",
        if printed == computed { "" } else { "**differs**" }
    );
}

fn heading(title: &str) {
    println!("\n| {title} | Printed | Computed | |\n|---|--:|--:|---|");
}

fn q_boxes(q: &[Sbox; 2]) {
    heading("Twofish §7.2.1");
    for (i, (q, fixed)) in q.iter().zip(["1", "2"]).enumerate() {
        row(&format!("DP_max of q{i}"), "10/256", &format!("{}/256", dp_max(q)));
        row(
            &format!("LP_max of q{i}"),
            "1/16",
            &format!("1/{}", (256.0 / lp_max(q) as f64).powi(2)),
        );
        row(&format!("Fixed points of q{i}"), fixed, &fixed_points(q).to_string());
    }
}

/// Twofish §7.2.2 and §7.2.3: all 4 × 2^16 S-boxes of 128-bit keys.
fn key_dependent_boxes(q: &[Sbox; 2]) {
    let survey = |[first, second, third]: [usize; 3]| {
        let mut counts = [[0u32; 257]; 2];
        for [k0, k1] in (0..=u16::MAX).map(u16::to_le_bytes) {
            let s =
                from_fn(|x| q[third][usize::from(q[second][usize::from(q[first][x] ^ k0)] ^ k1)]);
            counts[0][dp_max(&s)] += 1;
            counts[1][fixed_points(&s)] += 1;
        }
        counts
    };
    let surveys = std::thread::scope(|scope| {
        [[0, 0, 1], [1, 0, 0], [0, 1, 1], [1, 1, 0]]
            .map(|order| scope.spawn(move || survey(order)))
            .map(|thread| thread.join().unwrap())
    });
    let table = |title, metric: usize, label: &str, step: usize, first: usize, printed: &[&str]| {
        heading(title);
        let count = |x: usize| surveys.iter().map(|counts| counts[metric][x]).sum::<u32>();
        let largest = (0..=256).rfind(|&x| count(x) > 0).unwrap_or(0);
        row("Largest x", &(first + step * (printed.len() - 1)).to_string(), &largest.to_string());
        for (x, printed) in (first..).step_by(step).zip(printed) {
            row(
                &format!("−log₂ Pr({label}), x = {x}"),
                printed,
                &format!("{:.1}", 18.0 - f64::from(count(x)).log2()),
            );
        }
    };
    table(
        "Twofish Table 4, 128 bits",
        0,
        "DP_max = x/256",
        2,
        8,
        &["15.4", "1.3", "0.9", "4.1", "8.0", "12.0"],
    );
    table(
        "Twofish Table 6, 128 bits",
        1,
        "x fixed points",
        1,
        0,
        &["1.4", "1.4", "2.4", "4.1", "6.0", "8.2", "11.1", "14.1", "17.0"],
    );
}

/// π-Cipher §4.1: for each input bit, the mean number of output bits that flipping it changes in one
/// round, over 1000 random states.
fn avalanche() {
    println!(
        "\n| π-Cipher, one round | Printed: min, mean, max | Computed: min, mean, max | Ideal |\n|---|--:|--:|--:|"
    );
    let figures = [
        (9, 16, "120.732, 127.255, 128.731"),
        (10, 32, "226.063, 256.765, 251.472"),
        (11, 64, "400.88, 485.646, 515.76"),
    ];
    let mut random = Phelix::new(b"avalanche", &[0; 16], 128);
    for (figure, omega, printed) in figures {
        let (pi, mut changed) =
            (Pi { omega, version: 1, rounds: 1, width: 4 }, vec![0; 16 * omega]);
        for _ in 0..1000 {
            let state: Vec<u8> =
                (0..omega / 2).flat_map(|_| random.block(0).to_le_bytes()).collect();
            let output = pi.pi(&state);
            for (bit, changed) in changed.iter_mut().enumerate() {
                let mut flipped = state.clone();
                flipped[bit / 8] ^= 1 << (bit % 8);
                *changed += pi
                    .pi(&flipped)
                    .iter()
                    .zip(&output)
                    .map(|(a, b)| (a ^ b).count_ones())
                    .sum::<u32>();
            }
        }
        let means = || changed.iter().map(|&sum| f64::from(sum) / 1000.0);
        let (min, mean, max) = (
            means().fold(f64::MAX, f64::min),
            means().sum::<f64>() / changed.len() as f64,
            means().fold(0.0, f64::max),
        );
        println!(
            "| Figure {figure}, ω = {omega} | {printed} | {min:.1}, {mean:.1}, {max:.1} | {} |",
            8 * omega
        );
    }
}

fn main() {
    let q = [0, 1].map(|which| from_fn(|x| q(which, x as u8)));
    q_boxes(&q);
    key_dependent_boxes(&q);
    avalanche();
}
