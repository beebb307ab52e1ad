//! A fault at every step of logging, of a checkpoint, and of recovering from either.

use super::crashes::{committing, file, look, recover};
use super::*;
use crate::side::log::{Preamble, is_blank};

type Change = fn(&mut Editor) -> Result<()>;

/// What a file holds before each of `changes`, and after the last.
fn contents(start: &Disk, changes: &[Change]) -> Vec<Vec<u8>> {
    let disk = start.fork(None);
    let mut contents = vec![look(&disk, &options(1)).unwrap().1];
    for change in changes {
        committing(change)(edit(&disk, &options(1)).unwrap()).unwrap();
        contents.push(look(&disk, &options(1)).unwrap().1);
    }
    contents
}

/// Makes and syncs each change until one fails, drops the editor, and returns how many did not fail.
fn live(disk: &Disk, changes: &[Change]) -> usize {
    let Ok(mut editor) = edit(disk, &options(1)) else { return 0 };
    let mut synced = |change: &&Change| change(&mut editor).and_then(|()| editor.sync()).is_ok();
    changes.iter().take_while(&mut synced).count()
}

/// Lives through `changes` with each of `faults` at every step. No change that was synced may be lost, and
/// no other may be there in part.
fn survives(start: &Disk, faults: &[Fault], changes: &[Change], and_again: bool) {
    let (options, contents, whole) = (options(1), contents(start, changes), start.fork(None));
    assert_eq!(live(&whole, changes), changes.len());
    assert!(whole.log_bytes().is_none() && whole.journal_bytes().is_none());
    let mut seen_any = vec![false; contents.len()];
    let runs =
        |&fault| start.at_each_step(fault, |disk| live(disk, changes)).map(move |run| (fault, run));
    for (fault, (step, disk, synced)) in faults.iter().flat_map(runs) {
        for (i, disk) in disk.aftermaths(FIXED_CUTS + 3).enumerate() {
            let place = format!("{fault:?} at {step}, aftermath {i}");
            let seen = look(&disk, &options).expect(&place);
            let which = contents.iter().position(|content| *content == seen.1).expect(&place);
            assert!(which == synced || which == synced + 1, "{place}");
            assert!(recover(&disk, &options) == seen, "{place}");
            seen_any[which] = true;
            if fault == Fault::Kill && disk.file_bytes()[40..56] == [0; 16] {
                // Without a whole preamble, nothing says where the frames would start.
                let log = disk.log_bytes().filter(|log| Preamble::read(log).unwrap().is_some());
                let has_frames = log.is_some_and(|log| !is_blank(&log).unwrap());
                assert!(!has_frames, "{place}");
            }
            if and_again && fault == Fault::Kill && [0, 3].contains(&i) {
                survives_again(&disk, &contents[synced..=which], &place);
            }
        }
    }
    assert!(seen_any.iter().all(|&seen| seen));
}

/// The next process recovers, and is cut down too. Once it has opened the file, the last of `allowed` is
/// all that may be found.
fn survives_again(start: &Disk, allowed: &[Vec<u8>], place: &str) {
    // What it has shown must last even if it has no room for a checkpoint.
    let full = start.fork(None);
    full.set_free_space(0);
    drop(edit(&full, &options(1)).unwrap());
    for disk in full.aftermaths(3).filter(|_| start.file_bytes()[40..56] != [0; 16]) {
        assert!(look(&disk, &options(1)).expect(place).1 == allowed[allowed.len() - 1], "{place}");
    }
    for (step, disk, is_open) in
        start.at_each_step(Fault::Kill, |disk| edit(disk, &options(1)).is_ok())
    {
        let is_promised = is_open && !disk.has_met_fault() && start.file_bytes()[40..56] != [0; 16];
        for (i, disk) in disk.aftermaths(FIXED_CUTS).enumerate() {
            let place = format!("{place}, then at {step}, aftermath {i}");
            let found = look(&disk, &options(1)).expect(&place).1;
            let allowed = if is_promised { &allowed[allowed.len() - 1..] } else { allowed };
            assert!(allowed.contains(&found), "{place}");
        }
    }
}

const EVERY_FAULT: [Fault; 3] = [Fault::Error, Fault::Full, Fault::Kill];

/// The shortest history that needs every sync of a log.
pub fn a_short_life() {
    let changes: [Change; 1] = [|editor| editor.write_at(8, b"new")];
    survives(&Disk::holding(&file(9)), &[Fault::Kill], &changes, true);
}

