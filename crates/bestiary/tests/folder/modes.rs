//! Permissions and times. Root is held back by none of them, so these prove most as another user.

use std::os::unix::fs::PermissionsExt;

use super::*;

impl Place {
    fn chmod(&self, name: &str, mode: u32) {
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(mode)).unwrap();
    }

    fn mode(&self, name: &str) -> u32 {
        self.path(name).metadata().unwrap().permissions().mode() & 0o7777
    }
}

#[test]
fn read_only_copies_are_updated_and_deleted() {
    let place = Place::with(&[("d/a", b"1"), ("d/e/b", b"2")]);
    let modes = [("d/a", 0o444), ("d/e/b", 0o400), ("d/e", 0o500), ("d", 0o555), ("", 0o550)];
    let set = |top: &str, extra: u32| {
        for (name, mode) in modes.iter().filter(|(name, _)| place.path(top).join(name).exists()) {
            place.chmod(&format!("{top}/{name}"), mode | extra);
        }
    };
    set("plain", 0);
    changes(place.sync(&SyncOptions::new()));
    place.assert_restores();

    set("plain", 0o200);
    place.write("plain/d/a", "changed");
    place.write("plain/d/new", "3");
    set("plain", 0);
    assert_changes(place.sync(&SyncOptions::new()), &[("d/a", Updated), ("d/new", Created)]);
    place.assert_restores();
    assert_changes(place.sync(&SyncOptions::new().checksum(true)), &[]);

    set("plain", 0o200);
    fs::remove_dir_all(place.path("plain/d")).unwrap();
    changes(place.sync(&deleting().force(true)));
    assert_eq!(place.listed(), "");
    set("out", 0o200);
}

#[test]
fn a_mode_is_kept_in_the_entry_and_not_by_the_disk() {
    let place = Place::synced(&[("a", b"1")]);
    let (usual, version) = (place.mode(&place.stored("a")), place.version(&place.stored("a")));
    place.chmod("plain/a", 0o500);
    assert_changes(place.sync(&SyncOptions::new()), &[("a", Updated)]);
    assert_eq!(
        (place.mode(&place.stored("a")), place.version(&place.stored("a"))),
        (usual, version)
    );
    place.chmod(&place.stored("a"), 0o777);
    place.assert_restores();
}

#[test]
#[cfg(target_os = "linux")]
fn an_empty_folder_that_cannot_be_entered_is_copied() {
    let place = Place::with(&[("a", b"1")]);
    fs::create_dir(place.path("plain/d")).unwrap();
    place.chmod("plain/d", 0o644);
    assert_changes(place.sync(&SyncOptions::new()), &[("a", Created), ("d", Created)]);
}

#[test]
fn an_encrypted_folder_that_cannot_be_entered_gets_no_plaintext() {
    let place = Place::synced(&[("a", b"1")]);
    Folder::open_or_create(place.path("out/"), &options()).unwrap();
    for mode in [0, 0o644] {
        place.chmod("out", mode);
        let how = RestoreOptions::new();
        assert!(bestiary::restore(place.path("enc"), place.path("out"), &options(), &how).is_err());
        assert_eq!(place.mode("out"), mode);
    }
    place.chmod("out", 0o700);
    assert!(!place.path("out/a").exists());
}

#[test]
fn set_id_bits_are_dropped_and_old_times_are_kept() {
    let place = Place::with(&[("d/tool", b"1")]);
    place.set_time("plain/d/tool", SystemTime::UNIX_EPOCH - Duration::from_millis(1500));
    place.chmod("plain/d/tool", 0o6755);
    place.chmod("plain/d", 0o1777);
    changes(place.sync(&SyncOptions::new()));
    assert_changes(place.sync(&SyncOptions::new()), &[]);
    place.chmod(&place.stored("d/tool"), 0o4700);
    changes(place.restore(&RestoreOptions::new()));
    assert_eq!([place.mode("out/d/tool"), place.mode("out/d")], [0o755, 0o1777]);
    assert_eq!(place.time("out/d/tool"), place.time("plain/d/tool"));
}

#[test]
fn a_restore_leaves_the_mode_of_a_folder_that_holds_other_things() {
    let place = Place::synced(&[("a", b"1")]);
    place.write("out/other", "");
    place.chmod("out", 0o1777);
    changes(place.restore(&RestoreOptions::new()));
    assert_eq!(place.mode("out"), 0o1777);
}

#[test]
fn what_cannot_be_read_is_named_and_its_copy_is_kept() {
    let place = Place::synced(&[("a", b"1"), ("d/b", b"2")]);
    place.write("plain/a", "changed");
    place.chmod("plain/a", 0);
    if fs::read(place.path("plain/a")).is_ok() {
        return eprintln!("SKIPPED: root can read anything");
    }
    place.chmod("plain/d", 0);
    let summary = place.sync(&deleting());
    place.chmod("plain/d", 0o700);
    assert_failures(&summary, &[("a", "denied"), ("d", "denied")]);
    assert_eq!(place.listed(), "a d d/b");
}
