//! Runs that are stopped or disturbed, and what they leave for the next.

use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use super::*;

#[test]
fn a_run_that_is_stopped_anywhere_leaves_each_file_old_or_new() {
    let (old, new) = (pattern(2 * DATA), vec![7; 3 * DATA]);
    for stop in 0.. {
        let place = Place::synced(&[("changed", &old)]);
        for name in ["plain/changed", "plain/d/new"] {
            place.write(name, &new);
            place.set_time(name, SystemTime::UNIX_EPOCH);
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
        assert_eq!(place.names("enc").matches("bestiary").count(), 1, "{}", place.names("enc"));
        changes(place.restore(&RestoreOptions::new()));
        assert!([&old, &new].contains(&&place.read("out/changed")));
        changes(place.sync(&SyncOptions::new()));
        place.assert_restores();
    }
}

#[test]
fn a_file_in_mid_update_is_not_skipped() {
    let place = Place::synced(&[("id", b"1"), ("journal", b"2"), ("log", b"3")]);
    // Byte 40 is in the transaction id.
    place.flip("enc/id", 40);
    for name in ["journal", "log"] {
        place.write(&format!("enc/{name}.bestiary-{name}"), "");
        place.flip(&format!("plain/{name}"), 0);
    }
    let expected = [("id", Mended), ("journal", Updated), ("log", Updated)];
    assert_changes(place.sync(&SyncOptions::new()), &expected);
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
fn leftovers_are_cleared_away_and_a_live_run_s_files_are_not() {
    let place = Place::synced(&[("d/a", b"1")]);
    for top in ["enc", "out"] {
        place.write(&format!("{top}/.bestiary-run-0123456789abcdef.tmp"), "");
        place.write(&format!("{top}/d/.bestiary-run-0123456789abcdef-0.tmp"), "");
        place.write(&format!("{top}/d/.bestiary-run-ffffffffffffffff-7.tmp"), "");
    }
    changes(place.restore(&RestoreOptions::new()));
    assert_eq!(place.names("out"), "d d/a");

    // A second run starts and ends while the first has a file under its temporary name.
    place.write("plain/d/b", "2");
    fs::create_dir_all(place.path("second/d")).unwrap();
    let paths = Mutex::new(Some((place.path("second"), place.path("enc"))));
    let interleaved = options().threads(1).progress(move |done, _| {
        if let Some((second, enc)) = paths.lock().unwrap().take_if(|_| done == 2) {
            changes(bestiary::sync(second, &enc, &options(), &SyncOptions::new())?);
            assert_eq!(fs::read_dir(enc.join("d"))?.count(), 2);
        }
        Ok(())
    });
    let summary = place.sync_with(&interleaved, &SyncOptions::new()).unwrap();
    assert_changes(summary, &[("d/b", Created)]);
    assert_eq!(place.names("enc"), ".bestiary-key d d/a d/b");
}

#[test]
fn a_file_with_a_writer_is_neither_changed_nor_deleted() {
    let place = Place::synced(&[("a", b"1"), ("d/b", b"2")]);
    let within = options_within(&place.path("enc"));
    let _writers =
        ["enc/a", "enc/d/b"].map(|name| bestiary::Editor::open(place.path(name), &within).unwrap());
    place.write("plain/a", "changed");
    place.write("plain/c", "3");
    fs::remove_dir_all(place.path("plain/d")).unwrap();
    let summary = place.sync_with(&options().lock_timeout(Duration::ZERO), &deleting()).unwrap();
    assert_failures(&summary, &[("a", "locked"), ("d/b", "locked")]);
    assert_eq!(place.names("enc"), ".bestiary-key a c d d/b");
}
