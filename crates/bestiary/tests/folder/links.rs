//! Symbolic links, special files and odd names.

use std::os::unix::fs::symlink;

use super::*;

impl Place {
    /// Puts a link to `outside/{to}` in place of whatever has the name.
    fn lead_outside(&self, name: &str, to: &str) {
        drop(fs::remove_file(self.path(name)).or_else(|_| fs::remove_dir_all(self.path(name))));
        symlink(self.path("outside").join(to), self.path(name)).unwrap();
    }
}

#[test]
fn links_are_kept_and_special_files_are_reported() {
    let place = Place::with(&[("d/a", b"1")]);
    for (text, name) in [("d", "folder"), ("../nowhere", "dangling"), ("loop", "loop")] {
        symlink(text, place.path("plain").join(name)).unwrap();
    }
    let socket = place.path("plain/socket");
    place.write("plain/socket", "once a file");
    changes(place.sync(&SyncOptions::new()));
    fs::remove_file(&socket).unwrap();
    std::os::unix::net::UnixListener::bind(&socket).unwrap();
    assert_eq!(place.sync(&deleting()).special, [Path::new("socket")]);
    fs::remove_file(socket).and(fs::remove_file(place.path("plain/folder"))).unwrap();
    symlink("d/", place.path("plain/folder")).unwrap();
    assert_changes(place.sync(&SyncOptions::new()), &[("folder", Updated)]);
    place.assert_restores();
}

#[test]
fn no_link_leads_a_run_outside() {
    let place = Place::synced(&[("a", b"1"), ("d/b", b"2")]);
    place.assert_restores();
    place.write("outside/file", "untouched");
    let store = place.stored("d/b").rsplit_once('/').unwrap().0.to_owned();
    place.merge(&store, "outside");
    let before = place.picture("outside");

    place.lead_outside("out/a", "file");
    place.lead_outside("out/d", "");
    changes(place.restore(&RestoreOptions::new().force(true)));
    place.assert_restores();

    place.lead_outside(&place.stored("a"), "file");
    place.lead_outside(&store, "");
    assert_eq!(place.unsound(), ["a", "d"]);
    place.write("plain/d/new", "3");
    assert_failures(&place.sync(&deleting()), &[("d", "is a link")]);
    assert!(place.picture("outside") == before);
}

#[test]
fn a_key_file_journal_or_log_that_is_a_link_is_refused() {
    let place = Place::synced(&[("a", b"1"), ("b", b"2")]);
    place.write("outside/key", place.read("enc/bestiary.key"));
    place.lead_outside(&(place.stored("a") + ".bestiary-journal"), "key");
    place.lead_outside(&(place.stored("b") + ".bestiary-log"), "key");
    assert_failures(
        &place.restore(&RestoreOptions::new()),
        &["a", "b"].map(|name| (name, "not a regular file")),
    );

    ["enc/bestiary.key", "enc/bestiary.key.2"]
        .iter()
        .for_each(|name| place.lead_outside(name, "key"));
    assert_eq!(
        place.sync_with(&options(), &deleting()).unwrap_err().kind(),
        ErrorKind::NotBestiary
    );
    assert!(
        bestiary::add_slots(place.path("enc"), &options(), &[Key::generate().unwrap().into()])
            .is_err()
    );
}

#[test]
fn the_longest_name_has_room_for_a_journal() {
    let name = "n".repeat(255);
    let place = Place::synced(&[(&name, &pattern(2 * DATA))]);
    assert_changes(place.sync(&SyncOptions::new().checksum(true)), &[]);
    place.write(&format!("plain/{name}"), pattern(3 * DATA));
    assert_changes(place.sync(&SyncOptions::new()), &[(&name, Updated)]);
    place.assert_restores();
}
