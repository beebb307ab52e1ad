//! Runs that are stopped or disturbed, and what they leave for the next.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::*;

#[test]
fn a_run_that_is_stopped_anywhere_leaves_each_file_old_or_new() {
    let (old, new) = (pattern(2 * DATA), vec![7; 3 * DATA]);
    for stop in 0.. {
        let place = Place::synced(&[("changed", &old)]);
        for name in ["plain/changed", "plain/d/new"] {
            place.write(name, &new);
            place.set_time(name, SystemTime::now() + Duration::from_secs(60));
        }
        let count = AtomicU64::new(0);
        let stopping = options().threads(1).progress(move |_, _| {
            if count.fetch_add(1, Ordering::SeqCst) < stop {
                Ok(())
            } else {
                Err(io::Error::other("stop"))
            }
        });
        let Err(error) = place.sync_with(&stopping, &SyncOptions::new()) else {
            return assert!(stop > 8);
        };
        assert_eq!(error.to_string(), "stop");
        assert!(!place.names("enc").contains(".bestiary-"), "{}", place.names("enc"));
        changes(place.restore(&RestoreOptions::new()));
        assert!([&old, &new].contains(&&place.read("out/changed")));
        changes(place.sync(&SyncOptions::new()));
        place.assert_restores();
    }
}

#[test]
fn a_file_in_mid_update_is_not_skipped() {
    let place = Place::synced(&[("journal", b"2"), ("log", b"3")]);
    for name in ["journal", "log"].map(|name| format!("{}.bestiary-{name}", place.stored(name))) {
        place.write(&name, "");
    }
    let summary = place.sync(&SyncOptions::new().dry_run(true));
    let expected = [("journal", Updated), ("log", Updated)];
    assert_changes(summary, &expected);
    changes(place.sync(&SyncOptions::new()));
    assert!(!place.names("enc").contains(".bestiary-"), "{}", place.names("enc"));
    place.assert_restores();
}

#[test]
fn a_source_that_changes_while_it_is_read_is_not_recorded() {
    for is_new in [true, false] {
        let place = if is_new { Place::with(&[]) } else { Place::synced(&[("a", b"old")]) };
        place.write("plain/a", pattern(DATA));
        let path = place.path("plain/a");
        let meddling = options()
            .progress(move |done, _| if done > 0 { fs::write(&path, [1; DATA]) } else { Ok(()) });
        let summary = place.sync_with(&meddling, &SyncOptions::new()).unwrap();
        assert_failures(&summary, &[("a", "changed while it was read")]);
        changes(place.restore(&RestoreOptions::new()));
        assert_eq!(fs::read(place.path("out/a")).ok(), (!is_new).then(|| b"old".to_vec()));
        changes(place.sync(&SyncOptions::new()));
        place.assert_restores();
    }
}

#[test]
fn leftovers_are_cleared_away() {
    let place = Place::synced(&[("d/a", b"1")]);
    for (top, inner) in [("enc", place.stored("d/a").rsplit_once('/').unwrap().0), ("out", "out/d")]
    {
        place.write(&format!("{top}/.bestiary-run-0123456789abcdef.tmp"), "");
        place.write(&format!("{inner}/.bestiary-run-0123456789abcdef-0.tmp"), "");
        place.write(&format!("{inner}/.bestiary-run-ffffffffffffffff-7.tmp"), "");
    }
    changes(place.restore(&RestoreOptions::new()));
    assert_eq!(place.names("out"), "d d/a");
    changes(place.sync(&SyncOptions::new()));
    assert!(!place.names("enc").contains(".tmp"));
}

#[test]
fn one_writer_at_a_time_changes_a_folder() {
    let place = Place::with(&[("a", b"1")]);
    let (plain, enc, second) = (place.path("plain"), place.path("enc"), Arc::new(Mutex::new(None)));
    let outcome = second.clone();
    let interleaved = options().progress(move |_, _| {
        let refused =
            bestiary::sync(&plain, &enc, &options().lock_timeout(Duration::ZERO), &deleting());
        *outcome.lock().unwrap() = refused.err().map(|error| error.kind());
        Ok(())
    });
    assert_changes(place.sync_with(&interleaved, &SyncOptions::new()).unwrap(), &[("a", Created)]);
    assert_eq!(*second.lock().unwrap(), Some(ErrorKind::Locked));
}

#[test]
fn a_file_with_a_reader_is_not_changed_in_place_and_the_folder_still_verifies() {
    let place = Place::synced(&[("a", &pattern(2 * DATA))]);
    let reader = place.open().open_file("a").unwrap();
    place.write("plain/a", pattern(3 * DATA));
    place.write("plain/c", "3");
    let summary = place.sync_with(&options().lock_timeout(Duration::ZERO), &deleting()).unwrap();
    assert_failures(&summary, &[("a", "locked")]);
    assert!(
        place.listed() == "a c"
            && place.unsound().is_empty()
            && reader.verify().unwrap().is_intact()
    );
}
