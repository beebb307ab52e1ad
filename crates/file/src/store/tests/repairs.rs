//! A fault at every step of a repair.

use super::crashes::{file, look};
use super::*;

#[test]
fn a_repair_that_is_cut_short_can_be_finished() {
    let (sound, options) = (file(5000), options(1));
    let repair = |disk: &Disk| repair_at(&disk.place(), &options, false);
    let root = sound.len() - 61;
    // The magic, the version, the transaction id, a slot, and then a data record's salt, the index and
    // the root's salt, each of which shares its sector with data.
    for at in [0, 8, 41, 70, 4096 + 9, root - 20, root + 5] {
        let mut rotted = sound.clone();
        rotted[at] ^= 2;
        let whole = Disk::holding(&rotted);
        assert_eq!(repair(&whole).unwrap().mended.len(), 1);
        let (start, mut changed) = (Disk::holding(&rotted), 0);
        let runs = |fault| {
            start.at_each_step(fault, |disk| repair(disk).is_ok()).map(move |run| (fault, run))
        };
        for (fault, (step, disk, is_done)) in [Fault::Kill, Fault::Error].into_iter().flat_map(runs)
        {
            for (i, disk) in disk.aftermaths(13).enumerate() {
                let place = format!("byte {at}, {fault:?} at {step}, aftermath {i}");
                if disk.file_bytes() == rotted && disk.journal_bytes().is_none() {
                    assert!(!is_done, "{place}");
                    continue;
                }
                changed += 1;
                assert!(repair(&disk).expect(&place).report.is_intact(), "{place}");
                assert!(disk.file_bytes() == sound, "{place}");
            }
        }
        assert!(changed > 0);
    }
}

#[test]
pub fn the_recovery_from_a_killed_repair_can_be_cut_short_too() {
    let (sound, options) = (file(5000), options(1));
    let mut rotted = sound.clone();
    rotted[70] ^= 2;
    let repair = |disk: &Disk| repair_at(&disk.place(), &options, false);
    for (step, disk, _) in Disk::holding(&rotted).at_each_step(Fault::Kill, repair) {
        for (again, disk, _) in disk.at_each_step(Fault::Kill, |disk| edit(disk, &options).is_ok())
        {
            for disk in disk.aftermaths(FIXED_CUTS + 10) {
                assert!(
                    repair(&disk).is_ok() && disk.file_bytes() == sound,
                    "{step}, then {again}"
                );
            }
        }
    }
}

#[test]
fn a_repair_under_a_log_that_is_cut_short_can_be_finished() {
    let (options, disk) = (options(1), Disk::holding(&file(5000)));
    let editor = edit(&disk, &options).unwrap();
    editor.write_at(10, b"synced").and_then(|()| editor.sync()).unwrap();
    let (logged, mut rotted) = (disk.after_power_cut(0), disk.file_bytes());
    let content = look(&logged, &options).unwrap().1;
    rotted[4096 + 9] ^= 2;
    let start = logged.with(disk.place().name, &rotted);
    let repair = |disk: &Disk| repair_at(&disk.place(), &options, false);
    for (step, disk, _) in start.at_each_step(Fault::Kill, repair) {
        for disk in disk.aftermaths(FIXED_CUTS) {
            assert!(repair(&disk).unwrap().report.is_intact(), "{step}");
            assert!(decrypted(&disk.file_bytes(), &options).unwrap() == content, "{step}");
        }
    }
}

#[test]
fn a_repair_that_is_run_again_rests_on_no_sync_that_has_failed() {
    let (sound, options) = (file(5000), options(1));
    let mut rotted = sound.clone();
    rotted[4096 + 9] ^= 2;
    let repair = |disk: &Disk| repair_at(&disk.place(), &options, false);
    for (step, disk, _) in Disk::holding(&rotted).at_each_step(Fault::Error, repair) {
        // Only the failures that come before the record has been written, and leave a journal.
        if disk.journal_bytes().is_none() || disk.file_bytes()[4096..] != rotted[4096..] {
            continue;
        }
        for (again, disk, _) in disk.at_each_step(Fault::Kill, repair) {
            for disk in disk.aftermaths(FIXED_CUTS) {
                assert!(
                    repair(&disk).is_ok() && disk.file_bytes() == sound,
                    "{step}, then {again}"
                );
            }
        }
    }
}
