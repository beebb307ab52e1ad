//! Going on without a terminal, once a mount is ready.
//!
//! The command runs itself again, since a process with threads cannot fork. That second run has the terminal until it
//! is ready, so it can ask for a passphrase and report a failure.

use std::env;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};

use crate::failure::{Failure, Outcome};

/// It holds the number of the process that has started the second run.
const STARTED_BY: &str = "BESTIARY_STARTED_BY";

pub fn is_second_run() -> bool {
    env::var(STARTED_BY)
        .is_ok_and(|number| number == std::os::unix::process::parent_id().to_string())
}

/// Starts the second run, and waits until that is ready or has failed.
pub fn start() -> Outcome {
    let mut words = env::args_os();
    let mut command = Command::new(env::current_exe()?);
    command
        .arg0(words.next().unwrap_or_default())
        .args(words)
        .env(STARTED_BY, std::process::id().to_string());
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    if child.stdout.take().is_some_and(|mut pipe| pipe.read_exact(&mut [0]).is_ok()) {
        return Ok(());
    }
    let code =
        child.wait()?.code().and_then(|code| u8::try_from(code).ok()).filter(|&code| code != 0);
    Err(code.map_or_else(
        || Failure::new(1, "the mount died before it was ready"),
        Failure::already_reported,
    ))
}

/// Lets go of the terminal and of the working folder, and has the first run end.
pub fn detach() -> io::Result<()> {
    let nothing = File::options().read(true).write(true).open("/dev/null")?;
    rustix::process::setsid()?;
    env::set_current_dir("/")?;
    dup2_stdin(&nothing).and_then(|()| dup2_stderr(&nothing))?;
    io::stdout().write_all(b"\n")?;
    Ok(dup2_stdout(&nothing)?)
}
