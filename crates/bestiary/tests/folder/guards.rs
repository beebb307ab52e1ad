//! Slips that would cost files.

use super::*;

#[test]
fn paths_that_overlap_or_are_swapped_are_refused() {
    let place = Place::synced(&[("d/a", b"1")]);
    let before = place.picture("");
    let refusal = |result: Result<Summary>| result.unwrap_err().to_string();
    for (plain, encrypted, words) in [
        ("plain", "plain", "is the source"),
        ("plain/d/a", "plain/d/a", "is the source"),
        ("plain", "plain/d/../new", "is inside it"),
        ("enc/d", "enc", "source is inside the target"),
        ("enc", "plain", "an encrypted folder already"),
        ("plain", "enc/new", "inside an encrypted folder"),
        ("plain/d/a", "enc", "the target is a folder"),
        ("missing", "new", "the source"),
        ("plain", "missing/new", "the target"),
    ] {
        let result =
            bestiary::sync(place.path(plain), place.path(encrypted), &options(), &deleting());
        assert!(refusal(result).contains(words), "{plain} {encrypted}");
    }
    for (encrypted, plain, words) in [
        ("enc", "enc/new", "is inside it"),
        ("plain", "enc", "the target is an encrypted folder"),
        ("plain", "new", "not an encrypted folder"),
        ("enc", "plain/d/a", "the target is a file"),
    ] {
        let how = RestoreOptions::new();
        let result = bestiary::restore(place.path(encrypted), place.path(plain), &options(), &how);
        assert!(refusal(result).contains(words), "{encrypted} {plain}");
    }
    assert!(place.picture("") == before);
}

#[test]
fn a_restore_around_its_source_does_not_write_into_it() {
    let place = Place::synced(&[("a", b"1"), ("enc/a", b"2")]);
    let before = place.picture("enc");
    let summary =
        bestiary::restore(place.path("enc"), &place.0, &options(), &RestoreOptions::new());
    assert_failures(&summary.unwrap(), &[("enc", "the source itself")]);
    assert!(place.read("a") == b"1" && place.picture("enc") == before);
}

#[test]
fn our_own_names_and_a_whole_encrypted_folder_can_be_kept_in_one() {
    let place = Place::with(&[("a", b"1"), ("a.bestiary-log", b"2")]);
    Folder::open_or_create(place.path("plain/inner"), &options()).unwrap();
    changes(place.sync(&SyncOptions::new()));
    place.assert_restores();
    place.assert_restores();
}

#[test]
fn a_credential_is_never_replaced_or_deleted() {
    let place = Place::synced(&[("key", b"an older key")]);
    place.write("enc/d/my.key", "kept");
    changes(place.sync(&deleting()));
    place.write("out/key", "kept");
    let summary = place.restore(&RestoreOptions::new().only("key").protect(place.path("out/key")));
    assert_failures(&summary, &[("key", "credential")]);
    assert_eq!([place.read("enc/d/my.key"), place.read("out/key")], [b"kept"; 2]);
}

#[test]
fn a_hard_linked_snapshot_does_not_change_with_its_original() {
    let place = Place::synced(&[("content", b"1"), ("large", &pattern(2 * DATA)), ("time", b"2")]);
    place.assert_restores();
    fs::create_dir(place.path("snapshot")).unwrap();
    for (n, name) in [
        &place.stored("content"),
        &place.stored("time"),
        &place.stored("large"),
        "out/content",
        "out/time",
    ]
    .iter()
    .enumerate()
    {
        fs::hard_link(place.path(name), place.path(&format!("snapshot/{n}"))).unwrap();
    }
    let before = place.picture("snapshot");
    place.write("plain/content", "changed");
    place.write("plain/large", pattern(3 * DATA));
    place.set_time("plain/time", SystemTime::UNIX_EPOCH + Duration::from_secs(1));
    assert_changes(
        place.sync(&SyncOptions::new()),
        &[("content", Updated), ("large", Updated), ("time", Updated)],
    );
    place.assert_restores();
    assert!(place.picture("snapshot") == before);
}

#[test]
fn a_restore_that_fails_leaves_the_target_as_it_was() {
    let place = Place::synced(&[("d/a", b"1")]);
    let mistyped = RestoreOptions::new().only("d/typo");
    assert_failures(&place.restore(&mistyped), &[("d/typo", "no such path")]);
    assert!(!place.path("out").exists());
    place.write("out/d", "precious");
    assert_failures(&place.restore(&RestoreOptions::new()), &[("d", "move it first")]);
    assert_eq!(place.read("out/d"), b"precious");
}

#[test]
fn another_encrypted_folder_in_the_target_is_left_alone() {
    let place = Place::synced(&[("d/a", b"1")]);
    Folder::open_or_create(place.path("other"), &options()).unwrap();
    place.merge("other", "out/d");
    assert_failures(
        &place.restore(&RestoreOptions::new().only("d")),
        &[("d", "another encrypted")],
    );
    assert!(!place.path("out/d/a").exists());
}

#[test]
fn errors_point_to_the_key_file_and_to_the_top() {
    let place = Place::synced(&[("d/a", b"1")]);
    for part in ["enc/d", &place.stored("d/a")] {
        let how = RestoreOptions::new();
        let result = bestiary::restore(place.path(part), place.path("out"), &options(), &how);
        let error = result.unwrap_err();
        assert!(error.hint().unwrap_or(&error.to_string()).contains("from its top"));
    }
    ["enc/bestiary.key", "enc/bestiary.key.2"]
        .iter()
        .for_each(|name| place.flip(name, HEADER + 30));
    let error = Folder::open(place.path("enc"), &options()).unwrap_err();
    assert!(error.to_string().starts_with("bestiary.key: data record 0"), "{error}");
}
