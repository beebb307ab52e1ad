//! A fault at every step of a change of keys, of `reencrypt`, of sealing and of a repair.

use bestiary_file::{Credential, encrypt};

use super::*;
use crate::upkeep::reencrypt::reencrypt_folder;
use crate::upkeep::slots::Target;

fn key(byte: u8) -> Credential {
    Key::from_bytes(&[byte; 32]).unwrap().into()
}

fn opened_by(disk: &Simulator, key: u8) -> Option<Folder> {
    Folder::open_at(&vault(disk), Intent::Read, &options_for(key)).ok()
}

fn reencrypt(disk: &Simulator) -> bool {
    reencrypt_folder(&vault(disk), &options(), &[key(2)], false).is_ok()
}

/// Whether a run has left nothing to do, so that the old key is just a wrong one.
fn is_over(disk: &Simulator) -> bool {
    opened_by(disk, 2).is_some()
        && !disk.paths().iter().any(|path| path.iter().any(names::is_successor))
}

/// Whatever happens, one of the two keys opens all of the folder. Another run then leaves nothing of the old one.
fn is_old_or_new(start: &Simulator) {
    let (files, old_paths) = (picture(start, "vault"), start.paths());
    let check = |disk: &Simulator, is_done: bool| {
        let (old, new) = (opened_by(disk, 1), opened_by(disk, 2));
        assert!(old.is_some() != new.is_some() && (new.is_some() || !is_done));
        assert_eq!(sound(&old.or(new).unwrap()), files);
    };
    let finish = |disk: &Simulator| {
        assert!(reencrypt(disk) || is_over(disk));
        let disk = disk.after_power_cut(0);
        check(&disk, true);
        assert!(opened_by(&disk, 2).unwrap().version().unwrap().is_some());
        let is_old = |path: &PathBuf| {
            old_paths.contains(path)
                && disk
                    .read(path)
                    .is_some_and(|bytes| !bytes.is_empty() && Some(bytes) == start.read(path))
        };
        assert_eq!(
            Vec::from_iter(
                disk.paths().into_iter().filter(|path| path.starts_with("vault") && is_old(path))
            ),
            [Path::new("vault/.stfolder")]
        );
    };
    for (_, killed, is_done) in start.at_each_step(Fault::Kill, reencrypt) {
        for disk in aftermaths(&killed, FIXED_CUTS + 20) {
            check(&disk, is_done);
            finish(&disk);
        }
    }
    // The next run may find a key file that has not reached the disk yet.
    let has_new_key = |(_, disk, _): &(_, Simulator, _)| opened_by(&disk.fork(None), 2).is_some();
    let (_, killed, _) = start.at_each_step(Fault::Kill, reencrypt).find(has_new_key).unwrap();
    after_each_kill(&killed, FIXED_CUTS + 24, reencrypt, check);
    for fault in [Fault::Error, Fault::Full] {
        for (_, disk, is_done) in start.at_each_step(fault, reencrypt) {
            check(&disk.fork(None), is_done);
        }
    }
}

#[test]
pub fn a_folder_is_old_or_new_while_it_is_encrypted_again() {
    let start = after(with_files(Simulator::default(), &["a", &format!("d/{LONG}")], "one"), sync);
    is_old_or_new(&start.with("vault/.stfolder", b"theirs"));
}

/// A folder of format 1, with a directory of the name that format 2 has a use for.
fn of_format_1() -> Simulator {
    let file = |text: &[u8], key: u8| {
        let mut sealed = Vec::new();
        encrypt(text, &mut sealed, &options_for(key)).map(|_| sealed).unwrap()
    };
    let disk =
        Simulator::default().with("vault/.bestiary-key", &file("09".repeat(32).as_bytes(), 1));
    disk.with("vault/a", &file(b"one", 9)).with("vault/d/b", &file(b"two", 9))
}

#[test]
pub fn a_folder_is_old_or_new_while_it_is_upgraded() {
    let start = of_format_1();
    let files = picture(&start, "vault");
    let check = |disk: &Simulator, is_done: bool| {
        let (old, new) = (opened_by(disk, 1), opened_by(disk, 2));
        assert!(old.is_some() != new.is_some() && (new.is_some() || !is_done));
        assert_eq!(sound(&old.or(new).unwrap()), files);
    };
    for (_, killed, is_done) in start.at_each_step(Fault::Kill, reencrypt) {
        for disk in aftermaths(&killed, FIXED_CUTS + 8) {
            check(&disk, is_done);
            assert!(reencrypt(&disk) || is_over(&disk));
            let disk = disk.after_power_cut(0);
            check(&disk, true);
            assert!(
                ["vault/a", "vault/d/b", "vault/.bestiary-key"]
                    .iter()
                    .all(|old| disk.read(old).is_none())
            );
        }
    }
}

