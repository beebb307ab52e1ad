//! Other programs and other users: what they do to an open file, and what a change leaves for them.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bestiary::{Credential, Editor, Passphrase};

use super::local::Stored;
use super::*;

#[test]
fn a_file_replaced_while_open_is_not_changed() {
    let file = Stored::new(b"old", &options());
    let (before, mut editor) = (file.bytes(), file.edit());
    editor.write_all(b"lost").unwrap();
    let [moved, journal] =
        ["moved", "file.bst.bestiary-journal"].map(|name| file.path.with_file_name(name));
    fs::rename(&file.path, &moved).unwrap();
    fs::write(&file.path, encrypted(b"another", &options())).unwrap();
    fs::write(&journal, "the new file's, still being written").unwrap();
    assert!(editor.commit().unwrap_err().to_string().contains("moved or replaced"));
    assert!(fs::read(moved).unwrap() == before && journal.exists());
}

#[test]
fn a_backup_copied_over_an_open_file_is_not_damaged() {
    let (file, backup) = (Stored::new(b"old", &options()), encrypted(b"bak", &options()));
    let mut editor = file.edit();
    editor.write_all(b"lost").unwrap();
    fs::write(&file.path, &backup).unwrap();
    assert!(editor.commit().unwrap_err().to_string().contains("another program overwrote"));
    assert!(file.bytes() == backup);
}

#[test]
fn nobody_waits_on_the_lock_for_argon2id() {
    // Each is a new one, which remembers no stretched key.
    let words = |text| Credential::from(Passphrase::new(text).unwrap());
    let costly = || Options::new().argon2_cost(32 << 10, 8, 1);
    let file = Stored::new(b"x", &costly().credential(words("one")));
    let (path, polls) = (file.path.clone(), Arc::new(AtomicUsize::new(0)));
    let counter = polls.clone();
    let watching = costly().while_waiting(move || {
        counter.fetch_add(1, Ordering::Relaxed);
        Ok(File::open(&path)?.try_lock()?)
    });
    let check = |work: &dyn Fn(&Options) -> Result<()>| {
        work(&watching.clone().credential(words("one"))).unwrap();
        assert!(polls.swap(0, Ordering::Relaxed) > 0);
    };
    let path = &file.path;
    check(&|options| Reader::open(path, options).map(drop));
    check(&|options| Editor::open(path, options).map(drop));
    check(&|options| bestiary::add_slots(path, options, &[words("two")]).map(drop));
    check(&|options| bestiary::reencrypt(path, options, true).map(drop));
    let mut rotted = file.bytes();
    rotted[80] ^= 1;
    fs::write(path, rotted).unwrap();
    check(&|options| {
        bestiary::salvage(bestiary::LocalFile::open(path, options)?, Vec::new(), options).map(drop)
    });
    check(&|options| bestiary::repair(path, options, false).map(drop));
}

#[test]
fn reencrypting_lowers_no_passphrase_s_cost() {
    let words = |text| Credential::from(Passphrase::new(text).unwrap());
    let (strong, weak, new) = (words("strong"), words("weak"), words("new"));
    let file =
        Stored::new(b"x", &Options::new().argon2_cost(65 << 10, 4, 2).credential(strong.clone()));
    bestiary::add_slots(
        &file.path,
        &no_credential().credential(strong.clone()),
        std::slice::from_ref(&weak),
    )
    .unwrap();
    let costs = || {
        Vec::from_iter(
            bestiary::inspect(file.bytes())
                .unwrap()
                .slots
                .iter()
                .map(|slot| slot.argon2_cost().unwrap()),
        )
    };

    let options = Options::new().credential(weak.clone());
    let limited = options.clone().max_argon2_passes(3).credential(strong.clone());
    for drop_slots in [false, true] {
        let refusal = bestiary::reencrypt(&file.path, &limited, drop_slots).unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::Limit);
    }
    bestiary::reencrypt_to(&file.path, &options, &[weak, strong, new], false).unwrap();
    assert_eq!(costs(), [(64 << 10, 3, 1), (65 << 10, 4, 2), (65 << 10, 4, 1)]);
    bestiary::reencrypt(&file.path, &options.argon2_cost(8, 1, 1), true).unwrap();
    assert_eq!(costs(), [(8, 1, 1)]);
}

pub fn grow_header(path: &Path) -> Result<()> {
    bestiary::add_slots(path, &options(), &Vec::from_iter((2..60).map(|byte| key(byte).into())))
        .map(drop)
}

#[test]
fn a_header_that_must_grow_leaves_no_hard_link_behind() {
    let (file, elsewhere) = (Stored::new(b"x", &options()), tempfile::tempdir().unwrap());
    let before = file.bytes();
    fs::hard_link(&file.path, elsewhere.path().join("link")).unwrap();
    assert!(grow_header(&file.path).unwrap_err().to_string().contains("hard links"));
    assert!(file.bytes() == before);
}
