//! The papers' tables of speed, on this machine.

use std::cell::Cell;
use std::hint::black_box;
use std::time::{Duration, Instant};

use bestiary_base::Result;
use bestiary_ciphers::cipher::StreamCipher;
use bestiary_ciphers::modes::Ecb;
use bestiary_ciphers::pi::{Params, PiCipher, Variant, Version};
use bestiary_ciphers::twofish::{ConstantTime, Full, Keyed, Keying, Minimal, Partial, Zero};
use bestiary_ciphers::{phelix, py, scream};

use crate::report::{Report, Row};
use crate::sampling::Run;

/// Long enough for the clock, and short enough to fall between interruptions.
const TIMING: Duration = Duration::from_micros(300);

/// A number of clocks, and its standard error.
#[derive(Clone, Copy)]
struct Clocks(f64, f64);

impl Clocks {
    fn per(self, bytes: usize) -> Self {
        Self(self.0 / bytes as f64, self.1 / bytes as f64)
    }

    fn row(self, what: impl Into<String>, printed: &str) -> Row {
        let row = Row::measured(what, self.0, self.1, if self.0 < 100.0 { 2 } else { 0 });
        if printed.is_empty() { row } else { row.beside(printed) }
    }
}

struct Stopwatch<'a> {
    run: &'a Run<'a>,
    clocks_per_second: f64,
    /// The measurements so far, and how many there will be.
    done: Cell<u64>,
    total: u64,
}

impl<'a> Stopwatch<'a> {
    /// Finds the clock rate from a chain of rotations and additions, which take one clock each.
    fn new(run: &'a Run<'a>, measurements: u64) -> Result<Self> {
        let mut watch =
            Self { run, clocks_per_second: 1.0, done: Cell::new(0), total: measurements + 1 };
        let chain = || (0..10_000).fold(black_box(1_u64), |x, i| x.rotate_left(7).wrapping_add(i));
        watch.clocks_per_second = 20_000.0 / watch.time(chain)?.0;
        Ok(watch)
    }

    /// The median time of `work`.
    fn time<T>(&self, mut work: impl FnMut() -> T) -> Result<Clocks> {
        let mut timed = |repeats: u32| {
            let start = Instant::now();
            (0..repeats).for_each(|_| drop(black_box(work())));
            start.elapsed()
        };
        let repeats = (0..24)
            .map(|bits| 1 << bits)
            .find(|&repeats| timed(repeats) >= TIMING)
            .unwrap_or(1 << 24);
        let (mut clocks, samples, before) =
            (Vec::new(), self.run.samples, self.done.replace(self.done.get() + 1));
        for sample in 0..samples {
            self.run.report(before * samples + sample, self.total * samples)?;
            clocks.push(timed(repeats).as_secs_f64() * self.clocks_per_second / f64::from(repeats));
        }
        clocks.sort_by(f64::total_cmp);
        // For a normal spread, the median's error is about the range between the quartiles over √n.
        let quartile = |i: usize| clocks[clocks.len() * i / 4];
        Ok(Clocks(quartile(2), (quartile(3) - quartile(1)) / (samples as f64).sqrt()))
    }

    fn report(&self, rows: Vec<Row>, their_machine: &str) -> Report {
        Report::of(rows).note(format!(
            "All are in clocks. The printed ones are for {their_machine}, so they are not expected to agree. Ours are median times on one core, at an estimated {:.2} GHz, with the {} back end.",
            self.clocks_per_second / 1e9,
            bestiary_ciphers::backend()
        ))
    }
}

/// Table 2's lengths, with the best keying and the clocks for each byte.
const MESSAGES: [(usize, &str); 7] = [
    (16, "131.9, zero"),
    (64, "73.3, zero"),
    (256, "47.9, partial"),
    (1 << 10, "27.3, full"),
    (4 << 10, "20.9, compiled"),
    (64 << 10, "18.0, compiled"),
    (1 << 20, "17.8, compiled"),
];

