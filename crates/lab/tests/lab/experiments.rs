//! Each experiment on a small sample.

use bestiary_lab::{Report, Settings, experiment};

fn run_seeded(name: &str, samples: Option<u64>, seed: u64) -> Report {
    let mut settings = Settings::default();
    (settings.samples, settings.seed) = (samples, seed);
    experiment(name).unwrap().run(&settings).unwrap()
}

fn run(name: &str, samples: u64) -> Report {
    run_seeded(name, (samples > 0).then_some(samples), 0)
}

fn figures(report: &Report) -> Vec<f64> {
    report.rows.iter().map(|row| row.ours).collect()
}

/// Checks figures by their rows' places, each to within four of its standard errors and `slack`.
#[track_caller]
fn near(report: &Report, slack: f64, expected: &[(usize, f64)]) {
    for &(i, figure) in expected {
        assert!(
            (report.rows[i].ours - figure).abs() <= slack + 4.0 * report.rows[i].error,
            "{:?}",
            report.rows[i]
        );
    }
}

#[test]
fn the_exact_ones_say_where_they_differ() {
    assert_eq!(figures(&run("twofish-q", 0)), [10.0, 16.0, 1.0, 10.0, 16.0, 2.0]);
    assert_eq!(figures(&run("py-indices", 0)), [90.0, 90.0, 30.0, 30.0]);
    let (mds, diffusion) = (run("twofish-mds", 0), run("phelix-diffusion", 0));
    assert_eq!(figures(&mds)[..6], [7.0, 1.0, 23.0, 4.0, 42.0, 14.0]);
    near(
        &mds,
        5e-6,
        &[(6, 0.0000179), (7, 0.00128), (8, 0.00105), (9, 21.0), (10, 6.0), (11, 26.0)],
    );
    assert_eq!(
        Vec::from_iter(mds.rows.iter().filter_map(|row| row.agrees)),
        [true, true, true, true, true, false, true, false, false, true, true, true]
    );
    assert_eq!(figures(&diffusion)[..3], [38.0, 22.0, 21.0]);
}

#[test]
fn twofish_s_tables() {
    near(&run("twofish-table-4", 600), 0.05, &[(1, 1.3), (2, 0.9), (3, 4.05), (8, 1.3), (17, 0.9)]);
    near(&run("twofish-table-5", 300), 0.05, &[(1, 1.0), (2, 1.2), (3, 4.2), (8, 1.0), (17, 1.2)]);
    near(
        &run("twofish-table-6", 1 << 18),
        0.05,
        &[(0, 1.4), (4, 6.0), (8, 17.0), (9, 8.0), (14, 6.0), (24, 6.0)],
    );
    near(
        &run("twofish-table-7", 1 << 17),
        0.01,
        &[(0, 8.05), (1, 16.07), (3, 7.98), (9, 7.98), (15, 7.98)],
    );
    near(
        &run("twofish-table-8", 1 << 16),
        0.05,
        &[(0, 1.1), (1, 0.9), (2, 5.9), (7, 5.9), (12, 5.9)],
    );
}

#[test]
fn avalanches_start_small_and_reach_a_half() {
    for (name, samples, half) in [("twofish", 20, 64.0), ("phelix", 20, 80.0), ("scream", 10, 64.0)]
    {
        let report = run(&format!("{name}-avalanche"), samples);
        assert!(report.rows[0].ours < 0.6 * half && report.svg().unwrap().contains("<path stroke"));
        near(&report, 0.0, &[(report.rows.len() - 2, half)]);
    }
    let py = figures(&run("py-avalanche", 6));
    assert!(py[0] < 1.0 && py[8] > 20.0);
    near(
        &run("pi-avalanche", 10),
        0.3,
        &[(1, 127.3), (3, 128.0), (5, 251.5), (9, 485.8), (11, 512.0)],
    );
}

#[test]
fn each_break_fails_on_the_repaired_version() {
    assert_eq!(figures(&run("pi-v1-forgery", 50)), [1.0, 0.0, 1.0, 0.0]);
    assert_eq!(figures(&run("pi-update", 50)), [1.0, 0.0, 1.0, 0.0]);
    let phelix = run("phelix-repeated-nonce", 4096);
    assert!(phelix.rows[0].ours > 0.75);
    near(&phelix, 0.0, &[(1, 0.5)]);
    let py = figures(&run("py-equal-streams", 400));
    assert!(py[0] > 0.0 && py[2] > 0.0 && [py[1], py[3], py[5]] == [0.0; 3], "{py:?}");
}

#[test]
fn twofish_s_attacks_recover_every_key_within_the_printed_cost() {
    let [recovered, texts, work, rarity] = figures(&run("twofish-differential", 20))[..] else {
        panic!()
    };
    assert!(recovered == 1.0 && texts < 22.5 && work < 32.0 && (19.0..22.0).contains(&rarity));
    let [recovered, texts, work, with_subkeys] = figures(&run("twofish-no-subkeys", 4))[..] else {
        panic!()
    };
    assert!(recovered == 1.0 && texts < 18.1 && work <= 26.0 && with_subkeys == 0.0);
}

#[test]
fn pi_has_second_preimages_but_not_in_one_wide_block() {
    assert_eq!(figures(&run("pi-second-preimage", 2)), [1.0, 11.0, 22.0, 1.0, 0.0]);
}

#[test]
fn scream_s_f_gives_a_byte_away_unless_its_boxes_are_secret() {
    let found = figures(&run("scream-diffusion", 500));
    assert!(found[..2] == [6.0, 8.0] && found[3] == 1.0 && found[4] < 0.03, "{found:?}");
}

#[test]
fn scream_s_correlation_is_what_its_tables_give() {
    let report = run("scream-linear", 1 << 22);
    assert!(report.rows[2].ours == 9.0 && report.rows[1].error < 0.6);
    near(&report, 0.0, &[(0, 10.0)]);
}

#[test]
fn one_bit_of_phelix_needs_more_than_a_block_to_look_random() {
    assert_eq!(figures(&run("phelix-statistics", 64)), [28.0, 22.0, 18.0, 25.0, 13.0, 29.0, 24.0]);
}

#[test]
fn speeds_are_measured_and_not_judged() {
    for (name, rows) in [("twofish", 37), ("pi", 10), ("phelix", 6), ("py", 6), ("scream", 6)] {
        let report = run(&format!("{name}-speed"), 2);
        assert_eq!(report.rows.len(), rows);
        assert!(
            report
                .rows
                .iter()
                .all(|row| row.ours > 0.0 && row.ours.is_finite() && row.agrees.is_none())
        );
    }
}

#[test]
fn a_seed_gives_one_result() {
    let [a, again, b] = [1, 1, 2].map(|seed| run_seeded("twofish-table-8", Some(9999), seed).rows);
    assert!(a == again && a != b);
}
