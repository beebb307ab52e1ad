//! The plaintext of a manifest: one record for each entry.

use std::time::SystemTime;

use bestiary_base::buffer::Buffer;
use bestiary_base::{Error, Result};
use bestiary_disk::time;
use bestiary_file::{VersionId, VersionIdExt};

use super::entry::{Head, padded_len, unpadded};
use super::{Id, TOP};

/// Where the length of the name is, after the directory, the head, the version and the time.
const NAME_LEN_AT: usize = 16 + Head::LEN + 32 + 12;

/// What a manifest says of one entry.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Record<'a> {
    pub directory: Id,
    pub head: Head,
    /// Nothing if it has no content, or if that did not open.
    pub version: Option<VersionId>,
    pub time: SystemTime,
    pub name: &'a [u8],
}

impl<'a> Record<'a> {
    /// Cuts one from the front of `bytes`.
    fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        fn field<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
            bytes.split_off(..N)?.try_into().ok()
        }
        let (directory, head, version) = (field(bytes)?, field(bytes)?, field(bytes)?);
        let (seconds, nanoseconds) =
            (i64::from_le_bytes(field(bytes)?), u32::from_le_bytes(field(bytes)?));
        let len = usize::from(field::<1>(bytes)?[0]);
        let record = Self {
            directory,
            head: Head::decode(&head).0,
            version: (version != [0; 32]).then(|| VersionId::from_bytes(version)),
            // A time that this system cannot hold is no reason to refuse the rest.
            time: time::join(seconds, nanoseconds).unwrap_or(SystemTime::UNIX_EPOCH),
            name: unpadded(bytes.split_off(..padded_len(len))?)?,
        };
        let is_sound = record.name.len() == len
            && record.head.encode(record.name) == head
            && record.head.allows(&directory, record.name)
            && nanoseconds < 1_000_000_000;
        is_sound.then_some(record)
    }
}

/// The plaintext of a manifest that is being made.
#[derive(Default)]
pub struct Records(pub Buffer);

impl Records {
    /// Adds one. No other may have its directory and its name.
    pub fn push(&mut self, record: &Record<'_>) {
        let (seconds, nanoseconds) = time::split(record.time);
        let fields: [&[u8]; 8] = [
            &record.directory,
            &record.head.encode(record.name),
            &record.version.map_or([0; 32], VersionId::to_bytes),
            &seconds.to_le_bytes(),
            &nanoseconds.to_le_bytes(),
            &[record.name.len() as u8],
            record.name,
            &[0; 20][..padded_len(record.name.len()) - record.name.len()],
        ];
        fields.iter().for_each(|field| self.0.extend(field.len()).copy_from_slice(field));
    }
}

/// The records of a manifest, ready to be looked up. They stay as bytes, which take a third of the memory.
pub struct Manifest {
    bytes: Buffer,
    /// Where each starts, in the order of their directories and names.
    order: Vec<usize>,
    /// Its version, which is the folder's.
    pub version: VersionId,
}

impl Manifest {
    /// Checks every record.
    pub fn parse(bytes: Buffer, version: VersionId) -> Result<Self> {
        let (mut rest, mut order) = (&bytes[..], Vec::new());
        while !rest.is_empty() {
            order.push(bytes.len() - rest.len());
            Record::take(&mut rest)
                .ok_or_else(|| Error::damaged("one of its records is malformed"))?;
        }
        order.sort_unstable_by_key(|&at| key_at(&bytes, at));
        if order.windows(2).any(|pair| key_at(&bytes, pair[0]) == key_at(&bytes, pair[1])) {
            return Err(Error::damaged("it lists one name twice"));
        }
        Ok(Self { bytes, order, version })
    }

    /// All the records.
    pub fn all(&self) -> impl Iterator<Item = Record<'_>> {
        self.starting_at(&TOP, b"")
    }

    /// Those of one directory, in the order of their names.
    pub fn in_directory(&self, directory: Id) -> impl Iterator<Item = Record<'_>> {
        self.starting_at(&directory, b"").take_while(move |record| record.directory == directory)
    }

    /// That of one name.
    pub fn get(&self, directory: &Id, name: &[u8]) -> Option<Record<'_>> {
        self.starting_at(directory, name)
            .next()
            .filter(|next| (&next.directory, next.name) == (directory, name))
    }

    fn starting_at(
        &self,
        directory: &Id,
        name: &[u8],
    ) -> impl Iterator<Item = Record<'_>> + use<'_> {
        let first = self.order.partition_point(|&at| key_at(&self.bytes, at) < (directory, name));
        let record =
            |&at: &usize| Record::take(&mut &self.bytes[at..]).expect("it has been checked");
        self.order[first..].iter().map(record)
    }
}

/// The directory and the name of the record that starts `at`.
fn key_at(bytes: &[u8], at: usize) -> (&[u8], &[u8]) {
    let record = &bytes[at..];
    (&record[..16], &record[NAME_LEN_AT + 1..][..record[NAME_LEN_AT].into()])
}

#[test]
fn records_come_back_in_order_and_no_prefix_or_repeat_passes() {
    use bestiary_disk::Kind;
    let version = VersionId::from_bytes([9; 32]);
    let record = |directory: u8, name: &'static [u8]| Record {
        directory: [directory; 16],
        head: Head::new(Kind::File, 0o640, [3; 16]),
        version: (directory == 1).then_some(version),
        time: time::join(-5, 700).unwrap(),
        name,
    };
    let (all, mut records) =
        ([record(2, b"a"), record(1, &[b'z'; 255]), record(1, b"b")], Records::default());
    all.iter().for_each(|record| records.push(record));
    let parse = |bytes: &[u8]| Manifest::parse(bytes.into(), version);
    let manifest = parse(&records.0).unwrap();
    assert_eq!(Vec::from_iter(manifest.in_directory([1; 16])), [all[2], all[1]]);
    assert_eq!((manifest.get(&[2; 16], b"a"), manifest.get(&[2; 16], b"b")), (Some(all[0]), None));
    let whole =
        Vec::from_iter((1..records.0.len()).filter(|&len| parse(&records.0[..len]).is_ok()));
    assert_eq!(whole, [105, 105 + 345]);
    records.push(&all[0]);
    assert!(parse(&records.0).is_err());
}

impl Record<'_> {
    /// Whether it is for this very entry and content, so that its time holds, however old its manifest is.
    pub(crate) fn is_of(&self, head: &Head, version: Option<VersionId>) -> bool {
        self.head == *head && version.is_some() && self.version == version
    }
}
