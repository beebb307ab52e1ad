//! Journals that are stale, foreign or damaged, or all that is left of a sector.

use super::crashes::{committing, file, keys, look, recover};
use super::*;
use crate::ErrorKind;

/// The file and the journal that a kill leaves at each step at which there is a journal.
fn kills(file: &[u8], change: impl Fn(Editor) -> Result<()>) -> Vec<Disk> {
    let start = Disk::holding(file);
    let runs = start.at_each_step(Fault::Kill, |disk| edit(disk, &options(1)).and_then(&change));
    runs.map(|(_, disk, _)| disk).filter(|disk| disk.journal_bytes().is_some()).collect()
}

fn both_files(disk: &Disk) -> (Vec<u8>, Vec<u8>) {
    (disk.file_bytes(), disk.journal_bytes().unwrap())
}

/// The file and the journal at the last moment before the commit mark is begun.
fn interrupted(file: &[u8], change: impl Fn(Editor) -> Result<()>) -> (Vec<u8>, Vec<u8>) {
    let states = Vec::from_iter(kills(file, change).iter().map(both_files));
    let unmarked = &states.iter().find(|(file, _)| file[40..56] != [0; 16]).unwrap().1;
    // Each kill is of a run with its own salts, so only the journals' lengths can be compared.
    states.iter().rfind(|(_, journal)| journal.len() == unmarked.len()).unwrap().clone()
}

/// The file and the journal of an update that has done everything but remove that.
fn outlived(file: &[u8], change: impl Fn(Editor) -> Result<()>) -> (Vec<u8>, Vec<u8>) {
    both_files(kills(file, change).last().unwrap())
}

fn rotted(file: &[u8]) -> Vec<u8> {
    let mut rotted = file.to_vec();
    rotted[2000] ^= 1;
    rotted
}

#[test]
fn a_journal_that_outlives_its_update_never_undoes_it() {
    let (new, journal) = outlived(&file(2), committing(|editor| write_at(editor, 0, b"new")));
    let disk = Disk::with_journal(&rotted(&new), &journal);
    assert_eq!(recover(&disk, &options(1)), (2, b"new".to_vec()));

    let (new, journal) =
        outlived(&file(2), |editor| without_slot(editor.into_shared().writer, 1).map(drop));
    let disk = Disk::with_journal(&rotted(&new), &journal);
    assert_eq!(edit(&disk, &options(2)).unwrap_err().kind(), ErrorKind::WrongKey);
    assert_eq!(recover(&disk, &options(1)), (1, pattern(2)));
}

#[test]
fn a_sector_that_a_power_cut_left_unreadable_comes_back_from_the_journal() {
    let (hot, journal) = interrupted(&file(9), committing(|editor| write_at(editor, 0, b"new")));
    for bad_byte in [100, hot.len() as u64 - 1] {
        let disk = Disk::with_journal(&hot, &journal);
        disk.spoil_byte(FILE, bad_byte);
        assert_eq!(look(&disk, &options(1)).unwrap(), (2, pattern(9)));
        assert_eq!(recover(&disk, &options(1)), (2, pattern(9)));
    }
}

#[test]
fn a_journal_is_kept_unless_the_file_has_all_that_it_could_give() {
    let (old, change) = (file(9), committing(|editor| write_at(editor, 0, b"new")));
    let ((_, unmarked), (new, marked)) = (interrupted(&old, &change), outlived(&old, &change));
    for (file, journal, kept) in
        [(&old, &unmarked, 0), (&new, &marked, 0), (&old, &marked, 1), (&file(9), &unmarked, 1)]
    {
        let disk = Disk::with_journal(file, journal);
        change(edit(&disk, &options(1)).unwrap()).unwrap();
        assert_eq!(disk.set_aside(SideFile::Journal), kept);
    }
}

