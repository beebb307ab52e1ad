//! `bestiary sync` and `restore`.

use std::path::{Path, PathBuf};

use bestiary::{Change, Options, RestoreOptions, Summary, SyncOptions};
use bestiary_tree::would_create;

use super::many::{watched, worst};
use super::{SuiteArgs, ThreadArgs};
use crate::credentials::{self, CredentialArgs, OpenArgs, Purpose};
use crate::failure::{About, Failure, Outcome};
use crate::ui;

/// Make an encrypted file or folder match a plain one, rewriting only what differs
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bestiary sync -k my.key --delete photos /backup/photos
  bestiary sync -k my.key disk.img disk.bst

A folder hides names, but not sizes or times. A copy that is newer than its plain file is left alone.
A file that fails is named, the others go on, and the exit code is the highest that any of them earns.")]
#[command(mut_args(credentials::to_open_or_create))]
pub struct Sync {
    /// The plain file or folder, which is only read
    plain: PathBuf,
    /// Its encrypted copy, which is created if need be
    encrypted: PathBuf,
    /// Delete from the copy what PLAIN does not have, and whatever is in the way
    #[arg(long)]
    delete: bool,
    /// Compare the content of every file, even where size and time agree
    #[arg(long)]
    checksum: bool,
    #[command(flatten)]
    suite: SuiteArgs,
    #[command(flatten)]
    shared: Shared,
}

/// Bring back the plain files from an encrypted file or folder
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bestiary restore -k my.key /backup/photos photos
  bestiary restore -k my.key /backup/photos photos 2024/may cover.jpg

Files and links of the same names are replaced, unless they are newer, and nothing else is touched.
A file that fails is named, the others go on, and the exit code is the highest that any of them earns.")]
pub struct Restore {
    /// The encrypted file or folder
    encrypted: PathBuf,
    /// Where the plain one goes; it is created if need be
    plain: PathBuf,
    /// Only these files and folders, named from the top of ENCRYPTED
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    shared: Shared,
}

#[derive(clap::Args)]
struct Shared {
    /// Leave out what matches this pattern, which is as in .gitignore; it can be repeated
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Go ahead even where newer work would be lost
    #[arg(long)]
    force: bool,
    /// Say what would be changed, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// List what is changed
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten)]
    threads: ThreadArgs,
    #[command(flatten)]
    open: OpenArgs,
    #[command(flatten)]
    credentials: CredentialArgs,
}

impl Sync {
    pub fn run(self) -> Outcome {
        let Shared { exclude, force, dry_run, .. } = &self.shared;
        let how = SyncOptions::new().delete(self.delete).checksum(self.checksum);
        let how = exclude.iter().fold(how.force(*force).dry_run(*dry_run), SyncOptions::exclude);
        let how = self.shared.credentials.files().into_iter().fold(how, SyncOptions::protect);
        let is_new = !self.encrypted.exists() || would_create(&self.encrypted).unwrap_or(false);
        let purpose = if is_new { Purpose::Encrypt } else { Purpose::Update };
        let options = self.suite.apply(self.shared.options(purpose)?);
        let summary =
            watched(options, |options| bestiary::sync(&self.plain, &self.encrypted, options, &how))
                .about(&ui::name(&self.encrypted))?;
        report(summary, &self.encrypted, self.shared.verbose, *dry_run)
    }
}

impl Restore {
    pub fn run(self) -> Outcome {
        let Shared { exclude, force, dry_run, .. } = &self.shared;
        let how = self.paths.iter().fold(RestoreOptions::new(), RestoreOptions::only);
        let how = exclude.iter().fold(how.force(*force).dry_run(*dry_run), RestoreOptions::exclude);
        let how = self.shared.credentials.files().into_iter().fold(how, RestoreOptions::protect);
        let summary = watched(self.shared.options(Purpose::Open)?, |options| {
            bestiary::restore(&self.encrypted, &self.plain, options, &how)
        })
        .about(&ui::name(&self.encrypted))?;
        report(summary, &self.plain, self.shared.verbose, *dry_run)
    }
}

impl Shared {
    fn options(&self, purpose: Purpose) -> Outcome<Options> {
        Ok(self.threads.apply(self.open.apply(self.credentials.options(purpose)?)))
    }
}

/// Paths are shown from the top of the two folders, and the top itself as `target`.
fn report(summary: Summary, target: &Path, verbose: bool, dry_run: bool) -> Outcome {
    let name = |path: &Path| ui::name(if path == Path::new("") { target } else { path });
    for path in &summary.special {
        ui::tell("warning", &format!("{}: a device, FIFO or socket is left out", name(path)));
    }
    let failed = summary.failures.len();
    let outcome =
        worst(summary.failures.into_iter().map(|(path, error)| Err(error).about(&name(&path))));
    for (path, change) in &summary.changes {
        let (verb, done) = match change {
            Change::Created => ("create", "created"),
            Change::Deleted => ("delete", "deleted"),
            Change::Mended => ("mend", "mended"),
            _ => ("update", "updated"),
        };
        if dry_run {
            ui::print(format!("would {verb} {}", name(path)))?;
        } else if verbose {
            ui::print(format!("{done} {}", name(path)))?;
        }
        if *change == Change::Mended && !dry_run {
            let message =
                "the encrypted copy was damaged or tampered with, and has been written again";
            ui::tell("warning", &format!("{}: {message}", name(path)));
        }
    }
    let paths = if failed == 1 { "path" } else { "paths" };
    outcome.map_err(|worst| Failure::new(worst.code, format!("{failed} {paths} failed")))
}
