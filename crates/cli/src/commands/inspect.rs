//! `bestiary inspect`.

use std::path::PathBuf;

use bestiary::{Folder, FolderInfo, Info, Slot};
use serde_json::json;

use crate::failure::{About, Failure, Outcome};
use crate::files::Input;
use crate::ui;

/// Show what a file or a folder says of itself; needs no key, and so verifies nothing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  bestiary inspect --json notes.bst")]
pub struct Args {
    /// The encrypted file or folder
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Outcome {
        if self.file.is_dir() {
            let info = Folder::inspect(&self.file).about(&ui::name(&self.file))?;
            return if self.json {
                ui::print_json(&folder_to_json(&info))
            } else {
                ui::print_table(&folder_to_rows(&info))
            };
        }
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

fn row(label: &str, value: String) -> Vec<String> {
    vec![format!("{label}:"), value]
}

/// The rows that a file and a folder share.
fn key_rows(format: String, info: &Info) -> Vec<Vec<String>> {
    let mut rows = vec![
        row("format", format),
        row("suite", info.suite.to_string()),
        row("context", if info.has_context { "needed" } else { "none" }.into()),
    ];
    rows.extend(
        info.slots.iter().enumerate().map(|(i, slot)| row(&format!("slot {i}"), describe(slot))),
    );
    rows.extend((info.marks > 0).then(|| row("writers' marks", info.marks.to_string())));
    rows
}

fn folder_to_rows(info: &FolderInfo) -> Vec<Vec<String>> {
    let mut rows =
        key_rows(format!("bestiary folder, version {}", info.format_version), &info.key_file);
    rows.push(row("key files", info.key_copies.to_string()));
    rows.push(row(
        "version id",
        info.version.map_or("none: the folder is not sealed".into(), |version| version.to_string()),
    ));
    rows.push(row(
        "status",
        "unverified: no key was used; `bestiary verify` checks the folder".into(),
    ));
    rows
}

fn folder_to_json(info: &FolderInfo) -> serde_json::Value {
    json!({
        "folder_format_version": info.format_version,
        "suite": info.key_file.suite.name(),
        "has_context": info.key_file.has_context,
        "slots": info.key_file.slots.iter().enumerate().map(slot_to_json).collect::<Vec<_>>(),
        "marks": info.key_file.marks,
        "key_files": info.key_copies,
        "version_id": info.version.map(|version| version.to_string()),
        "verified": false,
    })
}

fn to_rows(info: &Info) -> Vec<Vec<String>> {
    let unknown = || "unknown: the file does not end in a root record".to_owned();
    let mut rows = key_rows(format!("bestiary, version {}", info.format_version), info);
    rows.push(row("plaintext size", info.len.map_or_else(unknown, |len| format!("{len} bytes"))));
    rows.push(row("file size", format!("{} bytes", info.size)));
    rows.push(row("version id", info.version.map_or_else(unknown, |version| version.to_string())));
    rows.extend(
        info.has_holes.then(|| row("holes", "yes, so it cannot be read from a pipe".into())),
    );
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
        "has_holes": info.has_holes,
        "in_update": info.in_update,
        "verified": false,
    })
}
