//! The `bestiary` command, as a library so that the Python package can bring it too.

#[cfg(target_os = "linux")]
mod background;
mod cipher;
mod commands;
mod credentials;
mod failure;
mod files;
mod foreign;
mod fstab;
mod help;
mod parse;
mod progress;
mod signals;
mod spool;
mod ui;

use std::ffi::OsString;

use clap::{CommandFactory, FromArgMatches, Parser};

use crate::failure::{Failure, Outcome};

/// Encrypt files that can be streamed, read at any offset and changed in place
///
/// The default cipher is Twofish, in constant time. Nothing here has been audited.
#[derive(Parser)]
#[command(name = "bestiary", bin_name = "bestiary", version, after_help = AFTER_HELP, max_term_width = help::WIDTH)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

const AFTER_HELP: &str = "\
Examples:
  bestiary keygen -o my.key
  bestiary encrypt -k my.key -o notes.bst notes.txt
  bestiary decrypt -k my.key notes.bst

Exit codes:
  0  done
  1  input, output and everything else
  2  wrong usage
  3  no credential opens the file
  4  damaged, cut short, forged or not a bestiary file";

/// Runs a command line, whose first word is the program's name, and returns the exit code.
///
/// It takes over the process's signals, so it must be the last thing that the process does.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let matches = help::grouped(Cli::command())
        .try_get_matches_from(fstab::translate(arguments.into_iter().collect()));
    let outcome = match matches.and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => {
            signals::install().map_err(Failure::from).and_then(|()| cli.command.run(Cli::command))
        }
        Err(error) => usage(&error),
    };
    signals::yield_if_interrupted();
    outcome.map_or_else(ui::report, |()| 0)
}

/// Prints help, or clap's complaint with the user's words in it made harmless.
fn usage(error: &clap::Error) -> Outcome {
    let text = error.render().to_string();
    if !error.use_stderr() {
        return ui::print(text.trim_end());
    }
    ui::complain(&text);
    Err(Failure::already_reported(2))
}
