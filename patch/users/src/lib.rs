//! Opens files that were made without our Twofish. `testdata/README.md` says how.

#![cfg(test)]

use std::any::TypeId;

#[test]
fn the_patch_is_in_use() {
    assert_eq!(TypeId::of::<twofish::Twofish>(), TypeId::of::<bestiary_ciphers::Twofish>());
}

#[test]
fn keepass_opens_a_twofish_database() {
    use keepass::config::OuterCipherConfig;
    use keepass::{Database, DatabaseKey};

    let mut file = &include_bytes!("../../../testdata/patch/twofish.kdbx")[..];
    let database =
        Database::open(&mut file, DatabaseKey::new().with_password("twofish-test")).unwrap();
    assert_eq!(database.config.outer_cipher_config, OuterCipherConfig::Twofish);
    let root = database.root();
    let entry = root.entries().next().unwrap();
    assert_eq!(entry.get_password(), Some("attack at dawn"));
}

#[test]
#[cfg(feature = "pgp")]
fn pgp_opens_a_twofish_message() {
    let file = &include_bytes!("../../../testdata/patch/twofish.gpg")[..];
    let message = pgp::composed::Message::from_bytes(file).unwrap();
    let mut message = message.decrypt_with_password(&"twofish-test".into()).unwrap();
    assert_eq!(message.as_data_string().unwrap(), "attack at dawn\n");
}
