//! The whole choice of what to do with a file that may be in mid-update. Nothing here does any I/O.
//!
//! `docs/storage.md` has the same as a table. Each state that crashes alone can lead to has a way forward.
//! Where rot comes on top, the verdict may be a refusal, and then nothing is changed.

/// All that has been read of a file and its side files.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Facts {
    pub(crate) header: HeaderIs,
    pub(crate) journal: Side<JournalFacts>,
    pub(crate) log: Side<LogFacts>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum HeaderIs {
    /// Sound, with no id.
    Finished,
    /// Sound, with an id.
    InUpdate,
    /// Torn, rotted or unreadable.
    Unsound,
    /// Of a newer format, which no torn write can make.
    Newer,
}

/// A journal or a log.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Side<T> {
    Absent,
    /// It is another user's, and has not been read. That is asked only under a header that is unsound, and so
    /// cannot show whose it is. In a folder such as `/tmp`, anyone could have put it there.
    Ignored,
    /// It does not even begin like one. A log of that kind counts as absent unless it has begun a frame.
    Garbled,
    Read(T),
}

/// How the id in the header stands to that of a side file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Id {
    Same,
    /// The header is unsound, or its id is the same but for some zeros. A whole id has none.
    Torn,
    Other,
}

/// Whether a side file is what a holder of the file key wrote.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Seal {
    Holds,
    Broken,
    /// No credential opens its copy of the header.
    NoKey,
}

