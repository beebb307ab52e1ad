//! A fault at every step of an update, and at every step of recovering from it.

use bestiary_disk::simulator::check_every_sync_is_needed;

use super::*;
use crate::Suite;
use crate::store::creating::open_or_create;
use crate::store::editor::Shared;
use crate::store::transaction::transact;

/// All that can be seen of a file: its slot count and its plaintext.
type Content = (usize, Vec<u8>);

/// What a reader that cannot write sees.
pub fn look(disk: &Disk, options: &Options) -> Result<Content> {
    let reader = reader(&disk.fork(None), options)?;
    let mut plaintext = Vec::new();
    reader.copy_to(.., &mut plaintext)?;
    Ok((reader.slots().len(), plaintext))
}

fn is_hot(disk: &Disk) -> bool {
    decrypted(&disk.file_bytes(), &options(1)).is_err()
}

/// Recovers, and checks that the file then stands without its journal.
pub fn recover(disk: &Disk, options: &Options) -> Content {
    let disk = disk.fork(None);
    let slots = edit(&disk, options).unwrap().shared().writer.reader.slots().len();
    (slots, decrypted(&disk.file_bytes(), options).unwrap())
}

/// Runs `change` on a file that key 1 opens before and after, with every fault at every step.
pub fn survives(file: &[u8], thorough: bool, change: impl Fn(Editor) -> Result<()>) {
    let (options, start) = (options(1), Disk::holding(file));
    let whole = start.fork(None);
    change(edit(&whole, &options).unwrap()).unwrap();
    let (old, new) = (look(&start, &options).unwrap(), look(&whole, &options).unwrap());
    assert!(old != new);

    let (mut olds, mut news) = (0, 0);
    let faults: &[Fault] =
        if thorough { &[Fault::Error, Fault::Full, Fault::Kill] } else { &[Fault::Kill] };
    let work = |disk: &Disk| edit(disk, &options).and_then(&change);
    let runs = |&fault| start.at_each_step(fault, work).map(move |run| (fault, run));
    for (fault, (step, disk, result)) in faults.iter().flat_map(runs) {
        // A failure that the process survives is undone at once. Only a rename cannot be.
        if fault != Fault::Kill
            && result.as_ref().is_err_and(|error| !error.to_string().contains("is in place"))
        {
            assert!(
                disk.file_bytes() == file && disk.journal_bytes().is_none(),
                "{fault:?} at {step}"
            );
        }
        let cuts = if !thorough {
            0
        } else if fault == Fault::Kill {
            FIXED_CUTS + 3
        } else {
            3
        };
        for (i, disk) in disk.aftermaths(cuts).enumerate() {
            let place = format!("{fault:?} at {step}, aftermath {i}");
            let seen = look(&disk, &options).expect(&place);
            assert!(seen == new || (seen == old && result.is_err()), "{place}");
            assert!(recover(&disk, &options) == seen, "{place}");
            *(if seen == old { &mut olds } else { &mut news }) += 1;

            // The next process recovers and starts an update of its own, and is cut down too.
            if thorough
                && fault == Fault::Kill
                && [0, 3, 10].contains(&i)
                && disk.journal_bytes().is_some()
            {
                let next = |disk: &Disk| {
                    edit(disk, &options).and_then(|editor| {
                        let Shared { mut writer, mut pending } = editor.into_shared();
                        let file = writer.reader.file.clone();
                        transact(&mut writer, &mut pending, file)
                    })
                };
                for (again, disk, result) in disk.at_each_step(Fault::Kill, next) {
                    let started_its_own =
                        result.is_ok() || (disk.journal_bytes().is_none() && !is_hot(&disk));
                    for disk in disk.aftermaths(10) {
                        let content = recover(&disk, &options);
                        assert!(content == old || content == new, "{place}, then at {again}");
                    }
                    if started_its_own {
                        break;
                    }
                }
            }
        }
    }
    assert!(olds > 0 && news > 0);
}

pub fn file(len: usize) -> Vec<u8> {
    encrypted(
        &pattern(len),
        &options(1).credential(Key::from_bytes(&[2; 32]).unwrap()).suite(Suite::Pi),
    )
}

pub fn committing(change: impl Fn(&mut Editor) -> Result<()>) -> impl Fn(Editor) -> Result<()> {
    move |mut editor| change(&mut editor).and_then(|()| editor.commit().map(drop))
}

pub fn keys(range: std::ops::Range<u8>) -> Vec<Credential> {
    range.map(|byte| Key::from_bytes(&[byte; 32]).unwrap().into()).collect()
}

#[test]
fn an_overwrite() {
    survives(&file(2 * DATA + 9), true, committing(|editor| write_at(editor, DATA + 5, b"new")));
}

#[test]
fn an_append_through_the_temporary_file() {
    survives(
        &file(100),
        true,
        committing(|editor| {
            editor.exclusive().pending.in_memory = 1;
            write_at(editor, DATA + 7, &pattern(DATA))
        }),
    );
}

