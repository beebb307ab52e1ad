//! Why a command failed, and the exit code for it.

use std::fmt::Display;
use std::io;

use bestiary::ErrorKind;

use crate::{signals, ui};

pub type Outcome<T = ()> = Result<T, Failure>;

pub const DAMAGED: u8 = 4;

pub struct Failure {
    code: u8,
    message: String,
    hints: Vec<String>,
    /// Whether the message already says which file it is about.
    named: bool,
    closed_pipe: bool,
}

/// An I/O error that says what was being done, and to which file.
#[derive(Debug)]
pub struct Named(pub String);

impl Display for Named {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Named {}

/// Puts `action`, such as "cannot read x", before an error.
pub fn while_trying(action: impl Display) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), Named(format!("{action}: {error}")))
}

impl Failure {
    pub fn new(code: u8, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), hints: Vec::new(), named: false, closed_pipe: false }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(2, message)
    }

    pub fn already_reported(code: u8) -> Self {
        Self::new(code, "")
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }

    /// Adds a hint if `words` are in the message.
    pub fn hint_on(self, words: &str, hint: &str) -> Self {
        if self.message.contains(words) { self.hint(hint) } else { self }
    }

    /// Prints it, and returns the exit code.
    pub fn report(self) -> u8 {
        if self.closed_pipe {
            signals::die_of_closed_pipe();
        } else if !self.message.is_empty() {
            ui::tell("error", &self.message);
            self.hints.iter().for_each(|hint| ui::tell("hint", hint));
        }
        self.code
    }
}

impl From<bestiary::Error> for Failure {
    fn from(error: bestiary::Error) -> Self {
        let code = match error.kind() {
            ErrorKind::InvalidInput => 2,
            ErrorKind::WrongKey => 3,
            ErrorKind::Damaged
            | ErrorKind::NotBestiary
            | ErrorKind::Unsupported
            | ErrorKind::Interrupted
            | ErrorKind::WrongVersion => DAMAGED,
            _ => 1,
        };
        let mut failure = Self::new(code, error.to_string());
        failure.hints.extend(error.hint().map(String::from));
        if error.kind() == ErrorKind::Io {
            let error = io::Error::from(error);
            failure.named = error.get_ref().is_some_and(|inner| inner.is::<Named>());
            failure.closed_pipe = error.kind() == io::ErrorKind::BrokenPipe;
            return failure;
        }
        // The library knows nothing of flags.
        failure
            .hint_on("opens with a key", "give it with -k FILE")
            .hint_on("opens with a passphrase", "use -p to type it, or --passphrase-file")
            .hint_on("opens with an age identity", "give it with -i FILE")
            .hint_on("has a context", "give it with --context TEXT")
            .hint_on(
                "of Argon2id",
                "if you trust the file, raise --max-argon2-memory or --max-argon2-passes",
            )
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        bestiary::Error::from(error).into()
    }
}

/// Says which file a failure is about.
pub trait About<T> {
    fn about(self, name: &str) -> Outcome<T>;
}

impl<T, E: Into<Failure>> About<T> for Result<T, E> {
    fn about(self, name: &str) -> Outcome<T> {
        self.map_err(|error| {
            let failure = error.into();
            if failure.named || failure.message.is_empty() {
                return failure;
            }
            Failure { message: format!("{name}: {}", failure.message), named: true, ..failure }
        })
    }
}
