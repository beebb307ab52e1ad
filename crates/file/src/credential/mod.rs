//! What opens a file: keys, passphrases, and age recipients and identities.

#[cfg(feature = "age")]
mod age;
mod key;
mod keyring;
mod passphrase;
pub mod text;

use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

#[cfg(feature = "age")]
pub use self::age::{Identity, Recipient};
pub use self::key::Key;
pub(crate) use self::keyring::Keyring;
pub(crate) use self::passphrase::Cost;
pub use self::passphrase::Passphrase;
use crate::Result;

/// A key's bytes, wiped on drop.
pub(crate) type Secret = Zeroizing<[u8; 32]>;

/// A writer's mark: a credential's word that a file key is not a stranger's.
pub(crate) type Mark = [u8; 32];

/// What a mark vouches for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    File,
    /// Its plaintext too, which is a folder's key. A stranger may have chosen that of any other file.
    FolderKey,
}

pub(crate) fn random_secret() -> Result<Secret> {
    let mut secret = Secret::default();
    getrandom::fill(&mut *secret).map_err(std::io::Error::from)?;
    Ok(secret)
}

/// Any of the things that a file can be encrypted to or opened with.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Credential {
    /// Encrypts and opens.
    Key(Key),
    /// Encrypts and opens.
    Passphrase(Passphrase),
    /// Only encrypts.
    #[cfg(feature = "age")]
    Recipient(Recipient),
    /// Opens, and encrypts to its own recipient.
    #[cfg(feature = "age")]
    Identity(Identity),
}

impl Credential {
    /// Whether it opens files too, as all but a recipient do.
    pub fn can_open(&self) -> bool {
        #[cfg(feature = "age")]
        return !matches!(self, Self::Recipient(_));
        #[cfg(not(feature = "age"))]
        true
    }

    /// Whether the two would make slots that the same secret opens.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Key(a), Self::Key(b)) => a.0[..].ct_eq(&b.0[..]).into(),
            (Self::Passphrase(a), Self::Passphrase(b)) => a == b,
            #[cfg(feature = "age")]
            _ if self.recipient().is_some() => self.recipient() == other.recipient(),
            _ => false,
        }
    }

    pub(crate) fn is_identity(&self) -> bool {
        match self {
            #[cfg(feature = "age")]
            Self::Identity(_) => true,
            _ => false,
        }
    }

    /// What an identity makes its marks from: the secret's text, which is all of it that the `age` crate shows.
    /// That is always in upper case, however it was written in the user's file.
    pub(crate) fn secret_of_identity(&self) -> Option<Zeroizing<String>> {
        match self {
            #[cfg(feature = "age")]
            Self::Identity(identity) => Some(identity.to_secret_string()),
            _ => None,
        }
    }

    #[cfg(feature = "age")]
    pub(crate) fn recipient(&self) -> Option<Recipient> {
        match self {
            Self::Recipient(recipient) => Some(recipient.clone()),
            Self::Identity(identity) => Some(identity.recipient()),
            _ => None,
        }
    }
}

macro_rules! credential_from {
    ($($name:ident),*) => {$(
        impl From<$name> for Credential {
            fn from(credential: $name) -> Self {
                Self::$name(credential)
            }
        }
    )*};
}
credential_from!(Key, Passphrase);
#[cfg(feature = "age")]
credential_from!(Recipient, Identity);
