//! `bestiary inspect`.

use std::path::PathBuf;

use bestiary::{Info, Slot};
use serde_json::json;

use crate::failure::{About, Failure, Outcome};
use crate::files::Input;
use crate::ui;

/// Show what a file says of itself; needs no key, and so verifies nothing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  bestiary inspect --json notes.bst")]
pub struct Args {
    /// The encrypted file
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Outcome {
        let input = Input::open(Some(&self.file))?;
        let file =
            input.seekable().ok_or_else(|| Failure::usage("inspect needs a file, not a pipe"))?;
        let info = bestiary::inspect(file).about(&input.name)?;
        if self.json {
            ui::print(format!("{:#}", to_json(&info)))
        } else {
            ui::print_table(&to_rows(&info))
        }
    }
}

/// A slot's kind, and a passphrase's cost.
pub fn describe(slot: &Slot) -> String {
    match slot.argon2_cost() {
        Some((kib, passes, lanes)) => {
            format!("{} (Argon2id: {kib} KiB, {passes} passes, {lanes} lanes)", slot.kind())
        }
        None => slot.kind().to_string(),
    }
}

fn to_rows(info: &Info) -> Vec<Vec<String>> {
    let unknown = || "unknown: the file does not end in a root record".to_owned();
    let row = |label: &str, value: String| vec![format!("{label}:"), value];
    let mut rows = vec![
        row("format", format!("bestiary, version {}", info.format_version)),
        row("suite", info.suite.to_string()),
        row("context", if info.has_context { "needed" } else { "none" }.into()),
    ];
    rows.extend(
        info.slots.iter().enumerate().map(|(i, slot)| row(&format!("slot {i}"), describe(slot))),
    );
    rows.extend((info.marks > 0).then(|| row("writers' marks", info.marks.to_string())));
    rows.push(row("plaintext size", info.len.map_or_else(unknown, |len| format!("{len} bytes"))));
    rows.push(row("file size", format!("{} bytes", info.size)));
    rows.push(row("version id", info.version.map_or_else(unknown, |version| version.to_string())));
    rows.extend(info.in_update.then(|| row("update", "under way, or interrupted".into())));
    rows.push(row(
        "status",
        "unverified: no key was used; `bestiary verify` checks the file".into(),
    ));
    rows
}

pub fn slot_to_json((number, slot): (usize, &Slot)) -> serde_json::Value {
    let cost = slot
        .argon2_cost()
        .map(|(kib, passes, lanes)| json!({ "memory_kib": kib, "passes": passes, "lanes": lanes }));
    json!({ "slot": number, "kind": slot.kind().to_string(), "argon2id": cost })
}

fn to_json(info: &Info) -> serde_json::Value {
    json!({
        "format_version": info.format_version,
        "suite": info.suite.name(),
        "has_context": info.has_context,
        "slots": info.slots.iter().enumerate().map(slot_to_json).collect::<Vec<_>>(),
        "marks": info.marks,
        "plaintext_size": info.len,
        "file_size": info.size,
        "version_id": info.version.map(|version| version.to_string()),
        "in_update": info.in_update,
        "verified": false,
    })
}
