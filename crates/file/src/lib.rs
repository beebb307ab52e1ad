//! One encrypted file. Programs use it through the crate `bestiary`, and this one may change in any version.
//!
//! What that crate does not pass on is for bestiary's own crates alone. That includes the traits whose
//! names end in `Ext`, which keep such methods off the public types.

mod credential;
mod format;
mod input;
mod options;
mod patches;
mod read;
mod repair;
pub mod shared;
mod side;
mod source;
mod store;
mod stream;
mod work;

use bestiary_base::{Error, ErrorKind, Result, locked, opaque};
pub use credential::text as secret_text;
pub use credential::{Credential, Key, Passphrase};
#[cfg(feature = "age")]
pub use credential::{Identity, Recipient};
pub use format::layout::{DATA, plain_len, stored_len};
pub use format::slot::{Slot, SlotKind};
pub use format::suite::Suite;
pub use format::{VersionId, VersionIdExt, random, sniff};
pub use input::{decrypt_input, salvage_at, salvage_input, verify_input};
pub use options::{Options, OptionsExt};
pub use read::inspect::{Info, file_id_of, inspect};
pub use read::survey::{Report, salvage};
pub use read::{Reader, ReaderExt};
pub use repair::{Repair, RepairExt, repair, repair_at};
pub use source::{LocalFile, Section, Source, Sparse};
pub use store::creating::{check_editable_or_blank, create_if_blank};
pub use store::editor::{Editor, EditorExt};
pub use store::locking::{Intent, keep_writers_out};
pub use store::opening::{check_editable, check_trust, open_editor, open_reader};
pub use store::rekey::{NextKeyFile, add_slots, next_key_file, reencrypt, remove_slot, trust};
pub use stream::decrypt::{Decryptor, decrypt};
pub use stream::encrypt::{Encryptor, encrypt, encrypt_sparse};
pub use work::Work;
