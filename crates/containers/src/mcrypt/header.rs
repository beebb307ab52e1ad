//! The header, which names the cipher, the mode, the key mode and the checksum.

use bestiary_base::Diagnosis;
use bestiary_base::{Error, Result};
use bestiary_catalog::Algorithm;
use bestiary_file::Source;

use super::checksum::Checksum;
use crate::bytes::{peek, text, unsupported};
use crate::info::Info;

/// No header that `mcrypt` writes is half as long.
const MAX_LEN: usize = 512;

// Flags.
const HAS_SALT: u8 = 0x40;
const HAS_NO_IV: u8 = 0x80;

/// mcrypt's modes and ours. Its `cfb` and `ofb` feed back one byte at a time.
const MODES: [(&str, &str); 7] = [
    ("ecb", "twofish-ecb"),
    ("cbc", "twofish-cbc"),
    ("cfb", "twofish-cfb8"),
    ("ncfb", "twofish-cfb"),
    ("ofb", "twofish-ofb8"),
    ("nofb", "twofish-ofb"),
    ("ctr", "twofish-ctr"),
];

pub(super) struct Header {
    pub(super) mode: String,
    pub(super) algorithm: &'static Algorithm,
    pub(super) is_in_blocks: bool,
    pub(super) key_len: usize,
    pub(super) key_mode: String,
    pub(super) salt: Vec<u8>,
    pub(super) checksum: String,
    pub(super) iv: Option<[u8; 16]>,
    /// Where the ciphertext starts, and its length.
    pub(super) start: u64,
    pub(super) len: u64,
}

/// The magic is three bytes, so the flags are checked too: one VeraCrypt volume in millions has them.
pub(crate) fn has_magic(start: &[u8]) -> bool {
    match start {
        [0, b'm', 3, flags, ..] => flags & !(HAS_SALT | HAS_NO_IV) == 0,
        [0, b'm', 2, ..] => !bestiary_file::sniff::looks_random(start),
        _ => false,
    }
}

/// The bytes of a header that have not been read yet.
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.0
            .split_off(..len)
            .ok_or_else(|| Error::damaged("the mcrypt header is cut short or damaged"))
    }

    fn name(&mut self) -> Result<String> {
        let len = self.0.iter().position(|&byte| byte == 0).unwrap_or(self.0.len());
        self.take(len + 1).map(text)
    }
}

impl Header {
    pub(super) fn read(source: &dyn Source) -> Result<Self> {
        let bytes = peek(source, 0, MAX_LEN)?;
        let mut fields = Fields(&bytes);
        let flags = match fields.take(4)? {
            &[0, b'm', 3, flags] => flags,
            [0, b'm', 2, _] => return Err(unsupported("the format of mcrypt 2.2")),
            _ => {
                return Err(Error::damaged(
                    "this does not start like a file from the mcrypt command",
                )
                .with_hint("for what `mcrypt --bare` or PHP wrote, there is `bestiary raw`"));
            }
        };
        let cipher = fields.name()?;
        if cipher != "twofish" {
            return Err(unsupported(format!("an mcrypt file in {cipher:?}, and not Twofish,"))
                .with_hint("open it with `mcrypt --decrypt`"));
        }
        let key_len =
            fields.take(2).map(|bytes| usize::from(bytes[0]) | usize::from(bytes[1]) << 8)?;
        if !(1..=32).contains(&key_len) {
            return Err(Error::damaged(format!("the header asks for a key of {key_len} bytes")));
        }
        let (mode, key_mode) = (fields.name()?, fields.name()?);
        let (_, name) = MODES
            .iter()
            .find(|(own, _)| *own == mode)
            .ok_or_else(|| unsupported(format!("mcrypt's mode {mode:?}")))?;
        // The salt's length is even, and its low bit says that a checksum is named.
        let salt_len = if flags & HAS_SALT != 0 { usize::from(fields.take(1)?[0] & !1) } else { 0 };
        let (salt, checksum) = (fields.take(salt_len)?.to_vec(), fields.name()?);
        let iv = match &*mode {
            "ecb" => None,
            _ if flags & HAS_NO_IV != 0 => Some([0; 16]),
            _ => fields.take(16)?.try_into().ok(),
        };

        let (start, is_in_blocks) =
            ((bytes.len() - fields.0.len()) as u64, matches!(&*mode, "ecb" | "cbc"));
        let (size, least) = (source.size()?, Checksum::named(&checksum)?.len() as u64);
        let len = size.saturating_sub(start);
        if len < least || is_in_blocks && !len.is_multiple_of(16) {
            return Err(Error::cut_short(size, "inside its checksum or a block"));
        }
        let algorithm = bestiary_catalog::find(name)?;
        Ok(Self {
            mode,
            algorithm,
            is_in_blocks,
            key_len,
            key_mode,
            salt,
            checksum,
            iv,
            start,
            len,
        })
    }

    pub(super) fn info(&self) -> Info {
        let mut info = Info::new("mcrypt");
        info.add(
            "encryption",
            format!("{}, which mcrypt calls {}", self.algorithm.name(), self.mode),
        );
        info.add("key derivation", format!("{}, to {} bytes", self.key_mode, self.key_len));
        info.add("checksum", &self.checksum);
        info
    }
}
