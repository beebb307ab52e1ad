//! A fault at every step of an update, and at every step of recovering from it.

use std::collections::BTreeSet;
use std::panic::{Location, catch_unwind};

use super::disk::{FIXED_CUTS, Fault, SYNCS};
use super::*;
use crate::Suite;
use crate::local::opening::read_only;
use crate::update::editor::State;
use crate::update::transaction::transact;

/// All that can be seen of a file: its slot count and its plaintext.
type Content = (usize, Vec<u8>);

/// What a reader that cannot write sees.
pub fn look(disk: &Disk, options: &Options) -> Result<Content> {
    let disk = disk.fork(None);
    let (reader, _) = read_only(disk.file(), &disk, options)?;
    let mut plaintext = Vec::new();
    reader.copy_to(.., &mut plaintext)?;
    Ok((reader.slots().len(), plaintext))
}

fn is_hot(disk: &Disk) -> bool {
    decrypted(&disk.file_bytes(), &options(1)).is_err()
}

/// The disk as the next process may find it: as it is, or after one of `cuts` power cuts.
pub fn aftermaths(disk: &Disk, cuts: u64) -> impl Iterator<Item = Disk> {
    [disk.fork(None)].into_iter().chain((0..cuts).map(|seed| {
        disk.after_power_cut(seed + if seed < FIXED_CUTS { 0 } else { disk.state().steps as u64 })
    }))
}

/// Recovers, and checks that the file then stands without its journal.
pub fn recover(disk: &Disk, options: &Options) -> Content {
    let disk = disk.fork(None);
    let slots = edit(&disk, options).unwrap().shared().committed.reader.slots().len();
    (slots, decrypted(&disk.file_bytes(), options).unwrap())
}

/// Runs `change` on a file that key 1 opens before and after, with every fault at every step.
fn survives(file: &[u8], thorough: bool, change: impl Fn(Editor) -> Result<()>) {
    let (options, start) = (options(1), Disk::holding(file));
    let whole = start.fork(None);
    change(edit(&whole, &options).unwrap()).unwrap();
    let (old, new, steps) =
        (look(&start, &options).unwrap(), look(&whole, &options).unwrap(), whole.state().steps);
    assert!(old != new);

    let (mut olds, mut news) = (0, 0);
    let faults: &[Fault] =
        if thorough { &[Fault::Error, Fault::Full, Fault::Kill] } else { &[Fault::Kill] };
    for (step, &fault) in
        (1..=steps + 1).flat_map(|step| faults.iter().map(move |fault| (step, fault)))
    {
        let disk = start.fork(Some((step, fault)));
        let result = edit(&disk, &options).and_then(&change);
        // A failure that the process survives is undone at once. Only a rename cannot be.
        if result.is_err() && fault != Fault::Kill && step < steps {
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
        for (i, disk) in aftermaths(&disk, cuts).enumerate() {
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
                        let State { mut committed, mut pending, .. } = editor.into_state();
                        let file = committed.reader.file.clone();
                        transact(&mut committed, &mut pending, file)
                    })
                };
                for again in 1.. {
                    let disk = disk.fork(Some((again, Fault::Kill)));
                    let started_its_own =
                        next(&disk).is_ok() || (disk.journal_bytes().is_none() && !is_hot(&disk));
                    for disk in aftermaths(&disk, 10) {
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
    survives(&file(9000), true, |editor| without_slot(editor.into_state().committed, 1).map(drop));
    // The header outgrows its sector and the file is copied; then a header of two sectors changes.
    survives(&file(9000), true, |editor| add_slots(editor, &keys(3..60)));
    let wide = encrypted(b"x", &keys(2..60).into_iter().fold(options(1), Options::credential));
    survives(&wide, true, |editor| without_slot(editor.into_state().committed, 1).map(drop));
    survives(&file(9000), true, reencrypt);
}

#[test]
fn every_sync_is_needed() {
    let scenarios: [fn(); 3] = [
        || survives(&file(9000), true, committing(|editor| editor.set_len(5000))),
        || {
            survives(&file(9000), true, |editor| {
                without_slot(editor.into_state().committed, 1).map(drop)
            })
        },
        super::log_crashes::a_short_life,
    ];
    let reached = scenarios.map(|scenario| {
        scenario();
        SYNCS.take().seen
    });
    let seen = BTreeSet::from_iter(reached.iter().flatten().copied());
    // This counts the calls in the source, so that one which the scenarios never reach is noticed.
    let sources = [
        include_str!("../transaction.rs"),
        include_str!("../logging.rs"),
        include_str!("../../local/replay.rs"),
        include_str!("../../format/journal.rs"),
        include_str!("../../local/recovery.rs"),
        include_str!("../../local/site.rs"),
    ];
    let calls =
        |text: &str| sources.iter().map(|source| source.matches(text).count()).sum::<usize>();
    // The definition of `set_id` has one of each.
    assert_eq!(seen.len(), calls(".sync()") + calls("set_id(") - 2, "{seen:#?}");
    let mut needless = Vec::<&Location>::new();
    for site in seen {
        SYNCS.with_borrow_mut(|syncs| syncs.left_out = Some(site));
        let mut reaching = scenarios.iter().zip(&reached).filter(|(_, seen)| seen.contains(site));
        needless
            .extend(reaching.all(|(scenario, _)| catch_unwind(scenario).is_ok()).then_some(site));
    }
    assert!(needless.is_empty(), "{needless:#?}");
}
