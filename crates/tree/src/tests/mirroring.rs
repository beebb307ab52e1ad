//! A fault at every step of a sync and of a restore.

use bestiary_base::Result;
use bestiary_disk::{Batch, Link};

use super::*;
use crate::ends::Ends;
use crate::restore::restore_between;
use crate::sync::sync_between;
use crate::{RestoreOptions, Summary, SyncOptions};

fn ends(disk: &Simulator, source: &str, target: &str) -> Result<Ends> {
    Ends::new(disk.root().join(source), disk.root().join(target), false)
}

fn sync(disk: &Simulator) -> Result<Summary> {
    sync_between(&ends(disk, "plain", "vault")?, &options(), &SyncOptions::new().delete(true))
}

fn restore(disk: &Simulator) -> Result<Summary> {
    restore_between(&ends(disk, "vault", "again")?, &options(), &RestoreOptions::new())
}

fn succeeded(outcome: &Result<Summary>) -> bool {
    outcome.as_ref().is_ok_and(|summary| summary.failures.is_empty())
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
    for (fault, cuts) in [(Fault::Kill, FIXED_CUTS + 2), (Fault::Full, 1), (Fault::Error, 1)] {
        for (step, disk, outcome) in start.at_each_step(fault, work) {
            assert!(succeeded(&outcome) || disk.has_met_fault(), "{outcome:?}");
            for (i, disk) in disk.aftermaths(cuts).enumerate() {
                let (found, place) =
                    (picture(&disk, target), format!("{fault:?} at {step}, aftermath {i}"));
                for name in found.keys().chain(old.keys()).chain(new.keys()) {
                    let is_old = found.get(name) == old.get(name) && !succeeded(&outcome);
                    assert!(is_old || found.get(name) == new.get(name), "{place}: {name:?}");
                }
                if fault == Fault::Kill && [0, 3].contains(&i) {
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

fn after(disk: Simulator, work: fn(&Simulator) -> Result<Summary>) -> Simulator {
    assert!(succeeded(&work(&disk)));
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
    let files = ["changed", "gone", "emptied/gone", "kept/gone", "kept/same"];
    let disk = files
        .iter()
        .fold(Simulator::default(), |disk, name| disk.with(Path::new("plain").join(name), b"one"));
    let disk = after(disk, sync).with("plain/changed", b"another").with("plain/new/file", b"new");
    for name in ["plain/gone", "plain/emptied", "plain/kept/gone"] {
        disk.root().at(name.as_ref()).unwrap().remove_all().unwrap();
    }
    survives(&disk.after_power_cut(1), "plain", "vault", sync);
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
        with_log(&after(Simulator::default().with("plain/a", b"one"), sync), "vault", "a", b"two");
    start.root().at("plain/a".as_ref()).unwrap().remove().unwrap();
    for (_, disk, _) in start.after_power_cut(1).at_each_step(Fault::Kill, sync) {
        for disk in disk.aftermaths(FIXED_CUTS + 20) {
            assert!(picture(&disk, "vault").values().all(|bytes| bytes == b"two"));
        }
    }
}

#[test]
fn many_new_files_share_a_sync_that_comes_before_any_has_its_name() {
    let disk = (0..100).fold(Simulator::default(), |disk, n| disk.with(format!("plain/{n}"), b"x"));
    Folder::open_or_create_at(&disk.root().join("vault"), &options()).unwrap();
    let before = disk.counts().syncs;
    assert_eq!(sync(&disk).unwrap().changes.len(), 100);
    assert_eq!(disk.counts().syncs - before, 10);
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
