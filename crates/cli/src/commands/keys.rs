//! `bestiary keys`.

use std::path::PathBuf;

use bestiary::Credential;
use bestiary_tree::slots_of;

use super::inspect::{describe, slot_to_json};
use crate::credentials::{self, CredentialArgs, OpenArgs, Purpose};
use crate::failure::{About, Outcome};
use crate::progress::Progress;
use crate::{signals, ui};

/// List, add or remove the credentials that open a file or a folder, or mark it as yours
#[derive(clap::Subcommand)]
pub enum Command {
    /// List the slots of a file or a folder, and say which the credentials open
    #[command(after_help = "Example:\n  bestiary keys list -k my.key notes.bst")]
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        target: Target,
    },
    /// Add slots to a file or a folder
    #[command(after_help = "Example:\n  bestiary keys add -k my.key --new-passphrase notes.bst")]
    #[command(mut_group("new", |group| group.required(true)))]
    Add {
        #[command(flatten)]
        new: NewArgs,
        #[command(flatten)]
        target: Target,
    },
    /// Remove a slot from a file or a folder
    #[command(after_help = "\
Example:
  bestiary keys remove -k my.key --slot 1 notes.bst

This revokes nobody who has seen the file key. `bestiary reencrypt` does.")]
    Remove {
        /// The slot's number, as `keys list` shows it; later slots move down
        #[arg(long, value_name = "N")]
        slot: usize,
        #[command(flatten)]
        target: Target,
    },
    /// Mark a file or a folder as yours, so that your age identity may change it
    #[command(after_help = "\
Example:
  bestiary keys trust -i my.identity notes.bst

Anyone who knows your recipient can make a file for it, and could read what you added to that file. So
-i changes only what bears its mark, as all that is made with -i does. This command is your word that
nobody else made this one. If you are not sure, `bestiary reencrypt` gives a file a new key.")]
    #[command(mut_args(credentials::to_mark))]
    Trust {
        #[command(flatten)]
        target: Target,
    },
}

#[derive(clap::Args)]
pub struct Target {
    /// The encrypted file or folder
    file: PathBuf,
    #[command(flatten)]
    open: OpenArgs,
    #[command(flatten)]
    credentials: CredentialArgs,
}

#[derive(clap::Args)]
#[group(id = "new", multiple = true)]
pub struct NewArgs {
    /// A key file to give a slot
    #[arg(long, value_name = "FILE")]
    new_key_file: Vec<PathBuf>,
    /// Ask for a passphrase to give a slot
    #[arg(long)]
    new_passphrase: bool,
    /// A file whose one line is a passphrase to give a slot
    #[arg(long, value_name = "FILE")]
    new_passphrase_file: Vec<PathBuf>,
    /// An age public key to give a slot
    #[arg(long, value_name = "RECIPIENT")]
    new_recipient: Vec<String>,
}

impl NewArgs {
    pub fn is_given(&self) -> bool {
        let has_no_file = self.new_key_file.is_empty() && self.new_passphrase_file.is_empty();
        self.new_passphrase || !has_no_file || !self.new_recipient.is_empty()
    }

    pub fn credentials(&self) -> Outcome<Vec<Credential>> {
        let keys =
            self.new_key_file.iter().map(|path| credentials::key_file(path).map(Credential::from));
        let files = self
            .new_passphrase_file
            .iter()
            .map(|path| credentials::passphrase_file(path).map(Credential::from));
        let recipients = self
            .new_recipient
            .iter()
            .map(|text| credentials::recipient(text).map(Credential::from));
        let typed = self.new_passphrase.then_some("New passphrase").into_iter();
        let typed =
            typed.map(|label| credentials::prompt(label, Purpose::Encrypt).map(Credential::from));
        keys.chain(files).chain(recipients).chain(typed).collect()
    }
}

impl Command {
    pub fn run(self) -> Outcome {
        let (Self::List { target, .. }
        | Self::Add { target, .. }
        | Self::Remove { target, .. }
        | Self::Trust { target }) = &self;
        let (name, progress) = (ui::name(&target.file), Progress::new(None, false));
        let options =
            progress.attach(target.open.apply(target.credentials.options(Purpose::Open)?));
        let path = &target.file;
        match &self {
            Self::List { json, .. } => {
                let (slots, opened) = slots_of(path, &options).about(&name)?;
                if *json {
                    let entry = |(i, slot)| {
                        let mut entry = slot_to_json((i, slot));
                        entry["opened"] = opened.contains(&i).into();
                        entry
                    };
                    return ui::print_json(&slots.iter().enumerate().map(entry).collect());
                }
                slots.iter().enumerate().try_for_each(|(i, slot)| {
                    let mark =
                        if opened.contains(&i) { ", opened by the credentials given" } else { "" };
                    ui::print(format!("slot {i}: {}{mark}", describe(slot)))
                })
            }
            Self::Add { new, .. } => {
                // A stranger's file is refused before a new passphrase is asked for.
                if path.is_file() || path.is_dir() {
                    bestiary::check_trust(path, &options).about(&name)?;
                }
                let new = new.credentials()?;
                signals::shielded(|| bestiary::add_slots(path, &options, &new))
                    .about(&name)
                    .map(drop)
            }
            Self::Trust { .. } => {
                signals::shielded(|| bestiary::trust(path, &options)).about(&name).map(drop)
            }
            Self::Remove { slot, .. } => {
                signals::shielded(|| bestiary::remove_slot(path, &options, *slot))
                    .about(&name)
                    .map(drop)
            }
        }
    }
}
