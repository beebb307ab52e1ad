//! Random edits, against a vector of bytes.

use bestiary_testkit::seeded;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::crashes::look;
use super::*;
use crate::Suite;

#[derive(Clone, Debug)]
enum Step {
    Write(usize, usize, u8),
    Append(usize, u8),
    SetLen(usize),
    Read(usize, usize),
    Commit,
    Sync,
    /// Each of these discards what is neither committed nor synced.
    Rollback,
    Reopen,
    Crash,
}

/// Steps on a few records either side of `centre`, mostly at or next to their boundaries.
fn steps(centre: usize) -> impl Strategy<Value = Vec<Step>> {
    let near = || prop_oneof![Just(0), Just(1), Just(DATA - 1), 0..DATA];
    let offset = (0..8usize, near())
        .prop_map(move |(n, by)| centre.saturating_sub(4 * DATA) + n * DATA + by);
    let len = (0..4usize, near()).prop_map(|(n, by)| n * DATA + by);
    let step = prop_oneof![
        4 => (offset.clone(), len.clone(), any::<u8>()).prop_map(|(at, len, fill)| Step::Write(at, len, fill)),
        3 => (offset.clone(), 1..5000usize, any::<u8>()).prop_map(|(at, len, fill)| Step::Write(at, len, fill)),
        2 => (len.clone(), any::<u8>()).prop_map(|(len, fill)| Step::Append(len, fill)),
        3 => prop_oneof![8 => offset.clone(), 2 => Just(centre), 1 => Just(0)].prop_map(Step::SetLen),
        3 => (offset, len).prop_map(|(at, len)| Step::Read(at, len)),
        2 => Just(Step::Commit),
        4 => Just(Step::Sync),
        2 => select(&[Step::Rollback, Step::Reopen, Step::Crash][..]),
    ];
    vec(step, 1..30)
}

fn run(suite: Suite, initial: usize, in_memory: usize, with_holes: bool, steps: Vec<Step>) {
    let options = options(1).suite(suite).threads(2);
    let (mut committed, mut model) = (pattern(initial), pattern(initial));
    let disk = Disk::holding(&encrypted(&model, &options));
    let open = || {
        let mut editor = edit(&disk, &options).unwrap();
        if with_holes {
            editor.allow_holes();
        }
        editor.exclusive().pending.in_memory = in_memory;
        // As in a mount, where small writes are patches.
        if initial % 2 == 1 {
            editor.be_frugal();
        }
        editor
    };
    let mut editor = open();
    for step in steps.into_iter().chain([Step::Commit]) {
        let step = match step {
            Step::Append(len, fill) => {
                Step::Write(editor.seek(SeekFrom::End(0)).unwrap() as usize, len, fill)
            }
            step => step,
        };
        match step {
            Step::Write(at, len, fill) if len > 0 => {
                let bytes: Vec<u8> = pattern(len).into_iter().map(|byte| byte ^ fill).collect();
                match fill % 2 {
                    0 => write_at(&mut editor, at, &bytes).unwrap(),
                    _ => editor.write_at(at as u64, &bytes).unwrap(),
                }
                model.resize(model.len().max(at + len), 0);
                model[at..at + len].copy_from_slice(&bytes);
            }
            Step::SetLen(len) => {
                editor.set_len(len as u64).unwrap();
                model.resize(len, 0);
            }
            Step::Read(at, len) => {
                let mut bytes = Vec::new();
                editor.seek(SeekFrom::Start(at as u64)).unwrap();
                (&mut editor).take(len as u64).read_to_end(&mut bytes).unwrap();
                let mut again = vec![0; len];
                assert_eq!(editor.read_at(at as u64, &mut again).unwrap(), bytes.len());
                assert!(again.starts_with(&bytes));
                assert!(bytes == model[at.min(model.len())..(at + len).min(model.len())]);
            }
            Step::Commit => {
                let version = editor.commit().unwrap();
                committed.clone_from(&model);
                assert!(
                    decrypted(&disk.file_bytes(), &options.clone().expect_version(version))
                        .unwrap()
                        == model
                );
                holes::check_nothing_lies_under_a_hole(&disk.file_bytes(), &model);
                assert!(disk.journal_bytes().is_none() && disk.log_bytes().is_none());
            }
            Step::Sync => {
                editor.sync().unwrap();
                committed.clone_from(&model);
                assert!(look(&disk, &options).unwrap().1 == model);
            }
            Step::Rollback => {
                editor.rollback().unwrap();
                model.clone_from(&committed);
            }
            Step::Reopen | Step::Crash => {
                match step {
                    Step::Crash => editor.into_shared().writer.abandon(),
                    _ => drop(editor),
                }
                editor = open();
                model.clone_from(&committed);
            }
            _ => {}
        }
        assert_eq!(editor.len(), model.len() as u64);
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn near_the_start(suite in select(Suite::ALL), initial in 0..4 * DATA, in_memory in select(&[1usize, 3, 128][..]), steps in steps(0)) {
        run(suite, initial, in_memory, false, steps);
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn across_a_segment_boundary(
        initial in select(&[SEGMENT_LEN - DATA, SEGMENT_LEN, SEGMENT_LEN + 1, SEGMENT_LEN + 2 * DATA][..]),
        in_memory in select(&[1usize, 3, 128][..]),
        steps in steps(SEGMENT_LEN),
    ) {
        run(Suite::Phelix, initial, in_memory, false, steps);
    }
}

proptest! {
    #![proptest_config(seeded(30))]

    #[test]
    fn with_holes(
        initial in select(&[0, 1, DATA][..]),
        in_memory in select(&[1usize, 128][..]),
        far in select(&[30 * DATA, 30 * DATA, 2 * SEGMENT_LEN][..]).prop_flat_map(steps),
        near in steps(10 * DATA),
    ) {
        // Long gaps open and are cut off again, time after time.
        let steps = far.chunks(4).zip(near.chunks(2)).flat_map(|(far, near)| [far, near].concat());
        run(Suite::Twofish, initial, in_memory, true, steps.collect());
    }
}
