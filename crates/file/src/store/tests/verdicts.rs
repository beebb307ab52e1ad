//! What must hold of the verdict, for every combination of facts.

use std::collections::BTreeSet;

use crate::store::recovery::verdict::*;

const BOTH: [bool; 2] = [false, true];

fn all_ties() -> Vec<Ties> {
    let mut all = Vec::new();
    for id in [Id::Same, Id::Torn, Id::Other] {
        for seal in [Seal::Holds, Seal::Broken, Seal::NoKey] {
            all.extend(bits::<3>().map(|[has_root, has_header, fits]| Ties {
                id,
                has_root,
                has_header,
                seal,
                fits,
            }));
        }
    }
    all
}

fn bits<const N: usize>() -> impl Iterator<Item = [bool; N]> {
    (0..1 << N).map(|n| std::array::from_fn(|bit| BOTH[n >> bit & 1]))
}

fn sides<T>(read: impl Iterator<Item = T>) -> Vec<Side<T>> {
    [Side::Absent, Side::Ignored, Side::Garbled].into_iter().chain(read.map(Side::Read)).collect()
}

fn for_all_facts(mut check: impl FnMut(Facts, Verdict)) {
    let journals = sides(all_ties().into_iter().flat_map(|ties| {
        bits().map(move |[is_checkpoint, has_mark]| JournalFacts { ties, is_checkpoint, has_mark })
    }));
    let logs = sides(all_ties().into_iter().flat_map(|ties| {
        bits().map(move |[has_begun_frame, has_bad_frame, is_journal_s, has_damaged_base]| {
            LogFacts { ties, has_begun_frame, has_bad_frame, is_journal_s, has_damaged_base }
        })
    }));
    for header in [HeaderIs::Finished, HeaderIs::InUpdate, HeaderIs::Unsound, HeaderIs::Newer] {
        for (&journal, &log) in
            journals.iter().flat_map(|journal| logs.iter().map(move |log| (journal, log)))
        {
            let facts = Facts { header, journal, log };
            check(facts, decide(facts));
        }
    }
}

/// Written out apart from `Ties::flaw`, as `docs/storage.md` has it.
fn is_proved(Ties { id, has_root, has_header, seal, fits }: Ties) -> bool {
    (id == Id::Same || (id == Id::Torn && has_root)) && has_header && seal == Seal::Holds && fits
}

fn proved_journal(facts: Facts) -> Option<JournalFacts> {
    if let Side::Read(journal) = facts.journal {
        is_proved(journal.ties).then_some(journal)
    } else {
        None
    }
}

fn proved_log(facts: Facts) -> Option<LogFacts> {
    if let Side::Read(log) = facts.log { is_proved(log.ties).then_some(log) } else { None }
}

#[test]
fn nothing_is_written_but_by_a_side_file_that_is_proved_to_be_the_file_s() {
    for_all_facts(|facts, verdict| {
        let (journal, log) = (proved_journal(facts), proved_log(facts));
        let is_right = match verdict {
            Verdict::Finished => facts.header == HeaderIs::Finished,
            Verdict::Refuse(_) => facts.header != HeaderIs::Finished,
            _ if matches!(facts.header, HeaderIs::Finished | HeaderIs::Newer) => false,
            // Undoing a checkpoint alone would lose the log's frames.
            Verdict::Undo => journal.is_some_and(|it| !it.has_mark && !it.is_checkpoint),
            Verdict::Finish => journal.is_some_and(|it| it.has_mark),
            Verdict::Replay { undoes_checkpoint } => log.is_some_and(|log| {
                let is_its_checkpoint =
                    |it: JournalFacts| it.is_checkpoint && !it.has_mark && log.is_journal_s;
                !log.has_bad_frame
                    && undoes_checkpoint == journal.is_some_and(is_its_checkpoint)
                    && (undoes_checkpoint || !log.has_damaged_base)
                    && journal.is_none_or(|it| it.is_checkpoint && !it.has_mark)
            }),
        };
        assert!(is_right, "{facts:?}: {verdict:?}");
    });
}

#[test]
fn a_log_with_a_frame_is_passed_over_only_if_it_is_proved_not_to_be_needed() {
    for_all_facts(|facts, verdict| {
        let (may_be_the_file_s, is_journal_s) = match facts.log {
            Side::Garbled => (true, false),
            Side::Read(log) => (
                log.has_begun_frame && (log.ties.id != Id::Other || log.ties.has_header),
                log.is_journal_s,
            ),
            _ => (false, false),
        };
        let is_passed_over = match verdict {
            Verdict::Undo | Verdict::Finish => true,
            Verdict::Refuse(refusal) => refusal.allows_repair() && facts.header != HeaderIs::Newer,
            _ => false,
        };
        if may_be_the_file_s && is_passed_over {
            // The header has a journal's whole id, or the journal is that of the log's own checkpoint.
            let is_superseded =
                proved_journal(facts).is_some_and(|it| it.ties.id == Id::Same || is_journal_s);
            assert!(is_superseded, "{facts:?}: {verdict:?}");
        }
    });
}

#[test]
fn every_state_that_crashes_alone_can_leave_has_a_way_forward() {
    for_all_facts(|facts, verdict| {
        let has_no_other_frames = match facts.log {
            Side::Read(log) => !log.has_begun_frame || log.is_journal_s,
            other => matches!(other, Side::Absent),
        };
        let in_commit = proved_journal(facts).is_some_and(|it| it.has_mark || !it.is_checkpoint)
            && has_no_other_frames;
        // The journal of its checkpoint may be missing, half written, or whole.
        let under_log = proved_log(facts).is_some_and(|log| {
            !log.has_bad_frame
                && !log.has_damaged_base
                && proved_journal(facts).is_none_or(|_| log.is_journal_s)
        });
        if (in_commit || under_log) && facts.header != HeaderIs::Newer {
            assert!(!matches!(verdict, Verdict::Refuse(_)), "{facts:?}: {verdict:?}");
        }
    });
}

#[test]
fn every_verdict_is_reached() {
    let mut seen = Vec::new();
    for_all_facts(|_, verdict| seen.extend((!seen.contains(&verdict)).then_some(verdict)));
    let names = BTreeSet::from_iter(seen.iter().map(|verdict| format!("{verdict:?}")));
    // Five that go on, six plain refusals, and five flaws in a journal, or in a log with or without one.
    assert_eq!(names.len(), 5 + 6 + 5 + 2 * 5, "{names:#?}");
}
