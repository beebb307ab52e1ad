//! The list of experiments.

mod avalanche;
mod phelix;
mod pi;
mod py;
mod scream;
mod speed;
mod twofish;
mod wagner;

use bestiary_base::{Error, Result};

use self::twofish::{differential, mds, slide, tables};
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
    "twofish-q", tables::q_boxes, None, "The differential and linear bounds of q0 and q1 (§7.2.1)";
    "twofish-table-4", tables::table_4, Some((tables::SBOXES, "S-boxes for each size of key")), "DP_max of the keyed S-boxes (§7.2.3)";
    "twofish-table-5", tables::table_5, Some((tables::SBOXES, "S-boxes for each size of key")), "LP_max of the same S-boxes";
    "twofish-table-6", tables::table_6, Some((tables::SBOXES, "S-boxes for each size of key")), "Their fixed points";
    "twofish-table-7", tables::table_7, Some((1 << 25, "pairs of keys of each size")), "Runs of equal differences between two keys' subkey bytes";
    "twofish-table-8", tables::table_8, Some((1 << 25, "pairs of keys of each size")), "The commonest of those differences";
    "twofish-mds", mds::differences, None, "The weights of the MDS matrix's outputs, and their rotations (§7.3)";
    "twofish-differential", differential::four_rounds, Some((100, "keys")), "Recovers the S-box key of four rounds, from chosen texts (§8.1)";
    "twofish-no-subkeys", slide::no_subkeys, Some((40, "keys")), "Recovers the S-box key of Twofish without subkeys, by sliding (§8.10.2)";
    "twofish-avalanche", avalanche::twofish, Some((1000, "keys and blocks")), "How one bit of a block spreads, round by round";
    "twofish-speed", speed::twofish, Some((25, "timings")), "The keying options, key set-up and message length (Tables 1 and 2)";
    "pi-avalanche", avalanche::pi, Some((1000, "states")), "How one bit of the state spreads, round by round (§4.1)";
    "pi-v1-forgery", pi::v1_forgery, Some((1000, "keys")), "Two forgeries that work on v1, and not on v2";
    "pi-update", pi::update, Some((1000, "keys")), "The leak and the forgery that the incremental update allows";
    "pi-second-preimage", wagner::second_preimage, Some((8, "keys")), "A second message with the same tag, and the wide block that stops it (§3)";
    "pi-speed", speed::pi, Some((25, "timings")), "The cost of a byte (§5.1)";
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
    "scream-diffusion", scream::diffusion, Some((1 << 16, "inputs")), "What F's output bytes depend on, and a relation of four bytes (§4.2)";
    "scream-avalanche", avalanche::scream, Some((1000, "keys and blocks")), "How one bit spreads as F is repeated";
    "scream-speed", speed::scream, Some((25, "timings")), "Key set-up, nonce set-up and stream (§3)";
};
