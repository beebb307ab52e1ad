//! Copies that are damaged, or are not ours.

use super::*;

/// A byte in the header, a data record, the index and the root of a file of three records.
const SPOTS: [usize; 4] =
    [2000, HEADER + RECORD + 100, HEADER + 3 * RECORD + 30, HEADER + 3 * RECORD + 120];

fn unsound(place: &Place) -> Vec<String> {
    let findings = Folder::open(place.path("enc"), &options()).unwrap().verify().unwrap();
    assert_eq!(findings.len(), 3);
    let bad = findings.iter().filter(|(_, found)| !found.as_ref().is_ok_and(|f| f.1.is_intact()));
    bad.map(|(name, _)| shown(name)).collect()
}

#[test]
fn damage_is_found_is_never_restored_and_is_mended_from_the_source() {
    for at in SPOTS {
        let place = Place::synced(&[("d/bad", &pattern(3 * DATA)), ("good", b"good")]);
        place.flip("enc/d/bad", at);
        assert_eq!(unsound(&place), ["d/bad"]);
        place.write("out/d/bad", "the user's own");
        assert_failures(&place.restore(&RestoreOptions::new()), &[("d/bad", "damaged")]);
        assert_eq!(place.names("out"), "d d/bad good");
        assert_eq!(place.read("out/d/bad"), b"the user's own");

        assert_changes(place.sync(&SyncOptions::new().checksum(true)), &[("d/bad", Mended)]);
        assert!(unsound(&place).is_empty());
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
fn a_stranger_is_replaced_only_with_deletion() {
    let place = Place::synced(&[("a", b"1"), ("b", b"2")]);
    bestiary::encrypt(&b"1"[..], fs::File::create(place.path("enc/a")).unwrap(), &options())
        .unwrap();
    place.set_time("enc/a", place.time("plain/a"));
    place.write("enc/b", "plain text");
    assert_eq!(unsound(&place), ["a", "b"]);
    let refused = ["a", "b"].map(|name| (name, "not under the folder's key"));
    assert_failures(&place.sync(&SyncOptions::new()), &refused);
    assert_changes(place.sync(&deleting()), &[("a", Updated), ("b", Updated)]);
    place.assert_restores();
}
