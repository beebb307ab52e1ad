//! `bestiary reencrypt`.

use std::path::PathBuf;

use super::SuiteArgs;
use super::keys::NewArgs;
use crate::credentials::{self, CredentialArgs, OpenArgs, Purpose};
use crate::failure::{About, Outcome};
use crate::progress::Progress;
use crate::{signals, ui};

/// Give a file or a folder a new key, and encrypt it all again
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bestiary reencrypt -k old.key --new-key-file new.key notes.bst
  bestiary reencrypt -k my.key -r age1... --drop-slots shared.bst

The new file gets a slot for each credential given, and no others. One of them must open the old
file. With any --new flag, those alone are the new slots, and the other credentials only open the old
file. The suite stays the same, unless -c is given or the file is not trusted.

A folder needs room for a second copy, and one of format 1 is upgraded. After a crash it is old or new,
and the same command finishes the job.")]
#[command(mut_args(credentials::to_open_or_create))]
pub struct Args {
    /// The encrypted file or folder
    file: PathBuf,
    #[command(flatten)]
    suite: SuiteArgs,
    /// Go ahead even though the file will have fewer slots than before
    #[arg(long)]
    drop_slots: bool,
    #[command(flatten)]
    new: NewArgs,
    #[command(flatten)]
    open: OpenArgs,
    #[command(flatten)]
    credentials: CredentialArgs,
}

impl Args {
    pub fn run(self) -> Outcome {
        let (name, progress) = (ui::name(&self.file), Progress::new(None, false));
        let rotates = self.new.is_given();
        let given =
            self.credentials.read(if rotates { Purpose::Open } else { Purpose::Encrypt })?;
        let new = if rotates { self.new.credentials()? } else { given.clone() };
        let options =
            progress.attach(self.open.apply(self.suite.apply(self.credentials.options_for(given))));
        signals::shielded(|| bestiary::reencrypt_to(&self.file, &options, &new, self.drop_slots))
            .about(&name)
            .map(drop)
    }
}
