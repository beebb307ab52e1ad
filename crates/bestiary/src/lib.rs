//! Encrypted files that can be streamed, read at any offset and changed in place. **Unaudited.**
//!
//! | To | Use |
//! |---|---|
//! | Encrypt or decrypt one file into another | [`encrypt_file`], [`decrypt_file`] |
//! | Encrypt or decrypt a whole stream, on all cores | [`encrypt`], [`decrypt`] |
//! | Encrypt as a `Write`, or decrypt as a `Read` | [`Encryptor`], [`Decryptor`] |
//! | Read at any offset, from a file, memory or an object store | [`Reader`], [`Source`] |
//! | Change a file in place, atomically | [`Editor`] |
//! | Keep an encrypted copy of a file or a folder | [`sync`], [`restore`], [`Folder`] |
//! | List a folder, read one file of it, check it or mend it | [`Folder`] |
//! | Change who can open either | [`add_slots`], [`remove_slot`], [`reencrypt`], [`reencrypt_to`] |
//! | Let an age identity change it | [`trust`], [`check_trust`] |
//! | Look at it, mend it, or save what is left of it | [`inspect`], [`Reader::verify`], [`repair`], [`salvage`] |
//! | Use a bare cipher by name | [`catalog`] |
//!
//! ```
//! use std::io::{Seek, SeekFrom, Write};
//!
//! use bestiary::{Editor, Key, Options, Reader};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("notes.bst");
//! let options = Options::new().credential(Key::generate()?);
//! bestiary::encrypt(&b"attack at dawn"[..], std::fs::File::create(&path)?, &options)?;
//!
//! let mut editor = Editor::open(&path, &options)?;
//! editor.seek(SeekFrom::Start(10))?;
//! editor.write_all(b"dusk")?;
//! let version = editor.commit()?;
//! drop(editor);
//!
//! let reader = Reader::open(&path, &options.expect_version(version))?;
//! let mut word = [0; 4];
//! reader.read_at(10, &mut word)?;
//! assert_eq!(&word, b"dusk");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! `docs/format.md` fixes every byte, and says what a file does and does not protect. The `age`
//! feature adds age recipients and identities.

pub mod catalog;
mod jobs;

pub use bestiary_base::{Error, ErrorKind, Result};
pub use bestiary_file::{
    Credential, Decryptor, Editor, Encryptor, Info, Key, LocalFile, Options, Passphrase, Reader,
    Repair, Report, Slot, SlotKind, Source, Suite, VersionId, decrypt, encrypt, inspect, repair,
    salvage,
};
#[cfg(feature = "age")]
pub use bestiary_file::{Identity, Recipient};
pub use bestiary_tree::{
    Change, EntryKind, Folder, FolderEntry, FolderInfo, RestoreOptions, Summary, SyncOptions,
    add_slots, check_trust, reencrypt, reencrypt_to, remove_slot, restore, sync, trust,
};

pub use self::jobs::{TargetOptions, decrypt_file, encrypt_file};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct Page;
