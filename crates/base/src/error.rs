//! The one error type.

use std::{fmt, io};

use crate::Cause;

/// The result of anything here that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What sort of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Reading or writing failed.
    Io,
    /// An argument cannot be used: a malformed key, say, or a size that a cipher does not take.
    InvalidInput,
    /// No credential opens the file, or the context is not its own.
    WrongKey,
    /// The data is damaged, cut short or forged.
    Damaged,
    /// The data is not a bestiary file.
    NotBestiary,
    /// The file needs a later version of this library.
    Unsupported,
    /// An update was interrupted, and its journal is missing or unusable.
    Interrupted,
    /// The file is not the version that was asked for.
    WrongVersion,
    /// Going on would pass a limit on size or on the cost of a passphrase.
    Limit,
    /// Another reader or writer holds the file.
    Locked,
    /// Only an age identity opens the file, and it has not marked the file as its own. A stranger may
    /// hold the file's key, so nothing is added to it.
    Untrusted,
    /// Going on would replace newer work with older, or empty a folder, and that has not been asked for.
    WouldLose,
}

/// A failure, with its cause in words. It never holds a secret.
///
/// Where a `std::io` trait must return an `io::Error`, that wraps one of these, and `Error::from`
/// gets it back.
#[derive(Debug)]
pub struct Error(Repr);

#[derive(Debug)]
enum Repr {
    Io(io::Error),
    Own(Own),
}

#[derive(Clone, Debug)]
struct Own {
    kind: ErrorKind,
    cause: Option<Cause>,
    message: String,
    hint: Option<&'static str>,
    /// The hint with a word on `repair` after it, if that may help.
    repair_hint: Option<String>,
}

impl Error {
    /// An error of this kind.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Repr::Own(Own {
            kind,
            cause: None,
            message: message.into(),
            hint: None,
            repair_hint: None,
        }))
    }

    /// An argument cannot be used.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    /// The data is damaged, cut short or forged.
    pub fn damaged(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Damaged, message)
    }

    /// The failure of I/O that this is, if it is one.
    pub fn as_io(&self) -> Option<&io::Error> {
        match &self.0 {
            Repr::Io(error) => Some(error),
            Repr::Own(_) => None,
        }
    }

    /// Adds what to try next. An error of I/O cannot carry that.
    pub fn with_hint(mut self, text: &'static str) -> Self {
        if let Repr::Own(own) = &mut self.0 {
            own.hint = Some(text);
        }
        self
    }

    /// What sort of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        match self.0 {
            Repr::Io(_) => ErrorKind::Io,
            Repr::Own(Own { kind, .. }) => kind,
        }
    }

    /// What to try next, where there is something to suggest.
    pub fn hint(&self) -> Option<&str> {
        match &self.0 {
            Repr::Io(_) => None,
            Repr::Own(own) => own.repair_hint.as_deref().or(own.hint),
        }
    }
}

/// What bestiary's own crates note in an error, and read from it. Other programs do not get this trait.
pub trait Diagnosis {
    /// The error for a file that ends too soon.
    fn cut_short(at: u64, place: &str) -> Self;
    /// Notes the cause, from which a front end chooses its advice.
    fn caused_by(self, cause: Cause) -> Self;
    /// That cause.
    fn known_cause(&self) -> Option<Cause>;
    /// Whether the hint says more than that a repair may help.
    fn has_own_hint(&self) -> bool;
    /// Says in the hint whether this may be damage that a repair mends.
    fn repairable_if(self, may_be: bool) -> Self;
    /// For damage that a repair may mend.
    fn repairable(self) -> Self;
    /// For damage on which a repair has been tried.
    fn beyond_repair(self) -> Self;
    /// Adds what the user must now do to the message itself, since an I/O error cannot carry a hint.
    fn with_advice(self, advice: &str) -> Self;
    /// Says which part of something larger the error is about.
    fn within(self, part: &str) -> Self;
    /// The same error again, for something that has failed and is asked to go on.
    fn repeat(&self) -> Self;
}

