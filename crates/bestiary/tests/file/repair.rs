//! Mending what has rotted, and refusing to where there is no proof.

use std::fs;
use std::io::Write;

use bestiary::{Identity, Passphrase, Repair, Suite};

use super::local::Stored;
use super::*;

/// Repairs `damaged` in the place of `file`, and returns the outcome and the bytes that it leaves.
fn repaired(file: &Stored, damaged: &[u8], options: &Options) -> (Result<Repair>, Vec<u8>) {
    fs::write(&file.path, damaged).unwrap();
    (bestiary::repair(&file.path, options, false), file.bytes())
}

fn changed(sound: &[u8], at: usize, change: u8) -> Vec<u8> {
    let mut damaged = sound.to_vec();
    damaged[at] ^= change;
    damaged
}

/// Damages each of `places` in turn. Every reader must suggest a repair, and that must undo the damage.
fn assert_mended(plaintext: &[u8], options: &Options, places: impl Fn(usize) -> Vec<(usize, u8)>) {
    let file = Stored::new(plaintext, options);
    let sound = file.bytes();
    let pinned = options.clone().expect_version(Reader::new(&sound, options).unwrap().version());
    for (at, change) in places(sound.len()) {
        let damaged = changed(&sound, at, change);
        for (result, _) in three_ways(&damaged, options) {
            let error = result.unwrap_err();
            assert!(
                error.hint().is_some_and(|hint| hint.contains("bestiary repair")),
                "{at}: {error:?}"
            );
        }
        let (repair, after) = repaired(&file, &damaged, &pinned);
        let repair = repair.unwrap_or_else(|error| panic!("{at}: {error}"));
        assert!(after == sound && repair.report.is_intact() && repair.mended.len() == 1, "{at}");
    }
}

fn flips(places: impl IntoIterator<Item = usize>) -> Vec<(usize, u8)> {
    places.into_iter().map(|at| (at, 1 << (at % 8))).collect()
}

#[test]
fn any_byte_outside_the_data_is_mended() {
    assert_mended(b"rotten", &options(), |size| {
        let header = (0..150).chain([2000]).chain(HEADER - 66..HEADER);
        flips(header.chain(HEADER..HEADER + 21).chain(HEADER + 43..size))
    });
}

#[test]
fn any_value_of_a_byte_is_mended() {
    // The header's length, a slot's length, its key, the padding, the HMAC, and the root's salt.
    assert_mended(b"", &options(), |_| {
        let places = [17, 18, 58, 90, 3000, HEADER - 40, HEADER + 9];
        places.into_iter().flat_map(|at| [(at, 0x30), (at, 0xff)]).collect()
    });
    // A zero at the end of the slots looks like padding.
    let file = Stored::new(b"", &options());
    let sound = file.bytes();
    assert!(repaired(&file, &changed(&sound, 141, sound[141]), &options()).1 == sound);
}

#[test]
fn every_suite_every_credential_and_a_long_header() {
    for &suite in Suite::ALL {
        assert_mended(b"x", &options().suite(suite).context("name"), |size| {
            flips([10, 12, HEADER + 5, size - 80, size - 62, size - 50, size - 20, size - 1])
        });
    }
    let passphrase = no_credential().credential(Passphrase::new("words").unwrap());
    assert_mended(b"x", &passphrase, |_| flips([56, 58, 62, 65, 66, 70, 80]));
    let identities = (0..3).map(|_| Identity::generate_post_quantum());
    assert_mended(b"x", &identities.fold(no_credential(), Options::credential), |_| {
        vec![(17, 0x30), (200, 4), (HEADER + 10, 1), (2 * HEADER - 70, 9)]
    });
}

#[test]
fn damage_in_many_records_is_mended_at_once() {
    let file = Stored::new(&pattern(SEGMENT + 2 * DATA), &options());
    let sound = file.bytes();
    let mut damaged = sound.clone();
    // A record in the first segment has no start; the second index and the root have only their tags.
    damaged[record(7).start..][..21].fill(0);
    damaged[record(257).end + 21..][..32].fill(0);
    damaged[sound.len() - 56..][..40].fill(0);
    damaged[100] ^= 1;
    let (repair, after) = repaired(&file, &damaged, &options());
    assert!(repair.unwrap().mended.len() == 4 && after == sound);
    let (repair, after) = repaired(&file, &sound, &options());
    assert!(repair.unwrap().mended.is_empty() && after == sound);
}

