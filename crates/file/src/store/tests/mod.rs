//! Updates on a simulated disk.

mod crashes;
mod disk;
mod holes;
mod journals;
mod log_crashes;
mod logs;
mod model;
mod repairs;
mod verdicts;

use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::atomic::Ordering;

use bestiary_disk::names::SideFile;
use bestiary_testkit::pattern;

use self::disk::*;
use super::locking::{Intent, lock};
use super::opening::{open_editor, read_only};
use super::rekey::{encrypt_again, set_slots, successor, with_more_slots, without_slot};
use crate::format::layout::{DATA, SEGMENT};
use crate::repair::repair_at;
use crate::{Credential, Editor, EditorExt, Key, Options, Reader, Result};

const SEGMENT_LEN: usize = SEGMENT as usize * DATA;

/// On one thread, so that the steps of an update always come in the same order.
fn options(key: u8) -> Options {
    let key = Key::from_bytes(&[key; 32]).unwrap();
    Options::new().credential(key).threads(1).lock_timeout(Default::default())
}

fn encrypted(plaintext: &[u8], options: &Options) -> Vec<u8> {
    let mut file = Vec::new();
    crate::encrypt(plaintext, &mut file, options).unwrap();
    file
}

/// The whole file by a reader that knows nothing of journals, and checks every byte.
fn decrypted(file: &[u8], options: &Options) -> Result<Vec<u8>> {
    let mut plaintext = Vec::new();
    if crate::inspect(file).is_ok_and(|info| info.has_holes) {
        return Reader::new(file, options)?.copy_to(.., &mut plaintext).map(|_| plaintext);
    }
    crate::decrypt(file, &mut plaintext, options).map(|_| plaintext)
}

fn edit(disk: &Disk, options: &Options) -> Result<Editor> {
    open_editor(&disk.place(), options)
}

/// A reader that cannot write.
fn reader(disk: &Disk, options: &Options) -> Result<Reader> {
    Ok(read_only(&lock(&disk.place(), Intent::Read, options)?, options)?.0)
}

fn add_slots(editor: Editor, new: &[Credential]) -> Result<()> {
    let slots = with_more_slots(&editor.shared().writer.reader.file, &options(1), new)?;
    set_slots(editor.into_shared().writer, slots).map(drop)
}

/// Leaves key 1 as the only slot.
fn reencrypt(editor: Editor) -> Result<()> {
    let (file, _) = successor(
        &editor.shared().writer.reader.file,
        &options(1),
        crate::credential::Role::File,
        &options(1).keyring.credentials,
        true,
    )?;
    encrypt_again(editor.into_shared().writer, file).map(drop)
}

fn write_at(editor: &mut Editor, offset: usize, bytes: &[u8]) -> Result<()> {
    editor.seek(SeekFrom::Start(offset as u64))?;
    Ok(editor.write_all(bytes)?)
}

#[test]
fn sequential_small_reads_and_writes_cipher_each_record_once() {
    let (options, records) = (options(1), 300);
    let disk = Disk::holding(&encrypted(b"", &options));
    let mut editor = edit(&disk, &options).unwrap();
    let keys = editor.shared().writer.reader.file.keys.clone();
    pattern(records * DATA).chunks(4096).for_each(|piece| editor.write_all(piece).unwrap());
    editor.commit().unwrap();
    assert_eq!(keys.ciphered.swap(0, Ordering::Relaxed), records as u64);

    // From an odd offset, so that every sixteenth read straddles two records.
    editor.seek(SeekFrom::Start(100)).unwrap();
    while editor.read(&mut [0; 4096]).unwrap() > 0 {}
    assert_eq!(keys.ciphered.swap(0, Ordering::Relaxed), records as u64);

    // Overwriting in small pieces must open each record, once, and seal it, once.
    editor.rewind().unwrap();
    pattern(200 * DATA).chunks(4096).for_each(|piece| editor.write_all(piece).unwrap());
    editor.commit().unwrap();
    assert_eq!(keys.ciphered.swap(0, Ordering::Relaxed), 2 * 200);
}

