//! `bestiary bench`.

use std::hint::black_box;
use std::time::{Duration, Instant};

use bestiary::catalog::{self, Algorithm, Parameters};
use bestiary::internal::{Keyed, Message};
use serde_json::json;

use crate::failure::Outcome;
use crate::ui;

/// Measure the algorithms on this machine
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bestiary bench
  bestiary bench --json twofish-gcm pi64-256-v2

Each figure is the best of many short runs of encryption, on one thread, with the usual key length.
A message pays for its nonce and its tag. Nonce set-up is the time of an empty message. A digest pays
for its key each time.")]
pub struct Args {
    /// Names from `bestiary list` [default: all]
    #[arg(value_name = "ALG")]
    algorithms: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

const SIZES: [(usize, &str); 5] = [
    (64, "64 B"),
    (1 << 10, "1 KiB"),
    (16 << 10, "16 KiB"),
    (64 << 10, "64 KiB"),
    (1 << 20, "1 MiB"),
];

struct Figures {
    key_ns: f64,
    nonce_ns: Option<f64>,
    /// MB/s at each of the sizes.
    speeds: Vec<f64>,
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
            ui::print(
                cells
                    .iter()
                    .fold(format!("{name:14}{backend:9}"), |line, cell| format!("{line}{cell:>9}")),
            )
        };
        ui::print(format!(
            "{:23}{:>18}{:>45}",
            "", "set-up, ns", "MB/s by the length of a message"
        ))?;
        line(
            "ALGORITHM",
            "BACK END",
            ["KEY", "NONCE"]
                .into_iter()
                .chain(SIZES.map(|size| size.1))
                .map(String::from)
                .collect(),
        )?;
        algorithms.into_iter().try_for_each(|algorithm| {
            let Figures { key_ns, nonce_ns, speeds } = measure(algorithm)?;
            let set_up =
                [Some(key_ns), nonce_ns].map(|ns| ns.map_or("-".into(), |ns| format!("{ns:.0}")));
            line(
                algorithm.name(),
                algorithm.backend(),
                set_up
                    .into_iter()
                    .chain(speeds.iter().map(|speed| format!("{speed:.1}")))
                    .collect(),
            )
        })
    }
}

fn to_json(algorithm: &Algorithm, figures: &Figures) -> serde_json::Value {
    let round = |x: f64| (x * 10.0).round() / 10.0;
    let speeds = SIZES
        .iter()
        .zip(&figures.speeds)
        .map(|(size, &speed)| json!({ "bytes": size.0, "mb_per_s": round(speed) }));
    json!({
        "name": algorithm.name(),
        "backend": algorithm.backend(),
        "key_setup_ns": round(figures.key_ns),
        "nonce_setup_ns": figures.nonce_ns.map(round),
        "throughput": speeds.collect::<Vec<_>>(),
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
    let bytes: Vec<u8> = (0..SIZES[4].0).map(|i| (i % 251) as u8).collect();
    let [key, nonce] =
        [algorithm.key_lengths(), algorithm.nonce_lengths()].map(|l| l.map(|l| l.usual));
    let mut p = Parameters::default();
    (p.key, p.nonce) = (key.map(|len| &bytes[..len]), nonce.map(|len| &bytes[..len]));
    let (keyed, mut data, mut tag) =
        (algorithm.keyed(&p)?, bytes.clone(), vec![0; algorithm.tag_len().unwrap_or(0)]);
    let mut message = |len: usize| {
        time(|| match &keyed {
            Keyed::Plain(keyed) if len == 0 => {
                keyed.start(p.nonce, false).map(|started| drop(black_box(started)))
            }
            Keyed::Plain(keyed) => keyed.start(p.nonce, false)?.apply(black_box(&mut data[..len])),
            Keyed::Aead(aead) => aead
                .sealer(Message { nonce: p.nonce, aad: &[] }, None)?
                .finish(black_box(&mut data[..len]), &mut tag),
            Keyed::Digest(_) => {
                algorithm.digest(&p, &data[..len]).map(|digest| drop(black_box(digest)))
            }
        })
    };
    Ok(Figures {
        key_ns: time(|| algorithm.keyed(&p).map(|keyed| drop(black_box(keyed))))?,
        nonce_ns: nonce.map(|_| message(0)).transpose()?,
        speeds: SIZES
            .iter()
            .map(|&(len, _)| message(len).map(|ns| len as f64 * 1e3 / ns))
            .collect::<Result<_, _>>()?,
    })
}
