//! The entries and the manifest of a folder, as someone who has its key could write them.

use std::path::{Component, Path};
use std::sync::LazyLock;

use bestiary_ciphers::cipher::KeyInit;
use bestiary_ciphers::modes::Siv;
use bestiary_file::{VersionId, VersionIdExt};
use bestiary_tree::format::{Entry, Keys, Manifest, Name, Records, stem_of};
use data_encoding::BASE32_NOPAD;
use hkdf::Hkdf;
use sha2::Sha256;

const FOLDER_KEY: [u8; 32] = [0x77; 32];

static KEYS: LazyLock<Keys> = LazyLock::new(|| {
    Keys::from_text(format!("bestiary folder 2\n{}\n", "77".repeat(32)).as_bytes()).unwrap()
});

/// Seals any bytes at all, as `docs/folder-format.md` says. The result is the tag and the ciphertext.
fn seal(key_name: &str, aad: &[u8], plaintext: &[u8]) -> ([u8; 16], Vec<u8>) {
    let (mut key, mut text) = ([0; 64], plaintext.to_vec());
    Hkdf::<Sha256>::new(None, &FOLDER_KEY)
        .expand(format!("bestiary folder 2 {key_name}\0").as_bytes(), &mut key)
        .unwrap();
    (<Siv>::new_from_slice(&key).unwrap().seal(None, aad, &mut text).unwrap(), text)
}

/// A name that opens must lead to one place, inside its directory.
fn check_name(name: &[u8]) {
    let text = String::from_utf8_lossy(name);
    let parts = Vec::from_iter(Path::new(&*text).components());
    assert!(
        name.len() <= 255
            && !name.contains(&0)
            && (name.is_empty() || parts == [Component::Normal(text.as_ref().as_ref())])
    );
}

/// An entry that opens is stored under the one name that it would be given again.
fn entry(directory: [u8; 16], plaintext: &[u8], long_name: Option<&[u8]>) -> bool {
    let sealed_name =
        long_name.map(|name| seal("long names", plaintext.get(2..18).unwrap_or_default(), name));
    let field = sealed_name.as_ref().map_or(Vec::new(), |(tag, _)| [&tag[..], &[0; 4]].concat());
    let (tag, text) = seal("entries", &directory, &[plaintext, &field].concat());
    let stored = BASE32_NOPAD.encode(&[&tag[..], &text].concat()).to_lowercase() + ".bst";
    let Some(Entry { head, name }) =
        stem_of(stored.as_bytes()).and_then(|stem| Entry::open(&KEYS, &directory, stem))
    else {
        return false;
    };
    let name = match name {
        Name::Short(name) => Some(name),
        Name::Long(long) => {
            sealed_name.and_then(|(_, sealed)| long.open(&KEYS, &directory, &head, sealed))
        }
    };
    name.inspect(|name| {
        check_name(name);
        assert_eq!(Entry::seal(&KEYS, &directory, &head, name).0, stored);
    })
    .is_some()
}

/// A manifest that parses finds each of its records, and they make up all of it.
fn manifest(bytes: &[u8]) -> bool {
    let Ok(manifest) = Manifest::parse(bytes.into(), VersionId::from_bytes([1; 32])) else {
        return false;
    };
    let mut again = Records::default();
    for record in manifest.all() {
        check_name(record.name);
        assert_eq!(manifest.get(&record.directory, record.name), Some(record));
        assert!(manifest.in_directory(record.directory).any(|other| other == record));
        again.push(&record);
    }
    assert_eq!(again.0.len(), bytes.len());
    true
}

/// The first byte says what the rest is: an entry, one with a long name, a manifest, a stored name or a key file's text.
pub fn folder(input: &[u8]) -> bool {
    let Some((first, rest)) = input.split_first() else { return false };
    let directory = [first >> 7; 16];
    match first % 8 {
        0 | 1 => entry(directory, rest, None),
        2 => {
            rest.split_at_checked(24).is_some_and(|(head, name)| entry(directory, head, Some(name)))
        }
        3..6 => manifest(rest),
        6 => {
            stem_of(rest).is_some_and(|stem| Entry::open(&KEYS, &directory, stem).is_some())
                || KEYS.directory_of(rest).is_some()
        }
        _ => Keys::from_text(rest).is_ok(),
    }
}
