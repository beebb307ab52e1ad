//! The text of a key file, and all that is derived from the folder key in it.

use std::io::Write;
use std::path::{Path, PathBuf};

use bestiary_base::buffer::Buffer;
use bestiary_base::{Error, ErrorKind, Result};
use bestiary_ciphers::Twofish;
use bestiary_ciphers::cipher::{BlockCipherDecrypt, BlockCipherEncrypt, KeyInit};
use bestiary_ciphers::modes::Siv;
use bestiary_disk::names::STORES;
use bestiary_file::Key;
use hkdf::Hkdf;
use sha2::Sha256;
use zeroize::Zeroizing;

use super::{BASE32, Id};

const LABEL: &str = "bestiary folder ";
const FIRST_LINE: &str = "bestiary folder 2\n";

/// The keys of one folder.
pub struct Keys {
    pub(super) entries: Siv,
    pub(super) long_names: Siv,
    stores: Twofish,
    /// It has the one slot of each file and link.
    pub files: Key,
    /// It is another key, so that no file of the user's can pass for the manifest.
    pub manifest: Key,
}

impl Keys {
    /// The plaintext of a new key file.
    pub fn new_text() -> Result<Buffer> {
        let mut text = Buffer::default();
        text.write_all(FIRST_LINE.as_bytes())?;
        Key::generate()?.write_file(&mut text)?;
        Ok(text)
    }

    /// The keys that the plaintext of a key file gives.
    pub fn from_text(text: &[u8]) -> Result<Self> {
        let mut folder_key = Zeroizing::new([0; 32]);
        let digits =
            text.strip_prefix(FIRST_LINE.as_bytes()).and_then(|rest| rest.strip_suffix(b"\n"));
        if digits.is_none_or(|digits| hex::decode_to_slice(digits, &mut *folder_key).is_err()) {
            return Err(refusal(text));
        }
        let hkdf = Hkdf::<Sha256>::new(None, &*folder_key);
        let key = |name: &str, len: usize| {
            let mut key = Buffer::zeros(len);
            hkdf.expand_multi_info(&[b"bestiary folder 2 ", name.as_bytes(), &[0]], &mut key)
                .expect("HKDF can give 64 bytes");
            key
        };
        let siv = |name| Siv::new_from_slice(&key(name, 64)).expect("each half is a Twofish key");
        Ok(Self {
            entries: siv("entries"),
            long_names: siv("long names"),
            stores: Twofish::new_from_slice(&key("stores", 32)).expect("that is a Twofish key"),
            files: Key::from_bytes(&key("files", 32))?,
            manifest: Key::from_bytes(&key("manifest", 32))?,
        })
    }

    /// Where a directory's store is, from the top of the folder.
    pub fn store_of(&self, directory: &Id) -> PathBuf {
        let mut block = (*directory).into();
        self.stores.encrypt_block(&mut block);
        let name = BASE32.encode(&block);
        Path::new(STORES).join(&name[..2]).join(&name[2..])
    }

    /// The directory whose store is named by these 26 characters.
    pub fn directory_of(&self, store: &[u8]) -> Option<Id> {
        let mut block = Id::try_from(BASE32.decode(store).ok()?).ok()?.into();
        self.stores.decrypt_block(&mut block);
        Some(block.into())
    }
}

fn refusal(text: &[u8]) -> Error {
    let first_line = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let number = str::from_utf8(first_line).ok().and_then(|line| line.strip_prefix(LABEL));
    match number.and_then(|number| number.parse::<u32>().ok()) {
        Some(format @ 3..) => {
            let message =
                format!("the folder has format {format}, which this bestiary does not know");
            Error::new(ErrorKind::Unsupported, message)
                .with_hint("it was made by a newer bestiary: upgrade to open it")
        }
        _ => Error::damaged("it does not hold a folder's key"),
    }
}
