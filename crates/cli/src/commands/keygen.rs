//! `bestiary keygen`.

use bestiary::{Identity, Key};

use crate::failure::Outcome;
use crate::files::{Content, OutputArgs};
use crate::ui;

/// Make a key file, or an age identity
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bestiary keygen -o my.key              64 hex digits, for -k
  bestiary keygen --age -o my.age        an identity, for -i; prints its recipient, for -r

Whatever is encrypted to a key is lost with it, so keep a copy somewhere safe.")]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs,
    /// Make an age identity (X25519)
    #[arg(long)]
    age: bool,
    /// Make the age identity post-quantum (ML-KEM-768 with X25519)
    #[arg(long, requires = "age")]
    post_quantum: bool,
}

impl Args {
    pub fn run(self) -> Outcome {
        let mut output = self.output.create(Content::Secret, None, &[])?;
        let identity = self.age.then(if self.post_quantum {
            Identity::generate_post_quantum
        } else {
            Identity::generate
        });
        match &identity {
            Some(identity) => identity.write_file(&mut output)?,
            None => Key::generate()?.write_file(&mut output)?,
        }
        if output.file.file().others_can_read() {
            let why = if output.file.is_atomic() {
                "its file system has no permissions"
            } else {
                "with -o, only you could"
            };
            ui::tell("warning", &format!("other users can read the key's file; {why}"));
        }
        output.finish()?;
        identity.inspect(|identity| ui::tell("public key", &identity.recipient().to_string()));
        Ok(())
    }
}
