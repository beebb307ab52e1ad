//! `bestiary ls`.

use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use bestiary::{EntryKind, Folder, FolderEntry};
use bestiary_disk::time;
use serde_json::{Value, json};

use super::many::worst;
use crate::credentials::{CredentialArgs, OpenArgs, Purpose};
use crate::failure::{About, Outcome};
use crate::ui;

/// List what is in an encrypted folder
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bestiary ls -k my.key vault
  bestiary ls -k my.key --long --recursive vault 2024

Paths are from the top of the folder. No file is read, so only `bestiary verify` finds all damage.")]
pub struct Args {
    /// The encrypted folder
    folder: PathBuf,
    /// The directory or the file to list, named from the top of FOLDER
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Show permissions, sizes, times in UTC, and where links lead
    #[arg(short, long)]
    long: bool,
    /// List what is in each directory too
    #[arg(long)]
    recursive: bool,
    /// Print JSON: an array with an object for each entry
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    open: OpenArgs,
    #[command(flatten)]
    credentials: CredentialArgs,
}

impl Args {
    pub fn run(self) -> Outcome {
        let options = self.open.apply(self.credentials.options(Purpose::Open)?);
        let folder = Folder::open(&self.folder, &options).about(&ui::name(&self.folder))?;
        let asked = self.folder.join(&self.path);
        let all = folder
            .list(&self.path, self.recursive)
            .about(&ui::name(asked.components().as_path()))?;
        let sound =
            all.iter().filter_map(|(path, entry)| Some((path.as_path(), entry.as_ref().ok()?)));
        if self.json {
            ui::print_json(&sound.map(to_json).collect())?;
        } else {
            let width =
                sound.clone().map(|(_, entry)| entry.len).max().unwrap_or(0).to_string().len();
            for (path, entry) in sound {
                ui::print(if self.long { long_line(path, entry, width) } else { ui::name(path) })?;
            }
        }
        worst(
            all.into_iter()
                .map(|(path, entry)| entry.map(drop).about(&ui::name(self.folder.join(path)))),
        )
    }
}

fn letter(kind: EntryKind) -> char {
    match kind {
        EntryKind::File => '-',
        EntryKind::Folder => 'd',
        EntryKind::Link => 'l',
        _ => 'p',
    }
}

fn long_line(path: &Path, entry: &FolderEntry, width: usize) -> String {
    let bits = "rwxrwxrwx"
        .char_indices()
        .map(|(i, bit)| if entry.mode & (0o400 >> i) == 0 { '-' } else { bit });
    let mode = String::from_iter([letter(entry.kind)].into_iter().chain(bits));
    let target = entry
        .target
        .as_ref()
        .map_or_else(String::new, |target| format!(" -> {}", ui::name(target)));
    format!("{mode} {:width$} {:20} {}{target}", entry.len, date(entry.modified), ui::name(path))
}

/// A time before 1970 or after 9999 is given in seconds, as `date -d` takes it.
fn date(when: SystemTime) -> String {
    const YEAR_10000: i64 = 253_402_300_800;
    match time::second(when) {
        ..YEAR_10000 if when >= UNIX_EPOCH => humantime::format_rfc3339_seconds(when).to_string(),
        seconds => format!("@{seconds}"),
    }
}

fn to_json((path, entry): (&Path, &FolderEntry)) -> Value {
    let (seconds, nanoseconds) = time::split(entry.modified);
    json!({
        "path": path.to_string_lossy(),
        "kind": entry.kind.name(),
        "size": entry.len,
        "mode": entry.mode,
        "modified": seconds as f64 + f64::from(nanoseconds) / 1e9,
        "target": entry.target.as_ref().map(|target| target.to_string_lossy()),
        "stored": entry.stored.to_string_lossy(),
    })
}
