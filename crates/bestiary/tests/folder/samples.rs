//! The folders that earlier versions have stored.

use bestiary_testkit::testdata;

use super::*;

fn with_key() -> Options {
    Options::new().credential(Key::read_file(testdata("kit/key")).unwrap()).context("sample")
}

fn restored(place: &Place, from: impl AsRef<Path>, options: &Options) -> String {
    changes(bestiary::restore(from, place.path("out"), options, &RestoreOptions::new()).unwrap());
    let contents =
        ["out/empty", "out/notes/plan.txt", "out/pattern.bin"].map(|name| place.read(name));
    assert!(contents == [Vec::new(), b"attack at dawn\n".to_vec(), pattern(70000)]);
    place.names("out")
}

#[test]
fn format_1_opens_and_is_changed_by_nothing_but_its_upgrade() {
    let (place, names) = (Place::with(&[("a", b"1")]), "empty notes notes/plan.txt pattern.bin");
    place.merge(testdata("folder"), "enc");
    place.write("enc/.DS_Store", "theirs");
    let (enc, before) = (place.path("enc"), place.picture("enc"));
    assert_eq!(restored(&place, testdata("folder"), &with_key()), names);
    assert_eq!(
        Folder::open(&enc, &with_key()).unwrap().list("notes", false).unwrap()[0]
            .1
            .as_ref()
            .unwrap()
            .len,
        15
    );
    let refusals = [
        place.sync_with(&with_key(), &deleting()).map(drop),
        bestiary::remove_slot(&enc, &with_key(), 0).map(drop),
    ];
    assert!(refusals.iter().all(|refusal| {
        refusal.as_ref().unwrap_err().to_string().contains("`bestiary reencrypt FOLDER`")
    }));
    assert!(place.picture("enc") == before);

    let version = bestiary::reencrypt(&enc, &with_key(), false).unwrap();
    place.remove("out");
    assert_eq!(restored(&place, &enc, &with_key().expect_version(version)), names);
    assert_eq!(place.time("out/notes/plan.txt"), before[Path::new("notes/plan.txt")].2);
    let top = Vec::from_iter(
        place.names("enc").split(' ').filter(|name| !name.contains('/')).map(String::from),
    );
    assert_eq!(top, [".DS_Store", "bestiary.key", "bestiary.key.2", "bestiary.manifest", "d"]);
    assert_changes(place.sync_with(&with_key(), &SyncOptions::new()).unwrap(), &[("a", Created)]);
}

#[test]
#[cfg(unix)]
fn format_2_opens() {
    use std::os::unix::fs::PermissionsExt;

    let place = Place::with(&[]);
    let pinned = with_key().expect_version(
        "4a70f599dff64745487dd0061bed5ce23895158a5b35b0caa89e9c3806c7fb34".parse().unwrap(),
    );
    let long = "long ".repeat(30) + "name";
    assert_eq!(
        restored(&place, testdata("folder-2"), &pinned),
        format!("empty hollow link {long} notes notes/plan.txt pattern.bin")
    );
    assert_eq!(fs::read_link(place.path("out/link")).unwrap(), Path::new("notes/plan.txt"));
    assert_eq!(
        place.path("out/notes/plan.txt").metadata().unwrap().permissions().mode() & 0o777,
        0o640
    );
    assert_eq!(
        place.time("out/pattern.bin"),
        SystemTime::UNIX_EPOCH + Duration::new(1_700_000_000, 500)
    );
}
