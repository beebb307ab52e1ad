//! The fuzz targets. Each panics on a fault, and returns whether its input was accepted.
//!
//! An input is a script for [`forge`], in which zeros mean "as in a sound file", so that a fuzzer
//! starts beside the good files and not among those refused at their first byte.

mod folder;
#[cfg(feature = "volumes")]
mod foreign;
mod forge;
mod log;
#[cfg(feature = "volumes")]
pub mod volumes;

use std::fs;
use std::io::{Read, Write};

use bestiary::{Editor, Identity, Key, Options, Passphrase, Reader, Recipient};

pub use self::folder::folder;
#[cfg(feature = "volumes")]
pub use self::foreign::{encodings, luks, mcrypt, psafe3, veracrypt};
pub use self::log::log;

const CONTENT: &[u8] = b"content";

/// An input, followed by endless zeros.
struct Script<'a>(&'a [u8]);

impl Script<'_> {
    fn bytes<const N: usize>(&mut self) -> [u8; N] {
        let mut bytes = [0; N];
        _ = self.0.read(&mut bytes);
        bytes
    }

    fn byte(&mut self) -> u8 {
        self.bytes::<1>()[0]
    }

    /// `sound`, with some of its bits changed.
    fn spoil<const N: usize>(&mut self, sound: [u8; N]) -> [u8; N] {
        let changes: [u8; N] = self.bytes();
        std::array::from_fn(|i| sound[i] ^ changes[i])
    }

    /// Adds up to 127 bytes, or cuts up to 128, and perhaps changes one.
    fn mangle(&mut self, bytes: &mut Vec<u8>) {
        let ([more, change], at) = (self.bytes(), u16::from_le_bytes(self.bytes()));
        bytes.resize(bytes.len().saturating_add_signed((more as i8).into()), 0);
        if let Some(at) = usize::from(at).checked_rem(bytes.len()) {
            bytes[at] ^= change;
        }
    }
}

fn options() -> Options {
    let key = Key::from_bytes(&forge::KEY).unwrap();
    Options::new().credential(key).threads(1).max_argon2_memory(16).max_argon2_passes(1)
}

fn sound_header() -> Vec<u8> {
    forge::header(forge::FIELDS, &forge::slot(), 4096)
}

/// Reads a file in every way that there is. They must agree on its content, or that it has none.
fn read(file: &[u8], options: &Options) -> Option<Vec<u8>> {
    let (mut streamed, mut ranged, mut salvaged) = (Vec::new(), Vec::new(), Vec::new());
    let has_holes = bestiary::inspect(file).is_ok_and(|info| info.has_holes);
    let is_streamed = bestiary::decrypt(file, &mut streamed, options).is_ok();
    assert!(!(has_holes && is_streamed));
    let verdicts = [
        // A stream cannot have holes, so a second reader takes its turn.
        is_streamed
            || (has_holes
                && Reader::new(file, options)
                    .is_ok_and(|reader| reader.copy_to(.., &mut streamed).is_ok())),
        Reader::new(file, options).is_ok_and(|reader| {
            let intact = reader.verify().unwrap().is_intact();
            assert_eq!(reader.copy_to(.., &mut ranged).is_ok(), intact);
            intact
        }),
        bestiary::salvage(file, &mut salvaged, options).is_ok_and(|report| report.is_intact()),
    ];
    let len = bestiary::inspect(file).ok().and_then(|info| info.len);
    if verdicts == [false; 3] {
        return None;
    }
    assert_eq!((verdicts, len), ([true; 3], Some(streamed.len() as u64)));
    assert!(streamed == ranged && streamed == salvaged);
    Some(streamed)
}

/// The header and its slots: with a checksum and an HMAC that hold, and as bare bytes.
pub fn header(input: &[u8]) -> bool {
    const IDENTITY: &str =
        "AGE-SECRET-KEY-1GFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPQ4EGAEX";
    thread_local!(static OPTIONS: Options = options()
        .credential(Passphrase::new("passphrase").unwrap())
        .credential(IDENTITY.parse::<Identity>().unwrap()));
    let (options, mut script) = (OPTIONS.with(Options::clone), Script(input));
    assert_eq!(read(input, &options), None);

    let (fields, [sectors, damage @ ..]) = (script.spoil(forge::FIELDS), script.bytes::<5>());
    let slots = [script.0, &forge::slot()].concat();
    let header = forge::header(fields, &slots, 4096 << (sectors % 2));
    let mut file = forge::file(&header, [5; 16], CONTENT);
    Script(&damage).mangle(&mut file);
    read(&file, &options).inspect(|content| assert_eq!(content, CONTENT)).is_some()
}

