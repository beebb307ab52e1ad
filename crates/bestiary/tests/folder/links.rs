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
    place.write("outside/b", place.read("enc/d/b"));
    let before = place.picture("outside");

    place.lead_outside("out/a", "file");
    place.lead_outside("out/d", "");
    place.assert_restores();

    place.lead_outside("enc/a", "file");
    place.lead_outside("enc/d", "");
    place.lead_outside("enc/extra", "");
    assert_failures(&place.restore(&RestoreOptions::new().only("d/b")), &[("d/b", "no such")]);
    let refused = ["a", "d"].map(|name| (name, "a symbolic link is in the way"));
    assert_failures(&place.sync(&SyncOptions::new()), &refused);
    changes(place.sync(&deleting()));
    place.assert_restores();
    assert!(place.picture("outside") == before);
}

#[test]
fn a_key_file_journal_or_log_that_is_a_link_is_refused() {
    let place = Place::synced(&[("a", b"1"), ("b", b"2")]);
    place.write("outside/key", place.read("enc/.bestiary-key"));
    place.lead_outside("enc/a.bestiary-journal", "key");
    place.lead_outside("enc/b.bestiary-log", "key");
    let refused = ["a", "b"].map(|name| (name, "is a symbolic link"));
    assert_failures(&place.sync(&deleting()), &refused);
    assert_failures(&place.restore(&RestoreOptions::new()), &refused);

    place.lead_outside("enc/.bestiary-key", "key");
    assert_eq!(
        place.sync_with(&options(), &deleting()).unwrap_err().kind(),
        ErrorKind::NotBestiary
    );
    assert!(Folder::key_file(place.path("enc"), &options()).is_err());
}

#[test]
fn a_name_with_no_room_for_a_journal_can_be_updated() {
    let name = "n".repeat(255);
    let place = Place::synced(&[(&name, b"1")]);
    assert_changes(place.sync(&SyncOptions::new().checksum(true)), &[]);
    place.write(&format!("plain/{name}"), "changed");
    assert_changes(place.sync(&SyncOptions::new()), &[(&name, Updated)]);
    place.assert_restores();
}
