//! The list of experiments.

mod avalanche;
mod phelix;
mod pi;
mod py;
mod scream;
mod speed;
mod twofish;

use bestiary_base::{Error, Result};

use crate::report::Report;
use crate::sampling::{Run, Settings};

/// Past this, a counter could overflow.
const MAX_SAMPLES: u64 = 1 << 36;

/// Something that a paper claims, or that an attack shows, and a way to measure it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Experiment {
    /// The name that [`experiment`] takes.
    pub name: &'static str,
    /// What it measures, and where that is published.
    pub about: &'static str,
    /// Its usual number of samples, and what one is, unless it is exact and takes none.
    pub samples: Option<(u64, &'static str)>,
    measure: fn(&Run<'_>) -> Result<Report>,
}

impl Experiment {
    /// Whether its report has a [picture](Report::svg).
    pub fn has_svg(&self) -> bool {
        self.name.ends_with("-avalanche")
    }

    /// Runs it on all cores, or if it measures speed, on one.
    pub fn run(&self, settings: &Settings) -> Result<Report> {
        let samples = match (self.samples, settings.samples) {
            (None, Some(_)) => {
                return Err(Error::invalid(format!(
                    "{} is exact, and takes no samples",
                    self.name
                )));
            }
            (_, Some(given)) if !(2..=MAX_SAMPLES).contains(&given) => {
                return Err(Error::invalid(format!(
                    "the number of samples must be 2 to 2^36, not {given}"
                )));
            }
            (usual, given) => given.or(usual.map(|(usual, _)| usual)),
        };
        let report = (self.measure)(&Run { settings, samples: samples.unwrap_or(0) })?;
        Ok(Report { samples: report.samples.or(samples), ..report })
    }
}

/// Every experiment.
pub fn experiments() -> &'static [Experiment] {
    ALL
}

/// The experiment called `name`.
pub fn experiment(name: &str) -> Result<&'static Experiment> {
    ALL.iter()
        .find(|experiment| experiment.name == name)
        .ok_or_else(|| Error::invalid(format!("there is no experiment {name:?}")))
}

macro_rules! table {
    ($($name:literal, $measure:path, $samples:expr, $about:literal;)*) => {
        &[$(Experiment { name: $name, about: $about, samples: $samples, measure: $measure }),*]
    };
}

static ALL: &[Experiment] = table! {
    "twofish-q", twofish::q_boxes, None, "The differential and linear bounds of q0 and q1 (§7.2.1)";
    "twofish-table-4", twofish::table_4, Some((twofish::SBOXES, "S-boxes")), "DP_max of the S-boxes of 128-bit keys (§7.2.3)";
    "twofish-table-5", twofish::table_5, Some((twofish::SBOXES, "S-boxes")), "LP_max of the same S-boxes";
    "twofish-table-6", twofish::table_6, Some((twofish::SBOXES, "S-boxes")), "Their fixed points";
    "twofish-table-7", twofish::table_7, Some((1 << 25, "pairs of keys")), "Runs of equal differences between two keys' subkey bytes";
    "twofish-table-8", twofish::table_8, Some((1 << 25, "pairs of keys")), "The commonest of those differences";
    "twofish-mds", twofish::mds_weights, None, "The weights of the MDS matrix's outputs (§7.3)";
    "twofish-avalanche", avalanche::twofish, Some((1000, "keys and blocks")), "How one bit of a block spreads, round by round";
    "twofish-speed", speed::twofish, Some((25, "timings")), "The keying options, key set-up and message length (Tables 1 and 2)";
    "pi-avalanche", avalanche::pi, Some((1000, "states")), "How one bit of the state spreads, round by round (§4.1)";
    "pi-v1-forgery", pi::v1_forgery, Some((1000, "keys")), "Two forgeries that work on v1, and not on v2";
    "pi-update", pi::update, Some((1000, "keys")), "The leak and the forgery that the incremental update allows";
    "phelix-diffusion", phelix::diffusion, None, "The fewest state bits that one bit reaches in a block (§7.2)";
    "phelix-statistics", phelix::statistics, Some((1024, "states for each of 160 differences")), "The rounds needed to pass the designers' four tests (§7.2)";
    "phelix-avalanche", avalanche::phelix, Some((1000, "states")), "How one bit of the state spreads, half block by half block";
    "phelix-repeated-nonce", phelix::repeated_nonce, Some((1 << 18, "nonces")), "A distinguisher from a nonce that is used twice, and not from fresh ones";
    "phelix-speed", speed::phelix, Some((25, "timings")), "The cost of a packet and of a byte (§4)";
    "py-indices", py::indices, None, "The step's indices have distinct differences (§3 and §7)";
    "py-equal-streams", py::equal_streams, Some((1 << 12, "groups of 512 IVs")), "Chosen IVs that give Py equal streams, and TPy none";
    "py-avalanche", avalanche::py, Some((500, "keys")), "How one bit of the state reaches the output, step by step";
    "py-speed", speed::py, Some((25, "timings")), "Key set-up, IV set-up and stream (Table 2)";
    "scream-linear", scream::linear, Some((1 << 25, "inputs")), "The best linear approximation of Scream-0's F (§4.1)";
    "scream-avalanche", avalanche::scream, Some((1000, "keys and blocks")), "How one bit spreads as F is repeated";
    "scream-speed", speed::scream, Some((25, "timings")), "Key set-up, nonce set-up and stream (§3)";
};
