//! There and back again, and what a second run does.

use std::sync::{Arc, Mutex};

use super::*;

#[test]
fn a_tree_comes_back_and_a_second_run_changes_nothing() {
    let large = pattern(5 << 20);
    let place = Place::with(&[("a", b"secret"), ("d/e/large", &large), ("d/empty", b"")]);
    (0..40).for_each(|n| place.write(&format!("plain/many/{}/{n}", n % 12), pattern(n)));
    fs::create_dir(place.path("plain/hollow")).unwrap();
    let reports = Arc::new(Mutex::new(Vec::new()));
    let seen = reports.clone();
    let watched = options().progress(move |done, total| {
        seen.lock().unwrap().push((done, total));
        Ok(())
    });
    assert_eq!(changes(place.sync_with(&watched, &SyncOptions::new()).unwrap()).len(), 43 + 16);
    let (reports, total) = (reports.lock().unwrap(), 6 + (5 << 20) + 780);
    assert!(reports.is_sorted() && reports.last() == Some(&(total, Some(total))));
    assert!(!place.read(&place.stored("a")).windows(6).any(|bytes| bytes == b"secret"));
    place.assert_restores();

    let before = place.picture("enc");
    for how in [SyncOptions::new(), deleting().checksum(true)] {
        let summary = place.sync(&how);
        assert_eq!(summary.unchanged, 43);
        assert_changes(summary, &[]);
    }
    assert_changes(place.restore(&RestoreOptions::new()), &[]);
    assert!(place.picture("enc") == before);
}

#[test]
fn only_the_records_that_differ_are_rewritten() {
    let place = Place::with(&[("image", &pattern(200 * DATA))]);
    let sync =
        || bestiary::sync(place.path("plain/image"), place.path("c"), &options(), &deleting());
    assert_changes(sync().unwrap(), &[("", Created)]);
    let before = place.read("c");
    // A single file is compared even though its size and time stay the same.
    [0, 63, 64, 199].into_iter().for_each(|n| place.flip("plain/image", n * DATA + 5));
    assert_changes(sync().unwrap(), &[("", Updated)]);
    let after = place.read("c");
    let record = |n: usize| HEADER + n * RECORD..HEADER + (n + 1) * RECORD;
    let differing = Vec::from_iter((0..200).filter(|&n| before[record(n)] != after[record(n)]));
    assert_eq!((differing, &before[..HEADER]), (vec![0, 63, 64, 199], &after[..HEADER]));

    assert_changes(sync().unwrap(), &[]);
    assert!(place.read("c") == after);
    let restored = bestiary::restore(place.path("c"), place.path("p"), &options(), &<_>::default());
    assert_changes(restored.unwrap(), &[("", Created)]);
    assert!(place.read("p") == place.read("plain/image"));
    assert_eq!(place.names(""), "c p plain plain/image");
}

#[test]
fn a_file_follows_every_change_of_length() {
    let place = Place::synced(&[("a", b"")]);
    for len in [1, DATA, DATA + 1, 3 * DATA - 1, 2 * DATA, DATA - 1, 65 * DATA + 7, 64 * DATA, 0] {
        let mut bytes = pattern(len);
        bytes.iter_mut().rev().take(len % 2).for_each(|last| *last ^= 0xff);
        place.write("plain/a", bytes);
        assert_changes(place.sync(&SyncOptions::new()), &[("a", Updated)]);
        place.assert_restores();
    }
}

#[test]
fn size_and_time_decide_unless_content_is_asked_for() {
    let place = Place::synced(&[("a", b"one")]);
    let version = place.version(&place.stored("a"));
    place.set_time("plain/a", SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000));
    assert_changes(place.sync(&SyncOptions::new()), &[("a", Updated)]);
    assert_eq!(
        (place.version(&place.stored("a")), place.time(&place.stored("a"))),
        (version, place.time("plain/a"))
    );

    place.flip("plain/a", 0);
    assert_changes(place.sync(&SyncOptions::new()), &[]);
    assert_changes(place.sync(&SyncOptions::new().checksum(true)), &[("a", Updated)]);
    place.assert_restores();
    // A restore always goes by content.
    place.flip("out/a", 0);
    place.assert_restores();
}

