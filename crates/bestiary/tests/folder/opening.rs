//! The folder's key file.

use bestiary::{Passphrase, Suite};

use super::*;

const KEYS: [&str; 2] = ["enc/bestiary.key", "enc/bestiary.key.2"];

fn other() -> Options {
    Options::new().credential(Key::from_bytes(&[2; 32]).unwrap())
}

#[test]
fn an_empty_or_missing_folder_becomes_ours_and_no_other_does() {
    let litter = ["enc/.bestiary-left.tmp", "enc/.DS_Store", "enc/.stfolder/x", "enc/lost+found/x"];
    for litter in [&litter[..], &[]] {
        let place = Place::with(&[("a", b"text")]);
        litter.iter().for_each(|name| place.write(name, ""));
        assert!(Folder::open(place.path("enc"), &options()).is_err());
        Folder::open_or_create(place.path("enc"), &options().suite(Suite::Phelix)).unwrap();
        changes(place.sync(&deleting()));
        let file = place.read(&place.stored("a"));
        let info = bestiary::inspect(&file).unwrap();
        assert_eq!((info.suite, info.slots.len()), (Suite::Phelix, 1));
        assert_eq!(
            bestiary::Reader::new(&file, &options()).unwrap_err().kind(),
            ErrorKind::WrongKey
        );
        assert!(litter.iter().skip(1).all(|name| place.path(name).exists()));
    }
    let place = Place::with(&[]);
    let error = Folder::open_or_create(&place.0, &options()).unwrap_err();
    assert_eq!(error.to_string(), "the folder is not empty, and has no bestiary.key");
    assert_eq!(Folder::open(&place.0, &options()).unwrap_err().kind(), ErrorKind::Io);
    assert!(
        Folder::open_or_create(place.path("new"), &Options::new()).is_err()
            && !place.path("new").exists()
    );
}

#[test]
fn a_context_binds_the_whole_folder() {
    let place = tempfile::tempdir().unwrap();
    let bound = Options::new().argon2_cost(8, 1, 1).credential(Passphrase::new("secret").unwrap());
    Folder::open_or_create(&place, &bound.clone().context("photos")).unwrap();
    Folder::open(&place, &bound.clone().context("photos")).unwrap();
    for wrong in [bound.clone(), bound.clone().context("music"), options().context("photos")] {
        assert_eq!(Folder::open(&place, &wrong).unwrap_err().kind(), ErrorKind::WrongKey);
    }
}

#[test]
fn no_other_file_of_the_user_s_serves_as_a_key_file() {
    let place = Place::with(&[]);
    for text in
        ["hello".into(), "ab".repeat(32), format!("bestiary folder 2\n{}\n", "ab".repeat(32))]
    {
        place.write(KEYS[0], "");
        bestiary::encrypt(
            text.as_bytes(),
            fs::File::create(place.path(KEYS[0])).unwrap(),
            &options(),
        )
        .unwrap();
        assert!(Folder::open(place.path("enc"), &options()).is_err(), "{text}");
        assert!(place.sync_with(&options(), &deleting()).is_err());
    }
}

#[test]
fn either_copy_of_the_key_is_enough_and_a_repair_mends_the_other() {
    for (name, spot) in
        KEYS.iter().flat_map(|name| [None, Some(70), Some(HEADER + 30)].map(|spot| (name, spot)))
    {
        let place = Place::synced(&[("a", b"1")]);
        spot.map_or_else(|| place.remove(name), |at| place.flip(name, at));
        place.assert_restores();
        assert_eq!(place.unsound(), [&name[4..]]);
        assert!(
            Folder::repair(place.path("enc"), &options(), false)
                .unwrap()
                .iter()
                .all(|(_, found)| found.is_ok())
        );
        assert!(place.unsound().is_empty() && place.read(KEYS[0]) == place.read(KEYS[1]));
    }
}

#[test]
fn a_folder_without_its_key_file_says_so_and_gets_no_new_one() {
    let place = Place::synced(&[("a", b"1")]);
    KEYS.iter().for_each(|name| place.remove(name));
    for error in [
        Folder::open(place.path("enc"), &options()).unwrap_err(),
        place.sync_with(&options(), &deleting()).unwrap_err(),
    ] {
        assert!(
            error.kind() == ErrorKind::Damaged && error.to_string().contains("key file is missing"),
            "{error}"
        );
    }
}

#[test]
fn a_change_of_slots_reaches_both_copies_and_only_a_new_key_revokes() {
    let place = Place::synced(&[("d/a", b"1")]);
    let (enc, stored, before) = (place.path("enc"), place.stored("d/a"), place.read(KEYS[0]));
    bestiary::add_slots(&enc, &options(), &[Key::from_bytes(&[2; 32]).unwrap().into()]).unwrap();
    bestiary::remove_slot(Folder::key_file(&enc, &other()).unwrap(), &other(), 0).unwrap();
    assert!(place.read(KEYS[0]) == place.read(KEYS[1]) && place.path(&stored).exists());
    assert_eq!(Folder::open(&enc, &options()).unwrap_err().kind(), ErrorKind::WrongKey);

    let version = bestiary::reencrypt(&enc, &other(), false).unwrap();
    assert!(
        Folder::open(&enc, &other().expect_version(version)).unwrap().open_file("d/a").is_ok()
            && !place.path(&stored).exists()
    );
    KEYS.iter().for_each(|name| place.write(name, &before));
    assert!(Folder::open(&enc, &options()).unwrap_err().to_string().contains("another folder"));
}
