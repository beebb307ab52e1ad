//! What `sync` and `restore` leave alone unless they are told otherwise.

use super::*;

#[test]
fn newer_work_is_left_alone_in_either_direction() {
    for len in [1, 2 * DATA] {
        let place = Place::synced(&[("a", &pattern(len)), ("b", b"2")]);
        place.write("out/a", "newer");
        let summary = place.restore(&RestoreOptions::new());
        assert_failures(&summary, &[("a", "is newer")]);
        assert_eq!(
            (summary.failures[0].1.kind(), place.read("out/a"), place.read("out/b")),
            (ErrorKind::WouldLose, b"newer".into(), b"2".into())
        );

        place.write("plain/a", vec![7; len]);
        place.set_time("plain/a", SystemTime::UNIX_EPOCH);
        assert_failures(&place.sync(&SyncOptions::new()), &[("a", "is newer")]);
        assert_changes(place.sync(&SyncOptions::new().force(true)), &[("a", Updated)]);
        assert_changes(
            place.restore(&RestoreOptions::new().force(true).dry_run(true)),
            &[("a", Updated)],
        );
        assert_eq!(place.read("out/a"), b"newer");
        changes(place.restore(&RestoreOptions::new().force(true)));
        place.assert_restores();
    }
}

#[test]
fn a_single_file_that_is_newer_is_left_alone() {
    let place = Place::with(&[("a", b"newer")]);
    let sync = |how| bestiary::sync(place.path("plain/a"), place.path("c"), &options(), &how);
    changes(sync(SyncOptions::new()).unwrap());
    place.write("plain/a", "older");
    place.set_time("plain/a", SystemTime::UNIX_EPOCH);
    assert_eq!(sync(SyncOptions::new()).unwrap_err().kind(), ErrorKind::WouldLose);
    assert_changes(sync(SyncOptions::new().force(true)).unwrap(), &[("", Updated)]);
}

#[test]
fn an_empty_source_deletes_nothing() {
    let place = Place::synced(&[("a", b"1")]);
    place.remove("plain/a");
    place.write("plain/.DS_Store", "");
    assert_eq!(place.sync_with(&options(), &deleting()).unwrap_err().kind(), ErrorKind::WouldLose);
    assert_eq!(place.listed(), "a");
    changes(place.sync(&deleting().force(true)));
    assert_eq!(place.listed(), ".DS_Store");
}

#[test]
fn nothing_is_deleted_while_a_file_that_may_have_moved_has_no_copy() {
    let place = Place::synced(&[("old", &pattern(DATA))]);
    place.rename("plain/old", "plain/new");
    let path = place.path("plain/new");
    let meddling =
        options().progress(move |done, _| if done > 0 { fs::write(&path, "x") } else { Ok(()) });
    assert_failures(
        &place.sync_with(&meddling, &deleting()).unwrap(),
        &[("", "deleting was stopped"), ("new", "changed")],
    );
    assert_eq!(place.listed(), "old");
}

#[test]
fn what_is_excluded_is_neither_copied_nor_deleted() {
    let place = Place::synced(&[("a.tmp", b"1"), ("b", b"2"), ("d/c", b"3"), ("d/e.tmp", b"4")]);
    ["plain/a.tmp", "plain/d"].iter().for_each(|name| place.remove(name));
    place.write("plain/cache/f", "5");
    assert_changes(
        place.sync(&deleting().exclude("*.tmp").exclude("/cache/")),
        &[("d/c", Deleted)],
    );
    assert!(place.listed() == "a.tmp b d d/e.tmp" && place.unsound().is_empty());
    changes(place.restore(&RestoreOptions::new().exclude("d")));
    assert_eq!(place.names("out"), "a.tmp b");
}

#[test]
fn a_dry_run_of_a_restore_makes_nothing() {
    let place = Place::synced(&[("d/a", b"1")]);
    assert_changes(
        place.restore(&RestoreOptions::new().dry_run(true)),
        &[("d", Created), ("d/a", Created)],
    );
    assert!(!place.path("out").exists());
}

#[test]
fn a_file_that_is_renamed_over_a_newer_one_keeps_its_only_copy() {
    let place = Place::with(&[("draft", b"1"), ("final", b"22")]);
    place.set_time("plain/draft", SystemTime::UNIX_EPOCH);
    changes(place.sync(&deleting()));
    place.rename("plain/draft", "plain/final");
    assert_failures(&place.sync(&deleting()), &[("", "was stopped"), ("final", "is newer")]);
    assert_eq!(place.listed(), "draft final");
}

