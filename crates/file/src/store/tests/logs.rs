//! What a sync costs, and logs that are full, stale, foreign, damaged or lost.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use super::crashes::{committing, file, look, recover};
use super::*;
use crate::store::opening::to_salvage;
use crate::{ErrorKind, Repair, Report};

type Change<'a> = &'a dyn Fn(&mut Editor) -> Result<()>;

/// The file and the log of a writer that synced each of `changes` and was killed.
pub fn logged(file: &[u8], changes: &[Change<'_>]) -> (Vec<u8>, Vec<u8>) {
    let disk = Disk::holding(file);
    let mut editor = edit(&disk, &options(1)).unwrap();
    changes.iter().for_each(|change| change(&mut editor).and_then(|()| editor.sync()).unwrap());
    (disk.file_bytes(), disk.log_bytes().unwrap())
}

pub fn with_log(file: &[u8], log: &[u8]) -> Disk {
    Disk::holding(file).with(LOG, log)
}

/// A file of "aaa" whose log has three frames of one sector each, which make it "bbb" byte by byte.
fn three_frames() -> (Vec<u8>, Vec<u8>) {
    let at = |at| move |editor: &mut Editor| editor.write_at(at, b"b");
    logged(&encrypted(b"aaa", &options(1)), &[&at(0), &at(1), &at(2)])
}

const FRAMES: [usize; 4] = [8192, 12288, 16384, 20480];

fn flipped(bytes: &[u8], at: usize) -> Vec<u8> {
    let mut flipped = bytes.to_vec();
    flipped[at] ^= 4;
    flipped
}

fn repair(disk: &Disk, dry_run: bool) -> Result<Repair> {
    repair_at(&disk.place(), &options(1), dry_run)
}

fn salvage(disk: &Disk, options: &Options) -> Result<(Vec<u8>, Report)> {
    let (mut output, locked) = (Vec::new(), lock(&disk.place(), Intent::Salvage, options)?);
    let report = crate::salvage(to_salvage(&locked, options)?, &mut output, options)?;
    Ok((output, report))
}

/// Checks that neither opening nor repairing works or changes anything.
fn refused(disk: &Disk) -> crate::Error {
    let all = |disk: &Disk| (disk.file_bytes(), disk.log_bytes(), disk.journal_bytes());
    let before = all(disk);
    assert!(look(disk, &options(1)).is_err());
    assert!(repair(disk, false).unwrap_err().hint().unwrap().contains("never gives up a log"));
    let error = edit(disk, &options(1)).unwrap_err();
    assert!(all(disk) == before);
    error
}

#[test]
fn a_sync_is_one_write_and_one_sync() {
    let disk = Disk::holding(&file(100 * DATA));
    let editor = edit(&disk, &options(1)).unwrap();
    let version = editor.version();
    for n in 0..100 {
        let before = disk.counts();
        editor.write_at(n * DATA as u64 + 9, &[1; 4096]).and_then(|()| editor.sync()).unwrap();
        // With nothing new, there is nothing to do.
        editor.sync().unwrap();
        let after = disk.counts();
        assert!(n == 0 || (after.writes, after.syncs) == (before.writes + 1, before.syncs + 1));
    }
    assert_eq!(editor.version(), version);
    assert!(disk.counts().bytes_written < 100 * 3 * 8192);
}

#[test]
fn a_log_holds_no_plaintext_and_hides_its_file_from_a_stream() {
    let (file, log) = logged(&file(9), &[&|editor| editor.write_at(0, &[0x55; 9000])]);
    assert!(!log.windows(8).any(|window| window == [0x55; 8]));
    assert_eq!(decrypted(&file, &options(1)).unwrap_err().kind(), ErrorKind::Interrupted);
}

#[test]
fn changes_that_would_pass_a_limit_are_checkpointed() {
    let disk = Disk::holding(&file(0));
    let editor = edit(&disk, &options(1)).unwrap();
    let syncs_until_checkpoint = |len: usize, step: u64| {
        let (version, bytes) = (editor.version(), vec![1; len]);
        let checkpoints = |n: &u64| {
            editor.write_at(n * step, &bytes).and_then(|()| editor.sync()).unwrap();
            editor.version() != version
        };
        let count = (0..).find(checkpoints).unwrap();
        assert!(disk.log_bytes().is_none());
        count
    };
    let fills_a_frame = (4 << 20) - 84 - 20 - 12;
    assert_eq!(syncs_until_checkpoint(fills_a_frame + 1, 0), 0);
    // The log's own limit, and then that on the memory that its changes take.
    assert_eq!(syncs_until_checkpoint(fills_a_frame, 0), 16);
    assert_eq!(syncs_until_checkpoint(1 << 20, 1 << 20), 16);
}

#[test]
fn a_bad_frame_is_a_torn_write_only_if_it_is_the_last() {
    let (file, log) = three_frames();
    for within in [0, 5, 25, 40, 68, 2000, 4095] {
        for frame in &FRAMES[..2] {
            let error = refused(&with_log(&file, &flipped(&log, frame + within)));
            assert!(error.to_string().contains(&format!("log is damaged after byte {frame}")));
        }
        let disk = with_log(&file, &flipped(&log, FRAMES[2] + within));
        assert_eq!(recover(&disk, &options(1)).1, b"bba");
    }
    for (frames, content) in [b"aaa", b"baa", b"bba", b"bbb"].into_iter().enumerate() {
        for len in [FRAMES[frames], log.len().min(FRAMES[frames] + 4095)] {
            assert_eq!(recover(&with_log(&file, &log[..len]), &options(1)).1, content);
        }
    }
}

#[test]
fn a_log_whose_last_frame_is_bad_is_kept_wherever_its_recovery_is_cut_short() {
    let (file, log) = three_frames();
    let warnings = Arc::new(AtomicUsize::new(0));
    let count = warnings.clone();
    let options = options(1).on_warning(move |_, _| _ = count.fetch_add(1, Ordering::Relaxed));
    let only_frame = flipped(&log[..FRAMES[1]], FRAMES[0] + 99);
    let no_head = [&log[..FRAMES[2]], &[0; 512], &log[FRAMES[2] + 512..]].concat();
    let flips = [0, 40, 4095].map(|within| flipped(&log, FRAMES[2] + within));
    for log in flips.iter().chain([&only_frame, &no_head]) {
        for (_, disk, ()) in
            with_log(&file, log).at_each_step(Fault::Kill, |disk| drop(edit(disk, &options)))
        {
            let disk = disk.fork(None);
            recover(&disk, &options);
            assert!(disk.log_bytes().as_ref() == Some(log) || disk.set_aside(SideFile::Log) == 1);
            assert!(warnings.swap(0, Ordering::Relaxed) > 0);
        }
    }
    // A flipped bit in the zeros that were set aside is no frame.
    let disk = with_log(&file, &flipped(&[&log[..], &[0; 4096]].concat(), FRAMES[3] + 9));
    assert_eq!(recover(&disk, &options).1, b"bbb");
    assert_eq!((warnings.load(Ordering::Relaxed), disk.set_aside(SideFile::Log)), (0, 0));
}

#[test]
fn frames_cannot_be_moved_dropped_or_borrowed() {
    let ((file, log), (_, other)) = (three_frames(), three_frames());
    let frame = |log: &[u8], n: usize| log[FRAMES[n]..FRAMES[n + 1]].to_vec();
    let made_of = |frames: &[Vec<u8>]| with_log(&file, &[&log[..8192], &frames.concat()].concat());
    refused(&made_of(&[frame(&log, 1), frame(&log, 0), frame(&log, 2)]));
    refused(&made_of(&[frame(&log, 0), frame(&other, 1), frame(&log, 2)]));
    // With no good frame after it, each of these is no more than a cut.
    for stray in [frame(&log, 2), frame(&log, 0), frame(&other, 1)] {
        assert_eq!(recover(&made_of(&[frame(&log, 0), stray]), &options(1)).1, b"baa");
    }
}

#[test]
fn a_damaged_preamble_changes_nothing() {
    let (file, log) = three_frames();
    for at in (0..48).chain([48, 72, 90, 200, 4100, 4143, 4144, 4175]) {
        assert_eq!(
            refused(&with_log(&file, &flipped(&log, at))).kind(),
            ErrorKind::Interrupted,
            "{at}"
        );
    }
    assert_eq!(recover(&with_log(&file, &flipped(&log, 4176)), &options(1)).1, b"bbb");
    let too_long = [&log[..], &vec![0; 64 << 20]].concat();
    assert_eq!(refused(&with_log(&file, &too_long)).kind(), ErrorKind::Damaged);
}

#[test]
fn a_log_applies_to_its_base_alone() {
    let (file, log) = three_frames();
    let disk = with_log(&file, &log);
    committing(|editor| editor.write_at(0, b"ccc"))(edit(&disk, &options(1)).unwrap()).unwrap();
    let later = disk.file_bytes();
    // A later version, under the log's id and then under a torn header.
    let mixed = with_log(&[&file[..4096], &later[4096..]].concat(), &log);
    refused(&mixed);
    refused(&with_log(&[&[0xa5; 4096], &later[4096..]].concat(), &log));
    let (saved, report) = salvage(&mixed, &options(1)).unwrap();
    assert!(saved == b"ccc" && report.faults[0].to_string().contains("another version"));

    // Beside a finished file it is stale, but another file may need it.
    let disk = with_log(&later, &log);
    assert_eq!(look(&disk, &options(1)).unwrap().1, b"ccc");
    committing(|editor| editor.set_len(1))(edit(&disk, &options(1)).unwrap()).unwrap();
    assert_eq!(disk.set_aside(SideFile::Log), 1);
    let disk = with_log(&later, &log[..8192]);
    committing(|editor| editor.set_len(1))(edit(&disk, &options(1)).unwrap()).unwrap();
    assert!(disk.set_aside(SideFile::Log) == 0 && disk.log_bytes().is_none());
}

#[test]
fn a_file_whose_log_has_frames_matches_no_pin() {
    let (file, log) = three_frames();
    let base = crate::inspect(&file).unwrap().version.unwrap();
    let disk = with_log(&file, &log);
    let read = |disk: &Disk, options: &Options| {
        reader(disk, options)?.expecting(options).map(|reader| reader.version())
    };
    let shown = read(&disk, &options(1)).unwrap();
    assert!(shown.is_provisional() && !base.is_provisional());
    for pinned in [base, shown].map(|version| options(1).expect_version(version)) {
        let errors = [
            read(&disk, &pinned).unwrap_err(),
            edit(&disk, &pinned).unwrap_err(),
            salvage(&disk, &pinned).unwrap_err(),
            repair_at(&disk.place(), &pinned, false).unwrap_err(),
        ];
        assert!(errors.iter().all(|error| error.kind() == ErrorKind::WrongVersion));
    }
    assert!(disk.file_bytes() == file && disk.log_bytes().unwrap() == log);
    let (empty, pinned) = (with_log(&file, &log[..8192]), options(1).expect_version(base));
    assert_eq!(read(&empty, &pinned).unwrap(), base);
    assert_eq!(edit(&empty, &pinned).unwrap().version(), base);
    assert!(empty.log_bytes().is_none());
}

#[test]
fn a_writer_can_cut_what_keeps_a_checkpoint_from_happening() {
    let (file, log) = logged(&file(2 * DATA), &[&|editor| editor.write_at(DATA as u64 + 5, b"x")]);
    let disk = with_log(&flipped(&file, 4096 + DATA + 100), &log);
    let report = repair(&disk, false).unwrap().report;
    assert_eq!(report.gaps, [DATA as u64..DATA as u64 + 5, DATA as u64 + 6..2 * DATA as u64]);
    let mut editor = edit(&disk, &options(1)).unwrap();
    let mut byte = [0];
    editor.read_at(DATA as u64 + 5, &mut byte).unwrap();
    assert_eq!(&byte, b"x");
    assert_eq!(editor.commit().unwrap_err().kind(), ErrorKind::Damaged);
    assert!(disk.log_bytes().unwrap() == log);
    editor.rollback().and_then(|()| editor.set_len(DATA as u64)).unwrap();
    editor.sync().unwrap();
    assert!(decrypted(&disk.file_bytes(), &options(1)).unwrap() == pattern(DATA));
}

#[test]
fn a_write_that_meets_damage_at_its_end_writes_nothing() {
    let disk = Disk::holding(&flipped(&file(2 * DATA), 4096 + DATA + 100));
    let editor = edit(&disk, &options(1)).unwrap();
    assert_eq!(editor.write_at(1, &[0xff; DATA]).unwrap_err().kind(), ErrorKind::Damaged);
    let mut start = [0; 9];
    editor.read_at(0, &mut start).unwrap();
    assert_eq!(start[..], pattern(9));
    editor.be_frugal();
    assert_eq!(
        editor.write_at(DATA as u64 + 9000, b"patch").unwrap_err().kind(),
        ErrorKind::Damaged
    );
}

/// The disk of a checkpoint that was killed at the last step at which `holds` is true of it.
fn checkpoint_killed(file: &[u8], log: &[u8], holds: impl Fn(&Disk) -> bool) -> Disk {
    let start = with_log(file, log);
    let runs = start.at_each_step(Fault::Kill, |disk| drop(edit(disk, &options(1))));
    runs.filter(|(_, disk, ())| disk.has_met_fault())
        .map(|(_, disk, ())| disk.fork(None))
        .filter(holds)
        .last()
        .unwrap()
}

fn is_half_written(disk: &Disk) -> bool {
    let cleared = [&disk.file_bytes()[..40], &[0; 16], &disk.file_bytes()[56..]].concat();
    decrypted(&cleared, &options(1)).is_err()
}

#[test]
fn a_checkpoint_s_rotted_journal_is_not_passed_over() {
    let (file, log) = logged(&file(2 * DATA), &[&|editor| editor.write_at(0, b"x")]);
    let has_old_root = |disk: &Disk| disk.file_bytes().ends_with(&file[file.len() - 61..]);
    let killed = checkpoint_killed(&file, &log, |disk| is_half_written(disk) && has_old_root(disk));
    let journal = flipped(&killed.journal_bytes().unwrap(), 9000);
    let error = refused(&with_log(&killed.file_bytes(), &log).with(JOURNAL, &journal));
    assert!(error.to_string().contains("the journal beside it cannot be used"), "{error}");
}

#[test]
fn an_earlier_checkpoint_s_journal_does_not_hide_a_log_under_a_torn_header() {
    let (file, log) = three_frames();
    let killed = checkpoint_killed(&file, &log, |disk| disk.journal_bytes().is_some());
    let journal = killed.journal_bytes().unwrap();
    let write = |editor: &mut Editor| editor.write_at(0, b"c");
    let (mut file, log) = logged(&killed.file_bytes(), &[&write, &write]);
    file[..4096].fill(0);
    let disk = |log: &[u8]| with_log(&file, log).with(JOURNAL, &journal);
    refused(&disk(&log));
    // Without the journal, as the hint has it, the log decides.
    let repaired = with_log(&file, &log);
    assert_eq!(recover(&repaired, &options(1)).1, b"cbb");
    assert_eq!(salvage(&repaired, &options(1)).unwrap().0, b"cbb");
    repair(&repaired, false).unwrap();
    assert_eq!(decrypted(&repaired.file_bytes(), &options(1)).unwrap(), b"cbb");
    // A frame, and the preamble's magic, size, file id and HMAC.
    for at in [FRAMES[0] + 99, 0, 25, 75, 4150] {
        refused(&disk(&flipped(&log, at)));
    }
    let error = refused(&disk(&[&[0; 4096], &log[4096..]].concat()));
    assert!(error.hint().unwrap().contains("the log beside it"));
}

#[test]
fn a_log_is_not_given_up_for_rot_in_the_header_s_id() {
    let (file, log) = three_frames();
    let mut rotted = file.clone();
    [41, 42].into_iter().for_each(|at| rotted[at] = if file[at] == 1 { 2 } else { 1 });
    refused(&with_log(&rotted, &log));
    let (saved, report) = salvage(&with_log(&rotted, &log), &options(1)).unwrap();
    assert!(saved == b"bbb" && report.faults[0].to_string().contains("may be stale"));
}

/// A version that knows of no logs leaves a stale one beside its journal.
#[test]
fn a_stale_log_does_not_come_before_the_journal_of_a_later_update() {
    let base = file(DATA + 9000);
    let (_, log) = logged(&base, &[&|editor| editor.write_at(0, b"stale")]);
    let cut =
        |disk: &Disk| edit(disk, &options(1)).and_then(committing(|editor| editor.set_len(5)));
    for (step, killed, _) in Disk::holding(&base).at_each_step(Fault::Kill, cut) {
        let (mut file, Some(journal)) = (killed.file_bytes(), killed.journal_bytes()) else {
            continue;
        };
        let expected = look(&killed.fork(None), &options(1)).unwrap().1;
        let disk = |file: &[u8]| with_log(file, &log).with(JOURNAL, &journal);
        if file[40..56].contains(&0) && file[40..56] != [0; 16] {
            refused(&disk(&file));
            continue;
        }
        assert!(salvage(&disk(&file), &options(1)).unwrap().0 == expected, "{step}");
        assert!(repair(&disk(&file), false).unwrap().report.is_intact(), "{step}");
        // Once the header has lost its id, nothing says which came first.
        if expected.len() == 5 {
            file[..4096].fill(0);
            refused(&disk(&file));
        }
    }
}

#[test]
fn without_its_log_a_file_is_refused_until_a_repair_gives_up_the_changes() {
    let (file, log) = three_frames();
    let killed = checkpoint_killed(&file, &log, is_half_written);
    let with_journal = Disk::with_journal(&killed.file_bytes(), &killed.journal_bytes().unwrap());
    for disk in [Disk::holding(&file), with_journal] {
        let error = edit(&disk, &options(1)).unwrap_err();
        assert!(error.kind() == ErrorKind::Interrupted && error.to_string().contains("log"));
        let (saved, report) = salvage(&disk, &options(1)).unwrap();
        assert!(saved == b"aaa" && !report.is_intact());
        for dry_run in [true, false] {
            assert!(repair(&disk, dry_run).unwrap().mended[0].ends_with("are gone"));
        }
        assert_eq!(decrypted(&disk.file_bytes(), &options(1)).unwrap(), b"aaa");
    }
}

#[test]
fn a_repair_mends_any_one_byte_of_the_base_but_its_id_or_its_root_and_keeps_the_log_s_changes() {
    let (file, log) = three_frames();
    let data = 4096 + 21..4096 + 40;
    for at in (0..60).chain([100, 4095]).chain(4096..file.len()).filter(|at| !data.contains(at)) {
        let disk = with_log(&flipped(&file, at), &log);
        if ((40..56).contains(&at) && file[at] != 4) || at >= file.len() - 61 {
            refused(&disk);
            assert_eq!(salvage(&disk, &options(1)).unwrap().0, b"bbb", "{at}");
            continue;
        }
        let dry = repair(&disk, true).unwrap();
        assert!(disk.file_bytes() == flipped(&file, at));
        let done = repair(&disk, false).unwrap();
        assert!(done.report.is_intact() && done.mended == dry.mended, "{at}");
        let pinned = options(1).expect_version(done.version);
        assert_eq!(decrypted(&disk.file_bytes(), &pinned).unwrap(), b"bbb", "{at}");
    }
}

#[test]
fn a_salvage_applies_the_good_frames_to_what_is_left() {
    let (file, log) = three_frames();
    let (saved, report) = salvage(&with_log(&file, &log), &options(1)).unwrap();
    assert!(saved == b"bbb" && report.is_intact());
    let (saved, report) = salvage(&with_log(&file, &flipped(&log, 13000)), &options(1)).unwrap();
    assert!(saved == b"baa" && report.faults[0].to_string().contains("after byte 12288"));
    let (saved, report) = salvage(&with_log(&file, &flipped(&log, 30)), &options(1)).unwrap();
    assert!(saved == b"bbb" && report.faults[0].to_string().contains("start of the log"));
    let (saved, report) =
        salvage(&with_log(&file, &flipped(&log[..8192], 30)), &options(1)).unwrap();
    assert!(saved == b"aaa" && report.faults[0].to_string().contains("its changes are lost"));

    let (record, len) = (DATA as u64, 2 * DATA + 50);
    let cut_and_write = |editor: &mut Editor| {
        editor.set_len(record + 9).and_then(|()| editor.write_at(2 * record, &[7; 50]))
    };
    let (file, log) = logged(&self::file(3 * DATA), &[&cut_and_write]);
    let mut expected = pattern(DATA);
    expected.resize(2 * DATA, 0);
    expected.resize(len, 7);
    for damaged in [flipped(&file, 4096 + DATA + 100), file[..4096 + DATA + 100].to_vec()] {
        let (saved, report) = salvage(&with_log(&damaged, &log), &options(1)).unwrap();
        assert!(saved == expected && report.len == Some(len as u64));
        assert_eq!(report.gaps, Vec::from_iter(Some(record..record + 9)));
    }
}

#[test]
fn threads_see_all_of_a_write_or_none() {
    let disk = Disk::holding(&encrypted(&[0; 2 * DATA], &options(1)));
    let editor = edit(&disk, &options(1)).unwrap();
    std::thread::scope(|scope| {
        for fill in 1..=3 {
            let editor = &editor;
            scope.spawn(move || {
                for _ in 0..100 {
                    let mut bytes = [fill; 2000];
                    editor
                        .write_at(DATA as u64 - 1000, &bytes)
                        .and_then(|()| editor.sync())
                        .unwrap();
                    editor.read_at(DATA as u64 - 1000, &mut bytes).unwrap();
                    assert!(bytes[0] != 0 && bytes == [bytes[0]; 2000]);
                }
            });
        }
    });
}