#[test]
fn a_small_write_reads_its_records_once_and_rewrites_nothing_else() {
    let options = options(1);
    let before = encrypted(&pattern(SEGMENT_LEN + 3 * DATA), &options);
    let disk = Disk::holding(&before);
    let mut editor = edit(&disk, &options).unwrap();
    // The worst case: two records, in two segments.
    write_at(&mut editor, SEGMENT_LEN - 2048, &[1; 4096]).unwrap();
    assert!(disk.file_bytes() == before && disk.journal_bytes().is_none());
    editor.commit().unwrap();

    let (read, written) = (disk.counts().bytes_read, disk.counts().bytes_written);
    assert!(read < 2 * DATA + 8 * 4096, "{read}");
    assert!(read + written < 512 << 10, "{read} + {written}");
    let (layout, after) = (editor.shared().writer.reader.root.layout, disk.file_bytes());
    let rewritten = [layout.data(255..257), layout.index(1), layout.root()];
    assert!(
        (0..)
            .zip(before.iter().zip(&after))
            .all(|(at, (a, b))| a == b || rewritten.iter().any(|r| r.contains(&at)))
    );
}

#[test]
fn cutting_a_file_does_not_journal_what_is_cut() {
    let options = options(1);
    let disk = Disk::holding(&encrypted(&pattern(100 * DATA), &options));
    let mut editor = edit(&disk, &options).unwrap();
    editor.set_len(10).unwrap();
    editor.commit().unwrap();
    assert!(disk.counts().bytes_written < DATA);
    assert_eq!(decrypted(&disk.file_bytes(), &options).unwrap(), pattern(10));
}

#[test]
fn damaged_bytes_are_never_kept_but_can_be_replaced() {
    let options = options(1);
    let mut file = encrypted(&pattern(2 * DATA), &options);
    file[5000] ^= 1;
    let disk = Disk::holding(&file);
    let mut editor = edit(&disk, &options).unwrap();
    assert_eq!(write_at(&mut editor, 7, b"x").unwrap_err().kind(), crate::ErrorKind::Damaged);
    assert_eq!(editor.set_len(7).unwrap_err().kind(), crate::ErrorKind::Damaged);
    write_at(&mut editor, 0, &pattern(DATA)).unwrap();
    editor.commit().unwrap();
    assert_eq!(decrypted(&disk.file_bytes(), &options).unwrap(), pattern(2 * DATA));
}

#[test]
fn an_error_from_the_progress_hook_undoes_a_commit() {
    let stop =
        |done, _| if done > 20 * DATA as u64 { Err(std::io::Error::other("stop")) } else { Ok(()) };
    let (before, options) = (encrypted(b"old", &options(1)), options(1).progress(stop));
    let disk = Disk::holding(&before);
    let mut editor = edit(&disk, &options).unwrap();
    editor.set_len(1 << 40).unwrap();
    assert_eq!(editor.commit().unwrap_err().to_string(), "stop");
    assert!(disk.file_bytes() == before && disk.journal_bytes().is_none());
    assert!(editor.commit().is_err() && editor.write(b"x").is_err());
}

#[test]
fn growth_past_the_free_space_is_refused_before_anything_is_written() {
    let (before, options) = (encrypted(b"old", &options(1)), options(1));
    let disk = Disk::holding(&before);
    disk.set_free_space(3 * DATA as u64);
    let mut editor = edit(&disk, &options).unwrap();
    let is_refused =
        |result: Result<()>| result.unwrap_err().to_string().contains("has space for only");
    assert!(is_refused(editor.set_len(3 * DATA as u64)));
    assert!(is_refused(write_at(&mut editor, 3 * DATA, b"x")));
    editor.rewind().unwrap();
    assert!(is_refused(editor.check_room_to_write(3 * DATA as u64)));
    editor.set_len(2 * DATA as u64).unwrap();
    write_at(&mut editor, 2 * DATA, &pattern(DATA)).unwrap();
    assert!(is_refused(editor.commit().map(drop)));
    assert_eq!(disk.counts().bytes_written, 0);
}