#[test]
fn exclusions_hide_neither_a_failure_nor_an_empty_source() {
    let place = Place::synced(&[("a/f.o", b"1")]);
    place.remove("plain/a");
    place.write("plain/x.o", "");
    let how = deleting().exclude("*.o");
    assert_eq!(place.sync_with(&options(), &how).unwrap_err().kind(), ErrorKind::WouldLose);
    place.write("plain/a", "now a file");
    assert_failures(&place.sync(&how), &[("a", "in its way")]);
}

#[test]
fn a_newer_conflict_copy_is_not_deleted() {
    for (ours, theirs, left) in [("a", "a (conflict 1)", "a"), ("d/a", "d (conflict 1)/a", "d d/a")]
    {
        let (place, plain) =
            (Place::synced(&[(ours, b"ours"), (theirs, b"theirs")]), format!("plain/{ours}"));
        place.remove(&format!("plain/{}", theirs.trim_end_matches("/a")));
        place.set_time(&plain, SystemTime::UNIX_EPOCH);
        assert_failures(&place.sync(&deleting()), &[(theirs, "is newer")]);
        place.set_time(&plain, SystemTime::now());
        changes(place.sync(&deleting()));
        assert_eq!(place.listed(), left);
    }
}

#[test]
fn a_file_that_only_a_conflicting_directory_has_is_not_deleted() {
    let place = Place::synced(&[("d/a", b"ours"), ("d (conflict 1)/b", b"theirs")]);
    place.remove("plain/d (conflict 1)");
    assert_failures(&place.sync(&deleting()), &[("d (conflict 1)/b", "is newer")]);
}

#[test]
fn an_edit_just_after_a_change_of_keys_is_synced() {
    let place = Place::with(&[("a", b"1")]);
    let sync = || {
        changes(
            bestiary::sync(place.path("plain/a"), place.path("c"), &options(), &deleting())
                .unwrap(),
        )
    };
    sync();
    bestiary::reencrypt(place.path("c"), &options(), false).unwrap();
    place.write("plain/a", "2");
    place.set_time("plain/a", SystemTime::now());
    assert_eq!(sync(), [(String::new(), Updated)]);
}

#[test]
fn a_change_of_keys_neither_makes_a_file_newer_nor_is_hidden_from_copiers() {
    let (place, hour) = (Place::with(&[("a", b"1")]), Duration::from_secs(3600));
    let (plain, encrypted) = (place.path("plain/a"), place.path("c"));
    place.set_time("plain/a", SystemTime::now() - 2 * hour);
    let sync = || changes(bestiary::sync(&plain, &encrypted, &options(), &deleting()).unwrap());
    let other = [Key::from_bytes(&[2; 32]).unwrap().into()];
    sync();
    for step in 0..2 {
        let before = place.time("c");
        match step {
            0 => bestiary::reencrypt(&encrypted, &options(), false),
            _ => bestiary::add_slots(&encrypted, &options(), &other),
        }
        .unwrap();
        assert_eq!(sync(), []);
        assert!(place.time("c") >= before + Duration::from_secs(1));
    }
    place.write("plain/a", "an edit");
    place.set_time("plain/a", SystemTime::now() - hour);
    let restored = bestiary::restore(&encrypted, &plain, &options(), &RestoreOptions::new());
    assert_eq!(restored.unwrap_err().kind(), ErrorKind::WouldLose);
}

#[test]
fn a_copy_without_times_keeps_them_whether_it_is_sealed_or_not() {
    let place = Place::with(&[("a", b"1")]);
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000);
    place.set_time("plain/a", time);
    changes(place.sync(&deleting()));
    place.set_time(&place.stored("a"), SystemTime::now());
    let listed = || place.open().list("a", false).unwrap().remove(0).1.unwrap().modified;
    place.open().seal(true).unwrap();
    assert_eq!(listed(), time);
    place.rename("enc/bestiary.manifest", "enc/d/manifest.old");
    assert_eq!(listed(), time);
    place.open().seal(false).unwrap();
    assert_eq!(listed(), time);
}
