"""The second reader's facts and decisions, written from docs/storage.md alone.

It writes nothing. Like a reader that cannot write, it works out what recovery would leave.
"""

from contextlib import suppress
from dataclasses import dataclass, field

from second_format import Header, Records, Refused, Unsound, WrongKey, find_root, require, root_salt
from second_side_files import MOST_FRAMES, SECTOR, DamagedLog, Journal, Log

SAME, TORN, ANOTHER = "the same", "torn", "another"


class Interrupted(Refused):
    """The header has an id, and no side file settles what the content is."""


@dataclass
class Side:
    """The facts about a journal or a log."""

    there: bool = False
    parsed: Journal | Log | None = None  # None if it is absent or garbled
    id: str | None = None  # how the header's id compares with its own
    blank: bool = False
    unlocked: bool = False
    proved: Records | None = None  # a journal's outcome or a log's base, if it is proved
    failure: Exception | None = None


@dataclass
class Verdict:
    """A row of the table of decisions, with either a refusal or the records and frames to read."""

    row: int
    refusal: Exception | None = None
    records: Records | None = None
    frames: list = field(default_factory=list)


class Facts:
    """What is known of a file and its side files. `foreign` names those that a stranger owns."""

    def __init__(self, data, journal, log, foreign, credentials):
        self.data, self.credentials = data, credentials
        self.header = self.damage = None
        try:
            self.header = Header(data)
        except Unsound as damage:
            self.damage = damage
        self.stands_alone = self.header is not None and not any(self.header.id)
        if self.stands_alone:
            return
        ignored = () if self.header else foreign
        self.any_journal = journal is not None
        self.journal = self.look_at(Journal, None if "journal" in ignored else journal)
        self.log = self.look_at(Log, None if "log" in ignored else log)
        if self.log.there:
            start = self.log.parsed.start if self.log.parsed else 8192
            self.log.blank = len(log) <= start + MOST_FRAMES and not log[start:].strip(b"\0")
            self.log.there = bool(self.log.parsed) or not self.log.blank

        self.prove(self.journal, self.outcome)
        journal, log = self.journal.parsed, self.log.parsed
        self.paired = bool(self.journal.unlocked and log and journal.belongs_to(log))
        self.gives_base = bool(
            self.paired and self.journal.proved and journal.is_checkpoint and not journal.marked
        )
        self.prove(self.log, self.base, needs_root=not self.gives_base)

    def look_at(self, kind, data):
        side = Side(there=data is not None)
        if side.there:
            with suppress(Refused):
                side.parsed = kind(data)
                side.id = self.compare_id(side.parsed.id)
        return side

    def compare_id(self, other):
        if self.header is None:
            return TORN
        if self.header.id == other:
            return SAME
        torn = all(a in (b, 0) for a, b in zip(self.header.id, other, strict=True))
        return TORN if torn else ANOTHER

    def has_root(self, parsed, size, salt):
        return root_salt(self.data, parsed.headers[0].h, size) == salt

    def has_copy(self, parsed):
        return self.header is not None and any(h.copy == self.header.copy for h in parsed.headers)

    def prove(self, side, fit, needs_root=True):
        """Go through the four points that prove a side file."""
        parsed = side.parsed
        if parsed is None:
            return
        try:
            require(side.id != ANOTHER, "it has another id")
            if side.id == TORN and needs_root:
                rooted = any(self.has_root(parsed, *root) for root in parsed.roots)
                require(rooted, "the file has no root that it names")
            require(self.header is None or self.has_copy(parsed), "it has another header")
            parsed.unlock(self.credentials)
            side.unlocked = True
            side.proved = fit(parsed)
        except (Refused, WrongKey) as failure:
            side.failure = failure

    def outcome(self, journal):
        """Return the records that finishing or undoing the commit leaves, if the journal fits."""
        header, (size, salt) = journal.headers[journal.marked], journal.roots[journal.marked]
        require(len(self.data) >= size, "the file is shorter than the outcome")
        header.unlock(**self.credentials)
        require(not journal.marked or self.reached(journal), "the update did not reach this file")
        data = bytearray(self.data[:size])
        last = [(size - len(journal.last), journal.last)]
        for offset, kept in last if journal.marked else journal.extents:
            data[offset : offset + len(kept)] = kept
        records = Records(bytes(data), header, journal.keys)
        require(records.salt == salt, "the outcome has another root")
        return records

    def reached(self, journal):
        """Say whether a marked journal's update was made to this file and not to a copy."""
        size = journal.new_size
        if self.has_root(journal, size, journal.new_salt):
            return True
        found = find_root(journal.new.h, size)
        if self.journal.id != SAME or not found:
            return False
        overlap = range(max(found[1], size - size % SECTOR), size)
        differing = sum(
            self.data[at] != old[at - offset]
            for offset, old in journal.extents
            for at in range(max(offset, overlap.start), min(offset + len(old), size))
        )
        return 2 * differing > len(overlap)

    def base(self, log):
        """Return the records that the frames apply to, if the log fits."""
        base = self.journal.proved if self.gives_base else Records(self.data, log.header, log.keys)
        require((len(base.data), base.salt) == log.roots[0], "the log is of another version")
        return base

    def refusal(self, about):
        if isinstance(about.failure, WrongKey):
            return about.failure
        return self.damage or Interrupted("an update was interrupted")


def opens(records):
    try:
        records.content()
    except Refused:
        return False
    return True


def decide(facts):
    """Return the first row of the table that applies."""
    if facts.stands_alone:
        keys = facts.header.unlock(**facts.credentials)
        return Verdict(1, records=Records(facts.data, facts.header, keys))

    journal, log = facts.journal, facts.log
    if journal.proved and (journal.parsed.marked or not journal.parsed.is_checkpoint):
        if journal.id == TORN and log.there and not log.blank and not facts.paired:
            return Verdict(2, facts.refusal(journal))
        return Verdict(3 if journal.parsed.marked else 4, records=journal.proved)

    if log.proved:
        try:
            frames = log.parsed.frames(log.proved.length)
        except DamagedLog as damage:
            return Verdict(5, damage)
        if facts.any_journal and not facts.gives_base and not opens(log.proved):
            return Verdict(6, facts.refusal(journal))
        return Verdict(7, records=log.proved, frames=frames)

    if log.there and (
        log.parsed is None or log.id != ANOTHER or (not log.blank and facts.has_copy(log.parsed))
    ):
        return Verdict(8, facts.refusal(log))
    return Verdict(9 if journal.proved else 10, facts.refusal(journal))
