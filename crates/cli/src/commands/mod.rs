//! A module for each command.

mod bench;
mod change;
mod decrypt;
mod encrypt;
mod extract;
mod folders;
mod follow;
mod inspect;
mod keygen;
mod keys;
mod lab;
mod list;
mod ls;
mod manual;
mod many;
mod mount;
mod raw;
mod reencrypt;
mod repair;
mod trace;
mod verify;

use std::num::NonZeroUsize;

use bestiary::{Options, Suite};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::failure::Outcome;

#[derive(clap::Subcommand)]
pub enum Command {
    Keygen(keygen::Args),
    Encrypt(encrypt::Args),
    Decrypt(decrypt::Args),
    Verify(verify::Args),
    Repair(repair::Args),
    Inspect(inspect::Args),
    Write(change::Write),
    Append(change::Append),
    Truncate(change::Truncate),
    Sync(folders::Sync),
    Restore(folders::Restore),
    Ls(ls::Args),
    Mount(mount::Args),
    Unmount(mount::Unmount),
    #[command(subcommand)]
    Keys(keys::Command),
    Reencrypt(reencrypt::Args),
    Extract(extract::Args),
    List(list::Args),
    Bench(bench::Args),
    #[command(subcommand)]
    Raw(raw::Command),
    Trace(trace::Args),
    Lab(lab::Args),
    Completions(manual::Completions),
    Man(manual::ManPage),
}

impl Command {
    /// `program` describes the whole command line.
    pub fn run(self, program: fn() -> clap::Command) -> Outcome {
        match self {
            Self::Keygen(command) => command.run(),
            Self::Encrypt(command) => command.run(),
            Self::Decrypt(command) => command.run(),
            Self::Verify(command) => command.run(),
            Self::Repair(command) => command.run(),
            Self::Inspect(command) => command.run(),
            Self::Write(command) => command.run(),
            Self::Append(command) => command.run(),
            Self::Truncate(command) => command.run(),
            Self::Sync(command) => command.run(),
            Self::Restore(command) => command.run(),
            Self::Ls(command) => command.run(),
            Self::Mount(command) => command.run(),
            Self::Unmount(command) => command.run(),
            Self::Keys(command) => command.run(),
            Self::Reencrypt(command) => command.run(),
            Self::Extract(command) => command.run(),
            Self::List(command) => command.run(),
            Self::Bench(command) => command.run(),
            Self::Raw(command) => command.run(),
            Self::Trace(command) => command.run(),
            Self::Lab(command) => command.run(),
            Self::Completions(command) => command.run(program()),
            Self::Man(command) => command.run(program()),
        }
    }
}

#[derive(clap::Args)]
struct ThreadArgs {
    /// The most threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

impl ThreadArgs {
    fn apply(&self, options: Options) -> Options {
        self.threads.map(usize::from).into_iter().fold(options, Options::threads)
    }
}

#[derive(clap::Args)]
struct SuiteArgs {
    /// The cipher suite; all but twofish are for research
    #[arg(short, long, value_name = "SUITE", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(Suite::ALL.iter().map(|suite| suite.name())).try_map(|name| name.parse::<Suite>()))]
    cipher: Option<Suite>,
}

impl SuiteArgs {
    fn apply(&self, options: Options) -> Options {
        self.cipher.into_iter().fold(options, Options::suite)
    }
}
