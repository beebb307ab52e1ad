//! What someone without the key can do to a folder, and what two computers do to it.

use super::*;

fn three_files() -> Place {
    Place::synced(&[("a", b"1"), ("b", b"2"), ("d/c", b"3")])
}

/// `verify` and `restore` name these paths, and the rest comes back.
#[track_caller]
fn assert_named(place: &Place, paths: &[&str], restored: &str) {
    let is_plain = |path: &String| path.len() < 96;
    assert_eq!(Vec::from_iter(place.unsound().into_iter().filter(is_plain)), paths);
    let summary = place.restore(&RestoreOptions::new());
    assert!(
        summary
            .failures
            .iter()
            .all(|(_, error)| matches!(error.kind(), ErrorKind::Damaged | ErrorKind::NotBestiary))
    );
    assert_eq!(
        Vec::from_iter(summary.failures.iter().map(|(path, _)| shown(path)).filter(is_plain)),
        paths
    );
    assert_eq!(place.names("out"), restored);
}

#[test]
fn two_files_that_are_swapped_are_named_even_without_a_manifest() {
    let place = three_files();
    let [a, b] = ["a", "b"].map(|name| place.stored(name));
    [(&*a, "x"), (&b, &a), ("x", &b)].iter().for_each(|(from, to)| place.rename(from, to));
    place.remove("enc/bestiary.manifest");
    assert_named(&place, &["a", "b"], "d d/c");
    assert_changes(place.sync(&SyncOptions::new().force(true)), &[("a", Mended), ("b", Mended)]);
    place.assert_restores();
}

#[test]
fn a_file_that_is_moved_or_removed_is_named() {
    let place = three_files();
    let [a, b, c] = ["a", "b", "d/c"].map(|name| place.stored(name));
    place.rename(
        &a,
        &format!("{}/{}", c.rsplit_once('/').unwrap().0, a.rsplit_once('/').unwrap().1),
    );
    place.remove(&b);
    assert_named(&place, &["a", "b"], "d d/c");
    assert_eq!(place.unsound().len(), 3);
}

#[test]
fn a_file_that_is_put_back_is_named_until_the_user_accepts_it() {
    let place = Place::synced(&[
        ("deleted", b"1"),
        ("large", &pattern(2 * DATA)),
        ("small", b"2"),
        ("z", b"3"),
    ]);
    place.merge("enc", "old");
    place.remove("plain/deleted");
    place.write("plain/large", pattern(3 * DATA));
    place.write("plain/small", "newer");
    changes(place.sync(&deleting()));
    ["large", "small"].map(|name| place.stored(name)).iter().for_each(|name| place.remove(name));
    place.merge("old", "enc");
    let named = ["deleted", "large", "small"];
    assert_named(&place, &named, "z");
    assert!(place.open().seal(false).unwrap().iter().any(|(_, found)| found.is_err()));
    assert!(bestiary::reencrypt(place.path("enc"), &options(), false).is_err());
    assert_eq!(place.unsound(), named);
    place.open().seal(true).unwrap();
    assert!(place.unsound().is_empty());
}

#[test]
fn a_sync_does_not_launder_what_it_has_no_source_for() {
    let place = three_files();
    place.remove(&place.stored("a"));
    place.remove("plain/a");
    place.write("plain/b", "changed");
    assert_failures(&place.sync(&SyncOptions::new()), &[("a", "removed")]);
    assert_eq!(place.unsound(), ["a"]);
}

#[test]
fn a_pin_refuses_an_older_folder_and_one_without_a_manifest() {
    let place = three_files();
    place.merge("enc", "old");
    place.write("plain/a", "newer");
    let pinned = options().expect_version(place.sync(&SyncOptions::new()).version.unwrap());
    Folder::open(place.path("enc"), &pinned).unwrap();
    place.remove("enc/bestiary.manifest");
    for top in ["old", "enc"] {
        assert_eq!(
            Folder::open(place.path(top), &pinned).unwrap_err().kind(),
            ErrorKind::WrongVersion
        );
    }
    let (sender, warnings) = std::sync::mpsc::channel();
    let listening =
        options().on_warning(move |_, message| sender.send(message.to_owned()).unwrap());
    Folder::open(place.path("enc"), &listening).unwrap().verify().unwrap();
    assert!(warnings.try_recv().unwrap().contains("not checked whether files have been removed"));
}

#[test]
fn what_two_computers_write_under_one_name_is_all_kept() {
    let place = three_files();
    place.merge("enc", "theirs");
    for (top, text) in [("theirs", "theirs"), ("enc", "ours")] {
        ["plain/a", "plain/new/file"].iter().for_each(|name| place.write(name, text));
        changes(
            bestiary::sync(place.path("plain"), place.path(top), &options(), &deleting()).unwrap(),
        );
    }
    place.merge("theirs", "enc");
    place.rename("theirs/bestiary.manifest", "enc/bestiary.sync-conflict-20270102-ABC.manifest");
    let b = place.stored("b");
    place.rename(&b, &b.replace(".bst", " (conflicted copy).bst"));
    changes(place.restore(&RestoreOptions::new()));
    assert_eq!(
        place.names("out"),
        "a a (conflict 1) b d d/c new new/file new (conflict 1) new (conflict 1)/file"
    );
    for pair in [["out/a", "out/a (conflict 1)"], ["out/new/file", "out/new (conflict 1)/file"]] {
        assert_ne!(place.read(pair[0]), place.read(pair[1]));
    }
    let before = place.listed();
    place.open().seal(false).unwrap();
    assert!(
        place.open().version().unwrap().is_some()
            && place.unsound().is_empty()
            && place.listed() == before
    );
}
