//! `reencrypt` beside other commands, and on folders that are not as they should be.

use bestiary_testkit::testdata;

use super::*;

fn key(byte: u8) -> Key {
    Key::from_bytes(&[byte; 32]).unwrap()
}

/// The name under which the next `reencrypt` of `enc` works.
fn successor(place: &Place) -> String {
    let id =
        place.read("enc/bestiary.key")[24..40].iter().fold(0, |id, &b| id << 8 | u128::from(b));
    format!("enc/.bestiary-new-{id:032x}")
}

#[test]
fn nothing_is_written_under_a_key_that_has_been_replaced_meanwhile() {
    let place = Place::synced(&[("a", b"1")]);
    let opened_before = place.open();
    bestiary::reencrypt(place.path("enc"), &options(), false).unwrap();
    assert!(opened_before.seal(true).unwrap_err().to_string().contains("a new key meanwhile"));
    place.assert_restores();
}

#[test]
fn no_leftover_lifts_a_pin() {
    let place = Place::synced(&[("a", b"1")]);
    place.merge("enc", "older");
    place.write("plain/b", "2");
    let pinned = options().expect_version(place.sync(&deleting()).version.unwrap());
    let refused = |top| bestiary::reencrypt(place.path(top), &pinned, false).unwrap_err().kind();
    place.merge("older", &successor(&place));
    assert_eq!(refused("enc"), ErrorKind::WrongVersion);
    fs::create_dir(place.path(&format!("older/.bestiary-new-{:032}", 0))).unwrap();
    assert_eq!(refused("older"), ErrorKind::WrongVersion);
}

#[test]
fn a_successor_under_other_credentials_does_not_take_over() {
    let place = Place::synced(&[("a", b"1")]);
    let theirs = Options::new().credential(key(2));
    changes(
        bestiary::sync(place.path("plain"), place.path("theirs"), &theirs, &deleting()).unwrap(),
    );
    let name = successor(&place);
    place.rename("theirs", &name);
    let outcome = bestiary::reencrypt_to(place.path("enc"), &options(), &[key(3).into()], false);
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::WrongKey);
    place.remove(&name);
    place.assert_restores();
}

#[test]
fn an_upgrade_leaves_no_file_of_ours_without_its_key() {
    let with_key = Options::new().credential(Key::read_file(testdata("kit/key")).unwrap());
    for name in ["pattern.bin", "bestiary.key", "d", "bestiary.manifest/.DS_Store"] {
        let place = Place::with(&[]);
        place.merge(testdata("folder"), "enc");
        place.write(&format!("enc/{name}"), "no magic");
        let before = place.picture("enc");
        let outcome =
            bestiary::reencrypt(place.path("enc"), &with_key.clone().context("sample"), false);
        assert!(outcome.unwrap_err().to_string().contains("is not an encrypted file"), "{name}");
        assert!(place.picture("enc") == before);
    }
}

#[test]
#[cfg(unix)]
fn a_change_of_slots_leaves_a_snapshot_alone() {
    let place = Place::synced(&[]);
    fs::hard_link(place.path("enc/bestiary.key"), place.path("snapshot")).unwrap();
    let before = place.read("snapshot");
    bestiary::add_slots(place.path("enc"), &options(), &[key(2).into()]).unwrap();
    assert!(place.read("snapshot") == before && place.read("enc/bestiary.key") != before);
}

#[test]
fn an_upgrade_takes_a_file_of_ours_under_any_name() {
    let with_key = Options::new().credential(Key::read_file(testdata("kit/key")).unwrap());
    let upgrade = |place: &Place| {
        bestiary::reencrypt(place.path("enc"), &with_key.clone().context("sample"), false)
    };
    let (place, name) = (Place::with(&[]), "enc/.Trash-1000/files/tax");
    place.merge(testdata("folder"), "enc");
    place.write(name, place.read("enc/pattern.bin"));
    place.flip(name, 0);
    assert_eq!(upgrade(&place).unwrap_err().kind(), ErrorKind::Damaged);
    place.flip(name, 0);
    std::fs::create_dir_all(place.path("enc/.Trash-1001/info")).unwrap();
    #[cfg(unix)]
    std::os::unix::fs::symlink("empty", place.path("enc/._link")).unwrap();
    upgrade(&place).unwrap();
    let with_key = with_key.clone().context("sample");
    let back =
        bestiary::restore(place.path("enc"), place.path("back"), &with_key, &Default::default());
    assert!(back.unwrap().failures.is_empty());
    assert!(place.path("back/.Trash-1001/info").is_dir());
    #[cfg(unix)]
    assert!(place.path("back/._link").is_symlink() && !place.path("enc/._link").is_symlink());
    assert!(!place.path(name).exists() && place.path("enc/.Trash-1001/info").exists());
}