#[test]
fn what_is_proved_is_mended_beside_data_that_is_lost() {
    let file = Stored::new(&pattern(2 * DATA), &options());
    let lost = changed(&file.bytes(), record(1).start + 99, 1);
    let (repair, after) = repaired(&file, &changed(&lost, 30, 1), &options());
    assert!(
        repair.unwrap().report.gaps == [Range { start: DATA as u64, end: 2 * DATA as u64 }]
            && after == lost
    );
    let error = Reader::new(&lost, &options()).unwrap().read_at(DATA as u64, &mut [0]).unwrap_err();
    assert_eq!(error.hint(), None);

    // Only a whole file proves that an update is not half done.
    let in_update = changed(&lost, 40, 1);
    let (repair, after) = repaired(&file, &in_update, &options());
    assert!(repair.unwrap_err().kind() == ErrorKind::Interrupted && after == in_update);
}

#[test]
fn without_proof_nothing_changes() {
    let file = Stored::new(b"old", &options());
    let old = file.bytes();
    let mut editor = file.edit();
    editor.write_all(b"new").unwrap();
    editor.commit().unwrap();
    drop(editor);
    let (new, data) = (file.bytes(), HEADER..HEADER + 40);
    let assert_unchanged = |damaged: &[u8], options: &Options, kind| {
        let (repair, after) = repaired(&file, damaged, options);
        let verdict = repair.map(|repair| repair.report.is_intact()).map_err(|error| error.kind());
        assert!(after == damaged && [Ok(false), Err(kind)].contains(&verdict), "{verdict:?}");
    };

    // An older record is put back, and the index is edited to list it: in GCM, by the same XOR.
    let mut rolled_back = new.clone();
    rolled_back[data.clone()].copy_from_slice(&old[data.clone()]);
    assert_unchanged(&rolled_back, &options(), ErrorKind::Damaged);
    for i in 0..16 {
        rolled_back[data.end + 21 + i] ^= old[HEADER + 5 + i] ^ new[HEADER + 5 + i];
    }
    assert_unchanged(&rolled_back, &options(), ErrorKind::Damaged);
    let with_old_index = [&old[..old.len() - 61], &new[new.len() - 61..]].concat();
    assert_unchanged(&with_old_index, &options(), ErrorKind::Damaged);

    let twice = |a, b| changed(&changed(&new, a, 1), b, 1);
    for damaged in [
        twice(new.len() - 1, new.len() - 2),
        twice(70, 80),
        twice(30, new.len() - 1)[..new.len() - 3].to_vec(),
    ] {
        assert_unchanged(&damaged, &options(), ErrorKind::Damaged);
    }
    let rotted = changed(&new, 30, 1);
    assert_unchanged(&rotted, &no_credential().credential(key(2)), ErrorKind::WrongKey);
    let older = Reader::new(&old, &options()).unwrap().version();
    assert_unchanged(&rotted, &options().expect_version(older), ErrorKind::WrongVersion);
    assert_unchanged(&pattern(9000), &options(), ErrorKind::NotBestiary);
}

#[test]
fn a_salvage_searches_the_header_too_and_pins_only_a_proven_one() {
    let sound = encrypted(b"rotten", &options());
    let pinned = options().expect_version(Reader::new(&sound, &options()).unwrap().version());
    let salvaged = |file: &[u8], options: &Options| {
        let mut plaintext = Vec::new();
        bestiary::salvage(file, &mut plaintext, options)
            .map(|report| (report.is_intact(), plaintext))
    };
    for at in [0, 8, 10, 12, 17, 20, 24, 56, 58, 90, HEADER - 40] {
        assert_eq!(
            salvaged(&changed(&sound, at, 4), &pinned).unwrap(),
            (false, b"rotten".to_vec())
        );
    }
    let beyond_search = changed(&changed(&sound, 1000, 1), 2000, 1);
    assert_eq!(salvaged(&beyond_search, &options()).unwrap(), (false, b"rotten".to_vec()));
    assert_eq!(salvaged(&beyond_search, &pinned).unwrap_err().kind(), ErrorKind::WrongVersion);
}

#[test]
fn a_pinned_salvage_leaves_out_records_whose_index_is_lost() {
    let sound = encrypted(b"rotten", &options());
    let pinned = options().expect_version(Reader::new(&sound, &options()).unwrap().version());
    let without_index = changed(&sound, sound.len() - 62, 1);
    for (options, expected) in [(options(), *b"rotten"), (pinned, [0; 6])] {
        let mut plaintext = Vec::new();
        bestiary::salvage(&without_index[..], &mut plaintext, &options).unwrap();
        assert_eq!(plaintext, expected);
    }
}
