//! Records: data, indexes and the root.

use std::ops::Range;
use std::sync::Arc;

use bestiary_base::buffer::Buffer;

use super::header::Header;
use super::keys::Keys;
use super::layout::{OVERHEAD, PREFIX, RECORD, TAG};
use super::record_id::RecordId;
use super::suite::{Checked, Item, Suite};
use super::{HOLE, Salt, VersionId, field, random};
use crate::Result;
use crate::credential::Keyring;

/// The kind and the length that a record declares.
pub(crate) fn declared(record: &[u8]) -> (u8, usize) {
    (record[0], u32::from_le_bytes(field(record, 1)) as usize)
}

pub(crate) fn salt_of(record: &[u8]) -> Salt {
    field(record, 5)
}

pub(crate) fn body(record: &[u8]) -> &[u8] {
    &record[PREFIX..record.len() - TAG]
}

/// What a root holds: the plaintext's length and the salts of the indexes.
pub(crate) fn root_body(len: u64, index_salts: &[Salt]) -> Vec<u8> {
    [&len.to_le_bytes(), index_salts.as_flattened()].concat()
}

/// A record that is sound and of its place, and is decrypted a part at a time.
pub(crate) struct CheckedRecord {
    key: Checked,
    record: Vec<u8>,
}

impl CheckedRecord {
    /// Gives `work` a range of the plaintext.
    pub(crate) fn with_part<T>(&self, range: Range<usize>, work: impl FnOnce(&[u8]) -> T) -> T {
        let mut part = Buffer::from(&body(&self.record)[range.start / 16 * 16..range.end]);
        self.key.decrypt((range.start / 16) as u32, &mut part);
        work(&part[range.start % 16..])
    }

    /// Its memory, for another record.
    pub(crate) fn into_bytes(self) -> Vec<u8> {
        self.record
    }
}

/// A file whose keys are known: all that it takes to make or open its records.
///
/// A header is used only with keys under which its own HMAC holds. The version id is made from that
/// HMAC, so without the check anyone could copy it onto a file of their own.
pub(crate) struct Unlocked {
    pub(crate) header: Header,
    pub(crate) keys: Arc<Keys>,
    /// False only in a salvage. Being private, it also keeps other modules to the constructors.
    is_proven: bool,
}

impl Unlocked {
    pub(crate) fn new(header: Header, keys: Arc<Keys>) -> Result<Self> {
        header.verify(&keys).map(|()| Self { header, keys, is_proven: true })
    }

    pub(crate) fn open(header: Header, keyring: &Keyring) -> Result<Self> {
        let keys = header.unlock_unverified(keyring)?;
        Self::new(header, keys.into())
    }

    /// For a salvage, where a damaged header will do if a slot still opens: a record's tag fails under
    /// any wrong field.
    pub(crate) fn unproven(header: Header, keyring: &Keyring) -> Result<Self> {
        let keys = Arc::new(header.unlock_unverified(keyring)?);
        Ok(Self { is_proven: header.verify(&keys).is_ok(), header, keys })
    }

    /// The same file, under a header that announces holes.
    pub(crate) fn with_holes(&self) -> Result<Self> {
        let mut header = self.header.clone();
        header.has_holes = true;
        Self::new(header.with_slots(header.slots.clone(), &self.keys)?, self.keys.clone())
    }

    /// Whether an index or the root lists a hole with this salt.
    pub(crate) fn is_hole(&self, salt: &Salt) -> bool {
        self.header.has_holes && *salt == HOLE
    }

    /// Whether the header's HMAC holds, without which the version id means nothing.
    pub(crate) fn is_proven(&self) -> bool {
        self.is_proven
    }

    pub(crate) fn version(&self, root_salt: &Salt) -> VersionId {
        assert!(self.is_proven, "an unproven header has no version");
        VersionId::new(&self.header.mac(), root_salt)
    }

    /// The numbers of the slots that the credentials in `keyring` open.
    pub(crate) fn slots_opened_by(&self, keyring: &Keyring) -> Vec<usize> {
        let (slots, file_id) = (&self.header.slots.numbered, &self.header.file_id);
        let opens = |i: usize, credential| {
            matches!(slots[i].open(credential, file_id, keyring), Ok(Some(_)))
        };
        (0..slots.len()).filter(|&i| keyring.credentials.iter().any(|c| opens(i, c))).collect()
    }

