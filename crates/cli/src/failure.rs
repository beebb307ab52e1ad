//! Why a command failed, and the exit code for it.

use std::fmt::Display;
use std::io;

use bestiary::ErrorKind;
use bestiary_base::{Cause, Diagnosis};

pub type Outcome<T = ()> = Result<T, Failure>;

pub const DAMAGED: u8 = 4;

pub struct Failure {
    pub code: u8,
    /// Empty if the user has been told already.
    pub message: String,
    pub hints: Vec<String>,
    cause: Option<Cause>,
    /// Whether the message already says which file it is about.
    named: bool,
    pub closed_pipe: bool,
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
        Self {
            code,
            message: message.into(),
            hints: Vec::new(),
            cause: None,
            named: false,
            closed_pipe: false,
        }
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

    /// Adds a hint that only one command can give, if the failure has this cause.
    pub fn hint_for(self, cause: Cause, hint: &str) -> Self {
        if self.cause == Some(cause) { self.hint(hint) } else { self }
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
        failure.cause = error.known_cause();
        failure.cause.into_iter().flat_map(hints_for).fold(failure, Self::hint)
    }
}

/// The flags that answer a cause, in every command. The library knows nothing of flags.
fn hints_for(cause: Cause) -> Vec<&'static str> {
    match cause {
        Cause::OtherKindOfCredential { key, passphrase, identity } => [
            key.then_some("if you have its key, give it with -k FILE"),
            passphrase.then_some("for its passphrase, use -p to type it, or --passphrase-file"),
            identity.then_some("if you have its age identity, give it with -i FILE"),
        ]
        .into_iter()
        .flatten()
        .collect(),
        Cause::MissingContext => vec!["give it with --context TEXT"],
        Cause::CostlyPassphrase => {
            vec!["if you trust the file, raise --max-argon2-memory or --max-argon2-passes"]
        }
        Cause::IdentityForKey => vec!["give it with -i"],
        Cause::RecipientForKey => vec!["give it with -R"],
        Cause::FewerSlots => {
            vec!["give every credential that should still open it, or use --drop-slots"]
        }
        Cause::NeedsForce => vec!["if that is what you want, use --force"],
        // What helps depends on the command.
        Cause::NotText
        | Cause::SharedNonce
        | Cause::LineBreak
        | Cause::PartialBlock
        | Cause::LostRoot => Vec::new(),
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
