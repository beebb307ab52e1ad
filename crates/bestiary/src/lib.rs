//! Encrypted files that can be streamed, read at any offset and changed in place. **Unaudited.**
//!
//! | To | Use |
//! |---|---|
//! | Encrypt or decrypt a whole stream, on all cores | [`encrypt`], [`decrypt`] |
//! | Encrypt as a `Write`, or decrypt as a `Read` | [`Encryptor`], [`Decryptor`] |
//! | Read at any offset, from a file, memory or an object store | [`Reader`], [`Source`] |
//! | Change a file in place, atomically | [`Editor`] |
//! | Keep an encrypted copy of a file or a folder | [`sync`], [`restore`], [`Folder`] |
//! | Change who can open it | [`add_slots`], [`remove_slot`], [`reencrypt`], [`reencrypt_to`] |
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

#[cfg(not(any(unix, windows)))]
compile_error!("bestiary needs a Unix-like system or Windows; bestiary-ciphers runs anywhere");

pub mod catalog;
mod credential;
mod folder;
mod format;
mod local;
mod options;
mod read;
mod repair;
mod source;
mod store;
mod stream;
mod update;
mod work;

// What the command and the Python package share. These may change in any version.
#[doc(hidden)]
pub mod parts;
#[doc(hidden)]
pub mod sys;
#[doc(hidden)]
pub mod warnings;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use bestiary_base::{Error, ErrorKind, Result};
#[doc(hidden)]
pub use credential::text as secret_text;
pub use credential::{Credential, Key, Passphrase};
#[cfg(feature = "age")]
pub use credential::{Identity, Recipient};
pub use folder::{Change, Folder, RestoreOptions, Summary, SyncOptions, restore, sync};
pub use format::VersionId;
pub use format::slot::{Slot, SlotKind};
#[doc(hidden)]
pub use format::sniff;
pub use format::suite::Suite;
pub use options::Options;
pub use read::Reader;
pub use read::inspect::{Info, inspect};
pub use read::survey::{Report, salvage};
pub use repair::{Repair, repair};
pub use source::{LocalFile, Source};
pub use stream::decrypt::{Decryptor, decrypt};
pub use stream::encrypt::{Encryptor, encrypt};
pub use update::editor::Editor;
pub use update::opening::check_trust;
pub use update::rekey::{add_slots, reencrypt, reencrypt_to, remove_slot, trust};
#[doc(hidden)]
pub use work::pipeline;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct Page;

/// Locks `mutex` even if a thread panicked with it. That panic reaches the caller by another way.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Implements `Debug` as the type's name alone.
macro_rules! opaque {
    ($name:ident $(<$param:ident>)?) => {
        impl$(<$param>)? std::fmt::Debug for $name$(<$param>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(concat!(stringify!($name), " { ... }"))
            }
        }
    };
}
use opaque;