#[test]
fn overwrites_and_appends() {
    let changes: [Change; 3] = [
        |editor| editor.write_at(DATA as u64 - 2, b"across"),
        |editor| editor.write_at(editor.len(), &[7; 9000]),
        |editor| editor.write_at(5, b"a").and_then(|()| editor.write_at(DATA as u64, b"b")),
    ];
    survives(&Disk::holding(&file(DATA + 100)), &EVERY_FAULT, &changes, false);
}

#[test]
fn a_cut_and_a_gap() {
    let changes: [Change; 2] = [|editor| editor.set_len(100), |editor| editor.write_at(5000, b"x")];
    survives(&Disk::holding(&file(9000)), &EVERY_FAULT, &changes, true);
}

#[test]
fn a_commit_and_a_second_log() {
    let changes: [Change; 3] = [
        |editor| editor.write_at(0, b"logged"),
        |editor| editor.write_at(20, b"committed").and_then(|()| editor.commit().map(drop)),
        |editor| editor.write_at(40, b"logged again"),
    ];
    survives(&Disk::holding(&file(9)), &EVERY_FAULT, &changes, false);
}

#[test]
fn a_header_of_two_sectors() {
    let keys = super::crashes::keys(2..60).into_iter().fold(options(1), Options::credential);
    let changes: [Change; 1] = [|editor| editor.write_at(0, b"y")];
    survives(&Disk::holding(&encrypted(b"x", &keys)), &[Fault::Kill], &changes, false);
}

#[test]
fn a_failure_can_be_tried_again_or_rolled_back() {
    let start = Disk::holding(&file(9000));
    let changed = |writes: &[(usize, u8)]| {
        let mut content = pattern(9000);
        writes.iter().for_each(|&(at, byte)| content[at] = byte);
        content
    };
    for (commits, keeps) in [(false, false), (false, true), (true, false), (true, true)] {
        for step in 1.. {
            let disk = start.fork(None);
            let mut editor = edit(&disk, &options(1)).unwrap();
            editor.write_at(1, &[0xf1]).and_then(|()| editor.sync()).unwrap();
            editor.write_at(2, &[0xf2]).unwrap();
            disk.arm(Some((step, Fault::Error)));
            let result = if commits { editor.commit().map(drop) } else { editor.sync() };
            if !disk.has_met_fault() {
                break;
            }
            disk.arm(None);
            assert_eq!(editor.write_at(3, &[0xf3]).is_ok(), result.is_ok());
            if keeps { editor.resume() } else { editor.rollback() }.unwrap();
            editor.write_at(3, &[0xf3]).and_then(|()| editor.sync()).unwrap();
            let expected = match keeps || result.is_ok() {
                true => changed(&[(1, 0xf1), (2, 0xf2), (3, 0xf3)]),
                false => changed(&[(1, 0xf1), (3, 0xf3)]),
            };
            for disk in disk.aftermaths(FIXED_CUTS) {
                assert!(recover(&disk, &options(1)).1 == expected, "{commits} {keeps} {step}");
            }
        }
    }
}

#[test]
fn a_repair_under_a_log_that_is_cut_short_can_be_finished() {
    let (file, log) = super::logs::logged(&file(5000), &[&|editor| editor.write_at(0, b"new")]);
    let expected = [&b"new"[..], &pattern(5000)[3..]].concat();
    let repair = |disk: &Disk| repair_at(&disk.place(), &options(1), false);
    // The magic, a slot, a data record's salt and the index.
    for at in [0, 70, 4096 + 9, file.len() - 81] {
        let mut rotted = file.clone();
        rotted[at] ^= 2;
        let start = super::logs::with_log(&rotted, &log);
        for (step, disk, _) in start.at_each_step(Fault::Kill, repair) {
            // Until something is written, there is nothing to go wrong.
            let cuts = if disk.counts().writes == start.counts().writes { 0 } else { FIXED_CUTS };
            for (i, disk) in disk.aftermaths(cuts).enumerate() {
                let place = format!("byte {at}, step {step}, aftermath {i}");
                // Beside rot, a half-written journal looks like one that is needed, and the user must move it.
                let finished = repair(&disk).or_else(|error| {
                    assert!(error.to_string().contains("if that journal is moved away"), "{place}");
                    assert!(disk.file_bytes() == rotted, "{place}");
                    disk.root().join(JOURNAL).remove().unwrap();
                    repair(&disk)
                });
                assert!(finished.expect(&place).report.is_intact(), "{place}");
                assert!(decrypted(&disk.file_bytes(), &options(1)).unwrap() == expected, "{place}");
            }
        }
    }
}