/// The records, in any order and of any length, with tags that hold or without.
pub fn records(input: &[u8]) -> bool {
    let (mut script, header) = (Script(input), sound_header());
    let (mut file, mut content) = (header.clone(), Vec::new());
    let (mut data_salts, mut index_salts, mut counts) = (Vec::new(), Vec::new(), [0; 3]);
    for number in 0..8 {
        if script.0.is_empty() {
            break;
        }
        let ([choice, other_kind, shift], salt) = (script.bytes(), [number; 16]);
        let kind = usize::from(choice % 3);
        let mut body = match kind {
            0 => vec![number; if choice == 255 { 65536 } else { 100 }],
            1 => std::mem::take(&mut data_salts),
            _ => [&(content.len() as u64).to_le_bytes()[..], &index_salts].concat(),
        };
        script.mangle(&mut body);
        let (declared, position) = ((kind as u8 + 1) ^ other_kind, counts[kind] ^ u64::from(shift));
        let mut record = forge::record(&header, declared, position, salt, &body);
        script.mangle(&mut record);
        file.extend(record);
        counts[kind] += 1;
        [&mut data_salts, &mut index_salts, &mut Vec::new()][kind].extend(salt);
        if declared == 1 {
            content.extend(body);
        }
    }
    read(&file, &options()).inspect(|found| assert!(content.starts_with(found))).is_some()
}

/// A journal whose HMAC holds, beside a file in mid-update.
pub fn journal(input: &[u8]) -> bool {
    let (mut script, header, id) = (Script(input), sound_header(), [6; 16]);
    let (flags, new_salt) = (script.byte(), [7; 16]);
    let old = forge::file(&header, [5; 16], CONTENT);
    let new = forge::file(&header, new_salt, &vec![8; 1 + 40 * usize::from(script.byte())]);
    let mut file = if flags & 1 == 0 { new.clone() } else { old.clone() };
    file[40..56].copy_from_slice(&script.spoil(id));
    script.mangle(&mut file);

    let [old_size, new_size, count, start, len] = [old.len(), new.len(), 1, 4096, old.len() - 4096]
        .map(|n| script.spoil((n as u64).to_le_bytes()));
    let fixed = [&b"\x89BSJ\r\n\x1a\n"[..], &id, &old_size, &new_size, &[5; 16], &new_salt, &count];
    let mut extents = [&start[..], &len, &old[4096..]].concat();
    let damage: [u8; 4] = script.bytes();
    script.mangle(&mut extents);
    let mut journal = [&fixed.concat()[..], &header, &header, &extents, script.0].concat();
    let mac = forge::mac("journal", &journal);
    journal.extend(mac);
    if flags & 2 != 0 {
        journal.resize(journal.len().next_multiple_of(4096), 0);
        journal.extend(forge::mac("commit", &mac));
    }
    Script(&damage).mangle(&mut journal);

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x");
    fs::write(&path, &file).unwrap();
    fs::write(path.with_extension("bestiary-journal"), journal).unwrap();
    let through_journal = bestiary::LocalFile::open(&path, &options())
        .and_then(|source| Ok(Reader::new(source, &options())?.version()));
    let Ok(version) = Editor::open(&path, &options()).map(|editor| editor.version()) else {
        assert!(fs::read(&path).unwrap() == file, "a failed recovery changed the file");
        return false;
    };
    let recovered = fs::read(&path).unwrap();
    assert_eq!(Reader::new(&recovered[..], &options()).unwrap().version(), version);
    // A salvage mends a rotted header before it reads the id, and so may see that the journal is another update's.
    if bestiary::inspect(&file[..]).is_ok() || file.get(40..56) == Some(&id) {
        assert_eq!(through_journal.unwrap(), version);
    }
    true
}

/// Files of keys, passphrases, recipients and identities. What they yield must work.
pub fn key_files(input: &[u8]) -> bool {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(input).unwrap();
    let key = Key::read_file(&file).inspect(|key| assert!(key.to_hex().parse::<Key>().is_ok()));
    let identities = Identity::read_file(&file).unwrap_or_default();
    let mut recipients = Recipient::read_file(&file).unwrap_or_default();
    recipients.extend(identities.iter().map(Identity::recipient));
    for recipient in &recipients {
        assert_eq!(&recipient.to_string().parse::<Recipient>().unwrap(), recipient);
        _ = bestiary::encrypt(CONTENT, Vec::new(), &options().credential(recipient.clone()));
    }
    Passphrase::read_file(&file).is_ok() | key.is_ok() | !recipients.is_empty()
}
