//! `bestiary reencrypt`.

use std::path::PathBuf;

use bestiary::sys::{FileKind, Status};
use bestiary::{Credential, Options, Slot, SlotKind};

use super::SuiteArgs;
use super::keys::{NewArgs, header_of};
use crate::credentials::{CredentialArgs, OpenArgs, Purpose};
use crate::failure::{About, Outcome};
use crate::progress::Progress;
use crate::{signals, ui};

/// Replace a file's key and encrypt it all again, atomically
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bestiary reencrypt -k old.key --new-key-file new.key notes.bst
  bestiary reencrypt -k my.key -r age1... --drop-slots shared.bst

The new file gets a slot for each credential given, and no others. One of them must open the old
file. With any --new flag, those alone are the new slots, and the other credentials only open the old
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

        let surprises = self.surprises(&options, &new).about(&name)?;
        signals::shielded(|| bestiary::reencrypt_to(&self.file, &options, &new, self.drop_slots))
            .about(&name)?;
        drop(progress);
        surprises.iter().for_each(|what| ui::tell("warning", &format!("{name}: {what}")));
        Ok(())
    }

    /// What the user may not expect of the new file.
    fn surprises(&self, options: &Options, new: &[Credential]) -> bestiary::Result<Vec<String>> {
        // A missing or special file is left for the library to refuse.
        let Some(status) = Status::at(&self.file).ok().filter(|found| found.kind == FileKind::File)
        else {
            return Ok(Vec::new());
        };
        let mut surprises = Vec::new();
        if status.links > 1 {
            surprises.push("its other hard links still hold the old file".into());
        }
        if self.drop_slots {
            return Ok(surprises);
        }
        let header = header_of(&self.file, options)?;
        let known =
            header.slots_opened_by(&new.iter().cloned().fold(options.clone(), Options::credential));
        let has_recipient =
            new.iter().any(|credential| matches!(credential, Credential::Recipient(_)));
        for (i, kind) in
            header.slots().iter().map(Slot::kind).enumerate().filter(|(i, _)| !known.contains(i))
        {
            surprises.push(match kind {
                SlotKind::AgeX25519 | SlotKind::AgePostQuantum if has_recipient => format!(
                    "the age recipient of slot {i} no longer opens it, unless it is one of those given: a slot does not say whose it is"
                ),
                SlotKind::AgeX25519 | SlotKind::AgePostQuantum => format!("the age recipient of slot {i} no longer opens it"),
                SlotKind::Key | SlotKind::Passphrase => format!("the {kind} of slot {i} no longer opens it"),
                _ => format!("slot {i}, of a newer kind, is gone"),
            });
        }
        Ok(surprises)
    }
}
