//! Every way of spoiling a file is refused, and only true plaintext comes out before that.

use bestiary::Suite;

use super::*;

#[track_caller]
fn assert_spoilt(file: &[u8], plaintext: &[u8], what: &str) {
    for (result, released) in three_ways(file, &options()) {
        let kind = result.expect_err(what).kind();
        use ErrorKind::*;
        assert!(
            matches!(kind, Damaged | NotBestiary | Unsupported | Interrupted),
            "{what}: {kind:?}"
        );
        assert!(plaintext.starts_with(&released), "{what}");
    }
}

#[test]
fn every_byte_flipped_and_every_prefix() {
    for (&suite, plaintext) in
        Suite::ALL.iter().map(|suite| (suite, pattern(100))).chain([(&Suite::Twofish, Vec::new())])
    {
        let file = encrypted(&plaintext, &options().suite(suite));
        for at in 0..file.len() {
            let mut flipped = file.clone();
            flipped[at] ^= 1 << (at % 8);
            assert_spoilt(&flipped, &plaintext, &format!("{suite}: byte {at}"));
            assert_spoilt(&file[..at], &plaintext, &format!("{suite}: {at} bytes"));
        }
    }
}

#[test]
fn records_swapped_repeated_dropped_appended_or_foreign() {
    let plaintext = pattern(3 * DATA);
    for &suite in Suite::ALL {
        let [file, other] = [(); 2].map(|()| encrypted(&plaintext, &options().suite(suite)));
        let root = file.len() - 61;
        let ranges =
            [0..HEADER, record(0), record(1), record(2), record(3).start..root, root..file.len()];
        let parts = ranges.clone().map(|range| &file[range]).to_vec();
        let spoilt = |what: &str, i: usize, change: &dyn Fn(&mut Vec<Vec<u8>>)| {
            let mut parts: Vec<Vec<u8>> = parts.iter().map(|part| part.to_vec()).collect();
            change(&mut parts);
            assert_spoilt(&parts.concat(), &plaintext, &format!("{suite}: part {i} {what}"));
        };
        for i in 0..parts.len() {
            spoilt("dropped", i, &|parts| drop(parts.remove(i)));
            spoilt("repeated", i, &|parts| parts.insert(i, parts[i].clone()));
            spoilt("appended", i, &|parts| parts.push(parts[i].clone()));
            spoilt("foreign", i, &|parts| parts[i] = other[ranges[i].clone()].to_vec());
            for j in 0..i {
                spoilt("swapped", i, &|parts| parts.swap(i, j));
                spoilt("overwritten", i, &|parts| parts[i] = parts[j].clone());
            }
        }
        spoilt("followed by a byte", 5, &|parts| parts.push(vec![0]));
    }
}

#[test]
fn segments_swapped_or_dropped() {
    let plaintext = pattern(2 * SEGMENT);
    let file = encrypted(&plaintext, &options().suite(Suite::Phelix));
    let (header, rest) = file.split_at(HEADER);
    let (first, second, root) = (
        &rest[..STORED_SEGMENT],
        &rest[STORED_SEGMENT..2 * STORED_SEGMENT],
        &rest[2 * STORED_SEGMENT..],
    );
    assert_spoilt(&[header, second, first, root].concat(), &plaintext, "swapped");
    assert_spoilt(&[header, first, root].concat(), &plaintext, "dropped");
    assert_spoilt(&[header, first].concat(), &plaintext, "cut after an index");
}

#[test]
fn damage_is_placed() {
    let mut file = encrypted(&pattern(3 * DATA), &options());
    file[record(2).start + 999] ^= 1;
    let words = format!(
        "data record 2 (plaintext from byte 131072) is damaged, at byte {}",
        record(2).start
    );
    assert_refused(&file, &options(), ErrorKind::Damaged, &words);
    three_ways(&file, &options())
        .into_iter()
        .for_each(|(_, released)| assert!(released == pattern(2 * DATA)));
}

#[test]
fn mistakes_are_recognised() {
    use ErrorKind::*;
    let file = encrypted(b"text\r\n", &options());
    let text = || file.iter().map(|&byte| u16::from(byte));
    let replaced = |from: &[u8], to: &[u8]| {
        let at = file.windows(from.len()).position(|window| window == from).unwrap();
        [&file[..at], to, &file[at + from.len()..]].concat()
    };
    let cases: [(Vec<u8>, ErrorKind, &str); 13] = [
        (Vec::new(), NotBestiary, "it is empty"),
        (b"BST is British Summer Time".to_vec(), NotBestiary, "not a bestiary file"),
        (b"age-encryption.org/v1\n-> X25519".to_vec(), NotBestiary, "an age file"),
        (b"-----BEGIN AGE ENCRYPTED FILE-----\n".to_vec(), NotBestiary, "an age file"),
        (b"-----BEGIN PGP MESSAGE-----\n".to_vec(), NotBestiary, "OpenPGP"),
        (b"\x8c\x0d\x04\x0a\x03\x02".to_vec(), NotBestiary, "OpenPGP"),
        (b"\x85\x01\x8c\x03\x11".to_vec(), NotBestiary, "OpenPGP"),
        (replaced(b"\r\n", b"\n"), Damaged, "text mode"),
        (replaced(b"\x1a\n", b"\x1a\r\n"), Damaged, "text mode"),
        (replaced(b"\x89", "\u{fffd}".as_bytes()), Damaged, "text mode"),
        (
            [0xfeff].into_iter().chain(text()).flat_map(u16::to_le_bytes).collect(),
            Damaged,
            "UTF-16",
        ),
        (text().flat_map(u16::to_be_bytes).collect(), Damaged, "UTF-16"),
        (replaced(b"\n\x01\0", b"\n\x02\0"), Unsupported, "newer format version 2"),
    ];
    for (bytes, kind, words) in cases {
        assert_refused(&bytes, &options(), kind, words);
    }
}

#[test]
fn salvage_goes_on_past_a_sector_that_cannot_be_read() {
    struct BadSector(Vec<u8>, u64);
    impl bestiary::Source for BadSector {
        fn size(&self) -> std::io::Result<u64> {
            self.0.size()
        }

        fn read_range(&self, offset: u64, buffer: &mut [u8]) -> std::io::Result<()> {
            if (offset..offset + buffer.len() as u64).contains(&self.1) {
                return Err(std::io::Error::from_raw_os_error(bestiary_testkit::BAD_SECTOR));
            }
            self.0.read_range(offset, buffer)
        }
    }
    let (mut expected, mut saved) = (pattern(3 * DATA), Vec::new());
    let source = BadSector(encrypted(&expected, &options()), record(1).start as u64 + 9000);
    let report = bestiary::salvage(source, &mut saved, &options()).unwrap();
    expected[DATA..2 * DATA].fill(0);
    assert!(saved == expected && report.gaps.len() == 1);
    assert!(report.faults[0].to_string().contains("could not read"));
}

#[test]
fn salvage_fails_if_a_damaged_header_opens_nothing() {
    let mut file = encrypted(b"data", &options().context("right"));
    // Two bytes, since one would be mended.
    file[2000] ^= 1;
    file[2001] ^= 1;
    let salvage = |context| bestiary::salvage(&file[..], Vec::new(), &options().context(context));
    assert!(salvage("right").unwrap().gaps.is_empty());
    assert!(salvage("wrong").unwrap_err().to_string().contains("the context is wrong"));
}
