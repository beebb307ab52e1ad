//! `bestiary encrypt`.

use std::path::PathBuf;

use super::{SuiteArgs, ThreadArgs};
use crate::credentials::{self, CredentialArgs, Purpose};
use crate::failure::Outcome;
use crate::files::{Content, Input, OutputArgs};
use crate::progress::Progress;

/// Encrypt a file or a pipe
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bestiary encrypt -k my.key -o notes.bst notes.txt
  tar c photos | bestiary encrypt -p -o photos.tar.bst
  bestiary encrypt -k my.key -r age1... -o shared.bst data      either one opens it")]
#[command(mut_args(credentials::to_create))]
pub struct Args {
    /// The file to encrypt [default: standard input]
    #[arg(value_name = "IN")]
    input: Option<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    suite: SuiteArgs,
    #[command(flatten)]
    threads: ThreadArgs,
    #[command(flatten)]
    credentials: CredentialArgs,
}

impl Args {
    pub fn run(self) -> Outcome {
        let protected = self.credentials.files();
        let input = Input::open(self.input.as_deref())?.apart_from(&protected)?;
        let output = self.output.create(Content::Ciphertext, Some(&input), &protected)?;
        let mut output = output.with_threads(self.threads.threads);
        let options =
            self.threads.apply(self.suite.apply(self.credentials.options(Purpose::Encrypt)?));
        let progress = Progress::new(input.size(), input.is_terminal());
        bestiary::encrypt(input, &mut output, &progress.attach(options))?;
        output.finish()
    }
}
