//! `bestiary reencrypt`.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use bestiary::{Options, Reader, Slot, SlotKind};

use super::SuiteArgs;
use crate::credentials::{CredentialArgs, Purpose};
use crate::failure::{About, Outcome};
use crate::progress::Progress;
use crate::{signals, ui};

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
        let name = ui::name(&self.file);
        let surprises = self.surprises(&options).about(&name)?;
        signals::shielded(|| bestiary::reencrypt(&self.file, &options, self.drop_slots))
            .about(&name)
            .map_err(|failure| failure.hint_on("would make only", hint))?;
        drop(progress);
        surprises.iter().for_each(|what| ui::tell("warning", &format!("{name}: {what}")));
        Ok(())
    }

    /// What the user may not expect of the new file. Whose an age slot is cannot be told.
    fn surprises(&self, options: &Options) -> bestiary::Result<Vec<String>> {
        let (metadata, mut surprises) = (std::fs::metadata(&self.file)?, Vec::new());
        if metadata.is_file() && metadata.nlink() > 1 {
            surprises.push("its other hard links still hold the old file".into());
        }
        if metadata.is_file() && !self.drop_slots {
            let reader = Reader::open(&self.file, options)?;
            let opened = reader.slots_opened_by(options);
            for (i, kind) in reader.slots().iter().map(Slot::kind).enumerate() {
                if matches!(kind, SlotKind::Key | SlotKind::Passphrase) && !opened.contains(&i) {
                    surprises.push(format!("the {kind} of slot {i} no longer opens it"));
                }
            }
        }
        Ok(surprises)
    }
}
