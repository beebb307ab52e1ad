//! The ciphers against their peers.

use std::time::Duration;

use crate::race::{Case, LENGTHS, LONG, Task};
use crate::report::{Section, machine, ratio};
use crate::{cases, chart, peers, race};

const BOTAN: &str = "Botan ECB";
const RC4: &str = "OpenSSL RC4";

/// Ours, and the peer that it is compared with.
const RATIOS: &[(&str, &str)] = &[
    ("twofish-ecb", BOTAN),
    ("twofish-ctr", BOTAN),
    ("twofish-xts", BOTAN),
    ("twofish-cbc", BOTAN),
    ("twofish-gcm", BOTAN),
    ("twofish-ctr", "libgcrypt CTR"),
    ("twofish-gcm", "libgcrypt GCM"),
    ("twofish-cbc", "libgcrypt CBC"),
    ("twofish-ctr, full keying", "libgcrypt CTR"),
    ("twofish-cbc, full keying", "libgcrypt CBC"),
    ("pi64-256-v2", BOTAN),
    ("phelix batch", BOTAN),
    ("pi16-128-v2", RC4),
    ("pi32-256-v2", RC4),
    ("pi64-256-v2", RC4),
    ("phelix batch", RC4),
];

/// The chart's groups, with a label and a case for each bar.
const CHART: &[(&str, &[(&str, &str)])] = &[
    (
        "Twofish-256",
        &[
            ("CTR, constant time", "twofish-ctr"),
            ("GCM, constant time", "twofish-gcm"),
            ("Botan ECB, constant time", BOTAN),
            ("libgcrypt CTR", "libgcrypt CTR"),
            ("libgcrypt GCM", "libgcrypt GCM"),
            ("nettle ECB", "nettle ECB"),
            ("the twofish crate, ECB", "`twofish` crate ECB"),
        ],
    ),
    (
        "The research ciphers",
        &[
            ("Phelix, a batch of messages", "phelix batch"),
            ("π-Cipher v2, 64-bit words", "pi64-256-v2"),
            ("TPy (no tag)", "tpy"),
            ("Scream (no tag)", "scream"),
            ("Phelix, one message", "phelix"),
            ("OpenSSL RC4 (no tag)", RC4),
        ],
    ),
    (
        "What one would use instead",
        &[
            ("OpenSSL AES-256-GCM", "OpenSSL AES-256-GCM"),
            ("OpenSSL ChaCha20-Poly1305", "OpenSSL ChaCha20-Poly1305"),
        ],
    ),
];

pub fn run() -> Section {
    let mut section = Section::default();
    section.paragraph(format!("{}. Peers: {}.", machine(), peers::versions()));
    let mut cases = cases::all();
    let ours = Vec::from_iter(cases.iter().map(|case| case.name.clone()));
    cases.extend(peers::all());
    race::run(&mut cases, Duration::from_secs(90));
    let speed = |name: &str, task: Task| {
        cases.iter().find(|case| case.name == name && case.task == task).map(Case::speed)
    };

    let columns = [(Task::Encrypt as fn(usize) -> Task, "Encrypt"), (Task::Decrypt, "Decrypt")];
    let columns = columns
        .map(|(task, verb)| LENGTHS.map(|(len, label)| (task(len), format!("{verb} {label}"))));
    let columns = columns.as_flattened();
    let heading = |corner| {
        Vec::from_iter([corner].into_iter().chain(columns.iter().map(|column| &*column.1)))
    };
    let row = |name: String, cell: &dyn Fn(Task) -> Option<String>| {
        Vec::from_iter(
            [name]
                .into_iter()
                .chain(columns.iter().map(|column| cell(column.0).unwrap_or_default())),
        )
    };
    let names = cases.iter().filter(|case| case.task == Task::Encrypt(LONG)).map(|case| &case.name);
    let speeds =
        names.map(|name| row(name.clone(), &|task| Some(format!("{:.0}", speed(name, task)?))));
    section.table(&heading("MB/s"), speeds);
    let ratios = RATIOS.iter().map(|&(ours, theirs)| {
        row(format!("{ours} ÷ {theirs}"), &|task| {
            Some(ratio(speed(ours, task)?, speed(theirs, task)?))
        })
    });
    section.table(&heading("Ratio of speeds"), ratios);
    let set_ups = cases.iter().filter(|case| case.task == Task::KeySetUp);
    let nanoseconds = |case: &Case| vec![case.name.clone(), format!("{:.0}", 32e3 / case.speed())];
    section.table(&["Twofish-256 key set-up", "ns"], set_ups.map(nanoseconds));

    let bar = |&(label, case): &(&'static str, &str)| {
        (label, speed(case, Task::Encrypt(LONG)).unwrap(), ours.iter().any(|name| name == case))
    };
    let bars = |bars: &[_]| bars.iter().map(bar).collect();
    let groups: Vec<chart::Group> =
        CHART.iter().map(|&(title, group)| (title, bars(group))).collect();
    section.chart = Some(chart::draw(&groups, &machine()));
    section
}