#[test]
fn a_truncation() {
    survives(&file(DATA + 9000), true, committing(|editor| editor.set_len(5000)));
    survives(&file(9000), true, committing(|editor| editor.set_len(0)));
}

#[test]
fn growing_and_shrinking_across_a_segment() {
    survives(
        &file(SEGMENT_LEN - 5),
        false,
        committing(|editor| editor.set_len(SEGMENT_LEN as u64 + 5)),
    );
    survives(
        &file(SEGMENT_LEN + 5),
        false,
        committing(|editor| editor.set_len(SEGMENT_LEN as u64 - 5)),
    );
}

#[test]
fn a_change_of_keys() {
    survives(&file(0), true, |editor| add_slots(editor, &keys(3..4)));
    survives(&file(9000), true, |editor| without_slot(editor.into_shared().writer, 1).map(drop));
    // The header outgrows its sector and the file is copied; then a header of two sectors changes.
    survives(&file(9000), true, |editor| add_slots(editor, &keys(3..60)));
    let wide = encrypted(b"x", &keys(2..60).into_iter().fold(options(1), Options::credential));
    survives(&wide, true, |editor| without_slot(editor.into_shared().writer, 1).map(drop));
    survives(&file(9000), true, reencrypt);
}

#[test]
fn a_file_that_is_missing_or_has_no_bytes_is_there_for_good_once_it_is_open() {
    for start in [Disk::default(), Disk::plain(), Disk::holding(b"")] {
        for (step, disk, opened) in
            start.at_each_step(Fault::Kill, |disk| open_or_create(&disk.place(), &options(1)))
        {
            assert!(opened.is_ok() || disk.has_met_fault());
            for disk in disk.aftermaths(FIXED_CUTS).filter(|_| opened.is_ok()) {
                assert_eq!(look(&disk, &options(1)).unwrap(), (1, Vec::new()), "{step}");
            }
        }
    }
}

#[test]
fn an_editor_goes_on_when_its_folder_is_renamed() {
    let disk = Disk::default().with("a/file", &file(3));
    let mut editor = open_editor(&disk.root().at("a/file".as_ref()).unwrap(), &options(1)).unwrap();
    editor.write_at(0, b"n").and_then(|()| editor.sync()).unwrap();
    disk.root().join("a").rename(&disk.root().join("b"), false).unwrap();
    editor.write_at(1, b"ew").and_then(|()| editor.commit()).unwrap();
    assert_eq!(decrypted(&disk.read("b/file").unwrap(), &options(1)).unwrap(), b"new");
}

#[test]
fn an_id_whose_sync_has_failed_is_cleared_and_no_record_is_written() {
    let (start, options) = (Disk::holding(&file(9000)), options(1));
    let change = committing(|editor| editor.write_at(10, b"new"));
    let runs = start.at_each_step(Fault::Error, |disk| edit(disk, &options).and_then(&change));
    // The file, the journal and its folder have had a sync each, and then the zeros. An undo takes more.
    let cleared = Vec::from_iter(runs.filter(|(_, disk, _)| disk.counts().syncs == 4));
    assert!(!cleared.is_empty());
    for (step, disk, _) in cleared {
        let is_old = |disk: Disk| disk.file_bytes() == start.file_bytes();
        assert!(disk.aftermaths(FIXED_CUTS).all(is_old), "{step}");
    }
}

#[test]
fn a_recovery_that_has_failed_can_be_run_again_and_cut_short() {
    let (start, options) = (Disk::holding(&file(9000)), options(1));
    let change = committing(|editor| editor.write_at(10, b"new"));
    let open = |disk: &Disk| edit(disk, &options).is_ok();
    let runs = start.at_each_step(Fault::Kill, |disk| edit(disk, &options).and_then(&change));
    let has_id = |disk: &Disk| disk.file_bytes()[40..56].iter().all(|&byte| byte != 0);
    let killed = runs.map(|(_, disk, _)| disk).find(has_id).unwrap().after_power_cut(1);
    assert!(has_id(&killed));
    for (step, disk, _) in killed.at_each_step(Fault::Error, open) {
        for (again, disk, _) in disk.at_each_step(Fault::Kill, open) {
            for disk in disk.aftermaths(FIXED_CUTS) {
                assert!(recover(&disk, &options).1.len() == 9000, "{step}, then {again}");
            }
        }
    }
}

#[test]
fn every_sync_is_needed() {
    let tests: [fn(); 6] = [
        an_id_whose_sync_has_failed_is_cleared_and_no_record_is_written,
        super::repairs::the_recovery_from_a_killed_repair_can_be_cut_short_too,
        a_file_that_is_missing_or_has_no_bytes_is_there_for_good_once_it_is_open,
        || survives(&file(9000), true, committing(|editor| editor.set_len(5000))),
        || {
            survives(&file(9000), true, |editor| {
                without_slot(editor.into_shared().writer, 1).map(drop)
            })
        },
        super::log_crashes::a_short_life,
    ];
    check_every_sync_is_needed("file", &["set_id(", "clear_id("], &tests);
}
