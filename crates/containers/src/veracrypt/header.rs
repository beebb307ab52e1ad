//! A volume header: a salt, and then the volume's layout and keys, encrypted.

use bestiary_base::buffer::Buffer;
use bestiary_base::{Error, Result};
use subtle::ConstantTimeEq;

use super::cascade::{self, Cascade, KEYS_LEN};
use super::derivation::Derivation;
use super::unread;
use crate::bytes::{be32, be64, field, unsupported};
use crate::disk::Extent;
use crate::sectors::{Layer, Mode, UNIT};

pub(super) const LEN: usize = 512;

// Where the fields are. All but the salt is encrypted.
const MAGIC: usize = 64;
const VERSION: usize = 68;
const OLDEST_READER: usize = 70;
const KEYS_CRC: usize = 72;
const HIDDEN_LEN: usize = 92;
const DATA_LEN: usize = 100;
const DATA_OFFSET: usize = 108;
const ENCRYPTED_LEN: usize = 116;
const FLAGS: usize = 124;
const FIELDS_CRC: usize = 252;
const KEYS: usize = 256;

const IS_SYSTEM: u32 = 1;
const IS_IN_PLACE: u32 = 2;

static CRC: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC);

pub(super) fn system_encryption() -> Error {
    unsupported("VeraCrypt's and TrueCrypt's system encryption")
}

/// A decrypted header whose checksums hold.
pub(super) struct Header {
    bytes: Buffer,
    pub(super) cascade: Cascade,
}

impl Header {
    /// Decrypts a header, if this derivation is its own.
    pub(super) fn open(encrypted: &[u8], derivation: &Derivation) -> Result<Option<Self>> {
        let keys = derivation.kdf.derive(&derivation.secret, &encrypted[..MAGIC], KEYS_LEN)?;
        let magic = if derivation.is_truecrypt { b"TRUE" } else { b"VERA" };
        // The version is a small number too, which makes a chance match 4,096 times rarer.
        let is_header = |plain: &[u8]| plain.starts_with(magic) && matches!(plain[4..6], [0, ..16]);
        for cascade in cascade::all(derivation.is_truecrypt) {
            let mut bytes = Buffer::from(encrypted);
            cascade.decrypt_header(&keys, &mut bytes[MAGIC..]);
            if is_header(&bytes[MAGIC..]) {
                return Self { bytes, cascade }.checked().map(Some);
            }
        }
        if derivation.is_truecrypt
            && let Some(name) = unread::name(&keys, field(encrypted, MAGIC), is_header)
        {
            return Err(unsupported(format!("the passphrase is right, but TrueCrypt's {name}"))
                .with_hint("TrueCrypt 7.1a still mounts such a volume"));
        }
        Ok(None)
    }

    fn checked(self) -> Result<Self> {
        let holds = |at: usize, covered: &[u8]| be32(&self.bytes, at) == CRC.checksum(covered);
        let has_fields_crc = self.version() > 3;
        if !holds(KEYS_CRC, &self.bytes[KEYS..])
            || has_fields_crc && !holds(FIELDS_CRC, &self.bytes[MAGIC..FIELDS_CRC])
        {
            return Err(Error::damaged(
                "the passphrase is right, but the header is damaged, and no backup of it opens",
            ));
        }
        if !(1..=5).contains(&self.version()) {
            return Err(unsupported(format!("version {} of the volume header", self.version())));
        }
        Ok(self)
    }

    pub(super) fn version(&self) -> u16 {
        u16::from_be_bytes(field(&self.bytes, VERSION))
    }

    /// Whether the volume is from before TrueCrypt 6, even if its header has been written anew since.
    fn has_old_layout(&self) -> bool {
        let oldest_reader = u16::from_be_bytes(field(&self.bytes, OLDEST_READER));
        self.version() <= 3 || self.bytes[MAGIC..].starts_with(b"TRUE") && oldest_reader < 0x0600
    }

    pub(super) fn is_hidden(&self) -> bool {
        be64(&self.bytes, HIDDEN_LEN) != 0
    }

    pub(super) fn has_keys_of(&self, other: &Self) -> bool {
        self.bytes[KEYS..].ct_eq(&other.bytes[KEYS..]).into()
    }

    pub(super) fn layers(&self) -> Vec<Layer> {
        self.cascade.layers(&self.bytes[KEYS..])
    }

    /// Where the data lies in a container of `size` bytes.
    pub(super) fn extent(&self, size: u64) -> Result<Extent> {
        let [hidden, len, offset, encrypted] =
            [HIDDEN_LEN, DATA_LEN, DATA_OFFSET, ENCRYPTED_LEN].map(|at| be64(&self.bytes, at));
        let (offset, len) = match (self.has_old_layout(), be32(&self.bytes, FLAGS)) {
            // In the old layout only a system disk has an offset. A hidden volume ends at its own header.
            (true, _) if offset > LEN as u64 => return Err(system_encryption()),
            (true, _) if self.is_hidden() => {
                (size.saturating_sub(hidden).saturating_sub(3 * LEN as u64), hidden)
            }
            (true, _) if len == 0 => (LEN as u64, size.saturating_sub(LEN as u64)),
            (true, _) => (LEN as u64, len),
            (_, flags) if flags & IS_SYSTEM != 0 => return Err(system_encryption()),
            (_, flags) if flags & IS_IN_PLACE != 0 && encrypted != len => {
                return Err(unsupported("a volume whose encryption in place is unfinished"));
            }
            _ => (offset, len),
        };
        if offset == 0 || len == 0 || !(offset | len).is_multiple_of(UNIT as u64) {
            return Err(Error::damaged("the volume's data is not whole sectors after its header"));
        }
        // XTS numbers sectors from the container's start. The older modes start afresh in each volume.
        let first = match self.cascade.mode {
            Mode::Lrw => 0,
            Mode::Tcw => 1,
            _ => offset / UNIT as u64,
        };
        Ok(Extent { offset, len, sector_size: UNIT, first })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_reader_tells_truecrypt_s_layout() {
        let extent = |start: &[u8; 8]| {
            let mut bytes = Buffer::from(&[0; LEN][..]);
            bytes[MAGIC..KEYS_CRC].copy_from_slice(start);
            let header = Header { bytes, cascade: cascade::all(true)[0] };
            header.extent(4096).ok().map(|extent| (extent.offset, extent.len))
        };
        assert_eq!(extent(b"TRUE\0\x05\x05\0"), Some((512, 3584)));
        assert_eq!(extent(b"TRUE\0\x05\x06\0"), None);
        assert_eq!(extent(b"VERA\0\x05\x01\x0b"), None);
    }
}