#[test]
fn a_journal_overwrites_no_later_version_and_no_newer_format() {
    // The old root is not among this journal's extents.
    let first = file(3 * DATA);
    let (hot, journal) = interrupted(&first, committing(|editor| editor.set_len(10)));
    let (later, _) = outlived(&first, committing(|editor| write_at(editor, 0, b"new")));
    let mut newer = hot.clone();
    newer[8] = 2;
    // Nor is the journal of a file under another key a reason to blame the key.
    let other = encrypted(&pattern(3 * DATA), &options(9));
    for (file, key, kind) in [
        (rotted(&later), 1, ErrorKind::Damaged),
        (newer, 1, ErrorKind::Unsupported),
        (rotted(&other), 9, ErrorKind::Damaged),
    ] {
        let disk = Disk::with_journal(&file, &journal);
        assert_eq!(edit(&disk, &options(key)).unwrap_err().kind(), kind);
        assert!(disk.file_bytes() == file);
    }
}

#[test]
fn in_an_interrupted_change_of_keys_the_old_keys_count() {
    let (file, journal) =
        interrupted(&file(10), |editor| without_slot(editor.into_shared().writer, 1).map(drop));
    assert_eq!(look(&Disk::with_journal(&file, &journal), &options(2)).unwrap(), (2, pattern(10)));
    let (file, journal) = interrupted(&self::file(10), |editor| add_slots(editor, &keys(3..4)));
    assert_eq!(
        look(&Disk::with_journal(&file, &journal), &options(3)).unwrap_err().kind(),
        ErrorKind::WrongKey
    );
}

#[test]
fn a_stale_foreign_or_damaged_journal_changes_nothing() {
    let (options, change) = (options(1), committing(|editor| write_at(editor, 0, b"new")));
    let first = file(100);
    let (hot, journal) = interrupted(&first, &change);
    let (_, foreign) = interrupted(&file(100), &change);
    let disk = Disk::holding(&first);
    (0..2).for_each(|_| change(edit(&disk, &options).unwrap()).unwrap());
    let later = disk.file_bytes();

    for journal in [&journal, &foreign, &journal[..100], &b"noise"[..], &[]] {
        let disk = Disk::with_journal(&later, journal);
        let mut editor = edit(&disk, &options).unwrap();
        assert!(disk.file_bytes() == later);
        editor.set_len(3).and_then(|()| editor.commit()).unwrap();
        assert_eq!(decrypted(&disk.file_bytes(), &options).unwrap(), b"new");
    }

    let refused = |file: &[u8], journal: &[u8]| {
        let disk = Disk::with_journal(file, journal);
        let kind = edit(&disk, &options).unwrap_err().kind();
        assert!(disk.file_bytes() == file && disk.journal_bytes().unwrap() == journal);
        kind
    };
    assert_eq!(edit(&Disk::holding(&hot), &options).unwrap_err().kind(), ErrorKind::Interrupted);
    assert_eq!(refused(&hot, &foreign), ErrorKind::Interrupted);
    for at in 0..journal.len() {
        let mut damaged = journal.clone();
        damaged[at] ^= 0x40;
        assert_eq!(refused(&hot, &damaged), ErrorKind::Interrupted, "byte {at}");
        assert_eq!(refused(&hot, &journal[..at]), ErrorKind::Interrupted, "{at} bytes");
    }
    // A header that looks torn is not enough: the rest must be this journal's file.
    assert_eq!(refused(&rotted(&later), &journal), ErrorKind::Damaged);
    assert_eq!(refused(&pattern(20_000), &journal), ErrorKind::NotBestiary);
}

#[test]
fn a_journal_is_refused_unless_both_of_its_headers_are_the_file_s_own() {
    use hmac::Mac;
    let (old, options) = (file(9), options(1));
    let (hot, journal) = interrupted(&old, committing(|editor| write_at(editor, 0, b"new")));
    let keys =
        edit(&Disk::holding(&old), &options).unwrap().shared().writer.reader.file.keys.clone();
    for (header, is_own) in [(&old, true), (&file(9), false)] {
        for at in [80, 80 + 4096] {
            let mut journal = journal[..journal.len() - 32].to_vec();
            journal[at..][..4096].copy_from_slice(&header[..4096]);
            journal.extend(keys.journal_mac().chain_update(&journal).finalize().into_bytes());
            assert_eq!(look(&Disk::with_journal(&hot, &journal), &options).is_ok(), is_own);
        }
    }
}