impl Diagnosis for Error {
    fn cut_short(at: u64, place: &str) -> Self {
        Self::damaged(format!("the file is cut short: it ends at byte {at}, {place}"))
            .with_hint("the copy may be incomplete; compare its size with the original")
    }

    fn caused_by(mut self, cause: Cause) -> Self {
        if let Repr::Own(own) = &mut self.0 {
            own.cause = Some(cause);
        }
        self
    }

    fn known_cause(&self) -> Option<Cause> {
        match &self.0 {
            Repr::Io(_) => None,
            Repr::Own(own) => own.cause,
        }
    }

    fn has_own_hint(&self) -> bool {
        matches!(self.0, Repr::Own(Own { hint: Some(_), .. }))
    }

    fn repairable_if(mut self, may_be: bool) -> Self {
        if let Repr::Own(own) = &mut self.0 {
            own.repair_hint = may_be.then(|| match own.hint {
                Some(hint) => {
                    format!("{hint}; if instead a byte has rotted, `bestiary repair` may mend it")
                }
                None => "`bestiary repair` may mend it".into(),
            });
        }
        self
    }

    fn repairable(self) -> Self {
        self.repairable_if(true)
    }

    fn beyond_repair(self) -> Self {
        self.repairable_if(false)
    }

    fn with_advice(self, advice: &str) -> Self {
        let message = format!("{self}; {advice}");
        io::Error::new(io::Error::from(self).kind(), message).into()
    }

    fn within(self, part: &str) -> Self {
        match self.0 {
            Repr::Io(error) => io::Error::new(error.kind(), format!("{part}: {error}")).into(),
            Repr::Own(own) => {
                Self(Repr::Own(Own { message: format!("{part}: {}", own.message), ..own }))
            }
        }
    }

    fn repeat(&self) -> Self {
        Self(match &self.0 {
            Repr::Io(error) => Repr::Io(error.raw_os_error().map_or_else(
                || io::Error::new(error.kind(), error.to_string()),
                io::Error::from_raw_os_error,
            )),
            Repr::Own(own) => Repr::Own(own.clone()),
        })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Repr::Io(error) => error.fmt(f),
            Repr::Own(own) => f.write_str(&own.message),
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match &self.0 {
            Repr::Io(error) => error.source(),
            Repr::Own(_) => None,
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Self(Repr::Io(error)))
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match error.0 {
            Repr::Io(error) => return error,
            Repr::Own(Own { kind: ErrorKind::InvalidInput, .. }) => io::ErrorKind::InvalidInput,
            Repr::Own(Own { kind: ErrorKind::Locked, .. }) => io::ErrorKind::ResourceBusy,
            Repr::Own(Own { kind: ErrorKind::Untrusted, .. }) => io::ErrorKind::PermissionDenied,
            Repr::Own(_) => io::ErrorKind::InvalidData,
        };
        Self::new(kind, error)
    }
}

impl From<bestiary_ciphers::Error> for Error {
    fn from(error: bestiary_ciphers::Error) -> Self {
        use bestiary_ciphers::Error::{Authentication, BadPadding, PartialBlock, TooLong};
        let kind = match error {
            Authentication | BadPadding => ErrorKind::Damaged,
            TooLong => ErrorKind::Limit,
            _ => ErrorKind::InvalidInput,
        };
        let own = Self::new(kind, error.to_string());
        if error == PartialBlock { own.caused_by(Cause::PartialBlock) } else { own }
    }
}

/// Keeps the first failure of a reader or writer, so that nothing goes on after it.
#[derive(Default)]
pub struct Sticky(Option<Error>);

impl Sticky {
    /// Fails with the first failure, if there has been one.
    pub fn check(&self) -> Result<()> {
        self.0.as_ref().map_or(Ok(()), |error| Err(error.repeat()))
    }

    /// Passes `result` on, and keeps it if it is a failure.
    pub fn note<T>(&mut self, result: Result<T>) -> Result<T> {
        result.inspect_err(|error| self.0 = Some(error.repeat()))
    }
}
