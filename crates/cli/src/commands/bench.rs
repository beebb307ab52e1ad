//! `bestiary bench`.

use std::hint::black_box;
use std::time::{Duration, Instant};

use bestiary::catalog::{self, Algorithm, Kind, Parameters};
use bestiary_catalog::AlgorithmExt;
use bestiary_catalog::keyed::{Keyed, Message};
use serde_json::json;

use crate::failure::Outcome;
use crate::ui;

/// Measure the algorithms on this machine
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bestiary bench
  bestiary bench --json twofish-gcm pi64-256-v2

Each figure is the best of many short runs, on one thread, with the usual key length. A message pays
for its nonce and its tag, and in ECB and CBC is padded to whole blocks. Nonce set-up is the time of
an empty message. A digest pays for its key each time. Decryption with a tag pays for a copy of the
ciphertext.")]
pub struct Args {
    /// Names from `bestiary list` [default: all]
    #[arg(value_name = "ALG")]
    algorithms: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

const SIZES: [(usize, &str); 6] = [
    (64, "64 B"),
    (1 << 10, "1 KiB"),
    (1500, "1500 B"),
    (16 << 10, "16 KiB"),
    (64 << 10, "64 KiB"),
    (1 << 20, "1 MiB"),
];

struct Figures {
    key_ns: f64,
    nonce_ns: Option<f64>,
    /// MB/s at each of the sizes.
    speeds: Vec<f64>,
    /// The same for decryption, which a digest does not have.
    decryption: Option<Vec<f64>>,
}

impl Args {
    pub fn run(self) -> Outcome {
        let chosen = self
            .algorithms
            .iter()
            .map(|name| catalog::find(name))
            .collect::<Result<Vec<_>, _>>()?;
        let algorithms = if chosen.is_empty() { catalog::all().iter().collect() } else { chosen };
        if self.json {
            let all = algorithms
                .into_iter()
                .map(|algorithm| measure(algorithm).map(|figures| to_json(algorithm, &figures)));
            return ui::print(format!("{:#}", all.collect::<Result<serde_json::Value, _>>()?));
        }
        let line = |name: &str, backend: &str, cells: Vec<String>| {
            let start = format!("{name:14}{backend:9}");
            ui::print(cells.iter().fold(start, |line, cell| format!("{line}{cell:>9}")))
        };
        ui::print(format!(
            "{:23}{:>18}{:>54}",
            "", "set-up, ns", "MB/s by the length of a message"
        ))?;
        let heading = ["KEY", "NONCE"].into_iter().chain(SIZES.map(|size| size.1));
        line("ALGORITHM", "BACK END", heading.map(String::from).collect())?;
        let cells = |set_up: [String; 2], speeds: Vec<f64>| {
            set_up.into_iter().chain(speeds.iter().map(|speed| format!("{speed:.1}"))).collect()
        };
        algorithms.into_iter().try_for_each(|algorithm| {
            let Figures { key_ns, nonce_ns, speeds, decryption } = measure(algorithm)?;
            let set_up =
                [Some(key_ns), nonce_ns].map(|ns| ns.map_or("-".into(), |ns| format!("{ns:.0}")));
            line(algorithm.name(), algorithm.backend(), cells(set_up, speeds))?;
            decryption.map_or(Ok(()), |speeds| {
                line("  decryption", "", cells(Default::default(), speeds))
            })
        })
    }
}

fn to_json(algorithm: &Algorithm, figures: &Figures) -> serde_json::Value {
    let round = |x: f64| (x * 10.0).round() / 10.0;
    let by_size = |speeds: &Vec<f64>| {
        let row = |(&(len, _), &speed)| json!({ "bytes": len, "mb_per_s": round(speed) });
        let mut rows = Vec::from_iter(SIZES.iter().zip(speeds).map(row));
        // Scripts may pick a power of two by its position, so the other length comes last.
        rows.sort_by_key(|row| row["bytes"] == 1500);
        rows
    };
    json!({
        "name": algorithm.name(),
        "backend": algorithm.backend(),
        "key_setup_ns": round(figures.key_ns),
        "nonce_setup_ns": figures.nonce_ns.map(round),
        "throughput": by_size(&figures.speeds),
        "decryption_throughput": figures.decryption.as_ref().map(by_size),
    })
}

/// The best time of `work` in nanoseconds. Quick work is timed in runs long enough for the clock.
fn time(mut work: impl FnMut() -> bestiary::Result<()>) -> bestiary::Result<f64> {
    let (start, mut repeats, mut best) = (Instant::now(), 1, f64::INFINITY);
    while start.elapsed() < Duration::from_millis(20) {
        let run = Instant::now();
        (0..repeats).try_for_each(|_| work())?;
        let elapsed = run.elapsed();
        best = best.min(elapsed.as_secs_f64() * 1e9 / f64::from(repeats));
        repeats *= if elapsed < Duration::from_micros(100) { 2 } else { 1 };
    }
    Ok(best)
}

fn measure(algorithm: &Algorithm) -> bestiary::Result<Figures> {
    let bytes: Vec<u8> = (0..SIZES[5].0).map(|i| (i % 251) as u8).collect();
    let [key, nonce] =
        [algorithm.key_lengths(), algorithm.nonce_lengths()].map(|l| l.map(|l| l.usual));
    let mut p = Parameters::default();
    (p.key, p.nonce) = (key.map(|len| &bytes[..len]), nonce.map(|len| &bytes[..len]));
    let keyed = algorithm.keyed(&p)?;
    let unit = if ["twofish-ecb", "twofish-cbc"].contains(&algorithm.name()) { 16 } else { 1 };
    let message = |len: usize, decrypt| {
        time_message(algorithm, &p, &keyed, &bytes[..len.next_multiple_of(unit)], decrypt)
    };
    let speeds = |decrypt| {
        let speed = |(len, _)| message(len, decrypt).map(|ns| len as f64 * 1e3 / ns);
        SIZES.into_iter().map(speed).collect::<Result<_, _>>()
    };
    Ok(Figures {
        key_ns: time(|| algorithm.keyed(&p).map(|keyed| drop(black_box(keyed))))?,
        nonce_ns: nonce.map(|_| message(0, false)).transpose()?,
        speeds: speeds(false)?,
        decryption: (algorithm.kind() != Kind::Digest).then(|| speeds(true)).transpose()?,
    })
}

/// The best time for one message, in nanoseconds.
fn time_message(
    algorithm: &Algorithm,
    p: &Parameters<'_>,
    keyed: &Keyed,
    plaintext: &[u8],
    decrypt: bool,
) -> bestiary::Result<f64> {
    let mut data = plaintext.to_vec();
    match keyed {
        Keyed::Digest(_) => time(|| algorithm.digest(p, plaintext).map(|sum| drop(black_box(sum)))),
        // XTS has no empty message. The others get one, since Py sets up its IV at the first use.
        Keyed::Plain(keyed) if data.is_empty() && algorithm.name() == "twofish-xts" => {
            time(|| keyed.start(p.nonce, decrypt).map(|started| drop(black_box(started))))
        }
        Keyed::Plain(keyed) => time(|| keyed.start(p.nonce, decrypt)?.apply(black_box(&mut data))),
        Keyed::Aead(aead) => {
            let (message, mut tag) =
                (Message { nonce: p.nonce, aad: &[] }, vec![0; aead.tag_len()]);
            let mut seal = || aead.seal(message, None, black_box(&mut data), &mut tag);
            if !decrypt {
                return time(seal);
            }
            seal()?;
            let ciphertext = data.clone();
            time(|| {
                data.copy_from_slice(&ciphertext);
                aead.open(message, None, black_box(&mut data), &tag)
            })
        }
    }
}
