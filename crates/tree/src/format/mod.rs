//! The names and bytes of a folder, as `docs/folder-format.md` fixes them. Nothing here touches a disk.

mod entry;
mod keys;
mod manifest;

use std::sync::LazyLock;

use data_encoding::{Encoding, Specification};

pub use self::entry::{Entry, Fingerprint, Head, LongName, Name, fingerprint, stem_of};
pub use self::keys::Keys;
pub use self::manifest::{Manifest, Record, Records};

/// What names a directory, or one writing of a file.
pub type Id = [u8; 16];

/// The id of the top directory.
pub const TOP: Id = [0; 16];

/// One case alone, so that no file system can take two stored names for one.
static BASE32: LazyLock<Encoding> = LazyLock::new(|| {
    let mut lower_case = Specification::new();
    lower_case.symbols.push_str("abcdefghijklmnopqrstuvwxyz234567");
    lower_case.encoding().expect("these are 32 different symbols")
});

/// The letters and digits of base32 with which a name starts.
pub(crate) fn leading_base32(name: &[u8]) -> &[u8] {
    &name[..name.iter().take_while(|byte| matches!(byte, b'a'..=b'z' | b'2'..=b'7')).count()]
}
