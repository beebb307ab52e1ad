//! Whether it is safe to seal new data under a file's key.
//!
//! Anyone who knows a recipient can make a file for it, and keep the file key. Whatever was then added to
//! that file would be sealed for the stranger. So an age identity writes only to files that bear its
//! *writer's mark*. The slot of a key or a passphrase cannot be made without the secret, and needs none.
//!
//! A folder's key file is different, since its plaintext is a key too. There every kind of credential leaves a mark.

use subtle::ConstantTimeEq;

use super::header::Header;
use super::record::Unlocked;
use super::slot::Slots;
use super::unless_unsound;
use crate::credential::{Keyring, Role, Secret};
use crate::{Credential, Error, ErrorKind, Result};

impl Unlocked {
    /// Fails unless the holder of a credential in `keyring` has vouched for the file key.
    pub(crate) fn check_trust(&self, keyring: &Keyring) -> Result<()> {
        // Its mark would go on vouching for whatever was written there.
        if keyring.role == Role::File && self.is_marked(Role::FolderKey, keyring)? {
            return Err(Error::invalid("this is a folder's key, which only `keys` may change"));
        }
        if self.is_marked(keyring.role, keyring)? || self.needs_no_mark(keyring)? {
            return Ok(());
        }
        if !keyring.credentials.iter().any(Credential::is_identity) {
            return Err(unmarked_key_file());
        }
        let message = "nothing shows that this is yours: anyone who knows your recipient could have \
                       made it, and could read what you add; if it is yours, run `bestiary keys trust`";
        Err(Error::new(ErrorKind::Untrusted, message))
    }

    /// Fails if this is to be a folder's key, and a key or a passphrase opens it without having marked it. Whoever
    /// holds the key of any other file with such a slot could have made that.
    pub(crate) fn check_origin(&self, keyring: &Keyring) -> Result<()> {
        let is_sound = keyring.role == Role::File
            || self.is_marked(Role::FolderKey, keyring)?
            || self.marked_slots(keyring)?.is_some();
        if is_sound { Ok(()) } else { Err(unmarked_key_file()) }
    }

    /// The file's slots, with a mark for each identity in `keyring` that opens it, if any does.
    pub(crate) fn marked_slots(&self, keyring: &Keyring) -> Result<Option<Slots>> {
        let (header, mut slots) = (&self.header, None);
        for identity in &keyring.credentials {
            if let Some(secret) = identity.secret_of_identity()
                && opens_to(header, identity, self.keys.file_key(), keyring)?
            {
                let mark = self.keys.mark(keyring.role, &header.file_id, secret.as_bytes());
                slots.get_or_insert_with(|| header.slots.clone()).mark(mark);
            }
        }
        Ok(slots)
    }

    fn is_marked(&self, role: Role, keyring: &Keyring) -> Result<bool> {
        let Header { slots, file_id, .. } = &self.header;
        if slots.marks.is_empty() {
            return Ok(false);
        }
        let is_by = |secret: &[u8]| slots.has_mark(&self.keys.mark(role, file_id, secret));
        // Passphrases are slow, so they go last.
        let (slow, quick): (Vec<_>, Vec<_>) =
            keyring.credentials.iter().partition(|c| matches!(c, Credential::Passphrase(_)));
        for credential in quick.into_iter().chain(slow) {
            if credential.secret_of_identity().is_some_and(|secret| is_by(secret.as_bytes())) {
                return Ok(true);
            }
            for slot in slots.numbered.iter().filter(|_| role == Role::FolderKey) {
                if unless_unsound(slot.kek(credential, keyring))?
                    .flatten()
                    .is_some_and(|kek| is_by(&*kek))
                {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Whether it is an ordinary file that a key or a passphrase opens.
    fn needs_no_mark(&self, keyring: &Keyring) -> Result<bool> {
        let (identities, others): (Vec<_>, Vec<_>) =
            keyring.credentials.iter().partition(|credential| credential.is_identity());
        // Without an identity, it was a key or a passphrase that opened the file.
        if keyring.role == Role::FolderKey || identities.is_empty() {
            return Ok(keyring.role == Role::File);
        }
        for credential in others {
            if opens_to(&self.header, credential, self.keys.file_key(), keyring)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn unmarked_key_file() -> Error {
    Error::damaged("this is some other encrypted file, and was not made as a folder's key")
}

/// Whether `credential` finds this very key in a slot. A stranger can copy a slot from one of the user's
/// files, but it then holds the key of that file.
fn opens_to(
    header: &Header,
    credential: &Credential,
    file_key: &Secret,
    keyring: &Keyring,
) -> Result<bool> {
    for slot in &header.slots.numbered {
        let found = unless_unsound(slot.open(credential, &header.file_id, keyring))?.flatten();
        if found.is_some_and(|found| found.ct_eq(&**file_key).into()) {
            return Ok(true);
        }
    }
    Ok(false)
}

#[test]
#[cfg(feature = "age")]
fn slots_and_marks_that_are_copied_from_the_user_s_file_vouch_for_nothing() {
    use super::keys::Keys;
    use super::slot::NewSlots;
    use crate::{Identity, Key, Options, Suite};

    let identity = Identity::generate();
    let user = Options::new().credential(identity.clone()).credential(Key::generate().unwrap());
    let genuine = user.new_file().unwrap();
    genuine.check_trust(&user.keyring).unwrap();

    // The stranger keeps all of the header, and puts a slot for a file key of their own in front.
    let (header, keyring) = (&genuine.header, &Keyring::default());
    let keys = Keys::new(Secret::new([7; 32]), &header.file_id, Suite::Twofish, [0; 32]);
    let (mut slots, credentials) = (Slots::default(), &[identity.recipient().into()]);
    let new = NewSlots { credentials, cost: &|_| unreachable!(), keyring };
    slots.add(&new, &keys, &header.file_id).unwrap();
    slots.numbered.extend(header.slots.numbered.clone());
    slots.marks.clone_from(&header.slots.marks);
    let forged = Unlocked::open(header.with_slots(slots, &keys).unwrap(), &user.keyring).unwrap();
    assert_eq!(forged.check_trust(&user.keyring).unwrap_err().kind(), ErrorKind::Untrusted);
}