#[test]
fn nothing_is_deleted_unasked_and_a_dry_run_changes_nothing() {
    let place = Place::with(&[("gone", b"1"), ("d/e/f", b"2"), ("kept", b"3")]);
    assert_eq!(changes(place.sync(&deleting().dry_run(true))).len(), 5);
    assert!(!place.path("enc").exists());
    changes(place.sync(&SyncOptions::new()));
    fs::remove_file(place.path("plain/gone")).unwrap();
    fs::remove_dir_all(place.path("plain/d")).unwrap();
    assert_changes(place.sync(&SyncOptions::new()), &[]);

    let theirs = format!("{}/.DS_Store", place.stored("d/e/f").rsplit_once('/').unwrap().0);
    place.write(&theirs, "");
    place.write("plain/kept", "changed");
    place.write("plain/new/file", "4");
    let expected = [
        ("d", Deleted),
        ("d/e", Deleted),
        ("d/e/f", Deleted),
        ("gone", Deleted),
        ("kept", Updated),
        ("new", Created),
        ("new/file", Created),
    ];
    let before = place.picture("enc");
    assert_changes(place.sync(&deleting().dry_run(true)), &expected);
    assert!(place.picture("enc") == before);
    assert_changes(place.sync(&deleting()), &expected);
    assert_eq!(place.listed(), "kept new new/file");
    assert!(place.path(&theirs).exists());
    place.assert_restores();
}

#[test]
fn a_name_changes_its_kind_only_with_deletion() {
    let place = Place::synced(&[("a", b"file"), ("b/inner", b"in a folder")]);
    place.assert_restores();
    fs::remove_dir_all(place.path("plain")).unwrap();
    place.write("plain/a/inner", "now a folder");
    place.write("plain/b", "now a file");
    let refused = [("a", "a file is in the way"), ("b", "a folder is in the way")];
    assert_failures(&place.sync(&SyncOptions::new()), &refused);
    assert_eq!(place.listed(), "a b b/inner");
    assert_eq!(changes(place.sync(&deleting().dry_run(true))), changes(place.sync(&deleting())));

    // A restore has no deletion.
    assert_failures(&place.restore(&RestoreOptions::new()), &refused);
    fs::remove_file(place.path("out/a")).unwrap();
    fs::remove_dir_all(place.path("out/b")).unwrap();
    place.assert_restores();
}

#[test]
fn a_restore_can_be_of_some_paths() {
    let place = Place::synced(&[("a", b"1"), ("d/b", b"2"), ("d/c", b"3"), ("e/f/g", b"4")]);
    let only = |paths: &[&str]| paths.iter().fold(RestoreOptions::new(), RestoreOptions::only);
    let summary = place.restore(&only(&["./d/b", "e/", "e/f", "nowhere", "a/x", "bestiary.key"]));
    assert_failures(&summary, &["a/x", "bestiary.key", "nowhere"].map(|name| (name, "no such")));
    assert_eq!(place.names("out"), "d d/b e e/f e/f/g");
    for path in ["", "..", "../plain", "d/../a", "/a"] {
        let refused =
            bestiary::restore(place.path("enc"), place.path("x"), &options(), &only(&[path]));
        assert!(refused.unwrap_err().to_string().contains("not a path within"), "{path}");
    }
    assert!(!place.path("x").exists());
}

#[test]
fn no_name_is_seen_and_stored_names_suit_any_disk() {
    let long = "secret".repeat(40);
    let place = Place::synced(&[("Secret", b"1"), ("secret too/a", b"2"), (&long, b"3")]);
    for (path, (bytes, ..)) in place.picture("enc") {
        let is_safe =
            |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || *byte == b'.';
        assert!(
            path.iter()
                .all(|name| name.len() <= 196 && name.as_encoded_bytes().iter().all(is_safe))
        );
        assert!(
            !shown(&path).contains("secret")
                && !bytes.unwrap_or_default().windows(5).any(|part| part == b"ecret")
        );
    }
    place.assert_restores();
}

#[test]
fn one_file_is_listed_and_opened_by_its_path() {
    let place = Place::synced(&[("a", b"1"), ("d/b", &pattern(DATA + 5))]);
    let folder = place.open();
    let (path, entry) = folder.list("d", false).unwrap().remove(0);
    assert_eq!(
        (shown(&path), entry.map(|entry| (entry.len, entry.modified)).unwrap()),
        ("d/b".into(), (DATA as u64 + 5, place.time("plain/d/b")))
    );
    let mut bytes = Vec::new();
    folder.open_file("d/b").unwrap().copy_to(.., &mut bytes).unwrap();
    assert!(bytes == pattern(DATA + 5));
    assert!(
        ["d", ".", "nowhere", "../plain/a", "a/b"]
            .iter()
            .all(|path| folder.open_file(path).is_err())
    );

    place.flip(&place.stored("d/b"), HEADER + 100);
    bytes.clear();
    let report = folder.salvage("d/b", &mut bytes).unwrap();
    assert!(report.gaps.len() == 1 && bytes[DATA..] == pattern(DATA + 5)[DATA..]);
}