#[test]
fn a_last_sector_that_the_cut_tore_comes_back_only_from_a_sound_copy() {
    let states = Vec::from_iter(
        kills(&file(9000), committing(|editor| editor.set_len(5000))).iter().map(both_files),
    );
    let (cut, journal) = states.iter().rfind(|(file, _)| !file[40..56].contains(&0)).unwrap();
    let mut torn = cut.clone();
    torn[8192..].fill(0xa5);
    assert_eq!(look(&Disk::with_journal(&torn, journal), &options(1)).unwrap(), (2, pattern(5000)));
    assert_eq!(recover(&Disk::with_journal(&torn, journal), &options(1)), (2, pattern(5000)));

    // A damaged copy is passed over, as is its absence from the journal of an earlier release.
    let mut damaged = journal.clone();
    damaged[journal.len() - 100] ^= 1;
    for journal in [&damaged[..], &journal[..journal.len() / 4096 * 4096 - 4096 + 32]] {
        assert_eq!(recover(&Disk::with_journal(cut, journal), &options(1)), (2, pattern(5000)));
        assert_eq!(
            edit(&Disk::with_journal(&torn, journal), &options(1)).unwrap_err().kind(),
            ErrorKind::Interrupted
        );
    }
}

#[test]
fn a_committed_cut_is_not_applied_to_a_backup_of_the_file() {
    let (old, options) = (file(3 * DATA), options(1));
    for len in [5000, DATA as u64] {
        let cut = committing(|editor| editor.set_len(len));
        let states = Vec::from_iter(kills(&old, &cut).iter().map(both_files));
        let (hot, marked) = states.iter().rfind(|(file, _)| !file[40..56].contains(&0)).unwrap();
        // A copy that was taken when only the id had been written.
        let early = [&hot[..4096], &old[4096..]].concat();
        let mut early_and_rotted = early.clone();
        early_and_rotted[hot.len() - 1] ^= 1;
        let disk = Disk::with_journal(&early_and_rotted, marked);
        assert!(edit(&disk, &options).is_err() && disk.file_bytes() == early_and_rotted);
        for backup in [rotted(&old), early] {
            let disk = Disk::with_journal(&backup, marked);
            assert!(edit(&disk, &options).is_err() && disk.file_bytes() == backup);
            repair_at(&disk.place(), &options, false).unwrap();
            assert!(disk.file_bytes() == old);
        }
    }
}

#[test]
fn a_repair_uses_the_journal_whichever_byte_of_the_header_has_rotted_but_its_id() {
    let (old, options) = (file(9), options(1));
    let (hot, journal) = interrupted(&old, committing(|editor| write_at(editor, 0, b"new")));
    // The worst moment: the old root has been overwritten, and the new one is not there yet.
    let rootless = [&hot[..4096], &vec![0xa5; hot.len() - 4096]].concat();
    for at in [0, 8, 9, 16, 40, 55, 100] {
        let mut rotted = rootless.clone();
        rotted[at] ^= 2;
        let disk = Disk::with_journal(&rotted, &journal);
        let repair = repair_at(&disk.place(), &options, false);
        if (40..56).contains(&at) && rotted[at] != 0 {
            assert!(repair.is_err() && both_files(&disk) == (rotted, journal.clone()), "{at}");
            continue;
        }
        assert!(
            disk.file_bytes() == old && repair.unwrap().mended[0].contains("from the journal"),
            "{at}"
        );
    }
    let mut half_written = hot;
    half_written[4096 + 25] ^= 1;
    let disk = Disk::with_journal(&half_written, &journal[..100]);
    let error = repair_at(&disk.place(), &options, false).unwrap_err();
    assert!(
        error.to_string().contains("the journal beside it is damaged") && error.hint().is_none()
    );
}

