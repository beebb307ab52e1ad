//! A fault at every step of a sync and of a restore.

use bestiary_disk::{Batch, Link};

use super::*;
use crate::RestoreOptions;
use crate::restore::restore_between;

fn restore(disk: &Simulator) -> Result<Summary> {
    restore_between(&ends(disk, "vault", "again")?, &options(), &RestoreOptions::new())
}

/// With a fault at each step of `work`, each name in `target` stays as it was or becomes as in `source`. All are
/// that for good once the work has succeeded, and after a crash, another run gets there and leaves nothing else.
fn survives(
    start: &Simulator,
    source: &str,
    target: &str,
    work: fn(&Simulator) -> Result<Summary>,
) {
    let (old, new) = (picture(start, target), picture(start, source));
    assert!(old != new);
    for (fault, cuts) in [(Fault::Kill, FIXED_CUTS + 2), (Fault::Full, 0), (Fault::Error, 0)] {
        for (step, disk, outcome) in start.at_each_step(fault, work) {
            assert!(succeeded(&outcome) || disk.has_met_fault(), "{outcome:?}");
            for (i, disk) in aftermaths(&disk, cuts).enumerate() {
                let (found, place) =
                    (picture(&disk, target), format!("{fault:?} at {step}, aftermath {i}"));
                for name in found.keys().chain(old.keys()).chain(new.keys()) {
                    let is_old = found.get(name) == old.get(name) && !succeeded(&outcome);
                    assert!(is_old || found.get(name) == new.get(name), "{place}: {name:?}");
                }
                if fault == Fault::Kill && i < 2 {
                    assert!(succeeded(&work(&disk)) && picture(&disk, target) == new, "{place}");
                    assert!(
                        !disk.paths().iter().any(|path| path.iter().any(names::is_temporary)),
                        "{place}"
                    );
                }
            }
        }
    }
}

/// More files, and more folders, than are synced one by one.
fn with_tree(disk: Simulator, text: &str) -> Simulator {
    let disk = (0..Batch::FEW + 2)
        .fold(disk, |disk, n| disk.with(format!("plain/{n}/file"), text.as_bytes()));
    let link = disk.root().at("plain/link".as_ref()).unwrap();
    drop(link.remove());
    link.create_link(&Link { text: text.into(), is_to_folder: false }).unwrap();
    disk.after_power_cut(1)
}

#[test]
fn a_first_sync() {
    for disk in [Simulator::default(), Simulator::plain()] {
        survives(&with_tree(disk, "one"), "plain", "vault", sync);
    }
}

#[test]
fn a_sync_that_changes_adds_and_deletes() {
    let (large, gone) = ([7; 70_000], format!("kept/{LONG}"));
    let disk = with_files(
        Simulator::default(),
        &["changed", "emptied/gone", &gone, "kept/same", "mode"],
        "one",
    );
    let disk = after(disk.with("plain/large", &large), sync).with("plain/large", &large[1..]);
    let disk = with_files(disk, &["changed", &format!("new/{LONG}")], "another");
    let at = |name: &str| disk.root().at(&Path::new("plain").join(name)).unwrap();
    at("emptied").remove_all().and(at(&gone).remove()).and(at("mode").set_mode(0o600)).unwrap();
    survives(&disk.after_power_cut(1), "plain", "vault", sync);
}

#[test]
pub fn a_sync_that_follows_a_killed_one_loses_nothing_to_a_power_cut() {
    let start =
        after(with_files(Simulator::default(), &["a"], "one"), sync).with("plain/a", b"two");
    let versions = ["one", "two"].map(|text| of(&[("a", text)]));
    for (_, killed, _) in start.at_each_step(Fault::Kill, sync) {
        after_each_kill(
            &killed,
            FIXED_CUTS + 6,
            |disk| succeeded(&sync(disk)),
            |disk, is_done| {
                assert!(versions[is_done.into()..].contains(&picture(disk, "vault")));
            },
        );
    }
}

#[test]
pub fn a_single_file_is_there_for_good_once_it_is_synced() {
    let disk = Simulator::default().with("plain", b"one");
    assert!(succeeded(&sync(&disk)));
    let (sealed, mut plain) = (disk.after_power_cut(0).read("vault").unwrap(), Vec::new());
    bestiary_file::decrypt(&sealed[..], &mut plain, &options()).unwrap();
    assert_eq!(plain, b"one");
}

#[test]
fn a_restore_over_older_files() {
    for disk in [Simulator::default(), Simulator::plain()] {
        let synced = after(with_tree(disk, "one"), sync);
        survives(&synced, "vault", "again", restore);
        survives(
            &after(with_tree(after(synced, restore), "other"), sync),
            "vault",
            "again",
            restore,
        );
    }
}

#[test]
pub fn a_new_folder_is_there_for_good_once_it_is_made() {
    let disk = Simulator::default();
    Folder::open_or_create_at(&disk.root().join("vault"), &options()).unwrap();
    Folder::open_at(&disk.after_power_cut(0).root().join("vault"), Intent::Read, &options())
        .unwrap();
}

#[test]
pub fn a_file_outlives_its_deletion_only_with_its_log() {
    let start =
        with_log(&after(with_files(Simulator::default(), &["a", "b"], "two"), sync), "a", b"two");
    start.root().at("plain/a".as_ref()).unwrap().remove().unwrap();
    after_each_kill(
        &start.after_power_cut(1),
        FIXED_CUTS + 20,
        |disk| succeeded(&sync(disk)),
        |disk, _| {
            assert!(picture(disk, "vault").values().all(|bytes| bytes == b"two"));
        },
    );
}

#[test]
fn many_new_files_share_a_sync_that_comes_before_any_has_its_name() {
    let disk = (0..100).fold(Simulator::default(), |disk, n| disk.with(format!("plain/{n}"), b"x"));
    Folder::open_or_create_at(&disk.root().join("vault"), &options()).unwrap();
    let before = disk.counts().syncs;
    assert_eq!(sync(&disk).unwrap().changes.len(), 100);
    assert!(disk.counts().syncs - before < 25);
    assert_eq!(picture(&disk.after_power_cut(0), "vault"), picture(&disk, "plain"));
}

#[test]
fn no_error_lets_plaintext_into_an_encrypted_folder() {
    let start = Simulator::default().with("plain/d/a", b"secret");
    assert!(succeeded(&sync(&start)));
    let restore_inside = |disk: &Simulator| {
        let ends =
            Ends::new(disk.root().join("vault"), disk.root().at("other/d/in".as_ref())?, false);
        restore_between(&ends?, &options(), &RestoreOptions::new())
    };
    let start = start.with("other/.bestiary-key", b"").with("other/d/b", b"");
    for (step, disk, outcome) in start.at_each_step(Fault::Error, restore_inside) {
        assert!(outcome.is_err() && disk.paths() == start.paths(), "{step}");
    }
}

#[test]
fn a_sync_with_nothing_to_do_opens_no_stored_file() {
    let disk = after(with_files(Simulator::default(), &["a", "d/b", "d/e/c"], "one"), sync);
    disk.paths()
        .iter()
        .filter(|path| path.extension().is_some_and(|end| end == "bst"))
        .for_each(|path| disk.deny(path));
    let (before, summary) = (disk.counts(), sync(&disk).unwrap());
    assert_eq!((summary.unchanged, summary.failures.len(), summary.changes.len()), (3, 0, 0));
    assert_eq!((disk.counts().writes, disk.counts().syncs), (before.writes, before.syncs));
}
