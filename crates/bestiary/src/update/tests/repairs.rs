//! A fault at every step of a repair.

use super::crashes::{aftermaths, file};
use super::disk::Fault;
use super::*;
use crate::repair::repair_on;

#[test]
fn a_repair_that_is_cut_short_can_be_finished() {
    let (sound, options) = (file(5000), options(1));
    let repair = |disk: &Disk| repair_on(&disk.file(), &disk.directory(), &options, false);
    let root = sound.len() - 61;
    // The magic, the version, the transaction id, a slot, and then a data record's salt, the index and
    // the root's salt, each of which shares its sector with data.
    for at in [0, 8, 41, 70, 4096 + 9, root - 20, root + 5] {
        let mut rotted = sound.clone();
        rotted[at] ^= 2;
        let whole = Disk::holding(&rotted);
        assert_eq!(repair(&whole).unwrap().mended.len(), 1);
        let (steps, mut changed) = (whole.state().steps, 0);
        // The search for a salt takes many steps, all before the first write.
        for (step, fault) in (steps.saturating_sub(45) + 1..=steps)
            .flat_map(|step| [(step, Fault::Kill), (step, Fault::Error)])
        {
            let disk = Disk::holding(&rotted).fork(Some((step, fault)));
            let is_done = repair(&disk).is_ok();
            for (i, disk) in aftermaths(&disk, 13).enumerate() {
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
