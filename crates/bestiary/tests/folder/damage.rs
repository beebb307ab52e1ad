//! Copies that are damaged, or are not ours.

use super::*;

/// A byte in the header, a data record, the index and the root of a file of three records.
const SPOTS: [usize; 4] =
    [2000, HEADER + RECORD + 100, HEADER + 3 * RECORD + 30, HEADER + 3 * RECORD + 120];

#[test]
fn damage_is_found_is_never_restored_and_is_mended_from_the_source() {
    for at in SPOTS {
        let place = Place::synced(&[("d/bad", &pattern(3 * DATA)), ("good", b"good")]);
        place.flip(&place.stored("d/bad"), at);
        assert_eq!(place.unsound(), ["d/bad"]);
        place.write("out/d/bad", "the user's own");
        place.set_time("out/d/bad", SystemTime::UNIX_EPOCH);
        assert_failures(&place.restore(&RestoreOptions::new()), &[("d/bad", "damaged")]);
        assert_eq!(place.names("out"), "d d/bad good");
        assert_eq!(place.read("out/d/bad"), b"the user's own");

        assert_changes(place.sync(&SyncOptions::new().checksum(true)), &[("d/bad", Mended)]);
        assert!(place.unsound().is_empty());
        place.assert_restores();
    }
}

#[test]
fn a_single_file_keeps_its_slots_and_is_never_replaced() {
    let place = Place::with(&[("a", &pattern(3 * DATA))]);
    let both = options().credential(Key::generate().unwrap());
    let sync =
        |options| bestiary::sync(place.path("plain/a"), place.path("c"), options, &deleting());
    changes(sync(&both).unwrap());
    // The damaged record is also the one in which the file now ends.
    place.flip("c", SPOTS[1]);
    place.write("plain/a", pattern(DATA + 10));
    let options = options();
    assert_changes(sync(&options).unwrap(), &[("", Mended)]);
    let reader = bestiary::Reader::new(place.read("c"), &options).unwrap();
    assert!(reader.verify().unwrap().is_intact() && reader.slots().len() == 2);

    let stranger = Options::new().credential(Key::generate().unwrap());
    assert_eq!(sync(&stranger).unwrap_err().kind(), ErrorKind::WrongKey);
    place.flip("c", SPOTS[0]);
    assert_eq!(sync(&options).unwrap_err().kind(), ErrorKind::Damaged);
    place.write("c", "plain text");
    assert_eq!(sync(&options).unwrap_err().kind(), ErrorKind::NotBestiary);
    assert_eq!(place.read("c"), b"plain text");
}

#[test]
fn a_repair_mends_each_file_and_the_manifest() {
    let place = Place::synced(&[("d/bad", &pattern(3 * DATA))]);
    let version = place.open().version().unwrap();
    place.flip(&place.stored("d/bad"), SPOTS[2]);
    place.flip("enc/bestiary.manifest", SPOTS[0]);
    assert_eq!(place.unsound(), ["", "d/bad"]);
    let before = place.picture("enc");
    for dry_run in [true, false] {
        assert!(place.picture("enc") == before);
        let findings = Folder::repair(place.path("enc"), &options(), dry_run).unwrap();
        assert_eq!(
            Vec::from_iter(findings.into_iter().map(|(_, found)| found.unwrap().mended.len())),
            [1, 1]
        );
    }
    assert!(place.unsound().is_empty() && place.open().version().unwrap() == version);
}

#[test]
fn without_a_manifest_what_has_lost_its_name_comes_back_under_another() {
    let long = "n".repeat(100);
    let place = Place::synced(&[("d/a", b"1"), (&long, b"2")]);
    place.remove(&place.stored("d"));
    place.remove("enc/bestiary.manifest");
    place
        .names("enc")
        .split(' ')
        .filter(|name| name.ends_with(".name"))
        .for_each(|name| place.remove(&format!("enc/{name}")));
    assert_eq!(place.unsound().len(), 2);
    Folder::repair(place.path("enc"), &options(), false).unwrap();
    changes(place.restore(&RestoreOptions::new()));
    assert_eq!(
        Vec::from_iter(place.picture("out").into_values().filter_map(|(bytes, ..)| bytes)),
        [b"1", b"2"]
    );
}

#[test]
fn of_two_twins_the_sound_one_stays() {
    for by_repair in [false, true] {
        let place = Place::synced(&[("a", &pattern(100))]);
        let stored = place.stored("a");
        place.write(&stored.replace(".bst", ".sync-conflict-1.bst"), place.read(&stored));
        place.set_time(&stored.replace(".bst", ".sync-conflict-1.bst"), place.time(&stored));
        place.flip(&stored, HEADER + 30);
        if by_repair {
            Folder::repair(place.path("enc"), &options(), false).unwrap();
        } else {
            changes(place.sync(&deleting()));
        }
        place.assert_restores();
    }
}

#[test]
fn a_damaged_copy_of_a_long_name_does_not_replace_the_sound_one() {
    let name = "n".repeat(100);
    let place = Place::synced(&[(&name, b"1")]);
    let store = place.stored(&name).rsplit_once('/').unwrap().0.to_owned();
    let copy = format!("{store} (conflict)");
    place.remove("enc/bestiary.manifest");
    place.merge(&store, &copy);
    let names = place.names(&copy);
    let long = names.split(' ').find(|name| name.ends_with(".name")).unwrap();
    place.write(&format!("{copy}/{long}"), "");
    Folder::repair(place.path("enc"), &options(), false).unwrap();
    assert_eq!(place.listed(), name);
}
