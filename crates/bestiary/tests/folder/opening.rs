//! The folder's key file.

use bestiary::{Folder, Passphrase, Reader, Suite};

use super::*;

#[test]
fn an_empty_or_missing_folder_becomes_ours_and_no_other_does() {
    let place = tempfile::tempdir().unwrap();
    let path = |name: &str| place.path().join(name);
    fs::create_dir(path("empty")).unwrap();
    fs::write(path("empty/.bestiary-left.tmp"), "").unwrap();
    for name in ["empty", "missing"] {
        assert!(Folder::open(path(name), &options()).is_err());
        Folder::open_or_create(path(name), &options().suite(Suite::Phelix)).unwrap();
        let plain = Place::with(&[("a", b"text")]);
        let summary =
            bestiary::sync(plain.path("plain"), path(name), &options(), &SyncOptions::new());
        assert!(summary.unwrap().failures.is_empty());

        let file = fs::read(path(name).join("a")).unwrap();
        let reader = Reader::new(&file, &options_within(&path(name))).unwrap();
        assert_eq!((reader.suite(), reader.slots().len()), (Suite::Phelix, 1));
        assert_eq!(Reader::new(&file, &options()).unwrap_err().kind(), ErrorKind::WrongKey);
    }
    let error = Folder::open_or_create(place.path(), &options()).unwrap_err();
    assert_eq!(error.to_string(), "the folder is not empty, and has no .bestiary-key");
    assert_eq!(Folder::open(place.path(), &options()).unwrap_err().kind(), ErrorKind::Io);
    assert!(Folder::open_or_create(path("new"), &Options::new()).is_err() && !path("new").exists());
}

#[test]
fn a_context_binds_the_whole_folder_and_a_pin_is_refused() {
    let place = tempfile::tempdir().unwrap();
    let bound = Options::new().argon2_cost(8, 1, 1).credential(Passphrase::new("secret").unwrap());
    Folder::open_or_create(&place, &bound.clone().context("photos")).unwrap();
    Folder::open(&place, &bound.clone().context("photos")).unwrap();
    for wrong in [bound.clone(), bound.clone().context("music"), options().context("photos")] {
        assert_eq!(Folder::open(&place, &wrong).unwrap_err().kind(), ErrorKind::WrongKey);
    }
    let pinned = bound.context("photos").expect_version("00".repeat(32).parse().unwrap());
    assert_eq!(Folder::open(&place, &pinned).unwrap_err().kind(), ErrorKind::InvalidInput);
}

#[test]
fn a_key_file_that_holds_no_key_is_damage() {
    let place = tempfile::tempdir().unwrap();
    for text in [&b"hello"[..], &[0xff; 64], &[b'0'; 5000]] {
        let file = fs::File::create(place.path().join(".bestiary-key")).unwrap();
        bestiary::encrypt(text, file, &options()).unwrap();
        assert_eq!(Folder::open(&place, &options()).unwrap_err().kind(), ErrorKind::Damaged);
    }
}