    fn item<'a>(&self, which: RecordId, record: &'a mut [u8]) -> Item<'a> {
        let (start, rest) = record.split_at_mut(PREFIX);
        let (body, tag) = rest.split_last_chunk_mut().expect("a record has room for its tag");
        self.item_of(which, &salt_of(start), body, tag)
    }

    /// The associated data is the kind and length that the record should have.
    fn item_of<'a>(
        &self,
        which: RecordId,
        salt: &Salt,
        body: &'a mut [u8],
        tag: &'a mut [u8; TAG],
    ) -> Item<'a> {
        let mut aad = prefix(which, body.len(), salt)[..5].to_vec();
        if which == RecordId::Root {
            aad.extend(self.header.mac());
        }
        Item { material: self.keys.record(which, salt), aad, body, tag }
    }

    /// Seals, in place and each under a fresh salt, consecutive data records whose plaintext is in
    /// their bodies. Only the last may be short.
    pub(crate) fn seal_data(&self, first: u64, records: &mut [u8]) -> Result<()> {
        let item = |(n, record): (u64, _)| Ok(self.salted(RecordId::Data(n), record, random()?));
        let mut items =
            (first..).zip(records.chunks_mut(RECORD)).map(item).collect::<Result<Vec<_>>>()?;
        Ok(self.keys.suite.seal(&mut items)?)
    }

    fn salted<'a>(&self, which: RecordId, record: &'a mut [u8], salt: Salt) -> Item<'a> {
        let prefix = prefix(which, record.len() - OVERHEAD, &salt);
        record[..PREFIX].copy_from_slice(&prefix);
        self.item(which, record)
    }

    /// Makes a record of `body`. `salt` must be fresh from [`random`], unless the result is
    /// written only when it proves to be the record that had that salt before.
    pub(crate) fn seal(&self, which: RecordId, salt: Salt, body: &[u8]) -> Result<Vec<u8>> {
        let mut record = [&[0; PREFIX], body, &[0; TAG]].concat();
        self.keys.suite.seal(&mut [self.salted(which, &mut record, salt)])?;
        Ok(record)
    }

    /// Opens, in place, the records at the given ranges of `bytes`, which are in order. Returns for each
    /// whether it is sound and of its place.
    pub(crate) fn open_within(
        &self,
        mut bytes: &mut [u8],
        records: impl IntoIterator<Item = (RecordId, Range<usize>)>,
    ) -> Vec<bool> {
        let (mut framed, mut items, mut passed) = (Vec::new(), Vec::new(), 0);
        for (which, range) in records {
            let through =
                bytes.split_off_mut(..range.end - passed).expect("the record is in the buffer");
            let record = &mut through[range.start - passed..];
            passed = range.end;
            framed.push(record.starts_with(&framing(which, record)));
            items.push(self.item(which, record));
        }
        self.keys
            .suite
            .open(&mut items)
            .into_iter()
            .zip(framed)
            .map(|(holds, framed)| holds && framed)
            .collect()
    }

    /// Opens a record whose parts lie apart, and whose `start` is known to be right. Returns whether its
    /// tag holds.
    pub(crate) fn open_apart(
        &self,
        which: RecordId,
        start: &[u8; PREFIX],
        body: &mut [u8],
        tag: &mut [u8; TAG],
    ) -> bool {
        self.keys.suite.open(&mut [self.item_of(which, &salt_of(start), body, tag)]) == [true]
    }

    /// Whether a record's tag can be [checked](Self::check) without decrypting it.
    pub(crate) fn can_check(&self) -> bool {
        self.keys.suite == Suite::Twofish
    }

    /// Returns nothing unless the record is sound and of its place.
    pub(crate) fn check(&self, which: RecordId, mut record: Vec<u8>) -> Option<CheckedRecord> {
        let is_framed = record.starts_with(&framing(which, &record));
        let key = Checked::of(&self.item(which, &mut record)).filter(|_| is_framed)?;
        Some(CheckedRecord { key, record })
    }

    /// Opens the record that starts at byte `at`, and returns its body.
    pub(crate) fn open_one<'a>(
        &self,
        which: RecordId,
        at: u64,
        record: &'a mut [u8],
    ) -> Result<&'a [u8]> {
        if self.open_within(record, [(which, 0..record.len())]) == [true] {
            Ok(body(record))
        } else {
            Err(which.damaged(at))
        }
    }
}

/// The kind, length and salt with which a record of `len` bytes of plaintext starts.
pub(crate) fn prefix(which: RecordId, len: usize, salt: &Salt) -> [u8; PREFIX] {
    let mut prefix = [which.kind(); PREFIX];
    prefix[1..5].copy_from_slice(&(len as u32).to_le_bytes());
    prefix[5..].copy_from_slice(salt);
    prefix
}

/// The kind and length of a record of this size.
fn framing(which: RecordId, record: &[u8]) -> [u8; 5] {
    field(&prefix(which, record.len() - OVERHEAD, &Salt::default()), 0)
}
