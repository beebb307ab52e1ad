//! `bestiary reencrypt`.

use std::path::PathBuf;

use super::SuiteArgs;
use crate::credentials::{CredentialArgs, Purpose};
use crate::failure::{About, Outcome};
use crate::progress::Progress;
use crate::ui;

/// Replace a file's key and encrypt it all again, atomically
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  bestiary reencrypt -k my.key -r age1... --drop-slots shared.bst

The new file gets a slot for each credential given, and no others. One of them must open the old
file. The suite stays the same unless -c is given.")]
pub struct Args {
    /// The encrypted file
    file: PathBuf,
    #[command(flatten)]
    suite: SuiteArgs,
    /// Go ahead even though the file will have fewer slots than before
    #[arg(long)]
    drop_slots: bool,
    #[command(flatten)]
    credentials: CredentialArgs,
}

impl Args {
    pub fn run(self) -> Outcome {
        let progress = Progress::new(None, false);
        let options =
            progress.attach(self.suite.apply(self.credentials.options(Purpose::Encrypt)?));
        let hint = "give every credential that should still open it, or use --drop-slots";
        let outcome =
            bestiary::reencrypt(&self.file, &options, self.drop_slots).about(&ui::name(&self.file));
        outcome.map(drop).map_err(|failure| failure.hint_on("would make only", hint))
    }
}
