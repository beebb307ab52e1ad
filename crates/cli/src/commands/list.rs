//! `bestiary list`.

use bestiary::catalog::{self, Algorithm, Lengths};
use serde_json::json;

use crate::failure::Outcome;
use crate::ui;

/// List every algorithm, with its sizes, standing, back end and timing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  bestiary list --json")]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

const NOTES: &str = "
Sizes are in bytes. Nothing here has been audited. Constant time is checked on x86-64 alone: with
Valgrind for portable, ssse3 and avx2, and for avx512 by comparing traces of addresses under different
secrets. It is not checked for neon, nor for GCM's hash on a CPU without AVX and PCLMULQDQ. Twofish with
--keying is not constant time.";

impl Args {
    pub fn run(self) -> Outcome {
        if self.json {
            return ui::print(format!(
                "{:#}",
                catalog::all().iter().map(to_json).collect::<serde_json::Value>()
            ));
        }
        let heading =
            ["ALGORITHM", "KEY", "NONCE", "TAG", "STANDING", "BACK END", "CONSTANT TIME", "CAVEAT"];
        let rows: Vec<_> = [heading.map(String::from).into()]
            .into_iter()
            .chain(catalog::all().iter().map(to_row))
            .collect();
        ui::print_table(&rows).and_then(|()| ui::print(NOTES))
    }
}

fn to_row(a: &Algorithm) -> Vec<String> {
    let (tag, standing) =
        (a.tag_len().map_or("-".into(), |len| len.to_string()), a.standing().to_string());
    let [key, nonce] = [a.key_lengths(), a.nonce_lengths()]
        .map(|lengths| lengths.map_or("-".into(), |lengths| lengths.to_string()));
    let timing = if a.is_constant_time() { "yes" } else { "no" };
    [a.name(), &key, &nonce, &tag, &standing, a.backend(), timing, a.caveat()]
        .map(String::from)
        .into()
}

fn to_json(a: &Algorithm) -> serde_json::Value {
    let lengths =
        |l: Lengths| json!({ "min": l.min, "max": l.max, "step": l.step, "usual": l.usual });
    json!({
        "name": a.name(),
        "kind": a.kind().to_string(),
        "key_bytes": a.key_lengths().map(lengths),
        "nonce_bytes": a.nonce_lengths().map(lengths),
        "tag_bytes": a.tag_len(),
        "standing": a.standing().to_string(),
        "caveat": a.caveat(),
        "backend": a.backend(),
        "constant_time": a.is_constant_time(),
        "constant_time_checked": is_checked(a),
    })
}

/// Whether the code that runs on this CPU is code that the constant-time checks cover.
fn is_checked(a: &Algorithm) -> bool {
    #[cfg(target_arch = "x86_64")]
    let is_covered = a.name() != "twofish-gcm"
        || (is_x86_feature_detected!("avx") && is_x86_feature_detected!("pclmulqdq"));
    #[cfg(not(target_arch = "x86_64"))]
    let is_covered = false;
    a.is_constant_time() && is_covered
}