#[test]
fn a_change_of_keys_never_locks_everyone_out_and_never_lets_the_old_key_back_in() {
    let start = after(with_files(Simulator::default(), &["a"], "one"), sync);
    let add = |disk: &Simulator| {
        Target::Folder(vault(disk))
            .change(&options(), |place, options| {
                bestiary_file::add_slots(place, options, &[key(2)])
            })
            .is_ok()
    };
    let remove = |disk: &Simulator| {
        Target::Folder(vault(disk))
            .change(&options_for(2), |place, options| bestiary_file::remove_slot(place, options, 0))
            .is_ok()
    };
    let is_whole =
        |folder: Option<Folder>| folder.is_some_and(|folder| sound(&folder) == of(&[("a", "one")]));
    after_each_kill(&start, FIXED_CUTS, add, |disk, is_done| {
        assert!(is_whole(opened_by(disk, 1)) && (!is_done || is_whole(opened_by(disk, 2))))
    });
    assert!(add(&start));
    after_each_kill(&start.after_power_cut(1), FIXED_CUTS, remove, |disk, is_done| {
        assert!(is_whole(opened_by(disk, 2)));
        if is_done {
            disk.root().at("vault/bestiary.key".as_ref()).unwrap().remove().unwrap();
            assert!(opened_by(disk, 1).is_none() && opened_by(disk, 2).is_some());
        }
    });
}

#[test]
pub fn a_conflict_copy_keeps_its_name() {
    let first = after(with_files(Simulator::default(), &["a"], "one"), sync);
    // Two computers each replace the file, and a sync client brings one's copy to the other.
    let [ours, theirs] =
        ["ours", "theirs"].map(|text| after(with_files(first.fork(None), &["a"], text), sync));
    let path = stored(&theirs, "a");
    let start = ours.with(&path, &theirs.read(&path).unwrap());
    let files = of(&[("a", "ours"), ("a (conflict 1)", "theirs")]);
    assert_eq!(picture(&start, "vault"), files);
    let tidy_and_remove = |disk: &Simulator| {
        let work = || {
            let folder = Folder::open_at(&vault(disk), Intent::ReadToChange, &options())?;
            let (store, mut listing) = (
                folder.store(&folder.top())?,
                folder.list_directory(&folder.top(), folder.read_seal()?.manifest())?,
            );
            folder.begin_changes().and_then(|()| store.tidy(&mut listing, &[]))?;
            Ok::<_, bestiary_base::Error>(store.remove(&listing.items[0])?)
        };
        work().is_ok()
    };
    after_each_kill(&start, FIXED_CUTS + 12, tidy_and_remove, |disk, _| {
        let found = picture(disk, "vault");
        assert!(found.len() == 2 || found == of(&[("a (conflict 1)", "theirs")]), "{found:?}");
    });
}

fn repair(disk: &Simulator) -> bool {
    Folder::repair_at(&vault(disk), &options(), false)
        .is_ok_and(|findings| findings.iter().all(|(_, found)| found.is_ok()))
}

/// A repair that is killed anywhere is finished by the next, and all is then as in `whole`.
fn is_mended(damaged: &Simulator, whole: &Picture) {
    assert!(!survey(&open(damaged)).1.is_empty());
    after_each_kill(&damaged.after_power_cut(1), FIXED_CUTS + 8, repair, |disk, _| {
        let findings = Folder::repair_at(&vault(disk), &options(), false).unwrap();
        assert!(findings.iter().all(|(_, found)| found.is_ok()), "{findings:?}");
        assert_eq!(&picture(disk, "vault"), whole);
    });
}

#[test]
pub fn a_merge_of_two_stores_loses_nothing() {
    let disk = after(with_files(Simulator::default(), &["d/a", &format!("d/{LONG}")], "one"), sync);
    let store = disk.root().at(stored(&disk, "d/a").parent().unwrap()).unwrap();
    let whole = picture(&disk, "vault");
    store
        .rename(&store.dir.join(format!("{} (conflicted copy)", store.name.display())), false)
        .unwrap();
    is_mended(&disk, &whole);
}

#[test]
fn entries_that_are_lost_or_moved_come_back_from_the_manifest() {
    let disk = after(with_files(Simulator::default(), &["a", "d/b", "e/c"], "one"), sync);
    let (whole, [a, b, e]) = (
        picture(&disk, "vault"),
        ["a", "d/b", "e"].map(|name| disk.root().at(&stored(&disk, name)).unwrap()),
    );
    a.rename(&b.dir.join(&a.name), false).and(e.remove()).unwrap();
    is_mended(&disk, &whole);
}

#[test]
fn a_seal_is_never_durable_before_what_it_lists() {
    let start =
        after(with_files(Simulator::default(), &["a"], "one"), sync).with("plain/d/b", b"two");
    for (_, killed, _) in start.at_each_step(Fault::Kill, sync) {
        let disk = killed.fork(None);
        assert!(open(&disk).seal(false).unwrap().iter().all(|(_, found)| found.is_ok()));
        let sealed = picture(&disk, "vault");
        disk.aftermaths(FIXED_CUTS).for_each(|disk| assert_eq!(picture(&disk, "vault"), sealed));
    }
}
