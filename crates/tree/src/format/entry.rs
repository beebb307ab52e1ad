//! A directory entry, and the stored name that holds all of it.

use bestiary_base::Result;
use bestiary_disk::Kind;
use bestiary_file::random;
use sha2::{Digest, Sha256};

use super::keys::Keys;
use super::{BASE32, Id, TOP, leading_base32};

/// Names are padded to a multiple of this, which hides their exact lengths.
pub(super) const STEP: usize = 20;
/// A longer name would make a stem that leaves no room for a journal's suffix and a sync client's.
const LONGEST_SHORT: usize = 80;
const IS_LONG: u16 = 1 << 15;
const TAG: usize = 16;
/// In the order of their numbers, from 1.
const KINDS: [Kind; 5] = [Kind::File, Kind::Folder, Kind::Link, Kind::Pipe, Kind::Socket];

/// How an entry names the one whose place it takes.
pub type Fingerprint = [u8; 6];

/// All of an entry but its name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Head {
    /// See [`kind`](Self::kind).
    pub kind_number: u8,
    /// Twelve bits.
    pub mode: u32,
    /// Its file's `file_id`, or its own as a directory.
    pub id: Id,
    /// Zeros if it has taken no other's place.
    pub replaces: Fingerprint,
}

impl Head {
    pub(super) const LEN: usize = 24;

    /// A kind that no entry can have, such as a device, counts as a FIFO.
    pub fn new(kind: Kind, mode: u32, id: Id) -> Self {
        let index = KINDS.iter().position(|&known| known == kind).unwrap_or(3);
        Self { kind_number: index as u8 + 1, mode: mode & 0o7777, id, replaces: [0; 6] }
    }

    /// A new id. That of a file which is written anew starts as its `predecessor` does, and so keeps its inode number.
    pub fn new_id(predecessor: Option<u64>) -> Result<Id> {
        let mut id: Id = random()?;
        predecessor.inspect(|inode| id[..8].copy_from_slice(&inode.to_le_bytes()));
        Ok(id)
    }

    /// Its kind, unless that is newer than this code.
    pub fn known_kind(&self) -> Option<Kind> {
        KINDS.get(usize::from(self.kind_number).wrapping_sub(1)).copied()
    }

    /// Its kind, with an unknown one shown as a file.
    pub fn kind(&self) -> Kind {
        self.known_kind().unwrap_or(Kind::File)
    }

    /// Whether its stored file is an encrypted one.
    pub fn has_content(&self) -> bool {
        matches!(self.known_kind(), Some(Kind::File | Kind::Link))
    }

    /// The number that stays the same for as long as the file does.
    pub fn inode(&self) -> u64 {
        u64::from_le_bytes(*self.id.first_chunk().expect("an id has 16 bytes"))
    }

    pub(super) fn encode(&self, name: &[u8]) -> [u8; Self::LEN] {
        let long = if name.len() > LONGEST_SHORT { IS_LONG } else { 0 };
        let first = long | u16::from(self.kind_number) << 12 | (self.mode & 0o7777) as u16;
        let mut bytes = [0; Self::LEN];
        bytes[..2].copy_from_slice(&first.to_le_bytes());
        bytes[2..18].copy_from_slice(&self.id);
        bytes[18..].copy_from_slice(&self.replaces);
        bytes
    }

    /// It returns also whether the name is long.
    pub(super) fn decode(bytes: &[u8; Self::LEN]) -> (Self, bool) {
        let [low, high, id @ .., a, b, c, d, e, f] = *bytes;
        let first = u16::from_le_bytes([low, high]);
        let (kind_number, mode) = ((first >> 12 & 7) as u8, u32::from(first & 0o7777));
        (Self { kind_number, mode, id, replaces: [a, b, c, d, e, f] }, first & IS_LONG != 0)
    }

    /// Whether an entry in `directory` may have this head and this name. Only the top's own has none.
    pub(super) fn allows(&self, directory: &Id, name: &[u8]) -> bool {
        if self.id == TOP || name.is_empty() {
            return (self.id, *directory, self.known_kind()) == (TOP, TOP, Some(Kind::Folder))
                && name.is_empty();
        }
        name.len() <= 255
            && name != b"."
            && name != b".."
            && !name.iter().any(|b| b"\0/".contains(b))
    }
}

/// A name as an entry holds it.
#[derive(Debug, PartialEq)]
pub enum Name {
    /// The name itself.
    Short(Vec<u8>),
    /// The way to the file that has it.
    Long(LongName),
}

/// The tag under which a long name is sealed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LongName([u8; TAG]);

impl LongName {
    const SUFFIX: &str = ".name";
    /// The most that its file holds.
    pub const MOST: usize = 255usize.next_multiple_of(STEP);

    /// The name of its file.
    pub fn file_name(&self) -> String {
        BASE32.encode(&self.0) + Self::SUFFIX
    }

    /// Whether a name in a store is that of such a file.
    pub fn is_file_name(name: &[u8]) -> bool {
        leading_base32(name).len() == 26 && name[26..] == *Self::SUFFIX.as_bytes()
    }

    /// The name, from the content of that file.
    pub fn open(
        &self,
        keys: &Keys,
        directory: &Id,
        head: &Head,
        mut sealed: Vec<u8>,
    ) -> Option<Vec<u8>> {
        keys.long_names.open(None, &head.id, &mut sealed, &self.0).ok()?;
        let name = unpadded(&sealed)?;
        (name.len() > LONGEST_SHORT && head.allows(directory, name)).then(|| name.into())
    }
}

/// What a stored name says.
#[derive(Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Entry {
    pub head: Head,
    pub name: Name,
}

