//! `bestiary keys`.

use std::fs::File;
use std::path::{Path, PathBuf};

use bestiary::parts::SharedFile;
use bestiary::{Credential, Folder, Info, Options, Reader, Suite};

use super::inspect::{describe, slot_to_json};
use crate::credentials::{self, CredentialArgs, OpenArgs, Purpose};
use crate::failure::{About, Outcome};
use crate::progress::Progress;
use crate::{signals, ui};

/// List, add or remove the credentials that open a file or a folder, or mark it as yours
#[derive(clap::Subcommand)]
pub enum Command {
    /// List a file's slots, and say which the credentials open
    #[command(after_help = "Example:\n  bestiary keys list -k my.key notes.bst")]
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        target: Target,
    },
    /// Add slots to a file
    #[command(after_help = "Example:\n  bestiary keys add -k my.key --new-passphrase notes.bst")]
    #[command(mut_group("new", |group| group.required(true)))]
    Add {
        #[command(flatten)]
        new: NewArgs,
        #[command(flatten)]
        target: Target,
    },
    /// Remove a slot from a file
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

/// A file's verified header, with the lock let go, since trying its slots may take Argon2id.
fn header_of(path: &Path, options: &Options) -> bestiary::Result<SharedFile> {
    Reader::open(path, options).map(|reader| SharedFile::of(&reader))
}

/// The slots that `tried` opens, in a file that is about to be changed. If that is no regular file, the
/// change will be refused, and reading it now might hang.
fn slots_opened(path: &Path, options: &Options, tried: &Options) -> bestiary::Result<Vec<usize>> {
    if path.is_file() {
        Ok(header_of(path, options)?.slots_opened_by(tried))
    } else {
        Ok(Vec::new())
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
        let path = &Folder::key_file(&target.file, &options).about(&name)?;
        match &self {
            Self::List { json, .. } => {
                let header = header_of(path, &options).about(&name)?;
                let opened = header.slots_opened_by(&options);
                if *json {
                    let entry = |(i, slot)| {
                        let mut entry = slot_to_json((i, slot));
                        entry["opened"] = opened.contains(&i).into();
                        entry
                    };
                    return ui::print_json(&header.slots().iter().enumerate().map(entry).collect());
                }
                header.slots().iter().enumerate().try_for_each(|(i, slot)| {
                    let mark =
                        if opened.contains(&i) { ", opened by the credentials given" } else { "" };
                    ui::print(format!("slot {i}: {}{mark}", describe(slot)))
                })
            }
            Self::Add { new, .. } => {
                if path.is_file() {
                    bestiary::check_trust(path, &options).about(&name)?;
                }
                let new = new.credentials()?;
                let only_new = new.iter().cloned().fold(Options::new(), Options::credential);
                let repeated = slots_opened(path, &options, &only_new).about(&name)?;
                signals::shielded(|| bestiary::add_slots(path, &options, &new)).about(&name)?;
                for slot in repeated {
                    let message =
                        format!("a new credential had slot {slot} already, and now has two");
                    ui::tell("warning", &message);
                }
                Ok(())
            }
            Self::Trust { .. } => {
                signals::shielded(|| bestiary::trust(path, &options)).about(&name)?;
                let info = File::open(path).map_err(Into::into).and_then(bestiary::inspect);
                if let Ok(Info { suite, .. }) = info
                    && suite != Suite::Twofish
                {
                    let message =
                        format!("{name}: what you add will be in {suite}, which is for research");
                    ui::tell("warning", &message);
                }
                Ok(())
            }
            Self::Remove { slot, .. } => {
                let opened = slots_opened(path, &options, &options).about(&name)?;
                signals::shielded(|| bestiary::remove_slot(path, &options, *slot)).about(&name)?;
                if opened.contains(slot) {
                    let left = if opened.len() == 1 { ", and they open no other" } else { "" };
                    ui::tell(
                        "warning",
                        &format!("slot {slot} was opened by the credentials given{left}"),
                    );
                }
                let caveat = if *path == target.file {
                    "removing a slot revokes nobody who has seen the file key; `bestiary reencrypt` does"
                } else {
                    "removing a slot revokes nobody who has seen the folder's key; a `bestiary sync` into a new folder does"
                };
                ui::tell("warning", caveat);
                Ok(())
            }
        }
    }
}