/// Adds one keying option's rows of Table 1, and returns what each of Table 2's messages costs with it.
fn keying<K: Keying>(
    watch: &Stopwatch<'_>,
    name: &'static str,
    printed: [[&str; 3]; 2],
    rows: &mut Vec<Row>,
) -> Result<Vec<(Clocks, &'static str)>> {
    let (key, mut data) = (watch.run.dice().bytes::<32>(), vec![0; 1 << 20]);
    for (i, len) in [16, 24, 32].into_iter().enumerate() {
        let set_up = watch.time(|| Keyed::<K>::with_key(black_box(&key[..len])))?;
        let ecb = Ecb::new(Keyed::<K>::with_key(&key[..len])?);
        let block = watch.time(|| ecb.encrypt(&mut data[..4096]))?.per(256);
        rows.push(set_up.row(format!("{name}, {} bits: to key", 8 * len), printed[0][i]));
        rows.push(block.row(format!("{name}, {} bits: a block", 8 * len), printed[1][i]));
    }
    let message = |(len, _): (usize, _)| {
        let whole = watch.time(|| {
            Ecb::new(Keyed::<K>::with_key(black_box(&key[..16]))?).encrypt(&mut data[..len])
        })?;
        Ok((whole.per(len), name))
    };
    MESSAGES.into_iter().map(message).collect()
}

pub(super) fn twofish(run: &Run<'_>) -> Result<Report> {
    let (watch, mut rows) = (Stopwatch::new(run, 5 * (6 + MESSAGES.len() as u64))?, Vec::new());
    let options = [
        keying::<Full>(&watch, "full", [["7800", "10700", "13500"], ["315"; 3]], &mut rows)?,
        keying::<Partial>(&watch, "partial", [["4900", "7600", "10500"], ["460"; 3]], &mut rows)?,
        keying::<Minimal>(&watch, "minimal", [["2400", "5300", "8200"], ["720"; 3]], &mut rows)?,
        keying::<Zero>(
            &watch,
            "zero",
            [["1250", "1600", "2000"], ["860", "1130", "1420"]],
            &mut rows,
        )?,
        keying::<ConstantTime>(&watch, "constant time", [[""; 3]; 2], &mut rows)?,
    ];
    for (i, (len, printed)) in MESSAGES.into_iter().enumerate() {
        let best = options.iter().map(|costs| costs[i]).min_by(|a, b| a.0.0.total_cmp(&b.0.0));
        rows.extend(best.map(|(clocks, name)| {
            clocks.row(format!("a new key and {len} bytes, per byte: {name}"), printed)
        }));
    }
    Ok(watch.report(rows, "assembly on a Pentium Pro").note("A block's cost is in ECB, on 4 KiB. Constant time is our own keying, and we have no compiled one."))
}

pub(super) fn pi(run: &Run<'_>) -> Result<Report> {
    const LONG: usize = 64 << 10;
    const PRINTED: &str = "11.8; 9.4 with AVX; 5.1 with AVX2";
    let (watch, bytes, mut rows) = (Stopwatch::new(run, 10)?, run.dice().bytes::<32>(), Vec::new());
    for (name, variant, version, printed) in [
        ("π64 v1, 4 rounds", Variant::Pi64K256, Version::V1, PRINTED),
        ("π64 v2, 3 rounds", Variant::Pi64K256, Version::V2, ""),
        ("π32 v2", Variant::Pi32K256, Version::V2, ""),
        ("π16 v2", Variant::Pi16K128, Version::V2, ""),
    ] {
        let params = Params::new(variant, version);
        let cipher = PiCipher::new(params, &bytes[..params.key_len()])?;
        let start =
            || cipher.initialize(black_box(&bytes[..params.pmn_len()])).map(|it| it.associate(b""));
        let (mut data, mut tag) = (vec![0; LONG], vec![0; params.tag_len()]);
        let mut seal = |len| {
            Ok::<_, bestiary_base::Error>(
                watch.time(|| start()?.seal(None, &mut data[..len], &mut tag))?.per(len),
            )
        };
        rows.push(seal(1500)?.row(format!("{name}: a packet of 1,500 bytes, per byte"), ""));
        rows.push(seal(LONG)?.row(format!("{name}: 64 KiB, per byte"), printed));
        if variant == Variant::Pi64K256 {
            // Decryption is in place, so each timing needs a copy of the ciphertext.
            let mut copy = data.clone();
            let open = || {
                copy.copy_from_slice(&data);
                start()?.open(None, &mut copy, &tag)
            };
            rows.push(
                watch.time(open)?.per(LONG).row(format!("{name}: the same to decrypt"), printed),
            );
        }
    }
    Ok(watch.report(rows, "a Haswell"))
}

