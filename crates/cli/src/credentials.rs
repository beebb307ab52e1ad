//! The flags that give keys, passphrases, recipients and identities.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use bestiary::{Credential, Identity, Key, Options, Passphrase, Recipient, VersionId};
use bestiary_file::secret_text::{check_file_name, line_from};
use clap::Arg;
use zeroize::Zeroizing;

use crate::failure::{About, Failure, Outcome};
use crate::{parse, signals, ui};

// Every command accepts all of these, so that a misplaced one gets our explanation and not clap's. Its help
// shows those that open a file, unless it asks for one of the sets below.
#[derive(clap::Args)]
#[command(next_help_heading = "Credentials (at least one; most can be repeated)")]
pub struct CredentialArgs {
    /// A key file, as `bestiary keygen` writes it
    #[arg(short, long, value_name = "FILE")]
    key_file: Vec<PathBuf>,
    /// Ask for a passphrase on the terminal, which ignores tabs and other control characters
    #[arg(short, long)]
    passphrase: bool,
    /// A file whose one line is a passphrase
    #[arg(long, value_name = "FILE")]
    passphrase_file: Vec<PathBuf>,
    /// An environment variable that holds a passphrase
    #[arg(long, value_name = "NAME")]
    passphrase_env: Vec<OsString>,
    /// A command for the shell, which prints a passphrase
    #[arg(long, value_name = "COMMAND")]
    passphrase_command: Vec<OsString>,
    /// An age public key to encrypt to
    #[arg(short, long, hide = true)]
    recipient: Vec<String>,
    /// A file of age public keys to encrypt to
    #[arg(short = 'R', long, value_name = "FILE", hide = true)]
    recipients_file: Vec<PathBuf>,
    /// A file of age secret keys
    #[arg(short, long, value_name = "FILE")]
    identity: Vec<PathBuf>,
    /// Text that the file is bound to, such as its name; it is needed again to open it
    #[arg(long, value_name = "TEXT")]
    context: Option<String>,
    /// The most memory that a file's passphrase slot may ask for [default: 1G]
    #[arg(long, value_name = "SIZE", value_parser = parse::size, hide_short_help = true)]
    max_argon2_memory: Option<u64>,
    /// The most passes that a file's passphrase slot may ask for [default: 16]
    #[arg(long, value_name = "N", hide_short_help = true)]
    max_argon2_passes: Option<u32>,
}

/// Shows recipients too, in the help of a command that may make a new file. For clap's `mut_args`.
pub fn to_open_or_create(flag: Arg) -> Arg {
    match flag.get_id().as_str() {
        "recipient" | "recipients_file" => flag.hide(false),
        _ => flag,
    }
}

/// The same for a command that opens nothing, and so has no use for the limits.
pub fn to_create(flag: Arg) -> Arg {
    match flag.get_id().as_str() {
        "max_argon2_memory" | "max_argon2_passes" => flag.hide(true),
        _ => to_open_or_create(flag),
    }
}

/// For `keys trust`: only an identity leaves a mark.
pub fn to_mark(flag: Arg) -> Arg {
    match flag.get_id().as_str() {
        "key_file" | "passphrase" | "passphrase_file" | "passphrase_env" | "passphrase_command"
        | "max_argon2_memory" | "max_argon2_passes" => flag.hide(true),
        _ => flag,
    }
}

/// What the credentials are for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Open,
    /// They will become slots, so a typed passphrase is asked for twice.
    Encrypt,
    /// They open something that the same command line may have created, so recipients are let pass.
    Update,
}

impl CredentialArgs {
    /// The files that no output may replace.
    pub fn files(&self) -> Vec<&Path> {
        [&self.key_file, &self.passphrase_file, &self.recipients_file, &self.identity]
            .into_iter()
            .flatten()
            .map(PathBuf::as_path)
            .collect()
    }

    pub fn options(&self, purpose: Purpose) -> Outcome<Options> {
        self.read(purpose).map(|all| self.options_for(all))
    }

    /// Reads every credential, and asks for a passphrase if that is wanted.
    pub fn read(&self, purpose: Purpose) -> Outcome<Vec<Credential>> {
        if purpose == Purpose::Open
            && !(self.recipient.is_empty() && self.recipients_file.is_empty())
        {
            return Err(Failure::usage("a recipient is a public key, and opens nothing")
                .hint("give its identity with -i FILE; `keys add` and `reencrypt` give it a slot with --new-recipient"));
        }
        let mut all = Vec::<Credential>::new();
        for path in &self.key_file {
            all.push(key_file(path)?.into());
        }
        for path in &self.passphrase_file {
            all.push(passphrase_file(path)?.into());
        }
        for name in &self.passphrase_env {
            all.push(passphrase_env(name).about(&format!("${}", ui::name(name)))?.into());
        }
        for command in &self.passphrase_command {
            all.push(as_passphrase(&printed_by(command)?).about("--passphrase-command")?.into());
        }
        for text in &self.recipient {
            all.push(recipient(text)?.into());
        }
        for path in &self.recipients_file {
            all.extend(read(path, Recipient::read_file)?.into_iter().map(Credential::from));
        }
        for path in &self.identity {
            all.extend(read(path, Identity::read_file)?.into_iter().map(Credential::from));
        }
        if self.passphrase {
            all.push(prompt("Passphrase", purpose)?.into());
        }
        if all.is_empty() {
            let age = if purpose == Purpose::Encrypt { "-r RECIPIENT" } else { "-i IDENTITY_FILE" };
            return Err(Failure::usage("no credential was given")
                .hint(format!("use -k KEY_FILE, -p for a passphrase, or {age}")));
        }
        Ok(all)
    }