/// What ties a journal or a log to the file.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ties {
    pub(crate) id: Id,
    /// Whether the file has the salt of a root that it names, in that root's place.
    pub(crate) has_root: bool,
    /// Whether it has a copy of the file's header, or that is unsound. Without this, whoever can write beside
    /// the file and knows a recipient could have it overwritten through a side file that is all their own.
    pub(crate) has_header: bool,
    /// This and the next are looked into only if the three above show no [`mismatch`](Self::mismatch).
    pub(crate) seal: Seal,
    /// Whether going by it would leave the file with the root that it names, and one that opens.
    pub(crate) fits: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct JournalFacts {
    pub(crate) ties: Ties,
    pub(crate) is_checkpoint: bool,
    pub(crate) has_mark: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct LogFacts {
    pub(crate) ties: Ties,
    /// Whether it has anything but zeros after its preamble.
    pub(crate) has_begun_frame: bool,
    /// Whether its frames end in damage, and not in a write that may have been torn.
    pub(crate) has_bad_frame: bool,
    /// Whether the journal has its id, and its base as the old version.
    pub(crate) is_journal_s: bool,
    /// Whether any record of its base is damaged. It is looked into only beside a journal that is not its own.
    pub(crate) has_damaged_base: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verdict {
    /// The file stands alone. Any side file is stale.
    Finished,
    /// The journal takes the file back to the old version.
    Undo,
    /// The journal has its mark, and takes the file on to the new version.
    Finish,
    /// The log's frames apply, once any checkpoint that had been begun is undone.
    Replay {
        undoes_checkpoint: bool,
    },
    Refuse(Refusal),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Refusal {
    /// No side file has anything to say, so the header's own fault stands.
    Alone,
    /// The same, since one is another user's.
    Ignored,
    Journal(Flaw),
    /// The journal could undo a checkpoint, but the changes of that are in a log that is not there.
    LogIsMissing,
    /// The log cannot be used, and may hold the only copy of synced changes.
    Log {
        flaw: Flaw,
        has_checkpoint: bool,
    },
    /// The log could be used up to a frame that is damaged.
    BadFrame,
    /// The log could be used, but the journal may be the rotted one of a checkpoint that had begun to write.
    /// A new checkpoint would remove it, and with it the only copy of the old records.
    DamagedBase,
    /// The header has lost its id, and nothing else says whether the journal or the log came later.
    Rivals,
}

/// Why a side file cannot be used.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Flaw {
    OtherUpdate,
    OtherFile,
    Misfit,
    Damaged,
    NoKey,
}

impl Ties {
    /// What shows, without a key, that the side file is not this file's.
    pub(crate) fn mismatch(&self) -> Option<Flaw> {
        match self.id {
            Id::Other => Some(Flaw::OtherUpdate),
            // A torn write may have taken the id away, so the file must show in another way that it had it.
            Id::Torn if !self.has_root => Some(Flaw::Misfit),
            _ => (!self.has_header).then_some(Flaw::OtherFile),
        }
    }

    pub(crate) fn flaw(&self) -> Option<Flaw> {
        self.mismatch().or(match self.seal {
            Seal::NoKey => Some(Flaw::NoKey),
            Seal::Broken => Some(Flaw::Damaged),
            Seal::Holds => (!self.fits).then_some(Flaw::Misfit),
        })
    }
}

impl Side<JournalFacts> {
    /// Whether it is sound, and would take the file back to the base of a log.
    pub(crate) fn undoes_checkpoint(&self) -> bool {
        matches!(self, Self::Read(it) if it.ties.flaw().is_none() && it.is_checkpoint && !it.has_mark)
    }
}

pub(crate) fn decide(Facts { header, journal, log }: Facts) -> Verdict {
    use Verdict::Refuse;
    match header {
        HeaderIs::Finished => return Verdict::Finished,
        HeaderIs::Newer => return Refuse(Refusal::Alone),
        HeaderIs::InUpdate | HeaderIs::Unsound => {}
    }
    let has_checkpoint = journal.undoes_checkpoint();

    // A journal that needs no log comes first.
    if let Side::Read(JournalFacts { ties, has_mark, .. }) = journal
        && ties.flaw().is_none()
        && !has_checkpoint
    {
        let has_rival = match log {
            Side::Read(log) => log.has_begun_frame && !log.is_journal_s,
            other => matches!(other, Side::Garbled),
        };
        return match (ties.id, has_mark) {
            (Id::Torn, _) if has_rival => Refuse(Refusal::Rivals),
            (_, true) => Verdict::Finish,
            (_, false) => Verdict::Undo,
        };
    }

    // Then a log, unless it has another id, and is either empty or another file's.
    match log {
        Side::Garbled => return Refuse(Refusal::Log { flaw: Flaw::Damaged, has_checkpoint }),
        Side::Read(log)
            if log.ties.id != Id::Other || (log.has_begun_frame && log.ties.has_header) =>
        {
            return match log.ties.flaw() {
                Some(flaw) => Refuse(Refusal::Log { flaw, has_checkpoint }),
                None if log.has_bad_frame => Refuse(Refusal::BadFrame),
                None if has_checkpoint && log.is_journal_s => {
                    Verdict::Replay { undoes_checkpoint: true }
                }
                None if log.has_damaged_base => Refuse(Refusal::DamagedBase),
                None => Verdict::Replay { undoes_checkpoint: false },
            };
        }
        _ => {}
    }

    Refuse(match (journal, log) {
        (Side::Ignored, _) | (_, Side::Ignored) => Refusal::Ignored,
        (Side::Absent, _) => Refusal::Alone,
        (Side::Garbled, _) => Refusal::Journal(Flaw::Damaged),
        (Side::Read(journal), _) => {
            journal.ties.flaw().map_or(Refusal::LogIsMissing, Refusal::Journal)
        }
    })
}

impl Refusal {
    /// Whether a repair may go on to prove the file as it stands, and then clear its id. It never gives up a log.
    pub(crate) fn allows_repair(self) -> bool {
        match self {
            Self::Alone | Self::Ignored | Self::LogIsMissing => true,
            Self::Journal(flaw) => flaw != Flaw::NoKey,
            Self::Log { .. } | Self::BadFrame | Self::DamagedBase | Self::Rivals => false,
        }
    }
}