#[test]
fn mending_the_root_s_salt_removes_a_stale_journal() {
    let (mut new, journal) = outlived(&file(2), committing(|editor| write_at(editor, 0, b"new")));
    let salt_at = new.len() - 50;
    new[salt_at] ^= 1;
    let disk = Disk::with_journal(&new, &journal);
    assert_eq!(repair_at(&disk.place(), &options(1), false).unwrap().mended.len(), 1);
    assert!(disk.journal_bytes().is_none() && disk.set_aside(SideFile::Journal) == 0);
}

#[test]
fn a_repair_undoes_no_finished_update_and_overwrites_no_newer_format() {
    use sha2::{Digest, Sha256};
    let (old, change) = (file(9), committing(|editor| write_at(editor, 0, b"new")));
    let (hot, unmarked) = interrupted(&old, &change);
    let finished = [&old[..4096], &hot[4096..]].concat();
    let repaired = |file: &[u8], options: &Options| {
        let disk = Disk::with_journal(file, &unmarked);
        (repair_at(&disk.place(), options, false).map(|repair| repair.version), disk.file_bytes())
    };
    let version = crate::Reader::new(&finished, &options(1)).unwrap().version();
    // The journal's own byte in the id would look like a torn write, so that gets another.
    for (at, byte) in [(8, 3), (45, unmarked[8 + 5] % 255 + 1), (2000, 1)] {
        let mut rotted = finished.clone();
        rotted[at] = byte;
        let (result, after) = repaired(&rotted, &options(1));
        assert!(result.unwrap() == version && after == finished, "{at}");
    }

    let mut without_checksum = finished.clone();
    without_checksum[4064..4096].fill(0);
    assert!(repaired(&without_checksum, &options(1)).1 == finished);

    let (disk, pinned) =
        (Disk::with_journal(&without_checksum, &unmarked), options(1).expect_version(version));
    assert!(edit(&disk, &pinned).is_err() && disk.file_bytes() == without_checksum);
    let (result, after) = repaired(&hot, &pinned);
    assert!(result.unwrap_err().kind() == ErrorKind::WrongVersion && after == hot);

    let mut newer = finished;
    newer[8] = 2;
    let checksum =
        Sha256::new_with_prefix(b"bestiary v1 header checksum\0").chain_update(&newer[..4064]);
    newer[4064..4096].copy_from_slice(&checksum.finalize());
    let (result, after) = repaired(&newer, &options(1));
    assert!(result.unwrap_err().kind() == ErrorKind::Unsupported && after == newer);
}

#[test]
fn a_journal_that_does_not_fit_has_no_say_in_who_may_repair() {
    let old = file(9);
    let (_, marked) =
        outlived(&old, |editor| without_slot(editor.into_shared().writer, 1).map(drop));
    let mut backup = old.clone();
    backup[4095] ^= 1;
    backup[4094] ^= 1;
    let disk = Disk::with_journal(&backup, &marked);
    repair_at(&disk.place(), &options(2), false).unwrap();
    assert!(disk.file_bytes() == old);
}

#[test]
fn a_repair_does_without_an_unreadable_journal_only_if_the_header_shows_no_id() {
    let old = file(9);
    let (hot, journal) = interrupted(&old, committing(|editor| write_at(editor, 0, b"new")));
    let mut rotted = old.clone();
    rotted[45] = 1;
    let torn = [&[0; 512], &hot[512..]].concat();
    for (file, after) in
        [(&self::rotted(&old), &old), (&rotted, &rotted), (&hot, &hot), (&torn, &torn)]
    {
        let disk = Disk::with_journal(file, &journal);
        disk.deny(JOURNAL);
        let result = repair_at(&disk.place(), &options(1), false);
        assert_eq!(
            result.err().map(|error| error.kind()),
            (file == after).then_some(ErrorKind::Io)
        );
        assert!(disk.file_bytes() == *after);
    }
}