pub(super) fn phelix(run: &Run<'_>) -> Result<Report> {
    let (watch, key, mut data) =
        (Stopwatch::new(run, 6)?, run.dice().bytes::<32>(), vec![0; 64 << 10]);
    let cipher = phelix::Phelix::with_key(&key)?;
    let mut rows =
        vec![watch.time(|| phelix::Phelix::with_key(black_box(&key)))?.row("key mixing", "400")];
    let mut packet =
        |len: usize| watch.time(|| cipher.seal(black_box(&[0; 16]), b"", &mut data[..len]));
    rows.push(packet(0)?.row("each packet", "810"));
    rows.push(packet(64 << 10)?.per(64 << 10).row("each byte", "6.6"));
    for (len, printed) in [(64, "18.5"), (256, "9.8"), (1024, "7.4")] {
        rows.push(packet(len)?.per(len).row(format!("a packet of {len} bytes, per byte"), printed));
    }
    Ok(watch.report(rows, "assembly on a Pentium M"))
}

/// Times a stream cipher's key set-up, its nonce set-up and its stream.
fn stream<K, S: StreamCipher>(
    watch: &Stopwatch<'_>,
    name: &str,
    printed: [&str; 3],
    set_up: impl Fn(&[u8; 16]) -> K,
    start: impl Fn(&K, &[u8; 16]) -> S,
) -> Result<[Row; 3]> {
    let (bytes, mut data) = (watch.run.dice().bytes(), vec![0; 32 << 10]);
    let key = set_up(&bytes);
    let mut stream = start(&key, &bytes);
    Ok([
        watch.time(|| set_up(black_box(&bytes)))?.row(format!("{name}: key set-up"), printed[0]),
        // Part of the set-up may wait for the first byte.
        watch
            .time(|| start(&key, black_box(&bytes)).apply_keystream(black_box(&mut [0])))?
            .row(format!("{name}: nonce set-up and one byte"), printed[1]),
        watch
            .time(|| stream.apply_keystream(&mut data))?
            .per(32 << 10)
            .row(format!("{name}: each byte"), printed[2]),
    ])
}

pub(super) fn py(run: &Run<'_>) -> Result<Report> {
    let (watch, mut rows) = (Stopwatch::new(run, 6)?, Vec::new());
    for (name, variant, printed) in [
        ("Py", py::Variant::Py, ["2727", "4091", "2.85"]),
        ("Py6", py::Variant::Py6, ["796", "1464", "2.82"]),
    ] {
        let set_up = |key: &[u8; 16]| py::Key::new(variant, key, 16).expect("the sizes are valid");
        rows.extend(stream(&watch, name, printed, set_up, |key, iv| {
            key.stream(iv).expect("the IV has its length")
        })?);
    }
    Ok(watch.report(rows, "a Pentium III"))
}

pub(super) fn scream(run: &Run<'_>) -> Result<Report> {
    let (watch, mut rows) = (Stopwatch::new(run, 6)?, Vec::new());
    for (name, variant, printed) in [
        ("Scream", scream::Variant::Scream, ["27500", "1276", "4.9"]),
        ("Scream-F", scream::Variant::ScreamF, ["3190", "1276", "5.6"]),
    ] {
        rows.extend(stream(
            &watch,
            name,
            printed,
            |key| scream::Key::new(variant, key),
            scream::Key::stream,
        )?);
    }
    Ok(watch.report(rows, "a Pentium III").note("Our first byte costs a whole pass of 256."))
}
