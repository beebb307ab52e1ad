//! The crate's one error type.

use core::fmt;

/// Why an operation was refused. It never holds a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// An input or a parameter has a size that the cipher does not take.
    #[non_exhaustive]
    Size {
        /// What was measured, such as "key length".
        what: &'static str,
        /// What it may be, in words.
        allowed: &'static str,
        /// What it was.
        actual: usize,
    },
    /// The data does not fill its last block, in a place where it must.
    PartialBlock,
    /// The decrypted data does not end in the padding that was named.
    BadPadding,
    /// The tag does not hold. The buffer has been blanked.
    Authentication,
    /// The message would run past the most that one key and nonce may cover.
    TooLong,
}

impl Error {
    /// Refuses the size `actual` unless it is `ok`.
    pub(crate) fn check(
        ok: bool,
        what: &'static str,
        allowed: &'static str,
        actual: usize,
    ) -> Result<(), Self> {
        if ok { Ok(()) } else { Err(Self::Size { what, allowed, actual }) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Size { what, allowed, actual } => {
                write!(f, "the {what} must be {allowed}, not {actual}")
            }
            Self::PartialBlock => f.write_str("the data ends in a partial block"),
            Self::BadPadding => {
                f.write_str("bad padding: wrong key, mode or kind of padding, or damaged data")
            }
            Self::Authentication => {
                f.write_str("authentication failed: wrong key or parameters, or altered data")
            }
            Self::TooLong => {
                f.write_str("the message is longer than the limit for one key and nonce")
            }
        }
    }
}

impl core::error::Error for Error {}

impl From<Error> for aead::Error {
    fn from(_: Error) -> Self {
        Self
    }
}
