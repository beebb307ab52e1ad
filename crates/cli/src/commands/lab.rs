//! `bestiary lab`.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use bestiary_lab::{Experiment, Report, Row, Settings};
use serde_json::{Value, json};

use crate::failure::{Failure, Outcome};
use crate::files::{Content, OutputArgs};
use crate::progress::Progress;
use crate::ui;

/// Check what a cipher's paper claims, or watch an attack on it work
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bestiary lab                          list the experiments
  bestiary lab py-equal-streams
  bestiary lab twofish-avalanche --svg avalanche.svg

An experiment runs on our own ciphers, under keys that it draws from the seed. With its usual samples
it takes under a minute. A figure that differs from the paper's is marked, and is no error.")]
pub struct Args {
    /// The experiment to run [default: list them]
    name: Option<String>,
    /// Where the random keys and inputs come from
    #[arg(long, value_name = "N", default_value_t = 0, requires = "name")]
    seed: u64,
    /// How many samples to take, in place of the usual number
    #[arg(long, value_name = "N", requires = "name")]
    samples: Option<u64>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Draw an avalanche's heat map in this file
    #[arg(long, value_name = "FILE", requires = "name")]
    svg: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long, requires = "svg")]
    force: bool,
}

impl Args {
    pub fn run(self) -> Outcome {
        let Some(name) = &self.name else { return list(self.json) };
        let experiment = bestiary_lab::experiment(name)
            .map_err(|error| Failure::from(error).hint("`bestiary lab` lists them"))?;
        if self.svg.is_some() && !experiment.has_svg() {
            return Err(Failure::usage(format!("{name} has no heat map; the avalanches have")));
        }
        let create = |path| {
            OutputArgs { output: Some(path), force: self.force }.create(Content::Text, None, &[])
        };
        let picture = self.svg.map(create).transpose()?;

        let (progress, mut settings) =
            (Progress::counting("{wide_bar} {percent}%, {eta} left"), Settings::default());
        let hook = progress.hook();
        (settings.seed, settings.samples) = (self.seed, self.samples);
        settings.progress = Some(Arc::new(move |done, total| hook(done, Some(total))));
        let report = experiment.run(&settings)?;
        drop(progress);

        if let Some((mut picture, svg)) = picture.zip(report.svg()) {
            picture.write_all(svg.as_bytes())?;
            picture.finish()?;
        }
        if self.json {
            ui::print_json(&to_json(experiment, self.seed, &report))
        } else {
            print(experiment, self.seed, &report)
        }
    }
}

fn list(as_json: bool) -> Outcome {
    let all = bestiary_lab::experiments().iter();
    if as_json {
        let entry = |e: &Experiment| json!({ "name": e.name, "about": e.about, "samples": e.samples.map(|(count, _)| count), "has_svg": e.has_svg() });
        return ui::print_json(&all.map(entry).collect());
    }
    ui::print_table(&Vec::from_iter(all.map(|e| vec![e.name.into(), e.about.into()])))
}

fn to_json(experiment: &Experiment, seed: u64, report: &Report) -> Value {
    let row = |row: &Row| json!({ "what": row.what.trim(), "printed": row.printed, "ours": row.ours, "error": row.error, "agrees": row.agrees });
    json!({
        "name": experiment.name,
        "about": experiment.about,
        "seed": seed,
        "samples": report.samples,
        "rows": Value::from_iter(report.rows.iter().map(row)),
        "notes": report.notes,
    })
}

fn print(experiment: &Experiment, seed: u64, report: &Report) -> Outcome {
    let size = report
        .samples
        .zip(experiment.samples)
        .map_or("exact".into(), |(count, (_, unit))| format!("{count} {unit}, seed {seed}"));
    ui::print(format!("{}\n{size}\n", experiment.about))?;
    let cells = |row: &Row| {
        let number = |x: f64| format!("{x:.0$}", row.decimals);
        vec![
            row.what.clone(),
            row.printed.clone().unwrap_or("-".into()),
            if row.ours.is_finite() { number(row.ours) } else { "not seen".into() },
            if row.error.is_normal() { format!("± {}", number(row.error)) } else { String::new() },
            if row.agrees == Some(false) { "DIFFERS" } else { "" }.into(),
        ]
    };
    let heading = ["", "printed", "ours", "error", ""].map(String::from).to_vec();
    ui::print_table(&Vec::from_iter([heading].into_iter().chain(report.rows.iter().map(cells))))?;
    report.notes.iter().try_for_each(|note| ui::print(format!("\n{note}")))
}
