//! The causes of failure for which a front end has advice of its own.

/// Why something failed, more exactly than its [`ErrorKind`](crate::ErrorKind) says.
///
/// The library knows nothing of flags or keyword arguments. A front end matches on this to name its
/// own, so that rewording a message never loses a hint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// No credential given is of a kind that the file has a slot for. The fields say which it has.
    #[allow(missing_docs)]
    OtherKindOfCredential { key: bool, passphrase: bool, identity: bool },
    /// The file has a context, and none was given.
    MissingContext,
    /// A passphrase slot asks for more Argon2id than the limit allows.
    CostlyPassphrase,
    /// What should be a key is an age identity.
    IdentityForKey,
    /// What should be a key is an age recipient.
    RecipientForKey,
    /// A credential's file is not text.
    NotText,
    /// The data is not whole blocks, and the mode needs that.
    PartialBlock,
    /// Many messages are to be encrypted under one nonce, in a mode that cannot bear it.
    SharedNonce,
    /// A value that is to go on a line has a line break in it.
    LineBreak,
    /// The root record is missing or does not open.
    LostRoot,
    /// Re-encrypting would leave the file with fewer slots.
    FewerSlots,
    /// A guard has held back a sync or a restore, and can be overridden.
    NeedsForce,
}
