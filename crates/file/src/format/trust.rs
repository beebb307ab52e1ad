//! Whether it is safe to seal new data under a file's key.
//!
//! Anyone who knows a recipient can make a file for it, and keep the file key. Whatever was then added to
//! that file would be sealed for the stranger. So an age identity writes only to files that bear its
//! *writer's mark*. The slot of a key or a passphrase cannot be made without the secret, and needs none.

use subtle::ConstantTimeEq;

use super::header::Header;
use super::record::Unlocked;
use super::slot::Slots;
use super::unless_unsound;
use crate::credential::{Keyring, Role, Secret};
use crate::{Credential, Error, ErrorKind, Result};

pub(crate) fn only_keys_may_change() -> Error {
    Error::invalid("this is a folder's key, which only `keys` may change")
}

impl Unlocked {
    /// Fails unless the holder of a credential in `keyring` has vouched for the file key.
    pub(crate) fn check_trust(&self, keyring: &Keyring) -> Result<()> {
        let (header, file_key) = (&self.header, self.keys.file_key());
        // Its mark would go on vouching for whatever was written there.
        if keyring.role == Role::File && is_marked(header, Role::FolderKey, file_key, keyring) {
            return Err(only_keys_may_change());
        }
        if is_trusted(header, file_key, keyring)? {
            return Ok(());
        }
        let message = "nothing shows that this is yours: anyone who knows your recipient could have \
                       made it, and could read what you add; if it is yours, run `bestiary keys trust`";
        Err(Error::new(ErrorKind::Untrusted, message))
    }

    /// The file's slots, with a mark for each identity in `keyring` that opens it, if any does.
    pub(crate) fn marked_slots(&self, keyring: &Keyring) -> Result<Option<Slots>> {
        let (header, file_key) = (&self.header, self.keys.file_key());
        let mut slots = None;
        for identity in keyring.credentials.iter().filter(|credential| credential.is_identity()) {
            if opens_to(header, identity, file_key, keyring)? {
                let mark = identity.mark(keyring.role, &header.file_id, file_key);
                slots.get_or_insert_with(|| header.slots.clone()).mark(mark);
            }
        }
        Ok(slots)
    }
}

fn is_marked(header: &Header, role: Role, file_key: &Secret, keyring: &Keyring) -> bool {
    let mark = |credential: &Credential| credential.mark(role, &header.file_id, file_key);
    keyring.credentials.iter().filter_map(mark).any(|mark| header.slots.has_mark(&mark))
}

fn is_trusted(header: &Header, file_key: &Secret, keyring: &Keyring) -> Result<bool> {
    let (identities, others): (Vec<_>, Vec<_>) =
        keyring.credentials.iter().partition(|credential| credential.is_identity());
    // Without an identity, it was a key or a passphrase that opened the file.
    if identities.is_empty() {
        return Ok(true);
    }
    if is_marked(header, keyring.role, file_key, keyring) {
        return Ok(true);
    }
    for credential in others {
        if opens_to(header, credential, file_key, keyring)? {
            return Ok(true);
        }
    }
    Ok(false)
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
