//! Zeros that are not stored.

use std::ops::Range;

use bestiary_disk::Output;

use super::crashes::{committing, file, look, survives};
use super::*;
use crate::format::layout::{RECORD, data_offset, span};
use crate::{ErrorKind, ReaderExt, Sparse, encrypt_sparse, salvage};

const D: u64 = DATA as u64;

struct WithHoles(Vec<u8>, Vec<Range<u64>>);

impl WithHoles {
    fn new(len: usize, holes: &[Range<u64>]) -> Self {
        let mut bytes = vec![7; len];
        holes.iter().for_each(|hole| bytes[hole.start as usize..hole.end as usize].fill(0));
        Self(bytes, holes.into())
    }

    fn encrypted(&self) -> Disk {
        let disk = Disk::default();
        encrypt_sparse(
            self,
            &mut Output::new_file(disk.place().create(false).unwrap()),
            &options(1),
        )
        .unwrap();
        disk.after_power_cut(1)
    }
}

impl Sparse for WithHoles {
    fn length(&self) -> u64 {
        self.0.len() as u64
    }

    fn hole_ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.1.iter().cloned()
    }

    fn part(&self, range: Range<u64>) -> impl Read + Send {
        &self.0[range.start as usize..range.end as usize]
    }
}

/// Nothing of an older version may be left there, and the plaintext must be zeros.
pub fn check_nothing_lies_under_a_hole(file: &[u8], plaintext: &[u8]) {
    let reader = Reader::new(file, &options(1)).unwrap();
    let is_zeros = |bytes: &[u8], range: Range<u64>| {
        bytes[range.start as usize..range.end as usize]
            .chunks(DATA)
            .all(|part| part == &[0; DATA][..part.len()])
    };
    assert!(reader.holes(0).all(|hole| is_zeros(plaintext, hole)));
    assert!(
        reader
            .hole_records(0..u64::MAX)
            .flatten()
            .all(|n| is_zeros(file, reader.root.layout.data(n..n + 1)))
    );
}

#[test]
fn a_file_has_the_holes_of_its_plaintext_and_no_others() {
    let (s, odd) = (SEGMENT_LEN as u64, 3 * SEGMENT_LEN as u64 + 5);
    for (len, given, made) in [
        (20 * D, vec![5..3 * D, 4 * D..17 * D], vec![]),
        (20 * D, vec![5..3 * D, 4 * D..18 * D + 9], vec![D..3 * D, 4 * D..18 * D]),
        (odd, vec![D..2 * D, s - D..odd], vec![D..2 * D, s - D..odd]),
        (2 * s, vec![0..s + D, s + 2 * D..2 * s], vec![0..s + D, s + 2 * D..2 * s]),
    ] {
        let plain = WithHoles::new(len as usize, &given);
        let disk = plain.encrypted();
        reencrypt(edit(&disk, &options(1)).unwrap()).unwrap();
        let (file, mut saved) = (disk.file_bytes(), Vec::new());
        let reader = Reader::new(&file, &options(1)).unwrap();
        assert_eq!(Vec::from_iter(reader.holes(0)), made);
        assert!(
            decrypted(&file, &options(1)).unwrap() == plain.0
                && reader.verify().unwrap().is_intact()
        );
        assert!(salvage(&file, &mut saved, &options(1)).unwrap().is_intact() && saved == plain.0);
        check_nothing_lies_under_a_hole(&file, &plain.0);
        let streamed = crate::decrypt(&file[..], std::io::sink(), &options(1));
        assert_eq!(
            streamed.err().map(|error| error.kind()),
            (!made.is_empty()).then_some(ErrorKind::InvalidInput)
        );
    }
}

#[test]
fn nobody_can_make_a_hole_and_a_repair_leaves_them_alone() {
    let plain = WithHoles::new(2 * SEGMENT_LEN + DATA, &[D..2 * D, 3 * D..2 * SEGMENT_LEN as u64]);
    let whole = plain.encrypted().file_bytes();
    let layout = Reader::new(&whole, &options(1)).unwrap().root.layout;
    for blanked in [layout.data(2..3), layout.index(0), layout.index(2)] {
        let mut file = whole.clone();
        file[blanked.start as usize..][..span(&blanked)].fill(0);
        assert_eq!(decrypted(&file, &options(1)).unwrap_err().kind(), ErrorKind::Damaged);
    }
    let mut file = whole.clone();
    [layout.index(0), layout.root()]
        .iter()
        .for_each(|record| file[record.start as usize + 40] ^= 1);
    let disk = Disk::holding(&file);
    assert!(
        repair_at(&disk.place(), &options(1), false).unwrap().report.is_intact()
            && disk.file_bytes() == whole
    );

    // A record that was once there does not show through.
    let (mut file, at) = (whole.clone(), data_offset(4096, 1) as usize);
    file.copy_within(4096..4096 + RECORD, at);
    assert!(decrypted(&file, &options(1)).unwrap() == plain.0);
}

#[test]
fn the_first_hole_comes_with_its_flag_or_not_at_all() {
    survives(
        &file(100),
        true,
        committing(|editor| {
            editor.allow_holes();
            editor.set_len(18 * D)
        }),
    );
}

#[test]
fn a_sync_that_makes_the_first_hole_keeps_what_was_logged() {
    let work = |disk: &Disk| {
        let mut editor = edit(disk, &options(1)).ok()?;
        editor.allow_holes();
        editor.write_at(0, b"one").and_then(|()| editor.sync()).ok()?;
        let second = editor.write_at(18 * D, b"two").and_then(|()| editor.sync());
        editor.abandon();
        Some(second.is_ok())
    };
    for (_, disk, synced) in Disk::holding(&file(3)).at_each_step(Fault::Kill, work) {
        for disk in disk.aftermaths(FIXED_CUTS) {
            let content = look(&disk, &options(1)).unwrap().1;
            assert!(synced.is_none() || content.starts_with(b"one"));
            assert!(content.ends_with(b"two") || (synced != Some(true) && content.len() == 3));
        }
    }
}

#[test]
fn a_long_gap_costs_few_writes() {
    let disk = Disk::holding(&file(100));
    let mut editor = edit(&disk, &options(1)).unwrap();
    editor.allow_holes();
    editor.set_len(4 * SEGMENT_LEN as u64).and_then(|()| editor.commit()).unwrap();
    assert!(disk.counts().bytes_written < 3 * DATA);
}

#[test]
fn the_last_index_moves_with_a_last_record_that_is_a_hole() {
    let disk = Disk::holding(&file(100));
    let mut editor = edit(&disk, &options(1)).unwrap();
    editor.allow_holes();
    for len in [40 * D, 40 * D - 1, 39 * D + 1, 40 * D] {
        editor.set_len(20 * D).and_then(|()| editor.set_len(len)).unwrap();
        editor.commit().unwrap();
        let mut all = vec![1; len as usize];
        assert_eq!(editor.read_at(0, &mut all).unwrap(), all.len());
        drop(editor);
        assert!(look(&disk, &options(1)).unwrap().1 == all);
        editor = edit(&disk, &options(1)).unwrap();
    }
}

#[test]
fn an_editor_s_holes_leave_out_what_it_has_yet_to_commit() {
    let mut editor = edit(&Disk::holding(&file(100)), &options(1)).unwrap();
    editor.allow_holes();
    editor.set_len(40 * D).and_then(|()| editor.commit()).unwrap();
    editor.write_at(5 * D + 1, b"x").and_then(|()| editor.set_len(60 * D)).unwrap();
    assert_eq!(Vec::from_iter(editor.hole_ranges()), [D..5 * D, 6 * D..60 * D]);
}