    /// The one passphrase for another program's disk: whether it is typed, its file, and its variable or command.
    #[cfg(target_os = "linux")]
    pub fn into_passphrase(mut self) -> Outcome<(bool, Option<PathBuf>, [Option<OsString>; 2])> {
        if self.files().len() > self.passphrase_file.len()
            || !self.recipient.is_empty()
            || self.context.is_some()
        {
            return Err(Failure::usage(
                "another program's disk takes none of our keys, and no context",
            )
            .hint("give its passphrase, or its own kind of key file with --keyfile"));
        }
        if usize::from(self.passphrase)
            + self.passphrase_file.len()
            + self.passphrase_env.len()
            + self.passphrase_command.len()
            > 1
        {
            return Err(Failure::usage("another program's disk takes one passphrase"));
        }
        Ok((
            self.passphrase,
            self.passphrase_file.pop(),
            [self.passphrase_env.pop(), self.passphrase_command.pop()],
        ))
    }

    /// Options with these credentials, and the context and limits that were given.
    pub fn options_for(&self, all: Vec<Credential>) -> Options {
        let mut options =
            all.into_iter().fold(Options::new().on_warning(ui::warn_of), Options::credential);
        options = self.context.iter().fold(options, Options::context);
        options = self.max_argon2_passes.into_iter().fold(options, Options::max_argon2_passes);
        let kib = self.max_argon2_memory.map(|bytes| (bytes >> 10).try_into().unwrap_or(u32::MAX));
        kib.into_iter().fold(options, Options::max_argon2_memory)
    }
}

// The flags of every command that opens a file. A doc comment here would replace the command's own.
#[derive(clap::Args)]
pub struct OpenArgs {
    /// Refuse any other version of the file or folder, such as an old one put back; `verify` prints the id
    #[arg(long, value_name = "ID")]
    pub expect_version: Option<VersionId>,
    /// How long to wait for another program's lock on the file [default: 5]
    #[arg(long, value_name = "SECONDS", value_parser = parse::seconds)]
    lock_timeout: Option<Duration>,
}

impl OpenArgs {
    pub fn apply(&self, options: Options) -> Options {
        let options = self.lock_timeout.into_iter().fold(options, Options::lock_timeout);
        self.expect_version.into_iter().fold(options, Options::expect_version)
    }
}

/// Reads a credential's file. If a secret was typed in place of its name, that is not repeated.
pub fn read<'a, T>(
    path: &'a Path,
    reader: impl FnOnce(&'a Path) -> bestiary::Result<T>,
) -> Outcome<T> {
    check_file_name(path)?;
    reader(path).about(&ui::name(path))
}

pub fn key_file(path: &Path) -> Outcome<Key> {
    read(path, Key::read_file)
}

pub fn passphrase_file(path: &Path) -> Outcome<Passphrase> {
    read(path, Passphrase::read_file)
}

pub fn recipient(text: &str) -> Outcome<Recipient> {
    let failure = |error: bestiary::Error| {
        if Path::new(text).is_file() {
            Failure::from(error).hint("for a file of recipients, use -R")
        } else {
            error.into()
        }
    };
    text.trim().parse().map_err(failure)
}

fn not_unicode() -> Failure {
    Failure::usage("the passphrase is not Unicode text")
}

/// The bytes of an environment variable that holds a secret.
pub fn variable(name: &OsString) -> Outcome<Zeroizing<Vec<u8>>> {
    let value = std::env::var_os(name).ok_or_else(|| Failure::usage("the variable is not set"));
    Ok(value.about(&format!("${}", ui::name(name)))?.into_encoded_bytes().into())
}

fn passphrase_env(name: &OsString) -> Outcome<Passphrase> {
    as_passphrase(&variable(name)?)
}

fn as_passphrase(bytes: &[u8]) -> Outcome<Passphrase> {
    Ok(Passphrase::new(str::from_utf8(bytes).map_err(|_| not_unicode())?)?)
}

/// The one line that a command prints. The command is not repeated in errors, since it may hold the secret.
pub fn printed_by(command: &OsString) -> Outcome<Zeroizing<Vec<u8>>> {
    let run = || {
        let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("/bin/sh", "-c") };
        // Standard input may bring the data.
        let mut child = Command::new(shell)
            .arg(flag)
            .arg(command)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .spawn()?;
        let line = line_from(child.stdout.take().expect("it has been asked for"), "passphrase");
        match child.wait()? {
            status if status.success() => Ok(line?),
            status => Err(Failure::new(1, format!("it failed, with {status}"))),
        }
    };
    run().about("--passphrase-command")
}

/// Asks on the terminal itself, so that data can come on standard input.
pub fn ask(label: &str) -> Outcome<Zeroizing<String>> {
    let _restored_at_a_signal = signals::Terminal::remember();
    match rpassword::prompt_password(format!("{label}: ")).map(Zeroizing::new) {
        Ok(text) if text.contains(char::REPLACEMENT_CHARACTER) => Err(not_unicode()),
        Ok(text) => Ok(text),
        Err(error) if error.kind() == std::io::ErrorKind::InvalidData => Err(not_unicode()),
        Err(error) => {
            Err(Failure::new(1, format!("cannot read a passphrase from the terminal: {error}"))
                .hint("without a terminal, use --passphrase-file or --passphrase-env"))
        }
    }
}

pub fn prompt(label: &str, purpose: Purpose) -> Outcome<Passphrase> {
    let passphrase = Passphrase::new(&ask(label)?)?;
    if purpose == Purpose::Encrypt
        && Passphrase::new(&ask(&format!("{label} again"))?).ok().as_ref() != Some(&passphrase)
    {
        return Err(Failure::new(1, "the two passphrases do not match"));
    }
    Ok(passphrase)
}
