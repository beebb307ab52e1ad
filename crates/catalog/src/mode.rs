//! Twofish's modes, by name.

use crate::Kind;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Ecb,
    Cbc,
    Cfb,
    Cfb8,
    Ofb,
    Ofb8,
    Ctr,
    Xts,
    Gcm,
    Eax,
    Ocb,
    Ccm,
    Siv,
    Cmac,
    DaviesMeyer,
}

impl Mode {
    pub(crate) const fn kind(self) -> Kind {
        match self {
            Self::Gcm | Self::Eax | Self::Ocb | Self::Ccm | Self::Siv => Kind::Authenticated,
            Self::Cmac | Self::DaviesMeyer => Kind::Digest,
            _ => Kind::Unauthenticated,
        }
    }
}