impl Entry {
    /// The stored name of an entry in `directory`. For a long name, it returns also that and the content of its file.
    pub fn seal(
        keys: &Keys,
        directory: &Id,
        head: &Head,
        name: &[u8],
    ) -> (String, Option<(LongName, Vec<u8>)>) {
        const FITS: &str = "SIV takes any length";
        let long = (name.len() > LONGEST_SHORT).then(|| {
            let mut sealed = padded(name);
            (LongName(keys.long_names.seal(None, &head.id, &mut sealed).expect(FITS)), sealed)
        });
        let field = padded(long.as_ref().map_or(name, |(tag, _)| &tag.0));
        let mut bytes = [&[0; TAG][..], &head.encode(name), &field].concat();
        let (tag, text) = bytes.split_at_mut(TAG);
        tag.copy_from_slice(&keys.entries.seal(None, directory, text).expect(FITS));
        (BASE32.encode(&bytes) + ".bst", long)
    }

    /// Opens a stem that was found in the store of `directory`.
    pub fn open(keys: &Keys, directory: &Id, stem: &[u8]) -> Option<Self> {
        let mut bytes = BASE32.decode(stem).ok()?;
        let (tag, text) = bytes.split_first_chunk_mut()?;
        keys.entries.open(None, directory, text, tag).ok()?;
        let (head, field) = text.split_first_chunk()?;
        match Head::decode(head) {
            (head, true) => {
                let (tag, zeros) = field.split_first_chunk()?;
                (zeros == [0; 4] && head.id != TOP)
                    .then_some(Self { head, name: Name::Long(LongName(*tag)) })
            }
            (head, false) => {
                let name = unpadded(field).filter(|name| head.allows(directory, name))?;
                Some(Self { head, name: Name::Short(name.into()) })
            }
        }
    }
}

/// The length of a name with its padding.
pub(super) fn padded_len(len: usize) -> usize {
    len.max(1).next_multiple_of(STEP)
}

fn padded(name: &[u8]) -> Vec<u8> {
    let mut field = name.to_vec();
    field.resize(padded_len(name.len()), 0);
    field
}

/// A name without its padding, which must be the least. So a name has one stem.
pub(super) fn unpadded(field: &[u8]) -> Option<&[u8]> {
    let len = field.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    (padded_len(len) == field.len()).then_some(&field[..len])
}

/// The stem of a name in a store, if that is an entry or a sync client's conflict copy of one.
pub fn stem_of(stored: &[u8]) -> Option<&[u8]> {
    let stem = leading_base32(stored);
    let rest = &stored[stem.len()..];
    let has = |part: &[u8]| rest.windows(part.len()).any(|found| found.eq_ignore_ascii_case(part));
    let is_entry = (rest.ends_with(b".bst") || has(b"conflict")) && !has(b".bestiary-");
    (is_entry && matches!(stem.len(), 96 | 128 | 160 | 192)).then_some(stem)
}

/// Of the entry with this stem, whose stored file ends in `last`. Those bytes are its root's tag, so a change to
/// its content gives another.
pub fn fingerprint(stem: &[u8], last: &[u8]) -> Fingerprint {
    let hash = Sha256::new_with_prefix(b"bestiary folder 2 replaces\0")
        .chain_update(stem)
        .chain_update(last);
    *hash.finalize().first_chunk().expect("a hash has 32 bytes")
}

#[test]
fn a_name_of_any_length_comes_back_in_its_own_directory_alone() {
    let keys = Keys::from_text(&Keys::new_text().unwrap()).unwrap();
    for len in 1..=255 {
        let name = Vec::from_iter((0..len).map(|i| 255 - (i % 200) as u8));
        let head = Head { replaces: [7; 6], ..Head::new(KINDS[len % 5], 0o4751, [len as u8; 16]) };
        let (stored, long) = Entry::seal(&keys, &[1; 16], &head, &name);
        let stem = stem_of(stored.as_bytes()).unwrap();
        assert_eq!(stem.len(), if len > 80 { 96 } else { 64 + 32 * len.div_ceil(20) });
        assert_eq!(Entry::open(&keys, &[2; 16], stem), None);
        let entry = Entry::open(&keys, &[1; 16], stem).unwrap();
        let found = match entry.name {
            Name::Short(found) => found,
            Name::Long(tag) => tag.open(&keys, &[1; 16], &head, long.unwrap().1).unwrap(),
        };
        assert_eq!((entry.head, found), (head, name));
    }
}

#[test]
fn no_name_that_opens_can_lead_out_of_its_directory() {
    let keys = Keys::from_text(&Keys::new_text().unwrap()).unwrap();
    let head = Head::new(Kind::File, 0, [1; 16]);
    for name in ["", ".", "..", "a/b", "/", "a\0b"] {
        let (stored, _) = Entry::seal(&keys, &TOP, &head, name.as_bytes());
        assert_eq!(Entry::open(&keys, &TOP, stem_of(stored.as_bytes()).unwrap()), None, "{name}");
    }
    let (tag, sealed) = Entry::seal(&keys, &TOP, &head, "../".repeat(30).as_bytes()).1.unwrap();
    assert_eq!(tag.open(&keys, &TOP, &head, sealed), None);
}

#[test]
fn conflict_copies_are_entries_and_partial_downloads_are_not() {
    let is_entry = |form: &str| stem_of(form.replace('*', &"a".repeat(96)).as_bytes()).is_some();
    let copies = ["*.bst", "* 2.bst", "*-PC.bst", "*.sync-conflict-1-A.bst", "*.bst.conflict1"];
    let others =
        [".*.bst.x", "*.bst.1f.partial", "*a.bst", "*.bst (Conflict).bestiary-log", "._*.bst"];
    assert_eq!((copies.map(is_entry), others.map(is_entry)), ([true; 5], [false; 5]));
}
