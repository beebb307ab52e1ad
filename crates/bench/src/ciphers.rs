//! The ciphers against their peers and their targets.

use std::time::Duration;

use crate::report::{Section, at_least, machine, target};
use crate::{cases, chart, race};

const RC4: &str = "OpenSSL RC4";
const CTR: &str = "libgcrypt CTR";

/// Ours, the yardstick, and the least ratio.
const TARGETS: &[(&[&str], &str, f64)] = &[
    (&["twofish-ecb", "twofish-ctr"], CTR, 2.0),
    (&["twofish-ctr, 128-bit key"], CTR, 1.8),
    (
        &[
            "twofish-ecb decrypt",
            "twofish-xts",
            "twofish-xts decrypt",
            "twofish-cbc decrypt",
            "twofish-cfb decrypt",
        ],
        CTR,
        1.5,
    ),
    (&["twofish-gcm", "twofish-ocb"], CTR, 1.35),
    (&["twofish-gcm"], "libgcrypt GCM", 1.35),
    (&["twofish-cbc, full keying"], "libgcrypt CBC", 1.0),
    (&["twofish-cbc, constant time"], "libgcrypt CBC", 0.25),
    (&["key set-up, constant time"], "key set-up, libgcrypt", 0.5),
    (&["pi16-128-v2", "pi32-256-v2", "pi64-256-v2"], RC4, 1.7),
    (&["pi16-128-v1", "pi32-256-v1", "pi64-256-v1"], RC4, 1.15),
    (&["phelix"], RC4, 1.2),
    (&["phelix batch"], RC4, 3.5),
    (&["py", "tpy"], RC4, 2.5),
    (&["py6"], RC4, 2.0),
    (&["pypy"], RC4, 1.5),
    (&["scream"], RC4, 1.9),
    (&["scream-f"], RC4, 1.5),
];

/// The chart's groups, with a label and a case for each bar.
const CHART: &[(&str, &[(&str, &str)])] = &[
    (
        "Twofish-256",
        &[
            ("CTR, constant time", "twofish-ctr"),
            ("GCM, constant time", "twofish-gcm"),
            ("libgcrypt CTR", CTR),
            ("libgcrypt GCM", "libgcrypt GCM"),
            ("Botan ECB", "Botan ECB"),
            ("nettle ECB", "nettle ECB"),
            ("the twofish crate, ECB", "twofish crate ECB"),
        ],
    ),
    (
        "The research ciphers",
        &[
            ("Phelix, eight messages at once", "phelix batch"),
            ("TPy (no tag)", "tpy"),
            ("Scream (no tag)", "scream"),
            ("π-Cipher v2, 64-bit words", "pi64-256-v2"),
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
    let mut cases = cases::all();
    race::run(&mut cases, Duration::from_secs(60));
    let speed = |name: &str| cases.iter().find(|case| case.name == name).map(race::Case::speed);
    let ratio = |ours: &str, theirs: &str| speed(ours).unwrap() / speed(theirs).unwrap();
    let (set_ups, messages): (Vec<_>, Vec<_>) =
        cases.iter().partition(|case| case.name.starts_with("key set-up"));

    let mut section = Section::default();
    let botan = botan::Version::current().unwrap();
    let (openssl, (major, minor)) =
        (openssl::version::version().split(' ').nth(1).unwrap_or_default(), nettle::version());
    section.paragraph(format!(
        "{}. Peers: libgcrypt {}, Botan {}.{}.{}, nettle {major}.{minor}, OpenSSL {openssl}, `twofish` 0.8.",
        machine(), bestiary_bench::gcrypt::version(), botan.major, botan.minor, botan.patch,
    ));
    // CBC and CFB decrypt in parallel and encrypt serially, so their decryption has a row of its own.
    let is_paired =
        |case: &race::Case| case.name.strip_suffix(" decrypt").and_then(speed).is_some();
    let rows = messages.iter().filter(|case| !is_paired(case)).map(|case| {
        let cell = |name: &str| speed(name).map_or(String::new(), |speed| format!("{speed:.0}"));
        let name = case.name.trim_end_matches(" decrypt");
        vec![name.into(), cell(name), cell(&format!("{name} decrypt"))]
    });
    section.table(&["MB/s", "Encrypt", "Decrypt"], rows);
    let nanoseconds = |case: &race::Case| {
        vec![case.name.replace("key set-up, ", ""), format!("{:.0}", 32e3 / case.speed())]
    };
    section.table(&["Twofish-256 key set-up", "ns"], set_ups.into_iter().map(nanoseconds));

    let rows = TARGETS.iter().flat_map(|&(ours, theirs, least)| {
        ours.iter()
            .map(move |ours| at_least(&format!("{ours} ÷ {theirs}"), ratio(ours, theirs), least))
    });
    let pairs = messages
        .iter()
        .filter_map(|case| case.name.strip_suffix(" decrypt"))
        .filter(|name| !name.starts_with("twofish"));
    let worst =
        pairs.map(|name| ratio(&format!("{name} decrypt"), name)).fold(f64::INFINITY, f64::min);
    let decryption = target(
        "π and Phelix: decrypt ÷ encrypt, at worst",
        format!("{worst:.2}"),
        "≥ 0.9".into(),
        worst >= 0.9,
    );
    section.table(&["Ratio of speeds", "Measured", "Target", ""], rows.chain([decryption]));

    let is_ours = |case: &str| {
        !["lib", "Botan", "nettle", "OpenSSL", "crate"].iter().any(|peer| case.contains(peer))
    };
    let bars = |bars: &[(&'static str, &str)]| {
        bars.iter().map(|&(label, case)| (label, speed(case).unwrap(), is_ours(case))).collect()
    };
    let groups: Vec<chart::Group> =
        CHART.iter().map(|&(title, group)| (title, bars(group))).collect();
    section.chart = Some(chart::draw(&groups, &machine()));
    section
}
